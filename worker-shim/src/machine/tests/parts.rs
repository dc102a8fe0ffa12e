//! Parts of a gang that is split over several clusters.

use fleetq_crds::fleet::Phase::{Accepted, Running, Stopped, Succeeded};
use fleetq_crds::fleet::{AssignmentSpec, Desired, LAST_CHECKPOINT_ANNOTATION, Part};
use serde_json::json;

use super::objects::{bound, finished, spec, with};
use super::rig::{Rig, is_create};

const PART: Option<Part> = Some(Part { index: 1, parts: 2, rank_offset: 3, pods: 2, world_size: 5 });

/// The first attempt of the job `g` fills the only node and the namespace's quota.
fn running(part: Option<Part>) -> Rig {
    let mut rig = Rig::new(1);
    rig.assign("g", AssignmentSpec { part, ..spec("g", &[("n0", 2)]) });
    rig.pod(bound("g", "p", "n0", "Running"));
    rig.pod(bound("g", "q", "n0", "Running"));
    set_pod_quota(&mut rig, 2);
    rig.pass(2_000);
    rig.log.clear();
    rig
}

fn set_pod_quota(rig: &mut Rig, used: u32) {
    rig.quota(&json!({"hard": {"pods": "2"}}), &json!({"pods": used.to_string()}));
}

fn hold_next_attempt(rig: &mut Rig) {
    let next = AssignmentSpec { part: PART, attempt: 1, ..spec("g", &[("n0", 2)]) };
    rig.assign("g2", AssignmentSpec { desired: Desired::Hold, replaces: vec!["g".to_owned()], ..next });
    assert_eq!((rig.verdict("g2"), rig.count(is_create)), ((Some(Accepted), ""), 0));
}

fn succeed(rig: &mut Rig) {
    rig.pod(bound("g", "p", "n0", "Succeeded"));
    rig.pod(bound("g", "q", "n0", "Succeeded"));
    rig.patch_job("g", finished("Complete"));
    set_pod_quota(rig, 0);
    assert_eq!(rig.status("g").phase, Some(Succeeded));
}

#[test]
fn a_gang_that_moves_takes_the_place_of_its_surviving_part_once_that_has_stopped() {
    let mut rig = running(PART);
    hold_next_attempt(&mut rig);
    rig.desire("g2", Desired::Run);
    rig.pass(10_000);
    assert_eq!((rig.status("g").phase, rig.count(is_create)), (Some(Running), 0));

    rig.desire("g", Desired::Stop);
    rig.remove_pod("p");
    assert_eq!(rig.count(is_create), 0);
    set_pod_quota(&mut rig, 0);
    rig.remove_pod("q");
    rig.pass(2_000);
    assert_eq!((rig.status("g").phase, rig.status("g2").job_uid.is_some()), (Some(Stopped), true));
}

#[test]
fn a_part_that_has_succeeded_keeps_its_result_and_gives_up_its_name() {
    let mut rig = running(PART);
    succeed(&mut rig);
    hold_next_attempt(&mut rig);
    let result = rig.status("g").clone();
    rig.pass(2_000);
    assert_eq!(rig.jobs["g"]["metadata"]["uid"].as_str(), result.job_uid.as_deref());

    rig.desire("g2", Desired::Run);
    rig.pass(2_000);
    assert_eq!((rig.status("g"), rig.status("g2").job_uid.is_some()), (&result, true));
}

#[test]
fn a_whole_job_that_has_succeeded_is_not_run_again_until_the_manager_lets_go_of_it() {
    let mut rig = running(None);
    hold_next_attempt(&mut rig);
    succeed(&mut rig);
    rig.desire("g2", Desired::Run);
    rig.pass(10_000);
    assert_eq!(rig.count(is_create), 0);
    rig.withdraw("g");
    rig.pass(2_000);
    assert!(rig.status("g2").job_uid.is_some());
}

#[test]
fn only_a_part_tells_whether_a_running_pod_reports_saves() {
    for part in [PART, None] {
        let mut rig = running(part);
        assert!(!rig.status("g").saves);
        let saver =
            with(rig.pods["p"].clone(), json!({"metadata": {"annotations": {LAST_CHECKPOINT_ANNOTATION: "1"}}}));
        rig.pod(saver);
        rig.restart();
        rig.pass(1_000);
        assert_eq!(rig.status("g").saves, part.is_some());
        rig.remove_pod("p");
        rig.pass(1_000);
        assert!(!rig.status("g").saves);
    }
}
