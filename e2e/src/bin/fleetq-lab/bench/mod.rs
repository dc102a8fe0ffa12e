//! `bench`: the end-to-end figures of docs/benchmarks.md.
#![expect(clippy::cast_precision_loss, reason = "the figures are means")]

mod backlog;
mod churn;
mod floor;
mod isolation;
mod load;
mod site;
mod table;
mod throughput;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use fleetq_lab::{Peer, Plan};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Whole job life cycles: their rate, writes, latency, CPU and memory
    Throughput(throughput::Arguments),
    /// Many jobs that must wait: their cost, a job that gets past them, and a restart
    Backlog(backlog::Arguments),
    /// How much one worker that hangs, or answers 429, slows the others
    Isolation(isolation::Arguments),
    /// Memory and stored objects while jobs come and go
    Churn(churn::Arguments),
}

#[derive(Args)]
struct PeerArguments {
    /// Also measure this Kueue controller
    #[arg(long, value_name = "FILE", requires = "kueue_manifests")]
    kueue: Option<PathBuf>,
    /// The folder config/components of that Kueue's source
    #[arg(long, value_name = "FOLDER", requires = "kueue")]
    kueue_manifests: Option<PathBuf>,
}

#[derive(Clone)]
enum System {
    Fleetq,
    Kueue(Peer),
}

impl PeerArguments {
    fn systems(&self) -> Result<Vec<System>> {
        let paths = self.kueue.as_ref().zip(self.kueue_manifests.as_ref());
        let peer = paths.map(|(program, manifests)| Peer::new(program, manifests)).transpose()?;
        Ok([System::Fleetq].into_iter().chain(peer.map(System::Kueue)).collect())
    }
}

impl System {
    fn name(&self) -> &'static str {
        match self {
            Self::Fleetq => "fleetq",
            Self::Kueue(_) => "Kueue",
        }
    }
}

pub(crate) async fn run(plan: Plan, command: Command) -> Result<()> {
    if cfg!(debug_assertions) {
        crate::say("This build is not optimised, so its figures say little. Build with --release.\n")?;
    }
    match command {
        Command::Throughput(arguments) => throughput::run(&plan, &arguments).await,
        Command::Backlog(arguments) => backlog::run(&plan, &arguments).await,
        Command::Isolation(arguments) => isolation::run(&plan, &arguments).await,
        Command::Churn(arguments) => churn::run(&plan, &arguments).await,
    }
}
