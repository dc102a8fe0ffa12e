//! The manager's account on a worker.

use anyhow::{Context, bail};
use fleetq_client::{Api, Client};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{PATIENCE, POLL, failure};
use crate::screen::tell;

/// The name of the account, its role and their binding, as in the worker's chart.
pub(super) const ACCOUNT: &str = "fleetq-dispatcher";
const TOKEN_SECRET: &str = "fleetq-dispatcher-token";

/// All that the manager may do on a worker.
pub fn rules(has_insight: bool) -> Vec<Value> {
    let rule = |group: &str, resources: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    let needed = [
        rule("fleetq.dev", &["assignments"], &["list", "watch", "create", "patch", "delete"]),
        rule("fleetq.dev", &["capacityslices"], &["list", "watch"]),
        rule("fleetq.dev", &["heartbeats"], &["list", "watch", "create", "patch"]),
    ];
    let insight = [rule("", &["namespaces", "pods"], &["list"]), rule("", &["pods/log"], &["get"])];
    needed.into_iter().chain(insight.into_iter().filter(|_| has_insight)).collect()
}

/// Returns the account's token. What the chart has made is left as it is.
pub(super) async fn grant(worker: &Client, namespace: &str, has_insight: bool) -> anyhow::Result<String> {
    let (namespace, rbac) = (Some(namespace), "rbac.authorization.k8s.io");
    let object = |api_version: &str, kind: &str, mut rest: Value| {
        json_patch::merge(&mut rest, &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": ACCOUNT}}));
        rest
    };
    let binding = json!({
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": ACCOUNT},
        "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace}],
    });
    let metadata = json!({"name": TOKEN_SECRET, "annotations": {"kubernetes.io/service-account.name": ACCOUNT}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"});
    let (secrets, rules) = (worker.api::<Secret>(namespace), json!({"rules": rules(has_insight)}));
    for (api, object) in [
        (worker.api::<ServiceAccount>(namespace), object("v1", "ServiceAccount", json!({}))),
        (worker.api::<ClusterRole>(None), object(&format!("{rbac}/v1"), "ClusterRole", rules)),
        (worker.api::<ClusterRoleBinding>(None), object(&format!("{rbac}/v1"), "ClusterRoleBinding", binding)),
        (secrets.clone(), secret),
    ] {
        if let Some(error) = api.create::<IgnoredAny>(&object).await.err().filter(|error| !error.is_already_exists()) {
            return Err(failure(
                &format!("create a {} on the worker", object["kind"].as_str().unwrap_or_default()),
                &error,
            ));
        }
    }
    let role = worker
        .api::<ClusterRole>(None)
        .get::<Value>(ACCOUNT)
        .await
        .map_err(|error| failure("read its role", &error))?;
    if role.is_some_and(|role| role["rules"] != json!(self::rules(has_insight))) {
        tell(&format!(
            "The worker's ClusterRole {ACCOUNT} has other rights than were asked for, and is left as it is."
        ));
    }
    token(&secrets).await
}

async fn token(secrets: &Api) -> anyhow::Result<String> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        let secret: Option<Secret> =
            secrets.get(TOKEN_SECRET).await.map_err(|error| failure("read the token", &error))?;
        if let Some(token) = secret.and_then(|secret| secret.data?.remove("token")) {
            return String::from_utf8(token.0).ok().context("the worker has made a token that is no text");
        }
        sleep(POLL).await;
    }
    bail!("the worker has put no token into the Secret {TOKEN_SECRET}; see whether its kube-controller-manager runs")
}
