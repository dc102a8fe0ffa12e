//! Many clusters, and many jobs at once.

use fleetq_core::*;

use crate::world::*;

#[test]
fn a_reason_names_together_the_many_clusters_that_refuse_alike() {
    let mut world = World::new(&[1; 12]);
    world.queue("q", queue(100));
    world.submit("large", job("q", 9));
    assert_eq!(world.why("large").matches("one pod needs 9").count(), 1, "{}", world.why("large"));
    assert!(world.why("large").starts_with("Never fits: w1, w10, ") && world.why("large").contains("and 2 more: "));
}

#[test]
fn a_job_finds_the_one_of_a_hundred_clusters_that_takes_it() {
    let mut world = World::new(&[1; 100]);
    world.queue("q", queue(8));
    world.policy("q", PolicyRecord { cluster_order: ClusterOrder::InOrder, ..PolicyRecord::default() });
    for number in 1..100 {
        world.worker(&format!("w{number}")).refusal = Some("long ".repeat(100).leak());
    }
    world.submit("train", job("q", 8));
    assert_eq!(world.shares("train"), [("w100", 1)]);
    let stored: usize = world.status("train").bars.iter().map(|bar| bar.message.len()).sum();
    assert!(stored < 16_000, "{stored} bytes");
}

/// Ten jobs start each second.
fn rush_for(world: &mut World, seconds: usize) {
    for _ in 0..seconds {
        for at in 0..10 {
            let name = format!("j{}-{at}", world.now.0);
            world.submit(&name, job("brisk", 1));
            world.end(&name, Progress::Succeeded);
        }
        world.pass(1);
    }
}

#[test]
fn during_a_rush_a_reason_is_written_only_for_one_that_cannot_start_or_has_waited_half_a_minute() {
    let mut world = World::new(&[2]);
    world.queue("brisk", queue(8));
    world.queue("full", queue(8));
    world.run("first", job("full", 8));
    let is_told = |world: &World, job: &str| matches!(world.status(job).stage, Stage::Waiting(Some(_)));
    rush_for(&mut world, 1);
    world.submit("patient", job("full", 8));
    world.submit("huge", job("full", 9));
    assert_eq!((is_told(&world, "patient"), is_told(&world, "huge")), (false, true));
    rush_for(&mut world, 31);
    assert!(is_told(&world, "patient"));

    world.submit("late", job("full", 8));
    assert!(!is_told(&world, "late"));
    world.pass(2);
    assert!(is_told(&world, "late"));
}

/// 150 gangs, each of its own priority, need two nodes, and may evict only the job on one of four.
fn hunting_in_vain() -> World {
    let mut world = World::new(&[4]);
    world.queue("q", queue(100).preempting());
    world.run("low", job("q", 8));
    world.run_many("high", 2, &job("q", 8).priority(1000));
    world.run_many("small", 8, &job("q", 1).priority(1000));
    for priority in 1..=150 {
        world.submit(&format!("gang{priority}"), gang("q", 2, 8).priority(priority));
    }
    world.end("small0", Progress::Succeeded);
    world.pass(2);
    world
}

#[test]
fn a_crowd_that_finds_no_victims_looks_again_in_turns_and_not_at_rest() {
    let mut world = hunting_in_vain();
    let tries = world.core.tries();
    for number in 1..7 {
        world.end(&format!("small{number}"), Progress::Succeeded);
        world.settle();
    }
    assert!(world.core.tries() - tries <= 150, "{} tries for six ends", world.core.tries() - tries);
    world.pass(2);
    let tries = world.core.tries();
    world.pass(60);
    assert_eq!((world.core.tries(), world.victims()), (tries, vec![]));
}

#[test]
fn the_first_of_such_a_crowd_preempts_when_it_can_and_no_other_does() {
    let mut world = hunting_in_vain();
    for name in ["small1", "high0"] {
        world.end(name, Progress::Succeeded);
        world.settle();
    }
    assert_eq!(world.victims(), [""; 0]);
    world.pass(5);
    assert_eq!((world.victims(), world.runs("gang150")), (vec!["low"], true));
}

#[test]
fn the_first_of_such_a_crowd_starts_at_once_when_it_needs_no_victim() {
    let mut world = hunting_in_vain();
    for name in ["small1", "high0", "high1"] {
        world.end(name, Progress::Succeeded);
        world.settle();
    }
    assert_eq!((world.victims(), world.runs("gang150")), (vec![], true));
}

#[test]
fn under_fair_sharing_only_queues_that_could_have_the_lowest_share_are_tried() {
    let mut world = World::with(fair(FairSharing::FinalShare), &[40]);
    world.cohort("org", None, 40 * 8);
    let names: Vec<String> = (0..20).map(|at| format!("q{at}")).collect();
    for name in &names {
        world.queue(name, member("org", 0));
        world.run_many(&format!("{name}-old"), 2, &job(name, 8));
    }
    for name in &names {
        world.submit(&format!("{name}-new"), job(name, 8));
    }
    for name in ["q7", "q19", "q3"] {
        let tries = world.core.tries();
        world.end(&format!("{name}-old0"), Progress::Succeeded);
        world.settle();
        assert!(
            world.runs(&format!("{name}-new")) && world.core.tries() - tries <= 3,
            "{}",
            world.core.tries() - tries
        );
    }
}

#[test]
fn a_slow_api_server_is_asked_for_only_so_many_reservations_at_once() {
    let mut world = World::new(&[40]);
    world.queue("q", queue(0));
    for number in 0..300 {
        world.submit(&format!("j{number}"), job("q", 1));
    }
    let tries = world.core.tries();
    world.tell(vec![Observation::ClusterQueue("q".into(), Some(queue(300)))]);
    assert_eq!(world.core.tries() - tries, 256);
    world.settle();
    assert_eq!(world.running().len(), 300);
}

/// Three clusters of two nodes, full of lesser jobs. Each turn weighs the victims of one cluster.
fn searching_slowly() -> World {
    let mut world = World::with(Settings { victims_per_turn: 1, ..Settings::default() }, &[2, 2, 2]);
    world.queue("q", queue(100).preempting());
    for (number, priority) in [2, 2, 0, 0, 1, 1].into_iter().enumerate() {
        world.run(&format!("low{number}"), job("q", 8).priority(priority));
    }
    world
}

#[test]
fn a_search_over_several_turns_finds_the_least_harmful_victims_of_all_clusters() {
    let mut world = searching_slowly();
    world.submit("gang", gang("q", 2, 8).priority(5));
    let mut victims = world.victims();
    victims.sort_unstable();
    assert_eq!((victims, world.runs("gang")), (vec!["low2", "low3"], true));
}

#[test]
fn a_long_search_ends_though_a_borrower_ahead_of_it_keeps_bidding() {
    let mut world = World::with(Settings { victims_per_turn: 1, ..Settings::default() }, &[4, 4, 4]);
    let queues = [("borrower", member("org", 0), 9), ("owner", member("org", 200), 5)];
    for (name, record, _) in &queues {
        world.queue(name, record.clone());
    }
    for (number, (name, ..)) in queues.iter().cycle().take(12).enumerate() {
        world.run(&format!("low{number}"), job(name, 8));
    }
    for (name, _, priority) in &queues {
        world.submit(name, gang(name, 2, 8).priority(*priority));
    }
    for number in 0..40 {
        world.submit(&format!("huge{number}"), job("borrower", 9).priority(number - 40));
    }
    for (name, record, _) in queues {
        world.core.handle(Observation::ClusterQueue(name.into(), Some(record.preempting())), world.now);
    }
    // Each that leaves has the borrower's line bid anew.
    let claims = (0..40).map(|number| format!("huge{number}")).any(|name| {
        world.core.handle(Observation::JobGone(key(&name), name.as_str().into()), world.now);
        let is_claim = |action: &Action| match action {
            Action::Workload(key, WorkloadEdit::SetStatus(status)) => {
                key.name.contains("owner") && matches!(status.stage, Stage::Claiming(_))
            }
            _ => false,
        };
        std::iter::from_fn(|| world.core.poll_action()).any(|action| is_claim(&action))
    });
    assert!(claims);
}

/// A gang that needs both nodes, and may evict only the two jobs on one.
fn resting_from_a_costly_search() -> World {
    let mut world = World::with(Settings { victims_per_turn: 1, ..Settings::default() }, &[2]);
    world.queue("q", queue(100).preempting());
    world.run_many("low", 2, &job("q", 4));
    world.run_many("high", 2, &job("q", 4).priority(9));
    world.submit("gang", gang("q", 2, 8).priority(5));
    world
}

fn end_at_once(world: &mut World, jobs: &[&str]) {
    for name in jobs {
        world.end(name, Progress::Succeeded);
        world.settle();
    }
}

#[test]
fn a_costly_search_in_vain_is_repeated_after_a_pause_and_not_at_rest() {
    let mut world = resting_from_a_costly_search();
    let tries = world.core.tries();
    world.pass(60);
    assert_eq!(world.core.tries(), tries);
    end_at_once(&mut world, &["high0", "high1"]);
    assert_eq!(world.victims(), [""; 0]);
    world.pass(1);
    assert!(world.runs("gang"));
}

#[test]
fn one_that_rests_from_a_costly_search_is_still_first_to_get_what_is_freed() {
    let mut world = resting_from_a_costly_search();
    world.submit("later", gang("q", 2, 8));
    end_at_once(&mut world, &["low0", "low1", "high0", "high1"]);
    assert_eq!((world.running(), world.victims()), (vec!["gang"], vec![]));
}

#[test]
fn a_search_that_a_rest_has_put_off_falls_to_the_next_of_the_same_shape() {
    let mut world = resting_from_a_costly_search();
    world.submit("twin", gang("q", 2, 8).priority(5));
    end_at_once(&mut world, &["high0", "high1"]);
    world.delete_job("gang");
    world.pass(5);
    assert!(world.runs("twin"));
}

#[test]
fn one_that_never_fits_does_not_search_again_as_jobs_end() {
    let mut world = searching_slowly();
    world.submit("huge", gang("q", 3, 8).priority(5));
    let tries = world.core.tries();
    end_at_once(&mut world, &["low0"]);
    world.pass(5);
    assert_eq!(world.core.tries(), tries);
}

#[test]
fn a_job_is_explained_while_a_new_configuration_is_being_taken_in() {
    let mut world = World::new(&[1]);
    world.queue("gone", queue(8));
    world.queue("q", queue(8).preempting());
    world.run("low", job("q", 8).exiting_in(30));
    world.submit("high", job("q", 8).priority(1));
    world.submit("next", job("q", 8));
    world.core.handle(Observation::ClusterQueue("gone".into(), None), world.now);
    let workload = world.workloads.keys().find(|key| key.name.contains("next")).unwrap().clone();
    // These are looked at first, which ends the turn before any claim is reviewed.
    for number in 0..3000 {
        world.core.handle(Observation::JobGone(key(&format!("other{number}")), "uid".into()), world.now);
    }
    while world.core.poll_action().is_some() {}
    assert!(world.core.next_deadline().is_some_and(|at| at <= world.now));
    assert!(!world.core.explain(&workload).unwrap().blockers.is_empty());
}
