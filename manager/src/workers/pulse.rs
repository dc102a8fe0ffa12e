//! Tells a live shim from a dead one, and a silent shim from a watch that is stuck.

use std::time::Duration;

use tokio::time::Instant;

/// How long the watch may stay behind a beat that a probe has read.
const LONGEST_LAG: Duration = Duration::from_secs(4);

/// What one session knows of the shim's Heartbeat.
pub(super) struct Pulse {
    period: Duration,
    /// The last beat that the watch delivered.
    beat: Option<i64>,
    /// When a probe first read a beat that the watch had not delivered.
    behind_since: Option<Instant>,
    next_probe: Instant,
}

impl Pulse {
    pub(super) fn new(period: Duration, now: Instant) -> Self {
        Self { period, beat: None, behind_since: None, next_probe: now + overdue_after(period) }
    }

    /// The watch delivered the Heartbeat; `None` if it is gone or has no beat. Returns whether this is another beat.
    pub(super) fn watched(&mut self, beat: Option<i64>, now: Instant) -> bool {
        self.behind_since = None;
        let differs = beat.is_some() && beat != self.beat;
        if differs {
            self.beat = beat;
            self.next_probe = now + overdue_after(self.period);
        }
        differs
    }

    pub(super) fn next_probe(&self) -> Instant {
        self.next_probe
    }

    pub(super) fn probe_sent(&mut self, now: Instant) {
        self.next_probe = now + self.period;
    }

    /// Whether the last probe read a beat that the watch has not delivered.
    pub(super) fn is_behind(&self) -> bool {
        self.behind_since.is_some()
    }

    /// A probe read the Heartbeat. Returns whether the watch is stuck.
    pub(super) fn probed(&mut self, beat: Option<i64>, now: Instant) -> bool {
        if beat.is_none() || beat == self.beat {
            self.behind_since = None;
            return false;
        }
        now - *self.behind_since.get_or_insert(now) >= LONGEST_LAG
    }
}

/// Half a period of slack keeps a punctual shim from being probed.
fn overdue_after(period: Duration) -> Duration {
    period + period / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_secs(2);

    #[test]
    fn only_another_beat_puts_off_the_probe() {
        let start = Instant::now();
        let mut pulse = Pulse::new(PERIOD, start);
        assert!(pulse.watched(Some(1), start + PERIOD));
        let due = pulse.next_probe();
        assert!(due > start + PERIOD * 2);
        assert!(!pulse.watched(Some(1), start + PERIOD * 2));
        assert!(!pulse.watched(None, start + PERIOD * 2));
        assert_eq!(pulse.next_probe(), due);
    }

    #[test]
    fn a_silent_shim_is_no_stuck_watch() {
        let start = Instant::now();
        let mut pulse = Pulse::new(PERIOD, start);
        pulse.watched(Some(1), start);
        assert!((1..10).all(|round| !pulse.probed(Some(1), start + PERIOD * round)));
    }

    #[test]
    fn a_watch_is_stuck_once_it_has_long_missed_what_probes_read() {
        let start = Instant::now();
        let mut pulse = Pulse::new(PERIOD, start);
        assert!(!pulse.probed(Some(1), start));
        pulse.watched(Some(1), start + PERIOD);
        assert!(!pulse.probed(Some(2), start + LONGEST_LAG));
        assert!(pulse.probed(Some(3), start + LONGEST_LAG * 2));
    }
}
