//! The other examples: each works, or is told that it does not, as the table of Kueue's features says.
//!
//! The lab plays the operators. A kind whose CRD is not among the data gets one that takes any fields.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fleetq_lab::operators::{self, KINDS};
use fleetq_lab::{Cluster, Fleet, GPU, User, condition, eventually, is_true};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{SET_UPS, TOPOLOGY_SET_UPS, kubectl};

const FEATURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/from-multikueue.md");

/// Each with the number of its Workloads, and whether those finish.
const JOBS: [(&str, usize, bool); 18] = [
    ("appwrapper/deployment-sample.yaml", 1, true),
    ("appwrapper/leaderworkerset-sample.yaml", 1, false),
    ("appwrapper/pytorch-sample.yaml", 1, true),
    ("getting-started/quick-start-job.yaml", 1, true),
    ("jobs/ray-job-sample.yaml", 1, true),
    ("jobs/sample-cronjob.yaml", 1, true),
    ("jobs/sample-jaxjob.yaml", 1, true),
    ("jobs/sample-jobset.yaml", 1, true),
    ("jobs/sample-mpijob.yaml", 1, true),
    ("jobs/sample-paddlejob.yaml", 1, true),
    ("jobs/sample-pytorchjob.yaml", 1, true),
    ("jobs/sample-tfjob.yaml", 1, true),
    ("jobs/sample-xgboostjob.yaml", 1, true),
    ("pods-kueue/kueue-pod-group.yaml", 1, true),
    ("pods-kueue/kueue-pod.yaml", 1, true),
    ("provisioning/sample-job.yaml", 1, true),
    ("serving-workloads/sample-deployment.yaml", 3, false),
    ("serving-workloads/sample-leaderworkerset.yaml", 1, false),
];
const RACKED_SERVERS: &str = "serving-workloads/sample-leaderworkerset-tas.yaml";
const SHARED_GPUS: &str = "serving-workloads/sample-hami.yaml";
const PROVISIONING: &str = "provisioning/provisioning-setup.yaml";

/// Each with what its author is told, and its row in the table.
const UNSUPPORTED: [(&str, &str, &str); 7] = [
    ("admin/concurrent-admission-setup.yaml", "concurrentAdmissionPolicy has no effect", "Concurrent admission"),
    ("jobs/ray-cluster-sample.yaml", "a RayCluster is not supported", "RayCluster"),
    ("jobs/ray-job-autoscaling-sample.yaml", "autoscaling is not supported", "Ray's autoscaling"),
    ("jobs/ray-service-sample.yaml", "a RayService is not supported", "RayService"),
    ("jobs/sample-scalable-job.yaml", "elastic jobs are not supported", "Elastic jobs"),
    ("jobs/sample-sparkapplication.yaml", "a SparkApplication is not supported", "SparkApplication"),
    ("serving-workloads/sample-statefulset.yaml", "a StatefulSet is not supported", "StatefulSet"),
];

/// They hold only kinds and fields that the other examples exercise.
const SETTINGS: [&str; 5] = [
    "admin/minimal-cq.yaml",
    "admin/resource-flavor-empty.yaml",
    "admin/resource-flavor-taints.yaml",
    "admin/resource-flavor-tolerations.yaml",
    "getting-started/quick-start-setup.yaml",
];
/// Each lets a service account read a line at this route.
const READERS: [(&str, &str); 3] = [
    ("visibility/cluster-role-and-binding.yaml", "clusterqueues/cluster-queue"),
    ("visibility/grafana-cluster-queue-reader.yaml", "clusterqueues/cluster-queue"),
    ("visibility/grafana-local-queue-reader.yaml", "namespaces/default/localqueues/user-queue"),
];

pub(super) async fn try_all(fleet: &Fleet, data: &Path, tried: &[&str]) -> Result<()> {
    let (examples, manager) = (data.join("kueue-examples"), fleet.manager());
    let mut listed: BTreeSet<&str> =
        tried.iter().copied().chain([RACKED_SERVERS, SHARED_GPUS, PROVISIONING]).chain(SETTINGS).collect();
    listed.extend(
        JOBS.map(|(file, ..)| file)
            .into_iter()
            .chain(UNSUPPORTED.map(|(file, ..)| file))
            .chain(READERS.map(|(file, _)| file)),
    );
    for folder in std::fs::read_dir(&examples)? {
        for file in std::fs::read_dir(folder?.path())? {
            let file = file?.path();
            ensure!(
                file.strip_prefix(&examples)?.to_str().is_some_and(|name| listed.contains(name)),
                "{} is not tried",
                file.display()
            );
        }
    }

    let crds = data.join("job-crds");
    let install = async |cluster: &Cluster| {
        cluster
            .kubectl(&[
                "create",
                "--validate=false",
                "--filename",
                crds.to_str().context("the folder's name is not UTF-8")?,
            ])
            .await?;
        operators::install_stand_ins(cluster, &[&KINDS[..], &["RayService", "SparkApplication"]].concat()).await
    };
    try_join_all(fleet.clusters().iter().map(install)).await?;
    for file in SETTINGS {
        let told = told(manager, &examples.join(file)).await?;
        ensure!(told.is_empty(), "{file}: {told}");
    }
    for (file, words, feature) in UNSUPPORTED {
        let told = told(manager, &examples.join(file)).await?;
        ensure!(told.contains(words), "{file} is told only this: {told}");
        ensure_listed(feature)?;
        println!("{file} is unsupported, and is told so");
    }
    for (file, route) in READERS {
        read_line(manager, &examples.join(file), route).await.context(file)?;
    }
    tokio::select! {
        outcome = Box::pin(run_jobs(fleet, &examples)) => outcome?,
        failure = operators::play(fleet.worker(0)) => match failure? {},
    }
    kubectl(manager, "apply", &examples.join(PROVISIONING)).await?;
    manager
        .wait("AdmissionCheck", "sample-prov", |check| {
            condition(check, "Active")["message"].to_string().contains("WorkerPolicy")
        })
        .await?;
    ensure_listed("ProvisioningRequest checks")?;
    share_gpus(manager, &examples.join(SHARED_GPUS)).await.context(SHARED_GPUS)?;
    println!("all {} examples are accounted for", listed.len());
    Ok(())
}

fn ensure_listed(feature: &str) -> Result<()> {
    let is_its =
        |row: &str| row.split('|').nth(1).is_some_and(|cell| cell.contains(feature)) && row.contains("| Unsupported |");
    ensure!(
        std::fs::read_to_string(FEATURES)?.lines().any(is_its),
        "the table of features does not list {feature} as unsupported"
    );
    Ok(())
}

/// The warnings and errors that a manifest gets. One that exists already counts as an update.
async fn told(manager: &Cluster, file: &Path) -> Result<String> {
    let text = std::fs::read_to_string(file)?;
    let verb = if text.contains("generateName") { "create" } else { "apply" };
    let output = manager.kubectl_as(User::Admin, &[verb, "--dry-run=server", "--filename", "-"], &text).await?;
    Ok(String::from_utf8(output.stderr)?)
}

async fn read_line(manager: &Cluster, file: &Path, route: &str) -> Result<()> {
    let objects = fleetq_lab::parse_yaml(&std::fs::read_to_string(file)?)?;
    let subject = objects.iter().find_map(|object| object["subjects"].get(0)).context("it binds nobody")?;
    let [namespace, name] = ["namespace", "name"].map(|field| subject[field].as_str().unwrap_or_default());
    kubectl(manager, "apply", file).await?;
    let (user, route) = (
        format!("--as=system:serviceaccount:{namespace}:{name}"),
        format!("--raw=/apis/visibility.kueue.x-k8s.io/v1beta2/{route}/pendingworkloads"),
    );
    eventually(
        "it may read the line",
        async || manager.kubectl(&["get", &user, &route]).await,
        |line| line.contains("PendingWorkloadsSummary"),
    )
    .await?;
    kubectl(manager, "delete", file).await.map(drop)
}

/// The only changes are more quota, and Ray's ConfigMap, which its example leaves to the reader.
async fn run_jobs(fleet: &Fleet, examples: &Path) -> Result<()> {
    let (manager, worker) = (fleet.manager(), fleet.worker(0));
    let covered = ["cpu", "memory", GPU];
    let quota = covered.map(|name| json!({"name": name, "nominalQuota": if name == "memory" { "99Gi" } else { "99" }}));
    let groups = json!([{"coveredResources": covered, "flavors": [{"name": "default-flavor", "resources": quota}]}]);
    kubectl(manager, "apply", &examples.join(SET_UPS[0].0)).await?;
    let queue = manager.patch("ClusterQueue", "cluster-queue", json!({"spec": {"resourceGroups": groups}})).await?;
    worker.create(json!({"kind": "ConfigMap", "metadata": {"name": "ray-job-code-sample"}})).await?;
    let mut submitted = Vec::new();
    for (file, workloads, finishes) in JOBS {
        submitted
            .extend(submit(manager, examples, file, workloads).await?.into_iter().map(|name| (file, name, finishes)));
    }
    for (file, name, finishes) in submitted {
        let nodes = run(fleet, &name, finishes).await.context(file)?;
        println!(
            "{file}: {} pods ran on the worker{}",
            nodes.len(),
            if finishes { ", and it has succeeded" } else { "" }
        );
    }

    manager.delete("LeaderWorkerSet", "nginx-leaderworkerset").await?;
    kubectl(manager, "apply", &examples.join(TOPOLOGY_SET_UPS[1])).await?;
    let checks = json!({"spec": {"admissionChecksStrategy": queue["spec"]["admissionChecksStrategy"]}});
    manager.patch("ClusterQueue", "tas-cluster-queue", checks).await?;
    for node in worker
        .list("Node")
        .await?
        .iter()
        .filter_map(|node| node["metadata"]["name"].as_str())
        .filter(|name| name.starts_with('b'))
    {
        worker.patch_status("Node", node, json!({"capacity": {GPU: "1"}, "allocatable": {GPU: "1"}})).await?;
    }
    let name = submit(manager, examples, RACKED_SERVERS, 1).await?.remove(0);
    // It requests a GPU without a limit, which no API server lets a pod do.
    manager
        .wait("Workload", &name, |it| condition(it, "QuotaReserved").to_string().contains("Limit must be set"))
        .await?;
    manager.delete("LeaderWorkerSet", "nginx-leaderworkerset").await?;
    let mut mended = fleetq_lab::parse_yaml(&std::fs::read_to_string(examples.join(RACKED_SERVERS))?)?.remove(0);
    mended["spec"]["leaderWorkerTemplate"]["workerTemplate"]["spec"]["containers"][0]["resources"]["limits"] =
        json!({GPU: "1"});
    mended["metadata"]["name"] = "mended".into();
    manager.create(mended).await?;
    let workload = manager.wait_workload("mended", |_| true).await?;
    let name = workload["metadata"]["name"].as_str().unwrap_or_default();
    let nodes = run(fleet, name, false).await.context(RACKED_SERVERS)?;
    ensure!(
        nodes.len() == 6 && nodes.chunks(3).all(|replica| replica.iter().all(|node| node[..4] == replica[0][..4])),
        "its pods are on {nodes:?}"
    );
    println!("{RACKED_SERVERS} is told that it lacks a limit, and with one each replica ran in one rack");
    Ok(())
}

/// Returns the names of its Workloads.
async fn submit(manager: &Cluster, examples: &Path, file: &str, workloads: usize) -> Result<Vec<String>> {
    let names = async || -> Result<BTreeSet<String>> {
        Ok(manager
            .list("Workload")
            .await?
            .iter()
            .filter_map(|it| Some(it["metadata"]["name"].as_str()?.to_owned()))
            .collect())
    };
    let before = names().await?;
    if kubectl(manager, "create", &examples.join(file)).await?.starts_with("cronjob") {
        // Its schedule would make the same Job at a time of its own.
        manager.patch("CronJob", "sample-cronjob", json!({"spec": {"suspend": true}})).await?;
        manager.kubectl(&["create", "job", "now", "--from=cronjob/sample-cronjob"]).await?;
    }
    let new = async || Ok(names().await?.difference(&before).cloned().collect::<Vec<_>>());
    eventually(&format!("{file} has {workloads} Workloads"), new, |new| new.len() >= workloads).await
}

/// Waits until every pod that the Workload counts has run. Returns their nodes, by the pods' names.
async fn run(fleet: &Fleet, name: &str, finishes: bool) -> Result<Vec<String>> {
    let manager = fleet.manager();
    let workload = manager.wait("Workload", name, |workload| is_true(workload, "Admitted")).await?;
    let pods: u64 =
        workload["spec"]["podSets"].as_array().into_iter().flatten().filter_map(|set| set["count"].as_u64()).sum();
    let own = async || {
        Ok(fleet.history().matching(|run| run.pod["metadata"]["annotations"]["kueue.x-k8s.io/workload"] == name))
    };
    let mut runs = eventually("all its pods run", own, |runs| runs.len() as u64 >= pods).await?;
    ensure!(runs.iter().all(|run| run.cluster == fleet.worker(0).name()), "these pods ran: {runs:?}");
    if finishes {
        for run in runs.iter().filter(|run| run.is_running()) {
            fleet.end(run, 0);
        }
        let ended = manager.wait_true("Workload", name, "Finished").await?;
        ensure!(condition(&ended, "Finished")["reason"] == "Succeeded", "its status is {:#}", ended["status"]);
    }
    runs.sort_by_key(|run| run.pod_name.clone());
    Ok(runs.into_iter().map(|run| run.node).collect())
}

/// With the transformations that Kueue's documentation gives for it.
async fn share_gpus(manager: &Cluster, file: &Path) -> Result<()> {
    let total = |what: &str| json!({"input": format!("nvidia.com/{what}"), "strategy": "Replace", "multiplyBy": GPU, "outputs": {format!("nvidia.com/total-{what}"): "1"}});
    manager.reconfigure(json!({"resources": {"transformations": [total("gpucores"), total("gpumem")]}})).await?;
    kubectl(manager, "apply", file).await?;
    let is_charged = |all: &Vec<Value>| {
        all.iter().any(|it| {
            it["status"]["admission"]["podSetAssignments"][0]["resourceUsage"]["nvidia.com/total-gpucores"] == "60"
        })
    };
    eventually(
        "its pod is charged for both GPUs",
        async || manager.in_namespace("kueue-test").list("Workload").await,
        is_charged,
    )
    .await
    .map(drop)
}
