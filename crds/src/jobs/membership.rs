//! What an object's metadata says of whether it is queued, and with which Workload.

use serde_json::Value;

use crate::kueue::{MANAGED_LABEL, PREBUILT_WORKLOAD_KEY, QUEUE_LABEL};
use crate::raw::items;

/// The reference to the object that controls it.
pub fn controller_of(object: &Value) -> Option<&Value> {
    items(&object["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)
}

/// The webhook sets it where the queue label alone does not tell that a job is queued.
pub fn has_managed_label(job: &Value) -> bool {
    job["metadata"]["labels"][MANAGED_LABEL] == "true"
}

/// Whether a job of another kind controls it. It may then have its parent's queue label, and is covered by its quota.
pub fn may_be_child(job: &Value, is_parent: impl Fn(&str, &str) -> bool) -> bool {
    let text = |value: &'_ Value| value.as_str().unwrap_or_default().to_owned();
    controller_of(job).is_some_and(|owner| is_parent(&text(&owner["apiVersion"]), &text(&owner["kind"])))
}

/// `is_parent` tells the kinds whose children are not queued by themselves, by `apiVersion` and `kind`.
pub fn is_queued(job: &Value, is_parent: impl Fn(&str, &str) -> bool) -> bool {
    let has_queue = job["metadata"]["labels"][QUEUE_LABEL].is_string();
    has_managed_label(job) || has_queue && job["kind"] != "Pod" && !may_be_child(job, is_parent)
}

/// The name of the Workload that someone has made for it.
pub fn prebuilt_workload(job: &Value) -> Option<&str> {
    let named = |map: &str| job["metadata"][map][PREBUILT_WORKLOAD_KEY].as_str().filter(|name| !name.is_empty());
    named("annotations").or_else(|| named("labels"))
}
