//! The steps in a workload's life that are counted, read from the difference between two stored versions of it.

use std::collections::HashMap;
use std::time::Duration;

use fleetq_core::{Cause, Core, Ground, Key, Name, PriorityClass, Reservation, Stage, Time, WorkloadRecord};

use crate::usage::gpus_of;

pub(crate) struct Milestone {
    pub(crate) cluster_queue: Name,
    /// Empty without a class.
    pub(crate) priority_class: Name,
    pub(crate) clusters: Vec<Name>,
    pub(crate) step: Step,
}

/// A wait counts from the workload's creation, or its last eviction.
pub(crate) enum Step {
    Reserved {
        waited: Duration,
    },
    Admitted {
        waited: Duration,
        for_checks: Duration,
    },
    /// It was admitted this long after it had claimed quota that others had borrowed.
    Reclaimed(Duration),
    /// It was admitted this long after its worker was last heard, or had stopped it.
    Moved(Duration),
    /// `lost` is its GPUs times how long it had not saved. One that had not started has none.
    Evicted {
        cause: Cause,
        lost: Option<Duration>,
        preempting_queue: Option<Name>,
    },
    Finished,
}

/// Since when workloads have waited for what their next admission ends.
#[derive(Default)]
pub(crate) struct Milestones(HashMap<Key, Awaited>);

#[derive(Default)]
struct Awaited {
    admission: Option<Time>,
    reclaim: Option<Time>,
    failover: Option<Time>,
}

pub(crate) fn priority_class(workload: &WorkloadRecord) -> Name {
    match &workload.outline.priority_class {
        Some(PriorityClass::Workload(name) | PriorityClass::Pod(name)) => name.clone(),
        None => Name::default(),
    }
}

pub(crate) fn is_move(cause: Cause) -> bool {
    matches!(cause, Cause::WorkerLost | Cause::Fenced | Cause::WorkerDrained)
}

impl Milestones {
    /// For a version that the core has yet to be told of. The first that is seen has no steps.
    pub(crate) fn passed(&mut self, core: &Core, key: &Key, new: &WorkloadRecord, now: Time) -> Vec<Milestone> {
        if let Stage::Claiming(claim) = &new.status.stage
            && claim.victims.iter().any(|victim| victim.ground == Ground::InCohortReclamation)
        {
            self.0.entry(key.clone()).or_default().reclaim.get_or_insert(claim.reservation.terms.at);
        }
        let Some(old) = core.workload(key).filter(|old| old.uid == new.uid) else { return Vec::new() };
        let mut passed = Vec::new();
        let mut pass = |held: &Reservation, step| {
            let (cluster_queue, clusters) = (held.charge.cluster_queue.clone(), held.clusters().to_vec());
            passed.push(Milestone { cluster_queue, priority_class: priority_class(new), clusters, step });
        };
        let (before, after) = (&old.status.stage, &new.status.stage);
        if let Some(awaited) = self.0.get_mut(key).filter(|_| matches!(after, Stage::Waiting(_))) {
            awaited.reclaim = None;
        }
        let was_running = matches!(before, Stage::Admitted(_));
        if let (Stage::Reserved(held) | Stage::Admitted(held), Stage::Evicting(_) | Stage::Waiting(_)) = (before, after)
            && let Some(cause) = new.status.eviction.as_ref().map(|eviction| eviction.cause)
        {
            let gpus: i64 = gpus_of(held, &old.status.reclaimable).values().sum();
            let lost = was_running.then(|| core.unsaved(key).saturating_mul(gpus.try_into().unwrap_or(u32::MAX)));
            pass(held, Step::Evicted { cause, lost, preempting_queue: core.preempting_queue(key) });
            if is_move(cause) {
                let heard = held.clusters().iter().filter_map(|cluster| core.last_heard(cluster)).min();
                self.0.entry(key.clone()).or_default().failover =
                    heard.filter(|_| cause == Cause::WorkerLost).or(Some(now));
            }
        }
        if let Stage::Reserved(held) | Stage::Admitted(held) | Stage::Finished(_, Some(held)) = after
            && !matches!(before, Stage::Finished(..) | Stage::Evicting(_) | Stage::Admitted(_))
        {
            let awaited = self.0.entry(key.clone()).or_default();
            if before.reservation().is_none() {
                // A reservation that a worker refuses ends no wait, and has cleared the eviction.
                let since = old.status.eviction.as_ref().map_or(old.created + old.status.ran, |eviction| eviction.at);
                let since = *awaited.admission.get_or_insert(since);
                pass(held, Step::Reserved { waited: now.since(since) });
            }
            if !matches!(after, Stage::Reserved(_)) {
                let Awaited { admission, reclaim, failover } = self.0.remove(key).unwrap_or_default();
                let waited = now.since(admission.unwrap_or(old.created));
                pass(held, Step::Admitted { waited, for_checks: now.since(held.terms.at) });
                let ended = [
                    reclaim.map(|since| Step::Reclaimed(now.since(since))),
                    failover.map(|since| Step::Moved(now.since(since))),
                ];
                ended.into_iter().flatten().for_each(|step| pass(held, step));
            }
        }
        if let (Stage::Finished(_, held), false) = (after, matches!(before, Stage::Finished(..))) {
            held.as_ref().or(before.reservation()).into_iter().for_each(|held| pass(held, Step::Finished));
            self.forget(key);
        }
        if !new.active {
            self.forget(key);
        }
        passed
    }

    pub(crate) fn forget(&mut self, key: &Key) {
        self.0.remove(key);
    }
}
