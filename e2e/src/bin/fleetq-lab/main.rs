//! The lab's command line.

mod bench;
mod chaos;
mod control;
mod demo;
mod drill;
mod up;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Parser, Subcommand};
use fleetq_crds::GoDuration;
use fleetq_lab::programs::{self, Source};
use fleetq_lab::{Fleet, Plan};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Runs fleetq on real Kubernetes control planes on this machine, with simulated GPU nodes
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The folder with fleetq-manager and fleetq-worker-shim [default: beside this program, or on PATH]
    #[arg(long, global = true, value_name = "FOLDER")]
    bin_dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Run three teams' jobs in three regions, lose one region, and clean up
    Demo,
    /// Keep a fleet running until Ctrl-C, for use with kubectl
    Up(up::Arguments),
    #[command(flatten)]
    Control(control::Command),
    /// Rehearse a failure, in the lab or on your own clusters, and print a timeline and a verdict
    Drill(Box<drill::Arguments>),
    /// Run many jobs through random cuts, kills and pauses, and check that none is lost or runs twice
    Chaos(chaos::Arguments),
    /// Measure throughput, latency and memory, also side by side with Kueue
    #[command(subcommand)]
    Bench(bench::Command),
    /// Install the pinned Kubernetes programs into the cache, and print their folder
    Install {
        /// Where to get them [default: conda if the machine has it]
        #[arg(long, value_name = "SOURCE")]
        from: Option<Source>,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let ends_by_signal = matches!(arguments.command, Command::Up(_));
    // A drill has more to undo than a drop can, so it listens for itself.
    let is_dropped_by_signal = !matches!(arguments.command, Command::Drill(_));
    let signal = fleetq_client::process::shutdown_signal();
    // Dropping the command's future is what stops its processes and removes its files, at whatever step it is.
    let outcome = tokio::select! {
        outcome = run(arguments) => Some(outcome).filter(|it| !it.as_ref().is_err_and(anyhow::Error::is::<drill::Interrupted>)),
        () = signal, if is_dropped_by_signal => None,
    };
    let (message, code) = match outcome {
        Some(Ok(())) => return ExitCode::SUCCESS,
        Some(Err(error)) => (format!("error: {error:#}"), 1),
        None => ("\nStopped, and cleaned up.".to_owned(), if ends_by_signal { 0 } else { INTERRUPTED }),
    };
    let _ = writeln!(std::io::stderr(), "{message}");
    ExitCode::from(code)
}

async fn run(arguments: Arguments) -> Result<()> {
    let plan = Plan::manager().bin_dir(arguments.bin_dir);
    match arguments.command {
        Command::Demo => demo::run(plan).await,
        Command::Up(arguments) => up::run(plan, &arguments).await,
        Command::Control(command) => control::run(command).await,
        Command::Drill(arguments) => drill::run(plan, &arguments).await,
        Command::Chaos(arguments) => chaos::run(plan, arguments).await,
        Command::Bench(command) => bench::run(plan, command).await,
        Command::Install { from } => say(programs::install(from).await?.display()),
    }
}

async fn start(plan: Plan, workers: usize) -> Result<Fleet> {
    plan.prepare().await?;
    say(format_args!("Starting {} Kubernetes control planes on loopback, and fleetq on each...", workers + 1))?;
    let started = Instant::now();
    let fleet = Fleet::start(plan).await?;
    say(format_args!("Ready after {} s.\n", started.elapsed().as_secs()))?;
    Ok(fleet)
}

/// Parses a duration of at least this many seconds, and at most an hour.
fn seconds_from<const LEAST: u64>(text: &str) -> Result<Duration, String> {
    let limits = Duration::from_secs(LEAST)..=Duration::from_hours(1);
    let duration = GoDuration::from(text).to_std().ok().filter(|duration| limits.contains(duration));
    duration.ok_or(format!("give a duration from {LEAST}s to 1h, with its unit: ms, s, m or h"))
}

/// The path as one word of a shell command.
fn word(path: &Path) -> String {
    programs::quote(&path.display().to_string())
}

/// Unlike `println!`, it does not panic when the reader has gone.
fn say(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
