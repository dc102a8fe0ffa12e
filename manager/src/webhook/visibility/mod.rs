//! Kueue's visibility API: the pending workloads of a queue, with their positions. The API server aggregates it, and
//! reaches it on the webhooks' port.

pub(super) mod proxy;
mod request;

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Path, RawQuery, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use fleetq_client::Client;
use k8s_openapi::api::{authentication::v1::UserInfo, authorization::v1::SubjectAccessReview};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};

use self::{
    proxy::FrontProxy,
    request::{Refusal, Route, check_version},
};
use super::{leader::Leader, lookup::LIVE_DEADLINE, peer::Shown};
use crate::inquiry::{PendingWorkload, Question, Reply};

pub(super) const GROUP: &str = "visibility.kueue.x-k8s.io";
/// They differ in nothing but the name.
pub(super) const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
const SUBRESOURCE: &str = "pendingworkloads";
const KIND: &str = "PendingWorkloadsSummary";
/// For each replica. More are refused at once.
const MOST_UNDER_WAY: usize = 32;

struct Visibility {
    client: Client,
    leader: Leader,
    under_way: Semaphore,
    /// The engine lets few questions wait, so a dashboard's many take turns here.
    turn: Mutex<()>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    api_version: String,
    kind: &'static str,
    metadata: Value,
    items: Vec<PendingWorkload>,
}

pub(super) fn api_service_name(version: &str) -> String {
    format!("{version}.{GROUP}")
}

/// Without `/apis`, the API server discovers each version by itself.
pub(super) fn routes(client: Client, leader: Leader, proxy: FrontProxy) -> Router {
    let (under_way, turn) = (Semaphore::new(MOST_UNDER_WAY), Mutex::new(()));
    let version = format!("/apis/{GROUP}/{{version}}");
    // There is no object to describe. If these were missing, the API server would keep asking and logging errors.
    let swagger = json!({"swagger": "2.0", "info": {"title": GROUP, "version": VERSIONS[0]}, "paths": {}});
    Router::new()
        .route("/openapi/v2", get(Json(swagger)))
        .route("/openapi/v3", get(Json(json!({"paths": {}}))))
        .route(&version, get(discover))
        .route(&format!("{version}/clusterqueues/{{queue}}/{SUBRESOURCE}"), get(list))
        .route(&format!("{version}/namespaces/{{namespace}}/localqueues/{{queue}}/{SUBRESOURCE}"), get(list))
        .route_layer(middleware::from_fn_with_state(proxy, authenticate))
        .with_state(Arc::new(Visibility { client, leader, under_way, turn }))
}

async fn authenticate(
    State(proxy): State<FrontProxy>,
    Extension(Shown(shown)): Extension<Shown>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let stranger = || Refusal(StatusCode::UNAUTHORIZED, "only the API server's front proxy may call".to_owned());
    let user = proxy.caller(&shown, request.headers()).ok_or_else(stranger)?;
    request.extensions_mut().insert(user);
    Ok(next.run(request).await)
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
    State(visibility): State<Arc<Visibility>>,
    Extension(user): Extension<UserInfo>,
    Path(route): Path<Route>,
    RawQuery(query): RawQuery,
) -> Result<Json<Summary>, Refusal> {
    check_version(&route.version)?;
    let stretch = route.stretch(&query.unwrap_or_default())?;
    let busy = format!("{MOST_UNDER_WAY} requests for pending workloads are under way; ask again in a moment");
    let _seat = visibility.under_way.try_acquire().map_err(|_| Refusal(StatusCode::TOO_MANY_REQUESTS, busy))?;
    let asking = async {
        visibility.authorize(&user, &route).await?;
        let _turn = visibility.turn.lock().await;
        Ok(visibility.leader.ask(Box::new(Question::Line(stretch))).await)
    };
    let late = |_| unavailable(&format!("there was no answer in {LIVE_DEADLINE:?}"));
    match tokio::time::timeout(LIVE_DEADLINE, asking).await.map_err(late)?? {
        Reply::Line(Some(items)) => {
            let api_version = format!("{GROUP}/{}", route.version);
            Ok(Json(Summary { api_version, kind: KIND, metadata: json!({}), items }))
        }
        Reply::Line(None) => {
            Err(Refusal(StatusCode::NOT_FOUND, format!("{}.{GROUP} {:?} not found", route.resource(), route.queue)))
        }
        Reply::Unavailable(why) => Err(unavailable(&why)),
        Reply::Plan(_) => Err(unavailable("the leading manager answered another question")),
    }
}

fn unavailable(why: &str) -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("{why}; ask again in a moment"))
}

impl Visibility {
    /// The API server has checked this before it called. Another proxy that the cluster trusts may not have.
    async fn authorize(&self, user: &UserInfo, route: &Route) -> Result<(), Refusal> {
        let Route { version, namespace, queue } = route;
        let attributes = json!({
            "verb": "get", "group": GROUP, "version": version, "resource": route.resource(),
            "subresource": SUBRESOURCE, "namespace": namespace, "name": queue,
        });
        let spec = json!({
            "user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra,
            "resourceAttributes": attributes,
        });
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
        let reviewed: Result<Value, _> = self.client.api::<SubjectAccessReview>(None).create(&review).await;
        let reviewed = reviewed.map_err(|error| unavailable(&format!("cannot check the caller's rights: {error}")))?;
        if reviewed["status"]["allowed"] == true {
            return Ok(());
        }
        let (user, resource) = (user.username.as_deref().unwrap_or_default(), route.resource());
        let message = format!("user {user:?} may not get {resource}/{SUBRESOURCE} of {queue:?} in API group {GROUP}");
        Err(Refusal(StatusCode::FORBIDDEN, message))
    }
}
