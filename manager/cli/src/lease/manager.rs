//! The manager cluster, as the lease commands use it.

use std::path::PathBuf;

use anyhow::anyhow;
use fleetq_client::{Client, Error, Filter, Options, Remarks};
use fleetq_core::some_of;
use fleetq_crds::{excerpt, fleet::QuotaLease};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::text;
use crate::columns::harmless;

/// Nothing is read or sent before [`Manager::connect`], so a dry run on the client needs no cluster.
#[derive(Debug)]
pub struct Manager {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    remarks: Remarks,
}

impl Manager {
    pub fn new(kubeconfig: Option<PathBuf>, context: Option<String>) -> Self {
        Self { kubeconfig, context, remarks: Remarks::default() }
    }

    /// The server's, whether or not the command succeeded.
    pub fn warnings(&self) -> Vec<String> {
        self.remarks.take_warnings().iter().map(|warning| harmless(warning)).collect()
    }

    pub(super) async fn connect(&self) -> anyhow::Result<Client> {
        let (kubeconfig, context) = (self.kubeconfig.as_deref(), self.context.as_deref());
        Ok(Client::connect_as_kubectl(kubeconfig, context, Options::new("kubectl-fleetq")).await?.noting(&self.remarks))
    }

    /// By the server's clock once it has answered, since this machine's may be wrong.
    pub(super) fn now(&self) -> Timestamp {
        self.remarks.server_time().unwrap_or_else(Timestamp::now)
    }
}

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
            let valid = some_of(all.iter().map(|lease| text(&lease["metadata"]["name"])));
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
