//! What both benchmarks tell the core. Every text is allocated anew, as it is when the manager decodes an object.

#[expect(clippy::wildcard_imports, reason = "it builds most kinds of record")]
use fleetq_core::*;

pub(crate) const START: Time = Time(1_800_000_000_000);
const GPU: &str = "nvidia.com/gpu";
const LEVELS: [&str; 3] = ["block", "rack", "kubernetes.io/hostname"];
const NODES_PER_RACK: usize = 16;
const NODES_PER_BLOCK: usize = 1024;
const NODES_PER_SLICE: usize = 64;

fn with_gpus(gpus: i64) -> Amounts {
    [(GPU.into(), gpus), ("cpu".into(), 8000 * gpus), ("memory".into(), gpus << 36)].into()
}

/// One node in sixteen, chosen by a hash, has some of its 8 GPUs in use.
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

pub(crate) fn cluster_names(clusters: usize) -> Vec<Name> {
    (0..clusters).map(|index| format!("c{index}").into()).collect()
}

/// Workers that share the nodes evenly, a flavor with a Topology, and the check that dispatches to all of them.
pub(crate) fn fleet(clusters: usize, nodes: usize) -> Vec<Observation> {
    let names = cluster_names(clusters);
    let topology = TopologyRecord { levels: LEVELS.map(Name::from).into(), deleting: false };
    let labels = [("pool".into(), "gpu".into())].into();
    let flavor = FlavorRecord { labels, topology: Some("t".into()), ..FlavorRecord::default() };
    let controller = CheckController::Dispatch { config: Some("all".into()) };
    let mut all = vec![
        Observation::Topology("t".into(), Some(topology)),
        Observation::Flavor("gpu".into(), Some(flavor)),
        Observation::Check("dispatch".into(), Some(CheckRecord { controller, deleting: false })),
        Observation::ClusterSet("all".into(), Some(names.clone())),
    ];
    let each = nodes / clusters;
    for (at, name) in names.iter().enumerate() {
        let slices = (0..each).step_by(NODES_PER_SLICE).map(|first| {
            let nodes = (first..each.min(first + NODES_PER_SLICE)).map(|index| node(at, index));
            WorkerNews::Slice(format!("nodes-{first}").into(), nodes.collect())
        });
        let news = std::iter::once(WorkerNews::Registered(Labels::new())).chain(slices);
        all.extend(
            news.chain([WorkerNews::Listed, WorkerNews::Beat(0)]).map(|it| Observation::Worker(name.clone(), it)),
        );
    }
    all
}

/// It owns these GPUs, and half as many processors and as much memory again as their jobs ask for.
pub(crate) fn cluster_queue(gpus: i64) -> ClusterQueueRecord {
    let quota = |(resource, amount): (Name, i64)| {
        let nominal = if *resource == *GPU { amount } else { amount + amount / 2 };
        (FlavorResource { flavor: "gpu".into(), resource }, Quota { nominal, ..Quota::default() })
    };
    ClusterQueueRecord {
        quotas: with_gpus(gpus).into_iter().map(quota).collect(),
        groups: vec![ResourceGroup { resources: with_gpus(1).into_keys().collect(), flavors: vec!["gpu".into()] }],
        namespaces: Some(Selector::default()),
        checks: vec![CheckRule { check: "dispatch".into(), on_flavors: Vec::new() }],
        ..ClusterQueueRecord::default()
    }
}

/// A namespace, its LocalQueue and their ClusterQueue, all of one name.
pub(crate) fn team(name: &str, queue: ClusterQueueRecord) -> [Observation; 3] {
    let local = LocalQueueRecord { cluster_queue: name.into(), stop: StopPolicy::None };
    [
        Observation::Namespace(name.into(), Some(Labels::new())),
        Observation::ClusterQueue(name.into(), Some(queue)),
        Observation::LocalQueue(Key::new(name, name), Some(local)),
    ]
}

/// A job as it is submitted.
#[derive(Clone, Default)]
pub(crate) struct Submission {
    pub(crate) number: u64,
    pub(crate) team: String,
    pub(crate) at: Time,
    pub(crate) pods: u32,
    pub(crate) gpus: i64,
    pub(crate) priority: i32,
    pub(crate) topology: TopologyRequest,
}

impl Submission {
    pub(crate) fn key(&self) -> Key {
        Key::new(&*self.team, format!("job-training-run-{:08}-1a2b3", self.number))
    }

    fn uid(&self, kind: u8) -> Name {
        format!("{kind:08}-0000-4000-8000-{:012}", self.number).into()
    }

    fn id(&self) -> JobRef {
        let name = format!("training-run-{:08}", self.number).into();
        JobRef { api_version: "batch/v1".into(), kind: "Job".into(), name, uid: self.uid(0) }
    }

    fn outline(&self) -> Outline {
        let (local_queue, counts) = ((*self.team).into(), vec![self.pods]);
        Outline { local_queue, counts, templates: self.number, priority_class: None }
    }

    pub(crate) fn job(&self) -> Observation {
        let job = JobRecord {
            id: self.id(),
            version: 1,
            created: self.at,
            deleting: false,
            suspended: true,
            mark: Mark::None,
            dispatchable: true,
            live_pods: false,
            templates_mutable: true,
            finish: None,
            outline: self.outline(),
            problem: None,
            clusters: Ok(Selector::default()),
            max_clusters: 1,
            edits: self.number,
            checkpoint_interval: None,
            failover: None,
            deadline: None,
            pods: PodsReport::default(),
        };
        Observation::Job(self.key(), Box::new(job))
    }

    pub(crate) fn workload(&self) -> Observation {
        let (requests, topology) = (with_gpus(self.gpus), self.topology.clone());
        let pod_set = PodSet { name: "main".into(), count: self.pods, requests, topology, ..PodSet::default() };
        let workload = WorkloadRecord {
            uid: self.uid(1),
            version: 1,
            created: self.at,
            deleting: false,
            has_finalizer: true,
            owner: Owner::Job { job: self.id(), controlled: true },
            outline: self.outline(),
            priority: self.priority,
            may_preempt: true,
            time_limit: None,
            active: true,
            pod_sets: Ok([pod_set].into()),
            status: Status::default(),
            unreadable: false,
        };
        Observation::Workload(self.key(), Box::new(workload))
    }
}
