//! CapacitySlices, and what the shim writes.

use anyhow::Result;
use fleetq_lab::{GPU, Job, Tenant, eventually};
use serde_json::{Value, json};

use super::{Order, foreign_pod, launch, reported, worker};
use crate::harness::{exclusive, shared};

/// Lets two beats pass, which is longer than any write is put off.
async fn settle(t: &Tenant<'_>) -> Result<usize> {
    for _ in 0..2 {
        let beat = t.get("Heartbeat", "shim").await?["spec"]["beat"].as_i64().unwrap_or(0);
        t.wait("Heartbeat", "shim", |next| next["spec"]["beat"].as_i64() > Some(beat + 500)).await?;
    }
    Ok(t.fleet().writes()?.len())
}

#[test]
fn a_slice_follows_a_node_and_its_foreign_pods() {
    shared(worker(), async |t| {
        let taints = json!([{"key": "a", "effect": "NoSchedule"}, {"key": "b", "effect": "PreferNoSchedule"}]);
        let node = t.node_on(t.worker(0), "n", json!({"spec": {"taints": taints}})).await?;
        let entry = reported(t, &node, Value::is_object).await?;
        assert_eq!((&entry["taints"], &entry["labels"]["kubernetes.io/hostname"]), (&json!([taints[0]]), &json!(node)));
        assert_eq!([&entry["allocatable"]["cpu"], &entry["allocatable"][GPU]], [96_000, 8]);

        t.create(foreign_pod("local", &node, 3)).await?;
        reported(t, &node, |entry| entry["foreignUse"] == json!({GPU: 3, "pods": 1})).await?;
        t.wait_running("local", 1).await?;
        t.end("local", 0);
        reported(t, &node, |entry| entry["foreignUse"].is_null()).await?;
        t.delete("Node", &node).await?;
        reported(t, &node, Value::is_null).await.map(drop)
    });
}

#[test]
fn a_slice_that_someone_edits_or_deletes_is_repaired() {
    exclusive(worker(), async |t| {
        let node = t.nodes_on(t.worker(0), &[1]).await?.remove(0);
        for edit in [true, false] {
            for slice in t.list("CapacitySlice").await? {
                let name = slice["metadata"]["name"].as_str().unwrap();
                if edit {
                    t.patch("CapacitySlice", name, json!({"spec": {"nodes": []}})).await?;
                } else {
                    t.delete("CapacitySlice", name).await?;
                }
            }
            reported(t, &node, Value::is_object).await?;
        }
        Ok(())
    });
}

#[test]
fn node_heartbeats_our_own_pods_and_a_restart_write_no_slice() {
    exclusive(worker(), async |t| {
        let nodes = t.nodes_on(t.worker(0), &[70]).await?;
        // The slice of an earlier test's nodes may take a moment to go.
        eventually("two slices are left", async || t.list("CapacitySlice").await, |slices| slices.len() == 2).await?;
        let before = settle(t).await?;
        let order = launch(t, Job::unqueued("train"), &[1]).await?;
        order.wait(t, |status| status["jobStatus"].to_string().contains(r#"ready\":1"#)).await?;
        let running = settle(t).await?;

        let condition = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": "2027-01-01T00:00:00Z"});
        t.patch_status("Node", &nodes[0], json!({"conditions": [condition]})).await?;
        t.worker(0).fleetq().restart().await?;
        assert_eq!(settle(t).await?, running);

        t.end("train", 0);
        order.ending(t).await?;
        settle(t).await?;
        let writes = t.fleet().writes()?.split_off(before);
        assert!(writes.iter().all(|write| write.resource != "capacityslices"), "{writes:?}");
        Ok(())
    });
}

#[test]
fn without_a_job_controller_a_job_costs_three_writes_and_can_be_stopped() {
    exclusive(worker(), async |t| {
        t.worker(0).process("kube-controller-manager").unwrap().freeze();
        t.nodes(&[1]).await?;
        let send = async |name| {
            let order = Order::new(t, Job::unqueued(name), &[1]).await?.send(t).await?;
            order.wait(t, |status| status["jobUID"].is_string()).await.map(|_| order)
        };
        let stopped = send("stopped").await?;
        stopped.desire(t, "Stop").await?;
        assert!(stopped.ending(t).await?.starts_with("Stopped"));

        let plain = send("plain").await?;
        let time = "2027-01-01T00:00:00Z";
        let done = ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"}));
        t.patch_status("Job", "plain", json!({"startTime": time, "completionTime": time, "conditions": done})).await?;
        assert!(plain.ending(t).await?.starts_with("Succeeded"));
        let writes = async || {
            let writes = t.fleet().writes()?.into_iter();
            let about_it =
                writes.filter(|it| it.name == plain.name || it.namespace == t.namespace() && it.name == "plain");
            Ok(about_it.map(|write| write.resource).collect::<Vec<_>>())
        };
        eventually("it cost three writes", writes, |all| *all == ["jobs", "assignments/status", "assignments/status"])
            .await?;
        let dry_runs = t.worker(0).requests()?.into_iter().filter(|it| it.is_dry_run && it.namespace == t.namespace());
        assert_eq!(dry_runs.count(), 1);
        Ok(())
    });
}
