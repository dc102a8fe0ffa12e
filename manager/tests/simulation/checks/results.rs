//! A success counts, whichever attempt had it, and a finished job never starts again.

use fleetq_core::{AssignmentEdit, AssignmentRecord, AttemptId, Name, Outcome, Progress};
use fleetq_crds::fleet::{Failover, Phase};
use fleetq_manager::offline::workers::assignment_name;

use super::attempts::Attempt;
use crate::tally::Seen;
use crate::world::World;

impl World {
    /// The attempts that have succeeded. A split one counts once, when all its parts have.
    pub(super) fn successes(&self, job: &Name) -> impl Iterator<Item = &Attempt> {
        let is_first = move |attempt: &&Attempt| attempt.job == *job && attempt.part.is_none_or(|part| part.index == 0);
        self.witness.attempts.iter().filter(is_first).filter(|first| self.witness.whole(first, Attempt::has_succeeded))
    }

    pub(super) fn witness_news_of(&mut self, AssignmentRecord { id, report, .. }: &AssignmentRecord) {
        let (worker, name) = (self.clusters.index_of(&id.cluster), assignment_name(id));
        let attempt = self.witness.attempt_mut(worker, &name);
        (attempt.is_known, attempt.shows_success) = (true, report.progress == Progress::Succeeded);
        if self.witness.whole(self.witness.attempt(worker, &name), |part| part.shows_success) {
            self.witness.known_successes.insert(id.job.uid.clone());
        }
    }

    /// The core need not remember a part's success until the other parts have theirs, once it has given up the gang.
    pub(super) fn witness_forgetting(&mut self, id: &AttemptId) {
        self.witness.attempt_mut(self.clusters.index_of(&id.cluster), &assignment_name(id)).shows_success = false;
    }

    pub(super) fn witness_order(&mut self, id: &AttemptId, edit: &AssignmentEdit) {
        let job = &id.job.uid;
        let is_to_run = match edit {
            AssignmentEdit::Create(new) => new.launch.is_some() && new.hold.is_none(),
            other => matches!(other, AssignmentEdit::Start(_)),
        };
        if is_to_run {
            let is_finished = self.clusters.hub.jobs.get(job).is_some_and(|job| job.finish.is_some());
            let is_over = is_finished || self.witness.known_successes.contains(job);
            self.require(!is_over, "finished job", format_args!("{job} is told to run again on {}", id.cluster));
            self.excuse_stripped();
        }
        if *edit == AssignmentEdit::Delete {
            let attempt = self.witness.attempt(self.clusters.index_of(&id.cluster), &assignment_name(id));
            self.check_success_is_kept(attempt, self.witness.whole(attempt, |part| part.shows_success));
        }
    }

    /// Called before the manager's job is given its result.
    pub(crate) fn witness_finish(&mut self, job: &Name, outcome: Outcome) {
        let mut attempts = self.witness.attempts.iter().filter(|attempt| attempt.job == *job);
        let (cause, if_split) = match outcome {
            Outcome::Succeeded => (self.successes(job).next(), Seen::SplitSuccess),
            _ => (attempts.rfind(|attempt| attempt.end == Some(Phase::Failed)), Seen::SplitFailure),
        };
        let is_true = cause.is_some() && self.submissions[job].fails == (outcome != Outcome::Succeeded);
        self.require(is_true, "result", format_args!("{job} ends as {outcome:?}, and its pods did not"));
        let current = self.clusters.hub.workloads.get(job).and_then(|workload| workload.status.stage.reservation());
        let is_old = current.is_some_and(|held| self.successes(job).any(|old| old.number < held.attempt));
        let split = cause.filter(|cause| cause.part.is_some());
        let has_waited = split.is_some_and(|part| part.mode == Failover::Never && part.was_lost);
        let seen =
            [(split.is_some(), if_split), (has_waited, Seen::SplitGangWaited), (is_old, Seen::SuccessOfOldAttempt)];
        seen.into_iter().filter(|(has_happened, _)| *has_happened).for_each(|(_, seen)| self.tally.count(seen));
    }

    /// Called before the manager deletes an Assignment.
    pub(crate) fn witness_removal(&mut self, worker: usize, name: &str) {
        let Some(stored) = self.clusters.workers[worker].assignments.get(name) else { return };
        let attempt = self.witness.attempt(worker, name);
        self.check_stop(attempt);
        let has_succeeded = stored.status.as_ref().is_some_and(|status| status.phase == Some(Phase::Succeeded));
        self.check_success_is_kept(attempt, has_succeeded && attempt.part.is_none());
        let is_needed = has_succeeded && self.is_awaited(attempt) && self.is_intact(attempt);
        self.require(!is_needed, "result", format_args!("the success of {attempt} is deleted while its gang runs"));
    }

    fn check_success_is_kept(&self, attempt: &Attempt, is_a_success: bool) {
        let is_the_only = self.successes(&attempt.job).count() == 1;
        let is_dropped = is_a_success && is_the_only && self.clusters.hub.is_unfinished(&attempt.job);
        self.require(
            !is_dropped,
            "result",
            format_args!("the success of {attempt} is deleted before its job shows it"),
        );
    }
}
