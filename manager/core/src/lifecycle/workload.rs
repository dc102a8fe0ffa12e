//! The next write to a Workload.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::candidacy::Drift;
use super::entry::Entry;
use super::eviction::Exit;
use super::proposal::Proposal;
use crate::queues::Queue;
use crate::text::clipped;
use crate::{Action, Check, CheckState, Core, Event, Finish, Mark, Name, Outcome, Owner, PriorityClass, Progress};
use crate::{Cause, Reservation, Stage, Status, Time, WorkloadEdit, WorkloadRecord, WriteResult};

#[derive(Debug)]
pub(super) enum WorkloadIntent {
    /// `templates` is the job's digest as it was sent.
    Create {
        templates: u64,
    },
    Update {
        templates: u64,
    },
    Reserve,
    /// The eviction that begins a move.
    Move(Option<Box<Event>>),
    Explain,
    Verify,
    /// Anything else, and what to announce once it is stored.
    Other(Option<Box<Event>>),
}

pub(super) type Step = (WorkloadEdit, WorkloadIntent);

pub(super) fn set_status(status: Status, event: Option<Event>) -> Step {
    (WorkloadEdit::SetStatus(Box::new(status)), WorkloadIntent::Other(event.map(Box::new)))
}

/// The checks of these names, each in the state that it had.
pub(super) fn checks_named(names: &[Name], stored: &[Check], now: Time) -> Vec<Check> {
    let check = |name: &Name| {
        let fresh = || Check {
            name: name.clone(),
            state: CheckState::Pending,
            message: "".into(),
            since: now,
            retries: 0,
            requeue_after: None,
            additions: Vec::new(),
        };
        stored.iter().find(|check| check.name == *name).cloned().unwrap_or_else(fresh)
    };
    let same = names.len() == stored.len() && stored.iter().all(|check| names.contains(&check.name));
    if same { stored.to_vec() } else { names.iter().map(check).collect() }
}

fn checks_under(queue: &Queue, reservation: &Reservation) -> Vec<Name> {
    let flavors: BTreeSet<&Name> = reservation.charge.usage.keys().map(|counted| &counted.flavor).collect();
    queue.checks_for(Some(&flavors))
}

/// Whether every check but the one that dispatches is Ready.
pub(super) fn others_are_ready(checks: &[Check], reservation: &Reservation) -> bool {
    let dispatches = |check: &Check| reservation.target.as_ref().is_some_and(|target| target.check == check.name);
    checks.iter().all(|check| check.state == CheckState::Ready || dispatches(check))
}

fn with_dispatch_ready(mut status: Status, reservation: &Reservation, now: Time) -> Status {
    let Some(target) = &reservation.target else { return status };
    for check in status.checks.iter_mut().filter(|check| check.name == target.check && check.state != CheckState::Ready)
    {
        (check.state, check.since) = (CheckState::Ready, now);
        check.message = format!("The job was accepted by {}", target.place()).into();
    }
    status
}

impl Core {
    pub(super) fn step_workload(&mut self, entry: &mut Entry) {
        if let Some(problem) = entry.unfinished_job().and_then(|job| job.problem.clone()) {
            self.tell_once(entry, "InvalidJob", &problem);
        }
        entry.wake(entry.workload_slot.resting_until(self.now));
        if !entry.workload_slot.is_ready(self.now) {
            return;
        }
        if entry.needs_a_workload() {
            self.chores.to_create.insert(entry.id);
        } else if let Some((edit, intent)) = entry
            .workload
            .as_ref()
            .and_then(|workload| self.next_step(entry, workload).or_else(|| entry.follow_earlier(workload)))
        {
            self.write_workload(entry, edit, intent);
        } else if self.settings.explains && matches!(entry.stage(), Some(Stage::Waiting(_))) {
            self.chores.to_explain.insert(entry.id);
        }
    }

    fn next_step(&self, entry: &Entry, workload: &WorkloadRecord) -> Option<Step> {
        let plain = |edit| (edit, WorkloadIntent::Other(None));
        let releasable = workload.has_finalizer && entry.is_quiet() && !entry.is_fenced_off();
        let finished = matches!(workload.status.stage, Stage::Finished(..));
        if workload.deleting {
            // A fence keeps the finalizer, but not the quota.
            if entry.reservation().is_some() && entry.is_quiet() && !releasable {
                let (stage, exit) =
                    (&workload.status.stage, Exit::evict(Cause::Deactivated, "the Workload was deleted"));
                return Some(match stage {
                    Stage::Evicting(_) => set_status(self.released(&workload.status), None),
                    _ => set_status(self.leave(entry, &workload.status, stage.reservation(), &exit, true).0, None),
                });
            }
            // The job's templates are restored from the Workload's.
            return (releasable && entry.job_is_at_rest()).then(|| plain(WorkloadEdit::RemoveFinalizer));
        }
        let collected =
            finished && entry.live_job().is_none() && matches!(workload.owner, Owner::Job { controlled: true, .. });
        let unstartable =
            matches!(&workload.status.stage, Stage::Finished(end, _) if end.outcome == Outcome::FailedToStart);
        if entry.is_orphan() && !collected || unstartable && entry.drift() == Drift::Shape {
            return Some(plain(WorkloadEdit::Delete));
        }
        if finished {
            return releasable.then(|| plain(WorkloadEdit::RemoveFinalizer));
        }
        if let Some(finish) = entry.conclusion() {
            return Some(self.finish(entry, &workload.status, finish));
        }
        if entry.result().is_some() {
            return None;
        }
        if let Some(probe) = entry.probe() {
            return self.step_probe(entry, &workload.status, probe);
        }
        if let Some(proposal) = &entry.proposal {
            return Some(self.store(entry, &workload.status, proposal));
        }
        if workload.active && workload.status.checks.iter().any(|check| check.state == CheckState::Rejected) {
            return Some(plain(WorkloadEdit::Deactivate));
        }
        if let Some(step) = self.give_up(entry, workload) {
            return Some(step);
        }
        match &workload.status.stage {
            Stage::Reserved(held) => self.admit(entry, &workload.status, held).or_else(|| entry.follow_job(workload)),
            Stage::Admitted(_) => self.follow_run(entry).or_else(|| entry.follow_job(workload)),
            Stage::Claiming(_) => None,
            _ => entry.follow_job(workload),
        }
        .or_else(|| entry.follow_nodes(&workload.status))
    }

    fn store(&self, entry: &Entry, stored: &Status, proposal: &Proposal) -> Step {
        let held = &entry.located(&proposal.reservation).unwrap_or_else(|| proposal.reservation.clone());
        let queue = self.queues.get(&held.charge.cluster_queue);
        let names = queue
            .map(|queue| if proposal.claim.is_some() { queue.checks_for(None) } else { checks_under(queue, held) });
        let checks = checks_named(&names.unwrap_or_default(), &stored.checks, self.now);
        let mut status = Status { checks, last_attempt: held.attempt, requeue_at: None, ..stored.clone() };
        if let Some(claim) = &proposal.claim {
            status.stage = Stage::Claiming(claim.clone());
            status.eviction.iter_mut().for_each(|eviction| eviction.requeued = true);
        } else {
            (status.stage, status.eviction) = (Stage::Reserved(held.clone()), None);
            if held.target.is_none() && others_are_ready(&status.checks, held) {
                status = self.admitted(entry, &status, held);
            }
        }
        (WorkloadEdit::SetStatus(Box::new(status)), WorkloadIntent::Reserve)
    }

    fn admit(&self, entry: &Entry, stored: &Status, held: &Arc<Reservation>) -> Option<Step> {
        let admitted = || self.admitted(entry, stored, held);
        if entry.parts_of(held).any(|part| !part.is_unstarted()) {
            let accepted =
                entry.all_parts(held, |part| matches!(part.progress(), Progress::Accepted | Progress::Succeeded));
            return accepted.then(|| set_status(with_dispatch_ready(admitted(), held, self.now), None));
        }
        let checks = self.required_checks(stored, held);
        if checks != stored.checks {
            return Some(set_status(Status { checks, ..stored.clone() }, None));
        }
        (held.target.is_none() && others_are_ready(&checks, held)).then(|| set_status(admitted(), None))
    }

    /// A reservation follows changes to its queue's checks until it is dispatched.
    pub(super) fn required_checks(&self, stored: &Status, held: &Reservation) -> Vec<Check> {
        match self.queues.get(&held.charge.cluster_queue) {
            Some(queue) => checks_named(&checks_under(queue, held), &stored.checks, self.now),
            None => stored.checks.clone(),
        }
    }

    /// A short job may end before its admission was stored. It is then admitted and finished in one write.
    fn finish(&self, entry: &Entry, stored: &Status, finish: Finish) -> Step {
        let started = |held: &Reservation| entry.live_job().is_some_and(|job| job.mark == Mark::Started(held.attempt));
        let decided = |held: &Reservation| entry.result().is_some_and(|(attempt, _)| attempt.serves(held));
        let ran_under = match &stored.stage {
            Stage::Admitted(held) => Some(held.clone()),
            Stage::Reserved(held) if started(held) || decided(held) => Some(held.clone()),
            _ => None,
        };
        let status = match &ran_under {
            Some(held) => with_dispatch_ready(stored.clone(), held, self.now),
            None => stored.clone(),
        };
        let event = match finish.outcome {
            Outcome::Succeeded => None,
            Outcome::Failed => Some(entry.warning("Failed", &finish.message)),
            Outcome::FailedToStart => Some(entry.warning("FailedToStart", &finish.message)),
        };
        set_status(Status { stage: Stage::Finished(finish, ran_under), ..status }, event)
    }

    pub(super) fn verify(&mut self, entry: &mut Entry) {
        entry.wake(entry.workload_slot.resting_until(self.now));
        if entry.workload_slot.is_ready(self.now) {
            let sent = entry.attempts.last().map(|attempt| &attempt.id.job);
            let job = entry.job.as_ref().map(|job| &job.id).or(entry.owner()).or(sent).cloned();
            entry.buried_meanwhile = false;
            self.write_workload(entry, WorkloadEdit::Verify(job), WorkloadIntent::Verify);
        }
    }

    pub(super) fn write_workload(&mut self, entry: &mut Entry, mut edit: WorkloadEdit, intent: WorkloadIntent) {
        if let WorkloadEdit::SetStatus(status) = &mut edit {
            status.earlier = entry.earlier_under(status);
        }
        let version = entry.workload.as_ref().map(|workload| workload.version);
        if let (Some(proposal), WorkloadIntent::Reserve | WorkloadIntent::Move(_)) = (&mut entry.proposal, &intent) {
            proposal.sent_against = version;
        }
        self.chores.reserving += usize::from(matches!(intent, WorkloadIntent::Reserve));
        entry.workload_slot.begin(intent, version);
        self.actions.push_back(Action::Workload(entry.key.clone(), edit));
    }

    pub(super) fn workload_written(&mut self, entry: &mut Entry, result: &WriteResult) {
        let version = entry.workload.as_ref().map(|workload| workload.version);
        let expects_change = |intent: &WorkloadIntent| !matches!(intent, WorkloadIntent::Verify);
        let Some(intent) = entry.workload_slot.end(result, version, self.now, expects_change) else { return };
        entry.unwritable = version.filter(|_| matches!(result, WriteResult::Refused(_)));
        match &intent {
            WorkloadIntent::Create { .. } => self.chores.creating -= 1,
            WorkloadIntent::Reserve => self.chores.reserving -= 1,
            WorkloadIntent::Explain => self.chores.explaining -= 1,
            _ => {}
        }
        match (intent, result) {
            (WorkloadIntent::Create { templates } | WorkloadIntent::Update { templates }, WriteResult::Done) => {
                entry.templates_agreed =
                    entry.workload.as_ref().map(|workload| (templates, workload.outline.templates));
            }
            (WorkloadIntent::Reserve | WorkloadIntent::Move(_), WriteResult::Refused(_)) => entry.proposal = None,
            (WorkloadIntent::Verify, WriteResult::Done) => entry.settle_doubt(),
            (WorkloadIntent::Other(Some(event)) | WorkloadIntent::Move(Some(event)), WriteResult::Done) => {
                self.announce(*event);
            }
            _ => {}
        }
    }
}

impl Entry {
    /// How the Workload ends. The job shows it first, unless its status cannot be written.
    fn conclusion(&self) -> Option<Finish> {
        let finish = |outcome, message: &str| Finish { outcome, message: clipped(message, 4000), at: self.now };
        if let Some((outcome, message)) = self.live_job().and_then(|job| job.finish.as_ref()) {
            return Some(finish(*outcome, message));
        }
        if let Some((attempt, outcome)) = self.result().filter(|_| self.job_slot.refused) {
            return Some(finish(outcome, &attempt.verdict(outcome)));
        }
        let mend = "Editing the job's pod template, or deleting this Workload, queues the job again";
        self.cannot_start.as_ref().map(|message| finish(Outcome::FailedToStart, &format!("{message}. {mend}")))
    }

    fn follow_earlier(&self, workload: &WorkloadRecord) -> Option<Step> {
        let stored = &workload.status;
        let is_ours_to_write = !workload.unreadable && (workload.has_finalizer || !workload.deleting);
        (is_ours_to_write && self.earlier_under(stored) != stored.earlier).then(|| set_status(stored.clone(), None))
    }

    /// Passes the job's edits on. While quota is reserved, only one WorkloadPriorityClass may replace another.
    fn follow_job(&self, workload: &WorkloadRecord) -> Option<Step> {
        let job = self.unfinished_job().filter(|job| job.problem.is_none())?;
        let waiting = matches!(workload.status.stage, Stage::Waiting(_));
        let classes = (&job.outline.priority_class, &workload.outline.priority_class);
        let replaceable = matches!(classes, (Some(PriorityClass::Workload(_)), Some(PriorityClass::Workload(_))));
        match self.drift() {
            Drift::Shape if waiting && self.job_is_at_rest() => {
                Some((WorkloadEdit::Update, WorkloadIntent::Update { templates: job.outline.templates }))
            }
            Drift::Priority if waiting || replaceable => {
                Some((WorkloadEdit::Reprioritise, WorkloadIntent::Other(None)))
            }
            _ => None,
        }
    }
}
