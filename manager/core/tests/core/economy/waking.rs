//! The core tries a waiting workload again only when it might go next. A change of configuration has it try them all, so
//! that tells whether it has left out anyone.

use fleetq_core::*;

use super::chance::Economy;
use crate::world::*;

fn have_all_tried(world: &mut World) {
    for record in [Some(FlavorRecord::default()), None] {
        world.core.handle(Observation::Flavor("unused".into(), record), world.now);
    }
}

fn settle_trying_all(world: &mut World) {
    let is_at_rest = |_| {
        have_all_tried(world);
        world.tell(vec![Observation::Tick]);
        !world.step()
    };
    assert!((0..10_000).any(is_at_rest), "the writes never stop");
}

fn places(world: &World) -> Vec<(&str, Vec<&str>)> {
    world.running().into_iter().map(|job| (job, world.places(job))).collect()
}

fn economy(seed: u64, preempts: bool) -> Economy {
    let mut economy = if seed.is_multiple_of(3) { Economy::new(seed).diversified() } else { Economy::new(seed) };
    economy.simplify(preempts);
    economy
}

/// Backlogs grow, since two jobs come for each that ends.
fn next_event(economy: &mut Economy, dice: &mut Dice, round: usize) {
    economy.world.dice = Dice(dice.below(usize::MAX) as u64);
    if economy.world.dice.one_in(3) {
        economy.end_a_job();
    } else {
        let spec = Spec { time_limit: None, ..economy.random_job().exiting_in(0) };
        economy.world.send(&format!("j{round}"), spec);
    }
}

#[test]
fn the_same_jobs_start_in_the_same_places_as_if_all_were_tried_at_every_turn() {
    for_seeds(60, |seed| {
        let (mut sparing, mut thorough) = (economy(seed, false), economy(seed, false));
        for round in 0..60 {
            for economy in [&mut sparing, &mut thorough] {
                next_event(economy, &mut Dice(seed << 8 | round as u64), round);
            }
            sparing.world.settle();
            settle_trying_all(&mut thorough.world);
            assert_eq!(places(&sparing.world), places(&thorough.world), "after event {round}");
        }
    });
}

#[test]
fn at_rest_no_waiting_job_could_start_or_preempt_and_each_has_its_own_records() {
    for_seeds(100, |seed| {
        let (mut economy, mut dice) = (economy(seed, true), Dice(seed));
        for round in 0..60 {
            next_event(&mut economy, &mut dice, round);
            let world = &mut economy.world;
            world.pass(1);
            let before = (world.starts.len(), world.preemptions.len());
            let has_feuds = world.jobs.keys().any(|key| world.is_in_a_feud(&key.name));
            have_all_tried(world);
            world.settle();
            assert!(has_feuds || before == (world.starts.len(), world.preemptions.len()), "after event {round}");
            for (key, job) in &world.jobs {
                assert_eq!(world.core.job(key).as_deref(), Some(job));
                assert_eq!(world.core.workload(key).as_deref(), world.workloads.get(key));
            }
        }
    });
}

#[test]
fn one_jobs_end_costs_one_try_however_many_queues_wait_for_its_quota_or_its_node() {
    let rules = PreemptionRules { within_queue: WithinQueue::LowerPriority, reclaim: Reclaim::Any, borrow_up_to: None };
    for (shared, nodes, preemption) in [(8, 2, PreemptionRules::default()), (8, 2, rules), (80, 1, rules)] {
        let mut world = World::new(&[nodes]);
        world.cohort("org", None, shared);
        let names: Vec<String> = (0..30).map(|at| format!("q{at}")).collect();
        for name in &names {
            world.queue(name, ClusterQueueRecord { preemption, ..member("org", 0) });
        }
        for name in &names {
            world.submit(name, job(name, 8));
        }
        for pair in names.windows(2).take(5) {
            let tries = world.core.tries();
            world.end(&pair[0], Progress::Succeeded);
            world.settle();
            assert_eq!((world.running(), world.core.tries() - tries), (vec![&*pair[1]], 1), "with {shared} GPUs");
        }
    }
}

#[test]
fn a_queue_that_is_past_its_lowered_quota_preempts_once_its_victims_shield_has_ended() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8).preempting());
    world.policy("q", PolicyRecord { min_runtime: secs(10), ..PolicyRecord::default() });
    world.run("low", job("q", 4));
    world.queue("q", queue(3).preempting());
    world.submit("high", job("q", 2).priority(1));
    assert!(!world.has_started("high"));
    world.pass(11);
    assert_eq!((world.victims(), world.running()), (vec!["low"], vec!["high"]));
}

#[test]
fn quota_that_a_queue_never_lends_counts_towards_how_far_up_it_borrows() {
    let mut world = World::new(&[1]);
    world.cohort("org", None, 8);
    world.cohort("lab", Some("org"), 3);
    world.queue("keeper", member("lab", 2).limiting(|quota| quota.lending_limit = Some(0)));
    world.queue("other", member("org", 0));
    world.queue("alone", queue(8));
    world.run("filler", job("alone", 8));
    world.submit("older", job("keeper", 5));
    world.submit("newer", job("other", 5));
    world.end("filler", Progress::Succeeded);
    world.settle();
    assert_eq!(world.running(), ["older"]);
}

#[test]
fn one_that_has_its_quota_but_no_node_does_not_make_its_line_seem_to_borrow() {
    let mut world = World::new(&[1]);
    world.cohort("org", None, 5);
    world.queue("owner", member("org", 3));
    world.queue("guest", member("org", 0));
    world.queue("alone", queue(8));
    world.run("filler", job("alone", 4));
    world.queue("local", member("org", 0).local());
    world.submit("first", job("local", 8).local());
    world.submit("borrows", job("guest", 3));
    world.submit("wide", job("owner", 5));
    world.submit("entitled", job("owner", 3));
    assert_eq!(["borrows", "wide", "entitled"].map(|job| world.has_started(job)), [false; 3]);
    world.end("first", Progress::Succeeded);
    world.settle();
    assert_eq!(world.running(), ["entitled", "filler"]);
}
