//! The adapter for a pod group, as one object: its pods are under `spec.pods`, and their statuses under `status.pods`.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{Pod, status};
use crate::jobs::{Finish, Form, JobKind, JobPodSet, MANAGER_ANNOTATIONS, Mirror, Outcome, Profile, Ranks, Role, role};
use crate::jobs::{TOPOLOGY_ANNOTATIONS, options::option};
use crate::kueue::{POD_GROUP_COUNT_ANNOTATION, POD_GROUP_INDEX_LABEL, POD_GROUP_KEY, QUEUE_LABEL, ROLE_ANNOTATION};
use crate::pod::{Defaults, PodNeeds};
use crate::raw::{items, merge_by_name, object_at};
use crate::{FieldError, excerpt};

/// Every pod of a group is in its one manifest.
const MOST_PODS: usize = 256;

#[derive(Debug)]
pub struct PodGroup;

impl PodGroup {
    /// The name of the group that a pod is in.
    pub fn name_of(pod: &Value) -> Option<&str> {
        let metadata = &pod["metadata"];
        metadata["labels"][POD_GROUP_KEY].as_str().or_else(|| metadata["annotations"][POD_GROUP_KEY].as_str())
    }

    /// How many pods a pod says that its group has.
    pub fn size(pod: &Value) -> Result<usize, FieldError> {
        let mend = format!("write how many pods the group has, from 1 to {MOST_PODS}");
        let size = option(pod, "annotations", POD_GROUP_COUNT_ANNOTATION, |text| {
            text.parse().ok().filter(|size| (1..=MOST_PODS).contains(size)).ok_or(format!("is no size: {mend}"))
        })?;
        size.ok_or_else(|| FieldError::new(format!("metadata.annotations[{POD_GROUP_COUNT_ANNOTATION}]"), mend))
    }

    /// The name of the pod set of a pod that has just been submitted. Pods share one if any place holds either.
    pub fn role_of(pod: &Value) -> String {
        let places = ["nodeSelector", "affinity", "tolerations", "priorityClassName", "runtimeClassName"];
        let levels = TOPOLOGY_ANNOTATIONS.map(|key| &pod["metadata"]["annotations"][key]);
        let shape = json!([requests(pod), places.map(|field| &pod["spec"][field]), levels]);
        sha1_smol::Sha1::from(shape.to_string()).digest().to_string()[..8].to_owned()
    }
}

impl JobKind for PodGroup {
    fn profile(&self) -> &Profile {
        &Profile {
            framework: "pod",
            api_version: "v1",
            kind: "PodGroup",
            plural: "pods",
            form: Form::PodGroup,
            ..Profile::USUAL
        }
    }

    /// One for each pod set, which points at its first pod.
    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        let mut sets: BTreeMap<String, (Role, &Value)> = BTreeMap::new();
        let Some(leading) = pods(job).first() else { return Ok(Vec::new()) };
        for (at, pod) in pods(job).iter().enumerate() {
            let index = pod["metadata"]["labels"][POD_GROUP_INDEX_LABEL].as_str().and_then(|text| text.parse().ok());
            let ranks = Ranks { first: index.unwrap_or(0), ..Ranks::by(POD_GROUP_INDEX_LABEL) };
            let role = Role::new(&role_name(pod), format!("/spec/pods/{at}"), 0, ranks);
            let (role, first) = sets.entry(role.name.clone()).or_insert((role, pod));
            (role.count, role.ranks.first) = (role.count + 1, role.ranks.first.min(ranks.first));
            let differs = |field: String, what: &str, other: &Value| {
                let (own, other) = (excerpt(name(pod)), excerpt(name(other)));
                Err(FieldError::new(field, format!("pod {own} has {what} than pod {other}; submit it again")))
            };
            if requests(pod) != requests(first) {
                return differs(
                    format!("metadata.annotations[{ROLE_ANNOTATION}]"),
                    "the same role and other requests",
                    first,
                );
            }
            if queue(pod) != queue(leading) {
                return differs(format!("metadata.labels[{QUEUE_LABEL}]"), "another queue", leading);
            }
        }
        Ok(sets.into_values().map(|(role, _)| role).collect())
    }

    fn pod_sets(&self, job: &Value) -> Result<Vec<JobPodSet>, FieldError> {
        let portable: Vec<Value> = pods(job).iter().map(super::portable).collect();
        role::pod_sets(&json!({"spec": {"pods": portable}}), &self.roles(job)?)
    }

    fn edit_templates(&self, job: &mut Value, edit: &mut dyn FnMut(&str, &mut Value)) {
        for pod in job.pointer_mut("/spec/pods").and_then(Value::as_array_mut).into_iter().flatten() {
            edit(&role_name(pod), pod);
        }
    }

    /// A role's first pod stands for all of them in placement.
    fn faults(&self, job: &Value) -> Vec<FieldError> {
        let mut shapes = BTreeMap::new();
        let odd = pods(job).iter().find(|pod| {
            let shape = Self::role_of(pod);
            *shapes.entry(role_name(pod)).or_insert_with(|| shape.clone()) != shape
        });
        let fault = |pod| {
            let problem =
                format!("pod {} needs other nodes than others of its role; submit it without this", excerpt(name(pod)));
            FieldError::new(format!("metadata.annotations[{ROLE_ANNOTATION}]"), problem)
        };
        odd.map(fault).into_iter().collect()
    }

    fn is_held(&self, job: &Value) -> bool {
        pods(job).iter().any(|pod| Pod.is_held(pod))
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        statuses(job).any(|status| status["phase"] == "Running")
    }

    fn pods_ready(&self, job: &Value) -> bool {
        statuses(job).all(status::is_ready)
    }

    /// On a worker, one pod's failure ends the gang. On the manager, every pod is to show the end.
    fn finish(&self, job: &Value) -> Option<Finish> {
        let have_ended = statuses(job).all(status::has_ended) && statuses(job).next().is_some();
        if job["metadata"]["deletionTimestamp"].is_string() || self.is_held(job) && !have_ended {
            return None;
        }
        match statuses(job).find(|status| status["phase"] == "Failed") {
            Some(failed) => Some(crate::jobs::status::finish_of(Outcome::Failed, failed)),
            None => have_ended.then(|| crate::jobs::status::finish_of(Outcome::Succeeded, &Value::Null)),
        }
    }

    fn copy_for_worker(&self, job: &Value) -> Value {
        let metadata = json!({"name": job["metadata"]["name"], "namespace": job["metadata"]["namespace"]});
        let pods: Vec<Value> = pods(job).iter().map(|pod| Pod.copy_for_worker(pod)).collect();
        json!({"apiVersion": "v1", "kind": self.profile().kind, "metadata": metadata, "spec": {"pods": pods}})
    }

    fn reported_status(&self, job: &Value) -> Value {
        each_status(job, |_, status| status::brief(status))
    }

    fn mirrored_status(&self, job: &Value, mirror: Mirror<'_>, _: Timestamp) -> Option<Value> {
        let of_pod = |name: &str| match mirror {
            Mirror::Progress(remote) => Mirror::Progress(&remote["pods"][name]),
            Mirror::Result { remote, outcome, message } => {
                Mirror::Result { remote: &remote["pods"][name], outcome, message }
            }
            Mirror::Idle => Mirror::Idle,
        };
        Some(each_status(job, |name, stored| status::mirrored(stored, of_pod(name))))
            .filter(|status| *status != job["status"])
    }
}

fn pods(job: &Value) -> &[Value] {
    items(&job["spec"]["pods"])
}

fn name(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap_or_default()
}

fn queue(pod: &Value) -> &Value {
    &pod["metadata"]["labels"][QUEUE_LABEL]
}

fn requests(pod: &Value) -> crate::Amounts {
    PodNeeds::from_template(pod).and_then(|needs| needs.requests(&Defaults::default())).unwrap_or_default()
}

/// The webhook has written it down, since admission changes what it was derived from.
fn role_name(pod: &Value) -> String {
    pod["metadata"]["annotations"][ROLE_ANNOTATION].as_str().unwrap_or("main").to_lowercase()
}

fn statuses(job: &Value) -> impl Iterator<Item = &Value> {
    job["status"]["pods"].as_object().into_iter().flat_map(Map::values)
}

fn each_status(job: &Value, change: impl Fn(&str, &Value) -> Value) -> Value {
    let each = job["status"]["pods"].as_object().into_iter().flatten();
    json!({"pods": each.map(|(name, status)| (name.clone(), change(name, status))).collect::<Map<_, _>>()})
}

/// The pods of a worker's copy, each with the copy's labels, annotations and owner.
pub fn members_to_create(copy: &Value) -> Vec<Value> {
    let common =
        ["labels", "annotations", "ownerReferences"].map(|field| (field.to_owned(), copy["metadata"][field].clone()));
    let common = json!({"metadata": Map::from_iter(common)});
    let mut members = pods(copy).to_vec();
    for pod in &mut members {
        merge_by_name(pod, &common);
    }
    members
}

/// Whole pods, with the group's statuses and the manager's annotations. The one that speaks for the group comes last,
/// so that the group shows a change only once all its pods have it.
pub fn members_to_update(group: &Value) -> Vec<Value> {
    let member = |pod: &Value| {
        let mut member = pod.clone();
        let annotations = object_at(&mut member, &["metadata", "annotations"]);
        for key in MANAGER_ANNOTATIONS {
            match group["metadata"]["annotations"].get(key) {
                Some(value) => annotations.insert(key.to_owned(), value.clone()),
                None => annotations.remove(key),
            };
        }
        member["status"] = group["status"]["pods"][name(pod)].clone();
        member
    };
    pods(group).iter().rev().map(member).collect()
}
