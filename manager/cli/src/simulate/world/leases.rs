//! What each QuotaLease takes from whom, as its status would show, and what that costs its victims.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use fleetq_core::{Donor, Key, LeaseReport, Name, Time, Toll};
use rustc_hash::FxHashMap;

use super::{Fate, Scenario};

#[derive(Debug, Default)]
pub(in crate::simulate) struct LeaseFate {
    pub(in crate::simulate) was_active: bool,
    /// Why it was not active, when it could have been.
    pub(in crate::simulate) obstacle: Option<Name>,
    pub(in crate::simulate) heroes: BTreeSet<Key>,
    pub(in crate::simulate) donors: BTreeMap<Donor, Gift>,
    /// The GPUs that it held at one moment, of all donors together.
    pub(in crate::simulate) most_gpus: u128,
    reported_at: Time,
}

/// What one donor gave. Times are in GPU-milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::simulate) struct Gift {
    pub(in crate::simulate) most_gpus: u128,
    pub(in crate::simulate) taken: u128,
    pub(in crate::simulate) victims: u64,
    pub(in crate::simulate) lost: u128,
    gpus_now: u128,
}

/// A job that a lease has evicted. Its loss is known only as its runs end.
#[derive(Default)]
struct Victim {
    /// The lease and the donor to charge for the end of its present run, and for the start of that.
    evicted_by: Option<(Name, Donor)>,
    restarted_by: Option<(Name, Donor)>,
}

/// Time that a job has held GPUs in vain.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Waste {
    in_starts: Duration,
    in_ends: Duration,
}

impl Waste {
    pub(super) fn of(fate: &Fate) -> Self {
        Self { in_starts: fate.restarting, in_ends: fate.unsaved + fate.saving + fate.stopping }
    }
}

pub(super) struct Ledger<'a> {
    scenario: &'a Scenario,
    pub(super) leases: BTreeMap<Name, LeaseFate>,
    victims: FxHashMap<usize, Victim>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(scenario: &'a Scenario) -> Self {
        Self { scenario, leases: BTreeMap::new(), victims: FxHashMap::default() }
    }

    pub(super) fn on_report(
        &mut self,
        name: Name,
        LeaseReport { activity, heroes, taken, .. }: LeaseReport,
        now: Time,
    ) {
        let lease = self.leases.entry(name).or_default();
        lease.was_active |= activity.active;
        if !activity.active && (lease.obstacle.is_none() || activity.reason != "Expired") {
            lease.obstacle = Some(activity.message);
        }
        lease.heroes.extend(heroes);
        let elapsed = now.since(std::mem::replace(&mut lease.reported_at, now)).as_millis();
        for gift in lease.donors.values_mut() {
            gift.taken += std::mem::take(&mut gift.gpus_now) * elapsed;
        }
        for (donor, usage) in taken {
            let gift = lease.donors.entry(donor).or_default();
            let gpus = usage.iter().filter(|(counted, _)| counted.resource == self.scenario.gpu);
            gift.gpus_now = gpus.map(|(_, amount)| amount.unsigned_abs()).sum();
            gift.most_gpus = gift.most_gpus.max(gift.gpus_now);
        }
        lease.most_gpus = lease.most_gpus.max(lease.donors.values().map(|gift| gift.gpus_now).sum());
    }

    pub(super) fn on_eviction(&mut self, job: usize, toll: &Toll) {
        let account = (toll.lease.clone(), Donor::Queue(toll.cluster_queue.clone()));
        self.gift(account.clone()).victims += 1;
        self.victims.entry(job).or_default().evicted_by = Some(account);
    }

    /// Takes the job's waste before the run began, and now.
    pub(super) fn on_run_ended(&mut self, job: usize, before: Waste, after: Waste) {
        let Some(Victim { evicted_by, restarted_by }) = self.victims.remove(&job) else { return };
        if evicted_by.is_some() {
            self.victims.insert(job, Victim { evicted_by: None, restarted_by: evicted_by.clone() });
        }
        let gpus = u128::from(self.scenario.jobs[job].gpus);
        for (account, lost) in [
            (evicted_by, after.in_ends.saturating_sub(before.in_ends)),
            (restarted_by, after.in_starts.saturating_sub(before.in_starts)),
        ] {
            if let Some(account) = account {
                self.gift(account).lost += gpus * lost.as_millis();
            }
        }
    }

    fn gift(&mut self, (lease, donor): (Name, Donor)) -> &mut Gift {
        self.leases.entry(lease).or_default().donors.entry(donor).or_default()
    }
}
