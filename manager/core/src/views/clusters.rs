//! Each worker's health, and its room in GPUs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fleet::{GpuNode, Health, Worker};
use crate::records::HOSTNAME;
use crate::{Core, Name, StopPolicy, Time, is_gpu};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterView {
    pub name: Name,
    /// `Active`, `Connecting`, or the reason of its `Active` condition.
    pub state: Name,
    pub message: Name,
    /// Whether it has been out of reach for `workerLostTimeout`.
    pub is_lost: bool,
    /// `Hold` or `HoldAndDrain`, if it takes no new jobs.
    pub stop_policy: Option<Name>,
    /// The attempts that may run there.
    pub jobs: usize,
    /// Those that match any of its nodes. For a worker that is not active, as they last were.
    pub flavors: Vec<FlavorRoom>,
}

/// The nodes of one flavor on one worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FlavorRoom {
    pub flavor: Name,
    pub nodes: usize,
    pub gpus: i64,
    /// On nodes that are ready and not cordoned.
    pub free_gpus: i64,
    /// Nodes with GPUs, all of which are free.
    pub whole_free_nodes: usize,
    /// For each level of the flavor's Topology, the widest first.
    pub largest_gangs: Vec<Gang>,
}

/// The most that one domain of a level has free. The two may be of different domains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Gang {
    pub level: Name,
    pub gpus: i64,
    pub whole_nodes: usize,
}

/// One node on the map.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeView {
    pub name: Name,
    /// Its values for the levels of its first flavor with a Topology, but for the hostname.
    pub rack: Vec<Name>,
    pub gpus: i64,
    pub free_gpus: i64,
    pub is_usable: bool,
    /// The GPUs that each ClusterQueue's jobs hold.
    pub held: BTreeMap<Name, i64>,
}

impl Core {
    pub fn cluster_views(&self) -> Vec<ClusterView> {
        let registered = self.fleet.workers.iter().filter(|(_, worker)| worker.labels.is_some());
        registered.map(|(name, worker)| self.cluster_view(name, worker)).collect()
    }

    pub fn is_active(&self, cluster: &str) -> bool {
        self.fleet.is_active(cluster)
    }

    /// When a worker last answered, or else when this manager began to listen to it.
    pub fn last_heard(&self, cluster: &str) -> Option<Time> {
        self.fleet.workers.get(cluster).map(|worker| worker.answered.max(worker.listening_since))
    }

    fn cluster_view(&self, name: &Name, worker: &Worker) -> ClusterView {
        let (state, message) = match &worker.health {
            Health::Active => ("Active", Name::default()),
            Health::Connecting => ("Connecting", Name::default()),
            Health::Inactive(activity) => (activity.reason, activity.message.clone()),
        };
        let stop =
            self.catalog.worker_policies.get(name).map(|policy| policy.stop).filter(|it| *it != StopPolicy::None);
        let nodes: Vec<GpuNode<'_>> = worker.nodes.with_gpus().collect();
        ClusterView {
            name: name.clone(),
            state: state.into(),
            message,
            is_lost: worker.silence.is_lost,
            stop_policy: stop.map(|stop| format!("{stop:?}").into()),
            jobs: worker.census.live,
            flavors: self.catalog.flavors.keys().filter_map(|flavor| self.room_in(flavor, &nodes)).collect(),
        }
    }

    fn room_in(&self, flavor: &Name, all: &[GpuNode<'_>]) -> Option<FlavorRoom> {
        let labels = &self.catalog.flavors.get(flavor)?.labels;
        let nodes: Vec<_> = all.iter().filter(|node| node.record.has_labels(labels)).collect();
        let levels = self.catalog.topology_of(flavor).map_or(&[][..], |(_, levels)| levels);
        let gang = |depth: usize| {
            let mut domains: BTreeMap<Vec<&Name>, (i64, usize)> = BTreeMap::new();
            for node in &nodes {
                let path: Option<Vec<&Name>> = levels.iter().map(|level| node.record.labels.get(level)).collect();
                let Some(path) = path else { continue };
                let (gpus, whole) = domains.entry(path[..=depth].to_vec()).or_default();
                (*gpus, *whole) = (gpus.saturating_add(node.free), *whole + usize::from(node.is_whole()));
            }
            let (gpus, whole_nodes) = domains.values().fold((0, 0), |most, it| (it.0.max(most.0), it.1.max(most.1)));
            Gang { level: levels[depth].clone(), gpus, whole_nodes }
        };
        (!nodes.is_empty()).then(|| FlavorRoom {
            flavor: flavor.clone(),
            nodes: nodes.len(),
            gpus: nodes.iter().map(|node| node.gpus).fold(0, i64::saturating_add),
            free_gpus: nodes.iter().map(|node| node.free).fold(0, i64::saturating_add),
            whole_free_nodes: nodes.iter().filter(|node| node.is_whole()).count(),
            largest_gangs: (0..levels.len()).map(gang).collect(),
        })
    }

    /// Each worker's nodes that have GPUs, by rack and name. A worker with more than `most` shows that many.
    pub fn node_views(&self, most: usize) -> BTreeMap<Name, Vec<NodeView>> {
        let mut held: BTreeMap<(&Name, &Name), BTreeMap<Name, i64>> = BTreeMap::new();
        for occupant in self.occupants.all().filter(|occupant| !occupant.tenure.claimed) {
            for (cluster, set) in occupant.place.iter().flat_map(|(at, sets)| sets.iter().map(move |set| (at, set))) {
                let gpus = set.requests.iter().filter(|(resource, _)| is_gpu(resource)).map(|(_, amount)| *amount);
                let each = gpus.fold(0, i64::saturating_add);
                for (node, pods) in set.nodes.iter().filter(|_| each > 0) {
                    let by_queue = held.entry((cluster, node)).or_default();
                    let sum = by_queue.entry(occupant.charge.cluster_queue.clone()).or_default();
                    *sum = sum.saturating_add(each.saturating_mul((*pods).into()));
                }
            }
        }
        let mut all = BTreeMap::new();
        for (name, worker) in self.fleet.workers.iter().filter(|(_, worker)| worker.labels.is_some()) {
            let view = |node: GpuNode<'_>| NodeView {
                name: node.record.name.clone(),
                rack: self.rack_of(&node),
                gpus: node.gpus,
                free_gpus: node.free,
                is_usable: node.record.usable,
                held: held.get(&(name, &node.record.name)).cloned().unwrap_or_default(),
            };
            let mut nodes: Vec<_> =
                worker.nodes.with_gpus().filter(|node| node.gpus > 0).take(most).map(view).collect();
            nodes.sort_by(|left, right| (&left.rack, &left.name).cmp(&(&right.rack, &right.name)));
            all.insert(name.clone(), nodes);
        }
        all
    }

    fn rack_of(&self, node: &GpuNode<'_>) -> Vec<Name> {
        let mut own = self.catalog.flavors.iter().filter(|(_, flavor)| node.record.has_labels(&flavor.labels));
        let levels = own.find_map(|(name, _)| self.catalog.topology_of(name)).map_or(&[][..], |(_, levels)| levels);
        let above_hosts = levels.iter().filter(|level| ***level != *HOSTNAME);
        above_hosts.filter_map(|level| node.record.labels.get(level).cloned()).collect()
    }
}
