//! Plans for a workload whose queue has an active lease. It borrows nothing, and no earmark holds it back.

use super::planner::Notes;
use super::{Limits, Plan, Planner, Request};
use crate::horizon::Horizon;
use crate::queues::Lease;

const TOO_MANY: &str =
    "no set of at most 2000 victims and about 300 donors makes way for it, which is all that a Workload can record";

impl<'a> Planner<'a> {
    pub(super) fn plan_hero(&self, request: &Request<'a>, lease: &Lease, notes: &mut Notes) -> Option<Plan> {
        let now = self.limits(Horizon::Now);
        if let Some(fit) = self.fit(request, &now, notes) {
            let wanted = self.quota.draw(&request.shape.queue, &fit.choice.usage)?;
            if let Some(debits) = lease.levy(&now.quota, now.quota.first()?, &wanted, (request.pods(), 0)) {
                return Some(Plan { debits, ..fit });
            }
            notes.obstacles = vec![TOO_MANY.to_owned()];
            return None;
        }
        if !request.shape.may_preempt {
            return None;
        }
        // What stands in its way now is no news, as it could evict that.
        notes.obstacles.clear();
        notes.candidates = Some(self.occupants.len());
        if self.fit(request, &self.without_victims(request, lease), notes).is_none() {
            if let Some(first) = notes.obstacles.first_mut() {
                *first =
                    format!("it evicts nobody, since it would not fit even with all gone that it may evict: {first}");
            }
            return None;
        }
        let is_opening =
            request.queue.dispatch.is_some() && self.sites(request, &[]).iter().any(|site| site.is_about_to_open());
        let why = if is_opening { "it evicts nobody until each of its workers has answered" } else { TOO_MANY };
        notes.obstacles = vec![why.to_owned()];
        self.preempt(request, None, notes)
    }

    /// The quota and the room if every possible victim were gone.
    fn without_victims(&self, request: &Request<'_>, lease: &Lease) -> Limits<'_> {
        let mut limits = self.limits(Horizon::Soon);
        for (victim, draw, frees_room) in self.possible_victims(request, lease) {
            limits.quota.iter_mut().for_each(|view| view.apply(&draw, -1));
            for (cluster, placement) in victim.place.iter().filter(|_| frees_room) {
                let Some(worker) = self.fleet.registered(cluster) else { continue };
                limits.withheld.entry(cluster.clone()).or_default().free(&worker.nodes.spread(placement), 1);
            }
        }
        limits
    }
}
