//! The APIs that the API server aggregates, and reaches on the webhooks' port: Kueue's [`visibility`] and our [`views`].

mod line;
pub(super) mod proxy;
mod views;
mod visibility;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use fleetq_client::Client;
use k8s_openapi::api::{authentication::v1::UserInfo, authorization::v1::SubjectAccessReview};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};

use self::proxy::FrontProxy;
use super::{leader::Leader, lookup::LIVE_DEADLINE, peer::Shown};
use crate::inquiry::{Question, Reply};
use crate::view;

/// The group and version of each `APIService`.
pub(super) const SERVED: [(&str, &str); 3] = [
    (visibility::GROUP, visibility::VERSIONS[0]),
    (visibility::GROUP, visibility::VERSIONS[1]),
    (view::GROUP, view::VERSION),
];
/// For each replica. More are refused at once.
const MOST_UNDER_WAY: usize = 32;
const MOST_LOGS_UNDER_WAY: usize = 128;

struct Counter {
    client: Client,
    leader: Leader,
    under_way: Semaphore,
    logs_under_way: Semaphore,
    /// The engine lets few questions wait, so a dashboard's many take turns here.
    turn: Mutex<()>,
}

/// What a caller must be allowed, as a `SubjectAccessReview` has it.
#[derive(Clone, Copy, Default, Serialize)]
struct Right<'a> {
    verb: &'a str,
    group: &'a str,
    resource: &'a str,
    subresource: &'a str,
    namespace: &'a str,
    name: &'a str,
}

/// It is sent as a Kubernetes `Status`.
#[derive(Debug, PartialEq)]
struct Refusal(StatusCode, String);

pub(super) fn api_service_name((group, version): (&str, &str)) -> String {
    format!("{version}.{group}")
}

/// Without `/apis`, the API server discovers each version by itself.
pub(super) fn routes(client: Client, leader: Leader, proxy: FrontProxy) -> Router {
    let (under_way, logs_under_way) = (Semaphore::new(MOST_UNDER_WAY), Semaphore::new(MOST_LOGS_UNDER_WAY));
    // There is no object to describe. If these were missing, the API server would keep asking and logging errors.
    let swagger = json!({"swagger": "2.0", "info": {"title": "fleetq", "version": view::VERSION}, "paths": {}});
    Router::new()
        .route("/openapi/v2", get(Json(swagger)))
        .route("/openapi/v3", get(Json(json!({"paths": {}}))))
        .merge(visibility::routes())
        .merge(views::routes())
        .route_layer(middleware::from_fn_with_state(proxy, authenticate))
        .with_state(Arc::new(Counter { client, leader, under_way, logs_under_way, turn: Mutex::new(()) }))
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

fn unavailable(why: &str) -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("{why}; ask again in a moment"))
}

impl Counter {
    /// The leader's reply to a caller who has all these rights.
    async fn ask(&self, user: &UserInfo, rights: &[Right<'_>], question: Question) -> Result<Reply, Refusal> {
        let is_light = question.is_light();
        let (seats, most) =
            if is_light { (&self.logs_under_way, MOST_LOGS_UNDER_WAY) } else { (&self.under_way, MOST_UNDER_WAY) };
        let busy = |_| {
            Refusal(StatusCode::TOO_MANY_REQUESTS, format!("{most} such requests are under way; ask again in a moment"))
        };
        let _seat = seats.try_acquire().map_err(busy)?;
        let asking = async {
            futures::future::try_join_all(rights.iter().map(|right| self.authorize(user, *right))).await?;
            let _turn = if is_light { None } else { Some(self.turn.lock().await) };
            Ok(self.leader.ask(Box::new(question)).await)
        };
        let late = |_| unavailable(&format!("there was no answer in {LIVE_DEADLINE:?}"));
        match tokio::time::timeout(LIVE_DEADLINE, asking).await.map_err(late)?? {
            Reply::Unavailable(why) => Err(unavailable(&why)),
            Reply::Refused(code, why) => {
                Err(Refusal(StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_REQUEST), why))
            }
            reply => Ok(reply),
        }
    }

    /// The API server has checked a route's own right before it called. Another proxy that the cluster trusts may not have.
    async fn authorize(&self, user: &UserInfo, right: Right<'_>) -> Result<(), Refusal> {
        let spec = json!({
            "user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra, "resourceAttributes": right,
        });
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
        let reviewed: Result<Value, _> = self.client.api::<SubjectAccessReview>(None).create(&review).await;
        let reviewed = reviewed.map_err(|error| unavailable(&format!("cannot check the caller's rights: {error}")))?;
        if reviewed["status"]["allowed"] == true {
            return Ok(());
        }
        let Right { verb, group, resource, subresource, namespace, .. } = right;
        let (user, what) = (user.username.as_deref().unwrap_or_default(), format!("{resource}/{subresource}"));
        let place = if namespace.is_empty() { String::new() } else { format!(" in the namespace {namespace:?}") };
        let message =
            format!("user {user:?} may not {verb} {} of API group {group:?}{place}", what.trim_end_matches('/'));
        Err(Refusal(StatusCode::FORBIDDEN, message))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(code, message) = self;
        let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": code.as_u16(), "reason": reason, "message": message,
        });
        (code, Json(status)).into_response()
    }
}
