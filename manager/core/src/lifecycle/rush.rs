//! Puts off telling new workloads why they wait while many start, since most of them will start before anybody asks.
//! That spares the API server a write for each when it is busiest.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::entry::EntryId;
use crate::Time;

/// A rush is so many starts within so long.
const STARTS: usize = 10;
const WITHIN: Duration = Duration::from_secs(2);
/// A workload of this age is told in any case.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct Rush {
    starts: VecDeque<Time>,
    /// By when each must be told.
    untold: BTreeSet<(Time, EntryId)>,
}

impl Rush {
    pub(super) fn note_start(&mut self, now: Time) {
        self.starts.truncate(STARTS - 1);
        self.starts.push_front(now);
    }

    fn end(&self) -> Time {
        self.starts.get(STARTS - 1).map(|first| *first + WITHIN).unwrap_or_default()
    }

    /// Says whether it has.
    pub(super) fn put_off(&mut self, id: EntryId, created: Time, now: Time) -> bool {
        let latest = created.min(now) + LONGEST_SILENCE;
        let may_wait = now < latest.min(self.end());
        self.untold.extend(may_wait.then_some((latest, id)));
        may_wait
    }

    pub(crate) fn next_due(&self) -> Option<Time> {
        self.untold.first().map(|(latest, _)| self.end().min(*latest))
    }

    pub(super) fn take_due(&mut self, now: Time) -> Option<EntryId> {
        self.next_due().filter(|due| *due <= now)?;
        self.untold.pop_first().map(|(_, id)| id)
    }
}
