//! The waiting lines. Workloads of one shape form a group, which is tried once for all of them, and is not tried
//! again until something happens that could help it.

mod reasons;
mod waking;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pacing::{Retry, Rota};
use super::prospects::Prospect;
use super::{Rank, Shape};
use crate::fleet::{Sieve, Want};
use crate::lifecycle::EntryId;
use crate::preemption::Survey;
use crate::queues::TreeId;
use crate::{Name, Time, Usage, WaitKind, Why};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GroupId(u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Seat {
    pub(crate) group: GroupId,
    pub(crate) rank: Rank,
}

/// Something that can help a parked group. A change of configuration wakes them all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Wake {
    Quota(TreeId),
    /// Room that one of its wants is for.
    Room(Name),
    /// A running workload has lost some of its protection.
    Victims(TreeId),
    /// A queue borrows more, which may make its workloads victims.
    Borrowers(TreeId),
    /// Less is kept for the head of some line.
    Earmarks,
    /// A lease has taken or returned quota, which the reason for waiting tells of.
    Lease(TreeId),
    PodsReady,
    /// Less counts against the limits of this worker's autoscaling.
    Autoscaler(Name),
}

/// Why a group was parked.
#[derive(Debug, Default)]
pub(crate) struct Blocked {
    /// `None` while it depends on a worker that has not been tried yet.
    pub(crate) why: Option<Why>,
    pub(crate) wakes: Vec<Wake>,
    pub(crate) wants: Vec<Want>,
    /// If there are any, it waits at their gates, and not for all that is freed.
    pub(super) prospects: Vec<Prospect>,
    /// Those that were used to find that out.
    pub(crate) sieves: Vec<Arc<Sieve>>,
    /// Others may pass it under StrictFIFO too: workers refuse the job itself, so waiting would not help it.
    pub(crate) passable: bool,
    pub(super) retry: Retry,
    /// How many of these were looked at.
    pub(super) clusters: usize,
    pub(super) candidates: usize,
}

impl Blocked {
    pub(super) fn effort(&self) -> usize {
        self.clusters + self.candidates
    }
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) shape: Arc<Shape>,
    pub(crate) members: BTreeSet<Rank>,
    /// Whether it is known to fit an idle fleet.
    pub(crate) feasible: bool,
    /// The nodes on which that, and why it was parked, depend.
    sieves: Vec<Arc<Sieve>>,
    /// The reason that its members should show.
    pub(crate) told: Option<Why>,
    pub(crate) why: Option<Why>,
    quiet_until: Time,
    parked: Option<Blocked>,
    /// Whether it bids although it is parked, since one of its gates has opened.
    roused: bool,
}

impl Group {
    fn retry(&self) -> Retry {
        self.parked.as_ref().filter(|_| !self.members.is_empty()).map_or(Retry::Needless, |parked| parked.retry)
    }

    /// Its first member, if it waits at gates.
    fn gated_head(&self) -> Option<Rank> {
        self.parked.as_ref().filter(|parked| !self.roused && !parked.prospects.is_empty())?;
        self.members.first().copied()
    }
}

#[derive(Debug, Default)]
struct Line {
    strict: bool,
    /// The first member of each group that is awake.
    awake: BTreeSet<(Rank, GroupId)>,
    /// The first member of each parked group that may not be passed under StrictFIFO.
    blocking: BTreeSet<(Rank, GroupId)>,
    /// Awake groups that have not been told that they stand behind a blocked head.
    untold: BTreeSet<GroupId>,
    groups: usize,
    turn: Option<Turn>,
    /// What its turn would take, if that is known to borrow.
    wanted: Usage,
}

/// Priority and seniority. Aging does not count between queues.
pub(super) type Precedence = (Reverse<i32>, (Time, EntryId));

/// A line's bid to go next. Lines that need not borrow go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    pub(crate) borrowing: usize,
    pub(crate) precedence: Precedence,
    pub(crate) rank: Rank,
    pub(crate) group: GroupId,
}

impl Turn {
    fn new(group: GroupId, shape: &Shape, rank: Rank) -> Self {
        Self { borrowing: 0, precedence: shape.precedence(rank), rank, group }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Lines {
    groups: FxHashMap<GroupId, Group>,
    by_shape: FxHashMap<Arc<Shape>, GroupId>,
    by_queue: FxHashMap<Name, Line>,
    turns: BTreeSet<Turn>,
    /// The searches for victims that earlier turns have left unfinished. Each is that of its group's first member.
    surveys: FxHashMap<GroupId, Survey>,
    sleepers: FxHashMap<Wake, BTreeSet<GroupId>>,
    /// Groups whose reason has changed, by when their members may hear of it.
    news: BTreeSet<(Time, GroupId)>,
    /// Groups whose places at the gates are out of date.
    to_regate: BTreeSet<GroupId>,
    to_wake: Vec<GroupId>,
    /// Groups of which what is known goes back to an earlier configuration.
    outdated: Vec<GroupId>,
    rota: Rota,
    next_group: u64,
}

impl Line {
    /// Under StrictFIFO a blocked head holds up all behind it, but for those that may preempt and that it has passed
    /// only by aging.
    fn first_to_try(&self, groups: &FxHashMap<GroupId, Group>) -> Option<(Rank, GroupId)> {
        let first = self.awake.first().copied()?;
        let Some((rank, blocker)) = self.blocking.first().filter(|blocker| self.strict && **blocker < first) else {
            return Some(first);
        };
        groups[blocker].shape.aged_to(*rank)?;
        self.awake.iter().copied().find(|behind| {
            let shape = &groups[&behind.1].shape;
            let outranks = |(_, blocker): &(Rank, GroupId)| groups[blocker].shape.priority < shape.priority;
            shape.may_preempt && self.blocking.range(..behind).all(outranks)
        })
    }
}

impl Lines {
    pub(crate) fn group(&self, id: GroupId) -> &Group {
        &self.groups[&id]
    }

    pub(crate) fn join(&mut self, shape: Shape, rank: Rank, strict: bool) -> Seat {
        let line = self.by_queue.entry(shape.queue.clone()).or_default();
        line.strict = strict;
        let group = self.by_shape.get(&shape).copied().unwrap_or_else(|| {
            self.next_group += 1;
            line.groups += 1;
            let (id, shape) = (GroupId(self.next_group), Arc::new(shape));
            self.by_shape.insert(shape.clone(), id);
            let (members, sieves, quiet_until) = Default::default();
            self.groups.insert(
                id,
                Group {
                    shape,
                    members,
                    feasible: false,
                    sieves,
                    told: None,
                    why: None,
                    quiet_until,
                    parked: None,
                    roused: false,
                },
            );
            id
        });
        match self.behind_head(group, rank) {
            Some(members) => _ = members.insert(rank),
            // An older workload may preempt or pass where a newer one may not.
            None => self.edit(group, |group| (group.parked, _) = (None, group.members.insert(rank))),
        }
        Seat { group, rank }
    }

    pub(crate) fn leave(&mut self, seat: Seat) {
        match self.behind_head(seat.group, seat.rank) {
            Some(members) => _ = members.remove(&seat.rank),
            None => self.edit(seat.group, |group| _ = group.members.remove(&seat.rank)),
        }
    }

    /// The members of a group in which this rank is not the first. No index has such a one.
    fn behind_head(&mut self, id: GroupId, rank: Rank) -> Option<&mut BTreeSet<Rank>> {
        let members = &mut self.groups.get_mut(&id)?.members;
        members.first().is_some_and(|head| *head < rank).then_some(members)
    }

    pub(crate) fn set_strict(&mut self, queue: &Name, strict: bool) {
        if let Some(line) = self.by_queue.get_mut(queue) {
            line.strict = strict;
            self.bid(queue);
        }
    }

    pub(crate) fn has_work(&self) -> bool {
        !self.turns.is_empty() || !self.to_regate.is_empty()
    }

    /// The workload to try next.
    pub(crate) fn next(&self) -> Option<Turn> {
        self.turns.first().copied()
    }

    /// Records that a bid needs to borrow, and gives the bid as it stands then.
    pub(crate) fn defer(&mut self, turn: Turn, borrowing: usize, wanted: Usage) -> Turn {
        let Some(line) = self.by_queue.get_mut(&self.groups[&turn.group].shape.queue) else { return turn };
        let bid = Turn { borrowing, ..turn };
        line.turn.map(|old| self.turns.remove(&old));
        self.turns.insert(bid);
        (line.turn, line.wanted) = (Some(bid), wanted);
        bid
    }

    /// The queues that make a bid.
    pub(super) fn bidders(&self) -> impl Iterator<Item = &Name> {
        self.turns.iter().map(|turn| &self.groups[&turn.group].shape.queue)
    }

    /// With what it was found to want when it was deferred.
    pub(super) fn bid_of(&self, queue: &Name) -> Option<(Turn, &Usage)> {
        self.by_queue.get(queue).and_then(|line| Some((line.turn?, &line.wanted)))
    }

    pub(crate) fn park(&mut self, id: GroupId, mut blocked: Blocked, feasible: bool) {
        self.set_why(id, blocked.why.clone());
        self.surveys.remove(&id);
        self.edit(id, |group| {
            let sieves = std::mem::take(&mut blocked.sieves);
            let new: Vec<Arc<Sieve>> = sieves.into_iter().filter(|sieve| !group.sieves.contains(sieve)).collect();
            group.sieves.extend(new);
            (group.parked, group.feasible, group.roused) = (Some(blocked), feasible, false);
        });
    }

    /// Whether a parked group would make its line's bid if it were roused, being ahead of the bid that it has.
    pub(super) fn would_bid(&self, id: GroupId) -> bool {
        let line = self.by_queue.get(&self.groups[&id].shape.queue);
        line.is_some_and(|line| !line.strict || line.blocking.first().is_some_and(|(_, first)| *first == id))
    }

    /// The bid that a group would make.
    pub(super) fn turn_of(&self, group: GroupId, borrowing: usize) -> Option<Turn> {
        let Group { shape, members, .. } = self.groups.get(&group)?;
        members.first().map(|rank| Turn { borrowing, ..Turn::new(group, shape, *rank) })
    }

    pub(super) fn rouse(&mut self, id: GroupId) {
        self.edit(id, |group| group.roused = true);
    }

    /// After the turn of a group that was roused. If it `rests`, its next member waits at the same gates untried.
    pub(super) fn end_turn(&mut self, id: GroupId, rests: bool) {
        if self.groups.get(&id).is_some_and(|group| group.roused) {
            self.edit(id, |group| (group.parked, group.roused) = (group.parked.take().filter(|_| rests), false));
        }
    }

    /// The first member of a group that waits at gates, or of one that has been `roused` from them, and its prospects.
    pub(super) fn gated(&self, id: GroupId, roused: bool) -> Option<(&Shape, Rank, &[Prospect])> {
        let group = self.groups.get(&id).filter(|group| group.roused == roused)?;
        let prospects = &group.parked.as_ref().filter(|parked| !parked.prospects.is_empty())?.prospects;
        Some((&group.shape, *group.members.first()?, prospects))
    }

    /// In their order, and all of them if the line makes no bid.
    pub(super) fn parked_ahead_of_bid(&self, queue: &Name) -> impl Iterator<Item = GroupId> + use<'_> {
        self.by_queue.get(queue).into_iter().flat_map(|line| {
            let is_ahead = |parked: &&(Rank, GroupId)| line.turn.is_none_or(|bid| **parked < (bid.rank, bid.group));
            line.blocking.iter().take_while(is_ahead).map(|(_, id)| *id)
        })
    }

    /// Has the gates of a queue's groups worked out again.
    pub(crate) fn regate(&mut self, queue: &Name, is_concerned: impl Fn(&Shape) -> bool) {
        let parked = self.by_queue.get(queue).into_iter().flat_map(|line| &line.blocking).map(|(_, id)| *id);
        let is_concerned = |group: &Group| group.gated_head().is_some() && is_concerned(&group.shape);
        self.to_regate.extend(parked.filter(|id| self.groups.get(id).is_some_and(is_concerned)));
    }

    pub(super) fn has_any_to_regate(&self) -> bool {
        !self.to_regate.is_empty()
    }

    pub(super) fn next_to_regate(&mut self) -> Option<GroupId> {
        self.to_regate.pop_first()
    }

    /// Changes a group and keeps every index right. A group without members goes.
    fn edit(&mut self, id: GroupId, change: impl FnOnce(&mut Group)) {
        let Some(group) = self.groups.get_mut(&id) else { return };
        let queue = group.shape.queue.clone();
        let Some(line) = self.by_queue.get_mut(&queue) else { return };
        if let Some(head) = group.members.first() {
            line.awake.remove(&(*head, id));
            line.blocking.remove(&(*head, id));
        }
        line.untold.remove(&id);
        for wake in group.parked.iter().flat_map(|parked| &parked.wakes) {
            self.sleepers.get_mut(wake).map(|sleepers| sleepers.remove(&id));
        }
        let (was_gated, head) = (group.gated_head().is_some(), group.members.first().copied());
        self.rota.leave(id, group.retry());
        change(group);
        if group.members.first() != head.as_ref() {
            self.surveys.remove(&id);
            if self.rota.cancel_rest(id) {
                group.parked = None;
            }
        }
        self.rota.enter(id, group.retry());
        group.roused &= group.parked.is_some();
        if was_gated || group.gated_head().is_some() {
            self.to_regate.insert(id);
        }
        for wake in group.parked.iter().filter(|_| !group.members.is_empty()).flat_map(|parked| &parked.wakes) {
            self.sleepers.entry(wake.clone()).or_default().insert(id);
        }
        match (group.members.first(), group.parked.as_ref().filter(|_| !group.roused)) {
            (None, _) => {
                line.groups -= 1;
                self.by_shape.remove(&group.shape);
                self.groups.remove(&id);
            }
            (Some(head), None) => {
                line.awake.insert((*head, id));
                line.untold.insert(id);
            }
            (Some(head), Some(parked)) => {
                if !parked.passable {
                    line.blocking.insert((*head, id));
                }
            }
        }
        self.bid(&queue);
    }

    fn bid(&mut self, queue: &Name) {
        let Some(line) = self.by_queue.get_mut(queue) else { return };
        let first = line.first_to_try(&self.groups);
        let held_up = first.is_none() && line.strict && !line.blocking.is_empty();
        if let Some(old) = line.turn.take() {
            self.turns.remove(&old);
        }
        line.turn = first.map(|(rank, group)| Turn::new(group, &self.groups[&group].shape, rank));
        self.turns.extend(line.turn);
        if held_up {
            for id in std::mem::take(&mut line.untold) {
                let message =
                    format!("Not now: ClusterQueue {queue} is StrictFIFO, and a workload ahead does not fit yet");
                self.set_why(id, Some(Why { kind: WaitKind::Pending, message: message.into() }));
            }
        } else if line.groups == 0 {
            self.by_queue.remove(queue);
        }
    }
}
