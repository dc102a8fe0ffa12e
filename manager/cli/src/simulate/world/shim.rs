//! The shims. They trust the manager's bookings, and a job's pods are ready as soon as it may run.

use fleetq_core::{
    AssignmentEdit, AssignmentRecord, AttemptId, AttemptReport, Cause, Key, Observation, Progress, Time, Told,
    WorkerNews,
};

use super::{
    START, World,
    run::{Phase, Run},
};

/// A job's index, and the number of one of its attempts.
pub(super) type Attempt = (usize, u64);

pub(super) struct Assignment {
    record: AssignmentRecord,
    run: Option<Run>,
    /// Its entries in the world's two agendas.
    ends_at: Option<Time>,
    saves_at: Option<Time>,
}

impl World<'_> {
    pub(super) fn edit_assignment(&mut self, index: usize, key: &Key, id: &AttemptId, edit: AssignmentEdit) {
        let attempt = (index, id.number);
        let told = match edit {
            AssignmentEdit::Create(new) => {
                let (charge, placement, report) = (new.charge, new.placement, AttemptReport::default());
                let (key, id, planned) = (key.clone(), id.clone(), placement.clone());
                let record = AssignmentRecord { key, id, charge, planned, placement, frozen: new.frozen, report };
                self.assignments.insert(attempt, Assignment { record, run: None, ends_at: None, saves_at: None });
                match (new.launch, new.hold) {
                    (None, _) => Told::Stop,
                    (Some(_), Some(_)) => Told::Hold,
                    (Some(_), None) => Told::Run,
                }
            }
            AssignmentEdit::Start(new) => {
                if let Some(Assignment { record, .. }) = self.assignments.get_mut(&attempt) {
                    record.planned = new.placement.clone();
                    (record.charge, record.placement, record.frozen) = (new.charge, new.placement, new.frozen);
                }
                Told::Run
            }
            AssignmentEdit::Resume => Told::Run,
            AssignmentEdit::Checkpoint => Told::Checkpoint,
            AssignmentEdit::Stop => Told::Stop,
            // No node fails, and nobody edits a job.
            AssignmentEdit::Replace(_) | AssignmentEdit::Refresh => return,
            AssignmentEdit::Delete => {
                self.assignments.remove(&attempt);
                let gone = WorkerNews::AssignmentGone(key.clone(), id.clone());
                return self.tell(Observation::Worker(id.cluster.clone(), gone));
            }
        };
        self.obey(attempt, told);
    }

    fn obey(&mut self, attempt: Attempt, told: Told) {
        let Some(Assignment { record, run, .. }) = self.assignments.get_mut(&attempt) else { return };
        let (report, fate, now) = (&mut record.report, &mut self.fates[attempt.0], self.now);
        if report.progress.is_final() || report.told == Told::Stop {
            return;
        }
        (report.told, report.saved) = (told, false);
        match (told, run.as_mut()) {
            (Told::Hold, None) => report.progress = Progress::Held,
            (Told::Stop, None) => report.progress = Progress::Stopped,
            (Told::Run, None) => {
                let restart = Some(self.scenario.restart_time).filter(|_| fate.preemptions > 0).unwrap_or_default();
                *run = Some(Run::start(&self.scenario.jobs[attempt.0], restart, fate, now));
                self.floor.shift(&record.id.cluster, &record.placement, 1, now);
                fate.reclaims.extend(fate.reclaiming_since.take().map(|since| now.since(since)));
                (report.progress, report.pods.ready) = (Progress::Accepted, true);
            }
            (Told::Checkpoint, Some(run)) => run.save(self.scenario.save_time, fate, now),
            (Told::Stop, Some(run)) => {
                let eviction = self.core.workload(&record.key).and_then(|workload| workload.status.eviction.as_ref());
                fate.preemptions += u32::from(eviction.is_some_and(|one| matches!(one.cause, Cause::Preempted(_))));
                // A job's grace period is its time to stop, which its queue may have capped.
                run.stop(record.frozen.grace, fate, now);
            }
            (Told::Hold | Told::Run, Some(_)) | (Told::Checkpoint, None) => {}
        }
        self.report(attempt);
    }

    /// The job has finished, saved or stopped.
    pub(super) fn end_phase(&mut self, attempt: Attempt) {
        let Some(Assignment { record, run, .. }) = self.assignments.get_mut(&attempt) else { return };
        let (report, fate) = (&mut record.report, &mut self.fates[attempt.0]);
        match run.as_mut().map(|run| run.complete(fate)) {
            Some(Phase::Working) => {
                report.progress = Progress::Succeeded;
                self.finished += 1;
            }
            Some(Phase::Saving(_)) => {
                (report.saved, report.last_checkpoint) = (report.told == Told::Checkpoint, Some(beat(self.now)));
            }
            Some(Phase::Stopping) | None => report.progress = Progress::Stopped,
        }
        if report.progress.is_final() {
            self.floor.shift(&record.id.cluster, &record.placement, -1, self.now);
            (*run, report.pods.ready, fate.left_at) = (None, false, self.now.since(START));
        }
        self.report(attempt);
    }

    /// Tells the core how the Assignment stands, and puts what comes next on the agendas.
    pub(super) fn report(&mut self, attempt: Attempt) {
        let Some(assignment) = self.assignments.get_mut(&attempt) else { return };
        let Assignment { record, run, ends_at, saves_at } = assignment;
        let checkpoints = run.as_ref().and_then(|run| run.checkpoints(self.now));
        let last = checkpoints.and_then(|(last, _)| last).map(beat);
        record.report.last_checkpoint = last.or(record.report.last_checkpoint);
        for (agenda, entry, next) in [
            (&mut self.ends, ends_at, run.as_ref().map(|run| run.until)),
            (&mut self.checkpoints, saves_at, checkpoints.map(|(_, next)| next)),
        ] {
            if *entry != next {
                std::mem::replace(entry, next).map(|at| agenda.remove(&(at, attempt)));
                agenda.extend(next.map(|at| (at, attempt)));
            }
        }
        let news = Observation::Worker(record.id.cluster.clone(), WorkerNews::Assignment(Box::new(record.clone())));
        self.tell(news);
    }
}

/// The workers' clocks are the manager's.
pub(super) fn beat(at: Time) -> i64 {
    at.0.cast_signed()
}
