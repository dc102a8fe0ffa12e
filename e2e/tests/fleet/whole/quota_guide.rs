//! The set-up of `docs/quota-guide.md`, as `deploy/examples/quota` has it, and the hero that joins it.

use anyhow::Result;
use fleetq_lab::{GPU, Job, Tenant};
use serde_json::json;

use super::{NO_QUOTA, start, stopped, submit_pending, wait_pending, wait_preempted};
use crate::harness::{exclusive, standard};
use crate::plugin::lease;

const MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/examples/quota");
const HERO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/examples/hero");

async fn kubectl(t: &Tenant<'_>, verb: &str, flag: &str) -> Result<()> {
    t.manager().kubectl(&[verb, flag, "--namespace", t.namespace(), "--filename", MANIFESTS]).await.map(drop)
}

async fn keep_the_guides_promises(t: &Tenant<'_>) -> Result<()> {
    // One large node stands for each pool, so that a few pods fill the example's quota.
    for (pool, gpus) in [("training", "384"), ("notebooks", "16")] {
        let size = json!({"capacity": {GPU: gpus}, "allocatable": {GPU: gpus}});
        let node = json!({"metadata": {"labels": {"example.com/pool": pool}}, "status": size});
        t.node_on(t.worker(0), pool, node).await?;
    }
    kubectl(t, "apply", "--warnings-as-errors").await?;
    for queue in ["vision", "speech", "search", "urgent", "production", "notebooks"] {
        t.wait_true("LocalQueue", queue, "Active").await?;
    }
    // The example's waits are minutes long.
    t.patch("QueuePolicy", "default", json!({"spec": {"preemption": {"checkpointWait": null, "minRuntime": null}}}))
        .await?;

    start(t, Job::new("all", "vision").gpus(376)).await?;
    assert_eq!(start(t, Job::new("notebook", "notebooks")).await?.node, t.name("notebooks"));
    let urgent = |name, gpus| Job::new(name, "urgent").gpus(gpus).priority("urgent");
    submit_pending(t, urgent("reserved", 8), "namespaceSelector").await?;
    t.patch("Namespace", t.namespace(), json!({"metadata": {"labels": {"example.com/urgent": "allowed"}}})).await?;
    t.wait_running("reserved", 1).await?;
    assert_eq!(stopped(t), [""; 0]);

    start(t, Job::new("release", "production").gpus(32).priority("sweep")).await?;
    wait_preempted(t, "all", "InCohortReclamation").await?;
    wait_pending(t, "all", NO_QUOTA).await?;
    submit_pending(t, Job::new("beyond", "production").priority("deadline"), "Not now").await?;
    submit_pending(t, Job::new("rest", "speech").gpus(344), "kept for the first blocked workload").await?;
    t.delete("Job", "all").await?;
    t.wait_running("rest", 1).await?;
    start(t, urgent("large", 56)).await?;
    wait_preempted(t, "rest", "InCohortReclaimWhileBorrowing").await?;
    assert_eq!(stopped(t), ["all", "rest"]);
    plan_the_hero(t).await
}

async fn plan_the_hero(t: &Tenant<'_>) -> Result<()> {
    let apply = async |file: &str, dry_run: &str| {
        t.manager()
            .kubectl(&["apply", "--warnings-as-errors", dry_run, &format!("--filename={HERO}/{file}.yaml")])
            .await
    };
    apply("queue", "--dry-run=none").await?;
    let planning = async {
        t.wait_true("ClusterQueue", "hero", "Active").await?;
        apply("job", "--dry-run=server").await?;
        lease(t, &format!("plan -f {HERO}/lease.yaml -f {HERO}/job.yaml")).await?.cleanly()
    };
    let plan = planning.await;
    t.in_namespace("launch").delete("LocalQueue", "hero").await?;
    t.delete("ClusterQueue", "hero").await?;
    assert!(plan.as_ref().is_ok_and(|plan| plan.starts_with("launch/pretrain would run on worker1")), "{plan:?}");
    Ok(())
}

#[test]
fn the_example_lends_reclaims_reserves_for_urgent_jobs_and_protects_production_and_notebooks() {
    exclusive(standard(), async |t| {
        let kept = keep_the_guides_promises(t).await;
        // The names lack the tenant's prefix, and the policy `default` would reach every later test.
        kept.and(kubectl(t, "delete", "--wait=false").await)
    });
}
