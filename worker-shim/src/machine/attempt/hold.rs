//! An attempt on hold: whose room it may count on, and how it comes to run.
//!
//! A hold is only an answer to "would it start, once those have gone?". It books nothing, since it overlaps the
//! attempts that it replaces, and it is the manager that keeps the room for it.

use fleetq_crds::fleet::{AssignmentSpec, Desired, STALE_BEAT};

use super::start::Inquiry;
use super::verdict::Verdict;
use super::{Attempt, Stage};
use crate::machine::Millis;
use crate::machine::heartbeat::Heartbeat;

/// Judges the beat of an Assignment that is to run. One that `was_held` until now is known to have had no job.
pub(super) fn stale_beat(spec: &AssignmentSpec, was_held: bool, heartbeat: &Heartbeat, now: Millis) -> Option<Verdict> {
    let (age, timeout) = (heartbeat.age(spec.beat, now), spec.timeout_seconds);
    let why = if !was_held && heartbeat.is_from_an_earlier_shim(spec.beat, now) {
        // That shim may have created the job, and the job may have run and gone, without a trace in the status.
        "the Assignment was written before this shim started".to_owned()
    } else if age > timeout.saturating_mul(1000) {
        format!("the Assignment's beat is {} s old, and its timeout is {timeout} s", age / 1000)
    } else {
        return None;
    };
    Some(Verdict::refused(STALE_BEAT, format!("{why}; start a new attempt")))
}

impl Attempt {
    pub(super) fn is_on_hold(&self) -> bool {
        self.spec.desired == Desired::Hold && self.stage < Stage::Booked
    }

    /// Whether what `other` takes counts as free in this attempt's checks.
    pub(super) fn counts_on(&self, other: &Self) -> bool {
        self.is_on_hold() && (other.ending.is_some() || self.spec.replaces.contains(&other.name))
    }

    /// Ends the hold. Nothing that was learnt during it counts, since it may have lasted for hours.
    pub(super) fn release(&mut self, spec: &AssignmentSpec, heartbeat: &Heartbeat, now: Millis) {
        (self.stage, self.inquiry, self.permission) = (Stage::Checking, Inquiry::default(), None);
        self.doom = self.doom.take().or_else(|| stale_beat(spec, true, heartbeat, now));
    }

    /// Whether its status still says that it is on hold. No job is created until that has been taken back, so a
    /// shim that finds such a status knows that there never was one.
    pub(super) fn shows_hold(&self) -> bool {
        self.report.stored.phase.is_some() && self.report.stored.job_uid.is_none()
    }
}
