//! An autoscaled worker. The test plays its autoscaler: it adds the nodes, and writes each request's status.

use anyhow::Result;
use fleetq_lab::{GPU, Job, POOL_LABEL, Queue, RACK_LABEL, Tenant, condition, eventually, is_true};
use fleetq_lab::{kueue_object, parse_yaml};
use serde_json::{Value, json};

use super::{complete, name_of, spec, submit_pending, text, wait_assignment, wait_clean, wait_inactive, wait_pending};
use crate::harness::{exclusive, shared, standard};

const REQUEST: &str = "ProvisioningRequest";
const CRD: &str = "provisioningrequests.autoscaling.x-k8s.io";
const POOL_NAME_LABEL: &str = "cloud.example.com/pool";

async fn wait_request(t: &Tenant<'_>, job: &str) -> Result<Value> {
    let is_held = |assignment: &Value| assignment["status"]["phase"] == "Accepted";
    let assignment = wait_assignment(t, t.worker(1), job, is_held).await?;
    let request = t.on(t.worker(1)).get(REQUEST, name_of(&assignment)).await?;
    assert_eq!(request["metadata"]["ownerReferences"][0]["uid"], assignment["metadata"]["uid"]);
    Ok(request)
}

async fn answer(t: &Tenant<'_>, request: &Value, kind: &str, message: &str) -> Result<Value> {
    let conditions = json!([{"type": kind, "status": "True", "reason": "Played", "message": message}]);
    let status = json!({"conditions": conditions, "provisioningClassDetails": {"PoolName": "p7"}});
    t.on(t.worker(1)).patch_status(REQUEST, name_of(request), status).await
}

/// The example's objects, for this tenant's flavor and the second worker.
async fn apply_example(t: &Tenant<'_>) -> Result<()> {
    let [mut config, mut policy] =
        <[Value; 2]>::try_from(parse_yaml(include_str!("../../../../deploy/examples/autoscaling.yaml"))?)
            .expect("two objects");
    let selector = json!([{"key": POOL_NAME_LABEL, "valueFromProvisioningClassDetail": "PoolName"}]);
    let rules = json!({"podSetUpdates": {"nodeSelector": selector}, "retryStrategy": {"backoffLimitCount": 0}});
    json_patch::merge(&mut config, &json!({"metadata": {"name": t.name("atomic")}, "spec": rules}));
    let limits = json!([{"flavor": t.name("gpu"), "resource": GPU, "quantity": 24}]);
    let autoscaling = json!({"provisioningRequestConfig": t.name("atomic"), "limits": limits});
    json_patch::merge(
        &mut policy,
        &json!({"metadata": {"name": t.worker(1).name()}, "spec": {"autoscaling": autoscaling}}),
    );
    t.create(config).await?;
    t.create(policy).await.map(drop)
}

#[test]
fn a_job_waits_on_hold_for_an_autoscalers_nodes_and_is_told_when_they_do_not_come() {
    exclusive(standard(), async |t| {
        let (worker, there) = (t.worker(1), t.on(t.worker(1)));
        t.topology().await?;
        t.queue(Queue::new("q", 64)).await?;
        apply_example(t).await?;
        let reason = submit_pending(t, Job::new("huge", "q").pods(4).gpus(8), "adds at most 24").await?;
        assert!(reason.starts_with("Never fits"), "{reason}");

        let train = Job::new("train", "q").pods(2).gpus(8).within(RACK_LABEL);
        t.create(train.annotation("provreq.kueue.x-k8s.io/maxRunDurationSeconds", "600")).await?;
        t.wait_event("train", "install the autoscaler's CRD").await?;
        worker.apply_yaml(include_str!("provisioning_request.yaml")).await?;
        let request = wait_request(t, "train").await?;
        let (asked, name) = (&request["spec"], name_of(&request));
        assert_eq!(asked["provisioningClassName"], "best-effort-atomic-scale-up.autoscaling.x-k8s.io");
        assert_eq!(asked["parameters"], json!({"ValidUntilSeconds": "1200", "maxRunDurationSeconds": "600"}));
        assert_eq!(asked["podSets"][0]["count"], 2);
        let template = there.get("PodTemplate", text(&asked["podSets"][0]["podTemplateRef"]["name"])).await?;
        let pod = &template["template"]["spec"];
        assert_eq!((&pod["nodeSelector"][POOL_LABEL], &pod["schedulingGates"]), (&json!(t.namespace()), &Value::Null));
        let workload = t.workload("train").await?;
        assert!(is_true(&workload, "QuotaReserved") && !is_true(&workload, "Admitted"));
        assert!(text(&condition(&workload, "Admitted")["message"]).contains("the autoscaler of worker2"));

        let mut nodes = Vec::new();
        for short in ["a", "b"] {
            nodes.push(t.node_on(worker, short, json!({"metadata": {"labels": {POOL_NAME_LABEL: "p7"}}})).await?);
        }
        t.manager().fleetq().restart().await?;
        worker.fleetq().restart().await?;
        t.create(Job::new("thief", "q").gpus(8)).await?;
        answer(t, &wait_request(t, "thief").await?, "Failed", "out of stock").await?;
        t.wait_event("thief", "ProvisioningFailed: worker2: ProvisioningRequest").await?;
        wait_pending(t, "thief", "out of stock").await?;
        assert!(t.all_runs().is_empty());

        answer(t, &request, "Provisioned", "").await?;
        for run in t.wait_running("train", 2).await? {
            let pod = there.get("Pod", &run.pod_name).await?;
            assert_eq!(pod["metadata"]["annotations"]["autoscaling.x-k8s.io/consume-provisioning-request"], name);
            assert_eq!(pod["spec"]["nodeSelector"][POOL_NAME_LABEL], "p7");
            assert!(nodes.iter().any(|node| pod["spec"]["nodeName"] == *node));
        }
        let admitted = t.wait_workload("train", |workload| is_true(workload, "Admitted")).await?;
        assert!(admitted["status"]["admission"]["podSetAssignments"][0]["topologyAssignment"].is_object());

        t.patch("WorkerPolicy", worker.name(), spec(json!({"autoscaling": {"timeout": "1s"}}))).await?;
        t.create(Job::new("late", "q").gpus(8)).await?;
        wait_pending(t, "late", "did not come within the autoscaling.timeout of 1 s").await?;
        t.delete("Job", "late").await?;
        complete(t, "train").await?;
        t.wait_running("thief", 1).await?;
        complete(t, "thief").await?;
        wait_clean(t, worker).await?;
        let left = async || Ok([there.list(REQUEST).await?, there.list("PodTemplate").await?].concat());
        eventually("no request and no template is left", left, Vec::is_empty).await?;
        t.delete("ProvisioningRequestConfig", &t.name("atomic")).await?;
        worker.delete("CustomResourceDefinition", CRD).await
    });
}

#[test]
fn kueues_provisioning_check_says_that_it_is_not_run_and_what_to_do() {
    shared(standard(), async |t| {
        let (name, mend) = (t.name("nodes"), "spec.autoscaling of the WorkerPolicy");
        let check = json!({"controllerName": "kueue.x-k8s.io/provisioning-request"});
        t.create(kueue_object("AdmissionCheck", &name, check)).await?;
        t.add_queue(Queue::new("q", 8).local().check(&name)).await?;
        wait_inactive(t, "AdmissionCheck", &name, "NotSupported", mend).await?;
        wait_inactive(t, "ClusterQueue", &t.name("q"), "AdmissionCheckInactive", mend).await.map(drop)
    });
}
