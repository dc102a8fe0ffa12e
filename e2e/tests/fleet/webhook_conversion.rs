//! `kueue.x-k8s.io/v1beta1`, through the manager's conversion webhook.

use anyhow::{Context, Result};
use fleetq_client::{Api, Filter};
use fleetq_lab::{DISPATCH_CHECK, Job, POOL, Queue, SYSTEM_NAMESPACE, Tenant, User, eventually, is_true, kueue_object};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::harness::{exclusive, shared, standard};
use crate::webhook_jobs::assert_refused;
use crate::webhook_visibility::{api_services, pending};

pub(crate) const OLD: &str = "kueue.x-k8s.io/v1beta1";
pub(crate) const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/crds/manager");
const CRD: &str = "CustomResourceDefinition";
const WORKLOADS: &str = "workloads.kueue.x-k8s.io";

pub(crate) fn old_api(t: &Tenant<'_>, kind: &str) -> Api {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("kueue.x-k8s.io", "v1beta1", kind));
    t.client().api_of(&resource, ["LocalQueue", "Workload"].contains(&kind).then(|| t.namespace()))
}

pub(crate) fn old_object(kind: &str, name: &str, spec: Value) -> Value {
    let mut object = kueue_object(kind, name, spec);
    object["apiVersion"] = json!(OLD);
    object
}

async fn get_old(t: &Tenant<'_>, kind: &str, name: &str) -> Result<Value> {
    old_api(t, kind).get(name).await?.with_context(|| format!("there is no {kind} {name}"))
}

/// Returns what kubectl wrote to standard error.
async fn apply(t: &Tenant<'_>, flags: &[&str], object: &Value) -> Result<String> {
    let args = [&["apply", "--namespace", t.namespace(), "--filename", "-"], flags].concat();
    Ok(String::from_utf8(t.manager().kubectl_as(User::Admin, &args, &object.to_string()).await?.stderr)?)
}

fn pod_sets() -> Value {
    json!([{"template": {"spec": {"containers": [{"name": "main"}]}}}])
}

#[test]
fn old_manifests_run_jobs_and_come_back_as_they_were_written() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.add_queue(Queue::new("other", 0)).await?;
        let name = t.name("q");
        let groups = Queue::new("q", 8).flavor(&t.name(POOL)).cluster_queue()["spec"]["resourceGroups"].take();
        let spec = json!({
            "cohort": t.name("org"), "admissionChecks": [DISPATCH_CHECK], "namespaceSelector": {},
            "flavorFungibility": {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}, "resourceGroups": groups,
        });
        let queue = old_object("ClusterQueue", &name, spec.clone());
        let warning = apply(t, &["--server-side"], &queue).await?;
        assert!(warning.contains("is deprecated") && warning.lines().count() == 1, "{warning}");
        apply(t, &[], &old_object("LocalQueue", "q", json!({"clusterQueue": name}))).await?;
        t.create(Job::new("train", "q").gpus(8)).await?;
        assert!(t.wait_running("train", 1).await?[0].cluster.starts_with("worker"));

        let stored = t.wait("ClusterQueue", &name, |queue| queue["status"]["admittedWorkloads"] == 1).await?;
        assert_eq!(stored["spec"]["cohortName"], spec["cohort"]);
        assert_eq!(stored["spec"]["flavorFungibility"]["whenCanPreempt"], "MayStopSearch");
        assert_eq!(apply(t, &["--server-side"], &queue).await?, warning);
        let old = get_old(t, "ClusterQueue", &name).await?;
        assert!(spec.as_object().unwrap().iter().all(|(field, value)| old["spec"][field] == *value), "{old:#}");
        assert_eq!((&old["metadata"]["generation"], &old["metadata"]["annotations"]), (&json!(1), &Value::Null));
        t.wait("LocalQueue", "q", |queue| queue["status"]["admittedWorkloads"] == 1).await?;
        assert_eq!(get_old(t, "LocalQueue", "q").await?["status"]["flavorUsage"][0]["name"], t.name(POOL));

        // The rules of the admission webhook, and those of the schema that name other fields here.
        let mut negative = queue.clone();
        negative["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] = json!(-1);
        assert_refused(t.apply(negative).await, "resources[0].nominalQuota");
        let workload = t.workload("train").await?["metadata"]["name"].take();
        let class = json!({"priorityClassName": "top", "priorityClassSource": "scheduling.k8s.io/priorityclass"});
        let raised = old_api(t, "Workload").merge(workload.as_str().unwrap(), &json!({"spec": class})).await;
        assert_refused(raised.map_err(Into::into), "while quota is reserved");

        // An old client writes back all that it has read, which lacks the gates.
        let gates = json!([{"name": "review"}]);
        t.create(kueue_object("Workload", "gated", json!({"podSets": pod_sets(), "preemptionGates": gates}))).await?;
        let rewrite = async || {
            let mut old = get_old(t, "Workload", "gated").await?;
            assert_eq!(old["spec"].get("preemptionGates"), None);
            old["spec"]["active"] = json!(false);
            Ok(old_api(t, "Workload").replace::<Value>("gated", &old).await?)
        };
        eventually("it is written between the manager's writes", rewrite, |_| true).await?;
        let kept = t.get("Workload", "gated").await?;
        assert_eq!((&kept["spec"]["preemptionGates"], &kept["spec"]["active"]), (&gates, &json!(false)));
        assert_eq!(kept["metadata"].get("annotations"), None);

        let before = t.get(CRD, WORKLOADS).await?;
        t.manager().kubectl(&["apply", "--server-side", "--filename", FOLDER]).await?;
        assert_eq!(t.get(CRD, WORKLOADS).await?["metadata"]["generation"], before["metadata"]["generation"]);
        Ok(())
    });
}

#[test]
fn a_list_far_longer_than_any_object_is_converted() {
    shared(standard(), async |t| {
        let mut pod_sets = pod_sets();
        pod_sets[0]["template"]["spec"]["containers"][0]["args"] = json!(["x".repeat(1 << 20)]);
        for index in 0..8 {
            t.create(kueue_object("Workload", &format!("w{index}"), json!({"podSets": pod_sets}))).await?;
        }
        let all = format!("--raw=/apis/{OLD}/namespaces/{}/workloads", t.namespace());
        assert_eq!(t.manager().kubectl(&["get", &all]).await?.matches("podSets\":[").count(), 8);
        Ok(())
    });
}

/// Has the API server store Workloads as v1beta1, and waits until it does.
async fn store_as_old(t: &Tenant<'_>, mut versions: Value) -> Result<()> {
    let sign = "this is the stored version";
    (versions[0]["storage"], versions[1]["storage"]) = (json!(false), json!(true));
    versions[1]["deprecationWarning"] = json!(sign);
    t.patch(CRD, WORKLOADS, json!({"spec": {"versions": versions}})).await?;
    let path = format!("/apis/{OLD}/namespaces/{}/workloads/none", t.namespace());
    let told = async || Ok(t.manager().kubectl_as(User::Admin, &["get", "--raw", &path], "").await?.stderr);
    let shows_sign = |told: &Vec<u8>| String::from_utf8_lossy(told).contains(sign);
    eventually("the API server uses the new CRD", told, shows_sign).await.map(drop)
}

#[test]
fn a_manager_takes_over_from_kueues_dead_webhook_with_workloads_stored_as_v1beta1() {
    exclusive(standard(), async |t| {
        t.queue(Queue::new("q", 8).local()).await?;
        let versions = t.get(CRD, WORKLOADS).await?["spec"]["versions"].take();
        store_as_old(t, versions.clone()).await?;
        t.manager().fleetq().kill();
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            t.delete(kind, "fleetq").await?;
        }
        let spec = json!({
            "queueName": "q", "podSets": pod_sets(), "priority": 7,
            "priorityClassName": "high", "priorityClassSource": "kueue.x-k8s.io/workloadpriorityclass",
        });
        let old = old_object("Workload", "old", spec);
        eventually("no webhook is in the way", async || t.create(old.clone()).await, |_| true).await?;
        t.patch(CRD, WORKLOADS, json!({"spec": {"versions": versions}})).await?;

        let gone = json!({"namespace": SYSTEM_NAMESPACE, "name": "gone"});
        let dead = json!({"clientConfig": {"url": null, "service": gone}, "conversionReviewVersions": ["v1"]});
        for name in [WORKLOADS, "resourceflavors.kueue.x-k8s.io"] {
            t.patch(CRD, name, json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": dead}}})).await?;
        }
        let kueues = json!({"spec": {"service": gone, "caBundle": null, "insecureSkipTLSVerify": true}});
        api_services(t).merge::<Value>("v1beta2.visibility.kueue.x-k8s.io", &kueues).await?;
        let fails = async || Ok(t.get("Workload", "old").await.err().map(|error| format!("{error:#}")));
        let names_it = |error: &Option<String>| error.as_ref().is_some_and(|error| error.contains("\"gone\""));
        eventually("Workloads cannot be read", fails, names_it).await?;

        t.manager().fleetq().start().await?;
        let admitted = t.wait("Workload", "old", |workload| is_true(workload, "Admitted")).await?;
        assert_eq!(admitted["spec"]["priorityClassRef"]["name"], "high");
        assert!(!old_api(t, "ResourceFlavor").list::<Value>(&Filter::default()).await?.is_empty());
        let line = async || pending(t, User::Admin, &format!("v1beta2/clusterqueues/{}", t.name("q")), "").await;
        eventually("the visibility API answers", line, Vec::is_empty).await.map(drop)
    });
}
