//! All that is known of one workload, and what follows from that alone.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Attempt, Presence, stop_margin};
use super::candidacy::Aside;
use super::feuds::Feud;
use super::job::JobIntent;
use super::proposal::Proposal;
use super::slot::Slot;
use super::workload::WorkloadIntent;
use crate::admission::{Rank, Seat, Shape};
use crate::preemption::Occupant;
use crate::queues::Holding;
use crate::text::clipped;
use crate::{Claim, Failover, Version, WorkloadRecord};
use crate::{Event, JobRecord, JobRef, Key, Mark, Name, Owner, PodSet, Reservation, Stage, Time};

/// Entries are numbered in the order in which they were first seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EntryId(u64);

impl EntryId {
    pub(crate) const LAST: Self = Self(u64::MAX);

    pub(super) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(super) id: EntryId,
    pub(super) key: Key,
    /// The time of the current look at it.
    pub(super) now: Time,
    pub(super) wake_at: Option<Time>,

    pub(crate) job: Option<Box<JobRecord>>,
    pub(crate) workload: Option<Box<WorkloadRecord>>,
    pub(super) attempts: Vec<Attempt>,
    /// The UIDs of a job or Workload that was deleted, and until when a late answer may still show it.
    pub(super) graves: Vec<(Name, Time)>,
    /// Whether a grave was dug since the last live read was sent.
    pub(super) buried_meanwhile: bool,
    /// The caches may be wrong about it in a way that only a live read settles.
    pub(super) doubt: bool,
    /// Whether what is missing from it is known to be deleted, and not just unseen.
    pub(super) absence_proven: bool,

    /// The mode that its next attempt gets.
    pub(super) failover: Failover,
    /// The job name under which it is among the Fenced, and whether an attempt of it may run.
    pub(super) namesake: Option<(Key, bool)>,

    pub(super) seat: Option<Seat>,
    pub(super) aside: Aside,
    pub(super) proposal: Option<Proposal>,
    /// What its stored claim asks for, for as long as it would stand in line for that.
    pub(super) claimant: Option<(Arc<Shape>, Rank)>,
    /// An attempt that must be given up before it has started, and why.
    pub(super) void: Option<(u64, Name)>,
    /// Boxed, since few workloads ever make a claim.
    pub(super) feud: Option<Box<Feud>>,
    pub(super) holding: Holding,
    pub(super) occupant: Option<Arc<Occupant>>,
    /// Since when its pods have been seen ready.
    pub(super) ready_since: Option<Time>,
    /// The LocalQueue in which its Workload is still to be created, or in which it waits for an earlier one's.
    pub(super) creating_in: Option<Key>,

    pub(super) job_slot: Slot<JobIntent>,
    pub(super) workload_slot: Slot<WorkloadIntent>,
    /// The attempt and the digest of the status that the job shows.
    pub(super) mirrored: Option<(u64, u64)>,
    /// Template digests of the job and the Workload that count as equal, since a webhook changed what was written.
    pub(super) templates_agreed: Option<(u64, u64)>,
    pub(super) local_pods: LocalPods,
    /// When pods that linger on the manager cluster stop holding quota.
    pub(super) local_stop_by: Option<Time>,
    /// The version of the Workload to which the last write was refused.
    pub(super) unwritable: Option<Version>,
    pub(super) cannot_start: Option<Name>,
    /// The lasting problem that was last announced.
    pub(super) told: Option<Name>,
}

/// What is known of a job's pods on the manager cluster, for when the job is no longer there to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LocalPods {
    Unknown,
    /// There may be some. They are looked for at this time.
    Possible(Time),
    Gone,
}

impl Entry {
    pub(super) fn new(id: EntryId, key: Key) -> Self {
        Self {
            id,
            key,
            now: Time::default(),
            wake_at: None,
            job: None,
            workload: None,
            attempts: Vec::new(),
            graves: Vec::new(),
            buried_meanwhile: false,
            doubt: false,
            absence_proven: false,
            failover: Failover::Requeue,
            namesake: None,
            seat: None,
            aside: Aside::default(),
            proposal: None,
            claimant: None,
            void: None,
            feud: None,
            holding: Holding::default(),
            occupant: None,
            ready_since: None,
            creating_in: None,
            job_slot: Slot::default(),
            workload_slot: Slot::default(),
            mirrored: None,
            templates_agreed: None,
            local_pods: LocalPods::Unknown,
            local_stop_by: None,
            unwritable: None,
            cannot_start: None,
            told: None,
        }
    }

    pub(super) fn wake(&mut self, at: Option<Time>) {
        self.wake_at = self.wake_at.into_iter().chain(at.filter(|at| *at > self.now)).min();
    }

    pub(super) fn stage(&self) -> Option<&Stage> {
        self.workload.as_ref().map(|workload| &workload.status.stage)
    }

    pub(super) fn pod_sets(&self) -> &[PodSet] {
        self.workload.as_ref().and_then(|workload| workload.pod_sets.as_deref().ok()).unwrap_or_default()
    }

    pub(super) fn longest_grace(&self) -> Duration {
        self.pod_sets().iter().map(|pod_set| pod_set.grace).max().unwrap_or_default()
    }

    pub(super) fn job_name(&self) -> Key {
        Key::new(self.key.namespace.clone(), self.owner().map_or(&self.key.name, |job| &job.name).clone())
    }

    pub(super) fn created(&self) -> Time {
        let workload = self.workload.as_ref().map(|workload| workload.created);
        self.live_job().map(|job| job.created).or(workload).unwrap_or_default()
    }

    /// The stored reservation. A Workload that only others' finalizers keep alive holds none.
    pub(super) fn reservation(&self) -> Option<&Arc<Reservation>> {
        let workload = self.workload.as_ref().filter(|workload| workload.has_finalizer || !workload.deleting)?;
        workload.status.stage.reservation()
    }

    /// The stored claim.
    pub(super) fn claim(&self) -> Option<&Arc<Claim>> {
        let workload = self.workload.as_ref().filter(|workload| !workload.deleting)?;
        if let Stage::Claiming(claim) = &workload.status.stage { Some(claim) } else { None }
    }

    /// The reservation that is stored, by itself or in a claim.
    pub(super) fn stored_stake(&self) -> Option<&Arc<Reservation>> {
        self.reservation().or_else(|| self.claim().map(|claim| &claim.reservation))
    }

    /// The reservation that it counts for: stored, claimed or proposed.
    pub(super) fn stake(&self) -> Option<&Arc<Reservation>> {
        self.proposal.as_ref().map(|proposal| &proposal.reservation).or_else(|| self.stored_stake())
    }

    /// Whether its stake is a claim.
    pub(super) fn is_claiming(&self) -> bool {
        self.proposal.as_ref().map_or(self.claim().is_some(), |proposal| proposal.claim.is_some())
    }

    pub(super) fn writes_are_refused(&self) -> bool {
        self.workload_slot.refused && self.workload_slot.resting_until(self.now).is_some()
    }

    /// The job, unless it is on its way out.
    pub(super) fn live_job(&self) -> Option<&JobRecord> {
        self.job.as_deref().filter(|job| !job.deleting)
    }

    pub(super) fn unfinished_job(&self) -> Option<&JobRecord> {
        self.live_job().filter(|job| job.finish.is_none())
    }

    pub(super) fn owner(&self) -> Option<&JobRef> {
        match &self.workload.as_ref()?.owner {
            Owner::Job { job, .. } => Some(job),
            Owner::None | Owner::Unsupported(_) => None,
        }
    }

    /// Whether the Workload was made for a job that is gone.
    pub(super) fn is_orphan(&self) -> bool {
        self.owner().is_some_and(|owner| self.live_job().is_none_or(|job| job.id.uid != owner.uid))
    }

    pub(super) fn is_paused(&self) -> bool {
        self.live_job().is_some_and(|job| job.suspended && matches!(job.mark, Mark::Started(_) | Mark::Paused))
    }

    /// Whether the job is as it was submitted, or can no longer be made so.
    pub(super) fn job_is_at_rest(&self) -> bool {
        let rests = |job: &JobRecord| job.suspended && matches!(job.mark, Mark::None | Mark::Paused);
        self.job_slot.refused || self.unfinished_job().is_none_or(rests)
    }

    /// The reservation under which the job should be running or starting.
    pub(super) fn permission(&self) -> Option<&Arc<Reservation>> {
        let workload = self.workload.as_ref().filter(|workload| !workload.deleting)?;
        let (Stage::Reserved(held) | Stage::Admitted(held)) = &workload.status.stage else { return None };
        (self.unfinished_job().is_some() && !self.is_orphan() && self.cannot_start.is_none()).then_some(held)
    }

    pub(super) fn wants(&self, attempt: &Attempt) -> bool {
        self.warrant_for(attempt).is_some() && self.result().is_none()
    }

    /// The reservation under which this attempt should have an Assignment: a stored one, or that of a move.
    pub(super) fn warrant_for(&self, attempt: &Attempt) -> Option<&Arc<Reservation>> {
        let moving = self.moves_to(attempt).map(|proposal| &proposal.reservation);
        self.warrant().filter(|held| attempt.serves(held)).or(moving)
    }

    /// The reservation for which an Assignment should exist: to run, or on hold for a claim.
    pub(super) fn warrant(&self) -> Option<&Arc<Reservation>> {
        let claim = self.claim().filter(|_| self.unfinished_job().is_some() && !self.is_orphan());
        self.permission().or(claim.map(|claim| &claim.reservation))
    }

    /// Whether the job has, or can make, pods on the manager cluster.
    pub(super) fn runs_here(&self) -> bool {
        let lingering = self.local_stop_by.is_none_or(|at| self.now < at);
        match self.live_job() {
            Some(job) => job.finish.is_none() && !job.dispatchable && (!job.suspended || job.live_pods && lingering),
            None => matches!(self.local_pods, LocalPods::Possible(_)) && lingering,
        }
    }

    /// Says whether pods on the manager cluster should be gone and may not be.
    fn track_local_pods(&mut self) -> bool {
        let started_here =
            |held: &Arc<Reservation>| held.target.is_none() && !matches!(self.stage(), Some(Stage::Reserved(_)));
        let Some(job) = self.live_job() else {
            if self.local_pods == LocalPods::Unknown
                && self.owner().is_some()
                && self.reservation().is_some_and(started_here)
            {
                self.local_pods = LocalPods::Possible(self.now);
            }
            return matches!(self.local_pods, LocalPods::Possible(_));
        };
        let possible = job.finish.is_none() && !job.dispatchable && (!job.suspended || job.live_pods);
        let lingering = possible && job.suspended;
        self.local_pods = if possible { LocalPods::Possible(self.now) } else { LocalPods::Unknown };
        lingering
    }

    pub(super) fn runs_on_a_worker(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.may_run(self.now))
    }

    pub(super) fn is_quiet(&self) -> bool {
        !self.runs_here() && !self.runs_on_a_worker()
    }

    /// Starts the clock on everything that should have stopped.
    pub(super) fn time_stops(&mut self) {
        let counted = self.pod_sets().iter().fold(0, |sum: u32, pod_set| sum.saturating_add(pod_set.count));
        for at in 0..self.attempts.len() {
            let attempt = &self.attempts[at];
            let stopping = !self.wants(attempt) || matches!(attempt.presence, Presence::Deleted { .. });
            let deadline = self.now + attempt.frozen.grace + stop_margin(attempt.pods().max(counted));
            let running = stopping && !attempt.is_unstarted() && !attempt.has_ended();
            let stop_by = running.then(|| attempt.stop_by.unwrap_or(deadline));
            self.attempts[at].stop_by = stop_by;
            self.wake(stop_by);
        }
        let lingering = self.track_local_pods();
        let deadline = self.now + self.longest_grace() + stop_margin(counted);
        self.local_stop_by = lingering.then(|| self.local_stop_by.unwrap_or(deadline));
        self.wake(self.local_stop_by);
    }

    /// Nothing is stopped or deleted on the word of a cache that may only be behind.
    pub(super) fn is_in_doubt(&self) -> bool {
        let last_attempt = self.workload.as_ref().map(|workload| workload.status.last_attempt);
        let is_probe = |attempt: &Attempt| attempt.is_ours && attempt.is_unstarted() && last_attempt.is_some();
        let unexpected = |attempt: &Attempt| {
            attempt.report().is_some() && last_attempt < Some(attempt.id.number) && !is_probe(attempt)
        };
        let job_unseen = self.job.is_none() && self.owner().is_some();
        self.doubt || !self.absence_proven && (job_unseen || self.attempts.iter().any(unexpected))
    }

    pub(super) fn is_frozen(&self) -> bool {
        let unreadable = self.workload.as_ref().is_some_and(|workload| workload.unreadable && !workload.deleting);
        unreadable && self.unfinished_job().is_some() || self.awaits_adoption()
    }

    /// Whether nothing is left to do or to remember.
    pub(super) fn is_spent(&mut self) -> bool {
        self.wake(self.graves.iter().map(|(_, until)| *until).max());
        let writing = self.job_slot.is_busy() || self.workload_slot.is_busy();
        self.job.is_none() && self.workload.is_none() && self.attempts.is_empty() && self.graves.is_empty() && !writing
    }

    pub(super) fn event(&self, reason: &str, message: &str) -> Event {
        let job = self.job.as_ref().map(|job| job.id.clone());
        Event {
            key: self.key.clone(),
            job,
            warning: false,
            reason: clipped(reason, 120),
            message: clipped(message, 1000),
            toll: None,
        }
    }

    pub(super) fn warning(&self, reason: &str, message: &str) -> Event {
        Event { warning: true, ..self.event(reason, message) }
    }
}
