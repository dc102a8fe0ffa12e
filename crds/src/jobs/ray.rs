//! The adapter for RayJob.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Finish, JobKind, JobPodSet, Outcome, Profile, Ranks, Role, copy, role, status};
use crate::FieldError;
use crate::raw::{items, object_at};

const HEAD: &str = "/spec/rayClusterSpec/headGroupSpec/template";
const SUBMITTER: &str = "submitterPodTemplate";
const REPLICA_LABEL: &str = "ray.io/worker-group-replica-index";
const HOST_LABEL: &str = "ray.io/replica-host-index";
const STATE: &str = "jobDeploymentStatus";

#[derive(Debug)]
pub(super) struct RayJob;

impl JobKind for RayJob {
    fn profile(&self) -> &Profile {
        &Profile {
            framework: "ray.io/rayjob",
            api_version: "ray.io/v1",
            kind: "RayJob",
            plural: "rayjobs",
            own_controller: "ray.io/kuberay-operator",
            ..Profile::USUAL
        }
    }

    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        let spec = &job["spec"];
        if spec["clusterSelector"].as_object().is_some_and(|selector| !selector.is_empty()) {
            let problem = "a job on an existing RayCluster has no pods to queue; give it a rayClusterSpec instead";
            return Err(FieldError::new("spec.clusterSelector", problem));
        }
        let mut roles = cluster_roles(job, "/spec/rayClusterSpec")?;
        if submits_from_a_job(job) {
            roles.push(Role::new("submitter", format!("/spec/{SUBMITTER}"), 1, Ranks::default()));
        }
        Ok(roles)
    }

    fn pod_sets(&self, job: &Value) -> Result<Vec<JobPodSet>, FieldError> {
        let mut job = job.clone();
        spell_out_submitter(&mut job);
        let sidecar = (job["spec"]["submissionMode"] == "SidecarMode").then(|| submitter_container(&job));
        if let Some(Value::Array(containers)) = job.pointer_mut(&format!("{HEAD}/spec/containers")) {
            containers.extend(sidecar);
        }
        let roles = self.roles(&job)?;
        let collector = collector_container(&job);
        for role in roles.iter().filter(|role| !role.pointer.ends_with(SUBMITTER)) {
            if let Some(Value::Array(containers)) = job.pointer_mut(&format!("{}/spec/containers", role.pointer)) {
                containers.extend(collector.clone());
            }
        }
        role::pod_sets(&job, &roles)
    }

    fn edit_templates(&self, job: &mut Value, edit: &mut dyn FnMut(&str, &mut Value)) {
        spell_out_submitter(job);
        role::edit_templates(job, &self.roles(job).unwrap_or_default(), edit);
    }

    fn faults(&self, job: &Value) -> Vec<FieldError> {
        let spec = &job["spec"];
        let stays = (spec["shutdownAfterJobFinishes"] != true).then(|| {
            FieldError::new("spec.shutdownAfterJobFinishes", "its cluster must go when its quota does; write true")
        });
        let scales = (spec["rayClusterSpec"]["enableInTreeAutoscaling"] == true).then(|| {
            let problem = "Ray's autoscaling is not supported, since a job's size is fixed when it is admitted; \
                           remove this, and set each group's replicas";
            FieldError::new("spec.rayClusterSpec.enableInTreeAutoscaling", problem)
        });
        let waits = (spec["submissionMode"] == "InteractiveMode").then(|| {
            let problem = "InteractiveMode is not supported, since such a job can be neither suspended nor started \
                           again by itself; remove this, and give the job an entrypoint";
            FieldError::new("spec.submissionMode", problem)
        });
        [stays, scales, waits].into_iter().flatten().collect()
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        !matches!(
            job["status"][STATE].as_str(),
            None | Some("" | "Suspended" | "Complete" | "Failed" | "ValidationFailed")
        )
    }

    fn pods_ready(&self, job: &Value) -> bool {
        job["status"]["rayClusterStatus"]["state"] == "ready"
    }

    fn finish(&self, job: &Value) -> Option<Finish> {
        let status = &job["status"];
        let outcome = match status[STATE].as_str()? {
            "Complete" if status["jobStatus"] == "SUCCEEDED" => Outcome::Succeeded,
            "Complete" | "Failed" | "ValidationFailed" => Outcome::Failed,
            _ => return None,
        };
        Some(status::finish_of(outcome, status))
    }

    fn conclude(&self, status: &mut Value, outcome: Outcome, message: &str, now: Timestamp) {
        let (state, of_job) = if outcome == Outcome::Failed { ("Failed", "FAILED") } else { ("Complete", "SUCCEEDED") };
        let status = object_at(status, &[]);
        status.extend([(STATE, state), ("jobStatus", of_job)].map(|(field, text)| (field.to_owned(), json!(text))));
        status.extend((!message.is_empty()).then(|| ("message".to_owned(), json!(message))));
        status.entry("endTime").or_insert_with(|| status::whole_seconds(now));
    }

    fn idle_status(&self) -> Value {
        json!({STATE: "Suspended"})
    }

    fn copy_for_worker(&self, job: &Value) -> Value {
        let mut copy = copy::for_worker(self, job);
        // It can have the copy delete itself.
        object_at(&mut copy, &["spec"]).remove("deletionStrategy");
        copy
    }
}

/// The head and the worker groups of the cluster whose spec is at this pointer.
pub(super) fn cluster_roles(job: &Value, cluster: &str) -> Result<Vec<Role>, FieldError> {
    let mut roles = vec![Role::new("head", format!("{cluster}/headGroupSpec/template"), 1, Ranks::default())];
    for (index, group) in
        job.pointer(&format!("{cluster}/workerGroupSpecs")).map(items).unwrap_or_default().iter().enumerate()
    {
        let path = format!("{cluster}/workerGroupSpecs/{index}");
        let count = |field: &str, default| role::count(job, &format!("{path}/{field}"), default);
        let replicas = count("replicas", 0)?.max(count("minReplicas", 0)?).min(count("maxReplicas", u32::MAX)?);
        let (replicas, hosts) = (if group["suspend"] == true { 0 } else { replicas }, count("numOfHosts", 1)?.max(1));
        let pods = role::product(replicas, hosts, &format!("{path}/replicas"))?;
        let ranks =
            if hosts > 1 { Ranks::by(HOST_LABEL).in_groups(REPLICA_LABEL, replicas) } else { Ranks::by(REPLICA_LABEL) };
        roles.push(Role::new(group["groupName"].as_str().unwrap_or_default(), path + "/template", pods, ranks));
    }
    Ok(roles)
}

fn submits_from_a_job(job: &Value) -> bool {
    matches!(job["spec"]["submissionMode"].as_str(), None | Some("" | "K8sJobMode"))
}

/// Without a template of its own, the submitter's pod could be neither counted nor placed.
fn spell_out_submitter(job: &mut Value) {
    if submits_from_a_job(job) && !job["spec"][SUBMITTER].is_object() {
        let template = json!({"spec": {"restartPolicy": "Never", "containers": [submitter_container(job)]}});
        object_at(job, &["spec"]).insert(SUBMITTER.to_owned(), template);
    }
}

/// The one that KubeRay makes.
fn submitter_container(job: &Value) -> Value {
    let resources = json!({"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}});
    let image = job.pointer(&format!("{HEAD}/spec/containers/0/image"));
    json!({"name": "ray-job-submitter", "image": image, "resources": resources})
}

/// The one that KubeRay adds to each pod of a cluster that has a history server.
fn collector_container(job: &Value) -> Option<Value> {
    let options = job.pointer("/spec/rayClusterSpec/historyServerOptions/collectorOptions")?.as_object()?;
    let usual = json!({"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}});
    let resources = options.get("resources").unwrap_or(&usual);
    Some(json!({"name": "ray-history-collector", "image": options.get("image"), "resources": resources}))
}
