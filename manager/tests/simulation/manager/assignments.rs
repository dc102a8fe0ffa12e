//! The manager's writes to workers, with the guards that its writers give them.

use std::rc::Rc;

use fleetq_core::{AssignmentEdit, AttemptId, Key, NewAssignment, Observation, WorkerNews, Write, WriteResult};
use fleetq_crds::fleet::{AssignmentSpec, Desired, Echo, HeartbeatSpec, ROLL_CALL};
use fleetq_manager::offline::workers::{assignment_name, assignment_spec};

use super::CALL_DEADLINE;
use crate::GPU;
use crate::engine::{Actor, Route};
use crate::world::World;

pub(crate) const IDENTITY: &str = "manager";
const EDITS: &str = r#""annotations":{"edits":"#;

/// A Job. `edits` stands for all that its owner can change while it runs.
pub(crate) fn manifest(name: &str, pods: u32, gpus: i64, edits: u64) -> String {
    let template =
        format!(r#"{{"spec":{{"containers":[{{"name":"main","resources":{{"limits":{{"{GPU}":"{gpus}"}}}}}}]}}}}"#);
    let spec = format!(r#""spec":{{"parallelism":{pods},"template":{template}}}"#);
    edited(
        &format!(r#"{{"apiVersion":"batch/v1","kind":"Job",{spec},"metadata":{{"namespace":"ns","name":"{name}","#),
        edits,
    )
}

fn edited(manifest: &str, edits: u64) -> String {
    format!(r#"{}{EDITS}"{edits}"}}}}}}"#, manifest.split(EDITS).next().unwrap())
}

enum Request {
    Create(Rc<AssignmentSpec>),
    /// The whole spec, if it is still on hold.
    Start(Box<AssignmentSpec>),
    /// From the first to the second.
    Turn(Desired, Desired),
    Refresh(Desired, String),
    Stop,
    Delete,
}

impl World {
    pub(super) fn write_assignment(&mut self, key: Key, id: AttemptId, edit: AssignmentEdit) {
        let (worker, name) = (self.clusters.index_of(&id.cluster), assignment_name(&id));
        let request = match edit {
            _ if !self.manager.sessions[worker].is_registered => Err(WriteResult::Unknown),
            AssignmentEdit::Create(new) => {
                let spec = self.spec(&key, &id, &new);
                self.witness_attempt(worker, &name, &spec);
                Ok(Request::Create(Rc::new(spec)))
            }
            AssignmentEdit::Start(new) => {
                Ok(Request::Start(Box::new(self.spec(&key, &id, &NewAssignment { hold: None, ..*new }))))
            }
            AssignmentEdit::Checkpoint => Ok(Request::Turn(Desired::Run, Desired::Checkpoint)),
            AssignmentEdit::Resume => Ok(Request::Turn(Desired::Checkpoint, Desired::Run)),
            AssignmentEdit::Refresh => (self.last_seen(worker, &name).zip(self.manager.core.job(&key)))
                .map(|(seen, job)| Request::Refresh(seen.spec.desired, edited(&seen.spec.manifest, job.edits)))
                .ok_or(WriteResult::Done),
            AssignmentEdit::Stop => Ok(Request::Stop),
            AssignmentEdit::Delete => Ok(Request::Delete),
            AssignmentEdit::Replace(_) => unreachable!("no node fails"),
        };
        let hear = move |world: &mut World, result| {
            world.tell_core(Observation::Written(key, Write::Assignment(id), result));
        };
        match request {
            Ok(request) => self.call(
                Route::ManagerToWorker(worker),
                CALL_DEADLINE,
                move |world| world.serve_assignment(worker, &name, &request),
                |world, answer| hear(world, answer.unwrap_or(WriteResult::Unknown)),
            ),
            Err(result) => self.wake(Actor::Manager, self.now, |world| hear(world, result)),
        }
    }

    fn spec(&self, key: &Key, id: &AttemptId, new: &NewAssignment) -> AssignmentSpec {
        let manifest = new.launch.as_ref().map(|_| {
            let job = self.manager.core.job(key).unwrap();
            let pods = new.part.map_or(job.outline.counts[0], |part| part.pods);
            manifest(&job.id.name, pods, self.submissions[&job.id.uid].gpus(), job.edits)
        });
        assignment_spec(IDENTITY, &self.manager.core, key, id, new, manifest.unwrap_or_default())
    }

    fn serve_assignment(&mut self, worker: usize, name: &str, request: &Request) -> WriteResult {
        let stored = self.worker(worker).assignments.get(name).map(|stored| stored.spec.clone());
        let is_own = stored.as_ref().is_none_or(|spec| spec.manager == IDENTITY);
        self.require(is_own, "strangers", format_args!("the manager writes to {name}, which it did not create"));
        let guard = match request {
            Request::Start(_) => Some(Desired::Hold),
            Request::Turn(from, _) | Request::Refresh(from, _) => Some(*from),
            Request::Create(_) | Request::Stop | Request::Delete => None,
        };
        if guard.zip(stored).is_some_and(|(guard, stored)| guard != stored.desired) {
            return WriteResult::Conflict;
        }
        match request {
            Request::Create(spec) => self.create_assignment(worker, name, spec.clone()),
            Request::Start(new) => self.edit_assignment(worker, name, |spec| spec.clone_from(new)),
            Request::Turn(_, to) => self.edit_assignment(worker, name, |spec| spec.desired = *to),
            Request::Refresh(_, new) => self.edit_assignment(worker, name, |spec| spec.manifest.clone_from(new)),
            Request::Stop => self.edit_assignment(worker, name, |spec| spec.desired = Desired::Stop),
            Request::Delete => {
                self.witness_removal(worker, name);
                self.delete_assignment(worker, name);
            }
        }
        WriteResult::Done
    }

    pub(super) fn write_echo(&mut self, worker: usize, beat: i64) {
        let serve = move |world: &mut World| world.store_echo(worker, IDENTITY, beat);
        self.call(Route::ManagerToWorker(worker), CALL_DEADLINE, serve, move |world, answer| {
            world.tell_of(worker, WorkerNews::Echoed(answer.map_or(WriteResult::Unknown, |()| WriteResult::Done)));
        });
    }

    /// A manager that takes over asks for a beat at once.
    pub(crate) fn call_roll(&mut self, worker: usize) {
        let serve = move |world: &mut World| world.worker(worker).echoes.put(ROLL_CALL, HeartbeatSpec::default());
        self.call(Route::ManagerToWorker(worker), CALL_DEADLINE, serve, |_, _| {});
    }

    pub(crate) fn store_echo(&mut self, worker: usize, manager: &str, beat: i64) {
        let timeout_seconds = self.scenario.settings.worker_lost_timeout.as_secs().cast_signed();
        let cluster = self.worker(worker);
        let echo = Echo { manager: manager.to_owned(), cluster: cluster.name.to_string(), timeout_seconds };
        cluster.echoes.put(manager, HeartbeatSpec { beat, echo: Some(echo), ..HeartbeatSpec::default() });
    }
}
