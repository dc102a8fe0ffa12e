//! Passes Workloads and the answers to writes to the core, and keeps the store at the versions that it accepts.

use fleetq_client::Change;
use fleetq_core::{Key, Name, Observation, Owner, WorkloadRecord};
use fleetq_crds::kueue::{JOB_UID_LABEL, Workload};
use kube::ResourceExt;

use super::Engine;
use crate::records::{Salvaged, version, workloads};
use crate::writers::{Answer, Found};

impl Engine {
    pub(super) fn on_workload(&mut self, change: Change<Box<Salvaged>>) {
        match change {
            Change::Applied(workload) => self.workload_seen(*workload),
            Change::Deleted(workload) => {
                self.workload_gone(
                    &Key::new(workload.namespace.unwrap_or_default(), workload.name),
                    workload.uid.into(),
                );
            }
            // What was last known of it stands, since it may hold quota.
            Change::Undecodable(workload, problem) => {
                tracing::warn!(%workload, problem, "skipping a Workload that cannot be decoded");
            }
            Change::Listed | Change::Failed(_) => {}
        }
    }

    pub(super) fn on_answer(&mut self, Answer { key, write, result, found }: Answer) {
        for object in found {
            match object {
                Found::Job(kind, job) => self.job_seen(kind, job),
                Found::JobGone(uid) => self.job_gone(&key, uid),
                Found::Workload(workload) => self.workload_seen(*workload),
                Found::WorkloadGone(uid) => self.workload_gone(&key, uid),
            }
        }
        self.observe(Observation::Written(key, write, result));
    }

    fn workload_seen(&mut self, Salvaged { mut workload, lost }: Salvaged) {
        let (key, version) = (workloads::key(&workload), version(workload.metadata.resource_version.as_deref()));
        if self.core.workload(&key).is_some_and(|known| known.version >= version) {
            return;
        }
        if let Some(field) = &lost {
            tracing::warn!(workload = %key, field, "a field of a Workload cannot be decoded; correct or remove it");
        }
        workload.metadata.managed_fields = None;
        self.store.workloads.insert(key.clone(), serde_json::to_string(&workload).unwrap_or_default().into());
        self.observe_workload(key.clone(), &workload, lost.is_some());
        self.follow_workload(&key, Some(&workload));
    }

    /// Whether Kueue has made it a job's own: as its prebuilt Workload, or under a shortened name.
    fn is_tied_by_kueue(&self, key: &Key, workload: &Workload) -> bool {
        let Owner::Job { job, .. } = workloads::owner(workload, true) else { return false };
        let was_tied = |known: &WorkloadRecord| matches!(&known.owner, Owner::Job { job: own, .. } if *own == job);
        workload.labels().get(JOB_UID_LABEL).is_some_and(|uid| **uid == *job.uid)
            && (self.intake.key_of(&job.uid) == Some(key) || self.core.workload(key).as_deref().is_some_and(was_tied))
    }

    fn observe_workload(&mut self, key: Key, workload: &Workload, is_incomplete: bool) {
        let mut record = workloads::record(workload, &self.classes);
        record.unreadable |= is_incomplete;
        if matches!(record.owner, Owner::Unsupported(_)) && self.is_tied_by_kueue(&key, workload) {
            record.owner = workloads::owner(workload, true);
        }
        // Its owner's controller starts and stops the pods, so it only gets quota.
        if matches!(record.owner, Owner::Unsupported(_)) && self.external_owner(workload).is_some() {
            record.owner = Owner::None;
        }
        self.count_workload(&key, Some(&record));
        self.observe(Observation::Workload(key, Box::new(record)));
    }

    fn workload_gone(&mut self, key: &Key, uid: Name) {
        if self.core.workload(key).is_some_and(|known| known.uid == uid) {
            self.store.workloads.remove(key);
            self.count_workload(key, None);
        }
        self.observe(Observation::WorkloadGone(key.clone(), uid));
        self.follow_workload(key, None);
    }

    /// Derives the Workloads' records again, after a change of what fills in their requests or lets them preempt.
    pub(super) fn reread_workloads(&mut self, namespace: Option<&str>) {
        let concerned = self.store.workloads.keys().filter(|key| namespace.is_none_or(|only| *key.namespace == *only));
        for key in concerned.cloned().collect::<Vec<Key>>() {
            self.reread_workload(key);
        }
    }

    pub(super) fn reread_workload(&mut self, key: Key) {
        if let Some(workload) = self.store.workload(&key) {
            let is_incomplete = self.core.workload(&key).is_some_and(|known| known.unreadable);
            self.observe_workload(key, &workload, is_incomplete);
        }
    }
}
