//! The quota that a workload holds, and where its pods go.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    schema::{atomic, by_name, each, longest, object_name, rule, rule_at, short_name},
    workload::main_pod_set,
};
use crate::Quantity;

/// The quota that a workload holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Admission {
    /// The ClusterQueue that is charged.
    #[schemars(transform = object_name)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_queue: Option<String>,
    #[schemars(length(max = 18), transform = by_name)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pod_set_assignments: Vec<PodSetAssignment>,
}

/// The quota that one pod set holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetAssignment {
    #[serde(default = "main_pod_set")]
    #[schemars(transform = short_name)]
    pub name: String,
    /// The flavor charged, by resource.
    #[schemars(transform = each(object_name))]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub flavors: BTreeMap<String, String>,
    /// The amount charged for all its pods, by resource.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resource_usage: BTreeMap<String, Quantity>,
    /// The number of pods charged.
    #[schemars(range(min = 0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_assignment: Option<TopologyAssignment>,
    #[schemars(length(max = 7))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delayed_topology_request: Option<DelayedTopologyRequestState>,
}

impl Default for PodSetAssignment {
    fn default() -> Self {
        Self {
            name: main_pod_set(),
            flavors: BTreeMap::new(),
            resource_usage: BTreeMap::new(),
            count: None,
            topology_assignment: None,
            delayed_topology_request: None,
        }
    }
}

/// Whether a placement that follows the reservation has been made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DelayedTopologyRequestState {
    #[default]
    Pending,
    Ready,
}

/// How many pods go to each topology domain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule_at(
    ".slices",
    "!self.slices.exists(slice, slice.valuesPerLevel.size() != self.levels.size())",
    "give each slice one entry in valuesPerLevel for each of levels",
))]
pub struct TopologyAssignment {
    /// The node labels that name a domain, the widest first.
    #[schemars(length(min = 1, max = 16), transform = atomic, transform = each(longest(317)))]
    pub levels: Vec<String>,
    #[schemars(length(max = 1000), transform = atomic)]
    pub slices: Vec<TopologyAssignmentSlice>,
}

/// A run of domains, written so that what they share is stated once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule_at(
    ".podCounts",
    "has(self.podCounts.individual) ? self.podCounts.individual.size() == self.domainCount : true",
    "give individual as many entries as domainCount",
))]
#[schemars(transform = rule_at(
    ".valuesPerLevel",
    "!self.valuesPerLevel.exists(level, has(level.individual) && level.individual.roots.size() != self.domainCount)",
    "give each individual.roots as many entries as domainCount",
))]
pub struct TopologyAssignmentSlice {
    #[schemars(range(min = 1))]
    pub domain_count: i32,
    #[schemars(length(min = 1, max = 16), transform = atomic)]
    pub values_per_level: Vec<TopologyAssignmentSliceLevelValues>,
    pub pod_counts: TopologyAssignmentSlicePodCounts,
}

const ONE_FORM: &str = "has(self.individual) != has(self.universal)";
const CHOOSE_ONE_FORM: &str = "set exactly one of individual and universal";

/// The domains' label values at one level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(ONE_FORM, CHOOSE_ONE_FORM))]
pub struct TopologyAssignmentSliceLevelValues {
    /// The value that all of them have.
    #[schemars(length(max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub universal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub individual: Option<TopologyAssignmentSliceLevelIndividualValues>,
}

/// One value for each domain: the prefix, its root, then the suffix.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopologyAssignmentSliceLevelIndividualValues {
    #[schemars(length(max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    #[schemars(length(min = 1, max = 100_000), transform = atomic, transform = each(longest(63)))]
    pub roots: Vec<String>,
    #[schemars(length(max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suffix: Option<String>,
}

/// The number of pods in the domains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(ONE_FORM, CHOOSE_ONE_FORM))]
pub struct TopologyAssignmentSlicePodCounts {
    /// The number that all of them have.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub universal: Option<i32>,
    /// One number for each domain.
    #[schemars(length(min = 1, max = 100_000), inner(range(min = 1)), transform = atomic)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub individual: Vec<i32>,
}
