use super::*;
use crate::fleet::CHECKPOINT_INTERVAL_ANNOTATION;
use crate::jobs::{Finish, Outcome};
use crate::jobs::{find, option_faults};
use crate::kueue::{EQUAL_COMPLETIONS_ANNOTATION, MAX_EXEC_TIME_LABEL, MIN_PARALLELISM_ANNOTATION};

/// A Job as the API server stores it.
fn stored() -> Value {
    let labels = json!({
        "app": "train",
        "job-name": "j",
        "controller-uid": "7",
        "batch.kubernetes.io/job-name": "j",
        "batch.kubernetes.io/controller-uid": "7",
    });
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": "j",
            "namespace": "team",
            "uid": "7",
            "finalizers": ["example.com/keep"],
            "labels": {"kueue.x-k8s.io/queue-name": "q", "team": "a"},
            "annotations": {"fleetq.dev/attempt": "1", "kubectl.kubernetes.io/last-applied-configuration": "{}"},
        },
        "spec": {
            "suspend": true,
            "managedBy": "kueue.x-k8s.io/multikueue",
            "ttlSecondsAfterFinished": 0,
            "novel": {"a": 1},
            "selector": {"matchLabels": {"batch.kubernetes.io/controller-uid": "7"}},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"novel": 2}]}},
        },
        "status": {"active": 1},
    })
}

#[test]
fn the_adapter_is_found_by_version_and_kind() {
    assert_eq!(find("batch/v1", "Job").map(JobKind::framework), Some("batch/job"));
    assert!(find("batch/v1", "CronJob").is_none());
}

#[test]
fn no_more_pods_run_at_once_than_are_to_complete() {
    let count = |parallelism: Value, completions: Value| {
        let job = json!({"spec": {"parallelism": parallelism, "completions": completions, "template": {}}});
        BatchJob.pod_sets(&job).map(|sets| sets[0].count).map_err(|error| error.field)
    };
    assert_eq!(count(json!(null), json!(5)), Ok(1));
    assert_eq!(count(json!(8), json!(null)), Ok(8));
    assert_eq!(count(json!(8), json!(3)), Ok(3));
    assert_eq!(count(json!(0), json!(3)), Ok(0));
    assert_eq!(count(json!(-1), json!(3)), Err("spec.parallelism".to_owned()));
    assert_eq!(count(json!(1), json!(1u64 << 31)), Err("spec.completions".to_owned()));
}

#[test]
fn a_pod_sets_template_has_no_uid_and_no_repeated_variable() {
    let mut job = stored();
    let variables = [("A", "1"), ("B", "2"), ("A", "3")].map(|(name, value)| json!({"name": name, "value": value}));
    job["spec"]["template"]["spec"]["containers"][0]["env"] = json!(variables);
    let template = BatchJob.pod_sets(&job).unwrap().remove(0).template;
    assert_eq!(template["metadata"]["labels"], json!({"app": "train", "batch.kubernetes.io/job-name": "j"}));
    assert_eq!(template["spec"]["containers"], json!([{"novel": 2, "env": variables[1..]}]));
}

#[test]
fn the_copy_keeps_unknown_fields_and_nothing_of_the_manager_cluster() {
    let template = json!({"metadata": {"labels": {"app": "train"}}, "spec": {"containers": [{"novel": 2}]}});
    let expected = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "j", "namespace": "team", "labels": {"team": "a"}},
        "spec": {"suspend": false, "novel": {"a": 1}, "template": template},
    });
    assert_eq!(BatchJob.copy_for_worker(&stored()), expected);
}

#[test]
fn a_manual_selector_is_copied_with_the_labels_that_it_needs() {
    let mut job = stored();
    job["spec"]["manualSelector"] = json!(true);
    let copy = BatchJob.copy_for_worker(&job);
    for field in ["manualSelector", "selector", "template"] {
        assert_eq!(copy["spec"][field], job["spec"][field]);
    }
}

#[test]
fn live_edits_hold_only_what_changed_and_may_change() {
    let old = json!({
        "metadata": {"labels": {"same": "1", "gone": "1"}},
        "spec": {"parallelism": 1, "backoffLimit": 6, "activeDeadlineSeconds": 60},
    });
    let new = json!({
        "metadata": {"labels": {"same": "1"}, "annotations": {"new": "1"}},
        "spec": {"parallelism": 2, "backoffLimit": 0},
    });
    let patch = json!({
        "metadata": {"labels": {"gone": null}, "annotations": {"new": "1"}},
        "spec": {"backoffLimit": 0, "activeDeadlineSeconds": null},
    });
    assert_eq!(BatchJob.live_edits(&old, &new), Some(patch));
    assert_eq!(BatchJob.live_edits(&old, &old), None);
}

#[test]
fn a_job_is_finished_only_by_a_true_terminal_condition() {
    let finish = |kind, status| {
        BatchJob.finish(&json!({"status": {"conditions": [{"type": kind, "status": status, "reason": "Why"}]}}))
    };
    assert_eq!(finish("FailureTarget", "True"), None);
    assert_eq!(finish("Complete", "False"), None);
    assert_eq!(finish("Complete", "True").unwrap().outcome, Outcome::Succeeded);
    let failed = Finish { outcome: Outcome::Failed, reason: "Why".to_owned(), message: String::new() };
    assert_eq!(finish("Failed", "True"), Some(failed));
}

#[test]
fn terminating_pods_are_live() {
    assert!(BatchJob.has_live_pods(&json!({"status": {"terminating": 1}})));
    assert!(!BatchJob.has_live_pods(&json!({"status": {"active": 0, "succeeded": 1}})));
}

fn sized(parallelism: u32, completions: Option<u32>, status: &Value) -> Value {
    let spec =
        json!({"completionMode": "Indexed", "parallelism": parallelism, "completions": completions, "template": {}});
    json!({"spec": spec, "status": status})
}

#[test]
fn pods_are_ready_once_each_is_ready_or_done_for_good() {
    let ready = |parallelism, completions, status| BatchJob.pods_ready(&sized(parallelism, completions, &status));
    assert!(!ready(3, None, json!({"active": 3, "ready": 2, "failed": 1})));
    assert!(ready(3, None, json!({"ready": 3})));
    assert!(ready(8, Some(2), json!({"ready": 2})));
    assert!(ready(3, Some(3), json!({"ready": 1, "succeeded": 1, "uncountedTerminatedPods": {"succeeded": ["a"]}})));
    assert!(ready(3, Some(3), json!({"ready": 1, "failedIndexes": "0-1"})));
}

#[test]
fn pods_are_reclaimable_once_fewer_completions_are_left_than_run_at_once() {
    let spare = |parallelism, completions, status| {
        BatchJob.reclaimable_pods(&sized(parallelism, completions, &status)).get("main").copied()
    };
    assert_eq!(spare(4, Some(10), json!({"succeeded": 6})), None);
    assert_eq!(spare(4, Some(10), json!({"succeeded": 7})), Some(1));
    assert_eq!(spare(4, Some(4), json!({"succeeded": 1, "failed": 9, "failedIndexes": "1,3"})), Some(3));
    assert_eq!(spare(4, None, json!({"succeeded": 1})), Some(1));
    assert_eq!(spare(8, Some(3), json!({})), None);
    assert_eq!(spare(4, Some(4), json!({"succeeded": 4})), None);
}

#[test]
fn an_option_that_cannot_be_followed_is_named() {
    let cases = [
        ("labels", MAX_EXEC_TIME_LABEL, &["1", "2147483647"][..], &["", "0", "1h", "1.5", "2147483648"][..]),
        ("annotations", CHECKPOINT_INTERVAL_ANNOTATION, &["1s", "1h30m"], &["", "0", "600", "-5m", "10ms"]),
        ("annotations", MIN_PARALLELISM_ANNOTATION, &["1", "3"], &["", "0", "-1", "4", "two"]),
        ("annotations", EQUAL_COMPLETIONS_ANNOTATION, &["false", "0"], &["", "yes", "true"]),
    ];
    for (map, key, valid, invalid) in cases {
        for value in valid.iter().chain(invalid) {
            let mut job = sized(8, Some(3), &Value::Null);
            job["metadata"][map][key] = json!(value);
            let fields: Vec<String> = option_faults(&BatchJob, &job).into_iter().map(|fault| fault.field).collect();
            assert_eq!(
                fields,
                Vec::from_iter(invalid.contains(value).then(|| format!("metadata.{map}[{key}]"))),
                "{value}"
            );
        }
    }
}

#[test]
fn a_count_that_stays_leaves_the_job_as_it_is() {
    let mut job = sized(8, Some(3), &Value::Null);
    BatchJob.set_pod_count(&mut job, "main", 3);
    assert_eq!(job, sized(8, Some(3), &Value::Null));
}

#[test]
fn json_of_any_shape_is_handled() {
    for junk in [json!(null), json!(7), json!("x"), json!([[]]), json!({"conditions": 1, "template": 1, "labels": 1})] {
        for mut job in [junk.clone(), json!({"metadata": junk, "spec": junk, "status": junk})] {
            assert!(BatchJob.pod_sets(&job).is_err());
            assert!(!BatchJob.pods_ready(&job) && BatchJob.reclaimable_pods(&job).is_empty());
            assert_eq!(option_faults(&BatchJob, &job), []);
            assert!(!BatchJob.is_suspended(&BatchJob.copy_for_worker(&job)));
            assert_eq!(BatchJob.live_edits(&job, &junk), None);
            let ending = Mirror::Result { remote: &junk, outcome: Outcome::Failed, message: "" };
            let status = BatchJob.mirrored_status(&job, ending, Timestamp::UNIX_EPOCH);
            assert!(BatchJob.finish(&json!({"status": status})).is_some());
            BatchJob.set_pod_count(&mut job, "main", 2);
            BatchJob.set_suspended(&mut job, true);
            BatchJob.set_managed_by(&mut job, "me");
            assert_eq!((BatchJob.is_suspended(&job), BatchJob.managed_by(&job)), (true, Some("me")));
        }
    }
}
