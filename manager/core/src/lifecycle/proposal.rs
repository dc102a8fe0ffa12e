//! A reservation or a claim between the moment it is decided and the moment it is stored. It counts all that time.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Attempt, Presence};
use super::entry::{Entry, EntryId};
use crate::admission::{Plan, Rank, Shape};
use crate::fleet::Place;
use crate::preemption::Condemned;
use crate::text::{clipped, some_of};
use crate::{AttemptId, Claim, Core, Debits, Frozen, Name, Placement, Reservation, Stage, Target, Terms, Version};

#[derive(Debug)]
pub(crate) struct Proposal {
    pub(super) reservation: Arc<Reservation>,
    /// Where the reservation has to wait for others to leave.
    pub(super) claim: Option<Arc<Claim>>,
    /// Whether it takes the place of a stored claim.
    ends_a_claim: bool,
    /// The attempt on a lost worker whose place it takes.
    pub(super) leaves: Option<u64>,
    pub(super) shape: Arc<Shape>,
    /// The version against which it was sent. While that is the Workload's, the write may still land.
    pub(super) sent_against: Option<Version>,
}

impl Core {
    /// Gives the workload of this rank its quota and nodes, or its claim to them.
    pub(crate) fn propose(&mut self, rank: Rank, shape: Arc<Shape>, plan: Plan) {
        let Some(mut entry) = self.entries.take(rank.entry) else { return };
        self.leave_seat(&mut entry);
        self.chores.rush.note_start(self.now);
        let terms = Terms { at: self.now, aged_to: shape.aged_to(rank) };
        let unplaced =
            Reservation::new(shape.queue.clone(), 0, None, plan.choice.grants, terms).with_debits(plan.debits);
        let is_left_behind = |(cluster, _): &(Name, _)| {
            entry.attempts.iter().any(|old| old.id.cluster == *cluster && old.is_under_way() && entry.is_survivor(old))
        };
        // A gang that moves waits for its own parts to leave the clusters that it stays on.
        let victims = plan.victims.or_else(|| plan.place.iter().any(is_left_behind).then(Vec::new));
        let reservation = Arc::new(self.plan_attempt(&mut entry, unplaced, plan.place));
        let claim = victims.map(|victims| {
            self.count_claim(&mut entry, plan.borrowing > 0);
            let message = awaiting(&victims, reservation.target.as_ref());
            let victims = victims.iter().map(|condemned| condemned.victim).collect();
            Arc::new(Claim { reservation: reservation.clone(), victims, message })
        });
        let leaves = entry.reservation().map(|held| held.attempt);
        entry.proposal = Some(Proposal { reservation, claim, ends_a_claim: false, leaves, shape, sent_against: None });
        self.entries.put(entry);
        self.reconcile(rank.entry);
    }

    /// Turns a stored claim into a reservation. With another `place` that is a new attempt, and the held one is stopped.
    pub(crate) fn ripen(&mut self, id: EntryId, shape: Arc<Shape>, place: Option<Place>, debits: Option<Debits>) {
        let Some(mut entry) = self.entries.take(id) else { return };
        if let Some(claimed) = entry.claim().map(|claim| claim.reservation.clone()) {
            let mut reservation = Reservation { terms: Terms { at: self.now, ..claimed.terms }, ..(*claimed).clone() };
            if let Some(debits) = debits {
                reservation = reservation.with_debits(debits);
            }
            if let Some(place) = place {
                reservation = self.plan_attempt(&mut entry, reservation, place);
            }
            let reservation = Arc::new(reservation);
            entry.attempts.iter_mut().for_each(|attempt| attempt.is_ours |= attempt.serves(&reservation));
            entry.proposal = Some(Proposal {
                reservation,
                claim: None,
                ends_a_claim: true,
                leaves: None,
                shape,
                sent_against: None,
            });
        }
        self.entries.put(entry);
        self.reconcile(id);
    }

    /// Gives a reservation the next attempt's number, and its worker.
    fn plan_attempt(&mut self, entry: &mut Entry, reservation: Reservation, place: Place) -> Reservation {
        let stored = entry.workload.as_ref().map(|workload| workload.status.last_attempt);
        let previous = entry.attempts.iter().map(|attempt| attempt.id.number).chain(stored).max().unwrap_or(0);
        let number = self.numbering.next(entry.job_name(), previous, self.now);
        let queue = &reservation.charge.cluster_queue;
        let dispatch = self.queues.get(queue).and_then(|queue| queue.dispatch.as_ref());
        // Both the Assignment and the Workload store whole seconds.
        let [timeout, grace] = [self.settings.worker_lost_timeout, self.grace_in(queue, entry)]
            .map(|time| Duration::from_secs(time.as_secs()));
        let frozen = Frozen { failover: entry.failover, timeout, grace };
        let pods = |placement: &Placement| placement.iter().flat_map(|set| &set.nodes).map(|(_, pods)| pods).sum();
        let target = dispatch.filter(|_| !place.is_empty()).map(|dispatch| Target {
            clusters: place.iter().map(|(cluster, _)| cluster.clone()).collect(),
            split: place.iter().filter(|_| place.len() > 1).map(|(_, placement)| pods(placement)).collect(),
            check: dispatch.check.clone(),
            frozen,
            provisions: place.iter().any(|(_, placement)| placement.is_empty()),
        });
        let reservation = Reservation { attempt: number, target, ..reservation };
        for (cluster, placement) in place {
            let Some(job) = entry.owner().cloned() else { break };
            let (part, id) = (reservation.part_on(&cluster), AttemptId { cluster, job, number });
            let attempt = Attempt::new(id, reservation.charge.clone(), placement, frozen, Presence::Planned);
            self.add_attempt(entry, Attempt { part, ..attempt });
        }
        reservation
    }

    /// Drops a proposal that the Workload has overtaken, and notes when a write of it can no longer land.
    pub(super) fn settle_proposal(entry: &mut Entry) {
        let (Some(proposal), Some(workload)) = (&mut entry.proposal, &entry.workload) else {
            entry.proposal = None;
            return;
        };
        let stands = match &workload.status.stage {
            Stage::Waiting(_) => !proposal.ends_a_claim,
            Stage::Claiming(_) => proposal.ends_a_claim,
            Stage::Reserved(held) | Stage::Admitted(held) => proposal.leaves == Some(held.attempt),
            Stage::Evicting(_) | Stage::Finished(..) => false,
        };
        proposal.sent_against.take_if(|sent| *sent != workload.version);
        entry.proposal.take_if(|_| !stands);
    }
}

fn awaiting(victims: &[Condemned], target: Option<&Target>) -> Name {
    let place = target.map_or_else(String::new, |target| format!(" on {}", target.place()));
    let whom = match victims {
        [] => "workloads that are stopping anyway".to_owned(),
        _ => format!("those that it preempts to stop: {}", some_of(victims.iter().map(|one| one.name.to_string()))),
    };
    clipped(&format!("Not now: it has claimed its place{place}, and waits for {whom}"), 2000)
}
