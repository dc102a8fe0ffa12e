//! All that the dashboard shows, as one document.

use fleetq_core::{Key, QueueKind, is_gpu};
use serde_json::{Value, json};

use super::Engine;

/// A page can draw no more, nor a person read it.
const MOST_NODES: usize = 4000;
const MOST_WAITING: usize = 200;

impl Engine {
    pub(super) fn dashboard(&self) -> Value {
        let (clusters, queues) = (self.core.cluster_views(), self.core.queue_views());
        let busy: Vec<_> =
            queues.iter().filter(|it| it.kind == QueueKind::ClusterQueue && it.pending.count() > 0).collect();
        let each = (MOST_WAITING / busy.len().max(1)).max(1);
        let heads = busy.iter().take(MOST_WAITING).flat_map(|queue| {
            let line = self.core.line(&queue.name).unwrap_or_default().into_iter().zip(1..=each);
            line.filter_map(|(key, position)| self.waiting(key, &queue.name, position))
        });
        let waiting: Vec<Value> = heads.collect();
        let meter = self.meter.borrow();
        let usage = meter.recent().map(|it| json!({"queue": it.cluster_queue, "day": it.day, "hourly": it.hourly}));
        json!({
            "time": self.clock.now().0,
            "nodes": self.core.node_views(MOST_NODES / clusters.len().max(1)),
            "waiting": waiting,
            "leases": self.publisher.leases().collect::<Vec<_>>(),
            "usage": usage.collect::<Vec<_>>(),
            "clusters": clusters,
            "queues": queues,
        })
    }

    fn waiting(&self, key: &Key, queue: &str, position: usize) -> Option<Value> {
        let workload = self.core.workload(key)?;
        let sets = workload.pod_sets.iter().flat_map(|sets| sets.iter());
        let each = sets.flat_map(|set| {
            let gpus = set.requests.iter().filter(|(resource, _)| is_gpu(resource));
            gpus.map(|(_, amount)| amount.saturating_mul(set.count.into()))
        });
        let reason = match &workload.status.stage {
            fleetq_core::Stage::Claiming(claim) => Some(&claim.message),
            _ => self.core.why(key).map(|why| &why.message),
        };
        Some(json!({
            "namespace": key.namespace,
            "name": self.core.job(key).as_ref().map_or(&key.name, |job| &job.id.name),
            "queue": queue,
            "position": position,
            "gpus": each.fold(0, i64::saturating_add),
            "created": workload.created.0,
            "reason": reason,
        }))
    }
}
