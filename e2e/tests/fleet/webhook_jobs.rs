//! What users meet when they submit or edit a job.

use anyhow::Result;
use fleetq_crds::fleet::{ATTEMPT_ANNOTATION, CHECKPOINT_INTERVAL_ANNOTATION, MAX_MANIFEST_BYTES};
use fleetq_crds::kueue::{EQUAL_COMPLETIONS_ANNOTATION, MAX_EXEC_TIME_LABEL, MIN_PARALLELISM_ANNOTATION};
use fleetq_crds::kueue::{MULTIKUEUE_CONTROLLER, PRIORITY_CLASS_LABEL, QUEUE_LABEL};
use fleetq_lab::{Job, Objects, Queue, SYSTEM_NAMESPACE, Tenant, User, kueue_object};
use serde_json::{Value, json};

use crate::harness::{shared, standard};

/// The job as it would be stored.
pub(crate) async fn try_out(objects: &Objects, job: Job) -> Result<Value> {
    Ok(objects.api("Job")?.dry_run_create(&Value::from(job)).await?)
}

#[track_caller]
pub(crate) fn assert_refused(write: Result<Value>, expected: &str) {
    let message = format!("{:#}", write.expect_err("the write is refused"));
    assert!(message.contains(expected), "{message}");
}

/// The warnings or the refusal that kubectl shows.
async fn told_by_kubectl(t: &Tenant<'_>, args: &[&str], input: &str) -> Result<String> {
    let output = t.manager().kubectl_as(User::Admin, &[&["-n", t.namespace()], args].concat(), input).await?;
    Ok(String::from_utf8(output.stderr)?)
}

async fn told_at_submit(t: &Tenant<'_>, object: impl Into<Value>) -> Result<String> {
    told_by_kubectl(t, &["create", "--dry-run=server", "--validate=false", "-f", "-"], &object.into().to_string()).await
}

fn label(key: &str, value: Option<&str>) -> Value {
    json!({"metadata": {"labels": {key: value}}})
}

#[test]
fn a_queued_job_is_suspended_and_gets_the_managed_by_of_its_queue() {
    shared(standard(), async |t| {
        t.add_queue(Queue::new("far", 8)).await?;
        t.add_queue(Queue::new("near", 8).local()).await?;
        let dispatcher = json!(MULTIKUEUE_CONTROLLER);
        for (queue, managed_by) in [("far", &dispatcher), ("near", &Value::Null), ("unknown", &dispatcher)] {
            let job = try_out(t, Job::new("train", queue).annotation(ATTEMPT_ANNOTATION, "1")).await?;
            assert_eq!((&job["spec"]["suspend"], &job["spec"]["managedBy"]), (&json!(true), managed_by), "{queue}");
            assert_eq!(job["metadata"]["annotations"][ATTEMPT_ANNOTATION], Value::Null);
        }
        assert_eq!(told_at_submit(t, Job::new("train", "far")).await?, "");
        Ok(())
    });
}

#[test]
fn other_jobs_and_those_of_system_namespaces_are_left_alone() {
    shared(standard(), async |t| {
        assert_eq!(try_out(t, Job::unqueued("train")).await?["spec"]["suspend"], false);
        for namespace in ["kube-system", SYSTEM_NAMESPACE] {
            assert_eq!(try_out(&t.in_namespace(namespace), Job::new("train", "q")).await?["spec"]["suspend"], false);
        }
        Ok(())
    });
}

#[test]
fn a_check_that_was_added_a_moment_ago_counts() {
    shared(standard(), async |t| {
        t.add_queue(Queue::new("q", 8).local()).await?;
        assert_eq!(try_out(t, Job::new("train", "q")).await?["spec"]["managedBy"], Value::Null);

        let check = t.name("late");
        t.create(kueue_object("AdmissionCheck", &check, json!({"controllerName": MULTIKUEUE_CONTROLLER}))).await?;
        let strategy = json!({"spec": {"admissionChecksStrategy": {"admissionChecks": [{"name": check}]}}});
        t.patch("ClusterQueue", &t.name("q"), strategy).await?;
        assert_eq!(try_out(t, Job::new("train", "q")).await?["spec"]["managedBy"], MULTIKUEUE_CONTROLLER);
        Ok(())
    });
}

#[test]
fn wrong_names_and_unsupported_features_are_warned_of() {
    shared(standard(), async |t| {
        t.add_queue(Queue::new("gpu", 8)).await?;
        let job = Job::new("train", "gup")
            .priority("hihg")
            .pod_spec(json!({"priorityClassName": "urgent"}))
            .pod_annotation("kueue.x-k8s.io/podset-required-topology", "row")
            .annotation("kueue.x-k8s.io/elastic-job", "true");
        let told = told_at_submit(t, job).await?;
        let expected = [
            &format!(
                r#"LocalQueue "gup" does not exist in namespace {}, so the job waits; valid names: gpu"#,
                t.namespace()
            ),
            r#"WorkloadPriorityClass "hihg" does not exist"#,
            r#"PriorityClass "urgent" does not exist; valid names: "#,
            r#"no Topology has the level "row""#,
            "metadata.annotations[kueue.x-k8s.io/elastic-job]: ",
        ];
        assert_eq!(told.lines().count(), expected.len(), "{told}");
        assert!(
            told.lines().zip(expected).all(|(line, start)| line.starts_with(&format!("Warning: {start}"))),
            "{told}"
        );
        Ok(())
    });
}

#[test]
fn a_job_that_could_never_run_is_refused_with_its_field() {
    shared(standard(), async |t| {
        t.add_queue(Queue::new("q", 8)).await?;
        let job = || Job::new("train", "q");
        let cases = [
            (Job::new("train", "My_Queue"), "metadata.labels[kueue.x-k8s.io/queue-name]: "),
            (job().cluster_selector("region in eu"), "metadata.annotations[fleetq.dev/cluster-selector]: "),
            (job().label(MAX_EXEC_TIME_LABEL, "1h"), "metadata.labels[kueue.x-k8s.io/max-exec-time-seconds]: "),
            (
                job().annotation(CHECKPOINT_INTERVAL_ANNOTATION, "600"),
                "checkpoint-interval]: \"600\" is not a duration",
            ),
            (job().pods(2).annotation(MIN_PARALLELISM_ANNOTATION, "3"), "job-min-parallelism]: \"3\" is not a whole"),
            (job().annotation(EQUAL_COMPLETIONS_ANNOTATION, "true"), "needs completionMode: Indexed"),
            (job().resource("memory", "1e30"), "spec.template.spec.containers[0].resources.limits[memory]: "),
            (job().resource("cpu", "1P").with(json!({"spec": {"parallelism": 1_000_000}})), "too large to count"),
            (job().pod_spec(json!({"nodeName": "n1"})), "spec.template.spec.nodeName: "),
            (job().container(json!({"args": ["x".repeat(3 * MAX_MANIFEST_BYTES)]})), "the most is 786432"),
        ];
        for (job, expected) in cases {
            assert_refused(try_out(t, job).await, expected);
        }
        let told = told_at_submit(t, job().pod_spec(json!({"nodeName": "n1"}))).await?;
        assert!(told.starts_with(r#"The Job "train" is invalid: spec.template.spec.nodeName: the manager"#), "{told}");
        Ok(())
    });
}

#[test]
fn a_waiting_job_can_be_corrected_but_not_started_by_its_owner() {
    shared(standard(), async |t| {
        t.add_queue(Queue::new("full", 0)).await?;
        let apply = async |job: Job| told_by_kubectl(t, &["apply", "-f", "-"], &Value::from(job).to_string()).await;
        assert!(apply(Job::new("train", "ful")).await?.contains("valid names: full"));
        assert_eq!(apply(Job::new("train", "full")).await?, "");

        let resume = json!({"spec": {"suspend": false}}).to_string();
        // The manager's user or its field manager alone is not the manager.
        for (user, field_manager) in [(User::Admin, "fleetq-manager"), (User::Manager, "kubectl")] {
            let args = ["-n", t.namespace(), "patch", "job", "train", "--field-manager", field_manager, "-p", &resume];
            let args = [&args[..], &["--as", user.name(), "--as-group=system:masters"]].concat();
            let told = String::from_utf8(t.manager().kubectl_as(User::Admin, &args, "").await?.stderr)?;
            assert!(told.contains("stays suspended until it is admitted"), "{told}");
        }
        let job = t.get("Job", "train").await?;
        assert_eq!((&job["spec"]["suspend"], &job["metadata"]["labels"][QUEUE_LABEL]), (&json!(true), &json!("full")));

        let forged = t.patch("Job", "train", json!({"metadata": {"annotations": {ATTEMPT_ANNOTATION: "9"}}})).await?;
        assert_eq!(forged["metadata"]["annotations"][ATTEMPT_ANNOTATION], Value::Null);
        let pinned = json!({"spec": {"template": {"spec": {"nodeName": "n1"}}}});
        assert_refused(t.patch("Job", "train", pinned).await, "the manager chooses");
        t.patch("Job", "train", label(PRIORITY_CLASS_LABEL, Some("high"))).await?;
        assert_refused(t.patch("Job", "train", label(PRIORITY_CLASS_LABEL, None)).await, "cannot be removed");
        Ok(())
    });
}

#[test]
fn a_running_job_cannot_join_a_queue() {
    shared(standard(), async |t| {
        t.create(Job::unqueued("stray").with(json!({"spec": {"parallelism": 0}}))).await?;
        assert_refused(t.patch("Job", "stray", label(QUEUE_LABEL, Some("q"))).await, "cannot join a queue");
        Ok(())
    });
}

#[test]
fn an_admitted_job_cannot_change_or_leave_its_queue() {
    shared(standard(), async |t| {
        t.add_queue(Queue::new("q", 8).local()).await?;
        t.create(Job::new("train", "q")).await?;
        t.wait("Job", "train", |job| job["spec"]["suspend"] == false).await?;
        for queue in [Some("other"), None] {
            assert_refused(t.patch("Job", "train", label(QUEUE_LABEL, queue)).await, "suspend it first");
        }
        Ok(())
    });
}

#[test]
fn a_jobs_options_reach_its_workload_and_are_frozen_while_it_is_admitted() {
    shared(standard(), async |t| {
        t.add_queue(Queue::new("q", 0).local()).await?;
        let job = Job::new("train", "q")
            .pods(4)
            .label(MAX_EXEC_TIME_LABEL, "600")
            .annotation(MIN_PARALLELISM_ANNOTATION, "2")
            .annotation(EQUAL_COMPLETIONS_ANNOTATION, "true")
            .annotation(CHECKPOINT_INTERVAL_ANNOTATION, "10m");
        assert_eq!(told_at_submit(t, job.clone()).await?, "");
        t.create(job).await?;
        let shows = |seconds: u32| {
            move |workload: &Value| {
                let spec = &workload["spec"];
                spec["maximumExecutionTimeSeconds"] == seconds && spec["podSets"][0]["minCount"] == 2
            }
        };
        t.wait_workload("train", shows(600)).await?;
        t.patch("Job", "train", label(MAX_EXEC_TIME_LABEL, Some("900"))).await?;
        t.wait_workload("train", shows(900)).await?;
        let resize = |pods: u32| json!({"spec": {"parallelism": pods, "completions": pods}});
        assert_refused(t.patch("Job", "train", resize(1)).await, "job-min-parallelism]: \"2\" is not a whole");

        let mut quota = t.get("ClusterQueue", &t.name("q")).await?["spec"]["resourceGroups"].take();
        for resource in quota[0]["flavors"][0]["resources"].as_array_mut().unwrap() {
            resource["nominalQuota"] = json!("1Ti");
        }
        t.patch("ClusterQueue", &t.name("q"), json!({"spec": {"resourceGroups": quota}})).await?;
        t.wait("Job", "train", |job| job["spec"]["suspend"] == false).await?;
        let no_minimum = json!({"metadata": {"annotations": {MIN_PARALLELISM_ANNOTATION: null}}});
        for edit in [resize(5), no_minimum, label(MAX_EXEC_TIME_LABEL, Some("60"))] {
            assert_refused(t.patch("Job", "train", edit).await, "cannot change while the job is admitted");
        }
        Ok(())
    });
}

#[test]
fn queue_objects_are_validated_when_created_and_changed() {
    shared(standard(), async |t| {
        assert_refused(
            t.create(Queue::new(&t.name("bad"), 8).quota("cpu", "-1").cluster_queue()).await,
            "nominalQuota",
        );
        t.add_queue(Queue::new("q", 8)).await?;
        let selector = json!({"spec": {"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}});
        assert_refused(t.patch("ClusterQueue", &t.name("q"), selector).await, "spec.namespaceSelector");
        Ok(())
    });
}
