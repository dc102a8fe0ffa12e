//! When to beat, and which deleted Assignments to name as ended.

use std::collections::VecDeque;

use fleetq_crds::fleet::HeartbeatSpec;

use super::turn::{Retry, Turn};
use super::{Action, Millis};

const PERIOD: Millis = 2_000;
/// A manager trusts only a beat that differs from its first reading, so the first few come quickly.
const FIRST_GAPS: [Millis; 2] = [250, 750];
const ENDED_LISTED_FOR: Millis = 60_000;
/// Keeps the Heartbeat under 256 KiB. Further names wait for their turn.
const MAX_ENDED: usize = 3_500;

#[derive(Debug, Default)]
pub(super) struct Heartbeat {
    /// How far an earlier shim's clock was ahead of ours. Beats keep that lead, so that they only grow.
    lead: Millis,
    first: i64,
    last: i64,
    stored: usize,
    due: Millis,
    /// How many of `ended` the write in flight has.
    in_flight: Option<usize>,
    retry: Retry,
    /// Each with the time when it was first stored.
    ended: VecDeque<(String, Option<Millis>)>,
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

    pub(super) fn is_from_an_earlier_shim(&self, beat: i64) -> bool {
        beat < self.first
    }

    /// A time of this shim's on the clock of beats.
    pub(super) fn as_beat(&self, time: Millis) -> i64 {
        time + self.lead
    }

    pub(super) fn age(&self, beat: i64, now: Millis) -> Millis {
        self.as_beat(now).saturating_sub(beat)
    }

    pub(super) fn announce_ended(&mut self, name: String) {
        self.ended.push_back((name, None));
        self.due = 0;
    }

    pub(super) fn advance(&mut self, turn: &mut Turn) {
        if self.in_flight.is_some() || !turn.reached(self.due.max(self.retry.at)) {
            return;
        }
        let expired = |(_, since): &(String, Option<Millis>)| since.is_some_and(|t| t + ENDED_LISTED_FOR <= turn.now);
        while self.ended.front().is_some_and(expired) {
            self.ended.pop_front();
        }
        let ended: Vec<String> = self.ended.iter().take(MAX_ENDED).map(|(name, _)| name.clone()).collect();
        self.last = self.as_beat(turn.now).max(self.last + 1);
        self.due = turn.now + FIRST_GAPS.get(self.stored).unwrap_or(&PERIOD);
        self.in_flight = Some(ended.len());
        turn.act(Action::Beat(HeartbeatSpec { beat: self.last, ended, echo: None }));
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
            self.due = 0;
            self.retry.at = self.retry.at.min(now + PERIOD);
        }
    }
}
