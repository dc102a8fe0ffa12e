//! Beats and CapacitySlices.

use fleetq_crds::fleet::CapacitySliceSpec;
use serde_json::json;

use super::objects::{GPU, bound, deleting, node, spec, stranger, with};
use super::rig::{Rig, START, is_no_beat, is_slice_write};
use crate::machine::{Action, Fault, Observation};
use crate::records::Slice;

fn foreign_gpus(rig: &mut Rig, name: &str) -> i64 {
    rig.pass(1_000);
    let node = rig.slices.values().flat_map(|(_, spec)| &spec.nodes).find(|node| node.name == name).unwrap();
    node.foreign_use.get(GPU).copied().unwrap_or(0)
}

#[test]
fn beats_come_quickly_at_first_and_then_every_two_seconds() {
    let mut rig = Rig::new(1);
    rig.pass(5_000);
    let times: Vec<_> = rig.log.iter().filter(|(_, action)| !is_no_beat(action)).map(|(at, _)| at - START).collect();
    assert_eq!(times, [0, 250, 1_000, 3_000, 5_000]);
}

#[test]
fn a_roll_call_is_answered_with_a_beat_at_once() {
    let mut rig = Rig::new(1);
    rig.pass(3_500);
    rig.see(crate::machine::Observation::RollCall);
    assert_eq!(rig.beat.beat, START + 3_500);
}

#[test]
fn the_first_beat_waits_until_the_slices_are_stored() {
    let mut rig = Rig::new(0);
    rig.nodes.insert("n0".into(), node("n0"));
    rig.pass(1);
    rig.holds = is_slice_write;
    rig.restart();
    rig.fail(Fault::Unknown, "timeout");
    rig.pass(3_000);
    assert_eq!(rig.count(|action| !is_no_beat(action)), 0);
    rig.release();
    assert_eq!(rig.beat.beat, rig.now);
}

#[test]
fn beats_grow_even_if_the_clock_was_set_back_between_shims() {
    let mut rig = Rig::new(0);
    rig.now -= 3_600_000;
    rig.restart();
    assert_eq!(rig.beat.beat, START + 1);
}

#[test]
fn neither_node_heartbeats_nor_our_own_pods_nor_a_restart_write_a_slice() {
    let mut rig = Rig::new(200);
    assert_eq!(rig.slices.len(), 4);
    rig.assign("a", spec("a", &[("n0", 2)]));
    rig.pod(bound("a", "p0", "n0", "Running"));
    rig.pod(bound("a", "p1", "n0", "Running"));
    rig.pass(1_000);
    rig.remove_pod("p1");
    rig.node(with(
        node("n1"),
        json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": "x"}]}}),
    ));
    rig.pass(5_000);
    assert_eq!(rig.count(is_slice_write), 4);
    rig.restart();
    rig.pass(4_000);
    assert_eq!(rig.count(is_no_beat), 0);
}

#[test]
fn a_foreign_pod_counts_until_it_has_ended() {
    let mut rig = Rig::new(1);
    rig.pod(stranger("s", "n0", 3));
    assert_eq!(foreign_gpus(&mut rig, "n0"), 3);
    rig.pod(deleting(stranger("s", "n0", 3)));
    assert_eq!(foreign_gpus(&mut rig, "n0"), 3);
    rig.pod(with(stranger("s", "n0", 3), json!({"status": {"phase": "Failed"}})));
    assert_eq!(foreign_gpus(&mut rig, "n0"), 0);
}

#[test]
fn our_pods_count_as_foreign_beyond_their_booking_and_once_it_is_gone() {
    let mut rig = Rig::new(1);
    rig.assign("a", spec("a", &[("n0", 1)]));
    rig.pod(with(bound("a", "p", "n0", "Running"), json!({"spec": stranger("", "n0", 5)["spec"]})));
    assert_eq!(foreign_gpus(&mut rig, "n0"), 1);
    rig.withdraw("a");
    assert_eq!(foreign_gpus(&mut rig, "n0"), 5);
    rig.remove_pod("p");
    assert_eq!(foreign_gpus(&mut rig, "n0"), 0);
}

#[test]
fn a_burst_of_changes_is_one_write_of_one_slice() {
    let mut rig = Rig::new(200);
    rig.log.clear();
    for pod in 0..8 {
        rig.pod(stranger(&format!("s{pod}"), "n7", 1));
    }
    assert_eq!(foreign_gpus(&mut rig, "n7"), 8);
    assert_eq!(rig.count(is_slice_write), 1);
}

#[test]
fn an_edited_slice_is_repaired_and_an_unknown_or_empty_one_is_deleted() {
    let mut rig = Rig::new(1);
    let (right, empty) = (rig.slices["nodes-0"].1.clone(), CapacitySliceSpec::default());
    for name in ["nodes-0", "other"] {
        rig.slices.insert(name.into(), (0, empty.clone()));
        rig.see(Observation::Slice(Slice::new(name.into(), name.into(), 2, &empty)));
    }
    rig.pass(1_000);
    assert_eq!(rig.slices.values().map(|(_, spec)| spec).collect::<Vec<_>>(), [&right]);
    rig.see(Observation::NodeDeleted { name: "n0".into() });
    rig.pass(1_000);
    assert!(rig.slices.is_empty());
}

#[test]
fn a_late_echo_of_an_earlier_write_causes_no_write() {
    let mut rig = Rig::new(1);
    let (generation, old) = rig.slices["nodes-0"].clone();
    rig.pod(stranger("s", "n0", 1));
    rig.pass(1_000);
    rig.see(Observation::Slice(Slice::new("nodes-0".into(), "nodes-0".into(), generation, &old)));
    rig.pass(1_000);
    assert_eq!(rig.count(is_slice_write), 2);
}

#[test]
fn nodes_that_outgrow_their_slice_move_without_ever_being_missing() {
    let mut rig = Rig::new(40);
    let mut stored = rig
        .slices
        .iter()
        .map(|(name, (_, spec))| (name.clone(), spec.clone()))
        .collect::<std::collections::BTreeMap<_, _>>();
    rig.log.clear();
    for number in 0..40 {
        rig.node(with(node(&format!("n{number}")), json!({"metadata": {"labels": {"big": "x".repeat(20_000)}}})));
    }
    rig.pass(5_000);
    for (_, action) in &rig.log {
        let Action::WriteSlice { name, spec } = action else { continue };
        assert!(serde_json::to_string(spec).unwrap().len() < 260 * 1024);
        stored.insert(name.clone(), spec.clone());
        let names: std::collections::BTreeSet<_> = stored.values().flat_map(|it| &it.nodes).map(|n| &n.name).collect();
        assert_eq!(names.len(), 40);
    }
    let nodes: Vec<_> = stored.values().flat_map(|spec| &spec.nodes).collect();
    assert!(nodes.len() == 40 && nodes.iter().all(|node| node.labels.contains_key("big")));
}
