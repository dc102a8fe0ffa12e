//! Brings parked groups back into the bidding as their gates open, and no sooner than they could win it.

use rustc_hash::FxHashSet;

use super::gates::{Gates, Stand};
use super::lines::{GroupId, Precedence, Turn};
use super::{Request, Wake};
use crate::fleet::Want;
use crate::horizon::Horizon;
use crate::queues::Draw;
use crate::{Core, Name, NodeRecord, Usage};

impl Core {
    /// Wakes those for whom the room on these nodes could be enough, with what was freed since they were parked.
    pub(crate) fn wake_for_room<'n>(&mut self, cluster: &Name, freed: impl Iterator<Item = &'n Name>) {
        let (Some(worker), freed) = (self.fleet.workers.get(cluster), freed.collect::<Vec<&Name>>()) else { return };
        let satisfies = |want: &mut Want| worker.nodes.may_satisfy(want, &freed);
        self.claims.vacancies.note_gain(cluster);
        self.lines.wake_for_room(cluster, satisfies);
        self.gates.note_room(cluster, satisfies);
    }

    /// The same where it is not known on which nodes.
    pub(crate) fn wake_for_any_room(&mut self, cluster: &Name) {
        self.claims.vacancies.note_gain(cluster);
        self.lines.wake(&Wake::Room(cluster.clone()));
        self.gates.note_room(cluster, |_| true);
    }

    pub(crate) fn wake_for_nodes(&mut self, were: &[NodeRecord], are: &[NodeRecord]) {
        self.lines.wake_for_nodes(were, are);
        self.gates.shortages.forget_findings();
        self.claims.forget_searches();
    }

    /// Rouses one group that may go before the best bid, and says whether there was one.
    pub(super) fn rouse_next(&mut self) -> bool {
        let mut gates = std::mem::take(&mut self.gates);
        self.follow_shifts(&mut gates);
        let found = loop {
            self.follow_lines(&mut gates);
            let Some(id) = self.first_to_rouse(&mut gates) else { break None };
            let stands = self.stands_of(id, false).map(|(_, stands)| stands).unwrap_or_default();
            if gates.least_borrowing(&stands, &self.planner()).is_some() {
                break Some(id);
            }
            // Another of its limits binds by now, or its victims have ended.
            self.stand(&mut gates, id);
        };
        self.gates = gates;
        found.inspect(|id| self.lines.rouse(*id)).is_some()
    }

    /// Spares a roused group a search whose end is plain: its gates have shut again, or it would have to give way.
    pub(super) fn forgoes_its_turn(&mut self, turn: Turn) -> bool {
        let Some((_, stands)) = self.stands_of(turn.group, true) else { return false };
        let mut gates = std::mem::take(&mut self.gates);
        let borrowing = gates.least_borrowing(&stands, &self.planner());
        self.gates = gates;
        match borrowing {
            None if !self.earmarks.has_one_in(&self.lines.group(turn.group).shape.queue) => {
                self.lines.end_turn(turn.group, true);
            }
            Some(borrowing) if borrowing > turn.borrowing && self.settings.fair_sharing.is_none() => {
                self.lines.defer(turn, borrowing, Usage::new());
            }
            _ => return false,
        }
        true
    }

    fn first_to_rouse(&self, gates: &mut Gates) -> Option<GroupId> {
        let (planner, bid) = (self.planner(), self.lines.next());
        let beats = |borrowing, precedence| {
            bid.is_none_or(|rival: Turn| (borrowing, precedence) < (rival.borrowing, rival.precedence))
        };
        if let Some((.., id)) = gates.best(&planner, |(borrowing, precedence, _)| beats(borrowing, precedence)) {
            return Some(id);
        }
        // Within a line the earlier goes first, even if it borrows more.
        let bid = bid.filter(|_| !gates.are_shut())?;
        let queue = &self.lines.group(bid.group).shape.queue;
        let earlier = self.lines.parked_ahead_of_bid(queue).find(|id| gates.lets_pass(*id, &planner));
        let goes_by_share = bid.borrowing > 0 && self.settings.fair_sharing.is_some();
        earlier.or_else(|| goes_by_share.then(|| self.fair_rival(bid, gates)).flatten())
    }

    fn follow_shifts(&mut self, gates: &mut Gates) {
        let charges = std::mem::take(&mut gates.shifts);
        if charges.is_empty() {
            return;
        }
        let draws: Vec<Draw> = charges.iter().filter_map(|charge| self.quota.draw_of(charge)).collect();
        let postings = draws.iter().chain(&self.claims.held_twice).flat_map(Draw::postings);
        let paths = postings.flat_map(|(member, column, _)| self.quota.path(member).map(move |id| (id, column)));
        let shifted: FxHashSet<_> = paths.collect();
        gates.follow(&shifted, &self.planner());
        // Quota that a member does not lend lowers what those under it need of the cohorts above.
        let soon = self.quota.view(Horizon::Soon);
        let keepers: FxHashSet<_> =
            shifted.iter().filter(|(id, column)| soon.keeps_some(*id, *column)).map(|(id, _)| *id).collect();
        for keeper in keepers {
            for name in self.quota.queues_under(keeper) {
                self.lines.regate(name, |_| true);
            }
        }
    }

    fn follow_lines(&mut self, gates: &mut Gates) {
        while let Some(id) = self.lines.next_to_regate() {
            self.stand(gates, id);
        }
    }

    fn stand(&self, gates: &mut Gates, id: GroupId) {
        gates.leave(id);
        if let Some((precedence, stands)) = self.stands_of(id, false) {
            gates.join(id, precedence, stands, &self.planner());
        }
    }

    fn stands_of(&self, id: GroupId, roused: bool) -> Option<(Precedence, Vec<Stand>)> {
        let (shape, head, prospects) = self.lines.gated(id, roused)?;
        let request = Request::new(shape, self.queues.get(&shape.queue)?, head);
        Some((shape.precedence(head), self.planner().stands(&request, prospects)))
    }
}
