//! A job's way to a worker and back.

use std::collections::BTreeSet;

use fleetq_crds::fleet::{ATTEMPT_ANNOTATION, ATTEMPT_VARIABLE, CLUSTER_ANNOTATION, CLUSTER_VARIABLE};
use fleetq_crds::kueue::{IN_USE_FINALIZER, JOB_UID_LABEL, ORIGIN_LABEL, workload_name};
use fleetq_lab::{DISPATCH_CHECK, EXIT_REASON, GPU, Job, POOL, POOL_LABEL, Queue, REGION_LABEL, WAITING_REASON};
use fleetq_lab::{condition, consistently, is_true, kueue_object};
use serde_json::{Value, json};

use super::{A_WHILE, assignments, check, complete, has_counts, name_of, only_on, start, submit_pending, wait_usage};
use super::{text, wait_clean, wait_counts};
use crate::harness::{shared, standard};

#[test]
fn a_job_runs_on_the_nodes_booked_for_it_and_the_manager_shows_where() {
    shared(standard(), async |t| {
        t.nodes(&[3]).await?;
        t.queue(Queue::new("q", 16)).await?;
        let forged = json!({"env": [{"name": CLUSTER_VARIABLE, "value": "elsewhere"}]});
        t.create(Job::new("train", "q").pods(2).gpus(8).container(forged)).await?;
        let runs = t.wait_running("train", 2).await?;
        let worker = t.fleet().cluster(&runs[0].cluster)?;

        let job = t.wait("Job", "train", |job| job["status"]["active"] == 2 && job["status"]["ready"] == 2).await?;
        let annotations = &job["metadata"]["annotations"];
        assert_eq!(annotations[CLUSTER_ANNOTATION], worker.name());
        assert_eq!(job["spec"]["suspend"], false);
        assert_eq!(job["spec"]["template"]["spec"]["nodeSelector"], json!({POOL_LABEL: t.namespace()}));
        assert!(job["status"]["startTime"].is_string() && t.list("Pod").await?.is_empty());

        let (workload, uid) = (t.workload("train").await?, text(&job["metadata"]["uid"]));
        let status = &workload["status"];
        assert_eq!(name_of(&workload), workload_name("Job", "batch", "train", uid));
        assert_eq!(workload["metadata"]["labels"][JOB_UID_LABEL], uid);
        assert_eq!(workload["metadata"]["finalizers"], json!([IN_USE_FINALIZER]));
        assert!(is_true(&workload, "QuotaReserved") && is_true(&workload, "Admitted"), "{status:#}");
        assert_eq!(check(&workload, DISPATCH_CHECK)["state"], "Ready");
        assert_eq!((&status["clusterName"], &status["nominatedClusterNames"]), (&json!(worker.name()), &Value::Null));
        let granted = json!({"name": "main", "count": 2, "flavors": {GPU: t.name(POOL)}, "resourceUsage": {GPU: "16"}});
        assert_eq!(status["admission"], json!({"clusterQueue": t.name("q"), "podSetAssignments": [granted]}));

        let assignment = assignments(t, worker).await?.remove(0);
        let booked = assignment["spec"]["podSets"][0]["nodes"].as_array().unwrap();
        let booked: BTreeSet<_> = booked.iter().map(|node| text(&node["name"])).collect();
        assert_eq!(runs.iter().map(|run| run.node.as_str()).collect::<BTreeSet<_>>(), booked);
        for run in &runs {
            assert_eq!(run.env[CLUSTER_VARIABLE], worker.name());
            assert_eq!(run.env[ATTEMPT_VARIABLE], text(&annotations[ATTEMPT_ANNOTATION]));
        }

        wait_usage(t, 0, 1, "16").await?;
        let local = t.wait("LocalQueue", "q", |queue| has_counts(queue, 0, 1)).await?;
        assert_eq!(local["status"]["flavorsUsage"][0]["resources"][0], json!({"name": GPU, "total": "16"}));
        Ok(())
    });
}

#[test]
fn the_managers_workloads_have_no_managed_fields_until_somebody_applies_to_them() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("train", "q")).await?;
        t.wait_running("train", 1).await?;
        let workload = t.workload("train").await?;
        assert_eq!(workload["metadata"].get("managedFields"), None);

        let metadata = json!({"name": name_of(&workload), "labels": {"team": "vision"}});
        let applied = t.apply(json!({"kind": "Workload", "metadata": metadata})).await?;
        assert!(applied["metadata"]["managedFields"].is_array());
        assert_eq!(applied["spec"], workload["spec"]);

        let mut own = kueue_object("Workload", "own", workload["spec"].clone());
        own["metadata"]["labels"] = json!({JOB_UID_LABEL: "made-by-hand"});
        assert!(t.create(own).await?["metadata"]["managedFields"].is_array());
        Ok(())
    });
}

#[test]
fn a_success_comes_back_with_one_event_and_leaves_nothing_behind() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("train", "q").pods(2).gpus(4)).await?;
        let worker = t.fleet().cluster(&t.wait_running("train", 2).await?[0].cluster)?;
        wait_counts(t, "q", 0, 1).await?;

        let job = complete(t, "train").await?;
        let status = &job["status"];
        assert_eq!((&status["succeeded"], &status["completedIndexes"]), (&json!(2), &json!("0,1")));
        assert!(status["completionTime"].is_string() && status["active"].is_null(), "{status:#}");
        assert_eq!(job["metadata"]["annotations"][CLUSTER_ANNOTATION], worker.name());
        let workload = t.wait_workload("train", |workload| workload["metadata"]["finalizers"].is_null()).await?;
        assert_eq!(condition(&workload, "Finished")["reason"], "Succeeded");
        wait_clean(t, worker).await?;
        wait_usage(t, 0, 0, "0").await?;
        t.wait("LocalQueue", "q", |queue| has_counts(queue, 0, 0)).await?;

        let events = [t.events("train").await?, t.events(name_of(&workload)).await?].concat();
        assert!(matches!(&events[..], [only] if only.contains(worker.name())), "{events:?}");
        assert_eq!(t.runs("train").len(), 2);
        t.delete("Job", "train").await?;
        t.wait_gone("Workload", name_of(&workload)).await
    });
}

#[test]
fn the_copy_on_the_worker_keeps_the_fields_that_fleetq_has_no_use_for() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        let rules = json!({"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}]});
        let pod = json!({
            "hostAliases": [{"ip": "127.0.0.1", "hostnames": ["registry.example"]}],
            "securityContext": {"supplementalGroupsPolicy": "Strict", "runAsUser": 4_000_000},
            "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}],
        });
        let job = Job::new("train", "q").label("team", "vision").annotation("note", "a \"b\" \u{e9}\n{c}");
        let job = job.pod_spec(pod.clone()).container(json!({"args": ["--rate=$(RATE)", ""]}));
        let run =
            start(t, job.with(json!({"spec": {"podFailurePolicy": rules, "ttlSecondsAfterFinished": 99}}))).await?;

        let (own, copy) =
            (t.get("Job", "train").await?, t.on(t.fleet().cluster(&run.cluster)?).get("Job", "train").await?);
        for path in ["/metadata/labels/team", "/metadata/annotations/note", "/spec/podFailurePolicy"] {
            assert_eq!(copy.pointer(path), Some(own.pointer(path).unwrap()), "{path}");
        }
        for (field, value) in pod.as_object().unwrap() {
            assert_eq!(&run.pod["spec"][field], value);
        }
        assert_eq!(run.pod["spec"]["containers"][0]["args"], json!(["--rate=$(RATE)", ""]));
        assert!(copy["spec"]["ttlSecondsAfterFinished"].is_null() && copy["spec"]["managedBy"].is_null());
        assert_eq!(copy["metadata"]["labels"][ORIGIN_LABEL], "multikueue");
        Ok(())
    });
}

#[test]
fn a_job_that_is_deleted_as_it_ends_runs_once_and_frees_its_quota() {
    shared(standard(), async |t| {
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("brief", "q").gpus(8).seconds(0).with(json!({"spec": {"ttlSecondsAfterFinished": 0}})))
            .await?;
        t.wait_gone("Job", "brief").await?;
        start(t, Job::new("next", "q").gpus(8)).await?;
        complete(t, "next").await?;
        wait_clean(t, t.worker(0)).await?;
        assert_eq!((t.runs("brief").len(), t.list("Workload").await?.len()), (1, 1));
        Ok(())
    });
}

#[test]
fn a_failure_is_explained_on_the_manager_and_kept_on_the_worker_without_quota_until_the_job_is_deleted() {
    shared(standard(), async |t| {
        let (worker, node) = (t.worker(0), t.nodes_on(t.worker(0), &[1]).await?.remove(0));
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("train", "q").gpus(8).seconds(0).fails_with(137).pod_annotation(EXIT_REASON, "OOMKilled"))
            .await?;

        let job = t.wait_true("Job", "train", "Failed").await?;
        let workload = t.wait_workload("train", |workload| is_true(workload, "Finished")).await?;
        let event = t.wait_event("train", "Failed: ").await?;
        let finished = condition(&workload, "Finished");
        assert_eq!((&finished["reason"], &job["status"]["failed"]), (&json!("Failed"), &json!(1)));
        for told in [text(&condition(&job, "Failed")["message"]), text(&finished["message"]), &event] {
            assert!(["137", "OOMKilled", &node, worker.name()].iter().all(|part| told.contains(part)), "{told}");
        }

        assert_eq!(start(t, Job::new("next", "q").gpus(8)).await?.node, node);
        complete(t, "next").await?;
        t.on(worker).wait_gone("Job", "next").await?;
        t.on(worker).get("Pod", &t.runs("train")[0].pod_name).await?;
        t.delete("Job", "train").await?;
        wait_clean(t, worker).await
    });
}

#[test]
fn a_queue_policy_says_how_long_finished_jobs_stay_on_their_worker() {
    shared(standard(), async |t| {
        let there = t.on(t.worker(0));
        t.nodes_on(t.worker(0), &[1]).await?;
        let keep = |succeeded: &str| json!({"keepOnWorker": {"succeeded": succeeded, "failed": "0s"}});
        t.create(json!({"kind": "QueuePolicy", "metadata": {"name": t.name("q")}, "spec": keep("1h")})).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("good", "q").gpus(8).seconds(0)).await?;
        t.create(Job::new("bad", "q").gpus(8).seconds(0).fails_with(1)).await?;
        t.wait_true("Job", "good", "Complete").await?;
        t.wait_true("Job", "bad", "Failed").await?;

        there.wait_gone("Job", "bad").await?;
        consistently(A_WHILE, "the success is kept", async || there.find("Job", "good").await, Option::is_some).await?;
        t.patch("QueuePolicy", &t.name("q"), json!({"spec": keep("2s")})).await?;
        wait_clean(t, t.worker(0)).await
    });
}

#[test]
fn pod_trouble_on_the_worker_is_relayed_as_an_event() {
    shared(standard(), async |t| {
        let worker = t.worker(1);
        t.nodes_on(worker, &[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("pull", "q").waiting("ImagePullBackOff")).await?;
        let crashing = Job::new("crash", "q").seconds(0).fails_with(3).pod_spec(json!({"restartPolicy": "OnFailure"}));
        t.create(crashing.with(json!({"spec": {"backoffLimit": 1000}}))).await?;

        let event = t.wait_event("pull", "ImagePullBackOff: ").await?;
        assert!(event.contains(worker.name()) && event.contains("example.com/trainer:1"), "{event}");
        t.wait_event("crash", "CrashLoopBackOff: ").await?;

        let pods = t.on(worker).list("Pod").await?;
        let stuck = pods.iter().map(name_of).find(|name| name.starts_with("pull")).unwrap();
        t.on(worker).patch("Pod", stuck, json!({"metadata": {"annotations": {WAITING_REASON: null}}})).await?;
        t.wait_running("pull", 1).await?;
        complete(t, "pull").await?;
        assert_eq!(t.events("pull").await?.len(), 2);
        Ok(())
    });
}

#[test]
fn a_cluster_selector_chooses_the_worker_and_can_be_corrected_in_place() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        for worker in [t.worker(1), t.worker(0)] {
            assert_eq!(start(t, only_on(worker, Job::new(worker.name(), "q"))).await?.cluster, worker.name());
        }
        let lost = Job::new("lost", "q").cluster_selector(&format!("{REGION_LABEL}=mars"));
        let reason = submit_pending(t, lost, "cluster-selector").await?;
        assert!(reason.starts_with("Never fits"), "{reason}");

        let selector = format!("{REGION_LABEL} notin ({})", t.worker(0).name());
        t.patch("Job", "lost", json!({"metadata": {"annotations": {"fleetq.dev/cluster-selector": selector}}})).await?;
        assert_eq!(t.wait_running("lost", 1).await?[0].cluster, t.worker(1).name());
        Ok(())
    });
}

#[test]
fn a_flavors_tolerations_open_its_tainted_nodes() {
    shared(standard(), async |t| {
        let taint = json!({"key": "example.com/reserved", "value": "yes", "effect": "NoSchedule"});
        t.node_on(t.worker(0), "tainted", json!({"spec": {"taints": [taint]}})).await?;
        t.queue(Queue::new("q", 8)).await?;
        submit_pending(t, Job::new("train", "q"), "example.com/reserved").await?;

        let toleration = json!({"key": "example.com/reserved", "operator": "Exists"});
        let open = json!({"nodeLabels": {POOL_LABEL: t.namespace()}, "tolerations": [toleration]});
        t.apply(kueue_object("ResourceFlavor", &t.name(POOL), open)).await?;
        let run = t.wait_running("train", 1).await?.remove(0);
        assert!(run.pod["spec"]["tolerations"].as_array().unwrap().contains(&toleration));
        let job = t.wait("Job", "train", |job| job["spec"]["suspend"] == false).await?;
        assert!(job["spec"]["template"]["spec"]["tolerations"].is_null(), "its owner could not apply it again");
        Ok(())
    });
}

#[test]
fn a_job_with_more_completions_than_parallelism_works_through_them_on_its_booking() {
    shared(standard(), async |t| {
        t.nodes(&[2]).await?;
        t.queue(Queue::new("q", 16)).await?;
        let rounds = json!({"spec": {"completions": 3}});
        t.create(Job::new("sweep", "q").pods(2).gpus(8).seconds(0.2).with(rounds)).await?;
        assert_eq!(t.wait_true("Job", "sweep", "Complete").await?["status"]["succeeded"], 3);
        assert_eq!(t.runs("sweep").len(), 3);
        assert!(t.peak_gpus() <= 16);
        Ok(())
    });
}
