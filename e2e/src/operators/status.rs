//! The status that each kind's operator would write. A job fails with any pod, and succeeds when all have.

use serde_json::{Value, json};

use super::{each, is_deleted, pods::PLAYED_LABEL};

const LONG_AGO: &str = "2026-01-01T00:00:00Z";
const ENDS: [&str; 4] = ["Complete", "Completed", "Succeeded", "Failed"];

pub(super) fn has_ended(job: &Value) -> bool {
    let status = &job["status"];
    let mut told = each(&status["conditions"])
        .map(|condition| &condition["type"])
        .chain([&status["phase"], &status["jobDeploymentStatus"]]);
    told.any(|state| ENDS.iter().any(|end| state == end))
}

pub(super) fn of(job: &Value, pods: &[&Value], wanted: usize) -> Value {
    let count = |phase: &str| pods.iter().filter(|pod| !is_deleted(pod) && pod["status"]["phase"] == phase).count();
    let (active, succeeded) = (count("Running"), count("Succeeded"));
    let state = match wanted {
        0 => "Suspended",
        _ if count("Failed") > 0 => "Failed",
        _ if succeeded == wanted => "Succeeded",
        _ if active + succeeded == wanted => "Running",
        _ => "Created",
    };
    let only = |kind: &str| json!([{"type": kind, "status": "True", "reason": "Played", "message": "", "lastTransitionTime": LONG_AGO}]);
    let or_when_done = |done: &'static str| if state == "Succeeded" { done } else { state };
    let role = pods.first().map_or(json!("none"), |pod| pod["metadata"]["labels"][PLAYED_LABEL].clone());
    let all_jobs: u64 = each(&job["spec"]["replicatedJobs"]).map(|jobs| jobs["replicas"].as_u64().unwrap_or(1)).sum();
    let running = if state == "Running" { all_jobs.max(1) } else { 0 };
    let jobs =
        json!([{"name": role, "active": running, "ready": running, "failed": 0, "succeeded": 0, "suspended": 0}]);
    match job["kind"].as_str().unwrap_or_default() {
        "JobSet" => json!({"conditions": only(or_when_done("Completed")), "replicatedJobsStatus": jobs, "restarts": 0}),
        "TrainJob" => json!({"conditions": only(or_when_done("Complete")), "jobsStatus": jobs}),
        "RayJob" => json!({
            "jobDeploymentStatus": or_when_done("Complete"), "jobStatus": state.to_uppercase(), "succeeded": 0, "failed": 0,
            "rayClusterStatus": {"state": if state == "Running" { "ready" } else { "suspended" }},
        }),
        "AppWrapper" if state == "Running" => {
            json!({"phase": state, "conditions": [only("PodsReady")[0], only("ResourcesDeployed")[0]]})
        }
        "AppWrapper" => json!({"phase": state}),
        "LeaderWorkerSet" => {
            json!({"readyReplicas": if state == "Running" { job["spec"]["replicas"].clone() } else { json!(0) }})
        }
        _ => json!({"conditions": only(state), "replicaStatuses": {"Worker": {"active": active}}}),
    }
}
