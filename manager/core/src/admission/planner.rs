//! Chooses pod counts, flavors, a cluster, nodes and victims for one shape in one step, or says what stands in the way.

use std::ops::ControlFlow;

use super::flavors::uncovered;
use super::lines::Blocked;
use super::notes::Notes;
use super::pacing::Retry;
use super::prospects::Placed;
use super::shortages::Shortages;
use super::{Choice, Earmarks, Limits, Rank, Shape, Wake};
use crate::fleet::{Fleet, Place};
use crate::horizon::Horizon;
use crate::preemption::{Claims, Condemned, Occupants, Survey};
use crate::queues::{Catalog, Queue, QuotaForest};
use crate::text::clipped;
use crate::{Debits, FairSharing, Name, Time, WaitKind, Why};

const LONGEST_REASON: usize = 8000;
/// A search for victims is costly, so only this many flavor choices get one.
const MOST_HUNTS: usize = 16;

pub(crate) struct Plan {
    pub(crate) choice: Choice,
    /// Empty in a queue that does not dispatch.
    pub(crate) place: Place,
    pub(crate) debits: Debits,
    /// For a hero: the nominal quota in use that its victims free, and the work that they lose.
    pub(crate) damage: (i128, i128),
    /// How many cohorts up it borrows from.
    pub(crate) borrowing: usize,
    /// `None` if it fits now. Otherwise it makes a claim, without victims if those who are leaving free enough.
    pub(crate) victims: Option<Vec<Condemned>>,
}

pub(crate) struct Planner<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) quota: &'a QuotaForest,
    pub(crate) fleet: &'a Fleet,
    pub(crate) occupants: &'a Occupants,
    pub(crate) claims: &'a Claims,
    pub(crate) earmarks: &'a Earmarks,
    /// Without them every search is made afresh.
    pub(crate) shortages: Option<&'a Shortages>,
    /// Where it is only asked whether workloads would fit: the nodes that have been found for others.
    pub(crate) placed: Option<&'a Placed>,
    /// Without one a search for victims runs to its end.
    pub(crate) survey: Option<&'a Survey>,
    pub(crate) seeks_victims: bool,
    /// What a group gets that finds no victims, and for which no gate can tell when it would.
    pub(crate) retry: Retry,
    pub(crate) fair_sharing: Option<FairSharing>,
    pub(crate) now: Time,
}

/// The first workload of a shape, with the pod counts that are tried.
#[derive(Clone)]
pub(crate) struct Request<'a> {
    pub(crate) shape: &'a Shape,
    pub(crate) queue: &'a Queue,
    pub(crate) rank: Rank,
    pub(super) counts: Vec<u32>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(shape: &'a Shape, queue: &'a Queue, rank: Rank) -> Self {
        Self { shape, queue, rank, counts: shape.pod_sets.iter().map(|pod_set| pod_set.count).collect() }
    }

    pub(crate) fn clusters(&self) -> &'a [Name] {
        self.queue.dispatch.as_ref().map_or(&[], |dispatch| &dispatch.clusters)
    }

    pub(crate) fn pods(&self) -> u32 {
        self.counts.iter().fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// The pod set that can do with fewer pods, and with how few. Slices stay whole.
    pub(super) fn flexible(&self) -> Option<(usize, u32)> {
        self.shape.pod_sets.iter().enumerate().find_map(|(at, set)| {
            let fewest = set.min_count?.checked_next_multiple_of(set.topology.step())?;
            (1..set.count).contains(&fewest).then_some((at, fewest))
        })
    }

    fn with_count(&self, pod_set: usize, count: u32) -> Self {
        let mut request = self.clone();
        request.counts[pod_set] = count;
        request
    }

    pub(super) fn at_its_smallest(&self) -> Self {
        self.flexible().map_or_else(|| self.clone(), |(pod_set, fewest)| self.with_count(pod_set, fewest))
    }

    /// Whether Kueue's `flavorFungibility` lets the search through flavors end at this plan.
    fn settles_for(&self, plan: &Plan) -> bool {
        let rules = self.queue.record.fungibility;
        (plan.borrowing == 0 || rules.stops_at_borrowing) && (plan.victims.is_none() || rules.stops_at_preemption)
    }
}

impl<'a> Planner<'a> {
    /// On failure, also says whether the shape would fit an idle fleet. `feasible` is that answer from last time.
    pub(crate) fn plan(&self, request: &Request<'a>, feasible: bool) -> Result<Plan, (Box<Blocked>, bool)> {
        let (shape, queue) = (request.shape, request.queue);
        let wait = |kind, message: &str| Some(Why { kind, message: clipped(message, LONGEST_REASON) });
        if !queue.activity.active {
            let message = format!("ClusterQueue {} is inactive: {}", shape.queue, queue.activity.message);
            return Err((Blocked { why: wait(WaitKind::Inadmissible, &message), ..Blocked::default() }.into(), false));
        }
        let never = |obstacles: &str, sieves| {
            let why = wait(WaitKind::Pending, &format!("Never fits: {obstacles}"));
            (Blocked { why, sieves, clusters: request.clusters().len(), ..Blocked::default() }.into(), false)
        };
        if let Some(obstacle) = uncovered(shape, queue) {
            return Err(never(&obstacle, Vec::new()));
        }
        let mut notes = match self.largest_plan(request) {
            Ok(plan) => return Ok(plan),
            Err(notes) => *notes,
        };
        let (mut ever, smallest) = (Notes::default(), request.at_its_smallest());
        let feasible = feasible || self.fit_or_grow(&smallest, &self.limits(Horizon::Ever), &mut ever).is_some();
        if !feasible && !ever.undecided {
            let largest = self.largest_gang(&smallest, &mut ever);
            let largest = largest.map(|pods| format!("the largest gang that could fit is {pods} of these pods. "));
            return Err(never(&(largest.unwrap_or_default() + &ever.obstacles.join("; ")), ever.sieves));
        }
        let (gated, tree) = (self.gate(request, &mut notes), self.quota.tree_of(&shape.queue));
        if let Some(shortages) = self.shortages.filter(|_| gated.is_none()) {
            notes.wants.extend(notes.recalled.iter().flat_map(|ask| shortages.wants_of(ask)));
        }
        let mut retry = gated.unwrap_or_default();
        if gated.is_none() && self.may_preempt(shape) {
            retry = Retry::Promptly;
            notes.await_victims(request, tree, shape.is_hero || self.faces_overstayers(shape));
        }
        notes.settle_wakes(gated, tree);
        notes.note_bars(shape);
        notes.sieves.append(&mut ever.sieves);
        let lease = self.quota.lease_over(&shape.queue);
        notes.wake_on(lease.and(tree).map(Wake::Lease));
        let notice = lease.and_then(|lease| lease.notice(self.quota, &shape.queue));
        let obstacles =
            clipped(&notes.obstacles.join("; "), LONGEST_REASON - notice.as_ref().map_or(0, |_| LONGEST_REASON / 2));
        let message = format!("Not now: {obstacles}{}", notice.map(|notice| format!(". {notice}")).unwrap_or_default());
        let why = wait(WaitKind::Pending, &message).filter(|_| !notes.undecided);
        let Notes { wakes, wants, prospects, sieves, worth_waiting, candidates, .. } = notes;
        let (clusters, candidates) = (request.clusters().len(), candidates.unwrap_or(0));
        let passable = !worth_waiting;
        Err((Blocked { why, wakes, wants, prospects, sieves, passable, retry, clusters, candidates }.into(), feasible))
    }

    /// How many pods of a workload's only pod set would fit an idle fleet, if any would.
    fn largest_gang(&self, request: &Request<'a>, ever: &mut Notes) -> Option<u32> {
        let [pod_set] = &*request.shape.pod_sets else { return None };
        let idle = self.limits(Horizon::Ever);
        let mut notes = Notes::default();
        let fits = |count| self.fit_or_grow(&request.with_count(0, count), &idle, &mut notes).map(|_| count);
        let largest = most(0, request.counts[0], pod_set.topology.step(), fits);
        ever.sieves.append(&mut notes.sieves);
        largest
    }

    /// All its pods, or else as many as partial admission can get.
    fn largest_plan(&self, request: &Request<'a>) -> Result<Plan, Box<Notes>> {
        let whole = self.plan_as_counted(request);
        let Some((pod_set, fewest)) = request.flexible().filter(|_| whole.is_err()) else { return whole };
        let plan = |count| self.plan_as_counted(&request.with_count(pod_set, count));
        let smallest = plan(fewest)?;
        let step = request.shape.pod_sets[pod_set].topology.step();
        Ok(most(fewest, request.counts[pod_set], step, |count| plan(count).ok()).unwrap_or(smallest))
    }

    fn plan_as_counted(&self, request: &Request<'a>) -> Result<Plan, Box<Notes>> {
        let mut notes = Notes::default();
        let plan = if let Some(lease) = self.quota.lease_of(&request.shape.queue) {
            self.plan_hero(request, lease, &mut notes)
        } else if let Some(fit) = self.fit_or_grow(request, &self.limits(Horizon::Now), &mut notes) {
            notes.is_intricate = true;
            self.beyond_fitting(request, fit, &mut notes)
        } else {
            self.preempt(request, None, &mut notes)
        };
        plan.ok_or_else(|| notes.into())
    }

    /// What [`Self::plan`] would give a workload that is no hero, if all its pods fit as things are.
    pub(super) fn plan_if_it_fits(&self, request: &Request<'a>) -> Option<Plan> {
        let notes = &mut Notes::default();
        self.beyond_fitting(request, self.fit(request, &self.limits(Horizon::Now), notes)?, notes)
    }

    fn beyond_fitting(&self, request: &Request<'a>, fit: Plan, notes: &mut Notes) -> Option<Plan> {
        self.past_earmarks(request, fit, notes).map(|fit| self.or_by_preemption(request, fit))
    }

    fn may_preempt(&self, shape: &Shape) -> bool {
        shape.may_preempt || shape.may_evict && self.faces_overstayers(shape)
    }

    /// Whether a hero in its tree has outlasted its lease.
    pub(crate) fn faces_overstayers(&self, shape: &Shape) -> bool {
        self.quota.tree_of(&shape.queue).is_some_and(|tree| self.quota.has_overstayers(tree))
    }

    /// The first flavors that have quota and nodes and that the queue settles for, or else those that borrow least.
    pub(super) fn fit(&self, request: &Request<'a>, limits: &Limits<'_>, notes: &mut Notes) -> Option<Plan> {
        self.first_choice(request, limits, notes, |choice, notes| match request.queue.dispatch {
            Some(_) => self.find_nodes(request, choice, limits, notes),
            None => Some(Place::new()),
        })
    }

    /// The same, where `pick` says which flavors have a place.
    pub(super) fn first_choice(
        &self,
        request: &Request<'a>,
        limits: &Limits<'_>,
        notes: &mut Notes,
        pick: impl Fn(&Choice, &mut Notes) -> Option<Place>,
    ) -> Option<Plan> {
        let mut best: Option<Plan> = None;
        self.each_choice(request, limits, notes, &mut |choice, notes| {
            let Some(place) = pick(&choice, notes) else { return ControlFlow::Continue(()) };
            let draw = self.quota.draw(&request.shape.queue, &choice.usage).filter(|_| !request.shape.is_hero);
            let borrowing = draw.map_or(0, |draw| self.quota.view(Horizon::Soon).with(&draw).height(&draw));
            let plan = Plan { choice, place, debits: Debits::new(), damage: (0, 0), borrowing, victims: None };
            let settles = request.settles_for(&plan);
            if best.as_ref().is_none_or(|best| plan.borrowing < best.borrowing) {
                best = Some(plan);
            }
            if settles { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        best
    }

    /// A queue may rather preempt in one flavor than go on to the next, or than borrow.
    fn or_by_preemption(&self, request: &Request<'a>, fit: Plan) -> Plan {
        let rules = request.queue.record.fungibility;
        let passed_a_flavor = rules.stops_at_preemption && fit.choice.order.iter().any(|position| *position > 0);
        let settled = request.settles_for(&fit);
        if !passed_a_flavor && (settled || !rules.prefers_preemption && !rules.stops_at_preemption) {
            return fit;
        }
        let is_better = |plan: &Plan| {
            request.settles_for(plan) || !settled && rules.prefers_preemption && plan.borrowing < fit.borrowing
        };
        self.preempt(request, Some(&fit), &mut Notes::default()).filter(is_better).unwrap_or(fit)
    }

    /// The best flavors to get by preemption. Beside a plan that fits, only those that need victims count.
    pub(super) fn preempt(&self, request: &Request<'a>, fit: Option<&Plan>, notes: &mut Notes) -> Option<Plan> {
        if !self.seeks_victims || !self.may_preempt(request.shape) {
            return None;
        }
        let end = fit.filter(|fit| request.settles_for(fit)).map(|fit| &fit.choice.order);
        let harm = |plan: &Plan| {
            let victims = plan.victims.as_deref().unwrap_or_default();
            (!victims.is_empty(), plan.borrowing, victims.iter().any(Condemned::is_of_own_queue), plan.damage)
        };
        let (soon, mut hunts, mut best) = (self.limits(Horizon::Soon), 0, None::<Plan>);
        self.each_choice(request, &self.limits(Horizon::Ever), &mut Notes::default(), &mut |choice, _| {
            if hunts == MOST_HUNTS || end.is_some_and(|end| choice.order >= *end) {
                return ControlFlow::Break(());
            }
            let Some(hunt) = self.prepare_hunt(request, &choice, &soon) else { return ControlFlow::Continue(()) };
            hunts += 1;
            *notes.candidates.get_or_insert(0) += hunt.candidates();
            let plan = hunt.run().map(|outcome| outcome.into_plan(choice));
            let Some(plan) = plan.filter(|plan| fit.is_none() || harm(plan).0) else {
                return ControlFlow::Continue(());
            };
            let settles = request.settles_for(&plan);
            if settles || best.as_ref().is_none_or(|best| harm(&plan) < harm(best)) {
                best = Some(plan);
            }
            if settles { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        best
    }
}

/// What the largest multiple of `step` between two counts gives, of those that give anything.
fn most<T>(enough: u32, too_many: u32, step: u32, mut attempt: impl FnMut(u32) -> Option<T>) -> Option<T> {
    let (mut enough, mut too_many, mut best) = (enough / step, too_many.div_ceil(step), None);
    while too_many.saturating_sub(enough) > 1 {
        let steps = enough.midpoint(too_many);
        match attempt(steps * step) {
            Some(found) => (best, enough) = (Some(found), steps),
            None => too_many = steps,
        }
    }
    best
}
