//! Permissions: what extends one, what follows its lapse, and that nothing revives it.

use fleetq_crds::fleet::Phase::{Accepted, Failed, Fenced, Refused, Running, Succeeded};
use fleetq_crds::fleet::{AssignmentSpec, Desired, Echo, Failover, STALE_BEAT};
use serde_json::json;

use super::objects::{bound, deleting, finished, gated, spec};
use super::rig::{Rig, START, is_create, is_dry_run, is_job_patch, is_no_beat, is_pod_deletion, is_report};
use crate::driver::Lanes;
use crate::machine::{Action, Fault, Millis, Observation, PodCall};

const TIMEOUT: Millis = 10_000;

fn manager() -> Echo {
    Echo { manager: "m".into(), cluster: "w".into(), timeout_seconds: TIMEOUT / 1000 }
}

fn fenced(name: &str) -> AssignmentSpec {
    let Echo { manager, cluster, timeout_seconds } = manager();
    AssignmentSpec { manager, cluster, timeout_seconds, failover: Failover::Fenced, ..spec(name, &[("n0", 2)]) }
}

/// Its permission runs from [`START`], and half of it is left.
fn running() -> Rig {
    let mut rig = Rig::new(1);
    rig.assign("a", fenced("a"));
    rig.pod(bound("a", "p", "n0", "Running"));
    rig.pass(TIMEOUT / 2);
    rig
}

fn is_stopped(rig: &Rig) -> bool {
    rig.jobs["a"]["spec"]["suspend"] == true
}

#[track_caller]
fn assert_lapses_at(rig: &mut Rig, time: Millis) {
    rig.pass(time - 1 - rig.now);
    assert!(!is_stopped(rig), "it lapsed early");
    rig.pass(1);
    assert!(is_stopped(rig), "it did not lapse");
}

fn beat_gaps(rig: &mut Rig) -> Vec<Millis> {
    rig.log.clear();
    rig.pass(4_000);
    let times: Vec<_> = rig.log.iter().filter(|(_, action)| !is_no_beat(action)).map(|(at, _)| *at).collect();
    let mut gaps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.dedup();
    gaps
}

#[test]
fn at_the_lapse_the_job_stops_and_no_further_pod_is_let_go() {
    let mut rig = running();
    assert_lapses_at(&mut rig, START + TIMEOUT);
    rig.pod(gated("a", "late", None));
    rig.pass(60_000);
    assert_eq!((rig.status("a").phase, rig.pins().len(), rig.count(is_pod_deletion)), (Some(Running), 0, 2));
    rig.remove_pod("p");
    rig.remove_pod("late");
    assert_eq!(rig.verdict("a"), (Some(Fenced), "PermissionLapsed"));
    assert!(
        rig.status("a").message.as_ref().unwrap().contains("not heard the manager for 10 s and stopped Job team/a")
    );
}

#[test]
fn the_other_modes_never_lapse() {
    for failover in [Failover::Requeue, Failover::Never] {
        let mut rig = Rig::new(1);
        rig.assign("a", AssignmentSpec { failover, ..fenced("a") });
        rig.pass(100 * TIMEOUT);
        rig.restart();
        assert!(!is_stopped(&rig));
    }
}

#[test]
fn a_permission_runs_from_the_issue_of_the_highest_beat_however_late_its_echo_comes() {
    let mut rig = running();
    let beat = rig.beat.beat;
    rig.pass(4_000);
    rig.echo(beat, manager());
    rig.echo(beat - 2_000, manager());
    assert_lapses_at(&mut rig, beat + TIMEOUT);
}

#[test]
fn a_new_spec_extends_it_by_its_beat_but_changes_neither_mode_nor_timeout() {
    let mut rig = running();
    let beat = rig.beat.beat;
    rig.assign("a", AssignmentSpec { beat, timeout_seconds: 300, failover: Failover::Requeue, ..fenced("a") });
    assert_lapses_at(&mut rig, beat + TIMEOUT);
}

#[test]
fn an_echo_that_came_before_the_assignment_counts() {
    let mut rig = Rig::new(1);
    rig.pass(5_000);
    rig.echo(START + 5_000, manager());
    rig.echo(START + 1_000, manager());
    rig.assign("a", fenced("a"));
    assert_lapses_at(&mut rig, START + 5_000 + TIMEOUT);
}

#[test]
fn the_echo_of_another_manager_or_name_or_of_a_future_beat_counts_for_nothing() {
    for restarts in [false, true] {
        let mut rig = running();
        rig.echo(rig.beat.beat, Echo { manager: "other".into(), ..manager() });
        rig.echo(rig.beat.beat, Echo { cluster: "other".into(), ..manager() });
        rig.echo(i64::MAX, manager());
        rig.echo(rig.now + 100, manager());
        rig.pass(50);
        if restarts {
            rig.restart();
        }
        assert_lapses_at(&mut rig, START + TIMEOUT);
    }
}

#[test]
fn an_assignment_with_a_stale_or_a_future_beat_starts_nothing() {
    let mut rig = Rig::new(1);
    rig.pass(TIMEOUT + 1);
    rig.assign("stale", fenced("stale"));
    rig.assign("future", AssignmentSpec { beat: i64::MAX, ..fenced("future") });
    assert_eq!([rig.verdict("stale"), rig.verdict("future")], [(Some(Refused), STALE_BEAT); 2]);
    assert_eq!(rig.count(is_create), 0);
}

#[test]
fn a_flood_of_echoes_is_forgotten_and_costs_no_permission() {
    let mut rig = running();
    rig.echo(START + 1_000, Echo { timeout_seconds: 1, ..manager() });
    for n in 0..300 {
        rig.echo(rig.beat.beat, Echo { manager: n.to_string(), ..manager() });
    }
    assert_eq!(beat_gaps(&mut rig), [2_000]);
    assert_lapses_at(&mut rig, START + 1_000 + TIMEOUT);
}

#[test]
fn after_a_pause_a_fresh_beat_that_is_handled_before_the_timer_revives_nothing() {
    for in_spec in [false, true] {
        let mut rig = running();
        let beat = rig.beat.beat;
        rig.now = START + TIMEOUT;
        if in_spec {
            rig.assign("a", AssignmentSpec { beat, ..fenced("a") });
        } else {
            rig.echo(beat, manager());
        }
        assert!(is_stopped(&rig));
    }
}

#[test]
fn a_lapse_during_the_checks_creates_nothing() {
    let mut rig = Rig::new(1);
    rig.holds = is_dry_run;
    rig.assign("a", fenced("a"));
    rig.pass(TIMEOUT);
    rig.release();
    assert_eq!((rig.status("a").phase, rig.count(is_create)), (Some(Fenced), 0));
}

#[test]
fn a_hold_does_not_lapse_and_its_permission_begins_with_its_release() {
    let mut rig = Rig::new(1);
    rig.assign("a", AssignmentSpec { desired: Desired::Hold, ..fenced("a") });
    rig.pass(10 * TIMEOUT);
    rig.restart();
    assert_eq!(rig.status("a").phase, Some(Accepted));
    let beat = rig.beat.beat;
    rig.assign("a", AssignmentSpec { beat, ..fenced("a") });
    assert_lapses_at(&mut rig, beat + TIMEOUT);
}

#[test]
fn a_success_counts_unless_the_fence_caused_it() {
    let mut rig = running();
    rig.pass(TIMEOUT / 2 - 100);
    rig.pod(bound("a", "p", "n0", "Succeeded"));
    rig.pass(1_000);
    rig.patch_job("a", finished("Complete"));
    assert_eq!(rig.status("a").phase, Some(Succeeded));

    // Here the job cannot even be suspended, so nothing on it tells that it was stopped.
    for (condition, restarts) in [("Complete", false), ("Complete", true), ("Failed", false), ("Failed", true)] {
        let mut rig = running();
        rig.holds = |action| is_job_patch(action) || is_report(action);
        rig.pass(TIMEOUT / 2);
        rig.fail(Fault::Forbidden, "denied by policy");
        rig.patch_job("a", finished(condition));
        rig.pod(deleting(bound("a", "p", "n0", "Succeeded")));
        if restarts {
            rig.restart();
        }
        rig.release();
        rig.pass(3_000);
        assert_eq!(rig.status("a").phase, Some(Fenced), "{condition}, {restarts}");
    }
}

#[test]
fn pods_do_not_wait_long_for_a_suspension_that_hangs() {
    let mut rig = running();
    rig.holds = is_job_patch;
    rig.pass(TIMEOUT / 2 + 1_999);
    assert_eq!(rig.count(is_pod_deletion), 0);
    rig.pass(1);
    assert_eq!(rig.count(is_pod_deletion), 1);
}

#[test]
fn a_restarted_shim_keeps_the_deadline_of_the_stored_echo() {
    let mut rig = running();
    let beat = rig.beat.beat;
    rig.echo(beat, manager());
    rig.now += 7_000;
    rig.restart();
    assert_lapses_at(&mut rig, beat + TIMEOUT);
}

#[test]
fn a_shim_that_starts_past_the_deadline_fences_before_it_beats_but_keeps_an_outcome() {
    for (outcome, phase) in [(None, Fenced), (Some("Complete"), Succeeded), (Some("Failed"), Failed)] {
        let mut rig = running();
        if let Some(condition) = outcome {
            rig.patch_job("a", finished(condition));
        }
        rig.pods.insert("q".into(), gated("a", "q", None));
        rig.now += TIMEOUT;
        rig.restart();
        assert!(rig.pins().is_empty() && (outcome.is_some() || is_job_patch(&rig.log[0].1)));
        rig.remove_pod("p");
        rig.remove_pod("q");
        assert_eq!(rig.status("a").phase, Some(phase));
    }
}

#[test]
fn a_lapse_outlives_its_shim_if_only_a_beat_or_only_the_suspension_was_stored() {
    let lost_calls: [fn(&Action) -> bool; 2] = [is_no_beat, |action| !is_job_patch(action)];
    for lost in lost_calls {
        let mut rig = running();
        rig.pass(TIMEOUT / 2 - 1);
        rig.holds = lost;
        rig.pass(1);
        rig.echo(rig.beat.beat, manager());
        rig.holds = |_| false;
        rig.restart();
        assert_eq!((is_stopped(&rig), rig.count(is_pod_deletion)), (true, 1));
        rig.remove_pod("p");
        assert_eq!(rig.verdict("a"), (Some(Fenced), "PermissionLapsed"));
    }
}

#[test]
fn beats_go_on_and_name_a_lapse_for_as_long_as_nothing_else_can_record_it() {
    let mut rig = running();
    rig.holds = is_no_beat;
    rig.pass(TIMEOUT);
    assert_eq!((beat_gaps(&mut rig), rig.beat.lapsed.clone()), (vec![2_000], vec!["a".to_owned()]));
    rig.restart();
    assert_eq!((rig.beat.beat, rig.beat.lapsed.len()), (rig.now, 1));
    rig.release();
    rig.pass(2_000);
    assert!(rig.beat.lapsed.is_empty());
}

#[test]
fn a_suspension_by_someone_else_is_no_fence() {
    let mut rig = running();
    rig.patch_job("a", json!({"spec": {"suspend": true}}));
    rig.restart();
    rig.remove_pod("p");
    assert_eq!(rig.verdict("a").1, "JobSuspended");
}

#[test]
fn a_successor_whose_clock_is_behind_is_late_by_no_more_than_the_time_since_the_last_beat() {
    let mut rig = running();
    let left = START + TIMEOUT - rig.beat.beat;
    rig.now -= 3_600_000;
    rig.restart();
    let deadline = rig.now + left - 1;
    assert_lapses_at(&mut rig, deadline);
}

#[test]
fn beats_follow_the_shortest_timeout_of_any_echo_or_live_assignment() {
    let mut rig = Rig::new(1);
    rig.pass(1_000);
    rig.echo(START, Echo { timeout_seconds: 5, ..manager() });
    rig.echo(START, Echo { manager: "broken".into(), timeout_seconds: -1, ..manager() });
    assert_eq!(beat_gaps(&mut rig), [1_000]);
    rig.assign("a", AssignmentSpec { beat: rig.beat.beat, timeout_seconds: 2, ..spec("a", &[("n0", 1)]) });
    assert_eq!(beat_gaps(&mut rig), [400]);
    rig.desire("a", Desired::Stop);
    assert_eq!(beat_gaps(&mut rig), [1_000]);
    rig.see(Observation::EchoDeleted { name: manager().name() });
    assert_eq!(beat_gaps(&mut rig), [2_000]);
}

#[test]
fn fencing_passes_a_flood_of_calls_and_a_pin_that_waits_in_it_is_never_sent() {
    let mut rig = running();
    let mut lanes = Lanes::default();
    for n in 0..100 {
        let name = format!("flood{n}");
        rig.tell_of(&name, AssignmentSpec { desired: Desired::Stop, ..spec(&name, &[("n0", 1)]) });
    }
    lanes.fill(&mut rig.shim, rig.now);
    rig.tell_of_pod(gated("a", "q", None));
    let mut sent = Vec::new();
    for now in [rig.now, START + TIMEOUT, START + TIMEOUT + 2_000] {
        lanes.fill(&mut rig.shim, now);
        while let Some(action) = lanes.next(sent.len()) {
            sent.push(action);
        }
    }
    let count = |wanted: fn(&Action) -> bool| sent.iter().filter(|action| wanted(action)).count();
    assert_eq!((count(is_report), count(is_job_patch), count(is_pod_deletion)), (32, 1, 2));
    assert!(std::iter::from_fn(|| lanes.next(0)).all(|it| !matches!(it, Action::Pod { call: PodCall::Pin(_), .. })));
}
