//! Which leases are active, and why the others are not.

use std::collections::BTreeMap;

use super::{Catalog, Draw};
use crate::horizon::Horizon;
use crate::machine::Timer;
use crate::text::{clipped, some_of};
use crate::{Activity, Core, Debits, LeaseRecord, LeaseReport, Name, Report, Selector, Time};

#[derive(Debug, Default)]
pub(crate) struct Standings {
    by_lease: BTreeMap<Name, Activity>,
    /// When a window next opens or closes.
    review_at: Option<Time>,
}

impl Standings {
    pub(crate) fn active<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = (&'a Name, &'a LeaseRecord)> {
        catalog.leases.iter().filter(|(name, _)| self.by_lease.get(*name).is_some_and(|activity| activity.active))
    }
}

impl Catalog {
    /// The root of the tree that a lease is for, or what keeps it from being active at any time.
    pub(crate) fn root_of(&self, lease: &LeaseRecord) -> Result<&Name, Activity> {
        let (name, cohort) = (&lease.cluster_queue, &lease.cohort);
        let inactive = |reason, message: String| Err(Activity::inactive(reason, &message));
        if let Some(problem) = &lease.problem {
            return inactive("Invalid", problem.to_string());
        }
        if lease.not_after < lease.not_before {
            return inactive("Invalid", "spec.notAfter is before spec.notBefore; move one of them".to_owned());
        }
        let Some(queue) = self.cluster_queues.get(name) else {
            let valid = some_of(self.cluster_queues.keys());
            let mend = format!("create it, or make a lease for one of: {valid}");
            return inactive("ClusterQueueNotFound", format!("ClusterQueue {name} does not exist; {mend}"));
        };
        let above = self.ancestors(queue).unwrap_or_default();
        if let Some(root) = above.last().filter(|_| above.contains(&cohort)) {
            return Ok(root);
        }
        let parents = self.cohorts.values().filter_map(|record| record.parent.as_ref());
        let named = self.cluster_queues.values().filter_map(|queue| queue.cohort.as_ref());
        let mend = format!("The cohorts above ClusterQueue {name} are: {}", some_of(above));
        if self.cohorts.keys().chain(parents).chain(named).any(|known| known == cohort) {
            let message =
                format!("ClusterQueue {name} is not under Cohort {cohort}; change its spec.cohortName. {mend}");
            inactive("QueueOutsideCohort", message)
        } else {
            inactive("CohortNotFound", format!("Cohort {cohort} does not exist; make a lease for another. {mend}"))
        }
    }

    fn lease_warnings(&self, lease: &LeaseRecord) -> Vec<Name> {
        let (name, cohort, mut warnings) = (&lease.cluster_queue, &lease.cohort, Vec::new());
        let Some(queue) = self.cluster_queues.get(name) else { return Vec::new() };
        if queue.namespaces == Some(Selector::default()) {
            warnings.push(format!(
                "ClusterQueue {name} is open to every namespace, so anyone with a LocalQueue for it can submit a hero; \
                 narrow its spec.namespaceSelector"
            ));
        }
        let is_under = |donor: &&Name| {
            let above = self.cluster_queues.get(*donor).and_then(|queue| self.ancestors(queue).ok());
            above.is_some_and(|above| above.contains(&cohort))
        };
        let strays: Vec<&Name> = lease.weights.keys().filter(|donor| !is_under(donor)).collect();
        if !strays.is_empty() {
            warnings.push(format!("spec.donors names what is no ClusterQueue under {cohort}: {}", some_of(strays)));
        }
        let idle = lease.limits.keys().filter(|counted| !queue.quotas.contains_key(*counted));
        let idle: Vec<String> = idle.map(|counted| format!("{} in {}", counted.resource, counted.flavor)).collect();
        if !idle.is_empty() {
            warnings.push(format!("spec.limits names what ClusterQueue {name} does not list: {}", some_of(idle)));
        }
        warnings.iter().map(|warning| clipped(warning, 2000)).collect()
    }
}

impl Core {
    /// Of the leases of a tree that are within their windows, the oldest is active.
    pub(super) fn judge_leases(&mut self) {
        let mut by_age: Vec<(&Name, &LeaseRecord)> = self.catalog.leases.iter().collect();
        by_age.sort_by_key(|(_, lease)| lease.created);
        let mut holders: BTreeMap<&Name, (&Name, Time)> = BTreeMap::new();
        let judge = |(name, lease): (&'_ Name, &'_ LeaseRecord), holder: Option<(&Name, Time)>| {
            let LeaseRecord { cluster_queue, cohort, not_before, not_after, .. } = lease;
            match holder {
                None => Activity::inactive("NotYetBegun", &format!("it begins at {not_before}")),
                Some((holder, _)) if holder == name => {
                    let message = format!("ClusterQueue {cluster_queue} may take quota of {cohort} until {not_after}");
                    Activity::active("Active", message)
                }
                Some((holder, until)) => Activity::inactive(
                    "AnotherLeaseIsActive",
                    &format!("a cohort tree has one active lease, and the older {holder} holds until {until}"),
                ),
            }
        };
        let mut by_lease = BTreeMap::new();
        for (name, lease) in by_age {
            let activity = match self.catalog.root_of(lease) {
                Err(activity) if activity.reason == "Invalid" || self.now < lease.not_after => activity,
                Ok(root) if self.now < lease.not_after => {
                    let has_begun = lease.not_before <= self.now;
                    judge((name, lease), has_begun.then(|| *holders.entry(root).or_insert((name, lease.not_after))))
                }
                _ => {
                    let then = "A hero that still runs gives way to any queue that wants its quota back";
                    Activity::inactive("Expired", &format!("it ended at {}. {then}", lease.not_after))
                }
            };
            by_lease.insert(name.clone(), activity);
        }
        let edges = self.catalog.leases.values().flat_map(|lease| [lease.not_before, lease.not_after]);
        let review_at = edges.filter(|at| *at > self.now).min();
        let before = std::mem::replace(&mut self.leases, Standings { by_lease, review_at });
        if let Some(at) = before.review_at {
            self.timers.remove(&(at, Timer::Leases));
        }
        self.timers.extend(review_at.map(|at| (at, Timer::Leases)));
        self.reports.leases |= !before.by_lease.is_empty() || !self.leases.by_lease.is_empty();
    }

    pub(crate) fn lease_reports(&self) -> impl Iterator<Item = Report> {
        self.catalog.leases.iter().filter_map(|(name, record)| {
            let (activity, queue) = (self.leases.by_lease.get(name)?.clone(), &record.cluster_queue);
            let lease = self.quota.lease_of(queue).filter(|_| activity.active);
            // A job from before the lease may be an ordinary borrower.
            let borrows = |draw: Draw| draw.levies.is_empty() && self.quota.view(Horizon::Real).height(&draw) > 0;
            let jobs = lease.iter().flat_map(|_| self.occupants.of(queue));
            let heroes = jobs.filter(|job| !self.quota.draw_of(&job.charge).is_some_and(borrows));
            let mut heroes: Vec<_> = heroes.map(|hero| hero.name.clone()).collect();
            heroes.sort_unstable();
            let status = LeaseReport {
                cohort: record.cohort.clone(),
                not_after: record.not_after,
                warnings: if self.now < record.not_after { self.catalog.lease_warnings(record) } else { Vec::new() },
                taken: lease.map_or_else(Debits::new, |lease| lease.taken(&self.quota)),
                activity,
                heroes,
            };
            Some(Report::Lease { name: name.clone(), status })
        })
    }
}
