//! Taking over from MultiKueue.

use fleetq_core::*;

use crate::world::*;

/// Two workers of one node each. `train` is admitted on `w1`, and the new manager has not started.
fn inheriting(gpus: i64, copy: Option<Progress>) -> World {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(gpus).preempting());
    world.inherit("train", job("q", 8), Stage::Admitted, &["w1"]);
    if let Some(progress) = copy {
        world.leave_copy("train", "w1", "n0", progress);
    }
    world
}

fn take_over(world: &mut World) {
    world.restart();
    world.pass(4);
}

fn outcome(world: &World, job: &str) -> Option<Outcome> {
    world.jobs[&key(job)].finish.as_ref().map(|(outcome, _)| *outcome)
}

#[test]
fn a_running_job_keeps_its_quota_and_its_result_arrives() {
    let mut world = inheriting(8, Some(Progress::Accepted));
    world.send("next", job("q", 8));
    take_over(&mut world);
    assert_eq!((world.running(), world.reasons("train")), (vec!["train"], vec!["Adopted"]));
    assert_eq!(world.reservation("train").clusters(), [Name::from("w1")]);
    take_over(&mut world);
    world.assert_quiet(600);
    world.end("train", Progress::Succeeded);
    assert_eq!((outcome(&world, "train"), world.running()), (Some(Outcome::Succeeded), vec!["next"]));
    assert!(!world.has_started("train"));
}

#[test]
fn an_adopted_job_is_preempted_for_its_node_and_resumes() {
    let mut world = inheriting(16, Some(Progress::Accepted));
    take_over(&mut world);
    world.submit("urgent", job("q", 8).priority(1).on("w1"));
    world.pass(2);
    assert_eq!(
        (world.victims(), world.places("urgent"), world.places("train")),
        (vec!["train"], vec!["w1"], vec!["w2"])
    );
}

#[test]
fn an_adopted_job_moves_off_a_lost_worker_unless_it_is_fenced() {
    for (failover, moves) in [(Failover::Requeue, true), (Failover::Fenced, false)] {
        let mut world = inheriting(8, Some(Progress::Accepted));
        world.configure(Observation::Policy("q".into(), Some(PolicyRecord { failover, ..PolicyRecord::default() })));
        take_over(&mut world);
        world.worker("w1").cut = true;
        world.pass(3 * TIMEOUT.as_secs());
        assert_eq!(world.has_started("train"), moves);
    }
}

#[test]
fn a_job_whose_worker_cannot_say_is_neither_moved_nor_preempted() {
    for has_no_shim in [false, true] {
        let mut world = inheriting(8, Some(Progress::Accepted));
        (world.worker("w1").cut, world.worker("w1").shim_is_down) = (!has_no_shim, has_no_shim);
        world.send("urgent", job("q", 8).priority(1).on("w2"));
        take_over(&mut world);
        world.pass(3 * TIMEOUT.as_secs());
        assert!(world.starts.is_empty() && matches!(world.status("train").stage, Stage::Admitted(_)));
        assert_eq!(world.reasons("train").last(), Some(&"AwaitingAdoption"));

        (world.worker("w1").cut, world.worker("w1").shim_is_down) = (false, false);
        world.worker("w1").reconnect();
        world.pass(10);
        assert_eq!((world.running(), world.victims()), (vec!["urgent"], vec!["train"]));
    }
}

#[test]
fn deleting_the_workload_gives_up_on_a_worker_that_cannot_say() {
    let mut world = inheriting(8, Some(Progress::Accepted));
    world.worker("w1").cut = true;
    take_over(&mut world);
    world.pass(60);
    world.delete_workload("train");
    world.pass(120);
    assert_eq!(world.places("train"), ["w2"]);
}

#[test]
fn a_job_that_ended_while_no_manager_ran_gets_its_result() {
    for (progress, expected) in [(Progress::Succeeded, Outcome::Succeeded), (Progress::Failed, Outcome::Failed)] {
        let mut world = inheriting(8, Some(progress));
        take_over(&mut world);
        assert!(outcome(&world, "train") == Some(expected) && world.starts.is_empty());
    }
}

#[test]
fn a_job_whose_copy_is_gone_runs_again_only_if_a_person_says_so() {
    let mut world = inheriting(8, None);
    take_over(&mut world);
    assert!(world.starts.is_empty() && world.why("train").contains("deactivated"));
    assert!(world.status("train").eviction.as_ref().unwrap().message.contains("may have finished"));
    assert_eq!(world.queue_report("q").0.reserving, 0);
    world.edit_workload("train", |workload| workload.active = true);
    world.pass(2);
    assert_eq!(world.running(), ["train"]);
}

#[test]
fn the_copy_of_a_job_that_was_deleted_meanwhile_is_stopped() {
    let mut world = inheriting(8, Some(Progress::Accepted));
    world.delete_job("train");
    take_over(&mut world);
    assert!(world.workloads.is_empty() && world.workers["w1"].left.is_empty() && world.workers["w1"].held.is_empty());
}

#[test]
fn a_nominated_job_waits_for_every_nominee_before_it_is_placed_anew() {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(8));
    world.inherit("train", job("q", 8), Stage::Reserved, &["w1", "w2"]);
    world.worker("w2").shim_is_down = true;
    take_over(&mut world);
    world.pass(2 * TIMEOUT.as_secs());
    assert!(world.starts.is_empty());
    world.worker("w2").shim_is_down = false;
    world.pass(4);
    assert_eq!((world.running(), world.starts.len()), (vec!["train"], 1));
}

#[test]
fn no_fault_during_a_takeover_starts_a_job_that_has_a_copy() {
    for_seeds(100, |seed| {
        let mut world = World::new(&[3, 3]);
        world.queue("q", queue(48));
        (world.dice, world.flakiness) = (Dice(seed), Some(5));
        world.inherit("admitted", job("q", 8), Stage::Admitted, &["w1"]);
        world.leave_copy("admitted", "w1", "n0", Progress::Accepted);
        world.inherit("created", job("q", 8), Stage::Reserved, &["w1", "w2"]);
        world.leave_copy("created", "w2", "n0", Progress::Accepted);
        world.inherit("done", job("q", 8), Stage::Reserved, &["w1", "w2"]);
        world.leave_copy("done", "w2", "n1", Progress::Succeeded);
        world.inherit("evicted", job("q", 8), Stage::Evicting, &[]);
        world.leave_copy("evicted", "w2", "n2", Progress::Accepted);
        world.inherit("nominated", job("q", 8), Stage::Reserved, &["w1", "w2"]);
        world.inherit("reserved", job("q", 8), Stage::Reserved, &[]);
        world.invariant = |world| {
            let unadopted = world.workers.values().filter(|worker| worker.left.contains_key("evicted")).count();
            assert!(unadopted + world.places("evicted").len() <= 1, "it runs twice");
            assert!(["admitted", "created", "done"].iter().all(|job| !world.has_started(job)));
        };
        world.restart();
        for _ in 0..30 {
            (0..world.dice.below(15)).for_each(|_| _ = world.step());
            world.tick();
            if world.dice.one_in(6) {
                world.restart();
            }
        }
        world.flakiness = None;
        world.pass(150);
        assert_eq!(world.running(), ["admitted", "created", "evicted", "nominated", "reserved"]);
        assert_eq!(outcome(&world, "done"), Some(Outcome::Succeeded));
        assert_eq!(world.queue_report("q").0.admitted, 5);
        world.assert_quiet(60);
    });
}
