//! Workloads, and the pod sets that they share with their jobs.

use std::sync::Arc;
use std::time::Duration;

use fleetq_core::{JobRef, Key, Name, Outline, Owner, PodSet, PriorityClass, WorkloadRecord};
use fleetq_crds::fleet::PREBUILT_ANNOTATION;
use fleetq_crds::kueue::{
    self, IN_USE_FINALIZER, JOB_UID_LABEL, OWNER_GVK_ANNOTATION, OWNER_NAME_ANNOTATION, Workload,
};
use fleetq_crds::pod::{Defaults, PodNeeds};
use fleetq_crds::{FieldError, jobs};
use kube::ResourceExt;
use serde_json::Value;

use super::matching::{equal_to, node_term, toleration};
use super::{Classes, digest, status, time, topology, version};

pub(crate) fn key(workload: &Workload) -> Key {
    let metadata = &workload.metadata;
    Key::new(metadata.namespace.as_deref().unwrap_or_default(), metadata.name.as_deref().unwrap_or_default())
}

pub(crate) fn record(workload: &Workload, classes: &Classes) -> WorkloadRecord {
    let (metadata, spec) = (&workload.metadata, &workload.spec);
    let namespace = metadata.namespace.as_deref().unwrap_or_default();
    let sets = || {
        spec.pod_sets.iter().map(|set| Template {
            name: &set.name,
            count: u32::try_from(set.count).unwrap_or_default(),
            min_count: set.min_count.and_then(|count| count.try_into().ok()),
            pod: &set.template,
            topology: set.topology_request.as_ref(),
        })
    };
    let time_limit = spec.maximum_execution_time_seconds;
    let pod_sets = sets().enumerate().map(|(index, set)| {
        let counted = pod_set(set, |pod| classes.defaults(namespace, pod)).and_then(|set| classes.charge(set));
        counted.map_err(|error| Name::from(error.under(&format!("spec.podSets[{index}].template")).to_string()))
    });
    let class = spec.priority_class_ref.as_ref().map(|class| match class.kind {
        kueue::PriorityClassKind::WorkloadPriorityClass => PriorityClass::Workload(class.name.as_str().into()),
        kueue::PriorityClassKind::PriorityClass => PriorityClass::Pod(class.name.as_str().into()),
    });
    let pod_classes = spec.pod_sets.iter().filter_map(|set| set.template["spec"]["priorityClassName"].as_str());
    let (status, unreadable) = status::read(workload);
    WorkloadRecord {
        uid: metadata.uid.as_deref().unwrap_or_default().into(),
        version: version(metadata.resource_version.as_deref()),
        created: metadata.creation_timestamp.as_ref().map(|at| time(at.0)).unwrap_or_default(),
        deleting: metadata.deletion_timestamp.is_some(),
        has_finalizer: workload.finalizers().iter().any(|finalizer| finalizer == IN_USE_FINALIZER),
        owner: owner(workload, workload.annotations().contains_key(PREBUILT_ANNOTATION)),
        may_preempt: classes.may_preempt(class.as_ref(), pod_classes) && !workload.has_closed_preemption_gate(),
        outline: outline(spec.queue_name.as_deref().unwrap_or_default(), sets(), time_limit, class),
        priority: spec.priority.unwrap_or_default(),
        time_limit: time_limit.and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs),
        active: spec.active,
        pod_sets: pod_sets.collect::<Result<Arc<[PodSet]>, Name>>(),
        status,
        unreadable,
    }
}

/// A pod set, as a job or a Workload states it.
#[derive(Clone, Copy)]
pub(super) struct Template<'a> {
    pub(super) name: &'a str,
    pub(super) count: u32,
    pub(super) min_count: Option<u32>,
    pub(super) pod: &'a Value,
    pub(super) topology: Option<&'a kueue::PodSetTopologyRequest>,
}

fn pod_set(set: Template<'_>, defaults: impl FnOnce(&PodNeeds) -> Defaults) -> Result<PodSet, FieldError> {
    let pod = PodNeeds::from_template(set.pod)?;
    let requests = pod.requests(&defaults(&pod))?;
    Ok(PodSet {
        name: set.name.into(),
        count: set.count,
        min_count: set.min_count,
        requests: requests.into_iter().map(|(resource, amount)| (resource.into(), amount)).collect(),
        charged: None,
        node_selector: equal_to(&pod.node_selector),
        node_terms: pod.required_node_terms().iter().map(node_term).collect(),
        tolerations: pod.tolerations.iter().map(toleration).collect(),
        one_per_node: pod.one_per_node(),
        topology: set.topology.map(topology::request).unwrap_or_default(),
        grace: Duration::from_secs(pod.grace_seconds().unsigned_abs()),
    })
}

/// Templates are compared by meaning, since Kueue's own CRD prunes and defaults what is stored in a Workload.
pub(super) fn outline<'a>(
    queue: &str,
    sets: impl Iterator<Item = Template<'a>>,
    time_limit: Option<i32>,
    class: Option<PriorityClass>,
) -> Outline {
    let (mut counts, mut templates) = (Vec::new(), Vec::new());
    for set in sets {
        let filled = |field: &str| set.pod["metadata"][field].as_object().filter(|map| !map.is_empty());
        counts.push(set.count);
        templates.push((
            pod_set(Template { count: 1, ..set }, |_| Defaults::default()).ok(),
            filled("labels"),
            filled("annotations"),
        ));
    }
    Outline { local_queue: queue.into(), counts, templates: digest(&(templates, time_limit)), priority_class: class }
}

/// Gives a Workload its job's priority, if its class is another.
pub(crate) fn follow_priority(spec: &mut kueue::WorkloadSpec, job: &Outline, classes: &Classes) -> Option<()> {
    let class = job.priority_class.as_ref().map(|class| match class {
        PriorityClass::Workload(name) => kueue::PriorityClassRef::workload_class(name),
        PriorityClass::Pod(name) => kueue::PriorityClassRef::pod_class(name),
    });
    if spec.priority.is_none() || spec.priority_class_ref != class {
        spec.priority = Some(classes.priority(job.priority_class.as_ref()).ok()?);
        spec.priority_class_ref = class;
    }
    Some(())
}

/// Gives a Workload its job's queue, pod sets and time limit.
pub(crate) fn follow_pods(
    spec: &mut kueue::WorkloadSpec,
    outline: &Outline,
    kind: &dyn jobs::JobKind,
    job: &Value,
) -> Option<()> {
    let pod_set = |set: jobs::JobPodSet| {
        let topology_request = jobs::topology_request(&set).ok()?;
        let (count, min_count) = (set.count.cast_signed(), set.min_count.map(u32::cast_signed));
        Some(kueue::PodSet { name: set.name, template: set.template, count, min_count, topology_request })
    };
    spec.pod_sets = kind.pod_sets(job).ok()?.into_iter().map(pod_set).collect::<Option<_>>()?;
    spec.maximum_execution_time_seconds = jobs::max_execution_seconds(job).ok()?;
    spec.queue_name = Some(outline.local_queue.to_string());
    Some(())
}

/// How Kueue writes a group, version and kind.
pub(crate) fn owner_annotation(job: &JobRef) -> String {
    format!("{}, Kind={}", job.api_version, job.kind)
}

/// A Workload under another name than its job's belongs to that job only if it `is_tied` to it.
pub(crate) fn owner(workload: &Workload, is_tied: bool) -> Owner {
    let controller = workload.owner_references().iter().find(|owner| owner.controller == Some(true));
    // Deleting a job with its dependents orphaned takes the reference away, and leaves these.
    let remembered = || {
        let (api_version, kind) = workload.annotations().get(OWNER_GVK_ANNOTATION)?.split_once(", Kind=")?;
        Some((
            api_version,
            kind,
            workload.annotations().get(OWNER_NAME_ANNOTATION)?,
            workload.labels().get(JOB_UID_LABEL)?,
        ))
    };
    let named = controller.map(|owner| (owner.api_version.as_str(), owner.kind.as_str(), &owner.name, &owner.uid));
    let Some((api_version, kind, name, uid)) = named.or_else(remembered) else { return Owner::None };
    let key = key(workload);
    if jobs::find(api_version, kind).is_none_or(|it| !is_tied && super::jobs::key(it, &key.namespace, name, uid) != key)
    {
        return Owner::Unsupported(kind.into());
    }
    let job = JobRef {
        api_version: api_version.into(),
        kind: kind.into(),
        name: name.as_str().into(),
        uid: uid.as_str().into(),
    };
    Owner::Job { job, controlled: controller.is_some() }
}
