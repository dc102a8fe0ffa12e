//! The adapter for TrainJob, whose pods are those of its runtime's JobSet as the job changes them.

use std::collections::BTreeMap;

use kube::core::ApiResource;
use serde_json::{Value, json};

use super::job_set::JobSet;
use super::status::counter;
use super::{CONTEXT, JobKind, JobPodSet, Profile, Role};
use crate::raw::{at, items, merge_by_name, object_at};
use crate::{FieldError, excerpt};

/// The owner of the entry of `runtimePatches` that has an admission's additions. Kueue's has the same.
const PATCH_MANAGER: &str = "kueue.x-k8s.io/manager";
const PATCHED_JOBS: &str = "/trainingRuntimeSpec/template/spec/replicatedJobs";
const POD_TEMPLATE: &str = "/template/spec/template";
const STEP_LABEL: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
/// The name of the trainer's container, and of the replicated job that has MPI's workers.
const NODE: &str = "node";
/// The containers whose variables the operator takes only from these places.
const RESERVED: [(&str, &[&str]); 3] = [
    (NODE, &["spec", "trainer"]),
    ("dataset-initializer", &["spec", "initializer", "dataset"]),
    ("model-initializer", &["spec", "initializer", "model"]),
];

/// Names a TrainingRuntime in the job's namespace, or a ClusterTrainingRuntime.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuntimeRef {
    pub resource: ApiResource,
    pub is_namespaced: bool,
    pub name: String,
}

/// ClusterTrainingRuntime and TrainingRuntime.
pub fn runtime_resources() -> [ApiResource; 2] {
    ["ClusterTrainingRuntime", "TrainingRuntime"].map(|kind| ApiResource {
        kind: kind.to_owned(),
        plural: kind.to_lowercase() + "s",
        ..TrainJob.resource()
    })
}

#[derive(Debug)]
pub(super) struct TrainJob;

impl JobKind for TrainJob {
    fn profile(&self) -> &Profile {
        &Profile {
            framework: "trainer.kubeflow.org/trainjob",
            api_version: "trainer.kubeflow.org/v1alpha1",
            kind: "TrainJob",
            plural: "trainjobs",
            own_controller: "trainer.kubeflow.org/trainjob-controller",
            needs_context: true,
            ..Profile::USUAL
        }
    }

    fn runtime(&self, job: &Value) -> Option<RuntimeRef> {
        let (named, [global, namespaced]) = (&job["spec"]["runtimeRef"], runtime_resources());
        let (is_namespaced, name) = (named["kind"] == namespaced.kind, named["name"].as_str()?.to_owned());
        Some(RuntimeRef { resource: if is_namespaced { namespaced } else { global }, is_namespaced, name })
    }

    /// Their pointers are those in the JobSet.
    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        JobSet.roles(&job_set(job)?).map_err(|fault| fault.under(IN_RUNTIME))
    }

    fn pod_sets(&self, job: &Value) -> Result<Vec<JobPodSet>, FieldError> {
        JobSet.pod_sets(&job_set(job)?).map_err(|fault| fault.under(IN_RUNTIME))
    }

    fn template_field(&self, _: &Value, index: usize) -> String {
        format!("{IN_RUNTIME}.spec.replicatedJobs[{index}].template.spec.template")
    }

    /// A patch has the shape of a pod template, so the edits go to one of our own.
    fn edit_templates(&self, job: &mut Value, edit: &mut dyn FnMut(&str, &mut Value)) {
        let own = items(&job["spec"]["runtimePatches"]).iter().find(|patch| patch["manager"] == PATCH_MANAGER);
        let mut patched = own.and_then(|patch| patch.pointer(PATCHED_JOBS)).map(items).unwrap_or_default().to_vec();
        if patched.is_empty() {
            patched =
                items(&job_set(job).unwrap_or_default()["spec"]["replicatedJobs"]).iter().map(blank_patch).collect();
        }
        for replicated in &mut patched {
            let name = replicated["name"].as_str().unwrap_or_default().to_lowercase();
            if let Some(template) = replicated.pointer_mut(POD_TEMPLATE) {
                edit(&name, template);
            }
        }
        let own = json!({"manager": PATCH_MANAGER, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": patched}}}});
        let all = others_patches(job).cloned().chain([own]).collect();
        object_at(job, &["spec"]).insert("runtimePatches".to_owned(), all);
    }

    fn restore_templates(&self, job: &mut Value, _: &BTreeMap<&str, &Value>) {
        let others: Vec<Value> = others_patches(job).cloned().collect();
        let spec = object_at(job, &["spec"]);
        if others.is_empty() {
            spec.remove("runtimePatches");
        } else {
            spec.insert("runtimePatches".to_owned(), others.into());
        }
    }

    fn seal(&self, copy: &mut Value) {
        let mut moved = Vec::new();
        self.edit_templates(copy, &mut |_, template| {
            for container in
                template.pointer_mut("/spec/containers").and_then(Value::as_array_mut).into_iter().flatten()
            {
                let place = RESERVED.iter().find(|(name, _)| container["name"] == *name).map(|(_, place)| *place);
                moved.extend(place.and_then(|place| Some((place, object_at(container, &[]).remove("env")?))));
            }
        });
        // The operator makes demands of the runtime for each initializer that the job names.
        moved.retain(|(place, _)| !place.contains(&"initializer") || at(copy, place).is_object());
        for (place, variables) in moved {
            merge_by_name(object_at(copy, place).entry("env").or_insert(json!([])), &variables);
        }
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        items(&job["status"]["jobsStatus"]).iter().any(|jobs| counter(jobs, "active") > 0)
    }

    /// While one step runs, such as a download, those that have no Jobs yet are taken to wait for it.
    fn pods_ready(&self, job: &Value) -> bool {
        let all = items(&job["status"]["jobsStatus"]);
        let has = |jobs: &Value, fields: &[&str]| fields.iter().any(|field| counter(jobs, field) > 0);
        let one_runs = all.iter().any(|jobs| has(jobs, &["ready"]));
        let is_in_order =
            |jobs| has(jobs, &["ready", "succeeded"]) || one_runs && !has(jobs, &["active", "failed", "suspended"]);
        !all.is_empty() && all.iter().all(is_in_order)
    }
}

const IN_RUNTIME: &str = "spec.runtimeRef (in the runtime) spec.template";

fn others_patches(job: &Value) -> impl Iterator<Item = &Value> {
    items(&job["spec"]["runtimePatches"]).iter().filter(|patch| patch["manager"] != PATCH_MANAGER)
}

/// Changes nothing. It names the containers, and repeats what an edit must see or would replace whole.
fn blank_patch(replicated: &Value) -> Value {
    let pod = &replicated["template"]["spec"]["template"]["spec"];
    let mut spec = json!({});
    for list in ["initContainers", "containers"].into_iter().filter(|list| pod[list].is_array()) {
        spec[list] = items(&pod[list]).iter().map(|container| json!({"name": container["name"]})).collect();
    }
    for field in
        ["nodeSelector", "tolerations", "terminationGracePeriodSeconds"].into_iter().filter(|it| !pod[it].is_null())
    {
        spec[field] = pod[field].clone();
    }
    json!({"name": replicated["name"], "template": {"spec": {"template": {"spec": spec}}}})
}

/// As much of the JobSet that the operator makes as bears on its pods' number, size and place.
fn job_set(job: &Value) -> Result<Value, FieldError> {
    let Some(runtime) = job.get(CONTEXT) else {
        let named = TrainJob.runtime(job).map(|it| format!("{} {}", it.resource.kind, excerpt(&it.name)));
        let named = named.unwrap_or_else(|| "the runtime".to_owned());
        let problem = format!("{named} does not exist on the manager cluster; create it there and on the workers");
        return Err(FieldError::new("spec.runtimeRef", problem));
    };
    let mut jobs = Value::from(items(&runtime["template"]["spec"]["replicatedJobs"]));
    for patch in others_patches(job).filter_map(|patch| patch.pointer(PATCHED_JOBS)) {
        merge_by_name(&mut jobs, patch);
    }
    let (policy, trainer) = (&runtime["mlPolicy"], &job["spec"]["trainer"]);
    let launcher_is_a_node = policy["mpi"]["runLauncherAsNode"] == true;
    for replicated in jobs.as_array_mut().into_iter().flatten() {
        let is_trainer = replicated["template"]["metadata"]["labels"][STEP_LABEL] == "trainer";
        let is_mpi_worker = policy["mpi"].is_object() && replicated["name"] == NODE;
        let pods = match trainer["numNodes"].as_i64() {
            Some(nodes) if is_mpi_worker => {
                Some(if launcher_is_a_node { nodes.saturating_sub(1).max(1) } else { nodes })
            }
            Some(nodes) if is_trainer && !policy["mpi"].is_object() => Some(nodes),
            _ if is_trainer && policy.is_object() => Some(policy["numNodes"].as_i64().unwrap_or(1)),
            _ => None,
        };
        if let Some(pods) = pods {
            object_at(replicated, &["template", "spec"])
                .extend(["parallelism", "completions"].map(|it| (it.into(), json!(pods))));
        }
        let mut node = json!({"name": NODE});
        if is_trainer {
            object_at(replicated, &[]).insert("replicas".to_owned(), json!(1));
            node["image"] = trainer["image"].clone();
        }
        if is_trainer && policy.is_object() || is_mpi_worker && launcher_is_a_node {
            node["resources"] = trainer["resourcesPerNode"].clone();
        }
        let containers =
            replicated.pointer_mut(&format!("{POD_TEMPLATE}/spec/containers")).and_then(Value::as_array_mut);
        if let Some(container) = containers.and_then(|all| all.iter_mut().find(|container| container["name"] == NODE)) {
            merge_by_name(container, &node);
        }
    }
    Ok(json!({"spec": {"replicatedJobs": jobs}}))
}
