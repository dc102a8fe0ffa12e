//! Nodes and Assignments on workers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fleetq_core::{Amounts, AssignmentRecord, AttemptId, AttemptReport, Charge, FlavorResource, JobRef, Key, Name};
use fleetq_core::{
    Debits, Failover, Frozen, KindRef, Lessons, NodeRecord, Part, Placement, PodCounts, PodSetPlacement, PodsReport,
    Progress, Told, WorkerNews,
};
use fleetq_crds::fleet::{
    self, Assignment, AssignmentSpec, Desired, NO_ROOM, NOTHING_TO_ADOPT, NodeCapacity, Phase, STALE_BEAT,
};
use kube::ResourceExt;

use super::digest;
use super::matching::{labels, names, taint};

pub fn node(node: &NodeCapacity) -> NodeRecord {
    NodeRecord {
        name: node.name.as_str().into(),
        labels: labels(&node.labels),
        taints: node.taints.iter().filter_map(|one| taint(&one.key, &one.value, &one.effect)).collect(),
        usable: node.ready && !node.cordoned,
        allocatable: amounts(&node.allocatable),
        foreign_use: amounts(&node.foreign_use),
    }
}

/// A worker is not trusted to keep amounts from being negative, which would be credit.
fn amounts(reported: &fleetq_crds::Amounts) -> Amounts {
    reported.iter().map(|(resource, amount)| (resource.as_str().into(), *amount.max(&0))).collect()
}

fn planned(set: &fleet::PodSetPlacement) -> PodSetPlacement {
    let nodes = set.nodes.iter().map(|node| (node.name.as_str().into(), node.pods)).collect();
    PodSetPlacement { name: set.name.as_str().into(), requests: amounts(&set.requests), nodes }
}

/// The room that is still booked, and how many pods' room the shim has given back. It cannot give more than it had.
fn placement(assignment: &Assignment) -> (Placement, PodCounts) {
    let mut reclaimable = PodCounts::new();
    let pod_set = |set: &fleet::PodSetPlacement| {
        let mut spare: HashMap<&str, u32> = HashMap::new();
        for node in assignment.status.iter().filter_map(|status| status.reclaimed.get(&set.name)).flatten() {
            let pods = spare.entry(&node.name).or_default();
            *pods = pods.saturating_add(node.pods);
        }
        let (mut nodes, mut total) = (Vec::new(), 0_u32);
        for node in &set.nodes {
            let freed = spare.get_mut(node.name.as_str()).map_or(0, |spare| {
                let freed = node.pods.min(*spare);
                *spare -= freed;
                freed
            });
            total = total.saturating_add(freed);
            nodes.extend((freed < node.pods).then(|| (node.name.as_str().into(), node.pods - freed)));
        }
        reclaimable.extend((total > 0).then(|| (set.name.as_str().into(), total)));
        PodSetPlacement { name: set.name.as_str().into(), requests: amounts(&set.requests), nodes }
    };
    let adopted = assignment.status.as_ref().filter(|_| assignment.spec.adopts).map(|status| &status.pod_sets);
    let placement = adopted.unwrap_or(&assignment.spec.pod_sets).iter().map(pod_set).collect();
    (placement, reclaimable)
}

/// What an Assignment on this cluster means to the manager with this identity.
pub fn assignment_news(seen: &Assignment, manager: &str, cluster: &str) -> WorkerNews {
    let (name, record) = (seen.name_any(), assignment(seen));
    // Where two MultiKueueClusters lead to one worker, each sees the other's Assignments as a stranger's.
    if seen.spec.manager == manager && seen.spec.cluster == cluster && name == assignment_name(&record.id) {
        return WorkerNews::Assignment(Box::new(record));
    }
    WorkerNews::Stranger(name.into(), (!record.report.progress.is_final()).then_some(record.placement))
}

pub(crate) fn assignment(assignment: &Assignment) -> AssignmentRecord {
    let (spec, job) = (&assignment.spec, &assignment.spec.job);
    let usage = spec.charge.usage.iter().map(|used| {
        let counted = FlavorResource { flavor: used.flavor.as_str().into(), resource: used.resource.as_str().into() };
        (counted, used.amount.max(0).into())
    });
    let text = |field: &String| Name::from(field.as_str());
    let job = JobRef {
        api_version: text(&job.api_version),
        kind: text(&job.kind),
        name: text(&job.name),
        uid: text(&job.uid),
    };
    let (placement, reclaimable) = placement(assignment);
    let planned = if reclaimable.is_empty() { placement.clone() } else { spec.pod_sets.iter().map(planned).collect() };
    AssignmentRecord {
        key: Key::new(text(&spec.job.namespace), text(&spec.workload)),
        id: AttemptId { cluster: text(&spec.cluster), job, number: spec.attempt.unsigned_abs() },
        part: spec.part.map(part),
        charge: Arc::new(Charge {
            cluster_queue: text(&spec.charge.cluster_queue),
            usage: usage.collect(),
            debits: Debits::new(),
        }),
        planned,
        placement,
        frozen: Frozen {
            failover: failover(spec.failover),
            timeout: Duration::from_secs(spec.timeout_seconds.unsigned_abs()),
            grace: Duration::from_secs(spec.grace_seconds.unsigned_abs()),
        },
        report: report(assignment, reclaimable),
    }
}

fn report(assignment: &Assignment, reclaimable: PodCounts) -> AttemptReport {
    let told = match assignment.spec.desired {
        Desired::Hold => Told::Hold,
        Desired::Run => Told::Run,
        Desired::Checkpoint => Told::Checkpoint,
        Desired::Stop => Told::Stop,
    };
    let provision = super::autoscaling::provision(assignment);
    let Some(status) = &assignment.status else { return AttemptReport { told, provision, ..AttemptReport::default() } };
    let reason = status.reason.as_deref().unwrap_or_default();
    let progress = match status.phase {
        Some(Phase::Accepted | Phase::Running) if status.job_uid.is_some() => Progress::Accepted,
        // Without a job it answers a hold, which says nothing of the order to run that may have followed.
        Some(Phase::Accepted) if told == Told::Hold => Progress::Held,
        None | Some(Phase::Accepted | Phase::Running) => Progress::Pending,
        Some(Phase::Refused) => Progress::Refused { passing: [NO_ROOM, STALE_BEAT].contains(&reason) },
        Some(Phase::Succeeded) => Progress::Succeeded,
        Some(Phase::Failed) => Progress::Failed,
        Some(Phase::Stopped) => Progress::Stopped,
        Some(Phase::Fenced) => Progress::Fenced,
    };
    AttemptReport {
        told,
        progress,
        message: status.message.as_deref().unwrap_or(reason).into(),
        job_status: status.job_status.as_ref().map(digest),
        troubles: status
            .troubles
            .iter()
            .map(|trouble| (trouble.reason.as_str().into(), trouble.message.as_str().into()))
            .collect(),
        lessons: Lessons {
            failed_nodes: names(&status.failed_nodes),
            requests: status.admitted_requests.iter().map(|(set, each)| (set.as_str().into(), amounts(each))).collect(),
        },
        pods: PodsReport { ready: status.pods_ready, reclaimable },
        last_checkpoint: status.last_checkpoint,
        idle_since: status.gpus.and_then(|gpus| gpus.idle_since),
        saved: status.saved,
        saves: status.saves,
        found_nothing: reason == NOTHING_TO_ADOPT,
        provision,
    }
}

fn part(fleet::Part { index, parts, rank_offset, pods, world_size }: fleet::Part) -> Part {
    Part { index, parts, rank_offset, pods, world_size }
}

pub(crate) fn api_part(Part { index, parts, rank_offset, pods, world_size }: Part) -> fleet::Part {
    fleet::Part { index, parts, rank_offset, pods, world_size }
}

pub(crate) fn failover(mode: fleet::Failover) -> Failover {
    match mode {
        fleet::Failover::Requeue => Failover::Requeue,
        fleet::Failover::Fenced => Failover::Fenced,
        fleet::Failover::Never => Failover::Never,
    }
}

pub(crate) fn api_failover(mode: Failover) -> fleet::Failover {
    match mode {
        Failover::Requeue => fleet::Failover::Requeue,
        Failover::Fenced => fleet::Failover::Fenced,
        Failover::Never => fleet::Failover::Never,
    }
}

pub fn assignment_name(id: &AttemptId) -> String {
    AssignmentSpec::name_for(&id.job.uid, id.number.cast_signed())
}

/// The job UID and attempt in the name of an Assignment.
pub fn named_attempt(name: &str) -> Option<(Name, u64)> {
    let (job, attempt) = name.rsplit_once('-')?;
    Some((job.into(), attempt.parse().ok()?))
}

/// An entry of a Heartbeat's `kinds`, such as `batch/v1/Job`.
pub(crate) fn named_kind(entry: &str) -> Option<KindRef> {
    let (api_version, kind) = entry.rsplit_once('/')?;
    Some(KindRef { api_version: api_version.into(), kind: kind.into() })
}
