//! Deleting finished Workloads and deactivated jobs.

use fleetq_core::*;

use crate::world::*;

fn keeping(finished: Option<u64>, deactivated: Option<u64>) -> World {
    let retention = Retention { finished: finished.map(secs), deactivated: deactivated.map(secs) };
    let mut world = World::with(Settings { retention, ..Settings::default() }, &[1]);
    world.queue("q", queue(8));
    world
}

/// Whether its job exists, and whether its Workload does.
fn remains(world: &World) -> (bool, bool) {
    (world.jobs.contains_key(&key("train")), world.workloads.contains_key(&key("train")))
}

fn set_active(world: &mut World, active: bool) {
    world.edit_workload("train", |workload| workload.active = active);
    world.pass(1);
}

#[test]
fn a_finished_workload_goes_on_time_across_a_restart_and_its_job_stays() {
    for end in [Progress::Succeeded, Progress::Failed] {
        let mut world = keeping(Some(60), Some(0));
        world.submit("train", job("q", 8));
        world.pass(100);
        world.end("train", end);
        world.pass(30);
        world.restart();
        world.pass(29);
        assert_eq!(remains(&world), (true, true));
        world.pass(2);
        assert_eq!(remains(&world), (true, false));
        assert!(world.workers["w1"].held.is_empty());
        world.assert_quiet(120);
    }
}

#[test]
fn without_any_retention_a_job_still_runs_once_and_shows_its_result() {
    for_seeds(50, |seed| {
        let mut world = keeping(Some(0), None);
        (world.dice, world.flakiness) = (Dice(seed), Some(6));
        world.send("train", job("q", 8).lasting(1));
        for _ in 0..20 {
            (0..world.dice.below(12)).for_each(|_| _ = world.step());
            world.tick();
            if world.dice.one_in(4) {
                world.restart();
            }
        }
        world.flakiness = None;
        world.pass(90);
        assert_eq!((remains(&world), world.starts.len()), ((true, false), 1));
        assert!(matches!(world.jobs[&key("train")].finish, Some((Outcome::Succeeded, _))));
    });
}

#[test]
fn the_workload_of_a_job_that_could_not_start_stays() {
    let mut world = keeping(Some(0), None);
    world.queue("here", queue(8).local());
    world.unstartable.push(key("train"));
    world.submit("train", job("here", 8).local());
    world.pass(5);
    assert!(matches!(world.status("train").stage, Stage::Finished(..)));
    world.assert_quiet(60);
}

#[test]
fn a_job_that_the_manager_deactivated_goes_on_time_with_its_workload() {
    let mut world = keeping(None, Some(60));
    world.submit("train", job("q", 8).limited_to(10));
    world.pass(40);
    world.restart();
    world.pass(29);
    assert_eq!((remains(&world), world.cause("train")), ((true, true), Some(Cause::TimeLimit)));
    world.pass(2);
    assert_eq!(remains(&world), (false, false));
    assert_eq!(world.reasons("train").last(), Some(&"Deleted"));
}

#[test]
fn a_job_that_a_person_deactivated_stays() {
    let mut world = keeping(None, Some(0));
    world.submit("train", job("q", 8));
    set_active(&mut world, false);
    world.pass(120);
    assert_eq!(remains(&world), (true, true));
}

#[test]
fn activating_a_job_ends_its_retention_even_if_it_is_deactivated_again_while_it_waits() {
    let mut world = keeping(None, Some(60));
    world.submit("train", job("q", 8).limited_to(10));
    world.submit("other", job("q", 8));
    world.pass(20);
    set_active(&mut world, true);
    set_active(&mut world, false);
    world.pass(120);
    assert_eq!(remains(&world), (true, true));
}
