//! When a ClusterQueue's own quota will be free for each job in its line, if every job runs to its time limit.
//!
//! Jobs that end early, borrowing and backfill make a start earlier. Full nodes, quota that is lent out and new jobs of
//! higher priority make it later.

mod heroes;
#[cfg(test)]
mod tests;

use std::{cmp::Reverse, collections::BinaryHeap};

use fleetq_crds::kueue::{ClusterQueueSpec, QueueingStrategy, StopPolicy};
use k8s_openapi::jiff::Timestamp;

pub(crate) use self::heroes::Heroes;
use super::{
    limits::Limits,
    needs::{self, Needs, Quota},
    snapshot::Snapshot,
};

/// The expected starts of the workloads in `line`, by index, for those that have one. The `claimants` go first.
pub(crate) fn starts(
    snapshot: &Snapshot,
    heroes: &Heroes,
    cluster_queue: &str,
    claimants: &[usize],
    line: &[usize],
    now: Timestamp,
) -> Vec<(usize, Timestamp)> {
    let queue = snapshot.cluster_queues.get(cluster_queue).map(|queue| &queue.spec);
    let Some(queue) = queue.filter(|queue| queue.stop_policy == StopPolicy::None) else { return Vec::new() };
    if heroes.come_from(cluster_queue) {
        return Vec::new();
    }
    let is_strict = queue.queueing_strategy == QueueingStrategy::StrictFIFO;
    let nominal = nominal_quota(queue);
    let mut timeline = Timeline { now, free: nominal.clone(), ends: BinaryHeap::new() };
    let limits = Limits { snapshot, most_grace: snapshot.policy(cluster_queue).max_grace };
    for workload in &snapshot.workloads {
        if let Some((_, held)) = needs::held(workload).filter(|(charged, _)| *charged == cluster_queue) {
            timeline.hold(held, limits.end_of_holder(workload, now));
        }
    }
    for (taken, until) in heroes.taken_from(cluster_queue) {
        timeline.hold(taken, until);
    }
    let mut free_now = timeline.free.clone();

    let mut starts = Vec::new();
    for (place, &index) in claimants.iter().chain(line).enumerate() {
        let has_claim = place < claimants.len();
        let workload = &snapshot.workloads[index];
        let pod_sets = needs::of(workload);
        let fit = |free: &Quota<'_>| assign_most(pod_sets.as_deref()?, queue, snapshot, free);
        if fit(&nominal).is_none() {
            if is_strict && !has_claim {
                break;
            }
            continue;
        }
        // Past a job whose start is unknown, nothing is known.
        let Some(taken) = timeline.wait_for(fit) else { break };
        if has_claim {
            subtract(&mut free_now, &taken);
        } else if timeline.now > now && (is_strict || fit(&free_now).is_none()) {
            // A job that could have its quota already waits for something else, of which time limits say nothing.
            starts.push((index, timeline.now));
        }
        timeline.hold(taken, limits.end(workload, timeline.now, timeline.now));
    }
    starts
}

struct Timeline<'a> {
    now: Timestamp,
    free: Quota<'a>,
    ends: BinaryHeap<Reverse<(Timestamp, Quota<'a>)>>,
}

impl<'a> Timeline<'a> {
    fn hold(&mut self, quota: Quota<'a>, until: Option<Timestamp>) {
        subtract(&mut self.free, &quota);
        self.ends.extend(until.map(|until| Reverse((until, quota))));
    }

    /// Lets time pass until `fit` finds enough free quota, or no more is known to come.
    fn wait_for(&mut self, fit: impl Fn(&Quota<'_>) -> Option<Quota<'a>>) -> Option<Quota<'a>> {
        loop {
            if let Some(taken) = fit(&self.free) {
                return Some(taken);
            }
            let Reverse((end, freed)) = self.ends.pop()?;
            self.now = self.now.max(end);
            for (key, amount) in freed {
                *self.free.entry(key).or_default() += amount;
            }
        }
    }
}

fn subtract<'a>(free: &mut Quota<'a>, taken: &Quota<'a>) {
    for (key, amount) in taken {
        *free.entry(*key).or_default() -= amount;
    }
}

fn nominal_quota(queue: &ClusterQueueSpec) -> Quota<'_> {
    let mut nominal = Quota::new();
    for flavor in queue.resource_groups.iter().flat_map(|group| &group.flavors) {
        for quota in &flavor.resources {
            nominal.insert((&flavor.name, &quota.name), quota.nominal_quota.amount(&quota.name).unwrap_or(0).into());
        }
    }
    nominal
}

/// The quota for all the pods, or else for the most with which the workload may be admitted.
fn assign_most<'a>(
    pod_sets: &[Needs],
    queue: &'a ClusterQueueSpec,
    snapshot: &Snapshot,
    free: &Quota<'_>,
) -> Option<Quota<'a>> {
    let without = |dropped| assign(pod_sets, dropped, queue, snapshot, free);
    let (mut too_few, mut enough) = (-1, pod_sets.iter().map(|pod_set| pod_set.count - pod_set.fewest).max()?);
    let mut taken = without(enough)?;
    while enough - too_few > 1 {
        let dropped = i128::midpoint(too_few, enough);
        match without(dropped) {
            Some(more) => (enough, taken) = (dropped, more),
            None => too_few = dropped,
        }
    }
    Some(taken)
}

/// Gives each pod set, in each resource group, the first flavor that it can use and that has enough free.
fn assign<'a>(
    pod_sets: &[Needs],
    dropped: i128,
    queue: &'a ClusterQueueSpec,
    snapshot: &Snapshot,
    free: &Quota<'_>,
) -> Option<Quota<'a>> {
    let groups = &queue.resource_groups;
    let is_covered = |resource: &String| groups.iter().any(|group| group.covered_resources.contains(resource));
    let mut taken = Quota::new();
    for pod_set in pod_sets {
        if !pod_set.amounts.keys().all(|resource| resource == "pods" || is_covered(resource)) {
            return None;
        }
        for group in groups {
            let wanted: Vec<_> = group
                .covered_resources
                .iter()
                .filter_map(|name| Some((name.as_str(), pod_set.amount(name, dropped)?)))
                .collect();
            if wanted.is_empty() {
                continue;
            }
            let flavor = group.flavors.iter().map(|flavor| flavor.name.as_str()).find(|flavor| {
                let left = |resource| {
                    free.get(&(*flavor, resource)).unwrap_or(&0) - taken.get(&(*flavor, resource)).unwrap_or(&0)
                };
                // With one flavor there is no choice to predict, so the caller need not be able to read it.
                snapshot.flavors.get(*flavor).map_or(group.flavors.len() == 1, |known| pod_set.can_use(&known.spec))
                    && wanted.iter().all(|(resource, amount)| *amount <= left(*resource))
            })?;
            for (resource, amount) in wanted {
                *taken.entry((flavor, resource)).or_default() += amount;
            }
        }
    }
    Some(taken)
}
