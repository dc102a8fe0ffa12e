//! fleetq's own settings for a worker.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::duration::at_least_a_second;
use crate::kueue::StopPolicy;
use crate::kueue::schema::{keyed, object_name};
use crate::{GoDuration, Quantity};

/// fleetq's settings for the MultiKueueCluster of the same name.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleetq.dev", version = "v1alpha1", kind = "WorkerPolicy", derive = "Default", derive = "PartialEq")]
#[kube(doc = "Settings for the MultiKueueCluster of the same name.")]
#[kube(printcolumn = r#"{"name":"Stop policy","type":"string","jsonPath":".spec.stopPolicy"}"#)]
#[kube(printcolumn = r#"{"name":"Cost","type":"integer","jsonPath":".spec.cost"}"#)]
#[kube(printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#)]
#[serde(rename_all = "camelCase")]
pub struct WorkerPolicySpec {
    /// `Hold` sends it no new jobs. `HoldAndDrain` also moves those that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_policy: Option<StopPolicy>,
    /// Cheaper clusters fill first. Only the order counts. 0 if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub cost: Option<i32>,
    /// When no cluster has room for a job, this one's autoscaler is asked for nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
}

/// How a worker's autoscaler is asked for nodes, and for how many.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    /// The name of a ProvisioningRequestConfig on the manager cluster.
    #[schemars(transform = object_name)]
    pub provisioning_request_config: String,
    /// No request takes the jobs on this worker past these. If there are any, only their flavors grow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), transform = keyed(&["flavor", "resource"]))]
    pub limits: Vec<AutoscalingLimit>,
    /// How long a job waits for its nodes before it tries elsewhere. 30m if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = at_least_a_second)]
    pub timeout: Option<GoDuration>,
}

/// The most that jobs may hold of one resource in one flavor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AutoscalingLimit {
    /// The name of the ResourceFlavor.
    #[schemars(transform = object_name)]
    pub flavor: String,
    #[schemars(length(min = 1, max = 317))]
    pub resource: String,
    pub quantity: Quantity,
}
