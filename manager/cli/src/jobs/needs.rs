//! What a workload's pod sets need, and which flavors they can use.

use std::collections::BTreeMap;

use fleetq_crds::{
    kueue::{PodSet, ResourceFlavorSpec, Workload},
    pod::{Defaults, PodNeeds},
    selector,
};
use k8s_openapi::{
    api::core::v1::{NodeSelectorTerm, Taint, Toleration},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};

/// Amounts by flavor and resource.
pub(crate) type Quota<'a> = BTreeMap<(&'a str, &'a str), i128>;

pub(crate) struct Needs {
    /// For all the pods together, `pods` included.
    pub(crate) amounts: BTreeMap<String, i128>,
    pub(crate) count: i128,
    /// The fewest pods with which it may be admitted.
    pub(crate) fewest: i128,
    pod: PodNeeds,
}

/// One entry for each pod set, or `None` if a template cannot be counted.
pub(crate) fn of(workload: &Workload) -> Option<Vec<Needs>> {
    workload.spec.pod_sets.iter().map(|pod_set| Needs::new(workload, pod_set)).collect()
}

/// The ClusterQueue that a workload is charged to, and for what. Pods that it will not need again are left out.
pub(crate) fn held(workload: &Workload) -> Option<(&str, Quota<'_>)> {
    let status = workload.status.as_ref().filter(|_| !workload.is("Finished"))?;
    let (admission, mut held) = (status.admission.as_ref()?, Quota::new());
    for pod_set in &admission.pod_set_assignments {
        let count = pod_set.count.unwrap_or(1).max(1);
        let done = status.reclaimable_pods.iter().find(|pods| pods.name == pod_set.name);
        let left = count - done.map_or(0, |pods| pods.count.clamp(0, count));
        for (resource, flavor) in &pod_set.flavors {
            let amount = pod_set.resource_usage.get(resource).and_then(|usage| usage.amount(resource).ok());
            *held.entry((flavor, resource)).or_default() +=
                i128::from(amount.unwrap_or(0)) * i128::from(left) / i128::from(count);
        }
    }
    Some((admission.cluster_queue.as_deref()?, held))
}

/// What the pods that it holds quota for, or else all its pods, request of every vendor's resource that is named `gpu`.
/// The charge would not tell, since the manager's configuration may exclude or transform them.
pub(crate) fn gpus(workload: &Workload) -> Option<i128> {
    let status = workload.status.as_ref().filter(|_| !workload.is("Finished"));
    let of_set = |pod_set: &PodSet| {
        let holding = status.and_then(|status| {
            let granted = status.admission.as_ref()?.pod_set_assignments.iter().find(|set| set.name == pod_set.name)?;
            let done = status.reclaimable_pods.iter().find(|pods| pods.name == pod_set.name);
            Some(granted.count.unwrap_or(pod_set.count).saturating_sub(done.map_or(0, |pods| pods.count)).max(0))
        });
        let requests = PodNeeds::from_template(&pod_set.template).ok()?.requests(&Defaults::default()).ok()?;
        let gpus = requests.iter().filter(|(resource, _)| resource.ends_with("/gpu"));
        Some(gpus.map(|(_, each)| i128::from(*each)).sum::<i128>() * i128::from(holding.unwrap_or(pod_set.count)))
    };
    workload.spec.pod_sets.iter().map(of_set).sum()
}

pub(crate) fn grace_seconds(pod_sets: &[Needs]) -> i64 {
    pod_sets.iter().map(|pod_set| pod_set.pod.grace_seconds()).max().unwrap_or(0)
}

impl Needs {
    fn new(workload: &Workload, pod_set: &PodSet) -> Option<Self> {
        let pod = PodNeeds::from_template(&pod_set.template).ok()?;
        let count = i128::from(pod_set.count);
        let requests = pod.requests(&Defaults::default()).ok()?;
        let mut amounts: BTreeMap<_, _> =
            requests.into_iter().map(|(resource, each)| (resource, i128::from(each) * count)).collect();
        // The manager's own count includes what LimitRanges and RuntimeClasses add, and what its configuration changes.
        let mut stated = workload.status.iter().flat_map(|status| &status.resource_requests);
        if let Some(request) = stated.find(|request| request.name == pod_set.name) {
            amounts.clear();
            for (resource, total) in &request.resources {
                amounts.insert(resource.clone(), total.amount(resource).ok()?.into());
            }
        }
        amounts.insert("pods".to_owned(), count);
        amounts.retain(|_, amount| *amount > 0);
        let fewest = pod_set.min_count.map_or(count, |fewest| count.min(fewest.max(1).into()));
        Some(Self { amounts, count, fewest, pod })
    }

    /// How much of a resource it needs with up to `dropped` pods fewer.
    pub(crate) fn amount(&self, resource: &str, dropped: i128) -> Option<i128> {
        Some(self.amounts.get(resource)? * self.fewest.max(self.count - dropped) / self.count.max(1))
    }

    /// Whether the pods tolerate the flavor's taints and do not ask for other values of its labels.
    pub(crate) fn can_use(&self, flavor: &ResourceFlavorSpec) -> bool {
        let labels = &flavor.node_labels;
        let is_tolerated = |taint: &Taint| {
            let mut tolerations = self.pod.tolerations.iter().chain(&flavor.tolerations);
            taint.effect == "PreferNoSchedule" || tolerations.any(|toleration| tolerates(toleration, taint))
        };
        let terms = self.pod.required_node_terms();
        self.pod.node_selector.iter().all(|(key, value)| labels.get(key).is_none_or(|own| own == value))
            && (terms.is_empty() || terms.iter().any(|term| allows(term, labels)))
            && flavor.node_taints.iter().all(is_tolerated)
    }
}

fn allows(term: &NodeSelectorTerm, labels: &BTreeMap<String, String>) -> bool {
    let on_these_labels = term.match_expressions.iter().flatten().filter(|rule| labels.contains_key(&rule.key));
    let rules = on_these_labels.cloned().map(|rule| LabelSelectorRequirement {
        key: rule.key,
        operator: rule.operator,
        values: rule.values,
    });
    selector::matches(&LabelSelector { match_expressions: Some(rules.collect()), match_labels: None }, labels)
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let covers = |own: Option<&str>, theirs: &str| own.is_none_or(|own| own.is_empty() || own == theirs);
    let same_value = toleration.value.as_deref().unwrap_or_default() == taint.value.as_deref().unwrap_or_default();
    covers(toleration.key.as_deref(), &taint.key)
        && covers(toleration.effect.as_deref(), &taint.effect)
        && (toleration.operator.as_deref() == Some("Exists") || same_value)
}
