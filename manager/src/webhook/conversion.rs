//! The conversion webhook between the two versions of Kueue's kinds.
//!
//! It asks nothing of the engine or the API server, so every replica answers, and does so before anything is listed.

use axum::Json;
use fleetq_crds::kueue::v1beta1;
use serde::Deserialize;
use serde_json::{Value, json};

use super::endpoint::Endpoint;

pub(super) const CONVERSIONS_PATH: &str = "/convert";

#[derive(Deserialize)]
pub(super) struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired: String,
    objects: Vec<Value>,
}

/// The `spec.conversion` of a kind's CRD, as the API server stores it.
pub(super) fn setting(kind: &str, endpoint: &Endpoint, ca_bundle: &str) -> Value {
    if !v1beta1::differs(kind) {
        return json!({"strategy": "None"});
    }
    let client_config = endpoint.client_config(CONVERSIONS_PATH, ca_bundle);
    json!({"strategy": "Webhook", "webhook": {"clientConfig": client_config, "conversionReviewVersions": ["v1"]}})
}

pub(super) async fn convert(Json(Review { request }): Json<Review>) -> Json<Value> {
    let Request { uid, desired, mut objects } = request;
    let mut response = json!({"uid": uid, "result": {"status": "Success"}});
    match objects.iter_mut().try_for_each(|object| convert_one(object, &desired)) {
        Ok(()) => response["convertedObjects"] = Value::Array(objects),
        Err(error) => response["result"] = json!({"status": "Failure", "message": error.to_string()}),
    }
    let mut review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview"});
    review["response"] = response;
    Json(review)
}

fn convert_one(object: &mut Value, desired: &str) -> Result<(), v1beta1::UnknownVersion> {
    let left_out = v1beta1::convert(object, desired)?;
    if !left_out.is_empty() {
        let (kind, namespace, name) = (&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]);
        tracing::warn!(%kind, %namespace, %name, ?left_out, "its annotations have no room for what {desired} cannot express");
    }
    // The API server takes these from the original, and they can be half of what it would have to decode.
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_review_converts_every_object_or_says_why_not() {
        let queue = json!({"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "ClusterQueue", "spec": {"cohort": "org"}});
        let answer = async |desired: &str| {
            let request = Request { uid: "7".to_owned(), desired: desired.to_owned(), objects: vec![queue.clone(); 2] };
            convert(Json(Review { request })).await.0["response"].take()
        };
        let converted = answer("kueue.x-k8s.io/v1beta2").await;
        assert_eq!((&converted["uid"], &converted["result"]["status"]), (&json!("7"), &json!("Success")));
        assert_eq!(converted["convertedObjects"][1]["spec"], json!({"cohortName": "org"}));
        let refused = answer("kueue.x-k8s.io/v9").await;
        assert_eq!((&refused["result"]["status"], refused.get("convertedObjects")), (&json!("Failure"), None));
    }
}
