//! The reasons to refuse a job, or a change to one.

use fleetq_crds::{
    FieldError, QuantityError, excerpt,
    fleet::{ATTEMPT_ANNOTATION, CLUSTER_SELECTOR_ANNOTATION, MAX_CLUSTERS_ANNOTATION, MAX_MANIFEST_BYTES},
    jobs::{self, JobKind, JobPodSet},
    kueue::{
        EQUAL_COMPLETIONS_ANNOTATION, MAX_EXEC_TIME_LABEL, MIN_PARALLELISM_ANNOTATION, MULTIKUEUE_CONTROLLER,
        PREBUILT_WORKLOAD_KEY, PRIORITY_CLASS_LABEL, QUEUE_LABEL,
    },
    pod::{Defaults, PodNeeds},
    selector,
};
use serde_json::Value;

use super::{annotation, gated, label};

/// What keeps a queued job from ever running, whatever the queues and workers.
pub(super) fn of_job(kind: &dyn JobKind, job: &Value) -> Vec<FieldError> {
    let mut faults = Vec::new();
    if let Some(queue) = label(job, QUEUE_LABEL).filter(|queue| !selector::is_object_name(queue)) {
        let problem =
            format!("{} cannot name a LocalQueue; use lower-case letters, digits, '-' and '.'", excerpt(queue));
        faults.push(label_fault(QUEUE_LABEL, &problem));
    }
    if let Some(Err(fault)) = annotation(job, CLUSTER_SELECTOR_ANNOTATION).map(selector::parse) {
        faults.push(annotation_fault(CLUSTER_SELECTOR_ANNOTATION, &fault.problem));
    }
    if let Some(name) = jobs::prebuilt_workload(job).filter(|name| !selector::is_object_name(name)) {
        faults.push(annotation_fault(
            PREBUILT_WORKLOAD_KEY,
            &format!("{} cannot name a Workload; correct it", excerpt(name)),
        ));
    }
    faults.extend(jobs::option_faults(kind, job));
    faults.extend(gated::faults(kind, job));

    let is_dispatched = kind.managed_by(job) == Some(MULTIKUEUE_CONTROLLER);
    match kind.pod_sets(job) {
        Ok(pod_sets) => faults.extend(pod_sets.iter().enumerate().filter_map(|(index, pod_set)| {
            Some(of_pod_set(pod_set, is_dispatched).err()?.under(&kind.template_field(job, index)))
        })),
        Err(fault) => faults.push(fault),
    }

    let size = kind.copy_for_worker(job).to_string().len();
    if size > MAX_MANIFEST_BYTES {
        let problem = format!(
            "the job has {size} bytes as JSON and the most is {MAX_MANIFEST_BYTES}; \
             move scripts and data to a ConfigMap, a volume or the image"
        );
        faults.push(FieldError::new("spec", problem));
    }
    faults
}

fn of_pod_set(pod_set: &JobPodSet, is_dispatched: bool) -> Result<(), FieldError> {
    let needs = PodNeeds::from_template(&pod_set.template)?;
    if is_dispatched && needs.node_name.is_some() {
        let problem = "the manager chooses the cluster and the node; remove it, or use a nodeSelector";
        return Err(FieldError::new("spec.nodeName", problem));
    }
    for (resource, amount) in needs.requests(&Defaults::default())? {
        if amount.checked_mul(pod_set.count.into()).is_none() {
            let (count, too_large) = (pod_set.count, QuantityError::TooLarge);
            return Err(FieldError::new("spec.containers", format!("the {resource} of {count} such pods {too_large}")));
        }
    }
    Ok(())
}

/// Changes that would let a job run on quota that it was not given.
pub(super) fn of_change(kind: &dyn JobKind, old: &Value, new: &Value) -> Result<(), FieldError> {
    let (old_queue, new_queue) = (label(old, QUEUE_LABEL), label(new, QUEUE_LABEL));
    if kind.profile().form.is_gated()
        && old_queue.is_some() != new_queue.is_some()
        && !(jobs::has_managed_label(old) && new_queue.is_some())
    {
        let problem = format!("a {} can neither join a queue nor leave one; submit it anew", kind.profile().kind);
        return Err(label_fault(QUEUE_LABEL, &problem));
    }
    if old_queue.is_some() && jobs::prebuilt_workload(old) != jobs::prebuilt_workload(new) && !kind.is_suspended(old) {
        return Err(annotation_fault(
            PREBUILT_WORKLOAD_KEY,
            "a running job cannot change its Workload; suspend it first",
        ));
    }
    if old_queue != new_queue && !kind.is_suspended(old) {
        let problem = match (old_queue, kind.finish(old)) {
            (_, Some(_)) => "the job has finished, so its queue cannot change; submit a new job",
            (None, None) => "a job that is already running cannot join a queue; suspend it first, or submit it anew",
            (Some(_), None) => "a running job cannot change or leave its queue; suspend it first",
        };
        return Err(label_fault(QUEUE_LABEL, problem));
    }
    let loses_class = label(old, PRIORITY_CLASS_LABEL).is_some() && label(new, PRIORITY_CLASS_LABEL).is_none();
    if loses_class && old_queue.is_some() && new_queue.is_some() {
        return Err(label_fault(PRIORITY_CLASS_LABEL, "it cannot be removed; name another WorkloadPriorityClass"));
    }
    let is_started = annotation(old, ATTEMPT_ANNOTATION).is_some() && kind.finish(old).is_none();
    if is_started && old_queue.is_some() { of_started_job(kind, old, new) } else { Ok(()) }
}

/// An admission stands on these, and a count that it may have lowered is put back when the job stops.
fn of_started_job(kind: &dyn JobKind, old: &Value, new: &Value) -> Result<(), FieldError> {
    const FROZEN: &str = "cannot change while the job is admitted; suspend it first, and let it stop";
    if label(old, MAX_EXEC_TIME_LABEL) != label(new, MAX_EXEC_TIME_LABEL) {
        return Err(label_fault(MAX_EXEC_TIME_LABEL, &format!("it {FROZEN}")));
    }
    let keys = [MIN_PARALLELISM_ANNOTATION, EQUAL_COMPLETIONS_ANNOTATION, MAX_CLUSTERS_ANNOTATION];
    if let Some(key) = keys.into_iter().find(|key| annotation(old, key) != annotation(new, key)) {
        return Err(annotation_fault(key, &format!("it {FROZEN}")));
    }
    let [before, after] = [old, new].map(|job| kind.pod_sets(job).unwrap_or_default());
    let requests =
        |set: &JobPodSet| PodNeeds::from_template(&set.template).and_then(|it| it.requests(&Defaults::default())).ok();
    if let Some(index) = before.iter().zip(&after).position(|(before, after)| requests(before) != requests(after)) {
        let problem = "its requests cannot change while the job is admitted; let the job stop first";
        return Err(FieldError::new("spec.containers", problem).under(&kind.template_field(new, index)));
    }
    match before.iter().zip(&after).find(|(before, after)| before.min_count.is_some() && before.count != after.count) {
        Some((admitted, _)) => {
            let count = admitted.count;
            Err(FieldError::new(
                "spec",
                format!("under {MIN_PARALLELISM_ANNOTATION}, the pod count of {count} {FROZEN}"),
            ))
        }
        None => Ok(()),
    }
}

fn annotation_fault(key: &str, problem: &str) -> FieldError {
    FieldError::new(format!("metadata.annotations[{key}]"), problem)
}

fn label_fault(key: &str, problem: &str) -> FieldError {
    FieldError::new(format!("metadata.labels[{key}]"), problem)
}
