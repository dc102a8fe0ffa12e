//! The choice among clusters.

use super::*;

fn set_cost(world: &mut World, worker: &str, cost: i64) {
    world.configure(Observation::WorkerPolicy(worker.into(), Some(WorkerPolicyRecord { cost, ..Default::default() })));
    world.settle();
}

#[test]
fn a_gang_goes_to_the_one_cluster_that_has_a_rack_for_it() {
    let mut world = fleet(&[&[&[2, 2, 2, 2]], &[&[1, 4]]]);
    world.run("gang", gang("q", 4, 8).requiring(RACK));
    assert_eq!((world.places("gang"), world.racks("gang")), (vec!["w2"], vec!["b0r1"]));
}

#[test]
fn the_topology_that_a_job_prefers_comes_before_cost_and_cost_before_packing() {
    let mut world = fleet(&[&[&[2, 2, 2]], &[&[4, 1]]]);
    set_cost(&mut world, "w2", 10);
    world.run("close", gang("q", 4, 8).preferring(RACK));
    world.run("cheap", job("q", 8));
    assert_eq!((world.places("close"), world.places("cheap")), (vec!["w2"], vec!["w1"]));
    set_cost(&mut world, "w2", -1);
    world.run("cheaper", job("q", 8));
    assert_eq!(world.places("cheaper"), ["w2"]);
}

#[test]
fn among_equals_the_queues_placement_decides() {
    for (cluster_order, expected) in [
        (ClusterOrder::Pack, ["w2", "w2"]),
        (ClusterOrder::Spread, ["w3", "w3"]),
        (ClusterOrder::InOrder, ["w1", "w1"]),
    ] {
        let mut world = fleet(&[&[&[2]], &[&[1]], &[&[3]]]);
        world.policy("q", PolicyRecord { cluster_order, ..PolicyRecord::default() });
        world.run_many("job", 2, &job("q", 4));
        assert_eq!([world.places("job0")[0], world.places("job1")[0]], expected, "{cluster_order:?}");
    }
}

#[test]
fn pack_keeps_whole_nodes_and_racks_free_across_the_fleet() {
    let mut world = fleet(&[&[&[2, 2]], &[&[2, 2], &[2]]]);
    world.run("seed", job("q", 2).on("w2"));
    world.run_many("small", 7, &job("q", 2));
    world.run_many("gang", 4, &gang("q", 2, 8).requiring(RACK));
}
