//! Paces the groups that would preempt and have found no victims, once they are many.
//!
//! Almost any change could give such a group victims, and no gate can tell which does. A few are tried again after each
//! change. Thousands would leave time for nothing else, so their lines take turns. Their gates still let them in as soon as
//! they fit without victims, or come to own the quota that they lack.
//!
//! A group whose search was costly rests from searching, however few there are. It is still woken to see whether it fits.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::lines::GroupId;
use crate::Time;

/// So many are tried again after each change.
const MOST_PROMPT: usize = 64;
/// The pause after a turn: for each try, and for each cluster and possible victim that the last one looked at. This is
/// several times as long as they take.
const PAUSE: (Duration, Duration) = (Duration::from_millis(2), Duration::from_micros(10));

/// A rest is so many times as long, since a hero's search does more for each possible victim, and holds up all behind it.
const PAUSES_IN_A_REST: u32 = 8;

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
}

/// It is over when there has been a change since the search began, and its pause has passed.
#[derive(Debug)]
struct Rest {
    after: u64,
    until: Time,
    length: Duration,
}

fn pause(effort: usize) -> Duration {
    PAUSE.0 + PAUSE.1.saturating_mul(effort.try_into().unwrap_or(u32::MAX))
}

#[derive(Debug, Default)]
pub(super) struct Rota {
    changes: u64,
    prompt: usize,
    in_turn: BTreeSet<(u64, GroupId)>,
    paused_until: Time,
    resting: BTreeMap<GroupId, Rest>,
    /// Those that rest take turns too, but not behind the crowd.
    next_costly_search: Time,
    /// When the last turn began. Those who have it are not counted until they are parked again.
    was_crowded: bool,
}

impl Rota {
    /// What the next group gets that has found no victims.
    pub(super) fn offer(&self) -> Retry {
        if self.was_crowded || self.is_crowded() { Retry::InTurn { after: self.changes } } else { Retry::Promptly }
    }

    fn is_crowded(&self) -> bool {
        self.prompt + self.in_turn.len() >= MOST_PROMPT
    }

    pub(super) fn enter(&mut self, id: GroupId, retry: Retry) {
        match retry {
            Retry::Needless => {}
            Retry::Promptly => self.prompt += 1,
            Retry::InTurn { after } => _ = self.in_turn.insert((after, id)),
        }
    }

    pub(super) fn leave(&mut self, id: GroupId, retry: Retry) {
        match retry {
            Retry::Needless => {}
            Retry::Promptly => self.prompt -= 1,
            Retry::InTurn { after } => _ = self.in_turn.remove(&(after, id)),
        }
    }

    pub(super) fn changes(&self) -> u64 {
        self.changes
    }

    pub(super) fn note_change(&mut self) {
        self.changes += 1;
    }

    pub(super) fn has_a_queue(&self) -> bool {
        !self.in_turn.is_empty() || !self.resting.is_empty()
    }

    /// Whose turn is next, and when. It is nobody's until something has changed.
    pub(super) fn next(&self) -> Option<(GroupId, Time)> {
        self.in_turn.first().filter(|(after, _)| *after < self.changes).map(|(_, id)| (*id, self.paused_until))
    }

    /// `efforts` are those of the groups whose turn it is.
    pub(super) fn begin_turn(&mut self, now: Time, efforts: impl Iterator<Item = usize>) {
        (self.paused_until, self.was_crowded) = (now + efforts.map(pause).sum(), self.is_crowded());
    }

    pub(super) fn begin_rest(&mut self, id: GroupId, after: u64, effort: usize, now: Time) {
        let length = pause(effort).saturating_mul(PAUSES_IN_A_REST);
        self.resting.insert(id, Rest { after, until: now + length, length });
    }

    pub(super) fn rests(&self, id: GroupId) -> bool {
        self.resting.contains_key(&id)
    }

    /// Says whether the rest has put off a search that a change called for.
    pub(super) fn cancel_rest(&mut self, id: GroupId) -> bool {
        self.resting.remove(&id).is_some_and(|rest| rest.after < self.changes)
    }

    /// Whose rest ends next, and when.
    pub(super) fn next_rested(&self) -> Option<(GroupId, Time)> {
        let (id, rest) =
            self.resting.iter().filter(|(_, rest)| rest.after < self.changes).min_by_key(|(_, rest)| rest.until)?;
        Some((*id, rest.until.max(self.next_costly_search)))
    }

    pub(super) fn end_due_rest(&mut self, now: Time) -> Option<GroupId> {
        let (id, _) = self.next_rested().filter(|(_, at)| *at <= now)?;
        self.next_costly_search = now + self.resting.remove(&id)?.length;
        Some(id)
    }

    pub(super) fn forget_pauses(&mut self) {
        (self.paused_until, self.next_costly_search, self.was_crowded) = Default::default();
        self.resting.clear();
    }
}
