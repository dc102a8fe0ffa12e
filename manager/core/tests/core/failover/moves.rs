//! `Requeue` and `Never`: when a job leaves a lost worker, and when it stays.

use super::*;

#[test]
fn a_job_moves_at_the_timeout_on_its_own_quota_and_the_new_copy_survives() {
    for_seeds(20, |seed| {
        let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
        world.dice = Dice(seed);
        world.submit("urgent", Spec { may_preempt: false, ..job("q", 8).priority(9) });
        world.worker("w1").cut = true;
        world.pass(T - 3);
        assert_eq!(world.places("train"), ["w1"]);
        world.pass(3);
        assert_eq!(world.places("train"), ["w1", "w2"]);
        assert_eq!(world.reasons("train"), ["Started", "WorkerLost", "Evicted", "Started"]);
        assert_eq!(world.status("train").earlier.len(), 1);
        heal(&mut world, "w1");
        assert_eq!((world.places("train"), reserved(&world)), (vec!["w2"], 8));
        assert!(!world.has_started("urgent") && world.workers["w1"].held.is_empty());
        assert_eq!(world.status("train").earlier, []);
        world.assert_quiet(60);
    });
}

#[test]
fn a_short_cut_evicts_nothing_however_long_the_job_has_run() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
    for _ in 0..3 {
        world.pass(2 * T);
        world.worker("w1").cut = true;
        world.edit_workload("train", |_| {});
        world.pass(T - 5);
        heal(&mut world, "w1");
    }
    assert_eq!(world.reasons("train"), ["Started"]);
}

#[test]
fn a_job_with_nowhere_to_go_keeps_its_attempt_and_its_quota_and_is_adopted() {
    let mut world = running_on_w1(&[1, 1], 16, job("q", 8));
    world.submit("filler", job("q", 7));
    world.submit("small", job("q", 2));
    world.worker("w1").cut = true;
    world.pass(2 * T);
    world.assert_quiet(60);
    assert_eq!(reserved(&world), 15);
    heal(&mut world, "w1");
    assert_eq!(world.reasons("train"), ["Started", "WorkerLost", "Adopted"]);
    assert_eq!((world.places("train"), starts(&world, "train")), (vec!["w1"], 1));
}

#[test]
fn a_job_that_the_other_worker_refuses_is_not_evicted_and_moves_once_that_is_mended() {
    for is_mended in [false, true] {
        let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
        world.worker("w2").refusal = Some("ConfigMap data is missing");
        world.worker("w1").cut = true;
        world.pass(3 * T);
        assert_eq!(world.reasons("train"), ["Started", "WorkerLost", "Refused"]);
        assert!(world.workers["w2"].writes < 50, "{} writes", world.workers["w2"].writes);
        if is_mended {
            world.worker("w2").refusal = None;
            world.pass(121);
        }
        heal(&mut world, "w1");
        assert_eq!(world.places("train"), [if is_mended { "w2" } else { "w1" }]);
        assert_eq!(starts(&world, "train"), 1 + usize::from(is_mended));
    }
}

#[test]
fn a_lost_job_stands_at_its_original_place_in_line() {
    let mut world = running_on_w1(&[1, 1], 32, job("q", 8));
    world.submit("filler", job("q", 8));
    world.pass(2);
    world.submit("later", job("q", 8));
    world.worker("w1").cut = true;
    world.pass(T + 10);
    world.end("filler", Progress::Succeeded);
    assert_eq!(world.places("train"), ["w1", "w2"]);
    assert!(!world.has_started("later"));
}

#[test]
fn a_lost_job_preempts_but_only_for_a_place_that_takes_it() {
    for refusal in [None, Some("ConfigMap data is missing")] {
        let mut world = running_on_w1(&[1, 1], 16, job("q", 8).priority(5));
        world.submit("low", job("q", 8).exiting_in(3));
        world.worker("w2").refusal = refusal;
        world.worker("w1").cut = true;
        world.pass(T + 10);
        assert_eq!(world.victims().len(), usize::from(refusal.is_none()));
        assert_eq!(world.places("train").len(), 1 + usize::from(refusal.is_none()));
    }
}

#[test]
fn a_lost_head_of_a_backfill_queue_has_room_kept_for_it() {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(16));
    world.policy("q", PolicyRecord { backfill: true, ..PolicyRecord::default() });
    for (name, gpus) in [("train", 8), ("a", 4), ("b", 4), ("small", 4)] {
        world.submit(name, job("q", gpus));
    }
    world.worker("w1").cut = true;
    world.pass(T + 10);
    for name in ["a", "b"] {
        assert!(!world.has_started("small"));
        world.end(name, Progress::Succeeded);
    }
    assert_eq!(world.places("train"), ["w1", "w2"]);
}

#[test]
fn a_success_during_the_cut_counts_also_after_a_restart() {
    for restarts in [false, true] {
        let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
        world.worker("w1").cut = true;
        world.pass(T + 5);
        world.worker("w1").end("train", Progress::Succeeded);
        if restarts {
            world.restart();
        }
        heal(&mut world, "w1");
        assert_eq!(world.jobs[&key("train")].finish.as_ref().map(|(outcome, _)| *outcome), Some(Outcome::Succeeded));
        assert!(world.workers.values().all(|worker| worker.held.is_empty()));
    }
}

#[test]
fn a_restarted_manager_waits_in_full() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
    world.worker("w1").cut = true;
    world.pass(T - 10);
    world.restart();
    world.pass(T - 1);
    assert_eq!(world.places("train"), ["w1"]);
    world.pass(2);
    assert_eq!(world.places("train"), ["w1", "w2"]);
}

#[test]
fn time_in_which_no_worker_answers_does_not_count() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
    world.worker("w1").cut = true;
    world.pass(100);
    world.worker("w2").cut = true;
    world.pass(3 * T);
    heal(&mut world, "w2");
    world.pass(T - 110);
    assert_eq!(world.reasons("train"), ["Started"]);
    world.pass(12);
    assert_eq!(world.places("train"), ["w1", "w2"]);
}

#[test]
fn nothing_moves_off_a_worker_whose_shim_is_silent() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
    world.worker("w1").shim_is_down = true;
    world.pass(3 * T);
    assert_eq!(world.reasons("train"), ["Started"]);
}

#[test]
fn a_worker_whose_registration_is_deleted_is_lost_also_across_a_restart() {
    for restarts in [false, true] {
        let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
        world.configure(Observation::Worker("w1".into(), WorkerNews::Removed));
        world.worker("w1").cut = true;
        if restarts {
            world.restart();
        }
        world.pass(T - 3);
        assert_eq!(world.places("train"), ["w1"]);
        world.pass(4);
        assert_eq!(world.places("train"), ["w1", "w2"]);
    }
}

#[test]
fn a_restart_at_any_point_of_a_move_ends_with_one_copy_and_one_charge() {
    for steps in 0..40 {
        let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
        world.dice = Dice(steps);
        world.worker("w1").cut = true;
        world.pass(T - 1);
        while world.reasons("train").len() == 1 {
            world.settle();
            world.tick();
        }
        (0..steps).for_each(|_| _ = world.step());
        world.restart();
        world.pass(T + 5);
        heal(&mut world, "w1");
        assert_eq!((world.places("train"), reserved(&world)), (vec!["w2"], 8), "after {steps} steps");
        assert_eq!((starts(&world, "train"), world.workers["w2"].held.len()), (2, 1), "after {steps} steps");
    }
}

#[test]
fn a_never_job_waits_for_its_worker_even_when_it_is_preempted() {
    let mut world = World::new(&[1, 2]);
    world.queue("q", queue(8).preempting());
    world.policy("q", PolicyRecord { failover: Failover::Never, ..PolicyRecord::default() });
    world.submit("train", job("q", 8));
    world.worker("w1").cut = true;
    world.pass(2 * T);
    assert_eq!(world.reasons("train"), ["Started", "WorkerLost"]);
    world.submit("urgent", job("q", 8).priority(9));
    world.end("urgent", Progress::Succeeded);
    world.restart();
    world.pass(2 * T);
    assert_eq!(
        world.why("train"),
        "Not now: its failover mode is Never, so it waits for w1; delete this Workload to move it"
    );
    heal(&mut world, "w1");
    assert_eq!((world.places("train").len(), starts(&world, "train")), (1, 2));
}

#[test]
fn suspending_and_resuming_moves_a_never_job() {
    let mut world = World::new(&[1, 2]);
    world.queue("q", queue(8));
    world.policy("q", every_mode());
    world.submit("train", Spec { failover: Some(Failover::Never), ..job("q", 8) });
    world.worker("w1").cut = true;
    world.pass(T + 5);
    world.edit_job("train", |job| job.suspended = true);
    world.pass(1);
    world.resume("train");
    world.pass(1);
    assert_eq!(world.places("train"), ["w1", "w2"]);
}

#[test]
fn a_mode_that_the_queue_does_not_allow_is_named_with_those_that_it_does() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8));
    world.submit("train", Spec { failover: Some(Failover::Never), ..job("q", 8) });
    assert!(world.why("train").ends_with("fleetq.dev/failover: Never; write one of: Requeue, Fenced"));
    world.policy("q", every_mode());
    assert_eq!(world.assignment("train").unwrap().frozen.failover, Failover::Never);
}

#[test]
fn a_reservation_that_a_replaced_manager_sent_is_cancelled_when_it_lands() {
    for is_seen_landing in [true, false] {
        let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
        world.submit("late", job("q", 8));
        let mut stale = world.status("train").clone();
        let mut held = world.reservation("train").clone();
        held.target.as_mut().unwrap().clusters = vec!["w2".into()];
        (stale.stage, stale.admitted_at) = (Stage::Reserved(held.into()), None);
        world.edit_workload("late", |workload| workload.status = stale);
        if !is_seen_landing {
            world.restart();
        }
        world.pass(4);
        assert_eq!((world.running(), reserved(&world)), (vec!["train"], 8));
    }
}

#[test]
fn a_never_job_that_was_drained_off_a_lost_worker_goes_on_once_its_workload_or_its_worker_is_deleted() {
    let mends: [fn(&mut World); 2] = [
        |world| world.delete_workload("train"),
        |world| world.configure(Observation::Worker("w1".into(), WorkerNews::Removed)),
    ];
    for mend in mends {
        let mut world = World::new(&[1, 2]);
        world.queue("q", queue(8));
        world.policy("q", PolicyRecord { failover: Failover::Never, ..PolicyRecord::default() });
        world.submit("train", job("q", 8));
        world.worker("w1").cut = true;
        world.configure(Observation::ClusterSet("fleet".into(), Some(vec!["w2".into()])));
        world.pass(2 * T);
        assert_eq!(world.places("train"), ["w1"]);
        mend(&mut world);
        world.pass(2);
        assert_eq!(world.places("train"), ["w1", "w2"]);
    }
}

#[test]
fn a_move_whose_eviction_got_no_answer_is_not_tied_to_a_worker_that_has_closed() {
    for_seeds(200, |seed| {
        let mut world = running_on_w1(&[1, 2, 3], 8, job("q", 8));
        world.worker("w1").cut = true;
        world.pass(T - 1);
        (world.dice, world.flakiness) = (Dice(seed), Some(3));
        world.pass(1 + seed % 2);
        let held = WorkerPolicyRecord { cost: 0, stop: StopPolicy::Hold };
        world.configure(Observation::WorkerPolicy("w2".into(), Some(held)));
        world.flakiness = None;
        world.pass(60);
        assert_eq!(world.places("train").len(), 2);
    });
}
