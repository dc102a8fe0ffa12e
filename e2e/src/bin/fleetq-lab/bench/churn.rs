//! `bench churn`: jobs come, finish and are deleted at a steady rate.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, value_parser};
use fleetq_client::Filter;
use fleetq_lab::{Cluster, Job, Plan, Queue};
use futures::future::try_join_all;
use serde::de::IgnoredAny;
use tokio::time::MissedTickBehavior;

use super::System;
use super::load::Load;
use super::site::{Layout, Site, system_of};
use crate::say;

const QUEUES: u32 = 6;
/// So little that some of each second's jobs must wait.
const QUOTA: u32 = 1;
const SAMPLES: u32 = 10;
/// All the kinds of which fleetq creates objects, but for Events.
const ON_THE_MANAGER: [&str; 5] = ["Job", "Workload", "UsageReport", "Lease", "Secret"];
const ON_A_WORKER: [&str; 5] = ["Job", "Assignment", "CapacitySlice", "Heartbeat", "Lease"];

#[derive(Args)]
pub(crate) struct Arguments {
    /// How long to go on, from 10s to 1h
    #[arg(long = "for", default_value = "1h", value_name = "DURATION", value_parser = crate::seconds_from::<10>)]
    duration: Duration,
    /// New jobs a second, from 1 to 100
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = value_parser!(u32).range(1..=100))]
    rate: u32,
}

pub(super) async fn run(plan: &Plan, &Arguments { duration, rate }: &Arguments) -> Result<()> {
    let site = Site::start(plan, &System::Fleetq, &Layout::USUAL).await?;
    for number in 0..QUEUES {
        site.add_queue(Queue::new(&format!("team{number}"), QUOTA).cohort("company")).await?;
    }
    let (load, began, mut submitted) = (Load::follow(&site, false)?, Instant::now(), 0);
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    say("\n Seconds    Jobs  Manager (MiB)  Shims (MiB)  Objects  Events")?;
    for sample in 1..=SAMPLES {
        while began.elapsed() < duration * sample / SAMPLES {
            let job = |number: u32| Job::new(&format!("job{number}"), &format!("team{}", number % QUEUES)).pods(1);
            load.submit((submitted..submitted + rate).map(job)).await?;
            submitted += rate;
            seconds.tick().await;
            try_join_all(load.take_complete().iter().map(|name| site.manager().delete("Job", name))).await?;
        }
        let (mut objects, mut shims) = (count(site.manager(), &ON_THE_MANAGER).await?, 0.0);
        for worker in site.workers() {
            objects += count(worker, &ON_A_WORKER).await?;
            shims += system_of(worker)?.footprint()?.resident_mib;
        }
        let (manager, events) =
            (system_of(site.manager())?.footprint()?.resident_mib, count(site.manager(), &["Event"]).await?);
        let elapsed = began.elapsed().as_secs();
        say(format_args!("{elapsed:>8}{submitted:>8}{manager:>15.1}{shims:>13.1}{objects:>9}{events:>8}"))?;
    }
    say("\nEach job leaves one Event, which the API server deletes after its --event-ttl, by default an hour.")
}

async fn count(cluster: &Cluster, kinds: &[&str]) -> Result<usize> {
    let mut objects = 0;
    for kind in kinds {
        objects +=
            cluster.api_across_namespaces(kind)?.metadata_only().list::<IgnoredAny>(&Filter::default()).await?.len();
    }
    Ok(objects)
}
