//! Finds the parked group that is to be tried next, without a look at the others.
//!
//! What one job frees would let thousands of groups fit, and the first of them takes it. So groups that wait for the
//! same thing stand at one gate, in the order in which they would bid, and pass it one at a time for as long as it is open.
//! A bid goes by how many cohorts up it borrows from, so a group stands there once for its queue and once for each cohort
//! above. Such a place counts only while that queue or cohort has enough of its own quota left.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Bound;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Planner;
use super::lines::{GroupId, Precedence};
use super::shortages::{Ask, Shortages};
use crate::Name;
use crate::fleet::Want;
use crate::horizon::Horizon;
use crate::queues::{Column, Draw, MemberId, QuotaView};

/// What must hold before a group can fit, or can preempt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Gate {
    pub(super) column: Column,
    /// With less unused quota than this, a queue or cohort has to borrow.
    pub(super) amount: i128,
    /// The unused quota that one member must have. Those who would reclaim theirs need none.
    pub(super) limit: Option<(MemberId, i128)>,
    pub(super) nodes: Option<Arc<Ask>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct GateId(u64);

/// The best bid that a group could make: its borrowing, and its precedence.
pub(super) type Bid = (usize, Precedence, GroupId);

/// A gate, and the members under which a group stands there, from its queue up. `None` always counts.
pub(super) type Stand = (Gate, Vec<Option<MemberId>>);

#[derive(Debug)]
struct Crowd {
    gate: Gate,
    under: FxHashMap<Option<MemberId>, BTreeSet<Bid>>,
    /// The first under each member that has enough left.
    heads: BTreeMap<Bid, Option<MemberId>>,
}

/// How far a tour of the bids at all open gates has come.
pub(super) struct Tour(BinaryHeap<Reverse<Stop>>);

/// A bid, where it stands, and whether it is a head.
type Stop = (Bid, GateId, Option<MemberId>, bool);

/// The gates at which groups stand under one member, by amount, and its unused quota as their heads reflect it.
#[derive(Debug)]
struct Watch {
    unused: i128,
    gates: BTreeSet<(i128, GateId)>,
}

#[derive(Debug)]
struct Ticket {
    gate: GateId,
    members: Vec<Option<MemberId>>,
    precedence: Precedence,
}

#[derive(Debug, Default)]
pub(crate) struct Gates {
    ids: FxHashMap<Gate, GateId>,
    crowds: FxHashMap<GateId, Crowd>,
    tickets: FxHashMap<GroupId, Vec<Ticket>>,
    watches: FxHashMap<(MemberId, Column, Horizon), Watch>,
    /// The gates that their limit keeps shut, by the unused quota that opens them.
    limited: FxHashMap<(MemberId, Column), BTreeSet<(i128, GateId)>>,
    pub(super) shortages: Shortages,
    /// The gates that are not known to be shut.
    ajar: BTreeSet<GateId>,
    /// Where quota has been charged or freed since the gates last followed that.
    pub(super) shifts: FxHashSet<(MemberId, Column)>,
    last_id: u64,
}

impl Gate {
    pub(super) fn unmet_limit(&self, free: &[QuotaView<'_>]) -> Option<(MemberId, i128)> {
        self.limit.filter(|(member, least)| unused_in(free, *member, self.column) < *least)
    }

    /// Whether the place under any of these members counts.
    fn counts_for(&self, members: &[Option<MemberId>], planner: &Planner<'_>) -> bool {
        let view = planner.quota.view(self.horizon());
        members.iter().rev().any(|member| member.is_none_or(|member| view.unused(member, self.column) >= self.amount))
    }

    /// A bid's borrowing leaves out those who are leaving. A right to reclaim that did would wake all who have it at
    /// every job's end, before its quota is free.
    fn horizon(&self) -> Horizon {
        if self.limit.is_some() { Horizon::Soon } else { Horizon::Now }
    }
}

/// The least that a member has left in any of the views.
pub(super) fn unused_in(views: &[QuotaView<'_>], member: MemberId, column: Column) -> i128 {
    views.iter().map(|view| view.unused(member, column)).min().unwrap_or(0)
}

impl Gates {
    pub(crate) fn has_work(&self) -> bool {
        !self.ajar.is_empty() || !self.shifts.is_empty()
    }

    pub(crate) fn note_shift<'d>(&mut self, draws: impl Iterator<Item = &'d Draw>) {
        self.shortages.note_shift();
        if !self.tickets.is_empty() {
            self.shifts.extend(draws.flat_map(Draw::postings).map(|(member, column, _)| (member, column)));
        }
    }

    pub(crate) fn note_room(&mut self, cluster: &Name, satisfies: impl FnMut(&mut Want) -> bool) {
        self.ajar.extend(self.shortages.relieve(cluster, satisfies));
    }

    pub(super) fn join(&mut self, group: GroupId, precedence: Precedence, stands: Vec<Stand>, planner: &Planner<'_>) {
        let mut tickets = Vec::new();
        for (gate, members) in stands {
            let id = *self.ids.entry(gate.clone()).or_insert_with(|| {
                self.last_id += 1;
                GateId(self.last_id)
            });
            let (under, heads) = Default::default();
            let crowd = self.crowds.entry(id).or_insert(Crowd { gate, under, heads });
            let Gate { column, amount, .. } = crowd.gate;
            for (height, member) in members.iter().enumerate() {
                let counts = member.is_none_or(|member| {
                    let horizon = crowd.gate.horizon();
                    let fresh =
                        || Watch { unused: planner.quota.view(horizon).unused(member, column), gates: BTreeSet::new() };
                    let watch = self.watches.entry((member, column, horizon)).or_insert_with(fresh);
                    watch.gates.insert((amount, id));
                    watch.unused >= amount
                });
                let (bid, bids) = ((height, precedence, group), crowd.under.entry(*member).or_default());
                if counts && bids.first().is_none_or(|head| bid < *head) {
                    bids.first().map(|head| crowd.heads.remove(head));
                    crowd.heads.insert(bid, *member);
                }
                bids.insert(bid);
            }
            self.ajar.insert(id);
            tickets.push(Ticket { gate: id, members, precedence });
        }
        self.tickets.insert(group, tickets);
    }

    pub(crate) fn leave(&mut self, group: GroupId) {
        for Ticket { gate: id, members, precedence } in self.tickets.remove(&group).unwrap_or_default() {
            let Some(crowd) = self.crowds.get_mut(&id) else { continue };
            for (height, member) in members.into_iter().enumerate() {
                let (bid, Some(bids)) = ((height, precedence, group), crowd.under.get_mut(&member)) else { continue };
                bids.remove(&bid);
                if crowd.heads.remove(&bid).is_some() {
                    crowd.heads.extend(bids.first().map(|next| (*next, member)));
                }
                if bids.is_empty() {
                    crowd.under.remove(&member);
                    let Some(key) = member.map(|it| (it, crowd.gate.column, crowd.gate.horizon())) else { continue };
                    let watch = self.watches.get_mut(&key);
                    if watch.is_some_and(|it| it.gates.remove(&(crowd.gate.amount, id)) && it.gates.is_empty()) {
                        self.watches.remove(&key);
                    }
                }
            }
            if crowd.under.is_empty() {
                self.remove_gate(id);
            }
        }
    }

    fn remove_gate(&mut self, id: GateId) {
        let Some(Crowd { gate, .. }) = self.crowds.remove(&id) else { return };
        self.ids.remove(&gate);
        self.ajar.remove(&id);
        if let Some((member, least)) = gate.limit {
            self.limited.get_mut(&(member, gate.column)).map(|gates| gates.remove(&(least, id)));
        }
        if let Some(ask) = &gate.nodes {
            self.shortages.forget_gate(ask, id);
        }
    }

    /// Brings the gates up to date with what these members now have left.
    pub(super) fn follow(&mut self, shifted: &FxHashSet<(MemberId, Column)>, planner: &Planner<'_>) {
        let free = planner.limits(Horizon::Now).quota;
        for (member, column) in shifted.iter().copied() {
            if let Some(gates) = self.limited.get_mut(&(member, column)) {
                let unused = unused_in(&free, member, column);
                while let Some((_, id)) = gates.first().filter(|(least, _)| *least <= unused) {
                    self.ajar.insert(*id);
                    gates.pop_first();
                }
            }
            for horizon in [Horizon::Now, Horizon::Soon] {
                let Some(watch) = self.watches.get_mut(&(member, column, horizon)) else { continue };
                let unused = planner.quota.view(horizon).unused(member, column);
                let before = std::mem::replace(&mut watch.unused, unused);
                let crossed = (before.min(unused) + 1, GateId(0))..(before.max(unused) + 1, GateId(0));
                for (_, id) in watch.gates.range(crossed) {
                    let Some(crowd) = self.crowds.get_mut(id) else { continue };
                    let Some(head) = crowd.under.get(&Some(member)).and_then(BTreeSet::first) else { continue };
                    if unused > before {
                        crowd.heads.insert(*head, Some(member));
                        self.ajar.insert(*id);
                    } else {
                        crowd.heads.remove(head);
                    }
                }
            }
        }
    }

    /// Shuts the gates that lack quota, and begins a tour of the bids at the others.
    pub(super) fn tour(&mut self, planner: &Planner<'_>) -> Tour {
        let (free, mut heads) = (planner.limits(Horizon::Now).quota, BinaryHeap::new());
        self.ajar.retain(|id| {
            let Some(Crowd { gate, heads: own, .. }) = self.crowds.get(id) else { return false };
            let unmet = gate.unmet_limit(&free);
            if let Some((member, least)) = unmet {
                self.limited.entry((member, gate.column)).or_default().insert((least, *id));
            }
            let head = own.first_key_value().filter(|_| unmet.is_none());
            heads.extend(head.map(|(bid, member)| Reverse((*bid, *id, *member, true))));
            head.is_some()
        });
        Tour(heads)
    }

    /// The next best bid at any open gate, if it is `wanted`. A group comes up once for each place of its that counts.
    pub(super) fn next_bid(
        &mut self,
        tour: &mut Tour,
        planner: &Planner<'_>,
        wanted: impl Fn(Bid) -> bool,
    ) -> Option<Bid> {
        loop {
            let Reverse((bid, id, member, is_head)) = tour.0.pop().filter(|Reverse((bid, ..))| wanted(*bid))?;
            if self.ajar.contains(&id) && self.has_nodes(id, planner) {
                let (crowd, after) = (self.crowds.get(&id)?, (Bound::Excluded(bid), Bound::Unbounded));
                let head = is_head.then(|| crowd.heads.range(after).next()).flatten();
                tour.0.extend(head.map(|(head, member)| Reverse((*head, id, *member, true))));
                let behind = crowd.under.get(&member).and_then(|bids| bids.range(after).next());
                tour.0.extend(behind.map(|behind| Reverse((*behind, id, member, false))));
                return Some(bid);
            }
        }
    }

    /// Whether a group stands at an open gate. It follows [`Self::tour`], which has shut those that lack quota.
    pub(super) fn lets_pass(&mut self, group: GroupId, planner: &Planner<'_>) -> bool {
        let gates: SmallVec<[GateId; 2]> = self.ajar_to(group, planner).collect();
        gates.into_iter().any(|id| self.has_nodes(id, planner))
    }

    /// The gates that are not known to be shut, and at which a group has a place that counts.
    pub(super) fn ajar_to(&self, group: GroupId, planner: &Planner<'_>) -> impl Iterator<Item = GateId> {
        let counts = |ticket: &&Ticket| {
            self.crowds.get(&ticket.gate).is_some_and(|crowd| crowd.gate.counts_for(&ticket.members, planner))
        };
        let tickets = self.tickets.get(&group).into_iter().flatten().filter(|ticket| self.ajar.contains(&ticket.gate));
        tickets.filter(counts).map(|ticket| ticket.gate)
    }

    /// For each such gate with groups under a member: its column, its amount, and their best precedence if that is plain.
    pub(super) fn ajar_under(&self, member: MemberId) -> impl Iterator<Item = (Column, i128, Option<Precedence>)> {
        self.ajar.iter().filter_map(move |id| {
            let Crowd { gate, under, .. } = self.crowds.get(id)?;
            let bids = under.get(&Some(member))?;
            let ((nearest, precedence, _), (furthest, ..)) = bids.first().zip(bids.last())?;
            Some((gate.column, gate.amount, (nearest == furthest).then_some(*precedence)))
        })
    }

    pub(super) fn shut_those_without_nodes(&mut self, planner: &Planner<'_>) {
        for id in self.ajar.clone() {
            self.has_nodes(id, planner);
        }
    }

    /// Whether a group with these stands would find one of its gates open now.
    pub(super) fn admit(&mut self, stands: &[Stand], planner: &Planner<'_>) -> bool {
        let free = planner.limits(Horizon::Now).quota;
        stands.iter().any(|(gate, members)| {
            gate.counts_for(members, planner)
                && gate.unmet_limit(&free).is_none()
                && gate.nodes.as_ref().is_none_or(|ask| self.shortages.is_over(ask, None, planner))
        })
    }

    pub(super) fn are_shut(&self) -> bool {
        self.ajar.is_empty()
    }

    fn has_nodes(&mut self, id: GateId, planner: &Planner<'_>) -> bool {
        let ask = self.crowds.get(&id).and_then(|crowd| crowd.gate.nodes.as_ref());
        let has_nodes = ask.is_none_or(|ask| self.shortages.is_over(ask, Some(id), planner));
        if !has_nodes {
            self.ajar.remove(&id);
        }
        has_nodes
    }
}
