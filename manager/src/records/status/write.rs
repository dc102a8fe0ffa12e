//! From a life cycle to a Workload's status. What other controllers keep there stays.

use fleetq_core::{Cause, Check, CheckState, Eviction, Grant, PodSet, Readiness, Reservation, Stage, Status, Time};
use fleetq_core::{Target, WaitKind, Why};
use fleetq_crds::Quantity;
use fleetq_crds::kueue::{Admission, AdmissionCheckState, PodSetAssignment, PodSetRequest, RequeueState, Workload};
use fleetq_crds::kueue::{ReclaimablePod, WorkloadSchedulingStatsEviction, WorkloadStatus};

use super::dispatch::{self, Dispatch};
use super::{ADMITTED, EVICTED, FINISHED, PODS_READY, PREEMPTED, QUOTA_RESERVED, REQUEUED};
use super::{CHECK_STATES, GROUNDS, OUTCOMES, READY, UNREADY, WAITS};
use super::{eviction_reason, eviction_words, history, read, to_api};
use crate::records::{Stamp, api_time, set_condition, topology};

pub(crate) fn written(workload: &Workload, new: &Status, pod_sets: &[PodSet], now: Time) -> WorkloadStatus {
    let (old, unreadable) = read(workload);
    let stamp = Stamp { at: now, generation: workload.metadata.generation };
    let mut draft = Draft { status: workload.status.clone().unwrap_or_default(), stamp };
    match &new.stage {
        Stage::Waiting(why) => draft.wait(why.as_ref(), pod_sets),
        Stage::Claiming(claim) => {
            draft.wait(Some(&Why { kind: WaitKind::Pending, message: claim.message.clone() }), pod_sets);
        }
        Stage::Reserved(held) => draft.reserve(held, &new.checks),
        Stage::Admitted(held) | Stage::Finished(_, Some(held)) => draft.admit(held),
        Stage::Evicting(_) => draft.leave_cluster(),
        Stage::Finished(_, None) => {}
    }
    if let Stage::Finished(finish, _) = &new.stage {
        draft.set(FINISHED, true, to_api(&OUTCOMES, &finish.outcome), &finish.message);
    }
    if old.eviction != new.eviction {
        draft.evict(&old, new.eviction.as_ref());
    }
    if old.readiness != new.readiness {
        draft.show_readiness(new.readiness);
    }
    draft.keep_counts(new);
    draft.status.admission_checks = new.checks.iter().map(|new| check(new, &draft.status.admission_checks)).collect();
    let mut dispatch = Dispatch::of(new);
    dispatch.history = history::continued(history(workload), &old, new, now);
    // What Kueue admitted has no attempt, and may have state of ours all the same.
    if new.last_attempt > 0 || !unreadable && (!dispatch.is_empty() || draft.has(dispatch::CONDITION)) {
        draft.set(dispatch::CONDITION, true, "Recorded", &dispatch.into_text());
    }
    draft.status
}

struct Draft {
    status: WorkloadStatus,
    stamp: Stamp,
}

impl Draft {
    fn set(&mut self, type_: &str, holds: bool, reason: &str, message: &str) {
        set_condition(&mut self.status.conditions, self.stamp.condition(type_, holds, reason, message));
    }

    /// For a condition whose time counts, and so is new even if its status is not.
    fn set_since(&mut self, at: Time, type_: &str, holds: bool, reason: &str, message: &str) {
        self.remove(type_);
        self.status.conditions.push(Stamp { at, ..self.stamp }.condition(type_, holds, reason, message));
    }

    fn remove(&mut self, type_: &str) {
        self.status.conditions.retain(|condition| condition.type_ != type_);
    }

    fn has(&self, type_: &str) -> bool {
        self.status.conditions.iter().any(|condition| condition.type_ == type_)
    }

    fn wait(&mut self, why: Option<&Why>, pod_sets: &[PodSet]) {
        self.status.admission = None;
        self.leave_cluster();
        let (reason, message) = why.map_or(("Pending", ""), |why| (to_api(&WAITS, &why.kind), &why.message));
        self.set(QUOTA_RESERVED, false, reason, message);
        if self.has(ADMITTED) {
            self.set(ADMITTED, false, "NoReservation", "It holds no quota");
        }
        self.status.resource_requests = pod_sets.iter().map(request).collect();
    }

    fn leave_cluster(&mut self) {
        self.status.cluster_name = None;
        self.status.nominated_cluster_names.clear();
    }

    fn hold_quota(&mut self, held: &Reservation) {
        let queue = &held.charge.cluster_queue;
        let admission = || Admission {
            cluster_queue: Some(queue.to_string()),
            pod_set_assignments: held.pod_sets.iter().map(assignment).collect(),
        };
        if !self.status.conditions.iter().any(|old| old.type_ == QUOTA_RESERVED && old.status == "True") {
            self.status.admission = Some(admission());
        }
        // It is the one part of an admission that may change, when nodes are replaced.
        let stored = self.status.admission.iter_mut().flat_map(|admission| &mut admission.pod_set_assignments);
        for (stored, grant) in stored.zip(&held.pod_sets) {
            stored.topology_assignment = grant.topology.as_deref().map(topology::write_assignment);
        }
        self.status.resource_requests.clear();
        self.set(QUOTA_RESERVED, true, QUOTA_RESERVED, &format!("Quota is reserved in ClusterQueue {queue}"));
    }

    fn reserve(&mut self, held: &Reservation, checks: &[Check]) {
        self.hold_quota(held);
        self.status.nominated_cluster_names = held.clusters().iter().map(ToString::to_string).collect();
        if let Some(target) = held.target.as_ref().filter(|target| target.provisions) {
            let message = format!(
                "No cluster has room, so it waits for the autoscaler of {} to add nodes, once any other check is Ready",
                target.place()
            );
            return self.set(ADMITTED, false, "UnsatisfiedChecks", &message);
        }
        // Dispatch alone takes a moment, and is not worth a larger write.
        if self.has(ADMITTED) || checks.len() > usize::from(held.target.is_some()) {
            self.set(ADMITTED, false, "UnsatisfiedChecks", "Not every check in status.admissionChecks is Ready");
        }
    }

    fn admit(&mut self, held: &Reservation) {
        self.hold_quota(held);
        self.leave_cluster();
        // Kueue's API has room for one cluster, and allows no nominations beside it.
        self.status.cluster_name = held.clusters().first().map(ToString::to_string);
        let place = held.target.as_ref().map_or("this cluster".to_owned(), Target::place);
        self.set(ADMITTED, true, ADMITTED, &format!("It was admitted to run on {place}"));
    }

    fn show_readiness(&mut self, readiness: Option<(Readiness, Time)>) {
        let Some((readiness, since)) = readiness else { return self.remove(PODS_READY) };
        let (ready, message) = match readiness {
            Readiness::WaitForStart => (false, "Not all of its pods have become ready"),
            Readiness::WaitForRecovery => (false, "Some of its pods are no longer ready"),
            Readiness::Started | Readiness::Recovered => (true, "All of its pods are ready or have succeeded"),
        };
        self.set_since(since, PODS_READY, ready, to_api(if ready { &READY } else { &UNREADY }, &readiness), message);
    }

    fn keep_counts(&mut self, new: &Status) {
        let requeue =
            RequeueState { count: unless_zero(new.requeues.into()), requeue_at: new.requeue_at.map(api_time) };
        self.status.requeue_state = Some(requeue).filter(|state| *state != RequeueState::default());
        self.status.accumulated_past_execution_time_seconds = unless_zero(new.ran.as_secs());
        let spare = new.reclaimable.iter().filter_map(|(name, pods)| {
            Some(ReclaimablePod { name: name.to_string(), count: unless_zero((*pods).into())? })
        });
        self.status.reclaimable_pods = spare.collect();
    }

    fn evict(&mut self, before: &Status, new: Option<&Eviction>) {
        let old = before.eviction.as_ref();
        let Some(new) = new else {
            self.set(EVICTED, false, QUOTA_RESERVED, "It holds quota again");
            if self.has(PREEMPTED) {
                self.set(PREEMPTED, false, QUOTA_RESERVED, "It holds quota again");
            }
            return old.into_iter().for_each(|old| self.requeue(old.cause));
        };
        let reason = eviction_reason(new.cause);
        self.set_since(new.at, EVICTED, true, reason, &new.message);
        if let Cause::Preempted(ground) = new.cause {
            self.set_since(new.at, PREEMPTED, true, to_api(&GROUNDS, &ground), &new.message);
        }
        if old.is_none_or(|old| (old.cause, old.at.unix_seconds()) != (new.cause, new.at.unix_seconds())) {
            self.count_eviction(new.cause, before.readiness.map(|(readiness, _)| readiness));
        }
        if new.requeued {
            self.requeue(new.cause);
        } else {
            self.set(REQUEUED, false, reason, &new.message);
        }
    }

    fn requeue(&mut self, cause: Cause) {
        let reason = match cause {
            Cause::AdmissionCheck | Cause::PodsReadyTimeout => "BackoffFinished",
            Cause::CheckRejected
            | Cause::Deactivated
            | Cause::JobSuspended
            | Cause::RequeueLimit
            | Cause::Idle
            | Cause::TimeLimit => "Reactivated",
            Cause::ClusterQueueStopped => "ClusterQueueRestarted",
            Cause::LocalQueueStopped => "LocalQueueRestarted",
            Cause::NodeFailures
            | Cause::WorkerLost
            | Cause::WorkerDrained
            | Cause::Fenced
            | Cause::JobEdited
            | Cause::Preempted(_) => eviction_reason(cause),
        };
        self.set(REQUEUED, true, reason, "It is back in line");
    }

    fn count_eviction(&mut self, cause: Cause, readiness: Option<Readiness>) {
        let (reason, underlying) = match eviction_reason(cause) {
            reason if cause == Cause::PodsReadyTimeout => {
                (reason, to_api(&UNREADY, &readiness.unwrap_or(Readiness::WaitForStart)))
            }
            _ => eviction_words(cause),
        };
        let counts = &mut self.status.scheduling_stats.get_or_insert_default().evictions;
        match counts.iter_mut().find(|counted| counted.reason == reason && counted.underlying_cause == underlying) {
            Some(counted) => counted.count = counted.count.saturating_add(1),
            None => counts.push(WorkloadSchedulingStatsEviction {
                reason: reason.into(),
                underlying_cause: underlying.into(),
                count: 1,
            }),
        }
    }
}

fn unless_zero(count: u64) -> Option<i32> {
    (count > 0).then(|| count.try_into().unwrap_or(i32::MAX))
}

fn assignment(grant: &Grant) -> PodSetAssignment {
    let mut made =
        PodSetAssignment { name: grant.name.to_string(), count: grant.count.try_into().ok(), ..Default::default() };
    for (counted, amount) in &grant.usage {
        made.flavors.insert(counted.resource.to_string(), counted.flavor.to_string());
        made.resource_usage.insert(counted.resource.to_string(), Quantity::from_amount(&counted.resource, *amount));
    }
    made
}

fn request(pod_set: &PodSet) -> PodSetRequest {
    let resources = pod_set.quota().iter().map(|(resource, each)| {
        (resource.to_string(), Quantity::from_amount(resource, i128::from(*each) * i128::from(pod_set.count)))
    });
    PodSetRequest { name: pod_set.name.to_string(), resources: resources.collect() }
}

fn check(new: &Check, stored: &[AdmissionCheckState]) -> AdmissionCheckState {
    let state = to_api(&CHECK_STATES, &new.state);
    let old = stored.iter().find(|old| *old.name == *new.name);
    if let Some(unchanged) = old.filter(|old| old.state == state) {
        return unchanged.clone();
    }
    // What a check added to the pods was for the reservation that is over.
    let updates = old.filter(|_| new.state != CheckState::Pending).map(|old| old.pod_set_updates.clone());
    AdmissionCheckState {
        name: new.name.to_string(),
        state,
        last_transition_time: api_time(new.since),
        message: new.message.to_string(),
        requeue_after_seconds: None,
        retry_count: unless_zero(new.retries.into()),
        pod_set_updates: updates.unwrap_or_default(),
    }
}
