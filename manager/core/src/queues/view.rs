//! Kueue's quota arithmetic: what a queue can have, whether it borrows, and its share.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::quota::{Cell, Column, Draw, MemberId, QuotaForest};
use crate::Name;
use crate::horizon::Horizon;

/// Stands in for a weight of zero, so that such a borrower ranks above all others, and by what it borrows among its like.
const LEAST_WEIGHT: f64 = 1e-100;

/// The forest at one horizon, with charges added and taken away on trial.
#[derive(Clone, Debug)]
pub(crate) struct QuotaView<'a> {
    pub(super) forest: &'a QuotaForest,
    horizon: Horizon,
    shifted: FxHashMap<(MemberId, Column), i128>,
    levied: FxHashMap<(MemberId, Column), i128>,
}

impl<'a> QuotaView<'a> {
    pub(super) fn new(forest: &'a QuotaForest, horizon: Horizon) -> Self {
        Self { forest, horizon, shifted: FxHashMap::default(), levied: FxHashMap::default() }
    }

    /// A member's figures, and what it uses in this view.
    fn cell(&self, id: MemberId, column: Column) -> (&'a Cell, i128) {
        let cell = self.forest.member(id).cells.get(&column).unwrap_or(&Cell::EMPTY);
        (cell, cell.used[self.horizon as usize] + self.shifted.get(&(id, column)).unwrap_or(&0))
    }

    /// Adds a charge with `sign` 1, and takes it away with -1.
    pub(crate) fn apply(&mut self, draw: &Draw, sign: i128) {
        if self.shifted.is_empty() {
            self.shifted.reserve(draw.amounts.len() * (self.forest.member(draw.queue).depth + 1));
        }
        for (member, column, amount) in draw.postings() {
            self.shift(member, column, sign * amount);
        }
        for (donor, column, amount) in &draw.levies {
            for id in [*donor, draw.queue] {
                *self.levied.entry((id, *column)).or_default() += sign * amount;
            }
        }
    }

    pub(super) fn shift(&mut self, member: MemberId, column: Column, mut change: i128) {
        for id in self.forest.path(member) {
            let (cell, used) = self.cell(id, column);
            *self.shifted.entry((id, column)).or_default() += change;
            change = cell.passed_up(used, change);
        }
    }

    pub(crate) fn nominal(&self, id: MemberId, column: Column) -> i128 {
        self.cell(id, column).0.nominal
    }

    /// What the lease has taken from a donor, or for its own queue from all of them.
    pub(crate) fn levied(&self, id: MemberId, column: Column) -> i128 {
        self.cell(id, column).0.levied[self.horizon as usize] + self.levied.get(&(id, column)).unwrap_or(&0)
    }

    pub(crate) fn with(mut self, draw: &Draw) -> Self {
        self.apply(draw, 1);
        self
    }

    /// What a member can still take. It is negative where a limit has been passed.
    pub(crate) fn available(&self, id: MemberId, column: Column) -> i128 {
        // The contract's recursion, unrolled: the tightest limit on the way up, plus all that is kept below it.
        let (mut kept_below, mut least) = (0, i128::MAX);
        for id in self.forest.path(id) {
            let (cell, used) = self.cell(id, column);
            let is_root = self.forest.member(id).parent.is_none();
            if let Some(limit) = if is_root { Some(0) } else { cell.borrowing_limit } {
                least = least.min(kept_below + cell.owned + i128::from(limit) - used);
            }
            kept_below += (cell.kept() - used).max(0);
        }
        least
    }

    /// What is left of a member's own quota. It is negative for one that borrows.
    pub(crate) fn unused(&self, id: MemberId, column: Column) -> i128 {
        let (cell, used) = self.cell(id, column);
        cell.owned - used
    }

    /// What a workload of this queue can have.
    pub(crate) fn room(&self, queue: MemberId, column: Column, may_borrow: bool) -> i128 {
        let available = self.available(queue, column);
        if may_borrow { available } else { available.min(self.unused(queue, column)) }
    }

    /// The limits that [`Self::room`] heeds, the nearest first: each with the least that its member must have unused for
    /// the queue to get this amount.
    pub(crate) fn thresholds(
        &self,
        queue: MemberId,
        column: Column,
        amount: i128,
        may_borrow: bool,
    ) -> impl Iterator<Item = (MemberId, i128)> {
        let limits = self.forest.path(queue).scan(0, move |kept_below, id| {
            let (cell, used) = self.cell(id, column);
            let limit = if self.forest.member(id).parent.is_none() { Some(0) } else { cell.borrowing_limit };
            let least = limit.map(|limit| amount - *kept_below - i128::from(limit));
            *kept_below += (cell.kept() - used).max(0);
            Some(least.map(|least| (id, least)))
        });
        (!may_borrow).then_some((queue, amount)).into_iter().chain(limits.flatten())
    }

    /// Whether some of the quota that a member never lends is unused.
    pub(crate) fn keeps_some(&self, id: MemberId, column: Column) -> bool {
        let (cell, used) = self.cell(id, column);
        cell.kept() > used
    }

    /// How much such quota there is from a queue up. The cohorts above need that much less for it.
    pub(crate) fn kept_for(&self, queue: MemberId, column: Column) -> i128 {
        let cells = self.forest.path(queue).map(|id| self.cell(id, column));
        cells.map(|(cell, used)| (cell.kept() - used).max(0)).sum()
    }

    /// Whether a charge that this view counts stays within its limits.
    pub(crate) fn bears(&self, draw: &Draw, may_borrow: bool) -> bool {
        draw.postings().all(|(id, column, _)| self.room(id, column, may_borrow || id != draw.queue) >= 0)
            && draw.levies.iter().all(|(donor, column, _)| {
                let limit = self.forest.lease_in(*donor).and_then(|lease| lease.limit(self.forest, *column));
                self.levied(*donor, *column) <= self.nominal(*donor, *column)
                    && limit.is_none_or(|limit| self.levied(draw.queue, *column) <= limit)
            })
    }

    pub(crate) fn borrows(&self, id: MemberId, mut columns: impl Iterator<Item = Column>) -> bool {
        columns.any(|column| self.unused(id, column) < 0)
    }

    /// How many levels up a charge that this view counts has to reach: 0 within its queue's own quota.
    pub(crate) fn height(&self, draw: &Draw) -> usize {
        let height = |column| self.forest.path(draw.queue).take_while(|id| self.unused(*id, column) < 0).count();
        draw.amounts.iter().filter(|(_, amount)| *amount > 0).map(|(column, _)| height(*column)).max().unwrap_or(0)
    }

    /// Thousandths of what its parent could lend that a member borrows, for the resource where that is most, by weight.
    pub(crate) fn share(&self, id: MemberId) -> f64 {
        self.share_with(id, None)
    }

    /// The same if it used so much more of one column.
    #[expect(clippy::cast_precision_loss, reason = "a share is a ratio")]
    pub(crate) fn share_with(&self, id: MemberId, more: Option<(Column, i128)>) -> f64 {
        let member = self.forest.member(id);
        let Some(parent) = member.parent else { return 0.0 };
        let mut borrowed: SmallVec<[(&Name, i128); 4]> = SmallVec::new();
        for column in member.cells.keys() {
            let more = more.filter(|(used, _)| used == column).map_or(0, |(_, more)| more);
            let (resource, amount) = (self.forest.resource(*column), more - self.unused(id, *column));
            match borrowed.iter_mut().find(|(known, _)| *known == resource) {
                _ if amount <= 0 => {}
                Some((_, sum)) => *sum += amount,
                None => borrowed.push((resource, amount)),
            }
        }
        // One division, so that equal ratios give equal shares.
        let share = |(resource, amount): (&Name, i128)| {
            let lendable = self.forest.member(parent).lendable.get(resource).filter(|lendable| **lendable > 0)?;
            Some(1000.0 * amount as f64 / (*lendable as f64 * member.weight.0.max(LEAST_WEIGHT)))
        };
        borrowed.into_iter().filter_map(share).fold(0.0, f64::max)
    }

    /// The shares from below the root down to this queue, in the order in which fair sharing compares them.
    pub(crate) fn descent(&self, queue: MemberId) -> Vec<(MemberId, f64)> {
        let mut shares: Vec<(MemberId, f64)> = self.forest.path(queue).map(|id| (id, self.share(id))).collect();
        shares.pop();
        shares.reverse();
        shares
    }
}
