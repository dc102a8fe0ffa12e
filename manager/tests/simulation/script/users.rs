//! What people do to jobs.

use fleetq_core::{Failover, JobRecord, Mark, Name, PriorityClass, Time};
use fleetq_crds::fleet::SHIM_HEARTBEAT;

use super::STORM_BEGINS;
use super::scenario::{CANARY_QUEUE, HERO_QUEUE, LONE_QUEUE, LONE_QUOTA, QUEUES};
use crate::GPU;
use crate::build::{Spec, gang};
use crate::engine::{Actor, SECOND};
use crate::manager::IDENTITY;
use crate::tally::Seen;
use crate::world::World;

#[derive(Clone)]
pub(crate) struct Submission {
    pub(crate) name: Name,
    /// As it was submitted.
    pub(crate) spec: Spec,
    /// Whether its pods come to a bad end. If it is split, only those of its last part do.
    pub(crate) fails: bool,
    max_clusters: u32,
    /// Whether its first part is done within seconds, however long the others run.
    pub(crate) is_uneven: bool,
}

impl Submission {
    pub(super) fn plain(name: &str, spec: Spec) -> Self {
        Self { name: name.into(), spec, fails: false, max_clusters: 1, is_uneven: false }
    }

    /// For one pod.
    pub(crate) fn gpus(&self) -> i64 {
        self.spec.pod_sets[0].requests.get(GPU).copied().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Suspend,
    Resume,
    Resize,
    Reprioritise,
    ChangeFailover,
    ToggleActive,
    DeleteJob,
    Resubmit,
    DeleteWorkload,
    StripFinalizer,
    DeleteAssignment,
}

const EDITS: [Edit; 11] = {
    use Edit::*;
    [
        Suspend,
        Resume,
        Resize,
        Reprioritise,
        ChangeFailover,
        ToggleActive,
        DeleteJob,
        Resubmit,
        DeleteWorkload,
        StripFinalizer,
        DeleteAssignment,
    ]
};

impl World {
    pub(super) fn plan_users(&mut self) {
        for number in 0..self.between(3, 8) {
            let time = if number < 3 { self.between(0, STORM_BEGINS) } else { self.moment() };
            self.at(time, move |world| world.submit_any(&format!("j{number}")));
        }
        for _ in 0..self.dice.pick(&[0, 0, 2, 5, 12]) {
            let time = self.moment();
            self.at(time, World::meddle);
        }
        let time = self.moment();
        self.at(time, World::send_canary);
    }

    fn any_mode(&mut self) -> Option<Failover> {
        self.dice.pick(&[
            None,
            Some(Failover::Requeue),
            Some(Failover::Fenced),
            Some(Failover::Fenced),
            Some(Failover::Never),
        ])
    }

    fn submit_any(&mut self, name: &str) {
        if self.scenario.splits_gangs && self.dice.one_in(3) {
            let queue = self.dice.pick(&QUEUES[..2]);
            return self.submit_wide(name, queue);
        }
        let dice = &mut self.dice;
        let spec = gang(dice.pick(&QUEUES), dice.pick(&[1, 1, 2]), dice.pick(&[2, 4, 4]));
        let spec = if dice.one_in(8) { spec.on("w0") } else { spec };
        let max_clusters = if self.scenario.splits_gangs { dice.pick(&[1, 2]) } else { 1 };
        self.submit_with_any_conduct(name, spec, max_clusters);
    }

    /// It is too large for a worker of one node, and fits any two workers.
    fn submit_wide(&mut self, name: &str, queue: &str) {
        let ((pods, gpus), max_clusters) = (self.dice.pick(&[(2, 8), (3, 4), (4, 4)]), self.dice.pick(&[2, 2, 3]));
        self.submit_with_any_conduct(name, gang(queue, pods, gpus), max_clusters);
    }

    /// It needs two nodes, and may preempt for them wherever it moves.
    pub(super) fn submit_urgent_gang(&mut self) {
        let queue = if self.scenario.leasing.is_some() && self.dice.one_in(2) { HERO_QUEUE } else { QUEUES[0] };
        let spec = gang(queue, 2, 8).priority(3).grace(self.dice.pick(&[1, 20])).exiting_in(self.dice.pick(&[0, 60]));
        let (is_uneven, mode) = (self.dice.one_in(4), self.any_mode());
        self.submit(Submission { max_clusters: 2, is_uneven, ..Submission::plain("urgent", spec) }, mode);
    }

    pub(super) fn submit_hero(&mut self, name: &str) {
        if self.scenario.splits_gangs && self.dice.one_in(2) {
            return self.submit_wide(name, HERO_QUEUE);
        }
        let spec = gang(HERO_QUEUE, self.dice.pick(&[1, 2, 2]), 4);
        self.submit_with_any_conduct(name, spec, 1);
    }

    fn submit_with_any_conduct(&mut self, name: &str, spec: Spec, max_clusters: u32) {
        let dice = &mut self.dice;
        let spec =
            spec.priority(dice.pick(&[0, 0, 1, 2])).grace(dice.pick(&[1, 5, 20])).exiting_in(dice.pick(&[0, 2, 60]));
        let spec = if dice.one_in(2) { spec.lasting(dice.pick(&[0, 1, 8, 25, 50])) } else { spec };
        let spec = if dice.one_in(2) { spec.saving_every(60).saving_in(1) } else { spec };
        let (fails, is_uneven, mode) = (dice.one_in(8), dice.one_in(4), self.any_mode());
        self.submit(Submission { name: name.into(), spec, fails, max_clusters, is_uneven }, mode);
    }

    /// It takes all the quota of the lone queue.
    pub(super) fn submit_large(&mut self, name: &str, priority: i32) {
        let (spec, mode) = (gang(LONE_QUEUE, 2, LONE_QUOTA / 2).priority(priority).lasting(8), self.any_mode());
        self.submit(Submission::plain(name, spec), mode);
    }

    fn submit(&mut self, submission: Submission, failover: Option<Failover>) -> Name {
        let uid: Name = format!("{}u{}", submission.name, self.submissions.len()).into();
        let mut job = submission.spec.job(&submission.name, Time(self.time_of(Actor::Manager)));
        (job.id.uid, job.failover, job.max_clusters) = (uid.clone(), failover, submission.max_clusters);
        self.note(format_args!("user submits {uid}: {failover:?}, {:?}", submission.spec));
        self.clusters.hub.jobs.put(&uid, job);
        self.submissions.insert(uid.clone(), submission);
        uid
    }

    /// It needs no quota and no GPU, so nothing but trouble can hold it up.
    fn send_canary(&mut self) {
        let healthy: Vec<usize> = self.workers().filter(|worker| !self.was_troubled(*worker, self.now)).collect();
        let Some(worker) = self.choose(&healthy) else { return };
        if self.worker(worker).beats.get(SHIM_HEARTBEAT).is_some() {
            let spec = gang(CANARY_QUEUE, 1, 0).on(&self.worker(worker).name).lasting(0);
            let uid = self.submit(Submission::plain(CANARY_QUEUE, spec), None);
            self.watch_canary(worker, uid);
        }
    }

    fn meddle(&mut self) {
        let mut uids = self.clusters.hub.jobs.names();
        uids.retain(|uid| !uid.starts_with(CANARY_QUEUE));
        let Some(uid) = self.choose(&uids) else { return };
        let edit = self.dice.pick(&EDITS);
        self.note(format_args!("user: {edit:?} {uid}"));
        self.tally.count(Seen::UserEdit);
        let (mode, class) = (self.any_mode(), self.between(0, 3).to_string());
        let size = self.submissions[&uid].spec.pod_sets[0].count;
        let other_size = if size == 1 { 2 } else { size - 1 };
        let hub = &mut self.clusters.hub;
        let mut edit_job = |change: &dyn Fn(&mut JobRecord)| _ = hub.jobs.edit(&uid, change);
        match edit {
            Edit::Suspend => {
                edit_job(&|job| (job.suspended, job.templates_mutable) = (true, !job.live_pods));
                let time = self.now + self.between(0, 20 * SECOND);
                self.at(time.min(self.scenario.storm_ends), move |world| world.resume(&uid));
            }
            Edit::Resume => self.resume(&uid),
            Edit::Resize => edit_job(&|job| job.outline.counts[0] = size + other_size - job.outline.counts[0]),
            Edit::Reprioritise => {
                edit_job(&|job| job.outline.priority_class = Some(PriorityClass::Workload(class.as_str().into())));
            }
            Edit::ChangeFailover => edit_job(&|job| (job.failover, job.edits) = (mode, job.edits + 1)),
            Edit::ToggleActive => _ = hub.edit_workload(&uid, |workload| workload.active ^= true),
            Edit::DeleteJob => self.delete_job(&uid),
            Edit::Resubmit => {
                let mode = hub.jobs.get(&uid).unwrap().failover;
                self.delete_job(&uid);
                self.submit(self.submissions[&uid].clone(), mode);
            }
            Edit::DeleteWorkload => hub.delete_workload(&uid),
            Edit::StripFinalizer => {
                hub.edit_workload(&uid, |workload| (workload.has_finalizer, workload.deleting) = (false, true));
                self.witness_stripping(&uid);
            }
            Edit::DeleteAssignment => self.delete_assignments_of(&uid),
        }
    }

    fn delete_assignments_of(&mut self, uid: &str) {
        for worker in self.workers() {
            for name in self.worker(worker).assignments.names() {
                let spec = &self.worker(worker).assignments.get(&name).unwrap().spec;
                if spec.manager == IDENTITY && spec.job.uid == uid {
                    self.witness_meddling(worker, &name);
                    self.delete_assignment(worker, &name);
                }
            }
        }
    }

    /// What the webhook makes of a user's unsuspending a job.
    fn resume(&mut self, uid: &str) {
        let mark = match self.clusters.hub.jobs.get(uid).map(|job| (job.suspended, job.mark)) {
            Some((true, Mark::Started(_))) => Mark::Stopping,
            Some((_, Mark::Paused)) => Mark::None,
            _ => return,
        };
        self.clusters.hub.jobs.edit(uid, |job| job.mark = mark);
    }

    pub(super) fn delete_job(&mut self, uid: &Name) {
        self.clusters.hub.jobs.remove(uid);
        self.collect_workload(uid.clone());
    }

    /// Lets every job run, and has each end within seconds once it does.
    pub(super) fn close_jobs(&mut self) {
        self.is_closing = true;
        for uid in self.clusters.hub.jobs.names() {
            self.resume(&uid);
            if self.clusters.hub.workloads.get(&uid).is_some_and(|workload| !workload.active) {
                self.clusters.hub.edit_workload(&uid, |workload| workload.active = true);
            }
        }
        for worker in self.workers() {
            self.worker(worker).pods.names().iter().for_each(|pod| self.complete_pod(worker, pod));
        }
    }
}
