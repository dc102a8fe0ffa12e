//! Plans for a workload whose queue has an active lease. It borrows nothing, and no earmark holds it back.

use super::notes::Notes;
use super::{Limits, Plan, Planner, Request};
use crate::fleet::Place;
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
        if !self.seeks_victims || !request.shape.may_preempt {
            return None;
        }
        // What stands in its way now is no news, as it could evict that.
        notes.obstacles.clear();
        // A hunt would go through every donor's workloads in one turn to find out that the quota is not to be had.
        let lacks_quota = || {
            let (limits, anywhere) =
                (self.without_victims(request, lease, false), |_: &_, _: &mut _| Some(Place::new()));
            self.first_choice(request, &limits, &mut Notes::default(), anywhere).is_none()
        };
        let resumed = self.survey.filter(|survey| survey.is_resumed());
        let may_succeed = resumed.map_or_else(|| !lacks_quota(), |survey| !survey.is_fruitless());
        let plan = may_succeed.then(|| self.preempt(request, None, notes)).flatten();
        if plan.is_none() && !self.is_cut_short() {
            // Each of the two is enough for a turn. With fewer pods it may succeed yet.
            match resumed.filter(|_| may_succeed && request.flexible().is_none()) {
                Some(survey) => survey.give_up(),
                None => self.note_why_nobody_is_evicted(request, lease, notes),
            }
        }
        plan
    }

    fn note_why_nobody_is_evicted(&self, request: &Request<'a>, lease: &Lease, notes: &mut Notes) {
        notes.candidates = Some(self.occupants.len());
        if self.fit(request, &self.without_victims(request, lease, true), notes).is_none() {
            if let Some(first) = notes.obstacles.first_mut() {
                *first =
                    format!("it evicts nobody, since it would not fit even with all gone that it may evict: {first}");
            }
            return;
        }
        let is_opening = self.has_unheard_rivals(request)
            || request.queue.dispatch.is_some() && self.sites(request, &[]).iter().any(|site| site.is_about_to_open());
        let why = if is_opening { "it evicts nobody until each of its workers has answered" } else { TOO_MANY };
        notes.obstacles = vec![why.to_owned()];
    }

    /// The quota, and if asked the room, if every possible victim were gone.
    fn without_victims(&self, request: &Request<'_>, lease: &Lease, with_room: bool) -> Limits<'_> {
        let mut limits = self.limits(Horizon::Soon);
        for (victim, draw, frees_room) in self.possible_victims(request, lease) {
            limits.quota.iter_mut().for_each(|view| view.apply(draw, -1));
            for (cluster, placement) in victim.place.iter().filter(|_| frees_room && with_room) {
                let Some(worker) = self.fleet.registered(cluster) else { continue };
                worker.nodes.vacate(limits.withheld.entry(cluster.clone()).or_default(), placement);
            }
        }
        limits
    }
}
