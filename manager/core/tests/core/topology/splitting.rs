//! Each part of a split gang keeps to the gang's topology constraint by itself.

use super::*;

fn racks_of_parts<'w>(world: &'w World, job: &str) -> Vec<BTreeSet<&'w str>> {
    let parts = world.workers.values().flat_map(Worker::running).filter(|one| *one.id.job.name == *job);
    parts.map(|part| part.planned[0].nodes.iter().map(|(node, _)| &node[..4]).collect()).collect()
}

#[test]
fn each_part_gets_one_rack() {
    let mut world = fleet(&[&[&[2, 3]], &[&[4, 1]]]);
    world.submit("large", gang("q", 8, 8).requiring(RACK).over(2));
    assert!(world.why("large").starts_with("Never fits"), "{}", world.why("large"));
    assert!(world.why("large").contains("split over up to 2 clusters, there is room for 7 of 8 pods"));
    world.run("wide", gang("q", 7, 8).requiring(RACK).over(2));
    assert_eq!(world.shares("wide"), [("w1", 3), ("w2", 4)]);
    assert_eq!(racks_of_parts(&world, "wide"), [["b0r1"].into(), ["b0r0"].into()]);
}

#[test]
fn a_part_is_a_whole_number_of_slices() {
    let mut world = fleet(&[&[&[3, 3]], &[&[5]]]);
    world.run("wide", gang("q", 8, 8).sliced(RACK, 2).over(2));
    assert_eq!(world.shares("wide"), [("w1", 4), ("w2", 4)]);
}

#[test]
fn victims_come_only_from_the_racks_that_the_parts_get() {
    let mut world = fleet(&[&[&[2, 2]], &[&[2, 2]]]);
    for worker in ["w1", "w2"] {
        for node in ["b0r0n0", "b0r0n1", "b0r1n0"] {
            world.run(&format!("{worker}-{node}"), job("q", 8).on(worker).at(node));
        }
    }
    world.run("wide", gang("q", 4, 8).requiring(RACK).over(2).priority(1));
    assert_eq!(world.victims(), ["w1-b0r1n0", "w2-b0r1n0"]);
    assert_eq!(racks_of_parts(&world, "wide"), [["b0r1"].into(), ["b0r1"].into()]);
}

#[test]
fn a_failed_node_is_replaced_within_its_part() {
    let mut world = fleet(&[&[&[3]], &[&[3]]]);
    world.run("other", job("q", 8).on("w1").at("b0r0n2"));
    world.run("wide", gang("q", 5, 8).requiring(RACK).over(2));
    world.end("other", Progress::Succeeded);
    world.fail_nodes("wide", &["b0r0n0"]);
    world.pass(1);
    assert_eq!(world.reasons("wide"), ["Started", "NodesReplaced"]);
    assert_eq!(world.shares("wide"), [("w1", 2), ("w2", 3)]);
}
