//! Every family of metrics but those of leases. Kueue's keep its names and labels.

use super::series::Family;
use super::series::Kind::{Counter, Gauge, Moments, Waits};

const Q: &str = "cluster_queue";
const BY_CLASS: &[&str] = &[Q, "priority_class"];
const BY_RESOURCE: &[&str] = &[Q, "cohort", "flavor", "resource"];
const BY_FLAVOR: &[&str] = &["cluster", "flavor"];

macro_rules! families {
    ($($constant:ident: $kind:ident $name:literal $labels:expr, $help:literal;)*) => {
        $(pub(super) const $constant: &Family = &Family { name: $name, kind: $kind, labels: $labels, help: $help };)*
        #[cfg(test)]
        pub(super) const ALL: &[&Family] = &[$($constant),*];
    };
}

families! {
    PENDING: Gauge "kueue_pending_workloads" &[Q, "status"], "Workloads in line: `active` if about to be tried or with a claim, else `inadmissible`.";
    LOCAL_PENDING: Gauge "kueue_local_queue_pending_workloads" &["name", "namespace", "status"], "The same by LocalQueue.";
    RESERVING: Gauge "kueue_reserving_active_workloads" &[Q], "Workloads that hold quota.";
    RUNNING: Gauge "kueue_admitted_active_workloads" &[Q], "Workloads that are admitted.";
    RESERVED: Counter "kueue_quota_reserved_workloads" BY_CLASS, "Reservations of quota.";
    ADMITTED: Counter "kueue_admitted_workloads" BY_CLASS, "Admissions.";
    FINISHED: Counter "kueue_finished_workloads" BY_CLASS, "Workloads that have succeeded or failed.";
    RESERVATION_WAIT: Waits "kueue_quota_reserved_wait_time_seconds" BY_CLASS, "From creation or eviction to a reservation.";
    ADMISSION_WAIT: Waits "kueue_admission_wait_time_seconds" BY_CLASS, "From creation or eviction to admission.";
    CHECKS_WAIT: Waits "kueue_admission_checks_wait_time_seconds" BY_CLASS, "From a reservation to admission.";
    EVICTED: Counter "kueue_evicted_workloads" &[Q, "reason", "underlying_cause", "priority_class"], "Evictions.";
    PREEMPTED: Counter "kueue_preempted_workloads" &["preempting_cluster_queue", "reason"], "Victims, by the queue of their preemptor.";
    ATTEMPTS: Counter "kueue_admission_attempts" &["result"], "Turns in which workloads were tried: `success` if any got quota, else `inadmissible`.";
    ATTEMPT_DURATION: Moments "kueue_admission_attempt_duration_seconds" &["result"], "How long those turns took.";
    QUEUE_STATUS: Gauge "kueue_cluster_queue_status" &[Q, "status"], "1 for one of `pending`, `active` and `terminating`.";
    USAGE: Gauge "kueue_cluster_queue_resource_usage" BY_RESOURCE, "What admitted workloads hold, in cores, bytes or units.";
    RESERVATION: Gauge "kueue_cluster_queue_resource_reservation" BY_RESOURCE, "What all workloads hold.";
    NOMINAL: Gauge "kueue_cluster_queue_nominal_quota" BY_RESOURCE, "Its nominal quota.";
    BORROWING_LIMIT: Gauge "kueue_cluster_queue_borrowing_limit" BY_RESOURCE, "Its borrowing limit, if it has one.";
    LENDING_LIMIT: Gauge "kueue_cluster_queue_lending_limit" BY_RESOURCE, "Its lending limit, if it has one.";
    SHARE: Gauge "kueue_cluster_queue_weighted_share" &[Q, "cohort"], "Its share, under fair sharing.";
    DISPATCHED: Counter "multikueue_workloads_dispatched" &[Q, "cluster"], "Reservations for a worker.";
    ACCEPTED: Counter "multikueue_workloads_admitted" &[Q, "cluster"], "Admissions on a worker.";
    LEADER: Gauge "fleetq_leader" &[], "1 on the replica that leads and has read the queues, else 0.";
    CLUSTER_ACTIVE: Gauge "fleetq_cluster_active" &["cluster"], "1 while the worker is active.";
    CLUSTER_STATUS: Gauge "fleetq_cluster_status" &["cluster", "reason"], "1, with `Active`, `Connecting` or why it is not active.";
    CLUSTER_LOST: Gauge "fleetq_cluster_lost" &["cluster"], "1 once it has been out of reach for `workerLostTimeout`.";
    CLUSTER_HELD: Gauge "fleetq_cluster_held" &["cluster"], "1 while it is cordoned or drained.";
    CLUSTER_JOBS: Gauge "fleetq_cluster_jobs" &["cluster"], "The attempts that may run there.";
    GPUS: Gauge "fleetq_cluster_gpus" BY_FLAVOR, "The GPUs of the flavor's nodes, as last reported.";
    FREE_GPUS: Gauge "fleetq_cluster_free_gpus" BY_FLAVOR, "Those that are free, on nodes that take pods.";
    WHOLE_NODES: Gauge "fleetq_cluster_whole_free_nodes" BY_FLAVOR, "The nodes with all their GPUs free.";
    OLDEST_PENDING: Gauge "fleetq_oldest_pending_seconds" &[Q], "The longest wait so far of those in line.";
    FAILOVERS: Counter "fleetq_failovers" &[Q, "cluster", "reason"], "Jobs that left a worker as `WorkerLost`, `Fenced` or `WorkerDrained`.";
    FAILOVER_DURATION: Waits "fleetq_failover_duration_seconds" &[Q], "From a lost worker's last answer, or else from such an eviction, to the next admission.";
    RECLAIM_LATENCY: Waits "fleetq_reclaim_latency_seconds" &[Q], "From a claim to quota that others had borrowed, to admission.";
    LOST_WORK: Counter "fleetq_lost_gpu_seconds" &[Q, "reason"], "Evicted jobs' GPUs times the time since they had last saved.";
}
