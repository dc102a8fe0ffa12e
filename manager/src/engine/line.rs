//! Answers the visibility API. The core is only read.

use std::collections::HashMap;

use fleetq_core::Key;
use serde::Deserialize;

use super::Engine;
use crate::inquiry::{PendingMetadata, PendingWorkload, Stretch};

#[derive(Deserialize)]
struct Stored {
    metadata: PendingMetadata,
}

impl Engine {
    /// `None` if there is no such queue.
    pub(super) fn line(&self, Stretch { namespace, queue, offset, limit }: &Stretch) -> Option<Vec<PendingWorkload>> {
        let wanted = namespace.as_deref().map(|namespace| Key::new(namespace, queue.as_str()));
        let line = match &wanted {
            Some(local_queue) => self.core.line(self.core.cluster_queue_of(local_queue)?).unwrap_or_default(),
            None => self.core.line(queue)?,
        };
        let mut lengths: HashMap<Key, usize> = HashMap::new();
        let places = line.into_iter().enumerate().filter_map(|(position, key)| {
            let workload = self.core.workload(key)?;
            let local_queue = Key::new(key.namespace.clone(), workload.outline.local_queue.clone());
            if wanted.as_ref().is_some_and(|wanted| *wanted != local_queue) {
                return None;
            }
            let length = lengths.entry(local_queue).or_default();
            *length += 1;
            Some((key, workload, position, *length - 1))
        });
        let shown = places.skip(*offset).take(*limit).filter_map(|(key, workload, position, local_position)| {
            Some(PendingWorkload {
                metadata: serde_json::from_str::<Stored>(self.store.workloads.get(key)?).ok()?.metadata,
                priority: workload.priority,
                local_queue_name: workload.outline.local_queue.to_string(),
                position_in_cluster_queue: position,
                position_in_local_queue: local_position,
            })
        });
        Some(shown.collect())
    }
}
