//! Taking a worker out of service.

use anyhow::Result;
use fleetq_crds::fleet::CHECKPOINT_REQUESTED_ANNOTATION;
use fleetq_lab::{Cluster, FLEET_CONFIG, Job, Queue, Run, Tenant, is_true};
use serde_json::{Value, json};

use super::{assert_untouched, start_all, wait_moved};
use crate::harness::{exclusive, standard};
use crate::whole::{A_WHILE, complete, evictions, only_on, set_policy, slow_to_stop, spec, start, submit_pending};
use crate::whole::{wait_clean, wait_evicted, wait_pending};

const DRAINED: &str = "WorkerDrained";

async fn set_stop_policy(t: &Tenant<'_>, worker: &Cluster, policy: &str) -> Result<Value> {
    t.apply(json!({"kind": "WorkerPolicy", "metadata": {"name": worker.name()}, "spec": {"stopPolicy": policy}})).await
}

async fn wait_drained(t: &Tenant<'_>, worker: &Cluster, is_drained: bool) -> Result<Value> {
    t.wait("MultiKueueCluster", worker.name(), |cluster| is_true(cluster, "Drained") == is_drained).await
}

async fn wait_asked_to_save(t: &Tenant<'_>, worker: &Cluster, run: &Run) -> Result<Value> {
    let is_asked = |pod: &Value| pod["metadata"]["annotations"][CHECKPOINT_REQUESTED_ANNOTATION].is_string();
    t.on(worker).wait("Pod", &run.pod_name, is_asked).await
}

#[test]
fn a_held_worker_gets_no_new_job_and_a_drained_one_gives_up_its_jobs_once_they_have_saved() {
    exclusive(standard(), async |t| {
        let (worker, other) = (t.worker(0), t.worker(1));
        set_policy(t, "q", json!({"preemption": {"checkpointWait": "1h"}})).await?;
        t.nodes_on(worker, &[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        let job = |name| Job::new(name, "q").checkpoint_interval("30m");
        let [free, bound] = &start_all(t, [job("free"), slow_to_stop(only_on(worker, job("bound")))]).await?;
        t.nodes_on(other, &[1]).await?;

        set_stop_policy(t, worker, "Hold").await?;
        // Nothing else shows that the manager has seen the policy.
        submit_pending(t, only_on(worker, job("probe").gpus(7)), "stopPolicy").await?;
        t.delete("Job", "probe").await?;
        submit_pending(t, only_on(worker, job("held")), "stopPolicy").await?;
        assert_eq!(start(t, job("new")).await?.cluster, other.name());
        assert_untouched(t, A_WHILE, &[free, bound]).await?;

        set_stop_policy(t, worker, "HoldAndDrain").await?;
        for run in [free, bound] {
            wait_asked_to_save(t, worker, run).await?;
        }
        assert_untouched(t, A_WHILE, &[free, bound]).await?;
        t.save("free");
        t.save("bound");
        wait_moved(t, free, other).await?;
        wait_evicted(t, "bound", DRAINED).await?;
        assert!(!is_true(&t.get("MultiKueueCluster", worker.name()).await?, "Drained"), "a pod is still stopping");
        t.end("bound", 143);
        wait_drained(t, worker, true).await?;
        wait_clean(t, worker).await?;
        wait_pending(t, "bound", "stopPolicy").await?;

        set_stop_policy(t, worker, "None").await?;
        wait_moved(t, bound, worker).await?;
        t.wait_running("held", 1).await?;
        wait_drained(t, worker, false).await?;
        assert_eq!((evictions(&t.workload("free").await?, DRAINED), t.runs("free").len()), (1, 2));
        Ok(())
    });
}

#[test]
fn a_worker_that_leaves_the_config_is_drained_after_the_wait_and_one_that_joins_gets_the_waiting_job() {
    exclusive(standard(), async |t| {
        let (leaving, joining) = (t.worker(0), t.worker(1));
        let list = async |workers: &[&str]| {
            t.patch("MultiKueueConfig", FLEET_CONFIG, spec(json!({"clusters": workers}))).await
        };
        list(&[leaving.name()]).await?;
        set_policy(t, "q", json!({"preemption": {"checkpointWait": "1s"}})).await?;
        t.nodes_on(leaving, &[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        let [deaf] = &start_all(t, [Job::new("deaf", "q").gpus(8).checkpoint_interval("30m")]).await?;
        t.nodes_on(joining, &[2]).await?;
        submit_pending(t, Job::new("waiting", "q").gpus(8), "no node has").await?;

        list(&[leaving.name(), joining.name()]).await?;
        assert_eq!(t.wait_running("waiting", 1).await?[0].cluster, joining.name());

        let left = std::time::Instant::now();
        list(&[joining.name()]).await?;
        let copy = wait_moved(t, deaf, joining).await?;
        assert!(t.runs("deaf")[0].end.is_some_and(|end| (left + A_WHILE..copy.start).contains(&end)));
        assert_eq!(evictions(&t.workload("deaf").await?, DRAINED), 1);
        wait_drained(t, leaving, true).await?;
        wait_clean(t, leaving).await?;
        complete(t, "deaf").await.map(drop)
    });
}
