//! Seeded runs over random cohort trees, fleets and events, judged by a naive [`reference`].

mod arithmetic;
mod audit;
mod case;
mod chance;
mod reference;
mod waking;

use fleetq_core::Stage;

use crate::world::*;
use audit::Audit;
use chance::Economy;

/// Arrivals, ends, restarts and edits, and then nothing.
fn churn(mut economy: Economy, is_prompt: bool) -> Audit {
    economy.world.is_prompt = is_prompt;
    let mut audit = Audit::default();
    for round in 0..50 {
        match economy.world.dice.below(14) {
            0..=7 => {
                let spec = economy.random_job();
                economy.world.send(&format!("j{round}"), spec);
            }
            8 | 9 => economy.end_a_job(),
            10 => economy.world.restart(),
            11 => {
                economy.world.pass(2);
                audit.review(&mut economy);
                economy.edit_tree();
            }
            _ => economy.save_a_job(),
        }
        for _ in 0..economy.world.dice.below(40) {
            economy.world.step();
        }
        economy.world.tick();
        if economy.world.dice.one_in(3) {
            economy.world.stop_local_pods();
        }
        audit.review(&mut economy);
    }
    come_to_rest(&mut economy.world);
    // A restart forgets feuds, and what is kept for a head until its workers have connected.
    let has_feuds = economy.world.jobs.keys().any(|key| economy.world.is_in_a_feud(&key.name));
    if !economy.keeps_places_for_heads() && !has_feuds {
        assert_a_restart_evicts_nobody(&mut economy.world);
    }
    audit.review(&mut economy);
    Audit::review_rest(&economy);
    audit
}

/// Shields end within this many seconds, and so do waits for checkpoints and for pods.
const LONGEST_PAUSE: u64 = 12;

fn come_to_rest(world: &mut World) {
    let is_at_rest = (0..40).any(|_| {
        let before = world.writes;
        for _ in 0..LONGEST_PAUSE {
            world.pass(1);
            world.stop_local_pods();
        }
        // After a restart, an attempt whose Assignment is missing is waited out, which takes longer.
        world.writes == before && !world.workloads.values().any(|one| matches!(one.status.stage, Stage::Evicting(_)))
    });
    assert!(is_at_rest, "evictions go on without arrivals: {:#?}", world.preemptions.last_chunk::<4>());
}

fn assert_a_restart_evicts_nobody(world: &mut World) {
    world.restart();
    let evictions = world.preemptions.len();
    world.pass(4);
    assert_eq!(world.preemptions.len(), evictions, "a restart at rest finds a victim");
}

#[test]
fn every_victim_was_eligible_and_none_could_have_been_spared() {
    let (mut runs, mut claims) = (0, 0);
    for_seeds(150, |seed| {
        claims += churn(Economy::new(seed), true).claims_judged;
        runs += 1;
    });
    assert!(runs < 100 || claims > runs, "only {claims} claims were judged in {runs} runs");
}

#[test]
fn however_writes_interleave_no_limit_is_passed_and_evictions_stop_when_arrivals_do() {
    for_seeds(150, |seed| _ = churn(Economy::new(seed), false));
}

#[test]
fn with_several_flavors_and_resources_too_no_limit_is_passed_and_evictions_stop() {
    for_seeds(100, |seed| _ = churn(Economy::new(seed).diversified(), false));
}

/// Each queue always has two small jobs waiting, at priorities up to the ceiling.
fn starve(seed: u64) {
    let mut economy = Economy::new(seed);
    economy.age_every_queue();
    let large = economy.largest_jobs();
    let mut streams = vec![Vec::<String>::new(); economy.queues().len()];
    for second in 0..600 {
        for (queue, waiting) in economy.queues().zip(&mut streams) {
            waiting.retain(|name| !economy.world.has_started(name));
            if waiting.len() < 2 {
                let (name, spec) = (format!("small{queue}-{second}"), economy.small_job(queue));
                economy.world.send(&name, spec);
                waiting.push(name);
            }
        }
        if second == 5 {
            for (name, spec) in &large {
                economy.world.send(name, spec.clone());
            }
        }
        economy.world.pass(1);
        if second >= 5 && large.iter().all(|(name, _)| economy.world.has_started(name)) {
            return;
        }
    }
    let (name, _) = large.iter().find(|(name, _)| !economy.world.has_started(name)).unwrap();
    panic!("{name} starves: {:?}\n{:?}", economy.world.status(name).stage, economy.tree);
}

#[test]
fn with_aging_no_job_that_can_fit_starves_under_endless_streams() {
    for_seeds(60, starve);
}
