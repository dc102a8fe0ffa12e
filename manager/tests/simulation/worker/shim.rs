//! Drives the real shim, as its driver does.

use std::rc::Rc;

use fleetq_crds::fleet::{HeartbeatSpec, SHIM_HEARTBEAT};
use fleetq_worker_shim::machine::{Action, AllowList, Observation, Shim};
use fleetq_worker_shim::records::{Assignment, NodeView};
use serde_json::json;

use super::NODE_GPUS;
use super::calls::unanswered;
use crate::GPU;
use crate::engine::{Actor, Event, Ms, Route, SECOND, Sight, Source, Watch};
use crate::manager::IDENTITY;
use crate::world::World;

const CALL_DEADLINE: Ms = 15 * SECOND;

pub(crate) struct ShimProcess {
    machine: Shim,
    /// The Heartbeat that it found at its start, until all is listed.
    previous: Option<HeartbeatSpec>,
    /// A pause that begins once it has sent its next beat.
    pub(crate) after_beat: Option<Event>,
}

impl ShimProcess {
    pub(crate) fn new() -> Self {
        Self { machine: Shim::new(AllowList::standard("fleetq")), previous: None, after_beat: None }
    }
}

impl World {
    pub(crate) fn start_shim(&mut self, worker: usize) {
        let (actor, route) = (Actor::Shim(worker), Route::ShimToOwn(worker));
        let previous = self.worker(worker).beats.get(SHIM_HEARTBEAT).cloned().unwrap_or_default();
        self.shims[worker] = ShimProcess { previous: Some(previous), ..ShimProcess::new() };
        for name in self.worker(worker).nodes.clone() {
            let allocatable = json!({"pods": "110", GPU: NODE_GPUS.to_string()});
            let status = json!({"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]});
            let node: NodeView = serde_json::from_value(json!({"metadata": {"name": name}, "status": status})).unwrap();
            self.tell_shim(worker, Observation::Node(node.into()));
        }
        self.tell_shim(worker, Observation::Namespace { name: "ns".into(), version: "1".into(), terminating: false });
        let kinds = [Source::Echoes, Source::Slices, Source::Assignments, Source::Copies, Source::Pods];
        self.process(actor).watches = kinds.map(|kind| Watch::new(kind(worker), route)).into();
        (0..kinds.len()).for_each(|index| self.list(actor, index));
    }

    fn tell_shim(&mut self, worker: usize, observation: Observation) {
        self.note(format_args!("shim{worker} < {observation:?}"));
        let now = self.time_of(Actor::Shim(worker)).cast_signed();
        self.shims[worker].machine.handle(observation, now);
    }

    pub(crate) fn shim_sees(&mut self, worker: usize, source: Source, sight: Sight) {
        let cluster = &self.clusters.workers[worker];
        let observation = match (source, sight) {
            (_, Sight::Listed) => {
                let has_listed = self.process(Actor::Shim(worker)).has_listed(usize::MAX);
                let Some(previous) = self.shims[worker].previous.take_if(|_| has_listed) else { return };
                self.witness_shim_start(worker, &previous);
                Observation::Listed(previous)
            }
            (Source::Echoes(_), Sight::Applied(version)) => {
                let HeartbeatSpec { beat, echo, .. } = cluster.echoes.at(version).clone();
                let Some(echo) = echo else { return self.tell_shim(worker, Observation::RollCall) };
                if echo.manager == IDENTITY {
                    self.witness_echo(worker);
                }
                Observation::Echo { beat, echo }
            }
            (Source::Slices(_), Sight::Applied(version)) => Observation::Slice(cluster.slice_at(version)),
            (Source::Slices(_), Sight::Deleted(version)) => {
                let slice = cluster.slice_at(version);
                Observation::SliceDeleted { name: slice.name, uid: slice.uid }
            }
            (Source::Assignments(_), Sight::Applied(version)) => {
                let stored = cluster.assignments.at(version);
                Observation::Assignment(Box::new(Assignment {
                    name: cluster.assignments.name_at(version).to_string(),
                    uid: cluster.assignments.uid_at(version).to_string(),
                    version: version.to_string(),
                    generation: stored.generation,
                    deleting: false,
                    spec: Rc::unwrap_or_clone(stored.spec.clone()),
                    flaw: None,
                    status: stored.status.clone().unwrap_or_default(),
                }))
            }
            (Source::Assignments(_), Sight::Deleted(version)) => {
                Observation::AssignmentDeleted { name: cluster.assignments.name_at(version).to_string() }
            }
            (Source::Copies(_), Sight::Applied(version)) => {
                Observation::Job(Box::new(cluster.copies.at(version).clone()))
            }
            (Source::Copies(_), Sight::Deleted(version)) => {
                let job = cluster.copies.at(version);
                Observation::JobDeleted { key: job.key.clone(), uid: job.uid.clone() }
            }
            (Source::Pods(_), Sight::Applied(version)) => Observation::Pod(cluster.pods.at(version).clone()),
            (Source::Pods(_), Sight::Deleted(version)) => {
                Observation::PodDeleted { uid: cluster.pods.at(version).uid.clone() }
            }
            other => unreachable!("the shim does not watch for {other:?}"),
        };
        self.tell_shim(worker, observation);
    }

    pub(crate) fn shim_acts(&mut self, worker: usize) {
        let actor = Actor::Shim(worker);
        let now = self.time_of(actor).cast_signed();
        while let Some(action) = self.shims[worker].machine.poll_action(now) {
            self.note(format_args!("shim{worker} > {action:?}"));

            let is_beat = matches!(action, Action::Beat(_));
            if !is_beat {
                self.witness_shim_write();
            }
            let action = Rc::new(action);
            let sent = action.clone();
            let serve = move |world: &mut World| world.serve_shim(worker, &sent);
            self.call(Route::ShimToOwn(worker), CALL_DEADLINE, serve, move |world, reply| {
                world.tell_shim(worker, Observation::Reply(reply.unwrap_or_else(|_| unanswered(&action))));
            });
            if let Some(strike) = self.shims[worker].after_beat.take_if(|_| is_beat) {
                strike(self);
            }
            if !is_beat && !self.survives_write(actor) {
                return;
            }
        }
        let deadline = self.shims[worker].machine.next_deadline();
        self.require(deadline.is_none_or(|at| at > now), "rest", format_args!("shim{worker} spins"));
        self.set_alarm(actor, deadline.map(i64::cast_unsigned));
    }
}
