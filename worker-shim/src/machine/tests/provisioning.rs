//! Attempts whose nodes come from an autoscaler.

use fleetq_crds::fleet::{AssignmentSpec, Desired, Phase, Provisioning};
use serde_json::{Value, json};

use super::objects::{node, spec};
use super::rig::{Rig, is_create, is_dry_run};
use crate::machine::{Action, Fault, ProvisionCall};

const HELD: (Option<Phase>, &str) = (Some(Phase::Accepted), "");

fn request() -> Provisioning {
    Provisioning {
        class_name: "queued".into(),
        parameters: [("maxRunDurationSeconds".into(), "600".into())].into(),
        pod_sets: vec!["main".into()],
        selector_details: [("pool".into(), "PoolName".into())].into(),
        ..Provisioning::default()
    }
}

fn asking() -> AssignmentSpec {
    let placed = spec("a", &[("new", 2)]);
    AssignmentSpec { desired: Desired::Hold, pod_sets: Vec::new(), provisioning: Some(request()), ..placed }
}

fn filed() -> Rig {
    let mut rig = Rig::new(0);
    rig.assign("a", asking());
    rig
}

fn answer(rig: &mut Rig, conditions: &[&str], details: &Value) {
    let condition = |kind| json!({"type": kind, "status": "True", "reason": "Why", "message": "so it is"});
    let conditions: Value = conditions.iter().map(condition).collect();
    rig.requests.get_mut("a").unwrap()["status"] =
        json!({"conditions": conditions, "provisioningClassDetails": details});
    rig.pass(10_000);
}

fn is_filing(action: &Action) -> bool {
    matches!(action, Action::Provision { call: ProvisionCall::File { .. }, .. })
}

#[test]
fn a_request_is_filed_on_hold_and_consumed_by_the_pods_and_goes_with_the_attempt() {
    let mut rig = filed();
    let pod_sets = json!([{"count": 2, "podTemplateRef": {"name": "a-0"}}]);
    let parameters = json!({"maxRunDurationSeconds": "600"});
    let expected = json!({"provisioningClassName": "queued", "parameters": parameters, "podSets": pod_sets});
    assert_eq!(rig.requests["a"]["spec"], expected);
    answer(&mut rig, &["Accepted"], &Value::Null);
    assert_eq!((rig.verdict("a"), &rig.status("a").provisioned), (HELD, &None));

    rig.node(node("new"));
    answer(&mut rig, &["Accepted", "Provisioned"], &json!({"PoolName": "p7"}));
    let node_selector = rig.status("a").provisioned.clone().unwrap().node_selector;
    assert_eq!((rig.count(is_filing), rig.count(is_create)), (1, 0));

    let provisioning = Some(Provisioning { node_selector, ..request() });
    rig.assign("a", AssignmentSpec { provisioning, beat: rig.beat.beat, ..spec("a", &[("new", 2)]) });
    let template = &rig.jobs["a"]["spec"]["template"];
    let annotations = &template["metadata"]["annotations"];
    assert_eq!(annotations["autoscaling.x-k8s.io/consume-provisioning-request"], "a");
    assert_eq!(annotations["autoscaling.x-k8s.io/provisioning-class-name"], "queued");
    assert_eq!(template["spec"]["nodeSelector"], json!({"pool": "p7"}));

    answer(&mut rig, &["Provisioned", "BookingExpired"], &Value::Null);
    assert_eq!(rig.verdict("a"), HELD, "a booking that expires under a started job does not end it");
    rig.desire("a", Desired::Stop);
    assert_eq!((rig.verdict("a").0, rig.requests.len()), (Some(Phase::Stopped), 0));
}

#[test]
fn whatever_ends_a_request_refuses_the_attempt_with_the_autoscalers_words() {
    for (conditions, words) in [
        (&["Failed"][..], "ProvisioningRequest team/a ended as Failed (Why): so it is"),
        (&["Provisioned", "BookingExpired"], "ended as BookingExpired"),
        (&["Provisioned", "CapacityRevoked"], "ended as CapacityRevoked"),
        (&["Provisioned"], "has no label value under PoolName"),
    ] {
        let mut rig = filed();
        answer(&mut rig, conditions, &json!({"PoolName": "not a label"}));
        assert_eq!((rig.verdict("a"), rig.requests.len()), ((Some(Phase::Refused), "ProvisioningFailed"), 0));
        assert!(rig.status("a").message.as_ref().unwrap().contains(words), "{:?}", rig.status("a"));
    }
    let mut rig = filed();
    rig.requests.clear();
    rig.pass(1_000);
    assert_eq!(rig.status("a").message.as_deref(), Some("ProvisioningRequest team/a was deleted"));
}

#[test]
fn a_filing_without_an_answer_is_repeated_and_one_that_is_refused_is_no_failure_of_the_autoscaler() {
    for (fault, words) in [(Fault::NotFound, "install the autoscaler's CRD"), (Fault::Forbidden, "the shim's rights")] {
        let mut rig = Rig::new(0);
        rig.holds = is_filing;
        rig.assign("a", asking());
        rig.fail(Fault::Unknown, "timed out");
        rig.pass(1_000);
        assert_eq!((rig.verdict("a").0, rig.count(is_filing)), (None, 2));
        rig.fail(fault, "no");
        assert_eq!(rig.verdict("a"), (Some(Phase::Refused), "CannotProvision"));
        assert!(rig.status("a").message.as_ref().unwrap().contains(words));
    }
}

#[test]
fn no_nodes_are_asked_for_a_job_that_could_not_start() {
    let mut rig = Rig::new(0);
    rig.holds = is_dry_run;
    rig.assign("a", asking());
    rig.fail(Fault::Forbidden, "violates PodSecurity");
    assert_eq!((rig.verdict("a").1, rig.count(is_filing)), ("PodRejected", 0));
}

#[test]
fn a_stop_during_the_filing_withdraws_the_request_after_it() {
    let mut rig = Rig::new(0);
    rig.holds = is_filing;
    rig.assign("a", asking());
    rig.desire("a", Desired::Stop);
    rig.release();
    assert_eq!((rig.verdict("a").0, rig.requests.len()), (Some(Phase::Stopped), 0));
}

#[test]
fn a_new_shim_follows_the_same_request_and_takes_nothing_back_before_it_has_read_it() {
    let mut rig = filed();
    rig.restart();
    answer(&mut rig, &["Provisioned"], &json!({"PoolName": "p7"}));
    assert_eq!((rig.count(is_filing), rig.status("a").provisioned.is_some()), (0, true));
    rig.holds = |action| matches!(action, Action::Provision { .. });
    rig.restart();
    rig.fail(Fault::Unknown, "timed out");
    rig.pass(5_000);
    assert_eq!((rig.verdict("a"), rig.status("a").provisioned.is_some()), (HELD, true));
}

#[test]
fn a_long_wait_costs_a_read_every_ten_seconds() {
    let mut rig = filed();
    rig.pass(600_000);
    rig.log.clear();
    rig.pass(600_000);
    assert_eq!(rig.count(|action| matches!(action, Action::Provision { .. })), 60);
}
