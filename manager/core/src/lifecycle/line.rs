//! The order in which a queue's pending workloads stand.

use super::entry::Entry;
use crate::queues::Standing;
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
        let place = |entry: &Entry| {
            let section = if entry.stake().is_some() { Section::Served } else { Section::Aside };
            Some(match entry.seat {
                Some(seat) => (Section::Seated, seat.rank),
                None => (section, self.rank(entry, entry.workload.as_ref()?, queue).0),
            })
        };
        let entries = members.filter_map(|id| self.entries.with_id(*id));
        let pending = entries.filter(|entry| entry.holding.standing == Standing::Pending);
        let mut line: Vec<_> = pending.filter_map(|entry| Some((place(entry)?, &entry.key))).collect();
        line.sort_unstable();
        Some(line.into_iter().map(|(_, key)| key).collect())
    }

    /// The ClusterQueue that a LocalQueue names. `None` if there is no such LocalQueue.
    pub fn cluster_queue_of(&self, local_queue: &Key) -> Option<&Name> {
        self.catalog.local_queues.get(local_queue).map(|queue| &queue.cluster_queue)
    }
}
