//! Paces the groups that would preempt and have found no victims, once they are many.
//!
//! Almost any change could give such a group victims, and no gate can tell which does. A few are tried again after each
//! change. Thousands would leave time for nothing else, so their lines take turns. Their gates still let them in as soon as
//! they fit without victims, or come to own the quota that they lack.
//!
//! A search among tens of thousands of possible victims is paced too, however few groups make one.

use std::collections::BTreeSet;
use std::time::Duration;

use super::lines::GroupId;
use crate::Time;

/// So many are tried again after each change.
const MOST_PROMPT: usize = 64;
/// The pause after a turn: for each try, and for each cluster and possible victim that the last one looked at. This is
/// several times as long as they take.
const PAUSE: (Duration, Duration) = (Duration::from_millis(2), Duration::from_micros(10));

/// When a parked group looks for victims again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Retry {
    /// Its gates tell, or it may evict nobody.
    #[default]
    Needless,
    Promptly,
    /// After so many changes as there had been, and one more.
    InTurn {
        after: u64,
    },
    /// The same for a costly search, which does not wait behind the crowd. Nothing else wakes such a group but its gates.
    Sparingly {
        after: u64,
    },
}

#[derive(Debug, Default)]
struct Lane {
    waiting: BTreeSet<(u64, GroupId)>,
    paused_until: Time,
}

fn pause(effort: usize) -> Duration {
    PAUSE.0 + PAUSE.1.saturating_mul(effort.try_into().unwrap_or(u32::MAX))
}

#[derive(Debug, Default)]
pub(super) struct Rota {
    changes: u64,
    prompt: usize,
    crowd: Lane,
    costly: Lane,
    /// When the last turn began. Those who have it are not counted until they are parked again.
    was_crowded: bool,
}

impl Rota {
    /// What the next group gets that has found no victims.
    pub(super) fn offer(&self) -> Retry {
        if self.was_crowded || self.is_crowded() { Retry::InTurn { after: self.changes } } else { Retry::Promptly }
    }

    fn is_crowded(&self) -> bool {
        self.prompt + self.crowd.waiting.len() >= MOST_PROMPT
    }

    pub(super) fn enter(&mut self, id: GroupId, retry: Retry) {
        match retry {
            Retry::Needless => {}
            Retry::Promptly => self.prompt += 1,
            Retry::InTurn { after } => _ = self.crowd.waiting.insert((after, id)),
            Retry::Sparingly { after } => _ = self.costly.waiting.insert((after, id)),
        }
    }

    pub(super) fn leave(&mut self, id: GroupId, retry: Retry) {
        match retry {
            Retry::Needless => {}
            Retry::Promptly => self.prompt -= 1,
            Retry::InTurn { after } => _ = self.crowd.waiting.remove(&(after, id)),
            Retry::Sparingly { after } => _ = self.costly.waiting.remove(&(after, id)),
        }
    }

    pub(super) fn changes(&self) -> u64 {
        self.changes
    }

    pub(super) fn note_change(&mut self) {
        self.changes += 1;
    }

    pub(super) fn has_a_queue(&self) -> bool {
        !self.crowd.waiting.is_empty() || !self.costly.waiting.is_empty()
    }

    /// Whose turn is next, and when. It is nobody's until something has changed.
    pub(super) fn next(&self) -> Option<(GroupId, Time)> {
        let next = |lane: &Lane| {
            lane.waiting.first().filter(|(after, _)| *after < self.changes).map(|(_, id)| (*id, lane.paused_until))
        };
        [&self.costly, &self.crowd].into_iter().filter_map(next).min_by_key(|(_, at)| *at)
    }

    /// `efforts` are those of the groups whose turn it is.
    pub(super) fn begin_turn(&mut self, now: Time, efforts: impl Iterator<Item = usize>) {
        (self.crowd.paused_until, self.was_crowded) = (now + efforts.map(pause).sum(), self.is_crowded());
    }

    pub(super) fn rest_after(&mut self, now: Time, effort: usize) {
        self.costly.paused_until = now + pause(effort);
    }

    pub(super) fn resume(&mut self) {
        (self.crowd.paused_until, self.costly.paused_until, self.was_crowded) = Default::default();
    }
}
