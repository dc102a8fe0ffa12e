//! Whether one claim's victims were eligible and needed.

use fleetq_core::*;

use super::audit::{has_room, used_by};
use super::chance::Economy;
use super::reference::Tree;
use crate::world::*;

/// A claim that was the only one of its time, and whose victims have all gone.
pub(super) struct Case<'a> {
    economy: &'a Economy,
    tree: &'a Tree,
    at: Time,
    taker: &'a Holder,
    pub(super) victims: Vec<(&'a Holder, Ground)>,
    bystanders: Vec<&'a Holder>,
}

impl<'a> Case<'a> {
    pub(super) fn of(economy: &'a Economy, decision: &'a Decision, tree: &'a Tree) -> Option<Self> {
        let Decision { at, taker, others } = decision;
        let (mut victims, mut bystanders) = (Vec::new(), Vec::new());
        for other in others.iter().filter(|other| other.stays()) {
            let is_it = |one: &&Preemption| {
                (&one.victim, &one.by, one.claim) == (&other.name, &taker.name, taker.reservation.attempt)
            };
            match economy.world.preemptions.iter().find(is_it) {
                Some(preemption) => victims.push((other, preemption.ground)),
                None => bystanders.push(other),
            }
        }
        (victims.len() == taker.claim()?.victims.len()).then_some(Self {
            economy,
            tree,
            at: *at,
            taker,
            victims,
            bystanders,
        })
    }

    fn victims(&self) -> impl Iterator<Item = &'a Holder> {
        self.victims.iter().map(|(victim, _)| *victim)
    }

    /// The use once the victims have gone and the preemptor runs.
    fn after(&self) -> Tree {
        used_by(self.tree, self.bystanders.iter().copied().chain([self.taker]))
    }

    pub(super) fn judge(&self) {
        let check = |holds: bool, fault: &str, victim: &Holder| {
            let brief = |one: &Holder| {
                let place = one.reservation.target.as_ref().map(|target| &target.clusters[0]);
                let nodes = one.placement.as_ref().map(|sets| &sets[0].nodes);
                let (queue, gpus, priority) = (one.queue(), one.gpus(), one.workload.priority);
                format!("{}: queue {queue}, {gpus} GPUs, priority {priority}, on {place:?} {nodes:?}", one.name)
            };
            assert!(
                holds,
                "{} {fault}\npreemptor {} under {:?}, {:?}\nvictims {:#?}\nothers {:#?}\n{:?}",
                victim.name,
                brief(self.taker),
                self.economy.records[self.taker.queue()].preemption,
                self.economy.world.settings.fair_sharing,
                self.victims
                    .iter()
                    .map(|(victim, ground)| format!("{}, {ground:?}", brief(victim)))
                    .collect::<Vec<_>>(),
                self.bystanders.iter().map(|one| brief(one)).collect::<Vec<_>>(),
                self.tree,
            );
        };
        for (victim, ground) in &self.victims {
            check(self.taker.workload.may_preempt && self.allows(victim, *ground), "was not eligible", victim);
            check(*ground == Ground::InCohortReclamation || !self.is_shielded(victim), "was shielded", victim);
            check(self.needs(victim), "could have been spared", victim);
        }
        if let Some(victim) = self.taken_from_within_quota() {
            check(false, "was not borrowing", victim);
        }
    }

    fn is_shielded(&self, victim: &Holder) -> bool {
        let (policy, status) = (&self.economy.policies[victim.queue()], &victim.workload.status);
        let spent = policy.budget.filter(|budget| status.preemptions >= budget.preemptions);
        let shield = policy.min_runtime.max(spent.map_or(secs(0), |budget| budget.shield));
        status.admitted_at.is_some_and(|admitted| self.at < admitted + shield)
    }

    fn allows(&self, victim: &Holder, ground: Ground) -> bool {
        let (mine, theirs) = (self.taker.queue(), victim.queue());
        let (rules, priority) = (self.economy.records[mine].preemption, self.taker.workload.priority);
        if mine == theirs {
            let rank = victim.reservation.terms.aged_to.unwrap_or(victim.workload.priority);
            let is_newer = victim.workload.created >= self.taker.workload.created;
            return ground == Ground::InClusterQueue
                && match rules.within_queue {
                    WithinQueue::Never => false,
                    WithinQueue::LowerPriority => rank < priority,
                    WithinQueue::LowerOrNewerEqualPriority => rank < priority || rank == priority && is_newer,
                };
        }
        let (is_lower, fair) = (victim.workload.priority < priority, self.economy.world.settings.fair_sharing);
        let (after, branch) = (self.after(), self.tree.branch(mine, theirs));
        (rules.reclaim == Reclaim::Any || rules.reclaim == Reclaim::LowerPriority && is_lower)
            && match (ground, fair) {
                (Ground::InCohortReclamation, _) => branch.iter().any(|at| after.borrowed(*at) == 0),
                (Ground::InCohortReclaimWhileBorrowing, None) => {
                    is_lower && rules.borrow_up_to.is_some_and(|most| victim.workload.priority <= most)
                }
                (Ground::InCohortFairSharing, Some(strategies)) => self.is_fair(victim, strategies),
                _ => false,
            }
    }

    /// Whether a strategy lets it go if it goes first, when its branch's share is highest.
    fn is_fair(&self, victim: &Holder, strategies: FairSharing) -> bool {
        let top = |queue, other| *self.tree.branch(queue, other).last().unwrap();
        let (mine, theirs) = (top(self.taker.queue(), victim.queue()), top(victim.queue(), self.taker.queue()));
        let before = used_by(self.tree, self.bystanders.iter().copied().chain(self.victims()));
        let (share, without) = (self.after().share(mine), before.with(victim.queue(), -victim.gpus()));
        let by_final = strategies != FairSharing::InitialShare && share <= without.share(theirs) + 1e-9;
        let by_initial =
            share < before.share(theirs) - 1e-9 || share.is_infinite() && before.share(theirs).is_infinite();
        by_final || strategies != FairSharing::FinalShare && by_initial
    }

    /// Puts the victims back, last first. Each must find its whole branch borrowing, as it was when it was taken.
    fn taken_from_within_quota(&self) -> Option<&Holder> {
        let mut left: Vec<&Holder> = self.victims().collect();
        let mut tree = used_by(self.tree, self.bystanders.iter().copied());
        while let Some(at) = left.iter().position(|victim| {
            let with_it = used_by(&tree, [*victim]);
            tree.branch(victim.queue(), self.taker.queue()).iter().all(|at| with_it.borrowed(*at) > 0)
        }) {
            tree = used_by(&tree, [left.remove(at)]);
        }
        left.first().copied()
    }

    /// A victim is needed for quota, for room, or to bring the preemptor's branch to where it may take another victim.
    fn needs(&self, victim: &Holder) -> bool {
        let (queue, spared) = (self.taker.queue(), used_by(&self.after(), [victim]));
        let set = &self.taker.workload.pod_sets.as_ref().unwrap()[0];
        let beside: Vec<&Holder> = self.bystanders.iter().copied().chain([victim]).collect();
        let has_room = self.taker.reservation.target.as_ref().is_none_or(|target| {
            let count = self.taker.reservation.pod_sets[0].count;
            has_room(&self.economy.world, &target.clusters[0], count, set.requests[GPU], &beside)
        });
        let entitles = self.victims().any(|other| {
            let relieved = |at: &usize| self.tree.path(victim.queue()).any(|above| above == *at);
            self.tree.branch(queue, other.queue()).into_iter().filter(relieved).any(|at| spared.borrowed(at) > 0)
        });
        !spared.holds(queue) || !has_room || entitles
    }
}
