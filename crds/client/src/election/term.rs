//! The right to write, for a time.

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// One spell as the leader, from the wait for it to its end. It ends by the monotonic clock, whether or not any task
/// gets to run, and never begins again. See [`Client::during`](crate::Client::during).
#[derive(Clone, Debug)]
pub struct Term(watch::Sender<Stage>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Awaited,
    Until(Instant),
    Endless,
    Over,
}

impl Term {
    /// For a process that has no rival.
    pub fn endless() -> Self {
        Self(watch::Sender::new(Stage::Endless))
    }

    pub(super) fn awaited() -> Self {
        Self(watch::Sender::new(Stage::Awaited))
    }

    pub fn holds(&self) -> bool {
        matches!(self.stage(), Stage::Until(_) | Stage::Endless)
    }

    pub fn is_awaited(&self) -> bool {
        self.stage() == Stage::Awaited
    }

    pub(super) fn is_over(&self) -> bool {
        self.stage() == Stage::Over
    }

    /// Completes when the wait for it is over.
    pub fn begun(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut stages = self.0.subscribe();
        async move { _ = stages.wait_for(|stage| *stage != Stage::Awaited).await }
    }

    pub async fn ended(&self) {
        let mut stages = self.0.subscribe();
        loop {
            match self.stage() {
                Stage::Over => return,
                Stage::Until(end) => _ = timeout_at(end, stages.changed()).await,
                Stage::Awaited | Stage::Endless => _ = stages.changed().await,
            }
        }
    }

    /// Has no effect on one that is over.
    pub(super) fn extend(&self, until: Instant) {
        if !self.is_over() {
            self.0.send_replace(Stage::Until(until));
        }
    }

    pub(super) fn end(&self) {
        self.0.send_replace(Stage::Over);
    }

    fn stage(&self) -> Stage {
        match *self.0.borrow() {
            Stage::Until(end) if end <= Instant::now() => Stage::Over,
            stage => stage,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_term_that_has_lapsed_is_not_revived_by_a_late_renewal() {
        let (term, later) = (Term::awaited(), Instant::now() + Duration::from_hours(1));
        assert!(!term.holds() && term.begun().now_or_never().is_none());
        term.extend(later);
        assert!(term.holds() && term.begun().now_or_never().is_some() && term.ended().now_or_never().is_none());
        term.extend(Instant::now());
        term.extend(later);
        assert!(!term.holds() && term.ended().now_or_never().is_some());
    }
}
