//! fleetq's own settings for a worker.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kueue::StopPolicy;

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
}
