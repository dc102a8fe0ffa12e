//! The manager cluster's API server. No write is ever late or lost, so the core's copy of an object is the stored one.

use fleetq_core::{
    Ground, JobEdit, JobRecord, JobRef, Key, Mark, Name, Observation, Outline, Owner, PodsReport, Selector, Stage,
    Status, WorkloadEdit, WorkloadRecord,
};

use super::World;

const TIME_LIMIT: &str = "It reached its time limit";

impl World<'_> {
    pub(super) fn key(&self, index: usize) -> Key {
        let team = &self.scenario.teams[self.scenario.jobs[index].team];
        Key::new(team.local_queue.namespace.clone(), index.to_string())
    }

    pub(super) fn submit(&mut self, index: usize) {
        let (job, key) = (&self.scenario.jobs[index], self.key(index));
        let (api_version, kind) = self.job_kind.clone();
        let record = JobRecord {
            id: JobRef { api_version, kind, name: key.name.clone(), uid: key.name.clone() },
            version: 1,
            created: self.scenario.start + job.submitted,
            deleting: false,
            suspended: true,
            mark: Mark::None,
            dispatchable: true,
            live_pods: false,
            templates_mutable: true,
            finish: None,
            outline: Outline {
                local_queue: self.scenario.teams[job.team].local_queue.name.clone(),
                counts: job.pod_sets.iter().map(|pod_set| pod_set.count).collect(),
                templates: 0,
                priority_class: None,
            },
            problem: None,
            clusters: Ok(Selector::default()),
            max_clusters: job.max_clusters,
            edits: 0,
            checkpoint_interval: job.checkpoint_interval,
            failover: None,
            deadline: None,
            pods: PodsReport::default(),
        };
        self.tell(Observation::Job(key, Box::new(record)));
    }

    pub(super) fn edit_job(&mut self, key: &Key, edit: JobEdit) {
        let Some(mut job) = self.core.job(key).as_deref().cloned() else { return };
        match edit {
            JobEdit::Start(launch) => (job.suspended, job.mark) = (false, Mark::Started(launch.reservation.attempt)),
            JobEdit::Suspend => (job.suspended, job.mark) = (true, Mark::Stopping),
            JobEdit::Restore { paused } => job.mark = if paused { Mark::Paused } else { Mark::None },
            JobEdit::Finish { outcome, message, .. } => job.finish = Some((outcome, message)),
            // These jobs never show a status.
            JobEdit::ClearStatus | JobEdit::Mirror(_) | JobEdit::AwaitPods => return,
            JobEdit::Delete => unreachable!("the simulator has no retention"),
        }
        job.version += 1;
        self.tell(Observation::Job(key.clone(), Box::new(job)));
    }

    pub(super) fn edit_workload(&mut self, index: usize, key: &Key, edit: WorkloadEdit) {
        let stored = self.core.workload(key).as_deref().cloned();
        let Some(mut workload) = stored.or_else(|| self.new_workload(index, key)) else { return };
        match edit {
            WorkloadEdit::Create => {}
            WorkloadEdit::SetStatus(status) => {
                self.note_reclaim(index, &status);
                workload.status = *status;
            }
            WorkloadEdit::Deactivate => {
                workload.active = false;
                self.fates[index].obstacle = Some(TIME_LIMIT.into());
            }
            WorkloadEdit::RemoveFinalizer => {
                // The job has finished. Deleting it keeps memory flat.
                self.tell(Observation::JobGone(key.clone(), key.name.clone()));
                return self.tell(Observation::WorkloadGone(key.clone(), workload.uid));
            }
            // Nobody edits these jobs, or deletes them early, and the core has missed nothing.
            WorkloadEdit::Update | WorkloadEdit::Reprioritise | WorkloadEdit::Delete | WorkloadEdit::Verify(_) => {
                return;
            }
        }
        workload.version += 1;
        self.tell(Observation::Workload(key.clone(), Box::new(workload)));
    }

    fn new_workload(&self, index: usize, key: &Key) -> Option<WorkloadRecord> {
        let (job, record) = (&self.scenario.jobs[index], self.core.job(key)?);
        Some(WorkloadRecord {
            uid: Name::from(format!("workload-{index}")),
            version: 0,
            created: record.created,
            deleting: false,
            has_finalizer: true,
            owner: Owner::Job { job: record.id.clone(), controlled: true },
            outline: record.outline.clone(),
            priority: job.priority,
            may_preempt: job.may_preempt,
            time_limit: job.time_limit,
            active: true,
            pod_sets: Ok(job.pod_sets.clone()),
            status: Status::default(),
            unreadable: false,
        })
    }

    fn note_reclaim(&mut self, index: usize, status: &Status) {
        if let Stage::Claiming(claim) = &status.stage
            && claim.victims.iter().any(|victim| victim.ground == Ground::InCohortReclamation)
        {
            self.fates[index].reclaiming_since.get_or_insert(self.now);
        }
    }
}
