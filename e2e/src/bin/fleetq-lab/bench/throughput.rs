//! `bench throughput`: single jobs for their latency, and then a burst.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, value_parser};
use fleetq_lab::{Job, Plan, Queue, RACK_LABEL};

use super::load::Load;
use super::site::{Layout, Site, system_of};
use super::table::{Figure, Table, median};
use super::{PeerArguments, System, floor};
use crate::{say, seconds_from};

pub(super) const RATE: &str = "Job life cycles a second";
pub(super) const WRITES: &str = "API writes for each job";
const QUEUES: u32 = 6;
/// These open connections and fill caches, and are not timed.
const FIRST_JOBS: usize = 3;
const SINGLE_JOBS: usize = 15;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Jobs in the burst, from 1 to 20000
    #[arg(long, default_value_t = 600, value_name = "N", value_parser = value_parser!(u32).range(1..=20_000))]
    jobs: u32,
    /// Workers of 64 nodes each, from 1 to 10
    #[arg(long, default_value_t = 3, value_name = "N", value_parser = value_parser!(u8).range(1..=10))]
    workers: u8,
    /// GPUs for each of the six queues [default: a sixth of the fleet]
    #[arg(long, value_name = "GPUS", value_parser = value_parser!(u32).range(1..))]
    quota: Option<u32>,
    /// Every job requires one rack
    #[arg(long)]
    topology: bool,
    /// Between the manager and each worker
    #[arg(long, value_name = "DURATION", value_parser = seconds_from::<0>)]
    round_trip: Option<Duration>,
    /// Also measure the fewest writes that could carry a job there and back, with no queue at all
    #[arg(long, conflicts_with = "round_trip")]
    floor: bool,
    #[command(flatten)]
    peer: PeerArguments,
}

pub(super) async fn run(plan: &Plan, arguments: &Arguments) -> Result<()> {
    let layout = Layout { workers: arguments.workers.into(), has_topology: arguments.topology, ..Layout::USUAL };
    let mut table = Table::default();
    for system in arguments.peer.systems()? {
        table.add(system.name(), measure(plan, &system, &layout, arguments).await?);
    }
    if arguments.floor {
        table.add("floor", floor::measure(layout.workers, arguments.jobs).await?);
    }
    say(format_args!("\n{table}"))
}

async fn measure(plan: &Plan, system: &System, layout: &Layout, arguments: &Arguments) -> Result<Vec<Figure>> {
    let site = Site::start(plan, system, layout).await?;
    let quota = arguments.quota.unwrap_or(layout.gpus_per_worker() * u32::from(arguments.workers) / QUEUES);
    for number in 0..QUEUES {
        site.add_queue(Queue::new(&format!("team{number}"), quota).cohort("company")).await?;
    }
    for worker in site.workers() {
        worker.link().delay(arguments.round_trip.unwrap_or_default() / 2);
    }
    let job = |name: &str, number: u32| {
        let job = Job::new(name, &format!("team{}", number % QUEUES)).pods(1);
        if layout.has_topology { job.within(RACK_LABEL) } else { job }
    };

    let (load, mut waits) = (Load::follow(&site, false)?, Vec::new());
    for count in 1..=FIRST_JOBS + SINGLE_JOBS {
        let name = format!("single{count}");
        waits.push(load.time_to_start(&name, job(&name, 0), Instant::now()).await?.as_secs_f64() * 1000.0);
        load.until_done("single", count).await?;
    }

    let (before, began) = (site.cost_at_rest().await?, Instant::now());
    load.submit((0..arguments.jobs).map(|number| job(&format!("burst{number}"), number))).await?;
    load.until_done("burst", arguments.jobs as usize).await?;
    let (took, after, jobs) = (began.elapsed(), site.cost_at_rest().await?, f64::from(arguments.jobs));
    let each = |after: Duration, before| after.saturating_sub(before).as_secs_f64() * 1000.0 / jobs;
    Ok(vec![
        (RATE, jobs / took.as_secs_f64(), 1),
        (WRITES, (after.writes - before.writes) as f64 / jobs, 1),
        ("Submit to start, median (ms)", median(waits.split_off(FIRST_JOBS)), 0),
        ("Own CPU for each job (ms)", each(after.own_cpu, before.own_cpu), 1),
        ("Control planes' CPU for each job (ms)", each(after.control_plane_cpu, before.control_plane_cpu), 0),
        ("Of that, the manager's API server (ms)", each(after.central_cpu, before.central_cpu), 0),
        ("Peak memory on the manager (MiB)", system_of(site.manager())?.footprint()?.peak_mib, 0),
        ("Peak memory on a worker (MiB)", system_of(site.worker(0))?.footprint()?.peak_mib, 0),
    ])
}
