use serde_json::{Value, json};

use super::validate;

const GPU: &str = "nvidia.com/gpu";
const QUOTA: &str = "spec.resourceGroups[0].flavors[0].resources[0]";
const CONTAINER: &str = "spec.podSets[0].template.spec.containers[0]";
const NONE: [&str; 0] = [];

fn faults_of_update(kind: &str, old: Option<&Value>, spec: &Value) -> Vec<String> {
    let faults = validate(kind, old, &json!({"spec": spec})).err().unwrap_or_default();
    faults.into_iter().map(|fault| fault.field).collect()
}

fn faults(kind: &str, spec: &Value) -> Vec<String> {
    faults_of_update(kind, None, spec)
}

fn group(resources: &[&str], flavors: &[&str]) -> Value {
    let quotas: Vec<_> = resources.iter().map(|name| json!({"name": name, "nominalQuota": 8})).collect();
    let flavors: Vec<_> = flavors.iter().map(|name| json!({"name": name, "resources": quotas})).collect();
    json!({"coveredResources": resources, "flavors": flavors})
}

/// The spec of a ClusterQueue or Cohort with 8 GPUs, and `field` of that quota set.
fn with_quota(field: &str, value: &str, parent: Option<&str>) -> Value {
    let mut group = group(&[GPU], &["h100"]);
    group["flavors"][0]["resources"][0][field] = json!(value);
    json!({"resourceGroups": [group], "cohortName": parent, "parentName": parent})
}

fn pod_set(name: &str, count: i32, resources: &Value) -> Value {
    json!({"name": name, "count": count, "template": {"spec": {"containers": [{"resources": resources}]}}})
}

fn requesting(count: i32, resource: &str, quantity: &str) -> Value {
    json!({"podSets": [pod_set("main", count, &json!({"requests": {resource: quantity}}))]})
}

fn reserved(spec: &Value) -> Value {
    json!({"spec": spec, "status": {"conditions": [{"type": "QuotaReserved", "status": "True"}]}})
}

#[test]
fn negative_and_uncountable_quota_is_refused() {
    for kind in ["ClusterQueue", "Cohort"] {
        for field in ["nominalQuota", "borrowingLimit", "lendingLimit"] {
            for value in ["-1", "1e30"] {
                assert_eq!(faults(kind, &with_quota(field, value, Some("org"))), [format!("{QUOTA}.{field}")]);
            }
            assert_eq!(faults(kind, &with_quota(field, "0", Some("org"))), NONE);
        }
    }
}

#[test]
fn limits_need_a_cohort_and_the_message_names_the_field_to_set() {
    for (kind, parent) in [("ClusterQueue", "spec.cohortName"), ("Cohort", "spec.parentName")] {
        for field in ["borrowingLimit", "lendingLimit"] {
            let found = validate(kind, None, &json!({"spec": with_quota(field, "1", None)})).unwrap_err();
            assert_eq!(found[0].field, format!("{QUOTA}.{field}"));
            assert!(found[0].problem.contains(parent), "{found:?}");
        }
    }
}

#[test]
fn only_a_cohort_may_lend_more_than_its_own_quota() {
    assert_eq!(faults("ClusterQueue", &with_quota("lendingLimit", "8", Some("org"))), NONE);
    assert_eq!(
        faults("ClusterQueue", &with_quota("lendingLimit", "9", Some("org"))),
        [format!("{QUOTA}.lendingLimit")]
    );
    assert_eq!(faults("Cohort", &with_quota("lendingLimit", "9", Some("org"))), NONE);
}

#[test]
fn a_resource_or_flavor_belongs_to_one_group() {
    let spec = json!({"resourceGroups": [group(&["cpu"], &["any"]), group(&["cpu", "two words"], &["any"])]});
    let expected = ["coveredResources[0]", "coveredResources[1]", "flavors[0].name"];
    assert_eq!(faults("ClusterQueue", &spec), expected.map(|field| format!("spec.resourceGroups[1].{field}")));
}

#[test]
fn a_flavor_lists_the_covered_resources_in_order() {
    assert_eq!(faults("Cohort", &with_quota("name", "cpu", None)), [format!("{QUOTA}.name")]);
}

#[test]
fn a_cluster_queue_has_a_bounded_size() {
    let names: Vec<_> = (0..320).map(|index| format!("n{index}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let square = |flavors: usize| json!({"resourceGroups": [group(&names[..16], &names[..flavors])]});
    assert_eq!(faults("ClusterQueue", &square(32)), NONE);
    assert_eq!(faults("ClusterQueue", &square(33)), ["spec.resourceGroups[0]"]);
    let groups: Vec<_> = names.chunks(64).map(|flavors| group(&flavors[..1], flavors)).collect();
    assert_eq!(faults("ClusterQueue", &json!({"resourceGroups": groups})), ["spec.resourceGroups"]);
}

#[test]
fn a_cluster_queue_may_name_its_checks_flavors_before_it_has_any() {
    let spec = json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "a", "onFlavors": ["h100"]}]}});
    assert_eq!(faults("ClusterQueue", &spec), [""; 0]);
}

#[test]
fn a_cluster_queue_with_a_bad_selector_check_or_weight_is_refused() {
    let spec = json!({
        "resourceGroups": [group(&[GPU], &["h100"])],
        "admissionChecksStrategy": {
            "admissionChecks": [{"name": "a", "onFlavors": ["h100"]}, {"name": "b", "onFlavors": ["h10"]}],
        },
        "fairSharing": {"weight": -1},
        "namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "Equals"}]},
    });
    assert_eq!(
        faults("ClusterQueue", &spec),
        [
            "spec.admissionChecksStrategy.admissionChecks[1].onFlavors",
            "spec.fairSharing.weight",
            "spec.namespaceSelector.matchExpressions[0].operator",
        ]
    );
}

#[test]
fn what_has_no_effect_passes_with_a_warning() {
    let by_use = json!({"admissionMode": "UsageBasedAdmissionFairSharing"});
    for (kind, spec, expected) in [
        ("ClusterQueue", json!({"namespaceSelector": {}, "admissionScope": by_use}), "past use"),
        ("ClusterQueue", json!({}), "no namespace may use this queue"),
        ("LocalQueue", json!({"fairSharing": {"weight": 2}}), "past use"),
        ("MultiKueueConfig", json!({"clusters": ["east"], "quotaManagement": "Automated"}), "quotaManagement"),
        (
            "ProvisioningRequestConfig",
            json!({"provisioningClassName": "queued", "podSetMergePolicy": "IdenticalPodTemplates"}),
            "by itself",
        ),
    ] {
        let warnings = validate(kind, None, &json!({"spec": spec})).unwrap();
        assert!(warnings.len() == 1 && warnings[0].contains(expected), "{kind}: {warnings:?}");
    }
}

#[test]
fn a_flavor_needs_no_spec_but_valid_labels_taints_and_tolerations() {
    assert_eq!(validate("ResourceFlavor", None, &json!({})), Ok(Vec::new()));
    let spec = json!({
        "nodeLabels": {"gpu": "NVIDIA H100"},
        "nodeTaints": [
            {"key": "spot", "effect": "NoSchedule"},
            {"key": "spot", "effect": "NoExecute"},
            {"key": "spot", "effect": "NoSchedule"},
        ],
        "tolerations": [{"operator": "Exists"}, {"key": "a/b/c"}],
    });
    assert_eq!(faults("ResourceFlavor", &spec), ["spec.nodeLabels", "spec.nodeTaints[2]", "spec.tolerations[1].key"]);
}

#[test]
fn negative_and_uncountable_requests_and_requests_for_pods_are_refused() {
    for (resource, quantity) in [(GPU, "-8"), (GPU, "9223372036854775808"), ("memory", "8GB"), ("pods", "1")] {
        let expected = format!("{CONTAINER}.resources.requests[{resource}]");
        assert_eq!(faults("Workload", &requesting(1, resource, quantity)), [expected]);
    }
    let spec = json!({"podSets": [pod_set("main", 1, &json!({"requests": {"cpu": 1}, "limits": {"cpu": -1}}))]});
    assert_eq!(faults("Workload", &spec), [format!("{CONTAINER}.resources.limits[cpu]")]);
}

#[test]
fn requests_that_overflow_only_when_added_up_are_refused() {
    assert_eq!(faults("Workload", &requesting(1_000_000, "cpu", "1P")), ["spec.podSets"]);
    let most = json!({"requests": {GPU: i64::MAX}});
    assert_eq!(
        faults("Workload", &json!({"podSets": [pod_set("a", 1, &most), pod_set("b", 1, &most)]})),
        ["spec.podSets"]
    );
}

#[test]
fn zero_requests_and_zero_counts_pass() {
    assert_eq!(faults("Workload", &requesting(1, GPU, "0")), NONE);
    assert_eq!(faults("Workload", &requesting(0, GPU, "8")), NONE);
}

#[test]
fn only_one_pod_set_may_have_a_min_count() {
    let flexible = |name: &str| json!({"name": name, "count": 2, "minCount": 1, "template": {"spec": {}}});
    assert_eq!(faults("Workload", &json!({"podSets": [flexible("a")]})), NONE);
    assert_eq!(faults("Workload", &json!({"podSets": [flexible("a"), flexible("b")]})), ["spec.podSets"]);
}

#[test]
fn a_wrong_shape_is_named_by_its_path() {
    let with = |template: Value| faults("Workload", &json!({"podSets": [{"template": template}]}));
    assert_eq!(with(json!({"spec": {"containers": 7}})), ["spec.podSets[0].template.spec.containers"]);
    assert_eq!(
        with(json!({"metadata": {"labels": {"a": 1}}, "spec": {}})),
        ["spec.podSets[0].template.metadata.labels"]
    );
    assert_eq!(faults("Workload", &json!({"priority": "high"})), ["spec.priority"]);
    assert_eq!(faults("Cohort", &json!(7)), ["spec"]);
}

#[test]
fn reserved_pod_sets_may_only_shrink() {
    let spec = requesting(2, GPU, "8");
    let old = reserved(&spec);
    let update = |spec: Value| faults_of_update("Workload", Some(&old), &spec);
    assert_eq!(update(requesting(1, GPU, "8")), NONE);
    assert_eq!(update(requesting(3, GPU, "8")), ["spec.podSets[0]"]);
    assert_eq!(update(requesting(2, GPU, "4")), ["spec.podSets[0]"]);
    assert_eq!(update(json!({"podSets": [spec["podSets"][0], pod_set("more", 1, &json!({}))]})), ["spec.podSets"]);
    assert_eq!(faults_of_update("Workload", Some(&json!({"spec": spec})), &requesting(3, GPU, "4")), NONE);
}

#[test]
fn an_object_that_was_stored_with_a_fault_can_still_be_released_and_deactivated() {
    let queue = with_quota("nominalQuota", "-1", None);
    assert_eq!(faults_of_update("ClusterQueue", Some(&json!({"spec": queue})), &queue), NONE);
    let mut workload = requesting(1, GPU, "-8");
    let old = reserved(&workload);
    workload["active"] = json!(false);
    assert_eq!(faults_of_update("Workload", Some(&old), &workload), NONE);
}
