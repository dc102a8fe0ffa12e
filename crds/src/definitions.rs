//! The CRDs that each side installs, generated from the types. `deploy/crds` holds the same text, one file for each.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde::Serialize;
use serde_json::Value;

use crate::{
    fleet::{Assignment, CapacitySlice, Heartbeat, QueuePolicy, QuotaLease, UsageReport, WorkerPolicy},
    kueue,
};

/// What a manager cluster needs: Kueue's kinds, our policies, leases and reports.
pub fn manager() -> Vec<CustomResourceDefinition> {
    let mut definitions = kueue::definitions();
    definitions.extend([QueuePolicy::crd(), QuotaLease::crd(), UsageReport::crd(), WorkerPolicy::crd()]);
    definitions
}

/// What a worker cluster needs: the kinds through which the manager and the shim talk.
pub fn worker() -> Vec<CustomResourceDefinition> {
    vec![Assignment::crd(), CapacitySlice::crd(), Heartbeat::crd()]
}

/// The admission policy that goes with [`manager`], and its binding. It refuses v1beta1 until a manager converts that.
pub fn manager_policy() -> [Value; 2] {
    kueue::v1beta1::guard()
}

/// [`manager_policy`] and [`manager`] as a YAML stream, for `kubectl apply --server-side -f -`.
pub fn manager_yaml() -> String {
    manager_policy().iter().map(document).chain(manager().iter().map(to_yaml)).collect()
}

/// [`worker`] as a YAML stream, for `kubectl apply --server-side -f -`.
pub fn worker_yaml() -> String {
    worker().iter().map(to_yaml).collect()
}

/// One CRD as a YAML document, with the separator that starts it.
pub fn to_yaml(definition: &CustomResourceDefinition) -> String {
    document(definition)
}

fn document(object: &impl Serialize) -> String {
    let text = serde_saphyr::to_string(object).expect("it has only string keys, so it can be written as YAML");
    format!("---\n{text}")
}
