//! The claims that stand, and whom they doom.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::vacancies::Vacancies;
use super::verdict::Verdict;
use crate::admission::{Rank, Request, Shape};
use crate::lifecycle::EntryId;
use crate::queues::Draw;
use crate::{Claim, Core, Ground, Time, Victim};

/// How long a chain of claims that have preempted each other is followed. Stored claims could be edited into a ring.
pub(crate) const MOST_HEIRS: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Claims {
    open: BTreeMap<EntryId, OpenClaim>,
    /// By a victim's tag. Only a restart between two writes can leave one with two claimants.
    /// A victim that has been spared is taken out, and after a restart is spared again before any is evicted.
    dooms: BTreeMap<(u64, EntryId), Ground>,
    /// By queue: the quota that claims have in common with their own victims, as of the last review.
    pub(crate) held_twice: Vec<Draw>,
    pub(crate) vacancies: Vacancies,
}

/// A claim that is stored or proposed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OpenClaim {
    pub(crate) claim: Arc<Claim>,
    pub(crate) tag: u64,
    /// What it asks for, once it is stored and for as long as nothing speaks against it.
    pub(crate) standing: Option<(Arc<Shape>, Rank)>,
    /// Whether a review has upheld it since it was stored. Until then its worker could be asked for what is gone.
    pub(crate) upheld: bool,
    /// Whether its worker has accepted it, or it needs none.
    pub(crate) accepted: bool,
    /// Whether its victims are to go. Only a review sets this, so that none goes for a claim that is already void.
    pub(crate) armed: bool,
}

/// What a victim is told.
pub(crate) struct Doom {
    pub(crate) claimant: u64,
    pub(crate) ground: Ground,
    pub(crate) claimed_at: Time,
    pub(crate) armed: bool,
}

impl Claims {
    pub(crate) fn len(&self) -> usize {
        self.open.len()
    }

    /// After a change to the clusters or their nodes.
    pub(crate) fn forget_searches(&mut self) {
        self.vacancies = Vacancies::default();
    }

    pub(crate) fn is_open(&self, id: EntryId) -> bool {
        self.open.contains_key(&id)
    }

    pub(crate) fn is_upheld(&self, id: EntryId) -> bool {
        self.open.get(&id).is_some_and(|open| open.upheld)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (EntryId, &OpenClaim)> {
        self.open.iter().map(|(id, open)| (*id, open))
    }

    /// Those of a claim's victims that have not been spared.
    pub(super) fn victims(&self, id: EntryId) -> impl DoubleEndedIterator<Item = &Victim> {
        let named = self.open.get(&id).into_iter().flat_map(|open| &open.claim.victims);
        named.filter(move |victim| self.dooms.contains_key(&(victim.tag, id)))
    }

    pub(crate) fn doom(&self, tag: u64) -> Option<Doom> {
        let dooms =
            self.dooms.range((tag, EntryId::default())..=(tag, EntryId::LAST)).filter_map(|((_, id), ground)| {
                let open = self.open.get(id)?;
                Some(Doom {
                    claimant: open.tag,
                    ground: *ground,
                    claimed_at: open.claim.reservation.terms.at,
                    armed: open.armed,
                })
            });
        dooms.max_by_key(|doom| doom.armed)
    }
}

impl Core {
    /// Records an entry's claim, or that it has none, and has its victims looked at if that changes their lot.
    pub(crate) fn post_claim(&mut self, id: EntryId, mut new: Option<OpenClaim>) {
        let old = self.claims.open.remove(&id);
        if let Some((old, new)) = old.as_ref().zip(new.as_mut()) {
            new.upheld = old.upheld && old.tag == new.tag && new.standing.is_some();
            new.armed = old.armed && new.upheld && new.accepted;
        }
        if old != new {
            self.shifted = true;
            self.claims.vacancies.forget(id);
        }
        let (tags, was_armed) =
            ([&old, &new].map(|open| open.as_ref().map(|open| open.tag)), old.as_ref().is_some_and(|old| old.armed));
        if tags[0] != tags[1] {
            for victim in old.iter().flat_map(|old| &old.claim.victims) {
                self.claims.dooms.remove(&(victim.tag, id));
            }
            let victims = new.iter().flat_map(|new| &new.claim.victims);
            self.claims.dooms.extend(victims.map(|victim| ((victim.tag, id), victim.ground)));
        }
        if tags[0] != tags[1] || was_armed != new.as_ref().is_some_and(|new| new.armed) {
            for open in old.iter().chain(&new) {
                self.alert_victims(&open.claim);
            }
        }
        self.claims.open.extend(new.map(|new| (id, new)));
    }

    fn alert_victims(&mut self, claim: &Claim) {
        let victims = claim.victims.iter().filter_map(|victim| self.occupants.tagged(victim.tag));
        self.entries.dirty.extend(victims.map(|occupant| occupant.entry));
    }

    pub(crate) fn review_claims(&mut self) {
        let spared = self.planner().needless_victims();
        if spared.is_empty() {
            self.judge_claims();
        }
        for (tag, claimant) in spared {
            self.claims.dooms.remove(&(tag, claimant));
            self.entries.dirty.extend(self.occupants.tagged(tag).map(|occupant| occupant.entry));
            self.shifted = true;
        }
        self.claims.held_twice = self.planner().held_twice();
    }

    /// The oldest first, since they compete for what has been freed so far.
    fn judge_claims(&mut self) {
        let mut ids: Vec<(Time, EntryId)> =
            self.claims.open.iter().map(|(id, open)| (open.claim.reservation.terms.at, *id)).collect();
        ids.sort_unstable();
        let vacancies = std::mem::take(&mut self.claims.vacancies);
        for (_, id) in ids {
            let Some(open) = self.claims.open.get(&id).cloned() else { continue };
            let Some((shape, rank)) = &open.standing else { continue };
            let Some(queue) = self.queues.get(&shape.queue) else { continue };
            let verdict = self.planner().judge(id, &open, &Request::new(shape, queue, *rank), vacancies.hopes_of(id));
            if matches!(verdict, Verdict::Stands { is_placeless: true }) {
                self.claims.vacancies.note_placeless(id);
            }
            match verdict {
                Verdict::Void(why) => self.void_claim(id, why),
                Verdict::Ripe(place, debits) if self.starting.is_empty() => {
                    self.ripen(id, shape.clone(), place, debits);
                }
                Verdict::Stands { .. } if open.accepted && !open.armed => {
                    self.alert_victims(&open.claim);
                    self.claims.open.insert(id, OpenClaim { upheld: true, armed: true, ..open });
                }
                Verdict::Stands { .. } if !open.upheld => {
                    self.entries.dirty.insert(id);
                    self.claims.open.insert(id, OpenClaim { upheld: true, ..open });
                }
                Verdict::Undecided | Verdict::Stands { .. } | Verdict::Ripe(..) => {}
            }
        }
    }
}
