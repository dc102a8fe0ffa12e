//! A job as the queue sees it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use schemars::{JsonSchema, Schema, transform::Transform};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    PodSetTopologyRequest, PreemptionGatePosition, PriorityClassRef, WorkloadStatus,
    kind::kind,
    schema::{by_name, object_name, open_object, rule_at, short_name, unchanged},
};

/// A job as the queue sees it: what it needs, and how far it has come. The manager makes one for each queued job.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[schemars(transform = reservation_rules)]
pub struct Workload {
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: WorkloadSpec,
    pub status: Option<WorkloadStatus>,
}

kind!(Workload, "workloads", NamespaceResourceScope, spec: WorkloadSpec, status);

impl Workload {
    /// The condition of this type, whatever its status.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// Whether the condition of this type is true.
    pub fn is(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "True")
    }

    /// A gate is closed until the status says otherwise.
    pub fn has_closed_preemption_gate(&self) -> bool {
        let states = || self.status.iter().flat_map(|status| &status.preemption_gates);
        let is_open = |gate: &PreemptionGate| {
            states().any(|state| state.name == gate.name && state.position == PreemptionGatePosition::Open)
        };
        !self.spec.preemption_gates.iter().all(is_open)
    }
}

pub(super) const FROZEN_CLASS: &str =
    "while quota is reserved, only one WorkloadPriorityClass may replace another: set spec.active to false first";

/// CEL for "this condition of the object is not true".
pub(super) fn lacks(object: &str, condition: &str) -> String {
    format!(
        "!has({object}.status) || !has({object}.status.conditions) || \
         {object}.status.conditions.all(c, c.type != '{condition}' || c.status != 'True')"
    )
}

/// These run on every write, so each starts with the comparison that nearly always settles it, and only then searches
/// the conditions.
fn reservation_rules(schema: &mut Schema) {
    let mut require = |field: &str, alternatives: &[&str], message: &str| {
        rule_at(field, &alternatives.join(" || "), message).transform(schema);
    };
    let (was_free, is_free) = (lacks("oldSelf", "QuotaReserved"), lacks("self", "QuotaReserved"));

    let matched = "!has(self.status) || !has(self.status.admission) || \
                   self.status.admission.podSetAssignments.size() == self.spec.podSets.size()";
    require(".status.admission.podSetAssignments", &[matched, &is_free], "give it one entry for each of spec.podSets");

    let field = ".spec.queueName";
    let message = "cannot be changed while quota is reserved: set spec.active to false first";
    require(field, &[&unchanged(field), &was_free, &is_free], message);

    let field = ".spec.priorityClassRef";
    let renamed = "has(self.spec.priorityClassRef) && has(oldSelf.spec.priorityClassRef) && \
                   self.spec.priorityClassRef.kind == 'WorkloadPriorityClass' && \
                   oldSelf.spec.priorityClassRef.kind == 'WorkloadPriorityClass'";
    require(field, &[&unchanged(field), renamed, &was_free], FROZEN_CLASS);

    let field = ".spec.maximumExecutionTimeSeconds";
    let message = "cannot be changed while the workload is admitted: set spec.active to false first";
    require(field, &[&unchanged(field), &lacks("oldSelf", "Admitted"), &lacks("self", "Admitted")], message);
}

/// What the job needs, and in which line it stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule_at(
    ".priority",
    "has(self.priority) || !has(self.priorityClassRef)",
    "set it to the value of the class in priorityClassRef",
))]
pub struct WorkloadSpec {
    /// Groups of identical pods. They are admitted together or not at all.
    #[schemars(length(min = 1, max = 18), transform = by_name)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pod_sets: Vec<PodSet>,
    /// A LocalQueue in the same namespace.
    #[schemars(transform = object_name)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_ref: Option<PriorityClassRef>,
    /// Higher values go first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// False stops the job and keeps it out of the queue.
    #[serde(default = "active")]
    pub active: bool,
    /// How long it may stay admitted, over all its admissions. It is then deactivated.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum_execution_time_seconds: Option<i32>,
    /// It may preempt only once `status.preemptionGates` shows each of these as open.
    #[schemars(length(max = 8), transform = by_name)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preemption_gates: Vec<PreemptionGate>,
}

fn active() -> bool {
    true
}

impl Default for WorkloadSpec {
    fn default() -> Self {
        Self {
            pod_sets: Vec::new(),
            queue_name: None,
            priority_class_ref: None,
            priority: None,
            active: active(),
            maximum_execution_time_seconds: None,
            preemption_gates: Vec::new(),
        }
    }
}

/// A group of identical pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule_at(
    ".minCount",
    "!has(self.minCount) || self.count >= self.minCount",
    "lower it to count or less",
))]
pub struct PodSet {
    #[serde(default = "main_pod_set")]
    #[schemars(transform = short_name)]
    pub name: String,
    /// A pod template, stored as it is written.
    #[schemars(schema_with = "open_object")]
    pub template: Value,
    /// How many pods run at once.
    #[serde(default = "one_pod")]
    #[schemars(range(min = 0))]
    pub count: i32,
    /// The fewest pods with which it may start, if `count` do not fit.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_count: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_request: Option<PodSetTopologyRequest>,
}

pub(super) fn main_pod_set() -> String {
    "main".to_owned()
}

fn one_pod() -> i32 {
    1
}

impl Default for PodSet {
    fn default() -> Self {
        Self { name: main_pod_set(), template: json!({}), count: one_pod(), min_count: None, topology_request: None }
    }
}

/// Something that must open before the workload may preempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreemptionGate {
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
}
