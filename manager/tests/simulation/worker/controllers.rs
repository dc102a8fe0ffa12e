//! A worker's Job controller and garbage collector. Every Job needs all its pods to succeed, and tolerates no failure.

use fleetq_core::Name;
use fleetq_crds::jobs::{Finish, Outcome};
use fleetq_worker_shim::records::{Job, Pod, PodPhase};

use crate::world::World;

/// What a Job's controller knows of pods that have ended, and may be gone.
#[derive(Clone, Copy, Default)]
pub(super) struct Counters {
    pub(super) succeeded: u32,
    pub(super) failed: u32,
    is_queued: bool,
}

pub(super) fn owner_of(pod: &Pod) -> (&str, &str) {
    let owner = pod.member.as_ref().unwrap().controller.as_ref().unwrap();
    (&owner.name, &owner.uid)
}

impl World {
    pub(super) fn queue_sync(&mut self, worker: usize, name: &str, uid: &str) {
        if !std::mem::replace(&mut self.worker(worker).counters.entry(uid.to_owned()).or_default().is_queued, true) {
            let (time, name, uid) = (self.soon(), name.to_owned(), uid.to_owned());
            self.in_cluster(worker, time, move |world| world.sync_job(worker, &name, &uid));
        }
    }

    fn sync_job(&mut self, worker: usize, name: &str, uid: &str) {
        let cluster = self.worker(worker);
        let counters = cluster.counters.get_mut(uid).unwrap();
        counters.is_queued = false;
        let Counters { succeeded, failed, .. } = *counters;
        let Some(job) = cluster.copies.get(name).filter(|job| job.uid == uid && job.finish.is_none()) else { return };
        let is_active = |pod: &Pod| !pod.phase.is_terminal() && !pod.member.as_ref().unwrap().deleting;
        let active: Vec<_> = cluster.pods.iter().filter(|(_, pod)| owner_of(pod).1 == uid && is_active(pod)).collect();
        let ready = u32::try_from(active.iter().filter(|(_, pod)| pod.phase == PodPhase::Running).count()).unwrap();
        let active: Vec<Name> = active.into_iter().map(|(name, _)| name.clone()).collect();

        let (mut job, mut wanted) = (job.clone(), 0);
        let size = job.needs.as_ref().unwrap()[0].count;
        let ended = |outcome, reason: &str| Some(Finish { outcome, reason: reason.to_owned(), message: String::new() });
        if succeeded >= size {
            job.finish = ended(Outcome::Succeeded, "CompletionsReached");
        } else if failed > 0 {
            job.finish = ended(Outcome::Failed, "BackoffLimitExceeded");
        } else if !job.suspended {
            wanted = (size - succeeded) as usize;
        }
        for pod in active.iter().skip(wanted) {
            self.delete_pod(worker, pod, None);
        }
        for _ in active.len()..wanted {
            self.create_pod(worker, &job);
        }
        let status = format!(r#"{{"active":{wanted},"ready":{ready},"succeeded":{succeeded},"failed":{failed}}}"#);
        if job.finish.is_some() || job.status.as_ref() != Some(&status) {
            (job.status, job.pods_ready) = (Some(status), ready + succeeded >= size);
            job.reclaimable = (1..size).contains(&succeeded).then(|| ("main".into(), succeeded)).into_iter().collect();
            self.worker(worker).copies.put(name, job);
        }
    }

    pub(super) fn collect_garbage(&mut self, worker: usize) {
        let time = self.soon();
        self.in_cluster(worker, time, move |world| {
            let cluster = world.worker(worker);
            let is_owned = |job: &Job| {
                let owner = cluster.assignments.version(job.assignment.as_ref().unwrap());
                owner.map(|version| cluster.assignments.uid_at(version).to_string()) == job.owner_uid
            };
            let orphan = cluster.copies.iter().find(|(_, job)| !is_owned(job)).map(|(name, _)| name.clone());
            let has_job = |(name, uid): (&str, &str)| cluster.copies.get(name).is_some_and(|job| job.uid == uid);
            let pods = cluster.pods.iter().filter(|(_, pod)| !has_job(owner_of(pod)));
            for pod in pods.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
                world.delete_pod(worker, &pod, None);
            }
            if let Some(job) = orphan {
                world.worker(worker).copies.remove(&job);
                world.collect_garbage(worker);
            }
        });
    }
}
