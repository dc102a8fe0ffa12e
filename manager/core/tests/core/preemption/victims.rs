//! Which of the eligible jobs go: as few as will do, in Kueue's order, and on one cluster if that is enough.

use fleetq_core::*;

use super::{one_queue, owner_and_guest};
use crate::world::*;

#[test]
fn the_lowest_priority_goes_first_and_then_the_newest() {
    let mut world = one_queue(&[1]);
    for (name, priority) in [("lowest", 0), ("old", 1), ("new", 1), ("better", 2)] {
        world.run(name, job("q", 2).priority(priority));
    }
    for (index, expected) in ["lowest", "new", "old", "better"].into_iter().enumerate() {
        world.restart();
        world.pass(2);
        world.submit(&format!("high{index}"), job("q", 2).priority(9));
        assert_eq!((world.preemptions.len(), &*world.preemptions[index].victim), (index + 1, expected));
    }
}

#[test]
fn a_borrower_goes_before_a_job_of_the_preemptors_own_queue() {
    let mut world = owner_and_guest(8);
    world.queue("owner", member("org", 8).reclaiming().preempting());
    world.run("lent", job("guest", 4).priority(9));
    world.run("own", job("owner", 4));
    world.submit("high", job("owner", 4).priority(1));
    assert_eq!(world.victims(), ["lent"]);
}

#[test]
fn a_job_that_was_taken_first_is_spared_if_a_later_one_frees_enough() {
    let mut world = one_queue(&[1]);
    world.run("large", job("q", 6));
    world.run_many("small", 2, &job("q", 1));
    world.submit("high", job("q", 6).priority(1));
    assert_eq!(world.victims(), ["large"]);
}

#[test]
fn eight_gpus_cost_exactly_eight_small_jobs_and_a_job_that_cannot_start_costs_none() {
    let mut world = World::new(&[2]);
    world.queue("a", member("org", 8).preempting());
    world.queue("b", member("org", 4));
    world.run_many("low", 12, &job("a", 1));
    world.submit("too-large", gang("a", 13, 1).priority(1));
    world.submit("too-fat", job("a", 9).priority(1));
    world.submit("nowhere", job("a", 8).priority(1).on("w9"));
    assert!(world.victims().is_empty());
    world.submit("high", job("a", 8).priority(1));
    assert_eq!((world.victims().len(), world.running().len(), world.runs("high")), (8, 5, true));
    world.pass(5);
    world.assert_quiet(60);
}

#[test]
fn nobody_goes_if_those_who_may_be_evicted_do_not_free_enough() {
    let mut world = one_queue(&[1]);
    world.run("low", job("q", 4));
    world.run("equal", job("q", 4).priority(1));
    world.submit("high", job("q", 8).priority(1));
    assert!(world.victims().is_empty() && world.why("high").starts_with("Not now"));
    world.end("equal", Progress::Succeeded);
    assert_eq!(world.running(), ["high"]);
}

#[test]
fn a_victim_keeps_its_place_in_line_even_through_a_restart() {
    let mut world = one_queue(&[1]);
    world.run("first", job("q", 8));
    world.submit("second", job("q", 8));
    world.pass(5);
    world.submit("high", job("q", 8).priority(1));
    world.restart();
    world.pass(2);
    world.end("high", Progress::Succeeded);
    assert_eq!(world.running(), ["first"]);
}

#[test]
fn victims_fall_on_one_worker_only() {
    let mut world = one_queue(&[1, 1]);
    for (index, worker) in ["w1", "w2", "w1", "w2"].into_iter().enumerate() {
        world.run(&format!("{worker}-{index}"), job("q", 4).on(worker));
    }
    world.submit("high", job("q", 8).priority(1));
    let (victims, place) = (world.victims(), world.places("high")[0]);
    assert!(victims.len() == 2 && victims.iter().all(|victim| victim.starts_with(place)), "{victims:?}");
}

#[test]
fn nobody_goes_while_another_worker_has_room() {
    let mut world = one_queue(&[1, 1]);
    world.run_many("low", 2, &job("q", 4).on("w1"));
    world.submit("high", job("q", 8).priority(1));
    assert_eq!((world.places("high"), world.victims()), (vec!["w2"], vec![]));
}

#[test]
fn the_worker_whose_highest_victim_is_lowest_is_chosen_even_if_more_must_go_there() {
    let mut world = one_queue(&[1, 1]);
    world.run_many("low", 4, &job("q", 2).priority(1).on("w2"));
    world.run("lowest", job("q", 4).on("w1"));
    world.run("middle", job("q", 4).priority(2).on("w1"));
    world.submit("high", job("q", 8).priority(9));
    assert_eq!(world.victims(), ["low0", "low1", "low2", "low3"]);
}

#[test]
fn between_workers_too_the_newest_goes() {
    for (old, new) in [("w1", "w2"), ("w2", "w1")] {
        let mut world = one_queue(&[1, 1]);
        world.run("old", job("q", 8).on(old));
        world.run("new", job("q", 8).on(new));
        world.submit("high", job("q", 8).priority(1));
        assert_eq!(world.victims(), ["new"]);
    }
}

#[test]
fn quota_is_taken_from_jobs_on_workers_where_the_preemptor_will_not_run() {
    let mut world = World::new(&[1, 1, 2]);
    world.queue("q", queue(16).preempting());
    world.run("one", job("q", 8).on("w1"));
    world.run("two", job("q", 8).on("w2"));
    world.submit("high", gang("q", 2, 8).priority(1));
    assert_eq!((world.running(), world.places("high")), (vec!["high"], vec!["w3"]));
}

#[test]
fn one_victim_for_quota_and_one_for_room_come_from_the_same_node() {
    let mut world = World::new(&[2]);
    world.worker("w1").nodes.iter_mut().for_each(|node| _ = node.allocatable.insert("cpu".into(), 8000));
    world.worker("w1").report_nodes();
    world.queue("q", queue(16).covering("cpu", 16_000).preempting());
    world.run_many("cpu", 2, &job("q", 0).cpu(5000));
    world.run_many("gpu", 2, &job("q", 8));
    world.submit("high", job("q", 8).cpu(5000).priority(1));
    let node = |job: &str| &world.assignment(job).unwrap().placement[0].nodes[0].0;
    let others: Vec<_> = world.running().into_iter().filter(|job| *job != "high").map(node).collect();
    assert_eq!((world.victims().len(), others.len()), (2, 2));
    assert!(others.iter().all(|other| *other != node("high")));
}

#[test]
fn a_job_on_a_silent_worker_is_no_victim_until_the_worker_is_back() {
    for cuts_the_link in [true, false] {
        let mut world = World::new(&[1, 1]);
        world.queue("q", queue(8).preempting());
        world.run("low", job("q", 8).on("w1"));
        (world.worker("w1").cut, world.worker("w1").shim_is_down) = (cuts_the_link, !cuts_the_link);
        world.pass(11);
        world.submit("high", job("q", 8).priority(1));
        world.pass(60);
        assert!(world.victims().is_empty() && !world.is_claiming("high"));
        (world.worker("w1").cut, world.worker("w1").shim_is_down) = (false, false);
        world.pass(3);
        assert_eq!(world.running(), ["high"]);
    }
}

#[test]
fn after_a_restart_nobody_goes_for_room_that_a_slower_worker_turns_out_to_have() {
    let mut world = one_queue(&[1, 1]);
    world.run("low", job("q", 8).on("w1"));
    world.worker("w2").cut = true;
    world.restart();
    world.submit("high", job("q", 8).priority(1));
    world.pass(4);
    world.worker("w2").cut = false;
    world.pass(2);
    assert_eq!((world.running(), world.victims()), (vec!["high", "low"], vec![]));
}

#[test]
fn a_worker_that_never_connects_holds_preemption_up_only_briefly() {
    let mut world = one_queue(&[1, 1]);
    world.run("low", job("q", 8).on("w1"));
    world.worker("w2").cut = true;
    world.restart();
    world.submit("high", job("q", 8).priority(1));
    world.pass(12);
    assert_eq!(world.running(), ["high"]);
}

#[test]
fn thousands_of_blocked_jobs_in_a_preempting_queue_do_not_hide_one_that_fits() {
    let mut world = World::new(&[3]);
    world.is_prompt = true;
    world.queue("q", queue(9).preempting());
    world.queue("unrelated", queue(8));
    world.run("big", job("q", 8));
    for index in 0..5000 {
        world.send(&format!("j{index}"), job("q", 4));
    }
    world.pass(2);
    let before = world.writes;
    for index in 0..5 {
        world.run(&format!("other{index}"), job("unrelated", 8).lasting(1));
    }
    world.submit("small", job("q", 1));
    assert_eq!(world.running(), ["big", "small"]);
    assert!(world.writes - before < 50, "those who still wait are written again");
}

#[test]
fn after_a_restart_a_local_job_chooses_its_victim_only_once_every_rivals_worker_has_answered() {
    let mut world = World::new(&[1, 1]);
    world.queue("owner", member("org", 16).reclaiming().local());
    world.queue("guest", member("org", 0));
    world.run("older", job("guest", 8).on("w1"));
    world.pass(1);
    world.run("newer", job("guest", 8).on("w2"));
    world.worker("w2").cut = true;
    world.restart();
    world.submit("local", job("owner", 8).local());
    world.pass(3);
    assert_eq!(world.victims(), [""; 0]);
    world.worker("w2").cut = false;
    world.pass(3);
    assert_eq!(world.victims(), ["newer"]);
}
