//! Finds the least harmful set of victims that gives a workload both quota and nodes, over all its clusters.

use std::cmp::Reverse;
use std::sync::Arc;

use super::arenas::{Arena, split_arenas};
use super::donors::Scales;
use super::pools::{Candidate, Measure, Pool};
use super::round::{End, Pick, Round};
use super::survey::Lot;
use super::{Occupant, Survey, Trial};
use crate::admission::{Choice, Limits, Plan, Planner, Request, Site};
use crate::fleet::{Health, Place, Wish, Worker, key_resource};
use crate::horizon::Horizon;
use crate::queues::{Column, Draw, MemberId, QuotaForest, QuotaView};
use crate::{Debits, FairSharing, Ground, Key, MOST_VICTIMS, Time, Usage, Victim, VictimOrder};

/// How often a round is repeated without a victim that turned out to be unlawful.
const MOST_BANS: usize = 8;

pub(crate) struct Condemned {
    pub(crate) victim: Victim,
    pub(crate) name: Key,
}

impl Condemned {
    pub(crate) fn is_of_own_queue(&self) -> bool {
        self.victim.ground == Ground::InClusterQueue
    }
}

/// The search for one choice of flavors.
pub(crate) struct Hunt<'a> {
    pub(super) request: &'a Request<'a>,
    pub(super) fair_sharing: Option<FairSharing>,
    pub(super) draw: Draw,
    /// From the preemptor's queue up to its root.
    pub(super) path: Vec<MemberId>,
    pub(super) pools: Vec<Pool<'a>>,
    /// A hero's.
    pub(super) scales: Option<Scales<'a>>,
    forest: &'a QuotaForest,
    /// It counts the preemptor, unless that is a hero.
    view: QuotaView<'a>,
    pub(super) limits: &'a Limits<'a>,
    pub(super) wishes: Vec<Wish<'a>>,
    /// `None` in a queue that does not dispatch.
    pub(super) sites: Option<Vec<Site<'a>>>,
    /// The columns in which quota is short.
    short: Vec<Column>,
    /// Those, and the ones that are contested where room is short.
    short_of_room: Vec<Column>,
    /// Whether it may claim what those who are leaving will free, even if it needs no victim.
    inherits: bool,
    grants: Arc<[(u32, Usage)]>,
    /// Without one it runs to its end.
    survey: Option<&'a Survey>,
}

pub(crate) struct Outcome {
    victims: Vec<Condemned>,
    place: Place,
    debits: Debits,
    borrowing: usize,
    harm: Harm,
}

/// Victims, and the trial without them.
struct Set<'h> {
    trial: Trial<'h>,
    victims: Vec<(Pick, Ground)>,
    harm: Harm,
}

impl Set<'_> {
    fn finish(self, hunt: &Hunt<'_>) -> Option<Outcome> {
        hunt.outcome(&self.trial.view, &self.victims, self.harm, self.trial.place()?)
    }
}

/// Sets of victims compare by this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Harm {
    in_own_queue: bool,
    /// For a hero: the nominal quota in use that it frees.
    nominal: i128,
    /// For a hero of one pod, which can go anywhere: the bits of the greatest burden that a victim's donor had.
    burden: u64,
    last_resort: bool,
    highest_priority: Option<i32>,
    /// Under `LeastLostWork`, and for a hero.
    loss: i128,
    /// Under `Newest`.
    oldest: Reverse<Option<Time>>,
    size: usize,
}

impl Outcome {
    pub(crate) fn has_victims(&self) -> bool {
        !self.victims.is_empty()
    }

    pub(crate) fn into_plan(self, choice: Choice) -> Plan {
        let damage = (self.harm.nominal, if self.debits.is_empty() { 0 } else { self.harm.loss });
        Plan {
            choice,
            place: self.place,
            debits: self.debits,
            damage,
            borrowing: self.borrowing,
            victims: Some(self.victims),
        }
    }
}

fn least_harmful(one: Option<Outcome>, other: Option<Outcome>) -> Option<Outcome> {
    one.into_iter().chain(other).min_by_key(|outcome| outcome.harm)
}

impl<'a> Planner<'a> {
    /// `None` where it is plain that there is nothing to find.
    pub(crate) fn prepare_hunt<'h>(
        &self,
        request: &'h Request<'a>,
        choice: &Choice,
        limits: &'h Limits<'h>,
    ) -> Option<Hunt<'h>> {
        let draw = self.quota.draw(&request.shape.queue, &choice.usage).filter(|_| !self.is_cut_short())?;
        let (lease, view) = (self.quota.lease_of(&request.shape.queue), limits.quota.first()?.clone());
        let view = if lease.is_some() { view } else { view.with(&draw) };
        let path: Vec<MemberId> = self.quota.path(draw.queue).collect();
        let short: Vec<Column> = Trial::new(self.quota, view.clone(), &draw, request.shape.may_borrow, Vec::new())
            .under(lease)
            .short()
            .collect();
        let dispatches = request.queue.dispatch.is_some();
        let wishes =
            if dispatches { self.wishes(&request.shape.pod_sets, &choice.grants, &[]).ok()? } else { Vec::new() };
        let is_key = |column: &Column| **self.quota.resource(*column) == *key_resource(&wishes);
        let short_of_room: Vec<Column> =
            draw.columns().filter(|column| short.contains(column) || is_key(column)).collect();
        let contested = if short.is_empty() { &short_of_room } else { &short };
        let pools = match lease {
            Some(lease) => self.hero_pools(request, lease),
            None => self.pools(request, &view, &path, contested),
        };
        let inherits = short.is_empty()
            && (lease.is_some() || self.occupants.leaving().any(|one| self.could_evict(request, &view, &draw, one)));
        if pools.is_empty() && !inherits || self.has_unheard_rivals(request) {
            return None;
        }
        let sites = dispatches.then(|| self.sites(request, &wishes));
        if sites.iter().flatten().any(|site| site.is_about_to_open()) {
            return None;
        }
        let sites = sites.map(|sites| sites.into_iter().filter(|site| site.is_open()).collect());
        let (fair_sharing, forest) = (self.fair_sharing, self.quota);
        let scales = lease.and_then(|lease| Scales::new(self.quota, lease, view.clone(), &draw, contested));
        Some(Hunt {
            request,
            fair_sharing,
            draw,
            path,
            pools,
            scales,
            forest,
            view,
            limits,
            wishes,
            sites,
            short,
            short_of_room,
            inherits,
            grants: Lot::grants(&choice.grants),
            survey: self.survey,
        })
    }

    /// Whether a workload of its tree is on a worker that has not answered since the manager's start. That could be the best
    /// victim, and is no candidate yet.
    pub(crate) fn has_unheard_rivals(&self, request: &Request<'_>) -> bool {
        let is_awaited = |worker: &Worker| {
            worker.labels.is_some() && worker.health == Health::Connecting && !worker.entries.is_empty()
        };
        let queue = self.quota.queue(&request.shape.queue).filter(|_| self.fleet.workers.values().any(is_awaited));
        let relatives = queue.into_iter().flat_map(|queue| self.quota.relatives(queue));
        relatives.flat_map(|(name, _)| self.occupants.up_to(name, i32::MAX)).any(|one| !self.is_known(one))
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        self.survey.is_some_and(Survey::is_cut_short)
    }

    /// A workload that only waited for one that is stopping would see what it frees go to those whom it must evict next.
    fn could_evict(&self, request: &Request<'_>, view: &QuotaView<'_>, draw: &Draw, leaver: &Occupant) -> bool {
        let (own, other) = (&request.shape.queue, &leaver.charge.cluster_queue);
        if !leaver.stopping || own == other {
            return leaver.stopping && request.outranks_in_own_queue(leaver);
        }
        let reclaims =
            request.reclaims_up_to() >= Some(leaver.priority) && self.quota.tree_of(own) == self.quota.tree_of(other);
        let is_poorer = || self.quota.queue(other).is_some_and(|other| view.share(draw.queue) < view.share(other));
        let while_borrowing = || match self.fair_sharing {
            Some(_) => is_poorer(),
            None => request.borrows_up_to() >= Some(leaver.priority),
        };
        reclaims && (view.height(draw) == 0 || while_borrowing())
    }
}

impl<'a> Hunt<'a> {
    pub(super) fn candidate(&self, (pool, at): Pick) -> &Candidate<'a> {
        &self.pools[pool].candidates[at]
    }

    pub(crate) fn candidates(&self) -> usize {
        self.pools.iter().map(|pool| pool.candidates.len()).sum()
    }

    /// Whether the branch that is to stay within its own quota does not.
    pub(super) fn exceeds(
        &self,
        trial: &Trial<'_>,
        waiver: Option<usize>,
        columns: impl Iterator<Item = Column>,
    ) -> bool {
        waiver.is_some_and(|level| trial.view.borrows(self.path[level], columns))
    }

    pub(crate) fn run(mut self) -> Option<Outcome> {
        let free_place = if self.sites.is_some() { self.free_place() } else { Some(Place::new()) };
        if let Some(place) = free_place.as_ref().filter(|_| self.short.is_empty()) {
            return self.outcome(&self.view, &[], self.harm(&self.view, &[]), place.clone()).filter(|_| self.inherits);
        }
        // The fewest clusters come before the least harm.
        (1..=self.most_parts()).find_map(|parts| self.best_over(parts, free_place.as_ref()))
    }

    fn most_parts(&self) -> usize {
        let most = self.request.divisible(&self.wishes).map_or(1, |_| self.request.shape.max_clusters as usize);
        most.min(self.sites.as_ref().map_or(0, Vec::len)).max(1)
    }

    fn best_over(&mut self, parts: usize, free_place: Option<&Place>) -> Option<Outcome> {
        let mut best: Option<Outcome> = None;
        for measure in Measure::all_for(self.request.queue.policy.victim_order) {
            self.pools.iter_mut().for_each(|pool| pool.sort(*measure));
            // Victims that free quota alone may be anywhere, so no cluster does better than one that has room.
            let for_quota = (!self.short.is_empty()).then(|| self.best_on(None));
            let found = match (for_quota, free_place.filter(|place| place.len() <= parts)) {
                (Some(None), _) => None,
                (Some(Some(set)), Some(place)) => self.outcome(&set.trial.view, &set.victims, set.harm, place.clone()),
                _ if parts == 1 => self.best_of(self.whole_arenas(), *measure),
                _ => self.best_of(split_arenas(&self.shares(), parts, self.request.pods().into()), *measure),
            };
            best = least_harmful(best, found);
        }
        best
    }

    /// Nodes and debits are dear to work out, so only the best set gets them, and the next if that fails.
    fn best_of(&self, arenas: impl IntoIterator<Item = Arena<'a>>, measure: Measure) -> Option<Outcome> {
        let unhurried = Survey::new(usize::MAX, 0);
        let (survey, mut rated) = (self.survey.unwrap_or(&unhurried), Vec::new());
        for arena in arenas {
            let domains = arena.domains.iter().map(|(site, scope)| (site.name.clone(), *scope)).collect();
            let (lot, mut set) = (Lot { grants: self.grants.clone(), measure, domains }, None);
            let rating = survey.recall(&lot).or_else(|| {
                survey.go_on()?;
                set = self.adds_up(&arena).then(|| self.best_on(Some(&arena))).flatten();
                let rating = set.as_ref().map(|set| set.harm);
                survey.record(lot.clone(), rating, arena.picks.len());
                Some(rating)
            })?;
            rated.extend(rating.map(|harm| (harm, lot, arena, set)));
        }
        rated.sort_by_key(|(harm, ..)| *harm);
        for (_, lot, arena, set) in rated {
            survey.go_on()?;
            match set.or_else(|| self.best_on(Some(&arena))).and_then(|set| set.finish(self)) {
                None => survey.record(lot, None, self.candidates()),
                found => return found,
            }
        }
        None
    }

    /// Nodes for which no victim is needed: free ones if there are any, or else ones that are being left.
    fn free_place(&self) -> Option<Place> {
        let sites = || self.sites.iter().flatten().copied();
        let search = |horizon| move |site: Site<'a>| site.search(horizon, self.limits.overlay(site.name));
        let horizons = [Horizon::Now, Horizon::Soon];
        let whole =
            horizons.into_iter().find_map(|horizon| self.request.best_place(sites(), &self.wishes, search(horizon)));
        whole.or_else(|| {
            let splits = horizons
                .into_iter()
                .filter_map(|horizon| self.request.split_place(sites(), &self.wishes, search(horizon)));
            splits.min_by_key(Vec::len)
        })
    }

    /// Tries to stay within the own quota of the queue, then of each cohort above it, and last without that.
    fn best_on(&self, arena: Option<&Arena<'a>>) -> Option<Set<'_>> {
        let reaches = |level: &usize| {
            self.scales.is_none() && self.pools.iter().any(|pool| !pool.is_own() && pool.level >= *level)
        };
        let mut best: Option<Set<'_>> = None;
        for waiver in (0..self.path.len()).take_while(reaches).map(Some).chain([None]) {
            best = best.into_iter().chain(self.lawful_set(arena, waiver)).min_by_key(|set| set.harm);
            if best.as_ref().is_some_and(|set| !set.harm.in_own_queue) {
                break;
            }
        }
        best
    }

    fn lawful_set(&self, arena: Option<&Arena<'a>>, waiver: Option<usize>) -> Option<Set<'_>> {
        let contested = if arena.is_some() { &self.short_of_room } else { &self.short };
        let is_stuck = |level: usize| {
            let can_shrink = self.pools.iter().any(|pool| pool.is_own() || pool.level < level);
            !can_shrink && self.view.borrows(self.path[level], contested.iter().copied())
        };
        if waiver.is_some_and(is_stuck) {
            return None;
        }
        let mut banned = Vec::new();
        while banned.len() <= MOST_BANS {
            let outlook = |(site, scope): &(Site<'a>, _)| {
                let search = site.search(Horizon::Soon, self.limits.overlay(site.name)).confined_to(*scope);
                Some((site.name, search.outlook(&self.wishes)?))
            };
            let room = arena.iter().flat_map(|arena| &arena.domains).map(outlook).collect::<Option<_>>()?;
            let nearby = arena.map_or(&[][..], |arena| &arena.picks);
            let mut trial = Trial::new(self.forest, self.view.clone(), &self.draw, self.request.shape.may_borrow, room)
                .under(self.scales.as_ref().map(|scales| scales.lease));
            let victims = match Round::run(self, &mut trial, contested, waiver, nearby, &banned) {
                End::Victims(victims) => victims,
                End::Unlawful(pick) => {
                    banned.push(pick);
                    continue;
                }
                End::NotEnough => return None,
            };
            // Staying within quota may have cost victims, which is needless if it gave no right that was used.
            let reclaims = victims.iter().any(|(_, ground)| *ground == Ground::InCohortReclamation);
            if victims.len() > MOST_VICTIMS || waiver.is_some() && !reclaims {
                return None;
            }
            return Some(Set { harm: self.harm(&trial.view, &victims), trial, victims });
        }
        None
    }

    /// `view` is without the victims.
    fn outcome(&self, view: &QuotaView<'_>, victims: &[(Pick, Ground)], harm: Harm, place: Place) -> Option<Outcome> {
        let (debits, borrowing) = match &self.scales {
            Some(Scales { lease, .. }) => {
                let size = (self.request.pods(), victims.len());
                (lease.levy(std::slice::from_ref(view), &self.view, &self.draw, size)?, 0)
            }
            None => (Debits::new(), view.height(&self.draw)),
        };
        let condemn = |(pick, ground): &(Pick, Ground)| {
            let occupant = self.candidate(*pick).occupant;
            Condemned { victim: Victim { tag: occupant.tag, ground: *ground }, name: occupant.name.clone() }
        };
        Some(Outcome { victims: victims.iter().map(condemn).collect(), place, debits, borrowing, harm })
    }

    fn harm(&self, view: &QuotaView<'_>, victims: &[(Pick, Ground)]) -> Harm {
        let all = || victims.iter().map(|(pick, _)| self.candidate(*pick));
        let loss = all().fold(0, |sum: i128, candidate| sum.saturating_add(candidate.loss));
        let harm = Harm {
            in_own_queue: victims.iter().any(|(_, ground)| *ground == Ground::InClusterQueue),
            last_resort: all().any(|candidate| candidate.order.last_resort),
            size: victims.len(),
            ..Harm::default()
        };
        if let Some(scales) = &self.scales {
            let freed = || self.pools.iter().map(|pool| (pool.queue, scales.freed(view, pool.queue)));
            let hit = freed().filter(|(_, freed)| *freed > 0 && self.request.pods() == 1);
            let burden = hit.map(|(donor, _)| scales.burden(donor, 0).to_bits()).max().unwrap_or(0);
            return Harm { nominal: freed().map(|(_, freed)| freed).sum(), burden, loss, ..harm };
        }
        let highest_priority = all().map(|candidate| candidate.order.priority).max();
        match self.request.queue.policy.victim_order {
            VictimOrder::LeastLostWork => Harm { highest_priority, loss, ..harm },
            VictimOrder::Newest => {
                let oldest = Reverse(all().map(|candidate| candidate.occupant.reserved_at).min());
                Harm { highest_priority, oldest, ..harm }
            }
        }
    }
}
