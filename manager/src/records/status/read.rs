//! From a Workload to its life cycle.

use std::sync::Arc;
use std::time::Duration;

use fleetq_core::{Cause, Check, Claim, Eviction, Finish, FlavorResource, Grant, NodeAdditions, PodCounts};
use fleetq_core::{Readiness, Reservation, Stage, Status, Terms, Time, Why};
use fleetq_crds::QuantityError;
use fleetq_crds::kueue::{AdmissionCheckState, PodSetAssignment, ReclaimablePod, Workload};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::dispatch::{self, Dispatch};
use super::{ADMITTED, EVICTED, FINISHED, PODS_READY, PREEMPTED, QUOTA_RESERVED, REQUEUED};
use super::{CAUSES, CHECK_STATES, GROUNDS, OUTCOMES, READY, UNREADY, WAITS, from_api};
use crate::records::matching::{labels, toleration};
use crate::records::{time, topology};

/// The status, and whether part of it cannot be followed, being from a later version.
pub(crate) fn read(workload: &Workload) -> (Status, bool) {
    let Some(stored) = &workload.status else { return (Status::default(), false) };
    let parsed = workload.condition(dispatch::CONDITION).map(|condition| Dispatch::parse(&condition.message));
    let unreadable = parsed.as_ref().is_some_and(Option::is_none);
    let named = stored.cluster_name.iter().chain(&stored.nominated_cluster_names);
    let left_on = named.filter(|_| parsed.is_none()).map(|cluster| cluster.as_str().into()).collect();
    let dispatch = parsed.flatten().unwrap_or_default();

    let stage = stage(workload, &dispatch);
    let admitted_at = match (dispatch.terms(), stage.reservation()) {
        (None, Some(_)) => holding(workload, ADMITTED).map(since),
        _ => dispatch.admitted_at(),
    };
    let requeue = stored.requeue_state.clone().unwrap_or_default();
    let status = Status {
        stage,
        checks: stored.admission_checks.iter().map(check).collect(),
        last_attempt: dispatch.attempt,
        eviction: eviction(workload),
        requeue_at: requeue.requeue_at.map(|at| time(at.0)),
        requeues: count(requeue.count),
        preemptions: dispatch.preemptions.unwrap_or_default(),
        admitted_at,
        ran: Duration::from_secs(count(stored.accumulated_past_execution_time_seconds).into()),
        readiness: workload.condition(PODS_READY).map(readiness),
        reclaimable: reclaimable(&stored.reclaimable_pods),
        earlier: dispatch.earlier(),
        left_on,
        bars: dispatch.into_bars(),
    };
    (status, unreadable)
}

fn holding<'a>(workload: &'a Workload, type_: &str) -> Option<&'a Condition> {
    workload.condition(type_).filter(|condition| condition.status == "True")
}

fn since(condition: &Condition) -> Time {
    time(condition.last_transition_time.0)
}

fn count(stored: Option<i32>) -> u32 {
    stored.and_then(|count| count.try_into().ok()).unwrap_or_default()
}

fn stage(workload: &Workload, dispatch: &Dispatch) -> Stage {
    let quota = workload.condition(QUOTA_RESERVED);
    let terms = dispatch.terms().unwrap_or(Terms { at: quota.map(since).unwrap_or_default(), aged_to: None });
    let reservation = |queue: &str, grants| {
        let reservation = Reservation::new(queue.into(), dispatch.attempt, dispatch.target(), grants, terms);
        Arc::new(reservation.with_debits(dispatch.debits()))
    };
    let admission = workload.status.as_ref().and_then(|status| status.admission.as_ref());
    let held = admission.filter(|_| workload.is(QUOTA_RESERVED)).map(|admission| {
        let grants = admission.pod_set_assignments.iter().map(grant).collect();
        reservation(admission.cluster_queue.as_deref().unwrap_or_default(), grants)
    });
    match (holding(workload, FINISHED), held, &dispatch.claim) {
        (Some(end), held, _) => {
            let outcome = from_api(&OUTCOMES, &end.reason.as_str());
            let finish = Finish { outcome, message: end.message.as_str().into(), at: since(end) };
            Stage::Finished(finish, held.filter(|_| workload.is(ADMITTED) && !workload.is(EVICTED)))
        }
        (None, Some(held), _) if workload.is(EVICTED) => Stage::Evicting(held),
        (None, Some(held), _) if workload.is(ADMITTED) => Stage::Admitted(held),
        (None, Some(held), _) => Stage::Reserved(held),
        (None, None, Some(claim)) => Stage::Claiming(Arc::new(Claim {
            reservation: reservation(&claim.cluster_queue, claim.grants()),
            victims: claim.victims.clone(),
            message: quota.map_or("", |condition| &condition.message).into(),
        })),
        (None, None, None) => Stage::Waiting(quota.map(|condition| Why {
            kind: from_api(&WAITS, &condition.reason.as_str()),
            message: condition.message.as_str().into(),
        })),
    }
}

fn eviction(workload: &Workload) -> Option<Eviction> {
    let evicted = holding(workload, EVICTED)?;
    let ground = workload.condition(PREEMPTED).map_or("", |condition| &condition.reason);
    let cause = match evicted.reason.as_str() {
        PREEMPTED => Cause::Preempted(from_api(&GROUNDS, &ground)),
        other => from_api(&CAUSES, &other),
    };
    Some(Eviction {
        cause,
        message: evicted.message.as_str().into(),
        at: since(evicted),
        requeued: workload.is(REQUEUED),
    })
}

fn readiness(condition: &Condition) -> (Readiness, Time) {
    let reasons = if condition.status == "True" { &READY } else { &UNREADY };
    (from_api(reasons, &condition.reason.as_str()), since(condition))
}

fn reclaimable(stored: &[ReclaimablePod]) -> PodCounts {
    let spare = stored.iter().filter(|pods| pods.count > 0);
    spare.map(|pods| (pods.name.as_str().into(), pods.count.unsigned_abs())).collect()
}

fn grant(assignment: &PodSetAssignment) -> Grant {
    let usage = assignment.flavors.iter().filter_map(|(resource, flavor)| {
        let amount = match assignment.resource_usage.get(resource)?.amount(resource) {
            Err(QuantityError::TooLarge) => i64::MAX,
            other => other.ok()?,
        };
        Some((FlavorResource { flavor: flavor.as_str().into(), resource: resource.as_str().into() }, amount.into()))
    });
    Grant {
        name: assignment.name.as_str().into(),
        count: count(assignment.count),
        usage: usage.collect(),
        topology: assignment.topology_assignment.as_ref().and_then(topology::read_assignment),
    }
}

fn check(stored: &AdmissionCheckState) -> Check {
    let narrowing = stored
        .pod_set_updates
        .iter()
        .filter(|update| !update.node_selector.is_empty() || !update.tolerations.is_empty());
    let additions = narrowing.map(|update| {
        let (node_labels, tolerations) =
            (labels(&update.node_selector), update.tolerations.iter().map(toleration).collect());
        (update.name.as_str().into(), NodeAdditions { node_labels, tolerations })
    });
    Check {
        additions: additions.collect(),
        name: stored.name.as_str().into(),
        state: from_api(&CHECK_STATES, &stored.state),
        message: stored.message.as_str().into(),
        since: time(stored.last_transition_time.0),
        retries: stored.retry_count.unwrap_or_default().unsigned_abs(),
        requeue_after: stored.requeue_after_seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs().into())),
    }
}
