//! Required, preferred and unconstrained levels, slices and groups, on one cluster.

use super::*;

#[test]
fn a_required_level_gets_the_tightest_domain_that_holds_the_gang() {
    let mut world = fleet(&[&[&[4, 2], &[3]]]);
    for (name, count, rack) in [("three", 3, "b1r0"), ("two", 2, "b0r1"), ("four", 4, "b0r0")] {
        world.run(name, gang("q", count, 8).requiring(RACK));
        assert_eq!(world.racks(name), [rack]);
    }
}

#[test]
fn racks_of_one_name_in_other_blocks_or_clusters_are_other_places() {
    let mut world = fleet(&[&[&[2], &[2]], &[&[2]]]);
    world.submit("gang", gang("q", 3, 8).requiring(RACK));
    let why = world.why("gang");
    assert!(why.starts_with("Never fits: the largest gang that could fit is 2 of these pods"), "{why}");
    assert!(why.contains("w1: the best example.com/rack has room for 2 of 3 pods"), "{why}");
    world.pass(2);
    assert_eq!(world.queue_report("q").0.reserving, 0);
}

#[test]
fn a_gang_waits_for_its_rack_without_quota_and_others_pass() {
    let mut world = fleet(&[&[&[2, 2]]]);
    world.run("left", job("q", 1).at("b0r0n0"));
    world.run("right", job("q", 1).at("b0r1n0"));
    world.submit("gang", gang("q", 2, 8).requiring(RACK));
    assert!(world.why("gang").starts_with("Not now: w1: the best example.com/rack has room for 1 of 2 pods"));
    world.run("small", job("q", 2));
    world.end("right", Progress::Succeeded);
    world.end("small", Progress::Succeeded);
    assert_eq!(world.racks("gang"), ["b0r1"]);
}

#[test]
fn a_preferred_level_widens_only_as_far_as_it_must() {
    for (count, racks) in [(3, &["b1r0"][..]), (4, &["b0r0", "b0r1"]), (6, &["b0r0", "b0r1", "b1r0"])] {
        let mut world = fleet(&[&[&[2, 2], &[3]]]);
        world.run("gang", gang("q", count, 8).preferring(RACK));
        assert_eq!(world.racks("gang"), racks);
        assert!(world.ranks("gang").is_sorted(), "neighbouring ranks are apart: {:?}", world.ranks("gang"));
    }
}

#[test]
fn unconstrained_pods_fill_gaps_and_leave_the_large_rack_whole() {
    let mut world = fleet(&[&[&[4, 1, 2]]]);
    world.run("loose", gang("q", 3, 8));
    assert_eq!(world.racks("loose"), ["b0r1", "b0r2"]);
}

#[test]
fn each_slice_shares_a_domain_and_so_does_each_slice_within_it() {
    let mut world = fleet(&[&[&[3, 1, 2], &[1]]]);
    world.edit_node("w1", "b0r0n0", |node| node.foreign_use = [(GPU.into(), 4)].into());
    world.run("gang", gang("q", 8, 4).requiring(BLOCK).sliced(RACK, 4).sliced(HOST, 2));
    let nodes = ["b0r0n1", "b0r0n2", "b0r2n0", "b0r2n1"];
    assert_eq!(world.ranks("gang"), nodes.iter().flat_map(|node| [*node; 2]).collect::<Vec<_>>());
}

#[test]
fn partial_admission_keeps_slices_whole() {
    let mut world = fleet(&[&[&[3, 2]]]);
    world.run("gang", gang("q", 8, 8).sliced(RACK, 2).at_least(1));
    assert_eq!(world.reservation("gang").pod_sets[0].count, 4);
}

#[test]
fn a_leader_and_its_workers_share_their_domain() {
    let mut world = fleet(&[&[&[2, 3, 4]]]);
    world.run("gang", gang("q", 2, 8).requiring(RACK).led_by(1));
    assert_eq!((world.racks("gang"), world.ranks("gang").len()), (vec!["b0r1"], 3));
}

#[test]
fn the_workload_shows_hosts_or_else_whole_paths_and_a_restart_writes_neither_again() {
    let mut world = fleet(&[&[&[2], &[1]]]);
    world.run("hosts", gang("q", 3, 4).requiring(RACK));
    assert_eq!(world.shown("hosts"), [("b0r0n0".into(), 2), ("b0r0n1".into(), 1)]);
    let writes = world.writes;
    world.restart();
    world.pass(5);
    assert!(world.writes <= writes + 1, "only PodsReady is still to be written");

    let mut world = fleet(&[&[&[2], &[1]]]);
    world.set_levels(&[BLOCK, RACK]);
    world.run("racks", gang("q", 5, 4).preferring(RACK));
    assert_eq!(world.shown("racks"), [("b0/r0".into(), 4), ("b1/r0".into(), 1)]);
}

#[test]
fn a_request_that_makes_no_sense_says_why_and_holds_up_nobody() {
    let mut world = fleet(&[&[&[4]]]);
    world.queue("here", queue(8).local());
    for (spec, expected) in [
        (gang("q", 2, 1).requiring("row"), "has no level row; name one of example.com/rack, example.com/block, kub"),
        (gang("q", 4, 1).sliced(RACK, 3), "the slice size 3 does not divide 4 pods"),
        (gang("q", 4, 1).sliced(RACK, 0), "the slice size 0"),
        (gang("q", 4, 1).requiring(RACK).sliced(BLOCK, 2), "do not lie within what holds them"),
        (gang("q", 2, 1).pod(|pods| pods.topology.group = Some("g".into())), "exactly two pod sets"),
        (gang("here", 2, 1).local().requiring(RACK), "use a queue that dispatches"),
    ] {
        let name = format!("job{}", world.jobs.len());
        world.submit(&name, spec);
        assert!(
            world.why(&name).starts_with("Never fits") && world.why(&name).contains(expected),
            "{}",
            world.why(&name)
        );
    }
    world.run("plain", job("q", 8));
}

#[test]
fn a_flavor_without_a_topology_is_passed_over_by_a_job_that_needs_one() {
    let mut world = fleet(&[&[&[2]]]);
    world.configure(Observation::Flavor("plain".into(), Some(FlavorRecord::default())));
    world.queue(
        "two",
        queue(16).edit(|queue| {
            queue.groups[0].flavors.insert(0, "plain".into());
            queue.quotas.insert(gpus_of("plain"), Quota { nominal: 16, ..Quota::default() });
        }),
    );
    world.run("gang", gang("two", 2, 8).requiring(RACK));
    assert_eq!(world.reservation("gang").charge.usage, [(gpus_of("gpu"), 16)].into());
}
