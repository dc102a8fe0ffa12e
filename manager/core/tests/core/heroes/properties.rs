//! What holds of leases in random cohort trees. A failure names its seed, which replays exactly.

use std::collections::BTreeMap;

use super::*;

const TEAMS: [&str; 4] = ["a", "b", "c", "exempt"];

/// The teams' nominal GPUs. There are as many nodes as they add up to, or a few more.
fn random_org(seed: u64) -> (World, BTreeMap<&'static str, i64>) {
    let mut dice = Dice(seed);
    let nominal: BTreeMap<_, _> = TEAMS.into_iter().map(|team| (team, dice.pick(&[8, 16, 24]))).collect();
    let nodes = usize::try_from(nominal.values().sum::<i64>() / 8).unwrap() + dice.pick(&[0, 0, 2]);
    let settings = if dice.one_in(3) { fair(FairSharing::FinalThenInitialShare) } else { Settings::default() };
    // Such a search for victims takes a turn for each cluster, as it does in a large fleet.
    let settings = if nodes.is_multiple_of(3) { Settings { victims_per_turn: 0, ..settings } } else { settings };
    let mut world = World::with(settings, &[nodes / 2, nodes - nodes / 2]);
    world.cohort("lab", Some("org"), 0);
    for (team, gpus) in &nominal {
        let (lending, borrowing) =
            (dice.pick(&[None, None, Some(0), Some(8)]), dice.pick(&[None, None, Some(0), Some(8)]));
        let mut record = member(dice.pick(&["org", "lab"]), *gpus)
            .limiting(|quota| (quota.lending_limit, quota.borrowing_limit) = (lending, borrowing));
        record.preemption.reclaim = dice.pick(&[Reclaim::Never, Reclaim::LowerPriority, Reclaim::Any]);
        world.queue(team, if dice.one_in(2) { record.preempting() } else { record });
    }
    world.queue("hero", member(dice.pick(&["org", "lab"]), 0).preempting().reclaiming());
    world.dice = dice;
    (world, nominal)
}

/// A job comes or goes, or the manager restarts.
fn churn(world: &mut World, round: usize) {
    let running: Vec<String> = world.running().into_iter().map(str::to_owned).collect();
    match world.dice.below(10) {
        0..=4 => {
            let (team, gpus) = (world.dice.pick(&TEAMS), world.dice.pick(&[2, 4, 8, 8]));
            let spec = gang(team, world.dice.pick(&[1, 1, 2]), gpus).priority(world.dice.pick(&[0, 1, 2]));
            let exit = world.dice.pick(&[0, 0, 2]);
            world.submit(&format!("{team}{round}"), spec.exiting_in(exit));
        }
        5 | 6 => {
            let spec = gang("hero", world.dice.pick(&[1, 2, 3, 5]), 8).over(2).priority(world.dice.pick(&[0, 3]));
            world.submit(&format!("hero{round}"), spec);
        }
        7 => world.restart(),
        _ if running.is_empty() => {}
        _ => {
            let job = &running[world.dice.below(running.len())];
            world.end(job, Progress::Succeeded);
        }
    }
    world.pass(4);
}

fn gpus_held(holders: &[Holder], queue: &str) -> i128 {
    let own = holders.iter().filter(|holder| *holder.reservation.charge.cluster_queue == *queue);
    own.flat_map(|holder| holder.reservation.charge.usage.values()).sum()
}

#[test]
fn an_exempt_queue_never_loses_a_job_or_quota_to_a_hero() {
    let mut evictions = 0;
    for_seeds(150, |seed| {
        let (mut world, nominal) = random_org(seed);
        let limit = world.dice.pick(&[16, 32, 1000]);
        world.lease(|lease| {
            weighing(&[("exempt", 0.0)])(lease);
            lease.limits.insert(gpus_of("gpu"), limit);
        });
        for round in 0..50 {
            churn(&mut world, round);
            let mut holders = world.holders();
            holders.retain(|holder| holder.workload.status.stage.reservation().is_some());
            let debits = || holders.iter().flat_map(|holder| &holder.reservation.charge.debits);
            let taken = |team: &str| {
                debits().filter(|(donor, _)| **donor.name() == *team).flat_map(|(_, it)| it.values()).sum()
            };
            assert_eq!((taken("exempt"), TEAMS.map(taken).iter().sum()), (0, gpus_held(&holders, "hero")));
            assert!(
                gpus_held(&holders, "hero") <= limit.into()
                    && TEAMS.iter().all(|team| taken(team) <= nominal[team].into())
            );
            let all: i128 = TEAMS.iter().chain(&["hero"]).map(|queue| gpus_held(&holders, queue)).sum();
            assert!(all <= nominal.values().sum::<i64>().into(), "more is held than the cohort has");
        }
        for Preemption { victim, by, .. } in &world.preemptions {
            assert!(!(victim.starts_with("exempt") && by.starts_with("hero")), "{victim} is evicted for {by}");
            assert!(!victim.starts_with("hero") || by.starts_with("hero"), "{by} reclaims from {victim}");
        }
        evictions += TEAMS.map(|team| world.losses(team)).iter().sum::<usize>();
        world.pass(20);
        world.assert_quiet(20);
    });
    assert!(evictions > 0, "no hero has evicted anyone");
}

#[test]
fn without_an_active_lease_no_queue_within_its_nominal_quota_loses_a_job_to_another() {
    let mut judged = 0;
    for_seeds(150, |seed| {
        let (mut world, nominal) = random_org(seed);
        (world.is_prompt, world.decisions) = (true, Some(Vec::new()));
        let begins = world.now + secs(world.dice.pick(&[0, 40, 9999]));
        let ends = begins + secs(60);
        world.lease(|lease| (lease.not_before, lease.not_after) = (begins, ends));
        (0..60).for_each(|round| churn(&mut world, round));
        for Preemption { victim, by, claim, ground, .. } in &world.preemptions {
            let is_the_claim = |one: &&Decision| one.taker.name == *by && one.taker.reservation.attempt == *claim;
            let Decision { at, taker, others } = world.decisions.iter().flatten().find(is_the_claim).unwrap();
            let queue = &world.jobs[&key(victim)].outline.local_queue;
            if !(begins..ends).contains(at) && *queue != taker.reservation.charge.cluster_queue {
                let owned = nominal.get(&**queue).copied().unwrap_or(0);
                assert!(gpus_held(others, queue) > owned.into(), "{victim} is within its quota, and loses to {by}");
                assert_ne!(*ground, Ground::QuotaLeased);
                judged += 1;
            }
        }
    });
    assert!(judged > 0, "no queue has lost a job to another");
}

/// One hero, or a row of heroes of one pod, takes a full fleet's quota where nodes abound or any victim's node will do.
#[test]
fn where_placement_is_free_losses_follow_the_weights_to_within_one_job() {
    for_seeds(200, |seed| {
        let mut dice = Dice(seed);
        let donors: Vec<(&str, u32, f64)> =
            ["a", "b", "c", "d"].map(|team| (team, dice.pick(&[1, 2, 4, 6]), dice.pick(&[0.5, 1.0, 1.0, 3.0]))).into();
        let all: u32 = donors.iter().map(|(_, nodes, _)| nodes).sum();
        let (pods, nodes) = (1 + u32::try_from(dice.below(all as usize)).unwrap(), all as usize);
        let layout = dice.below(3);
        let clusters = [vec![nodes], vec![nodes, nodes], vec![nodes / 2, nodes - nodes / 2]];
        let teams: Vec<(&str, i64)> = donors.iter().map(|(team, nodes, _)| (*team, 8 * i64::from(*nodes))).collect();
        let mut world = org(&clusters[layout], &teams);
        let size = if layout == 1 { dice.pick(&[2, 4, 8]) } else { 8 };
        for (team, gpus) in &teams {
            world.run_many(team, usize::try_from(gpus / size).unwrap(), &job(team, size));
        }
        world.lease(weighing(&donors.iter().map(|(team, _, weight)| (*team, *weight)).collect::<Vec<_>>()));
        if layout == 2 || dice.one_in(2) {
            world.run_many("hero", pods as usize, &job("hero", 8));
        } else {
            world.run("hero0", gang("hero", pods, 8));
        }
        let lost = |team: &str| i64::try_from(world.losses(team)).unwrap() * size;
        assert_eq!(teams.iter().map(|(team, _)| lost(team)).sum::<i64>(), 8 * i64::from(pods));
        let burden =
            |gpus: i64, nodes: u32, weight: f64| f64::from(i32::try_from(gpus).unwrap()) / (weight * f64::from(nodes));
        for (team, nodes, weight) in &donors {
            for (other, its_nodes, its_weight) in
                donors.iter().filter(|(other, nodes, _)| lost(other) < 8 * i64::from(*nodes))
            {
                let (own, its) =
                    (burden(lost(team) - size, *nodes, *weight), burden(lost(other), *its_nodes, *its_weight));
                assert!(own <= its, "{team} has lost more than one job over {other}'s share: {:?}", world.victims());
            }
        }
    });
}
