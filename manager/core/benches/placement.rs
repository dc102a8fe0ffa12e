//! How long the core takes from a new Workload to its reservation, among many nodes. docs/benchmarks.md has the method.
#![expect(clippy::disallowed_methods, reason = "a benchmark needs a real clock")]

use std::time::{Duration, Instant};

#[expect(clippy::wildcard_imports, reason = "it builds most kinds of record")]
use fleetq_core::*;

const GPU: &str = "nvidia.com/gpu";
const LEVELS: [&str; 3] = ["block", "rack", "kubernetes.io/hostname"];
const CLUSTERS: usize = 20;
const NODES_PER_RACK: usize = 16;
const NODES_PER_BLOCK: usize = 1024;
const NOW: Time = Time(1_800_000_000_000);

/// One node in sixteen, chosen by a hash, has some of its GPUs in use.
fn node(cluster: usize, index: usize) -> NodeRecord {
    let name = Name::from(format!("node-{index}"));
    let values =
        [format!("b{}", index / NODES_PER_BLOCK).into(), format!("r{}", index / NODES_PER_RACK).into(), name.clone()];
    let hash = ((cluster << 20 | index) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57;
    NodeRecord {
        name,
        labels: LEVELS.map(Name::from).into_iter().zip(values).chain([("pool".into(), "gpu".into())]).collect(),
        usable: true,
        allocatable: [(GPU.into(), 8), ("cpu".into(), 96_000), ("memory".into(), 1 << 40), ("pods".into(), 110)].into(),
        foreign_use: (hash < 8).then(|| (GPU.into(), 1 + hash.cast_signed())).into_iter().collect(),
        ..NodeRecord::default()
    }
}

fn fleet(nodes: usize) -> Core {
    let clusters: Vec<Name> = (0..CLUSTERS).map(|index| format!("c{index}").into()).collect();
    let resources: Vec<Name> = [GPU, "cpu", "memory"].map(Name::from).into();
    let quota = |resource: &Name| {
        (
            FlavorResource { flavor: "gpu".into(), resource: resource.clone() },
            Quota { nominal: i64::MAX, ..Quota::default() },
        )
    };
    let queue = ClusterQueueRecord {
        quotas: resources.iter().map(quota).collect(),
        groups: vec![ResourceGroup { resources, flavors: vec!["gpu".into()] }],
        namespaces: Some(Selector::default()),
        checks: vec![CheckRule { check: "dispatch".into(), on_flavors: Vec::new() }],
        ..ClusterQueueRecord::default()
    };
    let labels = [("pool".into(), "gpu".into())].into();
    let controller = CheckController::Dispatch { config: Some("all".into()) };
    let mut all = vec![
        Observation::Topology(
            "t".into(),
            Some(TopologyRecord { levels: LEVELS.map(Name::from).into(), deleting: false }),
        ),
        Observation::Flavor(
            "gpu".into(),
            Some(FlavorRecord { labels, topology: Some("t".into()), ..FlavorRecord::default() }),
        ),
        Observation::Check("dispatch".into(), Some(CheckRecord { controller, deleting: false })),
        Observation::ClusterSet("all".into(), Some(clusters.clone())),
        Observation::Namespace("ns".into(), Some(Labels::new())),
        Observation::ClusterQueue("q".into(), Some(queue)),
        Observation::LocalQueue(
            Key::new("ns", "q"),
            Some(LocalQueueRecord { cluster_queue: "q".into(), stop: StopPolicy::None }),
        ),
        Observation::ManagerListed,
    ];
    for (at, name) in clusters.iter().enumerate() {
        let slice = WorkerNews::Slice("nodes".into(), (0..nodes / CLUSTERS).map(|index| node(at, index)).collect());
        let news = [WorkerNews::Registered(Labels::new()), slice, WorkerNews::Listed, WorkerNews::Beat(0)];
        all.extend(news.map(|news| Observation::Worker(name.clone(), news)));
    }
    let mut core = Core::new(Settings::default());
    for observation in all {
        core.handle(observation, NOW);
    }
    while core.poll_action().is_some() {}
    core
}

fn arrival(name: &str, count: u32, gpus: i64, topology: TopologyRequest) -> [Observation; 2] {
    let id = JobRef { api_version: "batch/v1".into(), kind: "Job".into(), name: name.into(), uid: name.into() };
    let outline = Outline { local_queue: "q".into(), counts: vec![count], templates: 0, priority_class: None };
    let requests = [(GPU.into(), gpus), ("cpu".into(), 8000 * gpus), ("memory".into(), gpus << 36)].into();
    let workload = WorkloadRecord {
        uid: name.into(),
        version: 1,
        created: NOW,
        deleting: false,
        has_finalizer: true,
        owner: Owner::Job { job: id.clone(), controlled: true },
        outline: outline.clone(),
        priority: 0,
        may_preempt: true,
        time_limit: None,
        active: true,
        pod_sets: Ok([PodSet { name: "main".into(), count, requests, topology, ..PodSet::default() }].into()),
        status: Status::default(),
        unreadable: false,
    };
    let job = JobRecord {
        id,
        version: 1,
        created: NOW,
        deleting: false,
        suspended: true,
        mark: Mark::None,
        dispatchable: true,
        live_pods: false,
        templates_mutable: true,
        finish: None,
        outline,
        problem: None,
        clusters: Ok(Selector::default()),
        max_clusters: 1,
        edits: 0,
        checkpoint_interval: None,
        failover: None,
        deadline: None,
        pods: PodsReport::default(),
    };
    let key = Key::new("ns", name);
    [Observation::Job(key.clone(), Box::new(job)), Observation::Workload(key, Box::new(workload))]
}

fn time_to_reserve(core: &mut Core, arrival: [Observation; 2]) -> Duration {
    let start = Instant::now();
    for observation in arrival {
        core.handle(observation, NOW);
    }
    let actions: Vec<Action> = std::iter::from_fn(|| core.poll_action()).collect();
    let taken = start.elapsed();
    let reserves = |action: &Action| matches!(action, Action::Workload(_, WorkloadEdit::SetStatus(status)) if status.stage.reservation().is_some());
    assert!(actions.iter().any(reserves), "it got no reservation: {actions:?}");
    taken
}

fn main() {
    let request = |within, slices: &[(&str, u32)]| TopologyRequest {
        within,
        slices: slices.iter().map(|(level, size)| ((*level).into(), *size)).collect(),
        ..TopologyRequest::default()
    };
    println!("A gang of 4,096 pods among 100,000 nodes: the first of its kind, and the median of the next five");
    for (title, gpus, topology) in [
        ("8 GPUs each, one rack preferred", 8, request(Within::Preferred("rack".into()), &[])),
        ("8 GPUs each, in slices of 2 within a rack", 8, request(Within::Anywhere, &[("rack", 2)])),
        ("1 GPU each, one block required", 1, request(Within::Required("block".into()), &[])),
        ("8 GPUs each, unconstrained", 8, request(Within::Anywhere, &[])),
    ] {
        let mut core = fleet(100_000);
        let gang = |index| time_to_reserve(&mut core, arrival(&format!("gang{index}"), 4096, gpus, topology.clone()));
        let mut times: Vec<Duration> = (0..6).map(gang).collect();
        times[1..].sort_unstable();
        println!("  {title:<44} {:>8.1?} {:>8.1?}", times[0], times[3]);
    }
    println!("A one-node job of 1, 2, 4 or 8 GPUs: the slowest of the first 100, and the mean of the next 10,000");
    for nodes in [10_000, 100_000] {
        let mut core = fleet(nodes);
        let job = |index: u32| {
            time_to_reserve(&mut core, arrival(&format!("job{index}"), 1, 1 << (index % 4), TopologyRequest::default()))
        };
        let times: Vec<Duration> = (0..10_100).map(job).collect();
        // The first to look at a cluster builds its index.
        let (first, rest) = times.split_at(100);
        println!(
            "  {:<44} {:>8.1?} {:>8.1?}",
            format!("among {nodes} nodes"),
            first.iter().copied().max().unwrap_or_default(),
            rest.iter().sum::<Duration>() / 10_000
        );
    }
}
