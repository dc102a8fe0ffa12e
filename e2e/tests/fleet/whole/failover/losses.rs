//! The ways to lose a worker, and how its MultiKueueCluster tells them apart.

use std::time::Instant;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetq_lab::{Cluster, Job, SYSTEM_NAMESPACE, Tenant, User};
use serde_json::{Value, json};

use super::{LOST, TIMEOUT, assert_untouched, prepare, start_all, wait_active, wait_moved, wait_unusable};
use crate::harness::{exclusive, standard};
use crate::whole::{complete, evictions, name_of, start, wait_clean, wait_usage};

fn secret_name(worker: &Cluster) -> String {
    format!("{}-secret", worker.name())
}

async fn connect_as(t: &Tenant<'_>, worker: &Cluster, user: User) -> Result<Value> {
    let metadata = json!({"name": secret_name(worker), "namespace": SYSTEM_NAMESPACE});
    let data = json!({"kubeconfig": BASE64_STANDARD.encode(worker.linked_kubeconfig(user).to_string())});
    t.apply(json!({"kind": "Secret", "metadata": metadata, "data": data})).await
}

async fn forget_events(t: &Tenant<'_>, worker: &Cluster) -> Result<()> {
    for event in t.manager().list("Event").await? {
        if event["involvedObject"]["name"] == worker.name() {
            t.manager().delete("Event", name_of(&event)).await?;
        }
    }
    Ok(())
}

/// Waits until the worker's condition and an Event on it have this reason.
async fn wait_reason(t: &Tenant<'_>, worker: &Cluster, reason: &str) -> Result<()> {
    wait_unusable(t, worker, reason).await?;
    t.manager().wait_event(worker.name(), &format!("{reason}: ")).await.map(drop)
}

#[test]
fn a_job_moves_a_timeout_after_a_cut_or_the_deletion_of_a_secret_despite_a_restart_or_of_a_registration() {
    exclusive(standard(), async |t| {
        let (one, other, manager) = (t.worker(0), t.worker(1), t.manager().fleetq());
        prepare(t).await?;
        let [first] = start_all(t, [Job::new("train", "q").gpus(8)]).await?;
        t.nodes_on(other, &[1]).await?;

        one.link().cut();
        manager.restart().await?;
        let second = wait_moved(t, &first, other).await?;
        assert!(second.start >= manager.started() + TIMEOUT, "a new manager must wait in full");
        one.link().heal();
        wait_clean(t, one).await?;

        t.in_namespace(SYSTEM_NAMESPACE).delete("Secret", &secret_name(other)).await?;
        manager.restart().await?;
        wait_unusable(t, other, "BadKubeConfig").await?;
        let third = wait_moved(t, &second, one).await?;
        assert!(third.start >= manager.started() + TIMEOUT, "a new manager must wait in full");
        connect_as(t, other, User::Dispatcher).await?;
        wait_clean(t, other).await?;

        let deleted = Instant::now();
        t.delete("MultiKueueCluster", one.name()).await?;
        assert!(wait_moved(t, &third, other).await?.start > deleted + TIMEOUT / 2);
        assert_eq!(evictions(&t.workload("train").await?, LOST), 3);

        t.fleet().restore().await?;
        wait_clean(t, one).await?;
        complete(t, "train").await?;
        wait_usage(t, 0, 0, "0").await?;
        assert_eq!(t.runs("train").len(), 4);
        Ok(())
    });
}

#[test]
fn a_silent_shim_moves_nothing_and_is_told_apart_from_a_cut_and_from_missing_rights() {
    exclusive(standard(), async |t| {
        let (worker, other) = (t.worker(0), t.worker(1));
        prepare(t).await?;
        let [first] = &start_all(t, [Job::new("train", "q")]).await?;
        let node = t.nodes_on(other, &[1]).await?.remove(0);

        forget_events(t, worker).await?;
        worker.fleetq().freeze();
        wait_reason(t, worker, "ShimSilent").await?;
        assert_eq!(start(t, Job::new("new", "q")).await?.cluster, other.name());
        assert_untouched(t, TIMEOUT / 2, &[first]).await?;

        // From here on the job has nowhere to go.
        other.patch("Node", &node, json!({"spec": {"unschedulable": true}})).await?;
        worker.link().cut();
        wait_reason(t, worker, "ClientConnectionFailed").await?;
        t.wait_true("MultiKueueCluster", worker.name(), "fleetq.dev/ShimSilent").await?;
        worker.link().heal();
        worker.fleetq().thaw();
        wait_active(t, worker).await?;

        connect_as(t, worker, User::Guest).await?;
        wait_reason(t, worker, "Unauthorized").await?;
        connect_as(t, worker, User::Dispatcher).await?;
        complete(t, "train").await?;
        assert_eq!(t.runs("train").len(), 1);
        Ok(())
    });
}
