//! What fleetq needs to know of a kind of job.

use std::{collections::BTreeMap, fmt::Debug};

use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;
use serde_json::{Value, json};

use super::{Finish, JobPodSet, Mirror, Outcome, Role, RuntimeRef, copy, role, status};
use crate::fleet::{ATTEMPT_ANNOTATION, MANAGED_BY_ANNOTATION, MAX_CLUSTERS_ANNOTATION, Part};
use crate::kueue::STOPPING_ANNOTATION;
use crate::raw::{at, object_at};
use crate::{FieldError, pod};

/// How a kind's jobs are kept from running, and stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It has `suspend` and `managedBy`.
    Suspendable,
    /// Its pod templates get Kueue's scheduling gate. This and the following are stopped by deleting their copy.
    Gated,
    /// One gated pod.
    Pod,
    /// Gated pods, which [`pods::Groups`](super::pods::Groups) shows as one job.
    PodGroup,
    /// A user's own kind, which has `managedBy` and whose Workload someone else makes.
    External,
}

impl Form {
    pub fn is_pods(self) -> bool {
        matches!(self, Self::Pod | Self::PodGroup)
    }

    pub fn is_gated(self) -> bool {
        self == Self::Gated || self.is_pods()
    }
}

/// The constant facts about a kind.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Its name in `integrations.frameworks`.
    pub framework: &'static str,
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub form: Form,
    /// The object that has `suspend`, `managedBy`, `activeDeadlineSeconds` and `ttlSecondsAfterFinished`.
    pub controls: &'static [&'static str],
    /// The `managedBy` that means the same as none.
    pub own_controller: &'static str,
    /// The conditions that end it in success and in failure.
    pub ends: [&'static str; 2],
    /// Whether its pod sets can be told only with its [`CONTEXT`](super::CONTEXT).
    pub needs_context: bool,
}

impl Profile {
    pub(super) const USUAL: Self = Self {
        framework: "",
        api_version: "",
        kind: "",
        plural: "",
        form: Form::Suspendable,
        controls: &["spec"],
        own_controller: "",
        ends: ["Complete", "Failed"],
        needs_context: false,
    };
}

/// An adapter. No method panics, whatever the shape of the JSON.
pub trait JobKind: Sync + Debug {
    fn profile(&self) -> &Profile;
    /// Where its pod templates are, and how many pods each has.
    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError>;
    /// Whether the job's status shows pods that run or are still stopping.
    fn has_live_pods(&self, job: &Value) -> bool;
    /// Whether the job's status shows every pod that it needs as ready or as having succeeded.
    fn pods_ready(&self, job: &Value) -> bool;

    fn framework(&self) -> &'static str {
        self.profile().framework
    }

    fn resource(&self) -> ApiResource {
        let Profile { api_version, kind, plural, .. } = *self.profile();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let [group, version, api_version, kind, plural] =
            [group, version, api_version, kind, plural].map(str::to_owned);
        ApiResource { group, version, api_version, kind, plural }
    }

    /// A kind without `suspend` counts as suspended while it is held back and the manager has not started it.
    fn is_suspended(&self, job: &Value) -> bool {
        if self.profile().form == Form::Suspendable {
            return at(job, self.profile().controls)["suspend"] == true;
        }
        let annotations = &job["metadata"]["annotations"];
        self.is_held(job) && (annotations[ATTEMPT_ANNOTATION].is_null() || annotations[STOPPING_ANNOTATION].is_string())
    }

    /// For a kind without `suspend`: whether no pod of it can run on this cluster.
    fn is_held(&self, job: &Value) -> bool {
        let is_gated = |role: &Role| job.pointer(&role.pointer).is_some_and(pod::has_admission_gate);
        self.roles(job).is_ok_and(|roles| roles.iter().all(is_gated))
    }

    /// A gated job that goes to a worker keeps its gate.
    fn set_suspended(&self, job: &mut Value, suspended: bool) {
        let profile = self.profile();
        if profile.form == Form::Suspendable {
            object_at(job, profile.controls).insert("suspend".to_owned(), json!(suspended));
        } else if profile.form.is_gated() && (suspended || self.managed_by(job).is_none()) {
            self.edit_templates(job, &mut |_, template| pod::set_admission_gate(template, suspended));
        }
    }

    /// The merge patch that does what [`JobKind::set_suspended`] does to a kind with `suspend`.
    fn suspend_patch(&self, suspended: bool) -> Value {
        let mut patch = Value::Null;
        self.set_suspended(&mut patch, suspended);
        patch
    }

    /// The controller that runs the job, if it names one.
    fn managed_by<'a>(&self, job: &'a Value) -> Option<&'a str> {
        if self.profile().form.is_gated() {
            job["metadata"]["annotations"][MANAGED_BY_ANNOTATION].as_str()
        } else {
            at(job, self.profile().controls)["managedBy"].as_str()
        }
    }

    fn set_managed_by(&self, job: &mut Value, controller: &str) {
        let (path, key): (&[&str], _) = if self.profile().form.is_gated() {
            (&["metadata", "annotations"], MANAGED_BY_ANNOTATION)
        } else {
            (self.profile().controls, "managedBy")
        };
        object_at(job, path).insert(key.to_owned(), json!(controller));
    }

    /// The job's pods, with templates fit for a Workload.
    fn pod_sets(&self, job: &Value) -> Result<Vec<JobPodSet>, FieldError> {
        role::pod_sets(job, &self.roles(job)?)
    }

    /// Calls `edit` with the name of a pod set, for each place in the job at which its pods can be changed.
    fn edit_templates(&self, job: &mut Value, edit: &mut dyn FnMut(&str, &mut Value)) {
        role::edit_templates(job, &self.roles(job).unwrap_or_default(), edit);
    }

    /// Where the template of the pod set at `index` is in the job, for [`FieldError::under`].
    fn template_field(&self, job: &Value, index: usize) -> String {
        self.roles(job).unwrap_or_default().get(index).map(Role::field).unwrap_or_default()
    }

    /// Whether the API server lets the labels, annotations and scheduling fields of the templates change.
    fn templates_are_mutable(&self, job: &Value) -> bool {
        self.is_suspended(job)
    }

    /// Moves edits of the templates to where the kind takes them once a job exists.
    fn settle_edits(&self, _stored: &Value, _edited: &mut Value) {}

    /// Takes an admission's additions back, given the templates by pod set as the Workload recorded them.
    fn restore_templates(&self, job: &mut Value, originals: &BTreeMap<&str, &Value>) {
        let mut restored = job.clone();
        self.edit_templates(&mut restored, &mut |name, template| {
            if let Some(original) = originals.get(name) {
                pod::restore(template, original);
            }
        });
        // Looking at the templates may have spelt out defaults.
        if !self.profile().form.is_gated() && self.pod_sets(&restored) != self.pod_sets(job) {
            *job = restored;
        }
    }

    /// What keeps it from being queued, though its pods can be counted.
    fn faults(&self, _job: &Value) -> Vec<FieldError> {
        Vec::new()
    }

    /// Has the pod set of this name run so many pods at once. Only a set with a least count is asked to.
    fn set_pod_count(&self, _job: &mut Value, _pod_set: &str, _count: u32) {}

    /// What keeps it from running in parts on several clusters.
    fn split_faults(&self, _job: &Value) -> Vec<FieldError> {
        let problem = format!("a {} cannot be split; remove this, or submit a Job or a JobSet", self.profile().kind);
        vec![FieldError::new(format!("metadata.annotations[{MAX_CLUSTERS_ANNOTATION}]"), problem)]
    }

    /// Makes it a job of only this part's pods.
    fn set_part(&self, _job: &mut Value, _part: &Part) {}

    /// The statuses of a gang's parts as that of one copy, for a [`Mirror`]. Of two reasons for an end, the first counts.
    fn joined_status(&self, _parts: &[(Part, Value)]) -> Value {
        json!({})
    }

    /// The finalizer without which a Job does not count a deleted pod as a failure. Many kinds run their pods in Jobs.
    fn tracking_finalizer(&self) -> Option<&'static str> {
        Some("batch.kubernetes.io/job-tracking")
    }

    /// A PriorityClass that the job names for all its pods.
    fn priority_class<'a>(&self, job: &'a Value) -> Option<&'a str> {
        at(job, self.profile().controls)["schedulingPolicy"]["priorityClass"].as_str()
    }

    /// The object whose spec is the job's [`CONTEXT`](super::CONTEXT).
    fn runtime(&self, _job: &Value) -> Option<RuntimeRef> {
        None
    }

    /// The objects that it creates itself, by kind and name, so that they need not exist before it.
    fn brings<'a>(&self, _job: &'a Value) -> Vec<(&'a str, &'a str)> {
        Vec::new()
    }

    fn finish(&self, job: &Value) -> Option<Finish> {
        status::finish(&job["status"], self.profile().ends)
    }

    /// By pod set: how many of its pods the job will not need again, as its status shows. Zeros are left out.
    fn reclaimable_pods(&self, _job: &Value) -> BTreeMap<String, u32> {
        BTreeMap::new()
    }

    /// How long the job's own controller lets it run.
    fn time_limit_seconds(&self, job: &Value) -> Option<i64> {
        at(job, self.profile().controls)["activeDeadlineSeconds"].as_i64()
    }

    /// The job as a worker is to run it: unsuspended, and without what ties it to the manager cluster.
    fn copy_for_worker(&self, job: &Value) -> Value {
        copy::for_worker(self, job)
    }

    /// The last changes to a copy, which its operator needs and after which its templates can no longer be edited.
    fn seal(&self, _copy: &mut Value) {}

    /// A merge patch of those differences between two copies that a running job accepts.
    fn live_edits(&self, old_copy: &Value, new_copy: &Value) -> Option<Value> {
        copy::live_edits(old_copy, new_copy, &[]).filter(|_| !self.profile().form.is_pods())
    }

    /// What the manager is told of a copy's status.
    fn reported_status(&self, job: &Value) -> Value {
        job["status"].clone()
    }

    /// Makes a status show this end. An empty `message` keeps the one that it has.
    fn conclude(&self, status: &mut Value, outcome: Outcome, message: &str, now: Timestamp) {
        status::conclude(status, self.profile().ends, outcome, message, now);
    }

    /// The status of a job that is suspended and has no pods.
    fn idle_status(&self) -> Value {
        json!({})
    }

    /// The whole new status of the manager's job, or `None` if it needs no change.
    ///
    /// The API server accepts it as a replacement of the status of this very `job`, whatever earlier attempts left
    /// there and whatever the worker's clock and version. Fields may vanish, so it is no merge patch.
    fn mirrored_status(&self, job: &Value, mirror: Mirror<'_>, now: Timestamp) -> Option<Value> {
        status::mirrored(self, job, mirror, now)
    }
}
