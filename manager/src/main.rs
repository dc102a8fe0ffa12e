use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use fleetq_manager::Arguments;

// The system's allocator takes a fifth of the CPU time, most of it for JSON.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One queue for GPU jobs across many Kubernetes clusters. Runs on the cluster that users submit to.
#[derive(Debug, Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    arguments: Arguments,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Print the CRDs that the manager cluster needs, for `kubectl apply --server-side -f -`
    Crds,
}

// The API server bounds throughput, not this process, and one thread costs the least CPU and memory.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let line = CommandLine::parse();
    let outcome = match line.command {
        Some(Command::Crds) => {
            std::io::stdout().write_all(fleetq_crds::definitions::manager_yaml().as_bytes()).map_err(Into::into)
        }
        None => Box::pin(fleetq_manager::run(line.arguments)).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fleetq-manager: {error:#}");
            ExitCode::FAILURE
        }
    }
}
