//! Gives the first workload in line its turn.

use super::lines::{Blocked, Turn};
use super::pacing::Retry;
use super::{Plan, Planner, Request, Wake};
use crate::{Core, WaitKind, Why};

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
            retry: Retry::Promptly,
            fair_sharing: self.settings.fair_sharing,
            now: self.now,
        }
    }

    /// Says whether there was anyone to try.
    pub(crate) fn admit_next(&mut self) -> bool {
        if self.rouse_next() {
            return true;
        }
        let Some(first) = self.lines.next() else { return false };
        if self.forgoes_its_turn(first) {
            return true;
        }
        let turn =
            if first.borrowing > 0 && self.settings.fair_sharing.is_some() { self.fairest(first) } else { first };
        if turn != first && self.forgoes_its_turn(turn) {
            return true;
        }
        let group = self.lines.group(turn.group);
        let (shape, feasible) = (group.shape.clone(), group.feasible);
        let plan = self.without_stake_of(shape.brings.as_ref().map(|_| turn.rank.entry), |core| {
            let request = Request::new(&shape, core.queues.get(&shape.queue)?, turn.rank);
            let (shortages, retry) = (Some(&core.gates.shortages), core.lines.retry_on_offer());
            Some(Planner { shortages, retry, ..core.planner() }.plan(&request, feasible))
        });
        let Some(plan) = plan else {
            self.lines.park(turn.group, Blocked::default(), false);
            return true;
        };
        self.tries += 1;
        let effort = match &plan {
            Ok(plan) => self.fleet.workers.len() + plan.victims.as_ref().map_or(0, |_| self.occupants.len()),
            Err((blocked, _)) => blocked.effort,
        };
        self.spend(effort / 4);
        match plan {
            Err((mut blocked, feasible)) => {
                for prospect in &mut blocked.prospects {
                    let finding = prospect.finding.take();
                    prospect.nodes = prospect.nodes.take().map(|ask| self.gates.shortages.record(ask, finding));
                }
                self.earmark(&shape, turn.rank, feasible, blocked.passable);
                self.lines.park(turn.group, *blocked, feasible);
            }
            Ok(_) if !self.starting.is_empty() => {
                let message =
                    "Not now: waitForPodsReady.blockAdmission is set, and another job's pods are not ready yet";
                let why = Some(Why { kind: WaitKind::Pending, message: message.into() });
                self.lines.park(turn.group, Blocked { why, wakes: vec![Wake::PodsReady], ..Blocked::default() }, true);
            }
            Ok(plan) => {
                if !self.gives_way(turn, &plan) {
                    let rests = plan.victims.is_none() && !self.earmarks.has_one_in(&shape.queue);
                    self.propose(turn.rank, shape, plan);
                    self.lines.end_turn(turn.group, rests);
                }
            }
        }
        true
    }

    /// A bid that turns out to borrow lets those go first that need not, or that have a lower share.
    fn gives_way(&mut self, turn: Turn, plan: &Plan) -> bool {
        if plan.borrowing <= turn.borrowing {
            return false;
        }
        let bid = self.lines.defer(turn, plan.borrowing, plan.choice.usage.clone());
        let is_beaten = match self.settings.fair_sharing {
            Some(_) => self.lines.bids().nth(1).is_some(),
            None => self.lines.next() != Some(bid),
        };
        is_beaten || self.rouse_next()
    }
}
