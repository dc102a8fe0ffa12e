//! Seeded runs in which writes time out and land late, watches lag, links are cut, the manager crashes between any two
//! writes, jobs preempt each other, and users change their minds. A failure names its seed, which replays exactly.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetq_core::*;

use crate::world::*;

const COHORT_GPUS: i128 = 24;
const JOBS: usize = 14;

fn holds_after_every_move(world: &World) {
    let gpus = |charge: &Charge| charge.usage.values().sum::<i128>();
    // Nothing can keep a killed manager's reservation from landing. Its successor cancels it before anything runs.
    let reserved = world.workloads.iter().filter_map(|(key, workload)| match &workload.status.stage {
        Stage::Reserved(held) if world.posthumous.contains(&(key.clone(), held.attempt)) => None,
        stage => stage.reservation(),
    });
    assert!(
        reserved.map(|held| gpus(&held.charge)).sum::<i128>() <= COHORT_GPUS,
        "more is reserved than the cohort has"
    );
    let running = || world.workers.values().flat_map(Worker::running);
    assert!(running().map(|one| gpus(&one.charge)).sum::<i128>() <= COHORT_GPUS, "more runs than the cohort has");
    let mut booked: BTreeMap<(&Name, &Name), i64> = BTreeMap::new();
    for one in running() {
        assert_eq!(world.places(&one.id.job.name).len(), 1, "{} runs twice", one.id.job.name);
        assert!(world.jobs.get(&one.key).is_none_or(|job| job.finish.is_none()), "a finished job runs");
        for (node, pods) in &one.placement[0].nodes {
            *booked.entry((&one.id.cluster, node)).or_default() += one.placement[0].requests[GPU] * i64::from(*pods);
        }
    }
    assert!(booked.values().all(|gpus| *gpus <= 8), "a node is overbooked");
}

fn meddle(world: &mut World, name: &str, strips_finalizers: bool) {
    match world.dice.below(9) {
        0 => world.delete_job(name),
        1 => _ = world.edit_job(name, |job| job.suspended = true),
        2 => world.resume(name),
        3 => _ = world.edit_workload(name, |workload| workload.active ^= true),
        4 => world.respecify(name, |spec| spec.pod(|pods| pods.count = 3 - pods.count)),
        5 => world.respecify(name, |spec| spec.priority(7)),
        6 => world.delete_workload(name),
        7 if strips_finalizers => {
            world.edit_workload(name, |workload| (workload.has_finalizer, workload.deleting) = (false, true));
        }
        _ => {
            for worker in world.workers.values_mut() {
                let at = worker.held.iter().position(|held| *held.record.id.job.name == *name);
                at.filter(|_| strips_finalizers).into_iter().for_each(|at| worker.delete(at));
            }
        }
    }
}

fn heal(world: &mut World) {
    for worker in world.workers.values_mut() {
        (worker.cut, worker.refusal) = (false, None);
    }
    let flakiness = world.flakiness.take();
    world.pass(8);
    world.flakiness = flakiness;
}

/// In half of the runs the queues preempt, and in half of those they share fairly and `b` waits for checkpoints.
fn two_queues(seed: u64, nodes: &[usize]) -> World {
    let (preempts, is_fair) = (seed % 2 == 1, seed % 4 == 3);
    let settings = if is_fair { fair(FairSharing::FinalThenInitialShare) } else { Settings::default() };
    let mut world = World::with(settings, nodes);
    for (name, record) in [("a", member("org", 16).strict()), ("b", member("org", 8))] {
        world.queue(name, if preempts { record.preempting().reclaiming() } else { record });
    }
    if is_fair {
        world.policy("b", PolicyRecord { checkpoint_wait: Duration::from_secs(2), ..PolicyRecord::default() });
    }
    world
}

/// The autoscaler of `w2` changes its mind, and cordons nodes so that it is asked again.
fn unsettle_the_autoscaler(world: &mut World) {
    if world.dice.one_in(12) {
        world.worker("w2").mood = world.dice.pick(&[Mood::Waits, Mood::Provides, Mood::Provides, Mood::Fails]);
    }
    if world.dice.one_in(8) {
        world.worker("w2").nodes.iter_mut().for_each(|node| node.usable = false);
        world.worker("w2").report_nodes();
    }
}

/// A crash forgets what only a deleted object had recorded, so a run has either crashes or such deletions.
fn run(seed: u64, autoscales: bool) {
    let (meddles, crashes) = (!seed.is_multiple_of(3), seed % 3 != 1);
    let mut world = two_queues(seed, if autoscales { &[1, 0] } else { &[2, 2] });
    if autoscales {
        let eager = ProvisioningRecord { most_retries: u32::MAX, ..ProvisioningRecord::default() };
        world.autoscale("w2", autoscaling(45), eager);
    }
    (world.dice, world.flakiness, world.invariant) = (Dice(seed), Some(12), holds_after_every_move);
    world.worker("w1").stop_time = Duration::from_secs(2);
    let mut names: Vec<String> = Vec::new();
    for round in 1..=150 {
        let (worker, chosen) =
            (["w1", "w2"][world.dice.below(2)], names.get(world.dice.below(names.len().max(1))).cloned());
        match (world.dice.below(12), chosen) {
            (0..=2, _) if names.len() < JOBS => {
                let (queue, count, gpus) =
                    (["a", "b"][world.dice.below(2)], [1, 2][world.dice.below(2)], [2, 4, 8][world.dice.below(3)]);
                names.push(format!("j{}", names.len()));
                let spec = gang(queue, count, gpus).priority(world.dice.pick(&[0, 0, 1, 2])).saving_every(60);
                world.send(&names[names.len() - 1], spec.saving_in(1));
            }
            (3 | 4, Some(name)) => {
                let progress = [Progress::Succeeded, Progress::Failed][world.dice.below(2)];
                world.worker(worker).end(&name, progress);
            }
            (5..=7, Some(name)) if meddles => meddle(&mut world, &name, !crashes),
            (8, _) if crashes => world.restart(),
            (9, _) => world.worker(worker).cut ^= true,
            (10, _) => world.worker(worker).refusal = world.worker(worker).refusal.xor(Some("not today")),
            _ => {}
        }
        if autoscales {
            unsettle_the_autoscaler(&mut world);
        }
        for _ in 0..world.dice.below(15) {
            world.step();
        }
        world.tick();
        if round % 30 == 0 {
            heal(&mut world);
        }
    }
    finish(&mut world, &names);
    if !meddles {
        for name in &names {
            let starts = world.starts.iter().filter(|(job, _)| **job == **name).count();
            let preemptions = world.victims().iter().filter(|victim| *victim == name).count();
            assert!((1..=1 + preemptions).contains(&starts), "{name} runs again without having been preempted");
        }
    }
}

fn finish(world: &mut World, names: &[String]) {
    (world.flakiness, world.worker("w2").mood) = (None, Mood::Provides);
    heal(world);
    for name in names {
        world.resume(name);
        world.edit_workload(name, |workload| workload.active = true);
    }
    for _ in 0..300 {
        if world.jobs.values().all(|job| job.finish.is_some()) {
            break;
        }
        world.pass(1);
        for name in names {
            world.end(name, Progress::Succeeded);
        }
    }
    assert_eq!(world.jobs.values().find(|job| job.finish.is_none()), None, "a job is lost");
    world.pass(50);
    let writes = world.writes;
    world.pass(35);
    assert_eq!(world.writes, writes, "writes go on without input");
    for queue in ["a", "b"] {
        let (report, _) = world.queue_report(queue);
        assert_eq!((report.pending, report.reserving, report.usage[0].reserved), (0, 0, 0), "quota has leaked");
    }
    for name in names {
        world.delete_job(name);
    }
    world.pass(61);
    assert!(
        world.workloads.is_empty() && world.workers.values().all(|worker| worker.held.is_empty()),
        "something is left"
    );
    assert_eq!(world.core.tracked(), 0);
}

#[test]
fn no_job_is_lost_run_twice_or_over_quota() {
    for_seeds(600, |seed| run(seed, false));
}

#[test]
fn nor_is_one_that_needs_an_autoscaler() {
    for_seeds(200, |seed| run(seed, true));
}
