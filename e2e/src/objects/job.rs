//! A builder of Jobs.

use serde_json::{Value, json};

use crate::{
    EXIT_CODE, GPU, READY, RUN_SECONDS, SAVE_EVERY_SECONDS, SAVE_ON_REQUEST_SECONDS, STOP_SECONDS, WAITING_REASON,
};

/// A Job as a user submits it. It starts as one pod with one GPU, which runs until it is ended.
#[derive(Clone, Debug)]
pub struct Job(Value);

impl Job {
    pub fn new(name: &str, queue: &str) -> Self {
        Self::unqueued(name).label("kueue.x-k8s.io/queue-name", queue)
    }

    /// A Job that fleetq leaves alone.
    pub fn unqueued(name: &str) -> Self {
        let container = json!({"name": "main", "image": "example.com/trainer:1"});
        let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec});
        Self(job).gpus(1).pod_annotation(RUN_SECONDS, "forever")
    }

    /// Makes it an Indexed Job whose pods all run at once.
    pub fn pods(self, count: u32) -> Self {
        self.with(json!({"spec": {"completionMode": "Indexed", "parallelism": count, "completions": count}}))
    }

    /// For each pod.
    pub fn gpus(self, count: u32) -> Self {
        self.resource(GPU, &count.to_string())
    }

    /// Sets a limit of each pod, which is also its request.
    pub fn resource(self, name: &str, quantity: &str) -> Self {
        self.container(json!({"resources": {"limits": {name: quantity}}}))
    }

    /// Each pod exits after this long.
    pub fn seconds(self, seconds: impl Into<f64>) -> Self {
        self.pod_annotation(RUN_SECONDS, &seconds.into().to_string())
    }

    /// Each pod takes this long to stop, within its grace period.
    pub fn stop_seconds(self, seconds: impl Into<f64>) -> Self {
        self.pod_annotation(STOP_SECONDS, &seconds.into().to_string())
    }

    /// Its pods exit with this code when their [`Self::seconds`] are up, and the first to do so fails the Job.
    pub fn fails_with(self, exit_code: u8) -> Self {
        self.pod_annotation(EXIT_CODE, &exit_code.to_string()).with(json!({"spec": {"backoffLimit": 0}}))
    }

    /// Its pods never start, for a reason such as `ImagePullBackOff`.
    pub fn waiting(self, reason: &str) -> Self {
        self.pod_annotation(WAITING_REASON, reason)
    }

    /// Its pods run, but are not ready until [`crate::Tenant::set_ready`] says so.
    pub fn not_ready(self) -> Self {
        self.pod_annotation(READY, "false")
    }

    /// Each pod saves its state this often.
    pub fn saves_every(self, seconds: impl Into<f64>) -> Self {
        self.pod_annotation(SAVE_EVERY_SECONDS, &seconds.into().to_string())
    }

    /// Each pod saves its state when the shim asks, which takes this long.
    pub fn saves_on_request(self, seconds: impl Into<f64>) -> Self {
        self.pod_annotation(SAVE_ON_REQUEST_SECONDS, &seconds.into().to_string())
    }

    /// What it tells the manager of its saves, as a duration such as `10m`. It does not make the pods save.
    pub fn checkpoint_interval(self, interval: &str) -> Self {
        self.annotation(fleetq_crds::fleet::CHECKPOINT_INTERVAL_ANNOTATION, interval)
    }

    /// Names its WorkloadPriorityClass.
    pub fn priority(self, class: &str) -> Self {
        self.label("kueue.x-k8s.io/priority-class", class)
    }

    pub fn cluster_selector(self, selector: &str) -> Self {
        self.annotation(fleetq_crds::fleet::CLUSTER_SELECTOR_ANNOTATION, selector)
    }

    /// It may be split over this many clusters.
    pub fn max_clusters(self, count: u32) -> Self {
        self.annotation(fleetq_crds::fleet::MAX_CLUSTERS_ANNOTATION, &count.to_string())
    }

    /// All its pods must be in one domain of this level.
    pub fn within(self, level: &str) -> Self {
        self.pod_annotation(fleetq_crds::kueue::REQUIRED_TOPOLOGY_ANNOTATION, level)
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn pod_annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"spec": {"template": {"metadata": {"annotations": {key: value}}}}}))
    }

    /// Merges a patch into the pods' spec.
    #[expect(clippy::needless_pass_by_value, reason = "callers write the patch in place")]
    pub fn pod_spec(self, patch: Value) -> Self {
        self.with(json!({"spec": {"template": {"spec": patch}}}))
    }

    /// Merges a patch into the first container.
    #[expect(clippy::needless_pass_by_value, reason = "callers write the patch in place")]
    pub fn container(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.0["spec"]["template"]["spec"]["containers"][0], &patch);
        self
    }

    /// Merges a patch into the whole Job.
    #[expect(clippy::needless_pass_by_value, reason = "callers write the patch in place")]
    pub fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.0, &patch);
        self
    }
}

impl From<Job> for Value {
    fn from(job: Job) -> Self {
        job.0
    }
}
