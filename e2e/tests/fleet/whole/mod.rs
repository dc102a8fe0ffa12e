//! The whole product as its users meet it: the manager, the shims and real control planes.

mod adoption;
mod autoscaling;
mod by_topology;
mod checks;
mod clean_exits;
mod configured;
mod deletions;
mod dispatch;
mod edits;
mod failover;
mod faults;
mod flavors;
mod heroes;
mod insight;
mod kinds;
mod lease_plugin;
mod lease_status;
mod lease_webhook;
mod mutations;
mod plugin;
mod pod_counts;
mod preemption;
mod queues;
mod quota;
mod quota_edits;
mod quota_guide;
mod refusals;
mod split_gangs;
mod stops;
mod timeouts;
mod writes;

use std::time::Duration;

use anyhow::Result;
use fleetq_crds::fleet::ATTEMPT_VARIABLE;
use fleetq_lab::{
    Cluster, GPU, Job, Queue, REGION_LABEL, Run, Tenant, condition, consistently, eventually, kueue_object,
};
use serde_json::{Value, json};

/// How long a test watches for something that must not happen.
const A_WHILE: Duration = Duration::from_secs(1);
const NO_QUOTA: &str = "insufficient unused quota";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn spec(patch: Value) -> Value {
    Value::from_iter([("spec", patch)])
}

fn only_on(worker: &Cluster, job: Job) -> Job {
    job.cluster_selector(&format!("{REGION_LABEL}={}", worker.name()))
}

/// Its pods outlive their deletion until the test ends them.
fn slow_to_stop(job: Job) -> Job {
    job.stop_seconds(600).pod_spec(json!({"terminationGracePeriodSeconds": 600}))
}

fn reading(config_map: &str, job: Job) -> Job {
    job.pod_spec(json!({"volumes": [{"name": "data", "configMap": {"name": config_map}}]}))
}

fn config_map(name: &str) -> Value {
    json!({"kind": "ConfigMap", "metadata": {"name": name}})
}

/// Submits a job of one pod, and waits until that runs.
async fn start(t: &Tenant<'_>, job: Job) -> Result<Run> {
    let job = t.create(job).await?;
    Ok(t.wait_running(name_of(&job), 1).await?.remove(0))
}

/// Lets a running job succeed, and waits until the manager shows that.
async fn complete(t: &Tenant<'_>, job: &str) -> Result<Value> {
    t.end(job, 0);
    t.wait_true("Job", job, "Complete").await
}

/// Waits until the job holds no quota for a reason that contains `reason`, and returns its Workload.
async fn wait_pending(t: &Tenant<'_>, job: &str, reason: &str) -> Result<Value> {
    t.wait_workload(job, |workload| is_pending(workload, reason)).await
}

fn is_pending(workload: &Value, reason: &str) -> bool {
    let reserved = condition(workload, "QuotaReserved");
    reserved["status"] == "False" && text(&reserved["message"]).contains(reason)
}

/// Submits a job that must wait for a reason that contains `reason`, and returns the whole reason.
async fn submit_pending(t: &Tenant<'_>, job: Job, reason: &str) -> Result<String> {
    let job = t.create(job).await?;
    let workload = wait_pending(t, name_of(&job), reason).await?;
    assert!(t.runs(name_of(&job)).is_empty());
    Ok(text(&condition(&workload, "QuotaReserved")["message"]).to_owned())
}

async fn wait_evicted(t: &Tenant<'_>, job: &str, reason: &str) -> Result<Value> {
    wait_condition(t, job, "Evicted", "True", reason).await
}

/// Waits until one pod of the job runs in a later attempt than `earlier`.
async fn wait_rerun(t: &Tenant<'_>, earlier: &Run) -> Result<Run> {
    let is_later = |runs: &Vec<Run>| matches!(&runs[..], [run] if attempt(run) > attempt(earlier));
    match eventually("the job runs again", async || Ok(t.running(&earlier.job)), is_later).await {
        Ok(mut runs) => Ok(runs.remove(0)),
        Err(error) => anyhow::bail!("{error}\nIts Workload's status: {:#}", t.workload(&earlier.job).await?["status"]),
    }
}

fn attempt(run: &Run) -> u64 {
    run.env[ATTEMPT_VARIABLE].parse().expect("the attempt is a number")
}

/// Watches for a while that no pod of the tenant starts or ends.
async fn assert_steady(t: &Tenant<'_>) -> Result<()> {
    let states = |runs: &Vec<Run>| runs.iter().map(Run::is_running).collect::<Vec<_>>();
    let before = states(&t.all_runs());
    consistently(A_WHILE, "no pod starts or ends", async || Ok(t.all_runs()), |runs| states(runs) == before).await
}

/// Waits until the tenant's ClusterQueue shows these counts of pending and admitted workloads, and none in between.
async fn wait_counts(t: &Tenant<'_>, queue: &str, pending: u32, admitted: u32) -> Result<Value> {
    t.wait("ClusterQueue", &t.name(queue), |queue| has_counts(queue, pending, admitted)).await
}

/// Waits until the ClusterQueue `q` shows these counts, and this many GPUs as reserved.
async fn wait_usage(t: &Tenant<'_>, pending: u32, admitted: u32, gpus: &str) -> Result<Value> {
    let shows = |queue: &Value| has_counts(queue, pending, admitted) && reserved(queue)["total"] == gpus;
    t.wait("ClusterQueue", &t.name("q"), shows).await
}

fn has_counts(queue: &Value, pending: u32, admitted: u32) -> bool {
    let status = &queue["status"];
    status["pendingWorkloads"] == pending
        && status["reservingWorkloads"] == admitted
        && status["admittedWorkloads"] == admitted
}

/// What a queue's status shows as reserved of its first resource.
fn reserved(queue: &Value) -> &Value {
    &queue["status"]["flavorsReservation"][0]["resources"][0]
}

async fn wait_inactive(t: &Tenant<'_>, kind: &str, name: &str, reason: &str, naming: &str) -> Result<Value> {
    let explains = |object: &Value| {
        let active = condition(object, "Active");
        active["status"] == "False" && active["reason"] == reason && text(&active["message"]).contains(naming)
    };
    t.wait(kind, name, explains).await
}

/// The tenant's Assignments on a worker.
async fn assignments(t: &Tenant<'_>, worker: &Cluster) -> Result<Vec<Value>> {
    let mut all = worker.list("Assignment").await?;
    all.retain(|assignment| assignment["spec"]["job"]["namespace"] == t.namespace());
    Ok(all)
}

/// Waits until the job has an Assignment on the worker that `holds` accepts.
async fn wait_assignment(t: &Tenant<'_>, worker: &Cluster, job: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    let wanted = |assignment: &Value| assignment["spec"]["job"]["name"] == job && holds(assignment);
    let what = format!("the Assignment of {job} on {} is as the test expects", worker.name());
    let all = eventually(&what, async || assignments(t, worker).await, |all| all.iter().any(wanted)).await?;
    Ok(all.into_iter().find(wanted).unwrap_or_default())
}

/// Waits until none of the tenant's Assignments, Jobs and pods is left on the worker.
async fn wait_clean(t: &Tenant<'_>, worker: &Cluster) -> Result<()> {
    let there = t.on(worker);
    let left =
        async || Ok([assignments(t, worker).await?, there.list("Job").await?, there.list("Pod").await?].concat());
    eventually(&format!("nothing is left on {}", worker.name()), left, Vec::is_empty).await.map(drop)
}

/// Creates or replaces the QueuePolicy of one of the tenant's queues.
async fn set_policy(t: &Tenant<'_>, queue: &str, spec: Value) -> Result<()> {
    t.apply(json!({"kind": "QueuePolicy", "metadata": {"name": t.name(queue)}, "spec": spec})).await.map(drop)
}

/// Creates the check of a controller that the test plays, and returns its name.
async fn foreign_check(t: &Tenant<'_>) -> Result<String> {
    let name = t.name("budget");
    t.create(kueue_object("AdmissionCheck", &name, json!({"controllerName": "example.com/budget"}))).await?;
    let since = "2026-01-01T00:00:00Z";
    let active =
        json!({"type": "Active", "status": "True", "reason": "Up", "message": "", "lastTransitionTime": since});
    t.patch_status("AdmissionCheck", &name, json!({"conditions": [active]})).await?;
    Ok(name)
}

fn check<'a>(workload: &'a Value, name: &str) -> &'a Value {
    let mut checks = workload["status"]["admissionChecks"].as_array().into_iter().flatten();
    checks.find(|check| check["name"] == name).unwrap_or(&Value::Null)
}

/// A Workload that no job owns, with a pod set for each count and its pods' requests.
fn bare_workload(name: &str, queue: &str, pod_sets: &[(u32, Value)]) -> Value {
    let pod_set = |(index, (count, requests)): (usize, &(u32, Value))| {
        let container = json!({"name": "main", "image": "example.com/trainer:1", "resources": {"requests": requests}});
        json!({"name": format!("set{index}"), "count": count, "template": {"spec": {"containers": [container]}}})
    };
    let pod_sets: Value = pod_sets.iter().enumerate().map(pod_set).collect();
    kueue_object("Workload", name, json!({"queueName": queue, "podSets": pod_sets}))
}

fn gpu_group(flavors: &[(String, u32)]) -> Value {
    let flavor =
        |(name, gpus): &(String, u32)| json!({"name": name, "resources": [{"name": GPU, "nominalQuota": gpus}]});
    json!([{"coveredResources": [GPU], "flavors": flavors.iter().map(flavor).collect::<Value>()}])
}

async fn workload_class(t: &Tenant<'_>, short: &str, value: i32) -> Result<String> {
    t.create(json!({"kind": "WorkloadPriorityClass", "metadata": {"name": t.name(short)}, "value": value})).await?;
    Ok(t.name(short))
}

/// Creates the classes `low` and `high`, and returns their names.
async fn low_and_high(t: &Tenant<'_>) -> Result<(String, String)> {
    Ok((workload_class(t, "low", 10).await?, workload_class(t, "high", 100).await?))
}

/// Its jobs evict those of lower priority in the queue, and any that borrow its quota.
fn preempting(queue: Queue) -> Queue {
    queue.spec(json!({"preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}}))
}

/// The job of each pod that has ended without success, in the order of their starts.
fn stopped(t: &Tenant<'_>) -> Vec<String> {
    t.all_runs().into_iter().filter(|run| run.exit_code.is_some_and(|code| code != 0)).map(|run| run.job).collect()
}

/// How often the Workload has been evicted for this reason.
fn evictions(workload: &Value, reason: &str) -> u64 {
    let counts = workload["status"]["schedulingStats"]["evictions"].as_array().into_iter().flatten();
    counts.filter(|counted| counted["reason"] == reason).filter_map(|counted| counted["count"].as_u64()).sum()
}

/// Waits until the job's Workload has a condition with this status and reason, and returns the Workload.
async fn wait_condition(t: &Tenant<'_>, job: &str, kind: &str, status: &str, reason: &str) -> Result<Value> {
    let shows = |workload: &Value| {
        let found = condition(workload, kind);
        found["status"] == status && found["reason"] == reason
    };
    t.wait_workload(job, shows).await
}

async fn wait_preempted(t: &Tenant<'_>, job: &str, reason: &str) -> Result<Value> {
    wait_condition(t, job, "Preempted", "True", reason).await
}
