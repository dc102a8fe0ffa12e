//! Marks the copy of a job that MultiKueue has left here, and its pods, as an Assignment's. No pod is disturbed by that.

use fleetq_client::{Client, Filter};
use fleetq_crds::fleet::{ASSIGNMENT_LABEL, Assignment};
use fleetq_crds::jobs::{self, JobKind};
use fleetq_crds::kueue::{ORIGIN_LABEL, PREBUILT_WORKLOAD_KEY, QUEUE_LABEL, WORKLOAD_ANNOTATION};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::machine::{Adoption, CallError, Fault, Found};

/// Only the worker's Kueue would take it off a pod.
const TOPOLOGY_GATE: &str = "kueue.x-k8s.io/topology";
const LIVE: &str = "status.phase!=Succeeded,status.phase!=Failed";
const PATCHES_AT_ONCE: usize = 8;

/// Harmless to repeat, and to cut short.
pub(super) async fn sweep(client: &Client, adoption: &Adoption) -> Result<Found, CallError> {
    let Adoption { attempt, key, .. } = adoption;
    let unknown = || CallError { fault: Fault::Rejected, message: "the shim does not know this kind".to_owned() };
    let kind = jobs::find(&key.api_version, &key.kind).ok_or_else(unknown)?;
    let (jobs, pods) = (client.api_of(&kind.resource(), Some(&key.namespace)), client.api::<Pod>(Some(&key.namespace)));
    let live = |labels: String| Filter { labels: Some(labels), fields: Some(LIVE.to_owned()) };
    let copy = jobs.get::<Value>(&key.name).await?.filter(|job| is_copy(job, adoption));
    if let Some(job) = &copy {
        if let Some(patch) = job_patch(job, adoption) {
            jobs.merge::<IgnoredAny>(&key.name, &patch).await?;
        }
        let unlabelled: Vec<Value> = pods.list(&live(unlabelled_pods(kind, job))).await?;
        let patches: Vec<_> = unlabelled.iter().filter_map(|pod| pod_patch(pod, job, adoption)).collect();
        let label = |(name, patch): (String, Value)| {
            let pods = pods.metadata_only();
            async move {
                match pods.merge::<IgnoredAny>(&name, &patch).await {
                    Err(error) if !error.is_not_found() => Err(error),
                    _ => Ok(()),
                }
            }
        };
        stream::iter(patches).map(Ok).try_for_each_concurrent(PATCHES_AT_ONCE, label).await?;
    }
    let labelled: Vec<IgnoredAny> = pods.metadata_only().list(&live(format!("{ASSIGNMENT_LABEL}={attempt}"))).await?;
    Ok(Found { job: copy.is_some(), live_pods: !labelled.is_empty() })
}

/// A Workload's name holds a digest of its job's UID, so a namesake, or another manager's copy, does not pass.
fn is_copy(job: &Value, adoption: &Adoption) -> bool {
    let (labels, annotations) = (&job["metadata"]["labels"], &job["metadata"]["annotations"]);
    let is_named = [labels, annotations].iter().any(|map| map[PREBUILT_WORKLOAD_KEY] == adoption.workload);
    match labels[ASSIGNMENT_LABEL].as_str() {
        Some(assignment) => assignment == adoption.attempt,
        None => is_named && labels[ORIGIN_LABEL].is_string(),
    }
}

/// Like any copy, it goes with its Assignment and no sooner, and is in no queue of this cluster.
fn job_patch(job: &Value, Adoption { attempt, uid, .. }: &Adoption) -> Option<Value> {
    let metadata = &job["metadata"];
    if metadata["labels"][ASSIGNMENT_LABEL] == *attempt && metadata["ownerReferences"][0]["uid"] == *uid {
        return None;
    }
    let owner = json!({
        "apiVersion": Assignment::api_version(&()), "kind": Assignment::kind(&()),
        "name": attempt, "uid": uid, "controller": true,
    });
    let labels = json!({ASSIGNMENT_LABEL: attempt, QUEUE_LABEL: null});
    let mut patch = json!({"metadata": {"uid": metadata["uid"], "labels": labels, "ownerReferences": [owner]}});
    let (key, spec) = ("ttlSecondsAfterFinished", &job["spec"]);
    // Kubeflow's kinds have it under runPolicy, and all others at the top.
    if spec[key].is_number() {
        patch["spec"] = json!({key: null});
    } else if spec["runPolicy"][key].is_number() {
        patch["spec"] = json!({"runPolicy": {key: null}});
    }
    Some(patch)
}

/// A selector with the labels that all its templates share, so that few other pods are read.
fn unlabelled_pods(kind: &dyn JobKind, job: &Value) -> String {
    let sets = kind.pod_sets(job).unwrap_or_default();
    let labels: Vec<&Value> = sets.iter().map(|set| &set.template["metadata"]["labels"]).collect();
    let first = labels.first().and_then(|labels| labels.as_object()).into_iter().flatten();
    let shared = first.filter(|(key, value)| labels.iter().all(|other| other[key] == **value));
    let terms = shared.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    terms.chain([format!("!{ASSIGNMENT_LABEL}")]).collect::<Vec<_>>().join(",")
}

/// The pod's name and its patch, if it is one of the job's. Kueue's annotation finds those of child jobs too.
fn pod_patch(pod: &Value, job: &Value, adoption: &Adoption) -> Option<(String, Value)> {
    let metadata = &pod["metadata"];
    let is_owned = metadata["ownerReferences"].as_array()?.iter().any(|owner| owner["uid"] == job["metadata"]["uid"]);
    if !is_owned && metadata["annotations"][WORKLOAD_ANNOTATION] != adoption.workload {
        return None;
    }
    let mut patch = json!({"metadata": {"uid": metadata["uid"], "labels": {ASSIGNMENT_LABEL: adoption.attempt}}});
    if let Some(gates) = pod["spec"]["schedulingGates"].as_array() {
        let others: Vec<_> = gates.iter().filter(|gate| gate["name"] != TOPOLOGY_GATE).collect();
        patch["spec"] = json!({"schedulingGates": others});
    }
    Some((metadata["name"].as_str()?.to_owned(), patch))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::JobKey;

    fn adoption() -> Adoption {
        Adoption { attempt: "a-1".into(), uid: "7".into(), key: JobKey::default(), workload: "job-a-12345".into() }
    }

    #[test]
    fn only_the_copy_that_multikueue_made_for_this_workload_is_taken() {
        let is_taken = |labels: Value, named: &str| {
            is_copy(
                &json!({"metadata": {"labels": labels, "annotations": {PREBUILT_WORKLOAD_KEY: named}}}),
                &adoption(),
            )
        };
        assert!(is_taken(json!({ORIGIN_LABEL: "multikueue"}), "job-a-12345"));
        assert!(is_taken(json!({ORIGIN_LABEL: "multikueue", PREBUILT_WORKLOAD_KEY: "job-a-12345"}), ""));
        assert!(!is_taken(json!({ORIGIN_LABEL: "multikueue"}), "job-a-fffff"));
        assert!(!is_taken(json!({}), "job-a-12345"));
        assert!(!is_taken(json!({ORIGIN_LABEL: "multikueue", ASSIGNMENT_LABEL: "a-2"}), "job-a-12345"));
    }

    #[test]
    fn a_pod_is_labelled_if_it_is_the_jobs_and_loses_only_kueues_gate() {
        let job = json!({"metadata": {"uid": "job"}});
        let pod = |owner: &str, workload: &str| {
            json!({
                "metadata": {"name": "p", "ownerReferences": [{"uid": owner}], "annotations": {WORKLOAD_ANNOTATION: workload}},
                "spec": {"schedulingGates": [{"name": TOPOLOGY_GATE}, {"name": "other"}]},
            })
        };
        assert!(pod_patch(&pod("stranger", "job-b-12345"), &job, &adoption()).is_none());
        for own in [pod("job", ""), pod("child", "job-a-12345")] {
            let (_, patch) = pod_patch(&own, &job, &adoption()).unwrap();
            assert_eq!(patch["spec"]["schedulingGates"], json!([{"name": "other"}]));
        }
    }
}
