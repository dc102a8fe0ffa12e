//! Brings parked groups back into the bidding as their gates open, and no sooner than they could win it.

use rustc_hash::FxHashSet;

use super::gates::{Gates, Stand};
use super::lines::{GroupId, Precedence, Turn};
use super::prospects::Placed;
use super::{Planner, Request, Wake};
use crate::fleet::Want;
use crate::horizon::Horizon;
use crate::queues::Draw;
use crate::{Core, Name, NodeRecord, Usage};

/// A tour that has passed over this many bids rouses their groups, so that the next ones need not pass them again.
const MOST_PASSED: usize = 1024;

pub(super) enum Roused {
    /// One that is to be tried at once. It borrows at least what its turn says.
    Winner(Turn),
    Others,
}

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

    /// Rouses groups that may go before the best bid, if there are any.
    pub(super) fn rouse_next(&mut self) -> Option<Roused> {
        if !self.gates.has_work() && !self.lines.has_any_to_regate() {
            return None;
        }
        let mut gates = std::mem::take(&mut self.gates);
        self.follow_shifts(&mut gates);
        self.follow_lines(&mut gates);
        let (groups, winner) = self.groups_to_rouse(&mut gates);
        let mut roused = None;
        for id in groups {
            let stands = self.stands_of(id, false).map(|(_, stands)| stands).unwrap_or_default();
            if gates.admit(&stands, &self.planner()) {
                roused = Some(winner.filter(|_| self.lines.would_bid(id)).map_or(Roused::Others, Roused::Winner));
                self.lines.rouse(id);
            } else {
                // Another of its limits binds by now, or its victims have ended.
                roused = Some(Roused::Others);
                self.stand(&mut gates, id);
            }
        }
        self.gates = gates;
        roused
    }

    /// Spares a roused group a search if its gates have shut again.
    pub(super) fn forgoes_its_turn(&mut self, turn: Turn) -> bool {
        let Some((_, stands)) = self.stands_of(turn.group, true) else { return false };
        let mut gates = std::mem::take(&mut self.gates);
        let is_shut_out = !gates.admit(&stands, &self.planner());
        self.gates = gates;
        let forgoes = is_shut_out && !self.earmarks.has_one_in(&self.lines.group(turn.group).shape.queue);
        if forgoes {
            self.lines.end_turn(turn.group, true);
        }
        forgoes
    }

    /// Also gives its turn, if it is one group that beats all others.
    ///
    /// Within a line the earlier goes first, even if it borrows more. So a bid at a gate counts only if no group ahead of it fits.
    fn groups_to_rouse(&self, gates: &mut Gates) -> (Vec<GroupId>, Option<Turn>) {
        let (placed, bid) = (Placed::default(), self.lines.next());
        let planner = Planner { placed: Some(&placed), ..self.planner() };
        let first_to_pass = |gates: &mut Gates, id| {
            self.lines.parked_ahead_of_bid(&self.lines.group(id).shape.queue).find(|id| gates.lets_pass(*id, &planner))
        };
        let (mut tour, mut best) = (gates.tour(&planner), None::<Turn>);
        let (mut passed, mut lines) = (Vec::new(), FxHashSet::default());
        loop {
            let rival = best.or(bid).map(|rival| (rival.borrowing, rival.precedence));
            let beats = |borrowing, precedence| rival.is_none_or(|rival| (borrowing, precedence) < rival);
            let Some((borrowing, _, id)) = gates.next_bid(&mut tour, &planner, |bid| beats(bid.0, bid.1)) else {
                break;
            };
            let queue = &self.lines.group(id).shape.queue;
            if passed.len() == MOST_PASSED {
                passed.sort_unstable();
                passed.dedup();
                return (passed, None);
            }
            passed.push(id);
            let Some(first) = lines.insert(queue).then(|| first_to_pass(gates, id)).flatten() else { continue };
            let turn = if first == id {
                self.lines.turn_of(id, borrowing)
            } else {
                self.turn_if_it_fits(first, &planner).map(|it| it.0)
            };
            match turn {
                None => return (vec![first], None),
                Some(turn) if beats(turn.borrowing, turn.precedence) => best = Some(turn),
                Some(_) => {}
            }
        }
        let earlier = || first_to_pass(gates, bid.filter(|_| !gates.are_shut())?.group);
        (best.map(|turn| turn.group).or_else(earlier).into_iter().collect(), best)
    }

    /// The bid that a group at the gates would make and what it would take, if it plainly fits.
    pub(super) fn turn_if_it_fits(&self, id: GroupId, planner: &Planner<'_>) -> Option<(Turn, Usage)> {
        let (shape, rank, _) = self.lines.gated(id, false).filter(|_| self.lines.would_bid(id))?;
        let plan = planner.plan_if_it_fits(&Request::new(shape, self.queues.get(&shape.queue)?, rank))?;
        Some((self.lines.turn_of(id, plan.borrowing)?, plan.choice.usage))
    }

    fn follow_shifts(&mut self, gates: &mut Gates) {
        if gates.shifts.is_empty() {
            return;
        }
        let twice = self.claims.held_twice.iter().flat_map(Draw::postings).map(|(member, column, _)| (member, column));
        let postings = std::mem::take(&mut gates.shifts).into_iter().chain(twice);
        let paths = postings.flat_map(|(member, column)| self.quota.path(member).map(move |id| (id, column)));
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
