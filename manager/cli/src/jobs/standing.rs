//! Where a job stands, in one word and one sentence.

use std::fmt;

use fleetq_crds::{
    jobs::Outcome,
    kueue::{CheckState, Workload},
};
use fleetq_manager::offline;
use k8s_openapi::jiff::Timestamp;

use super::snapshot::{Job, Snapshot};

/// A job's state. A listing shows them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum State {
    /// At least one pod is ready.
    Running,
    /// It may run, and its job is not visible, so nothing is known of its pods.
    Admitted,
    /// It may run, and no pod is ready.
    Starting,
    /// Its worker is not active, so what is known of it may be stale.
    Unknown,
    /// It holds quota until its pods have stopped.
    Stopping,
    /// It holds quota, and waits for checks or for its worker to accept it.
    Reserved,
    /// It has a claim to what others are about to free.
    Preempting,
    /// It is in line.
    Pending,
    /// It rejoins the line at a set time.
    Backoff,
    /// Something must be mended before it can be in line.
    Inadmissible,
    /// It has no Workload.
    Unqueued,
    /// Its owner suspended it.
    Paused,
    /// Its Workload has `spec.active: false`.
    Inactive,
    Failed,
    Succeeded,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

const RESUME: &str = "set the job's spec.suspend to false to queue it again";

/// The state of a workload, and the reason for it where there is something to tell.
pub(crate) fn of_workload(workload: &Workload, snapshot: &Snapshot, now: Timestamp) -> (State, String) {
    let job = snapshot.job_of(workload).map(|(_, job)| job);
    if let Some(finished) = workload.condition("Finished").filter(|_| workload.is("Finished")) {
        return match finished.reason.as_str() {
            "Succeeded" => (State::Succeeded, String::new()),
            _ => (State::Failed, finished.message.clone()),
        };
    }
    if workload.is("QuotaReserved") {
        return with_quota(workload, job, snapshot);
    }
    let why = workload.condition("QuotaReserved");
    let message = why.map_or("the manager has not tried it yet", |why| &why.message).to_owned();
    match why.map(|why| why.reason.as_str()) {
        _ if !workload.spec.active => {
            let mend = format!(
                "set spec.active of the Workload {} to true",
                workload.metadata.name.as_deref().unwrap_or_default()
            );
            (State::Inactive, eviction(workload).map_or(mend.clone(), |cause| format!("{cause}; {mend}")))
        }
        _ if job.is_some_and(|job| job.is_paused) => (State::Paused, RESUME.to_owned()),
        Some("OnHold") => (State::Paused, message),
        _ if requeue_at(workload) > Some(now) => (State::Backoff, eviction(workload).unwrap_or(message)),
        Some("Inadmissible") => (State::Inadmissible, message),
        _ if offline::has_claim(workload) => (State::Preempting, message),
        _ => (State::Pending, message),
    }
}

fn with_quota(workload: &Workload, job: Option<&Job>, snapshot: &Snapshot) -> (State, String) {
    if workload.is("Evicted") || !workload.spec.active || workload.metadata.deletion_timestamp.is_some() {
        return (State::Stopping, eviction(workload).unwrap_or_default());
    }
    if !workload.is("Admitted") {
        let checks = workload.status.iter().flat_map(|status| &status.admission_checks);
        let open = checks.filter(|check| check.state != CheckState::Ready).map(|check| match check.message.as_str() {
            "" => format!("check {} is {:?}", check.name, check.state),
            message => format!("check {}: {message}", check.name),
        });
        return (State::Reserved, open.collect::<Vec<_>>().join("; "));
    }
    let clusters = clusters(workload);
    for name in &clusters {
        let worker = snapshot.workers.get(name).and_then(|worker| worker.status.as_ref());
        let mut conditions = worker.iter().flat_map(|status| &status.conditions);
        if let Some(inactive) = conditions.find(|condition| condition.type_ == "Active" && condition.status != "True") {
            let which = if clusters.len() > 1 { format!("its worker {name}") } else { "its worker".to_owned() };
            return (State::Unknown, format!("{which} is not active: {}", inactive.message));
        }
    }
    match job {
        None => (State::Admitted, String::new()),
        Some(job) if job.has_ready_pods => (State::Running, String::new()),
        Some(_) => (State::Starting, "no pod is ready; kubectl describe on the job shows any trouble".to_owned()),
    }
}

/// The state of a job that has no Workload.
pub(crate) fn of_lone_job(job: &Job) -> (State, String) {
    match &job.finish {
        Some(finish) if finish.outcome == Outcome::Succeeded => (State::Succeeded, String::new()),
        Some(finish) => (State::Failed, finish.message.clone()),
        None if job.is_paused => (State::Paused, RESUME.to_owned()),
        None => {
            (State::Unqueued, "it has no Workload; if that lasts, kubectl describe on the job tells why".to_owned())
        }
    }
}

fn eviction(workload: &Workload) -> Option<String> {
    workload.condition("Evicted").filter(|_| workload.is("Evicted")).map(|evicted| evicted.message.clone())
}

pub(crate) fn requeue_at(workload: &Workload) -> Option<Timestamp> {
    Some(workload.status.as_ref()?.requeue_state.as_ref()?.requeue_at.as_ref()?.0)
}

/// The workers that have taken it. Kueue's field names only the first of a gang that is split.
pub(crate) fn clusters(workload: &Workload) -> Vec<String> {
    let Some(first) = workload.status.as_ref().and_then(|status| status.cluster_name.clone()) else {
        return Vec::new();
    };
    match offline::stake(workload).filter(|held| held.clusters().len() > 1) {
        Some(held) => held.clusters().iter().map(ToString::to_string).collect(),
        None => vec![first],
    }
}
