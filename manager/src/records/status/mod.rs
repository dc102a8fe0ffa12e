//! A workload's life cycle in Kueue's conditions and fields, and in our own `fleetq.dev/Dispatch` condition.

mod claim;
mod debits;
mod dispatch;
mod history;
mod read;
#[cfg(test)]
mod tests;
mod write;

use fleetq_core::{Cause, CheckState, Ground, Outcome, Readiness, WaitKind};
use fleetq_crds::kueue;
pub use history::PastAttempt;
pub(crate) use history::history;
pub(crate) use read::read;
pub(crate) use write::written;

const QUOTA_RESERVED: &str = "QuotaReserved";
const ADMITTED: &str = "Admitted";
const EVICTED: &str = "Evicted";
const PREEMPTED: &str = "Preempted";
const PODS_READY: &str = "PodsReady";
const REQUEUED: &str = "Requeued";
const FINISHED: &str = "Finished";

/// In each of these tables, the first row also stands for whatever another writer may have left.
const WAITS: [(WaitKind, &str); 3] =
    [(WaitKind::Pending, "Pending"), (WaitKind::Inadmissible, "Inadmissible"), (WaitKind::OnHold, "OnHold")];
const OUTCOMES: [(Outcome, &str); 3] =
    [(Outcome::Failed, "Failed"), (Outcome::Succeeded, "Succeeded"), (Outcome::FailedToStart, "FailedToStart")];
/// A preemption is not among these, since its ground is in a condition of its own.
const CAUSES: [(Cause, &str); 15] = [
    (Cause::AdmissionCheck, "AdmissionCheck"),
    (Cause::CheckRejected, "DeactivatedDueToAdmissionCheck"),
    (Cause::Deactivated, "Deactivated"),
    (Cause::ClusterQueueStopped, "ClusterQueueStopped"),
    (Cause::LocalQueueStopped, "LocalQueueStopped"),
    (Cause::NodeFailures, "NodeFailures"),
    (Cause::WorkerLost, "WorkerLost"),
    (Cause::WorkerDrained, "WorkerDrained"),
    (Cause::Fenced, "Fenced"),
    (Cause::JobSuspended, "JobSuspended"),
    (Cause::JobEdited, "JobEdited"),
    (Cause::PodsReadyTimeout, "PodsReadyTimeout"),
    (Cause::RequeueLimit, "DeactivatedDueToRequeuingLimitExceeded"),
    (Cause::TimeLimit, "DeactivatedDueToMaximumExecutionTimeExceeded"),
    (Cause::Idle, "DeactivatedDueToIdleTimeout"),
];
const GROUNDS: [(Ground, &str); 5] = [
    (Ground::InClusterQueue, "InClusterQueue"),
    (Ground::InCohortReclamation, "InCohortReclamation"),
    (Ground::InCohortFairSharing, "InCohortFairSharing"),
    (Ground::InCohortReclaimWhileBorrowing, "InCohortReclaimWhileBorrowing"),
    (Ground::QuotaLeased, "QuotaLeased"),
];
const UNREADY: [(Readiness, &str); 2] =
    [(Readiness::WaitForStart, "WaitForStart"), (Readiness::WaitForRecovery, "WaitForRecovery")];
const READY: [(Readiness, &str); 2] = [(Readiness::Started, "Started"), (Readiness::Recovered, "Recovered")];
const CHECK_STATES: [(CheckState, kueue::CheckState); 4] = [
    (CheckState::Pending, kueue::CheckState::Pending),
    (CheckState::Ready, kueue::CheckState::Ready),
    (CheckState::Retry, kueue::CheckState::Retry),
    (CheckState::Rejected, kueue::CheckState::Rejected),
];

fn eviction_reason(cause: Cause) -> &'static str {
    if matches!(cause, Cause::Preempted(_)) { PREEMPTED } else { to_api(&CAUSES, &cause) }
}

/// Kueue's reason and underlying cause.
pub(crate) fn eviction_words(cause: Cause) -> (&'static str, &'static str) {
    eviction_reason(cause).split_once("DueTo").unwrap_or((eviction_reason(cause), ""))
}

pub(crate) fn preemption_reason(ground: Ground) -> &'static str {
    to_api(&GROUNDS, &ground)
}

fn to_api<Ours: PartialEq, Theirs: Copy>(table: &[(Ours, Theirs)], value: &Ours) -> Theirs {
    table.iter().find(|(ours, _)| ours == value).unwrap_or(&table[0]).1
}

fn from_api<Ours: Copy, Theirs: PartialEq>(table: &[(Ours, Theirs)], value: &Theirs) -> Ours {
    table.iter().find(|(_, theirs)| theirs == value).unwrap_or(&table[0]).0
}
