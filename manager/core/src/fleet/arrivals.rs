//! Keeps the nodes that an autoscaler adds for those who asked for them.
//!
//! Nodes come one by one, before the autoscaler says that all have, and nothing on them says whose they are. So each
//! that joins a worker while a request is open there, and that the request's pods could use, takes no other pods.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::nodes::SliceChange;
use super::{Overlay, Search, Sieve, Worker};
use crate::horizon::Horizon;
use crate::lifecycle::EntryId;
use crate::{Lessons, Name};

/// A workload, and the number of its attempt.
pub(crate) type Asker = (EntryId, u64);

#[derive(Debug, Default)]
pub(super) struct Arrivals {
    open: BTreeMap<Asker, OpenRequest>,
    /// Each has the serial of the newest request when it joined, or 0 if it may have joined under an earlier manager.
    nodes: BTreeMap<Name, u64>,
    serial: u64,
}

#[derive(Debug)]
struct OpenRequest {
    /// 0 for an earlier manager's.
    serial: u64,
    sieves: Vec<Arc<Sieve>>,
}

impl Worker {
    /// An earlier manager's request may have had nodes already, so every empty node counts as new for it.
    pub(crate) fn open_request(&mut self, asker: Asker, sieves: Vec<Arc<Sieve>>, is_inherited: bool) {
        let arrivals = &mut self.arrivals;
        arrivals.serial += 1;
        for node in self.nodes.all.iter().filter(|node| is_inherited && node.bookings == 0) {
            arrivals.nodes.entry(node.name.clone()).or_insert(0);
        }
        arrivals.open.insert(asker, OpenRequest { serial: if is_inherited { 0 } else { arrivals.serial }, sieves });
        if is_inherited {
            self.keep_arrivals();
        }
    }

    pub(crate) fn close_request(&mut self, asker: Asker) {
        self.arrivals.open.remove(&asker);
        self.keep_arrivals();
    }

    pub(super) fn askers(&self) -> impl Iterator<Item = EntryId> {
        self.arrivals.open.keys().map(|(entry, _)| *entry)
    }

    pub(super) fn note_arrivals(&mut self, change: &SliceChange) {
        if self.arrivals.open.is_empty() || !change.is_reshaped() {
            return;
        }
        let joined = change.are.iter().filter(|node| change.were.iter().all(|known| known.name != node.name));
        self.arrivals.nodes.extend(joined.map(|node| (node.name.clone(), self.arrivals.serial)));
        self.keep_arrivals();
    }

    fn keep_arrivals(&mut self) {
        let (Arrivals { open, nodes: arrived, .. }, nodes) = (&mut self.arrivals, &mut self.nodes);
        arrived.retain(|name, serial| {
            let Some(node) = nodes.by_name.get(name).map(|at| &mut nodes.all[*at]) else { return false };
            let mut earlier = open.values().filter(|request| request.serial <= *serial).peekable();
            let is_awaited = earlier.peek().is_some();
            let mut sieves = earlier.flat_map(|request| &request.sieves);
            node.is_kept = node.record().is_some_and(|record| sieves.any(|sieve| sieve.selects(record)));
            is_awaited
        });
    }

    /// Over what is free now, and the nodes that have joined since this request was made.
    pub(crate) fn search_for<'a>(&'a self, asker: Asker, lessons: &'a Lessons) -> Search<'a> {
        let own = self.arrivals.open.get(&asker).map_or(u64::MAX, |request| request.serial);
        let mut search = self.nodes.search(lessons, Horizon::Now, Overlay::default());
        let earlier = self.arrivals.nodes.iter().filter(|(_, serial)| **serial < own);
        let earlier = earlier.filter_map(|(name, _)| self.nodes.by_name.get(name));
        search.avoided.extend(earlier.filter(|at| self.nodes.all[**at].is_kept));
        Search { takes_kept: true, ..search }
    }
}
