//! One attempt of one workload on one worker: the manager writes the spec, the shim the status.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Failover;
use crate::Amounts;

/// The most bytes that a job's manifest may have, which keeps its Assignment well below etcd's limit.
pub const MAX_MANIFEST_BYTES: usize = 768 * 1024;

/// One attempt of one workload. Internal to fleetq: the manager writes it and the shim carries it out.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleetq.dev", version = "v1alpha1", kind = "Assignment", status = "AssignmentStatus")]
#[kube(doc = "One attempt of one workload. Internal to fleetq: the manager writes it and the shim carries it out.")]
#[kube(printcolumn = r#"{"name":"Namespace","type":"string","jsonPath":".spec.job.namespace"}"#)]
#[kube(printcolumn = r#"{"name":"Job","type":"string","jsonPath":".spec.job.name"}"#)]
#[kube(printcolumn = r#"{"name":"Desired","type":"string","jsonPath":".spec.desired"}"#)]
#[kube(printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#)]
#[kube(printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#)]
#[kube(printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#)]
#[serde(rename_all = "camelCase")]
// Spec and status have one writer each. Tracking who owns which of their fields would only cost the API server CPU.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct AssignmentSpec {
    /// The manager cluster that wrote this: the UID of its `kube-system` namespace.
    pub manager: String,
    /// This worker's name on that manager.
    pub cluster: String,
    /// The job on the manager cluster. Its copy here has the same namespace and name.
    pub job: JobIdentity,
    /// The name of the job's Workload on the manager cluster.
    pub workload: String,
    /// Grows with every attempt of a job.
    pub attempt: i64,
    /// If the gang is split over several clusters: which of its pods the manifest and the placement are for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// What the manager wants of this attempt. Nothing follows `Stop`.
    pub desired: Desired,
    /// The last beat that the manager had read from this worker when it wrote the Assignment.
    pub beat: i64,
    /// The shim refuses the Assignment if `beat` is older than this when it first sees that it is to run.
    pub timeout_seconds: i64,
    /// If `Fenced`, the shim stops the job once `beat`, and every beat echoed since, is older than the timeout.
    #[serde(default)]
    pub failover: Failover,
    /// No pod of the job gets a longer termination grace period. Anything below 1 counts as 1.
    pub grace_seconds: i64,
    /// The quota that this attempt holds, so that it stays charged even if its Workload is gone.
    pub charge: Charge,
    /// Where the pods go, one entry for each pod set of the job.
    pub pod_sets: Vec<PodSetPlacement>,
    /// On hold: the Assignments that are to stop, whose room and ResourceQuota this one may count on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    /// Start nothing, and take over the copy of the job that MultiKueue has left here. There is no manifest then, and
    /// `podSets` is empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopts: bool,
    /// If its nodes come from this cluster's autoscaler. On hold it then has no `podSets`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provisioning: Option<Provisioning>,
    /// The job as JSON text, which the API server stores without walking or pruning it.
    pub manifest: String,
}

impl AssignmentSpec {
    /// The name of the Assignment for an attempt. It is short enough to be a label value.
    pub fn name_for(job_uid: &str, attempt: i64) -> String {
        format!("{job_uid}-{attempt}")
    }
}

/// Names a job on the manager cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobIdentity {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

/// One cluster's share of a gang. The parts have one attempt number, and consecutive ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// From 0.
    pub index: u32,
    pub parts: u32,
    /// The rank of its first pod in the whole gang.
    pub rank_offset: u32,
    pub pods: u32,
    /// The pods of all parts.
    pub world_size: u32,
}

/// The ProvisioningRequest that the shim files on hold, under the name of the Assignment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provisioning {
    pub class_name: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, String>,
    /// The pod sets that it is for, and whose pods consume it.
    pub pod_sets: Vec<String>,
    /// By node label: the entry of the request's `provisioningClassDetails` that holds its value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub selector_details: BTreeMap<String, String>,
    /// With the order to run: those labels, as the shim reported them. The pods get them as a node selector.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
}

/// The autoscaler's word that the nodes are there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provisioned {
    /// The labels that `spec.provisioning.selectorDetails` asks for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
}

/// What the manager wants of an attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Desired {
    // Check it as if those that it replaces had gone, but book nothing and create no job.
    Hold,
    #[default]
    Run,
    // Keep running, and ask the pods to save their state.
    Checkpoint,
    Stop,
}

/// Quota held in one ClusterQueue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    pub cluster_queue: String,
    pub usage: Vec<Usage>,
}

/// An amount of one resource in one flavor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub flavor: String,
    pub resource: String,
    /// Thousandths of a core for `cpu`, units for everything else.
    pub amount: i64,
}

/// The nodes booked for one pod set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PodSetPlacement {
    pub name: String,
    /// What is booked for each pod, besides one of the node's pod slots.
    pub requests: Amounts,
    /// In rank order: the first node takes the lowest ranks.
    pub nodes: Vec<NodeBooking>,
    /// Whether a pod waits for the node of its rank, and does not take another's place that happens to be free.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ranked: bool,
}

/// Room for some pods on one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeBooking {
    pub name: String,
    pub pods: u32,
}

/// What became of an attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct AssignmentStatus {
    /// Absent until the shim has judged the Assignment, and from the end of a hold until the job exists. Phases may be
    /// skipped, and a final one never changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// One word for why it was refused, stopped or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The same for people. For a failure it has the exit code, the reason and the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The UID of the job here. An accepted Assignment without one is on hold.
    #[serde(rename = "jobUID", skip_serializing_if = "Option::is_none")]
    pub job_uid: Option<String>,
    /// The status of the job here, as JSON text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_status: Option<String>,
    /// For an adopted job: where its pods are. This is booked in place of `spec.podSets`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pod_sets: Vec<PodSetPlacement>,
    /// What keeps pods from running now: one entry for each reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub troubles: Vec<Trouble>,
    /// Booked nodes that are gone or on which a pod has stayed unschedulable, and those that have been replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_nodes: Vec<String>,
    /// With a refusal for lack of room, by pod set: the requests that admission here raises above what was booked.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub admitted_requests: BTreeMap<String, Amounts>,
    /// Whether every pod that the job needs is ready or has succeeded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pods_ready: bool,
    /// By pod set: booked room that the job will not need again, and that is free for others. It only grows.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reclaimed: BTreeMap<String, Vec<NodeBooking>>,
    /// When the shim last saw the job save its state, in Unix milliseconds on the worker's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_checkpoint: Option<i64>,
    /// Whether the job has saved its state since `spec.desired` became `Checkpoint`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub saved: bool,
    /// For a part of a gang: whether any of its running pods reports saves, so that the gang must wait for this part.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub saves: bool,
    /// On hold: set once the ProvisioningRequest is `Provisioned`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioned: Option<Provisioned>,
    /// While it runs, if the shim has a Prometheus that knows any of its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<GpuUse>,
    /// With a final phase, if it had a job: when the shim saw its end, in Unix milliseconds on the worker's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<i64>,
}

/// What an attempt's GPUs have lately done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GpuUse {
    /// How many are known of.
    pub measured: u32,
    /// How many of those did nothing.
    pub idle: u32,
    /// Since when every pod has been measured and no GPU has done anything, as a beat gives the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_since: Option<i64>,
}

/// How far an attempt has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Accepted,
    Running,
    Refused,
    Succeeded,
    Failed,
    Stopped,
    Fenced,
}

impl Phase {
    /// Whether no pod of the attempt can run any more.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Accepted | Self::Running)
    }
}

/// Something that keeps pods from running, such as an image that cannot be pulled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Trouble {
    /// One word, as Kubernetes gives it: `ImagePullBackOff`, `CrashLoopBackOff`, `Unschedulable`.
    pub reason: String,
    /// Names one affected pod and its node.
    pub message: String,
}

/// The reason of a refusal for lack of room, which passes by itself as other jobs end.
pub const NO_ROOM: &str = "NoRoom";
/// The reason of a refusal because the Assignment's beat is too old, which says nothing about the job.
pub const STALE_BEAT: &str = "StaleBeat";
/// The reason of a refusal to adopt, because MultiKueue has left no copy of the job here.
pub const NOTHING_TO_ADOPT: &str = "NothingToAdopt";
/// The reason of a refusal because the autoscaler has not provided the nodes, or has taken them back.
pub const PROVISIONING_FAILED: &str = "ProvisioningFailed";
