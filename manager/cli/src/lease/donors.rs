//! What donors give, against what they own.

use std::collections::BTreeMap;

use fleetq_client::{Client, Filter};
use fleetq_crds::{
    Quantity,
    fleet::TakenQuota,
    kueue::{ClusterQueue, Cohort, ResourceGroup},
};
use kube::ResourceExt;

use crate::columns::section;

/// The nominal quota of the ClusterQueues and Cohorts that the caller may list.
#[derive(Debug, Default)]
pub(super) struct Owners {
    queues: BTreeMap<String, Vec<ResourceGroup>>,
    cohorts: BTreeMap<String, Vec<ResourceGroup>>,
    /// For the reader, about those that are missing.
    pub(super) notes: Vec<String>,
}

impl Owners {
    pub(super) async fn of(taken: &[TakenQuota], client: &Client) -> Self {
        let (mut owners, all) = (Self::default(), Filter::default());
        let mut note = |error| owners.notes.push(format!("Nominal quota is left out: {error}"));
        if taken.iter().any(|entry| entry.cluster_queue.is_some()) {
            let queues = client.api::<ClusterQueue>(None).list::<ClusterQueue>(&all).await.map_err(&mut note);
            owners.queues = queues.into_iter().flatten().map(|it| (it.name_any(), it.spec.resource_groups)).collect();
        }
        if taken.iter().any(|entry| entry.cohort.is_some()) {
            let cohorts = client.api::<Cohort>(None).list::<Cohort>(&all).await.map_err(&mut note);
            owners.cohorts = cohorts.into_iter().flatten().map(|it| (it.name_any(), it.spec.resource_groups)).collect();
        }
        owners
    }

    pub(super) fn section(&self, title: &str, taken: &[TakenQuota]) -> String {
        let headings = ["DONOR", "FLAVOR", "RESOURCE", "AMOUNT", "NOMINAL", "SHARE"];
        section(title, headings, taken.iter().map(|entry| self.cells(entry)).collect())
    }

    fn cells(&self, TakenQuota { cluster_queue, cohort, flavor, resource, quantity }: &TakenQuota) -> [String; 6] {
        let (donor, groups) = match (cluster_queue, cohort) {
            (Some(queue), _) => (queue.clone(), self.queues.get(queue)),
            (None, Some(cohort)) => (format!("Cohort {cohort}"), self.cohorts.get(cohort)),
            (None, None) => (String::new(), None),
        };
        let flavors = groups.into_iter().flatten().flat_map(|group| &group.flavors);
        let mut quotas = flavors.filter(|offered| offered.name == *flavor).flat_map(|offered| &offered.resources);
        let nominal = quotas.find(|quota| quota.name == *resource).map(|quota| &quota.nominal_quota);
        let amount = |quantity: &Quantity| quantity.amount(resource).ok().map(i128::from);
        let percent = || (amount(quantity)? * 200).checked_div(amount(nominal?)?).map(|halves| (halves + 1) / 2);
        [
            donor,
            flavor.clone(),
            resource.clone(),
            quantity.to_string(),
            nominal.map(ToString::to_string).unwrap_or_default(),
            percent().map(|percent| format!("{percent}%")).unwrap_or_default(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_share_is_shown_where_the_nominal_quota_is_known_and_not_zero() {
        let owning = |cores| {
            let flavor = json!({"name": "f", "resources": [{"name": "cpu", "nominalQuota": cores}]});
            json!([{"coveredResources": ["cpu"], "flavors": [flavor]}])
        };
        let owners = Owners {
            queues: from_value(json!({"org": owning("3"), "shrunk": owning("0")})).unwrap(),
            cohorts: from_value(json!({"org": owning("8")})).unwrap(),
            notes: Vec::new(),
        };
        let donors =
            [("clusterQueue", "org"), ("clusterQueue", "shrunk"), ("clusterQueue", "hidden"), ("cohort", "org")];
        let taken = donors.map(|(kind, name)| {
            from_value(json!({kind: name, "flavor": "f", "resource": "cpu", "quantity": "2"})).unwrap()
        });
        let expected = "
Taken:
  DONOR        FLAVOR   RESOURCE   AMOUNT   NOMINAL   SHARE
  org          f        cpu        2        3         67%
  shrunk       f        cpu        2        0         -
  hidden       f        cpu        2        -         -
  Cohort org   f        cpu        2        8         25%
";
        assert_eq!(owners.section("Taken", &taken), expected);
    }
}
