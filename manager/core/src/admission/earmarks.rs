//! Keeps quota and nodes for the blocked head of a line, and lets past those who will not delay it.
//!
//! An earmark evicts nobody and lives in memory only: after a restart the head is tried, and gets a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::awaited::{Berth, Distance};
use super::notes::Notes;
use super::{Limits, Plan, Planner, Rank, Request, Shape, Wake};
use crate::fleet::{Overlay, Place};
use crate::horizon::Horizon;
use crate::lifecycle::EntryId;
use crate::preemption::{Hunt, Occupant, Trial};
use crate::queues::{Draw, Queue, QuotaView};
use crate::text::some_of;
use crate::{Core, Name, Time};

/// How often a nearer berth is looked for, which costs a pass over all that runs.
const LOOK_AROUND: Duration = Duration::from_mins(10);
/// A workload without a time limit may never end, so after this the head waits for others. It doubles each time, and so
/// comes to outlast any job that does end.
const FIRST_PATIENCE: Duration = Duration::from_hours(4);

/// By queue.
#[derive(Debug, Default)]
pub(crate) struct Earmarks(BTreeMap<Name, Earmark>);

#[derive(Debug)]
struct Earmark {
    shape: Arc<Shape>,
    rank: Rank,
    berth: Berth,
    distance: Distance,
    looked_at: Time,
    patience: Duration,
    patient_until: Time,
    doubted: BTreeSet<u64>,
}

/// Whom an earmark holds back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bounds {
    /// Those that an aged StrictFIFO head must let try, since they may preempt.
    OwnQueue,
    AllQueues,
}

pub(super) fn bounds(queue: &Queue, shape: &Shape, rank: Rank) -> Option<Bounds> {
    if shape.is_hero {
        None
    } else if queue.policy.backfill || rank.overdue {
        Some(Bounds::AllQueues)
    } else {
        shape.aged_to(rank).filter(|_| queue.is_strict()).map(|_| Bounds::OwnQueue)
    }
}

impl Earmarks {
    pub(super) fn has_one_in(&self, queue: &str) -> bool {
        self.0.contains_key(queue)
    }

    pub(super) fn place_kept_for(&self, queue: &str, entry: EntryId) -> Option<&Place> {
        Some(&self.0.get(queue).filter(|earmark| earmark.rank.entry == entry)?.berth.place)
    }
}

impl Core {
    /// Notes that a workload does not fit now. `feasible` says whether it would fit an idle fleet.
    pub(super) fn earmark(&mut self, shape: &Arc<Shape>, mut rank: Rank, feasible: bool, passable: bool) {
        let Some(queue) = self.queues.get(&shape.queue) else { return };
        let (hopeful, holds_up) = (feasible && !passable, queue.is_strict() && !passable);
        // A head that is held up cannot use its berth. The one that holds it up has to go first, and so gets its standing.
        let held_up =
            self.earmarks.0.get(&shape.queue).map(|earmark| earmark.rank).filter(|head| holds_up && rank <= *head);
        if let Some(head) = held_up {
            rank.overdue |= head.overdue;
            if head.entry != rank.entry {
                self.earmarks.0.remove(&shape.queue);
                self.lines.wake(&Wake::Earmarks);
            }
        }
        if !hopeful || bounds(queue, shape, rank).is_none() {
            return self.drop_earmark(&shape.queue, rank.entry);
        }
        if self.earmarks.0.get(&shape.queue).is_some_and(|earmark| earmark.rank <= rank) {
            return;
        }
        let doubted = BTreeSet::new();
        let Some((berth, distance)) = self.planner().berth(&Request::new(shape, queue, rank), &doubted) else { return };
        let (looked_at, patience, patient_until) = (self.now, FIRST_PATIENCE, self.now + FIRST_PATIENCE);
        let earmark =
            Earmark { shape: shape.clone(), rank, berth, distance, looked_at, patience, patient_until, doubted };
        if self.earmarks.0.insert(shape.queue.clone(), earmark).is_some() {
            self.lines.wake(&Wake::Earmarks);
        }
    }

    /// A head that only moves up its line keeps what has been drained for it.
    pub(crate) fn move_earmark(&mut self, from: &Shape, to: Option<(Arc<Shape>, Rank)>, entry: EntryId) {
        let own = self.earmarks.0.get_mut(&from.queue).filter(|earmark| earmark.rank.entry == entry);
        match (own, to.filter(|(shape, _)| shape.asks_the_same_as(from))) {
            (Some(earmark), Some((shape, rank))) if rank <= earmark.rank || rank.overdue => {
                (earmark.shape, earmark.rank) = (shape, rank);
            }
            _ => self.drop_earmark(&from.queue, entry),
        }
    }

    fn drop_earmark(&mut self, queue: &Name, entry: EntryId) {
        if self.earmarks.0.get(queue).is_some_and(|earmark| earmark.rank.entry == entry) {
            self.earmarks.0.remove(queue);
            self.lines.wake(&Wake::Earmarks);
            // One of them is the next head.
            self.lines.wake_line(queue);
        }
    }

    /// Brings each earmark up to date with what has ended, started or changed.
    pub(crate) fn review_earmarks(&mut self) {
        for (name, mut earmark) in std::mem::take(&mut self.earmarks.0) {
            let queue = self.queues.get(&name).filter(|queue| queue.activity.active);
            let queue = queue.filter(|queue| bounds(queue, &earmark.shape, earmark.rank).is_some());
            let loosened = queue.and_then(|queue| self.planner().renew(&mut earmark, queue));
            if loosened != Some(false) {
                self.lines.wake(&Wake::Earmarks);
            }
            match loosened {
                Some(_) => _ = self.earmarks.0.insert(name, earmark),
                None => self.lines.wake_line(&name),
            }
        }
    }
}

impl Planner<'_> {
    fn awaited(&self, berth: &Berth) -> impl Iterator<Item = &Occupant> {
        berth.awaited.iter().filter_map(|tag| self.occupants.tagged(*tag)).filter(|occupant| !occupant.tenure.leaving)
    }

    /// Says whether others may now pass that could not before. `None` if the head has no berth any more.
    fn renew(&self, earmark: &mut Earmark, queue: &Queue) -> Option<bool> {
        let before = earmark.distance;
        let still_awaited = self.still_awaited(earmark, queue);
        if let Some(awaited) = &still_awaited {
            earmark.berth.awaited = awaited.iter().map(|occupant| occupant.tag).collect();
            earmark.distance = Distance::of(awaited.iter().copied(), &earmark.doubted);
            if self.now >= earmark.patient_until && earmark.distance.start().is_none() {
                earmark.doubted = awaited.iter().filter(|one| one.ends_by.is_none()).map(|one| one.tag).collect();
                earmark.distance = Distance::of(awaited.iter().copied(), &earmark.doubted);
                earmark.patience = earmark.patience.saturating_mul(2);
                earmark.patient_until = self.now + earmark.patience;
            } else if self.now < earmark.looked_at + LOOK_AROUND {
                return Some(earmark.distance.start() > before.start());
            }
        }
        earmark.looked_at = self.now;
        let found = self.berth(&Request::new(&earmark.shape, queue, earmark.rank), &earmark.doubted);
        match found.filter(|(_, distance)| still_awaited.is_none() || *distance < earmark.distance) {
            Some(nearer) => (earmark.berth, earmark.distance) = nearer,
            None => return still_awaited.map(|_| earmark.distance.start() > before.start()),
        }
        Some(true)
    }

    /// Those of the awaited that the head still cannot do without. `None` if their end would no longer be enough.
    fn still_awaited(&self, earmark: &Earmark, queue: &Queue) -> Option<Vec<&Occupant>> {
        let (berth, shape) = (&earmark.berth, &earmark.shape);
        let draw = self.quota.draw(&shape.queue, &berth.usage)?;
        let view = self.quota.view(Horizon::Soon).with(&draw);
        let mut trial = Trial::new(self.quota, view, &draw, shape.may_borrow, Vec::new());
        if berth.place.is_empty() == queue.dispatch.is_some() {
            return None;
        }
        for (cluster, placement) in &berth.place {
            let is_open = self.fleet.is_active(cluster) && !self.catalog.is_held(cluster);
            queue.dispatch.as_ref().filter(|dispatch| is_open && dispatch.clusters.contains(cluster))?;
            let worker = self.fleet.registered(cluster).filter(|worker| worker.nodes.are_usable(placement))?;
            if shape.kind.as_ref().is_some_and(|kind| worker.lacks(kind)) {
                return None;
            }
            trial.pin(cluster, &worker.nodes, placement);
        }
        let mut awaited: Vec<&Occupant> = self.awaited(berth).collect();
        for occupant in &awaited {
            trial.remove(occupant);
        }
        trial.fits().then(|| {
            trial.spare(&mut awaited, |occupant| occupant, Trial::fits);
            awaited
        })
    }
}

impl<'a> Planner<'a> {
    /// A plan that fits now, or another one that delays no head.
    pub(super) fn past_earmarks(&self, request: &Request<'a>, fit: Plan, notes: &mut Notes) -> Option<Plan> {
        let binding: Vec<&Earmark> =
            self.earmarks.0.values().filter(|earmark| self.binds(earmark, request, &fit)).collect();
        if binding.is_empty() {
            return Some(fit);
        }
        let (mut now, mut soon) = (self.limits(Horizon::Now), self.limits(Horizon::Soon));
        for earmark in &binding {
            self.withhold(earmark, &mut now, &mut soon);
        }
        soon.withheld.clone_from(&now.withheld);
        if let Some(plan) = self.fit_or_grow(request, &now, notes) {
            return Some(plan);
        }
        // It would evict others to leave the head its share, which helps nobody.
        let hunt = request.shape.may_preempt.then(|| self.prepare_hunt(request, &fit.choice, &soon)).flatten();
        if hunt.and_then(Hunt::run).is_some_and(|outcome| outcome.has_victims()) {
            return Some(fit);
        }
        let queues = some_of(binding.iter().map(|earmark| &earmark.shape.queue));
        notes.obstacles = vec![format!("what is free is kept for the first blocked workload of ClusterQueue {queues}")];
        notes.wait_for(Some(Wake::Earmarks));
        None
    }

    fn binds(&self, earmark: &Earmark, request: &Request<'_>, fit: &Plan) -> bool {
        let (head, shape, rank) = (&earmark.shape, request.shape, request.rank);
        let policy = self.catalog.policy(&head.queue);
        let ends_in_time =
            shape.stay.zip(earmark.distance.start()).is_some_and(|(stay, start)| self.now + stay <= start);
        if policy.backfill && ends_in_time {
            return false;
        }
        if head.queue == shape.queue {
            return earmark.rank < rank;
        }
        let is_head = bounds(request.queue, shape, rank) == Some(Bounds::AllQueues)
            && self.earmarks.0.get(&shape.queue).is_none_or(|own| rank <= own.rank);
        let lends = || {
            let related = self.quota.tree_of(&head.queue) == self.quota.tree_of(&shape.queue);
            related && self.at_its_start(earmark).is_some_and(|(draw, then)| then.height(&draw) > 0)
        };
        let is_older_head = is_head && rank.seniority() < earmark.rank.seniority();
        (policy.backfill || earmark.rank.overdue) && !is_older_head && !(fit.borrowing == 0 && lends())
    }

    /// The head's charge, and the quota once the head has started.
    fn at_its_start(&self, earmark: &Earmark) -> Option<(Draw, QuotaView<'a>)> {
        let draw = self.quota.draw(&earmark.shape.queue, &earmark.berth.usage)?;
        let mut then = self.quota.view(Horizon::Soon).with(&draw);
        for gone in self.awaited(&earmark.berth).filter_map(|occupant| self.quota.held_by(occupant)) {
            then.apply(gone, -1);
        }
        Some((draw, then))
    }

    /// Adds the state in which the head has just started to what a newcomer must fit `now`, and takes what the head will
    /// need of today's free quota out of what a preemptor may count on `soon`.
    fn withhold<'s>(&'s self, earmark: &Earmark, now: &mut Limits<'s>, soon: &mut Limits<'s>) {
        let berth = &earmark.berth;
        if let Some((mut draw, then)) = self.at_its_start(earmark) {
            now.quota.push(then);
            for view in &mut soon.quota {
                for (column, amount) in &mut draw.amounts {
                    *amount = view.available(draw.queue, *column).clamp(0, *amount);
                }
                view.apply(&draw, 1);
            }
        }
        for (cluster, placement) in &berth.place {
            let Some(worker) = self.fleet.registered(cluster) else { continue };
            let mut coming = Overlay::default();
            for placement in self.awaited(berth).filter_map(|occupant| occupant.placement_on(cluster)) {
                worker.nodes.vacate(&mut coming, placement);
            }
            let withheld = now.withheld.entry(cluster.clone()).or_default();
            worker.nodes.withhold(withheld, &worker.nodes.spread(placement), &coming);
        }
    }
}
