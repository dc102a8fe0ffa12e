//! Jobs on the manager cluster.

use std::time::Duration;

use fleetq_core::{JobRecord, JobRef, Key, Mark, Name, Outcome, PodsReport, Selector};
use fleetq_crds::FieldError;
use fleetq_crds::fleet::{ATTEMPT_ANNOTATION, CLUSTER_SELECTOR_ANNOTATION, PAUSED_ANNOTATION};
use fleetq_crds::jobs::pods::PodGroup;
use fleetq_crds::jobs::{self, Form, JobKind};
use fleetq_crds::kueue::{self, MULTIKUEUE_CONTROLLER, PRIORITY_CLASS_LABEL, QUEUE_LABEL, STOPPING_ANNOTATION};
use serde_json::Value;

use super::workloads::{Template, outline};
use super::{Classes, digest, matching, time, version};

/// A job goes by the namespace and name of its Workload. This is the one that the manager makes.
pub(crate) fn key(kind: &dyn JobKind, namespace: &str, name: &str, uid: &str) -> Key {
    if kind.profile().form == Form::PodGroup {
        return Key::new(namespace, name);
    }
    let resource = kind.resource();
    Key::new(namespace, kueue::workload_name(&resource.kind, &resource.group, name, uid))
}

pub(crate) fn metadata<'a>(job: &'a Value, field: &str) -> &'a str {
    job["metadata"][field].as_str().unwrap_or_default()
}

/// What the API server knows it as: itself, or a group's pods.
pub(crate) fn objects_of<'a>(kind: &dyn JobKind, job: &'a Value) -> &'a [Value] {
    let pods = job["spec"]["pods"].as_array().filter(|_| kind.profile().form == Form::PodGroup);
    pods.map_or(std::slice::from_ref(job), Vec::as_slice)
}

/// Whether someone else makes its Workload.
pub(crate) fn is_prebuilt(kind: &dyn JobKind, job: &Value) -> bool {
    kind.profile().form == Form::External || jobs::prebuilt_workload(job).is_some()
}

pub(crate) fn record(kind: &dyn JobKind, job: &Value, classes: &Classes) -> JobRecord {
    let (labels, annotations) = (&job["metadata"]["labels"], &job["metadata"]["annotations"]);
    let (pod_sets, unreadable) = match kind.pod_sets(job) {
        Ok(pod_sets) => (pod_sets, None),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    let mut pod_classes = pod_sets.iter().filter_map(|set| set.template["spec"]["priorityClassName"].as_str());
    let of_pods =
        kind.priority_class(job).filter(|name| !name.is_empty()).or_else(|| pod_classes.find(|name| !name.is_empty()));
    let class = classes.priority_class(labels[PRIORITY_CLASS_LABEL].as_str(), of_pods);
    let lacks_queue = labels[QUEUE_LABEL].is_null() && jobs::has_managed_label(job) && !is_prebuilt(kind, job);
    let problem = unreadable
        .or_else(|| lacks_queue.then(|| format!("The job names no queue; give it the label {QUEUE_LABEL}")))
        .or_else(|| needs_workers(kind, job).map(|fault| fault.to_string()))
        .or_else(|| jobs::option_faults(kind, job).first().map(ToString::to_string))
        .or_else(|| classes.priority(class.as_ref()).err());
    let requests: Vec<_> = pod_sets.iter().map(|set| jobs::topology_request(set).unwrap_or_default()).collect();
    let sets = pod_sets.iter().zip(&requests).map(|(set, topology)| Template {
        topology: topology.as_ref(),
        name: &set.name,
        count: set.count,
        min_count: set.min_count,
        pod: &set.template,
    });
    let time_limit = jobs::max_execution_seconds(job).unwrap_or_default();
    let resource = kind.resource();
    let finish = kind.finish(job).map(|finish| match finish.outcome {
        jobs::Outcome::Succeeded => (Outcome::Succeeded, finish.message.into()),
        jobs::Outcome::Failed => (Outcome::Failed, finish.message.into()),
    });
    JobRecord {
        id: JobRef {
            api_version: resource.api_version.into(),
            kind: resource.kind.into(),
            name: metadata(job, "name").into(),
            uid: metadata(job, "uid").into(),
        },
        version: version(Some(metadata(job, "resourceVersion"))),
        created: metadata(job, "creationTimestamp").parse().map(time).unwrap_or_default(),
        deleting: !metadata(job, "deletionTimestamp").is_empty(),
        suspended: kind.is_suspended(job),
        mark: mark(annotations),
        dispatchable: kind.managed_by(job) == Some(MULTIKUEUE_CONTROLLER),
        live_pods: kind.has_live_pods(job),
        templates_mutable: kind.templates_are_mutable(job),
        finish,
        outline: outline(labels[QUEUE_LABEL].as_str().unwrap_or_default(), sets, time_limit, class),
        problem: problem.map(Name::from),
        clusters: clusters(annotations),
        max_clusters: jobs::max_clusters(kind, job),
        edits: edits(kind, job),
        checkpoint_interval: jobs::checkpoint_interval(job).unwrap_or_default(),
        failover: jobs::failover(job).unwrap_or_default().map(super::workers::failover),
        deadline: kind.time_limit_seconds(job).and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs),
        pods: PodsReport {
            ready: kind.pods_ready(job),
            reclaimable: kind.reclaimable_pods(job).into_iter().map(|(name, pods)| (name.into(), pods)).collect(),
        },
    }
}

/// The manager can neither release these kinds' pods on its own cluster, nor stop them there and start them again.
pub(crate) fn needs_workers(kind: &dyn JobKind, job: &Value) -> Option<FieldError> {
    let what = match kind.profile().form {
        Form::Gated => kind.profile().kind,
        Form::PodGroup => "pod group",
        Form::Pod if PodGroup::name_of(job).is_some() => "pod group",
        _ => return None,
    };
    let problem = format!(
        "a {what} is not supported in a queue that runs its jobs on this cluster; submit it to one that dispatches"
    );
    kind.managed_by(job).is_none().then(|| FieldError::new(format!("metadata.labels[{QUEUE_LABEL}]"), problem))
}

fn mark(annotations: &Value) -> Mark {
    if annotations[STOPPING_ANNOTATION].is_string() {
        Mark::Stopping
    } else if let Some(attempt) = annotations[ATTEMPT_ANNOTATION].as_str() {
        Mark::Started(attempt.parse().unwrap_or_default())
    } else if annotations[PAUSED_ANNOTATION] == "true" {
        Mark::Paused
    } else {
        Mark::None
    }
}

fn clusters(annotations: &Value) -> Result<Selector, Name> {
    let Some(text) = annotations[CLUSTER_SELECTOR_ANNOTATION].as_str() else { return Ok(Selector::default()) };
    match fleetq_crds::selector::parse(text) {
        Ok(parsed) => Ok(matching::selector(&parsed)),
        Err(error) => Err(format!("The job's annotation {CLUSTER_SELECTOR_ANNOTATION}: {}", error.problem).into()),
    }
}

/// The edits that would make its copy from nothing are all that can be edited on it.
fn edits(kind: &dyn JobKind, job: &Value) -> u64 {
    digest(&kind.live_edits(&Value::Null, &kind.copy_for_worker(job)))
}
