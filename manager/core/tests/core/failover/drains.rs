//! Closing a worker to new jobs, and emptying it.

use super::*;

fn stop(world: &mut World, worker: &str, stop: StopPolicy) {
    world.configure(Observation::WorkerPolicy(worker.into(), Some(WorkerPolicyRecord { cost: 0, stop })));
    world.pass(2);
}

fn drained<'a>(world: &'a World, worker: &str) -> Option<(bool, &'a str)> {
    let Report::Worker { drain, .. } = world.worker_report(worker)? else { return None };
    drain.as_ref().map(|drain| (drain.active, drain.reason))
}

#[test]
fn a_held_worker_keeps_its_jobs_and_gets_no_others() {
    let mut world = running_on_w1(&[1], 8, job("q", 4));
    stop(&mut world, "w1", StopPolicy::Hold);
    world.submit("next", job("q", 4));
    assert_eq!(world.why("next"), "Not now: w1: its WorkerPolicy's stopPolicy closes it to new jobs");
    assert_eq!((world.running(), drained(&world, "w1")), (vec!["train"], None));
    stop(&mut world, "w1", StopPolicy::None);
    assert_eq!(world.running(), ["next", "train"]);
}

#[test]
fn a_drain_waits_for_saves_and_then_for_stops_and_ends_in_drained() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 4).saving_in(5));
    world.policy("q", PolicyRecord { checkpoint_wait: secs(60), ..PolicyRecord::default() });
    world.submit("deaf", job("q", 4).exiting_in(20));
    stop(&mut world, "w1", StopPolicy::HoldAndDrain);
    assert_eq!([world.told("train"), world.told("deaf")], [Some(Told::Checkpoint); 2]);
    world.pass(5);
    assert_eq!([world.places("train"), world.places("deaf")], [["w2"], ["w1"]]);
    world.pass(65);
    assert_eq!((world.cause("deaf"), drained(&world, "w1")), (Some(Cause::WorkerDrained), Some((false, "Draining"))));
    world.pass(12);
    assert_eq!((world.places("deaf"), drained(&world, "w1")), (vec!["w2"], Some((true, "HoldAndDrain"))));
    stop(&mut world, "w1", StopPolicy::None);
    assert_eq!(drained(&world, "w1"), None);
}

#[test]
fn a_drain_that_is_called_off_in_time_stops_nothing() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
    world.policy("q", PolicyRecord { checkpoint_wait: secs(60), ..PolicyRecord::default() });
    stop(&mut world, "w1", StopPolicy::HoldAndDrain);
    stop(&mut world, "w1", StopPolicy::Hold);
    world.pass(120);
    assert_eq!((world.told("train"), starts(&world, "train")), (Some(Told::Run), 1));
}

#[test]
fn a_restart_does_not_show_a_busy_worker_as_drained() {
    let mut world = running_on_w1(&[1], 8, job("q", 8).exiting_in(20));
    stop(&mut world, "w1", StopPolicy::HoldAndDrain);
    world.restart();
    world.pass(10);
    let says_drained = |report: &Report| matches!(report, Report::Worker { drain: Some(drain), .. } if drain.active);
    assert!(!world.reports.iter().any(says_drained));
    world.pass(12);
    assert_eq!((world.running().len(), drained(&world, "w1")), (0, Some((true, "HoldAndDrain"))));
}

#[test]
fn taking_a_worker_out_of_its_config_drains_it_and_deleting_the_config_does_not() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
    world.configure(Observation::ClusterSet("fleet".into(), None));
    world.pass(60);
    assert_eq!((world.places("train"), drained(&world, "w1")), (vec!["w1"], None));
    world.configure(Observation::ClusterSet("fleet".into(), Some(vec!["w2".into()])));
    world.pass(2);
    assert_eq!((world.places("train"), drained(&world, "w1")), (vec!["w2"], Some((true, "NotListed"))));
}

#[test]
fn a_drain_of_a_worker_that_is_cut_off_waits_until_it_is_lost() {
    let mut world = running_on_w1(&[1, 2], 8, job("q", 8));
    world.worker("w1").cut = true;
    world.pass(20);
    stop(&mut world, "w1", StopPolicy::HoldAndDrain);
    world.pass(T - 30);
    assert_eq!(world.cause("train"), None);
    world.pass(10);
    assert_eq!((world.places("train"), drained(&world, "w1")), (vec!["w1", "w2"], Some((false, "Draining"))));
}
