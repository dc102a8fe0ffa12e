//! Start-up and shutdown.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use fleetq_client::election::Election;
use fleetq_client::process::{self, LogFormat};
use fleetq_client::{Backoff, Client, Health, Options};
use fleetq_crds::kueue::Workload;
use futures::FutureExt;
use k8s_openapi::api::core::v1::Namespace;
use tokio::net::TcpListener;

use crate::config::Settings;
use crate::engine::Engine;
use crate::inquiry::Desk;
use crate::metrics::Metrics;
use crate::{dashboard, webhook};

const USUAL_DASHBOARD: &str = "127.0.0.1:8090";

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Credentials for the manager cluster [default: those of the pod]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Kueue's Configuration file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the API server reaches the webhooks [default: the webhook Service]
    #[arg(long, value_name = "URL")]
    pub webhook_url: Option<String>,
    /// The IP address at which other replicas reach this one's webhook port [default: webhook.host]
    #[arg(long, value_name = "IP", env = "POD_IP")]
    pub advertise_address: Option<IpAddr>,
    /// The only folder from which workers' kubeconfig files are read
    #[arg(long, value_name = "FOLDER", default_value = "/etc/multikueue/kubeconfigs")]
    pub kubeconfig_dir: PathBuf,
    /// Where to serve the dashboard, or `off`. It asks for no credentials, and shows every namespace's jobs [default: 127.0.0.1:8090]
    #[arg(long, value_name = "IP:PORT")]
    pub dashboard_address: Option<String>,
    /// How long UsageReports are kept
    #[arg(long, value_name = "DAYS", default_value_t = 400, value_parser = clap::value_parser!(u64).range(1..=3660))]
    pub usage_retention_days: u64,
    /// How the log is written to stderr. RUST_LOG sets its level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

/// Runs until SIGTERM or Ctrl-C. Stopping stops no job.
pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    process::init_with(arguments.log_format);
    let shutdown = process::shutdown_token();
    let mut settings = Settings::load(arguments.config.as_deref())?;
    if let Some(election) = &mut settings.election {
        let host = arguments.advertise_address.unwrap_or(settings.webhook_address.ip());
        election.advertised = (!host.is_unspecified()).then(|| SocketAddr::new(host, settings.webhook_address.port()));
    }
    for warning in &settings.warnings {
        tracing::warn!("{warning}");
    }
    let health = match settings.health_address {
        None => Health::default(),
        Some(address) => Health::serve(address)
            .await
            .with_context(|| format!("cannot listen on health.healthProbeBindAddress {address}"))?,
    };
    let dashboard = listen_for_dashboard(arguments.dashboard_address.as_deref()).await?;
    let (metrics, desk) = (Metrics::new(settings.election.is_some()), Desk::default());
    if let Some(address) = settings.metrics_address {
        metrics.serve(address, desk.clone()).await.with_context(|| {
            format!("cannot listen on metrics.bindAddress {address}; write another, or \"0\" for no metrics")
        })?;
    }
    let client = Client::connect(arguments.kubeconfig.as_deref(), Options::new("fleetq-manager")).await?;
    let Some(identity) = shutdown.run_until_cancelled(identify(&client)).await.transpose()? else { return Ok(()) };
    let entering = Election::enter(&client, settings.election.clone(), health.address());
    let Some(election) = shutdown.run_until_cancelled(entering).await.transpose()? else { return Ok(()) };

    let terms = election.terms();
    let leading = async {
        let lead = async |term| {
            let (identity, folder) = (identity.clone(), arguments.kubeconfig_dir.clone());
            let engine =
                Engine::new(client.during(term), &settings, identity, folder, metrics.recorder(), desk.clone());
            engine.run(arguments.usage_retention_days, shutdown.clone()).await
        };
        let outcome = election.serve(&shutdown, lead).await;
        election.resign().await;
        outcome.unwrap_or(Ok(()))
    };
    let serving = async {
        let url = arguments.webhook_url.as_deref();
        let starting = webhook::start(client.clone(), terms, desk.clone(), &settings, url, shutdown.clone());
        let Some((webhooks, leader)) = shutdown.run_until_cancelled(starting).await.transpose()? else { return Ok(()) };
        if let Some(listener) = dashboard {
            dashboard::serve(listener, leader);
        }
        health.set_ready();
        webhooks.await.context("the webhooks failed")?;
        if !shutdown.is_cancelled() {
            bail!("the webhooks stopped serving");
        }
        Ok(())
    };
    // If one fails, the other still ends in good order, so that the Lease is released.
    let stop_all = |_: &anyhow::Result<()>| shutdown.cancel();
    let (led, served) = tokio::join!(leading.inspect(stop_all), serving.inspect(stop_all));
    led.and(served)
}

/// Nobody has asked for the usual address, so the manager runs on without a dashboard if that is taken.
async fn listen_for_dashboard(asked: Option<&str>) -> anyhow::Result<Option<TcpListener>> {
    let parsed = dashboard::address(asked.unwrap_or(USUAL_DASHBOARD));
    let Some(address) = parsed.map_err(|problem| anyhow::anyhow!("--dashboard-address: {problem}"))? else {
        return Ok(None);
    };
    let problem = format!("the dashboard cannot listen on {address}; choose another --dashboard-address");
    match TcpListener::bind(address).await {
        Err(error) if asked.is_none() => {
            tracing::warn!(%error, "{problem}");
            Ok(None)
        }
        bound => bound.map(Some).context(problem),
    }
}

/// The UID of `kube-system`, which tells this manager's Assignments from others'. Waits for the API server.
async fn identify(client: &Client) -> anyhow::Result<String> {
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
    let namespaces = client.api::<Namespace>(None);
    let workloads = client.api::<Workload>(Some("kube-system")).metadata_only();
    loop {
        let reading = async {
            let namespace = namespaces.get::<Namespace>("kube-system").await?;
            match workloads.list::<serde::de::IgnoredAny>(&fleetq_client::Filter::default()).await {
                Err(error) if !error.is_transient() => Err(error),
                // Workloads that are stored as v1beta1 cannot be listed until this process converts them.
                _ => Ok(namespace),
            }
        };
        match reading.await {
            Ok(found) => {
                return found.and_then(|namespace| namespace.metadata.uid).context("kube-system does not exist");
            }
            Err(error) if error.is_not_found() => {
                bail!("the CRDs are missing; run: fleetq-manager crds | kubectl apply --server-side -f -")
            }
            Err(error) if error.is_transient() => tracing::warn!(%error, "waiting for the API server"),
            Err(error) => return Err(error).context("cannot read from the manager cluster"),
        }
        tokio::time::sleep(backoff.next_delay()).await;
    }
}
