//! The conversion webhook between the two versions of Kueue's kinds.
//!
//! It asks nothing of the engine or the API server, so every replica answers, and does so before anything is listed.

use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody, to_bytes};
use axum::http::StatusCode;
use fleetq_crds::kueue::v1beta1;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::{sync::Semaphore, task::spawn_blocking, time::timeout};

use super::endpoint::Endpoint;

pub(super) const CONVERSIONS_PATH: &str = "/convert";
/// Above the API server's limit for one object.
const SHORT_REVIEW_BYTES: u64 = 4 << 20;
/// The API server asks for a conversion after every write of a Workload, and so few bytes are not worth a thread.
const INLINE_BYTES: usize = 64 << 10;
const MAX_REVIEW_BYTES: usize = 256 << 20;
/// The API server gives up after as long.
const READING: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer {
    api_version: &'static str,
    kind: &'static str,
    response: Response,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    uid: String,
    result: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    converted_objects: Vec<Box<RawValue>>,
}

/// The `spec.conversion` of a kind's CRD, as the API server stores it.
pub(super) fn setting(kind: &str, endpoint: &Endpoint, ca_bundle: &str) -> Value {
    if !v1beta1::differs(kind) {
        return json!({"strategy": "None"});
    }
    let client_config = endpoint.client_config(CONVERSIONS_PATH, ca_bundle);
    json!({"strategy": "Webhook", "webhook": {"clientConfig": client_config, "conversionReviewVersions": ["v1"]}})
}

/// The API server sends all the objects of a list in one review. Long ones are read one at a time.
pub(super) async fn convert(body: Body) -> Result<Json<Answer>, (StatusCode, String)> {
    static LONG_LISTS: Semaphore = Semaphore::const_new(1);
    let is_long = body.size_hint().exact().is_none_or(|length| length > SHORT_REVIEW_BYTES);
    let _turn = if is_long { LONG_LISTS.acquire().await.ok() } else { None };
    let bad = |problem: String| (StatusCode::BAD_REQUEST, problem);
    let read = timeout(READING, to_bytes(body, MAX_REVIEW_BYTES)).await.map_err(|late| bad(late.to_string()))?;
    let bytes = read.map_err(|error| {
        let mend = format!("{error}; list the objects in pages of under {} MiB", MAX_REVIEW_BYTES >> 20);
        (StatusCode::PAYLOAD_TOO_LARGE, mend)
    })?;
    let (is_inline, work) = (bytes.len() <= INLINE_BYTES, move || serde_json::from_slice(&bytes).map(answer));
    let answered =
        if is_inline { work() } else { spawn_blocking(work).await.map_err(|error| bad(error.to_string()))? };
    answered.map(Json).map_err(|error| bad(error.to_string()))
}

/// Only one object is decoded at any time, since that takes many times its text's size.
fn answer(Review { request }: Review<'_>) -> Answer {
    let converted = |text: &RawValue| -> anyhow::Result<Box<RawValue>> {
        let mut object = serde_json::from_str(text.get())?;
        convert_one(&mut object, &request.desired)?;
        Ok(to_raw_value(&object)?)
    };
    let (result, converted_objects) = match request.objects.iter().copied().map(converted).collect() {
        Ok(objects) => (json!({"status": "Success"}), objects),
        Err(error) => (json!({"status": "Failure", "message": error.to_string()}), Vec::new()),
    };
    let response = Response { uid: request.uid, result, converted_objects };
    Answer { api_version: "apiextensions.k8s.io/v1", kind: "ConversionReview", response }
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
            let review = json!({"request": {"uid": "7", "desiredAPIVersion": desired, "objects": [queue, queue]}});
            json!(convert(review.to_string().into()).await.unwrap().0)["response"].take()
        };
        let converted = answer("kueue.x-k8s.io/v1beta2").await;
        assert_eq!((&converted["uid"], &converted["result"]["status"]), (&json!("7"), &json!("Success")));
        assert_eq!(converted["convertedObjects"][1]["spec"], json!({"cohortName": "org"}));
        let refused = answer("kueue.x-k8s.io/v9").await;
        assert_eq!((&refused["result"]["status"], refused.get("convertedObjects")), (&json!("Failure"), None));
    }
}
