//! What an autoscaled worker may be asked for, and what it answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{FlavorResource, Labels, Name};

/// A WorkerPolicy's `autoscaling`.
#[derive(Clone, Debug, PartialEq)]
pub struct AutoscalingRecord {
    /// The name of its ProvisioningRequestConfig.
    pub config: Name,
    /// The most that workloads may hold there. If there are any, only their flavors grow.
    pub limits: BTreeMap<FlavorResource, i64>,
    pub timeout: Duration,
    /// Why it cannot be used as it stands.
    pub problem: Option<Name>,
}

/// A ProvisioningRequestConfig.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProvisioningRecord {
    pub terms: Arc<RequestTerms>,
    /// Only pod sets that request one of these are asked for. All are if there are none.
    pub managed_resources: Vec<Name>,
    /// How often one workload asks one autoscaler again.
    pub most_retries: u32,
    pub first_backoff: Duration,
    pub longest_backoff: Duration,
}

/// What the core only passes on to a shim.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequestTerms {
    pub class: Name,
    pub parameters: Labels,
    /// By node label: the detail of the autoscaler's answer that holds its value.
    pub selector_details: Labels,
}

/// An attempt's request for nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Provision {
    pub terms: Arc<RequestTerms>,
    /// The pod sets that it is for.
    pub pod_sets: Vec<Name>,
    pub supply: Supply,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Supply {
    Awaited,
    /// With the labels that tell its nodes from others, if there are any.
    Provided(Labels),
    Failed,
}
