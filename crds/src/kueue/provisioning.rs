//! Settings for asking a cluster autoscaler for nodes.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    kind::kind,
    schema::{QUALIFIED_NAME, each, keyed, longest, object_name, unique},
};

/// On a job: an annotation with this prefix is a parameter of its ProvisioningRequest, over that of the config.
pub const PROVISIONING_PARAMETER_PREFIX: &str = "provreq.kueue.x-k8s.io/";

/// How to ask a worker's autoscaler for nodes. A WorkerPolicy names it in `spec.autoscaling`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct ProvisioningRequestConfig {
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: ProvisioningRequestConfigSpec,
}

kind!(ProvisioningRequestConfig, "provisioningrequestconfigs", ClusterResourceScope, spec: ProvisioningRequestConfigSpec);

/// What goes into each ProvisioningRequest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestConfigSpec {
    /// The autoscaler's way of providing the nodes.
    #[schemars(length(min = 1), transform = object_name)]
    pub provisioning_class_name: String,
    /// Passed to the autoscaler as they are.
    #[schemars(extend("maxProperties" = 100), transform = each(longest(255)))]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, String>,
    /// Only pod sets that request one of these need nodes. All pod sets do if it is empty.
    #[schemars(length(max = 100), transform = unique)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub managed_resources: Vec<String>,
    #[schemars(extend("default" = ProvisioningRequestRetryStrategy::default()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_strategy: Option<ProvisioningRequestRetryStrategy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_updates: Option<ProvisioningRequestPodSetUpdates>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_merge_policy: Option<ProvisioningRequestConfigPodSetMergePolicy>,
}

/// How a failed request is repeated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProvisioningRequestRetryStrategy {
    /// After this many retries a workload does not ask the same autoscaler again.
    pub backoff_limit_count: i32,
    /// The first wait, which doubles with each retry.
    pub backoff_base_seconds: i32,
    /// The longest wait.
    pub backoff_max_seconds: i32,
}

impl Default for ProvisioningRequestRetryStrategy {
    fn default() -> Self {
        Self { backoff_limit_count: 3, backoff_base_seconds: 60, backoff_max_seconds: 1800 }
    }
}

/// What steers the pods to the nodes that were provided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestPodSetUpdates {
    #[schemars(length(max = 8), transform = keyed(&["key"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_selector: Vec<ProvisioningRequestPodSetUpdatesNodeSelector>,
}

/// One entry for the pods' node selector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestPodSetUpdatesNodeSelector {
    #[schemars(length(min = 1, max = 317), pattern(QUALIFIED_NAME))]
    pub key: String,
    /// The entry of the request's `provisioningClassDetails` that holds the value.
    #[schemars(length(min = 1, max = 32768))]
    pub value_from_provisioning_class_detail: String,
}

/// Which pod sets are asked for as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ProvisioningRequestConfigPodSetMergePolicy {
    #[default]
    IdenticalPodTemplates,
    IdenticalWorkloadSchedulingRequirements,
}
