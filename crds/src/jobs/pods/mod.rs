//! The adapters for plain pods: one by itself, and a group.

mod group;
mod groups;
mod status;

pub use group::{PodGroup, members_to_create, members_to_update};
pub use groups::{GroupChange, Groups};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Finish, Form, JobKind, JobPodSet, Mirror, Outcome, Profile, Ranks, Role, copy, role};
use crate::fleet::BARE_POD_LABEL;
use crate::raw::{items, object_at};
use crate::{FieldError, pod};

/// The start of the name of the volume with the service account's token.
const TOKEN_VOLUME: &str = "kube-api-access-";
/// A cluster's admission fills these in, and refuses a pod that brings other values.
const ADMITTED_FIELDS: [&str; 3] = ["priority", "preemptionPolicy", "overhead"];

#[derive(Debug)]
pub struct Pod;

impl JobKind for Pod {
    fn profile(&self) -> &Profile {
        &Profile { framework: "pod", api_version: "v1", kind: "Pod", plural: "pods", form: Form::Pod, ..Profile::USUAL }
    }

    fn roles(&self, _: &Value) -> Result<Vec<Role>, FieldError> {
        Ok(vec![Role::new("main", "", 1, Ranks::default())])
    }

    fn pod_sets(&self, job: &Value) -> Result<Vec<JobPodSet>, FieldError> {
        role::pod_sets(&portable(job), &self.roles(job)?)
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        job["status"]["phase"] == "Running"
    }

    fn pods_ready(&self, job: &Value) -> bool {
        status::is_ready(&job["status"])
    }

    /// A pod that is being deleted ends too, with any exit code, and that is no result.
    fn finish(&self, job: &Value) -> Option<Finish> {
        let outcome = match job["status"]["phase"].as_str()? {
            _ if job["metadata"]["deletionTimestamp"].is_string() => return None,
            "Succeeded" => Outcome::Succeeded,
            "Failed" => Outcome::Failed,
            _ => return None,
        };
        Some(super::status::finish_of(outcome, &job["status"]))
    }

    fn copy_for_worker(&self, job: &Value) -> Value {
        let mut copy = portable(job);
        object_at(&mut copy, &["metadata", "labels"]).insert(BARE_POD_LABEL.to_owned(), json!("true"));
        copy
    }

    fn reported_status(&self, job: &Value) -> Value {
        status::brief(&job["status"])
    }

    fn mirrored_status(&self, job: &Value, mirror: Mirror<'_>, _: Timestamp) -> Option<Value> {
        Some(status::mirrored(&job["status"], mirror)).filter(|status| *status != job["status"])
    }
}

/// A pod without what one cluster has added to it.
fn portable(pod: &Value) -> Value {
    let mut copy = json!({"apiVersion": "v1", "kind": "Pod", "metadata": copy::metadata(pod), "spec": pod["spec"]});
    pod::set_admission_gate(&mut copy, false);
    object_at(&mut copy, &["spec"]).retain(|field, _| !ADMITTED_FIELDS.contains(&field.as_str()));
    let is_token = |named: &Value| named["name"].as_str().is_some_and(|name| name.starts_with(TOKEN_VOLUME));
    let drop_token = |holder: &mut Value, list: &str| {
        if items(&holder[list]).iter().any(is_token) {
            holder[list] = items(&holder[list]).iter().filter(|named| !is_token(named)).cloned().collect();
        }
    };
    drop_token(&mut copy["spec"], "volumes");
    pod::each_container(&mut copy, |container| drop_token(container, "volumeMounts"));
    copy
}
