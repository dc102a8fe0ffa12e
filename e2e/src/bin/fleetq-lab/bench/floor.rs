//! What the API servers allow: no queue, no webhook and no watch, only the writes that any such system must make.

use std::time::{Duration, Instant};

use anyhow::Result;
use fleetq_lab::{Fleet, Job, Objects, Plan, kueue_object};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::load::success;
use super::table::Figure;
use super::throughput::{RATE, WRITES};

const CLIENTS: usize = 16;
/// Of the nine below, the first stands for the user and one for the worker's Job controller.
const OWN_WRITES: f64 = 7.0;
/// The API servers are busy for a moment after their start.
const CALMING: Duration = Duration::from_secs(5);

pub(super) async fn measure(workers: usize, jobs: u32) -> Result<Vec<Figure>> {
    crate::say(format_args!("Starting {} control planes with no queue...", workers + 1))?;
    let fleet = Fleet::start(Plan::bare().workers(workers, &[]).for_measuring()).await?;
    tokio::time::sleep(CALMING).await;
    let began = Instant::now();
    let trips = (0..jobs).zip(fleet.workers().iter().cycle());
    let trips = futures::stream::iter(trips).map(|(number, worker)| round_trip(fleet.manager(), worker, number));
    trips.buffer_unordered(CLIENTS).try_collect::<()>().await?;
    Ok(vec![(RATE, f64::from(jobs) / began.elapsed().as_secs_f64(), 1), (WRITES, OWN_WRITES, 1)])
}

async fn round_trip(manager: &Objects, worker: &Objects, number: u32) -> Result<()> {
    let name = &format!("burst{number}");
    let job = Value::from(Job::new(name, "team").pods(1));
    let pod_set = json!({"name": "main", "count": 1, "template": job["spec"]["template"]});
    let reached = |stage: &str| {
        let when = "2026-01-01T00:00:00Z";
        json!({"conditions": [{"type": stage, "reason": stage, "status": "True", "message": "", "lastTransitionTime": when}]})
    };
    manager.create(job.clone()).await?;
    manager.create(kueue_object("Workload", name, json!({"queueName": "team", "podSets": [pod_set]}))).await?;
    manager.patch_status("Workload", name, reached("Admitted")).await?;
    manager.patch("Job", name, json!({"metadata": {"annotations": {"started": "true"}}})).await?;
    worker.create(job).await?;
    for cluster in [worker, manager] {
        cluster.patch_status("Job", name, success()["status"].take()).await?;
    }
    manager.patch_status("Workload", name, reached("Finished")).await?;
    worker.delete("Job", name).await
}
