//! The kinds of job that fleetq queues, each a small adapter over raw JSON.

mod batch;
mod options;
mod parts;
mod topology;

use std::{collections::BTreeMap, fmt::Debug};

pub use batch::BatchJob;
use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;
pub use options::{checkpoint_interval, failover, max_execution_seconds, option_faults};
pub use parts::{MOST_CLUSTERS, max_clusters, narrow_to_part};
use serde_json::Value;
pub use topology::{TOPOLOGY_ANNOTATIONS, topology_request};

use crate::{FieldError, fleet, kueue};

/// Every supported kind.
pub const ALL: &[&dyn JobKind] = &[&BatchJob];

/// The annotations in which the manager keeps track of a job on its own cluster.
pub const MANAGER_ANNOTATIONS: [&str; 4] =
    [fleet::CLUSTER_ANNOTATION, fleet::ATTEMPT_ANNOTATION, fleet::PAUSED_ANNOTATION, kueue::STOPPING_ANNOTATION];

/// The adapter for an object's `apiVersion` and `kind`.
pub fn find(api_version: &str, kind: &str) -> Option<&'static dyn JobKind> {
    ALL.iter().copied().find(|adapter| {
        let resource = adapter.resource();
        resource.api_version == api_version && resource.kind == kind
    })
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
}

/// How a job ended, in its controller's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finish {
    pub outcome: Outcome,
    pub reason: String,
    pub message: String,
}

/// Pods of one template that run at the same time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobPodSet {
    pub name: String,
    pub count: u32,
    /// The fewest pods with which it may start.
    pub min_count: Option<u32>,
    pub template: Value,
}

/// What the manager's job is to show of its copy on a worker.
#[derive(Clone, Copy, Debug)]
pub enum Mirror<'a> {
    /// The copy's status while its attempt may still be replaced. This never commits the job to an outcome.
    Progress(&'a Value),
    /// The job is over. `remote` may be empty. A failure is explained by `message`, unless that is empty.
    Result { remote: &'a Value, outcome: Outcome, message: &'a str },
    /// The job is suspended and no copy runs. This makes its templates mutable again.
    Idle,
}

/// What fleetq needs to know of a kind of job. No method panics, whatever the shape of the JSON.
pub trait JobKind: Sync + Debug {
    /// The kind's name in `integrations.frameworks`.
    fn framework(&self) -> &'static str;
    fn resource(&self) -> ApiResource;

    fn is_suspended(&self, job: &Value) -> bool;
    fn set_suspended(&self, job: &mut Value, suspended: bool);
    /// The merge patch that does what [`JobKind::set_suspended`] does.
    fn suspend_patch(&self, suspended: bool) -> Value;

    /// The controller that runs the job, if it names one.
    fn managed_by<'a>(&self, job: &'a Value) -> Option<&'a str>;
    fn set_managed_by(&self, job: &mut Value, controller: &str);

    /// The job's pods, with templates fit for a Workload.
    fn pod_sets(&self, job: &Value) -> Result<Vec<JobPodSet>, FieldError>;
    /// What is wrong with its request to start with fewer pods. [`JobKind::pod_sets`] reads a faulty one as none.
    fn partial_admission_faults(&self, job: &Value) -> Vec<FieldError>;
    /// Has the pod set of this name run so many pods at once.
    fn set_pod_count(&self, job: &mut Value, pod_set: &str, count: u32);
    /// What keeps it from running in parts on several clusters.
    fn split_faults(&self, job: &Value) -> Vec<FieldError>;
    /// Makes it a job of only this part's pods.
    fn set_part(&self, job: &mut Value, part: &fleet::Part);
    /// The job's own templates, by name and in the order of [`JobKind::pod_sets`].
    fn templates_mut<'a>(&self, job: &'a mut Value) -> Vec<(String, &'a mut Value)>;
    /// Where the template of the pod set at `index` is in the job, for [`FieldError::under`].
    fn template_field(&self, job: &Value, index: usize) -> String;
    /// Whether the API server lets the labels, annotations and scheduling fields of the templates change.
    fn templates_are_mutable(&self, job: &Value) -> bool;
    /// The pod label that numbers its pods, if the kind has one.
    fn rank_label(&self) -> Option<&'static str>;
    /// A pod's place in its pod set, if the job numbers its pods.
    fn rank(&self, pod_labels: &BTreeMap<String, String>) -> Option<u32>;

    /// The finalizer without which the job's controller does not count a deleted pod as a failure.
    fn tracking_finalizer(&self) -> Option<&'static str>;

    fn finish(&self, job: &Value) -> Option<Finish>;
    /// Whether the job's status counts pods that run or are still stopping.
    fn has_live_pods(&self, job: &Value) -> bool;
    /// Whether the job's status shows every pod that it needs as ready or as having succeeded.
    fn pods_ready(&self, job: &Value) -> bool;
    /// By pod set: how many of its pods the job will not need again, as its status shows. Zeros are left out.
    fn reclaimable_pods(&self, job: &Value) -> BTreeMap<String, u32>;
    /// How long the job's own controller lets it run.
    fn time_limit_seconds(&self, job: &Value) -> Option<i64>;

    /// The job as a worker is to create it: unsuspended, and without what ties it to the manager cluster.
    fn copy_for_worker(&self, job: &Value) -> Value;
    /// A merge patch of those differences between two copies that a running job accepts.
    fn live_edits(&self, old_copy: &Value, new_copy: &Value) -> Option<Value>;

    /// The statuses of a gang's parts as that of one copy, for a [`Mirror`]. Of two reasons for an end, the first counts.
    fn joined_status(&self, parts: &[(fleet::Part, Value)]) -> Value;
    /// The whole new status of the manager's job, or `None` if it needs no change.
    ///
    /// The API server accepts it as a replacement of the status of this very `job`, whatever earlier attempts left
    /// there and whatever the worker's clock and version. Fields may vanish, so it is no merge patch.
    fn mirrored_status(&self, job: &Value, mirror: Mirror<'_>, now: Timestamp) -> Option<Value>;
}
