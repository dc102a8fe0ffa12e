use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::pods::{GroupChange, Groups, PodGroup};
use super::*;
use crate::fleet::ATTEMPT_ANNOTATION;
use crate::kueue::{GROUP_NAME_ANNOTATION, POD_GROUP_COUNT_ANNOTATION, POD_GROUP_KEY, REQUIRED_TOPOLOGY_ANNOTATION};
use crate::pod::{self, Defaults, PodNeeds};

fn kind(name: &str) -> &'static dyn JobKind {
    ALL.iter().copied().find(|kind| kind.profile().kind == name).unwrap()
}

fn template(cpu: &str) -> Value {
    json!({"spec": {"novel": 1, "containers": [{"name": "node", "image": "a", "resources": {"limits": {"cpu": cpu}}}]}})
}

/// The name, count and thousandths of a core of each pod set.
fn sets(kind: &dyn JobKind, job: &Value) -> Vec<(String, u32, i64)> {
    let cpu = |set: &JobPodSet| {
        PodNeeds::from_template(&set.template).unwrap().requests(&Defaults::default()).unwrap()["cpu"]
    };
    kind.pod_sets(job).unwrap().iter().map(|set| (set.name.clone(), set.count, cpu(set))).collect()
}

fn expect(all: &[(&str, u32, i64)]) -> Vec<(String, u32, i64)> {
    all.iter().map(|(name, count, cpu)| ((*name).to_owned(), *count, *cpu)).collect()
}

fn job_set() -> Value {
    let jobs = json!({"name": "Workers", "replicas": 3, "template": {"spec": {"parallelism": 4, "completions": 2, "template": template("1")}}});
    json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "spec": {"replicatedJobs": [jobs], "ttlSecondsAfterFinished": 1}})
}

fn ray_job() -> Value {
    let group =
        json!({"groupName": "tpus", "replicas": 9, "maxReplicas": 2, "numOfHosts": 4, "template": template("2")});
    json!({"spec": {"rayClusterSpec": {"headGroupSpec": {"template": template("1")}, "workerGroupSpecs": [group]}}})
}

fn train_job(policy: &Value, names: &[&str]) -> Value {
    let step = json!({"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}});
    let mut jobs: Vec<Value> =
        names.iter().map(|name| json!({"name": name, "template": {"spec": {"template": template("1")}}})).collect();
    jobs[0]["template"]["metadata"] = step;
    let trainer =
        json!({"numNodes": 4, "resourcesPerNode": {"limits": {"cpu": "3"}}, "env": [{"name": "MINE", "value": "1"}]});
    let runtime = json!({"mlPolicy": policy, "template": {"spec": {"replicatedJobs": jobs}}});
    json!({"spec": {"runtimeRef": {"name": "torch"}, "trainer": trainer}, CONTEXT: runtime})
}

fn servers(leader: Option<&Value>) -> Value {
    json!({"spec": {"replicas": 2, "leaderWorkerTemplate": {"size": 3, "leaderTemplate": leader, "workerTemplate": template("1")}}})
}

fn member(name: &str, created: u32, phase: &str, attempt: Option<&str>) -> Value {
    let annotations = json!({POD_GROUP_COUNT_ANNOTATION: "2", ATTEMPT_ANNOTATION: attempt});
    let metadata = json!({
        "name": name, "namespace": "team", "uid": name, "resourceVersion": created.to_string(),
        "creationTimestamp": format!("2027-01-01T00:00:0{created}Z"), "labels": {POD_GROUP_KEY: "g"}, "annotations": annotations,
    });
    let mut pod = json!({"metadata": metadata, "spec": template("1")["spec"], "status": {"phase": phase}});
    pod::set_admission_gate(&mut pod, true);
    pod
}

fn samples() -> Vec<(&'static dyn JobKind, Value)> {
    let replicas = json!({"worker": {"replicas": 2, "template": template("2")}, "Master": {"template": template("1")}});
    vec![
        (kind("JobSet"), job_set()),
        (kind("PyTorchJob"), json!({"spec": {"pytorchReplicaSpecs": replicas}})),
        (kind("RayJob"), ray_job()),
        (kind("TrainJob"), train_job(&json!({"torch": {}}), &["node"])),
        (kind("AppWrapper"), json!({"metadata": {"name": "a.b"}, "spec": {"components": [{"template": job_set()}]}})),
        (kind("LeaderWorkerSet"), servers(Some(&template("2")))),
        (kind("Pod"), member("a", 1, "Pending", None)),
        (kind("PodGroup"), Groups::of([member("a", 1, "Pending", None), member("b", 2, "Pending", None)]).remove(0)),
    ]
}

#[test]
fn each_kind_has_the_pods_that_its_operator_makes() {
    let expected: [&[_]; 8] = [
        &[("workers", 6, 1000)],
        &[("master", 1, 1000), ("worker", 2, 2000)],
        &[("head", 1, 1000), ("tpus", 8, 2000), ("submitter", 1, 500)],
        &[("node", 4, 3000)],
        &[("a-b-0", 6, 1000)],
        &[("leader", 2, 2000), ("worker", 4, 1000)],
        &[("main", 1, 1000)],
        &[("main", 2, 1000)],
    ];
    for ((kind, job), expected) in samples().into_iter().zip(expected) {
        assert_eq!(sets(kind, &job), expect(expected), "{kind:?}");
    }
    let mut with_sidecar = ray_job();
    with_sidecar["spec"]["submissionMode"] = json!("SidecarMode");
    assert_eq!(sets(kind("RayJob"), &with_sidecar), expect(&[("head", 1, 1500), ("tpus", 8, 2000)]));
    let mut with_history = ray_job();
    with_history["spec"]["rayClusterSpec"]["historyServerOptions"] = json!({"collectorOptions": {}});
    assert_eq!(
        sets(kind("RayJob"), &with_history),
        expect(&[("head", 1, 1050), ("tpus", 8, 2050), ("submitter", 1, 500)])
    );
    let uncounted = json!({"spec": {"mpiReplicaSpecs": {"Launcher": {"template": template("1")}, "Worker": {"template": template("2")}}}});
    assert_eq!(sets(kind("MPIJob"), &uncounted), expect(&[("launcher", 1, 1000), ("worker", 0, 2000)]));
    for (is_node, expected) in
        [(true, [("launcher", 1, 3000), ("node", 3, 3000)]), (false, [("launcher", 1, 3000), ("node", 4, 1000)])]
    {
        let mpi = train_job(&json!({"mpi": {"runLauncherAsNode": is_node}}), &["launcher", "node"]);
        assert_eq!(sets(kind("TrainJob"), &mpi), expect(&expected));
    }
}

#[test]
fn a_copy_is_released_keeps_unknown_fields_and_is_its_own_copy() {
    for (kind, mut job) in samples() {
        kind.set_suspended(&mut job, true);
        kind.set_managed_by(&mut job, "kueue.x-k8s.io/multikueue");
        let copy = kind.copy_for_worker(&job);
        assert!(kind.is_suspended(&job) && !kind.is_suspended(&copy) && kind.managed_by(&copy).is_none(), "{kind:?}");
        assert_eq!((sets(kind, &copy), &kind.copy_for_worker(&copy)), (sets(kind, &job), &copy), "{kind:?}");
        assert_eq!(kind.pod_sets(&copy).unwrap()[0].template["spec"]["novel"], 1);
        assert!(copy["spec"]["ttlSecondsAfterFinished"].is_null());
    }
}

#[test]
fn an_admission_on_the_manager_is_taken_back_whole() {
    for (kind, mut job) in samples().into_iter().filter(|(kind, _)| kind.profile().form == Form::Suspendable) {
        let (stored, before) = (job.clone(), kind.pod_sets(&job).unwrap());
        kind.edit_templates(&mut job, &mut |_, template| template["spec"]["nodeSelector"] = json!({"gpu": "h100"}));
        kind.settle_edits(&stored, &mut job);
        assert!(job.to_string().contains("h100"), "{kind:?}");
        kind.restore_templates(&mut job, &before.iter().map(|set| (set.name.as_str(), &set.template)).collect());
        assert!(!job.to_string().contains("h100"), "{kind:?}");
        assert_eq!(kind.pod_sets(&job).unwrap(), before);
    }
}

#[test]
fn only_a_result_ends_the_managers_job_and_it_does_without_any_status() {
    for (kind, job) in samples().into_iter().filter(|(kind, _)| kind.profile().form != Form::Gated) {
        for outcome in [Outcome::Succeeded, Outcome::Failed] {
            let mut ended = job.clone();
            let result = Mirror::Result { remote: &json!({}), outcome, message: "exit code 3" };
            ended["status"] = kind.mirrored_status(&job, result, Timestamp::UNIX_EPOCH).unwrap();
            let finish = kind.finish(&ended).unwrap();
            assert_eq!(
                (finish.outcome, finish.message == "exit code 3"),
                (outcome, outcome == Outcome::Failed),
                "{kind:?}"
            );
            for later in [Mirror::Idle, Mirror::Progress(&json!({}))] {
                assert_eq!(kind.mirrored_status(&ended, later, Timestamp::MAX), None, "{kind:?}");
            }
            assert_eq!(
                kind.mirrored_status(&job, Mirror::Progress(&ended["status"]), Timestamp::MAX),
                None,
                "{kind:?}"
            );
        }
    }
}

#[test]
fn no_adapter_panics_whatever_stands_in_any_place() {
    fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
        found.push(at.to_owned());
        let fields = value.as_object().into_iter().flatten().map(|(key, value)| (key.replace('/', "~1"), value));
        let items = value.as_array().into_iter().flatten().enumerate().map(|(index, value)| (index.to_string(), value));
        for (step, inner) in fields.chain(items) {
            pointers(inner, &format!("{at}/{step}"), found);
        }
    }
    for (kind, sample) in samples() {
        let mut places = Vec::new();
        pointers(&sample, "", &mut places);
        for (place, odd) in places
            .iter()
            .flat_map(|place| [json!(null), json!("x"), json!(-1), json!(u64::MAX), json!([7])].map(|odd| (place, odd)))
        {
            let mut job = sample.clone();
            *job.pointer_mut(place).unwrap() = odd.clone();
            assert_ne!(kind.pod_sets(&job), Ok(Vec::new()), "{kind:?} would be charged nothing with {odd} at {place}");
            option_faults(kind, &job);
            kind.seal(&mut kind.copy_for_worker(&job));
            kind.mirrored_status(
                &job,
                Mirror::Result { remote: &odd, outcome: Outcome::Failed, message: "" },
                Timestamp::MAX,
            );
            _ = (kind.reclaimable_pods(&job), kind.pods_ready(&job), kind.reported_status(&job));
            kind.set_suspended(&mut job, true);
            kind.restore_templates(&mut job, &BTreeMap::new());
        }
    }
}

#[test]
fn ranks_run_through_the_groups() {
    let rank = |kind: &dyn JobKind, job: &Value, labels: Value| {
        let set = kind.pod_sets(job).unwrap().pop().unwrap();
        set.ranks.of(set.count, &serde_json::from_value(labels).unwrap())
    };
    let of_job = json!({"jobset.sigs.k8s.io/job-index": "2", "batch.kubernetes.io/job-completion-index": "1"});
    assert_eq!(rank(kind("JobSet"), &job_set(), of_job), Some(5));
    let of_server =
        json!({"leaderworkerset.sigs.k8s.io/group-index": "1", "leaderworkerset.sigs.k8s.io/worker-index": "1"});
    assert_eq!(rank(kind("LeaderWorkerSet"), &servers(Some(&template("1"))), of_server.clone()), Some(2));
    assert_eq!(rank(kind("LeaderWorkerSet"), &servers(None), of_server), Some(4));
    let mpi = json!({"spec": {"runLauncherAsWorker": true, "mpiReplicaSpecs": {"Worker": {"replicas": 2, "template": template("1")}}}});
    assert_eq!(rank(kind("MPIJob"), &mpi, json!({"training.kubeflow.org/replica-index": "1"})), Some(0));
}

#[test]
fn a_job_set_gives_back_finished_jobs_unless_it_may_restart() {
    let mut job = job_set();
    job["spec"]["replicatedJobs"][0]["name"] = json!("workers");
    job["status"] = json!({"replicatedJobsStatus": [{"name": "workers", "succeeded": 2}]});
    assert_eq!(kind("JobSet").reclaimable_pods(&job), [("workers".to_owned(), 4)].into());
    job["spec"]["failurePolicy"] = json!({"maxRestarts": 1});
    assert!(kind("JobSet").reclaimable_pods(&job).is_empty());
}

#[test]
fn a_train_jobs_variables_go_where_its_operator_takes_them() {
    let mut job = train_job(&json!({}), &["node"]);
    kind("TrainJob").edit_templates(&mut job, &mut |_, template| pod::set_variable(template, "OURS", "2"));
    kind("TrainJob").seal(&mut job);
    assert_eq!(job["spec"]["trainer"]["env"], json!([{"name": "MINE", "value": "1"}, {"name": "OURS", "value": "2"}]));
    assert!(!job["spec"]["runtimePatches"].to_string().contains("OURS"));
    let mut fetching = train_job(&json!({}), &["node", "fetch"]);
    let step = &mut fetching[CONTEXT]["template"]["spec"]["replicatedJobs"][1]["template"]["spec"]["template"];
    step["spec"]["containers"][0]["name"] = json!("model-initializer");
    kind("TrainJob").edit_templates(&mut fetching, &mut |_, template| pod::set_variable(template, "OURS", "2"));
    kind("TrainJob").seal(&mut fetching);
    assert_eq!(fetching["spec"].get("initializer"), None);
    set_context(&mut job, None);
    assert!(
        kind("TrainJob")
            .pod_sets(&job)
            .unwrap_err()
            .problem
            .contains("ClusterTrainingRuntime \"torch\" does not exist")
    );
}

#[test]
fn each_replica_of_a_grouped_leader_and_its_workers_is_one_slice() {
    let grouped = json!({"annotations": {GROUP_NAME_ANNOTATION: "g", REQUIRED_TOPOLOGY_ANNOTATION: "rack"}});
    let mut job = servers(Some(&template("3")));
    for template in ["leaderTemplate", "workerTemplate"] {
        job["spec"]["leaderWorkerTemplate"][template]["metadata"] = grouped.clone();
    }
    let kind = kind("LeaderWorkerSet");
    assert_eq!((sets(kind, &job), option_faults(kind, &job)), (expect(&[("main", 6, 3000)]), vec![]));
    let request = topology_request(&kind.pod_sets(&job).unwrap()[0]).unwrap().unwrap();
    assert_eq!((request.slices().collect::<Vec<_>>(), &request.required), (vec![("rack", 3)], &None));
}

#[test]
fn an_own_kind_has_a_template_for_each_pod_set_of_its_workload() {
    let kind = register_external("Study.v1.example.com").unwrap();
    assert_eq!((kind.resource().plural.as_str(), find("example.com/v1", "Study").is_some()), ("studies", true));
    let mut other = template("2");
    other["spec"]["containers"][0]["image"] = json!("b");
    let context =
        json!([{"name": "z", "count": 3, "template": other}, {"name": "y", "count": 1, "template": template("1")}]);
    let mut job = json!({"spec": {"a/b": template("1"), "stages": [{"pod": other}]}, CONTEXT: context});
    assert_eq!(sets(kind, &job), expect(&[("z", 3, 2000), ("y", 1, 1000)]));
    job["spec"]["extra"] = template("9");
    assert!(kind.pod_sets(&job).unwrap_err().problem.contains("has no pod set for this"));
    assert!(register_external("example.com/Study").unwrap_err().contains("Kind.version.group"));
}

#[test]
fn a_group_exists_while_it_is_whole_and_its_name_can_be_used_again() {
    let told = |changes: Vec<GroupChange>| -> Vec<String> {
        let members = |group: &Value| group["status"]["pods"].as_object().unwrap().keys().cloned().collect();
        changes
            .iter()
            .map(|change| if let GroupChange::Applied(group) = change { members(group) } else { "gone".to_owned() })
            .collect()
    };
    let mut groups = Groups::default();
    assert!(groups.insert(member("a", 1, "Pending", None)).is_empty());
    assert_eq!(told(groups.insert(member("b", 2, "Pending", None))), ["ab"]);
    assert_eq!(told(groups.insert(member("c", 3, "Pending", None))), ["ab"]);
    assert_eq!(told(groups.insert(member("b", 2, "Running", Some("7")))), ["ab"]);
    assert_eq!(told(groups.insert(member("a", 1, "Succeeded", Some("7")))), ["ab"]);
    assert_eq!(told(groups.insert(member("b", 2, "Succeeded", Some("7")))), ["ab"]);
    assert_eq!(told(groups.insert(member("d", 4, "Pending", None))), ["gone", "cd"]);
    assert_eq!(told(groups.remove("a")), ["cd"]);
    assert_eq!(told(groups.remove("c")), ["gone"]);
}

#[test]
fn no_pod_hides_behind_a_smaller_one_of_its_role() {
    let mut large = member("b", 2, "Pending", None);
    large["spec"] = template("9")["spec"].take();
    assert_ne!(PodGroup::role_of(&large), PodGroup::role_of(&member("a", 1, "Pending", None)));
    let group = Groups::of([member("a", 1, "Pending", None), large]).remove(0);
    assert!(PodGroup.pod_sets(&group).unwrap_err().problem.contains("pod \"b\" has the same role and other requests"));
}

#[test]
fn pods_of_one_role_need_the_same_nodes() {
    let mut picky = member("b", 2, "Pending", None);
    picky["spec"]["nodeSelector"] = json!({"gpu": "h100"});
    let group = Groups::of([member("a", 1, "Pending", None), picky]).remove(0);
    assert!(PodGroup.faults(&group)[0].problem.contains("pod \"b\" needs other nodes"));
}

#[test]
fn every_pod_template_in_a_wrapper_is_charged_or_the_wrapper_is_refused() {
    let (kind, cluster) = (kind("AppWrapper"), ray_job()["spec"]["rayClusterSpec"].take());
    let wrapping = |object: Value| json!({"spec": {"components": [{"template": job_set()}, {"template": object}]}});
    let inferred = wrapping(json!({"kind": "RayCluster", "spec": cluster}));
    assert_eq!(sets(kind, &inferred), expect(&[("pods-0", 6, 1000), ("pods-1", 1, 1000), ("pods-2", 8, 2000)]));

    let mut job = wrapping(json!({"kind": "Study", "spec": {"first": template("1"), "second": template("2")}}));
    for (listed, field) in [("first", "spec.first"), ("second", "spec.second")] {
        assert_eq!(kind.pod_sets(&job).unwrap_err().field, format!("spec.components[1].template.{field}"));
        let component = &mut job["spec"]["components"][1];
        let mut declared = component["podSets"].as_array().cloned().unwrap_or_default();
        declared.push(json!({"path": format!("template.spec.{listed}")}));
        component["podSets"] = declared.into();
    }
    assert_eq!(sets(kind, &job).len(), 3);
    job["metadata"] = json!({"labels": {"workload.codeflare.dev/user": "someone", "team": "a"}});
    assert_eq!(kind.copy_for_worker(&job)["metadata"]["labels"], json!({"team": "a"}));
}

#[test]
fn a_job_in_stages_is_ready_when_the_stage_that_runs_is() {
    let after = |name, earlier, status| json!({"name": name, "dependsOn": [{"name": earlier, "status": status}]});
    let stages = json!([{"name": "fetch"}, after("train", "fetch", "Complete"), after("watch", "train", "Ready")]);
    let (ready, starting, done) = (json!({"active": 1, "ready": 1}), json!({"active": 1}), json!({"succeeded": 1}));
    let none = json!({});
    for (statuses, is_ready) in [
        ([&starting, &none, &none], false),
        ([&ready, &none, &none], true),
        ([&done, &none, &none], false),
        ([&done, &ready, &starting], false),
        ([&done, &ready, &ready], true),
    ] {
        let mut statuses = statuses.map(Value::clone);
        for (status, name) in statuses.iter_mut().zip(["fetch", "train", "watch"]) {
            status["name"] = json!(name);
        }
        let job = json!({"spec": {"replicatedJobs": stages}, "status": {"replicatedJobsStatus": statuses, "jobsStatus": statuses}});
        assert_eq!([kind("JobSet"), kind("TrainJob")].map(|kind| kind.pods_ready(&job)), [is_ready; 2], "{job}");
    }
}

#[test]
fn what_an_operator_would_do_against_the_queue_is_refused() {
    let fields = |name, mut job: Value, is_dispatched| -> Vec<String> {
        if is_dispatched {
            kind(name).set_managed_by(&mut job, "kueue.x-k8s.io/multikueue");
        }
        kind(name).faults(&job).into_iter().map(|fault| fault.field).collect()
    };
    let (mut set, mut servers, mut ray) = (job_set(), servers(None), ray_job());
    let key = "alpha.jobset.sigs.k8s.io/exclusive-topology";
    set["spec"]["replicatedJobs"][0]["template"]["metadata"] = json!({"annotations": {key: "rack"}});
    assert_eq!(
        fields("JobSet", set.clone(), true),
        [format!("spec.replicatedJobs[0].template.metadata.annotations[{key}]")]
    );
    assert!(fields("JobSet", set, false).is_empty());
    let key = "leaderworkerset.sigs.k8s.io/exclusive-topology";
    servers["metadata"] = json!({"annotations": {key: "rack"}});
    assert_eq!(fields("LeaderWorkerSet", servers, true), [format!("metadata.annotations[{key}]")]);
    (ray["spec"]["shutdownAfterJobFinishes"], ray["spec"]["submissionMode"]) = (json!(true), json!("InteractiveMode"));
    assert_eq!(fields("RayJob", ray, false), ["spec.submissionMode"]);
}

#[test]
fn a_quantity_that_is_written_as_a_fraction_is_text_in_the_pod_set() {
    let container = json!({"name": "main", "resources": {"requests": {"cpu": 0.5, "memory": 1024}}});
    let job = json!({"spec": {"xgbReplicaSpecs": {"Master": {"template": {"spec": {"containers": [container]}}}}}});
    let template = kubeflow::XGBOOST.pod_sets(&job).unwrap().remove(0).template;
    assert_eq!(template["spec"]["containers"][0]["resources"]["requests"], json!({"cpu": "0.5", "memory": 1024}));
}
