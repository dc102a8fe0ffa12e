//! The pods that each kind's operator would make, with the labels by which it numbers them.

use serde_json::{Value, json};

use super::{each, text};

/// On a pod that a played operator has made: which part of its job it belongs to.
pub(super) const PLAYED_LABEL: &str = "lab.fleetq.dev/role";

struct Planned {
    role: String,
    template: Value,
    labels: Value,
}

pub(super) fn of(job: &Value, runtimes: &[&Value]) -> Vec<Value> {
    let name = text(job, "name");
    let owner = json!({"apiVersion": job["apiVersion"], "kind": job["kind"], "name": name, "uid": text(job, "uid"), "controller": true});
    let pod = |(number, Planned { role, template, labels }): (usize, Planned)| {
        let mut pod = json!({"kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        // The lab's history knows a pod's job by this label.
        let common = json!({PLAYED_LABEL: role, "batch.kubernetes.io/job-name": name});
        let metadata = json!({"name": format!("{name}-{number}"), "ownerReferences": [owner], "labels": common});
        json_patch::merge(&mut pod, &json!({"metadata": metadata, "spec": {"restartPolicy": "Never"}}));
        json_patch::merge(&mut pod, &json!({"metadata": {"labels": labels}}));
        pod
    };
    plan(job, runtimes).into_iter().enumerate().map(pod).collect()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(1)
}

fn numbered(role: &str, template: &Value, pods: u64, labels: impl Fn(u64) -> Value) -> Vec<Planned> {
    (0..pods)
        .map(|index| Planned { role: role.to_owned(), template: template.clone(), labels: labels(index) })
        .collect()
}

fn by(label: &str) -> impl Fn(u64) -> Value {
    move |index| json!({label: index.to_string()})
}

fn plan(job: &Value, runtimes: &[&Value]) -> Vec<Planned> {
    let (spec, plain) = (&job["spec"], |_| json!({}));
    match job["kind"].as_str().unwrap_or_default() {
        "JobSet" => each(&spec["replicatedJobs"]).flat_map(replicated_job).collect(),
        "TrainJob" => train_job(spec, runtimes),
        "RayJob" => {
            let cluster = &spec["rayClusterSpec"];
            let workers = each(&cluster["workerGroupSpecs"]).flat_map(|group| {
                numbered(
                    "worker",
                    &group["template"],
                    number(&group["replicas"]),
                    by("ray.io/worker-group-replica-index"),
                )
            });
            let singles =
                [("head", &cluster["headGroupSpec"]["template"]), ("submitter", &spec["submitterPodTemplate"])];
            singles.into_iter().flat_map(|(role, template)| numbered(role, template, 1, plain)).chain(workers).collect()
        }
        "AppWrapper" => {
            each(&spec["components"]).flat_map(|component| plan(&component["template"], runtimes)).collect()
        }
        "LeaderWorkerSet" => {
            let (group, size) = (&spec["leaderWorkerTemplate"], number(&spec["leaderWorkerTemplate"]["size"]));
            let pod = |at: u64| Planned {
                role: "server".to_owned(),
                template: group
                    .get("leaderTemplate")
                    .filter(|_| at.is_multiple_of(size))
                    .unwrap_or(&group["workerTemplate"])
                    .clone(),
                labels: json!({
                    "leaderworkerset.sigs.k8s.io/group-index": (at / size).to_string(),
                    "leaderworkerset.sigs.k8s.io/worker-index": (at % size).to_string(),
                }),
            };
            (0..number(&spec["replicas"]) * size).map(pod).collect()
        }
        "Deployment" => numbered("server", &spec["template"], number(&spec["replicas"]), plain),
        "Trial" => numbered("runner", &spec["runner"], number(&spec["replicas"]), plain),
        _ => {
            let lists = spec.as_object().into_iter().flatten().filter(|(field, _)| field.ends_with("ReplicaSpecs"));
            let types = lists.filter_map(|(_, types)| types.as_object()).flatten();
            let index = "training.kubeflow.org/replica-index";
            types.flat_map(|(role, of)| numbered(role, &of["template"], number(&of["replicas"]), by(index))).collect()
        }
    }
}

fn replicated_job(replicated: &Value) -> Vec<Planned> {
    let (spec, role) = (&replicated["template"]["spec"], replicated["name"].as_str().unwrap_or_default());
    let size = number(&spec["parallelism"]);
    numbered(role, &spec["template"], number(&replicated["replicas"]) * size, |at| {
        json!({
            "jobset.sigs.k8s.io/job-index": (at / size).to_string(),
            "batch.kubernetes.io/job-completion-index": (at % size).to_string(),
        })
    })
}

/// For a runtime of one replicated job with one container.
fn train_job(spec: &Value, runtimes: &[&Value]) -> Vec<Planned> {
    let Some(runtime) = runtimes.iter().find(|runtime| runtime["metadata"]["name"] == spec["runtimeRef"]["name"])
    else {
        return Vec::new();
    };
    let mut node = runtime["spec"]["template"]["spec"]["replicatedJobs"][0].clone();
    let mut container = node["template"]["spec"]["template"]["spec"]["containers"][0].clone();
    for patch in each(&spec["runtimePatches"]) {
        json_patch::merge(&mut node, &patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"][0]);
    }
    let trainer = &spec["trainer"];
    json_patch::merge(&mut container, &json!({"env": trainer["env"], "resources": trainer["resourcesPerNode"]}));
    let job = json!({"parallelism": trainer["numNodes"], "template": {"spec": {"containers": [container]}}});
    json_patch::merge(&mut node, &json!({"template": {"spec": job}}));
    replicated_job(&node)
}
