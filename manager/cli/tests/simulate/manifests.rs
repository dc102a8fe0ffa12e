//! Real queues and policies, and what is said of faulty ones.

use serde_json::{Value, json};

use crate::bench::{Bench, ONE_NODE, assert_has, class, flavor, longest_wait, object, policy, queue, team};

const TWO_JOBS: &str = "submit_time,duration,gpus,queue\n0,1h,4,a\n0,1h,4,a\n";

fn local_queue(namespace: &str, name: &str, cluster_queue: &str) -> Value {
    let mut queue = object("LocalQueue", name, json!({"clusterQueue": cluster_queue}));
    queue["metadata"]["namespace"] = json!(namespace);
    queue
}

#[test]
fn the_example_fleet_keeps_its_lending_limit() {
    let bench = Bench::new("submit_time,duration,gpus,queue\n0,1h,28,research\n0,1h,1,research\n");
    let bench = bench.with("policy/fleet.yaml", include_str!("../../../../deploy/examples/fleet.yaml"));
    let fleet = "--clusters 1 --gpus-per-cluster 32";
    assert_has(team(&bench.report(fleet), "research"), &json!({"nominalQuota": 24, "waitSeconds": {"max": 3600}}));
    assert!(bench.run(fleet).stderr.contains("these kinds are skipped: AdmissionCheck, MultiKueueCluster"));
}

#[test]
fn objects_may_be_exported_from_a_cluster_and_spread_over_folders() {
    let mut exported = queue("a", 4, json!({"cohortName": null}));
    exported["metadata"]["resourceVersion"] = json!("17");
    exported["status"] = json!({"pendingWorkloads": 3});
    let bench = Bench::new(TWO_JOBS)
        .with("policy/list.json", json!({"apiVersion": "v1", "kind": "List", "items": [exported]}).to_string())
        .with("policy/more/FLAVOR.YML", format!("\u{feff}---\r\n{}\r\n---\r\n", flavor()))
        .with("policy/.git/old.yaml", "[")
        .with("policy/README.md", "[");
    assert_eq!(longest_wait(&bench.report(ONE_NODE), "a"), 3600);
}

#[test]
fn a_trace_may_name_local_queues_and_priority_classes() {
    let objects = [
        flavor(),
        queue("shared", 8, json!({})),
        queue("other", 0, json!({})),
        local_queue("red", "a", "shared"),
        local_queue("red", "b", "shared"),
        local_queue("blue", "b", "other"),
        class("high", 10),
    ];
    let trace = "submit_time,duration,gpus,queue,priority\n0,1h,8,a\n1,1h,8,a,9\n600,1h,8,red/b,High\n";
    let report = Bench::new(trace).with_objects(&objects).report(ONE_NODE);
    assert_has(team(&report, "red/b"), &json!({"clusterQueue": "shared", "waitSeconds": {"max": 3000}}));
    for (name, cause) in [("b", "write one of: blue/b, red/b"), ("c", r#"line 4: there is no queue "c""#)] {
        Bench::new(trace.replace("red/b", name)).with_objects(&objects).assert_refused(ONE_NODE, cause);
    }
}

#[test]
fn a_faulty_object_is_named_by_file_and_field() {
    let mut old = queue("b", 1, json!({}));
    old["apiVersion"] = json!("kueue.x-k8s.io/v1beta1");
    let mut unknown_flavor = queue("b", 1, json!({}));
    unknown_flavor["spec"]["resourceGroups"][0]["flavors"][0]["name"] = json!("h100");
    let mut negative = queue("b", 1, json!({}));
    negative["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] = json!(-1);
    for (faulty, cause) in [
        (
            queue("b", 1, json!({"cohort": "c"})),
            "all.yaml: ClusterQueue b is not valid:\n  spec.cohort: there is no such",
        ),
        (queue("b", 1, json!({"queueingStrategy": "LIFO"})), "spec.queueingStrategy: unknown variant `LIFO`"),
        (negative, "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota"),
        (unknown_flavor, r#"there is no ResourceFlavor "h100"; add it, or choose from: gpu"#),
        (old, "write kueue.x-k8s.io/v1beta2"),
        (queue("a", 1, json!({})), "ClusterQueue a is already in"),
        (local_queue("red", "q", "b"), "LocalQueue red/q is not valid:\n  spec.clusterQueue: there is no ClusterQueue"),
        (object("Clusterqueue", "b", json!({})), r#"kind is "Clusterqueue"; choose from"#),
        (policy(json!({"preemption": {"checkpointWait": "5 minutes"}})), "spec.preemption.checkpointWait"),
        (object("WorkloadPriorityClass", "high", json!({})), "WorkloadPriorityClass high is not valid"),
    ] {
        Bench::new(TWO_JOBS)
            .with_objects(&[flavor(), queue("a", 8, json!({})), faulty])
            .assert_refused(ONE_NODE, cause);
    }
    let broken = Bench::new(TWO_JOBS).with("policy/a.yaml", "kind: Cohort\nspec: {\n");
    broken.assert_refused(ONE_NODE, "a.yaml: it is not valid YAML");
    Bench::new(TWO_JOBS).with("policy/notes.txt", "").assert_refused(ONE_NODE, "policy has no .yaml");
}

#[test]
fn a_cohort_cycle_holds_up_only_its_own_queues() {
    let cohort = |name, parent| object("Cohort", name, json!({"parentName": parent}));
    let queues = [queue("a", 4, json!({"cohortName": "x"})), queue("b", 4, json!({}))];
    let objects = [&[flavor(), cohort("x", "y"), cohort("y", "x")], &queues[..]].concat();
    let report = Bench::new(format!("{TWO_JOBS}0,1h,4,b\n")).with_objects(&objects).report(ONE_NODE);
    assert_eq!(report["finished"], 1);
    assert_has(&report["unfinished"][0], &json!({"team": "a", "jobs": 2}));
    assert!(report["unfinished"][0]["reason"].as_str().unwrap().contains("its own ancestor"), "{report:#}");
}

#[test]
fn jobs_are_charged_as_the_configuration_transforms_them() {
    let credits = json!([{"name": "example.com/credits", "nominalQuota": 50}]);
    let flavors = json!([{"name": flavor()["metadata"]["name"], "resources": credits}]);
    let groups = json!([{"coveredResources": ["example.com/credits"], "flavors": flavors}]);
    for (factor, wait) in [(5, 0), (10, 3600)] {
        let rule =
            json!({"input": "nvidia.com/gpu", "strategy": "Replace", "outputs": {"example.com/credits": factor}});
        let configuration = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
            "resources": {"transformations": [rule]},
            "objectRetentionPolicies": {"workloads": {"afterFinished": "0s"}},
        });
        let objects = [flavor(), object("ClusterQueue", "a", json!({"resourceGroups": groups})), configuration];
        assert_eq!(longest_wait(&Bench::new(TWO_JOBS).with_objects(&objects).report(ONE_NODE), "a"), wait);
    }
}
