//! Gives the first workload in line its turn.

use super::lines::{Blocked, Turn};
use super::pacing::Retry;
use super::rousing::Roused;
use super::{Plan, Planner, Request, Wake};
use crate::{Core, WaitKind, Why};

/// What any try counts for against the turn.
const STEPS_PER_TRY: usize = 8;

impl Core {
    pub(crate) fn planner(&self) -> Planner<'_> {
        Planner {
            catalog: &self.catalog,
            quota: &self.quota,
            fleet: &self.fleet,
            occupants: &self.occupants,
            claims: &self.claims,
            earmarks: &self.earmarks,
            shortages: None,
            placed: None,
            survey: None,
            seeks_victims: true,
            retry: Retry::Promptly,
            fair_sharing: self.settings.fair_sharing,
            now: self.now,
        }
    }

    /// Says whether there was anyone to try.
    pub(crate) fn admit_next(&mut self) -> bool {
        let goes_by_share = self.settings.fair_sharing.is_some();
        let turn = match (self.rouse_next(), self.lines.next()) {
            // Its share is not known until it has been tried.
            (Some(Roused::Winner(turn)), _) if goes_by_share => Some(Turn { borrowing: 0, ..turn }),
            (Some(Roused::Winner(turn)), _) => Some(turn),
            (Some(Roused::Others), _) => None,
            (None, Some(first)) if self.forgoes_its_turn(first) => None,
            (None, Some(first)) if first.borrowing > 0 && goes_by_share => {
                self.fairest(first).filter(|turn| *turn == first || !self.forgoes_its_turn(*turn))
            }
            (None, Some(first)) => Some(first),
            (None, None) => return false,
        };
        if let Some(turn) = turn {
            self.give_turn(turn);
        }
        true
    }

    fn give_turn(&mut self, turn: Turn) {
        let group = self.lines.group(turn.group);
        let (shape, feasible) = (group.shape.clone(), group.feasible);
        let seeks_victims = !self.lines.rests_from_searching(turn.group);
        let survey = self.lines.take_survey(turn.group, self.settings.victims_per_turn);
        let plan = self.without_stake_of(shape.brings.as_ref().map(|_| turn.rank.entry), |core| {
            let request = Request::new(&shape, core.queues.get(&shape.queue)?, turn.rank);
            let (shortages, retry) = (Some(&core.gates.shortages), core.lines.retry_on_offer());
            Some(
                Planner { shortages, retry, survey: Some(&survey), seeks_victims, ..core.planner() }
                    .plan(&request, feasible),
            )
        });
        let Some(plan) = plan else {
            return self.lines.park(turn.group, Blocked::default(), false);
        };
        if survey.is_cut_short() {
            self.lines.keep_survey(turn.group, survey);
            return self.end_turn();
        }
        self.tries += 1;
        let effort = match &plan {
            Ok(plan) => self.fleet.workers.len() + plan.victims.as_ref().map_or(0, |_| self.occupants.len()),
            Err((blocked, _)) => blocked.effort(),
        };
        self.spend(STEPS_PER_TRY + effort / 4);
        match plan {
            Err((mut blocked, feasible)) => {
                for prospect in &mut blocked.prospects {
                    let finding = prospect.finding.take();
                    prospect.nodes = prospect.nodes.take().map(|ask| self.gates.shortages.record(ask, finding));
                }
                blocked.candidates = blocked.candidates.max(survey.effort());
                let is_costly = blocked.retry != Retry::Needless && blocked.candidates > self.settings.victims_per_turn;
                // Ratings from earlier turns may have missed a change, which is thus made up for.
                if is_costly || feasible && survey.is_resumed() {
                    self.lines.pace(turn.group, &mut blocked, survey.began_after, self.now);
                }
                // What its last search has found says more.
                blocked.why.take_if(|_| !seeks_victims && feasible);
                self.earmark(&shape, turn.rank, feasible, blocked.passable);
                self.lines.park(turn.group, *blocked, feasible);
            }
            Ok(_) if !self.starting.is_empty() => {
                let message =
                    "Not now: waitForPodsReady.blockAdmission is set, and another job's pods are not ready yet";
                let why = Some(Why { kind: WaitKind::Pending, message: message.into() });
                self.lines.park(turn.group, Blocked { why, wakes: vec![Wake::PodsReady], ..Blocked::default() }, true);
            }
            Ok(plan) if self.gives_way(turn, &plan) => {
                if survey.is_resumed() {
                    self.lines.keep_survey(turn.group, survey);
                }
            }
            Ok(plan) => {
                let rests = plan.victims.is_none() && !self.earmarks.has_one_in(&shape.queue);
                self.propose(turn.rank, shape, plan);
                self.lines.end_turn(turn.group, rests);
            }
        }
    }

    /// A bid that turns out to borrow lets those go first that need not, or that have a lower share.
    fn gives_way(&mut self, turn: Turn, plan: &Plan) -> bool {
        if plan.borrowing <= turn.borrowing {
            return false;
        }
        let bid = self.lines.defer(turn, plan.borrowing, plan.choice.usage.clone());
        match self.settings.fair_sharing {
            Some(_) => self.lines.bidders().nth(1).is_some() || self.rouse_next().is_some() || !self.gates.are_shut(),
            None => self.lines.next() != Some(bid) || self.rouse_next().is_some(),
        }
    }
}
