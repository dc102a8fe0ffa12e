//! The `kubectl-fleetq` program, which kubectl runs for `kubectl fleetq`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use fleetq_client::process;
use kubectl_fleetq::workers::{clusters, cordon, doctor, join};
use kubectl_fleetq::{Manager, completion, explain, harmless, jobs, lease, logs, print, queues, report, simulate};

/// Of a plan by which the job would not start, and of a fleet with problems. A failure exits with 1, and a wrong command
/// line with 2.
const BAD_NEWS: u8 = 3;

/// Shows and runs a fleetq fleet, from its manager cluster and with your own rights.
#[derive(Parser)]
#[command(name = "kubectl-fleetq", bin_name = "kubectl fleetq", version)]
struct Arguments {
    /// The kubeconfig of the manager cluster [default: the same as kubectl's]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use in the kubeconfig
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace, for the commands that take one [default: the context's]
    #[arg(id = "namespace", short = 'n', long = "namespace", global = true, value_name = "NAME")]
    _namespace: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List queued jobs: their state, where they run, their place in line and why they wait
    Jobs(jobs::Options),
    /// Tell what keeps a job waiting on each cluster and what would help, or where it runs and has run
    Explain(explain::Options),
    /// Print the log of one of a job's pods, from its worker
    Logs(logs::Options),
    /// Show the trees of cohorts and queues, with nominal, used, borrowed and lent quota
    Queues(queues::Options),
    /// Show each worker's health, its free GPUs and the largest gang that fits
    Clusters(clusters::Options),
    /// Sum up each team's GPU-hours, waits and preemptions over some days
    Report(report::Options),
    /// Register a worker, with a credential that has only the rights that the manager needs
    Join(join::Options),
    /// Send no new jobs to a worker
    Cordon(cordon::Worker),
    /// Cordon a worker, move its jobs, and wait until it is empty
    Drain(cordon::Drain),
    /// End a cordon or a drain
    Uncordon(cordon::Worker),
    /// Check the fleet's set-up, and name the mend for each finding
    Doctor(doctor::Options),
    /// Lend a cohort's quota to one queue's hero jobs, for a stated time
    #[command(subcommand)]
    Lease(Box<lease::Command>),
    /// Replay a trace of jobs through the manager's own scheduler, under virtual time. Needs no cluster
    Simulate(Box<simulate::Options>),
    /// Print a script that completes commands and flags
    Completion { target: completion::Target },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if words.first().is_some_and(|first| first == completion::HOOK) {
        return print(&completion::candidates(Arguments::command(), &words[1..]))
            .map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS);
    }
    let Arguments { kubeconfig, context, command, .. } = Arguments::parse();
    process::init();
    let manager = Manager::new(kubeconfig, context);
    let outcome = Box::pin(run(command, &manager)).await;
    manager.warnings().iter().for_each(|warning| tell(&format!("Warning: {warning}")));
    match outcome {
        Ok(is_good) => {
            if is_good {
                ExitCode::SUCCESS
            } else {
                BAD_NEWS.into()
            }
        }
        Err(error) => {
            let lines: Vec<String> = format!("error: {error:#}").lines().map(harmless).collect();
            tell(&lines.join("\n"));
            ExitCode::FAILURE
        }
    }
}

/// Says whether the news is good.
async fn run(command: Command, manager: &Manager) -> anyhow::Result<bool> {
    match command {
        Command::Jobs(options) => options.run(manager).await?,
        Command::Explain(options) => options.run(manager).await?,
        Command::Logs(options) => options.run(manager).await?,
        Command::Queues(options) => options.run(manager).await?,
        Command::Clusters(options) => options.run(manager).await?,
        Command::Report(options) => options.run(manager).await?,
        Command::Join(options) => options.run(manager).await?,
        Command::Cordon(worker) => worker.cordon(manager).await?,
        Command::Drain(options) => options.run(manager).await?,
        Command::Uncordon(worker) => worker.uncordon(manager).await?,
        Command::Doctor(options) => return options.run(manager).await,
        Command::Lease(command) => {
            let outcome = command.run(manager).await?;
            print(&outcome.text)?;
            outcome.notes.iter().for_each(|note| tell(note));
            return Ok(!outcome.would_not_start);
        }
        Command::Simulate(options) => {
            let simulation = simulate::Simulation::prepare(&options)?;
            simulation.notes().iter().for_each(|note| tell(&format!("note: {note}")));
            print(&simulation.run()?)?;
        }
        Command::Completion { target } => _ = print(&target.script(Arguments::command()))?,
    }
    Ok(true)
}

/// Unlike `eprintln!`, it survives a closed pipe.
fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
