//! `chaos`: many jobs through random faults, judged by what the kubelets saw.

mod faults;
mod jobs;
mod ledger;
mod verdict;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use fastrand::Rng;
use fleetq_lab::{Fleet, Plan, eventually_within};
use serde_json::json;

use self::faults::Havoc;
use crate::say;

const WORKERS: usize = 3;
const RACKS: [usize; 2] = [2, 2];
/// As short as it can be, so that most cuts outlast it.
const TIMEOUT: Duration = Duration::from_secs(5);
const FAULT_SPACING: Duration = Duration::from_secs(7);
/// How long the jobs may all stand still once the last fault is over.
const STALL: Duration = Duration::from_mins(2);

#[derive(Args)]
pub(crate) struct Arguments {
    /// Jobs to submit, from 1 to 5000
    #[arg(long, default_value_t = 500, value_name = "N", value_parser = value_parser!(u32).range(1..=5000))]
    jobs: u32,
    /// Faults to cause, from 1 to 1000. One begins about every 7 s
    #[arg(long, default_value_t = 36, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    faults: u32,
    /// Chooses the jobs and the faults, though not how real processes interleave [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

pub(crate) async fn run(plan: Plan, Arguments { jobs, faults, seed }: Arguments) -> Result<()> {
    let seed = seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let settings = json!({
        "multiKueue": {"workerLostTimeout": format!("{}s", TIMEOUT.as_secs())},
        "leaderElection": {"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "1s"},
    });
    let fleet = crate::start(plan.workers(WORKERS, &RACKS).replicas(2).settings(settings), WORKERS).await?;
    jobs::create_queues(&fleet).await?;
    say(format_args!("Seed {seed}: {jobs} jobs, {faults} faults, two replicas of each of fleetq's programs.\n"))?;

    let mut dice = Rng::with_seed(seed);
    let (batch, havoc) = (jobs::draw(jobs, &mut dice), Havoc::new(&fleet));
    let ledger = ledger::Ledger::keep(fleet.manager())?;
    let ordeal = async {
        let submitting = jobs::submit(&fleet, &batch, FAULT_SPACING * faults);
        tokio::try_join!(submitting, havoc.wreak(faults, dice.fork()))?;
        havoc.note("All is healed. Waiting for the jobs to finish")?;
        settle(&fleet).await
    };
    let left = tokio::select! {
        left = ordeal => left?,
        never = havoc.restart_the_fallen() => match never {},
    };

    let verdict = verdict::judge(&fleet, &batch, &havoc.outages(), ledger.peak(), &left).await?;
    say(format_args!("\n{verdict}"))?;
    if !verdict.holds() {
        let logs = tempfile::Builder::new().prefix("fleetq-chaos-").tempdir()?.keep();
        fleet.save_logs(&logs)?;
        say(format_args!("The logs are in {}", logs.display()))?;
    }
    ensure!(verdict.holds(), "a promise was broken under seed {seed}");
    Ok(())
}

/// Waits for as long as the fleet keeps getting emptier, and returns what is left.
async fn settle(fleet: &Fleet) -> Result<Vec<String>> {
    let what = "the fleet can be read";
    let read = async || eventually_within(STALL, what, async || ledger::leftovers(fleet).await, |_| true).await;
    let (mut left, mut changed) = (read().await?, Instant::now());
    let mut fewest = left.len();
    while !left.is_empty() && changed.elapsed() < STALL {
        tokio::time::sleep(Duration::from_secs(2)).await;
        left = read().await?;
        if left.len() < fewest {
            (fewest, changed) = (left.len(), Instant::now());
        }
    }
    Ok(left)
}
