//! Workers that are lost, and workers that are drained.

mod drains;
mod fences;
mod moves;

use fleetq_core::*;

use crate::world::*;

const T: u64 = TIMEOUT.as_secs();

/// The job runs on `w1`, which is the smallest worker.
fn running_on_w1(nodes: &[usize], quota: i64, spec: Spec) -> World {
    let mut world = World::new(nodes);
    world.queue("q", queue(quota).preempting());
    world.submit("train", spec);
    assert_eq!(world.places("train"), ["w1"]);
    world
}

fn heal(world: &mut World, worker: &str) {
    world.worker(worker).cut = false;
    world.pass(4);
}

fn starts(world: &World, job: &str) -> usize {
    world.starts.iter().filter(|(name, _)| **name == *job).count()
}

fn reserved(world: &World) -> i128 {
    world.queue_report("q").0.usage[0].reserved
}

fn every_mode() -> PolicyRecord {
    PolicyRecord { allowed_failover: [true; 3], ..PolicyRecord::default() }
}
