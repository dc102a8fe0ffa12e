//! What a worker's API server makes of the shim's calls.

use std::sync::Arc;

use fleetq_crds::fleet::{AssignmentStatus, SHIM_HEARTBEAT};
use fleetq_crds::jobs::BatchJob;
use fleetq_worker_shim::machine::{Action, Answer, CallError, Fault, JobCall, PodCall, Reply};
use fleetq_worker_shim::records::{APPLIED_ANNOTATION, FENCED_ANNOTATION, Footprint, Job, Slice};

use super::Worker;
use crate::world::World;

const PINNED_NODE: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values/0";

fn error<T>(fault: Fault) -> Result<T, CallError> {
    Err(CallError { fault, message: format!("{fault:?}") })
}

/// What the shim hears of a call that got no answer.
pub(super) fn unanswered(action: &Action) -> Reply {
    let fault = Fault::Unknown;
    match action.clone() {
        Action::Beat(_) => Reply::Beat(error(fault)),
        Action::WriteSlice { name, .. } | Action::DeleteSlice { name } => Reply::Slice { name, result: error(fault) },
        Action::Probe { question, .. } => Reply::Probe { question, result: error(fault) },
        Action::Report { attempt, version, .. } => Reply::Report { attempt, version, result: error(fault) },
        Action::Job { attempt, .. } => Reply::Job { attempt, result: error(fault) },
        Action::Adopt(it) => Reply::Adopted { attempt: it.attempt, result: error(fault) },
        Action::Provision { attempt, .. } => Reply::Provision { attempt, result: error(fault) },
        Action::ReadCreateFailure { attempt, .. } => Reply::CreateFailure { attempt, result: error(fault) },
        Action::Pod { attempt, uid, .. } => Reply::Pod { attempt, uid, result: error(fault) },
    }
}

impl Worker {
    pub(super) fn slice_at(&self, version: usize) -> Slice {
        let (name, uid) = (self.slices.name_at(version).to_string(), self.slices.uid_at(version).to_string());
        Slice::new(name, uid, version.try_into().unwrap(), self.slices.at(version))
    }
}

impl World {
    pub(super) fn serve_shim(&mut self, worker: usize, action: &Action) -> Reply {
        let cluster = self.worker(worker);
        match action {
            Action::Beat(spec) => {
                cluster.beats.put(SHIM_HEARTBEAT, spec.clone());
                self.stranger_echoes(worker, spec.beat);
                Reply::Beat(Ok(()))
            }
            Action::WriteSlice { name, spec } => {
                let version = cluster.slices.put(name, spec.clone());
                Reply::Slice { name: name.clone(), result: Ok(Some(cluster.slice_at(version))) }
            }
            Action::DeleteSlice { name } => {
                cluster.slices.remove(name);
                Reply::Slice { name: name.clone(), result: Ok(None) }
            }
            Action::Probe { question, pod } => {
                let admit = |pod| Answer::Admitted(Arc::new(Footprint::of(pod, &[]).unwrap()));
                Reply::Probe { question: question.clone(), result: Ok(pod.as_ref().map_or(Answer::Present, admit)) }
            }
            Action::Report { attempt, version, status } => {
                let result = self.store_status(worker, attempt, version, status);
                Reply::Report { attempt: attempt.clone(), version: version.clone(), result }
            }
            Action::Job { attempt, key, call } => {
                let stored = self.call_job(worker, &key.name, call);
                let result = stored.map(|()| self.worker(worker).copies.get(&key.name).cloned().map(Box::new));
                Reply::Job { attempt: attempt.clone(), result }
            }
            Action::Adopt(_) => unreachable!("no scenario begins under MultiKueue"),
            // No worker here has an autoscaler.
            Action::Provision { attempt, .. } => {
                Reply::Provision { attempt: attempt.clone(), result: error(Fault::NotFound) }
            }
            Action::ReadCreateFailure { attempt, .. } => {
                Reply::CreateFailure { attempt: attempt.clone(), result: Ok(None) }
            }
            Action::Pod { attempt, name, uid, call, .. } => {
                Reply::Pod { attempt: attempt.clone(), uid: uid.clone(), result: self.call_pod(worker, name, call) }
            }
        }
    }

    fn store_status(
        &mut self,
        worker: usize,
        name: &str,
        version: &str,
        status: &AssignmentStatus,
    ) -> Result<String, CallError> {
        match self.worker(worker).assignments.version(name) {
            None => error(Fault::NotFound),
            Some(current) if version.parse() != Ok(current) => error(Fault::Conflict),
            Some(_) => {
                self.witness_phase(worker, name, status);
                let stored = self.worker(worker).assignments.edit(name, |it| it.status = Some(status.clone()));
                Ok(stored.unwrap().to_string())
            }
        }
    }

    fn call_job(&mut self, worker: usize, name: &str, call: &JobCall) -> Result<(), CallError> {
        let copies = &mut self.worker(worker).copies;
        let job = match (call, copies.get(name)) {
            (JobCall::Read, _) | (JobCall::Delete { .. }, None) => return Ok(()),
            (JobCall::Create(_), Some(_)) => return error(Fault::AlreadyExists),
            (JobCall::Create(text), None) => {
                let job = Job::read(&BatchJob, &serde_json::from_str(text).unwrap());
                let job = Job { uid: format!("copy-{}", copies.next_version()), generation: 1, ..job };
                self.witness_copy(worker, &job);
                self.collect_garbage(worker);
                job
            }
            (JobCall::Patch(_), None) => return error(Fault::NotFound),
            (JobCall::Patch(patch), Some(job)) if patch["metadata"]["uid"] != job.uid => return error(Fault::Conflict),
            (JobCall::Patch(patch), Some(job)) => {
                let suspended = patch["spec"]["suspend"].as_bool().unwrap_or(job.suspended);
                let annotation = |key: &str| patch["metadata"]["annotations"][key].as_str().map(str::to_owned);
                Job {
                    suspended,
                    generation: job.generation + i64::from(suspended != job.suspended),
                    applied: annotation(APPLIED_ANNOTATION).or_else(|| job.applied.clone()),
                    fenced: annotation(FENCED_ANNOTATION).or_else(|| job.fenced.clone()),
                    ..job.clone()
                }
            }
            (JobCall::Delete { uid }, Some(job)) if *uid != job.uid => return error(Fault::Conflict),
            (JobCall::Delete { .. }, Some(_)) => {
                copies.remove(name);
                self.collect_garbage(worker);
                return Ok(());
            }
        };
        self.queue_sync(worker, name, &job.uid);
        self.worker(worker).copies.put(name, job);
        Ok(())
    }

    fn call_pod(&mut self, worker: usize, name: &str, call: &PodCall) -> Result<(), CallError> {
        let (guard, is_deletion) = match call {
            PodCall::Pin(patch) => (patch["metadata"]["resourceVersion"].as_str(), false),
            PodCall::Request(_) => (None, false),
            PodCall::Delete { version, .. } => (version.as_deref(), true),
            PodCall::Dismiss { version, .. } => (Some(version.as_str()), true),
        };
        match self.worker(worker).pods.version(name) {
            None if is_deletion => return Ok(()),
            None => return error(Fault::NotFound),
            Some(current) if guard.is_some_and(|guard| guard.parse() != Ok(current)) => return error(Fault::Conflict),
            Some(_) => {}
        }
        match call {
            PodCall::Pin(patch) => {
                let node = patch.pointer(PINNED_NODE).unwrap().as_str().map(str::to_owned);
                self.edit_pod(worker, name, |_, member| (member.gate, member.pinned_to) = (None, node));
                self.schedule(worker, name.to_owned());
            }
            PodCall::Request(request) => {
                self.edit_pod(worker, name, |_, member| member.request = *request);
                if request.is_some() {
                    self.ask_to_save(worker, name.to_owned());
                }
            }
            PodCall::Delete { grace, .. } => self.delete_pod(worker, name, *grace),
            PodCall::Dismiss { .. } => self.delete_pod(worker, name, None),
        }
        Ok(())
    }
}
