//! fleetq's own settings for a ClusterQueue.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::duration::at_least_a_second;
use crate::kueue::schema::conditions;
use crate::{FieldError, GoDuration, excerpt};

/// fleetq's settings for the ClusterQueue of the same name. The one named `default` covers queues without their own.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleetq.dev", version = "v1alpha1", kind = "QueuePolicy", derive = "Default", derive = "PartialEq")]
#[kube(status = "QueuePolicyStatus")]
#[kube(
    doc = "Settings for the ClusterQueue of the same name. The one named `default` covers queues without their own."
)]
#[serde(rename_all = "camelCase")]
pub struct QueuePolicySpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aging: Option<Aging>,
    /// Keeps a place for a blocked head of the line, and lets others pass it if they cannot delay it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backfill: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preemption: Option<PreemptionPolicy>,
    /// The longest grace period that a pod gets on a worker. 10m if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = at_least_a_second)]
    pub max_termination_grace: Option<GoDuration>,
    /// A job without the annotation `fleetq.dev/checkpoint-interval` gets nominal quota only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_checkpoint_to_borrow: Option<bool>,
    /// Deactivates a job once all its GPUs have been idle for this long. Its worker's shim needs `--prometheus-url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = at_least_a_second)]
    pub idle_timeout: Option<GoDuration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_on_worker: Option<KeepOnWorker>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// What happens to a job whose worker is lost. `Requeue` if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failover: Option<Failover>,
    /// What a job may choose instead, with the annotation `fleetq.dev/failover`. `Fenced` if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 3))]
    pub allowed_failover: Option<Vec<Failover>>,
}

/// A job on a lost worker moves and may run twice meanwhile, moves once it has surely stopped, or waits for its worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Failover {
    #[default]
    Requeue,
    Fenced,
    Never,
}

/// Among clusters of equal cost: the one where a job breaks up least, the emptiest, or the first. `Pack` if omitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Placement {
    #[default]
    Pack,
    Spread,
    InOrder,
}

/// Lifts a waiting workload in its own queue's line. That gives it no right to preempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Aging {
    /// After each such wait it rises to the value of the next priority class.
    #[schemars(transform = at_least_a_second)]
    pub interval: GoDuration,
    /// The highest priority that it can reach. Keep it below any class that must always be able to preempt.
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub ceiling: i32,
}

/// How this queue's workloads choose their victims, and what protects its own jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreemptionPolicy {
    #[serde(default)]
    pub victim_order: VictimOrder,
    /// For this long after its admission, a job yields only to a lender that reclaims its quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_runtime: Option<GoDuration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<PreemptionBudget>,
    /// A victim is asked to save its state, and is stopped when it has or when this long has passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_wait: Option<GoDuration>,
    /// Under `LeastLostWork`, a job counts as losing at most this much. 24h if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = at_least_a_second)]
    pub max_lost_work: Option<GoDuration>,
}

/// Among victims of equal priority: the one admitted last, or the one with the fewest GPU-seconds since it last saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum VictimOrder {
    #[default]
    Newest,
    LeastLostWork,
}

/// Protects a job that has been preempted often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PreemptionBudget {
    /// How often a job may be preempted before it gets the shield.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub preemptions: i32,
    /// For this long after each later admission, it yields only to a lender that reclaims its quota.
    #[schemars(transform = at_least_a_second)]
    pub shield: GoDuration,
}

/// How long a finished job and its pods stay on the worker, for their logs. They hold no quota and no nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeepOnWorker {
    /// After success. Not at all if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub succeeded: Option<GoDuration>,
    /// After failure. 24h if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<GoDuration>,
}

/// Empty unless something is wrong.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueuePolicyStatus {
    /// `fleetq.dev/Invalid` names what the manager cannot read.
    #[schemars(schema_with = "conditions")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

impl QueuePolicySpec {
    /// What the schema refuses, for an object that did not go through it.
    pub fn faults(&self) -> Vec<FieldError> {
        let preemption = self.preemption.clone().unwrap_or_default();
        let (keep, budget) = (self.keep_on_worker.clone().unwrap_or_default(), preemption.budget.as_ref());
        let (zero, second) = (Duration::ZERO, Duration::from_secs(1));
        let durations = [
            ("aging.interval", self.aging.as_ref().map(|aging| &aging.interval), second),
            ("preemption.minRuntime", preemption.min_runtime.as_ref(), zero),
            ("preemption.budget.shield", budget.map(|budget| &budget.shield), second),
            ("preemption.checkpointWait", preemption.checkpoint_wait.as_ref(), zero),
            ("preemption.maxLostWork", preemption.max_lost_work.as_ref(), second),
            ("maxTerminationGrace", self.max_termination_grace.as_ref(), second),
            ("idleTimeout", self.idle_timeout.as_ref(), second),
            ("keepOnWorker.succeeded", keep.succeeded.as_ref(), zero),
            ("keepOnWorker.failed", keep.failed.as_ref(), zero),
        ];
        let fault = |(field, duration, least): (&str, Option<&GoDuration>, Duration)| {
            let problem = format!("{} {}", excerpt(&duration?.to_string()), duration?.at_least(least).err()?);
            Some(FieldError::new(field, problem).under("spec"))
        };
        let no_preemptions = budget.filter(|budget| budget.preemptions < 1).map(|budget| {
            FieldError::new("spec.preemption.budget.preemptions", format!("is {}: write 1 or more", budget.preemptions))
        });
        durations.into_iter().filter_map(fault).chain(no_preemptions).collect()
    }
}
