//! The next write to each of a workload's Assignments.

use std::sync::Arc;

use super::attempt::{Ask, Attempt, Mandate, Presence};
use super::entry::Entry;
use super::workload::others_are_ready;
use crate::fleet::Health;
use crate::machine::Startup;
use crate::{Action, AssignmentEdit, AttemptId, Core, Launch, NewAssignment, Outcome, Progress, Reservation, Stage};
use crate::{Time, Told, WriteResult};

impl Core {
    pub(super) fn step_attempts(&mut self, entry: &mut Entry) {
        for at in 0..entry.attempts.len() {
            self.tell_of_loss(entry, at);
            self.relay_troubles(entry, at);
            entry.wake(entry.attempts[at].slot.resting_until(self.now));
            entry.wake(self.kept_until(entry, &entry.attempts[at]));
            let attempt = &entry.attempts[at];
            if !attempt.slot.is_ready(self.now) || !self.is_listed(&attempt.id.cluster) {
                continue;
            }
            let Some((edit, ask)) = self.next_ask(entry, attempt) else { continue };
            let holds = entry.starts_on_hold(attempt);
            let attempt = &mut entry.attempts[at];
            if attempt.presence == Presence::Planned {
                attempt.presence = Presence::Sent;
                attempt.mandate = if holds { Mandate::Hold } else { Mandate::Run };
                self.entries.dirty.insert(entry.id);
            } else if matches!(ask, Ask::Start(_)) {
                attempt.mandate = Mandate::Run;
                self.entries.dirty.insert(entry.id);
            }
            if let (AssignmentEdit::Create(new), Ask::Create(Some(_))) = (&edit, ask) {
                attempt.first_beat = Some(new.beat);
            }
            attempt.is_overtaken = false;
            // It may start only now.
            attempt.is_waited_out &= !matches!(ask, Ask::Create(Some(_)) | Ask::Start(_));
            attempt.slot.begin(ask, None);
            self.actions.push_back(Action::Assignment(entry.key.clone(), attempt.id.clone(), edit));
        }
    }

    fn next_ask(&self, entry: &Entry, attempt: &Attempt) -> Option<(AssignmentEdit, Ask)> {
        let wanted = entry.wants(attempt);
        let edits = entry.live_job().map(|job| job.edits);
        let step = match &attempt.presence {
            Presence::Planned if wanted && (entry.moves_to(attempt).is_some() || self.is_cleared(entry)) => {
                self.creation(entry, attempt, edits)?
            }
            Presence::Sent if attempt.granted.is_none() => self.creation(entry, attempt, edits.filter(|_| wanted))?,
            Presence::Seen(report) if report.progress.is_final() => {
                let kept = self.kept_until(entry, attempt).is_some_and(|until| until > self.now);
                (!kept && !entry.still_needs(attempt)).then_some((AssignmentEdit::Delete, Ask::Delete))?
            }
            Presence::Seen(report) if !wanted => {
                (report.told != Told::Stop).then_some((AssignmentEdit::Stop, Ask::Stop))?
            }
            Presence::Seen(_) if attempt.awaits_nodes() => return None,
            Presence::Seen(report) => match report.told {
                Told::Hold
                    if entry.permission().is_some_and(|held| self.may_start(entry, held)) && self.is_cleared(entry) =>
                {
                    (AssignmentEdit::Start(self.terms(entry, attempt, true)?), Ask::Start(edits?))
                }
                Told::Run | Told::Checkpoint if attempt.replanned => {
                    (AssignmentEdit::Replace(attempt.planned.clone()), Ask::Replace(attempt.replacements))
                }
                Told::Run if attempt.asked_to_save_at.is_some() => (AssignmentEdit::Checkpoint, Ask::Checkpoint),
                Told::Checkpoint if self.doom_of(entry).is_none() && self.drain_of(entry).is_none() => {
                    (AssignmentEdit::Resume, Ask::Resume)
                }
                Told::Run | Told::Checkpoint if attempt.edits != edits => {
                    (AssignmentEdit::Refresh, Ask::Refresh(edits?))
                }
                _ => return None,
            },
            _ => return None,
        };
        (attempt.granted != Some(step.1)).then_some(step)
    }

    /// Whether the stored claim or reservation stands as it is, and every other check has let a reservation through.
    fn is_cleared(&self, entry: &Entry) -> bool {
        let (Some(workload), Some(held)) = (&entry.workload, entry.warrant()) else { return false };
        (self.startup == Startup::CaughtUp || !entry.parts_of(held).any(Attempt::is_inherited))
            && !entry.workload_slot.is_busy()
            && entry.proposal.is_none()
            && match entry.claim() {
                Some(_) => self.claims.is_upheld(entry.id),
                None => others_are_ready(&self.required_checks(&workload.status, held), held),
            }
            && self.give_up(entry, workload).is_none()
    }

    /// Without `edits`, which are those of a job that is to run, the Assignment is created as stopped.
    fn creation(&self, entry: &Entry, attempt: &Attempt, edits: Option<u64>) -> Option<(AssignmentEdit, Ask)> {
        let mut new = self.terms(entry, attempt, edits.is_some())?;
        // An earlier request may have landed. A shim remembers a deleted attempt only until that one's beat is too old.
        new.beat = attempt.first_beat.unwrap_or(new.beat);
        let holds =
            if attempt.presence == Presence::Planned { entry.starts_on_hold(attempt) } else { attempt.is_unstarted() };
        if holds && new.launch.is_some() {
            let claim = entry.moves_to(attempt).map_or(entry.claim(), |proposal| proposal.claim.as_ref());
            let victims = claim.map_or(&[][..], |claim| &claim.victims);
            let mut leaving = self.occupants.making_way(&attempt.id.cluster, &attempt.placement, victims);
            let own = entry.attempts.iter().filter(|old| old.id.cluster == attempt.id.cluster && old.is_under_way());
            leaving.extend(own.filter(|old| old.id != attempt.id).map(|old| old.id.clone()));
            new.hold = Some(leaving);
        }
        Some((AssignmentEdit::Create(new), Ask::Create(edits)))
    }

    fn terms(&self, entry: &Entry, attempt: &Attempt, wanted: bool) -> Option<Box<NewAssignment>> {
        let worker = self.fleet.registered(&attempt.id.cluster)?;
        let (launch, beat) = match entry.warrant_for(attempt).filter(|_| wanted) {
            Some(held) => (Some(self.launch(held)), worker.beat.filter(|_| worker.health == Health::Active)?.0),
            None => (None, 0),
        };
        let provision = match launch.as_ref().filter(|launch| launch.reservation.provisions()) {
            Some(launch) => Some(self.provision(entry, attempt, &launch.reservation)?),
            None => None,
        };
        let (charge, placement) = (attempt.charge.clone(), attempt.planned.clone());
        Some(Box::new(NewAssignment {
            launch,
            hold: None,
            part: attempt.part,
            charge,
            placement,
            frozen: attempt.frozen,
            beat,
            adopts: false,
            provision,
        }))
    }

    pub(super) fn launch(&self, held: &Arc<Reservation>) -> Launch {
        let additions =
            held.pod_sets.iter().map(|grant| self.catalog.additions(grant.usage.keys().map(|counted| &counted.flavor)));
        Launch { reservation: held.clone(), additions: additions.collect() }
    }

    /// Until when a finished job's pods stay on the worker, for their logs.
    fn kept_until(&self, entry: &Entry, attempt: &Attempt) -> Option<Time> {
        entry.live_job().filter(|job| job.id.uid == attempt.id.job.uid)?;
        let Stage::Finished(finish, _) = entry.stage()? else { return None };
        let policy = self.catalog.policy(&attempt.charge.cluster_queue);
        let keep = match (attempt.progress(), finish.outcome) {
            (Progress::Succeeded, Outcome::Succeeded) => policy.keep_succeeded,
            (Progress::Failed, Outcome::Failed) => policy.keep_failed,
            _ => return None,
        };
        (!keep.is_zero()).then(|| finish.at + keep)
    }
}

impl Entry {
    fn starts_on_hold(&self, attempt: &Attempt) -> bool {
        attempt.part.is_some() || attempt.awaits_nodes() || self.claim().is_some() || self.moves_to(attempt).is_some()
    }

    pub(super) fn assignment_written(&mut self, id: &AttemptId, result: &WriteResult) {
        let Some(attempt) = self.attempts.iter_mut().find(|attempt| attempt.id == *id) else { return };
        let may_have_landed = attempt.slot.has_failed() || !attempt.is_ours;
        match (attempt.slot.end(result, None, self.now, |_| false), result) {
            (Some(ask), WriteResult::Done) => {
                attempt.granted = Some(ask).filter(|ask| !attempt.is_overtaken || matches!(ask, Ask::Create(_)));
                if let Ask::Create(Some(edits)) | Ask::Start(edits) | Ask::Refresh(edits) = ask {
                    attempt.edits = Some(edits);
                }
            }
            (Some(Ask::Create(_)), WriteResult::Refused(message) | WriteResult::CannotStart(message))
                if attempt.presence == Presence::Sent =>
            {
                attempt.presence = Presence::Rejected { passing: false, message: message.clone() };
                // A server refuses before it looks whether an earlier create has landed.
                if may_have_landed && attempt.is_fenced() {
                    attempt.mark_deleted(false);
                }
            }
            (Some(Ask::Replace(_)), WriteResult::Refused(_)) => attempt.is_stranded = true,
            // Nothing else would end the wait before the worker's timeout.
            (Some(Ask::Start(_)), WriteResult::Refused(message)) => {
                self.void = Some((id.number, format!("{}: {message}", id.cluster).into()));
            }
            _ => {}
        }
    }
}
