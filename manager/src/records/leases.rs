//! QuotaLeases.

use fleetq_core::{FlavorResource, LeaseRecord, Name, Weight, some_of};
use fleetq_crds::fleet::{CREATED_BY_ANNOTATION, LeaseDonor, LeaseLimit, QuotaLease};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use serde_json::Value;

/// One with faults has a `problem`, which keeps it inactive: a limit or an exemption must not be dropped in silence.
pub(crate) fn lease(lease: &QuotaLease) -> LeaseRecord {
    let (spec, faults) = (&lease.spec, lease.spec.faults());
    let time = |at: &Option<meta::Time>| at.as_ref().map(|at| super::time(at.0)).unwrap_or_default();
    LeaseRecord {
        cluster_queue: spec.cluster_queue.as_str().into(),
        cohort: spec.cohort.as_str().into(),
        reason: spec.reason.as_str().into(),
        created: time(&lease.metadata.creation_timestamp),
        not_before: time(&spec.not_before),
        not_after: time(&spec.not_after),
        limits: spec.limits.iter().filter_map(limit).collect(),
        weights: spec.donors.iter().filter_map(weight).collect(),
        problem: (!faults.is_empty()).then(|| some_of(faults.iter().map(ToString::to_string)).into()),
    }
}

/// What can be told of a lease that cannot be decoded.
pub(crate) fn outline(lease: &Value) -> LeaseRecord {
    let text = |field: &str| lease["spec"][field].as_str().unwrap_or_default().into();
    LeaseRecord { cluster_queue: text("clusterQueue"), cohort: text("cohort"), ..LeaseRecord::default() }
}

/// `None` for a lease that was created while the webhooks were not registered.
pub(crate) fn creator(lease: &Value) -> Option<&str> {
    lease["metadata"]["annotations"][CREATED_BY_ANNOTATION].as_str()
}

fn limit(LeaseLimit { flavor, resource, quantity }: &LeaseLimit) -> Option<(FlavorResource, i64)> {
    let counted = FlavorResource { flavor: flavor.as_str().into(), resource: resource.as_str().into() };
    Some((counted, quantity.amount(resource).ok()?))
}

#[expect(clippy::cast_precision_loss, reason = "only the ratios of weights matter")]
fn weight(donor: &LeaseDonor) -> Option<(Name, Weight)> {
    Some((donor.cluster_queue.as_str().into(), Weight(donor.thousandths().ok()? as f64 / 1000.0)))
}

#[cfg(test)]
mod tests {
    use fleetq_core::Time;
    use serde_json::json;

    use super::*;

    fn record(patch: &Value) -> LeaseRecord {
        let mut spec =
            json!({"clusterQueue": "hero", "cohort": "org", "reason": "launch", "notAfter": "1970-01-01T00:01:00Z"});
        json_patch::merge(&mut spec, patch);
        lease(&serde_json::from_value(json!({"metadata": {"name": "launch"}, "spec": spec})).unwrap())
    }

    #[test]
    fn limits_are_counted_as_quota_is_and_weights_in_thousandths() {
        let read = record(&json!({
            "limits": [{"flavor": "h100", "resource": "cpu", "quantity": "1.5"}],
            "donors": [{"clusterQueue": "a", "weight": "0"}, {"clusterQueue": "b", "weight": "0.0001"}],
        }));
        assert_eq!((read.not_before, read.not_after, read.problem), (Time(0), Time(60_000), None));
        assert_eq!(read.limits.into_values().collect::<Vec<_>>(), [1500]);
        assert_eq!(read.weights.into_values().collect::<Vec<_>>(), [Weight(0.0), Weight(0.001)]);
    }

    #[test]
    fn an_exemption_that_cannot_be_read_makes_the_lease_invalid() {
        let problem = record(&json!({"donors": [{"clusterQueue": "a", "weight": "-1"}]})).problem.unwrap();
        assert!(problem.starts_with("spec.donors[0].weight: \"-1\" is negative"), "{problem}");
    }
}
