//! What counts as room on real nodes.

use fleetq_lab::{HOST_LABEL, Job, POOL_LABEL, Queue, RACK_LABEL, condition, eventually, kueue_object};
use serde_json::{Value, json};

use super::super::{assert_steady, submit_pending, text};
use super::{gang, set_up};
use crate::harness::{shared, standard};

#[test]
fn a_foreign_pods_end_frees_its_pod_slot_and_wakes_the_gang() {
    shared(standard(), async |t| {
        let size = json!({"pods": "3"});
        let node = t.node_on(t.worker(0), "small", json!({"status": {"allocatable": size, "capacity": size}})).await?;
        set_up(t, [&[], &[]]).await?;
        for name in ["logs", "metrics"] {
            let spec = json!({"nodeName": node, "containers": [{"name": "agent", "image": "example.com/agent:1"}]});
            t.on(t.worker(0)).create(json!({"kind": "Pod", "metadata": {"name": name}, "spec": spec})).await?;
        }
        let is_counted = |slices: &Vec<Value>| {
            let mut nodes = slices.iter().filter_map(|slice| slice["spec"]["nodes"].as_array()).flatten();
            nodes.any(|entry| entry["name"] == *node && entry["foreignUse"]["pods"] == 2)
        };
        eventually("the shim counts both", async || t.worker(0).list("CapacitySlice").await, is_counted).await?;
        submit_pending(t, Job::new("pair", "q").pods(2).within(HOST_LABEL), "room for 1 of 2 pods, short of pods")
            .await?;
        t.on(t.worker(0)).delete("Pod", "logs").await?;
        t.wait_running("pair", 2).await.map(drop)
    });
}

#[test]
fn a_node_in_two_flavors_is_booked_once() {
    shared(standard(), async |t| {
        set_up(t, [&[2], &[]]).await?;
        let twin = json!({"nodeLabels": {POOL_LABEL: t.namespace()}, "topologyName": t.name("gpu")});
        t.create(kueue_object("ResourceFlavor", &t.name("twin"), twin)).await?;
        for name in ["second", "third"] {
            t.queue(Queue::new(name, 8).flavor(&t.name("twin"))).await?;
        }
        let jobs = ["q", "second", "third"].map(|queue| t.create(Job::new(queue, queue).gpus(8).within(RACK_LABEL)));
        futures::future::try_join_all(jobs).await?;
        let runs = eventually("two run", async || Ok(t.all_runs()), |runs| runs.len() == 2).await?;
        assert_ne!(runs[0].node, runs[1].node);
        assert_steady(t).await
    });
}

#[test]
fn a_node_without_its_racks_label_is_left_out_and_counted_until_it_gets_it() {
    shared(standard(), async |t| {
        let node = t.node_on(t.worker(0), "bare", json!({"metadata": {"labels": {RACK_LABEL: null}}})).await?;
        set_up(t, [&[1], &[]]).await?;
        let sentence = format!(
            "{} leaves out 1 of its nodes, such as {node}, until they have the label {RACK_LABEL}",
            t.name("gpu")
        );
        let tells =
            |cluster: &Value| text(&condition(cluster, "fleetq.dev/UnlabelledNodes")["message"]).contains(&sentence);
        t.wait("MultiKueueCluster", "worker1", tells).await?;
        submit_pending(t, gang("pair", 2), "Never fits").await?;

        t.worker(0).patch("Node", &node, json!({"metadata": {"labels": {RACK_LABEL: "r0"}}})).await?;
        t.wait_running("pair", 2).await?;
        t.wait("MultiKueueCluster", "worker1", |cluster| !tells(cluster)).await.map(drop)
    });
}
