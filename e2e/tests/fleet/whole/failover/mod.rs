//! Losing a worker, a shim or the manager, and draining a worker. Timeouts are long, so jobs share each fault.

mod drains;
mod fenced;
mod losses;
mod modes;
mod outages;

use std::time::Duration;

use anyhow::Result;
use fleetq_crds::fleet::FAILOVER_ANNOTATION;
use fleetq_lab::{Cluster, Job, Queue, Run, Tenant, condition, consistently, eventually, is_true};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{attempt, name_of, set_policy};

/// The shortest `workerLostTimeout` that there is.
const TIMEOUT: Duration = Duration::from_secs(5);
const LOST: &str = "WorkerLost";

/// Gives the manager the short timeout, the first worker two nodes, and the tenant a queue `q` that allows every mode.
async fn prepare(t: &Tenant<'_>) -> Result<()> {
    let timeout = format!("{}s", TIMEOUT.as_secs());
    t.manager().reconfigure(json!({"multiKueue": {"workerLostTimeout": timeout}})).await?;
    set_policy(t, "q", json!({"allowedFailover": ["Requeue", "Fenced", "Never"], "maxTerminationGrace": "1s"})).await?;
    t.nodes_on(t.worker(0), &[2]).await?;
    t.queue(Queue::new("q", 16)).await
}

fn in_mode(mode: &str, job: Job) -> Job {
    job.annotation(FAILOVER_ANNOTATION, mode)
}

/// Submits jobs of one pod together, and waits until the manager shows that each runs.
async fn start_all<const N: usize>(t: &Tenant<'_>, jobs: [Job; N]) -> Result<[Run; N]> {
    let mut runs = Vec::new();
    for job in try_join_all(jobs.map(|job| t.create(job))).await? {
        runs.extend(t.wait_running(name_of(&job), 1).await?);
        t.wait("Job", name_of(&job), |job| job["status"]["ready"] == 1).await?;
    }
    Ok(runs.try_into().expect("one run for each job"))
}

/// Waits until a later attempt than `earlier` runs on this worker, whether or not that one still does.
async fn wait_moved(t: &Tenant<'_>, earlier: &Run, worker: &Cluster) -> Result<Run> {
    let is_new = |run: &Run| run.cluster == worker.name() && attempt(run) > attempt(earlier);
    let what = format!("{} runs again on {}", earlier.job, worker.name());
    match eventually(&what, async || Ok(t.running(&earlier.job).into_iter().find(is_new)), Option::is_some).await {
        Ok(run) => Ok(run.expect("it was waited for")),
        Err(error) => anyhow::bail!("{error}\nIts Workload's status: {:#}", t.workload(&earlier.job).await?["status"]),
    }
}

/// Watches for this long that each of these is still its job's first and only run, and then that none was evicted.
async fn assert_untouched(t: &Tenant<'_>, period: Duration, firsts: &[&Run]) -> Result<()> {
    let runs = async || Ok(firsts.iter().flat_map(|first| t.runs(&first.job)).collect());
    let are_untouched = |runs: &Vec<Run>| runs.len() == firsts.len() && runs.iter().all(Run::is_running);
    consistently(period, "the jobs keep their pods", runs, are_untouched).await?;
    for first in firsts {
        let workload = t.workload(&first.job).await?;
        assert!(is_true(&workload, "Admitted") && condition(&workload, "Evicted").is_null(), "{workload:#}");
        assert_eq!(workload["status"]["clusterName"], first.cluster);
    }
    Ok(())
}

async fn wait_active(t: &Tenant<'_>, worker: &Cluster) -> Result<Value> {
    t.wait_true("MultiKueueCluster", worker.name(), "Active").await
}

async fn wait_unusable(t: &Tenant<'_>, worker: &Cluster, reason: &str) -> Result<Value> {
    super::wait_inactive(t, "MultiKueueCluster", worker.name(), reason, "").await
}
