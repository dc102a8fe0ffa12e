//! A success counts, whichever attempt had it, and a finished job never starts again.

use fleetq_core::{AssignmentEdit, AssignmentRecord, AttemptId, Name, Outcome, Progress};
use fleetq_crds::fleet::Phase;
use fleetq_manager::offline::workers::assignment_name;

use super::attempts::Attempt;
use crate::tally::Seen;
use crate::world::World;

impl World {
    fn ended_as(&self, job: &Name, phase: Phase) -> impl Iterator<Item = &Attempt> {
        self.witness.attempts.iter().filter(move |attempt| attempt.job == *job && attempt.end == Some(phase))
    }

    pub(super) fn has_ended_as(&self, job: &Name, phase: Phase) -> bool {
        self.ended_as(job, phase).next().is_some()
    }

    pub(super) fn witness_news_of(&mut self, AssignmentRecord { id, report, .. }: &AssignmentRecord) {
        self.witness.attempt_mut(self.clusters.index_of(&id.cluster), &assignment_name(id)).is_known = true;
        if report.progress == Progress::Succeeded {
            self.witness.known_successes.insert(id.job.uid.clone());
        }
    }

    pub(super) fn witness_order(&mut self, id: &AttemptId, edit: &AssignmentEdit) {
        let is_to_run = match edit {
            AssignmentEdit::Create(new) => new.launch.is_some() && new.hold.is_none(),
            other => matches!(other, AssignmentEdit::Start(_)),
        };
        if is_to_run {
            let job = &id.job.uid;
            let is_finished = self.clusters.hub.jobs.get(job).is_some_and(|job| job.finish.is_some());
            let is_over = is_finished || self.witness.known_successes.contains(job);
            self.require(!is_over, "finished job", format_args!("{job} is told to run again on {}", id.cluster));
            self.excuse_stripped();
        }
    }

    /// Called before the manager's job is given its result.
    pub(crate) fn witness_finish(&mut self, job: &Name, outcome: Outcome) {
        let phase = if outcome == Outcome::Succeeded { Phase::Succeeded } else { Phase::Failed };
        let is_true = self.has_ended_as(job, phase) && self.submissions[job].fails == (phase == Phase::Failed);
        self.require(is_true, "result", format_args!("{job} ends as {outcome:?}, and its pods did not"));
        let current = self.clusters.hub.workloads.get(job).and_then(|workload| workload.status.stage.reservation());
        if current.is_some_and(|held| self.ended_as(job, Phase::Succeeded).any(|old| old.number < held.attempt)) {
            self.tally.count(Seen::SuccessOfOldAttempt);
        }
    }

    /// Called before the manager deletes an Assignment.
    pub(crate) fn witness_removal(&mut self, worker: usize, name: &str) {
        let Some(stored) = self.clusters.workers[worker].assignments.get(name) else { return };
        let attempt = self.witness.attempt(worker, name);
        self.check_stop(attempt);
        let has_succeeded = stored.status.as_ref().is_some_and(|status| status.phase == Some(Phase::Succeeded));
        let is_the_only = self.ended_as(&attempt.job, Phase::Succeeded).count() == 1;
        let is_dropped = has_succeeded && is_the_only && self.clusters.hub.is_unfinished(&attempt.job);
        self.require(
            !is_dropped,
            "result",
            format_args!("the success of {attempt} is deleted before its job shows it"),
        );
    }
}
