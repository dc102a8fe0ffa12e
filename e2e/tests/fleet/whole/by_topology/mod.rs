//! Placement by topology, across clusters. The name sorts first, so that others work while a failed node is waited out.

mod capacity;
mod failures;
mod placement;

use anyhow::Result;
use fleetq_crds::kueue::TopologyAssignment;
use fleetq_lab::{Job, Queue, RACK_LABEL, Run, Tenant};
use serde_json::Value;

use super::preempting;

/// Racks on the two workers, and a queue `q` with more quota than they have GPUs.
async fn set_up(t: &Tenant<'_>, racks: [&[usize]; 2]) -> Result<()> {
    for (worker, racks) in racks.into_iter().enumerate() {
        t.nodes_on(t.worker(worker), racks).await?;
    }
    t.topology().await?;
    t.queue(preempting(Queue::new("q", 400).quota("cpu", "4000"))).await
}

/// Whole nodes in one rack.
fn gang(name: &str, nodes: u32) -> Job {
    Job::new(name, "q").pods(nodes).gpus(8).within(RACK_LABEL)
}

/// The node of each rank, without the tenant's prefix.
fn by_rank(t: &Tenant<'_>, mut runs: Vec<Run>) -> Vec<String> {
    runs.sort_by_key(Run::rank);
    runs.into_iter().map(|run| run.node.replace(&t.name(""), "")).collect()
}

/// The node of each pod, as the Workload shows it.
fn shown(t: &Tenant<'_>, workload: &Value) -> Vec<String> {
    let stored = workload["status"]["admission"]["podSetAssignments"][0]["topologyAssignment"].clone();
    let domains = serde_json::from_value(stored).ok().as_ref().and_then(TopologyAssignment::unpack).unwrap_or_default();
    domains.into_iter().flat_map(|(path, pods)| vec![path.join("/").replace(&t.name(""), ""); pods as usize]).collect()
}
