//! What the API servers hold: the quota in use, and whatever has not been cleaned up.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use fleetq_client::{Change, Filter};
use fleetq_lab::{Fleet, GPU, Objects, is_true};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::jobs::QUOTA;

/// Follows the GPUs of all admitted Workloads.
pub(super) struct Ledger {
    peak: Arc<AtomicU64>,
    _following: AbortOnDropHandle<()>,
}

impl Ledger {
    pub(super) fn keep(manager: &Objects) -> Result<Self> {
        let (api, peak) = (manager.api("Workload")?, Arc::<AtomicU64>::default());
        let (mut watch, highest) = (api.watch::<Value>(Filter::default()), peak.clone());
        let following = tokio::spawn(async move {
            let mut held: HashMap<String, u64> = HashMap::new();
            loop {
                match watch.next().await {
                    Change::Applied(workload) => _ = held.insert(name(&workload).to_owned(), admitted_gpus(&workload)),
                    Change::Deleted(gone) => _ = held.remove(&gone.name),
                    Change::Undecodable(..) | Change::Listed | Change::Failed(_) => continue,
                }
                let mut sum = held.values().sum();
                // A watch that lists again shows the changes out of order, so only a list can show an excess.
                if sum > QUOTA {
                    let listed: Vec<Value> = api.list(&Filter::default()).await.unwrap_or_default();
                    sum = listed.iter().map(admitted_gpus).sum();
                }
                highest.fetch_max(sum, Ordering::Relaxed);
            }
        });
        Ok(Self { peak, _following: AbortOnDropHandle::new(following) })
    }

    pub(super) fn peak(&self) -> u64 {
        self.peak.load(Ordering::Relaxed)
    }
}

pub(super) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn admitted_gpus(workload: &Value) -> u64 {
    let pod_sets = workload["status"]["admission"]["podSetAssignments"].as_array().into_iter().flatten();
    let gpus = pod_sets.filter_map(|pod_set| pod_set["resourceUsage"][GPU].as_str()?.parse::<u64>().ok());
    if is_true(workload, "Admitted") && !is_true(workload, "Finished") { gpus.sum() } else { 0 }
}

/// Everything that should be gone once all jobs have finished.
pub(super) async fn leftovers(fleet: &Fleet) -> Result<Vec<String>> {
    let mut left = Vec::new();
    for workload in fleet.manager().list("Workload").await? {
        if !is_true(&workload, "Finished") || !workload["metadata"]["finalizers"].is_null() {
            left.push(format!("Workload {}, unfinished or with its finalizer", name(&workload)));
        }
    }
    for queue in fleet.manager().list("ClusterQueue").await? {
        if ["pendingWorkloads", "reservingWorkloads"].iter().any(|count| queue["status"][count] != 0) {
            left.push(format!("Workloads in the status of ClusterQueue {}", name(&queue)));
        }
    }
    for worker in fleet.workers() {
        for kind in ["Assignment", "Job", "Pod"] {
            let objects = worker.list(kind).await?;
            left.extend(objects.iter().map(|object| format!("{kind} {} on {}", name(object), worker.name())));
        }
    }
    Ok(left)
}
