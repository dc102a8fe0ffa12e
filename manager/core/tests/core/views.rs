//! What the core tells on request, for fleets made by chance.

use fleetq_core::*;

use crate::world::*;

/// Three queues in one cohort, and more jobs than they and two workers can take.
fn busy_fleet(seed: u64) -> (World, Vec<String>) {
    let (mut dice, mut world) = (Dice(seed), World::new(&[2, 1]));
    for name in ["a", "b", "c"] {
        world.queue(name, member("org", dice.pick(&[0, 3, 8, 16])));
    }
    let jobs: Vec<String> = (0..10).map(|number| format!("job{number}")).collect();
    for name in &jobs {
        world.submit(name, gang(dice.pick(&["a", "b", "c"]), dice.pick(&[1, 1, 2, 4]), dice.pick(&[1, 3, 5, 8, 9])));
    }
    world.pass(5);
    (world, jobs)
}

#[test]
fn whatever_waits_has_a_blocker_with_a_mend_and_asking_changes_nothing() {
    for_seeds(100, |seed| {
        let (mut world, jobs) = busy_fleet(seed);
        for name in &jobs {
            let Explanation { blockers, position, open_clusters, .. } = world.core.explain(&key(name)).unwrap();
            assert_eq!((blockers.is_empty(), position.is_none()), (world.runs(name), world.runs(name)), "{name}");
            assert!(blockers.iter().all(|it| !it.cause.is_empty() && !it.mend.is_empty()), "{blockers:?}");
            let is_blocked_everywhere = blockers.iter().any(|blocker| blocker.cluster.is_none());
            assert!(open_clusters.is_empty() || is_blocked_everywhere, "{name} has room and no reason to wait");
        }
        world.assert_quiet(10);
    });
}

#[test]
fn what_is_borrowed_is_lent_and_what_queues_use_is_what_the_nodes_hold() {
    for_seeds(100, |seed| {
        let (world, _) = busy_fleet(seed);
        let queues = world.core.queue_views();
        let sum = |of: fn(&QuotaView) -> i64| {
            let teams = queues.iter().filter(|queue| queue.kind == QueueKind::ClusterQueue);
            teams.flat_map(|queue| &queue.quotas).filter(|quota| is_gpu(&quota.resource)).map(of).sum::<i64>()
        };
        assert_eq!(sum(|quota| quota.borrowed), sum(|quota| quota.lent), "{queues:#?}");

        let (nodes, clusters) = (world.core.node_views(usize::MAX), world.core.cluster_views());
        let held: i64 = nodes.values().flatten().flat_map(|node| node.held.values()).sum();
        let free: i64 = clusters.iter().flat_map(|cluster| &cluster.flavors).map(|room| room.free_gpus).sum();
        assert_eq!((held, free), (sum(|quota| quota.used), 24 - held));
    });
}
