//! Takes news of jobs, Workloads, Assignments and writes into their entries.

use std::time::Duration;

use super::attempt::{Ask, Attempt, Mandate, Presence};
use super::entry::{Entry, EntryId};
use crate::horizon::Tenure;
use crate::machine::Startup;
use crate::{AssignmentRecord, AttemptId, Core, JobRecord, Key, Name, Stage, Told, WorkloadRecord, Write, WriteResult};

/// Longer than any request's deadline, so that no answer about an object comes after its grave is forgotten.
const GRAVE_KEPT: Duration = Duration::from_mins(1);

impl Core {
    fn with_entry(&mut self, key: &Key, change: impl FnOnce(&mut Self, &mut Entry)) {
        let mut entry = self.entries.open(key);
        entry.now = self.now;
        change(self, &mut entry);
        self.entries.put(entry);
    }

    pub(crate) fn observe_job(&mut self, key: &Key, job: Box<JobRecord>) {
        self.with_entry(key, |_, entry| {
            let known = entry.job.as_ref().map(|known| known.version);
            if known < Some(job.version) {
                entry.job_slot.object_changed();
                entry.doubt |= entry.has_grave(&job.id.uid);
            }
            if known <= Some(job.version) {
                entry.job = Some(job);
            }
        });
    }

    pub(crate) fn observe_job_gone(&mut self, key: &Key, uid: &Name) {
        self.with_entry(key, |_, entry| {
            entry.job.take_if(|job| job.id.uid == *uid);
            entry.absence_proven = true;
            entry.dig_grave(uid);
        });
    }

    pub(crate) fn observe_workload(&mut self, key: &Key, workload: Box<WorkloadRecord>) {
        self.with_entry(key, |core, entry| {
            let known = entry.workload.as_ref().map(|known| known.version);
            if known < Some(workload.version) {
                entry.workload_slot.object_changed();
                entry.doubt |= entry.has_grave(&workload.uid);
                if core.startup != Startup::Listing {
                    entry.void_if_foreign(&workload.status.stage);
                }
                if known.is_none() || matches!(workload.status.stage, Stage::Finished(..)) {
                    core.begin_era();
                }
            }
            if known <= Some(workload.version) {
                entry.workload = Some(workload);
            }
            // After a restart its victims may be looked at first, and must not take themselves for spared.
            if entry.proposal.is_none() && entry.claim().is_some() && !core.claims.is_open(entry.id) {
                core.post_claim(entry.id, entry.open_claim());
            }
        });
    }

    pub(crate) fn observe_workload_gone(&mut self, key: &Key, uid: &Name) {
        self.begin_era();
        self.with_entry(key, |_, entry| {
            if entry.workload.take_if(|workload| workload.uid == *uid).is_some() {
                entry.workload_slot.object_changed();
                entry.cannot_start = None;
                // It may have gone with its job, of which the news comes over another watch.
                entry.doubt |= entry.unfinished_job().is_some();
            }
            entry.dig_grave(uid);
        });
    }

    pub(crate) fn observe_assignment(&mut self, record: AssignmentRecord) {
        let AssignmentRecord { key, id, part, charge, planned, placement, frozen, report } = record;
        self.with_entry(&key, |core, entry| {
            let at = entry.attempts.iter().position(|attempt| attempt.id == id).unwrap_or_else(|| {
                entry.absence_proven = false;
                core.add_attempt(entry, Attempt::new(id, charge.clone(), placement.clone(), frozen, Presence::Unknown))
            });
            let attempt = &mut entry.attempts[at];
            let is_known = attempt.presence != Presence::Unknown;
            // Nodes that were chosen again stay booked until the Assignment shows them.
            attempt.replanned &= attempt.planned != planned && !attempt.is_placed_by(&planned);
            if !attempt.replanned && attempt.planned != planned {
                (attempt.planned, attempt.topology) = (planned, None);
            }
            if !attempt.replanned && attempt.placement != placement {
                core.set_booking(attempt, None);
                attempt.placement = placement;
            }
            match &attempt.presence {
                Presence::Seen(last) if last.told == report.told => {}
                _ => {
                    attempt.slot.object_changed();
                    attempt.granted.take_if(|ask| !matches!(ask, Ask::Create(_)));
                    attempt.is_overtaken = true;
                }
            }
            attempt.mandate = attempt.mandate.max(match report.told {
                Told::Hold => Mandate::Hold,
                Told::Run | Told::Checkpoint => Mandate::Run,
                Told::Stop => Mandate::Unknown,
            });
            attempt.part = part;
            (attempt.charge, attempt.frozen, attempt.presence) = (charge, frozen, Presence::Seen(report));
            // Other entries may book nodes before this one is looked at.
            if attempt.has_ended() {
                core.set_booking(attempt, None);
            } else if attempt.booking.is_none() && (!is_known || !attempt.is_unstarted()) {
                core.set_booking(attempt, Some(Tenure::default()));
            }
        });
    }

    pub(crate) fn observe_assignment_gone(&mut self, key: &Key, id: &AttemptId) {
        self.with_entry(key, |_, entry| {
            if let Some(attempt) = entry.attempts.iter_mut().find(|attempt| attempt.id == *id) {
                attempt.mark_deleted(attempt.has_ended());
            }
        });
    }

    /// The shim's word that no pod is left may overtake the news of the deletion.
    pub(crate) fn observe_ended(&mut self, id: EntryId, cluster: &Name, ended: &[(Name, u64)]) {
        let Some(mut entry) = self.entries.take(id) else { return };
        // One that a late create has brought back is refused, and has yet to be deleted again.
        for attempt in
            entry.attempts.iter_mut().filter(|attempt| attempt.id.cluster == *cluster && !attempt.has_ended())
        {
            if ended.iter().any(|(job, number)| *job == attempt.id.job.uid && *number == attempt.id.number) {
                attempt.mark_deleted(true);
                self.entries.dirty.insert(id);
            }
        }
        self.entries.put(entry);
    }

    pub(crate) fn observe_written(&mut self, key: &Key, write: &Write, result: &WriteResult) {
        self.with_entry(key, |core, entry| {
            match write {
                Write::Job => core.job_written(entry, result),
                Write::Workload => core.workload_written(entry, result),
                Write::Assignment(id) => entry.assignment_written(id, result),
            }
            match result {
                WriteResult::CannotStart(message) => entry.cannot_start = Some(message.clone()),
                WriteResult::Refused(message) => core.tell_once(entry, "WriteRefused", message),
                WriteResult::Done | WriteResult::Conflict | WriteResult::Unknown => {}
            }
        });
    }
}

impl Entry {
    fn has_grave(&self, uid: &Name) -> bool {
        self.graves.iter().any(|(buried, _)| buried == uid)
    }

    fn dig_grave(&mut self, uid: &Name) {
        self.graves.retain(|(buried, _)| buried != uid);
        self.buried_meanwhile = true;
        self.graves.push((uid.clone(), self.now + GRAVE_KEPT));
    }

    /// A Workload that outlasts its job's grave is read again. If only answers have shown it, no list reports it gone.
    pub(super) fn forget_graves(&mut self) {
        let (now, count) = (self.now, self.graves.len());
        self.graves.retain(|(_, until)| *until > now);
        let is_overdue = self.workload.as_ref().is_some_and(|workload| !(workload.deleting && workload.has_finalizer));
        self.doubt |= self.graves.len() < count && self.job.is_none() && is_overdue;
    }

    /// A live read has shown what exists, unless the news of a deletion overtook it.
    pub(super) fn settle_doubt(&mut self) {
        let alive = [self.job.as_ref().map(|job| &job.id.uid), self.workload.as_ref().map(|workload| &workload.uid)];
        let is_risen = self.graves.iter().any(|(buried, _)| alive.contains(&Some(buried)));
        if !(is_risen && self.buried_meanwhile) {
            self.graves.retain(|(buried, _)| !alive.contains(&Some(buried)));
            (self.doubt, self.absence_proven) = (false, true);
        }
    }
}
