//! Kueue's visibility API: the pending workloads of a queue, with their positions.

use std::sync::Arc;

use axum::extract::{Path, RawQuery, State};
use axum::{Extension, Json, Router, http::StatusCode, routing::get};
use k8s_openapi::api::authentication::v1::UserInfo;
use serde::Serialize;
use serde_json::{Value, json};

use super::line::{Route, check_version};
use super::{Counter, Refusal, Right, unavailable};
use crate::inquiry::{PendingWorkload, Question, Reply};

pub(super) const GROUP: &str = "visibility.kueue.x-k8s.io";
/// They differ in nothing but the name.
pub(super) const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
const SUBRESOURCE: &str = "pendingworkloads";
const KIND: &str = "PendingWorkloadsSummary";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    api_version: String,
    kind: &'static str,
    metadata: Value,
    items: Vec<PendingWorkload>,
}

pub(super) fn routes() -> Router<Arc<Counter>> {
    let version = format!("/apis/{GROUP}/{{version}}");
    Router::new()
        .route(&version, get(discover))
        .route(&format!("{version}/clusterqueues/{{queue}}/{SUBRESOURCE}"), get(list))
        .route(&format!("{version}/namespaces/{{namespace}}/localqueues/{{queue}}/{SUBRESOURCE}"), get(list))
}

/// The queues themselves have no verbs, so that nothing lists, collects or deletes them here.
async fn discover(Path(version): Path<String>) -> Result<Json<Value>, Refusal> {
    check_version(&version)?;
    let resources = [("clusterqueue", false), ("localqueue", true)].map(|(singular, namespaced)| {
        let resource = |name: String, singular: &str, verbs: &[&str]| {
            json!({"name": name, "singularName": singular, "namespaced": namespaced, "kind": KIND, "verbs": verbs})
        };
        [resource(format!("{singular}s"), singular, &[]), resource(format!("{singular}s/{SUBRESOURCE}"), "", &["get"])]
    });
    let (version, resources) = (format!("{GROUP}/{version}"), resources.concat());
    Ok(Json(json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": resources})))
}

async fn list(
    State(counter): State<Arc<Counter>>,
    Extension(user): Extension<UserInfo>,
    Path(route): Path<Route>,
    RawQuery(query): RawQuery,
) -> Result<Json<Summary>, Refusal> {
    check_version(&route.version)?;
    let stretch = route.stretch(&query.unwrap_or_default())?;
    let (resource, namespace) = (route.resource(), route.namespace.as_deref().unwrap_or_default());
    let right = Right { verb: "get", group: GROUP, resource, subresource: SUBRESOURCE, namespace, name: &route.queue };
    match counter.ask(&user, &[right], Question::Line(stretch)).await? {
        Reply::Line(Some(items)) => {
            let api_version = format!("{GROUP}/{}", route.version);
            Ok(Json(Summary { api_version, kind: KIND, metadata: json!({}), items }))
        }
        Reply::Line(None) => {
            Err(Refusal(StatusCode::NOT_FOUND, format!("{resource}.{GROUP} {:?} not found", route.queue)))
        }
        _ => Err(unavailable("the leading manager answered another question")),
    }
}
