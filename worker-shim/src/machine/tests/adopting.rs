//! Taking over a job that MultiKueue has left here.

use fleetq_crds::fleet::{ASSIGNMENT_LABEL, AssignmentSpec, Desired, NOTHING_TO_ADOPT, Phase};
use serde_json::{Value, json};

use super::objects::{GPU, bound, finished, spec, with};
use super::rig::{Rig, is_create, is_pod_deletion};
use crate::machine::{Action, Adoption, Fault, Found, JobCall, Reply};

impl Rig {
    /// Takes every pod for one of the job's.
    pub(super) fn sweep(&mut self, Adoption { attempt, key, .. }: Adoption) -> Reply {
        let label = json!({"metadata": {"labels": {ASSIGNMENT_LABEL: attempt}}});
        let lacks_label = |object: &&Value| object["metadata"]["labels"][ASSIGNMENT_LABEL].is_null();
        if self.jobs.get(&key.name).as_ref().is_some_and(lacks_label) {
            self.call_job(&key.name, JobCall::Patch(label.clone())).unwrap();
        }
        for pod in self.pods.values().filter(lacks_label).cloned().collect::<Vec<_>>() {
            self.tell_of_pod(with(pod, label.clone()));
        }
        let found = Found { job: self.jobs.contains_key(&key.name), live_pods: !self.pods.is_empty() };
        Reply::Adopted { attempt, result: Ok(found) }
    }

    fn booked(&self) -> Vec<(&str, u32)> {
        self.status("a").pod_sets.iter().flat_map(|set| &set.nodes).map(|node| (&*node.name, node.pods)).collect()
    }

    fn foreign_gpus(&self) -> i64 {
        self.slices.values().flat_map(|(_, slice)| &slice.nodes).filter_map(|node| node.foreign_use.get(GPU)).sum()
    }
}

/// Its beat is older than any timeout.
fn adopting() -> AssignmentSpec {
    AssignmentSpec { adopts: true, beat: 0, pod_sets: Vec::new(), manifest: String::new(), ..spec("a", &[]) }
}

fn unlabelled(name: &str, node: &str) -> Value {
    with(bound("a", name, node, "Running"), json!({"metadata": {"labels": {ASSIGNMENT_LABEL: null}}}))
}

/// The job `a` runs on both nodes, and no watch shows it.
fn left_behind() -> Rig {
    let mut rig = Rig::new(2);
    let job = serde_json::from_str(&spec("a", &[("n0", 1), ("n1", 1)]).manifest).unwrap();
    rig.jobs.insert("a".to_owned(), with(job, json!({"metadata": {"uid": "copy"}})));
    rig.pod(unlabelled("p0", "n0"));
    rig.pod(unlabelled("p1", "n1"));
    rig
}

#[test]
fn a_running_job_is_booked_where_its_pods_are_and_left_to_run_even_by_the_next_shim() {
    let mut rig = left_behind();
    rig.pass(5_000);
    assert_eq!(rig.foreign_gpus(), 8);
    rig.assign("a", adopting());
    for _ in 0..2 {
        rig.pass(5_000);
        assert_eq!((rig.verdict("a").0, rig.foreign_gpus()), (Some(Phase::Running), 0));
        assert_eq!(rig.booked(), [("n0", 1), ("n1", 1)]);
        assert_eq!(rig.count(is_create) + rig.count(is_pod_deletion), 0);
        assert!(rig.jobs["a"]["spec"]["suspend"].is_null());
        rig.restart();
    }

    rig.remove_pod("p1");
    rig.pod(unlabelled("p2", "n0"));
    rig.patch_job("a", json!({"status": {"failed": 1}}));
    rig.pass(5_000);
    assert_eq!((rig.booked(), rig.foreign_gpus()), (vec![("n0", 2)], 0));
    assert!(rig.status("a").failed_nodes.is_empty() && rig.count(is_pod_deletion) == 0);
}

#[test]
fn a_stop_is_not_reported_while_a_pod_without_the_label_runs() {
    let mut rig = left_behind();
    rig.assign("a", adopting());
    rig.pass(5_000);
    rig.desire("a", Desired::Stop);
    assert_eq!((&rig.jobs["a"]["spec"]["suspend"], rig.count(is_pod_deletion)), (&json!(true), 2));
    rig.pod(unlabelled("late", "n0"));
    rig.remove_pod("p0");
    rig.remove_pod("p1");
    rig.pass(10_000);
    assert_eq!((rig.verdict("a").0, rig.count(is_pod_deletion)), (Some(Phase::Running), 3));
    rig.remove_pod("late");
    rig.pass(1_500);
    assert_eq!(rig.verdict("a").0, Some(Phase::Stopped));
}

#[test]
fn a_job_that_has_finished_gives_its_result_and_a_missing_one_is_never_created() {
    let mut rig = left_behind();
    rig.remove_pod("p0");
    rig.remove_pod("p1");
    rig.jobs.insert("a".to_owned(), with(rig.jobs["a"].clone(), finished("Complete")));
    rig.assign("a", adopting());
    rig.assign("b", AssignmentSpec { adopts: true, ..spec("b", &[("n0", 1)]) });
    rig.pass(100);
    assert_eq!(rig.verdict("a").0, Some(Phase::Succeeded));
    assert_eq!((rig.verdict("b"), rig.count(is_create)), ((Some(Phase::Refused), NOTHING_TO_ADOPT), 0));
}

#[test]
fn a_job_that_cannot_be_adopted_yet_is_told_of_and_tried_again() {
    let mut rig = left_behind();
    rig.holds = |action| matches!(action, Action::Adopt(_));
    rig.assign("a", adopting());
    rig.fail(Fault::Forbidden, "a webhook says no");
    rig.pass(5_000);
    assert!(rig.verdict("a").0.is_none() && rig.status("a").troubles[0].message.contains("a webhook says no"));
    rig.release();
    rig.pass(2_000);
    assert_eq!((rig.verdict("a").0, rig.status("a").troubles.len()), (Some(Phase::Running), 0));
}
