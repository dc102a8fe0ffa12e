//! The copy of a job of any kind that runs on a worker.

use serde_json::{Map, Value, json};

use super::{CONTEXT, Form, JobKind, MANAGER_ANNOTATIONS};
use crate::fleet::MANAGED_BY_ANNOTATION;
use crate::kueue::{MANAGED_LABEL, PREBUILT_WORKLOAD_KEY, QUEUE_LABEL};
use crate::pod;
use crate::raw::{object_at, remove_keys};

const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The job has been admitted. With these, a Kueue on the worker would suspend it and queue it again.
const QUEUE_KEYS: [&str; 3] = [QUEUE_LABEL, MANAGED_LABEL, PREBUILT_WORKLOAD_KEY];

pub(super) fn for_worker(kind: &(impl JobKind + ?Sized), job: &Value) -> Value {
    let profile = kind.profile();
    let mut copy = json!({"apiVersion": profile.api_version, "kind": profile.kind, "metadata": metadata(job), "spec": job["spec"]});
    super::set_context(&mut copy, job.get(CONTEXT).cloned());
    if profile.form.is_gated() {
        kind.edit_templates(&mut copy, &mut |_, template| pod::set_admission_gate(template, false));
    } else {
        let controls = object_at(&mut copy, profile.controls);
        if profile.form == Form::Suspendable || controls.contains_key("suspend") {
            controls.insert("suspend".to_owned(), json!(false));
        }
        controls.remove("managedBy");
        // The copy must stay until its result has been read.
        controls.remove("ttlSecondsAfterFinished");
    }
    copy
}

pub(super) fn metadata(job: &Value) -> Value {
    let kept = ["name", "namespace", "labels", "annotations"].into_iter();
    let metadata: Map<_, _> =
        kept.filter_map(|field| Some((field.to_owned(), job["metadata"].get(field)?.clone()))).collect();
    let mut metadata = Value::Object(metadata);
    remove_keys(&mut metadata, "", "annotations", &MANAGER_ANNOTATIONS);
    remove_keys(
        &mut metadata,
        "",
        "annotations",
        &[LAST_APPLIED_ANNOTATION, MANAGED_BY_ANNOTATION, PREBUILT_WORKLOAD_KEY],
    );
    remove_keys(&mut metadata, "", "labels", &QUEUE_KEYS);
    metadata
}

/// `fields` are those of the spec that may change on a running job.
pub(super) fn live_edits(old: &Value, new: &Value, fields: &[&str]) -> Option<Value> {
    let mut patch = Value::Null;
    // An absent value reads as null, which is how a merge patch removes one.
    for field in ["labels", "annotations"] {
        let (old, new) = (&old["metadata"][field], &new["metadata"][field]);
        let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
        for key in keys.filter(|key| old[key] != new[key]) {
            object_at(&mut patch, &["metadata", field]).insert(key.clone(), new[key].clone());
        }
    }
    for &field in fields.iter().filter(|field| old["spec"][field] != new["spec"][field]) {
        object_at(&mut patch, &["spec"]).insert(field.to_owned(), new["spec"][field].clone());
    }
    patch.is_object().then_some(patch)
}
