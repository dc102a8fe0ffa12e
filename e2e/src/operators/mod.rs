//! Plays the operators of the custom kinds of job: it makes their pods, and writes their status from those.
//!
//! It shares no code with fleetq's adapters. It makes pods directly, where most real operators go through other objects.

mod pods;
mod status;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use fleetq_client::{Change, Filter};
use futures::future::{join_all, try_join_all};
use futures::stream::{self, StreamExt, select_all};
use serde_json::{Value, json};

use crate::Objects;
use crate::objects::kinds;

/// `Trial` stands for a user's own kind: `spec.replicas` pods of `spec.runner`.
pub const KINDS: [&str; 12] = [
    "JobSet",
    "PyTorchJob",
    "TFJob",
    "JAXJob",
    "XGBoostJob",
    "PaddleJob",
    "MPIJob",
    "TrainJob",
    "RayJob",
    "AppWrapper",
    "LeaderWorkerSet",
    "Trial",
];
pub const RUNTIME: &str = "ClusterTrainingRuntime";
/// The name of `Trial` in `externalFrameworks`.
pub const EXTERNAL_KIND: &str = "Trial.v1.lab.fleetq.dev";

/// Changes that come this close together are taken as one.
const LULL: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(1);

/// Gives each kind that the cluster lacks a CRD that takes any fields, and waits until it is served.
pub async fn install_stand_ins(cluster: &Objects, kinds: &[&str]) -> Result<()> {
    let install = async |kind: &&str| {
        let (resource, is_namespaced) = kinds::find(kind, None)?;
        let name = definition_name(kind)?;
        if cluster.find("CustomResourceDefinition", &name).await?.is_none() {
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let version = json!({"name": resource.version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
            let scope = if is_namespaced { "Namespaced" } else { "Cluster" };
            let spec = json!({"group": resource.group, "scope": scope, "names": {"kind": kind, "plural": resource.plural}, "versions": [version]});
            // The API server demands this of any group under k8s.io.
            let metadata =
                json!({"name": name, "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"}});
            cluster.create(json!({"kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})).await?;
        }
        cluster.wait_true("CustomResourceDefinition", &name, "Established").await
    };
    try_join_all(kinds.iter().map(install)).await.map(drop)
}

pub fn definition_name(kind: &str) -> Result<String> {
    let (resource, _) = kinds::find(kind, None)?;
    Ok(format!("{}.{}", resource.plural, resource.group))
}

/// Operates in one namespace, for ever. A write that fails is made again after the next look.
pub async fn play(namespace: &Objects) -> Result<Infallible> {
    let mut changes = Vec::new();
    for kind in KINDS.into_iter().chain([RUNTIME, "Pod"]) {
        let watch = namespace.api(kind)?.watch::<Value>(Filter::default());
        changes.push(stream::unfold(watch, async |mut watch| Some((watch.next().await, watch))).boxed());
    }
    let (mut changes, mut known) = (select_all(changes), BTreeMap::new());
    loop {
        let mut patience = LONGEST_REST;
        while let Ok(Some(change)) = tokio::time::timeout(patience, changes.next()).await {
            match change {
                Change::Applied(object) => _ = known.insert(text(&object, "uid").to_owned(), object),
                Change::Deleted(object) => _ = known.remove(&object.uid),
                _ => continue,
            }
            patience = LULL;
        }
        let of_kinds = |kinds: &'static [&str]| {
            known.values().filter(move |object| kinds.iter().any(|kind| object["kind"] == *kind))
        };
        let is_played = |pod: &&Value| pod["metadata"]["labels"][pods::PLAYED_LABEL].is_string();
        let pods: Vec<&Value> = of_kinds(&["Pod"]).filter(is_played).collect();
        let runtimes: Vec<&Value> = of_kinds(&[RUNTIME]).collect();
        join_all(of_kinds(&KINDS).map(|job| reconcile(namespace, job, &pods, &runtimes))).await;
        // The garbage collector takes up to half a minute to notice a new kind.
        let orphans = pods.iter().filter(|pod| !known.contains_key(owner(pod)) && !is_deleted(pod));
        join_all(orphans.map(|pod| namespace.delete("Pod", text(pod, "name")))).await;
    }
}

async fn reconcile(namespace: &Objects, job: &Value, pods: &[&Value], runtimes: &[&Value]) -> Result<()> {
    let controls = job["spec"].get("runPolicy").unwrap_or(&job["spec"]);
    if controls["managedBy"] == "kueue.x-k8s.io/multikueue" || is_deleted(job) || status::has_ended(job) {
        return Ok(());
    }
    let own: Vec<&Value> = pods.iter().copied().filter(|pod| owner(pod) == text(job, "uid")).collect();
    let wanted = if controls["suspend"] == true { Vec::new() } else { pods::of(job, runtimes) };
    let is_among = |all: &[&Value], pod: &Value| all.iter().any(|other| text(other, "name") == text(pod, "name"));
    // The last comes first, so that only its rank can bring a pod to the right node.
    for pod in wanted.iter().rev().filter(|pod| !is_among(&own, pod)) {
        namespace.create(pod.clone()).await?;
    }
    for pod in own.iter().filter(|pod| wanted.is_empty() && !is_deleted(pod)) {
        namespace.delete("Pod", text(pod, "name")).await?;
    }
    let status = status::of(job, &own, wanted.len());
    if status != job["status"] {
        let mut job = job.clone();
        job["status"] = status;
        let api = namespace.api(job["kind"].as_str().unwrap_or_default())?;
        api.replace_status::<Value>(text(&job, "name"), &job).await?;
    }
    Ok(())
}

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

fn owner(pod: &Value) -> &str {
    pod["metadata"]["ownerReferences"][0]["uid"].as_str().unwrap_or_default()
}

fn is_deleted(object: &Value) -> bool {
    !text(object, "deletionTimestamp").is_empty()
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
