//! A queue's `idleTimeout`.

use fleetq_core::*;

use crate::world::*;

/// The worker's clock is an hour ahead, and the job has just been found idle.
fn idle_job() -> World {
    let mut world = World::new(&[1]);
    world.worker("w1").skew = 3_600_000;
    world.queue("q", queue(8));
    world.policy("q", PolicyRecord { idle_timeout: Some(secs(60)), ..PolicyRecord::default() });
    world.run("notebook", job("q", 8));
    world.pass(200);
    set_idle(&mut world, true);
    world
}

fn set_idle(world: &mut World, is_idle: bool) {
    let clock = world.now.0.cast_signed() + world.worker("w1").skew;
    world.worker("w1").report(0, |report| report.idle_since = is_idle.then_some(clock));
}

#[test]
fn a_job_is_deactivated_once_it_has_been_idle_that_long_even_across_a_restart() {
    let mut world = idle_job();
    world.submit("next", job("q", 8));
    world.pass(30);
    world.restart();
    world.pass(29);
    assert_eq!(world.running(), ["notebook"]);
    world.pass(6);
    assert_eq!((world.running(), world.cause("notebook")), (vec!["next"], Some(Cause::Idle)));
    assert!(!world.workloads[&key("notebook")].active);

    world.end("next", Progress::Succeeded);
    world.edit_workload("notebook", |workload| workload.active = true);
    world.pass(200);
    assert_eq!(world.running(), ["notebook"]);
}

#[test]
fn a_moment_of_work_starts_the_time_again() {
    let mut world = idle_job();
    world.pass(50);
    set_idle(&mut world, false);
    world.pass(1);
    set_idle(&mut world, true);
    world.pass(59);
    assert_eq!(world.running(), ["notebook"]);
    world.pass(6);
    assert_eq!(world.cause("notebook"), Some(Cause::Idle));
}

#[test]
fn a_shim_that_is_back_has_time_to_take_back_what_it_last_said() {
    let mut world = idle_job();
    world.worker("w1").shim_is_down = true;
    world.pass(120);
    world.worker("w1").shim_is_down = false;
    world.pass(5);
    set_idle(&mut world, false);
    world.pass(120);
    assert!(world.workloads[&key("notebook")].active);
}

#[test]
fn a_job_is_not_deactivated_on_old_news_from_a_worker_that_is_cut_off() {
    let mut world = idle_job();
    world.pass(10);
    world.worker("w1").cut = true;
    world.pass(120);
    assert!(world.workloads[&key("notebook")].active);
}
