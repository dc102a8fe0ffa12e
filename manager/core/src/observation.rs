//! What the core is told.

use crate::{
    AssignmentRecord, AttemptId, AutoscalingRecord, CheckRecord, ClusterQueueRecord, CohortRecord, FlavorRecord,
    JobRecord, Key, KindRef, Labels, LeaseRecord, LocalQueueRecord, Name, NodeRecord, Placement, PolicyRecord,
    ProvisioningRecord, TopologyRecord, WorkerPolicyRecord, WorkloadRecord,
};

/// Where a variant carries an `Option`, `None` means that the object was deleted.
#[derive(Clone, Debug)]
pub enum Observation {
    /// Only time has passed.
    Tick,
    /// Every kind of the manager cluster has been listed once. Nothing is decided before.
    ManagerListed,

    Namespace(Name, Option<Labels>),
    LocalQueue(Key, Option<LocalQueueRecord>),
    ClusterQueue(Name, Option<ClusterQueueRecord>),
    Cohort(Name, Option<CohortRecord>),
    Flavor(Name, Option<FlavorRecord>),
    Topology(Name, Option<TopologyRecord>),
    Check(Name, Option<CheckRecord>),
    /// A MultiKueueConfig and its clusters.
    ClusterSet(Name, Option<Vec<Name>>),
    Policy(Name, Option<PolicyRecord>),
    WorkerPolicy(Name, Option<WorkerPolicyRecord>),
    /// Of the WorkerPolicy with this name.
    Autoscaling(Name, Option<AutoscalingRecord>),
    ProvisioningConfig(Name, Option<ProvisioningRecord>),
    Lease(Name, Option<LeaseRecord>),
    /// The values of all priority classes of both kinds, in any order: the rungs that aging climbs.
    PriorityClasses(Vec<i32>),

    /// From a watch or from the answer to a write. An older version than the one known is ignored.
    Job(Key, Box<JobRecord>),
    /// The job with this UID was deleted, or left the queue.
    JobGone(Key, Name),
    /// From a watch or from the answer to a write. An older version than the one known is ignored.
    Workload(Key, Box<WorkloadRecord>),
    /// The Workload with this UID was deleted.
    WorkloadGone(Key, Name),

    Worker(Name, WorkerNews),

    /// The end of an action. Any object that came with the answer is observed first.
    Written(Key, Write, WriteResult),
}

#[derive(Clone, Debug)]
pub enum WorkerNews {
    /// Its MultiKueueCluster exists, with these labels.
    Registered(Labels),
    /// An earlier manager has stored that its shim was silent when its API server last answered.
    WasSilent,
    Removed,
    /// Nothing known of it is current until the next `Listed`.
    Unusable {
        reason: &'static str,
        message: Name,
    },
    /// Its slices and Assignments have all been observed.
    Listed,
    /// The kinds of job that it runs. While it names none, it is offered all.
    Kinds(Vec<KindRef>),
    /// A new beat of its shim.
    Beat(i64),
    /// Its API server answered a probe.
    Answered,
    /// A probe read a beat that the watch has not delivered. That beat is never echoed.
    Overheard,
    Echoed(WriteResult),
    /// The nodes of one CapacitySlice. None are left when it is deleted.
    Slice(Name, Vec<NodeRecord>),
    Assignment(Box<AssignmentRecord>),
    AssignmentGone(Key, AttemptId),
    /// Assignments that were deleted before they were final and have no pod left, by job UID and attempt.
    Ended(Vec<(Name, u64)>),
    /// The nodes booked by another manager's Assignment, or `None` once it is final or deleted.
    Stranger(Name, Option<Placement>),
}

/// Which object of a workload an action was about. Each has at most one action under way.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Job,
    Workload,
    Assignment(AttemptId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum WriteResult {
    /// It is stored, or there was no difference to send.
    Done,
    /// The object has changed, so the write can never land.
    Conflict,
    /// There was no clear answer: it may have landed, or may yet.
    Unknown,
    /// The API server refused it.
    Refused(Name),
    /// The job's templates contradict what its admission adds to them.
    CannotStart(Name),
}
