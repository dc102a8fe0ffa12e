//! One object's write under way, and its backoff.

use std::time::Duration;

use crate::time::doubling;
use crate::{Time, Version, WriteResult};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// `I` is what the write was for, which decides what its end means.
#[derive(Debug)]
pub(super) struct Slot<I> {
    under_way: Option<(I, Option<Version>)>,
    failures: u32,
    retry_at: Time,
    /// Whether the API server refused the last write.
    pub(super) refused: bool,
}

impl<I> Default for Slot<I> {
    fn default() -> Self {
        Self { under_way: None, failures: 0, retry_at: Time::default(), refused: false }
    }
}

impl<I> Slot<I> {
    pub(super) fn is_busy(&self) -> bool {
        self.under_way.is_some()
    }

    /// Whether it is as good as new.
    pub(super) fn is_idle(&self, now: Time) -> bool {
        self.is_ready(now) && !self.has_failed() && !self.refused
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failures > 0
    }

    /// When its backoff ends, if that is still ahead.
    pub(super) fn resting_until(&self, now: Time) -> Option<Time> {
        Some(self.retry_at).filter(|at| *at > now)
    }

    pub(super) fn is_ready(&self, now: Time) -> bool {
        !self.is_busy() && self.resting_until(now).is_none()
    }

    pub(super) fn begin(&mut self, intent: I, version: Option<Version>) {
        self.under_way = Some((intent, version));
    }

    /// Ends the write. `version` is the object's now.
    ///
    /// A write that should have changed the object and did not backs off like a failure, as it would be asked for again
    /// at once. `expects_change` tells those from the writes whose end is itself the news.
    pub(super) fn end(
        &mut self,
        result: &WriteResult,
        version: Option<Version>,
        now: Time,
        expects_change: impl FnOnce(&I) -> bool,
    ) -> Option<I> {
        let (intent, sent) = self.under_way.take()?;
        self.refused = matches!(result, WriteResult::Refused(_));
        let settled = match result {
            WriteResult::Done => sent != version || !expects_change(&intent),
            WriteResult::Conflict => sent != version,
            WriteResult::CannotStart(_) => true,
            WriteResult::Unknown | WriteResult::Refused(_) => false,
        };
        self.failures = if settled { 0 } else { self.failures.saturating_add(1) };
        self.retry_at = if settled { now } else { now + doubling(FIRST_WAIT, LONGEST_WAIT, self.failures) };
        Some(intent)
    }

    /// The object has changed, so what failed before is worth trying at once.
    pub(super) fn object_changed(&mut self) {
        self.retry_at = Time::default();
    }
}
