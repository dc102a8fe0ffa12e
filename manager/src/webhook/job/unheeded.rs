//! Warnings for labels and annotations that ask for something that fleetq does not do.

use fleetq_crds::{
    fleet::{
        CHECKPOINT_INTERVAL_ANNOTATION, CHECKPOINT_REQUESTED_ANNOTATION, CLUSTER_SELECTOR_ANNOTATION,
        FAILOVER_ANNOTATION, LAST_CHECKPOINT_ANNOTATION, MANAGED_BY_ANNOTATION, MAX_CLUSTERS_ANNOTATION,
    },
    jobs::{BatchJob, JobKind, MANAGER_ANNOTATIONS, TOPOLOGY_ANNOTATIONS},
    kueue::{
        CLUSTER_QUEUE_LABEL, EQUAL_COMPLETIONS_ANNOTATION, LOCAL_QUEUE_LABEL, MANAGED_LABEL, MAX_EXEC_TIME_LABEL,
        MIN_PARALLELISM_ANNOTATION, POD_GROUP_COUNT_ANNOTATION, POD_GROUP_INDEX_LABEL, POD_GROUP_KEY, POD_SET_LABEL,
        PREBUILT_WORKLOAD_KEY, PRIORITY_CLASS_LABEL, PROVISIONING_PARAMETER_PREFIX, QUEUE_LABEL, ROLE_ANNOTATION,
        WORKLOAD_ANNOTATION,
    },
};
use serde_json::Value;

/// Keys with these prefixes are addressed to fleetq.
pub(super) const KEY_PREFIXES: [&str; 3] = ["kueue.x-k8s.io/", "fleetq.dev/", PROVISIONING_PARAMETER_PREFIX];

const JOB_LABELS: [&str; 5] =
    [QUEUE_LABEL, PRIORITY_CLASS_LABEL, MAX_EXEC_TIME_LABEL, MANAGED_LABEL, PREBUILT_WORKLOAD_KEY];
const JOB_ANNOTATIONS: [&str; 7] = [
    PROVISIONING_PARAMETER_PREFIX,
    PREBUILT_WORKLOAD_KEY,
    MANAGED_BY_ANNOTATION,
    MAX_CLUSTERS_ANNOTATION,
    FAILOVER_ANNOTATION,
    CLUSTER_SELECTOR_ANNOTATION,
    CHECKPOINT_INTERVAL_ANNOTATION,
];
const BATCH_ANNOTATIONS: [&str; 2] = [MIN_PARALLELISM_ANNOTATION, EQUAL_COMPLETIONS_ANNOTATION];
const POD_LABELS: [&str; 2] = [POD_GROUP_KEY, POD_GROUP_INDEX_LABEL];
const POD_ANNOTATIONS: [&str; 3] = [POD_GROUP_KEY, POD_GROUP_COUNT_ANNOTATION, ROLE_ANNOTATION];
/// What admission adds, and the queue's name, which many tools repeat in the template.
const TEMPLATE_LABELS: [&str; 4] = [POD_SET_LABEL, LOCAL_QUEUE_LABEL, CLUSTER_QUEUE_LABEL, QUEUE_LABEL];

/// The start of a key, and what happens in place of what it asks for.
const UNSUPPORTED: [(&str, &str); 7] = [
    ("kueue.x-k8s.io/elastic-job", "elastic jobs are not supported, so a change of size stops and requeues the job"),
    ("kueue.x-k8s.io/pod-group-fast-admission", "this is not supported, so the group waits for all its pods"),
    ("kueue.x-k8s.io/pod-group-serving", "this is not supported, so the group ends when one of its pods fails"),
    ("kueue.x-k8s.io/retriable-in-group", "this has no effect, since a group always ends when one of its pods fails"),
    ("kueue.x-k8s.io/admission-gated-by", "admission gates are not supported, so they do not hold the job back"),
    (LAST_CHECKPOINT_ANNOTATION, "this has no effect here; the application sets it on its running pod after each save"),
    (CHECKPOINT_REQUESTED_ANNOTATION, "fleetq sets this on a running pod to ask for a save; remove it"),
];

pub(super) fn warnings(kind: &dyn JobKind, job: &Value) -> Vec<String> {
    let of_batch = if kind.framework() == BatchJob.framework() { &BATCH_ANNOTATIONS[..] } else { &[] };
    let job_annotations = [&MANAGER_ANNOTATIONS[..], &JOB_ANNOTATIONS, of_batch].concat();
    let template_annotations = [&[WORKLOAD_ANNOTATION][..], &TOPOLOGY_ANNOTATIONS].concat();
    if kind.profile().form.is_pods() {
        let labels = [&JOB_LABELS[..], &TEMPLATE_LABELS, &POD_LABELS].concat();
        return of_metadata(
            job,
            "",
            &labels,
            &[&job_annotations[..], &template_annotations, &POD_ANNOTATIONS].concat(),
        );
    }
    let mut found = of_metadata(job, "", &JOB_LABELS, &job_annotations);
    for (index, pod_set) in kind.pod_sets(job).unwrap_or_default().iter().enumerate() {
        let path = kind.template_field(job, index) + ".";
        found.extend(of_metadata(&pod_set.template, &path, &TEMPLATE_LABELS, &template_annotations));
    }
    found
}

fn of_metadata(object: &Value, path: &str, heeded_labels: &[&str], heeded_annotations: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for (field, heeded) in [("labels", heeded_labels), ("annotations", heeded_annotations)] {
        let keys = object["metadata"][field].as_object().into_iter().flat_map(|map| map.keys().map(String::as_str));
        let unheeded =
            keys.filter(|key| KEY_PREFIXES.iter().any(|ours| key.starts_with(ours)) && !is_among(key, heeded));
        found.extend(unheeded.map(|key| format!("{path}metadata.{field}[{key}]: {}", consequence(key))));
    }
    found
}

/// An entry that ends in a slash stands for every key with that prefix.
fn is_among(key: &str, entries: &[&str]) -> bool {
    entries.iter().any(|entry| key == *entry || entry.ends_with('/') && key.starts_with(entry))
}

fn consequence(key: &str) -> &'static str {
    match UNSUPPORTED.iter().find(|(start, _)| key.starts_with(start)) {
        Some((_, consequence)) => consequence,
        None if JOB_LABELS.contains(&key) => "this has no effect here; make it a label of the job",
        None if is_among(key, &JOB_ANNOTATIONS) => "this has no effect here; make it an annotation of the job",
        None if BATCH_ANNOTATIONS.contains(&key) => "this has no effect here; make it an annotation of a batch/v1 Job",
        None if TOPOLOGY_ANNOTATIONS.contains(&key) => {
            "this has no effect here; make it an annotation of the pod template"
        }
        None => "fleetq does not act on this key; check its spelling",
    }
}
