//! Reading a lease, and saying why that failed.

use anyhow::anyhow;
use fleetq_client::{Client, Error, Filter};
use fleetq_core::nearest;
use fleetq_crds::{excerpt, fleet::QuotaLease};
use serde_json::Value;

use super::text;
use crate::columns::harmless;

pub(super) async fn get(client: &Client, name: &str) -> anyhow::Result<Value> {
    match client.api::<QuotaLease>(None).get(name).await.map_err(|error| failure("read the lease", &error))? {
        Some(lease) => Ok(lease),
        None => Err(absent(client, name).await),
    }
}

/// Tells a wrong name from a wrong cluster.
pub(super) async fn absent(client: &Client, name: &str) -> anyhow::Error {
    match client.api::<QuotaLease>(None).metadata_only().list::<Value>(&Filter::default()).await {
        Ok(all) => {
            let valid = nearest(name, all.iter().map(|lease| text(&lease["metadata"]["name"])));
            anyhow!("there is no QuotaLease {}; valid names: {valid}", excerpt(name))
        }
        Err(error) if error.is_not_found() => failure("list leases", &error),
        Err(_) => anyhow!("there is no QuotaLease {}", excerpt(name)),
    }
}

/// For a call on the collection, or on a lease that exists.
pub(super) fn failure(action: &str, error: &Error) -> anyhow::Error {
    if error.is_not_found() {
        return anyhow!("this cluster has no QuotaLease kind: point --context or --kubeconfig at the manager cluster");
    }
    let mend = if error.message().contains("failed calling webhook") { "; see whether the manager runs" } else { "" };
    anyhow!("cannot {action}: {}{mend}", harmless(error.message()))
}
