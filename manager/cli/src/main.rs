//! The `kubectl-fleetq` program, which kubectl runs for `kubectl fleetq`.

use std::{
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Parser, Subcommand};
use fleetq_client::{Client, Options, process};
use k8s_openapi::jiff::Timestamp;
use kubectl_fleetq::{Listing, Snapshot, lease, simulate};

/// Of a plan by which the job would not start. A failure exits with 1, and a wrong command line with 2.
const WOULD_NOT_START: u8 = 3;

/// Shows the fleetq queue, lends quota to hero jobs, and tries policies on a trace.
#[derive(Parser)]
#[command(name = "kubectl-fleetq", bin_name = "kubectl fleetq", version)]
struct Arguments {
    /// The kubeconfig of the manager cluster [default: the same as kubectl's]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use in the kubeconfig
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List queued jobs: their state, where they run, their place in line and why they wait
    Jobs {
        /// The namespace to list [default: the context's]
        #[arg(short, long)]
        namespace: Option<String>,
        /// List every namespace
        #[arg(short = 'A', long)]
        all_namespaces: bool,
    },
    /// Lend a cohort's quota to one queue's hero jobs, for a stated time
    #[command(subcommand)]
    Lease(Box<lease::Command>),
    /// Replay a trace of jobs through the manager's own scheduler, under virtual time. Needs no cluster
    Simulate(Box<simulate::Options>),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    process::init();
    match run(arguments).await {
        Ok(code) => code,
        Err(error) => {
            tell(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { kubeconfig, context, command } = arguments;
    match command {
        Command::Jobs { namespace, all_namespaces } => {
            list_jobs(kubeconfig.as_deref(), context.as_deref(), namespace.as_deref(), all_namespaces).await?;
        }
        Command::Lease(command) => return run_lease(*command, lease::Manager::new(kubeconfig, context)).await,
        Command::Simulate(options) => {
            let simulation = simulate::Simulation::prepare(&options)?;
            simulation.notes().iter().for_each(|note| tell(&format!("note: {note}")));
            print(&simulation.run()?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_lease(command: lease::Command, manager: lease::Manager) -> anyhow::Result<ExitCode> {
    let outcome = command.run(&manager).await;
    manager.warnings().iter().for_each(|warning| tell(&format!("Warning: {warning}")));
    let outcome = outcome?;
    print(&outcome.text)?;
    outcome.notes.iter().for_each(|note| tell(note));
    Ok(if outcome.would_not_start { WOULD_NOT_START.into() } else { ExitCode::SUCCESS })
}

async fn list_jobs(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    namespace: Option<&str>,
    all_namespaces: bool,
) -> anyhow::Result<()> {
    let client = Client::connect_as_kubectl(kubeconfig, context, Options::new("kubectl-fleetq")).await?;
    let namespace = namespace.filter(|name| !name.is_empty()).unwrap_or(client.default_namespace());
    let namespace = (!all_namespaces).then_some(namespace);

    let snapshot = Snapshot::read(&client, namespace).await?;
    let listing = Listing::new(&snapshot, namespace, Timestamp::now());
    print(&listing.table())?;
    listing.notes.iter().for_each(|note| tell(note));
    Ok(())
}

fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// Unlike `eprintln!`, it survives a closed pipe.
fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
