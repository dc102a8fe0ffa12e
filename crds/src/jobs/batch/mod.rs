//! The adapter for `batch/v1` Job.

mod copy;
mod indexes;
mod partial;
mod split;
mod status;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::status::{counter, true_condition};
use super::{JobKind, JobPodSet, Mirror, Profile, Ranks, Role, role};
use crate::{
    FieldError,
    fleet::Part,
    pod,
    raw::{items, object_at, remove_keys},
};

const POD_SET: &str = "main";
pub(super) const INDEX_LABEL: &str = "batch.kubernetes.io/job-completion-index";
/// The generated labels that a Workload's template goes without.
const UNRECORDED_LABELS: [&str; 3] = ["job-name", "controller-uid", "batch.kubernetes.io/controller-uid"];
/// The fields of the spec that may change on a running Job and leave its requests as they are.
const LIVE_FIELDS: [&str; 4] = ["activeDeadlineSeconds", "backoffLimit", "maxFailedIndexes", "podReplacementPolicy"];

/// Kubernetes' own Job.
#[derive(Clone, Copy, Debug)]
pub struct BatchJob;

impl JobKind for BatchJob {
    fn profile(&self) -> &Profile {
        &Profile {
            framework: "batch/job",
            api_version: "batch/v1",
            kind: "Job",
            plural: "jobs",
            own_controller: "kubernetes.io/job-controller",
            ..Profile::USUAL
        }
    }

    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        Ok(vec![Role::new(POD_SET, "/spec/template", pods_at_once(job)?, Ranks::by(INDEX_LABEL))])
    }

    fn pod_sets(&self, job: &Value) -> Result<Vec<JobPodSet>, FieldError> {
        let count = pods_at_once(job)?;
        let mut template = job["spec"]["template"].clone();
        if !template.is_object() {
            return Err(FieldError::new("spec.template", "the job has no pod template; add one"));
        }
        if !has_manual_selector(job) {
            remove_keys(&mut template, "/metadata", "labels", &UNRECORDED_LABELS);
        }
        pod::collapse_variables(&mut template);
        let min_count = partial::min_count(job).unwrap_or_default();
        Ok(vec![JobPodSet { name: POD_SET.to_owned(), count, min_count, ranks: Ranks::by(INDEX_LABEL), template }])
    }

    fn faults(&self, job: &Value) -> Vec<FieldError> {
        partial::min_count(job).err().into_iter().chain(partial::completions_follow(job).err()).collect()
    }

    fn set_pod_count(&self, job: &mut Value, _: &str, count: u32) {
        partial::set_count(job, count);
    }

    fn split_faults(&self, job: &Value) -> Vec<FieldError> {
        split::faults(job)
    }

    fn set_part(&self, job: &mut Value, part: &Part) {
        object_at(job, &["spec"]).extend(["completions", "parallelism"].map(|field| (field.into(), json!(part.pods))));
    }

    fn templates_are_mutable(&self, job: &Value) -> bool {
        self.is_suspended(job) && job["status"]["startTime"].is_null()
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        counter(&job["status"], "active") > 0 || counter(&job["status"], "terminating") > 0
    }

    fn pods_ready(&self, job: &Value) -> bool {
        let status = &job["status"];
        let uncounted = items(&status["uncountedTerminatedPods"]["succeeded"]).len().try_into().unwrap_or(0);
        let done = counter(status, "succeeded") + failed_indexes(job) + uncounted;
        counter(status, "ready") + done >= pods_at_once(job).unwrap_or(1).into()
    }

    fn reclaimable_pods(&self, job: &Value) -> BTreeMap<String, u32> {
        let at_once = pods_at_once(job).unwrap_or(0);
        let completions = job["spec"]["completions"].as_i64().unwrap_or(at_once.into());
        let left = completions.saturating_sub(counter(&job["status"], "succeeded") + failed_indexes(job));
        // When none is left the job is about to finish, which gives everything back.
        let spare = u32::try_from(left).ok().filter(|left| (1..at_once).contains(left)).map(|left| at_once - left);
        spare.map(|spare| (POD_SET.to_owned(), spare)).into_iter().collect()
    }

    fn copy_for_worker(&self, job: &Value) -> Value {
        copy::for_worker(job)
    }

    fn live_edits(&self, old_copy: &Value, new_copy: &Value) -> Option<Value> {
        super::copy::live_edits(old_copy, new_copy, &LIVE_FIELDS)
    }

    fn joined_status(&self, parts: &[(Part, Value)]) -> Value {
        split::joined_status(parts)
    }

    fn mirrored_status(&self, job: &Value, mirror: Mirror<'_>, now: Timestamp) -> Option<Value> {
        status::mirrored(job, mirror, now)
    }
}

/// With a manual selector the API server generates nothing, so the selector and every label are the user's.
fn has_manual_selector(job: &Value) -> bool {
    job["spec"]["manualSelector"] == true
}

fn pods_at_once(job: &Value) -> Result<u32, FieldError> {
    role::pods_at_once(job, "/spec")
}

/// How many indexes have failed for good, so that they get no more pods.
fn failed_indexes(job: &Value) -> i64 {
    let failed = job["status"]["failedIndexes"].as_str().unwrap_or_default();
    indexes::Indexes::parse(failed, i32::MAX.unsigned_abs().into()).count().cast_signed()
}
