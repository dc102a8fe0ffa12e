//! How long each worker has gone without an answer, and whether that is the worker's fault.

use std::time::Duration;

use super::{Fleet, Worker};
use crate::{Settings, Time};

/// When the manager last heard from any worker. While it hears none, it is more likely cut off itself than all of them.
#[derive(Debug, Default)]
pub(crate) struct Hearing {
    /// A manager knows nothing of what its predecessor heard, so no silence begins before this.
    pub(crate) began: Time,
    last_answer: Time,
    /// The sum of all stretches in which no worker answered.
    deaf_for: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Silence {
    last_answer: Time,
    /// [`Hearing::deaf_for`] as it was then.
    deaf_before: Duration,
    /// Since when its API server has answered without a beat.
    beatless_since: Time,
    /// Whether its shim was silent when its API server last answered. Such a shim fences nothing.
    pub(crate) of_shim: bool,
    /// Whether no beat has come since it was listed, so that its shim may have died unnoticed.
    is_unproven: bool,
    /// It stays lost until it answers.
    pub(crate) is_lost: bool,
}

impl Silence {
    /// What an earlier manager has stored counts only until this one hears the worker itself.
    pub(super) fn recall_silent_shim(&mut self) {
        self.of_shim |= self.last_answer == Time::default();
    }

    /// Whether its shim is known to have lived when its API server last answered.
    pub(crate) fn can_fence(&self) -> bool {
        !self.of_shim && !self.is_unproven
    }

    /// No beat can prove the shim any more, which the next manager must know too.
    pub(super) fn lose_reach(&mut self) {
        self.of_shim |= self.is_unproven;
    }

    /// Deleting its MultiKueueCluster is how an administrator says that nothing runs there without a shim.
    pub(super) fn pardon(&mut self) {
        (self.of_shim, self.is_unproven) = (false, false);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Beat,
    Probe,
    /// It ends a gap in which beats may have been missed.
    List,
}

impl Settings {
    /// Longer than between any two answers of a worker that can be reached.
    fn longest_gap(&self) -> Duration {
        self.worker_patience.min(self.worker_lost_timeout) / 2
    }
}

impl Fleet {
    /// Says whether this ends a stretch in which no worker answered, which puts off every other worker's loss.
    pub(super) fn hear(&mut self, name: &str, answer: Answer, settings: &Settings, now: Time) -> bool {
        let hearing = &mut self.hearing;
        let gap = now.since(hearing.last_answer.max(hearing.began));
        let was_deaf = hearing.began > Time::default() && gap > settings.longest_gap();
        hearing.deaf_for += if was_deaf { gap } else { Duration::ZERO };
        hearing.last_answer = now;
        if let Some(Worker { silence, .. }) = self.workers.get_mut(name) {
            match answer {
                Answer::Beat => (silence.beatless_since, silence.of_shim, silence.is_unproven) = (now, false, false),
                Answer::List => (silence.beatless_since, silence.is_unproven) = (now, true),
                Answer::Probe => silence.of_shim |= now.since(silence.beatless_since) > settings.longest_gap(),
            }
            (silence.last_answer, silence.deaf_before, silence.is_lost) = (now, hearing.deaf_for, false);
        }
        was_deaf
    }

    pub(crate) fn last_answer(&self, worker: &Worker) -> Time {
        worker.silence.last_answer.max(self.hearing.began)
    }

    /// When it counts as lost. `None` while the manager hears nobody.
    pub(super) fn lost_at(&self, worker: &Worker, settings: &Settings, now: Time) -> Option<Time> {
        let Hearing { began, last_answer, deaf_for } = self.hearing;
        let excused = deaf_for.saturating_sub(worker.silence.deaf_before);
        let hears = began > Time::default() && now.since(last_answer.max(began)) <= settings.longest_gap();
        hears.then(|| self.last_answer(worker) + settings.worker_lost_timeout + excused)
    }
}
