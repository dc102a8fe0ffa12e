//! Under fair sharing, which of the lines that all need to borrow goes first.
//!
//! From the queues up, each cohort sends on the contender whose branch would have the lowest share with it. A branch
//! that cannot win is not looked into, and a parked group stays parked unless it wins or does not plainly fit.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::Planner;
use super::lines::{GroupId, Precedence, Turn};
use super::prospects::Placed;
use crate::horizon::Horizon;
use crate::queues::{MemberId, QuotaView};
use crate::{Core, Name, Usage};

struct Contest<'a> {
    core: &'a Core,
    planner: Planner<'a>,
    soon: QuotaView<'a>,
    /// The queues that bid, and the cohorts above them.
    bidding: FxHashSet<MemberId>,
    /// How many parked groups have been planned for.
    tries: Cell<usize>,
}

struct Contender<'a> {
    turn: Turn,
    /// With its workload.
    view: QuotaView<'a>,
}

/// The lowest wins. As a bound it may lack a precedence, and is then before every other of its share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing(u64, Option<Precedence>);

impl Standing {
    fn new(share: f64, precedence: Option<Precedence>) -> Self {
        // The bits of a float that is not negative are in its order.
        Self(share.to_bits(), precedence)
    }
}

impl Core {
    /// The winner in the tree of the first bid. `None` if a parked group had to be roused to tell who that is.
    pub(super) fn fairest(&mut self, first: Turn) -> Option<Turn> {
        let Some(root) = self.quota.tree_of(&self.lines.group(first.group).shape.queue) else { return Some(first) };
        let mut gates = std::mem::take(&mut self.gates);
        gates.shut_those_without_nodes(&self.planner());
        self.gates = gates;
        let mut bidding = FxHashSet::default();
        for queue in self.lines.bidders().filter_map(|name| self.quota.queue(name)) {
            self.quota.path(queue).find(|member| !bidding.insert(*member));
        }
        let (placed, soon) = (Placed::default(), self.quota.view(Horizon::Soon));
        let planner = Planner { shortages: Some(&self.gates.shortages), placed: Some(&placed), ..self.planner() };
        let contest = Contest { core: self, planner, soon, bidding, tries: Cell::new(0) };
        let winner = contest.winner(root).map(|winner| winner.map(|contender| contender.turn));
        let (tries, bidders) = (contest.tries.get(), contest.bidding.len());
        self.tries += tries as u64;
        self.spend(tries + bidders / 4);
        let turn = winner.inspect_err(|id| self.lines.rouse(*id)).ok()?.unwrap_or(first);
        if self.lines.gated(turn.group, false).is_some() {
            self.lines.rouse(turn.group);
        }
        Some(turn)
    }
}

impl<'a> Contest<'a> {
    /// Whom a queue or cohort sends on, unless a parked group must have a turn of its own to tell.
    fn winner(&self, member: MemberId) -> Result<Option<Contender<'a>>, GroupId> {
        let children = self.core.quota.children(member);
        if children.is_empty() {
            return self.core.quota.queues_under(member).next().map_or(Ok(None), |name| self.first_in_line(name));
        }
        // A branch's share is a bound that costs little. It is tightened when it comes up, unless the branch has a bid.
        let may_contend = |child: &&MemberId| !self.core.gates.are_shut() || self.bidding.contains(child);
        let bound =
            |child: &MemberId| (Standing::new(self.soon.share(*child), None), *child, self.bidding.contains(child));
        let mut branches: BinaryHeap<_> = children.iter().filter(may_contend).map(bound).map(Reverse).collect();
        let mut best: Option<(Standing, Contender<'a>)> = None;
        while let Some(Reverse((bound, child, is_tight))) = branches.pop() {
            let may_win = |standing: Standing| best.as_ref().is_none_or(|(best, _)| standing < *best);
            if !may_win(bound) {
                break;
            } else if !is_tight {
                branches.extend(self.best_case(child).map(|bound| Reverse((bound, child, true))));
            } else if let Some(contender) = self.winner(child)? {
                let standing = Standing::new(contender.view.share(child), Some(contender.turn.precedence));
                if may_win(standing) {
                    best = Some((standing, contender));
                }
            }
        }
        Ok(best.map(|(_, contender)| contender))
    }

    fn first_in_line(&self, queue: &Name) -> Result<Option<Contender<'a>>, GroupId> {
        let Core { lines, gates, quota, .. } = self.core;
        let with = |usage: &Usage| Some(self.soon.clone().with(&quota.draw(queue, usage)?));
        let mut parked = lines.parked_ahead_of_bid(queue).take_while(|_| !gates.are_shut());
        let Some(id) = parked.find(|id| gates.ajar_to(*id, &self.planner).next().is_some()) else {
            return Ok(lines.bid_of(queue).and_then(|(turn, wanted)| Some(Contender { turn, view: with(wanted)? })));
        };
        self.tries.set(self.tries.get() + 1);
        let (turn, wanted) =
            self.core.turn_if_it_fits(id, &self.planner).filter(|(turn, _)| turn.borrowing > 0).ok_or(id)?;
        Ok(with(&wanted).map(|view| Contender { turn, view }))
    }

    /// No parked group of a branch stands better than this. `None` if none of them is at a gate that is ajar.
    fn best_case(&self, branch: MemberId) -> Option<Standing> {
        let sees_all_use = self.core.quota.sees_all_use(branch);
        let standing = |(column, amount, precedence): (_, i128, _)| {
            let more = Some((column, amount.max(0))).filter(|_| sees_all_use);
            Standing::new(self.soon.share_with(branch, more), precedence)
        };
        self.core.gates.ajar_under(branch).map(standing).min()
    }
}
