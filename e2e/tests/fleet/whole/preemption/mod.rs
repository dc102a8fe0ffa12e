//! Jobs that take the place of others, and what keeps that from starving anybody.

mod checkpoints;
mod claims;
mod cohorts;
mod fair_sharing;
mod priority;
mod starvation;

use anyhow::Result;
use fleetq_lab::{Job, Tenant};
use serde_json::Value;

use super::{assert_steady, name_of, set_policy, stopped, submit_pending, wait_assignment};

/// Submits a job that must wait, and watches that no pod is stopped for it.
async fn submit_harmless(t: &Tenant<'_>, job: Job, reason: &str) -> Result<String> {
    let before = stopped(t);
    let reason = submit_pending(t, job, reason).await?;
    assert_steady(t).await?;
    assert_eq!(stopped(t), before);
    Ok(reason)
}

fn is_held(assignment: &Value) -> bool {
    assignment["spec"]["desired"] == "Hold" && assignment["status"]["phase"] == "Accepted"
}

/// Submits jobs of one pod together, and waits until they all run.
async fn start_all(t: &Tenant<'_>, jobs: impl IntoIterator<Item = Job>) -> Result<()> {
    for job in futures::future::try_join_all(jobs.into_iter().map(|job| t.create(job))).await? {
        t.wait_running(name_of(&job), 1).await?;
    }
    Ok(())
}
