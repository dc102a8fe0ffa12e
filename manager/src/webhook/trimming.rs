//! Takes `metadata.managedFields` off the Workloads that the manager creates.
//!
//! The API server keeps that list up to date at every write, and decodes it at every read. It lets no client create an
//! object without one, and does not begin another until somebody uses server-side apply.

use axum::Json;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::review::answer;

pub(super) const TRIMMING_PATH: &str = "/new-workloads";
/// Unlike a removal, this also applies to an object that has none.
const PATCH: &str = r#"[{"op": "add", "path": "/metadata/managedFields", "value": []}]"#;

#[derive(Deserialize)]
pub(super) struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
}

pub(super) async fn trim(Json(Review { request }): Json<Review>) -> Json<Value> {
    let response = json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(PATCH)});
    Json(answer(&request.uid, response))
}
