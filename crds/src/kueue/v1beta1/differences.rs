//! Every way in which an object of v1beta1 differs from one of v1beta2.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Sides;
use crate::{
    kueue::{Domain, GROUP, TopologyAssignment},
    raw::items,
};

pub(super) const MISSPELT_SECONDS: &str = "accumulatedPastExexcutionTimeSeconds";
pub(super) const SECONDS: &str = "accumulatedPastExecutionTimeSeconds";
pub(super) const RETRY_DELAY_MINUTES: i64 = 15;
pub(super) const WORKLOAD_CLASS_SOURCE: &str = "kueue.x-k8s.io/workloadpriorityclass";
pub(super) const POD_CLASS_SOURCE: &str = "scheduling.k8s.io/priorityclass";
pub(super) const TOPOLOGY_ASSIGNMENT: &str = "status.admission.podSetAssignments.topologyAssignment";

/// Each `priorityClassSource`, with the group and kind that it stands for.
const CLASS_SOURCES: [(&str, &str, &str); 2] =
    [(WORKLOAD_CLASS_SOURCE, GROUP, "WorkloadPriorityClass"), (POD_CLASS_SOURCE, "scheduling.k8s.io", "PriorityClass")];

/// Some fields of one object that the versions write differently.
pub(super) struct Difference {
    pub(super) kind: &'static str,
    /// The path of that object. It leads through every item of a list.
    pub(super) within: &'static str,
    pub(super) forms: Sides<Form>,
}

/// How one version writes them.
pub(super) struct Form {
    pub(super) fields: &'static [&'static str],
    /// From an object with any of these fields to one with the other version's. It may lose what that cannot express.
    pub(super) translate: fn(&Value) -> Value,
}

const ABSENT: Form = Form { fields: &[], translate: nothing };

const fn form(fields: &'static [&'static str], translate: fn(&Value) -> Value) -> Form {
    Form { fields, translate }
}

const fn only(fields: &'static [&'static str]) -> Form {
    form(fields, nothing)
}

const fn differ(kind: &'static str, within: &'static str, old: Form, new: Form) -> Difference {
    Difference { kind, within, forms: Sides { old, new } }
}

pub(super) const DIFFERENCES: &[Difference] = &[
    differ(
        "AdmissionCheck",
        "spec",
        only(&["retryDelayMinutes"]),
        form(&[], |_| json!({"retryDelayMinutes": RETRY_DELAY_MINUTES})),
    ),
    differ(
        "ClusterQueue",
        "spec",
        form(&["cohort"], |old| renamed(old, "cohortName")),
        form(&["cohortName"], |new| renamed(new, "cohort")),
    ),
    differ(
        "ClusterQueue",
        "spec",
        form(&["admissionChecks", "admissionChecksStrategy"], checks_as_strategy),
        form(&["admissionChecksStrategy"], Value::clone),
    ),
    differ("ClusterQueue", "spec", ABSENT, only(&["concurrentAdmissionPolicy"])),
    differ(
        "ClusterQueue",
        "spec.flavorFungibility",
        form(&["whenCanBorrow"], |old| may_stop_search(old, "whenCanBorrow", "Borrow")),
        form(&["whenCanBorrow"], Value::clone),
    ),
    differ(
        "ClusterQueue",
        "spec.flavorFungibility",
        form(&["whenCanPreempt"], |old| may_stop_search(old, "whenCanPreempt", "Preempt")),
        form(&["whenCanPreempt"], Value::clone),
    ),
    differ("ClusterQueue", "status", only(&["pendingWorkloadsStatus"]), ABSENT),
    differ("ClusterQueue", "status.fairSharing", only(&["admissionFairSharingStatus"]), ABSENT),
    differ("Cohort", "status.fairSharing", only(&["admissionFairSharingStatus"]), ABSENT),
    differ(
        "LocalQueue",
        "status",
        form(&["flavorUsage"], |old| renamed(old, "flavorsUsage")),
        form(&["flavorsUsage"], |new| renamed(new, "flavorUsage")),
    ),
    differ("LocalQueue", "status", only(&["flavors"]), ABSENT),
    differ(
        "MultiKueueCluster",
        "spec",
        form(&["kubeConfig", "clusterProfileRef"], nest_cluster_source),
        form(&["clusterSource"], unnest_cluster_source),
    ),
    differ("MultiKueueConfig", "spec", ABSENT, only(&["quotaManagement"])),
    differ(
        "Workload",
        "spec",
        form(&["priorityClassName", "priorityClassSource"], class_as_reference),
        form(&["priorityClassRef"], class_as_source),
    ),
    differ("Workload", "spec", ABSENT, only(&["preemptionGates"])),
    differ("Workload", "spec.podSets.topologyRequest", ABSENT, only(&["podsetSliceRequiredTopologyConstraints"])),
    differ("Workload", "status", ABSENT, only(&["preemptionGates"])),
    differ(
        "Workload",
        "status",
        form(&[MISSPELT_SECONDS], |old| renamed(old, SECONDS)),
        form(&[SECONDS], |new| renamed(new, MISSPELT_SECONDS)),
    ),
    differ("Workload", TOPOLOGY_ASSIGNMENT, form(&["domains", "levels"], pack), form(&["slices", "levels"], unpack)),
];

fn nothing(_: &Value) -> Value {
    json!({})
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Those of `fields` that the object has.
fn pick(object: &Value, fields: &[&str]) -> Value {
    let picked = entries(object).filter(|(field, _)| fields.contains(&field.as_str()));
    picked.map(|(field, value)| (field.clone(), value.clone())).collect()
}

fn renamed(sole: &Value, name: &str) -> Value {
    entries(sole).map(|(_, value)| (name, value.clone())).collect()
}

/// The list wins over a strategy. Applying an old manifest adds it to the strategy that an earlier conversion made.
fn checks_as_strategy(old: &Value) -> Value {
    match items(&old["admissionChecks"]) {
        [] => pick(old, &["admissionChecksStrategy"]),
        names => {
            let rules: Value = names.iter().map(|name| json!({"name": name})).collect();
            json!({"admissionChecksStrategy": {"admissionChecks": rules}})
        }
    }
}

fn may_stop_search(old: &Value, field: &str, old_word: &str) -> Value {
    if old[field] == old_word { json!({field: "MayStopSearch"}) } else { old.clone() }
}

/// Kueue's schema requires `kubeConfig`, so a cluster that has a profile is written with an empty location.
fn nest_cluster_source(old: &Value) -> Value {
    let source = if old["kubeConfig"]["location"] == "" { pick(old, &["clusterProfileRef"]) } else { old.clone() };
    if source.as_object().is_some_and(Map::is_empty) { source } else { json!({"clusterSource": source}) }
}

fn unnest_cluster_source(new: &Value) -> Value {
    pick(&new["clusterSource"], &["kubeConfig", "clusterProfileRef"])
}

fn class_as_reference(old: &Value) -> Value {
    let class = CLASS_SOURCES.iter().find(|(source, ..)| old["priorityClassSource"] == *source);
    match class.zip(old.get("priorityClassName")) {
        Some(((_, group, kind), name)) => json!({"priorityClassRef": {"group": group, "kind": kind, "name": name}}),
        None => json!({}),
    }
}

fn class_as_source(new: &Value) -> Value {
    let reference = &new["priorityClassRef"];
    let class =
        CLASS_SOURCES.iter().find(|(_, group, kind)| reference["group"] == *group && reference["kind"] == *kind);
    match class.zip(reference.get("name")) {
        Some(((source, ..), name)) => json!({"priorityClassSource": source, "priorityClassName": name}),
        None => json!({"priorityClassSource": ""}),
    }
}

fn pack(old: &Value) -> Value {
    fn texts(list: &Value) -> Vec<&str> {
        items(list).iter().map(|text| text.as_str().unwrap_or_default()).collect()
    }
    let mut new = pick(old, &["levels"]);
    if let Some(domains) = old.get("domains") {
        let pods = |domain: &Value| u32::deserialize(&domain["count"]).unwrap_or_default();
        let domains: Vec<Domain<&str>> = items(domains).iter().map(|it| (texts(&it["values"]), pods(it))).collect();
        new["slices"] = json!(TopologyAssignment::pack(&texts(&old["levels"]), &domains).slices);
    }
    new
}

fn unpack(new: &Value) -> Value {
    let mut old = pick(new, &["levels"]);
    if new.get("slices").is_some() {
        let domains = TopologyAssignment::deserialize(new).ok().and_then(|packed| packed.unpack()).unwrap_or_default();
        old["domains"] = domains.iter().map(|(values, count)| json!({"values": values, "count": count})).collect();
    }
    old
}
