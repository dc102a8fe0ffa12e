//! What QuotaLeases change in a forecast. Nominal quota says nothing of when a hero starts, and a donor has less of it.

use std::collections::BTreeSet;

use fleetq_core::{Debits, Donor};
use fleetq_crds::fleet::{QuotaLease, QuotaLeaseSpec};
use fleetq_manager::offline;
use k8s_openapi::jiff::Timestamp;

use crate::jobs::{limits::Limits, needs::Quota, snapshot::Snapshot};

pub(crate) struct Heroes {
    /// The ClusterQueues that have an active lease, or may have one.
    queues: BTreeSet<String>,
    /// What each hero has taken, and when the donors can have it back at the latest.
    taken: Vec<(Debits, Option<Timestamp>)>,
}

impl Heroes {
    pub(crate) fn of(snapshot: &Snapshot, now: Timestamp) -> Self {
        let active: Vec<_> = snapshot.leases.iter().flatten().filter_map(|lease| active(lease, now)).collect();
        let mut heroes =
            Self { queues: active.iter().map(|(spec, _)| spec.cluster_queue.clone()).collect(), taken: Vec::new() };
        for workload in snapshot.workloads.iter().filter(|workload| !workload.is("Finished")) {
            let Some(held) = offline::stake(workload).filter(|held| !held.charge.debits.is_empty()) else { continue };
            let queue = &*held.charge.cluster_queue;
            let limits = Limits { snapshot, most_grace: snapshot.policy(queue).max_grace };
            let until = match active.iter().find(|(spec, _)| spec.cluster_queue == queue) {
                Some((_, end)) => {
                    limits.after_grace(workload, *end).into_iter().chain(limits.end_of_holder(workload, now)).min()
                }
                // Its lease may end long before it does.
                None if snapshot.leases.is_none() => None,
                // Without a lease it only borrows.
                None => continue,
            };
            heroes.queues.insert(queue.to_owned());
            heroes.taken.push((held.charge.debits.clone(), until));
        }
        heroes
    }

    pub(super) fn come_from(&self, cluster_queue: &str) -> bool {
        self.queues.contains(cluster_queue)
    }

    pub(super) fn taken_from(&self, cluster_queue: &str) -> impl Iterator<Item = (Quota<'_>, Option<Timestamp>)> {
        let donor = Donor::Queue(cluster_queue.into());
        self.taken.iter().filter_map(move |(debits, until)| {
            let amounts = debits.get(&donor)?.iter().map(|(of, amount)| ((&*of.flavor, &*of.resource), *amount));
            Some((amounts.collect(), *until))
        })
    }
}

/// Its spec and its end, if it is active.
fn active(lease: &QuotaLease, now: Timestamp) -> Option<(&QuotaLeaseSpec, Timestamp)> {
    let end = lease.spec.not_after.as_ref()?.0;
    (lease.status.as_ref()?.state.as_deref() == Some("Active") && end > now).then_some((&lease.spec, end))
}
