//! Worker clusters, and the sets of them to which a check dispatches.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    kind::kind,
    schema::{atomic, conditions, each, longest, rule},
};

/// A worker cluster, and how the manager reaches it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct MultiKueueCluster {
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: MultiKueueClusterSpec,
    pub status: Option<MultiKueueClusterStatus>,
}

kind!(MultiKueueCluster, "multikueueclusters", ClusterResourceScope, spec: MultiKueueClusterSpec, status);

/// How the manager reaches the worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MultiKueueClusterSpec {
    pub cluster_source: ClusterSource,
}

/// Where the worker's address and credentials come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "has(self.kubeConfig) != has(self.clusterProfileRef)",
    "set exactly one of kubeConfig and clusterProfileRef",
))]
pub struct ClusterSource {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KubeConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_profile_ref: Option<ClusterProfileReference>,
}

/// Where the worker's kubeconfig is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeConfig {
    /// The name of a Secret in the manager's namespace with the key `kubeconfig`, or the path of a file.
    #[schemars(length(min = 1, max = 256))]
    pub location: String,
    #[serde(default)]
    pub location_type: LocationType,
}

/// What `location` names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LocationType {
    #[default]
    Secret,
    Path,
}

/// A ClusterProfile in the manager's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterProfileReference {
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
}

/// Whether the worker is usable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MultiKueueClusterStatus {
    /// `Active` tells whether it gets new work, and if not, why.
    #[schemars(schema_with = "conditions")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// The worker clusters to which an AdmissionCheck dispatches.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct MultiKueueConfig {
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: MultiKueueConfigSpec,
}

kind!(MultiKueueConfig, "multikueueconfigs", ClusterResourceScope, spec: MultiKueueConfigSpec);

/// The set of workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MultiKueueConfigSpec {
    /// Names of MultiKueueClusters. Kueue's own CRD takes 20.
    #[schemars(length(min = 1, max = 128), transform = atomic, transform = each(longest(256)))]
    #[schemars(transform = rule("self.all(a, self.exists_one(b, a == b))", "list each cluster once"))]
    pub clusters: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota_management: Option<MultiKueueConfigQuotaManagementMode>,
}

/// Who sets the quota on the manager. fleetq treats `Automated` as `Manual`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MultiKueueConfigQuotaManagementMode {
    #[default]
    Manual,
    Automated,
}
