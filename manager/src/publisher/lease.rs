//! The status of a QuotaLease.

use std::collections::BTreeMap;

use fleetq_core::{Debits, Donor, LeaseReport, some_of};
use fleetq_crds::Quantity;
use fleetq_crds::fleet::{QuotaLeaseStatus, TakenQuota};
use serde_json::{Value, json};

use super::status::{conditions_of, note};
use crate::records::{Stamp, leases, set_condition};

const WARNING: &str = "fleetq.dev/Warning";
/// A printer column has little room.
const MOST_SUMMED_UP: usize = 3;

pub(super) fn status(report: &LeaseReport, lease: &Value, stamp: Stamp) -> Value {
    let LeaseReport { activity, warnings, heroes, taken, .. } = report;
    let mut conditions = conditions_of(&lease["status"]);
    set_condition(&mut conditions, stamp.condition("Active", activity.active, activity.reason, &activity.message));
    note(&mut conditions, WARNING, (!warnings.is_empty()).then(|| ("Doubtful", sentences(warnings))), stamp);
    json!(QuotaLeaseStatus {
        conditions,
        state: Some(activity.reason.to_owned()),
        created_by: leases::creator(lease).map(str::to_owned),
        heroes: heroes.iter().take(QuotaLeaseStatus::MOST_HEROES).map(ToString::to_string).collect(),
        taken: entries(taken).take(QuotaLeaseStatus::MOST_TAKEN).collect(),
        summary: Some(summary(taken)),
    })
}

/// A lease can draw a warning for each of a thousand donors, which no condition has room for.
fn sentences(warnings: &[fleetq_core::Name]) -> String {
    const MOST_SHOWN: usize = 10;
    let (shown, others) = warnings.split_at(warnings.len().min(MOST_SHOWN));
    let more = if others.is_empty() { String::new() } else { format!(". And {} more", others.len()) };
    shown.join(". ") + &more
}

pub(crate) fn entries(taken: &Debits) -> impl Iterator<Item = TakenQuota> {
    taken.iter().flat_map(|(donor, usage)| {
        usage.iter().map(move |(counted, amount)| TakenQuota {
            cluster_queue: matches!(donor, Donor::Queue(_)).then(|| donor.name().to_string()),
            cohort: matches!(donor, Donor::Cohort(_)).then(|| donor.name().to_string()),
            flavor: counted.flavor.to_string(),
            resource: counted.resource.to_string(),
            quantity: Quantity::from_amount(&counted.resource, *amount),
        })
    })
}

/// Sums over donors and flavors. Where accelerators are taken, the rest is left out.
fn summary(taken: &Debits) -> String {
    let mut totals = BTreeMap::<&str, i128>::new();
    for (counted, amount) in taken.values().flatten() {
        *totals.entry(&counted.resource).or_default() += amount;
    }
    if totals.keys().any(|resource| resource.contains('/')) {
        totals.retain(|resource, _| resource.contains('/'));
    }
    let amount = |(resource, total): (&&str, &i128)| format!("{} {resource}", Quantity::from_amount(resource, *total));
    let amounts = some_of(totals.iter().take(MOST_SUMMED_UP).map(amount));
    let more = if totals.len() > MOST_SUMMED_UP { " and more" } else { "" };
    match taken.len() {
        0 => "nothing".to_owned(),
        1 => format!("{amounts}{more} from 1 donor"),
        donors => format!("{amounts}{more} from {donors} donors"),
    }
}

#[cfg(test)]
mod tests {
    use fleetq_core::{Activity, FlavorResource, Key, Time, Usage};

    use super::*;

    const STAMP: Stamp = Stamp { at: Time(0), generation: Some(1) };

    fn report(donors: usize, amounts: &[(&str, i128)]) -> LeaseReport {
        let counted = |resource: &str| FlavorResource { flavor: "f".into(), resource: resource.into() };
        let usage: Usage = amounts.iter().map(|(resource, amount)| (counted(resource), *amount)).collect();
        LeaseReport {
            activity: Activity { active: true, reason: "Active", message: "".into() },
            cohort: "org".into(),
            not_after: Time(0),
            warnings: (0..donors).map(|donor| format!("Donor {donor} is odd").into()).collect(),
            heroes: (0..donors).map(|hero| Key::new("team", hero.to_string())).collect(),
            taken: (0..donors).map(|donor| (Donor::Queue(donor.to_string().into()), usage.clone())).collect(),
        }
    }

    #[test]
    fn the_summary_has_the_accelerators_or_else_the_rest() {
        let of = |donors, amounts| summary(&report(donors, amounts).taken);
        assert_eq!(of(2, &[("cpu", 500), ("nvidia.com/gpu", 8)]), "16 nvidia.com/gpu from 2 donors");
        assert_eq!(of(1, &[("cpu", 500), ("memory", 1 << 30)]), "500m cpu, 1Gi memory from 1 donor");
        assert_eq!(of(0, &[]), "nothing");
    }

    #[test]
    fn a_status_is_bounded_and_its_summary_counts_everything() {
        let shown = status(&report(3000, &[("nvidia.com/gpu", 1)]), &Value::Null, STAMP);
        let length = |field: &str| shown[field].as_array().unwrap().len();
        assert_eq!((length("heroes"), length("taken")), (QuotaLeaseStatus::MOST_HEROES, QuotaLeaseStatus::MOST_TAKEN));
        assert_eq!(shown["summary"], "3000 nvidia.com/gpu from 3000 donors");
        assert!(shown["conditions"][1]["message"].as_str().unwrap().ends_with("Donor 9 is odd. And 2990 more"));
    }

    #[test]
    fn the_same_report_later_asks_for_the_same_status() {
        let report = report(2, &[("cpu", 1)]);
        let first = status(&report, &Value::Null, STAMP);
        assert_eq!(status(&report, &json!({"status": first}), Stamp { at: Time(60_000), ..STAMP }), first);
    }
}
