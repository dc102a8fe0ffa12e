//! A workload that a claim has named, or whose worker is drained: when it saves, when it goes, and what it is told.

use super::attempt::Attempt;
use super::entry::Entry;
use super::eviction::Exit;
use crate::preemption::{Doom, tag_of};
use crate::{Cause, Core, Ground, Progress, Readiness, Reservation, Stage, Told};

/// Stored claims could be edited to name each other.
const MOST_HEIRS: usize = 16;

impl Core {
    pub(super) fn doom_of(&self, entry: &Entry) -> Option<Doom> {
        self.claims.doom(tag_of(&entry.key, entry.stake()?.attempt))
    }

    pub(super) fn drain_of(&self, entry: &Entry) -> Option<String> {
        self.catalog.drain_of(entry.permission()?.target.as_ref()?)
    }

    /// Starts the clock on `checkpointWait`.
    pub(super) fn time_save(&self, entry: &mut Entry) {
        let running = entry.permission().filter(|_| matches!(entry.stage(), Some(Stage::Admitted(_)))).cloned();
        let (Some(held), doom) = (running, self.doom_of(entry)) else { return };
        let wait = self.catalog.policy(&held.charge.cluster_queue).checkpoint_wait;
        let is_drained = self.drain_of(entry).is_some();
        let readiness = entry.workload.as_ref().and_then(|workload| workload.status.readiness);
        let was_ready = readiness.is_some_and(|(readiness, _)| readiness != Readiness::WaitForStart);
        let Some(attempt) = entry.attempts.iter_mut().find(|attempt| attempt.serves(&held)) else { return };
        let can_save =
            !wait.is_zero() && attempt.progress() == Progress::Accepted && self.fleet.is_active(&attempt.id.cluster);
        let was_asked = attempt.report().is_some_and(|report| report.told == Told::Checkpoint);
        // A job whose pods have yet to start has nothing to save, and would never answer.
        let has_run =
            attempt.report().is_some_and(|report| was_ready || report.pods.ready || report.last_checkpoint.is_some());
        // The time of a request is lost in a restart, and the claim's stands in, so that restarts do not prolong the wait.
        let claimed_at = doom.as_ref().map(|doom| doom.claimed_at);
        let is_due = has_run && (is_drained || doom.is_some_and(|doom| doom.armed));
        let first = if was_asked { Some(claimed_at.unwrap_or(self.now)) } else { is_due.then_some(self.now) };
        attempt.asked_to_save_at =
            attempt.asked_to_save_at.or(first).filter(|_| can_save && (is_drained || claimed_at.is_some()));
        let ends = attempt.asked_to_save_at.map(|at| at + wait);
        entry.wake(ends);
    }

    /// What to say of its last save. `None` while it cannot be stopped, or has time left to save.
    fn last_save(&self, attempt: Option<&Attempt>, held: &Reservation) -> Option<&'static str> {
        let Some(attempt) = attempt else { return Some("") };
        let wait = self.catalog.policy(&held.charge.cluster_queue).checkpoint_wait;
        let saved = attempt.report().is_some_and(|report| report.saved && report.told == Told::Checkpoint);
        match attempt.asked_to_save_at {
            _ if self.is_silent(attempt) => None,
            Some(_) if saved => Some(". It had saved its state on request"),
            Some(at) if self.now < at + wait => None,
            Some(_) => Some(". It was asked to save its state, and had not when checkpointWait ended"),
            None => Some(""),
        }
    }

    pub(super) fn drain_exit(&self, entry: &Entry, held: &Reservation) -> Option<Exit> {
        let (why, save) = (self.drain_of(entry)?, self.last_save(entry.attempt_of(held), held)?);
        Some(Exit::evict(Cause::WorkerDrained, why + save))
    }

    pub(super) fn preemption_exit(&self, entry: &Entry, held: &Reservation) -> Option<Exit> {
        let doom = self.doom_of(entry).filter(|doom| doom.armed)?;
        let save = self.last_save(entry.attempt_of(held), held)?;
        // A claim that has been preempted itself evicts on behalf of the one that took its place.
        let heirs = std::iter::successors(Some(doom.claimant), |tag| {
            self.claims.doom(*tag).filter(|doom| doom.armed).map(|doom| doom.claimant)
        });
        let claimant = self.occupants.tagged(heirs.take(MOST_HEIRS).last()?)?;
        let (name, queue, priority) = (&claimant.name, &claimant.charge.cluster_queue, claimant.priority);
        let why = match doom.ground {
            Ground::InClusterQueue => "which comes first in their queue",
            Ground::InCohortReclamation => "which takes back quota that this job's queue had borrowed",
            Ground::InCohortFairSharing => "whose queue has a lower share of their cohort",
            Ground::InCohortReclaimWhileBorrowing => "which has a higher priority while both their queues borrow",
        };
        let message = format!("preempted by {name} (ClusterQueue {queue}, priority {priority}), {why}{save}");
        Some(Exit::evict(Cause::Preempted(doom.ground), message))
    }
}
