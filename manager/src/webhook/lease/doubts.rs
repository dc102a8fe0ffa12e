//! Warnings about what a lease names. None is a refusal, since the objects may come in any order.

use std::collections::{BTreeMap, BTreeSet};

use fleetq_crds::{
    excerpt,
    fleet::{LeaseLimit, QuotaLeaseSpec},
    kueue::{ClusterQueueSpec, CohortSpec},
};

use crate::{records::selector, webhook::directory::choices};

#[derive(Debug, Default)]
pub(super) struct Surroundings {
    pub(super) queues: BTreeMap<String, ClusterQueueSpec>,
    pub(super) cohorts: BTreeMap<String, CohortSpec>,
    pub(super) flavors: BTreeSet<String>,
}

impl Surroundings {
    pub(super) fn doubts(&self, lease: &QuotaLeaseSpec) -> Vec<String> {
        let (queue, cohort, cohorts) = (excerpt(&lease.cluster_queue), excerpt(&lease.cohort), self.cohort_names());
        let (mut doubts, has_cohort) = (Vec::new(), cohorts.contains(&lease.cohort));
        if !has_cohort {
            let valid = choices(cohorts.into_iter());
            doubts.push(format!("spec.cohort: there is no cohort {cohort}, so the lease is inactive; {valid}"));
        }
        let Some(heroes) = self.queues.get(&lease.cluster_queue) else {
            let valid = choices(self.queues.keys());
            doubts.push(format!(
                "spec.clusterQueue: there is no ClusterQueue {queue}, so the lease is inactive; {valid}"
            ));
            return [doubts, self.of_lists(lease, has_cohort)].concat();
        };
        if has_cohort && !self.is_under(heroes.cohort_name.as_ref(), &lease.cohort) {
            let above = self.upward(heroes.cohort_name.as_ref());
            let others = if above.is_empty() {
                String::new()
            } else {
                format!(", or name one above it; {}", choices(above.into_iter()))
            };
            doubts.push(format!(
                "spec.cohort: ClusterQueue {queue} is outside {cohort}, so the lease is inactive; set the queue's cohortName{others}"
            ));
        }
        if heroes.namespace_selector.as_ref().is_some_and(|namespaces| selector(namespaces).0.is_empty()) {
            doubts.push(format!(
                "spec.clusterQueue: {queue} is open to every namespace, so whoever has a LocalQueue for it can submit \
                 a hero; narrow its namespaceSelector"
            ));
        }
        [doubts, self.of_lists(lease, has_cohort)].concat()
    }

    /// A slip here leaves a queue unprotected or a resource unlimited.
    fn of_lists(&self, lease: &QuotaLeaseSpec, has_cohort: bool) -> Vec<String> {
        let is_member =
            |queue: &ClusterQueueSpec| !has_cohort || self.is_under(queue.cohort_name.as_ref(), &lease.cohort);
        let members = self.queues.iter().filter(|(name, queue)| **name != lease.cluster_queue && is_member(queue));
        let members: BTreeSet<&String> = members.map(|(name, _)| name).collect();
        let mut doubts = Vec::new();
        for (index, name) in lease.donors.iter().map(|donor| &donor.cluster_queue).enumerate() {
            if !members.contains(name) {
                let lack = if self.queues.contains_key(name) { "is outside the cohort" } else { "does not exist" };
                let (name, valid) = (excerpt(name), choices(members.iter().copied()));
                doubts
                    .push(format!("spec.donors[{index}]: ClusterQueue {name} {lack}, so this has no effect; {valid}"));
            }
        }
        let of_limit = |(index, limit)| Some(format!("spec.limits[{index}]: {}", self.of_limit(limit, lease)?));
        doubts.extend(lease.limits.iter().enumerate().filter_map(of_limit));
        doubts
    }

    fn of_limit(&self, LeaseLimit { flavor, resource, .. }: &LeaseLimit, lease: &QuotaLeaseSpec) -> Option<String> {
        let name = excerpt(flavor);
        if !self.flavors.contains(flavor) {
            let valid = choices(self.flavors.iter());
            return Some(format!("there is no ResourceFlavor {name}, so this limits nothing; {valid}"));
        }
        let groups = &self.queues.get(&lease.cluster_queue)?.resource_groups;
        let offering = groups.iter().filter(|group| group.flavors.iter().any(|offered| offered.name == *flavor));
        let covered: BTreeSet<&String> = offering.flat_map(|group| &group.covered_resources).collect();
        (!covered.contains(resource)).then(|| {
            let (resource, valid) = (excerpt(resource), choices(covered.into_iter()));
            format!("the heroes' queue does not list {resource} in {name}, so this limits nothing; {valid}")
        })
    }

    /// A cohort exists as soon as a queue or another cohort names it.
    fn cohort_names(&self) -> BTreeSet<&String> {
        let parents = self.cohorts.values().filter_map(|cohort| cohort.parent_name.as_ref());
        let joined = self.queues.values().filter_map(|queue| queue.cohort_name.as_ref());
        self.cohorts.keys().chain(parents).chain(joined).collect()
    }

    fn is_under(&self, own: Option<&String>, cohort: &String) -> bool {
        self.upward(own).contains(cohort)
    }

    /// A cohort and all above it. Parents may form a cycle.
    fn upward<'a>(&'a self, mut next: Option<&'a String>) -> BTreeSet<&'a String> {
        let mut above = BTreeSet::new();
        while let Some(name) = next.filter(|name| above.insert(*name)) {
            next = self.cohorts.get(name).and_then(|cohort| cohort.parent_name.as_ref());
        }
        above
    }
}
