//! The waiting lines. Workloads of one shape form a group, which is tried once for all of them, and is not tried
//! again until something happens that could help it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Rank, Shape};
use crate::fleet::{Nodes, Sieve, Want};
use crate::lifecycle::EntryId;
use crate::queues::TreeId;
use crate::{Name, NodeRecord, Time, Usage, WaitKind, Why};

/// A changed reason is written to each member of a group, so a large group's may change only rarely.
const QUIET_PER_MEMBER: Duration = Duration::from_millis(50);
const QUIET_AT_LEAST: Duration = Duration::from_secs(1);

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
    /// Those that were used to find that out.
    pub(crate) sieves: Vec<Arc<Sieve>>,
    /// Others may pass it under StrictFIFO too: workers refuse the job itself, so waiting would not help it.
    pub(crate) passable: bool,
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

/// A line's bid to go next. Lines that need not borrow go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    pub(crate) borrowing: usize,
    /// Aging does not count between queues.
    pub(crate) precedence: (Reverse<i32>, (Time, EntryId)),
    pub(crate) rank: Rank,
    pub(crate) group: GroupId,
}

#[derive(Debug, Default)]
pub(crate) struct Lines {
    groups: FxHashMap<GroupId, Group>,
    by_shape: FxHashMap<Arc<Shape>, GroupId>,
    by_queue: FxHashMap<Name, Line>,
    turns: BTreeSet<Turn>,
    sleepers: FxHashMap<Wake, BTreeSet<GroupId>>,
    /// Groups whose reason has changed, by when their members may hear of it.
    news: BTreeSet<(Time, GroupId)>,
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
                Group { shape, members, feasible: false, sieves, told: None, why: None, quiet_until, parked: None },
            );
            id
        });
        self.edit(group, |group| {
            group.members.insert(rank);
            // An older workload may preempt or pass where a newer one may not, and may become the head.
            group.parked.take_if(|_| group.members.first() == Some(&rank));
        });
        Seat { group, rank }
    }

    pub(crate) fn leave(&mut self, seat: Seat) {
        self.edit(seat.group, |group| _ = group.members.remove(&seat.rank));
    }

    pub(crate) fn set_strict(&mut self, queue: &Name, strict: bool) {
        if let Some(line) = self.by_queue.get_mut(queue) {
            line.strict = strict;
            self.bid(queue);
        }
    }

    /// The workload to try next.
    pub(crate) fn next(&self) -> Option<Turn> {
        self.turns.first().copied()
    }

    /// Records that a bid needs to borrow, and gives the bid as it stands then.
    pub(crate) fn defer(&mut self, turn: Turn, borrowing: usize, wanted: Usage) -> Turn {
        let Some(line) = self.by_queue.get_mut(&self.groups[&turn.group].shape.queue) else { return turn };
        let bid = Turn { borrowing, ..turn };
        self.turns.remove(&turn);
        self.turns.insert(bid);
        (line.turn, line.wanted) = (Some(bid), wanted);
        bid
    }

    /// Every bid, with its queue and what it was found to want when it was deferred.
    pub(crate) fn bids(&self) -> impl Iterator<Item = (Turn, &Name, &Usage)> {
        self.turns.iter().filter_map(|turn| {
            let queue = &self.groups[&turn.group].shape.queue;
            Some((*turn, queue, &self.by_queue.get(queue)?.wanted))
        })
    }

    pub(crate) fn park(&mut self, id: GroupId, mut blocked: Blocked, feasible: bool) {
        self.set_why(id, blocked.why.clone());
        self.edit(id, |group| {
            let sieves = std::mem::take(&mut blocked.sieves);
            let new: Vec<Arc<Sieve>> = sieves.into_iter().filter(|sieve| !group.sieves.contains(sieve)).collect();
            group.sieves.extend(new);
            (group.parked, group.feasible) = (Some(blocked), feasible);
        });
    }

    pub(crate) fn wake(&mut self, wake: &Wake) {
        for id in self.sleepers.remove(wake).unwrap_or_default() {
            self.edit(id, |group| group.parked = None);
        }
    }

    /// Wakes those for whom the room on these nodes could be enough, with what was freed since they were parked.
    pub(crate) fn wake_for_room<'n>(&mut self, cluster: &Name, nodes: &Nodes, freed: impl Iterator<Item = &'n Name>) {
        let Some(sleepers) = self.sleepers.get(&Wake::Room(cluster.clone())).filter(|all| !all.is_empty()) else {
            return;
        };
        let freed: Vec<&Name> = freed.collect();
        let is_helped = |id: &GroupId| {
            let wants = self
                .groups
                .get_mut(id)
                .and_then(|group| group.parked.as_mut())
                .into_iter()
                .flat_map(|parked| &mut parked.wants);
            wants.filter(|want| want.cluster == *cluster).any(|want| nodes.may_satisfy(want, &freed))
        };
        for id in sleepers.iter().copied().filter(is_helped).collect::<Vec<GroupId>>() {
            self.edit(id, |group| group.parked = None);
        }
    }

    /// Wakes those for whom a node's change may change whether they fit, now or ever.
    pub(crate) fn wake_for_nodes(&mut self, were: &[NodeRecord], are: &[NodeRecord]) {
        let is_concerned = |group: &Group| {
            let selects =
                |nodes: &[NodeRecord]| nodes.iter().any(|node| group.sieves.iter().any(|sieve| sieve.selects(node)));
            let wants = group.parked.as_ref().map_or(&[][..], |parked| &parked.wants);
            let lacks_room = !group.feasible || !wants.is_empty();
            selects(were) || lacks_room && selects(are) || wants.iter().any(|want| want.sieve.is_none())
        };
        let concerned = self.groups.iter().filter(|(_, group)| is_concerned(group));
        for id in concerned.map(|(id, _)| *id).collect::<Vec<GroupId>>() {
            self.edit(id, |group| (group.parked, group.feasible) = (None, group.feasible && were.is_empty()));
        }
    }

    pub(crate) fn awaits(&self, wake: &Wake) -> bool {
        self.sleepers.get(wake).is_some_and(|sleepers| !sleepers.is_empty())
    }

    pub(crate) fn wake_line(&mut self, queue: &Name) {
        let blocking = self.by_queue.get(queue).into_iter().flat_map(|line| &line.blocking);
        for id in blocking.map(|(_, id)| *id).collect::<Vec<GroupId>>() {
            self.edit(id, |group| group.parked = None);
        }
    }

    pub(crate) fn wake_all(&mut self) {
        for id in self.groups.keys().copied().collect::<Vec<GroupId>>() {
            self.edit(id, |group| (group.parked, group.feasible, group.sieves) = Default::default());
        }
    }

    pub(crate) fn next_news(&self) -> Option<Time> {
        self.news.first().map(|(at, _)| *at)
    }

    /// A group whose members are now to show a new reason.
    pub(crate) fn take_news(&mut self, now: Time) -> Option<&Group> {
        let id = loop {
            self.next_news().filter(|at| *at <= now)?;
            let (_, id) = self.news.pop_first()?;
            if self.groups.get(&id).is_some_and(|group| group.why != group.told) {
                break id;
            }
        };
        let group = self.groups.get_mut(&id)?;
        group.told.clone_from(&group.why);
        let members = u32::try_from(group.members.len()).unwrap_or(u32::MAX);
        group.quiet_until = now + QUIET_PER_MEMBER.saturating_mul(members).max(QUIET_AT_LEAST);
        Some(group)
    }

    fn set_why(&mut self, id: GroupId, why: Option<Why>) {
        if let Some(group) = self.groups.get_mut(&id).filter(|group| why.is_some() && group.why != why) {
            group.why = why;
            self.news.insert((group.quiet_until, id));
        }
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
        change(group);
        match (group.members.first(), &group.parked) {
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
                for wake in &parked.wakes {
                    self.sleepers.entry(wake.clone()).or_default().insert(id);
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
        line.turn = first.map(|(rank, group)| {
            // A hero would only evict whoever went before it.
            let shape = &self.groups[&group].shape;
            let precedence = (Reverse(if shape.is_hero { i32::MAX } else { shape.priority }), rank.seniority());
            Turn { borrowing: 0, precedence, rank, group }
        });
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
