//! The order of the line, as it is shown to those who ask.

use fleetq_core::*;

use crate::world::*;

fn line(world: &World) -> Vec<String> {
    world.core.line("q").unwrap().iter().map(|key| key.name.to_string()).collect()
}

fn keys(jobs: &[&str]) -> Vec<String> {
    jobs.iter().map(|job| key(job).name.to_string()).collect()
}

#[test]
fn workloads_start_in_the_order_in_which_the_line_shows_them() {
    for_seeds(20, |seed| {
        let (mut world, mut dice) = (World::new(&[1]), Dice(seed));
        world.configure(Observation::PriorityClasses(vec![0, 10, 20]));
        world.queue("q", queue(8));
        let aging = Some(Aging { interval: secs(60), ceiling: 20 });
        world.policy("q", PolicyRecord { aging, ..PolicyRecord::default() });
        world.run("first", job("q", 8));
        for index in 0..8 {
            // Different sizes make different shapes, of which no two fit together.
            world.submit(&format!("j{index}"), job("q", dice.pick(&[5, 6, 8])).priority(dice.pick(&[0, 10, 20])));
            world.pass(dice.pick(&[0, 7, 45]));
        }
        for left in (1..=8).rev() {
            let (shown, running) = (line(&world), world.running()[0].to_owned());
            assert_eq!(shown.len(), left);
            world.end(&running, Progress::Succeeded);
            assert_eq!(keys(&world.running()), shown[..1], "seed {seed}");
        }
    });
}

#[test]
fn a_claim_stands_first_and_what_cannot_be_tried_stands_last() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8).preempting());
    world.run("low", job("q", 8).exiting_in(10));
    world.submit("local", job("q", 8).priority(9).local());
    world.submit("claims", job("q", 8).priority(5));
    world.submit("huge", job("q", 16).priority(7));
    world.submit("waits", job("q", 8));
    world.pass(2);
    assert!(world.is_claiming("claims"));
    assert_eq!(line(&world), keys(&["claims", "huge", "waits", "local"]));
    assert_eq!(world.queue_report("q").0.pending, 4);
    assert_eq!(world.core.line("other"), None);
}
