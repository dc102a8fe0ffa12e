//! The manager's own judgement and reading of objects, for `kubectl fleetq`, which runs without a manager.

use std::sync::Arc;

use fleetq_core::{
    ClusterQueueRecord, CohortRecord, FlavorRecord, LeaseRecord, LocalQueueRecord, PolicyRecord, PriorityClass,
    Reservation, Settings, Stage,
};
use fleetq_crds::fleet::{QueuePolicy, QuotaLease};
use fleetq_crds::pod::Charging;
use fleetq_crds::{FieldError, kueue};
use k8s_openapi::api::scheduling::v1 as scheduling;
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use crate::records::charged;
pub use crate::records::status::PastAttempt;
use crate::records::{Classes, leases, queues, status};
use crate::{config, webhook};

/// The translation between the core and a worker's objects, for the fault simulation.
pub mod workers {
    pub use crate::records::workers::{assignment_name, assignment_news, named_attempt, node};
    pub use crate::writers::assignment_spec;
}

pub enum Record {
    ClusterQueue(Box<ClusterQueueRecord>),
    Cohort(CohortRecord),
    Flavor(FlavorRecord),
    Lease(LeaseRecord),
    LocalQueue(LocalQueueRecord),
    Policy(PolicyRecord),
}

/// What the core would be told of an object, with the webhook's warnings. `None` for a kind that has no record.
pub fn record(object: &Value) -> Result<Option<(Record, Vec<String>)>, Vec<FieldError>> {
    let kind = object["kind"].as_str().unwrap_or_default();
    // The webhook also judges a lease by the time and by the queues that exist, and here there are neither.
    if kind == "QuotaLease" {
        let decoded: QuotaLease = decode(object)?;
        let faults = decoded.spec.faults();
        return if faults.is_empty() { Ok(Some((Record::Lease(lease(&decoded)), Vec::new()))) } else { Err(faults) };
    }
    let warnings = webhook::queue_objects::validate(kind, None, object)?;
    let record = match kind {
        "ClusterQueue" => Record::ClusterQueue(Box::new(queues::cluster_queue(&decode(object)?))),
        "Cohort" => Record::Cohort(queues::cohort(&decode(object)?)),
        "LocalQueue" => Record::LocalQueue(queues::local_queue(&decode(object)?)),
        "QueuePolicy" => Record::Policy(policy(&decode(object)?)),
        "ResourceFlavor" => Record::Flavor(queues::flavor(&decode(object)?)),
        _ => return Ok(None),
    };
    Ok(Some((record, warnings)))
}

/// Its last evicted attempts, oldest first.
pub fn history(workload: &kueue::Workload) -> Vec<PastAttempt> {
    status::history(workload)
}

pub fn policy(policy: &QueuePolicy) -> PolicyRecord {
    queues::policy(policy)
}

pub fn lease(lease: &QuotaLease) -> LeaseRecord {
    leases::lease(lease)
}

/// What the core takes from Kueue's `Configuration`.
pub fn settings(configuration: &Value) -> Result<Settings, Vec<FieldError>> {
    Ok(config::Settings::from_value(configuration)?.for_core())
}

/// How Kueue's `Configuration` has requests [`charged`].
pub fn charging(configuration: &Value) -> Result<Charging, Vec<FieldError>> {
    Ok(config::Settings::from_value(configuration)?.charging)
}

/// Whether a workload waits for its victims to go.
pub fn has_claim(workload: &kueue::Workload) -> bool {
    matches!(status::read(workload).0.stage, Stage::Claiming(_))
}

/// A workload's claim or reservation, which has all its clusters and its debits. A finished one has that of its run.
pub fn stake(workload: &kueue::Workload) -> Option<Arc<Reservation>> {
    match status::read(workload).0.stage {
        Stage::Claiming(claim) => Some(claim.reservation.clone()),
        Stage::Finished(_, ran_under) => ran_under,
        other => other.reservation().cloned(),
    }
}

/// The priority classes of both kinds. A class gives a job its priority, and says whether it may preempt.
#[derive(Debug, Default)]
pub struct Priorities(Classes);

impl Priorities {
    /// Takes a PriorityClass or a WorkloadPriorityClass.
    pub fn add(&mut self, class: &Value) -> Result<(), Vec<FieldError>> {
        if class["value"].is_null() {
            return Err(vec![FieldError::new("value", "it is missing; write a whole number")]);
        }
        if class["kind"] == "PriorityClass" {
            let class: scheduling::PriorityClass = decode(class)?;
            self.0.pod_priorities.insert(class.name_any(), (class.value, class.global_default == Some(true)));
            if class.preemption_policy.as_deref() == Some("Never") {
                self.0.non_preempting.insert(class.name_any());
            }
        } else {
            let class: kueue::WorkloadPriorityClass = decode(class)?;
            self.0.workload_priorities.insert(class.name_any(), class.value);
        }
        Ok(())
    }

    /// Of two classes with this name, the WorkloadPriorityClass counts.
    pub fn of_class(&self, name: &str) -> Option<(i32, bool)> {
        self.of(Some(&PriorityClass::Workload(name.into()))).or_else(|| self.of(Some(&PriorityClass::Pod(name.into()))))
    }

    pub fn of_unmarked_jobs(&self) -> (i32, bool) {
        self.of(self.0.priority_class(None, None).as_ref()).unwrap_or((0, true))
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.workload_priorities.keys().chain(self.0.pod_priorities.keys())
    }

    pub fn values(&self) -> Vec<i32> {
        self.0.priority_values()
    }

    fn of(&self, class: Option<&PriorityClass>) -> Option<(i32, bool)> {
        Some((self.0.priority(class).ok()?, self.0.may_preempt(class, [])))
    }
}

fn decode<T: DeserializeOwned>(object: &Value) -> Result<T, Vec<FieldError>> {
    serde_path_to_error::deserialize(object)
        .map_err(|error| vec![FieldError::new(error.path().to_string(), error.inner().to_string())])
}
