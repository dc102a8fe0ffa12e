//! How long the core takes from a new Workload to its reservation, among many nodes. docs/benchmarks.md has the method.
#![expect(clippy::disallowed_methods, reason = "a benchmark needs a real clock")]

mod records;

use std::time::{Duration, Instant};

use fleetq_core::{Action, Core, Observation, Settings, TopologyRequest, Within, WorkloadEdit};
use records::{START, Submission};

const CLUSTERS: usize = 20;

fn fleet(nodes: usize) -> Core {
    let mut core = Core::new(Settings::default());
    let queue = records::team("q", records::cluster_queue(1 << 20));
    for observation in records::fleet(CLUSTERS, nodes).into_iter().chain(queue).chain([Observation::ManagerListed]) {
        core.handle(observation, START);
    }
    while core.poll_action().is_some() {}
    core
}

fn arrival(number: u64, pods: u32, gpus: i64, topology: TopologyRequest) -> [Observation; 2] {
    let job = Submission { number, team: "q".to_owned(), at: START, pods, gpus, topology, ..Submission::default() };
    [job.job(), job.workload()]
}

fn time_to_reserve(core: &mut Core, arrival: [Observation; 2]) -> Duration {
    let start = Instant::now();
    for observation in arrival {
        core.handle(observation, START);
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
        let gang = |index| time_to_reserve(&mut core, arrival(index, 4096, gpus, topology.clone()));
        let mut times: Vec<Duration> = (0..6).map(gang).collect();
        times[1..].sort_unstable();
        println!("  {title:<44} {:>8.1?} {:>8.1?}", times[0], times[3]);
    }
    println!("A one-node job of 1, 2, 4 or 8 GPUs: the slowest of the first 100, and the mean of the next 10,000");
    for nodes in [10_000, 100_000] {
        let mut core = fleet(nodes);
        let job =
            |index: u64| time_to_reserve(&mut core, arrival(index, 1, 1 << (index % 4), TopologyRequest::default()));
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
