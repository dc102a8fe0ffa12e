//! A hero takes only under an active lease, within its limit, and nothing of an exempt queue's.
//!
//! A write may land long after it was decided, so what depends on a lease's being active is judged when the core asks
//! for it, by the leases that it has been told of and by its own clock.

use std::collections::{BTreeMap, BTreeSet};

use fleetq_core::{Cause, Donor, Ground, Key, LeaseRecord, LeaseReport, Name, Reservation, Stage, Status, Time, Usage};

use super::quota::reserved;
use crate::engine::Actor;
use crate::script::COHORT;
use crate::tally::Seen;
use crate::world::World;

/// What the present core knows, and has said.
#[derive(Default)]
pub(super) struct Leases {
    known: BTreeMap<Name, LeaseRecord>,
    changed_at: Time,
    /// Those that were last reported with heroes or with something taken.
    in_use: BTreeSet<Name>,
    has_reached_limit: bool,
}

impl Leases {
    fn active(&self, at: Time) -> Option<&LeaseRecord> {
        let open = self.known.values().filter(|lease| (lease.not_before..lease.not_after).contains(&at));
        open.min_by_key(|lease| lease.created)
    }
}

fn gpus(usage: &Usage) -> i64 {
    usage.values().sum::<i128>().try_into().unwrap()
}

fn stake(stage: &Stage) -> Option<&Reservation> {
    match stage {
        Stage::Claiming(claim) => Some(&claim.reservation),
        other => other.reservation().map(AsRef::as_ref),
    }
}

fn is_heros_claim(stage: &Stage) -> bool {
    matches!(stage, Stage::Claiming(claim) if !claim.reservation.charge.debits.is_empty())
}

impl World {
    pub(super) fn witness_lease(&mut self, name: &Name, lease: Option<&LeaseRecord>) {
        self.witness.leases.changed_at = Time(self.time_of(Actor::Manager));
        let leases = &mut self.witness.leases;
        if let Some(lease) = lease {
            leases.known.insert(name.clone(), lease.clone());
        } else {
            leases.known.remove(name);
            leases.in_use.remove(name);
        }
    }

    pub(super) fn witness_lease_report(&mut self, name: &Name, report: &LeaseReport) {
        let (in_use, is_idle) = (&mut self.witness.leases.in_use, report.taken.is_empty() && report.heroes.is_empty());
        _ = if is_idle { in_use.remove(name) } else { in_use.insert(name.clone()) };
    }

    /// Called when the manager dies.
    pub(super) fn forget_leases(&mut self) {
        self.witness.leases = Leases::default();
        if self.clusters.hub.workloads.values().any(|workload| is_heros_claim(&workload.status.stage)) {
            self.tally.count(Seen::ManagerDeathDuringHerosClaim);
        }
    }

    /// Called when the core sends a status, which may have a new reservation or claim.
    pub(super) fn check_leased_stake(&mut self, key: &Key, new: &Status) {
        let (Some(held), Some(old)) = (stake(&new.stage), self.manager.core.workload(key)) else { return };
        let (leases, charge) = (&self.witness.leases, &held.charge);
        // One that was decided before the last news of a lease, or by another manager, went by what was known then.
        let is_new = stake(&old.status.stage).is_none_or(|old| old.attempt != held.attempt);
        if !is_new || held.terms.at <= leases.changed_at {
            return;
        }
        let is_hero = leases.active(held.terms.at).is_some_and(|lease| lease.cluster_queue == charge.cluster_queue);
        let taken: i64 = charge.debits.values().map(gpus).sum();
        self.require(is_hero || taken == 0, "lease", format_args!("{key} takes {taken} GPUs without an active lease"));
        let own = gpus(&charge.usage) - taken;
        // A claim from before the lease stays an ordinary one, even if it ripens elsewhere and so as a new attempt.
        let was_claimed = matches!(&old.status.stage, Stage::Claiming(claim) if claim.reservation.charge == *charge);
        let borrows = is_hero && !was_claimed && own > self.scenario.nominal(&charge.cluster_queue);
        self.require(!borrows && own >= 0, "lease", format_args!("the hero {key} has {own} GPUs from no donor"));
        if taken > 0 && held.clusters().len() > 1 {
            self.tally.count(Seen::SplitHero);
        }
    }

    /// Called when the core sends a status, which may begin an eviction.
    pub(super) fn check_leased_eviction(&mut self, key: &Key, new: &Status) {
        let Some(old) = self.manager.core.workload(key).map(|workload| workload.status.stage.clone()) else { return };
        let (Stage::Reserved(held) | Stage::Admitted(held), Some(Cause::Preempted(ground))) =
            (&old, new.eviction.as_ref().map(|eviction| eviction.cause))
        else {
            return;
        };
        let lease = self.witness.leases.active(Time(self.time_of(Actor::Manager)));
        let (queue, exempt) = (&held.charge.cluster_queue, self.scenario.leasing.and_then(|leasing| leasing.exempt));
        let is_leased = ground == Ground::QuotaLeased;
        self.require(!is_leased || lease.is_some(), "lease", format_args!("{key} is evicted, and no lease is active"));
        if exempt == Some(&**queue) {
            let is_for_hero = is_leased || lease.is_some() && self.only_heroes_claim();
            self.require(!is_for_hero, "exempt", format_args!("{key} is evicted for a hero, as {ground:?}"));
        }
        if is_leased {
            self.tally.count(if exempt.is_some() { Seen::EvictionBesideExemptQueue } else { Seen::EvictionForHero });
        } else if lease.is_none() && ground != Ground::InClusterQueue && !held.charge.debits.is_empty() {
            self.tally.count(Seen::ReclaimFromHero);
        }
    }

    /// Whether the core knows of claims, and all of them take from donors.
    fn only_heroes_claim(&self) -> bool {
        let known = self.submissions.keys().filter_map(|job| self.manager.core.workload(&crate::key(job)));
        let mut claims =
            known.map(|it| it.status.stage.clone()).filter(|stage| matches!(stage, Stage::Claiming(_))).peekable();
        claims.peek().is_some() && claims.all(|stage| is_heros_claim(&stage))
    }

    /// Of what is stored. All the leases of a run have the same limit and the same exemption.
    pub(super) fn check_debits(&mut self) {
        let Some(leasing) = self.scenario.leasing else { return };
        let mut taken: BTreeMap<&Name, BTreeMap<&Donor, i64>> = BTreeMap::new();
        for (job, workload) in self.clusters.hub.workloads.iter() {
            let Some(charge) = stake(&workload.status.stage).map(|held| &held.charge) else { continue };
            for (donor, usage) in &charge.debits {
                let name = &**donor.name();
                let may_give = Some(name) != leasing.exempt && name != &*charge.cluster_queue;
                self.require(may_give, "exempt", format_args!("{job} takes quota of {donor}"));
                // A claim shares quota with its victims, and a job with spare pods has given some back.
                if reserved(workload) == gpus(&charge.usage) && !self.witness.posthumous.contains(job) {
                    *taken.entry(&charge.cluster_queue).or_default().entry(donor).or_default() += gpus(usage);
                }
            }
        }
        for (queue, by_donor) in taken {
            for (donor, gpus) in &by_donor {
                let is_its_own = matches!(donor, Donor::Cohort(_)) == (**donor.name() == *COHORT);
                let has_them = is_its_own && *gpus <= self.scenario.nominal(donor.name());
                self.require(has_them, "lease limit", format_args!("{queue} has taken {gpus} GPUs of {donor}"));
            }
            let (total, limit) = (by_donor.values().sum::<i64>(), leasing.limit.unwrap_or(i64::MAX));
            self.require(total <= limit, "lease limit", format_args!("{queue} has taken {total} GPUs of {limit}"));
            if total == limit && !std::mem::replace(&mut self.witness.leases.has_reached_limit, true) {
                self.tally.count(Seen::LeaseLimitReached);
            }
        }
    }

    pub(super) fn check_no_debit_is_left(&self) {
        let in_use = &self.witness.leases.in_use;
        self.require(in_use.is_empty(), "nothing left", format_args!("{in_use:?} still report heroes or debits"));
    }
}
