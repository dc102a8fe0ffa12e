//! The workloads that a preemptor's policies might let it evict, by queue and in the order in which they are taken.

use std::cmp::Reverse;

use super::Occupant;
use crate::admission::{Planner, Request};
use crate::lifecycle::EntryId;
use crate::queues::{Column, Draw, MemberId, QuotaView};
use crate::{Name, Reclaim, Time, VictimOrder, WithinQueue};

/// The candidates of one queue.
pub(super) struct Pool<'a> {
    pub(super) queue: MemberId,
    /// From the queue up to just below the cohort that it shares with the preemptor. Empty for the preemptor's own.
    pub(super) route: Vec<MemberId>,
    /// Where on the preemptor's path the sibling of the route's end is.
    pub(super) level: usize,
    /// Whether they may be evicted for their nodes alone.
    pub(super) gives_room: bool,
    pub(super) candidates: Vec<Candidate<'a>>,
}

pub(super) struct Candidate<'a> {
    pub(super) occupant: &'a Occupant,
    pub(super) draw: &'a Draw,
    /// Accelerator-milliseconds that its eviction wastes.
    pub(super) loss: i128,
    pub(super) order: Order,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order {
    pub(super) last_resort: bool,
    pub(super) priority: i32,
    cost: i128,
    recency: Reverse<(Time, EntryId)>,
}

/// What candidates of equal priority are ordered by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Measure {
    Recency,
    Loss,
    /// Several small losses can add up to more than one large job that has just saved.
    LossPerAccelerator,
}

impl Measure {
    pub(super) fn all_for(order: VictimOrder) -> &'static [Self] {
        match order {
            VictimOrder::Newest => &[Self::Recency],
            VictimOrder::LeastLostWork => &[Self::Loss, Self::LossPerAccelerator],
        }
    }
}

impl Pool<'_> {
    pub(super) fn is_own(&self) -> bool {
        self.route.is_empty()
    }

    pub(super) fn borrows(&self, view: &QuotaView<'_>, columns: &(impl Iterator<Item = Column> + Clone)) -> bool {
        self.route.iter().all(|member| view.borrows(*member, columns.clone()))
    }

    pub(super) fn sort(&mut self, measure: Measure) {
        for candidate in &mut self.candidates {
            candidate.order.cost = match measure {
                Measure::Recency => 0,
                Measure::Loss => candidate.loss,
                Measure::LossPerAccelerator => candidate.loss / candidate.occupant.accelerators.max(1),
            };
        }
        self.candidates.sort_unstable_by_key(|candidate| candidate.order);
    }
}

impl Request<'_> {
    pub(super) fn outranks_in_own_queue(&self, occupant: &Occupant) -> bool {
        let (own, other) = (self.shape.priority, occupant.protection.priority);
        match self.queue.record.preemption.within_queue {
            WithinQueue::Never => false,
            WithinQueue::LowerPriority => other < own,
            WithinQueue::LowerOrNewerEqualPriority => {
                // The order within one second is lost in a restart, so it gives no right.
                other < own || other == own && self.rank.since < occupant.created
            }
        }
    }

    /// The highest priority that it may reclaim from.
    pub(crate) fn reclaims_up_to(&self) -> Option<i32> {
        match self.queue.record.preemption.reclaim {
            Reclaim::Never => None,
            Reclaim::LowerPriority => self.shape.priority.checked_sub(1),
            Reclaim::Any => Some(i32::MAX),
        }
    }

    /// Without fair sharing: the highest priority that it may evict in other queues while it borrows itself.
    pub(crate) fn borrows_up_to(&self) -> Option<i32> {
        Some(self.queue.record.preemption.borrow_up_to?.min(self.shape.priority.checked_sub(1)?))
    }
}

impl<'a> Planner<'a> {
    /// `view` counts the preemptor, and `path` leads from its queue to the root. Most workloads that wait can evict
    /// nobody and are tried often, so that is found out before any queue's workloads are looked at.
    pub(super) fn pools(
        &self,
        request: &Request<'_>,
        view: &QuotaView<'_>,
        path: &[MemberId],
        contested: &[Column],
    ) -> Vec<Pool<'a>> {
        let mut pools = vec![self.own_pool(request, path[0])];
        pools.retain(|pool| !pool.candidates.is_empty());
        let highest = request.reclaims_up_to();
        if highest.is_none() && !self.faces_overstayers(request.shape) {
            return pools;
        }

        let columns = contested.iter().copied();
        let owns_some = |member: &MemberId| columns.clone().any(|column| view.unused(*member, column) >= 0);
        let first_waived = if pools.is_empty() { path.iter().position(owns_some) } else { Some(0) };
        let may_borrow = self.fair_sharing.is_some() || request.borrows_up_to().is_some();
        if !may_borrow && first_waived.is_none_or(|level| level + 1 == path.len()) {
            return pools;
        }
        // Victims from nearer by may bring the preemptor's branch within its quota, so the nearest come first.
        for (level, pair) in path.windows(2).enumerate() {
            let waived =
                first_waived.is_some_and(|first| first <= level) || pools.iter().any(|near| near.level < level);
            for branch in self.quota.children(pair[1]).iter().filter(|branch| **branch != pair[0]) {
                let highest = match self.fair_sharing {
                    _ if waived => highest,
                    Some(_) => highest.filter(|_| view.share(*branch) > view.share(pair[0])),
                    None => request.borrows_up_to(),
                };
                if highest.is_none() && !(waived && self.quota.has_overstayers(*branch)) {
                    continue;
                }
                self.each_borrower(view, *branch, contested, &mut |name, queue| {
                    // A hero that overstays its lease is reclaimed from whatever the policy.
                    let reach = if waived && self.quota.has_overstayers(queue) { Some(i32::MAX) } else { highest };
                    let within_reach = reach.into_iter().flat_map(|reach| self.occupants.up_to(name, reach));
                    let mut candidates = self.candidates(within_reach, false);
                    candidates.retain(|one| one.draw.overstays || Some(one.occupant.priority) <= highest);
                    if !candidates.is_empty() {
                        let route = self.quota.path(queue).take_while(|member| *member != pair[1]).collect();
                        pools.push(Pool { queue, route, level, gives_room: true, candidates });
                    }
                });
            }
        }
        pools
    }

    /// The queues under a member that borrow, along with every cohort up to that member.
    fn each_borrower(
        &self,
        view: &QuotaView<'_>,
        member: MemberId,
        contested: &[Column],
        visit: &mut impl FnMut(&Name, MemberId),
    ) {
        if !view.borrows(member, contested.iter().copied()) {
            return;
        }
        match self.quota.children(member) {
            [] => self.quota.queues_under(member).for_each(|name| visit(name, member)),
            children => children.iter().for_each(|child| self.each_borrower(view, *child, contested, visit)),
        }
    }

    pub(super) fn own_pool(&self, request: &Request<'_>, queue: MemberId) -> Pool<'a> {
        let candidates = self.candidates(self.outranked(request), true);
        Pool { queue, route: Vec::new(), level: 0, gives_room: true, candidates }
    }

    /// The workloads of its own queue that it may evict.
    pub(crate) fn outranked(&self, request: &Request<'_>) -> impl Iterator<Item = &'a Occupant> {
        let (shape, occupants) = (request.shape, self.occupants);
        let highest = match request.queue.record.preemption.within_queue {
            WithinQueue::Never => None,
            WithinQueue::LowerPriority => shape.priority.checked_sub(1),
            WithinQueue::LowerOrNewerEqualPriority => Some(shape.priority),
        };
        let is_exposed = |one: &&Occupant| !one.protection.shielded && !one.protection.out_of_reach;
        let lesser = highest.into_iter().flat_map(move |highest| occupants.up_to(&shape.queue, highest));
        lesser.filter(is_exposed).filter(|occupant| request.outranks_in_own_queue(occupant))
    }

    pub(super) fn candidates(&self, occupants: impl Iterator<Item = &'a Occupant>, own: bool) -> Vec<Candidate<'a>> {
        let candidate = |occupant: &'a Occupant| {
            let protection = occupant.protection;
            let order = Order {
                last_resort: protection.shielded || protection.nominal_only && !own,
                priority: if own { protection.priority } else { occupant.priority },
                cost: 0,
                recency: Reverse((occupant.reserved_at, occupant.entry)),
            };
            let unsaved = i128::try_from(occupant.unsaved(self.now).as_millis()).unwrap_or(i128::MAX);
            let loss = unsaved.saturating_mul(occupant.accelerators);
            let draw = self.quota.held_by(occupant).filter(|draw| own || !draw.is_leased())?;
            Some(Candidate { occupant, draw, loss, order })
        };
        occupants.filter(|occupant| !occupant.protection.out_of_reach).filter_map(candidate).collect()
    }
}
