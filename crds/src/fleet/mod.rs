//! The kinds of `fleetq.dev/v1alpha1`, and fleetq's labels, annotations and variables.
//!
//! [`Assignment`], [`CapacitySlice`] and [`Heartbeat`] live on workers and are all that the manager touches there.

mod assignment;
mod capacity;
mod heartbeat;
mod queue_policy;
mod quota_lease;
mod usage_report;
mod worker_policy;

pub use assignment::*;
pub use capacity::*;
pub use heartbeat::*;
pub use queue_policy::*;
pub use quota_lease::*;
pub use usage_report::*;
pub use worker_policy::*;

/// On a job of the manager cluster: the worker that runs or ran it, or those of its parts with commas between.
pub const CLUSTER_ANNOTATION: &str = "fleetq.dev/cluster";
/// On a job of the manager cluster: the attempt for which the manager unsuspended it and edited its pod templates.
pub const ATTEMPT_ANNOTATION: &str = "fleetq.dev/attempt";
/// On a job of the manager cluster: its owner suspended it, so it stays out of the queue until it is resumed.
pub const PAUSED_ANNOTATION: &str = "fleetq.dev/paused";
/// On a job of a kind without `managedBy`: what that field would hold.
pub const MANAGED_BY_ANNOTATION: &str = "fleetq.dev/managed-by";
/// On a prebuilt Workload: the manager has tied it to its job.
pub const PREBUILT_ANNOTATION: &str = "fleetq.dev/prebuilt";
/// On a job: a label selector over MultiKueueClusters.
pub const CLUSTER_SELECTOR_ANNOTATION: &str = "fleetq.dev/cluster-selector";
/// On a job: what happens to it when its worker is lost. One of its queue's `allowedFailover`.
pub const FAILOVER_ANNOTATION: &str = "fleetq.dev/failover";
/// On a job: how often it saves its state, as a duration.
pub const CHECKPOINT_INTERVAL_ANNOTATION: &str = "fleetq.dev/checkpoint-interval";
/// On a job: over how many clusters its gang may be split.
pub const MAX_CLUSTERS_ANNOTATION: &str = "fleetq.dev/max-clusters";

/// On a worker's pod: the application changes it after each save.
pub const LAST_CHECKPOINT_ANNOTATION: &str = "fleetq.dev/last-checkpoint";
/// On a worker's pod: the shim asks for a save, since preemption is coming. Each request has a new value.
pub const CHECKPOINT_REQUESTED_ANNOTATION: &str = "fleetq.dev/checkpoint-requested";
/// On a worker's job and its pods: the name of their Assignment.
pub const ASSIGNMENT_LABEL: &str = "fleetq.dev/assignment";
/// On a worker's pod that is a job itself, or one of a group that is.
pub const BARE_POD_LABEL: &str = "fleetq.dev/bare-pod";
/// Holds a pod back from kube-scheduler until the shim has pinned it to its booked node.
pub const PLACEMENT_GATE: &str = "fleetq.dev/placement";

/// In every container on a worker: the name of the MultiKueueCluster.
pub const CLUSTER_VARIABLE: &str = "FLEETQ_CLUSTER";
/// In every container on a worker: the attempt, which only grows and so can serve as a fencing token.
pub const ATTEMPT_VARIABLE: &str = "FLEETQ_ATTEMPT";
/// In every container of a job that may be split: the fields of its [`Part`].
pub const PART_VARIABLE: &str = "FLEETQ_PART";
pub const PARTS_VARIABLE: &str = "FLEETQ_PARTS";
pub const RANK_OFFSET_VARIABLE: &str = "FLEETQ_RANK_OFFSET";
pub const WORLD_SIZE_VARIABLE: &str = "FLEETQ_WORLD_SIZE";
