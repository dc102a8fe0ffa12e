use proptest::{
    prelude::*,
    strategy::Union,
    test_runner::{TestRng, TestRunner},
};
use serde_json::{Value, json};

use super::{SCHEMAS, conformance::fits, convert, differs, memo::ANNOTATIONS};
use crate::raw::items;

const OLD: &str = "kueue.x-k8s.io/v1beta1";
const NEW: &str = "kueue.x-k8s.io/v1beta2";

fn object(api_version: &str, kind: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"]) = (json!(api_version), json!(kind));
    fields["metadata"]["name"] = json!("it");
    fields
}

fn converted(object: &Value, api_version: &str) -> Value {
    let mut object = object.clone();
    assert_eq!(convert(&mut object, api_version), Ok(Vec::new()));
    object
}

#[test]
fn what_both_versions_can_say_needs_no_memo() {
    let assigned = |placement: Value| json!({"podSetAssignments": [{"name": "main", "topologyAssignment": placement}]});
    let domains = json!([{"values": ["node-1"], "count": 4}, {"values": ["node-2"], "count": 4}]);
    let slice = json!({
        "domainCount": 2,
        "valuesPerLevel": [{"individual": {"prefix": "node-", "roots": ["1", "2"]}}],
        "podCounts": {"universal": 4},
    });
    let class = |group: &str, kind: &str| json!({"priorityClassRef": {"group": group, "kind": kind, "name": "high"}});
    let source = |source: &str| json!({"priorityClassSource": source, "priorityClassName": "high"});
    let secret = json!({"kubeConfig": {"location": "west", "locationType": "Secret"}});
    for (kind, part, old, new) in [
        ("AdmissionCheck", "spec", json!({"retryDelayMinutes": 15}), json!({})),
        ("ClusterQueue", "spec", json!({"cohort": "org", "novel": 1}), json!({"cohortName": "org", "novel": 1})),
        ("LocalQueue", "status", json!({"flavorUsage": [{"name": "a"}]}), json!({"flavorsUsage": [{"name": "a"}]})),
        ("MultiKueueCluster", "spec", secret.clone(), json!({"clusterSource": secret})),
        ("Workload", "spec", json!({"priorityClassSource": ""}), json!({})),
        ("Workload", "spec", source("scheduling.k8s.io/priorityclass"), class("scheduling.k8s.io", "PriorityClass")),
        (
            "Workload",
            "spec",
            source("kueue.x-k8s.io/workloadpriorityclass"),
            class("kueue.x-k8s.io", "WorkloadPriorityClass"),
        ),
        (
            "Workload",
            "status",
            json!({"accumulatedPastExexcutionTimeSeconds": 7}),
            json!({"accumulatedPastExecutionTimeSeconds": 7}),
        ),
        (
            "Workload",
            "status",
            json!({"admission": assigned(json!({"levels": ["host"], "domains": domains}))}),
            json!({"admission": assigned(json!({"levels": ["host"], "slices": [slice]}))}),
        ),
    ] {
        let (old, new) = (object(OLD, kind, json!({part: old})), object(NEW, kind, json!({part: new})));
        assert_eq!(converted(&old, NEW), new);
        assert_eq!(converted(&new, OLD), old);
    }
}

#[test]
fn an_old_spelling_comes_back_until_its_meaning_is_edited() {
    let spec = json!({"admissionChecks": ["a"], "flavorFungibility": {"whenCanBorrow": "Borrow"}});
    let old = object(OLD, "ClusterQueue", json!({"spec": spec}));
    let mut new = converted(&old, NEW);
    let strategy = |name: &str| json!({"admissionChecks": [{"name": name}]});
    let fungibility = json!({"whenCanBorrow": "MayStopSearch"});
    assert_eq!(new["spec"], json!({"admissionChecksStrategy": strategy("a"), "flavorFungibility": fungibility}));
    assert_eq!(converted(&new, OLD), old);

    new["spec"]["admissionChecksStrategy"] = strategy("b");
    let edited = json!({"admissionChecksStrategy": strategy("b"), "flavorFungibility": {"whenCanBorrow": "Borrow"}});
    assert_eq!(converted(&new, OLD), object(OLD, "ClusterQueue", json!({"spec": edited})));
}

#[test]
fn a_field_that_the_old_version_lacks_follows_its_pod_set_through_an_edit() {
    let constrained = json!({"podsetSliceRequiredTopologyConstraints": [{"topology": "rack", "size": 2}]});
    let pod_sets = json!([{"name": "a", "topologyRequest": {}}, {"name": "b", "topologyRequest": constrained}]);
    let mut old = converted(&object(NEW, "Workload", json!({"spec": {"podSets": pod_sets}})), OLD);
    assert_eq!(old["spec"]["podSets"][1]["topologyRequest"], json!({}));
    old["spec"]["podSets"].as_array_mut().unwrap().remove(0);
    assert_eq!(converted(&old, NEW)["spec"]["podSets"], json!([pod_sets[1]]));
}

#[test]
fn a_memo_brings_in_nothing_but_its_own_fields_in_their_proper_shape() {
    for memo in [
        json!("junk"),
        json!({".spec.preemptionGates": {"preemptionGates": 5}}),
        json!({".spec.preemptionGates": {"preemptionGates": [{"name": "a"}, {"name": "a"}]}}),
        json!({".spec.preemptionGates": {"queueName": "other"}}),
        json!({".spec.queueName": {"queueName": "other"}}),
        json!({".spec.priorityClassRef": {"priorityClassRef":
            {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": "top"}}}),
        json!({".status.preemptionGates": {"preemptionGates": []}}),
    ] {
        let metadata = json!({"annotations": {ANNOTATIONS.new: memo.to_string()}});
        let old = object(OLD, "Workload", json!({"metadata": metadata, "spec": {"priorityClassSource": ""}}));
        assert_eq!(converted(&old, NEW), object(NEW, "Workload", json!({"spec": {}})), "{memo}");
    }
}

#[test]
fn a_memo_that_has_no_room_is_named_and_the_object_is_still_converted() {
    let metadata = json!({"annotations": {"full": "x".repeat((256 << 10) - 120)}});
    let spec = json!({"admissionChecks": ["c".repeat(100)], "flavorFungibility": {"whenCanBorrow": "Borrow"}});
    let mut queue = object(OLD, "ClusterQueue", json!({"metadata": metadata, "spec": spec}));
    assert_eq!(convert(&mut queue, NEW), Ok(vec![".spec.admissionChecksStrategy".to_owned()]));
    let back = converted(&queue, OLD)["spec"].take();
    assert_eq!(back["flavorFungibility"], spec["flavorFungibility"]);
    assert_eq!(back["admissionChecksStrategy"]["admissionChecks"][0]["name"], spec["admissionChecks"][0]);
}

#[test]
fn another_version_is_refused_by_name() {
    let error = convert(&mut object(OLD, "Workload", json!({})), "kueue.x-k8s.io/v1").unwrap_err();
    assert!(error.to_string().ends_with(r#"and not "kueue.x-k8s.io/v1""#), "{error}");
    assert!(convert(&mut json!(5), NEW).is_err());
}

/// Values that the API server could hold under a schema. With `novel`, objects may also have fields that it lacks.
fn values(schema: &Value, novel: bool) -> BoxedStrategy<Value> {
    if let Some(words) = schema["enum"].as_array() {
        return prop::sample::select(words.clone()).boxed();
    }
    let least = |key: &str| usize::try_from(schema[key].as_u64().unwrap_or(0)).unwrap();
    match schema["type"].as_str() {
        None => Union::new([json!(1), json!("500m")].map(Just)).boxed(),
        Some("boolean") => any::<bool>().prop_map(Value::from).boxed(),
        Some("integer") => (1..3).prop_map(Value::from).boxed(),
        Some("string") if schema["format"] == "date-time" => Just(json!("2027-01-04T08:00:00Z")).boxed(),
        Some("string") => {
            prop::sample::select(["", "a", "ab", "é\"b"][least("minLength")..].to_vec()).prop_map(Value::from).boxed()
        }
        Some("array") => {
            let key = schema["x-kubernetes-list-map-keys"][0].as_str().map(str::to_owned);
            let list = prop::collection::vec(values(&schema["items"], novel), least("minItems")..3);
            let distinct = move |mut list: Vec<Value>| {
                list.dedup_by(|one, other| key.as_ref().is_some_and(|key| one[key] == other[key]));
                Value::Array(list)
            };
            list.prop_map(distinct).boxed()
        }
        _ => {
            let field = |name: &str, of: &Value| {
                let is_there = of.get("default").is_some() || items(&schema["required"]).contains(&json!(name));
                let (name, value) = (name.to_owned(), values(of, novel));
                let value =
                    if is_there { value.prop_map(Some).boxed() } else { prop::option::weighted(0.8, value).boxed() };
                value.prop_map(move |value| Some((name.clone(), value?))).boxed()
            };
            let known = schema["properties"].as_object().into_iter().flatten();
            let mut fields: Vec<_> = known.map(|(name, of)| field(name, of)).collect();
            match schema.get("additionalProperties") {
                Some(of) => fields.push(field("key", of)),
                None if novel => fields.push(field("novel", &json!({"type": "integer"}))),
                None => {}
            }
            fields.prop_map(|fields| fields.into_iter().flatten().collect()).boxed()
        }
    }
}

/// Whether the API server would keep every field of the value.
fn is_known(value: &Value, schema: &Value) -> bool {
    match (value, schema.get("properties")) {
        (Value::Array(list), _) => list.iter().all(|item| is_known(item, &schema["items"])),
        (Value::Object(fields), Some(known)) => {
            fields.iter().all(|(name, field)| known.get(name).is_some_and(|schema| is_known(field, schema)))
        }
        _ => true,
    }
}

#[test]
fn any_object_of_either_version_comes_back_from_the_other_as_it_was() {
    for (kind, schemas) in SCHEMAS.iter() {
        for (own, others, from, to) in [(&schemas.old, &schemas.new, OLD, NEW), (&schemas.new, &schemas.old, NEW, OLD)]
        {
            for novel in [false, true] {
                let config = ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() };
                let seed = TestRng::deterministic_rng(config.rng_algorithm);
                let mut runner = TestRunner::new_with_rng(config, seed);
                let ran = runner.run(&values(own, novel), |fields| {
                    prop_assert!(fits(&fields, own));
                    let original = object(from, kind, fields);
                    let other = converted(&original, to);
                    prop_assert!(novel || is_known(&other, others), "{other} would be pruned");
                    prop_assert!(differs(kind) || other == object(to, kind, original.clone()));
                    prop_assert_eq!(converted(&other, from), original);
                    Ok(())
                });
                ran.unwrap_or_else(|failure| panic!("{kind} of {from}: {failure}"));
            }
        }
    }
}
