//! What a workload counts for: in its queues' figures, in the quota tree, on its nodes, and to those who want its place.
//! Each is derived from its records and swapped whole, so nothing can leak.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Attempt, Presence};
use super::entry::Entry;
use super::workload::others_are_ready;
use crate::admission::Wake;
use crate::fleet::{Census, Health};
use crate::horizon::{Horizon, Tenure};
use crate::preemption::{Occupant, Protection, tag_of};
use crate::queues::{Holding, Standing};
use crate::records::{is_accelerator, node_names};
use crate::{Core, Key, Readiness, Reservation, Stage};

impl Core {
    pub(super) fn post_holdings(&mut self, entry: &mut Entry) {
        let occupant = self.occupant_of(entry);
        for at in 0..entry.attempts.len() {
            let tenure = entry.tenure_of(&entry.attempts[at], occupant.as_ref());
            let attempt = &mut entry.attempts[at];
            self.set_booking(attempt, tenure);
            let is_live = attempt.presence != Presence::Planned && !attempt.has_ended() && !attempt.is_waited_out;
            let is_fenced = is_live && attempt.is_fenced();
            let fenced_pods = if is_fenced { attempt.most_pods.into() } else { 0 };
            let census = Census { live: is_live.into(), fenced: is_fenced.into(), fenced_pods };
            self.set_census(attempt, census);
        }
        let holding = self.holding_of(entry, occupant.as_ref());
        if holding != entry.holding {
            self.ledger.replace(entry.id, &entry.holding, &holding);
            self.reports.touch(&entry.holding);
            self.reports.touch(&holding);
            entry.holding = holding;
        }
        if occupant.as_ref() != entry.occupant.as_deref() {
            let old = std::mem::replace(&mut entry.occupant, occupant.map(Arc::new));
            self.replace_occupant(old.as_deref(), entry.occupant.as_ref());
        }
        self.post_claim(entry.id, entry.open_claim());
        self.post_starting(entry);
    }

    pub(super) fn set_booking(&mut self, attempt: &mut Attempt, new: Option<Tenure>) {
        let old = std::mem::replace(&mut attempt.booking, new);
        if old == new {
            return;
        }
        self.shifted = true;
        let worker = self.fleet.worker_mut(&attempt.id.cluster);
        if let Some(tenure) = new {
            worker.nodes.book(&attempt.placement, tenure);
        }
        if let Some(tenure) = old {
            worker.nodes.release(&attempt.placement, tenure);
            self.claims.vacancies.note_gain(&attempt.id.cluster);
        }
        if new.is_none() {
            self.wake_for_room(&attempt.id.cluster, node_names(&attempt.placement));
        }
    }

    pub(super) fn set_census(&mut self, attempt: &mut Attempt, new: Census) {
        let old = std::mem::replace(&mut attempt.census, new);
        if old != new {
            let sum = &mut self.fleet.worker_mut(&attempt.id.cluster).census;
            *sum = Census {
                live: sum.live + new.live - old.live,
                fenced: sum.fenced + new.fenced - old.fenced,
                fenced_pods: sum.fenced_pods + new.fenced_pods - old.fenced_pods,
            };
            self.note_census(&attempt.id.cluster);
        }
    }

    fn replace_occupant(&mut self, old: Option<&Occupant>, new: Option<&Arc<Occupant>>) {
        self.shifted = true;
        if let Some(old) = old {
            self.occupants.remove(old);
        }
        if let Some(new) = new {
            self.occupants.insert(new);
        }
        let new = new.map(Arc::as_ref);
        let recharged = old.map(|old| &old.charge) != new.map(|new| &new.charge);
        if recharged || old.map(|old| old.tenure) != new.map(|new| new.tenure) {
            let freed = old.and_then(|old| self.quota.discharge(old));
            new.inspect(|new| self.quota.charge(new));
            self.gates.note_shift(freed.iter().chain(new.and_then(|new| self.quota.held_by(new))));
        }
        for (cluster, _) in old.iter().flat_map(|old| &old.place).filter(|_| !self.catalog.autoscaling.is_empty()) {
            if recharged || new.is_none_or(|new| new.placement_on(cluster).is_none()) {
                self.lines.wake(&Wake::Autoscaler(cluster.clone()));
            }
        }
        let tree = |occupant: &Occupant| self.quota.tree_of(&occupant.charge.cluster_queue);
        let is_hero =
            |one: &&Occupant| !one.charge.debits.is_empty() || self.quota.lease_of(&one.charge.cluster_queue).is_some();
        let hero = old.into_iter().chain(new).find(is_hero);
        self.reports.leases |= hero.is_some();
        let staying = new.filter(|new| !new.tenure.leaving);
        let is_exposed = |new: &&Occupant| {
            old.is_some_and(|old| {
                old.tenure.leaving || (old.priority, old.protection) != (new.priority, new.protection)
            })
        };
        if let Some(new) = staying.filter(|new| recharged || is_exposed(new)) {
            self.lines.regate(&new.charge.cluster_queue, |shape| shape.may_preempt && shape.priority >= new.priority);
        }
        let borrows = |new: &Occupant| {
            self.quota.held_by(new).is_some_and(|draw| {
                let view = self.quota.view(Horizon::Soon);
                self.quota.path(draw.queue).any(|member| view.borrows(member, draw.columns()))
            })
        };
        let borrower = staying.filter(|_| recharged).and_then(|new| Some((new, Wake::Borrowers(tree(new)?))));
        let wakes = [
            old.filter(|_| recharged).and_then(tree).map(Wake::Quota),
            hero.filter(|_| recharged).and_then(tree).map(Wake::Lease),
            staying.filter(is_exposed).and_then(tree).map(Wake::Victims),
            borrower.filter(|(new, wake)| self.lines.awaits(wake) && borrows(new)).map(|(_, wake)| wake),
        ];
        for wake in wakes.iter().flatten() {
            self.lines.wake(wake);
        }
    }

    fn holding_of(&self, entry: &Entry, occupant: Option<&Occupant>) -> Holding {
        let unfinished =
            entry.workload.as_ref().filter(|workload| !matches!(workload.status.stage, Stage::Finished(..)));
        let local_queue =
            unfinished.map(|workload| Key::new(entry.key.namespace.clone(), workload.outline.local_queue.clone()));
        let named =
            local_queue.as_ref().and_then(|key| self.catalog.local_queues.get(key)).map(|queue| &queue.cluster_queue);
        let standing = match entry.stage() {
            Some(Stage::Admitted(_)) if entry.reservation().is_some() => Standing::Admitted,
            _ if entry.reservation().is_some() => Standing::Reserved,
            _ if entry.seat.is_some() || entry.stake().is_some() || entry.aside.pending => Standing::Pending,
            _ => Standing::Uncounted,
        };
        let cluster_queue = occupant.map(|occupant| &occupant.charge.cluster_queue).or(named).cloned();
        let charge = occupant.filter(|occupant| !occupant.tenure.claimed).map(|occupant| occupant.charge.clone());
        Holding { local_queue, cluster_queue, standing, charge }
    }

    /// A workload is charged once: for its stake, or else for whatever of it may still run.
    fn occupant_of(&self, entry: &mut Entry) -> Option<Occupant> {
        let (stake, status) = (entry.stake(), entry.workload.as_ref().map(|workload| &workload.status));
        let running =
            stake.is_none().then(|| entry.attempts.iter().rev().find(|attempt| attempt.may_run(self.now))).flatten();
        let is_part = |attempt: &&Attempt| {
            stake.is_some_and(|held| attempt.serves(held)) || running.is_some_and(|last| attempt.is_beside(&last.id))
        };
        let parts = || entry.attempts.iter().filter(is_part);
        let (charge, tag) = match (stake, running, entry.occupant.as_ref()) {
            (Some(held), ..) => {
                let charge = entry.charge_while_probing(held).unwrap_or_else(|| entry.charge_under(held));
                (charge, tag_of(&entry.key, held.attempt))
            }
            (None, Some(attempt), last) => {
                // An Assignment does not say whose quota a hero has.
                let tag = tag_of(&entry.key, attempt.id.number);
                let known = last.filter(|last| last.tag == tag && !last.charge.debits.is_empty());
                (known.map_or(&attempt.charge, |last| &last.charge).clone(), tag)
            }
            (None, None, Some(last)) if entry.runs_here() && !last.tenure.claimed => (last.charge.clone(), last.tag),
            (None, None, _) => return None,
        };
        let policy = self.catalog.policy(&charge.cluster_queue);
        let (job, terms) = (entry.live_job(), stake.map(|held| held.terms).unwrap_or_default());
        let admitted_at = entry.admitted_at();
        let spent =
            policy.budget.filter(|budget| status.is_some_and(|status| status.preemptions >= budget.preemptions));
        let shield = policy.min_runtime.max(spent.map_or(Duration::ZERO, |budget| budget.shield));
        let shielded_until = admitted_at.unwrap_or(terms.at) + shield;

        let is_unwritable = entry.workload.as_ref().is_some_and(|workload| entry.unwritable == Some(workload.version));
        let is_probing = entry.probe().is_some();
        let is_stuck = entry.is_in_doubt() || entry.is_frozen() || is_unwritable || is_probing;
        let is_silent = parts().any(|part| self.holds_up(part));
        let evicted = entry.is_winding_down();
        let doomed = !is_silent && self.claims.doom(tag).is_some();
        let priority = entry.workload.as_ref().map_or(0, |workload| workload.priority);
        let interval = job.and_then(|job| job.checkpoint_interval);
        let saved_at = parts()
            .filter_map(|part| self.fleet.registered(&part.id.cluster)?.local_time(part.report()?.last_checkpoint?))
            .min();
        let grace = parts().next().map_or_else(|| entry.longest_grace(), |part| part.frozen.grace);
        let occupant = Occupant {
            entry: entry.id,
            name: entry.job_name(),
            tag,
            accelerators: charge
                .usage
                .iter()
                .filter(|(it, _)| is_accelerator(&it.resource))
                .map(|(_, many)| many)
                .sum(),
            charge,
            attempts: parts().map(|part| part.id.clone()).collect(),
            place: parts().map(|part| (part.id.cluster.clone(), part.nodes_to_gain())).collect(),
            tenure: Tenure { claimed: entry.is_claiming() && !is_probing, leaving: !is_stuck && (evicted || doomed) },
            stopping: doomed || matches!(entry.stage(), Some(Stage::Evicting(_))) || evicted && !entry.is_quiet(),
            evicted,
            priority,
            created: entry.created(),
            reserved_at: terms.at,
            protection: Protection {
                priority: terms.aged_to.map_or(priority, |aged| aged.max(priority)),
                shielded: !shield.is_zero() && self.now < shielded_until,
                nominal_only: policy.checkpoint_to_borrow && interval.is_none(),
                out_of_reach: is_stuck || is_silent,
            },
            unsaved_since: admitted_at.map(|at| saved_at.map_or(at, |saved| saved.max(at))),
            loses_at_most: interval.map_or(policy.max_lost_work, |interval| interval.min(policy.max_lost_work)),
            ends_by: entry.time_left().map(|left| admitted_at.unwrap_or(terms.at) + left + grace),
        };
        entry.wake(Some(shielded_until));
        Some(occupant)
    }

    fn post_starting(&mut self, entry: &Entry) {
        if !self.settings.pods_ready.is_some_and(|rules| rules.block_admission) {
            return;
        }
        let is_starting = |held: &Arc<Reservation>| {
            let Some(status) = entry.workload.as_ref().map(|workload| &workload.status) else { return false };
            let is_ready = matches!(status.readiness, Some((Readiness::Started | Readiness::Recovered, _)));
            // Readiness is not judged on a worker that is out of reach, so the wait would have no end.
            let is_watched =
                held.clusters().iter().all(|name| !matches!(self.fleet.health(name), None | Some(Health::Inactive(_))));
            entry.proposal.is_some() || is_watched && !is_ready && others_are_ready(&status.checks, held)
        };
        let is_placed = !entry.is_claiming() && !entry.attempts.iter().any(Attempt::awaits_nodes);
        let counts = entry.live_job().is_some() && is_placed && !entry.is_winding_down();
        if counts && entry.stake().is_some_and(is_starting) {
            self.starting.insert(entry.id);
        } else if self.starting.remove(&entry.id) && self.starting.is_empty() {
            self.lines.wake(&Wake::PodsReady);
            self.shifted = true;
        }
    }
}

impl Entry {
    /// Whether what it holds will be freed without anyone's doing.
    fn is_winding_down(&self) -> bool {
        let is_going =
            |workload: &crate::WorkloadRecord| workload.deleting || matches!(workload.status.stage, Stage::Evicting(_));
        self.stake().is_none()
            || self.workload.as_deref().is_some_and(is_going)
            || self.is_orphan()
            || self.live_job().is_some_and(|job| job.finish.is_some())
            || self.result().is_some()
    }

    /// How an attempt's nodes are booked, if they are.
    fn tenure_of(&self, attempt: &Attempt, occupant: Option<&Occupant>) -> Option<Tenure> {
        let serves = self.stake().is_some_and(|held| attempt.serves(held));
        if attempt.has_ended() || !serves && attempt.is_unstarted() {
            return None;
        }
        // Nobody can count on the nodes of a stop that has been given up on.
        let is_stuck = !attempt.is_unstarted() && !attempt.may_run(self.now);
        if is_stuck && attempt.is_stopping(self.now) {
            return Some(Tenure { claimed: false, leaving: true });
        }
        let tenure = occupant.filter(|_| !is_stuck).map(|occupant| occupant.tenure).unwrap_or_default();
        Some(Tenure { claimed: tenure.claimed || serves && self.is_claiming(), ..tenure })
    }
}
