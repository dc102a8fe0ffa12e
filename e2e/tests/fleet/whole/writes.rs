//! What a job costs the API servers, and that a fleet at rest costs them only heartbeats.

use std::time::Duration;

use anyhow::Result;
use fleetq_lab::{Job, Queue, Request, Tenant, eventually};

use super::{start, submit_pending, text, wait_clean, wait_counts};
use crate::harness::{exclusive, standard};

/// Longer than a heartbeat and than the pause between two reports on a queue.
const REST: Duration = Duration::from_secs(5);

/// A starting manager asks who it is and tries out its webhooks, and neither stores anything.
fn stored_writes(t: &Tenant<'_>) -> Result<Vec<Request>> {
    Ok(t.fleet()
        .writes()?
        .into_iter()
        .filter(|write| !write.is_dry_run && write.resource != "selfsubjectreviews")
        .collect())
}

async fn assert_at_rest(t: &Tenant<'_>, before: &[Request]) -> Result<()> {
    tokio::time::sleep(REST).await;
    let mut news = stored_writes(t)?;
    for old in before {
        news.remove(news.iter().position(|write| write == old).expect("audit logs only grow"));
    }
    assert_eq!(news, []);
    Ok(())
}

#[test]
fn a_plain_job_costs_at_most_fifteen_writes() {
    exclusive(standard(), async |t| {
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        let job = t.create(Job::new("train", "q").seconds(0)).await?;
        t.wait_true("Job", "train", "Complete").await?;
        t.wait_workload("train", |workload| workload["metadata"]["finalizers"].is_null()).await?;
        wait_clean(t, t.worker(0)).await?;
        wait_counts(t, "q", 0, 0).await?;

        let mut writes = t.fleet().writes()?;
        writes
            .retain(|write| write.namespace == t.namespace() || write.name.starts_with(text(&job["metadata"]["uid"])));
        writes.retain(|write| write.resource != "localqueues/status" && (write.resource != "pods" || write.is_dry_run));
        // How often a running job's status is passed on depends on timing. Its start and its result always are.
        let beyond = |resource: &str, always: usize| {
            writes.iter().filter(|write| write.resource == resource).count().saturating_sub(always)
        };
        let mirroring = beyond("assignments/status", 2) + beyond("jobs/status", 1);
        assert!(writes.len() - mirroring <= 15, "{writes:#?}");
        Ok(())
    });
}

#[test]
fn at_rest_only_heartbeats_are_written_even_across_restarts() {
    exclusive(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("done", "q").seconds(0)).await?;
        t.create(Job::new("kept", "q").seconds(0).fails_with(1)).await?;
        t.wait_true("Job", "done", "Complete").await?;
        t.wait_true("Job", "kept", "Failed").await?;
        t.create(Job::new("troubled", "q").waiting("ImagePullBackOff")).await?;
        t.wait_event("troubled", "ImagePullBackOff").await?;
        t.create(Job::new("classless", "q").priority(&t.name("absent"))).await?;
        t.wait_event("classless", "does not exist").await?;
        start(t, Job::new("running", "q").gpus(6)).await?;
        submit_pending(t, Job::new("waiting", "q").gpus(8), "Not now").await?;
        submit_pending(t, Job::new("huge", "q").gpus(9), "Never fits").await?;
        submit_pending(t, Job::new("lost", "nowhere"), "does not exist").await?;
        t.wait("Job", "running", |job| job["status"]["ready"] == 1).await?;
        wait_counts(t, "q", 2, 2).await?;

        let pause = async || {
            let before = stored_writes(t)?.len();
            tokio::time::sleep(REST).await;
            Ok(stored_writes(t)?.len() - before)
        };
        eventually("writes have ceased", pause, |&count| count == 0).await?;
        let settled = stored_writes(t)?;
        for cluster in t.fleet().clusters() {
            cluster.fleetq().restart().await?;
        }
        tokio::time::sleep(REST).await;
        assert_at_rest(t, &settled).await?;
        assert_eq!((t.running("running").len(), t.all_runs().len()), (1, 3));
        Ok(())
    });
}
