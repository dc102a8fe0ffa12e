//! `Fenced`: never two copies.

use super::*;

/// With the default grace period of 30 s, a hundredth for drift, and the margin.
const WAIT: u64 = T + 30 + 3 + 15;

fn fenced_on_w1() -> World {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8).fenced().exiting_in(30));
    world.invariant = |world| assert!(world.running().len() <= 1, "two copies run");
    world
}

#[test]
fn beats_are_echoed_once_for_each_connection_and_while_a_fenced_job_runs() {
    let mut world = fenced_on_w1();
    world.pass(2 * T);
    assert_eq!(world.reasons("train"), ["Started"]);
    assert_eq!(world.workers["w2"].echoes, 1);
    world.end("train", Progress::Succeeded);
    let echoes = world.workers["w1"].echoes;
    world.pass(60);
    assert_eq!(world.workers["w1"].echoes, echoes);
}

#[test]
fn a_worker_that_refuses_echoes_gets_no_work_and_loses_none() {
    let mut world = running_on_w1(&[1, 2], 16, job("q", 4));
    let refusal = WorkerNews::Echoed(WriteResult::Refused("forbidden".into()));
    world.worker("w1").news.push_back(refusal);
    world.pass(2 * T);
    world.submit("next", job("q", 4));
    assert_eq!((world.places("train"), world.places("next")), (vec!["w1"], vec!["w2"]));
    assert!(
        matches!(world.worker_report("w1"), Some(Report::Worker { activity, .. }) if activity.reason == "Unauthorized")
    );
}

#[test]
fn a_job_moves_once_it_has_been_waited_out() {
    let mut world = fenced_on_w1();
    world.worker("w1").cut = true;
    world.pass(WAIT - 1);
    assert!(world.running().is_empty());
    world.pass(2);
    assert_eq!(world.places("train"), ["w2"]);
    heal(&mut world, "w1");
    assert_eq!((world.places("train"), starts(&world, "train")), (vec!["w2"], 2));
}

#[test]
fn the_margin_counts_every_fenced_pod_on_the_worker_since_all_are_stopped_at_once() {
    for restarts in [false, true] {
        let mut world = running_on_w1(&[8, 9], 8, job("q", 8).fenced());
        world.submit("crowd", gang("q", 500, 0).fenced().on("w1"));
        world.worker("w1").cut = true;
        if restarts {
            world.restart();
        }
        world.pass(WAIT + 9);
        assert!(world.running().is_empty());
        world.pass(3);
        assert_eq!(world.places("train"), ["w2"]);
    }
}

#[test]
fn a_job_that_was_fenced_while_no_worker_was_heard_gets_a_new_attempt_at_its_place_in_line() {
    let mut world = fenced_on_w1();
    world.pass(2);
    world.submit("later", job("q", 8));
    world.workers.values_mut().for_each(|worker| worker.cut = true);
    world.pass(3 * T);
    assert!(world.running().is_empty());
    heal(&mut world, "w1");
    assert_eq!((world.running(), starts(&world, "train")), (vec!["train"], 2));
}

#[test]
fn the_wait_holds_whatever_ended_the_attempt_and_begins_again_after_a_restart() {
    let endings: [fn(&mut World); 4] = [
        |world| world.delete_workload("train"),
        |world| {
            world.respecify("train", |spec| {
                spec.pod(|pods| (pods.count, pods.requests) = (2, [(GPU.into(), 4)].into()))
            });
        },
        |world| {
            world.edit_job("train", |job| job.suspended = true);
            world.pass(1);
            world.resume("train");
        },
        |world| {
            world.edit_workload("train", |workload| workload.active = false);
            world.pass(1);
            world.edit_workload("train", |workload| workload.active = true);
        },
    ];
    for ending in endings {
        let mut world = fenced_on_w1();
        world.worker("w1").cut = true;
        ending(&mut world);
        world.pass(60);
        assert_eq!(reserved(&world), 0, "a fence holds no quota");
        world.restart();
        world.pass(WAIT - 1);
        assert_eq!(starts(&world, "train"), 1);
        world.pass(3);
        assert_eq!(world.places("train"), ["w2"]);
    }
}

#[test]
fn the_terms_of_the_attempt_count_and_not_those_of_today() {
    let mut world = fenced_on_w1();
    world.worker("w1").cut = true;
    world.settings.worker_lost_timeout = secs(20);
    world.policy("q", PolicyRecord { max_grace: secs(1), ..every_mode() });
    world.edit_job("train", |job| job.failover = Some(Failover::Requeue));
    world.restart();
    world.pass(WAIT - 1);
    assert_eq!(starts(&world, "train"), 1);
    world.pass(3);
    assert_eq!(
        world.assignment("train").unwrap().frozen,
        Frozen { failover: Failover::Requeue, timeout: secs(20), grace: secs(1) }
    );
}

#[test]
fn an_attempt_that_was_not_fenced_is_never_waited_out() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
    world.edit_job("train", |job| job.failover = Some(Failover::Fenced));
    world.worker("w1").cut = true;
    world.pass(4 * T);
    assert_eq!(world.places("train"), ["w1"]);
}

#[test]
fn a_silent_shim_is_never_waited_out_until_its_worker_is_deleted() {
    let mut world = fenced_on_w1();
    world.worker("w1").shim_is_down = true;
    world.pass(10);
    world.worker("w1").cut = true;
    world.pass(2 * WAIT);
    world.restart();
    world.pass(2 * WAIT);
    assert_eq!(world.places("train"), ["w1"]);
    world.worker("w1").held.clear();
    world.configure(Observation::Worker("w1".into(), WorkerNews::Removed));
    world.pass(1);
    assert_eq!(world.places("train"), ["w2"]);
}

#[test]
fn a_stop_that_a_live_shim_does_not_confirm_frees_the_quota_but_not_the_job() {
    let mut world = fenced_on_w1();
    world.worker("w1").stop_time = secs(3 * WAIT);
    world.respecify("train", |spec| spec.pod(|pods| (pods.count, pods.requests) = (2, [(GPU.into(), 4)].into())));
    world.pass(2 * WAIT);
    assert_eq!(reserved(&world), 0);
    assert!(world.why("train").contains("an earlier attempt may still run on w1"), "{}", world.why("train"));
    world.pass(WAIT + 1);
    assert_eq!(starts(&world, "train"), 2);
}

#[test]
fn a_job_submitted_again_under_its_name_waits_for_the_deleted_one() {
    let mut world = fenced_on_w1();
    world.worker("w1").cut = true;
    world.delete_job("train");
    world.submit("train#2", job("q", 8).fenced());
    world.pass(60);
    world.restart();
    world.pass(WAIT - 1);
    assert!(world.why("train#2").ends_with("an earlier job of its name may still run"), "{}", world.why("train#2"));
    world.pass(3);
    assert_eq!(world.places("train"), ["w2"]);
    assert!(!world.workloads.contains_key(&key("train")));
}

#[test]
fn a_shim_that_has_not_beaten_since_its_worker_was_listed_is_not_waited_out_unless_a_probe_overhears_it() {
    for is_overheard in [false, true] {
        let mut world = fenced_on_w1();
        world.worker("w1").shim_is_down = !is_overheard;
        world.restart();
        world.worker("w1").news.extend(is_overheard.then_some(WorkerNews::Overheard));
        world.settle();
        world.worker("w1").cut = true;
        world.pass(20);
        world.restart();
        world.pass(2 * WAIT);
        assert_eq!(world.places("train"), [if is_overheard { "w2" } else { "w1" }]);
    }
}

#[test]
fn a_create_that_is_sent_again_after_the_wait_starts_the_wait_anew() {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(16));
    world.submit("filler", Spec { clusters: is("name", "w2"), ..job("q", 8) });
    world.invariant = |world| assert!(world.places("train").len() <= 1, "two copies run");
    world.worker("w1").cut = true;
    world.submit("train", job("q", 8).fenced().exiting_in(30));
    world.pass(WAIT + 10);
    world.lose_requests();
    world.worker("w1").cut = false;
    while world.workers["w1"].held.is_empty() {
        if !world.step() {
            world.tick();
        }
    }
    world.worker("w1").cut = true;
    world.end("filler", Progress::Succeeded);
    world.pass(WAIT + 5);
    assert_eq!(world.places("train"), ["w2"]);
}

#[test]
fn an_evicted_attempt_that_shows_as_held_after_a_restart_is_stopped_before_the_next_starts() {
    let mut world = fenced_on_w1();
    world.worker("w1").cut = true;
    world.edit_workload("train", |workload| workload.active = false);
    world.pass(1);
    world.edit_workload("train", |workload| workload.active = true);
    world.lose_requests();
    world.worker("w1").report(0, |report| (report.told, report.progress) = (Told::Hold, Progress::Held));
    world.restart();
    world.worker("w1").shim_is_down = true;
    world.worker("w1").cut = false;
    world.pass(60);
    assert_eq!(starts(&world, "train"), 1);
    world.worker("w1").shim_is_down = false;
    world.pass(4);
    assert_eq!(starts(&world, "train"), 2);
}

#[test]
fn a_refused_create_does_not_prove_that_an_unanswered_one_never_landed() {
    let mut world = World::new(&[1, 2]);
    world.queue("q", queue(8));
    world.worker("w1").cut = true;
    world.submit("train", job("q", 8).fenced());
    world.lose_requests();
    world.pass(1);
    world.answer_requests(&WriteResult::Refused("forbidden".into()));
    world.pass(WAIT - 5);
    assert!(!world.has_started("train"));
    world.pass(10);
    assert_eq!(world.places("train"), ["w2"]);
}
