//! Keeps a workload's attempts in step with its reservation and with what their workers show.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Attempt, Mandate, Presence};
use super::entry::{Entry, EntryId};
use super::workload::others_are_ready;
use crate::fleet::{Census, Link};
use crate::{AttemptId, Check, Core, Name, Outcome, Progress, Reservation, Stage, Time};

const WATCH_PATIENCE: Duration = Duration::from_secs(30);

impl Core {
    pub(super) fn add_attempt(&mut self, entry: &mut Entry, attempt: Attempt) -> usize {
        let worker = self.fleet.worker_mut(&attempt.id.cluster);
        worker.entries.insert(entry.id);
        // One whose MultiKueueCluster is gone sends no news that would start its clock.
        if worker.labels.is_none() && worker.review_at.is_none() {
            self.review_worker(&attempt.id.cluster);
        }
        entry.attempts.push(attempt);
        entry.attempts.len() - 1
    }

    /// The grace period of a workload's pods on a worker.
    pub(super) fn grace_in(&self, queue: &str, entry: &Entry) -> Duration {
        entry.longest_grace().min(self.catalog.policy(queue).max_grace)
    }

    /// Makes the attempts agree with the stored reservation, which after a restart is all there is to go by.
    pub(super) fn track_attempts(&mut self, entry: &mut Entry) {
        self.recall_earlier(entry);
        let held = entry.stored_stake().cloned();
        if let Some(held) = &held {
            self.recall_parts(entry, held);
        }
        let mut attempts = std::mem::take(&mut entry.attempts);
        for attempt in &mut attempts {
            let reserved =
                held.as_ref().filter(|held| attempt.serves(held) && matches!(entry.stage(), Some(Stage::Reserved(_))));
            if attempt.presence == Presence::Unknown && self.is_listed(&attempt.id.cluster) {
                match reserved {
                    Some(held) => attempt.presence = presence_after(self.book_again(entry, attempt, held)),
                    None => attempt.mark_deleted(false),
                }
            }
            if let Some(held) = reserved.filter(|held| entry.must_heed_checks(attempt, held)) {
                attempt.heeds_checks = true;
                let booked = self.book_again(entry, attempt, held);
                if attempt.presence == Presence::Planned {
                    attempt.presence = presence_after(booked);
                } else if let Err(obstacle) = booked {
                    entry.void = Some((held.attempt, format!("{}: {obstacle}", attempt.id.cluster).into()));
                }
            }
            if let Some(held) = held.as_ref().filter(|held| attempt.serves(held)) {
                self.replace_failed_nodes(entry, attempt, held);
            }
            self.time_fence(entry, attempt);
            let worker = self.fleet.worker_mut(&attempt.id.cluster);
            (attempt.is_lost, attempt.is_cut_off) = (worker.silence.is_lost, worker.is_out_of_reach());
            // One that may be running on a worker that is out of reach is left only for another place.
            let starting = attempt.is_unanswered()
                && (attempt.is_unstarted() || !worker.is_out_of_reach())
                && (matches!(entry.stage(), Some(Stage::Reserved(_) | Stage::Claiming(_))) || entry.probe().is_some());
            attempt.answer_by =
                starting.then(|| attempt.answer_by.unwrap_or(self.now + self.settings.worker_lost_timeout));
            entry.wake(attempt.answer_by);
            entry.wake(attempt.await_sight(self.now));
        }
        entry.attempts = attempts;
    }

    fn recall_parts(&mut self, entry: &mut Entry, held: &Reservation) {
        let Some(target) = &held.target else { return };
        for cluster in &target.clusters {
            let is_known = entry.parts_of(held).any(|part| part.id.cluster == *cluster);
            let Some(job) = entry.owner().filter(|_| !is_known) else { continue };
            let id = AttemptId { cluster: cluster.clone(), job: job.clone(), number: held.attempt };
            let mut attempt = Attempt::new(id, held.charge.clone(), Arc::default(), target.frozen, Presence::Unknown);
            attempt.part = held.part_on(cluster);
            if entry.claim().is_some() {
                attempt.mandate = Mandate::Hold;
            }
            self.add_attempt(entry, attempt);
        }
    }

    /// Whether its worker is neither active nor lost yet.
    pub(super) fn is_silent(&self, attempt: &Attempt) -> bool {
        !self.fleet.is_active(&attempt.id.cluster) && !attempt.is_lost
    }

    pub(super) fn is_listed(&self, cluster: &str) -> bool {
        self.fleet.registered(cluster).is_some_and(|worker| worker.link == Link::Listed)
    }

    pub(super) fn relay_troubles(&mut self, entry: &mut Entry, at: usize) {
        let attempt = &entry.attempts[at];
        let troubles = attempt.report().filter(|_| entry.wants(attempt)).map_or(&[][..], |report| &report.troubles);
        let new: Vec<(Name, Name)> =
            troubles.iter().filter(|(reason, _)| !attempt.troubles_told.contains(reason)).cloned().collect();
        for (reason, message) in new {
            self.announce(entry.warning(&reason, &format!("On {}: {message}", entry.attempts[at].id.cluster)));
            entry.attempts[at].troubles_told.push(reason);
        }
    }

    /// Drops the attempts of which nothing is left on their workers, or of which nothing more can be learnt.
    pub(super) fn sweep_attempts(&mut self, entry: &mut Entry) {
        let is_over = |core: &Self, entry: &Entry, attempt: &Attempt| {
            let left = !matches!(attempt.presence, Presence::Seen(_) | Presence::Sent);
            let proposed = entry.proposal.as_ref().is_some_and(|proposal| attempt.serves(&proposal.reservation));
            let out_of_reach = core.fleet.registered(&attempt.id.cluster).is_none();
            (left || out_of_reach)
                && !attempt.may_run(core.now)
                && !proposed
                && !entry.still_needs(attempt)
                && !attempt.slot.is_busy()
        };
        while let Some(at) = entry.attempts.iter().position(|attempt| is_over(self, entry, attempt)) {
            let mut attempt = entry.attempts.remove(at);
            self.set_booking(&mut attempt, None);
            self.set_census(&mut attempt, Census::default());
            let cluster = &attempt.id.cluster;
            if entry.attempts.iter().all(|other| other.id.cluster != *cluster) {
                self.fleet.worker_mut(cluster).entries.remove(&entry.id);
                self.fleet.forget_if_unused(cluster);
            }
        }
    }

    /// What was seen on a worker through a connection that is gone says nothing of what the next one will show.
    pub(crate) fn distrust_attempts(&mut self, id: EntryId, cluster: &Name, forget_seen: bool) {
        let Some(mut entry) = self.entries.take(id) else { return };
        for attempt in entry.attempts.iter_mut().filter(|attempt| attempt.id.cluster == *cluster) {
            attempt.granted = None;
            attempt.slot.object_changed();
            if forget_seen && let Presence::Seen(last) = &attempt.presence {
                let ended = last.progress.is_final();
                attempt.presence =
                    if ended { Presence::Deleted { last: last.clone(), ended } } else { Presence::Unknown };
            }
        }
        self.entries.dirty.insert(id);
        self.entries.put(entry);
    }
}

fn presence_after(booking: Result<(), String>) -> Presence {
    booking
        .map_or_else(|obstacle| Presence::Rejected { passing: true, message: obstacle.into() }, |()| Presence::Planned)
}

impl Entry {
    pub(super) fn checks(&self) -> &[Check] {
        self.workload.as_ref().map_or(&[], |workload| &workload.status.checks)
    }

    fn must_heed_checks(&self, attempt: &Attempt, held: &Reservation) -> bool {
        attempt.is_unstarted()
            && !attempt.has_ended()
            && attempt.presence != Presence::Unknown
            && !attempt.heeds_checks
            && others_are_ready(self.checks(), held)
            && self.checks().iter().any(|check| !check.additions.is_empty())
    }

    /// An attempt's end must stay readable until the job and the Workload both show it, and a fence until it falls.
    pub(super) fn still_needs(&self, attempt: &Attempt) -> bool {
        let decides = self.unfinished_job().is_some()
            && self.result().is_some_and(|(decisive, _)| attempt.is_beside(&decisive.id));
        decides
            || self.awaits_adoption()
            || self.stored_stake().is_some_and(|held| attempt.serves(held))
            || self.moves_to(attempt).is_some()
            || self.remembers(attempt)
            || self.is_fenced_by(attempt)
    }
}

impl Attempt {
    /// A watch that lists again never shows what was created and deleted meanwhile, so the create is repeated in time.
    fn await_sight(&mut self, now: Time) -> Option<Time> {
        let is_unseen = self.presence == Presence::Sent && self.granted.is_some();
        self.shown_by = is_unseen.then(|| self.shown_by.unwrap_or(now + WATCH_PATIENCE));
        if self.shown_by.take_if(|at| *at <= now).is_some() {
            self.granted = None;
        }
        self.shown_by
    }

    /// Whether the shim has yet to judge what it was last told.
    fn is_unanswered(&self) -> bool {
        let is_stale = self.progress() == Progress::Held && self.mandate == Mandate::Run;
        self.presence != Presence::Planned && (self.progress() == Progress::Pending || is_stale)
    }

    /// What the job and the Workload say of its end.
    pub(super) fn verdict(&self, outcome: Outcome) -> String {
        let cluster = &self.id.cluster;
        match (self.report().filter(|_| outcome != Outcome::Succeeded), self.part) {
            (Some(report), _) => format!("On {cluster}: {}", report.message),
            (None, Some(part)) => format!("All {} parts of the job succeeded", part.parts),
            (None, None) => format!("The job succeeded on {cluster}"),
        }
    }
}
