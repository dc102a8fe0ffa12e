//! `bench isolation`: bursts for two workers, while the third is healthy, hangs or answers 429.

use std::time::Instant;

use anyhow::Result;
use clap::{Args, value_parser};
use fleetq_lab::{Cluster, Job, Plan, Queue, REGION_LABEL, User};
use serde_json::json;

use super::System;
use super::load::Load;
use super::site::{Layout, Site};
use super::table::{Table, median};
use crate::say;

const QUEUE: &str = "team";
const THROTTLE: &str = "bench-throttle";

#[derive(Args)]
pub(crate) struct Arguments {
    /// Jobs in each burst, from 10 to 5000. The third worker gets a third as many
    #[arg(long, default_value_t = 300, value_name = "N", value_parser = value_parser!(u32).range(10..=5000))]
    jobs: u32,
    /// Bursts under each condition, from 1 to 99
    #[arg(long, default_value_t = 3, value_name = "N", value_parser = value_parser!(u8).range(1..=99))]
    rounds: u8,
}

#[derive(Clone, Copy)]
enum Condition {
    Healthy,
    Hanging,
    Throttled,
}

impl Condition {
    const ALL: [(Self, &str); 3] = [(Self::Healthy, "healthy"), (Self::Hanging, "hangs"), (Self::Throttled, "429")];

    async fn begin(self, worker: &Cluster) -> Result<()> {
        match self {
            Self::Healthy => {}
            Self::Hanging => worker.link().cut(),
            Self::Throttled => throttle(worker).await?,
        }
        Ok(())
    }
}

pub(super) async fn run(plan: &Plan, &Arguments { jobs, rounds }: &Arguments) -> Result<()> {
    let site = Site::start(plan, &System::Fleetq, &Layout::USUAL).await?;
    site.add_queue(Queue::new(QUEUE, 3 * Layout::USUAL.gpus_per_worker())).await?;
    let (load, third) = (Load::follow(&site, false)?, site.worker(2));
    let burst = |prefix: &str, count: u32, relation: &str| {
        let (prefix, selector) = (prefix.to_owned(), format!("{REGION_LABEL}{relation}{}", third.name()));
        (0..count).map(move |number| Job::new(&format!("{prefix}{number}"), QUEUE).pods(1).cluster_selector(&selector))
    };
    let refusals = || anyhow::Ok(third.requests()?.iter().filter(|request| request.code == 429).count());
    let mut findings: [(Vec<f64>, usize); 3] = Default::default();
    // The conditions take turns, so that a drift of the machine's speed falls on all alike.
    for (round, at) in (0..rounds).flat_map(|round| (0..Condition::ALL.len()).map(move |at| (round, at))) {
        let (theirs, others) = (format!("third-{round}-{at}-"), format!("others-{round}-{at}-"));
        let refused_before = refusals()?;
        Condition::ALL[at].0.begin(third).await?;
        let began = Instant::now();
        load.submit(burst(&theirs, jobs / 3, "=").chain(burst(&others, jobs, "!="))).await?;
        load.until_done(&others, jobs as usize).await?;
        findings[at].0.push(f64::from(jobs) / began.elapsed().as_secs_f64());
        findings[at].1 += refusals()? - refused_before;
        third.link().heal();
        third.delete("FlowSchema", THROTTLE).await?;
        load.until_done(&theirs, jobs as usize / 3).await?;
    }
    let mut table = Table::default();
    for ((_, name), (rates, refused)) in Condition::ALL.into_iter().zip(findings) {
        let slowest = rates.iter().copied().fold(f64::INFINITY, f64::min);
        let figures = vec![
            ("The others' jobs a second, median", median(rates), 1),
            ("The same in the slowest burst", slowest, 1),
            ("Requests that got 429", refused as f64, 0),
        ];
        table.add(name, figures);
    }
    say(format_args!("\nThe third worker:\n{table}"))
}

/// Gives the manager a priority level without a share, so that the API server refuses what it cannot serve at once.
async fn throttle(worker: &Cluster) -> Result<()> {
    let limited =
        json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let everything = json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "clusterScope": true});
    let rule = json!({"subjects": [{"kind": "User", "user": {"name": User::Dispatcher.name()}}], "resourceRules": [everything]});
    let schema = json!({"matchingPrecedence": 100, "priorityLevelConfiguration": {"name": THROTTLE}, "rules": [rule]});
    for (kind, spec) in
        [("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limited})), ("FlowSchema", schema)]
    {
        worker.apply(json!({"kind": kind, "metadata": {"name": THROTTLE}, "spec": spec})).await?;
    }
    Ok(())
}
