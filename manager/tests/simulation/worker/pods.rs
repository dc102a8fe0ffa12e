//! A pod's life: gated at birth, bound by the scheduler once it is pinned, run and stopped by its kubelet.

use std::sync::LazyLock;

use fleetq_crds::Amounts;
use fleetq_crds::fleet::{ASSIGNMENT_LABEL, LAST_CHECKPOINT_ANNOTATION, PLACEMENT_GATE, Part};
use fleetq_crds::kueue::POD_SET_LABEL;
use fleetq_worker_shim::records::{Job, Member, Pod, PodPhase, PodView};
use serde_json::{Value, json};

use super::NODE_GPUS;
use super::controllers::owner_of;
use crate::GPU;
use crate::engine::{Ms, SECOND, millis};
use crate::script::Submission;
use crate::world::World;

/// How long after the grace period a kubelet may take to kill a pod and to say so.
const SLOWEST_KILL: Ms = 2 * SECOND;

/// Read once as the shim reads it, since parsing every version of every pod would take most of a run.
static NEWBORN: LazyLock<Pod> = LazyLock::new(|| read(&json!({})));

fn read(annotations: &Value) -> Pod {
    let pod = json!({
        "metadata": {
            "labels": {ASSIGNMENT_LABEL: "", POD_SET_LABEL: "main"}, "annotations": annotations,
            "ownerReferences": [{"kind": "Job", "controller": true}],
        },
        "spec": {"schedulingGates": [{"name": PLACEMENT_GATE}]},
    });
    serde_json::from_str::<PodView>(&pod.to_string()).unwrap().into()
}

fn member(pod: &Pod) -> &Member {
    pod.member.as_ref().unwrap()
}

impl World {
    fn submission_of(&self, worker: usize, pod: &Pod) -> &Submission {
        &self.submissions[&self.witness.attempt(worker, &member(pod).assignment).job]
    }

    fn part_of(&self, worker: usize, pod: &Pod) -> Option<Part> {
        self.witness.attempt(worker, &member(pod).assignment).part
    }

    /// Stores a change, and has the Job controller look at it.
    pub(super) fn edit_pod(&mut self, worker: usize, name: &str, change: impl FnOnce(&mut Pod, &mut Member)) {
        let pods = &mut self.worker(worker).pods;
        let Some(mut pod) = pods.get(name).cloned() else { return };
        let mut member = pod.member.take().unwrap();
        change(&mut pod, &mut member);
        member.version = pods.next_version().to_string();
        let owner = member.controller.clone().unwrap();
        pod.member = Some(member);
        pods.put(name, pod);
        self.queue_sync(worker, &owner.name, &owner.uid);
    }

    pub(super) fn create_pod(&mut self, worker: usize, job: &Job) {
        let mut pod = NEWBORN.clone();
        let version = self.worker(worker).pods.next_version();
        pod.uid = format!("{}-{version}", job.key.name);
        let member = pod.member.as_mut().unwrap();
        (member.name, member.namespace) = (pod.uid.clone(), job.key.namespace.clone());
        (member.assignment, member.version) = (job.assignment.clone().unwrap(), version.to_string());
        member.grace = (self.witness.attempt(worker, &member.assignment).grace / SECOND).cast_signed();
        let owner = member.controller.as_mut().unwrap();
        (owner.name, owner.uid) = (job.key.name.clone(), job.uid.clone());
        self.worker(worker).pods.put(&pod.uid.clone(), pod);
    }

    pub(super) fn schedule(&mut self, worker: usize, name: String) {
        let time = self.soon();
        self.in_cluster(worker, time, move |world| {
            let pods = &world.clusters.workers[worker].pods;
            let Some(pod) = pods.get(&name) else { return };
            let (node, gpus) = (member(pod).pinned_to.clone(), world.submission_of(worker, pod).gpus());
            let neighbours = pods.values().filter(|other| other.occupies() == node.as_deref());
            let used: i64 = neighbours.map(|other| other.requests[GPU]).sum();
            world.require(used + gpus <= NODE_GPUS, "node limit", format_args!("{name} is pinned to a full node"));
            let requests = Amounts::from([(GPU.into(), gpus), ("pods".into(), 1)]);
            world.edit_pod(worker, &name, |pod, _| (pod.node, pod.requests) = (node, requests));
            let time = world.soon();
            world.in_cluster(worker, time, move |world| world.start_pod(worker, name));
        });
    }

    fn start_pod(&mut self, worker: usize, name: String) {
        let Some(pod) = self.clusters.workers[worker].pods.get(&name).filter(|pod| !member(pod).deleting) else {
            return;
        };
        let (attempt, submission) = (member(pod).assignment.clone(), self.submission_of(worker, pod));
        let is_early = submission.is_uneven && self.part_of(worker, pod).is_some_and(|part| part.index == 0);
        let run_time =
            if self.is_closing || is_early { Some(SECOND) } else { submission.spec.conduct.run_time.map(millis) };
        self.edit_pod(worker, &name, |pod, _| pod.phase = PodPhase::Running);
        self.witness_pod_start(worker, &attempt);
        if let Some(run_time) = run_time {
            let time = self.now + run_time + self.between(0, SECOND);
            self.in_cluster(worker, time, move |world| world.complete_pod(worker, &name));
        }
    }

    /// Its program comes to its own end, unless it has been told to stop.
    pub(crate) fn complete_pod(&mut self, worker: usize, name: &str) {
        let is_running = |pod: &&Pod| pod.phase == PodPhase::Running && !member(pod).deleting;
        let Some(pod) = self.clusters.workers[worker].pods.get(name).filter(is_running) else { return };
        let is_last = self.part_of(worker, pod).is_none_or(|part| part.index + 1 == part.parts);
        let (fails, job) = (self.submission_of(worker, pod).fails && is_last, owner_of(pod).1.to_owned());
        let counters = self.worker(worker).counters.entry(job).or_default();
        *if fails { &mut counters.failed } else { &mut counters.succeeded } += 1;
        self.end_pod(worker, name, if fails { PodPhase::Failed } else { PodPhase::Succeeded });
    }

    fn end_pod(&mut self, worker: usize, name: &str, phase: PodPhase) {
        let Some(pod) = self.worker(worker).pods.get(name).filter(|pod| !pod.phase.is_terminal()) else { return };
        if pod.phase == PodPhase::Running {
            let attempt = member(pod).assignment.clone();
            self.witness_pod_end(worker, &attempt);
        }
        self.edit_pod(worker, name, |pod, _| (pod.phase, pod.requests) = (phase, Amounts::new()));
    }

    /// `grace` is in seconds, and can only shorten the pod's own.
    pub(super) fn delete_pod(&mut self, worker: usize, name: &str, grace: Option<i64>) {
        let Some(pod) = self.clusters.workers[worker].pods.get(name) else { return };
        if pod.occupies().is_none() {
            let owner = member(pod).controller.clone().unwrap();
            self.worker(worker).pods.remove(name);
            return self.queue_sync(worker, &owner.name, &owner.uid);
        }
        let grace = grace.unwrap_or(i64::MAX).min(member(pod).grace);
        if member(pod).deleting && grace == member(pod).grace {
            return;
        }
        let exit_time =
            millis(self.submission_of(worker, pod).spec.conduct.exit_time).min(grace.cast_unsigned() * SECOND);
        self.edit_pod(worker, name, |_, member| (member.deleting, member.grace) = (true, grace));
        let lag = self.dice.pick(&[20, 200, SLOWEST_KILL]);
        let (time, name) = (self.now + exit_time + self.between(1, lag), name.to_owned());
        self.in_cluster(worker, time, move |world| {
            world.end_pod(worker, &name, PodPhase::Failed);
            world.worker(worker).pods.remove(&name);
        });
    }

    pub(super) fn ask_to_save(&mut self, worker: usize, name: String) {
        let Some(pod) = self.clusters.workers[worker].pods.get(&name) else { return };
        let Some(save_time) = self.submission_of(worker, pod).spec.conduct.save_time else { return };
        self.in_cluster(worker, self.now + millis(save_time), move |world| {
            let saved = member(&read(&json!({LAST_CHECKPOINT_ANNOTATION: world.now.to_string()}))).last_checkpoint;
            world.edit_pod(worker, &name, |_, member| member.last_checkpoint = saved);
        });
    }
}
