//! Assignments on hold, and what they may count on.

use fleetq_crds::fleet::Phase::{Accepted, Refused, Stopped};
use fleetq_crds::fleet::{AssignmentSpec, AssignmentStatus, Desired, NO_ROOM, STALE_BEAT};
use fleetq_crds::jobs::CONTEXT;
use serde_json::{Value, json};

use super::objects::{GPU, bound, edited, spec, stranger};
use super::rig::{Rig, is_create, is_dry_run, is_no_beat, is_report};
use crate::machine::{Action, Fault, Question};

/// `v` fills the node `n0`.
fn occupied() -> Rig {
    let mut rig = Rig::new(2);
    rig.assign("v", spec("v", &[("n0", 2)]));
    rig.pod(bound("v", "v0", "n0", "Running"));
    rig.pod(bound("v", "v1", "n0", "Running"));
    rig.pass(2_000);
    rig.log.clear();
    rig
}

fn hold(name: &str, node: &str, replaces: &[&str]) -> AssignmentSpec {
    let replaces = replaces.iter().map(|&name| name.to_owned()).collect();
    AssignmentSpec { desired: Desired::Hold, replaces, ..spec(name, &[(node, 2)]) }
}

fn is_held(rig: &Rig, name: &str) -> bool {
    *rig.status(name) == AssignmentStatus { phase: Some(Accepted), ..AssignmentStatus::default() }
}

fn stop_victim(rig: &mut Rig) {
    rig.desire("v", Desired::Stop);
    rig.remove_pod("v0");
    rig.remove_pod("v1");
}

#[test]
fn a_hold_counts_on_the_room_of_those_it_replaces_and_runs_once_they_have_gone() {
    let mut rig = occupied();
    rig.assign("alone", hold("alone", "n0", &["unknown"]));
    assert_eq!(rig.verdict("alone"), (Some(Refused), NO_ROOM));
    rig.assign("a", hold("a", "n0", &["v"]));
    assert!(is_held(&rig, "a"));
    stop_victim(&mut rig);
    assert_eq!(rig.count(is_create), 0);
    rig.desire("a", Desired::Run);
    assert!(rig.status("a").job_uid.is_some());
}

#[test]
fn a_hold_counts_on_what_is_stopping_but_not_on_foreign_pods() {
    let mut rig = occupied();
    rig.desire("v", Desired::Stop);
    rig.assign("a", hold("a", "n0", &[]));
    assert!(is_held(&rig, "a"));
    rig.pod(stranger("s", "n0", 1));
    rig.assign("b", hold("b", "n0", &["v"]));
    assert_eq!(rig.verdict("b"), (Some(Refused), NO_ROOM));
}

#[test]
fn a_hold_counts_on_the_resource_quota_of_those_it_replaces() {
    let gpus = format!("requests.{GPU}");
    for (key, all) in
        [(&*gpus, "8"), ("pods", "2"), ("count/pods", "2"), ("count/jobs.batch", "1"), ("limits.cpu", "4")]
    {
        let mut rig = occupied();
        rig.limit_range(&json!({"cpu": "2"}));
        // The new shim has made no dry run of the victim's pods.
        rig.restart();
        rig.quota(&json!({"hard": {key: all}}), &json!({key: all}));
        rig.holds = is_dry_run;
        rig.assign("a", hold("a", "n1", &["v"]));
        rig.assign("b", hold("b", "n1", &[]));
        rig.fail(Fault::Forbidden, "pods is forbidden: exceeded quota: q");
        rig.pass(2_000);
        assert!(is_held(&rig, "a"), "{key}");
        assert_eq!(rig.verdict("b"), (Some(Refused), "ExceedsResourceQuota"), "{key}");
    }
}

#[test]
fn a_hold_counts_on_the_quota_promised_to_pods_that_do_not_exist_yet() {
    let mut rig = Rig::new(2);
    rig.quota(&json!({"hard": {"pods": "2"}}), &json!({}));
    rig.assign("v", spec("v", &[("n0", 2)]));
    rig.assign("a", hold("a", "n1", &["v"]));
    assert!(is_held(&rig, "a"));
}

#[test]
fn after_a_hold_a_quota_gets_longer_to_forget_the_victims() {
    for (forgets, verdict) in [(true, (Some(Accepted), "")), (false, (Some(Refused), "ExceedsResourceQuota"))] {
        let mut rig = occupied();
        let hard = json!({"hard": {"count/jobs.batch": "1"}});
        rig.quota(&hard, &hard["hard"]);
        rig.assign("a", hold("a", "n0", &["v"]));
        stop_victim(&mut rig);
        rig.desire("a", Desired::Run);
        rig.pass(14_000);
        if forgets {
            rig.quota(&hard, &json!({}));
        }
        rig.pass(1_000);
        assert_eq!((rig.verdict("a"), rig.status("a").job_uid.is_some()), (verdict, forgets));
    }
}

#[test]
fn a_hold_takes_no_room_and_no_quota_from_others() {
    let mut rig = Rig::new(1);
    rig.quota(&json!({"hard": {"pods": "2"}}), &json!({}));
    rig.assign("a", hold("a", "n0", &[]));
    rig.assign("b", hold("b", "n0", &[]));
    rig.assign("c", spec("c", &[("n0", 2)]));
    assert!(is_held(&rig, "a") && is_held(&rig, "b") && rig.status("c").job_uid.is_some());
}

#[test]
fn a_hold_does_not_wait_for_its_earlier_attempt_until_it_is_to_run() {
    let mut rig = occupied();
    rig.desire("v", Desired::Stop);
    rig.assign("v2", AssignmentSpec { attempt: 1, ..hold("v", "n1", &[]) });
    assert!(is_held(&rig, "v2"));
    rig.desire("v2", Desired::Run);
    assert_eq!(rig.count(is_create), 0);
    stop_victim(&mut rig);
    rig.withdraw("v");
    rig.pass(1_000);
    assert!(rig.status("v2").job_uid.is_some());
}

#[test]
fn what_is_to_run_counts_on_nobody() {
    let mut rig = occupied();
    rig.assign("a", hold("a", "n0", &["v"]));
    rig.desire("v", Desired::Stop);
    rig.desire("a", Desired::Run);
    assert_eq!((rig.verdict("a"), rig.count(is_create)), ((Some(Refused), NO_ROOM), 0));
}

#[test]
fn the_manifest_and_the_placement_that_come_with_run_are_the_ones_checked_and_used() {
    let mut rig = occupied();
    let changed = |name, image| {
        let pod = json!({"containers": [{"name": "main", "image": image}]});
        edited(spec(name, &[("n1", 1)]), json!({"spec": {"template": {"spec": pod}}}))
    };
    for name in ["a", "b"] {
        rig.assign(name, hold(name, "n0", &["v"]));
    }
    rig.assign("a", changed("a", "new"));
    let job = &rig.jobs["a"]["spec"];
    assert_eq!((&job["parallelism"], &job["template"]["spec"]["containers"][0]["image"]), (&json!(1), &json!("new")));
    rig.holds = is_dry_run;
    rig.assign("b", changed("b", "banned"));
    rig.fail(Fault::Forbidden, "denied by policy");
    assert_eq!(rig.verdict("b"), (Some(Refused), "PodRejected"));
}

#[test]
fn a_hold_never_lapses_but_run_needs_a_fresh_beat() {
    let mut rig = Rig::new(2);
    rig.assign("a", hold("a", "n0", &[]));
    rig.pass(3_600_000);
    rig.restart();
    rig.assign("b", hold("b", "n1", &[]));
    assert!(is_held(&rig, "a") && is_held(&rig, "b"));
    rig.assign("a", AssignmentSpec { beat: rig.beat.beat, ..spec("a", &[("n0", 2)]) });
    rig.desire("b", Desired::Run);
    assert_eq!((rig.status("a").job_uid.is_some(), rig.verdict("b")), (true, (Some(Refused), STALE_BEAT)));
}

#[test]
fn a_stop_on_hold_is_final_at_once() {
    let mut rig = occupied();
    rig.assign("a", hold("a", "n0", &["v"]));
    rig.desire("a", Desired::Stop);
    assert_eq!((rig.verdict("a"), rig.count(is_create)), ((Some(Stopped), "StopRequested"), 0));
}

#[test]
fn a_hold_outlives_a_restart_without_a_call() {
    let mut rig = occupied();
    rig.assign("a", hold("a", "n0", &["v"]));
    rig.restart();
    rig.pass(10_000);
    assert_eq!((is_held(&rig, "a"), rig.count(is_no_beat)), (true, 0));
    stop_victim(&mut rig);
    rig.desire("a", Desired::Run);
    assert!(rig.status("a").job_uid.is_some());
}

#[test]
fn no_job_is_made_while_the_status_shows_a_hold_so_the_next_shim_can_make_it() {
    let mut rig = Rig::new(1);
    rig.assign("a", hold("a", "n0", &[]));
    rig.holds = is_report;
    rig.desire("a", Desired::Run);
    rig.pass(5_000);
    assert_eq!(rig.count(is_create), 0);
    rig.holds = |_| false;
    rig.restart();
    assert_eq!((rig.count(is_create), rig.status("a").job_uid.is_some()), (1, true));
}

/// The Job's Assignment on hold, for another kind with this spec.
fn hold_of(api_version: &str, kind: &str, set: &str, manifest: &Value) -> AssignmentSpec {
    let mut held = hold("a", "n1", &[]);
    (held.job.api_version, held.job.kind, held.pod_sets[0].name) = (api_version.into(), kind.into(), set.into());
    edited(edited(held, json!({"apiVersion": api_version, "kind": kind, "spec": null})), manifest.clone())
}

#[test]
fn a_hold_is_refused_if_the_runtime_here_differs() {
    let mut rig = occupied();
    rig.holds = |action| matches!(action, Action::Probe { question: Question::Runtime { .. }, .. });
    let pod = json!({"spec": {"containers": [{"name": "node"}]}});
    let runtime =
        json!({"template": {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": pod}}}]}}});
    let manifest = json!({"spec": {"runtimeRef": {"name": "torch"}}, CONTEXT: runtime});
    rig.assign("a", hold_of("trainer.kubeflow.org/v1alpha1", "TrainJob", "node", &manifest));
    rig.fail(Fault::Rejected, "ClusterTrainingRuntime torch does not exist here");
    assert_eq!(rig.verdict("a"), (Some(Refused), "JobRejected"));
}

#[test]
fn the_trial_pod_does_without_an_account_that_comes_with_the_job() {
    let mut rig = occupied();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"serviceAccountName": "own", "containers": [{"name": "main"}]}});
    let account = json!({"kind": "ServiceAccount", "metadata": {"name": "own"}});
    let manifest = json!({"spec": {"components": [{"template": account}, {"template": pod}]}});
    rig.assign("a", hold_of("workload.codeflare.dev/v1beta2", "AppWrapper", "a-0", &manifest));
    let tried = rig.log.iter().find_map(|(_, action)| match action {
        Action::Probe { pod, .. } => pod.as_ref(),
        _ => None,
    });
    assert_eq!(tried.unwrap()["spec"].get("serviceAccountName"), None);
}
