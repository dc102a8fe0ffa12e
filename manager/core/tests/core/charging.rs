//! Pods that are charged for other resources than their nodes set aside.

use fleetq_core::*;

use crate::world::*;

const CREDITS: &str = "example.com/credits";

/// Two nodes, and a queue that has credits and no GPUs.
fn with_credits(nominal: i64) -> World {
    let mut world = World::new(&[2]);
    let credits = queue(0).preempting().edit(|queue| {
        queue.groups[0].resources.clear();
        queue.quotas.clear();
    });
    world.queue("q", credits.covering(CREDITS, nominal));
    world
}

fn costing(credits: i64, gpus: i64) -> Spec {
    job("q", gpus).pod(|pods| pods.charged = Some([(CREDITS.into(), credits)].into()))
}

#[test]
fn quota_counts_the_charge_and_nodes_the_requests() {
    let mut world = with_credits(100);
    world.submit("first", costing(60, 8));
    assert_eq!(world.reservation("first").charge.usage, [(counted("gpu", CREDITS), 60)].into());
    assert_eq!(world.assignment("first").unwrap().placement[0].requests, [(GPU.into(), 8)].into());
    world.submit("dear", costing(41, 1));
    world.submit("second", costing(1, 8));
    world.submit("large", costing(1, 1));
    world.pass(1);
    assert_eq!(world.running(), ["first", "second"]);
    assert!(world.why("dear").contains("insufficient unused quota for example.com/credits"), "{}", world.why("dear"));
    assert!(world.why("large").contains(GPU) && !world.why("large").contains("quota"), "{}", world.why("large"));
}

#[test]
fn a_job_preempts_for_room_that_no_quota_counts_and_its_claim_stands() {
    let mut world = with_credits(100);
    world.submit("old", costing(1, 8));
    world.pass(1);
    world.submit("new", costing(1, 8).exiting_in(10));
    world.submit("urgent", costing(2, 8).priority(1));
    let attempt = world.status("urgent").last_attempt;
    world.restart();
    world.pass(15);
    assert_eq!((world.running(), world.victims()), (vec!["old", "urgent"], vec!["new"]));
    assert_eq!(world.reservation("urgent").attempt, attempt);
}

#[test]
fn a_job_that_is_charged_nothing_still_needs_a_node() {
    let mut world = with_credits(0);
    for name in ["a", "b", "c"] {
        world.submit(name, job("q", 8).pod(|pods| pods.charged = Some(Amounts::new())));
    }
    assert_eq!(world.running(), ["a", "b"]);
    world.end("a", Progress::Succeeded);
    assert_eq!(world.running(), ["b", "c"]);
}
