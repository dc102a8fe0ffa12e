//! The quota that a reservation stands for, as pods end and while it moves.

use std::sync::Arc;

use super::entry::Entry;
use crate::{Charge, FlavorResource, PodCounts, Reservation, Usage};

impl Entry {
    pub(super) fn charge_under(&self, held: &Reservation) -> Arc<Charge> {
        let status = self.workload.as_ref().map(|workload| &workload.status);
        status.map_or_else(|| held.charge.clone(), |status| held.charge_without(&status.reclaimable))
    }

    /// What its stored reservation holds.
    pub(super) fn stored_charge(&self) -> Option<Arc<Charge>> {
        self.reservation().map(|held| self.charge_under(held))
    }

    /// Either reservation may be the one that stays, so a probe holds the larger of each amount, in each donor too.
    pub(super) fn charge_while_probing(&self, new: &Reservation) -> Option<Arc<Charge>> {
        let old = self.probe().and(self.stored_charge())?;
        let mut both = Charge { usage: new.charge.own(), ..(*new.charge).clone() };
        raise(&mut both.usage, &old.own());
        for (donor, usage) in &old.debits {
            raise(both.debits.entry(donor.clone()).or_default(), usage);
        }
        for (counted, amount) in both.debits.values().flatten() {
            *both.usage.entry(counted.clone()).or_default() += amount;
        }
        Some(Arc::new(both))
    }
}

fn raise(usage: &mut Usage, floor: &Usage) {
    for (counted, least) in floor {
        let amount = usage.entry(counted.clone()).or_default();
        *amount = *least.max(amount);
    }
}

impl Charge {
    fn debited(&self, counted: &FlavorResource) -> i128 {
        self.debits.values().filter_map(|usage| usage.get(counted)).sum()
    }

    fn own(&self) -> Usage {
        self.usage.iter().map(|(counted, amount)| (counted.clone(), amount - self.debited(counted))).collect()
    }

    /// Donors get theirs back first, each in proportion to what it gave.
    fn give_back(&mut self, counted: &FlavorResource, amount: i128) {
        *self.usage.entry(counted.clone()).or_default() -= amount;
        let mut owed = self.debited(counted);
        let mut left = amount.min(owed);
        for debit in self.debits.values_mut().filter_map(|usage| usage.get_mut(counted)) {
            let share = left.saturating_mul(*debit).checked_div(owed).unwrap_or(0);
            (owed, left, *debit) = (owed - *debit, left - share, *debit - share);
        }
        self.debits.retain(|_, usage| {
            usage.retain(|_, amount| *amount > 0);
            !usage.is_empty()
        });
    }
}

impl Reservation {
    fn charge_without(&self, reclaimable: &PodCounts) -> Arc<Charge> {
        let mut charge = self.charge.clone();
        for grant in &self.pod_sets {
            let Some(pods) = reclaimable.get(&grant.name).filter(|_| grant.count > 0) else { continue };
            for (counted, amount) in &grant.usage {
                let spare = amount / i128::from(grant.count) * i128::from(grant.count.min(*pods));
                Arc::make_mut(&mut charge).give_back(counted, spare);
            }
        }
        charge
    }
}
