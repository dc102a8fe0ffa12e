//! Finds out when the API server has taken up the registrations, which it does a moment after storing them.

use std::time::Duration;

use anyhow::bail;
use fleetq_client::Client;
use fleetq_crds::kueue::{self, Workload, v1beta1};
use k8s_openapi::{jiff::Timestamp, kube_aggregator::pkg::apis::apiregistration::v1::APIService};
use kube::core::{ApiResource, GroupVersionKind};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Patience,
    aggregated::{SERVED, api_service_name},
    endpoint::Endpoint,
    keeper::Extensions,
    registration::{PROBE_HOOK, PROBE_LABEL, Registration},
};

/// How long the start waits for the extensions, without which queues work too.
const EXTENSION_PATIENCE: Duration = Duration::from_secs(10);
/// After a short outage the API server checks an aggregated API again within this time.
const RECHECK: Duration = Duration::from_secs(2);
const STARTED_ANNOTATION: &str = "fleetq.dev/manager-started";

/// Makes dry runs until each registration's probe webhook has refused one.
pub(super) async fn wait_until_in_force(
    client: &Client,
    namespace: &str,
    endpoint: &Endpoint,
    registrations: &[Registration],
) -> anyhow::Result<()> {
    let workloads = client.api::<Workload>(Some(namespace));
    for registration in registrations {
        let mut probe = trial_workload(kueue::VERSION);
        probe["metadata"]["labels"] = json!({PROBE_LABEL: registration.version});
        let mut patience = Patience::new();
        let mut has_warned = false;
        loop {
            let obstacle = match workloads.dry_run_create::<IgnoredAny>(&probe).await {
                Ok(_) => format!("it does not act on {} yet", registration.resource.kind),
                Err(error) if is_in_force(error.message(), endpoint) => break,
                Err(error) if error.is_not_found() => {
                    bail!("cannot make a trial Workload: {error}; install the CRDs that `fleetq-manager crds` prints")
                }
                Err(error) if error.code() == Some(403) => bail!("cannot make a trial Workload: {error}"),
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!("waiting for the API server to reach the webhooks at {endpoint}: {error}");
                    }
                    error.to_string()
                }
            };
            if !patience.pause().await {
                bail!("the API server does not call the webhooks at {endpoint}: {obstacle}");
            }
        }
    }
    Ok(())
}

fn trial_workload(version: &str) -> Value {
    let pod_set = json!({"name": "main", "count": 1, "template": {"spec": {"containers": [{"name": "probe"}]}}});
    json!({
        "apiVersion": format!("{}/{version}", kueue::GROUP),
        "kind": "Workload",
        "metadata": {"generateName": "webhook-probe-"},
        "spec": {"podSets": [pod_set]},
    })
}

/// Waits a little for those that are registered, so that whoever finds the manager ready can use them.
pub(super) async fn wait_for_extensions(client: &Client, namespace: &str, endpoint: &Endpoint, registered: Extensions) {
    let waiting = async {
        let mut patience = Patience::new();
        while registered.conversion && !converts(client, namespace, endpoint).await && patience.pause().await {}
        // A Service leads here only once this wait is over, and the API server then checks it by itself.
        if registered.visibility && matches!(endpoint, Endpoint::Url { .. }) {
            let names = SERVED.map(api_service_name);
            futures::future::join_all(names.iter().map(|name| wait_until_available(client, name))).await;
        }
    };
    if tokio::time::timeout(EXTENSION_PATIENCE, waiting).await.is_err() {
        tracing::warn!("the API server does not reach conversions or the visibility API at {endpoint} yet");
    }
}

/// A dry run is converted for storage and back. Without the webhook, it would lose this field on the way.
async fn converts(client: &Client, namespace: &str, endpoint: &Endpoint) -> bool {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(kueue::GROUP, v1beta1::VERSION, "Workload"));
    let mut probe = trial_workload(v1beta1::VERSION);
    (probe["spec"]["priorityClassName"], probe["spec"]["priority"]) = (json!("probe"), json!(0));
    match client.api_of(&resource, Some(namespace)).dry_run_create::<Value>(&probe).await {
        Ok(stored) => stored["spec"]["priorityClassName"] == "probe",
        // These CRDs do not serve it.
        Err(error) if error.is_not_found() => true,
        Err(error) => matches!(endpoint, Endpoint::Service { .. }) && error.message().contains("conversion webhook"),
    }
}

/// After a long outage the API server may take half a minute to check again, unless the object changes.
async fn wait_until_available(client: &Client, name: &str) {
    let (api, mut patience, mut has_asked) = (client.api::<APIService>(None), Patience::new(), false);
    let started = Instant::now();
    loop {
        let stored: Value = api.get(name).await.ok().flatten().unwrap_or_default();
        let mut conditions = stored["status"]["conditions"].as_array().into_iter().flatten();
        match conditions.find(|it| it["type"] == "Available").and_then(|it| it["status"].as_str()) {
            Some("True") => return,
            Some(_) if !has_asked && started.elapsed() >= RECHECK => {
                let nudge = json!({"metadata": {"annotations": {STARTED_ANNOTATION: Timestamp::now().to_string()}}});
                has_asked = api.merge::<IgnoredAny>(name, &nudge).await.is_ok();
            }
            _ => {}
        }
        patience.pause().await;
    }
}

/// A Service leads to a pod only once it is ready, and it is not ready before the probe is over. So there it must do
/// that the API server tries to call, from which moment no queued job gets past.
fn is_in_force(refusal: &str, endpoint: &Endpoint) -> bool {
    refusal.contains(&format!("webhook \"{PROBE_HOOK}\" denied"))
        || (matches!(endpoint, Endpoint::Service { .. }) && refusal.contains(&format!("webhook \"{PROBE_HOOK}\"")))
}
