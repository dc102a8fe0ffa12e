//! Registers the aggregated APIs with the API server, and follows the settings of its front proxy.

use anyhow::Context;
use fleetq_client::{Client, Error, Filter, Watch};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Service},
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::webhook::{
    aggregated::{
        SERVED, api_service_name,
        proxy::{FrontProxy, SETTINGS_NAME, SETTINGS_NAMESPACE},
    },
    endpoint::Gateway,
};

/// Below that of CRDs, so that `kubectl get clusterqueues` means Kueue's kind.
const PRIORITY: i32 = 100;

pub(super) fn watches(client: &Client) -> Vec<Watch<IgnoredAny>> {
    let services = SERVED.map(|served| (client.api::<APIService>(None), api_service_name(served)));
    let settings = (client.api::<ConfigMap>(Some(SETTINGS_NAMESPACE)), SETTINGS_NAME.to_owned());
    services.into_iter().chain([settings]).map(|(api, name)| api.metadata_only().watch(Filter::named(name))).collect()
}

/// If the settings cannot be read, the earlier ones hold.
pub(super) async fn follow_proxy(client: &Client, proxy: &FrontProxy) -> anyhow::Result<()> {
    let settings: Option<ConfigMap> = client.api::<ConfigMap>(Some(SETTINGS_NAMESPACE)).get(SETTINGS_NAME).await?;
    let configured = proxy.configure(&settings.and_then(|settings| settings.data).unwrap_or_default());
    configured.with_context(|| format!("ConfigMap {SETTINGS_NAMESPACE}/{SETTINGS_NAME}"))
}

/// Returns whether it had to write.
pub(super) async fn register(client: &Client, gateway: &Gateway, ca_bundle: &str) -> Result<bool, Error> {
    let (Gateway { namespace, name, port, alias_of }, mut has_written) = (gateway, false);
    if let Some(host) = alias_of {
        let services = client.api::<Service>(Some(namespace));
        let stored: Value = services.get(name).await?.unwrap_or_default();
        if stored["spec"]["type"] != "ExternalName" || stored["spec"]["externalName"] != *host {
            let spec = json!({"type": "ExternalName", "externalName": host});
            let alias = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
            services.apply::<IgnoredAny>(name, &alias).await?;
            has_written = true;
        }
    }
    let api = client.api::<APIService>(None);
    for served @ (group, version) in SERVED {
        let mut wanted = json!({
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": api_service_name(served)},
            "spec": {
                "group": group,
                "version": version,
                "groupPriorityMinimum": PRIORITY,
                "versionPriority": PRIORITY,
                "service": {"namespace": namespace, "name": name, "port": port},
                "caBundle": ca_bundle,
            },
        });
        match api.get::<Value>(&api_service_name(served)).await? {
            Some(stored) if stored["spec"] == wanted["spec"] => continue,
            Some(_) => {
                // Kueue sets it, and it excludes a bundle.
                wanted["spec"]["insecureSkipTLSVerify"] = Value::Null;
                api.merge::<IgnoredAny>(&api_service_name(served), &wanted).await?
            }
            None => api.create(&wanted).await?,
        };
        has_written = true;
    }
    Ok(has_written)
}
