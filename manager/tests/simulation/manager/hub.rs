//! The manager's API server, with its version guards and finalizers. It stores the core's own records.

use std::collections::BTreeSet;

use fleetq_core::*;

use crate::engine::{Actor, Store};
use crate::key;
use crate::world::World;

/// A job and its Workload are both stored under the job's UID.
#[derive(Default)]
pub(crate) struct Hub {
    /// Every object that an administrator writes, as the core is told of it.
    pub(crate) configuration: Store<Observation>,
    pub(crate) jobs: Store<JobRecord>,
    pub(crate) workloads: Store<WorkloadRecord>,
    /// The MultiKueueClusters with the condition that says so.
    pub(crate) silent_shims: BTreeSet<Name>,
    pub(crate) status_version: usize,
}

/// The job and the Workload as the core knew them, and so the versions that guard its write.
pub(super) struct Known {
    pub(super) job: Option<JobRecord>,
    pub(super) workload: Option<WorkloadRecord>,
    /// Which of the manager's lives that was.
    pub(super) life: u32,
}

pub(super) type Answer = (Vec<Observation>, WriteResult);

pub(super) fn job_gone(uid: &Name) -> Observation {
    Observation::JobGone(key(uid), uid.clone())
}

impl Hub {
    pub(super) fn job_at(&self, version: usize) -> Observation {
        let job = JobRecord { version: version as Version, ..self.jobs.at(version).clone() };
        Observation::Job(key(&job.id.uid), Box::new(job))
    }

    pub(super) fn workload_at(&self, version: usize) -> Observation {
        let workload = WorkloadRecord { version: version as Version, ..self.workloads.at(version).clone() };
        Observation::Workload(key(self.workloads.name_at(version)), Box::new(workload))
    }

    /// One that is being deleted goes with its finalizer.
    pub(crate) fn edit_workload(&mut self, uid: &str, change: impl FnOnce(&mut WorkloadRecord)) -> Option<usize> {
        let version = self.workloads.edit(uid, change)?;
        if matches!(self.workloads.at(version), WorkloadRecord { deleting: true, has_finalizer: false, .. }) {
            self.workloads.remove(uid);
        }
        Some(version)
    }

    pub(crate) fn delete_workload(&mut self, uid: &str) {
        if self.workloads.get(uid).is_some_and(|workload| !workload.deleting) {
            self.edit_workload(uid, |workload| workload.deleting = true);
        }
    }

    pub(crate) fn is_unfinished(&self, uid: &str) -> bool {
        self.jobs.get(uid).is_some_and(|job| job.finish.is_none())
    }

    pub(crate) fn writes(&self) -> usize {
        self.jobs.next_version() + self.workloads.next_version() + self.status_version
    }

    fn read(&self, key: &Key, known: &Known, job: Option<&JobRef>) -> Vec<Observation> {
        let live = self.workloads.get(&key.name);
        let gone = known.workload.as_ref().filter(|known| live.is_none_or(|live| live.uid != known.uid));
        let job = job.map(|job| self.jobs.version(&job.uid).map_or_else(|| job_gone(&job.uid), |at| self.job_at(at)));
        (gone.map(|known| Observation::WorkloadGone(key.clone(), known.uid.clone())).into_iter())
            .chain(self.workloads.version(&key.name).map(|version| self.workload_at(version)))
            .chain(job)
            .collect()
    }
}

impl World {
    pub(super) fn serve_job(&mut self, key: &Key, edit: &JobEdit, known: &Known) -> Answer {
        let jobs = &self.clusters.hub.jobs;
        let mut job = match (jobs.version(&key.name), &known.job) {
            (None, _) => return (vec![job_gone(&key.name)], WriteResult::Conflict),
            (Some(version), Some(known)) if known.version == version as Version => jobs.at(version).clone(),
            _ => return (Vec::new(), WriteResult::Conflict),
        };
        let is_valid = match edit {
            JobEdit::Start(_) => job.templates_mutable || !job.suspended,
            JobEdit::ClearStatus => job.suspended,
            JobEdit::Restore { .. } => job.templates_mutable,
            _ => true,
        };
        self.require(is_valid && job.finish.is_none(), "valid writes", format_args!("{key}: {edit:?} is refused"));
        match edit {
            JobEdit::Start(launch) => (job.suspended, job.mark) = (false, Mark::Started(launch.reservation.attempt)),
            JobEdit::Suspend => (job.suspended, job.mark) = (true, Mark::Stopping),
            JobEdit::ClearStatus => job.live_pods = false,
            JobEdit::Restore { paused } => job.mark = if *paused { Mark::Paused } else { Mark::None },
            JobEdit::Mirror(_) if job.live_pods => return (Vec::new(), WriteResult::Done),
            JobEdit::Mirror(_) => job.live_pods = true,
            JobEdit::Finish { outcome, message, .. } => {
                self.witness_finish(&key.name, *outcome);
                (job.finish, job.live_pods) = (Some((*outcome, message.clone())), false);
            }
            JobEdit::AwaitPods => unreachable!("no job runs on the manager cluster"),
            JobEdit::Delete => unreachable!("no scenario has retention"),
        }
        job.templates_mutable = job.suspended && !job.live_pods;
        let hub = &mut self.clusters.hub;
        let version = hub.jobs.put(&key.name, job);
        (vec![hub.job_at(version)], WriteResult::Done)
    }

    pub(super) fn serve_workload(&mut self, key: &Key, edit: &WorkloadEdit, known: &Known) -> Answer {
        let hub = &mut self.clusters.hub;
        match edit {
            WorkloadEdit::Verify(job) => return (hub.read(key, known, job.as_ref()), WriteResult::Done),
            WorkloadEdit::Create => return self.create_workload(known.job.as_ref().unwrap()),
            WorkloadEdit::Delete => {
                if hub.workloads.get(&key.name).map(|it| &it.uid) == known.workload.as_ref().map(|it| &it.uid) {
                    hub.delete_workload(&key.name);
                }
                return (Vec::new(), WriteResult::Done);
            }
            _ => {}
        }
        let mut workload = known.workload.clone().unwrap();
        match hub.workloads.version(&key.name) {
            None => return (vec![Observation::WorkloadGone(key.clone(), workload.uid)], WriteResult::Conflict),
            Some(version) if version as Version != workload.version => return (Vec::new(), WriteResult::Conflict),
            Some(_) => {}
        }
        match edit {
            WorkloadEdit::Update => {
                let is_free = workload.status.stage.reservation().is_none();
                self.require(is_free, "valid writes", format_args!("{key}: its pod sets change while it is reserved"));
                self.follow_job(known.job.as_ref().unwrap(), &mut workload);
            }
            WorkloadEdit::Reprioritise => follow_priority(known.job.as_ref().unwrap(), &mut workload),
            WorkloadEdit::SetStatus(status) => {
                self.witness_status(&key.name, &workload.status, status);
                self.witness_writer(&key.name, known.life, &workload.status.stage, &status.stage);
                workload.status = crate::stored::as_stored(status);
            }
            WorkloadEdit::Deactivate => workload.active = false,
            WorkloadEdit::RemoveFinalizer => workload.has_finalizer = false,
            WorkloadEdit::Verify(_) | WorkloadEdit::Create | WorkloadEdit::Delete => unreachable!(),
        }
        let hub = &mut self.clusters.hub;
        let version = hub.edit_workload(&key.name, |stored| *stored = workload).unwrap();
        (vec![hub.workload_at(version)], WriteResult::Done)
    }

    fn create_workload(&mut self, job: &JobRecord) -> Answer {
        let (uid, workloads) = (&job.id.uid, &self.clusters.hub.workloads);
        if workloads.get(uid).is_none() {
            let created = Time(self.time_of(Actor::Manager));
            let mut workload = self.submissions[uid].spec.workload(job, workloads.next_version() as Version, created);
            self.follow_job(job, &mut workload);
            self.clusters.hub.workloads.put(uid, workload);
            self.collect_workload(uid.clone());
        }
        let hub = &self.clusters.hub;
        (vec![hub.workload_at(hub.workloads.version(uid).unwrap())], WriteResult::Done)
    }

    fn follow_job(&self, job: &JobRecord, workload: &mut WorkloadRecord) {
        let pods = PodSet { count: job.outline.counts[0], ..self.submissions[&job.id.uid].spec.pod_sets[0].clone() };
        (workload.outline, workload.pod_sets) = (job.outline.clone(), Ok([pods].into()));
        follow_priority(job, workload);
    }

    /// The garbage collector deletes the Workload of a job that is gone.
    pub(crate) fn collect_workload(&mut self, uid: Name) {
        if self.clusters.hub.jobs.get(&uid).is_none() {
            let time = self.now + self.between(1, 500);
            self.at(time, move |world| world.clusters.hub.delete_workload(&uid));
        }
    }
}

/// Classes are named after their values.
fn follow_priority(job: &JobRecord, workload: &mut WorkloadRecord) {
    let Some(PriorityClass::Workload(class)) = &job.outline.priority_class else { unreachable!() };
    (workload.outline.priority_class, workload.priority) = (job.outline.priority_class.clone(), class.parse().unwrap());
}
