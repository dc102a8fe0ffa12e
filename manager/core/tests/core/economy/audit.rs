//! Judges what the core has decided by Kueue's rules and the reference's arithmetic.

use std::collections::BTreeMap;

use fleetq_core::*;

use super::case::Case;
use super::chance::Economy;
use super::reference::Tree;
use crate::world::*;

#[derive(Default)]
pub(super) struct Audit {
    /// The claims whose victims have not all gone yet, each with the tree that it was made under.
    open: Vec<(Decision, Tree)>,
    pub(super) claims_judged: usize,
}

impl Holder {
    pub(super) fn queue(&self) -> usize {
        self.reservation.charge.cluster_queue.parse().unwrap()
    }

    pub(super) fn gpus(&self) -> i64 {
        self.amount(&gpus_of("gpu"))
    }

    fn amount(&self, counted: &FlavorResource) -> i64 {
        self.reservation.charge.usage.get(counted).map_or(0, |amount| (*amount).try_into().unwrap())
    }

    pub(super) fn claim(&self) -> Option<&Claim> {
        if let Stage::Claiming(claim) = &self.workload.status.stage { Some(claim) } else { None }
    }

    pub(super) fn stays(&self) -> bool {
        matches!(self.workload.status.stage, Stage::Reserved(_) | Stage::Admitted(_))
    }
}

pub(super) fn used_by<'a>(tree: &Tree, holders: impl IntoIterator<Item = &'a Holder>) -> Tree {
    holders.into_iter().fold(tree.clone(), |tree, holder| tree.with(holder.queue(), holder.gpus()))
}

/// Whether a worker has room for so many pods beside these jobs.
pub(super) fn has_room(world: &World, cluster: &Name, count: u32, gpus: i64, beside: &[&Holder]) -> bool {
    let mut free: BTreeMap<&Name, i64> = world.workers[cluster].nodes.iter().map(|node| (&node.name, 8)).collect();
    let is_there = |holder: &&&Holder| holder.reservation.clusters().contains(cluster);
    for set in beside.iter().filter(is_there).flat_map(|holder| holder.placement.as_deref().unwrap_or_default()) {
        set.nodes.iter().for_each(|(node, pods)| *free.get_mut(node).unwrap() -= set.requests[GPU] * i64::from(*pods));
    }
    free.values().map(|free| free / gpus).sum::<i64>() >= count.into()
}

impl Audit {
    /// Judges the decisions since the last review, during which the tree must not have changed.
    pub(super) fn review(&mut self, economy: &mut Economy) {
        for decision in economy.world.decisions.replace(Vec::new()).unwrap() {
            if decision.taker.claim().is_none() {
                economy.trees().for_each(|(counted, tree)| assert_within_limits(&counted, &tree, &decision));
            } else if economy.world.is_prompt && decision.others.iter().all(|other| other.claim().is_none()) {
                self.open.push((decision, economy.tree.clone()));
            }
        }
        self.open.retain(|(decision, tree)| {
            let Some(case) = Case::of(economy, decision, tree) else { return true };
            case.judge();
            self.claims_judged += usize::from(!case.victims.is_empty());
            false
        });
    }

    /// At rest nothing is half done, and nobody waits who fits, or who would by evicting lower priorities of its queue.
    pub(super) fn review_rest(economy: &Economy) {
        let world = &economy.world;
        let holders = world.holders();
        assert!(holders.iter().all(|holder| matches!(holder.workload.status.stage, Stage::Admitted(_))));
        assert_eq!(world.workers.values().map(|worker| worker.held.len() - worker.running().count()).sum::<usize>(), 0);
        if !economy.extras.is_empty() || economy.keeps_places_for_heads() {
            return;
        }
        for (key, workload) in world.workloads.iter().filter(|(_, one)| matches!(one.status.stage, Stage::Waiting(_))) {
            let (queue, set) = (workload.outline.local_queue.parse().unwrap(), &workload.pod_sets.as_ref().unwrap()[0]);
            let record: &ClusterQueueRecord = &economy.records[queue];
            let preempts = workload.may_preempt
                && !world.is_in_a_feud(&key.name)
                && record.preemption.within_queue != WithinQueue::Never;
            let must_stay =
                |one: &&Holder| !preempts || one.queue() != queue || one.workload.priority >= workload.priority;
            let beside: Vec<&Holder> = holders.iter().filter(must_stay).collect();
            let (count, gpus) = (set.min_count.unwrap_or(set.count), set.requests[GPU]);
            let has_quota = used_by(&economy.tree, beside.clone()).with(queue, gpus * i64::from(count)).holds(queue);
            let has_room = record.checks.is_empty()
                || world.workers.keys().any(|cluster| has_room(world, cluster, count, gpus, &beside));
            assert!(record.strict_fifo || !has_quota || !has_room, "{key} could run: {:?}", workload.status.stage);
        }
    }
}

/// An edit may leave a tree past its limits, and no reservation takes it further.
fn assert_within_limits(counted: &FlavorResource, tree: &Tree, Decision { taker, others, .. }: &Decision) {
    let add = |tree: Tree, holder: &Holder| tree.with(holder.queue(), holder.amount(counted));
    let before = others.iter().filter(|other| other.claim().is_none()).fold(tree.clone(), add);
    let after = add(before.clone(), taker);
    let passed = (0..tree.0.len()).find(|at| after.overdraft(*at) > before.overdraft(*at));
    assert!(passed.is_none(), "{} passes the limit of {passed:?} for {counted:?} in {after:?}", taker.name);
}
