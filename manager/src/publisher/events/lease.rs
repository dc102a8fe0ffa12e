//! What becomes of a QuotaLease. Each Event names its creator and its reason.

use std::collections::BTreeMap;

use fleetq_core::{Donor, some_of};
use fleetq_crds::Quantity;
use fleetq_crds::fleet::{QuotaLeaseSpec, TakenQuota};
use serde::Deserialize;
use serde_json::Value;

use super::{News, condition, text};
use crate::records::jobs::metadata;
use crate::records::leases;

/// By donor, flavor and resource.
type Amounts = BTreeMap<(Donor, String, String), i128>;

pub(super) fn of_change(before: &Value, after: &Value) -> Vec<News> {
    let (old, new) = (taken(before), taken(after));
    let took = excess(&new, &old, "from").map(|list| news(after, "QuotaTaken", &format!("takes {list}")));
    let gave = excess(&old, &new, "to").map(|list| news(after, "QuotaReturned", &format!("gives back {list}")));
    [of_state(before, after), took, gave].into_iter().flatten().collect()
}

pub(super) fn of_deletion(lease: &Value) -> News {
    let gave = excess(&taken(lease), &Amounts::new(), "to").map(|list| format!(", and gives back {list}"));
    news(lease, "LeaseDeleted", &format!("was deleted{}", gave.unwrap_or_default()))
}

fn of_state(before: &Value, after: &Value) -> Option<News> {
    let [old, new] = [before, after].map(|lease| text(&lease["status"]["state"]));
    let end = text(&after["spec"]["notAfter"]);
    let why = text(&condition(after, "Active")?["message"]);
    (old != new).then(|| match new {
        "Active" => {
            let queue = text(&after["spec"]["clusterQueue"]);
            news(after, "LeaseActive", &format!("is active for the jobs of ClusterQueue {queue} until {end}"))
        }
        "Expired" => news(after, "LeaseExpired", &format!("expired at {end}")),
        _ => News {
            warning: new != "NotYetBegun",
            concerns_cohort: old == "Active",
            ..news(after, "LeaseInactive", &format!("is not active: {why}"))
        },
    })
}

fn news(lease: &Value, reason: &str, happening: &str) -> News {
    let (name, purpose) = (metadata(lease, "name"), one_line(text(&lease["spec"]["reason"])));
    let creator = leases::creator(lease).map_or_else(|| "an unknown user".to_owned(), one_line);
    let message = format!("QuotaLease {name} {happening}. Created by {creator}. Reason: {purpose}");
    News { concerns_cohort: true, ..News::new(false, reason, &message) }
}

/// An invalid lease has Events too, and may hold anything.
fn one_line(text: &str) -> String {
    text.chars().take(QuotaLeaseSpec::LONGEST_REASON).map(|one| if one.is_control() { ' ' } else { one }).collect()
}

fn taken(lease: &Value) -> Amounts {
    let entry = |TakenQuota { cluster_queue, cohort, flavor, resource, quantity }| {
        let queue = cluster_queue.map(|name| Donor::Queue(name.into()));
        let (donor, amount) =
            (queue.or(cohort.map(|name| Donor::Cohort(name.into())))?, quantity.amount(&resource).ok()?);
        Some(((donor, flavor, resource), amount.into()))
    };
    Vec::<TakenQuota>::deserialize(&lease["status"]["taken"]).into_iter().flatten().filter_map(entry).collect()
}

/// Lists what `more` has beyond `less`, with accelerators first, since the list is cut short.
fn excess(more: &Amounts, less: &Amounts, preposition: &str) -> Option<String> {
    let differences = more.iter().map(|(key, amount)| (key, amount - less.get(key).unwrap_or(&0)));
    let mut gains: Vec<_> = differences.filter(|(_, amount)| *amount > 0).collect();
    gains.sort_by_key(|((_, _, resource), _)| !resource.contains('/'));
    let told = gains.iter().map(|((donor, flavor, resource), amount)| {
        format!("{} {resource} of flavor {flavor} {preposition} {donor}", Quantity::from_amount(resource, *amount))
    });
    (!gains.is_empty()).then(|| some_of(told))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lease(state: &str, taken: &[(&str, u32)]) -> Value {
        let entry =
            |(queue, cores): &_| json!({"clusterQueue": queue, "flavor": "f", "resource": "cpu", "quantity": cores});
        let conditions = json!([{"type": "Active", "message": "why"}]);
        json!({
            "metadata": {"name": "launch", "annotations": {"fleetq.dev/created-by": "alice"}},
            "spec": {"clusterQueue": "hero", "notAfter": "noon", "reason": "big\u{1b}run"},
            "status": {"state": state, "conditions": conditions, "taken": taken.iter().map(entry).collect::<Value>()},
        })
    }

    fn told(news: &News) -> String {
        let happening = news.message.strip_suffix(". Created by alice. Reason: big run").unwrap();
        let audience = if news.concerns_cohort { "" } else { " (not for the cohort)" };
        format!("{}: {}{audience}", news.reason, happening.strip_prefix("QuotaLease launch ").unwrap())
    }

    #[test]
    fn each_change_of_state_or_of_an_amount_is_told_once() {
        let states = [
            json!({}),
            lease("NotYetBegun", &[]),
            lease("Active", &[("a", 8)]),
            lease("Active", &[("a", 8)]),
            lease("Active", &[("a", 2), ("b", 4)]),
            lease("Expired", &[]),
        ];
        let events = states.windows(2).flat_map(|pair| of_change(&pair[0], &pair[1]));
        let expected = [
            "LeaseInactive: is not active: why (not for the cohort)",
            "LeaseActive: is active for the jobs of ClusterQueue hero until noon",
            "QuotaTaken: takes 8 cpu of flavor f from ClusterQueue a",
            "QuotaTaken: takes 4 cpu of flavor f from ClusterQueue b",
            "QuotaReturned: gives back 6 cpu of flavor f to ClusterQueue a",
            "LeaseExpired: expired at noon",
            "QuotaReturned: gives back 2 cpu of flavor f to ClusterQueue a, 4 cpu of flavor f to ClusterQueue b",
        ];
        assert_eq!(events.map(|news| told(&news)).collect::<Vec<_>>(), expected);
        let deleted = told(&of_deletion(&states[2]));
        assert_eq!(deleted, "LeaseDeleted: was deleted, and gives back 8 cpu of flavor f to ClusterQueue a");
    }
}
