//! A hero's claim has chosen its donors, and other donors' jobs may end while it waits. What they free is taken instead.

use super::Occupant;
use crate::admission::Planner;
use crate::horizon::Horizon;
use crate::queues::{Draw, Lease, QuotaView};
use crate::{Debits, Reservation};

/// Whether a victim that stayed would make its donor borrow, so that the hero would have others' quota after all.
fn overdraws(view: &QuotaView<'_>, hero: &Draw, victim: &Draw) -> bool {
    let mut levies = hero.levies.iter().filter(|(donor, ..)| *donor == victim.queue);
    levies.any(|(donor, column, _)| victim.columns().any(|own| own == *column) && view.unused(*donor, *column) < 0)
}

impl<'a> Planner<'a> {
    /// The view without the claim, and what the claim wants, if the lease could give it all that.
    fn afresh<'v>(
        &self,
        mut view: QuotaView<'v>,
        held: &Reservation,
        claimed: &Draw,
    ) -> Option<(&'a Lease, QuotaView<'v>, Draw)> {
        let queue = &held.charge.cluster_queue;
        let (lease, wanted) = (self.quota.lease_of(queue)?, self.quota.draw(queue, &held.charge.usage)?);
        view.apply(claimed, -1);
        let is_covered = wanted.amounts.iter().all(|(column, needed)| lease.reach(&view, *column, *needed) == *needed);
        is_covered.then_some((lease, view, wanted))
    }

    /// Whether a claim's lease has nothing to give in place of this victim's quota. The view counts them both.
    pub(super) fn needs_quota_of(
        &self,
        view: &QuotaView<'_>,
        held: &Reservation,
        claimed: &Draw,
        victim: &Draw,
    ) -> bool {
        overdraws(view, claimed, victim) && self.afresh(view.clone(), held, claimed).is_none()
    }

    /// Whether a claim's debits can stand only once some of these victims have gone.
    pub(super) fn awaits_a_donor(&self, claimed: &Draw, victims: &[&Occupant]) -> bool {
        let view = self.quota.view(Horizon::Now);
        let mut held = victims.iter().filter_map(|victim| self.quota.held_by(victim));
        !claimed.levies.is_empty() && held.any(|held| overdraws(&view, claimed, held))
    }

    /// Debits that fit now, for a claim whose own would leave a donor borrowing.
    pub(super) fn better_debits(&self, held: &Reservation, claimed: &Draw) -> Option<Debits> {
        let view = self.quota.view(Horizon::Now);
        claimed.levies.iter().find(|(donor, column, _)| view.unused(*donor, *column) < 0)?;
        let (lease, view, wanted) = self.afresh(view, held, claimed)?;
        lease.levy(std::slice::from_ref(&view), &view, &wanted, (held.pods(), 0))
    }
}
