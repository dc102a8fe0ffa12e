//! What becomes of a claim and its victims as quota and nodes shift.

use std::collections::{BTreeMap, BTreeSet};

use super::{Occupant, OpenClaim};
use crate::admission::{Planner, Request, Site};
use crate::fleet::{Health, Nodes, Overlay, Place};
use crate::horizon::Horizon;
use crate::lifecycle::EntryId;
use crate::queues::Draw;
use crate::{Debits, Ground, Lessons, Name, Placement, Usage};

pub(super) enum Verdict {
    Undecided,
    Stands {
        /// Whether it has its quota already, and has looked for free nodes.
        is_placeless: bool,
    },
    /// It gets its reservation, with its own nodes and debits or else with these.
    Ripe(Option<Place>, Option<Debits>),
    Void(&'static str),
}

impl<'a> Planner<'a> {
    /// A claim's victims that still hold something.
    fn victims(&self, id: EntryId) -> impl DoubleEndedIterator<Item = (&'a Occupant, Ground)> {
        self.claims.victims(id).filter_map(|victim| Some((self.occupants.tagged(victim.tag)?, victim.ground)))
    }

    /// Victims that have not been evicted yet and for whom there is room after all, since other workloads have ended or
    /// the claim has been preempted itself. Each comes with its claimant.
    pub(super) fn needless_victims(&self) -> Vec<(u64, EntryId)> {
        let (mut view, mut spared) = (self.quota.view(Horizon::Soon), Vec::new());
        let mut overlays: BTreeMap<&Name, Overlay> = BTreeMap::new();
        for (id, open) in self.claims.all() {
            let (Some((shape, _)), Some(own)) = (&open.standing, self.occupants.tagged(open.tag)) else { continue };
            // Victims from nearer by may be what gave the right to those from further away.
            let distance =
                |ground| u8::from(ground != Ground::InClusterQueue) + u8::from(ground == Ground::InCohortReclamation);
            let furthest = open.claim.victims.iter().map(|victim| distance(victim.ground)).max();
            let open_to_it = |(victim, ground): &(&Occupant, Ground)| {
                victim.tenure.leaving && !victim.evicted && (own.tenure.leaving || Some(distance(*ground)) == furthest)
            };
            let Some(claimed) = self.quota.held_by(own).filter(|_| self.is_known(own)) else { continue };
            for (victim, _) in self.victims(id).rev().filter(open_to_it) {
                let Some(draw) = self.quota.held_by(victim) else { continue };
                view.apply(draw, 1);
                let has_quota = view.bears(draw, true)
                    && (own.tenure.leaving
                        || view.bears(claimed, shape.may_borrow)
                            && !self.needs_quota_of(&view, &open.claim.reservation, claimed, draw));
                if has_quota && self.take_room(&victim.place, &mut overlays) {
                    spared.push((victim.tag, id));
                } else {
                    view.apply(draw, -1);
                }
            }
        }
        spared
    }

    /// Says whether there is room for all of a place, and if so takes it.
    fn take_room(&self, place: &'a Place, overlays: &mut BTreeMap<&'a Name, Overlay>) -> bool {
        let mut spreads = Vec::new();
        for (cluster, placement) in place {
            let Some(worker) = self.fleet.registered(cluster) else { return false };
            let spread = worker.nodes.spread(placement);
            if !worker.nodes.have_room(&spread, Horizon::Soon, overlays.entry(cluster).or_default()) {
                return false;
            }
            spreads.push((cluster, spread));
        }
        for (cluster, spread) in spreads {
            overlays.entry(cluster).or_default().free(&spread, -1);
        }
        true
    }

    /// Counting a claim and its victims both would keep others from quota that neither needs.
    pub(super) fn held_twice(&self) -> Vec<Draw> {
        let (mut by_queue, mut of_heroes) = (BTreeMap::<&Name, Usage>::new(), Vec::new());
        for (id, open) in self.claims.all() {
            let charge = &open.claim.reservation.charge;
            let common = charge.usage.iter().map(|(counted, claimed)| {
                let leaving = self.victims(id).filter(|(victim, _)| victim.tenure.leaving && !victim.tenure.claimed);
                let coming: i128 = leaving.filter_map(|(victim, _)| victim.charge.usage.get(counted)).sum();
                (counted, coming.min(*claimed))
            });
            if charge.debits.is_empty() {
                let sum = by_queue.entry(&charge.cluster_queue).or_default();
                common.for_each(|(counted, amount)| *sum.entry(counted.clone()).or_default() += amount);
            } else {
                let common: Vec<_> = common.map(|(counted, amount)| (self.quota.column(counted), amount)).collect();
                let most =
                    |column| common.iter().find(|(known, _)| *known == Some(column)).map_or(0, |(_, most)| *most);
                of_heroes.extend(self.quota.draw_of(charge).map(|draw| draw.capped(most)));
            }
        }
        by_queue.into_iter().filter_map(|(queue, usage)| self.quota.draw(queue, &usage)).chain(of_heroes).collect()
    }

    /// Whether its nodes are known, which after a restart they are not at once.
    pub(super) fn is_known(&self, occupant: &Occupant) -> bool {
        occupant.place.iter().all(|(cluster, _)| self.fleet.health(cluster) != Some(&Health::Connecting))
    }

    /// Whether a victim's priority or its queue's borrowing has changed so much that it could not be chosen now.
    fn has_risen(&self, request: &Request<'_>, victim: &Occupant, ground: Ground) -> bool {
        let highest = match ground {
            Ground::InClusterQueue => return !request.outranks_in_own_queue(victim),
            Ground::QuotaLeased => {
                let (own, queue) = (&request.shape.queue, &victim.charge.cluster_queue);
                let Some(lease) = self.quota.lease_of(own).filter(|lease| !lease.exempts(queue)) else { return true };
                if self.quota.queue(queue).is_some_and(|id| lease.is_donor(id)) {
                    return false;
                }
                (self.quota.tree_of(queue) == self.quota.tree_of(own)).then_some(i32::MAX)
            }
            Ground::InCohortReclaimWhileBorrowing => request.borrows_up_to(),
            Ground::InCohortReclamation | Ground::InCohortFairSharing => request.reclaims_up_to(),
        };
        let Some(draw) = self.quota.held_by(victim).filter(|draw| !draw.is_leased()) else { return true };
        let is_within_reach =
            highest >= Some(victim.priority) || draw.overstays && ground == Ground::InCohortReclamation;
        !is_within_reach || !self.quota.view(Horizon::Now).borrows(draw.queue, draw.columns())
    }

    /// `hopes` are the only clusters that could have free nodes for it, if that is known.
    pub(super) fn judge(
        &self,
        id: EntryId,
        open: &OpenClaim,
        request: &Request<'a>,
        hopes: Option<&BTreeSet<Name>>,
    ) -> Verdict {
        let (Some(own), Some(draw)) =
            (self.occupants.tagged(open.tag), self.quota.draw_of(&open.claim.reservation.charge))
        else {
            return Verdict::Undecided;
        };
        if draw.overstays {
            return Verdict::Void("its QuotaLease has ended, or has lost a donor");
        }
        let victims: Vec<&Occupant> = self.victims(id).map(|(victim, _)| victim).collect();
        if !victims.iter().chain([&own]).all(|occupant| self.is_known(occupant)) {
            return Verdict::Undecided;
        }
        if victims.iter().any(|victim| !victim.tenure.leaving) {
            return Verdict::Void("a workload that it was to preempt cannot be stopped now");
        }
        if self.victims(id).any(|(victim, ground)| !victim.evicted && self.has_risen(request, victim, ground)) {
            return Verdict::Void("a workload that it was to preempt may no longer be preempted");
        }
        // Whoever has doomed this claim counts on what its remaining victims free, so it sees their eviction through.
        if own.tenure.leaving {
            let is_done = victims.iter().all(|victim| victim.evicted);
            return if is_done {
                Verdict::Void("another workload took its place")
            } else {
                Verdict::Stands { is_placeless: false }
            };
        }
        // Others of its queue may borrow meanwhile, its victims too, as they could once it runs.
        let may_borrow = request.shape.may_borrow || !self.quota.view(Horizon::Soon).bears(&draw, false);
        let has_quota = |horizon: Horizon| {
            let view = self.quota.view(horizon);
            if horizon == Horizon::Real { view.with(&draw) } else { view }.bears(&draw, may_borrow)
        };
        let has_room = |horizon: Horizon| {
            own.place.iter().all(|(cluster, placement): &(Name, Placement)| {
                self.fleet.registered(cluster).map(|worker| &worker.nodes).is_some_and(|nodes| {
                    let overlay = if horizon == Horizon::Real { Overlay::default() } else { nodes.without(placement) };
                    nodes.are_usable(placement) && nodes.have_room(&nodes.spread(placement), horizon, &overlay)
                })
            })
        };
        let debits = self.better_debits(&open.claim.reservation, &draw);
        if victims.is_empty() && has_quota(Horizon::Real) && has_room(Horizon::Real) {
            return Verdict::Ripe(None, debits);
        }
        let is_funded = debits.is_some() || has_quota(Horizon::Now) && !self.awaits_a_donor(&draw, &victims);
        if is_funded {
            if has_room(Horizon::Now) {
                return Verdict::Ripe(None, debits);
            }
            if let Some(place) = self.free_place(request, open, own, hopes) {
                return Verdict::Ripe(Some(place), debits);
            }
        }
        if has_quota(Horizon::Soon) && has_room(Horizon::Soon) {
            Verdict::Stands { is_placeless: is_funded }
        } else {
            Verdict::Void("the quota or the nodes that it had claimed are no longer to be had")
        }
    }

    /// Over no more clusters than it has claimed.
    fn free_place(
        &self,
        request: &Request<'a>,
        open: &OpenClaim,
        own: &Occupant,
        hopes: Option<&BTreeSet<Name>>,
    ) -> Option<Place> {
        if hopes.is_some_and(BTreeSet::is_empty) {
            return None;
        }
        let wishes = self.wishes(&request.shape.pod_sets, &open.claim.reservation.pod_sets, &[]).ok()?;
        let overlay =
            |name: &Name, nodes: &Nodes| own.placement_on(name).map(|it| nodes.without(it)).unwrap_or_default();
        let lessons = Lessons::default();
        let has_room = |name: &Name| {
            let nodes = self.fleet.registered(name).map(|worker| &worker.nodes);
            nodes
                .is_some_and(|nodes| nodes.search(&lessons, Horizon::Now, overlay(name, nodes)).rate(&wishes).is_some())
        };
        if own.place.len() == 1 && hopes.is_some_and(|hopes| !hopes.iter().any(has_room)) {
            return None;
        }
        let sites = self.sites(request, &wishes);
        let open = || sites.iter().copied().filter(|site| site.is_open() && !site.is_last_resort());
        let search = |site: Site<'a>| site.search(Horizon::Now, overlay(site.name, &site.worker.nodes));
        let split = || (own.place.len() > 1).then(|| request.split_place(open(), &wishes, search)).flatten();
        request.best_place(open(), &wishes, search).or_else(|| split().filter(|place| place.len() <= own.place.len()))
    }
}
