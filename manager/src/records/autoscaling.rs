//! Autoscaled workers: their settings, and an Assignment's request for nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fleetq_core::{AutoscalingRecord, FlavorResource, Labels, Provision, ProvisioningRecord, RequestTerms, Supply};
use fleetq_crds::fleet::{Assignment, AutoscalingLimit, Desired, PROVISIONING_FAILED, Provisioning, WorkerPolicy};
use fleetq_crds::kueue::{PROVISIONING_PARAMETER_PREFIX, ProvisioningRequestConfig};
use serde_json::Value;

use super::matching::{labels, names};

/// Twice what the cluster autoscaler gives a node to join, by default.
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);

/// One with a fault has a `problem`, which keeps it from being used: a limit must not be dropped in silence.
pub(crate) fn policy(policy: &WorkerPolicy) -> Option<AutoscalingRecord> {
    let spec = policy.spec.autoscaling.as_ref()?;
    let mut record = AutoscalingRecord {
        config: spec.provisioning_request_config.as_str().into(),
        limits: BTreeMap::new(),
        timeout: DEFAULT_TIMEOUT,
        problem: None,
    };
    for (at, AutoscalingLimit { flavor, resource, quantity }) in spec.limits.iter().enumerate() {
        let counted = FlavorResource { flavor: flavor.as_str().into(), resource: resource.as_str().into() };
        match quantity.amount(resource) {
            Ok(limit) => _ = record.limits.insert(counted, limit),
            Err(error) => record.problem = Some(format!("spec.autoscaling.limits[{at}].quantity {error}").into()),
        }
    }
    match spec.timeout.as_ref().map(|timeout| timeout.at_least(Duration::from_secs(1))) {
        Some(Ok(timeout)) => record.timeout = timeout,
        Some(Err(error)) => record.problem = Some(format!("spec.autoscaling.timeout {error}").into()),
        None => {}
    }
    Some(record)
}

pub(crate) fn config(ProvisioningRequestConfig { spec, .. }: &ProvisioningRequestConfig) -> ProvisioningRecord {
    let retry = spec.retry_strategy.clone().unwrap_or_default();
    let count = |number: i32| u32::try_from(number).unwrap_or(0);
    let selectors = spec.pod_set_updates.iter().flat_map(|updates| &updates.node_selector);
    ProvisioningRecord {
        terms: Arc::new(RequestTerms {
            class: spec.provisioning_class_name.as_str().into(),
            parameters: labels(&spec.parameters),
            selector_details: labels(selectors.map(|entry| (&entry.key, &entry.value_from_provisioning_class_detail))),
        }),
        managed_resources: names(&spec.managed_resources),
        most_retries: count(retry.backoff_limit_count),
        first_backoff: Duration::from_secs(count(retry.backoff_base_seconds).into()),
        longest_backoff: Duration::from_secs(count(retry.backoff_max_seconds).into()),
    }
}

pub(super) fn provision(assignment: &Assignment) -> Option<Box<Provision>> {
    let (request, status) = (assignment.spec.provisioning.as_ref()?, assignment.status.as_ref());
    let supply = match status.and_then(|status| status.provisioned.as_ref()) {
        _ if status.and_then(|status| status.reason.as_deref()) == Some(PROVISIONING_FAILED) => Supply::Failed,
        _ if assignment.spec.desired != Desired::Hold => Supply::Provided(labels(&request.node_selector)),
        Some(provisioned) => Supply::Provided(labels(&provisioned.node_selector)),
        None => Supply::Awaited,
    };
    let terms = RequestTerms {
        class: request.class_name.as_str().into(),
        parameters: labels(&request.parameters),
        selector_details: labels(&request.selector_details),
    };
    Some(Box::new(Provision { terms: Arc::new(terms), pod_sets: names(&request.pod_sets), supply }))
}

pub(crate) fn api_provision(Provision { terms, pod_sets, supply }: &Provision) -> Provisioning {
    let text = |all: &Labels| all.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Provisioning {
        class_name: terms.class.to_string(),
        parameters: text(&terms.parameters),
        pod_sets: pod_sets.iter().map(ToString::to_string).collect(),
        selector_details: text(&terms.selector_details),
        node_selector: if let Supply::Provided(labels) = supply { text(labels) } else { BTreeMap::new() },
    }
}

/// The parameters that a job gives its request.
pub(crate) fn own_parameters(job: &Value) -> impl Iterator<Item = (String, String)> {
    job["metadata"]["annotations"].as_object().into_iter().flatten().filter_map(|(key, value)| {
        Some((key.strip_prefix(PROVISIONING_PARAMETER_PREFIX)?.to_owned(), value.as_str()?.to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_limit(quantity: &str) -> AutoscalingRecord {
        let limits = json!([{"flavor": "h100", "resource": "cpu", "quantity": quantity}]);
        let spec = json!({"autoscaling": {"provisioningRequestConfig": "dws", "limits": limits}});
        policy(&serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap()).unwrap()
    }

    #[test]
    fn limits_are_counted_as_quota_is_and_one_that_cannot_be_read_is_a_problem() {
        let read = with_limit("1.5");
        assert_eq!((read.limits.values().next(), read.timeout, read.problem), (Some(&1500), DEFAULT_TIMEOUT, None));
        let problem = with_limit("-1").problem.unwrap();
        assert!(problem.starts_with("spec.autoscaling.limits[0].quantity is negative"), "{problem}");
    }
}
