//! The schemas of v1beta1, derived from those of v1beta2.
//!
//! The API server checks a write only against the schema of the version in which it is written. So these keep every
//! limit and rule of v1beta2, also where Kueue's are laxer.

use k8s_openapi::api::core::v1::Taint;
use schemars::{
    Schema, SchemaGenerator,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Value, json};

use super::{
    VERSION,
    differences::{
        DIFFERENCES, MISSPELT_SECONDS, POD_CLASS_SOURCE, RETRY_DELAY_MINUTES, SECONDS, TOPOLOGY_ASSIGNMENT,
        WORKLOAD_CLASS_SOURCE,
    },
};
use crate::{
    kueue::{
        self, LocalQueue,
        kind::root_schema,
        schema::{object_name, rule, unchanged, undescribed},
        workload::{FROZEN_CLASS, lacks},
    },
    raw::object_at,
};

/// The entry of a CRD's `versions`, given that of v1beta2.
pub(in crate::kueue) fn version_like(kind: &str, current: &Value) -> Value {
    let mut version = current.clone();
    let root = &mut version["schema"]["openAPIV3Schema"];
    match kind {
        "AdmissionCheck" => {
            let delay = json!({"type": "integer", "format": "int64", "default": RETRY_DELAY_MINUTES});
            part_mut(root, "spec")["properties"]["retryDelayMinutes"] = delay;
        }
        "ClusterQueue" => cluster_queue(root),
        "Cohort" => add_past_use(root),
        "LocalQueue" => local_queue(root),
        "MultiKueueCluster" => cluster(root),
        "Workload" => workload(root),
        _ => {}
    }
    for difference in DIFFERENCES.iter().filter(|difference| difference.kind == kind) {
        let (old, new) = (difference.forms.old.fields, difference.forms.new.fields);
        object_at(part_mut(root, difference.within), &["properties"])
            .retain(|field, _| old.contains(&field.as_str()) || !new.contains(&field.as_str()));
    }
    apply(root, RecursiveTransform(|schema: &mut Schema| drop(schema.remove("description"))));
    root["description"] =
        json!(format!("The older form of this kind. Its fields are described in {}.", kueue::VERSION));

    if kind == "ClusterQueue" {
        version["additionalPrinterColumns"][0]["jsonPath"] = json!(".spec.cohort");
    }
    // The API server refuses the same selectable fields on versions whose schemas differ.
    object_at(&mut version, &[]).remove("selectableFields");
    version["name"] = json!(VERSION);
    version["storage"] = json!(false);
    version["deprecated"] = json!(true);
    version
}

/// The schema of the objects at a path, which leads through the items of lists.
pub(super) fn part<'a>(root: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(root, |schema, step| {
        let field = &schema["properties"][step];
        field.get("items").unwrap_or(field)
    })
}

fn part_mut<'a>(root: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(root, |schema, step| {
        let field = &mut schema["properties"][step];
        if field.get("items").is_some() { &mut field["items"] } else { field }
    })
}

fn apply(schema: &mut Value, mut transform: impl Transform) {
    if let Ok(schema) = <&mut Schema>::try_from(schema) {
        transform.transform(schema);
    }
}

fn with(mut schema: Value, transform: impl Transform) -> Value {
    apply(&mut schema, transform);
    schema
}

fn rules(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    schema.get_mut("x-kubernetes-validations").and_then(Value::as_array_mut).into_iter().flatten()
}

/// Gives a field's schema to its old name, and has the rules of its parent speak of that.
fn rename(parent: &mut Value, new: &str, old: &str) {
    parent["properties"][old] = parent["properties"][new].clone();
    reword(parent, new, old);
}

fn reword(parent: &mut Value, new: &str, old: &str) {
    for rule in rules(parent).filter_map(Value::as_object_mut) {
        for text in rule.values_mut() {
            *text = json!(text.as_str().unwrap_or_default().replace(new, old));
        }
    }
}

fn text() -> Value {
    json!({"type": "string"})
}

fn record(required: &[&str], properties: &Value) -> Value {
    json!({"type": "object", "required": required, "properties": properties})
}

fn atomic_list(items: &Value) -> Value {
    json!({"type": "array", "x-kubernetes-list-type": "atomic", "items": items})
}

/// One entry for each level of a topology.
fn per_level(items: &Value) -> Value {
    let mut list = atomic_list(items);
    (list["minItems"], list["maxItems"]) = (json!(1), json!(16));
    list
}

fn add_past_use(root: &mut Value) {
    let field = "admissionFairSharingStatus";
    let past_use = part(&root_schema::<LocalQueue>(), "status.fairSharing")["properties"][field].clone();
    part_mut(root, "status.fairSharing")["properties"][field] = past_use;
}

fn cluster_queue(root: &mut Value) {
    let spec = part_mut(root, "spec");
    rename(spec, "cohortName", "cohort");
    let check = &part(spec, "admissionChecksStrategy.admissionChecks")["properties"]["name"];
    let once = rule("self.all(a, self.exists_one(b, a == b))", "name each check once");
    let checks = with(json!({"type": "array", "maxItems": 64, "items": check}), once);
    spec["properties"]["admissionChecks"] = checks;
    for (field, old_word) in [("whenCanBorrow", "Borrow"), ("whenCanPreempt", "Preempt")] {
        if let Value::Array(words) = &mut part_mut(spec, "flavorFungibility")["properties"][field]["enum"] {
            words.push(json!(old_word));
        }
    }

    add_past_use(root);
    let pending = json!({
        "clusterQueuePendingWorkload":
            atomic_list(&record(&["name", "namespace"], &json!({"name": text(), "namespace": text()}))),
        "lastChangeTime": {"type": "string", "format": "date-time"},
    });
    part_mut(root, "status")["properties"]["pendingWorkloadsStatus"] = record(&["lastChangeTime"], &pending);
}

fn local_queue(root: &mut Value) {
    let status = part_mut(root, "status");
    rename(status, "flavorsUsage", "flavorUsage");

    let name = with(text(), object_name);
    let mut taints = atomic_list(undescribed::<Taint>(&mut SchemaGenerator::default()).as_value());
    taints["maxItems"] = json!(8);
    taints["items"]["properties"]["timeAdded"] = json!({"type": "string", "format": "date-time"});
    let flavor = json!({
        "name": name,
        "nodeLabels":
            {"type": "object", "maxProperties": 8, "additionalProperties": text(), "x-kubernetes-map-type": "atomic"},
        "nodeTaints": taints,
        "resources": {"type": "array", "maxItems": 64, "items": text(), "x-kubernetes-list-type": "set"},
        "topology": record(&["levels", "name"], &json!({"levels": per_level(&text()), "name": name})),
    });
    let mut flavors = status["properties"]["flavorUsage"].clone();
    flavors["items"] = record(&["name"], &flavor);
    status["properties"]["flavors"] = flavors;
}

fn cluster(root: &mut Value) {
    let spec = part_mut(root, "spec");
    *spec = json!({"type": "object", "properties": part(spec, "clusterSource")["properties"]});
    object_at(part_mut(spec, "kubeConfig.location"), &[]).remove("minLength");
    let one = "(has(self.kubeConfig) && self.kubeConfig.location != '') != has(self.clusterProfileRef)";
    apply(spec, rule(one, "set exactly one of kubeConfig.location and clusterProfileRef"));
}

fn workload(root: &mut Value) {
    let spec = part_mut(root, "spec");
    reword(spec, "priorityClassRef", "priorityClassName");
    spec["properties"]["priorityClassName"] = with(text(), object_name);
    spec["properties"]["priorityClassSource"] =
        json!({"type": "string", "default": "", "enum": [WORKLOAD_CLASS_SOURCE, POD_CLASS_SOURCE, ""]});

    let (name, source) = (".spec.priorityClassName", ".spec.priorityClassSource");
    let same = format!("{} && {}", unchanged(name), unchanged(source));
    let is_renamable = |it: &str| format!("has({it}{name}) && {it}{source} == '{WORKLOAD_CLASS_SOURCE}'");
    let renamed = format!("{} && {}", is_renamable("self"), is_renamable("oldSelf"));
    let frozen = [same, renamed, lacks("oldSelf", "QuotaReserved")].join(" || ");
    for rule in rules(root).filter(|rule| rule["message"] == FROZEN_CLASS) {
        (rule["fieldPath"], rule["rule"]) = (json!(name), json!(frozen));
    }

    rename(part_mut(root, "status"), SECONDS, MISSPELT_SECONDS);
    let assignment = part_mut(root, TOPOLOGY_ASSIGNMENT);
    let domain = json!({
        "count": {"type": "integer", "format": "int32", "minimum": 1},
        "values": per_level(&json!({"type": "string", "maxLength": 63})),
    });
    let domains = json!({"type": "array", "items": record(&["count", "values"], &domain)});
    *assignment =
        record(&["domains", "levels"], &json!({"domains": domains, "levels": assignment["properties"]["levels"]}));
}
