//! How far a workload has come.

use std::collections::BTreeMap;

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Admission, AdmissionCheckState,
    schema::{atomic, by_name, conditions, each, keyed, longest, rule_at, short_name},
};
use crate::Quantity;

/// How far a workload has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule_at(
    ".clusterName",
    "has(self.clusterName) && has(oldSelf.clusterName) ? self.clusterName == oldSelf.clusterName : true",
    "cannot be replaced: remove it in one write and set it in the next",
))]
#[schemars(transform = rule_at(
    ".nominatedClusterNames",
    "!has(self.nominatedClusterNames) || !has(self.clusterName) || self.nominatedClusterNames.size() == 0",
    "empty it when setting clusterName",
))]
pub struct WorkloadStatus {
    /// `QuotaReserved`, `Admitted`, `PodsReady`, `Evicted`, `Preempted`, `Requeued`, `Finished`. The first tells why it waits.
    // The API server records who owns each field of what is not atomic, and decodes that record on every write.
    #[schemars(schema_with = "conditions", transform = each(atomic))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admission>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_state: Option<RequeueState>,
    #[schemars(length(max = 18), transform = by_name)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reclaimable_pods: Vec<ReclaimablePod>,
    #[schemars(length(max = 8), transform = by_name)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admission_checks: Vec<AdmissionCheckState>,
    #[schemars(length(max = 18), transform = by_name)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_requests: Vec<PodSetRequest>,
    /// How long it was admitted before its last eviction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accumulated_past_execution_time_seconds: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduling_stats: Option<SchedulingStats>,
    /// The workers that are being considered for it.
    #[schemars(length(max = 20), transform = atomic, transform = each(longest(256)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nominated_cluster_names: Vec<String>,
    /// The worker that has taken it.
    #[schemars(length(max = 256))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    #[schemars(length(max = 8), transform = by_name)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unhealthy_nodes: Vec<UnhealthyNode>,
    #[schemars(length(max = 8), transform = by_name)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preemption_gates: Vec<PreemptionGateState>,
}

/// The wait after an eviction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequeueState {
    /// How often it has been made to wait.
    #[schemars(range(min = 0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<i32>,
    /// When it rejoins its queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_at: Option<Time>,
}

/// How many pods of a pod set are done for good and need no quota.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReclaimablePod {
    #[schemars(transform = short_name)]
    pub name: String,
    #[schemars(range(min = 0))]
    pub count: i32,
}

/// What all the pods of a waiting pod set need together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetRequest {
    #[schemars(transform = short_name)]
    pub name: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Quantity>,
}

/// What has happened to the workload so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SchedulingStats {
    #[schemars(length(max = 256), transform = keyed(&["reason", "underlyingCause"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evictions: Vec<WorkloadSchedulingStatsEviction>,
}

/// How often it was evicted for one reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadSchedulingStatsEviction {
    #[schemars(length(max = 316))]
    pub reason: String,
    /// Narrows the reason down. May be empty.
    #[schemars(length(max = 316))]
    pub underlying_cause: String,
    #[schemars(range(min = 0))]
    pub count: i32,
}

/// A failed node that had some of its pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnhealthyNode {
    #[schemars(length(max = 63))]
    pub name: String,
}

/// The state of one of `spec.preemptionGates`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreemptionGateState {
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    pub position: PreemptionGatePosition,
    /// When `position` last changed.
    pub last_transition_time: Time,
}

impl Default for PreemptionGateState {
    fn default() -> Self {
        Self {
            name: String::new(),
            position: PreemptionGatePosition::Closed,
            last_transition_time: Time(Timestamp::UNIX_EPOCH),
        }
    }
}

/// A closed gate forbids preempting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PreemptionGatePosition {
    #[default]
    Closed,
    Open,
}
