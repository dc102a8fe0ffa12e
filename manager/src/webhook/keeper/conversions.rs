//! Points the conversion of Kueue's CRDs at this manager, whoever has installed them.
//!
//! Only `spec.conversion` is written. Our CRDs leave that out, so applying them again neither conflicts nor undoes it.

use std::collections::HashMap;

use fleetq_client::{Api, Change, Client, Error, Filter, Watch};
use fleetq_crds::{definitions, kueue};
use futures::future::try_join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::webhook::{conversion, endpoint::Endpoint};

/// It is written last, so that once an API server converts it, it converts all kinds.
const PROBED_KIND: &str = "Workload";

pub(super) struct Conversions {
    /// The name of each CRD, and its kind.
    kinds: Vec<(String, String)>,
    /// The CRDs that were last seen with this setting. They are large, so they are read only after a change.
    settled: HashMap<String, (Revision, Value)>,
}

#[derive(Deserialize)]
pub(super) struct Definition {
    metadata: Revision,
    #[serde(default)]
    spec: Spec,
}

#[derive(Deserialize, PartialEq)]
struct Revision {
    name: String,
    uid: String,
    generation: i64,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default)]
    conversion: Value,
}

impl Conversions {
    pub(super) fn new() -> Self {
        let crds = definitions::manager().into_iter().filter(|crd| crd.spec.group == kueue::GROUP);
        let kinds = crds.map(|crd| (crd.metadata.name.unwrap_or_default(), crd.spec.names.kind)).collect();
        Self { kinds, settled: HashMap::new() }
    }

    pub(super) fn watch(client: &Client) -> Watch<Definition> {
        client.api::<CustomResourceDefinition>(None).metadata_only().watch(Filter::default())
    }

    /// Waits until one of the CRDs needs looking at. Cancelling the call loses nothing.
    pub(super) async fn change(&mut self, watch: &mut Watch<Definition>) {
        loop {
            if let Change::Applied(Definition { metadata: seen, .. }) = watch.next().await
                && self.kinds.iter().any(|(name, _)| *name == seen.name)
                && self.settled.get(&seen.name).is_none_or(|(settled, _)| *settled != seen)
            {
                self.settled.remove(&seen.name);
                return;
            }
        }
    }

    /// Returns whether it had to write.
    pub(super) async fn keep(&mut self, client: &Client, endpoint: &Endpoint, ca_bundle: &str) -> Result<bool, Error> {
        let (api, mut has_written) = (client.api::<CustomResourceDefinition>(None), false);
        for is_probed in [false, true] {
            let kinds = self.kinds.iter().filter(|(_, kind)| (kind == PROBED_KIND) == is_probed);
            let wanted = kinds.map(|(name, kind)| (name, conversion::setting(kind, endpoint, ca_bundle)));
            let due = wanted.filter(|(name, wanted)| self.settled.get(*name).is_none_or(|(_, set)| set != wanted));
            let kept = try_join_all(due.map(|(name, wanted)| point(&api, name, wanted)).collect::<Vec<_>>()).await?;
            for (Definition { metadata, spec }, is_written) in kept.into_iter().flatten() {
                has_written |= is_written;
                self.settled.insert(metadata.name.clone(), (metadata, spec.conversion));
            }
        }
        Ok(has_written)
    }
}

/// Returns the CRD as it then is, and whether it had to be written. `None` if it is not installed.
async fn point(api: &Api, name: &str, mut wanted: Value) -> Result<Option<(Definition, bool)>, Error> {
    let Some(stored) = api.get::<Definition>(name).await? else { return Ok(None) };
    if stored.spec.conversion == wanted {
        return Ok(Some((stored, false)));
    }
    // A merge removes only what it names, and a webhook has a URL or a Service, never both.
    if let Some(Value::Object(address)) = wanted.pointer_mut("/webhook/clientConfig") {
        for form in ["url", "service"] {
            address.entry(form).or_insert(Value::Null);
        }
    } else {
        wanted["webhook"] = Value::Null;
    }
    Ok(Some((api.merge(name, &json!({"spec": {"conversion": wanted}})).await?, true)))
}
