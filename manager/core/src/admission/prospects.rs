//! Turns what a failed search has met into gates, of which one must open before the search can end otherwise.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::gates::{Gate, Stand, unused_in};
use super::notes::Notes;
use super::pacing::Retry;
use super::shortages::{Ask, Finding};
use super::{Choice, Limits, Planner, Request, earmarks};
use crate::fleet::Place;
use crate::horizon::Horizon;
use crate::queues::{Column, MemberId};
use crate::records::is_accelerator;

/// A group with more choices of flavors than this is woken by whatever is freed.
const MOST_PROSPECTS: usize = 16;

/// What one choice of flavors lacks.
#[derive(Debug)]
pub(crate) struct Prospect {
    column: Column,
    amount: i128,
    /// If it had quota and found no nodes.
    pub(super) nodes: Option<Arc<Ask>>,
    /// What the search for them has met, until that is recorded. `None` too if it was known already.
    pub(super) finding: Option<Finding>,
    /// For how many members, from its queue up, quota of their own could give it somebody to reclaim from.
    reclaims: usize,
    /// Whether its gates count on the victims that it has in its own queue.
    counts_victims: bool,
}

/// Nodes that have been found, for as long as nothing changes.
pub(crate) type Placed = RefCell<FxHashMap<Arc<Ask>, Place>>;

/// Whether a group that has to wait may reclaim already.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Entitlement {
    None,
    /// It has found nobody to reclaim from, which only a new borrower changes.
    AwaitsBorrowers,
    InVain,
}

impl Request<'_> {
    fn reclaims(&self) -> bool {
        self.shape.may_preempt && self.reclaims_up_to().is_some()
    }
}

impl Notes {
    pub(super) fn lacks_quota(&mut self, column: Column, amount: i128) {
        let is_known = |it: &Prospect| (it.column, it.amount) == (column, amount) && it.nodes.is_none();
        if !self.prospects.iter().any(is_known) {
            self.add_prospect(Prospect {
                column,
                amount,
                nodes: None,
                finding: None,
                reclaims: 0,
                counts_victims: true,
            });
        }
    }

    fn add_prospect(&mut self, prospect: Prospect) {
        self.is_intricate |= self.prospects.len() == MOST_PROSPECTS;
        if !self.is_intricate {
            self.prospects.push(prospect);
        }
    }
}

impl<'a> Planner<'a> {
    /// Nodes for a choice, unless there is known to be a shortage of them.
    pub(super) fn find_nodes(
        &self,
        request: &Request<'a>,
        choice: &Choice,
        limits: &Limits<'_>,
        notes: &mut Notes,
    ) -> Option<Place> {
        let key = choice.usage.iter().min_by_key(|(counted, _)| !is_accelerator(&counted.resource));
        let key = key.and_then(|(counted, amount)| Some((self.quota.column(counted)?, *amount)));
        let is_plain = limits.horizon == Horizon::Now && limits.withheld.is_empty() && request.shape.brings.is_none();
        let Some(((column, amount), ask)) = key.filter(|_| is_plain).zip(Ask::of(request, &choice.grants)) else {
            notes.is_intricate = true;
            return self.pick_site(request, &choice.grants, limits, notes);
        };
        if let Some(place) = self.placed.and_then(|placed| placed.borrow().get(&ask).cloned()) {
            return Some(place);
        }
        let (known, mut own) = (self.shortages.and_then(|all| all.recall(&ask)), Notes::default());
        let finding = if let Some(known) = known {
            (own.obstacles, own.sieves, own.worth_waiting) = (known.obstacles, known.sieves, true);
            notes.recalled.push(ask.clone());
            None
        } else if let Some(place) = self.pick_site(request, &choice.grants, limits, &mut own) {
            notes.sieves.append(&mut own.sieves);
            self.placed.map(|placed| placed.borrow_mut().insert(ask, place.clone()));
            return Some(place);
        } else {
            Some(Finding { obstacles: own.obstacles.clone(), sieves: own.sieves.clone(), wants: own.wants.clone() })
        };
        notes.is_intricate |= !own.worth_waiting;
        notes.absorb(own);
        notes.add_prospect(Prospect { column, amount, nodes: Some(ask), finding, reclaims: 0, counts_victims: true });
        None
    }

    /// `None` unless gates can stand for all that would help it, or all but a search for victims that waits its turn.
    /// A group that retries promptly is also woken when the borrowers of its tree change.
    pub(super) fn gate(&self, request: &Request<'_>, notes: &mut Notes) -> Option<Retry> {
        let shape = request.shape;
        let is_special = shape.is_hero
            || shape.brings.is_some()
            || self.faces_overstayers(shape)
            || earmarks::bounds(request.queue, shape, request.rank).is_some();
        if is_special || notes.is_intricate || notes.undecided || !notes.worth_waiting || notes.prospects.is_empty() {
            return None;
        }
        let evicts_while_borrowing =
            request.reclaims() && (self.fair_sharing.is_some() || request.borrows_up_to().is_some());
        match (!evicts_while_borrowing).then(|| self.shut_gates(request, notes)).flatten() {
            Some(Entitlement::None) => Some(Retry::Needless),
            Some(Entitlement::AwaitsBorrowers) => Some(self.retry),
            Some(Entitlement::InVain) | None if shape.may_preempt && self.retry != Retry::Promptly => {
                notes.prospects.iter_mut().for_each(|prospect| prospect.counts_victims = false);
                self.shut_gates(request, notes).map(|_| self.retry)
            }
            Some(Entitlement::InVain) | None => None,
        }
    }

    /// Works out where each prospect would gain a right to reclaim. `None` if one's own gate is open.
    fn shut_gates(&self, request: &Request<'_>, notes: &mut Notes) -> Option<Entitlement> {
        let (shape, queue) = (request.shape, self.quota.queue(&request.shape.queue)?);
        let (free, now) = (self.limits(Horizon::Now).quota, self.quota.view(Horizon::Now));
        let cohorts = if request.reclaims() { self.quota.path(queue).count() - 1 } else { 0 };
        let (soon, mut entitlement) = (self.quota.view(Horizon::Soon), Entitlement::None);
        for prospect in &mut notes.prospects {
            let gate = self.own_gate(request, queue, prospect);
            let Gate { column, amount, .. } = gate;
            if gate.nodes.is_none() && gate.unmet_limit(&free).is_none() {
                return None;
            }
            let entitled = self.quota.path(queue).take(cohorts).position(|member| now.unused(member, column) >= amount);
            prospect.reclaims = entitled.unwrap_or(cohorts);
            let is_contested =
                || prospect.nodes.is_some() || soon.room(queue, column, shape.may_borrow) < prospect.amount;
            let is_certain = || soon.kept_for(queue, column) == 0;
            entitlement = entitlement.max(match entitled {
                None => Entitlement::None,
                Some(_) if notes.candidates.is_none() && is_contested() && is_certain() => Entitlement::AwaitsBorrowers,
                Some(_) => Entitlement::InVain,
            });
        }
        Some(entitlement)
    }

    pub(super) fn stands(&self, request: &Request<'_>, prospects: &[Prospect]) -> Vec<Stand> {
        let Some(queue) = self.quota.queue(&request.shape.queue) else { return Vec::new() };
        let mut path: Vec<Option<MemberId>> = self.quota.path(queue).map(Some).collect();
        // Nobody borrows from further up than the root.
        path.last_mut().map(Option::take);
        let mut stands = Vec::new();
        for prospect in prospects {
            let gate = self.own_gate(request, queue, prospect);
            if prospect.reclaims > 0 {
                stands.push((Gate { limit: None, nodes: None, ..gate }, path[..prospect.reclaims].to_vec()));
            }
            stands.push((gate, path.clone()));
        }
        stands
    }

    /// For what it can get without other queues' victims.
    fn own_gate(&self, request: &Request<'_>, queue: MemberId, prospect: &Prospect) -> Gate {
        let (column, freeable) = (prospect.column, self.freeable(request, prospect));
        let (amount, free) = (prospect.amount - freeable.unwrap_or(0), self.limits(Horizon::Now).quota);
        let soon = self.quota.view(Horizon::Soon);
        // Victims are counted only up to what it lacks. Where a limit has been passed, more of them may make up for that.
        let lacked = if freeable == Some(prospect.amount) { i128::from(i64::MIN) } else { amount };
        let limits = || soon.thresholds(queue, column, lacked, request.shape.may_borrow);
        let limit =
            limits().find(|(member, least)| unused_in(&free, *member, column) < *least).or_else(|| limits().last());
        Gate {
            column,
            amount: amount - soon.kept_for(queue, column),
            limit,
            nodes: prospect.nodes.clone().filter(|_| freeable.is_none()),
        }
    }

    /// How much of what it lacks its own queue's victims hold. `None` if it may evict nobody there.
    fn freeable(&self, request: &Request<'_>, prospect: &Prospect) -> Option<i128> {
        let (counted, mut sum) = (self.quota.counted(prospect.column), None);
        for victim in self.outranked(request).take_while(|_| request.shape.may_preempt && prospect.counts_victims) {
            sum = Some(prospect.amount.min(sum.unwrap_or(0) + victim.charge.usage.get(counted).unwrap_or(&0)));
            if sum == Some(prospect.amount) {
                break;
            }
        }
        sum
    }
}
