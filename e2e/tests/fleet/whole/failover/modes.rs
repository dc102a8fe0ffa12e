//! What becomes of jobs in the modes Requeue and Never when their worker is cut off, and how a job chooses its mode.

use std::time::{Duration, Instant};

use anyhow::Result;
use fleetq_crds::fleet::{CLUSTER_ANNOTATION, FAILOVER_ANNOTATION};
use fleetq_lab::{Job, Queue, Run, Tenant, is_true};
use serde_json::{Value, json};

use super::{LOST, TIMEOUT, assert_untouched, in_mode, prepare, start_all, wait_active, wait_moved};
use crate::harness::{exclusive, shared, standard};
use crate::whole::{A_WHILE, complete, config_map, evictions, only_on, reading, set_policy, start, submit_pending};
use crate::whole::{wait_assignment, wait_clean, wait_usage};

/// Starts a job of four pods, of which one then succeeds and two fail. Returns the last.
async fn start_with_a_past(t: &Tenant<'_>, name: &str) -> Result<Run> {
    t.create(Job::new(name, "q").pods(4)).await?;
    let mut runs = t.wait_running(name, 4).await?;
    for (run, exit_code) in runs.iter().zip([0, 1, 1]) {
        t.fleet().end(run, exit_code);
    }
    t.wait("Job", name, |job| job["status"]["succeeded"] == 1 && job["status"]["failed"] == 2).await?;
    Ok(runs.remove(3))
}

#[test]
fn through_one_cut_jobs_move_if_they_may_and_can_are_adopted_if_not_and_any_success_counts() {
    exclusive(standard(), async |t| {
        let (far, near) = (t.worker(0), t.worker(1));
        prepare(t).await?;
        t.on(far).create(config_map("data")).await?;
        let job = |name| Job::new(name, "q");
        let [plain, failing, succeeding, never, bound, refused, finishing] = &start_all(
            t,
            [
                job("plain"),
                job("failing").fails_with(1),
                job("succeeding"),
                in_mode("Never", job("never")),
                only_on(far, job("bound")),
                reading("data", job("refused")),
                only_on(far, job("finishing")),
            ],
        )
        .await?;
        let counted = &start_with_a_past(t, "counted").await?;
        t.nodes_on(near, &[2]).await?;

        let cut = Instant::now();
        far.link().cut();
        t.end("failing", 1);
        t.end("succeeding", 0);
        t.end("finishing", 0);
        t.fleet().end(counted, 1);
        let mut copies = Vec::new();
        for first in [plain, failing, counted, succeeding] {
            copies.push(wait_moved(t, first, near).await?);
            assert!(t.wait_event(&first.job, &format!("{LOST}: ")).await?.contains(far.name()));
            assert_eq!(evictions(&t.workload(&first.job).await?, LOST), 1);
        }
        // The clock starts at the last answer, which is a little before the cut.
        assert!(copies.iter().all(|copy| copy.start > cut + TIMEOUT / 2), "{copies:#?}");
        assert_eq!(t.running("plain").len(), 2);
        assert!(t.wait_event("refused", "Refused: ").await?.contains("ConfigMap"));
        assert_untouched(t, A_WHILE, &[never, bound, refused]).await?;
        wait_usage(t, 0, 8, "11").await?;

        far.link().heal();
        wait_active(t, far).await?;
        for (first, runs) in [(succeeding, 2), (finishing, 1)] {
            t.wait_true("Job", &first.job, "Complete").await?;
            assert_eq!((t.running(&first.job).len(), t.runs(&first.job).len()), (0, runs));
        }
        assert_eq!(t.wait_running("plain", 1).await?[0].pod_uid, copies[0].pod_uid);
        assert_untouched(t, A_WHILE, &[never, bound, refused]).await?;
        for adopted in [never, bound, refused] {
            complete(t, &adopted.job).await?;
        }
        wait_clean(t, far).await?;

        for copy in &copies[..2] {
            let job = complete(t, &copy.job).await?;
            assert_eq!(job["metadata"]["annotations"][CLUSTER_ANNOTATION], near.name());
            assert_eq!((&job["status"]["failed"], t.runs(&copy.job).len()), (&Value::Null, 2));
        }
        t.wait_running("counted", 4).await?;
        let status = complete(t, "counted").await?["status"].take();
        assert_eq!((&status["succeeded"], &status["failed"]), (&json!(4), &json!(2)), "{status:#}");
        let events = t.events("counted").await?;
        assert!(events.iter().all(|event| !event.starts_with("WriteRefused")), "{events:?}");
        wait_clean(t, near).await?;
        wait_usage(t, 0, 0, "0").await.map(drop)
    });
}

#[test]
fn a_job_that_a_slow_worker_stops_for_its_own_work_is_not_admitted_until_another_has_room() {
    exclusive(standard(), async |t| {
        let (slow, other) = (t.worker(0), t.worker(1));
        let node = t.nodes_on(slow, &[1]).await?.remove(0);
        t.queue(Queue::new("q", 16)).await?;
        let [first] = start_all(t, [Job::new("train", "q").gpus(8)]).await?;
        t.nodes_on(other, &[1]).await?;
        start(t, Job::new("filler", "q").gpus(8)).await?;

        slow.link().delay(Duration::from_millis(200));
        t.on(slow).create(Job::unqueued("local").gpus(8).pod_spec(json!({"nodeName": node}))).await?;
        t.wait_running("local", 1).await?;
        t.on(slow).patch("Job", "train", json!({"spec": {"suspend": true}})).await?;
        let waits = |workload: &Value| !is_true(workload, "Admitted") && workload["status"]["clusterName"].is_null();
        t.wait_workload("train", waits).await?;
        wait_usage(t, 1, 1, "8").await?;

        complete(t, "filler").await?;
        wait_moved(t, &first, other).await?;
        assert_eq!(t.runs("train").len(), 2);
        Ok(())
    });
}

#[test]
fn a_job_has_its_queues_mode_or_chooses_one_that_the_queue_allows() {
    shared(standard(), async |t| {
        let worker = t.worker(0);
        set_policy(t, "q", json!({"failover": "Never"})).await?;
        t.nodes_on(worker, &[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        let error = t.create(in_mode("fence", Job::new("misspelt", "q"))).await.unwrap_err();
        let error = format!("{error:#}");
        assert!(error.contains(FAILOVER_ANNOTATION) && error.contains("write Requeue, Fenced or Never"), "{error}");

        let reason = submit_pending(t, in_mode("Requeue", Job::new("choosy", "q")), FAILOVER_ANNOTATION).await?;
        assert!(reason.contains("Never") && reason.contains("Fenced"), "{reason}");
        t.patch("Job", "choosy", json!({"metadata": {"annotations": {FAILOVER_ANNOTATION: "Fenced"}}})).await?;
        t.create(Job::new("plain", "q")).await?;
        for (job, mode) in [("choosy", "Fenced"), ("plain", "Never")] {
            t.wait_running(job, 1).await?;
            assert_eq!(wait_assignment(t, worker, job, |_| true).await?["spec"]["failover"], mode);
        }
        Ok(())
    });
}
