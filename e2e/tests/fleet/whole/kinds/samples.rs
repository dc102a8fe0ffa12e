//! One job of each kind. Each has two pods of a whole node, in one rack, and some have smaller pods beside those.

use fleetq_lab::{GPU, RACK_LABEL, RUN_SECONDS};
use serde_json::{Value, json};

pub(super) const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// A field of pods that neither fleetq nor these API servers know.
pub(super) const NEWER_FIELD: &str = "fromANewerKubernetes";

pub(super) struct Sample {
    pub(super) name: &'static str,
    pub(super) objects: Vec<Value>,
    /// The name and count of each pod set. The last with two pods has the GPUs.
    pub(super) pod_sets: &'static [(&'static str, u64)],
    /// The pod label that numbers those two.
    pub(super) rank_label: Option<&'static str>,
    /// Where its status says that it has succeeded, and with which word. A server never does.
    pub(super) success: Option<(&'static str, &'static str)>,
}

impl Sample {
    pub(super) fn kind(&self) -> &str {
        self.objects[0]["kind"].as_str().unwrap()
    }

    pub(super) fn pods(&self) -> usize {
        self.pod_sets.iter().map(|(_, count)| usize::try_from(*count).unwrap()).sum()
    }
}

pub(super) fn template(gpus: u32) -> Value {
    let mut annotations = json!({RUN_SECONDS: "forever"});
    if gpus > 0 {
        annotations["kueue.x-k8s.io/podset-required-topology"] = json!(RACK_LABEL);
    }
    let container =
        json!({"name": "node", "image": "example.com/trainer:1", "resources": {"limits": {GPU: gpus, "cpu": "500m"}}});
    json!({"metadata": {"annotations": annotations}, "spec": {"restartPolicy": "Never", "containers": [container]}})
}

pub(super) fn job(kind: &str, name: &str, spec: Value) -> Value {
    Value::from_iter([
        ("kind", json!(kind)),
        ("metadata", json!({"name": name, "labels": {QUEUE_LABEL: "q"}})),
        ("spec", spec),
    ])
}

pub(super) fn job_set(name: &str, jobs: u32, pods: u32) -> Value {
    let each = json!({"parallelism": pods, "completions": pods, "template": template(8)});
    job("JobSet", name, json!({"replicatedJobs": [{"name": "workers", "replicas": jobs, "template": {"spec": each}}]}))
}

/// The lab's history knows it by the name of its job.
pub(super) fn pod(job_name: &str, name: &str, gpus: u32) -> Value {
    let mut pod = template(gpus);
    let labels = json!({QUEUE_LABEL: "q", "batch.kubernetes.io/job-name": job_name});
    json_patch::merge(&mut pod, &json!({"kind": "Pod", "metadata": {"name": name, "labels": labels}}));
    pod
}

pub(super) fn runtime(name: &str) -> Value {
    let mut pod = template(8);
    pod["spec"]["containers"][0].as_object_mut().unwrap().remove("resources");
    let step = json!({"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}});
    let jobs = json!([{"name": "node", "template": {"metadata": step, "spec": {"template": pod}}}]);
    let spec = json!({"mlPolicy": {"numNodes": 1, "torch": {}}, "template": {"spec": {"replicatedJobs": jobs}}});
    json!({"kind": "ClusterTrainingRuntime", "metadata": {"name": name}, "spec": spec})
}

const CONDITION: &str = "/conditions/0/type";
const REPLICA_INDEX: Option<&str> = Some("training.kubeflow.org/replica-index");

fn kubeflow(
    kind: &str,
    name: &'static str,
    field: &str,
    pod_sets: &'static [(&'static str, u64)],
    first: &str,
) -> Sample {
    let mut types = json!({"Worker": {"replicas": 2, "template": template(8)}});
    types["Worker"]["template"]["spec"][NEWER_FIELD] = json!({"kept": true});
    if !first.is_empty() {
        types[first] = json!({"template": template(0)});
    }
    let objects = vec![job(kind, name, json!({field: types}))];
    Sample { name, objects, pod_sets, rank_label: REPLICA_INDEX, success: Some((CONDITION, "Succeeded")) }
}

pub(super) fn all(runtime: &str) -> Vec<Sample> {
    let sample = |name, object, pod_sets, rank_label, success| Sample {
        name,
        objects: vec![object],
        pod_sets,
        rank_label,
        success,
    };
    let resources = template(8)["spec"]["containers"][0]["resources"].take();
    let train = json!({"runtimeRef": {"name": runtime}, "trainer": {"numNodes": 2, "resourcesPerNode": resources}});
    let cluster = json!({"headGroupSpec": {"template": template(0)}, "workerGroupSpecs": [{"groupName": "gpus", "replicas": 2, "template": template(8)}]});
    let ray = json!({"shutdownAfterJobFinishes": true, "rayClusterSpec": cluster, "submitterPodTemplate": template(0)});
    let mut wrapped = job_set("inner", 1, 2);
    (wrapped["apiVersion"], wrapped["metadata"]["labels"]) = (json!("jobset.x-k8s.io/v1alpha2"), json!({}));
    let servers = json!({"replicas": 1, "leaderWorkerTemplate": {"size": 3, "leaderTemplate": template(0), "workerTemplate": template(8)}});
    let member = |index: u32| {
        let mut pod = pod("group", &format!("member-{}", 9 - index), 8);
        let labels =
            json!({"kueue.x-k8s.io/pod-group-name": "group", "kueue.x-k8s.io/pod-group-pod-index": index.to_string()});
        json_patch::merge(
            &mut pod,
            &json!({"metadata": {"labels": labels, "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"}}}),
        );
        pod
    };
    let mut trial =
        job("Trial", "trial", json!({"managedBy": "kueue.x-k8s.io/multikueue", "replicas": 2, "runner": template(8)}));
    trial["metadata"]["labels"] = json!({"kueue.x-k8s.io/prebuilt-workload-name": "for-trial"});
    let prebuilt = json!({"queueName": "q", "podSets": [{"name": "runners", "count": 2, "template": template(8)}]});
    let (completion, phase) = (Some("batch.kubernetes.io/job-completion-index"), Some(("/phase", "Succeeded")));
    vec![
        sample(
            "jobset",
            job_set("jobset", 2, 1),
            &[("workers", 2)],
            Some("jobset.sigs.k8s.io/job-index"),
            Some((CONDITION, "Completed")),
        ),
        kubeflow("PyTorchJob", "torch", "pytorchReplicaSpecs", &[("master", 1), ("worker", 2)], "Master"),
        kubeflow("TFJob", "tensorflow", "tfReplicaSpecs", &[("ps", 1), ("worker", 2)], "PS"),
        kubeflow("JAXJob", "jax", "jaxReplicaSpecs", &[("worker", 2)], ""),
        kubeflow("XGBoostJob", "boost", "xgbReplicaSpecs", &[("worker", 2)], ""),
        kubeflow("PaddleJob", "paddle", "paddleReplicaSpecs", &[("worker", 2)], ""),
        kubeflow("MPIJob", "mpi", "mpiReplicaSpecs", &[("launcher", 1), ("worker", 2)], "Launcher"),
        sample("train", job("TrainJob", "train", train), &[("node", 2)], completion, Some((CONDITION, "Complete"))),
        sample(
            "ray",
            job("RayJob", "ray", ray),
            &[("head", 1), ("gpus", 2), ("submitter", 1)],
            Some("ray.io/worker-group-replica-index"),
            Some(("/jobStatus", "SUCCEEDED")),
        ),
        sample(
            "wrapper",
            job("AppWrapper", "wrapper", json!({"components": [{"template": wrapped}]})),
            &[("wrapper-0", 2)],
            completion,
            phase,
        ),
        sample(
            "servers",
            job("LeaderWorkerSet", "servers", servers),
            &[("leader", 1), ("worker", 2)],
            Some("leaderworkerset.sigs.k8s.io/worker-index"),
            None,
        ),
        sample("single", pod("single", "single", 8), &[("main", 1)], None, phase),
        Sample {
            name: "group",
            objects: vec![member(0), member(1)],
            pod_sets: &[("", 2)],
            rank_label: Some("kueue.x-k8s.io/pod-group-pod-index"),
            success: phase,
        },
        Sample {
            name: "trial",
            objects: vec![trial, json!({"kind": "Workload", "metadata": {"name": "for-trial"}, "spec": prebuilt})],
            pod_sets: &[("runners", 2)],
            rank_label: None,
            success: Some((CONDITION, "Succeeded")),
        },
    ]
}
