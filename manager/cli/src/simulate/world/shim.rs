//! The shims. They trust the manager's bookings, and a job's pods are ready as soon as they may run.

use fleetq_core::{
    AssignmentEdit, AssignmentRecord, AttemptId, AttemptReport, Cause, Key, NewAssignment, Observation, Progress, Time,
    Told, WorkerNews,
};

use super::{
    World,
    leases::Waste,
    run::{Phase, Run},
};

/// A job's index, and the number of one of its attempts.
pub(super) type Attempt = (usize, u64);

/// One attempt. Its pods work in step, so it starts with its last part, and saves or stops with its first.
#[derive(Default)]
pub(super) struct Gang {
    /// One Assignment for each cluster.
    parts: Vec<AssignmentRecord>,
    run: Option<Run>,
    /// The job's, before this run.
    waste: Waste,
    /// Its entries in the world's two agendas.
    ends_at: Option<Time>,
    saves_at: Option<Time>,
}

impl World<'_> {
    pub(super) fn edit_assignment(&mut self, index: usize, key: &Key, id: &AttemptId, edit: AssignmentEdit) {
        let attempt = (index, id.number);
        let told = match edit {
            AssignmentEdit::Create(new) => {
                let NewAssignment { launch, hold, part, charge, placement, frozen, .. } = *new;
                let saves = part.is_some() && self.scenario.jobs[index].checkpoint_interval.is_some();
                let report = AttemptReport { saves, ..AttemptReport::default() };
                let (key, id, planned) = (key.clone(), id.clone(), placement.clone());
                let parts = &mut self.gangs.entry(attempt).or_default().parts;
                parts.retain(|other| other.id != id);
                parts.push(AssignmentRecord { key, id, part, charge, planned, placement, frozen, report });
                match (launch, hold) {
                    (None, _) => Told::Stop,
                    (Some(_), Some(_)) => Told::Hold,
                    (Some(_), None) => Told::Run,
                }
            }
            AssignmentEdit::Start(new) => {
                let mut parts = self.gangs.get_mut(&attempt).into_iter().flat_map(|gang| &mut gang.parts);
                if let Some(record) = parts.find(|part| part.id == *id) {
                    (record.planned, record.part) = (new.placement.clone(), new.part);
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
                if let Some(gang) = self.gangs.get_mut(&attempt) {
                    gang.parts.retain(|part| part.id != *id);
                    gang.parts.is_empty().then(|| self.gangs.remove(&attempt));
                }
                let gone = WorkerNews::AssignmentGone(key.clone(), id.clone());
                return self.tell(Observation::Worker(id.cluster.clone(), gone));
            }
        };
        self.obey(attempt, id, told);
    }

    fn obey(&mut self, attempt: Attempt, id: &AttemptId, told: Told) {
        let Some(Gang { parts, run, waste, .. }) = self.gangs.get_mut(&attempt) else { return };
        let Some(record) = parts.iter_mut().find(|part| part.id == *id) else { return };
        let (report, fate, now) = (&mut record.report, &mut self.fates[attempt.0], self.now);
        if report.progress.is_final() || report.told == Told::Stop {
            return;
        }
        (report.told, report.saved) = (told, false);
        match (told, run.as_mut()) {
            (Told::Hold, None) => report.progress = Progress::Held,
            (Told::Stop, None) => (report.progress, report.pods.ready) = (Progress::Stopped, false),
            (Told::Run, None) => {
                (report.progress, report.pods.ready) = (Progress::Accepted, true);
                let needed = record.part.map_or(1, |part| part.parts) as usize;
                if parts.iter().filter(|part| part.report.pods.ready).count() == needed {
                    let restart = Some(self.scenario.restart_time).filter(|_| fate.preemptions > 0).unwrap_or_default();
                    *waste = Waste::of(fate);
                    *run = Some(Run::start(&self.scenario.jobs[attempt.0], restart, fate, now));
                    self.floor.shift(parts, 1, now);
                    fate.reclaims.extend(fate.reclaiming_since.take().map(|since| now.since(since)));
                }
            }
            (Told::Checkpoint, Some(run)) => run.save(self.scenario.save_time, fate, now),
            (Told::Stop, Some(run)) if run.phase != Phase::Stopping => {
                let eviction = self.core.workload(&record.key).and_then(|workload| workload.status.eviction.clone());
                fate.preemptions += u32::from(eviction.is_some_and(|one| matches!(one.cause, Cause::Preempted(_))));
                // A job's grace period is its time to stop, which its queue may have capped.
                run.stop(record.frozen.grace, fate, now);
            }
            (Told::Hold | Told::Run | Told::Stop, Some(_)) | (Told::Checkpoint, None) => {}
        }
        self.report(attempt);
    }

    /// The job has finished, saved or stopped.
    pub(super) fn end_phase(&mut self, attempt: Attempt) {
        let Some(Gang { parts, run, waste, .. }) = self.gangs.get_mut(&attempt) else { return };
        let fate = &mut self.fates[attempt.0];
        let end = match run.as_mut().map(|run| run.complete(fate)) {
            Some(Phase::Working) => Some(Progress::Succeeded),
            Some(Phase::Saving(_)) => None,
            Some(Phase::Stopping) | None => Some(Progress::Stopped),
        };
        for AssignmentRecord { report, .. } in &mut *parts {
            match end {
                Some(end) => (report.progress, report.pods.ready) = (end, false),
                None => {
                    (report.saved, report.last_checkpoint) = (report.told == Told::Checkpoint, Some(beat(self.now)));
                }
            }
        }
        if end.is_some() {
            self.finished += usize::from(fate.is_finished);
            self.floor.shift(parts, -1, self.now);
            self.ledger.on_run_ended(attempt.0, *waste, Waste::of(fate));
            (*run, fate.left_at) = (None, self.now.since(self.scenario.start));
        }
        self.report(attempt);
    }

    /// Tells the core how the attempt's Assignments stand, and puts what comes next on the agendas.
    pub(super) fn report(&mut self, attempt: Attempt) {
        let Some(Gang { parts, run, ends_at, saves_at, .. }) = self.gangs.get_mut(&attempt) else { return };
        let checkpoints = run.as_ref().and_then(|run| run.checkpoints(self.now));
        for (agenda, entry, next) in [
            (&mut self.ends, ends_at, run.as_ref().map(|run| run.until)),
            (&mut self.checkpoints, saves_at, checkpoints.map(|(_, next)| next)),
        ] {
            if *entry != next {
                std::mem::replace(entry, next).map(|at| agenda.remove(&(at, attempt)));
                agenda.extend(next.map(|at| (at, attempt)));
            }
        }
        let last = checkpoints.and_then(|(last, _)| last).map(beat);
        for record in parts {
            record.report.last_checkpoint = last.or(record.report.last_checkpoint);
            let news = WorkerNews::Assignment(Box::new(record.clone()));
            self.core.handle(Observation::Worker(record.id.cluster.clone(), news), self.now);
        }
    }
}

/// The workers' clocks are the manager's.
pub(super) fn beat(at: Time) -> i64 {
    at.0.cast_signed()
}
