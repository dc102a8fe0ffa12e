//! What the manager has stored over time, and the rules that every test holds it to.

use std::sync::Arc;

use fleetq_core::*;

use super::World;

/// An eviction by another workload, as it was stored.
#[derive(Clone, Debug)]
pub(crate) struct Preemption {
    pub(crate) victim: Name,
    pub(crate) by: Name,
    /// The attempt that `by` claimed.
    pub(crate) claim: u64,
    pub(crate) ground: Ground,
    pub(crate) message: Name,
}

/// A reservation or a claim, as it was stored.
pub(crate) struct Decision {
    pub(crate) at: Time,
    /// With the new status.
    pub(crate) taker: Holder,
    /// Everyone else who held or claimed quota then.
    pub(crate) others: Vec<Holder>,
}

pub(crate) struct Holder {
    pub(crate) name: Name,
    pub(crate) workload: WorkloadRecord,
    pub(crate) reservation: Arc<Reservation>,
    pub(crate) placement: Option<Placement>,
}

fn taken(stage: &Stage) -> Option<&Arc<Reservation>> {
    match stage {
        Stage::Claiming(claim) => Some(&claim.reservation),
        other => other.reservation(),
    }
}

/// The ground and the message, if the change from `old` to `new` is a preemption.
fn preempts<'a>(old: &Status, new: &'a Status) -> Option<(Ground, &'a Name)> {
    let was_there = matches!(old.stage, Stage::Reserved(_) | Stage::Admitted(_));
    match new.eviction.as_ref().filter(|_| was_there)? {
        Eviction { cause: Cause::Preempted(ground), message, .. } => Some((*ground, message)),
        _ => None,
    }
}

impl World {
    /// If the core asks for a preemption: for whom. That one's claim must be stored, and accepted on hold.
    pub(super) fn preemption_in(&self, action: &Action) -> Option<Preemption> {
        let Action::Workload(victim, WorkloadEdit::SetStatus(status)) = action else { return None };
        let stored = self.core.workload(victim)?;
        let (ground, message) = preempts(&stored.status, status)?;
        let mut words = message.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        let claimant = words.find_map(|word| match &self.core.workload(&super::key(word))?.status.stage {
            Stage::Claiming(claim) => Some((word, claim.reservation.clone())),
            _ => None,
        });
        let (by, claim) = claimant.unwrap_or_else(|| panic!("{victim} is evicted for no stored claim: {message}"));
        for cluster in claim.clusters() {
            let is_the_hold = |id: &AttemptId| *id.job.name == *by && id.number == claim.attempt;
            assert!(self.workers[cluster].holds.iter().any(is_the_hold), "{victim} goes before {by} is held");
        }
        let (victim, message) = (victim.name.clone(), message.clone());
        Some(Preemption { victim, by: by.into(), claim: claim.attempt, ground, message })
    }

    pub(super) fn assert_parts_start_together(&self, action: &Action) {
        match action {
            Action::Assignment(key, _, AssignmentEdit::Create(new)) if new.part.is_some() => {
                assert!(new.launch.is_none() || new.hold.is_some(), "a part of {key} skips its hold");
            }
            Action::Assignment(key, id, AssignmentEdit::Start(new)) => {
                for cluster in new.launch.iter().flat_map(|launch| launch.reservation.clusters()) {
                    let part = AttemptId { cluster: cluster.clone(), ..id.clone() };
                    let is_held = new.part.is_none() || self.workers[cluster].holds.contains(&part);
                    assert!(is_held, "{key} is started before {cluster} has accepted its part");
                }
            }
            _ => {}
        }
    }

    /// Called before a status is stored.
    pub(super) fn note_status(&mut self, key: &Key, new: &Status) {
        let stored = &self.workloads[key];
        let old = &stored.status;
        if let Some((before, after)) = old.stage.reservation().zip(new.stage.reservation()) {
            let unlocated = |held: &Reservation| {
                let grants = held.pod_sets.iter().map(|grant| Grant { topology: None, ..grant.clone() });
                Reservation { pod_sets: grants.collect(), ..held.clone() }
            };
            // Kueue's admission has neither an attempt nor a worker, and gets both when it is adopted.
            let adopted = Reservation { attempt: after.attempt, target: after.target.clone(), ..(**before).clone() };
            let before = if old.last_attempt == 0 { &adopted } else { before };
            assert_eq!(unlocated(before), unlocated(after), "a reserved Workload's admission is frozen");
            let grows = |(set, pods)| new.reclaimable.get(set).is_some_and(|now| now >= pods);
            assert!(old.reclaimable.iter().all(grows), "a reserved Workload's reclaimable pods cannot shrink");
        }
        let is_new = match (&old.stage, &new.stage) {
            (Stage::Claiming(before), Stage::Claiming(after)) => before.reservation != after.reservation,
            (before, _) => before.reservation().is_none(),
        };
        if self.decisions.is_some()
            && is_new
            && let Some(taker) = self.holder(key, &WorkloadRecord { status: new.clone(), ..stored.clone() })
        {
            let others = self.holders().into_iter().filter(|other| other.name != key.name).collect();
            self.decisions.get_or_insert_default().push(Decision { at: self.now, taker, others });
        }
    }

    pub(crate) fn holders(&self) -> Vec<Holder> {
        self.workloads.iter().filter_map(|(key, workload)| self.holder(key, workload)).collect()
    }

    fn holder(&self, key: &Key, workload: &WorkloadRecord) -> Option<Holder> {
        let reservation = taken(&workload.status.stage)?.clone();
        let placement = reservation.target.as_ref().and_then(|target| {
            let mut records = self.workers[&target.clusters[0]].held.iter().map(|held| &held.record);
            Some(records.find(|one| one.key == *key && one.id.number == reservation.attempt)?.placement.clone())
        });
        Some(Holder { name: key.name.clone(), workload: workload.clone(), reservation, placement })
    }

    pub(super) fn assert_nothing_was_overbooked(&self) {
        let refused = self.workers.values().flat_map(|worker| &worker.overbooked).next();
        assert!(refused.is_none(), "it was sent to nodes that do not hold it: {refused:?}");
    }
}
