//! Lets a search for victims that is too long for one turn go on in the next.
//!
//! Each turn begins the search again, and is spared the arenas that earlier ones have rated. Ratings order arenas, or rule
//! them out. The victims are always chosen in the last turn, from what runs then.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::hunt::Harm;
use super::pools::Measure;
use crate::fleet::Scope;
use crate::{Grant, Name, Usage};

/// An arena, and all that its rating depends on beside the state of the fleet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lot {
    pub(super) grants: Arc<[(u32, Usage)]>,
    pub(super) measure: Measure,
    pub(super) domains: Vec<(Name, Scope)>,
}

#[derive(Debug)]
pub(crate) struct Survey {
    /// `None` for one where no set of victims was found.
    ratings: RefCell<FxHashMap<Lot, Option<Harm>>>,
    /// How many possible victims a turn may weigh, and how many this one and those before it have.
    budget: usize,
    spent: Cell<usize>,
    spent_before: usize,
    is_cut_short: Cell<bool>,
    /// Whether an earlier turn has come to its end without a set.
    is_fruitless: Cell<bool>,
    /// How many changes the lines had seen when it began.
    pub(crate) began_after: u64,
}

impl Lot {
    pub(super) fn grants(grants: &[Grant]) -> Arc<[(u32, Usage)]> {
        grants.iter().map(|grant| (grant.count, grant.usage.clone())).collect()
    }
}

impl Survey {
    pub(crate) fn new(budget: usize, began_after: u64) -> Self {
        let (ratings, spent, spent_before, is_cut_short, is_fruitless) = Default::default();
        Self { ratings, budget, spent, spent_before, is_cut_short, is_fruitless, began_after }
    }

    pub(crate) fn resumed(self) -> Self {
        Self { spent_before: self.effort(), spent: Cell::new(0), is_cut_short: Cell::new(false), ..self }
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.spent_before > 0
    }

    /// If so, what the search has given means nothing.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.is_cut_short.get()
    }

    /// Leaves it to the next turn to find out why nothing was found.
    pub(crate) fn give_up(&self) {
        self.is_fruitless.set(true);
        self.is_cut_short.set(true);
        self.spent.set(self.spent.get().max(1));
    }

    pub(crate) fn is_fruitless(&self) -> bool {
        self.is_fruitless.get()
    }

    pub(crate) fn effort(&self) -> usize {
        self.spent_before + self.spent.get()
    }

    /// Ends the search if this turn has done its share. Only new ratings count, so every turn gets further.
    pub(super) fn go_on(&self) -> Option<()> {
        self.is_cut_short.set(self.spent.get() > self.budget);
        (!self.is_cut_short()).then_some(())
    }

    #[expect(clippy::option_option, reason = "a rating can be that there is no set")]
    pub(super) fn recall(&self, lot: &Lot) -> Option<Option<Harm>> {
        self.ratings.borrow().get(lot).copied()
    }

    pub(super) fn record(&self, lot: Lot, rating: Option<Harm>, effort: usize) {
        self.ratings.borrow_mut().insert(lot, rating);
        self.spent.set(self.spent.get() + effort.max(1));
    }
}
