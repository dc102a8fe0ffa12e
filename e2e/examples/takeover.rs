//! How long admissions pause when the leading manager dies or is stopped, on real control planes.
//!
//! `cargo run --example takeover`

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fleetq_client::{Change, Filter};
use fleetq_lab::{Fleet, Job, PATIENCE, Plan, Queue, SYSTEM_NAMESPACE, Tenant, eventually, is_true};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};

const WAITING_JOBS: usize = 1000;
const ROUNDS: usize = 3;
/// For a restarted standby to fill its cache.
const WARM_UP: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
enum End {
    Kill,
    Terminate,
}

#[tokio::main]
async fn main() -> Result<()> {
    let fleet = Fleet::start(Plan::manager().workers(1, &[]).replicas(2)).await?;
    let t = fleet.tenant().await?;
    t.nodes(&[4]).await?;
    t.queue(Queue::new("q", 32)).await?;
    t.queue(Queue::new("full", 0)).await?;
    report(&t, "default", End::Kill).await?;
    report(&t, "default", End::Terminate).await?;

    let short = json!({"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "500ms"});
    t.manager().reconfigure(json!({"leaderElection": short})).await?;
    report(&t, "short", End::Kill).await?;

    let submit = |index| t.create(Job::new(&format!("waiting-{index}"), "full").gpus(1));
    stream::iter(0..WAITING_JOBS).map(submit).buffer_unordered(8).map_ok(drop).try_collect::<()>().await?;
    let writes = async || {
        let before = fleet.writes()?.len();
        tokio::time::sleep(WARM_UP).await;
        Ok(fleet.writes()?.len() - before)
    };
    eventually("the manager has caught up", writes, |writes| *writes == 0).await?;
    report(&t, &format!("short-with-{WAITING_JOBS}-waiting"), End::Kill).await
}

async fn report(t: &Tenant<'_>, case: &str, end: End) -> Result<()> {
    let mut pauses = Vec::new();
    for round in 0..ROUNDS {
        let job = format!("{case}-{end:?}-{round}").to_lowercase();
        pauses.push(tokio::time::timeout(PATIENCE, pause(t, &job, end)).await.context("no job is admitted")??);
    }
    println!("{case}, {end:?}: {pauses:.2?}");
    Ok(())
}

/// From the signal until a job that is submitted after it is admitted.
async fn pause(t: &Tenant<'_>, job: &str, end: End) -> Result<Duration> {
    tokio::time::sleep(WARM_UP).await;
    let leader = t.manager().leader().await?;
    let mut workloads = t.api("Workload")?.watch::<Value>(Filter::default());
    while workloads.next().await != Change::Listed {}
    // The worst moment is just after a renewal.
    let mut leases = t.client().api::<Lease>(Some(SYSTEM_NAMESPACE)).watch::<Value>(Filter::default());
    while leases.next().await != Change::Listed {}
    leases.next().await;

    let start = Instant::now();
    match end {
        End::Kill => leader.kill(),
        End::Terminate => _ = leader.terminate().await?,
    }
    eventually("the standby answers", async || t.create(Job::new(job, "q").gpus(1)).await, |_| true).await?;
    let is_admitted = |it: &Value| it["metadata"]["ownerReferences"][0]["name"] == job && is_true(it, "Admitted");
    while !matches!(workloads.next().await, Change::Applied(workload) if is_admitted(&workload)) {}
    let pause = start.elapsed();
    leader.start().await?;
    Ok(pause)
}
