//! Growing delays between attempts.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff as _;

const JITTER: f64 = 0.25;

/// Delays that double from `first` to `cap`, with jitter. It never gives up.
#[derive(Debug)]
pub struct Backoff {
    delays: backoff::ExponentialBackoff,
    cap: Duration,
}

impl Backoff {
    pub fn new(first: Duration, cap: Duration) -> Self {
        // Leaves room for the jitter, which must still spread clients once they have all reached the cap.
        let highest = cap.div_f64(1.0 + JITTER);
        let delays = ExponentialBackoffBuilder::new()
            .with_initial_interval(first.min(highest))
            .with_max_interval(highest)
            .with_multiplier(2.0)
            .with_randomization_factor(JITTER)
            // The crate's default is to give up after 15 minutes.
            .with_max_elapsed_time(None)
            .build();
        Self { delays, cap }
    }

    /// How long to wait before the next attempt: never more than the cap.
    pub fn next_delay(&mut self) -> Duration {
        self.delays.next_backoff().map_or(self.cap, |delay| delay.min(self.cap))
    }

    pub fn reset(&mut self) {
        self.delays.reset();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_the_cap_and_start_over_on_reset() {
        let (first, cap) = (Duration::from_millis(100), Duration::from_secs(5));
        let mut backoff = Backoff::new(first, cap);
        let delays: Vec<_> = (0..1000).map(|_| backoff.next_delay()).collect();
        assert!(delays[0] < first * 2);
        assert!(delays[10..].iter().all(|delay| (cap / 2..=cap).contains(delay)));
        backoff.reset();
        assert!(backoff.next_delay() < first * 2);
    }

    #[test]
    fn delays_are_still_spread_at_the_cap_and_after_a_day() {
        let cap = Duration::from_secs(5);
        let mut backoff = Backoff::new(cap, cap);
        let day_ago = backoff.delays.start_time.checked_sub(Duration::from_hours(24));
        backoff.delays.start_time = day_ago.unwrap_or(backoff.delays.start_time);
        let delays: std::collections::BTreeSet<_> = (0..1000).map(|_| backoff.next_delay()).collect();
        assert!(delays.len() > 900 && delays.last() <= Some(&cap), "{delays:?}");
    }
}
