//! The order in which a queue's pending workloads stand.

use super::entry::EntryId;
use super::waiter::Waiter;
use crate::{Core, Key, Name};

/// The parts of a line, from its head.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    /// It has had its turn, and waits for victims to leave or for its reservation to be stored.
    Served,
    Seated,
    /// Something other than quota and room keeps it from being tried.
    Aside,
}

impl Core {
    /// The workloads that a ClusterQueue counts as pending, head first. `None` if there is no such queue.
    pub fn line(&self, cluster_queue: &str) -> Option<Vec<&Key>> {
        let queue = self.queues.get(cluster_queue)?;
        let members = self.ledger.cluster_queues.get(cluster_queue).into_iter().flat_map(|account| &account.members);
        let place = |id: &EntryId| {
            let Waiter { key, seat, is_served, .. } = self.entries.waiter(*id)?;
            if let Some(seat) = seat {
                return Some(((Section::Seated, seat.rank), key));
            }
            let (entry, section) =
                (self.entries.with_id(*id)?, if is_served { Section::Served } else { Section::Aside });
            Some(((section, self.rank(&entry, entry.workload.as_ref()?, queue).0), key))
        };
        let mut line: Vec<_> = members.filter_map(place).collect();
        line.sort_unstable();
        Some(line.into_iter().map(|(_, key)| key).collect())
    }

    /// The ClusterQueue that a LocalQueue names. `None` if there is no such LocalQueue.
    pub fn cluster_queue_of(&self, local_queue: &Key) -> Option<&Name> {
        self.catalog.local_queues.get(local_queue).map(|queue| &queue.cluster_queue)
    }
}
