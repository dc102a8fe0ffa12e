//! The command line of the shim.

mod election;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::{Parser, Subcommand};
use fleetq_client::process::{self, LogFormat};
use fleetq_client::{Client, Health, Options};
use fleetq_crds::definitions;
use fleetq_crds::jobs::{self, Form, JobKind};
use fleetq_worker_shim::driver::{self, Prometheus};
use fleetq_worker_shim::machine::{AllowList, NamespaceRule};
use tokio_util::sync::CancellationToken;

use crate::election::ElectionFlags;

// The system's allocator takes a fifth of the CPU time, most of it for JSON.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs fleetq's Assignments on a worker cluster and reports its capacity. Run one or two on each worker.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Arguments {
    /// The worker cluster's kubeconfig [default: in-cluster credentials]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The shim's own namespace [default: that of its credentials]
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,
    /// Where to serve /healthz and /readyz
    #[arg(long, value_name = "HOST:PORT", default_value = "0.0.0.0:8081")]
    http_address: SocketAddr,
    /// The kinds of job that may run here, such as batch/job [default: all known kinds]
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = kind)]
    allow_kinds: Vec<&'static dyn JobKind>,
    /// Users' own kinds that may run here too, each as Kind.version.group
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = jobs::register_external)]
    external_kinds: Vec<&'static dyn JobKind>,
    /// The only namespaces in which jobs may run [default: all but kube-system and the shim's own]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = namespace)]
    allow_namespaces: Vec<String>,
    /// Further namespaces in which no job may run
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = namespace)]
    #[arg(conflicts_with = "allow_namespaces")]
    deny_namespaces: Vec<String>,
    /// Create an allowed namespace when a job needs it and it is missing
    #[arg(long)]
    create_namespaces: bool,
    /// A Prometheus that scrapes NVIDIA's DCGM exporter here. Without one, idle time is unknown
    #[arg(long, value_name = "URL")]
    prometheus_url: Option<String>,
    /// How often Prometheus is asked, and how far back it looks. Keep it above the scrape interval
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=3600))]
    prometheus_period: u64,
    /// How the log is written to stderr. RUST_LOG sets its level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    election: ElectionFlags,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Print the CRDs that a worker cluster needs
    Crds,
}

fn kind(name: &str) -> Result<&'static dyn JobKind, String> {
    jobs::ALL.iter().copied().find(|kind| kind.framework() == name).ok_or_else(|| {
        let mut known: Vec<_> = jobs::ALL.iter().map(|kind| kind.framework()).collect();
        known.dedup();
        format!("the known kinds are: {}", known.join(", "))
    })
}

/// A mistyped name, or a pattern, would leave open a namespace that was meant to be closed.
fn namespace(name: &str) -> Result<String, &'static str> {
    let is_valid =
        (1..=63).contains(&name.len()) && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_valid.then(|| name.to_owned()).ok_or("a namespace's name is 1 to 63 lower-case letters, digits and dashes")
}

impl Arguments {
    /// The error does not repeat the URL, which may hold a password.
    async fn prometheus(&self) -> anyhow::Result<Option<Prometheus>> {
        let Some(url) = &self.prometheus_url else { return Ok(None) };
        let is_web = ["http://", "https://"].iter().any(|scheme| url.starts_with(scheme));
        let url = url.parse().ok().filter(|_| is_web && !url.contains(['@', '?']));
        let url =
            url.context("--prometheus-url: write it as http://HOST:PORT, without a user, a password or a query")?;
        let client =
            Client::connect_anonymously(url, Options::new("fleetq-worker-shim")).await.context("--prometheus-url")?;
        Ok(Some(Prometheus { client, period: Duration::from_secs(self.prometheus_period) }))
    }

    fn allow_list(self, own_namespace: &str) -> AllowList {
        let mut list = AllowList { creates_namespaces: self.create_namespaces, ..AllowList::standard(own_namespace) };
        let named = |kind: &dyn JobKind| self.allow_kinds.iter().any(|named| named.framework() == kind.framework());
        list.kinds.retain(|kind| self.allow_kinds.is_empty() || named(*kind));
        list.kinds.extend(self.external_kinds.iter().filter(|kind| kind.profile().form == Form::External));
        if !self.allow_namespaces.is_empty() {
            list.namespaces = NamespaceRule::Only(self.allow_namespaces.into_iter().collect());
        } else if let NamespaceRule::AllBut(closed) = &mut list.namespaces {
            closed.extend(self.deny_namespaces);
        }
        list
    }
}

async fn serve(arguments: Arguments, shutdown: &CancellationToken) -> anyhow::Result<()> {
    let (timing, prometheus) = (arguments.election.timing()?, arguments.prometheus().await?);
    let connecting = Client::connect(arguments.kubeconfig.as_deref(), Options::new("fleetq-worker-shim"));
    let Some(client) = shutdown.run_until_cancelled(connecting).await.transpose()? else { return Ok(()) };
    let address = arguments.http_address;
    let health = Health::serve(address).await;
    let health = health.with_context(|| format!("cannot listen on {address}; choose another --http-address"))?;
    let namespace = arguments.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
    let allow_list = arguments.allow_list(&namespace);
    tracing::info!(namespaces = ?allow_list.namespaces, "starting");
    let rules = timing.map(|timing| election::rules(&namespace, timing));
    driver::run(&client, &allow_list, prometheus.as_ref(), rules, &health, shutdown).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let result = if let Some(Command::Crds) = arguments.command {
        match std::io::stdout().write_all(definitions::worker_yaml().as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    } else {
        process::init_with(arguments.log_format);
        Box::pin(serve(arguments, &process::shutdown_token())).await
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
