use fleetq_crds::kueue::{EQUAL_COMPLETIONS_ANNOTATION, MAX_EXEC_TIME_LABEL, MIN_PARALLELISM_ANNOTATION};
use fleetq_crds::{fleet::MAX_MANIFEST_BYTES, jobs::BatchJob};

use super::*;

const QUEUE: &str = "/metadata/labels/kueue.x-k8s.io~1queue-name";

/// `base` with a merge patch applied.
fn with(base: &Value, patch: &Value) -> Value {
    let mut job = base.clone();
    json_patch::merge(&mut job, patch);
    job
}

fn labels(labels: &Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn annotations(annotations: &Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn pod_spec(spec: &Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn suspend(suspended: bool) -> Value {
    BatchJob.suspend_patch(suspended)
}

fn submitted() -> Value {
    json!({
        "metadata": {"name": "train", "labels": {QUEUE_LABEL: "gpu"}},
        "spec": {"suspend": false, "novel": 1, "template": {"spec": {"containers": [{"name": "main"}]}}},
    })
}

fn waiting() -> Value {
    with(&submitted(), &json!({"spec": {"suspend": true, "managedBy": MULTIKUEUE_CONTROLLER}}))
}

fn running() -> Value {
    with(&with(&waiting(), &suspend(false)), &annotations(&json!({ATTEMPT_ANNOTATION: "7"})))
}

fn decide(old: Option<&Value>, new: &Value, route: Route) -> Result<Accepted, Vec<FieldError>> {
    Submission { kind: &BatchJob, old, new }.decide(&Findings { route: Some(route), missing: Vec::new() })
}

fn create(patch: &Value) -> Result<Accepted, Vec<FieldError>> {
    decide(None, &with(&submitted(), patch), Route::Workers)
}

fn update(old: &Value, patch: &Value) -> Result<Accepted, Vec<FieldError>> {
    decide(Some(old), &with(old, patch), Route::Workers)
}

#[track_caller]
fn assert_refused(decision: Result<Accepted, Vec<FieldError>>, expected: &str) {
    let faults = decision.unwrap_err();
    assert!(faults.len() == 1 && faults[0].to_string().contains(expected), "{faults:?}");
}

#[test]
fn a_new_job_is_suspended_and_handed_to_the_dispatcher() {
    let accepted = create(&json!({})).unwrap();
    assert_eq!((accepted.job, accepted.warnings), (waiting(), vec![]));
}

#[test]
fn managed_by_is_set_only_if_the_job_is_likely_to_be_dispatched() {
    let is_set = |route| BatchJob.managed_by(&decide(None, &submitted(), route).unwrap().job).is_some();
    let unknown = |any_dispatch_check| Route::Unknown { any_dispatch_check };
    assert_eq!([Route::Here, unknown(true), unknown(false)].map(is_set), [false, true, false]);
}

#[test]
fn a_managed_by_that_does_not_suit_the_queue_is_kept_with_a_warning() {
    let own = create(&json!({"spec": {"managedBy": "example.com/mine"}})).unwrap();
    assert_eq!(BatchJob.managed_by(&own.job), Some("example.com/mine"));
    assert!(own.warnings[0].contains("sends its jobs to workers"));
    assert!(decide(None, &waiting(), Route::Here).unwrap().warnings[0].contains("runs its jobs on this cluster"));
}

#[test]
fn a_copy_of_an_earlier_job_loses_the_managers_annotations() {
    let copied: Value = MANAGER_ANNOTATIONS.into_iter().chain(["mine"]).map(|key| (key, "1")).collect();
    assert_eq!(create(&annotations(&copied)).unwrap().job["metadata"]["annotations"], json!({"mine": "1"}));
}

#[test]
fn a_job_that_could_never_run_is_refused_by_field() {
    let cpu = |cpu: &str| pod_spec(&json!({"containers": [{"resources": {"limits": {"cpu": cpu}}}]}));
    let cases = [
        (labels(&json!({QUEUE_LABEL: "My_Queue"})), "metadata.labels[kueue.x-k8s.io/queue-name]: \"My_Queue\" cannot"),
        (labels(&json!({QUEUE_LABEL: ""})), "cannot name a LocalQueue"),
        (annotations(&json!({CLUSTER_SELECTOR_ANNOTATION: "a in b"})), "[fleetq.dev/cluster-selector]: expected an"),
        (cpu("1E"), "spec.template.spec.containers[0].resources.limits[cpu]: \"1E\" is too large"),
        (with(&cpu("1P"), &json!({"spec": {"parallelism": 1_000_000}})), "the cpu of 1000000 such pods is too large"),
        (pod_spec(&json!({"nodeName": "n1"})), "spec.template.spec.nodeName: the manager chooses"),
        (pod_spec(&json!({"hostname": "x".repeat(MAX_MANIFEST_BYTES)})), "the most is 786432"),
    ];
    for (patch, expected) in cases {
        assert_refused(create(&patch), expected);
    }
}

#[test]
fn a_job_that_runs_here_may_name_its_node() {
    assert!(decide(None, &with(&submitted(), &pod_spec(&json!({"nodeName": "n1"}))), Route::Here).is_ok());
}

#[test]
fn each_key_that_is_not_acted_on_gets_a_warning() {
    let accepted = create(&json!({
        "metadata": {
            "labels": {"kueue.x-k8s.io/pod-group-serving": "true", CLUSTER_SELECTOR_ANNOTATION: "eu", "team": "a"},
            "annotations": {"fleetq.dev/failover": "Fenced", "fleetq.dev/cluster-selectr": "eu", CLUSTER_SELECTOR_ANNOTATION: "eu", jobs::TOPOLOGY_ANNOTATIONS[0]: "rack"},
        },
        "spec": {"template": {"metadata": {
            "labels": {"kueue.x-k8s.io/podset": "main"},
            "annotations": {jobs::TOPOLOGY_ANNOTATIONS[0]: "rack"},
        }}},
    }));
    let expected = [
        "metadata.labels[fleetq.dev/cluster-selector]: this has no effect here; make it an annotation",
        "metadata.labels[kueue.x-k8s.io/pod-group-serving]: this is not supported",
        "metadata.annotations[fleetq.dev/cluster-selectr]: fleetq does not act on this key",
        "metadata.annotations[kueue.x-k8s.io/podset-required-topology]: this has no effect here; make it an annotation of the pod",
    ];
    let warnings = accepted.unwrap().warnings;
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    assert!(warnings.iter().zip(expected).all(|(warning, start)| warning.starts_with(start)), "{warnings:?}");
}

#[test]
fn every_name_in_a_job_is_looked_up() {
    let template = json!({"metadata": {"annotations": {jobs::TOPOLOGY_ANNOTATIONS[1]: "rack"}}, "spec": {"priorityClassName": "p"}});
    let job = with(
        &with(&submitted(), &labels(&json!({PRIORITY_CLASS_LABEL: "w"}))),
        &json!({"spec": {"template": template}}),
    );
    let expected = References {
        namespace: "team".to_owned(),
        queue: Some("gpu".to_owned()),
        workload_class: Some("w".to_owned()),
        pod_classes: ["p".to_owned()].into(),
        topology_levels: ["rack".to_owned()].into(),
    };
    assert_eq!(Submission { kind: &BatchJob, old: None, new: &job }.references("team"), expected);
}

#[test]
fn resuming_a_paused_job_puts_it_back_in_its_queue() {
    let paused = with(&waiting(), &annotations(&json!({PAUSED_ANNOTATION: "true"})));
    let accepted = update(&paused, &suspend(false)).unwrap();
    assert_eq!(accepted.job, with(&waiting(), &annotations(&json!({}))));
    assert!(accepted.warnings[0].contains("joins its queue"));
}

#[test]
fn resuming_a_job_that_has_yet_to_stop_marks_it_as_stopping() {
    let suspended = with(&running(), &suspend(true));
    let expected = with(&suspended, &annotations(&json!({STOPPING_ANNOTATION: "true"})));
    assert_eq!(update(&suspended, &suspend(false)).unwrap().job, expected);
}

#[test]
fn a_running_job_is_not_suspended_by_an_edit() {
    let patch = labels(&json!({PRIORITY_CLASS_LABEL: "high"}));
    assert_eq!(update(&running(), &patch).unwrap().job, with(&running(), &patch));
}

#[test]
fn users_cannot_change_the_managers_annotations() {
    let accepted =
        update(&running(), &annotations(&json!({ATTEMPT_ANNOTATION: null, PAUSED_ANNOTATION: "true"}))).unwrap();
    assert_eq!((accepted.job, accepted.warnings.len()), (running(), 2));
}

#[test]
fn a_waiting_job_can_be_corrected_even_by_a_manifest_that_does_not_suspend_it() {
    let job = update(&waiting(), &with(&labels(&json!({QUEUE_LABEL: "other"})), &suspend(false))).unwrap().job;
    assert_eq!((job.pointer(QUEUE), BatchJob.is_suspended(&job)), (Some(&json!("other")), true));
}

#[test]
fn an_old_fault_does_not_block_an_update_but_a_new_one_does() {
    let faulty = with(&waiting(), &pod_spec(&json!({"nodeName": "n1"})));
    assert!(update(&faulty, &labels(&json!({QUEUE_LABEL: "other"}))).is_ok());
    assert_refused(update(&faulty, &labels(&json!({QUEUE_LABEL: "Other"}))), "cannot name a LocalQueue");
}

#[test]
fn the_queue_is_frozen_while_the_job_is_unsuspended() {
    for queue in [json!("other"), json!(null)] {
        assert_refused(update(&running(), &labels(&json!({QUEUE_LABEL: queue}))), "suspend it first");
    }
    let unqueued = with(&submitted(), &labels(&json!({QUEUE_LABEL: null})));
    assert_refused(update(&unqueued, &labels(&json!({QUEUE_LABEL: "gpu"}))), "cannot join a queue");
}

#[test]
fn a_suspended_job_can_join_a_queue_but_its_managed_by_stays() {
    let unqueued = with(&with(&submitted(), &suspend(true)), &labels(&json!({QUEUE_LABEL: null})));
    let accepted = update(&unqueued, &with(&labels(&json!({QUEUE_LABEL: "gpu"})), &suspend(false))).unwrap();
    assert_eq!(accepted.job, with(&submitted(), &suspend(true)));
    assert!(accepted.warnings[0].contains("submit the job anew"));
}

#[test]
fn a_suspended_job_can_leave_its_queue() {
    let accepted = update(&waiting(), &labels(&json!({QUEUE_LABEL: null}))).unwrap();
    assert_eq!(accepted.job.pointer(QUEUE), None);
    assert!(accepted.warnings[0].contains("cannot run without a queue"));
}

#[test]
fn the_priority_class_can_change_but_not_go() {
    let classed = with(&waiting(), &labels(&json!({PRIORITY_CLASS_LABEL: "low"})));
    assert!(update(&classed, &labels(&json!({PRIORITY_CLASS_LABEL: "high"}))).is_ok());
    assert_refused(update(&classed, &labels(&json!({PRIORITY_CLASS_LABEL: null}))), "cannot be removed");
}

#[test]
fn what_an_admission_stands_on_is_frozen_until_the_job_has_stopped() {
    let resize = |pods: u32| json!({"spec": {"parallelism": pods}});
    let flexible = |job: &Value| with(&with(job, &resize(4)), &annotations(&json!({MIN_PARALLELISM_ANNOTATION: "2"})));
    let edits = [
        resize(5),
        annotations(&json!({MIN_PARALLELISM_ANNOTATION: "3"})),
        annotations(&json!({EQUAL_COMPLETIONS_ANNOTATION: "false"})),
        annotations(&json!({MAX_CLUSTERS_ANNOTATION: "1"})),
        labels(&json!({MAX_EXEC_TIME_LABEL: "60"})),
    ];
    for edit in edits {
        for started in [running(), with(&running(), &suspend(true))] {
            assert_refused(update(&flexible(&started), &edit), "cannot change while the job is admitted");
        }
        assert_eq!(update(&flexible(&waiting()), &edit).unwrap().warnings, [""; 0]);
    }
    assert!(update(&running(), &resize(5)).is_ok());
}

#[test]
fn an_option_on_the_pod_template_gets_a_warning_that_says_where_it_belongs() {
    let template = annotations(&json!({"fleetq.dev/checkpoint-interval": "5m"}));
    let warnings = create(&json!({"spec": {"template": template}})).unwrap().warnings;
    assert!(warnings.len() == 1 && warnings[0].ends_with("make it an annotation of the job"), "{warnings:?}");
}

#[test]
fn a_job_that_may_be_split_must_be_a_gang_and_stay_one() {
    let wide = annotations(&json!({MAX_CLUSTERS_ANNOTATION: "2"}));
    let gang = with(&wide, &json!({"spec": {"completionMode": "Indexed", "completions": 4, "parallelism": 4}}));
    assert_eq!(create(&gang).unwrap().warnings, [""; 0]);
    assert_refused(create(&wide), "spec.completionMode: a job that may be split needs numbered pods; write Indexed");

    let started = with(&running(), &gang);
    assert_refused(update(&started, &json!({"spec": {"parallelism": 2}})), "set it equal to parallelism");
    assert!(update(&started, &json!({"spec": {"parallelism": 2, "completions": 2}})).is_ok());

    let warnings = decide(None, &with(&submitted(), &gang), Route::Here).unwrap().warnings;
    assert!(warnings.len() == 1 && warnings[0].contains("max-clusters]: this has no effect"), "{warnings:?}");
}
