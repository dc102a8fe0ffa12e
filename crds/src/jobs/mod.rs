//! The kinds of job that fleetq queues, each a small adapter over raw JSON.
//!
//! An adapter has a [`Profile`] and says where its pod templates are. [`JobKind`] derives the rest from that.

mod app_wrapper;
mod batch;
mod copy;
mod external;
mod job_set;
mod kind;
mod kubeflow;
mod leader_worker_set;
mod membership;
mod options;
mod parts;
pub mod pods;
mod ray;
mod role;
mod status;
#[cfg(test)]
mod tests;
mod topology;
mod train_job;

pub use batch::BatchJob;
pub use external::{register_external, split_external};
pub use kind::{Form, JobKind, Profile};
pub use membership::{controller_of, has_managed_label, is_queued, may_be_child, prebuilt_workload};
pub use options::{checkpoint_interval, failover, max_execution_seconds, option_faults};
pub use parts::{MOST_CLUSTERS, max_clusters, narrow_to_part};
pub use role::{Ranks, Role};
use serde_json::Value;
pub use topology::{TOPOLOGY_ANNOTATIONS, topology_request};
pub use train_job::{RuntimeRef, runtime_resources};

use crate::{fleet, kueue};

/// Every built-in kind.
pub const ALL: &[&dyn JobKind] = &[
    &BatchJob,
    &job_set::JobSet,
    &kubeflow::PYTORCH,
    &kubeflow::TENSORFLOW,
    &kubeflow::JAX,
    &kubeflow::XGBOOST,
    &kubeflow::PADDLE,
    &kubeflow::MPI,
    &train_job::TrainJob,
    &ray::RayJob,
    &app_wrapper::AppWrapper,
    &leader_worker_set::LeaderWorkerSet,
    &pods::Pod,
    &pods::PodGroup,
];

/// The annotations in which the manager keeps track of a job on its own cluster.
pub const MANAGER_ANNOTATIONS: [&str; 4] =
    [fleet::CLUSTER_ANNOTATION, fleet::ATTEMPT_ANNOTATION, fleet::PAUSED_ANNOTATION, kueue::STOPPING_ANNOTATION];

/// The field in which a job carries what its pods also depend on, such as a TrainJob's runtime. It is in manifests,
/// and in no stored job.
pub const CONTEXT: &str = "fleetq.dev/context";

/// The adapter for an object's `apiVersion` and `kind`: a built-in one, or one that has been registered.
pub fn find(api_version: &str, kind: &str) -> Option<&'static dyn JobKind> {
    let is_it = |adapter: &&dyn JobKind| adapter.profile().api_version == api_version && adapter.profile().kind == kind;
    ALL.iter().copied().find(is_it).or_else(|| external::registered().into_iter().find(is_it))
}

/// Gives a job its [`CONTEXT`], or takes that away.
pub fn set_context(job: &mut Value, context: Option<Value>) {
    let Some(fields) = job.as_object_mut() else { return };
    match context {
        Some(context) => fields.insert(CONTEXT.to_owned(), context),
        None => fields.remove(CONTEXT),
    };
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
    pub ranks: Ranks,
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
