//! Which objects are queued, and with which Workload.

use fleetq_crds::kueue::PREBUILT_WORKLOAD_KEY;
use fleetq_lab::{GPU, Job, Queue, Tenant, eventually, is_true, kueue_object};
use serde_json::{Value, json};

use super::samples::{self, QUEUE_LABEL};
use super::{wait_workload, workload};
use crate::harness::{exclusive, shared, standard};
use crate::whole::{bare_workload, complete, low_and_high, name_of, preempting, start, text};

async fn refusal(t: &Tenant<'_>, object: Value) -> String {
    format!("{:#}", t.create(object).await.expect_err("it is refused"))
}

#[test]
fn a_cron_job_a_deployment_and_a_default_queue_each_give_one_workload_for_each_job() {
    shared(standard(), async |t| {
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("q", 8).quota("cpu", "9")).await?;
        let mut nightly = Value::from(Job::new("nightly", "q"));
        nightly["spec"]["template"]["metadata"]["labels"] = json!({QUEUE_LABEL: "q"});
        let template = json!({"metadata": {"labels": {QUEUE_LABEL: "q"}}, "spec": nightly["spec"]});
        t.create(json!({"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {"schedule": "0 0 1 1 *", "jobTemplate": template}})).await?;
        t.manager().kubectl(&["-n", t.namespace(), "create", "job", "tonight", "--from=cronjob/nightly"]).await?;
        t.wait_running("tonight", 1).await?;

        let mut pod = samples::pod("server", "", 0);
        pod["spec"]["restartPolicy"] = json!("Always");
        let labels = json!({"batch.kubernetes.io/job-name": "server"});
        let template =
            json!({"metadata": {"labels": labels, "annotations": pod["metadata"]["annotations"]}, "spec": pod["spec"]});
        let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template});
        let why = refusal(t, samples::job("StatefulSet", "server", spec.clone())).await;
        assert!(why.contains("a StatefulSet is not supported") && why.contains("LeaderWorkerSet"), "{why}");
        let mut of_leader = samples::job("StatefulSet", "server", spec.clone());
        let leader = json!({"apiVersion": "v1", "kind": "Pod", "name": "leader", "uid": "1", "controller": true});
        let labels = json!({"leaderworkerset.sigs.k8s.io/name": "server"});
        json_patch::merge(
            &mut of_leader,
            &json!({"apiVersion": "apps/v1", "metadata": {"labels": labels, "ownerReferences": [leader]}}),
        );
        t.api("StatefulSet")?.dry_run_create::<Value>(&of_leader).await?;
        t.create(samples::job("Deployment", "server", spec)).await?;
        assert!(t.wait_running("server", 2).await?.iter().all(|run| run.cluster == t.worker(0).name()));
        t.wait("Deployment", "server", |deployment| deployment["status"]["readyReplicas"] == 2).await?;

        t.create(kueue_object("LocalQueue", "default", json!({"clusterQueue": t.name("q")}))).await?;
        assert_eq!(start(t, Job::unqueued("plain")).await?.cluster, t.worker(0).name());
        assert_eq!(t.get("Job", "plain").await?["metadata"]["labels"][QUEUE_LABEL], "default");
        assert_eq!(t.list("Workload").await?.len(), 4);
        t.delete("Deployment", "server").await?;
        t.wait_running("server", 0).await.map(drop)
    });
}

#[test]
fn on_the_manager_a_pod_runs_and_is_preempted_and_a_jobs_own_pods_are_not_queued_again() {
    shared(standard(), async |t| {
        t.nodes_on(t.manager(), &[1]).await?;
        t.queue(preempting(Queue::new("q", 8).quota("cpu", "1").local())).await?;
        let (_, high) = low_and_high(t).await?;
        t.create(samples::pod("single", "single", 0)).await?;
        assert_eq!(t.wait_running("single", 1).await?[0].cluster, t.manager().name());

        let labelled = json!({"spec": {"template": {"metadata": {"labels": {QUEUE_LABEL: "q"}}}}});
        start(t, Job::new("urgent", "q").resource("cpu", "1").priority(&high).with(labelled)).await?;
        assert!(t.running("single").is_empty());
        t.wait_gone("Pod", "single").await?;
        eventually("only the Job has a Workload", async || t.list("Workload").await, |all| all.len() == 1).await?;

        let mut member = samples::pod("group", "member", 0);
        member["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = json!("group");
        let why = refusal(t, member).await;
        assert!(why.contains("submit it to one that dispatches") && why.contains("pod-group-total-count"), "{why}");
        Ok(())
    });
}

#[test]
fn a_job_waits_for_its_prebuilt_workload_and_may_ask_for_no_more() {
    shared(standard(), async |t| {
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        let why = refusal(t, Job::unqueued("train").annotation(PREBUILT_WORKLOAD_KEY, "mine").into()).await;
        assert!(why.contains(QUEUE_LABEL) && why.contains("name that Workload's queue"), "{why}");
        t.create(Job::new("train", "q").gpus(2).annotation(PREBUILT_WORKLOAD_KEY, "mine")).await?;
        t.wait_event("train", "Its prebuilt Workload mine does not exist").await?;
        let asking = |gpus: u32| {
            let mut workload = bare_workload("mine", "q", &[(1, json!({GPU: gpus}))]);
            workload["spec"]["podSets"][0]["name"] = json!("main");
            workload
        };
        t.create(asking(1)).await?;
        t.wait_event("train", "has no pod set main of 1 pods with the job's requests").await?;
        t.patch("Workload", "mine", json!({"spec": asking(2)["spec"]})).await?;
        t.wait_running("train", 1).await?;
        complete(t, "train").await?;
        t.wait_true("Workload", "mine", "Finished").await?;
        assert_eq!((t.list("Workload").await?.len(), t.runs("train").len()), (1, 1));
        Ok(())
    });
}

#[test]
fn quantities_and_names_as_people_write_them_are_charged_alike_and_reach_the_worker() {
    shared(standard(), async |t| {
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("q", 8).quota("cpu", "9").quota("memory", "9Gi")).await?;
        let long = "x".repeat(63);
        let ways = [
            (json!({"name": long}), json!({"requests": {"cpu": 0.5, "memory": "1Gi"}})),
            (json!({"name": null, "generateName": "made-"}), json!({"limits": {"cpu": "500m", "memory": "1024Mi"}})),
            (json!({"name": "powers"}), json!({"requests": {"cpu": "5e-1", "memory": "1.073741824e9"}})),
        ];
        for (metadata, resources) in ways {
            let job = Job::new("", "q")
                .gpus(0)
                .container(json!({"resources": resources}))
                .with(json!({"metadata": metadata}));
            let mut pod = samples::pod("pod", "", 0);
            pod["spec"]["containers"][0]["resources"] = resources;
            json_patch::merge(&mut pod, &json!({"metadata": metadata}));
            for object in [Value::from(job), pod] {
                let made = t.create(object).await?;
                let is_its =
                    |workload: &&Value| workload["metadata"]["ownerReferences"][0]["uid"] == made["metadata"]["uid"];
                let usage = |all: &Vec<Value>| {
                    let workload = all.iter().find(is_its).filter(|workload| is_true(workload, "Admitted"))?;
                    Some(workload["status"]["admission"]["podSetAssignments"][0]["resourceUsage"].clone())
                };
                let all =
                    eventually("it is admitted", async || t.list("Workload").await, |all| usage(all).is_some()).await?;
                assert_eq!(usage(&all), Some(json!({"cpu": "500m", "memory": "1Gi"})));
                let copy = t.on(t.worker(0)).get(text(&made["kind"]), name_of(&made)).await?;
                let resources = |object: &Value| {
                    object["spec"].get("template").unwrap_or(object)["spec"]["containers"][0]["resources"].clone()
                };
                assert_eq!(resources(&copy), resources(&made));
            }
        }
        Ok(())
    });
}

#[test]
fn the_configuration_chooses_the_kinds_and_namespaces_and_holds_jobs_without_a_queue() {
    exclusive(standard(), async |t| {
        let integrations = json!({"frameworks": ["batch/job"], "labelKeysToCopy": ["team"], "externalFrameworks": ["Study.v1.example.com"]});
        let selector = json!({"matchLabels": {"queued": t.namespace()}});
        let settings = json!({"integrations": integrations, "manageJobsWithoutQueueName": true, "managedJobsNamespaceSelector": selector});
        t.manager().reconfigure(settings).await?;
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        assert_eq!(t.create(Job::new("outside", "q")).await?["spec"]["suspend"], false);
        t.delete("Job", "outside").await?;

        t.patch("Namespace", t.namespace(), json!({"metadata": {"labels": {"queued": t.namespace()}}})).await?;
        let (jobs, probe) = (t.api("Job")?, Value::from(Job::unqueued("probe")));
        let tried = async || Ok(jobs.dry_run_create::<Value>(&probe).await?);
        eventually("the namespace is selected", tried, |job| job["spec"]["suspend"] == true).await?;
        t.create(Job::unqueued("nameless").label("team", "vision")).await?;
        t.wait_event("nameless", "The job names no queue").await?;
        let resumed =
            t.patch("Job", "nameless", json!({"metadata": {"labels": null}, "spec": {"suspend": false}})).await?;
        assert_eq!(resumed["spec"]["suspend"], true);
        t.patch("Job", "nameless", json!({"metadata": {"labels": {QUEUE_LABEL: "q", "team": "vision"}}})).await?;
        t.wait_running("nameless", 1).await?;
        assert_eq!(workload(t, "nameless").await?["metadata"]["labels"]["team"], "vision");

        let pod = samples::pod("pod", "unlisted", 0).to_string().replacen('{', r#"{"apiVersion":"v1","#, 1);
        let create = ["-n", t.namespace(), "create", "--dry-run=server", "-f", "-"];
        let told = String::from_utf8(t.manager().kubectl_as(fleetq_lab::User::Admin, &create, &pod).await?.stderr)?;
        assert!(told.contains("this Pod runs unqueued") && told.contains("does not list pod"), "{told}");

        t.queue(Queue::new("here", 8).local()).await?;
        let mut owned = bare_workload("owned", "here", &[(1, json!({GPU: 1}))]);
        let study =
            json!({"apiVersion": "example.com/v1", "kind": "Study", "name": "mine", "uid": "1", "controller": true});
        owned["metadata"]["ownerReferences"] = json!([study]);
        t.create(owned).await?;
        t.wait_true("Workload", "owned", "Admitted").await?;
        wait_workload(t, "nameless", |workload| is_true(workload, "Admitted")).await.map(drop)
    });
}
