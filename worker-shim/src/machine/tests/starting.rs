//! The checks, and that no job is created twice.

use std::sync::Arc;

use fleetq_crds::Amounts;
use fleetq_crds::fleet::Phase::{Accepted, Refused, Stopped, Succeeded};
use fleetq_crds::fleet::{AssignmentSpec, Desired, NO_ROOM, STALE_BEAT};

use serde_json::json;

use super::objects::{GPU, bound, edited, finished, gated, node, spec, stranger, with};
use super::rig::{Rig, is_create, is_dry_run, is_job_patch, is_no_beat, is_report};
use crate::machine::{Action, Answer, Fault, JobCall, Observation, Reply};
use crate::records::Footprint;

fn one(name: &str) -> AssignmentSpec {
    spec(name, &[("n0", 1)])
}

#[test]
fn a_plain_job_costs_a_create_and_two_reports() {
    let mut rig = Rig::new(1);
    rig.assign("warm", one("warm"));
    rig.log.clear();
    rig.assign("a", one("a"));
    assert_eq!((rig.status("a").phase, rig.status("a").job_uid.is_some()), (Some(Accepted), true));
    rig.patch_job("a", finished("Complete"));
    assert_eq!(rig.status("a").phase, Some(Succeeded));
    rig.withdraw("a");
    rig.pass(3_000);
    assert_eq!((rig.count(is_create), rig.count(is_report), rig.count(is_no_beat)), (1, 2, 3));
    assert!(rig.beat.ended.is_empty());
}

#[test]
fn room_is_what_foreign_pods_and_other_attempts_leave() {
    let mut rig = Rig::new(2);
    rig.pod(stranger("s", "n0", 1));
    rig.assign("a", one("a"));
    rig.assign("b", one("b"));
    assert_eq!(rig.verdict("b"), (Some(Refused), NO_ROOM));
    assert!(rig.status("b").message.as_ref().unwrap().contains("node n0 has 3 nvidia.com/gpu free, not 4"));
    rig.desire("a", Desired::Stop);
    rig.assign("c", one("c"));
    assert_eq!(rig.status("c").phase, Some(Accepted));
    rig.node(with(node("n1"), json!({"spec": {"unschedulable": true}})));
    rig.assign("d", spec("d", &[("n1", 1)]));
    assert_eq!(rig.verdict("d"), (Some(Refused), NO_ROOM));
}

#[test]
fn room_is_judged_by_the_pod_that_admission_makes() {
    let mut rig = Rig::new(1);
    rig.holds = is_dry_run;
    rig.assign("a", one("a"));
    rig.assign("b", one("b"));
    assert_eq!(rig.held.len(), 1, "one dry run serves both");
    let Action::Probe { question, .. } = rig.held.remove(0) else { unreachable!() };
    let footprint = Footprint { requests: Amounts::from([("cpu".into(), 40_000)]), ..Footprint::default() };
    rig.see(Observation::Reply(Reply::Probe { question, result: Ok(Answer::Admitted(Arc::new(footprint))) }));
    assert_eq!((rig.status("a").phase, rig.verdict("b")), (Some(Accepted), (Some(Refused), NO_ROOM)));
}

#[test]
fn absurd_placements_are_refused_without_overflow() {
    let mut rig = Rig::new(1);
    for (name, amount, reason) in [("huge", i64::MAX, NO_ROOM), ("negative", -8, "InvalidAssignment")] {
        let mut absurd = one(name);
        absurd.pod_sets[0].requests.insert("cpu".into(), amount);
        absurd.pod_sets[0].nodes[0].pods = u32::MAX;
        rig.assign(name, absurd);
        assert_eq!(rig.verdict(name), (Some(Refused), reason));
    }
}

#[test]
fn a_dry_run_is_kept_until_it_ages_or_the_namespace_changes_and_a_refusal_is_not_kept() {
    let mut rig = Rig::new(6);
    let start = |rig: &mut Rig, node: &str| {
        rig.assign(node, AssignmentSpec { attempt: rig.now, ..spec(node, &[(node, 1)]) });
        rig.pass(1);
        rig.count(is_dry_run)
    };
    assert_eq!([start(&mut rig, "n0"), start(&mut rig, "n1")], [1, 1]);
    rig.limit_range(&json!({}));
    assert_eq!(start(&mut rig, "n2"), 2);
    rig.pass(60_000);
    rig.holds = is_dry_run;
    assert_eq!(start(&mut rig, "n3"), 3);
    rig.fail(Fault::Forbidden, "violates PodSecurity");
    assert_eq!(rig.verdict("n3"), (Some(Refused), "PodRejected"));
    assert_eq!(start(&mut rig, "n4"), 4);
}

#[test]
fn a_check_that_keeps_failing_ends_in_a_refusal() {
    let mut rig = Rig::new(1);
    rig.holds = is_dry_run;
    rig.assign("a", one("a"));
    while !rig.held.is_empty() {
        assert_eq!(rig.status("a").phase, None);
        rig.fail(Fault::Unknown, "failed calling webhook");
        rig.pass(2_000);
    }
    assert_eq!(rig.verdict("a"), (Some(Refused), "CheckFailed"));
}

#[test]
fn a_secret_is_taken_on_trust_without_the_right_to_look() {
    let mut rig = Rig::new(1);
    rig.holds = |action| matches!(action, Action::Probe { pod: None, .. });
    let volumes = json!({"spec": {"template": {"spec": {"volumes": [{"secret": {"secretName": "key"}}]}}}});
    rig.assign("a", edited(one("a"), volumes));
    rig.fail(Fault::Forbidden, "cannot get secrets");
    assert_eq!(rig.status("a").phase, Some(Accepted));
}

#[test]
fn a_quota_counts_the_pods_of_accepted_jobs_until_they_exist() {
    let mut rig = Rig::new(3);
    let hard = json!({"hard": {format!("requests.{GPU}"): "8"}});
    rig.quota(&hard, &json!({}));
    rig.assign("a", one("a"));
    rig.assign("b", spec("b", &[("n1", 2)]));
    rig.pass(2_000);
    assert_eq!(rig.verdict("b"), (Some(Refused), "ExceedsResourceQuota"));
    rig.pod(gated("a", "p", None));
    rig.quota(&hard, &json!({format!("requests.{GPU}"): "4"}));
    rig.assign("c", spec("c", &[("n2", 1)]));
    assert_eq!(rig.status("c").phase, Some(Accepted));
}

#[test]
fn a_quota_gets_a_moment_to_forget_ended_pods() {
    let mut rig = Rig::new(1);
    rig.quota(&json!({"hard": {"pods": "1"}}), &json!({"pods": "1"}));
    rig.assign("a", one("a"));
    rig.pass(500);
    rig.quota(&json!({"hard": {"pods": "1"}}), &json!({"pods": "0"}));
    rig.pass(500);
    assert_eq!(rig.status("a").phase, Some(Accepted));
}

#[test]
fn a_quota_applies_only_in_its_scopes() {
    let class = |operator| json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": ["high"]}]});
    for (scope, applies) in [
        (json!({"scopes": ["Terminating"]}), false),
        (json!({"scopes": ["NotTerminating", "BestEffort"]}), true),
        (json!({"scopes": ["NotBestEffort"]}), false),
        (json!({"scopes": ["CrossNamespacePodAffinity"]}), false),
        (json!({"scopeSelector": class("In")}), true),
        (json!({"scopeSelector": class("NotIn")}), false),
    ] {
        let mut rig = Rig::new(1);
        rig.quota(&with(scope.clone(), json!({"hard": {"pods": "0"}})), &json!({}));
        rig.assign("a", edited(one("a"), json!({"spec": {"template": {"spec": {"priorityClassName": "high"}}}})));
        assert_eq!(rig.status("a").phase, Some(if applies { Refused } else { Accepted }), "{scope}");
    }
}

#[test]
fn a_dry_run_over_quota_is_judged_with_the_defaults_of_the_namespace() {
    for (hard, phase) in [("1500m", Refused), ("2", Accepted)] {
        let mut rig = Rig::new(1);
        rig.holds = is_dry_run;
        rig.limit_range(&json!({"cpu": "2"}));
        rig.quota(&json!({"hard": {"limits.cpu": hard}}), &json!({}));
        rig.assign("a", one("a"));
        rig.fail(Fault::Forbidden, "pods is forbidden: exceeded quota: q");
        assert_eq!(rig.status("a").phase, Some(phase));
    }
}

#[test]
fn a_beat_is_stale_after_the_timeout_or_from_before_the_start() {
    let mut rig = Rig::new(1);
    rig.assign("early", AssignmentSpec { beat: rig.now - 1, ..one("early") });
    rig.assign("ahead", AssignmentSpec { beat: rig.now + 5_000, ..one("ahead") });
    rig.pass(300_001);
    rig.assign("late", one("late"));
    assert_eq!(["early", "ahead", "late"].map(|name| rig.verdict(name)), [(Some(Refused), STALE_BEAT); 3]);
}

#[test]
fn a_restarted_shim_adopts_an_unreported_job_and_never_makes_it_again() {
    for (held_first, deleted) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut rig = Rig::new(1);
        if held_first {
            rig.assign("a", AssignmentSpec { desired: Desired::Hold, ..one("a") });
        }
        rig.holds = |action| matches!(action, Action::Report { status, .. } if status.job_uid.is_some());
        rig.assign("a", one("a"));
        if deleted {
            rig.jobs.remove("a").unwrap();
        }
        rig.holds = |_| false;
        rig.restart();
        assert_eq!(rig.verdict("a"), if deleted { (Some(Refused), STALE_BEAT) } else { (Some(Accepted), "") });
        assert_eq!((rig.count(is_create), rig.status("a").job_uid.is_none()), (0, deleted));
    }
}

/// Fails a create ambiguously, and returns it.
fn lose_the_reply(rig: &mut Rig, lands: bool) -> JobCall {
    (rig.holds, rig.job_watch_is_down) = (is_create, true);
    rig.assign("a", one("a"));
    let Action::Job { call, .. } = rig.held[0].clone() else { unreachable!() };
    if lands {
        rig.call_job("a", call.clone()).unwrap();
    }
    rig.fail(Fault::Unknown, "timeout");
    rig.pass(1_000);
    assert_eq!(rig.count(is_create), 1);
    call
}

#[test]
fn a_create_whose_reply_was_lost_is_found_by_a_read() {
    let mut rig = Rig::new(1);
    lose_the_reply(&mut rig, true);
    assert_eq!(rig.status("a").phase, Some(Accepted));
    rig.delete_job("a");
    rig.pass(5_000);
    assert_eq!((rig.verdict("a"), rig.count(is_create)), ((Some(Stopped), "JobDeleted"), 1));
}

#[test]
fn a_create_that_lands_after_the_refusal_never_runs() {
    let mut rig = Rig::new(1);
    let create = lose_the_reply(&mut rig, false);
    assert_eq!(rig.verdict("a"), (Some(Refused), "CreateFailed"));
    rig.job_watch_is_down = false;
    rig.call_job("a", create).unwrap();
    rig.pod(gated("a", "p", None));
    assert_eq!((rig.count(is_job_patch), rig.pins().len()), (1, 0));
}

#[test]
fn a_create_that_was_turned_away_unread_is_repeated() {
    let mut rig = Rig::new(1);
    rig.holds = is_create;
    rig.assign("a", one("a"));
    rig.fail(Fault::Deferred, "too many requests");
    rig.pass(100);
    rig.release();
    assert_eq!(rig.status("a").phase, Some(Accepted));
}

#[test]
fn a_deleted_assignment_that_comes_back_is_refused() {
    let mut rig = Rig::new(1);
    rig.assign("a", one("a"));
    rig.withdraw("a");
    rig.delete_job("a");
    rig.pass(200_000);
    rig.assign("a", one("a"));
    assert_eq!((rig.verdict("a"), rig.count(is_create)), ((Some(Refused), "Repeated"), 1));
}

#[test]
fn an_attempt_waits_for_the_job_and_the_pods_of_the_one_before() {
    let mut rig = Rig::new(1);
    rig.assign("a", one("a"));
    rig.pod(bound("a", "p", "n0", "Running"));
    rig.assign("a2", AssignmentSpec { attempt: 1, ..one("a") });
    rig.desire("a", Desired::Stop);
    rig.pass(5_000);
    assert_eq!(rig.status("a2").troubles[0].reason, "WaitingForEarlierAttempt");
    rig.remove_pod("p");
    assert_eq!((rig.status("a").phase, rig.status("a2").phase), (Some(Stopped), None));
    rig.withdraw("a");
    rig.pass(1_000);
    assert_eq!((rig.status("a2").phase, rig.status("a2").troubles.len()), (Some(Accepted), 0));
}

#[test]
fn another_managers_job_of_the_same_name_is_not_waited_for() {
    let mut rig = Rig::new(1);
    rig.assign("a", one("a"));
    rig.assign("b", AssignmentSpec { manager: "other".into(), attempt: 1, ..one("a") });
    assert_eq!(rig.verdict("b"), (Some(Refused), "NameTaken"));
}
