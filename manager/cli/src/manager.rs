//! The way to the manager cluster, and to the manager's own API there.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use fleetq_client::{Client, Error, Options, Remarks};
use fleetq_manager::view::{self, List};
use k8s_openapi::jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::columns::harmless;

/// An API server answers `/version` at once, however large its cluster is.
const FIRST_ANSWER: Duration = Duration::from_secs(4);

/// Nothing is read or sent before [`Manager::connect`], so a dry run on the client needs no cluster.
#[derive(Debug)]
pub struct Manager {
    pub(crate) kubeconfig: Option<PathBuf>,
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

    /// Fails soon if the cluster cannot be reached.
    pub(crate) async fn connect(&self) -> anyhow::Result<Client> {
        let (kubeconfig, context) = (self.kubeconfig.as_deref(), self.context.as_deref());
        let client = Client::connect_as_kubectl(kubeconfig, context, Options::new("kubectl-fleetq")).await?;
        match client.with_deadline(FIRST_ANSWER).read::<IgnoredAny>(&["version"], &[]).await {
            Err(error) if error.code().is_none() => {
                Err(anyhow!("cannot reach {}: {error}; check the context and the network", client.server().url))
            }
            _ => Ok(client.noting(&self.remarks)),
        }
    }

    /// By the server's clock once it has answered, since this machine's may be wrong.
    pub(crate) fn now(&self) -> Timestamp {
        self.remarks.server_time().unwrap_or_else(Timestamp::now)
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Namespace {
    /// The job's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
}

impl Namespace {
    pub(crate) fn or_default<'a>(&'a self, client: &'a Client) -> &'a str {
        self.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(client.default_namespace())
    }
}

/// `path` follows the API's group and version.
pub(crate) async fn read_view<T: DeserializeOwned>(
    client: &Client,
    path: &[&str],
    query: &[(&str, &str)],
) -> Result<T, Error> {
    client.read(&[&["apis", view::GROUP, view::VERSION], path].concat(), query).await
}

pub(crate) async fn list_views<T: DeserializeOwned>(client: &Client, resource: &str) -> anyhow::Result<Vec<T>> {
    Ok(read_view::<List<T>>(client, &[resource], &[]).await.map_err(|error| view_failure(&error))?.items)
}

/// What the manager itself says has a reason of its own, and what the API server says in its place does not end in a mend.
pub(crate) fn view_failure(error: &Error) -> anyhow::Error {
    let message = harmless(error.message().trim());
    match error.code() {
        Some(403) => {
            let roles = [(view::FINDINGS, "admin"), (view::CLUSTERS, "viewer"), (view::QUEUES, "viewer")];
            let role = roles.iter().find(|(resource, _)| message.contains(resource)).map_or("user", |(_, role)| role);
            anyhow!("{message}; ask for the role fleetq-{role}")
        }
        Some(404) if !message.contains("Workload") && !message.contains("pod") => {
            anyhow!("no fleetq manager serves this cluster; point --context or --kubeconfig at the manager cluster")
        }
        Some(503) if !message.ends_with("in a moment") => {
            anyhow!("the manager does not answer; see whether fleetq-manager runs")
        }
        _ => anyhow!("{message}"),
    }
}
