//! Whom a hero may evict, and which donor is to give next.

use super::pools::Pool;
use super::{MOST_HEIRS, Occupant};
use crate::admission::{Planner, Request};
use crate::horizon::Horizon;
use crate::queues::{Column, Draw, Lease, MemberId, QuotaForest, QuotaView};
use crate::records::is_accelerator;

/// Weighs what a hero's victims cost its donors, in the one column that is fought over most.
pub(super) struct Scales<'a> {
    pub(super) lease: &'a Lease,
    /// With every victim still there.
    before: QuotaView<'a>,
    column: Column,
    /// The part of the donors' idle quota that the hero needs, as a fraction.
    idle_taken: (i128, i128),
}

impl<'a> Scales<'a> {
    pub(super) fn new(
        forest: &QuotaForest,
        lease: &'a Lease,
        before: QuotaView<'a>,
        draw: &Draw,
        contested: &[Column],
    ) -> Option<Self> {
        let rank =
            |(column, _): &&(Column, i128)| (!contested.contains(column), !is_accelerator(forest.resource(*column)));
        let (column, needed) = *draw.amounts.iter().min_by_key(rank)?;
        let idle: i128 = forest.relatives(lease.hero).iter().map(|(_, id)| lease.idle(&before, *id, column)).sum();
        let needed = needed - before.unused(lease.hero, column).clamp(0, needed);
        Some(Self { lease, before, column, idle_taken: (needed.min(idle), idle.max(1)) })
    }

    /// The nominal quota that a donor used, and that its victims have freed in this view.
    pub(super) fn freed(&self, view: &QuotaView<'_>, donor: MemberId) -> i128 {
        (self.lease.idle(view, donor, self.column) - self.lease.idle(&self.before, donor, self.column)).max(0)
    }

    /// Counts what earlier heroes took from it, its idle quota, and then `freed`.
    pub(super) fn burden(&self, donor: MemberId, freed: i128) -> f64 {
        let (before, column, (needed, of)) = (&self.before, self.column, self.idle_taken);
        let idle = self.lease.idle(before, donor, column).saturating_mul(needed) / of;
        self.lease.burden(donor, before.levied(donor, column) + idle + freed, before.nominal(donor, column))
    }
}

impl<'a> Planner<'a> {
    /// Lesser heroes, all of each donor's workloads, and for their quota alone those of a queue outside the lease's
    /// cohort that borrows.
    pub(super) fn hero_pools(&self, request: &Request<'_>, lease: &Lease) -> Vec<Pool<'a>> {
        let (path, view): (Vec<MemberId>, _) = (self.quota.path(lease.hero).collect(), self.quota.view(Horizon::Soon));
        let mut pools = vec![self.own_pool(request, lease.hero)];
        for (name, queue) in self.quota.relatives(lease.hero) {
            if *queue == lease.hero || lease.exempts(name) {
                continue;
            }
            let gives_room = lease.is_donor(*queue);
            let outside = self.quota.path(*queue).take_while(|member| !path.contains(member));
            let route = if gives_room { vec![*queue] } else { outside.collect() };
            let occupants =
                self.occupants.up_to(name, i32::MAX).filter(|one| !self.dooms_exempt(one, lease, MOST_HEIRS));
            let candidates = self.candidates(occupants, false);
            let mut pool = Pool { queue: *queue, route, level: 0, gives_room, candidates };
            if !gives_room {
                let mut candidates = std::mem::take(&mut pool.candidates);
                candidates.retain(|candidate| pool.borrows(&view, &candidate.draw.columns()));
                pool.candidates = candidates;
            }
            pools.push(pool);
        }
        pools.retain(|pool| !pool.candidates.is_empty());
        pools
    }

    /// A claim that is preempted still evicts its victims, on behalf of whoever takes its place.
    fn dooms_exempt(&self, occupant: &Occupant, lease: &Lease, depth: usize) -> bool {
        let victims = || self.claims.victims(occupant.entry).filter_map(|victim| self.occupants.tagged(victim.tag));
        occupant.tenure.claimed
            && victims().any(|victim| {
                let is_exempt = lease.exempts(&victim.charge.cluster_queue);
                !victim.evicted && (is_exempt || depth == 0 || self.dooms_exempt(victim, lease, depth - 1))
            })
    }

    /// Each with its charge, and with whether it may be evicted for its nodes.
    pub(crate) fn possible_victims(
        &self,
        request: &Request<'_>,
        lease: &Lease,
    ) -> impl Iterator<Item = (&'a Occupant, &'a Draw, bool)> + use<'a> {
        self.hero_pools(request, lease).into_iter().flat_map(|Pool { candidates, gives_room, .. }| {
            candidates.into_iter().map(move |candidate| (candidate.occupant, candidate.draw, gives_room))
        })
    }
}
