//! What goes into the machine and what comes out.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleetq_crds::fleet::{AssignmentStatus, CapacitySliceSpec, Echo, HeartbeatSpec};
use k8s_openapi::api::core::v1::LimitRange;
use serde_json::Value;

use crate::records::{Assignment, Footprint, Job, JobKey, Node, Pod, Quota, RequestStatus, Slice};
use crate::text::Digest;

/// Unix milliseconds on the worker's clock, which never steps back while the shim runs.
pub type Millis = i64;

/// By a pod's namespace and name: how many of its GPUs are measured, and how many of those are idle.
pub type GpuReadings = BTreeMap<(String, String), (u32, u32)>;

/// Something that a watch showed, or the reply to an [`Action`]. Each kind comes in order; kinds may lag one another.
#[derive(Debug)]
pub enum Observation {
    /// Every kind has been listed. It comes once, with the Heartbeat that an earlier shim left.
    Listed(HeartbeatSpec),
    /// A manager's Heartbeat: its word that it has read `beat`. Echoes may come late, twice and out of order.
    Echo {
        beat: i64,
        echo: Echo,
    },
    /// With the name of its Heartbeat.
    EchoDeleted {
        name: String,
    },
    Assignment(Box<Assignment>),
    AssignmentDeleted {
        name: String,
    },
    /// Only jobs with an Assignment's label are watched.
    Job(Box<Job>),
    JobDeleted {
        key: JobKey,
        uid: String,
    },
    /// Whether jobs of a kind, named as `apiVersion/kind`, can be run now.
    Kind {
        name: String,
        is_served: bool,
    },
    Pod(Pod),
    PodDeleted {
        uid: String,
    },
    Node(Node),
    NodeDeleted {
        name: String,
    },
    Slice(Slice),
    SliceDeleted {
        name: String,
        uid: String,
    },
    Namespace {
        name: String,
        version: String,
        terminating: bool,
    },
    NamespaceDeleted {
        name: String,
    },
    LimitRange(Box<LimitRange>),
    LimitRangeDeleted {
        namespace: String,
        name: String,
    },
    Quota(Quota),
    QuotaDeleted {
        namespace: String,
        name: String,
    },
    Gpus(GpuReadings),
    /// A manager has taken over, and waits for a new beat.
    RollCall,
    Reply(Reply),
}

/// One API call. Each must be made at most once, in any order, and answered with exactly one [`Reply`].
#[derive(Clone, Debug)]
pub enum Action {
    Beat(HeartbeatSpec),
    WriteSlice {
        name: String,
        spec: CapacitySliceSpec,
    },
    DeleteSlice {
        name: String,
    },
    /// Makes the call that answers `question`. `pod` is what a dry run submits.
    Probe {
        question: Question,
        pod: Option<Value>,
    },
    /// Replaces the status of an Assignment, if that is still at `version`.
    Report {
        attempt: String,
        version: String,
        status: AssignmentStatus,
    },
    Job {
        attempt: String,
        key: JobKey,
        call: JobCall,
    },
    /// Gives the Assignment's label to the copy of a job that MultiKueue has left here, and to its pods.
    Adopt(Adoption),
    /// The ProvisioningRequest has the attempt's name.
    Provision {
        attempt: String,
        namespace: String,
        call: ProvisionCall,
    },
    /// Reads why the job's controller last failed to create a pod.
    ReadCreateFailure {
        attempt: String,
        namespace: String,
        job_uid: String,
    },
    Pod {
        attempt: String,
        namespace: String,
        name: String,
        uid: String,
        call: PodCall,
    },
}

#[derive(Clone, Debug)]
pub struct Adoption {
    pub attempt: String,
    /// The Assignment's, which becomes the copy's owner.
    pub uid: String,
    pub key: JobKey,
    /// The Workload on the manager cluster, which MultiKueue names on the copy.
    pub workload: String,
}

/// What an [`Adoption`] has found.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    pub job: bool,
    /// Whether any pod with the Assignment's label has yet to end.
    pub live_pods: bool,
}

/// How soon an [`Action`] that has not been sent yet must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precedence {
    /// At once: a busy shim must not look dead.
    Immediate,
    /// Behind no ordinary call: a manager counts on a Fenced job's stopping in time.
    Fencing,
    Ordinary,
    /// Never, since it would let a pod of a stopping job go. Answer it with [`Fault::Deferred`].
    Void,
}

#[derive(Clone, Debug)]
pub enum JobCall {
    /// With the job as JSON text.
    Create(Arc<str>),
    Read,
    /// With a merge patch.
    Patch(Value),
    Delete {
        uid: String,
    },
}

#[derive(Clone, Debug)]
pub enum ProvisionCall {
    /// Creates the PodTemplates and then the request, unless they exist.
    File {
        templates: Vec<Value>,
        request: Value,
    },
    Read,
    Delete,
}

#[derive(Clone, Debug)]
pub enum PodCall {
    /// With a merge patch.
    Pin(Value),
    /// Writes this request for a save on the pod, or removes the one that is there.
    Request(Option<i64>),
    /// Gracefully, and only at `version` if there is one. `grace` is in seconds, and replaces the pod's own.
    Delete { version: Option<String>, grace: Option<i64> },
    /// Deletes it gracefully if it is still at `version`, and first takes off the finalizer that would make that a failure.
    Dismiss { version: String, finalizer: Option<&'static str> },
}

/// Something that only the API server can tell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Exists {
        kind: Dependency,
        namespace: String,
        name: String,
    },
    /// Whether the namespace admits pods of this template, under the `revision` of its rules.
    DryRun {
        namespace: String,
        revision: u64,
        template: Digest,
    },
    /// Whether this cluster's runtime makes the same pods of the job, given as JSON text, as the manager's.
    Runtime {
        key: JobKey,
        job: Arc<str>,
    },
}

/// A kind of object that a job cannot run without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependency {
    Namespace,
    ConfigMap,
    PersistentVolumeClaim,
    Secret,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Present,
    Absent,
    /// The pod as admission left it.
    Admitted(Arc<Footprint>),
}

#[derive(Debug)]
pub enum Reply {
    Beat(Result<(), CallError>),
    /// With the slice as it is stored, which after a deletion is `None`.
    Slice {
        name: String,
        result: Result<Option<Slice>, CallError>,
    },
    Probe {
        question: Question,
        result: Result<Answer, CallError>,
    },
    /// With the Assignment's new version.
    Report {
        attempt: String,
        version: String,
        result: Result<String, CallError>,
    },
    /// With the job as it is stored: `None` if a read found none, and after a deletion.
    Job {
        attempt: String,
        result: Result<Option<Box<Job>>, CallError>,
    },
    Adopted {
        attempt: String,
        result: Result<Found, CallError>,
    },
    /// With the request's status: `None` if a read found no request, and after a deletion.
    Provision {
        attempt: String,
        result: Result<Option<RequestStatus>, CallError>,
    },
    CreateFailure {
        attempt: String,
        result: Result<Option<String>, CallError>,
    },
    Pod {
        attempt: String,
        uid: String,
        result: Result<(), CallError>,
    },
}

#[derive(Clone, Debug)]
pub struct CallError {
    pub fault: Fault,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NotFound,
    AlreadyExists,
    Conflict,
    Forbidden,
    /// Any other refusal.
    Rejected,
    /// The server turned the call away unread, so it had no effect and can be repeated.
    Deferred,
    /// The call may or may not have had its effect, or may have it yet.
    Unknown,
}

impl Fault {
    /// Whether the server looked at the call and said no, so that repeating it is unlikely to help.
    pub(crate) fn is_refusal(self) -> bool {
        matches!(self, Self::Forbidden | Self::Rejected)
    }
}
