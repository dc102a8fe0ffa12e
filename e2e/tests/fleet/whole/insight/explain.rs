//! `kubectl fleetq explain`, for each ordinary mistake.

use anyhow::Result;
use fleetq_lab::{GPU, Job, Queue, RACK_LABEL, Tenant, eventually, kueue_object};
use serde_json::json;

use super::super::{attempt, complete, low_and_high, name_of, only_on, preempting, reading, start, wait_rerun};
use super::wait_printed;
use crate::harness::{shared, standard};
use crate::plugin::fleetq;

/// Waits until one paragraph has that title, a cause with those words and a mend with those.
async fn assert_told(t: &Tenant<'_>, job: &str, [title, cause, mend]: [&str; 3]) -> Result<()> {
    let words = format!("explain {job}");
    let fits = |paragraph: &str| {
        let lines: Vec<&str> = paragraph.lines().collect();
        matches!(lines[..], [first, second, third] if first.starts_with(title) && second.contains(cause) && third.contains(mend))
    };
    let printed = async || fleetq(t, &words).await?.cleanly();
    let what = format!("{job} is told {title:?}, {cause:?} and {mend:?}");
    eventually(&what, printed, |out| out.split("\n\n").any(fits)).await.map(drop)
}

#[test]
fn a_mistake_in_a_job_gets_its_cause_and_its_mend() {
    shared(standard(), async |t| {
        t.topology().await?;
        t.nodes(&[1]).await?;
        t.queue(Queue::new("research", 32)).await?;
        t.create(Job::new("typo", "reserch")).await?;
        t.create(Job::new("wide", "research").gpus(16)).await?;
        t.create(Job::new("level", "research").within("lab.fleetq.dev/rak")).await?;

        assert_told(t, "typo -n ~", ["Everywhere (waiting will not help)", "reserch", "research"]).await?;
        assert_told(t, "job/wide -n ~", ["On worker2 (waiting will not help)", "16 nvidia.com/gpu", "pod"]).await?;
        assert_told(t, "level -n ~", ["Everywhere (waiting will not help)", "lab.fleetq.dev/rak", RACK_LABEL]).await?;
        fleetq(t, "explain tpyo -n ~").await?.assert_fails(1, "the nearest names are: typo");
        Ok(())
    });
}

#[test]
fn what_the_workers_lack_or_forbid_is_told_for_each_of_them() {
    shared(standard(), async |t| {
        let (class, lonely) = (t.name("urgent"), t.in_namespace(&t.name("lonely")));
        t.nodes(&[2]).await?;
        t.queue(Queue::new("q", 64)).await?;
        t.create(json!({"kind": "PriorityClass", "metadata": {"name": class}, "value": 5})).await?;
        t.create(json!({"kind": "Namespace", "metadata": {"name": lonely.namespace()}})).await?;
        lonely.create(kueue_object("LocalQueue", "q", json!({"clusterQueue": t.name("q")}))).await?;
        let (first, second) = (t.on(t.worker(0)), t.on(t.worker(1)));
        let hard = json!({"hard": {format!("requests.{GPU}"): "4"}});
        first.create(json!({"kind": "ResourceQuota", "metadata": {"name": "tight"}, "spec": hard})).await?;
        first.wait("ResourceQuota", "tight", |quota| quota["status"]["used"].is_object()).await?;
        let limits = json!({"limits": [{"type": "Pod", "max": {GPU: "4"}}]});
        second.create(json!({"kind": "LimitRange", "metadata": {"name": "small"}, "spec": limits})).await?;

        lonely.create(Job::new("homeless", "q")).await?;
        t.create(reading("dataset", Job::new("reader", "q"))).await?;
        t.create(Job::new("classy", "q").pod_spec(json!({"priorityClassName": class}))).await?;
        t.create(Job::new("large", "q").gpus(8)).await?;
        for worker in ["On worker1", "On worker2"] {
            assert_told(t, "homeless -n @lonely", [worker, lonely.namespace(), "create it"]).await?;
            assert_told(t, "reader -n ~", [worker, "ConfigMap", "create it"]).await?;
            assert_told(t, "classy -n ~", [worker, &class, "PriorityClass"]).await?;
        }
        assert_told(t, "large -n ~", ["On worker1", "ResourceQuota", "raise it"]).await?;
        assert_told(t, "large -n ~", ["On worker2", "maximum nvidia.com/gpu usage per Pod", "LimitRange"]).await?;

        lonely.delete("Job", "homeless").await?;
        lonely.delete("LocalQueue", "q").await?;
        t.delete("PriorityClass", &class).await
    });
}

#[test]
fn used_up_quota_is_told_from_fragmentation() {
    shared(standard(), async |t| {
        t.nodes_on(t.worker(0), &[2]).await?;
        t.queue(Queue::new("q", 10)).await?;
        t.queue(Queue::new("other", 8)).await?;
        t.create(Job::new("halves", "q").pods(2).gpus(5)).await?;
        t.wait_running("halves", 2).await?;
        t.create(Job::new("over", "q")).await?;
        t.create(Job::new("whole", "other").gpus(6)).await?;

        assert_told(t, "over -n ~", ["Everywhere (for now)", "insufficient unused quota", "wait for other jobs"])
            .await?;
        wait_printed(t, "explain over -n ~", &["number 1 of 1", "With room for it now: worker1"]).await?;
        assert_told(t, "whole -n ~", ["On worker1 (for now)", "fragmentation: 6 nvidia.com/gpu", "smaller pods"]).await
    });
}

#[test]
fn a_job_that_runs_shows_where_and_how_its_earlier_attempts_ended() {
    shared(standard(), async |t| {
        let (low, high) = low_and_high(t).await?;
        t.nodes(&[1]).await?;
        t.queue(preempting(Queue::new("q", 8))).await?;
        let job = |name| only_on(t.worker(1), Job::new(name, "q").gpus(8));
        let first = start(t, job("victim").priority(&low)).await?;
        t.wait_true("Workload", name_of(&t.workload("victim").await?), "Admitted").await?;
        start(t, job("urgent").priority(&high)).await?;
        complete(t, "urgent").await?;
        wait_rerun(t, &first).await?;

        let earlier = format!("\n{} worker2 ", attempt(&first));
        let parts = ["victim is Running on worker2, with 8 GPUs", "Earlier attempts", &earlier, " Preempted "];
        wait_printed(t, "explain victim -n ~", &parts).await.map(drop)
    });
}
