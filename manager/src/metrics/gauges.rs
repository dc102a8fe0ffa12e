//! The gauges, which are set anew for each scrape.

use fleetq_core::{ClusterView, LocalQueueView, Pending, QueueKind, QueueView};
use serde::{Deserialize, Serialize};

use super::families as of;
use super::series::Series;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Readings {
    pub(crate) queues: Vec<QueueView>,
    pub(crate) local_queues: Vec<LocalQueueView>,
    pub(crate) clusters: Vec<ClusterView>,
}

impl Readings {
    pub(super) fn show(&self, series: &Series) {
        for queue in self.queues.iter().filter(|view| view.kind == QueueKind::ClusterQueue) {
            show_queue(queue, series);
        }
        for LocalQueueView { namespace, name, pending } in &self.local_queues {
            for (status, count) in by_status(*pending) {
                series.add(of::LOCAL_PENDING, &[name, namespace, status], count);
            }
        }
        self.clusters.iter().for_each(|cluster| show_cluster(cluster, series));
    }
}

fn by_status(pending: Pending) -> [(&'static str, f64); 2] {
    [("active", pending.active.into()), ("inadmissible", pending.inadmissible.into())]
}

#[expect(clippy::cast_precision_loss, reason = "Prometheus keeps every value as a float")]
fn show_queue(queue: &QueueView, series: &Series) {
    let (name, cohort) = (&*queue.name, queue.parent.as_deref().unwrap_or_default());
    for (status, count) in by_status(queue.pending) {
        series.add(of::PENDING, &[name, status], count);
    }
    series.add(of::OLDEST_PENDING, &[name], queue.pending.oldest_seconds as f64);
    series.add(of::RESERVING, &[name], queue.reserving.into());
    series.add(of::RUNNING, &[name], queue.admitted.into());
    let own = if queue.is_deleting {
        "terminating"
    } else if queue.problem.is_some() {
        "pending"
    } else {
        "active"
    };
    for status in ["pending", "active", "terminating"] {
        series.add(of::QUEUE_STATUS, &[name, status], (status == own).into());
    }
    queue.weighted_share.into_iter().for_each(|share| series.add(of::SHARE, &[name, cohort], share as f64));
    for quota in &queue.quotas {
        let per_unit = if *quota.resource == *"cpu" { 1000.0 } else { 1.0 };
        for (family, amount) in [
            (of::USAGE, Some(quota.admitted)),
            (of::RESERVATION, Some(quota.used)),
            (of::NOMINAL, Some(quota.nominal)),
            (of::BORROWING_LIMIT, quota.borrowing_limit),
            (of::LENDING_LIMIT, quota.lending_limit),
        ] {
            let labels = [name, cohort, &quota.flavor, &quota.resource];
            if let Some(amount) = amount {
                series.add(family, &labels, amount as f64 / per_unit);
            }
        }
    }
}

#[expect(clippy::cast_precision_loss, reason = "Prometheus keeps every value as a float")]
fn show_cluster(cluster: &ClusterView, series: &Series) {
    let name = &*cluster.name;
    series.add(of::CLUSTER_ACTIVE, &[name], (*cluster.state == *"Active").into());
    series.add(of::CLUSTER_STATUS, &[name, &cluster.state], 1.0);
    series.add(of::CLUSTER_LOST, &[name], cluster.is_lost.into());
    series.add(of::CLUSTER_HELD, &[name], cluster.stop_policy.is_some().into());
    series.add(of::CLUSTER_JOBS, &[name], cluster.jobs as f64);
    for room in &cluster.flavors {
        series.add(of::GPUS, &[name, &room.flavor], room.gpus as f64);
        series.add(of::FREE_GPUS, &[name, &room.flavor], room.free_gpus as f64);
        series.add(of::WHOLE_NODES, &[name, &room.flavor], room.whole_free_nodes as f64);
    }
}
