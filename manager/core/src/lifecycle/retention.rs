//! Deletes what has been kept for long enough. The times count from stored conditions, so a restart changes none.

use super::entry::Entry;
use super::job::JobIntent;
use super::workload::WorkloadIntent;
use crate::{Action, Cause, Core, JobEdit, Stage, Time, WorkloadEdit};

impl Core {
    /// Comes last in a look at an entry, and so only writes what has nothing else to be written.
    pub(super) fn step_retention(&mut self, entry: &mut Entry) {
        let (workload_due, job_due) = (self.workload_expiry(entry), self.job_expiry(entry));
        entry.wake(workload_due.or(job_due));
        let is_due = |at: Option<Time>| at.is_some_and(|at| at <= entry.now);
        if is_due(workload_due) && entry.workload_slot.is_ready(self.now) {
            self.write_workload(entry, WorkloadEdit::Delete, WorkloadIntent::Other(None));
        } else if is_due(job_due) && entry.job_slot.is_ready(self.now) && !entry.workload_slot.is_busy() {
            let message = "The job was deleted: it had been deactivated for longer than \
                           objectRetentionPolicies.workloads.afterDeactivatedByKueue";
            let intent = JobIntent::Other(Some(Box::new(entry.event("Deleted", message))));
            entry.job_slot.begin(intent, entry.job.as_ref().map(|job| job.version));
            self.actions.push_back(Action::Job(entry.key.clone(), JobEdit::Delete));
        }
    }

    /// The finalizer stays for as long as a pod may run. A job that has not ended would get a new Workload and run again.
    fn workload_expiry(&self, entry: &Entry) -> Option<Time> {
        let keep = self.settings.retention.finished?;
        let workload = entry.workload.as_ref().filter(|workload| !workload.deleting && !workload.has_finalizer)?;
        let Stage::Finished(finish, _) = &workload.status.stage else { return None };
        entry.unfinished_job().is_none().then(|| finish.at + keep)
    }

    /// A workload that has been back in line since its eviction was deactivated by a person, and is theirs to delete.
    fn job_expiry(&self, entry: &Entry) -> Option<Time> {
        let keep = self.settings.retention.deactivated?;
        let workload = entry.workload.as_ref().filter(|workload| !workload.active && !workload.deleting)?;
        let eviction = workload.status.eviction.as_ref().filter(|eviction| !eviction.requeued)?;
        let is_ours = matches!(eviction.cause, Cause::CheckRejected | Cause::RequeueLimit | Cause::TimeLimit);
        let has_stopped = matches!(workload.status.stage, Stage::Waiting(_)) && entry.result().is_none();
        (is_ours && has_stopped && entry.unfinished_job().is_some() && !entry.is_orphan()).then(|| eviction.at + keep)
    }
}
