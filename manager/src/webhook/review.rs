//! The API server's question and our answer, as `admission.k8s.io/v1` writes them.

use base64::{Engine, prelude::BASE64_STANDARD};
use fleetq_crds::FieldError;
use k8s_openapi::api::authentication::v1::UserInfo;
use serde::Deserialize;
use serde_json::{Value, json};

/// The most faults, and the most warnings, that one answer lists.
const MAX_LISTED: usize = 12;

#[derive(Deserialize)]
pub(super) struct Review {
    pub(super) request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    uid: String,
    #[serde(default)]
    pub(super) namespace: String,
    pub(super) object: Value,
    /// Absent for a create.
    pub(super) old_object: Option<Value>,
    #[serde(default)]
    pub(super) user_info: UserInfo,
    #[serde(default)]
    pub(super) dry_run: bool,
}

impl Request {
    pub(super) fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    /// Lets the write through, as `edited` if that is given.
    pub(super) fn allow(&self, edited: Option<&Value>, warnings: Vec<String>) -> Value {
        let mut response = json!({"allowed": true, "warnings": bounded(warnings)});
        if let Some(patch) =
            edited.map(|edited| json_patch::diff(&self.object, edited)).filter(|patch| !patch.is_empty())
        {
            response["patchType"] = json!("JSONPatch");
            response["patch"] = json!(BASE64_STANDARD.encode(json!(patch).to_string()));
        }
        answer(&self.uid, response)
    }

    /// Refuses the object in the form of the API server's own validation, which clients know how to show.
    pub(super) fn refuse_as_invalid(&self, faults: &[FieldError]) -> Value {
        let metadata = &self.object["metadata"];
        let name = metadata["name"].as_str().or(metadata["generateName"].as_str()).unwrap_or_default();
        let cause =
            |fault: &FieldError| json!({"reason": "FieldValueInvalid", "field": fault.field, "message": fault.problem});
        let causes: Value = faults.iter().take(MAX_LISTED).map(cause).collect();
        let listed = bounded(faults.iter().map(FieldError::to_string).collect());
        let status = json!({
            "code": 422,
            "reason": "Invalid",
            "message": format!("{} {name:?} is invalid: {}", self.kind(), listed.join(". ")),
            "details": {"kind": self.kind(), "name": name, "causes": causes},
        });
        answer(&self.uid, json!({"allowed": false, "status": status}))
    }

    pub(super) fn refuse(&self, code: u16, reason: &str, message: &str) -> Value {
        answer(&self.uid, json!({"allowed": false, "status": {"code": code, "reason": reason, "message": message}}))
    }
}

pub(super) fn answer(uid: &str, mut response: Value) -> Value {
    response["uid"] = json!(uid);
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

fn bounded(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MAX_LISTED {
        let more = lines.split_off(MAX_LISTED).len();
        lines.push(format!("and {more} more"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request() -> Request {
        let object = json!({"kind": "Job", "metadata": {"generateName": "train-"}, "novel": 1});
        serde_json::from_value(json!({"uid": "7", "object": object, "oldObject": null})).unwrap()
    }

    #[test]
    fn a_patch_has_only_the_difference() {
        let request = request();
        assert_eq!(request.allow(Some(&request.object), vec![])["response"].get("patch"), None);

        let mut edited = request.object.clone();
        edited["spec"] = json!(1);
        let answer = request.allow(Some(&edited), vec![]);
        let patch = BASE64_STANDARD.decode(answer["response"]["patch"].as_str().unwrap()).unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&patch).unwrap(),
            json!([{"op": "add", "path": "/spec", "value": 1}])
        );
    }

    #[test]
    fn a_refusal_names_the_object_and_stays_short() {
        let answer = request().refuse_as_invalid(&vec![FieldError::new("spec.a", "mend it"); 100]);
        let message = answer["response"]["status"]["message"].as_str().unwrap();
        assert!(message.starts_with(r#"Job "train-" is invalid: spec.a: mend it. "#), "{message}");
        assert!(message.ends_with("and 88 more"), "{message}");
    }
}
