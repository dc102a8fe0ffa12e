//! A worker cluster: its API server, the controllers of Kubernetes, and the real shim.

mod calls;
mod controllers;
mod pods;
mod shim;

use std::collections::BTreeMap;
use std::rc::Rc;

use fleetq_core::Name;
use fleetq_crds::fleet::{AssignmentSpec, AssignmentStatus, CapacitySliceSpec, HeartbeatSpec};
use fleetq_worker_shim::records::{Job, Pod};
pub(crate) use shim::ShimProcess;

use crate::engine::{Ms, Store};
use crate::world::World;

pub(crate) const NODE_GPUS: i64 = 8;

pub(crate) struct Worker {
    pub(crate) name: Name,
    pub(crate) nodes: Vec<String>,
    /// Holds the shim's Heartbeat alone, as the manager's watch selects it.
    pub(crate) beats: Store<HeartbeatSpec>,
    pub(crate) echoes: Store<HeartbeatSpec>,
    pub(crate) slices: Store<CapacitySliceSpec>,
    pub(crate) assignments: Store<Assignment>,
    /// The jobs that the shim has created, by name.
    pub(crate) copies: Store<Job>,
    /// A pod's name is also its UID.
    pub(crate) pods: Store<Pod>,
    /// By the UID of a copy.
    counters: BTreeMap<String, controllers::Counters>,
    /// Until then its controllers and kubelets change nothing.
    pub(crate) down_until: Ms,
}

#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    pub(crate) generation: i64,
    pub(crate) spec: Rc<AssignmentSpec>,
    pub(crate) status: Option<AssignmentStatus>,
}

impl Assignment {
    pub(crate) fn is_final(&self) -> bool {
        self.status.as_ref().and_then(|status| status.phase).is_some_and(fleetq_crds::fleet::Phase::is_final)
    }
}

impl Worker {
    pub(crate) fn new(index: usize, nodes: usize) -> Self {
        Self {
            name: format!("w{index}").into(),
            nodes: (0..nodes).map(|node| format!("n{node}")).collect(),
            beats: Store::default(),
            echoes: Store::default(),
            slices: Store::default(),
            assignments: Store::default(),
            copies: Store::default(),
            pods: Store::default(),
            counters: BTreeMap::new(),
            down_until: 0,
        }
    }

    /// How many writes there have been, other than beats and their echoes.
    pub(crate) fn writes(&self) -> usize {
        self.slices.next_version()
            + self.assignments.next_version()
            + self.copies.next_version()
            + self.pods.next_version()
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.assignments.is_empty() && self.copies.is_empty() && self.pods.is_empty()
    }
}

impl World {
    /// Something that a controller or a kubelet does at `time`, or once the control plane is back.
    fn in_cluster(&mut self, worker: usize, time: Ms, event: impl FnOnce(&mut World) + 'static) {
        self.at(time, move |world| match world.clusters.workers[worker].down_until {
            back if world.now < back => world.in_cluster(worker, back, event),
            _ => event(world),
        });
    }

    /// When a controller gets round to something. Now and then it is busy.
    fn soon(&mut self) -> Ms {
        let most = self.dice.pick(&[10, 10, 50, 50, 600]);
        self.now + self.between(1, most)
    }

    pub(crate) fn create_assignment(&mut self, worker: usize, name: &str, spec: Rc<AssignmentSpec>) {
        if self.worker(worker).assignments.get(name).is_none() {
            self.witness_spec(worker, name, &spec);
            self.worker(worker).assignments.put(name, Assignment { generation: 1, spec, status: None });
        }
    }

    pub(crate) fn edit_assignment(&mut self, worker: usize, name: &str, change: impl FnOnce(&mut AssignmentSpec)) {
        let Some(stored) = self.worker(worker).assignments.get(name) else { return };
        let mut spec = AssignmentSpec::clone(&stored.spec);
        change(&mut spec);
        if spec != *stored.spec {
            self.witness_spec(worker, name, &spec);
            let edit = |it: &mut Assignment| (it.spec, it.generation) = (Rc::new(spec), it.generation + 1);
            self.worker(worker).assignments.edit(name, edit);
        }
    }

    pub(crate) fn delete_assignment(&mut self, worker: usize, name: &str) {
        if self.worker(worker).assignments.remove(name) {
            self.collect_garbage(worker);
        }
    }
}
