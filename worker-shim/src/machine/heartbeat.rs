//! When to beat, and which Assignments to name as ended or as lapsed.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use fleetq_crds::fleet::{HeartbeatSpec, beat_period};

use super::turn::{Retry, Turn};
use super::{Action, Millis};

/// A manager trusts only a beat that differs from its first reading, so the first few come quickly.
const FIRST_GAPS: [Millis; 2] = [250, 750];
const ENDED_LISTED_FOR: Millis = 60_000;
/// Keeps the list under 256 KiB. Further names wait for their turn.
const MAX_ENDED: usize = 3_500;
/// As much again. With more there is no beat, until enough of their jobs have been suspended.
const MAX_LAPSED: usize = 3_500;

#[derive(Debug, Default)]
pub(super) struct Heartbeat {
    pub(super) creates_namespaces: bool,
    /// How far an earlier shim's clock was ahead of ours. Beats keep that lead, so that they only grow.
    lead: Millis,
    first: i64,
    last: i64,
    stored: usize,
    /// When the last beat was issued; `None` if the next is not to wait for the period.
    issued: Option<Millis>,
    period: Millis,
    /// How many of `ended` the write in flight has.
    in_flight: Option<usize>,
    retry: Retry,
    /// Each with the time when it was first stored.
    ended: VecDeque<(String, Option<Millis>)>,
    lapsed: BTreeSet<String>,
    kinds: BTreeSet<String>,
}

fn period(timeout_seconds: Option<i64>) -> Millis {
    let timeout = timeout_seconds.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.unsigned_abs()));
    beat_period(timeout).as_millis().try_into().unwrap_or(Millis::MAX)
}

impl Heartbeat {
    pub(super) fn start(&mut self, previous: HeartbeatSpec, now: Millis) {
        // Half the range leaves room to grow, whatever someone has written there.
        self.first = now.max(previous.beat.min(i64::MAX / 2) + 1);
        self.lead = self.first - now;
        self.ended.extend(previous.ended.into_iter().map(|name| (name, None)));
    }

    pub(super) fn has_beaten(&self) -> bool {
        self.stored > 0
    }

    /// That shim's clock may have been ahead, and a late write may have put an older beat back for this one to find.
    pub(super) fn is_from_an_earlier_shim(&self, beat: i64, now: Millis) -> bool {
        beat < self.first || !self.may_have_issued(beat, now)
    }

    /// A time of this shim's on the clock of beats.
    pub(super) fn as_beat(&self, time: Millis) -> i64 {
        time + self.lead
    }

    pub(super) fn as_time(&self, beat: i64) -> Millis {
        beat.saturating_sub(self.lead)
    }

    pub(super) fn may_have_issued(&self, beat: i64, now: Millis) -> bool {
        beat <= self.as_beat(now).max(self.last)
    }

    pub(super) fn age(&self, beat: i64, now: Millis) -> Millis {
        self.as_beat(now).saturating_sub(beat)
    }

    pub(super) fn hasten(&mut self) {
        self.issued = None;
    }

    pub(super) fn announce_ended(&mut self, name: String) {
        self.ended.push_back((name, None));
        self.issued = None;
    }

    pub(super) fn note_kind(&mut self, name: String, is_served: bool) {
        if is_served {
            self.kinds.insert(name);
        } else {
            self.kinds.remove(&name);
        }
        self.issued = None;
    }

    /// Says whether beats must name this attempt as lapsed.
    pub(super) fn note_lapse(&mut self, name: &str, is_named: bool) {
        if !is_named {
            self.lapsed.remove(name);
        } else if self.lapsed.insert(name.to_owned()) {
            self.issued = None;
        }
    }

    /// `timeout_seconds` is the shortest that any manager is known to have.
    pub(super) fn advance(&mut self, timeout_seconds: Option<i64>, turn: &mut Turn) {
        self.period = period(timeout_seconds);
        let gap = FIRST_GAPS.get(self.stored.saturating_sub(1)).map_or(self.period, |&gap| gap.min(self.period));
        let due = self.issued.map_or(0, |issued| issued + gap).max(self.retry.at);
        if self.in_flight.is_some() || self.lapsed.len() > MAX_LAPSED || !turn.reached(due) {
            return;
        }
        let expired = |(_, since): &(String, Option<Millis>)| since.is_some_and(|t| t + ENDED_LISTED_FOR <= turn.now);
        while self.ended.front().is_some_and(expired) {
            self.ended.pop_front();
        }
        let ended: Vec<String> = self.ended.iter().take(MAX_ENDED).map(|(name, _)| name.clone()).collect();
        self.last = self.as_beat(turn.now).max(self.last + 1);
        self.issued = Some(turn.now);
        self.in_flight = Some(ended.len());
        let lapsed = self.lapsed.iter().cloned().collect();
        let kinds = self.kinds.iter().cloned().collect();
        let creates_namespaces = self.creates_namespaces;
        turn.act(Action::Beat(HeartbeatSpec { beat: self.last, ended, lapsed, kinds, creates_namespaces, echo: None }));
    }

    pub(super) fn written(&mut self, succeeded: bool, now: Millis) {
        let sent = self.in_flight.take().unwrap_or(0);
        self.retry.record(succeeded, now);
        if succeeded {
            self.stored += 1;
            for (_, since) in self.ended.iter_mut().take(sent) {
                since.get_or_insert(now);
            }
        } else {
            self.issued = None;
            self.retry.at = self.retry.at.min(now + self.period);
        }
    }
}
