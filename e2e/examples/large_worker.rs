//! A shim beside 5,000 nodes on a real API server: its memory, and what it writes when nodes beat and when one changes.
//!
//! `cargo run --release --example large_worker`

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fleetq_lab::{Fleet, Plan, eventually};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

const NODES: usize = 5000;
const AT_ONCE: usize = 16;
/// Longer than the shim puts off any write.
const SETTLING: Duration = Duration::from_secs(3);

#[tokio::main]
async fn main() -> Result<()> {
    let fleet = Fleet::start(Plan::lone_worker(&[])).await?;
    let worker = fleet.worker(0);
    let peak_mib = || worker.fleetq().footprint().map(|footprint| footprint.peak_mib);
    stream::iter(0..NODES)
        .map(|index| worker.create(node(index)))
        .buffer_unordered(AT_ONCE)
        .map_ok(drop)
        .try_collect::<()>()
        .await?;
    let reported = async || {
        let slices = worker.list("CapacitySlice").await?;
        Ok(slices.iter().filter_map(|slice| slice["spec"]["nodes"].as_array()).map(Vec::len).sum())
    };
    eventually("every node is reported", reported, |count: &usize| *count == NODES).await?;
    let slices = worker.list("CapacitySlice").await?.len();
    println!("{NODES} nodes were added, and are in {slices} slices. Peak memory: {:.0} MiB", peak_mib()?);

    let (before, started) = (slice_writes(&fleet).await?, Instant::now());
    worker.fleetq().restart().await?;
    println!("A new shim is ready after {:.1?}", started.elapsed());
    let beat = |index| async move {
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"});
        worker.patch_status("Node", &name(index), json!({"conditions": [ready]})).await.map(drop)
    };
    stream::iter(0..NODES).map(beat).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    let after_beats = slice_writes(&fleet).await?;
    println!("Slices written for that and for a heartbeat of every node: {}", after_beats - before);

    worker.patch("Node", &name(NODES / 2), json!({"spec": {"unschedulable": true}})).await?;
    let for_one = slice_writes(&fleet).await? - after_beats;
    println!("Slices written for one cordon: {for_one}. Peak memory of the new shim: {:.0} MiB", peak_mib()?);
    ensure!((after_beats - before, for_one) == (0, 1), "heartbeats should write no slice, and one node's change one");
    Ok(())
}

fn name(index: usize) -> String {
    format!("gpu-pool-a3-highgpu-{index:05}.europe-west4.example.com")
}

/// With as many labels and images as a cloud's GPU node has.
fn node(index: usize) -> Value {
    let mut labels: Value = (0..40).map(|at| (format!("feature.node.example.com/capability-{at}"), "true")).collect();
    labels["kubernetes.io/hostname"] = name(index).into();
    labels["example.com/rack"] = format!("rack-{}", index / 18).into();
    let image =
        |at| json!({"names": [format!("example.com/images/image-{at}@sha256:{at:064}")], "sizeBytes": 1_000_000});
    let size =
        json!({"nvidia.com/gpu": "8", "cpu": "208", "memory": "1872Gi", "ephemeral-storage": "6Ti", "pods": "110"});
    json!({
        "kind": "Node",
        "metadata": {"name": name(index), "labels": labels},
        "spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]},
        "status": {
            "capacity": size, "allocatable": size, "images": (0..20).map(image).collect::<Value>(),
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

async fn slice_writes(fleet: &Fleet) -> Result<usize> {
    tokio::time::sleep(SETTLING).await;
    Ok(fleet.writes()?.iter().filter(|write| write.resource == "capacityslices").count())
}
