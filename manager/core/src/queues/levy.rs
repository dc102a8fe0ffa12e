//! How much a lease can give a hero, and from whom.
//!
//! A hero stands in for its donors: from each it takes only what that one could use itself without borrowing. So it
//! passes every limit on lending and borrowing, and leaves all other queues as a donor's own job would.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::{Column, Draw, Lease, MemberId, QuotaView};
use crate::{Debits, Donor};

/// Donors give in turns, a pod's worth each, but in no more turns than this.
const MOST_TURNS: u32 = 4096;
/// A claim's victims and debits are stored in one condition's message, of which they may take this many bytes.
const MOST_BYTES: usize = 27_000;

impl Lease {
    /// What a donor owns and does not use itself. Others may be borrowing it.
    pub(crate) fn idle(&self, view: &QuotaView<'_>, donor: MemberId, column: Column) -> i128 {
        match self.donors.get(&donor) {
            Some((Donor::Queue(_), _)) => view.unused(donor, column),
            Some((Donor::Cohort(_), _)) => view.nominal(donor, column) - view.levied(donor, column),
            None => 0,
        }
        .max(0)
    }

    fn spare(&self, view: &QuotaView<'_>, donor: MemberId, column: Column) -> i128 {
        match self.idle(view, donor, column) {
            0 => 0,
            idle => view.available(donor, column).clamp(0, idle),
        }
    }

    /// What its `limits` still allow.
    pub(crate) fn allowance(&self, view: &QuotaView<'_>, column: Column) -> i128 {
        self.limit(view.forest, column).map_or(i128::MAX, |limit| (limit - view.levied(self.hero, column)).max(0))
    }

    /// What a hero can have of its own queue's quota.
    pub(crate) fn own_room(&self, view: &QuotaView<'_>, column: Column) -> i128 {
        view.room(self.hero, column, false).max(0)
    }

    /// How much of `needed` a hero can have that the view does not count yet. The order of donors makes no difference.
    pub(crate) fn reach(&self, view: &QuotaView<'_>, column: Column, needed: i128) -> i128 {
        let (mut view, own) = (view.clone(), self.own_room(view, column).min(needed));
        view.shift(self.hero, column, own);
        let (wanted, mut taken) = (self.allowance(&view, column).min(needed - own), 0);
        for donor in self.donors.keys() {
            let given = self.spare(&view, *donor, column).min(wanted - taken);
            taken += given;
            if taken == wanted {
                break;
            } else if given > 0 {
                view.shift(*donor, column, given);
            }
        }
        own + taken
    }

    /// Debits that fit each of the views. `before` is the quota with the hero's victims still in it.
    ///
    /// Where too many donors would give a little each, they give more at a time.
    pub(crate) fn levy(
        &self,
        views: &[QuotaView<'_>],
        before: &QuotaView<'_>,
        wanted: &Draw,
        (pods, victims): (u32, usize),
    ) -> Option<Debits> {
        let fewer = |turns: &u32| Some(turns / 4).filter(|_| *turns > 1).map(|turns| turns.max(1));
        for turns in std::iter::successors(Some(pods.clamp(1, MOST_TURNS)), fewer) {
            let (mut views, mut debits) = (views.to_vec(), Debits::new());
            for (column, needed) in &wanted.amounts {
                let step = (needed + i128::from(turns) - 1) / i128::from(turns);
                for (donor, amount) in self.share_out(&mut views, before, *column, *needed, step)? {
                    let usage = debits.entry(self.donors.get(&donor)?.0.clone()).or_default();
                    usage.insert(before.forest.counted(*column).clone(), amount);
                }
            }
            let bytes: usize = debits.keys().map(|donor| donor.name().len() + 8 + 21 * wanted.amounts.len()).sum();
            if bytes + 12 * victims <= MOST_BYTES {
                return Some(debits);
            }
        }
        None
    }

    fn share_out(
        &self,
        views: &mut [QuotaView<'_>],
        before: &QuotaView<'_>,
        column: Column,
        needed: i128,
        step: i128,
    ) -> Option<BTreeMap<MemberId, i128>> {
        let own = views.iter().map(|view| self.own_room(view, column)).min()?.min(needed);
        for view in &mut *views {
            view.shift(self.hero, column, own);
        }
        let (mut left, mut given) = (needed - own, BTreeMap::<MemberId, i128>::new());
        if views.iter().any(|view| self.allowance(view, column) < left) {
            return None;
        }
        let burden = |donor: MemberId, more: i128| {
            let burden = self.burden(donor, before.levied(donor, column) + more, before.nominal(donor, column));
            // The bits of a float that is not negative are in its order.
            Reverse((burden.to_bits(), donor))
        };
        // What nobody used, then what its own victims have freed, then what it had lent. Lent quota before that could
        // leave a donor whose job has gone with the quota to evict a borrower for it.
        let after = views.first()?.clone();
        let unused = |donor| self.spare(before, donor, column);
        let freed = |donor| (self.idle(&after, donor, column) - self.idle(before, donor, column)).max(0);
        let tiers: [&dyn Fn(MemberId) -> i128; 3] = [&unused, &|donor| unused(donor) + freed(donor), &|_| i128::MAX];
        for tier in tiers {
            let mut line: BinaryHeap<_> =
                self.donors.keys().map(|donor| burden(*donor, given.get(donor).copied().unwrap_or(0))).collect();
            while let Some(Reverse((_, donor))) = line.pop().filter(|_| left > 0) {
                let so_far = given.get(&donor).copied().unwrap_or(0);
                // The views count this hero's use of a cohort's quota, but not as levied.
                let unlevied = |view: &QuotaView<'_>| view.nominal(donor, column) - view.levied(donor, column) - so_far;
                let spare = views.iter().map(|view| self.spare(view, donor, column).min(unlevied(view))).min()?;
                let more = spare.min(tier(donor) - so_far).min(step).min(left);
                if more > 0 {
                    for view in &mut *views {
                        view.shift(donor, column, more);
                    }
                    given.insert(donor, so_far + more);
                    left -= more;
                    line.push(burden(donor, so_far + more));
                }
            }
        }
        (left == 0).then_some(given)
    }
}
