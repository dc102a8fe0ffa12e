//! A running job is stopped only for a reason, and moved only from a lost worker to a place that awaits it.

use fleetq_core::{Cause, Name, Reservation, Stage, Status};
use fleetq_crds::fleet::{AssignmentSpec, Failover, Phase};

use super::attempts::Attempt;
use crate::tally::Seen;
use crate::world::World;

impl World {
    pub(super) fn serves(&self, attempt: &Attempt, held: &Reservation) -> bool {
        let cluster = &self.clusters.workers[attempt.worker].name;
        held.attempt == attempt.number && held.clusters().contains(cluster)
    }

    /// Whether its Assignment is there and not final. One that a late create has brought back does not count.
    fn stands(&self, attempt: &Attempt) -> bool {
        let is_there = self.clusters.workers[attempt.worker].assignments.get(&attempt.name).is_some();
        is_there && attempt.end.is_none() && !attempt.was_deleted
    }

    /// Whether every part of it stands, or has succeeded and still shows that.
    pub(super) fn is_intact(&self, attempt: &Attempt) -> bool {
        let is_done = |part: &Attempt| part.part.is_some() && part.has_succeeded() && !part.was_deleted;
        self.witness.whole(attempt, |part| self.stands(part) || is_done(part))
    }

    /// Called before a Workload's status is stored.
    pub(crate) fn witness_status(&mut self, job: &Name, old: &Status, new: &Status) {
        self.note(format_args!("the Workload of {job} becomes {:?}", new.stage));
        if let Some((before, after)) = old.stage.reservation().zip(new.stage.reservation()) {
            self.require(before == after, "valid writes", format_args!("the admission of {job} changes"));
        }
        let Stage::Admitted(held) = &old.stage else { return };
        if matches!(new.stage, Stage::Admitted(_) | Stage::Finished(..)) {
            return;
        }
        match new.eviction.as_ref().map(|eviction| eviction.cause) {
            Some(Cause::Preempted(_)) => self.tally.count(Seen::Preemption),
            Some(Cause::WorkerDrained) => self.tally.count(Seen::Drain),
            Some(Cause::JobSuspended | Cause::JobEdited | Cause::Deactivated) => {}
            cause => self.check_move(job, held, cause),
        }
    }

    /// For an eviction that nobody has asked for.
    fn check_move(&mut self, job: &Name, held: &Reservation, cause: Option<Cause>) {
        self.note_losses();
        let name = AssignmentSpec::name_for(job, held.attempt.cast_signed());
        let parts = held.clusters().iter().map(|cluster| self.witness.attempt(self.clusters.index_of(cluster), &name));
        let lost: Vec<usize> = parts.clone().filter(|part| part.was_lost).map(|part| part.worker).collect();
        let has_failed_beside_trouble = parts.clone().any(|part| part.end == Some(Phase::Failed))
            && parts.clone().any(|part| part.part.is_some() && self.was_troubled(part.worker, part.ordered_at));
        let old = self.witness.attempt(self.clusters.index_of(&held.clusters()[0]), &name);
        if cause == Some(Cause::WorkerLost) {
            self.tally.count(match (old.mode, old.part) {
                (Failover::Fenced, None) => Seen::FencedMove,
                (Failover::Fenced, Some(_)) => Seen::FencedSplitMove,
                (_, None) => Seen::Move,
                (_, Some(_)) => Seen::SplitMove,
            });
            if !held.charge.debits.is_empty() {
                self.tally.count(Seen::HeroMove);
            }
        } else if !self.is_intact(old) {
            return;
        }
        self.require(old.mode != Failover::Never, "never moved", format_args!("{old} is evicted for {cause:?}"));
        // A gang that cannot run on is not kept until it has another place: a part has failed, or is being fenced.
        if has_failed_beside_trouble || old.part.is_some() && old.mode == Failover::Fenced && !lost.is_empty() {
            return;
        }
        self.require(
            !lost.is_empty(),
            "needless stop",
            format_args!("{old} is evicted for {cause:?}, and was not lost"),
        );
        let mut later = self.witness.attempts.iter().filter(|new| new.job == old.job && new.number > old.number);
        let avoids = |new: &Attempt, lost: usize| self.witness.whole(new, |part| part.was_held && part.worker != lost);
        let has_place = later.any(|new| lost.iter().any(|lost| avoids(new, *lost)));
        self.require(has_place, "nowhere to go", format_args!("{old} is evicted for {cause:?} with no other place"));
    }

    /// Whether its job is admitted for it, and has no result.
    pub(super) fn is_awaited(&self, attempt: &Attempt) -> bool {
        let (hub, job) = (&self.clusters.hub, &attempt.job);
        let is_admitted = hub.workloads.get(job).is_some_and(|workload| match &workload.status.stage {
            Stage::Admitted(held) => self.serves(attempt, held) && !workload.deleting,
            _ => false,
        });
        is_admitted && hub.is_unfinished(job) && self.successes(job).next().is_none()
    }

    /// Called before its Assignment is told to stop, or is deleted by the manager.
    pub(super) fn check_stop(&self, attempt: &Attempt) {
        let is_needless = self.is_awaited(attempt) && self.stands(attempt) && self.is_intact(attempt);
        self.require(!is_needless, "needless stop", format_args!("{attempt} is stopped while it is admitted"));
    }
}
