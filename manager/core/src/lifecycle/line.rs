//! The order in which a queue's pending workloads stand.

use super::entry::EntryId;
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
        let unseated = |id: EntryId| {
            let entry = self.entries.with_id(id).filter(|entry| entry.holding.standing == Standing::Pending)?;
            let section = if entry.stake().is_some() { Section::Served } else { Section::Aside };
            Some((section, self.rank(&entry, entry.workload.as_ref()?, queue).0))
        };
        let place = |id: &EntryId| match self.entries.key_and_seat(*id)? {
            // One that has a seat and holds quota is to move, and is not pending.
            (key, Some(seat)) if self.entries.occupant(*id).is_none() => Some(((Section::Seated, seat.rank), key)),
            (key, seat) => Some((unseated(*id).map(|place| seat.map_or(place, |it| (Section::Seated, it.rank)))?, key)),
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
