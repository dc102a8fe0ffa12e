//! What the core decides. Every action is harmless when done twice.

use std::sync::Arc;
use std::time::Duration;

use crate::{
    AttemptId, Debits, FlavorResource, Frozen, JobRef, Key, Labels, Name, Outcome, Part, Placement, Provision,
    Reservation, Status, Time, Toleration, Unlabelled,
};

/// The first three are answered with an [`Observation::Written`](crate::Observation::Written).
/// Writes to a job or a Workload are guarded by the version that the core last accepted.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Job(Key, JobEdit),
    Workload(Key, WorkloadEdit),
    Assignment(Key, AttemptId, AssignmentEdit),
    /// Tells a worker's shim that this beat has been read. Its end is [`WorkerNews::Echoed`](crate::WorkerNews::Echoed).
    Echo {
        cluster: Name,
        beat: i64,
    },
    Announce(Event),
    Report(Report),
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobEdit {
    /// Unsuspend it with the pod counts of its grants, add to its templates and mark it `Started`.
    Start(Launch),
    /// Suspend it and mark it `Stopping`.
    Suspend,
    /// Show no pods and no start time, which makes its templates mutable again.
    ClearStatus,
    /// Restore its templates and any count that admission may have lowered, and mark it `Paused` or not at all.
    Restore {
        paused: bool,
    },
    /// Copy the status of the worker's job, without committing to an outcome. Here and in `Finish`, a part stands for
    /// all that [`Core::parts`](crate::Core::parts) gives.
    Mirror(AttemptId),
    /// Look for pods that a deleted job has left on the manager cluster. `Conflict` says that some may still run.
    AwaitPods,
    /// Its time of retention is over.
    Delete,
    Finish {
        attempt: AttemptId,
        outcome: Outcome,
        message: Name,
    },
}

/// A reservation, and what its flavors add to each pod set.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub reservation: Arc<Reservation>,
    pub additions: Vec<NodeAdditions>,
}

/// What flavors or checks add to a pod set's choice of nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeAdditions {
    pub node_labels: Labels,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WorkloadEdit {
    /// Make it from the job.
    Create,
    /// Bring its spec in line with the job.
    Update,
    /// Bring only its priority in line with the job.
    Reprioritise,
    SetStatus(Box<Status>),
    Deactivate,
    RemoveFinalizer,
    Delete,
    /// Read it and this job live, and observe what is found.
    Verify(Option<JobRef>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum AssignmentEdit {
    Create(Box<NewAssignment>),
    /// Have it run on these terms, if it is still on hold.
    Start(Box<NewAssignment>),
    /// Have its job save its state, if it is still to run.
    Checkpoint,
    /// Take that request back, if it still stands.
    Resume,
    Stop,
    /// Put these nodes in its spec, in which others stand in for those that failed, unless it is to stop.
    Replace(Placement),
    /// Pass on the edits made to the job since.
    Refresh,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewAssignment {
    /// `None` creates it as stopped, which settles whether an earlier, unanswered create has landed.
    pub launch: Option<Launch>,
    /// To create it on hold: the attempts on its worker whose room it may count on.
    pub hold: Option<Vec<AttemptId>>,
    /// The launch and the charge are those of the whole gang, and the placement is this part's.
    pub part: Option<Part>,
    pub charge: Arc<crate::Charge>,
    pub placement: Placement,
    pub frozen: Frozen,
    pub beat: i64,
    /// It has no launch, and takes over the job that MultiKueue has left on its worker.
    pub adopts: bool,
    /// On hold it is filed, and the placement is empty. With the order to run, the pods consume it.
    pub provision: Option<Provision>,
}

/// A Kubernetes Event on a job, or on a Workload that has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub key: Key,
    pub job: Option<JobRef>,
    pub warning: bool,
    pub reason: Name,
    pub message: Name,
    /// If it tells of an eviction for a hero.
    pub toll: Option<Box<Toll>>,
}

/// What a lease has cost one job.
#[derive(Clone, Debug, PartialEq)]
pub struct Toll {
    pub lease: Name,
    pub cluster_queue: Name,
    /// Its accelerators, times how long it had not saved.
    pub lost: Duration,
}

/// What an administrator's object should show. It stands until the next report on that object.
#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    ClusterQueue {
        name: Name,
        status: QueueReport,
        releasable: bool,
        /// With fair sharing, its weighted share.
        share: Option<i64>,
        /// What is wrong with its quota without making it inactive: a reason and a message.
        quota_problem: Option<(&'static str, Name)>,
    },
    /// Only with fair sharing.
    Cohort {
        name: Name,
        share: i64,
    },
    LocalQueue {
        key: Key,
        status: QueueReport,
    },
    Lease {
        name: Name,
        status: LeaseReport,
    },
    /// Another controller's check has no activity, nor has a dispatch check until its workers have been tried.
    Check {
        name: Name,
        activity: Option<Activity>,
        releasable: bool,
    },
    Flavor {
        name: Name,
        releasable: bool,
    },
    Topology {
        name: Name,
        releasable: bool,
    },
    Worker {
        name: Name,
        activity: Activity,
        /// Whether its shim was silent when its API server last answered. It must be stored for the next manager.
        shim_silent: bool,
        /// Its `Drained` condition, if it is to be empty.
        drain: Option<Activity>,
        strangers: Vec<Name>,
        unlabelled: Vec<Unlabelled>,
    },
}

/// An `Active` condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Activity {
    pub active: bool,
    pub reason: &'static str,
    pub message: Name,
}

impl Activity {
    pub(crate) fn active(reason: &'static str, message: impl Into<Name>) -> Self {
        Self { active: true, reason, message: message.into() }
    }

    pub(crate) fn inactive(reason: &'static str, message: &str) -> Self {
        Self { active: false, reason, message: crate::text::clipped(message, 2000) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueReport {
    pub activity: Activity,
    pub pending: u32,
    pub reserving: u32,
    pub admitted: u32,
    /// In the order of the ClusterQueue's spec.
    pub usage: Vec<UsageReport>,
    /// The message of its `QuotaLeased` condition, while a lease has taken from it or from a cohort above it.
    pub leased: Option<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LeaseReport {
    /// Its reason is `Active`, `NotYetBegun`, `Expired`, `AnotherLeaseIsActive`, `ClusterQueueNotFound`,
    /// `CohortNotFound`, `QueueOutsideCohort` or `Invalid`.
    pub activity: Activity,
    pub cohort: Name,
    pub not_after: Time,
    /// What is doubtful about it, a sentence each.
    pub warnings: Vec<Name>,
    /// The jobs that hold or have claimed quota under it.
    pub heroes: Vec<Key>,
    pub taken: Debits,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UsageReport {
    pub counted: FlavorResource,
    pub nominal: i64,
    pub reserved: i128,
    pub admitted: i128,
}
