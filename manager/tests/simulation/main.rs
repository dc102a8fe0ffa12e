//! The real core and the real shims, together under faults that a seed chooses. See docs/fault-simulation.md.

#[path = "../../core/tests/core/world/build.rs"]
#[allow(dead_code, reason = "the core's own tests use the rest")]
mod build;
mod checks;
mod engine;
mod manager;
mod script;
#[path = "../../core/tests/core/world/seeds.rs"]
#[allow(dead_code, reason = "the core's own tests use the rest")]
mod seeds;
#[path = "../../core/tests/core/world/stored.rs"]
mod stored;
mod tally;
mod worker;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::sync::Mutex;

use build::{GPU, key};
use engine::Journal;
use seeds::{Dice, chosen_seeds};
use tally::Tally;
use world::World;

const SEEDS: u64 = 1000;

fn play(seed: u64, digests: bool) -> World {
    let mut world = World::new(seed, Journal::new(digests));
    world.play();
    world
}

#[derive(Default)]
struct Outcome {
    tally: Tally,
    /// By seed.
    failures: BTreeMap<u64, String>,
}

impl Outcome {
    fn of(seeds: std::ops::Range<u64>) -> Self {
        let (seeds, outcome) = (Mutex::new(seeds), Mutex::new(Self::default()));
        let next = || seeds.lock().unwrap().next();
        let work = || {
            while let Some(seed) = next() {
                match catch_unwind(|| play(seed, false).tally) {
                    Ok(tally) => outcome.lock().unwrap().tally.add(&tally),
                    Err(panic) => {
                        let message = panic.downcast::<String>().map_or("panic".to_owned(), |message| *message);
                        outcome.lock().unwrap().failures.insert(seed, message);
                    }
                }
            }
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
        outcome.into_inner().unwrap()
    }

    /// One line for each check that failed.
    fn summary(&self) -> String {
        let mut by_check: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
        for (seed, message) in &self.failures {
            by_check.entry(message.split(':').next().unwrap()).or_default().push(*seed);
        }
        let line = |seeds: &Vec<u64>| {
            let (count, first) = (seeds.len(), &seeds[..seeds.len().min(8)]);
            format!("{count} seeds, from {first:?}: {}\n", self.failures[&seeds[0]])
        };
        by_check.values().map(line).collect()
    }
}

#[test]
fn every_promise_holds_under_faults() {
    let seeds = chosen_seeds(SEEDS);
    let outcome = Outcome::of(seeds.clone());
    println!("seeds {seeds:?}: {:?}", outcome.tally);
    if let Some(seed) = outcome.failures.keys().next() {
        let command = "cargo test --workspace --test simulation every_promise -- --nocapture";
        let replay = format!("FLEETQ_SEEDS={seed}..{} FLEETQ_TRACE=1 {command}", seed + 1);
        panic!("{} seeds fail\n{}Replay the first with\n  {replay}", outcome.failures.len(), outcome.summary());
    }
    let unseen = outcome.tally.unseen();
    assert!(seeds.end - seeds.start < SEEDS || unseen.is_empty(), "no seed brings about {unseen:?}");
}

#[test]
fn a_seed_replays_exactly() {
    let digests = || (0..8).map(|seed| play(seed, true).journal.digest()).collect::<Vec<_>>();
    // Another thread has other keys for its hash maps.
    let (first, second) = (digests(), std::thread::spawn(digests).join().unwrap());
    assert_eq!(first, second);
    assert_ne!(first[0], first[1], "the digest does not tell two runs apart");
}
