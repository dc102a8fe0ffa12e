//! The parts of a split gang start together, and count as one attempt.

use fleetq_core::{AttemptId, Key, Reservation};
use fleetq_crds::fleet::{Part, Phase};
use fleetq_manager::offline::workers::assignment_name;

use super::Witness;
use super::attempts::Attempt;
use crate::tally::Seen;
use crate::world::World;

impl Attempt {
    pub(super) fn is_in_gang_with(&self, other: &Self) -> bool {
        let are_parts = self.part.is_some() && other.part.is_some();
        (&self.job, self.number) == (&other.job, other.number) && (are_parts || self.worker == other.worker)
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.end == Some(Phase::Succeeded)
    }
}

impl Witness {
    /// Whether `holds` is true of this attempt or, if it is a part, of parts that together have every rank.
    pub(super) fn whole(&self, attempt: &Attempt, holds: impl Fn(&Attempt) -> bool) -> bool {
        let Some(Part { world_size, .. }) = attempt.part else { return holds(attempt) };
        let members = self.attempts.iter().filter(|other| other.is_in_gang_with(attempt) && holds(other));
        let parts: Vec<Part> = members.filter_map(|member| member.part).collect();
        let mut rank = 0;
        while let Some(next) = parts.iter().find(|part| part.rank_offset == rank && part.pods > 0) {
            rank += next.pods;
        }
        rank == world_size && holds(attempt)
    }
}

impl World {
    /// Called before an Assignment is stored that is to run.
    pub(super) fn check_part_may_run(&mut self, worker: usize, name: &str) {
        let attempt = self.witness.attempt(worker, name);
        if attempt.part.is_none() {
            return;
        }
        let all_accepted = self.witness.whole(attempt, |part| part.was_held);
        self.require(all_accepted, "all parts", format_args!("{attempt} is to run before every part was accepted"));
        let mut earlier =
            self.witness.attempts.iter().filter(|old| old.job == attempt.job && old.number < attempt.number);
        if earlier.any(|old| old.worker == worker && old.has_succeeded()) {
            self.tally.count(Seen::RerunOfSucceededPart);
        }
    }

    /// Called when the core has a job's status written. That is summed from what `Core::parts` gives.
    pub(super) fn check_summed_parts(&self, key: &Key, id: &AttemptId) {
        let Some(index) = self.witness.find(self.clusters.index_of(&id.cluster), &assignment_name(id)) else { return };
        let (attempt, parts) = (&self.witness.attempts[index], self.manager.core.parts(key, id));
        let summed: u32 = parts.iter().map(|(_, part)| part.pods).sum();
        let pods = attempt.part.map_or(0, |part| part.world_size);
        self.require(
            summed == pods,
            "all parts",
            format_args!("the status of {attempt} covers {summed} of {pods} pods"),
        );
    }

    /// Whether a reservation is for a split gang of which some part neither runs nor has succeeded.
    pub(super) fn lacks_a_part(&self, job: &str, held: &Reservation) -> bool {
        let is_there = |part: &&Attempt| part.running_pods > 0 || part.has_succeeded();
        let parts = self.witness.attempts.iter().filter(|part| *part.job == *job && self.serves(part, held));
        held.clusters().len() > 1 && parts.filter(is_there).count() < held.clusters().len()
    }
}
