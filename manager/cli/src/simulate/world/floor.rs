//! Which nodes and racks are in use, and how much of what is free lies in pieces.

use fleetq_core::{AssignmentRecord, Time};
use rustc_hash::FxHashMap;

use crate::simulate::scenario::{RACK, Scenario};

/// GPU-milliseconds, and starts of jobs.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::simulate) struct Fragments {
    pub(in crate::simulate) free: u128,
    pub(in crate::simulate) in_used_nodes: u128,
    pub(in crate::simulate) in_used_racks: u128,
    /// Those on several nodes that one rack could hold, and those of them that lay in more.
    pub(in crate::simulate) gangs: u64,
    pub(in crate::simulate) split_gangs: u64,
}

/// Nodes, or racks.
#[derive(Default)]
struct Units {
    /// The GPUs that each has, and those in use.
    all: Vec<(i64, i64)>,
    free_in_used: i64,
}

impl Units {
    fn take(&mut self, unit: usize, gpus: i64) {
        let stranded = |(size, used): (i64, i64)| if used > 0 { size - used } else { 0 };
        self.free_in_used -= stranded(self.all[unit]);
        self.all[unit].1 += gpus;
        self.free_in_used += stranded(self.all[unit]);
    }
}

pub(super) struct Floor<'a> {
    scenario: &'a Scenario,
    /// By cluster and name: the node and its rack.
    places: FxHashMap<(&'a str, &'a str), (usize, usize)>,
    nodes: Units,
    racks: Units,
    free: i64,
    counted_until: Time,
    pub(super) fragments: Fragments,
}

impl<'a> Floor<'a> {
    pub(super) fn new(scenario: &'a Scenario) -> Self {
        let (mut places, mut nodes, mut racks) = (FxHashMap::default(), Units::default(), Units::default());
        for (cluster, all) in &scenario.clusters {
            for rack in all.chunk_by(|one, next| one.labels.get(RACK) == next.labels.get(RACK)) {
                let mut sum = 0;
                for node in rack {
                    let gpus = node.allocatable.get(&scenario.gpu).copied().unwrap_or(0);
                    places.insert((&**cluster, &*node.name), (nodes.all.len(), racks.all.len()));
                    nodes.all.push((gpus, 0));
                    sum += gpus;
                }
                racks.all.push((sum, 0));
            }
        }
        let free = scenario.gpus.cast_signed();
        Self { scenario, places, nodes, racks, free, counted_until: scenario.start, fragments: Fragments::default() }
    }

    /// Counts a run in with `sign` 1, and out with -1.
    pub(super) fn shift(&mut self, parts: &[AssignmentRecord], sign: i64, now: Time) {
        let elapsed = now.since(std::mem::replace(&mut self.counted_until, now)).as_millis();
        let over_time = |gpus: i64| u128::from(gpus.unsigned_abs()) * elapsed;
        self.fragments.free += over_time(self.free);
        self.fragments.in_used_nodes += over_time(self.nodes.free_in_used);
        self.fragments.in_used_racks += over_time(self.racks.free_in_used);

        let mut racks = Vec::new();
        for (cluster, set) in parts.iter().flat_map(|part| part.placement.iter().map(|set| (&part.id.cluster, set))) {
            let each = set.requests.get(&self.scenario.gpu).copied().unwrap_or(0);
            for (name, pods) in &set.nodes {
                let Some(&(node, rack)) = self.places.get(&(&**cluster, &**name)) else { continue };
                let gpus = sign * each * i64::from(*pods);
                self.nodes.take(node, gpus);
                self.racks.take(rack, gpus);
                self.free -= gpus;
                racks.push(rack);
            }
        }
        if sign > 0 && self.scenario.nodes_per_rack.is_some_and(|size| (2..=size as usize).contains(&racks.len())) {
            self.fragments.gangs += 1;
            self.fragments.split_gangs += u64::from(racks.iter().any(|rack| *rack != racks[0]));
        }
    }
}
