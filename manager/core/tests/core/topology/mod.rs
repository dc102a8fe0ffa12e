//! Placement by topology. A node's name gives its place: `b0r1n2` is the third node of the second rack of the first block.

mod capacity;
mod clusters;
mod exhaustive;
mod failures;
mod requests;
mod splitting;
mod victims;

use std::collections::BTreeSet;

use fleetq_core::*;

use crate::world::*;

const BLOCK: &str = "example.com/block";
const RACK: &str = "example.com/rack";
const HOST: &str = "kubernetes.io/hostname";

/// For each block, the sizes of its racks. Racks of different blocks have the same names.
type Blocks<'a> = &'a [&'a [usize]];

fn nodes_in(blocks: Blocks<'_>) -> Vec<NodeRecord> {
    let racks =
        blocks.iter().enumerate().flat_map(|(block, racks)| racks.iter().enumerate().map(move |rack| (block, rack)));
    let names = racks.flat_map(|(block, (rack, size))| (0..*size).map(move |slot| format!("b{block}r{rack}n{slot}")));
    names.map(|name| located(&name)).collect()
}

fn located(name: &str) -> NodeRecord {
    let labels = [(BLOCK, &name[..2]), (RACK, &name[2..4]), (HOST, name)];
    NodeRecord { labels: labels.map(|(key, value)| (key.into(), value.into())).into(), ..node(name) }
}

/// The flavor `gpu` has a Topology of blocks, racks and hosts, and the queue `q` has quota for everything.
fn fleet(clusters: &[Blocks<'_>]) -> World {
    let mut world = World::new(&vec![0; clusters.len()]);
    for (worker, blocks) in world.workers.values_mut().zip(clusters) {
        worker.nodes = nodes_in(blocks);
        worker.report_nodes();
    }
    world.set_levels(&[BLOCK, RACK, HOST]);
    world.queue("q", queue(1000).covering("cpu", 10_000_000).preempting());
    world
}

impl World {
    fn set_levels(&mut self, levels: &[&str]) {
        let levels = levels.iter().map(|level| Name::from(*level)).collect();
        self.configure(Observation::Topology("halls".into(), Some(TopologyRecord { levels, deleting: false })));
        let flavor = FlavorRecord { topology: Some("halls".into()), ..FlavorRecord::default() };
        self.configure(Observation::Flavor("gpu".into(), Some(flavor)));
        self.settle();
    }

    fn edit_node(&mut self, worker: &str, name: &str, change: impl FnOnce(&mut NodeRecord)) {
        change(self.worker(worker).nodes.iter_mut().find(|node| *node.name == *name).unwrap());
        self.worker(worker).report_nodes();
        self.settle();
    }

    /// The node of each pod of the job, in order of pod set and rank.
    fn ranks(&self, job: &str) -> Vec<&str> {
        let sets = self.assignment(job).into_iter().flat_map(|assignment| assignment.planned.iter());
        sets.flat_map(|set| &set.nodes).flat_map(|(node, pods)| (0..*pods).map(|_| &**node)).collect()
    }

    /// The racks that the job is in, each with its block.
    fn racks(&self, job: &str) -> Vec<&str> {
        self.ranks(job).into_iter().map(|node| &node[..4]).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The domains that its Workload shows for its first pod set.
    fn shown(&self, job: &str) -> Vec<(String, u32)> {
        let assignment = self.reservation(job).pod_sets[0].topology.as_ref().expect("a topologyAssignment");
        assignment.domains.iter().map(|(path, pods)| (path.join("/"), *pods)).collect()
    }
}

impl Spec {
    fn requiring(self, level: &str) -> Self {
        self.pod(|pods| pods.topology.within = Within::Required(level.into()))
    }

    fn preferring(self, level: &str) -> Self {
        self.pod(|pods| pods.topology.within = Within::Preferred(level.into()))
    }

    fn sliced(self, level: &str, size: u32) -> Self {
        self.pod(|pods| pods.topology.slices.push((level.into(), size)))
    }

    fn at(self, node: &str) -> Self {
        self.pod(|pods| pods.node_selector = is(HOST, node))
    }

    /// Adds a pod set of one pod, in a group with the first.
    fn led_by(mut self, gpus: i64) -> Self {
        self.pod_sets[0].topology.group = Some("team".into());
        let topology = self.pod_sets[0].topology.clone();
        self.pod_sets.push(PodSet { name: "leader".into(), topology, ..pods(1, gpus) });
        self
    }
}
