//! `bench backlog`: a queue with room for one more GPU, and many jobs that need four.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, value_parser};
use fleetq_client::Filter;
use fleetq_crds::kueue::MULTIKUEUE_CONTROLLER;
use fleetq_lab::{Job, Plan, Queue, eventually_within};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::load::Load;
use super::site::{Layout, Site, system_of};
use super::table::{Figure, Table, median};
use super::{PeerArguments, System};
use crate::say;

const QUEUE: &str = "team";
const SMALL_JOBS: usize = 5;
const PATIENCE: Duration = Duration::from_mins(30);

#[derive(Args)]
pub(crate) struct Arguments {
    /// Jobs that must wait, from 1 to 100000
    #[arg(long, default_value_t = 2000, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    jobs: u32,
    /// How long to watch the fleet at rest
    #[arg(long, default_value = "15s", value_name = "DURATION", value_parser = crate::seconds_from::<1>)]
    rest: Duration,
    #[command(flatten)]
    peer: PeerArguments,
}

pub(super) async fn run(plan: &Plan, arguments: &Arguments) -> Result<()> {
    let mut table = Table::default();
    for system in arguments.peer.systems()? {
        table.add(system.name(), measure(plan, &system, arguments).await?);
    }
    say(format_args!("\n{table}"))
}

async fn measure(plan: &Plan, system: &System, &Arguments { jobs, rest, .. }: &Arguments) -> Result<Vec<Figure>> {
    let site = Site::start(plan, system, &Layout { workers: 1, racks: &[2], has_topology: false }).await?;
    site.add_queue(Queue::new(QUEUE, 9)).await?;
    let (load, manager) = (Load::follow(&site, true)?, system_of(site.manager())?);
    load.time_to_start("large", job("large", 8), Instant::now()).await?;

    let (empty, began) = (site.cost_at_rest().await?, Instant::now());
    load.submit((0..jobs).map(|number| job(&format!("waiting{number}"), 4))).await?;
    let queue = async || site.manager().get("ClusterQueue", QUEUE).await;
    eventually_within(PATIENCE, "all wait", queue, |queue: &Value| queue["status"]["pendingWorkloads"] == jobs).await?;
    let (filling, filled) = (began.elapsed(), site.cost_at_rest().await?);

    let mut waits = Vec::new();
    for name in (0..SMALL_JOBS).map(|number| format!("small{number}")) {
        waits.push(load.time_to_start(&name, job(&name, 1), Instant::now()).await?.as_secs_f64() * 1000.0);
        site.manager().delete("Job", &name).await?;
        load.until("it has gone", |progress| (progress.copies.len() == 1).then_some(())).await?;
        site.cost_at_rest().await?;
    }

    let before = site.cost()?;
    tokio::time::sleep(rest).await;
    let (rested, peak, began) = (site.cost()?, manager.footprint()?.peak_mib, Instant::now());
    for kind in ["Job", "Workload"] {
        site.manager().api(kind)?.list::<IgnoredAny>(&Filter::default()).await?;
    }
    let (listing, killed) = (began.elapsed(), Instant::now());
    manager.restart().await?;
    let restarting = load.time_to_start("later", job("later", 1), killed).await?;
    let restarted = site.cost_at_rest().await?;
    let sample = [site.manager().get("Job", "waiting0").await?, site.manager().workload("waiting0").await?];
    Ok(vec![
        ("Until all wait (s)", filling.as_secs_f64(), 1),
        ("API writes for each job", (filled.writes - empty.writes) as f64 / f64::from(jobs), 2),
        ("Peak memory on the manager (MiB)", peak.max(manager.footprint()?.peak_mib), 0),
        ("Peak memory of its API server (MiB)", site.manager().api_server().footprint()?.peak_mib, 0),
        ("A Job and its Workload as JSON (KiB)", serde_json::to_vec(&sample)?.len() as f64 / 1024.0, 1),
        ("A small job gets past, median (ms)", median(waits), 0),
        ("At rest: writes beside heartbeats", (rested.news - before.news) as f64, 0),
        ("At rest: own CPU (ms)", rested.own_cpu.saturating_sub(before.own_cpu).as_secs_f64() * 1000.0, 0),
        ("Listing the Jobs and Workloads (s)", listing.as_secs_f64(), 2),
        ("From kill -9 until a job starts (s)", restarting.as_secs_f64(), 2),
        ("Writes for that restart and job", (restarted.news - rested.news) as f64, 0),
    ])
}

/// Just after a restart, Kueue's webhook would leave out `managedBy`.
fn job(name: &str, gpus: u32) -> Job {
    Job::new(name, QUEUE).pods(1).gpus(gpus).with(json!({"spec": {"managedBy": MULTIKUEUE_CONTROLLER}}))
}
