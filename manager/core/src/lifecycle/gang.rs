//! The parts of one attempt. Most have one. A gang that is split has an Assignment on each of its clusters, and these
//! start, stop and end together.

use super::attempt::{Attempt, Mandate};
use super::entry::Entry;
use super::eviction::Exit;
use crate::{AttemptId, Cause, Core, Failover, Outcome, Part, Progress, Reservation, Stage};

impl Attempt {
    pub(super) fn serves(&self, reservation: &Reservation) -> bool {
        reservation.attempt == self.id.number && reservation.clusters().contains(&self.id.cluster)
    }

    pub(super) fn is_beside(&self, other: &AttemptId) -> bool {
        self.id.number == other.number && self.id.job.uid == other.job.uid
    }

    pub(super) fn is_held(&self) -> bool {
        self.progress() == Progress::Held && !self.has_ended()
    }

    /// Whether it may have pods.
    pub(super) fn is_under_way(&self) -> bool {
        !self.is_unstarted() && !self.has_ended()
    }
}

impl Entry {
    pub(super) fn parts_of<'e>(&'e self, held: &Reservation) -> impl Iterator<Item = &'e Attempt> + Clone {
        self.attempts.iter().filter(move |attempt| attempt.serves(held))
    }

    /// True for a workload that runs on the manager cluster.
    pub(super) fn all_parts(&self, held: &Reservation, test: impl Fn(&Attempt) -> bool) -> bool {
        self.parts_of(held).filter(|part| test(part)).count() == held.clusters().len()
    }

    pub(crate) fn parts_like(&self, id: &AttemptId) -> Vec<(AttemptId, Part)> {
        let beside = self.attempts.iter().filter(|attempt| attempt.is_beside(id));
        let mut parts: Vec<_> = beside.filter_map(|attempt| Some((attempt.id.clone(), attempt.part?))).collect();
        parts.sort_unstable_by_key(|(_, part)| part.index);
        parts
    }

    /// The attempt that decides the job: a success of all the parts of any, or a failure of a part of the current one.
    pub(super) fn result(&self) -> Option<(&Attempt, Outcome)> {
        let job = self.live_job()?;
        let ended_in = |progress: Progress| {
            self.attempts
                .iter()
                .filter(move |attempt| attempt.id.job.uid == job.id.uid && attempt.progress() == progress)
        };
        let is_whole = |attempt: &&Attempt| {
            let done = || ended_in(Progress::Succeeded).filter(|other| other.is_beside(&attempt.id)).count();
            attempt.part.is_none_or(|part| done() >= part.parts as usize)
        };
        if let Some(attempt) = ended_in(Progress::Succeeded).find(is_whole) {
            return Some((attempt, Outcome::Succeeded));
        }
        let (Stage::Reserved(held) | Stage::Admitted(held) | Stage::Finished(_, Some(held))) = self.stage()? else {
            return None;
        };
        let failed = ended_in(Progress::Failed).find(|attempt| attempt.serves(held))?;
        self.part_cut_off(held).is_none().then_some((failed, Outcome::Failed))
    }

    /// Pods that cannot reach their peers fail, which is no fault of the job's.
    fn part_cut_off(&self, held: &Reservation) -> Option<&Attempt> {
        self.parts_of(held)
            .find(|part| part.is_cut_off && part.is_under_way() && part.frozen.failover != Failover::Never)
    }

    /// A gang that cannot run on is not kept for its worker's return.
    pub(super) fn gang_exit(&self, held: &Reservation) -> Option<Exit> {
        let parts = Some(self.parts_of(held)).filter(|_| held.is_split())?;
        let message =
            if let Some(lost) = parts.clone().find(|part| part.is_lost && part.is_under_way() && part.is_fenced()) {
                format!("{} is lost and fences its part, so the other parts stop too", lost.id.cluster)
            } else {
                let failed = parts.clone().find(|part| part.progress() == Progress::Failed)?;
                let cut_off = &self.part_cut_off(held)?.id.cluster;
                format!("its part on {} failed while {cut_off} was out of reach, so it starts again", failed.id.cluster)
            };
        Some(Exit::evict(Cause::WorkerLost, message))
    }

    /// The parts that a gang leaves behind on workers that answer, when it moves off a lost one.
    pub(super) fn is_survivor(&self, attempt: &Attempt) -> bool {
        !attempt.is_lost && self.reservation().is_some_and(|held| held.is_split() && attempt.serves(held))
    }
}

impl Core {
    /// No part is told to run until each is accepted and within reach, unless one has been told already.
    pub(super) fn may_start(&self, entry: &Entry, held: &Reservation) -> bool {
        let is_ready =
            |part: &Attempt| part.mandate == Mandate::Run || part.is_held() && self.fleet.is_active(&part.id.cluster);
        !held.is_split() || entry.all_parts(held, is_ready)
    }
}
