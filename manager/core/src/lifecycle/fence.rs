//! Attempts that are not known to have ended, and when they keep the next one from starting.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Attempt, Mandate, Presence, stop_margin};
use super::entry::{Entry, EntryId};
use crate::{AttemptId, Cause, Core, EarlierAttempt, Failover, Frozen, Key, Reservation, Stage, Status};

/// The clocks of a manager and a shim may differ in rate by one part in this many.
const DRIFT: u32 = 100;

/// A job that is deleted and submitted again is a new entry, and writes to the same storage. Both sets go by job name.
#[derive(Debug, Default)]
pub(crate) struct Namesakes {
    fenced: BTreeSet<(Key, EntryId)>,
    /// Those with a Fenced attempt that may run.
    running: BTreeSet<(Key, EntryId)>,
}

fn named<'a>(set: &'a BTreeSet<(Key, EntryId)>, name: &Key) -> impl Iterator<Item = EntryId> + use<'a> {
    set.range((name.clone(), EntryId::default())..=(name.clone(), EntryId::LAST)).map(|(_, id)| *id)
}

impl Frozen {
    /// How long after the last beat that it can have heard a shim has surely stopped a Fenced attempt.
    fn wait(self, pods: u32) -> Duration {
        let lapse = self.timeout.saturating_add(self.grace);
        lapse.saturating_add(lapse / DRIFT).saturating_add(stop_margin(pods))
    }
}

impl Attempt {
    pub(super) fn is_fenced(&self) -> bool {
        self.frozen.failover == Failover::Fenced
    }

    /// Whether none of its pods runs or will run, by its shim's word or because it has been waited out.
    pub(super) fn is_settled(&self) -> bool {
        !self.is_exposed && (self.is_unstarted() || self.has_ended() || self.is_waited_out)
    }
}

impl Core {
    /// The mode that its next attempt gets.
    pub(super) fn failover_of(&self, entry: &Entry) -> Failover {
        let Some(job) = entry.unfinished_job() else { return Failover::Requeue };
        let local = Key::new(entry.key.namespace.clone(), job.outline.local_queue.clone());
        let policy =
            self.catalog.policy(self.catalog.local_queues.get(&local).map_or("", |queue| &queue.cluster_queue));
        job.failover.filter(|mode| policy.allows(*mode)).unwrap_or(policy.failover)
    }

    /// Brings back the attempts that the stored status names as earlier ones, which no longer hold quota.
    pub(super) fn recall_earlier(&mut self, entry: &mut Entry) {
        let (Some(workload), Some(job)) = (&entry.workload, entry.owner().cloned()) else { return };
        for EarlierAttempt { cluster, number, frozen, pods } in workload.status.earlier.clone() {
            let id = AttemptId { cluster, job: job.clone(), number };
            let at = entry.attempts.iter().position(|attempt| attempt.id == id).unwrap_or_else(|| {
                self.add_attempt(entry, Attempt::new(id, Arc::default(), Arc::default(), frozen, Presence::Unknown))
            });
            let attempt = &mut entry.attempts[at];
            // It may show as on hold, with an earlier manager's order to run still on its way.
            (attempt.is_abandoned, attempt.mandate, attempt.crowd) = (true, Mandate::Run, attempt.crowd.max(pods));
        }
    }

    pub(super) fn time_fence(&self, entry: &mut Entry, attempt: &mut Attempt) {
        let Some(worker) = self.fleet.workers.get(&attempt.id.cluster) else { return };
        let held = entry.stored_stake().filter(|held| attempt.serves(held));
        let granted = held.map_or(0, |held| attempt.part.map_or(held.pods(), |part| part.pods));
        attempt.most_pods = attempt.most_pods.max(granted).max(attempt.pods());
        if held.is_some() && matches!(entry.stage(), Some(Stage::Evicting(_))) {
            attempt.mandate = Mandate::Run;
        }
        attempt.track_exposure(held.is_some(), matches!(entry.stage(), Some(Stage::Reserved(_))));

        let is_active = self.fleet.is_active(&attempt.id.cluster);
        // A shim stops what has lost its Assignment, but says so only for a while.
        let is_absent = is_active && matches!(attempt.presence, Presence::Deleted { ended: false, .. });
        attempt.absent_since = is_absent.then(|| attempt.absent_since.unwrap_or(self.now));
        let fences_itself = attempt.is_fenced() && !is_active && worker.silence.can_fence();
        let together = if fences_itself { worker.census.fenced_pods.try_into().unwrap_or(u32::MAX) } else { 0 };
        attempt.crowd = attempt.crowd.max(attempt.most_pods).max(together);
        let since = attempt.absent_since.or(fences_itself.then(|| self.fleet.last_answer(worker)));
        let ends = since.map(|since| since + attempt.frozen.wait(attempt.crowd));
        // Only an Assignment that is there to be seen can show that the wait was in vain.
        let stays = attempt.is_waited_out && !(is_active && matches!(attempt.presence, Presence::Seen(_)));
        attempt.is_waited_out = stays || ends.is_some_and(|at| at <= self.now);
        entry.wake(ends.filter(|_| !attempt.is_settled()));
    }

    /// Why no attempt may start but the one of this reservation.
    pub(super) fn fence(&self, entry: &Entry, except: Option<&Reservation>) -> Option<String> {
        let others = entry.attempts.iter().filter(|attempt| except.is_none_or(|held| !attempt.serves(held)));
        for attempt in others.filter(|attempt| !attempt.is_settled()) {
            let cluster = &attempt.id.cluster;
            if entry.is_fenced_by(attempt) {
                let until = self.end_of_fence(attempt);
                return Some(format!("it is Fenced, and an earlier attempt may still run on {cluster}; {until}"));
            }
            if entry.waits_for(attempt) && self.fleet.registered(cluster).is_some() && !self.fleet.is_active(cluster) {
                return Some(format!(
                    "its failover mode is Never, so it waits for {cluster}; delete this Workload to move it"
                ));
            }
        }
        let has_namesake = entry.failover == Failover::Fenced
            && named(&self.namesakes.running, &entry.job_name()).any(|other| other != entry.id);
        has_namesake.then(|| "it is Fenced, and an earlier job of its name may still run".to_owned())
    }

    pub(super) fn end_of_fence(&self, attempt: &Attempt) -> &'static str {
        let shim_was_silent = self.fleet.workers.get(&attempt.id.cluster).is_some_and(|worker| worker.silence.of_shim);
        if !attempt.is_fenced() {
            "that attempt was not Fenced, so only its worker can say that it has stopped; if that is gone for good, submit \
             the job again"
        } else if shim_was_silent {
            "the shim there is silent and stops nothing, so bring it back, or delete the MultiKueueCluster once you \
             know that no pod runs there"
        } else {
            "it waits until the shim there has reported the stop, or has surely stopped it"
        }
    }

    pub(super) fn post_namesake(&mut self, entry: &mut Entry) {
        let running = entry.attempts.iter().find(|attempt| attempt.is_fenced() && !attempt.is_settled());
        let new = match running {
            Some(attempt) => Some((Key::new(entry.key.namespace.clone(), attempt.id.job.name.clone()), true)),
            None => (entry.failover == Failover::Fenced).then(|| (entry.job_name(), false)),
        };
        if new == entry.namesake {
            return;
        }
        let Namesakes { fenced, running } = &mut self.namesakes;
        if let Some((name, _)) = std::mem::replace(&mut entry.namesake, new.clone()) {
            fenced.remove(&(name.clone(), entry.id));
            running.remove(&(name.clone(), entry.id));
            self.entries.dirty.extend(named(fenced, &name));
        }
        if let Some((name, runs)) = new {
            self.entries.dirty.extend(named(fenced, &name));
            running.extend(runs.then(|| (name.clone(), entry.id)));
            fenced.insert((name, entry.id));
        }
    }
}

impl Attempt {
    /// An earlier manager's order to run may still be on its way. So when the reservation is given up, the attempt is
    /// stopped like one that has been sent.
    fn track_exposure(&mut self, is_held: bool, is_reserved: bool) {
        let is_unsent = matches!(self.presence, Presence::Planned | Presence::Rejected { .. });
        if !is_unsent && (self.mandate != Mandate::Hold || self.has_ended()) {
            self.is_exposed = false;
        } else if is_held && is_reserved {
            self.is_exposed = self.is_fenced() && !self.is_ours;
        } else if !is_held && std::mem::take(&mut self.is_exposed) {
            self.mandate = Mandate::Run;
            if is_unsent {
                self.presence = Presence::Sent;
            }
        }
    }
}

impl Entry {
    /// Whether no other attempt may start before this one is settled.
    pub(super) fn is_fenced_by(&self, attempt: &Attempt) -> bool {
        let next = self.stake().and_then(|held| held.target.as_ref()).map(|target| target.frozen.failover);
        let is_fenced = attempt.is_fenced() || self.failover == Failover::Fenced || next == Some(Failover::Fenced);
        is_fenced && !attempt.is_settled()
    }

    pub(super) fn is_fenced_off(&self) -> bool {
        self.attempts.iter().any(|attempt| self.is_fenced_by(attempt))
    }

    /// Suspending and resuming is how the owner of a `Never` job moves it.
    fn waits_for(&self, attempt: &Attempt) -> bool {
        let Some(status) = self.workload.as_ref().map(|workload| &workload.status) else { return false };
        (attempt.frozen.failover, self.failover) == (Failover::Never, Failover::Never)
            && attempt.id.number == status.last_attempt
            && status.eviction.as_ref().is_none_or(|eviction| eviction.cause != Cause::JobSuspended)
    }

    /// What a status must remember of attempts that it gives no quota, since their workers may be out of reach after a
    /// restart.
    pub(super) fn earlier_under(&self, status: &Status) -> Vec<EarlierAttempt> {
        let held = status.stage.reservation();
        let is_over = matches!(status.stage, Stage::Finished(..));
        let is_left = |attempt: &Attempt| self.stored_stake().is_some_and(|stored| attempt.serves(stored));
        let is_earlier = |attempt: &&Attempt| {
            !attempt.is_settled()
                && held.is_none_or(|held| !attempt.serves(held))
                && if is_over { attempt.is_fenced() } else { is_left(attempt) || !attempt.may_run(self.now) }
        };
        let mut earlier: Vec<EarlierAttempt> = (self.attempts.iter().filter(is_earlier))
            .map(|Attempt { id, frozen, crowd, .. }| EarlierAttempt {
                cluster: id.cluster.clone(),
                number: id.number,
                frozen: *frozen,
                pods: *crowd,
            })
            .collect();
        earlier.sort_by_key(|attempt| (attempt.number, attempt.cluster.clone()));
        earlier
    }

    pub(super) fn remembers(&self, attempt: &Attempt) -> bool {
        let mut earlier = self.workload.iter().flat_map(|workload| &workload.status.earlier);
        earlier.any(|earlier| (&earlier.cluster, earlier.number) == (&attempt.id.cluster, attempt.id.number))
    }
}
