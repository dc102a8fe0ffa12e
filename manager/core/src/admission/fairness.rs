//! Under fair sharing, which of the lines that all need to borrow goes first.
//!
//! From the queues up, each cohort sends on the contender whose branch would have the lowest share with it. A branch
//! that cannot win is not looked into, so the groups that are parked there stay parked.

use std::cmp::Ordering;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::{GroupId, Precedence, Turn};
use super::{Gates, Lines, Planner};
use crate::horizon::Horizon;
use crate::queues::{MemberId, QuotaView};
use crate::{Core, Name, Usage};

struct Contest<'a> {
    planner: Planner<'a>,
    lines: &'a Lines,
    gates: &'a Gates,
    soon: QuotaView<'a>,
    bids: FxHashMap<MemberId, (Turn, &'a Name, &'a Usage)>,
    /// The queues that bid, and the cohorts above them.
    bidding: FxHashSet<MemberId>,
}

/// A bid, and the quota as it would be with its workload.
type Contender<'a> = (Turn, QuotaView<'a>);

/// The lowest wins. As a bound it may lack a precedence, and is then before every other of its share.
#[derive(Clone, Copy)]
struct Standing(f64, Option<Precedence>);

impl Standing {
    fn compare(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0).then(self.1.cmp(&other.1))
    }
}

impl Core {
    /// The winner among the bids from the tree of the first.
    pub(super) fn fairest(&self, first: Turn) -> Turn {
        self.contest(first, &Gates::default()).ok().flatten().unwrap_or(first)
    }

    /// A parked group that could change who that is.
    pub(super) fn fair_rival(&self, first: Turn, gates: &mut Gates) -> Option<GroupId> {
        gates.shut_those_without_nodes(&self.planner());
        if gates.are_shut() { None } else { self.contest(first, gates).err() }
    }

    fn contest(&self, first: Turn, gates: &Gates) -> Result<Option<Turn>, GroupId> {
        let Some(root) = self.quota.tree_of(&self.lines.group(first.group).shape.queue) else { return Ok(None) };
        let bids: FxHashMap<_, _> = self.lines.bids().filter_map(|bid| Some((self.quota.queue(bid.1)?, bid))).collect();
        let mut bidding = FxHashSet::default();
        for queue in bids.keys() {
            self.quota.path(*queue).find(|member| !bidding.insert(*member));
        }
        let (planner, soon) = (self.planner(), self.quota.view(Horizon::Soon));
        let contest = Contest { planner, lines: &self.lines, gates, soon, bids, bidding };
        Ok(contest.winner(root)?.map(|(turn, _)| turn))
    }
}

impl<'a> Contest<'a> {
    /// Whom a queue or cohort sends on, unless a parked group must be tried to tell.
    fn winner(&self, member: MemberId) -> Result<Option<Contender<'a>>, GroupId> {
        let children = self.planner.quota.children(member);
        if children.is_empty() {
            return self.first_in_line(member);
        }
        let mut branches: Vec<(Standing, MemberId)> =
            children.iter().filter_map(|child| Some((self.best_case(*child)?, *child))).collect();
        branches.sort_by(|one, other| one.0.compare(&other.0));
        let mut best: Option<(Standing, Contender<'a>)> = None;
        for (bound, child) in branches {
            let may_win = |standing: Standing| best.as_ref().is_none_or(|(best, _)| standing.compare(best).is_lt());
            if !may_win(bound) {
                break;
            }
            let Some((turn, view)) = self.winner(child)? else { continue };
            let standing = Standing(view.share(child), Some(turn.precedence));
            if may_win(standing) {
                best = Some((standing, (turn, view)));
            }
        }
        Ok(best.map(|(_, contender)| contender))
    }

    fn first_in_line(&self, queue: MemberId) -> Result<Option<Contender<'a>>, GroupId> {
        let (quota, bid) = (self.planner.quota, self.bids.get(&queue));
        let name = quota.queues_under(queue).next().filter(|_| !self.gates.are_shut());
        let mut parked = name.into_iter().flat_map(|name| self.lines.parked_ahead_of_bid(name));
        if let Some(id) = parked.find(|id| self.gates.ajar_to(*id, &self.planner).next().is_some()) {
            return Err(id);
        }
        Ok(bid.and_then(|(turn, name, wanted)| Some((*turn, self.soon.clone().with(&quota.draw(name, wanted)?)))))
    }

    /// No contender from a branch stands better than this. `None` if it has none.
    fn best_case(&self, branch: MemberId) -> Option<Standing> {
        if self.bidding.contains(&branch) {
            return Some(Standing(self.soon.share(branch), None));
        }
        let sees_all_use = self.planner.quota.sees_all_use(branch);
        let standing = |(column, amount, precedence): (_, i128, _)| {
            let more = Some((column, amount.max(0))).filter(|_| sees_all_use);
            Standing(self.soon.share_with(branch, more), precedence)
        };
        self.gates.ajar_under(branch).map(standing).min_by(Standing::compare)
    }
}
