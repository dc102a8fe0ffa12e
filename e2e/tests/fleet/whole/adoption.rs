//! Taking over from MultiKueue. No Kueue runs here: the test writes the objects as Kueue v0.19.2 leaves them.

use anyhow::Result;
use fleetq_crds::kueue::{self, IN_USE_FINALIZER, JOB_UID_LABEL, MULTIKUEUE_CONTROLLER, ORIGIN_LABEL, QUEUE_LABEL};
use fleetq_lab::{Cluster, DISPATCH_CHECK, GPU, Job, Queue, Tenant, condition, kueue_object};
use serde_json::{Value, json};

use super::{NO_QUOTA, complete, low_and_high, name_of, only_on, preempting, text};
use super::{wait_assignment, wait_clean, wait_evicted, wait_pending, wait_usage};
use crate::harness::{exclusive, standard};

const SINCE: &str = "2026-01-01T00:00:00Z";
/// Under its gate `ShortWorkloadNames`, Kueue shortens the name of this job's Workload.
const LONG: &str = "a-name-so-long-that-with-its-kind-and-a-digest-it-is-no-label";

fn holding(kind: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": kind, "message": "", "lastTransitionTime": SINCE})
}

/// What Kueue adds to a job's template when it starts it.
fn started(t: &Tenant<'_>, workload: &str) -> Value {
    let labels = json!({
        kueue::POD_SET_LABEL: "main", kueue::LOCAL_QUEUE_LABEL: "q", kueue::CLUSTER_QUEUE_LABEL: t.name("q"),
    });
    let metadata = json!({"labels": labels, "annotations": {kueue::WORKLOAD_ANNOTATION: workload}});
    json!({"spec": {"suspend": false, "template": {"metadata": metadata}}})
}

/// The job and its Workload on the manager cluster. Without a worker it is nominated for both. Returns the Workload's name.
async fn dispatch(t: &Tenant<'_>, job: &Job, admitted_on: Option<&Cluster>) -> Result<String> {
    let job =
        t.create(job.clone().with(json!({"spec": {"suspend": true, "managedBy": MULTIKUEUE_CONTROLLER}}))).await?;
    let (name, uid) = (name_of(&job), text(&job["metadata"]["uid"]));
    let usual = kueue::workload_name("Job", "batch", name, uid);
    let prebuilt = job["metadata"]["labels"][kueue::PREBUILT_WORKLOAD_KEY].as_str().map(str::to_owned);
    let workload = prebuilt.or_else(|| kueue::short_workload_name(&usual)).unwrap_or(usual);
    let mut template = job["spec"]["template"].clone();
    template["metadata"]["labels"] = json!({"batch.kubernetes.io/job-name": name});
    let spec =
        json!({"queueName": "q", "priority": 0, "podSets": [{"name": "main", "count": 1, "template": template}]});
    let mut object = kueue_object("Workload", &workload, spec);
    let owner = json!({
        "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true,
    });
    object["metadata"] = json!({
        "name": workload, "labels": {JOB_UID_LABEL: uid}, "finalizers": [IN_USE_FINALIZER], "ownerReferences": [owner],
    });
    t.create(object).await?;

    let granted = json!({"name": "main", "count": 1, "flavors": {GPU: t.name("gpu")}, "resourceUsage": {GPU: "8"}});
    let check = |state| json!([{"name": DISPATCH_CHECK, "state": state, "message": "", "lastTransitionTime": SINCE}]);
    let reserved = json!({
        "admission": {"clusterQueue": t.name("q"), "podSetAssignments": [granted]},
        "conditions": [holding("QuotaReserved")],
        "admissionChecks": check("Pending"),
        "nominatedClusterNames": [t.worker(0).name(), t.worker(1).name()],
    });
    t.patch_status("Workload", &workload, reserved).await?;
    if let Some(worker) = admitted_on {
        let admitted = json!({
            "conditions": [holding("QuotaReserved"), holding("Admitted")],
            "admissionChecks": check("Ready"),
            "nominatedClusterNames": null,
            "clusterName": worker.name(),
        });
        t.patch_status("Workload", &workload, admitted).await?;
        t.patch("Job", name, started(t, &workload)).await?;
        t.patch_status("Job", name, json!({"startTime": SINCE, "active": 1})).await?;
    }
    Ok(workload)
}

/// The job's copy, as the worker's Kueue has started it.
async fn run_copy(t: &Tenant<'_>, job: &Job, workload: &str, worker: &Cluster) -> Result<()> {
    let copy = (job.clone().with(started(t, workload)).label(ORIGIN_LABEL, "multikueue"))
        .annotation("kueue.x-k8s.io/prebuilt-workload-name", workload)
        .with(json!({"spec": {"template": {"metadata": {"labels": {"kueue.x-k8s.io/multikueue-worker-workload-pod": "true"}}}}}))
        .pod_spec(t.get("ResourceFlavor", &t.name("gpu")).await.map(|it| json!({"nodeSelector": it["spec"]["nodeLabels"]}))?);
    let copy = t.on(worker).create(copy).await?;
    t.wait_running(name_of(&copy), 1).await.map(drop)
}

#[test]
fn what_multikueue_left_is_taken_over_and_nothing_runs_twice() {
    exclusive(standard(), async |t| {
        let (first, second, (_, high)) = (t.worker(0), t.worker(1), low_and_high(t).await?);
        t.nodes_on(first, &[1]).await?;
        t.nodes_on(second, &[4]).await?;
        t.queue(preempting(Queue::new("q", 48))).await?;

        // With fleetq's webhooks gone too, the test can write what Kueue would have. The manager registers them again.
        t.manager().fleetq().kill();
        second.fleetq().kill();
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            t.delete(kind, "fleetq").await?;
        }
        let job = |name: &str| {
            let labels = json!({kueue::PREBUILT_WORKLOAD_KEY: (name == "prebuilt").then_some("mine")});
            let patch = json!({"metadata": {"labels": labels}, "spec": {"ttlSecondsAfterFinished": 600}});
            Job::new(name, "q").gpus(8).with(patch)
        };
        let probe = Value::from(job("probe"));
        let jobs = t.api("Job")?;
        let unhooked = async || Ok(jobs.dry_run_create::<Value>(&probe).await.is_ok());
        fleetq_lab::eventually("the API server has dropped the webhooks", unhooked, |done| *done).await?;
        for (name, admitted_on, copy_on) in [
            ("running", Some(first), Some(first)),
            ("finished", Some(second), Some(second)),
            ("just-created", None, Some(second)),
            ("prebuilt", Some(second), Some(second)),
            (LONG, Some(second), Some(second)),
            ("vanished", Some(first), None),
            ("nominated", None, None),
        ] {
            let workload = dispatch(t, &job(name), admitted_on).await?;
            if let Some(worker) = copy_on {
                run_copy(t, &job(name), &workload, worker).await?;
            }
        }
        t.end("finished", 0);
        t.manager().fleetq().start().await?;

        // While the second worker has no shim, all that may run there keeps its quota, and nothing of it starts.
        t.wait_event("running", "Adopted").await?;
        let evicted = wait_evicted(t, "vanished", "Deactivated").await?;
        assert!(text(&condition(&evicted, "Evicted")["message"]).contains("may have finished"));
        t.create(job("new")).await?;
        wait_pending(t, "new", NO_QUOTA).await?;
        t.delete("Job", "new").await?;
        let booked = wait_assignment(t, first, "running", |it| it["status"]["podSets"].is_array()).await?;
        assert_eq!(booked["status"]["podSets"][0]["nodes"], json!([{"name": t.name("r0-n0"), "pods": 1}]));
        let copy = t.on(first).get("Job", "running").await?;
        assert!(copy["spec"]["ttlSecondsAfterFinished"].is_null() && copy["metadata"]["labels"][QUEUE_LABEL].is_null());
        assert_eq!(t.all_runs().len(), 5);

        second.fleetq().start().await?;
        t.wait_true("Job", "finished", "Complete").await?;
        t.wait_running("nominated", 1).await?;
        t.wait_workload("just-created", |workload| workload["status"]["clusterName"] == second.name()).await?;
        t.wait("Job", "just-created", |job| job["status"]["active"] == 1).await?;
        wait_usage(t, 0, 5, "40").await?;
        for name in ["just-created", "prebuilt", LONG] {
            complete(t, name).await?;
        }
        wait_usage(t, 0, 2, "16").await?;
        assert_eq!(t.list("Workload").await?.iter().filter(|it| name_of(it).starts_with("job-a-name")).count(), 1);
        for name in ["running", "finished", "just-created", "nominated", "prebuilt", LONG] {
            assert_eq!(t.runs(name).len(), 1, "{name}");
        }
        assert!(t.runs("vanished").is_empty() && t.running("running").len() == 1);

        // Quota is free, so only its node makes the adopted job a victim. It goes on as any other would.
        t.create(only_on(first, job("urgent").priority(&high))).await?;
        t.wait_running("urgent", 1).await?;
        let moved = |workload: &Value| workload["status"]["clusterName"] == second.name();
        assert_eq!(super::evictions(&t.wait_workload("running", moved).await?, "Preempted"), 1);
        assert_eq!(t.wait_running("running", 1).await?[0].cluster, second.name());
        complete(t, "running").await?;
        complete(t, "urgent").await?;
        wait_clean(t, first).await
    });
}
