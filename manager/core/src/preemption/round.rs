//! One pass over the candidates: takes victims in order until the preemptor fits, then spares those it can do without.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Trial;
use super::cursor::{Cursor, Head};
use super::hunt::Hunt;
use super::pools::{Candidate, Pool};
use crate::fleet::{Outlook, Spread};
use crate::queues::Column;
use crate::{FairSharing, Ground};

/// A pool, and a candidate in it.
pub(super) type Pick = (usize, usize);

/// On what grounds victims are taken.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The preemptor's branch stays within its own quota.
    Reclaim,
    WhileBorrowing,
    FinalShare,
    InitialShare,
    /// A hero takes what is borrowed first, and then its donors' nominal quota.
    Borrowed,
    Nominal,
    OwnQueue,
}

impl Phase {
    fn all(hunt: &Hunt<'_>) -> &'static [Self] {
        match hunt.fair_sharing {
            _ if hunt.scales.is_some() => &[Self::Borrowed, Self::Nominal, Self::OwnQueue],
            None => &[Self::Reclaim, Self::WhileBorrowing, Self::OwnQueue],
            Some(FairSharing::FinalShare) => &[Self::Reclaim, Self::FinalShare, Self::OwnQueue],
            Some(FairSharing::InitialShare) => &[Self::Reclaim, Self::InitialShare, Self::OwnQueue],
            Some(FairSharing::FinalThenInitialShare) => {
                &[Self::Reclaim, Self::FinalShare, Self::OwnQueue, Self::InitialShare]
            }
        }
    }

    fn ground(self) -> Ground {
        match self {
            Self::Reclaim => Ground::InCohortReclamation,
            Self::WhileBorrowing => Ground::InCohortReclaimWhileBorrowing,
            Self::FinalShare | Self::InitialShare => Ground::InCohortFairSharing,
            Self::Borrowed | Self::Nominal => Ground::QuotaLeased,
            Self::OwnQueue => Ground::InClusterQueue,
        }
    }
}

/// One of the trial's clusters, and a cell there.
type Cell = (usize, usize);

/// A candidate that is on a cell and has not been taken, with what it would free there.
type Waiting = (Pick, Phase, Spread);

pub(super) struct Round<'r, 'a> {
    hunt: &'r Hunt<'a>,
    trial: &'r mut Trial<'a>,
    contested: &'r [Column],
    /// The level of the preemptor's path that is to end up within its own quota. Those outside it are reclaimed from.
    waiver: Option<usize>,
    /// Those taken, and those that may not be.
    closed: FxHashSet<Pick>,
    taken: Vec<(Pick, Phase)>,
}

pub(super) enum End {
    /// They are still taken out of the trial.
    Victims(Vec<(Pick, Ground)>),
    /// Without the victims that were spared, this one is no longer a lawful victim.
    Unlawful(Pick),
    NotEnough,
}

impl<'r, 'a> Round<'r, 'a> {
    pub(super) fn run(
        hunt: &'r Hunt<'a>,
        trial: &'r mut Trial<'a>,
        contested: &'r [Column],
        waiver: Option<usize>,
        nearby: &[Pick],
        banned: &[Pick],
    ) -> End {
        let closed = banned.iter().copied().collect();
        let mut round = Self { hunt, trial, contested, waiver, closed, taken: Vec::new() };
        if !round.make_room(nearby) || !round.free_quota() {
            return End::NotEnough;
        }
        let occupant = |(pick, _): &(Pick, Phase)| hunt.candidate(*pick).occupant;
        let mut taken: Vec<_> = round.taken.iter().map(|victim| (*victim, occupant(victim))).collect();
        let goal = |trial: &Trial<'_>| trial.fits() && !hunt.exceeds(trial, waiver, contested.iter().copied());
        round.trial.spare(&mut taken, |(_, occupant)| occupant, goal);
        match taken.iter().map(|(victim, _)| *victim).find(|(pick, phase)| !round.stays_lawful(*pick, *phase)) {
            Some((pick, _)) => End::Unlawful(pick),
            None => End::Victims(taken.into_iter().map(|((pick, phase), _)| (pick, phase.ground())).collect()),
        }
    }

    /// A queue stops being a source of victims once it no longer borrows, so none is taken until a cell would hold more
    /// pods for it. Otherwise small victims on many nodes could use up the right and free no node.
    fn make_room(&mut self, nearby: &[Pick]) -> bool {
        if self.trial.has_room() {
            return true;
        }
        // As they would be if every candidate met so far were gone.
        let mut hopes = self.trial.outlooks.clone();
        let mut cursor = Cursor::among(nearby);
        let mut waiting: FxHashMap<Cell, Vec<Waiting>> = FxHashMap::default();
        let mut seen = Vec::new();
        while let Some((pick, phase)) = self.next(&mut cursor, |_, _, _| true) {
            seen.push((pick, phase));
            for (at, (cluster, hopeful)) in hopes.iter_mut().enumerate() {
                let Some(placement) = self.hunt.candidate(pick).occupant.placement_on(cluster) else { continue };
                for (cell, freed) in hopeful.by_cell(hopeful.spread(placement)) {
                    let here = waiting.entry((at, cell)).or_default();
                    // One that was left waiting is met again in a later phase, and its room must not count twice.
                    if let Some(known) = here.iter_mut().find(|(other, ..)| *other == pick) {
                        known.1 = phase;
                    } else {
                        hopeful.free(&freed, 1);
                        here.push((pick, phase, freed));
                    }
                    self.clear((at, cell), here, hopeful);
                }
            }
            if self.trial.has_room() {
                return true;
            }
        }
        // Pod sets that share a node can need more than any one of them shows.
        self.hunt.request.shape.pod_sets.len() > 1
            && seen.into_iter().any(|(pick, phase)| self.take(pick, phase) && self.trial.has_room())
    }

    /// Takes the fewest of those waiting on a cell that let it hold more, if all of them may be taken, and so on.
    fn clear(&mut self, (cluster, cell): Cell, waiting: &mut Vec<Waiting>, hopeful: &mut Outlook<'_>) {
        while !self.trial.has_room() {
            waiting.retain(|(pick, ..)| !self.closed.contains(pick));
            let before = self.trial.outlooks[cluster].1.holds(cell);
            if hopeful.holds(cell) <= before {
                return;
            }
            let (mut needed, mut spared) = (Vec::new(), Vec::new());
            for (pick, phase, freed) in waiting.iter().rev() {
                hopeful.free(freed, -1);
                if hopeful.holds(cell) > before {
                    spared.push(freed);
                } else {
                    hopeful.free(freed, 1);
                    needed.push((*pick, *phase));
                }
            }
            for freed in spared {
                hopeful.free(freed, 1);
            }
            if needed.is_empty() {
                return;
            }
            let mark = self.taken.len();
            let Some((refused, _)) = needed.into_iter().rev().find(|(pick, phase)| !self.take(*pick, *phase)) else {
                continue;
            };
            for (pick, _) in self.taken.split_off(mark) {
                self.closed.remove(&pick);
                self.trial.put_back(self.hunt.candidate(pick).occupant);
            }
            for (.., freed) in waiting.extract_if(.., |(pick, ..)| *pick == refused) {
                hopeful.free(&freed, -1);
            }
        }
    }

    fn free_quota(&mut self) -> bool {
        let mut cursor = Cursor::over(&self.hunt.pools);
        loop {
            let short: Vec<Column> = self.trial.short().collect();
            if short.is_empty() && !self.hunt.exceeds(self.trial, self.waiver, self.contested.iter().copied()) {
                return true;
            }
            let frees =
                |round: &Self, pool: &Pool<'_>, candidate: &Candidate<'_>| round.frees_quota(pool, candidate, &short);
            let Some((pick, phase)) = self.next(&mut cursor, frees) else { return false };
            self.take(pick, phase);
        }
    }

    fn frees_quota(&self, pool: &Pool<'_>, candidate: &Candidate<'_>, short: &[Column]) -> bool {
        let in_branch = pool.is_own() || self.waiver.is_some_and(|level| pool.level < level);
        candidate.draw.columns().any(|column| short.contains(&column))
            || in_branch && self.hunt.exceeds(self.trial, self.waiver, self.contested_by(candidate))
    }

    fn contested_by(&self, candidate: &Candidate<'_>) -> impl Iterator<Item = Column> + Clone {
        candidate.draw.columns().filter(|column| self.contested.contains(column))
    }

    /// The next candidate that is wanted and that may be taken now.
    fn next(
        &mut self,
        cursor: &mut Cursor<'_>,
        wanted: impl Fn(&Self, &Pool<'_>, &Candidate<'_>) -> bool,
    ) -> Option<(Pick, Phase)> {
        let hunt = self.hunt;
        loop {
            let phase = *Phase::all(hunt).get(cursor.phase)?;
            let first = cursor.take(|pool, rest| {
                let pool = Some(&hunt.pools[pool]).filter(|pool| self.draws_on(pool, phase))?;
                let pick =
                    rest.find(|pick| wanted(self, pool, hunt.candidate(*pick)) && self.may_take(*pick, phase))?;
                Some(Head { pick, order: hunt.candidate(pick).order, wealth: self.wealth(pool, phase) })
            });
            match first {
                Some(pick) => return Some((pick, phase)),
                None => cursor.next_phase(),
            }
        }
    }

    /// The richest queue gives first. Fair sharing descends into the highest share, and a hero turns to the least burden.
    fn wealth(&self, pool: &Pool<'_>, phase: Phase) -> Vec<f64> {
        let view = &self.trial.view;
        match (&self.hunt.scales, self.hunt.fair_sharing) {
            (Some(scales), _) if phase == Phase::Nominal => {
                vec![-scales.burden(pool.queue, scales.freed(view, pool.queue))]
            }
            (_, Some(_)) => view.descent(pool.queue).into_iter().map(|(_, share)| share).collect(),
            (_, None) => Vec::new(),
        }
    }

    fn draws_on(&self, pool: &Pool<'_>, phase: Phase) -> bool {
        if pool.is_own() || phase == Phase::OwnQueue {
            return pool.is_own() && phase == Phase::OwnQueue;
        }
        if phase == Phase::Nominal {
            return pool.gives_room;
        }
        let waived = self.waiver.is_some_and(|level| pool.level >= level);
        waived == (phase == Phase::Reclaim) && pool.borrows(&self.trial.view, &self.contested.iter().copied())
    }

    fn take(&mut self, pick: Pick, phase: Phase) -> bool {
        let allowed = self.may_take(pick, phase);
        if allowed {
            self.closed.insert(pick);
            self.taken.push((pick, phase));
            self.trial.remove(self.hunt.candidate(pick).occupant);
        }
        allowed
    }

    fn may_take(&mut self, pick: Pick, phase: Phase) -> bool {
        !self.closed.contains(&pick) && self.is_lawful(pick, phase)
    }

    /// Whether a candidate that the trial still counts may be evicted on these grounds.
    fn is_lawful(&mut self, pick: Pick, phase: Phase) -> bool {
        let (pool, candidate) = (&self.hunt.pools[pick.0], self.hunt.candidate(pick));
        let Some(branch) = pool.route.last().filter(|_| phase != Phase::Nominal) else { return true };
        if !pool.borrows(&self.trial.view, &self.contested_by(candidate)) {
            return false;
        }
        let view = &mut self.trial.view;
        let own = self.hunt.path[pool.level];
        match phase {
            Phase::Reclaim | Phase::Borrowed | Phase::Nominal | Phase::OwnQueue => true,
            _ if candidate.occupant.protection.shielded => false,
            _ if self.hunt.request.reclaims_up_to() < Some(candidate.occupant.priority) && candidate.draw.overstays => {
                false
            }
            Phase::WhileBorrowing => self.hunt.request.borrows_up_to() >= Some(candidate.occupant.priority),
            Phase::InitialShare => view.share(own) < view.share(*branch),
            Phase::FinalShare => {
                // Where the victim's going leaves its share as it is, a tie would let the two evict each other in turns.
                let is_richer = view.share(own) < view.share(*branch);
                view.apply(candidate.draw, -1);
                let stays_as_rich = view.share(own) <= view.share(*branch);
                view.apply(candidate.draw, 1);
                is_richer && stays_as_rich
            }
        }
    }

    /// Judges a victim as if it were the last one taken. One that fails this could come back and evict the preemptor.
    fn stays_lawful(&mut self, pick: Pick, phase: Phase) -> bool {
        let phase = match (phase, self.hunt.fair_sharing) {
            (Phase::Reclaim | Phase::Borrowed | Phase::Nominal | Phase::OwnQueue, _) => return true,
            (_, Some(FairSharing::FinalThenInitialShare)) => Phase::InitialShare,
            _ => phase,
        };
        let draw = self.hunt.candidate(pick).draw;
        self.trial.view.apply(draw, 1);
        let lawful = self.is_lawful(pick, phase);
        self.trial.view.apply(draw, -1);
        lawful
    }
}
