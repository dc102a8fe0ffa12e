//! When a workload loses its reservation. It keeps its quota until nothing of it can run.

use std::sync::Arc;

use super::attempt::{Attempt, Presence};
use super::candidacy::Drift;
use super::entry::Entry;
use super::workload::{Step, set_status};
use crate::fleet::Health;
use crate::text::{clipped, some_of};
use crate::time::doubling;
use crate::{Cause, Check, CheckState, Core, Eviction, Key, Progress, Reservation, Stage, Status, StopPolicy};
use crate::{Event, Name, PodCounts, Time, Toll, WaitKind, Why, WorkloadRecord};

/// Why a reservation is given up.
pub(super) struct Exit {
    /// `None` where nothing was started, so that it is no eviction.
    cause: Option<Cause>,
    message: String,
    /// A cluster to keep it off for a while, and whether the reason is a passing one.
    bar: Option<(Name, bool)>,
    toll: Option<Toll>,
    /// Whether the barred cluster's autoscaler has failed it.
    is_setback: bool,
}

impl Exit {
    pub(super) fn evict(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause: Some(cause), ..Self::cancel(message) }
    }

    pub(super) fn cancel(message: impl Into<String>) -> Self {
        Self { cause: None, message: message.into(), bar: None, toll: None, is_setback: false }
    }

    pub(super) fn barring(self, cluster: Option<&Name>, passing: bool) -> Self {
        Self { bar: cluster.map(|cluster| (cluster.clone(), passing)), ..self }
    }

    pub(super) fn setback(cluster: &Name, message: impl Into<String>) -> Self {
        Self { is_setback: true, ..Self::cancel(message).barring(Some(cluster), false) }
    }

    pub(super) fn taking(self, toll: Option<Toll>) -> Self {
        Self { toll, ..self }
    }

    pub(super) fn barred(&self) -> Option<&Name> {
        self.bar.as_ref().map(|(cluster, _)| cluster)
    }
}

impl Core {
    pub(super) fn give_up(&self, entry: &Entry, workload: &WorkloadRecord) -> Option<Step> {
        let stored = &workload.status;
        let (exit, held) = match &stored.stage {
            Stage::Evicting(_) if entry.is_quiet() => return Some(set_status(self.released(stored), None)),
            Stage::Waiting(_) => (checks_exit(workload)?, None),
            Stage::Reserved(held) | Stage::Admitted(held) => (self.exit(entry, workload, held)?, Some(held)),
            Stage::Claiming(claim) => (self.claim_exit(entry, claim)?, Some(&claim.reservation)),
            Stage::Evicting(_) | Stage::Finished(..) => return None,
        };
        let (status, event) = self.leave(entry, stored, held, &exit, entry.is_quiet());
        Some(set_status(status, event))
    }

    /// The status with the bar that an exit asks for, what to announce of it, and its full message.
    pub(super) fn heed(
        &self,
        entry: &Entry,
        stored: &Status,
        held: Option<&Arc<Reservation>>,
        exit: &Exit,
    ) -> (Status, Option<Event>, Name) {
        let located = exit.barred().map(|cluster| format!("{cluster}: {}", exit.message));
        let message = clipped(located.as_ref().unwrap_or(&exit.message), 2000);
        let mut status = stored.clone();
        let mut is_news = exit.cause.is_some();
        if let Some((cluster, passing)) = &exit.bar {
            let attempt = held.and_then(|held| entry.parts_of(held).find(|part| part.id.cluster == *cluster));
            let lessons = attempt.map(Attempt::lessons).unwrap_or_default();
            is_news |= self.raise_bar(&mut status.bars, cluster, *passing, &exit.message, lessons) && !passing;
            if let Some(bar) = status.bars.last_mut().filter(|_| exit.is_setback) {
                self.set_back(bar);
                is_news = true;
            }
        }
        let reason = match exit.cause {
            Some(Cause::Preempted(_)) => "Preempted",
            Some(_) => "Evicted",
            None if exit.is_setback => "ProvisioningFailed",
            None => "Refused",
        };
        let event = || Event { toll: exit.toll.clone().map(Box::new), ..entry.warning(reason, &message) };
        (status, is_news.then(event), message)
    }

    /// Unless it `releases` its quota at once, the workload keeps that until nothing of it can run.
    pub(super) fn leave(
        &self,
        entry: &Entry,
        stored: &Status,
        held: Option<&Arc<Reservation>>,
        exit: &Exit,
        releases: bool,
    ) -> (Status, Option<Event>) {
        let (mut status, event, message) = self.heed(entry, stored, held, exit);
        if entry.claim().is_some() {
            return (Status { stage: not_now(&message), ..status }, event);
        }
        let retry_at =
            |check: &Check| Some(check.since + check.requeue_after.filter(|_| check.state == CheckState::Retry)?);
        status.requeue_at = stored.checks.iter().filter_map(retry_at).chain(stored.requeue_at).max();
        for check in &mut status.checks {
            reset(check, self.now);
        }
        self.close_run(&mut status, entry.admitted_at(), exit.cause);
        let stopping = held.filter(|_| !releases);
        let requeued = matches!(exit.cause, Some(Cause::Preempted(_) | Cause::WorkerLost));
        status.eviction = (exit.cause.or(stopping.map(|_| Cause::AdmissionCheck))).map(|cause| Eviction {
            cause,
            message: message.clone(),
            at: self.now,
            requeued,
        });
        let status = match stopping {
            Some(held) => Status { stage: Stage::Evicting(held.clone()), ..status },
            None => Status { stage: not_now(&message), reclaimable: PodCounts::new(), ..status },
        };
        (status, event)
    }

    /// Enters the end of a run in the counts that outlast it.
    fn close_run(&self, status: &mut Status, admitted_at: Option<Time>, cause: Option<Cause>) {
        status.ran = status.ran.saturating_add(admitted_at.map(|at| self.now.since(at)).unwrap_or_default());
        (status.admitted_at, status.readiness) = (None, None);
        match (cause, self.settings.pods_ready) {
            (Some(Cause::Preempted(_)), _) => {
                status.preemptions = status.preemptions.saturating_add(admitted_at.is_some().into());
            }
            (Some(Cause::PodsReadyTimeout), Some(rules)) => {
                status.requeues = status.requeues.saturating_add(1);
                status.requeue_at =
                    Some(self.now + doubling(rules.first_backoff, rules.longest_backoff, status.requeues));
            }
            // Whoever activates it again means it to have a fresh start.
            (Some(Cause::TimeLimit), _) => (status.ran, status.requeues, status.requeue_at) = Default::default(),
            (Some(Cause::Deactivated | Cause::RequeueLimit | Cause::CheckRejected | Cause::Idle), _) => {
                (status.requeues, status.requeue_at) = Default::default();
            }
            _ => {}
        }
    }

    pub(super) fn released(&self, stored: &Status) -> Status {
        let message = stored.eviction.as_ref().map_or("it was evicted", |eviction| &eviction.message);
        let mut status = Status { stage: not_now(message), reclaimable: PodCounts::new(), ..stored.clone() };
        // A controller may have answered for the old reservation since the eviction.
        for check in status.checks.iter_mut().filter(|check| check.state == CheckState::Ready) {
            reset(check, self.now);
        }
        status
    }

    fn exit(&self, entry: &Entry, workload: &WorkloadRecord, held: &Reservation) -> Option<Exit> {
        if let Some(exit) = checks_exit(workload) {
            return Some(exit);
        }
        if !workload.active {
            return self.deactivation(entry).or(Some(Exit::evict(Cause::Deactivated, "the Workload was deactivated")));
        }
        if entry.is_paused() {
            return Some(Exit::evict(
                Cause::JobSuspended,
                "the job was suspended; set spec.suspend to false to queue it again",
            ));
        }
        if entry.drift() == Drift::Shape {
            return Some(Exit::evict(
                Cause::JobEdited,
                "the job's queue, size or pod template was edited, so it is queued again",
            ));
        }
        let is_reserved = matches!(workload.status.stage, Stage::Reserved(_));
        let unstarted = is_reserved && entry.parts_of(held).all(Attempt::is_unstarted);
        let is_starting = unstarted || is_reserved && entry.parts_of(held).any(Attempt::is_unstarted);
        let name = &held.charge.cluster_queue;
        let local = Key::new(entry.key.namespace.clone(), workload.outline.local_queue.clone());
        let stops = [
            (self.queues.get(name).map(|queue| queue.record.stop), Cause::ClusterQueueStopped, "ClusterQueue", name),
            (
                self.catalog.local_queues.get(&local).map(|queue| queue.stop),
                Cause::LocalQueueStopped,
                "LocalQueue",
                &local.name,
            ),
        ];
        for (stop, cause, kind, name) in stops {
            match stop {
                Some(StopPolicy::Hold | StopPolicy::HoldAndDrain) if unstarted => {
                    return Some(Exit::cancel(format!("{kind} {name} is stopped")));
                }
                Some(StopPolicy::HoldAndDrain) => {
                    return Some(Exit::evict(cause, format!("{kind} {name} is being drained")));
                }
                _ => {}
            }
        }
        (self.parts_exit(entry, held))
            .or_else(|| entry.gang_exit(held))
            .or_else(|| is_starting.then(|| self.route_exit(held)).flatten())
            .or_else(|| unstarted.then(|| self.lease_exit(held)).flatten())
            .or_else(|| unstarted.then(|| self.fence(entry, Some(held))).flatten().map(Exit::cancel))
            .or_else(|| entry.void_for(held.attempt))
            .or_else(|| self.overdraft_exit(entry, held))
            .or_else(|| self.preemption_exit(entry, held))
            .or_else(|| self.drain_exit(entry, held))
            .or_else(|| self.readiness_exit(entry))
    }

    /// A reservation that has not been dispatched is only good while its queue still leads to its worker.
    pub(super) fn route_exit(&self, held: &Reservation) -> Option<Exit> {
        let name = &held.charge.cluster_queue;
        let Some(queue) = self.queues.get(name) else {
            return Some(Exit::cancel(format!("ClusterQueue {name} was deleted")));
        };
        let leads_there = match (&queue.dispatch, &held.target) {
            (Some(dispatch), Some(target)) => {
                dispatch.check == target.check && target.clusters.iter().all(|name| dispatch.clusters.contains(name))
            }
            (dispatch, target) => dispatch.is_none() && target.is_none(),
        };
        if let Some(cluster) = held.clusters().iter().find(|cluster| self.catalog.is_held(cluster)) {
            return Some(Exit::cancel(format!("{cluster} takes no new jobs")));
        }
        if !leads_there {
            return Some(Exit::cancel(format!("ClusterQueue {name} sends its jobs elsewhere now")));
        }
        // A request may have stood in a cloud's line for hours, so it outlasts a silence as a running job does.
        let is_awaited =
            |cluster: &Name| held.provisions() && self.fleet.registered(cluster).is_some_and(|it| !it.silence.is_lost);
        let is_down = |cluster: &&Name| {
            !matches!(self.fleet.health(cluster), Some(Health::Active | Health::Connecting)) && !is_awaited(cluster)
        };
        held.clusters().iter().find(is_down).map(|cluster| Exit::cancel(format!("{cluster} is not active")))
    }

    pub(super) fn lease_exit(&self, held: &Reservation) -> Option<Exit> {
        let overstays = !held.charge.debits.is_empty() && self.quota.draw_of(&held.charge)?.overstays;
        overstays.then(|| Exit::cancel("its QuotaLease has ended, or has lost a donor"))
    }

    /// What ends one part ends them all.
    pub(super) fn parts_exit(&self, entry: &Entry, held: &Reservation) -> Option<Exit> {
        let unfinished = |part: &&Attempt| part.part.is_none() || part.progress() != Progress::Succeeded;
        entry
            .parts_of(held)
            .filter(unfinished)
            .find_map(|part| self.request_exit(part).or_else(|| self.attempt_exit(part)))
    }

    fn attempt_exit(&self, attempt: &Attempt) -> Option<Exit> {
        let there = Some(&attempt.id.cluster);
        let lost = |message: &str| {
            let cause = Some(Cause::AdmissionCheck).filter(|_| !attempt.is_unstarted());
            Some(Exit { cause, ..Exit::cancel(message).barring(there, false) })
        };
        match (&attempt.presence, attempt.progress(), attempt.report()) {
            (Presence::Rejected { passing, message }, ..) => Some(Exit::cancel(&**message).barring(there, *passing)),
            // Each new try would buy nodes again.
            (_, Progress::Refused { passing: false }, Some(report)) if attempt.was_provided() => {
                Some(Exit::setback(&attempt.id.cluster, &*report.message))
            }
            (_, Progress::Refused { passing }, Some(report)) => {
                Some(Exit::cancel(&*report.message).barring(there, passing))
            }
            (_, Progress::Stopped, Some(report)) => lost(&format!("it was stopped there: {}", report.message)),
            (_, Progress::Fenced, _) => {
                let cluster = &attempt.id.cluster;
                let message = format!("it is Fenced, and {cluster} stopped it, not having heard the manager in time");
                Some(Exit::evict(Cause::Fenced, message))
            }
            // A restart may have come between a claim and its Assignment, which says nothing against the cluster.
            (Presence::Deleted { .. }, ..) if attempt.is_unstarted() => Some(Exit::cancel("its Assignment is missing")),
            (Presence::Deleted { .. }, ..) => lost("its Assignment was deleted"),
            (_, Progress::Accepted, _) if attempt.is_stranded => {
                let failed = some_of(&attempt.lessons().failed_nodes);
                let message = format!("its pods cannot run on {failed}, and no spare node is left to it");
                Some(Exit::evict(Cause::NodeFailures, message).barring(there, true))
            }
            (_, Progress::Pending | Progress::Held, _) if attempt.answer_by.is_some_and(|at| at <= self.now) => {
                lost("it was never accepted there")
            }
            _ => None,
        }
    }
}

fn not_now(message: &str) -> Stage {
    Stage::Waiting(Some(Why { kind: WaitKind::Pending, message: format!("Not now: {message}").into() }))
}

/// What other controllers' checks ask for. A rejection deactivates the workload first.
fn checks_exit(workload: &WorkloadRecord) -> Option<Exit> {
    let said = |state| workload.status.checks.iter().find(|check| check.state == state);
    if let Some(check) = said(CheckState::Rejected) {
        return Some(Exit::evict(
            Cause::CheckRejected,
            format!("AdmissionCheck {} rejected it: {}", check.name, check.message),
        ));
    }
    let check = said(CheckState::Retry)?;
    Some(Exit::evict(
        Cause::AdmissionCheck,
        format!("AdmissionCheck {} asked for a retry: {}", check.name, check.message),
    ))
}

fn reset(check: &mut Check, now: Time) {
    if check.state != CheckState::Pending {
        check.retries = check.retries.saturating_add(u32::from(check.state == CheckState::Retry));
        check.message = format!("It was {:?} for an earlier reservation", check.state).into();
        (check.state, check.since, check.requeue_after) = (CheckState::Pending, now, None);
        check.additions.clear();
    }
}
