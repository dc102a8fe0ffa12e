//! Follows whether a lease can give a hero enough, while victims are taken away and put back.
//!
//! Working that out takes a pass over the donors. But a victim changes it by no more than it holds, so bounds often tell.

use std::cell::Cell;

use super::{Column, Draw, Lease, QuotaView};

pub(crate) struct Reach<'a> {
    lease: &'a Lease,
    /// By column: the least and the most that the hero can have.
    bounds: Vec<(Column, Cell<(i128, i128)>)>,
}

impl<'a> Reach<'a> {
    pub(crate) fn new(lease: &'a Lease, wanted: &Draw) -> Self {
        Self { lease, bounds: wanted.columns().map(|column| (column, Cell::new((0, i128::MAX)))).collect() }
    }

    /// A charge has been freed with `sign` 1, or put back with -1.
    pub(crate) fn follow(&self, draw: &Draw, sign: i128) {
        for (column, bounds) in &self.bounds {
            let held: i128 = draw.postings().filter(|(_, own, _)| own == column).map(|(.., amount)| amount).sum();
            let (least, most) = bounds.get();
            bounds.set(if sign > 0 { (least, most.saturating_add(held)) } else { (least - held, most) });
        }
    }

    pub(crate) fn covers(&self, view: &QuotaView<'_>, column: Column, needed: i128) -> bool {
        let covers = self.known_to_cover(view, column, needed);
        debug_assert_eq!(covers, self.lease.reach(view, column, needed) >= needed);
        covers
    }

    fn known_to_cover(&self, view: &QuotaView<'_>, column: Column, needed: i128) -> bool {
        let Some((_, bounds)) = self.bounds.iter().find(|(own, _)| *own == column) else { return true };
        let (least, most) = bounds.get();
        let root = view.forest.path(self.lease.hero).last().filter(|root| view.forest.sees_all_use(*root));
        if least >= needed || most < needed || root.is_some_and(|root| view.unused(root, column) < needed) {
            return least >= needed;
        }
        // Knowing of more than is needed spares the passes for many victims to come.
        let plenty = needed.saturating_mul(2);
        let reach = self.lease.reach(view, column, plenty);
        bounds.set((reach, if reach < plenty { reach } else { i128::MAX }));
        reach >= needed
    }
}
