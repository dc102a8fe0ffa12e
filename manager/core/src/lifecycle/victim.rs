//! A workload that a claim has named, or whose worker is drained: when it saves, when it goes, and what it is told.

use super::attempt::Attempt;
use super::entry::Entry;
use super::eviction::Exit;
use crate::preemption::{Doom, MOST_HEIRS, tag_of};
use crate::{AttemptReport, Cause, Core, Ground, Name, Progress, Readiness, Reservation, Stage, Told, Toll};

impl Core {
    pub(super) fn doom_of(&self, entry: &Entry) -> Option<Doom> {
        self.claims.doom(tag_of(&entry.key, entry.stake()?.attempt))
    }

    pub(super) fn drain_of(&self, entry: &Entry) -> Option<String> {
        let held = entry.permission()?;
        let has_finished = |cluster: &&Name| {
            entry.parts_of(held).any(|part| part.id.cluster == **cluster && part.progress() == Progress::Succeeded)
        };
        let mut clusters = held.clusters().iter().filter(|cluster| !has_finished(cluster));
        clusters.find_map(|cluster| self.catalog.drain_of(cluster, &held.target.as_ref()?.check))
    }

    /// Starts the clock on `checkpointWait`.
    pub(super) fn time_save(&self, entry: &mut Entry) {
        let running = entry.permission().filter(|_| matches!(entry.stage(), Some(Stage::Admitted(_)))).cloned();
        let (Some(held), doom) = (running, self.doom_of(entry)) else { return };
        let wait = self.catalog.policy(&held.charge.cluster_queue).checkpoint_wait;
        let is_drained = self.drain_of(entry).is_some();
        let readiness = entry.workload.as_ref().and_then(|workload| workload.status.readiness);
        let was_ready = readiness.is_some_and(|(readiness, _)| readiness != Readiness::WaitForStart);
        // A job whose pods have yet to start has nothing to save, and would never answer.
        let has_run = (entry.parts_of(&held).filter_map(Attempt::report))
            .any(|report| was_ready || report.pods.ready || report.last_checkpoint.is_some());
        // The time of a request is lost in a restart, and the claim's stands in, so that restarts do not prolong the wait.
        let claimed_at = doom.as_ref().map(|doom| doom.claimed_at);
        let is_due = has_run && (is_drained || doom.is_some_and(|doom| doom.armed));
        for at in 0..entry.attempts.len() {
            let Some(part) = Some(&mut entry.attempts[at]).filter(|attempt| attempt.serves(&held)) else { continue };
            let can_save =
                !wait.is_zero() && part.progress() == Progress::Accepted && self.fleet.is_active(&part.id.cluster);
            let was_asked = part.report().is_some_and(|report| report.told == Told::Checkpoint);
            let first = if was_asked { Some(claimed_at.unwrap_or(self.now)) } else { is_due.then_some(self.now) };
            part.asked_to_save_at =
                part.asked_to_save_at.or(first).filter(|_| can_save && (is_drained || claimed_at.is_some()));
            let ends = part.asked_to_save_at.map(|at| at + wait);
            entry.wake(ends);
        }
    }

    /// What to say of its last save. `None` while it cannot be stopped, or has time left to save.
    fn last_save(&self, entry: &Entry, held: &Reservation) -> Option<&'static str> {
        let wait = self.catalog.policy(&held.charge.cluster_queue).checkpoint_wait;
        let asked = || entry.parts_of(held).filter(|part| part.asked_to_save_at.is_some()).filter_map(Attempt::report);
        let has_saved = |report: &AttemptReport| report.saved && report.told == Told::Checkpoint;
        // Where one pod saves for a whole gang, the other parts have nothing to report.
        let saved = asked().any(has_saved) && asked().all(|report| has_saved(report) || !report.saves);
        match entry.parts_of(held).filter_map(|part| part.asked_to_save_at).min() {
            _ if entry.parts_of(held).any(|part| self.holds_up(part)) => None,
            Some(_) if saved => Some(". It had saved its state on request"),
            Some(at) if self.now < at + wait => None,
            Some(_) => Some(". It was asked to save its state, and had not when checkpointWait ended"),
            None => Some(""),
        }
    }

    /// Whether it could not be stopped now. A part that has ended needs no worker.
    pub(super) fn holds_up(&self, part: &Attempt) -> bool {
        self.is_silent(part) && !(part.part.is_some() && part.has_ended())
    }

    pub(super) fn drain_exit(&self, entry: &Entry, held: &Reservation) -> Option<Exit> {
        let (why, save) = (self.drain_of(entry)?, self.last_save(entry, held)?);
        Some(Exit::evict(Cause::WorkerDrained, why + save))
    }

    pub(super) fn preemption_exit(&self, entry: &Entry, held: &Reservation) -> Option<Exit> {
        let doom = self.doom_of(entry).filter(|doom| doom.armed)?;
        let save = self.last_save(entry, held)?;
        // A claim that has been preempted itself evicts on behalf of the one that took its place.
        let heirs = std::iter::successors(Some(doom.claimant), |tag| {
            self.claims.doom(*tag).filter(|doom| doom.armed).map(|doom| doom.claimant)
        });
        let claimant = self.occupants.tagged(heirs.take(MOST_HEIRS).last()?)?;
        let (name, queue, priority) = (&claimant.name, &claimant.charge.cluster_queue, claimant.priority);
        let own_queue = &held.charge.cluster_queue;
        let lease = self.quota.lease_of(queue).filter(|lease| queue != own_queue && !lease.exempts(own_queue));
        let ground = if lease.is_some() { Ground::QuotaLeased } else { doom.ground };
        let overstays = self.quota.draw_of(&held.charge).is_some_and(|draw| draw.overstays);
        let as_hero = lease.map(|lease| match lease.notice(&self.quota, own_queue) {
            Some(notice) => format!("a hero job. {notice}"),
            None => format!("a hero job under {}", lease.title()),
        });
        let why = match ground {
            Ground::InClusterQueue => "which comes first in their queue",
            Ground::InCohortReclamation if overstays => "which takes back quota that no QuotaLease lends this job now",
            Ground::InCohortReclamation => "which takes back quota that this job's queue had borrowed",
            Ground::InCohortFairSharing => "whose queue has a lower share of their cohort",
            Ground::InCohortReclaimWhileBorrowing => "which has a higher priority while both their queues borrow",
            // The review of its claim may not have seen the end of the lease yet.
            Ground::QuotaLeased => as_hero.as_ref()?,
        };
        let message = format!("preempted by {name} (ClusterQueue {queue}, priority {priority}), {why}{save}");
        let toll = lease.map(|lease| Toll {
            lease: lease.name.clone(),
            cluster_queue: own_queue.clone(),
            lost: entry.occupant.as_ref().map(|own| own.loss(self.now)).unwrap_or_default(),
        });
        Some(Exit::evict(Cause::Preempted(ground), message).taking(toll))
    }
}
