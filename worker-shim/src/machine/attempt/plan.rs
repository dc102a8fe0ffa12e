//! From an Assignment's manifest to the job that the shim creates.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleetq_crds::fleet::{
    ASSIGNMENT_LABEL, ATTEMPT_VARIABLE, Assignment, AssignmentSpec, CLUSTER_VARIABLE, MAX_MANIFEST_BYTES,
    PLACEMENT_GATE, PodSetPlacement,
};
use fleetq_crds::jobs::{JobKind, JobPodSet, Ranks};
use fleetq_crds::kueue::{POD_SET_LABEL, WORKLOAD_ANNOTATION};
use fleetq_crds::pod::PodNeeds;
use fleetq_crds::{Quantity, pod};
use kube::Resource;
use serde_json::{Value, json};

use super::edits::{Edits, overlay};
use super::verdict::{INVALID_ASSIGNMENT, INVALID_MANIFEST, Verdict};
use crate::machine::Dependency;
use crate::records::{APPLIED_ANNOTATION, PodSetNeed};
use crate::text::{Digest, digest};

/// Each takes a read from the API server.
const MAX_DEPENDENCIES: usize = 256;

#[derive(Debug)]
pub(super) struct Plan {
    /// The job to create, as JSON text.
    pub(super) job: Arc<str>,
    pub(super) has_runtime: bool,
    pub(super) pod_sets: Vec<PodSetPlan>,
    pub(super) dependencies: BTreeSet<(Dependency, String)>,
}

#[derive(Debug)]
pub(super) struct PodSetPlan {
    pub(super) need: PodSetNeed,
    pub(super) ranks: Ranks,
    /// One of its pods, as JSON text.
    pod: String,
    /// The same for jobs that differ only in their names and attempts.
    pub(super) template: Digest,
}

impl PodSetPlan {
    fn new(set: &JobPodSet, spec: &AssignmentSpec, brought: &[(&str, &str)]) -> Result<Self, Verdict> {
        let need = PodSetNeed::of(set).map_err(|error| invalid(format!("pod set {}: {error}", set.name)))?;
        let metadata = &set.template["metadata"];
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]},
            "spec": set.template["spec"],
        });
        pod::stand_in_for_volumes(&mut pod);
        // An account that comes with the job does not exist yet.
        for field in ["serviceAccountName", "serviceAccount"] {
            if set.template["spec"][field].as_str().is_some_and(|name| brought.contains(&("ServiceAccount", name))) {
                pod["spec"].as_object_mut().map(|fields| fields.remove(field));
            }
        }
        let mut common = pod.clone();
        let labels = ["job-name", "batch.kubernetes.io/job-name", ASSIGNMENT_LABEL].map(|key| ("labels", key));
        for (map, key) in labels.into_iter().chain([("annotations", WORKLOAD_ANNOTATION)]) {
            common["metadata"][map].as_object_mut().map(|map| map.remove(key));
        }
        pod::set_variable(&mut common, ATTEMPT_VARIABLE, "");
        // Policies that forbid bare pods would refuse the trial and admit the job's own.
        let owner = json!({"apiVersion": spec.job.api_version, "kind": spec.job.kind, "name": spec.job.name, "uid": spec.job.uid, "controller": true});
        pod["metadata"]["ownerReferences"] = json!([owner]);
        pod["metadata"]["generateName"] = json!(format!("{}-", spec.job.name));
        Ok(Self { need, ranks: set.ranks, pod: pod.to_string(), template: digest(&common.to_string()) })
    }

    pub(super) fn pod(&self) -> Value {
        serde_json::from_str(&self.pod).unwrap_or_default()
    }
}

fn invalid(problem: impl std::fmt::Display) -> Verdict {
    Verdict::refused(INVALID_MANIFEST, format!("the Assignment's spec.manifest cannot be used: {problem}"))
}

/// Decodes the manifest, and makes sure that it is the job that the Assignment names, which the allow-list judges.
pub(super) fn read_manifest(spec: &AssignmentSpec) -> Result<Value, Verdict> {
    if spec.manifest.len() > MAX_MANIFEST_BYTES {
        return Err(invalid(format!("it has over {MAX_MANIFEST_BYTES} bytes; make the job smaller")));
    }
    let manifest: Value = serde_json::from_str(&spec.manifest)
        .map_err(|error| invalid(format!("it is not JSON ({error}); write the job as JSON text")))?;
    let job = &spec.job;
    for (field, found, wanted) in [
        ("apiVersion", &manifest["apiVersion"], &job.api_version),
        ("kind", &manifest["kind"], &job.kind),
        ("metadata.namespace", &manifest["metadata"]["namespace"], &job.namespace),
        ("metadata.name", &manifest["metadata"]["name"], &job.name),
    ] {
        if found != wanted || wanted.is_empty() {
            return Err(invalid(format!("its {field} is {found} and spec.job has {wanted:?}; set both to one value")));
        }
    }
    Ok(manifest)
}

impl Plan {
    /// For the Assignment with this name and UID.
    pub(super) fn new(
        kind: &dyn JobKind,
        manifest: &Value,
        edits: &Edits,
        spec: &AssignmentSpec,
        (name, uid): (&str, &str),
    ) -> Result<Self, Verdict> {
        // The copy has no owners, finalizers, status or time to live, whatever the manifest had.
        let mut job = kind.copy_for_worker(manifest);
        let owner = json!({
            "apiVersion": Assignment::api_version(&()), "kind": Assignment::kind(&()),
            "name": name, "uid": uid, "controller": true,
        });
        let metadata = json!({
            "labels": {ASSIGNMENT_LABEL: name},
            "annotations": {APPLIED_ANNOTATION: edits.annotation},
            "ownerReferences": [owner],
        });
        overlay(&mut job, json!({"metadata": metadata}));
        kind.edit_templates(&mut job, &mut |set, template| {
            let mut gates = template["spec"]["schedulingGates"].as_array().cloned().unwrap_or_default();
            gates.retain(|gate| gate["name"] != PLACEMENT_GATE);
            gates.push(json!({"name": PLACEMENT_GATE}));
            let labels = json!({ASSIGNMENT_LABEL: name, POD_SET_LABEL: set});
            overlay(template, json!({"metadata": {"labels": labels}, "spec": {"schedulingGates": gates}}));
            pod::set_variable(template, ATTEMPT_VARIABLE, &spec.attempt.to_string());
            pod::set_variable(template, CLUSTER_VARIABLE, &spec.cluster);
            super::provisioning::consume(template, set, spec, name);
            // It is capped here, since the job's controller and the garbage collector delete pods too.
            if PodNeeds::from_template(template).is_ok_and(|pod| pod.grace_seconds() > grace_cap(spec)) {
                overlay(template, json!({"spec": {"terminationGracePeriodSeconds": grace_cap(spec)}}));
            }
        });
        let sets = kind.pod_sets(&job).map_err(invalid)?;
        let mut dependencies = BTreeSet::new();
        let mut note = |template: &Value| {
            let found = pod::references(template);
            dependencies.extend(found.config_maps.into_iter().map(|name| (Dependency::ConfigMap, name)));
            dependencies.extend(found.claims.into_iter().map(|name| (Dependency::PersistentVolumeClaim, name)));
            dependencies.extend(found.secrets.into_iter().map(|name| (Dependency::Secret, name)));
        };
        if kind.profile().form.is_gated() {
            // One pod set may stand for several templates.
            kind.edit_templates(&mut job, &mut |_, template| note(template));
        } else {
            for set in &sets {
                note(&set.template);
            }
        }
        let brought = kind.brings(&job);
        dependencies.retain(|(kind, name)| !brought.contains(&(&format!("{kind:?}"), name)));
        if dependencies.len() > MAX_DEPENDENCIES {
            let problem = format!("its pods need over {MAX_DEPENDENCIES} ConfigMaps, Secrets and claims; merge some");
            return Err(invalid(problem));
        }
        let pod_sets = sets.iter().map(|set| PodSetPlan::new(set, spec, &brought)).collect::<Result<_, _>>()?;
        kind.seal(&mut job);
        Ok(Self { job: job.to_string().into(), has_runtime: kind.runtime(&job).is_some(), pod_sets, dependencies })
    }
}

/// In seconds. With 0, a pod would vanish at once, while its containers still run.
pub(super) fn grace_cap(spec: &AssignmentSpec) -> i64 {
    spec.grace_seconds.max(1)
}

pub(super) fn check_placement(placement: &[PodSetPlacement]) -> Result<(), Verdict> {
    let mut names = BTreeSet::new();
    for PodSetPlacement { name, requests, .. } in placement {
        let problem = match requests.iter().find(|(_, amount)| **amount < 0) {
            Some((resource, _)) => format!("books a negative amount of {resource}; book zero or more"),
            None if !names.insert(name) => "is listed twice; list it once".to_owned(),
            None => continue,
        };
        return Err(Verdict::refused(INVALID_ASSIGNMENT, format!("spec.podSets: pod set {name} {problem}")));
    }
    Ok(())
}

/// Says what a pod set needs beyond its placement, if anything.
pub(super) fn excess(
    PodSetNeed { name, count, requests }: &PodSetNeed,
    placement: &[PodSetPlacement],
) -> Option<String> {
    let placed = placement.iter().find(|placed| placed.name == *name);
    let booked: u64 = placed.iter().flat_map(|placed| &placed.nodes).map(|node| u64::from(node.pods)).sum();
    if u64::from(*count) > booked {
        return Some(format!("pod set {name} has {count} pods, but {booked} are booked"));
    }
    let placed = placed?;
    requests.iter().find_map(|(resource, &need)| {
        let booked = placed.requests.get(resource).copied().unwrap_or(0);
        let show = |amount: i64| Quantity::from_amount(resource, amount.into());
        (need > booked)
            .then(|| format!("a pod of set {name} needs {} {resource}, but {} is booked", show(need), show(booked)))
    })
}
