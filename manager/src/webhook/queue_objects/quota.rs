//! The quota of ClusterQueues and Cohorts.

use std::collections::BTreeSet;

use fleetq_crds::{
    Quantity, QuantityError, excerpt,
    kueue::{ClusterQueueSpec, CohortSpec, FairSharing, ResourceGroup, ResourceQuota},
    selector,
};

use super::Faults;

/// For flavors and for resources, over all groups of a ClusterQueue.
const MOST_NAMES: usize = 256;
/// For pairs of flavor and resource in one group of a ClusterQueue.
const MOST_QUOTAS: usize = 512;

/// What the rules for limits need to know of the object that has them.
struct Owner {
    parent_field: &'static str,
    has_parent: bool,
    /// A cohort also lends its members' quota, so its limit may exceed its own.
    lends_own_quota_only: bool,
}

pub(super) fn check_cluster_queue(queue: &ClusterQueueSpec, faults: &mut Faults) -> Vec<String> {
    let owner =
        Owner { parent_field: "cohortName", has_parent: queue.cohort_name.is_some(), lends_own_quota_only: true };
    check_groups(&queue.resource_groups, &owner, faults);
    check_sizes(&queue.resource_groups, faults);
    check_flavors_of_checks(queue, faults);
    check_weight(queue.fair_sharing.as_ref(), faults);
    let mut warnings = queue.unsupported();
    match &queue.namespace_selector {
        Some(namespaces) => {
            selector::validate(namespaces, "spec.namespaceSelector").unwrap_or_else(|error| faults.push(error));
        }
        None => warnings
            .push("spec.namespaceSelector is missing, so no namespace may use this queue: {} allows all".to_owned()),
    }
    warnings
}

pub(super) fn check_cohort(cohort: &CohortSpec, faults: &mut Faults) {
    let owner =
        Owner { parent_field: "parentName", has_parent: cohort.parent_name.is_some(), lends_own_quota_only: false };
    check_groups(&cohort.resource_groups, &owner, faults);
    check_weight(cohort.fair_sharing.as_ref(), faults);
}

pub(super) fn check_weight(fair_sharing: Option<&FairSharing>, faults: &mut Faults) {
    if let Some(weight) = fair_sharing.and_then(|sharing| sharing.weight.as_ref())
        && let Err(error @ (QuantityError::Negative | QuantityError::Malformed)) = weight.amount("")
    {
        faults.add("spec.fairSharing.weight", format!("{} {error}", excerpt(weight.as_str())));
    }
}

fn check_groups(groups: &[ResourceGroup], owner: &Owner, faults: &mut Faults) {
    let (mut resources, mut flavors) = (BTreeSet::new(), BTreeSet::new());
    for (index, group) in groups.iter().enumerate() {
        let field = format!("spec.resourceGroups[{index}]");
        for (index, resource) in group.covered_resources.iter().enumerate() {
            let field = format!("{field}.coveredResources[{index}]");
            faults.check_key(&field, resource);
            if !resources.insert(resource) {
                faults.add(field, format!("{} is already covered; list it once, in one group", excerpt(resource)));
            }
        }
        for (index, flavor) in group.flavors.iter().enumerate() {
            let field = format!("{field}.flavors[{index}]");
            if !flavors.insert(&flavor.name) {
                let problem =
                    format!("{} is in an earlier group; merge the groups or use another flavor", excerpt(&flavor.name));
                faults.add(format!("{field}.name"), problem);
            }
            for (index, (quota, covered)) in flavor.resources.iter().zip(&group.covered_resources).enumerate() {
                let field = format!("{field}.resources[{index}]");
                if quota.name != *covered {
                    let problem = format!("should be {}; follow the order of coveredResources", excerpt(covered));
                    faults.add(format!("{field}.name"), problem);
                }
                check_quota(quota, &field, owner, faults);
            }
        }
    }
}

fn check_quota(quota: &ResourceQuota, field: &str, owner: &Owner, faults: &mut Faults) {
    let mut amount = |name: &str, quantity: &Quantity| {
        let report = |error| faults.add(format!("{field}.{name}"), format!("{} {error}", excerpt(quantity.as_str())));
        quantity.amount(&quota.name).map_err(report).ok()
    };
    let nominal = amount("nominalQuota", &quota.nominal_quota);
    let borrowing = quota.borrowing_limit.as_ref().and_then(|limit| amount("borrowingLimit", limit));
    let lending = quota.lending_limit.as_ref().and_then(|limit| amount("lendingLimit", limit));
    for (name, limit) in [("borrowingLimit", borrowing), ("lendingLimit", lending)] {
        if limit.is_some() && !owner.has_parent {
            let problem =
                format!("there is no cohort to share with; set spec.{}, or remove the limit", owner.parent_field);
            faults.add(format!("{field}.{name}"), problem);
        }
    }
    if owner.lends_own_quota_only && nominal.is_some() && lending > nominal {
        let problem =
            format!("is more than nominalQuota; lower it to {} or less", excerpt(quota.nominal_quota.as_str()));
        faults.add(format!("{field}.lendingLimit"), problem);
    }
}

fn check_sizes(groups: &[ResourceGroup], faults: &mut Faults) {
    let flavors: usize = groups.iter().map(|group| group.flavors.len()).sum();
    let resources: usize = groups.iter().map(|group| group.covered_resources.len()).sum();
    for (count, what) in [(flavors, "flavors"), (resources, "resources")] {
        if count > MOST_NAMES {
            faults.add("spec.resourceGroups", format!("has {count} {what}; keep at most {MOST_NAMES}"));
        }
    }
    for (index, group) in groups.iter().enumerate() {
        let count = group.flavors.len() * group.covered_resources.len();
        if count > MOST_QUOTAS {
            let problem = format!("has {count} pairs of flavor and resource; keep at most {MOST_QUOTAS}");
            faults.add(format!("spec.resourceGroups[{index}]"), problem);
        }
    }
}

/// A misspelt flavor would let workloads skip the check. A queue that has no flavors yet is checked when it gets them.
fn check_flavors_of_checks(queue: &ClusterQueueSpec, faults: &mut Faults) {
    let flavors = queue.resource_groups.iter().flat_map(|group| &group.flavors);
    let known: Vec<_> = flavors.map(|flavor| flavor.name.as_str()).collect();
    let checks = queue.admission_checks_strategy.iter().flat_map(|strategy| &strategy.admission_checks);
    for (index, check) in checks.enumerate() {
        if let Some(unknown) = check.on_flavors.iter().find(|name| !known.is_empty() && !known.contains(&name.as_str()))
        {
            faults.add(
                format!("spec.admissionChecksStrategy.admissionChecks[{index}].onFlavors"),
                format!("{} has no quota in this queue; choose from [{}]", excerpt(unknown), known.join(", ")),
            );
        }
    }
}
