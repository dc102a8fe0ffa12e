//! What the Configuration turns on: charging rules, retention, and credential plugins for ClusterProfiles.

use std::fs;

use anyhow::Result;
use fleetq_lab::{Job, Objects, Queue, SYSTEM_NAMESPACE, Tenant, User, eventually, kueue_object};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use super::{GPU, NO_QUOTA, complete, start, submit_pending, text, wait_assignment, wait_inactive, wait_pending};
use crate::harness::{exclusive, standard};

const CREDITS: &str = "example.com/credits";
const PROFILES: &str = "clusterprofiles.multicluster.x-k8s.io";
const EXEC_VERSION: &str = "client.authentication.k8s.io/v1";
/// Stands for whatever a plugin prints.
const PRINTED: &str = "do-not-leak-this";

#[test]
fn quota_is_charged_as_configured_and_what_is_over_is_deleted() {
    exclusive(standard(), async |t| {
        let rule = json!({"input": GPU, "strategy": "Replace", "outputs": {CREDITS: 2.5}});
        let settings = json!({
            "resources": {"excludeResourcePrefixes": ["cpu"], "transformations": [rule]},
            "objectRetentionPolicies": {"workloads": {"afterFinished": "0s", "afterDeactivatedByKueue": "0s"}},
        });
        t.manager().reconfigure(settings).await?;
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("q", 0).quota(CREDITS, "25")).await?;

        start(t, Job::new("train", "q").gpus(6).resource("cpu", "500m")).await?;
        let admission = &t.workload("train").await?["status"]["admission"];
        assert_eq!(admission["podSetAssignments"][0]["resourceUsage"], json!({CREDITS: "15"}));
        let assignment = wait_assignment(t, t.worker(0), "train", |_| true).await?;
        assert_eq!(assignment["spec"]["podSets"][0]["requests"], json!({"cpu": 500, GPU: 6}));
        submit_pending(t, Job::new("dear", "q").gpus(5), NO_QUOTA).await?;
        t.delete("Job", "dear").await?;

        // It has the credits, and the node lacks the GPUs.
        t.create(Job::new("brief", "q").gpus(3).label("kueue.x-k8s.io/max-exec-time-seconds", "1")).await?;
        let waiting = wait_pending(t, "brief", GPU).await?;
        assert_eq!(waiting["status"]["resourceRequests"][0]["resources"], json!({CREDITS: "8"}));

        complete(t, "train").await?;
        t.wait_gone("Job", "brief").await?;
        t.wait_event("brief", "afterDeactivatedByKueue").await?;
        eventually("no Workload is left", async || t.list("Workload").await, Vec::is_empty).await?;
        t.get("Job", "train").await?;
        assert_eq!(t.runs("train").len(), 1);
        Ok(())
    });
}

fn profile_crd() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "kind": "CustomResourceDefinition",
        "metadata": {"name": PROFILES},
        "spec": {
            "group": "multicluster.x-k8s.io",
            "names": {"kind": "ClusterProfile", "plural": "clusterprofiles"},
            "scope": "Namespaced",
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

async fn store_profile(system: &Objects, name: &str, provider: &str, cluster: &Value) -> Result<()> {
    let kind = GroupVersionKind::gvk("multicluster.x-k8s.io", "v1alpha1", "ClusterProfile");
    let profile = json!({
        "apiVersion": kind.api_version(), "kind": kind.kind, "metadata": {"name": name},
        "status": {"accessProviders": [{"name": provider, "cluster": cluster}]},
    });
    let api = system.client().api_of(&ApiResource::from_gvk(&kind), Some(SYSTEM_NAMESPACE));
    Ok(api.apply::<Value>(name, &profile).await.map(drop)?)
}

fn provider(name: &str, script: &str) -> Value {
    json!({"name": name, "execConfig": {"apiVersion": EXEC_VERSION, "command": "sh", "args": ["-c", script]}})
}

async fn wait_fault(t: &Tenant<'_>, short: &str, naming: &str) -> Result<Value> {
    wait_inactive(t, "MultiKueueCluster", &t.name(short), "BadClusterProfile", naming).await
}

#[test]
fn a_worker_is_reached_through_its_cluster_profile_and_an_allowed_plugin() {
    exclusive(standard(), async |t| {
        let (folder, kubeconfig) = (tempfile::tempdir()?, t.worker(0).linked_kubeconfig(User::Dispatcher));
        let (cluster, token) = (&kubeconfig["clusters"][0]["cluster"], text(&kubeconfig["users"][0]["user"]["token"]));
        let issue = |token: &str, seconds: Option<i64>| {
            let end = seconds.map(|seconds| Timestamp::now() + SignedDuration::from_secs(seconds));
            let status = json!({"token": token, "expirationTimestamp": end});
            let credential = json!({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status});
            fs::write(folder.path().join("next"), credential.to_string())?;
            fs::rename(folder.path().join("next"), folder.path().join("credential"))
        };
        let calls = async || Ok(fs::read_to_string(folder.path().join("calls"))?);
        let here = folder.path().display();
        let providers = [
            provider("cloud", &format!("cd '{here}'; cat credential; echo \"[$0$*$ADDED]\" >> calls")),
            provider("garbage", &format!("echo {PRINTED}; echo {PRINTED} >&2")),
            // It ends by itself if the manager is killed, which closes the pipe that it prints to.
            provider("hung", "while echo; do sleep 1; done"),
        ];
        t.manager().reconfigure(json!({"multiKueue": {"clusterProfile": {"accessProviders": providers}}})).await?;
        for short in ["good", "garbage", "hung"] {
            let source = json!({"clusterSource": {"clusterProfileRef": {"name": t.name(short)}}});
            t.create(kueue_object("MultiKueueCluster", &t.name(short), source)).await?;
        }
        wait_fault(t, "good", "install the CRD").await?;

        t.create(profile_crd()).await?;
        t.wait_true("CustomResourceDefinition", PROFILES, "Established").await?;
        let (system, good) = (t.in_namespace(SYSTEM_NAMESPACE), t.name("good"));
        for short in ["garbage", "hung"] {
            store_profile(&system, &t.name(short), short, cluster).await?;
        }
        store_profile(&system, &good, "unlisted", cluster).await?;
        wait_fault(t, "good", "add one for: cloud, garbage, hung").await?;
        let mut insecure = cluster.clone();
        insecure["insecure-skip-tls-verify"] = json!(true);
        store_profile(&system, &good, "cloud", &insecure).await?;
        wait_fault(t, "good", "status.accessProviders[0], cluster.insecure-skip-tls-verify").await?;
        assert!(calls().await.is_err(), "the plugin ran for a profile that was refused");

        // A token without an end is replaced once the worker rejects it, and one with an end before that comes.
        issue(PRINTED, None)?;
        let mut demanding = cluster.clone();
        demanding["extensions"] = json!([
            {"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-args", "extension": ["more"]},
            {"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs", "extension": {"ADDED": "more"}},
        ]);
        store_profile(&system, &good, "cloud", &demanding).await?;
        wait_inactive(t, "MultiKueueCluster", &good, "Unauthorized", "rejects").await?;
        issue(token, Some(5))?;
        t.wait_true("MultiKueueCluster", &good, "Active").await?;
        let before = calls().await?.lines().count();
        issue(token, Some(3600))?;
        let seen = eventually("the token is renewed", calls, |calls| calls.lines().count() > before).await?;
        assert!(seen.lines().all(|call| call == "[sh]"), "{seen}");
        t.wait_true("MultiKueueCluster", &good, "Active").await?;

        wait_fault(t, "garbage", "printed no ExecCredential").await?;
        let shown = json!([t.list("MultiKueueCluster").await?, t.in_namespace("default").list("Event").await?]);
        let shown = shown.to_string() + &t.manager().fleetq().log();
        assert!(!shown.contains(PRINTED) && !shown.contains(token));

        t.delete("CustomResourceDefinition", PROFILES).await?;
        wait_fault(t, "good", "does not exist").await?;
        t.wait_gone("CustomResourceDefinition", PROFILES).await
    });
}
