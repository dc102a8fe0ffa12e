//! Nodes that fail under a running gang.

use fleetq_lab::{Run, eventually};
use serde_json::json;

use super::super::{assert_steady, attempt, complete, evictions};
use super::{by_rank, gang, set_up, shown};
use crate::harness::{shared, standard};

#[test]
fn two_nodes_that_fail_together_are_replaced_in_their_rack_and_cost_the_job_no_retry() {
    shared(standard(), async |t| {
        set_up(t, [&[6, 7], &[]]).await?;
        t.create(gang("train", 4).with(json!({"spec": {"backoffLimit": 0}}))).await?;
        let before = t.wait_running("train", 4).await?;
        t.wait("Job", "train", |job| job["status"]["ready"] == 4).await?;
        t.worker(0).delete("Node", &t.name("r0-n0")).await?;
        t.worker(0)
            .patch_status("Node", &t.name("r0-n2"), json!({"conditions": [{"type": "Ready", "status": "Unknown"}]}))
            .await?;

        let ranks = ["r0-n4", "r0-n1", "r0-n5", "r0-n3"];
        let running = async || Ok(by_rank(t, t.running("train")));
        eventually("both ranks have moved", running, |now| *now == ranks).await?;
        t.wait_workload("train", |workload| shown(t, workload) == ["r0-n1", "r0-n3", "r0-n4", "r0-n5"]).await?;
        assert!(t.wait_event("train", "NodesReplaced: ").await?.contains("worker1"));
        let job = complete(t, "train").await?;
        let runs = t.runs("train");
        assert!(runs.len() == 6 && runs.iter().all(|run| attempt(run) == attempt(&before[0])), "{runs:?}");
        assert!(job["status"]["failed"].is_null(), "{:#}", job["status"]);
        Ok(())
    });
}

#[test]
fn a_retry_that_a_new_taint_keeps_off_its_node_moves_once() {
    shared(standard(), async |t| {
        set_up(t, [&[2], &[]]).await?;
        t.create(gang("train", 2).gpus(4)).await?;
        let first = t.wait_running("train", 2).await?.remove(0);
        let taint = json!({"key": "example.com/repair", "effect": "NoSchedule"});
        t.worker(0).patch("Node", &first.node, json!({"spec": {"taints": [taint]}})).await?;
        t.fleet().end(&first, 1);

        let has_moved = |runs: &Vec<Run>| runs.len() == 2 && runs.iter().all(|run| run.node != first.node);
        eventually("both pods run on the other node", async || Ok(t.running("train")), has_moved).await?;
        assert_steady(t).await?;
        assert_eq!((t.runs("train").len(), evictions(&t.workload("train").await?, "NodeFailures")), (4, 0));
        Ok(())
    });
}

#[test]
fn a_gang_whose_rack_has_no_spare_moves_to_another_cluster() {
    shared(standard(), async |t| {
        set_up(t, [&[2, 1], &[3]]).await?;
        t.create(gang("train", 2)).await?;
        let first = t.wait_running("train", 2).await?.remove(0);
        assert_eq!(first.cluster, "worker1");
        t.worker(0).delete("Node", &first.node).await?;
        let has_moved = |runs: &Vec<Run>| runs.len() == 2 && runs.iter().all(|run| run.cluster == "worker2");
        let runs = eventually("it runs on the other worker", async || Ok(t.running("train")), has_moved).await?;
        let workload = t.workload("train").await?;
        assert_eq!((evictions(&workload, "NodeFailures"), shown(t, &workload)), (1, by_rank(t, runs)));
        Ok(())
    });
}
