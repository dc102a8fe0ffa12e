//! The routes of `view.fleetq.dev`.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Json, Router};
use k8s_openapi::api::authentication::v1::UserInfo;
use serde_json::{Value, json};

use super::{Counter, Refusal, Right, unavailable};
use crate::inquiry::{Question, Reply};
use crate::view::{CLUSTERS, EXPLANATIONS, FINDINGS, GROUP, LOGS, LogQuery, QUEUES, VERSION};

/// Each with its kind, and whether it is asked for by a Workload's name and not listed.
const RESOURCES: [(&str, &str, bool); 5] = [
    (CLUSTERS, "ClusterView", false),
    (QUEUES, "QueueView", false),
    (FINDINGS, "Finding", false),
    (EXPLANATIONS, "Explanation", true),
    (LOGS, "WorkloadLog", true),
];

pub(super) fn routes() -> Router<Arc<Counter>> {
    let resources = RESOURCES.map(|(name, kind, is_named)| {
        let verbs = [if is_named { "get" } else { "list" }];
        json!({"name": name, "singularName": kind.to_lowercase(), "namespaced": is_named, "kind": kind, "verbs": verbs})
    });
    let version = format!("{GROUP}/{VERSION}");
    let discovery =
        json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": resources});
    Router::new()
        .route(&format!("/apis/{version}"), get(Json(discovery)))
        .route(&format!("/apis/{version}/{{resource}}"), get(list))
        .route(&format!("/apis/{version}/namespaces/{{namespace}}/{{resource}}/{{name}}"), get(read))
}

async fn list(
    State(counter): State<Arc<Counter>>,
    Extension(user): Extension<UserInfo>,
    Path(resource): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let question = match resource.as_str() {
        CLUSTERS => Question::Clusters,
        QUEUES => Question::Queues,
        FINDINGS => Question::Findings,
        _ => return Err(no_such_route()),
    };
    let right = Right { verb: "list", group: GROUP, resource: &resource, ..Right::default() };
    let mut list = as_kind(counter.ask(&user, &[right], question).await?, &resource, "List")?;
    for item in list["items"].as_array_mut().into_iter().flatten() {
        item["metadata"] = json!({"name": item.get("name").or(item.get("subject"))});
    }
    Ok(list)
}

async fn read(
    State(counter): State<Arc<Counter>>,
    Extension(user): Extension<UserInfo>,
    Path((namespace, resource, name)): Path<(String, String, String)>,
    query: Result<Query<LogQuery>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let Query(query) = query.map_err(|error| Refusal(StatusCode::BAD_REQUEST, error.body_text()))?;
    let own =
        Right { verb: "get", group: GROUP, resource: &resource, subresource: "", namespace: &namespace, name: &name };
    let of_logs = Right { group: "", resource: "pods", subresource: "log", name: "", ..own };
    let metadata = json!({"namespace": namespace, "name": name});
    let (rights, question) = match (resource.as_str(), namespace.clone(), name.clone()) {
        (EXPLANATIONS, namespace, name) => (&[own][..], Question::Explanation { namespace, name }),
        (LOGS, namespace, name) => (&[own, of_logs][..], Question::Log { namespace, name, query }),
        _ => return Err(no_such_route()),
    };
    let mut object = as_kind(counter.ask(&user, rights, question).await?, &resource, "")?;
    object["metadata"] = metadata;
    Ok(object)
}

fn as_kind(reply: Reply, resource: &str, suffix: &str) -> Result<Json<Value>, Refusal> {
    let Reply::View(mut view @ Value::Object(_)) = reply else {
        return Err(unavailable("the leading manager answered another question"));
    };
    let kind = RESOURCES.iter().find(|(name, ..)| *name == resource).map_or("", |(_, kind, _)| kind);
    (view["apiVersion"], view["kind"]) = (json!(format!("{GROUP}/{VERSION}")), json!(format!("{kind}{suffix}")));
    Ok(Json(view))
}

fn no_such_route() -> Refusal {
    Refusal(
        StatusCode::NOT_FOUND,
        format!("list {CLUSTERS}, {QUEUES} or {FINDINGS}, or get one of {EXPLANATIONS} or {LOGS}"),
    )
}
