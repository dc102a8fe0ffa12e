//! Spares each review of the claims a search for free nodes on every cluster, for every claim.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::Name;
use crate::lifecycle::EntryId;

#[derive(Debug, Default)]
pub(crate) struct Vacancies {
    /// The claims that found no free nodes at the last review.
    placeless: FxHashSet<EntryId>,
    /// The clusters that may have gained room since.
    gained: BTreeSet<Name>,
}

impl Vacancies {
    pub(crate) fn note_gain(&mut self, cluster: &Name) {
        self.gained.insert(cluster.clone());
    }

    pub(super) fn note_placeless(&mut self, claim: EntryId) {
        self.placeless.insert(claim);
    }

    pub(super) fn forget(&mut self, claim: EntryId) {
        self.placeless.remove(&claim);
    }

    /// The only clusters on which a claim could find free nodes, if that is known.
    pub(super) fn hopes_of(&self, claim: EntryId) -> Option<&BTreeSet<Name>> {
        self.placeless.contains(&claim).then_some(&self.gained)
    }
}
