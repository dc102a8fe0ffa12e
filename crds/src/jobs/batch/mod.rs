//! The adapter for `batch/v1` Job.

mod copy;
mod indexes;
mod partial;
mod split;
mod status;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use k8s_openapi::{api::batch::v1::Job, jiff::Timestamp};
use kube::core::ApiResource;
use serde_json::{Value, json};

use super::{Finish, JobKind, JobPodSet, Mirror, Outcome};
use crate::{
    FieldError,
    fleet::Part,
    pod,
    raw::{items, object_at, remove_keys},
};

const POD_SET: &str = "main";
const INDEX_LABEL: &str = "batch.kubernetes.io/job-completion-index";
/// The generated labels that a Workload's template goes without.
const UNRECORDED_LABELS: [&str; 3] = ["job-name", "controller-uid", "batch.kubernetes.io/controller-uid"];

/// Kubernetes' own Job.
#[derive(Clone, Copy, Debug)]
pub struct BatchJob;

impl JobKind for BatchJob {
    fn framework(&self) -> &'static str {
        "batch/job"
    }

    fn resource(&self) -> ApiResource {
        ApiResource::erase::<Job>(&())
    }

    fn is_suspended(&self, job: &Value) -> bool {
        job["spec"]["suspend"] == true
    }

    fn set_suspended(&self, job: &mut Value, suspended: bool) {
        object_at(job, &["spec"]).insert("suspend".to_owned(), json!(suspended));
    }

    fn suspend_patch(&self, suspended: bool) -> Value {
        json!({"spec": {"suspend": suspended}})
    }

    fn managed_by<'a>(&self, job: &'a Value) -> Option<&'a str> {
        job["spec"]["managedBy"].as_str()
    }

    fn set_managed_by(&self, job: &mut Value, controller: &str) {
        object_at(job, &["spec"]).insert("managedBy".to_owned(), json!(controller));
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
        Ok(vec![JobPodSet { name: POD_SET.to_owned(), count, min_count, template }])
    }

    fn partial_admission_faults(&self, job: &Value) -> Vec<FieldError> {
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

    fn templates_mut<'a>(&self, job: &'a mut Value) -> Vec<(String, &'a mut Value)> {
        job.pointer_mut("/spec/template").map(|template| (POD_SET.to_owned(), template)).into_iter().collect()
    }

    fn template_field(&self, _: &Value, _: usize) -> String {
        "spec.template".to_owned()
    }

    fn templates_are_mutable(&self, job: &Value) -> bool {
        self.is_suspended(job) && job["status"]["startTime"].is_null()
    }

    fn rank_label(&self) -> Option<&'static str> {
        Some(INDEX_LABEL)
    }

    fn rank(&self, pod_labels: &BTreeMap<String, String>) -> Option<u32> {
        pod_labels.get(INDEX_LABEL)?.parse().ok()
    }

    fn tracking_finalizer(&self) -> Option<&'static str> {
        Some("batch.kubernetes.io/job-tracking")
    }

    fn finish(&self, job: &Value) -> Option<Finish> {
        [("Complete", Outcome::Succeeded), ("Failed", Outcome::Failed)].into_iter().find_map(|(kind, outcome)| {
            let condition = true_condition(&job["status"], kind)?;
            let text = |field| condition[field].as_str().unwrap_or_default().to_owned();
            Some(Finish { outcome, reason: text("reason"), message: text("message") })
        })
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

    fn time_limit_seconds(&self, job: &Value) -> Option<i64> {
        job["spec"]["activeDeadlineSeconds"].as_i64()
    }

    fn copy_for_worker(&self, job: &Value) -> Value {
        copy::for_worker(job)
    }

    fn live_edits(&self, old_copy: &Value, new_copy: &Value) -> Option<Value> {
        copy::live_edits(old_copy, new_copy)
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
    let parallelism = pod_count(job, "parallelism")?.unwrap_or(1);
    Ok(pod_count(job, "completions")?.map_or(parallelism, |completions| completions.min(parallelism)))
}

/// How many indexes have failed for good, so that they get no more pods.
fn failed_indexes(job: &Value) -> i64 {
    let failed = job["status"]["failedIndexes"].as_str().unwrap_or_default();
    indexes::Indexes::parse(failed, i32::MAX.unsigned_abs().into()).count().cast_signed()
}

fn pod_count(job: &Value, field: &str) -> Result<Option<u32>, FieldError> {
    let value = &job["spec"][field];
    match value.as_i64().and_then(|count| u32::try_from(i32::try_from(count).ok()?).ok()) {
        None if !value.is_null() => {
            Err(FieldError::new(format!("spec.{field}"), format!("write a whole number from 0 to {}", i32::MAX)))
        }
        count => Ok(count),
    }
}

/// A counter of a status, within the range that the API server takes.
fn counter(status: &Value, field: &str) -> i64 {
    status[field].as_i64().unwrap_or(0).clamp(0, i32::MAX.into())
}

fn true_condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == kind && condition["status"] == "True")
}
