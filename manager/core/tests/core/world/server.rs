//! The manager's API server, with its version guards, finalizers and garbage collector, and its users.

use fleetq_core::*;

use super::stored::as_stored;
use super::{Request, Spec, World, key};

impl World {
    pub(crate) fn submit(&mut self, name: &str, spec: Spec) {
        self.send(name, spec);
        self.settle();
    }

    /// Submits without waiting.
    pub(crate) fn send(&mut self, name: &str, spec: Spec) {
        let job = spec.job(name, self.now);
        self.specs.insert(key(name), spec);
        self.jobs.insert(key(name), job);
        self.edit_job(name, |_| {});
    }

    pub(crate) fn edit_job(&mut self, name: &str, change: impl FnOnce(&mut JobRecord)) -> Option<Observation> {
        let job = self.jobs.get_mut(&key(name))?;
        change(job);
        self.version += 1;
        job.version = self.version;
        let seen = Observation::Job(key(name), Box::new(job.clone()));
        self.watch("jobs", seen.clone());
        Some(seen)
    }

    pub(crate) fn respecify(&mut self, name: &str, change: impl FnOnce(Spec) -> Spec) {
        let spec = change(self.specs[&key(name)].clone());
        self.edit_job(name, |job| job.outline = spec.outline());
        self.specs.insert(key(name), spec);
    }

    /// What the webhook makes of a user's unsuspending a job.
    pub(crate) fn resume(&mut self, name: &str) {
        self.edit_job(name, |job| match job.mark {
            Mark::Started(_) if job.suspended => job.mark = Mark::Stopping,
            Mark::Paused => job.mark = Mark::None,
            _ => {}
        });
    }

    pub(crate) fn edit_workload(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut WorkloadRecord),
    ) -> Option<Observation> {
        let workload = self.workloads.get_mut(&key(name))?;
        change(workload);
        self.version += 1;
        workload.version = self.version;
        let seen = Observation::Workload(key(name), Box::new(workload.clone()));
        if workload.deleting && !workload.has_finalizer {
            let uid = self.workloads.remove(&key(name))?.uid;
            self.watch("workloads", Observation::WorkloadGone(key(name), uid));
        } else {
            self.watch("workloads", seen.clone());
        }
        Some(seen)
    }

    pub(crate) fn delete_workload(&mut self, name: &str) {
        self.edit_workload(name, |workload| workload.deleting = true);
    }

    pub(crate) fn delete_job(&mut self, name: &str) {
        if self.jobs.remove(&key(name)).is_some() {
            self.watch("jobs", Observation::JobGone(key(name), name.into()));
            self.delete_workload(name);
        }
    }

    pub(super) fn serve(&mut self, request: &Request) -> (Vec<Observation>, WriteResult) {
        let (found, result) = match &request.action {
            Action::Workload(key, WorkloadEdit::Verify(_)) => return (self.read(key, request), WriteResult::Done),
            Action::Job(key, JobEdit::AwaitPods) if self.lingering_pods.contains(key) => (None, WriteResult::Conflict),
            Action::Job(_, JobEdit::AwaitPods) => (None, WriteResult::Done),
            Action::Job(key, JobEdit::Start(_)) if self.unstartable.contains(key) => {
                (None, WriteResult::CannotStart("a label conflicts".into()))
            }
            Action::Job(key, edit) => self.serve_job(key, edit, request),
            Action::Workload(key, edit) => self.serve_workload(key, edit, request),
            Action::Assignment(key, id, edit) => {
                let (conduct, now) = (self.specs[key].conduct, self.now);
                self.worker(&id.cluster).serve(key, id, edit, conduct, now);
                (None, WriteResult::Done)
            }
            Action::Echo { .. } | Action::Announce(_) | Action::Report(_) => unreachable!(),
        };
        (found.into_iter().collect(), result)
    }

    fn read(&self, key: &Key, request: &Request) -> Vec<Observation> {
        let live = self.workloads.get(key);
        let gone = request.workload.as_ref().filter(|known| live.is_none_or(|live| live.uid != known.uid));
        let job = self.jobs.get(key).map(|job| Observation::Job(key.clone(), Box::new(job.clone())));
        (gone.map(|known| Observation::WorkloadGone(key.clone(), known.uid.clone())).into_iter())
            .chain(live.map(|live| Observation::Workload(key.clone(), Box::new(live.clone()))))
            .chain([job.unwrap_or_else(|| Observation::JobGone(key.clone(), key.name.clone()))])
            .collect()
    }

    fn serve_job(&mut self, key: &Key, edit: &JobEdit, request: &Request) -> (Option<Observation>, WriteResult) {
        let (known, hangs) = (request.job.as_ref().unwrap(), self.specs[key].conduct.hangs);
        let pod_sets = request.workload.iter().flat_map(|workload| workload.pod_sets.iter().flat_map(|sets| &**sets));
        match self.jobs.get(key) {
            None => return (Some(Observation::JobGone(key.clone(), key.name.clone())), WriteResult::Conflict),
            Some(stored) if stored.version != known.version => return (None, WriteResult::Conflict),
            Some(stored) if matches!(edit, JobEdit::Mirror(_)) && stored.live_pods => return (None, WriteResult::Done),
            Some(_) => self.writes += 1,
        }
        if *edit == JobEdit::Delete {
            self.delete_job(&key.name);
            return (None, WriteResult::Done);
        }
        let seen = self.edit_job(&key.name, |job| match edit {
            JobEdit::Start(launch) => {
                assert!(job.templates_mutable || !job.suspended, "the API server refuses to change these templates");
                (job.suspended, job.mark, job.templates_mutable) =
                    (false, Mark::Started(launch.reservation.attempt), false);
                for ((count, set), grant) in
                    job.outline.counts.iter_mut().zip(pod_sets).zip(&launch.reservation.pod_sets)
                {
                    *count = set.min_count.map_or(*count, |_| grant.count);
                }
                job.live_pods |= !job.dispatchable;
                job.pods.ready = !job.dispatchable && !hangs;
            }
            JobEdit::Suspend => (job.suspended, job.mark) = (true, Mark::Stopping),
            JobEdit::ClearStatus => {
                assert!(job.suspended, "only a suspended job's start time can be cleared");
                (job.live_pods, job.templates_mutable) = (false, true);
            }
            JobEdit::Restore { paused } => {
                assert!(job.templates_mutable, "the API server refuses to change these templates");
                job.mark = if *paused { Mark::Paused } else { Mark::None };
                for (count, set) in job.outline.counts.iter_mut().zip(pod_sets) {
                    *count = set.min_count.map_or(*count, |_| set.count);
                }
            }
            JobEdit::AwaitPods | JobEdit::Delete => unreachable!(),
            JobEdit::Mirror(_) => job.live_pods = true,
            JobEdit::Finish { outcome, message, .. } => {
                (job.finish, job.live_pods) = (Some((*outcome, message.clone())), false);
            }
        });
        (seen, WriteResult::Done)
    }

    fn serve_workload(
        &mut self,
        key: &Key,
        edit: &WorkloadEdit,
        request: &Request,
    ) -> (Option<Observation>, WriteResult) {
        let spec = self.specs[key].clone();
        let follow = |workload: &mut WorkloadRecord| {
            (workload.outline, workload.priority, workload.pod_sets) =
                (spec.outline(), spec.priority, Ok(spec.pod_sets.clone().into()));
        };
        self.writes += 1;
        if *edit == WorkloadEdit::Create {
            if let Some(stored) = self.workloads.get(key) {
                return (Some(Observation::Workload(key.clone(), Box::new(stored.clone()))), WriteResult::Done);
            }
            let created = spec.workload(request.job.as_ref().unwrap(), self.version, self.now);
            self.workloads.insert(key.clone(), created);
            return (self.edit_workload(&key.name, follow), WriteResult::Done);
        }
        let known = request.workload.as_ref().unwrap();
        match self.workloads.get(key) {
            None => return (Some(Observation::WorkloadGone(key.clone(), known.uid.clone())), WriteResult::Conflict),
            Some(stored) if stored.version != known.version => return (None, WriteResult::Conflict),
            Some(_) if self.refuses.contains(key) => return (None, WriteResult::Refused("denied by a policy".into())),
            Some(_) => {}
        }
        if let WorkloadEdit::SetStatus(status) = edit {
            self.note_status(key, status);
            self.preemptions.extend(request.preemption.clone());
        }
        let seen = self.edit_workload(&key.name, |workload| match edit {
            WorkloadEdit::Update => {
                assert!(workload.status.stage.reservation().is_none(), "a reserved Workload's pod sets are frozen");
                follow(workload);
            }
            WorkloadEdit::Reprioritise => {
                (workload.outline.priority_class, workload.priority) = (spec.outline().priority_class, spec.priority);
            }
            WorkloadEdit::SetStatus(status) => workload.status = as_stored(status),
            WorkloadEdit::Deactivate => workload.active = false,
            WorkloadEdit::RemoveFinalizer => workload.has_finalizer = false,
            WorkloadEdit::Delete => workload.deleting = true,
            WorkloadEdit::Create | WorkloadEdit::Verify(_) => unreachable!(),
        });
        (seen, WriteResult::Done)
    }
}
