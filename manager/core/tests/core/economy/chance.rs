//! Random trees, fleets, policies and jobs.

use std::ops::Range;

use fleetq_core::*;

use super::reference::{Member, Tree};
use crate::world::*;

const PRIORITIES: [i32; 4] = [0, 1, 2, 3];

/// A world and what it was told. The tree shows no use.
pub(super) struct Economy {
    pub(super) world: World,
    pub(super) tree: Tree,
    /// Further flavors and resources, each with its quota for every member of the tree.
    pub(super) extras: Vec<(FlavorResource, Vec<Quota>)>,
    cohorts: usize,
    /// These two are by position in the tree. Those of cohorts mean nothing.
    pub(super) records: Vec<ClusterQueueRecord>,
    pub(super) policies: Vec<PolicyRecord>,
}

fn random_quota(dice: &mut Dice, has_parent: bool) -> Quota {
    let nominal = dice.pick(&[0, 0, 2, 3, 4, 6, 8, 12]);
    let mut limit = || (has_parent && dice.one_in(4)).then(|| dice.pick(&[0, 2, 3, 4, 8]));
    Quota { nominal, borrowing_limit: limit(), lending_limit: limit().map(|limit| limit.min(nominal)) }
}

fn random_member(dice: &mut Dice, parent: Option<usize>) -> Member {
    let quota = random_quota(dice, parent.is_some());
    Member { parent, quota, weight: dice.pick(&[0.0, 0.5, 1.0, 1.0, 1.0, 1.0, 2.0, 3.0]), used: 0 }
}

fn random_queue(dice: &mut Dice) -> ClusterQueueRecord {
    let reclaim = dice.pick(&[Reclaim::Never, Reclaim::LowerPriority, Reclaim::Any, Reclaim::Any]);
    let within_queue =
        dice.pick(&[WithinQueue::Never, WithinQueue::LowerPriority, WithinQueue::LowerOrNewerEqualPriority]);
    let borrow_up_to = dice.pick(&[None, Some(1), Some(i32::MAX)]).filter(|_| reclaim != Reclaim::Never);
    let preemption = PreemptionRules { within_queue, reclaim, borrow_up_to };
    let record = ClusterQueueRecord { preemption, strict_fifo: dice.one_in(6), ..queue(0) };
    if dice.one_in(8) { record.local() } else { record }
}

fn random_policy(dice: &mut Dice) -> PolicyRecord {
    PolicyRecord {
        victim_order: dice.pick(&[VictimOrder::Newest, VictimOrder::LeastLostWork]),
        min_runtime: secs(dice.pick(&[0, 0, 0, 5])),
        budget: dice.one_in(4).then_some(Budget { preemptions: 1, shield: secs(8) }),
        checkpoint_wait: secs(dice.pick(&[0, 0, 0, 3])),
        ..PolicyRecord::default()
    }
}

impl Economy {
    pub(super) fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let strategies = [FairSharing::FinalShare, FairSharing::InitialShare, FairSharing::FinalThenInitialShare];
        let settings = if dice.one_in(2) { fair(dice.pick(&strategies)) } else { Settings::default() };
        // Such a search for victims takes a turn for each cluster, as it does in a large fleet.
        let settings = if seed % 4 == 1 { Settings { victims_per_turn: 0, ..settings } } else { settings };
        let nodes: Vec<usize> = (0..=dice.below(3)).map(|_| 1 + dice.below(3)).collect();
        let cohorts = 1 + dice.below(3);
        let members = 0..cohorts + 2 + dice.below(3);
        let member = |at: usize| {
            let parent = (at > 0).then(|| dice.below(at.min(cohorts)));
            random_member(&mut dice, parent)
        };
        let tree = Tree(members.clone().map(member).collect());
        let records = members.clone().map(|_| random_queue(&mut dice)).collect();
        let mut policies: Vec<_> = members.clone().map(|_| random_policy(&mut dice)).collect();
        if dice.one_in(4) {
            for policy in &mut policies {
                policy.aging = dice.one_in(2).then_some(Aging { interval: secs(4), ceiling: 2 });
                policy.backfill = dice.one_in(2);
            }
        }
        let mut world = World::with(settings, &nodes);
        world.configure(Observation::PriorityClasses(PRIORITIES.into()));
        (world.dice, world.decisions) = (dice, Some(Vec::new()));
        let mut economy = Self { world, tree, extras: Vec::new(), cohorts, records, policies };
        members.for_each(|at| economy.publish(at));
        economy
    }

    pub(super) fn queues(&self) -> Range<usize> {
        self.cohorts..self.tree.0.len()
    }

    pub(super) fn keeps_places_for_heads(&self) -> bool {
        self.policies.iter().any(|policy| policy.backfill || policy.aging.is_some())
    }

    fn publish(&mut self, at: usize) {
        let (member, name) = (&self.tree.0[at], at.to_string());
        let (parent, weight) = (member.parent.map(|at| at.to_string().into()), Weight(member.weight));
        let extras = self.extras.iter().map(|(counted, quotas)| (counted.clone(), quotas[at]));
        let quotas = extras.chain([(gpus_of("gpu"), member.quota)]).collect();
        if at < self.cohorts {
            let record = CohortRecord { parent, quotas, weight, problem: None };
            self.world.configure(Observation::Cohort(name.into(), Some(record)));
            self.world.settle();
        } else {
            self.world.queue(&name, ClusterQueueRecord { cohort: parent, quotas, weight, ..self.records[at].clone() });
            self.world.policy(&name, self.policies[at]);
        }
    }

    /// Adds a second flavor on the same nodes, and `cpu` in both. Jobs then ask for that too, and some have limits.
    pub(super) fn diversified(mut self) -> Self {
        self.world.configure(Observation::Flavor("spare".into(), Some(FlavorRecord::default())));
        let dice = &mut self.world.dice;
        for counted in [counted("gpu", "cpu"), gpus_of("spare"), counted("spare", "cpu")] {
            let quotas = self.tree.0.iter().map(|member| random_quota(dice, member.parent.is_some()));
            self.extras.push((counted, quotas.collect()));
        }
        for at in 0..self.records.len() {
            let (dice, record) = (&mut self.world.dice, &mut self.records[at]);
            record.groups[0].resources.push("cpu".into());
            record.groups[0].flavors.push("spare".into());
            let (stops_at_borrowing, stops_at_preemption) = (dice.one_in(2), dice.one_in(2));
            let prefers_preemption = !stops_at_borrowing && !stops_at_preemption && dice.one_in(2);
            record.fungibility = Fungibility { stops_at_borrowing, stops_at_preemption, prefers_preemption };
            self.policies[at].checkpoint_to_borrow = dice.one_in(6);
            self.publish(at);
        }
        self
    }

    /// Every queue dispatches, and has no policy that waits for time to pass.
    pub(super) fn simplify(&mut self, preempts: bool) {
        (self.world.decisions, self.world.is_prompt) = (None, true);
        for at in self.queues() {
            let PolicyRecord { victim_order, checkpoint_to_borrow, .. } = self.policies[at];
            self.policies[at] = PolicyRecord { victim_order, checkpoint_to_borrow, ..PolicyRecord::default() };
            self.records[at].checks = queue(0).checks;
            if !preempts {
                self.records[at].preemption = PreemptionRules::default();
            }
            self.publish(at);
        }
    }

    /// A tree for each flavor and resource.
    pub(super) fn trees(&self) -> impl Iterator<Item = (FlavorResource, Tree)> {
        let extras = self.extras.iter().map(|(counted, quotas)| {
            let members = self.tree.0.iter().zip(quotas).map(|(member, quota)| Member { quota: *quota, ..*member });
            (counted.clone(), Tree(members.collect()))
        });
        extras.chain([(gpus_of("gpu"), self.tree.clone())])
    }

    /// Gives one member another parent, quota and weight.
    pub(super) fn edit_tree(&mut self) {
        let dice = &mut self.world.dice;
        let at = dice.below(self.tree.0.len());
        let parent = (at > 0).then(|| dice.below(at.min(self.cohorts)));
        self.tree.0[at] = random_member(dice, parent);
        self.publish(at);
    }

    pub(super) fn random_job(&mut self) -> Spec {
        let dice = &mut self.world.dice;
        let queue = self.cohorts + dice.below(self.tree.0.len() - self.cohorts);
        let (count, gpus) =
            dice.pick(&[(1, 1), (1, 1), (1, 2), (1, 2), (1, 3), (1, 4), (1, 8), (2, 2), (3, 1), (3, 4)]);
        let mut spec = gang(&queue.to_string(), count, gpus).priority(dice.pick(&PRIORITIES));
        spec.pod_sets[0].min_count = (count > 1 && dice.one_in(3)).then_some(1);
        spec.dispatchable = !self.records[queue].checks.is_empty();
        spec.may_preempt = !dice.one_in(10);
        spec.checkpoint_interval = dice.one_in(2).then_some(secs(10));
        spec.conduct.save_time = dice.one_in(2).then_some(secs(1));
        if !self.extras.is_empty() {
            spec.time_limit = dice.one_in(4).then_some(secs(10));
            spec = spec.cpu(dice.pick(&[1, 1, 2, 4])).grace(3);
        }
        spec.exiting_in(dice.pick(&[0, 0, 0, 1, 3]))
    }

    fn a_running_job(&mut self) -> Option<String> {
        let at = self.world.dice.below(self.world.running().len().max(1));
        self.world.running().get(at).map(|name| (*name).to_owned())
    }

    pub(super) fn end_a_job(&mut self) {
        if let Some(name) = self.a_running_job() {
            self.world.end(&name, Progress::Succeeded);
        }
    }

    pub(super) fn save_a_job(&mut self) {
        if let Some(name) = self.a_running_job().filter(|name| !self.world.places(name).is_empty()) {
            self.world.save(&name);
        }
    }

    /// Every queue dispatches, and ages its jobs to the highest priority in 6 s.
    pub(super) fn age_every_queue(&mut self) {
        (self.world.decisions, self.world.is_prompt) = (None, true);
        for at in self.queues() {
            self.policies[at].aging = Some(Aging { interval: secs(2), ceiling: 3 });
            self.records[at].checks = queue(0).checks;
            self.publish(at);
        }
    }

    /// For each queue, the largest job of priority 0 that its own quota and one worker hold.
    pub(super) fn largest_jobs(&self) -> Vec<(String, Spec)> {
        let room = self.world.workers.values().map(|worker| 8 * worker.nodes.len()).max().unwrap();
        let largest = |queue: usize| {
            let gpus = u32::try_from(self.tree.0[queue].quota.nominal).unwrap().min(room.try_into().unwrap());
            (format!("large{queue}"), gang(&queue.to_string(), gpus, 1).lasting(3))
        };
        self.queues().filter(|queue| self.tree.0[*queue].quota.nominal > 0).map(largest).collect()
    }

    pub(super) fn small_job(&mut self, queue: usize) -> Spec {
        // A head that has to borrow gives way to lenders, and under StrictFIFO so would all behind it.
        let is_strict = self.records[queue].strict_fifo;
        let most = if is_strict { self.tree.0[queue].quota.nominal } else { self.tree.ceiling(queue) };
        let dice = &mut self.world.dice;
        let spec = job(&queue.to_string(), dice.pick(&[1, 2, 3]).min(most.max(1)));
        // No head holds back a job that can preempt.
        Spec { may_preempt: false, ..spec }.priority(dice.pick(&PRIORITIES)).lasting(dice.pick(&[3, 5, 7, 11]))
    }
}
