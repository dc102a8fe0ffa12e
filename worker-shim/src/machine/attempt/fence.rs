//! A Fenced attempt's permission to run: what extends it, and what follows when it lapses.
//!
//! It runs from when a shim issued a beat, which was before the manager read that beat and began to wait. So neither
//! needs the other's clock, and an echo that is delayed gains nothing by it.
//!
//! A lapse must outlive this shim. Every beat after it names the attempt, so no such beat can be echoed without the
//! next shim's knowing. The patch that suspends the job leaves a mark too, which then takes over from the name.

use fleetq_crds::fleet::{Echo, Failover, Phase};

use super::verdict::{PERMISSION_LAPSED, Verdict};
use super::{Attempt, Standing};
use crate::machine::heartbeat::Heartbeat;
use crate::machine::turn::Turn;
use crate::machine::{Cluster, Millis};

#[derive(Debug)]
pub(super) struct Permission {
    timeout: Millis,
    /// On the clock of beats. Once it has passed, it never moves.
    until: i64,
}

impl Permission {
    fn extend(&mut self, beat: i64, heartbeat: &Heartbeat, now: Millis) {
        if heartbeat.as_beat(now) < self.until {
            self.until = self.until.max(beat.saturating_add(self.timeout));
        }
    }
}

impl Attempt {
    /// Takes in the beat of a new spec. Mode and timeout stay as they were when it was first to run.
    pub(super) fn permit(&mut self, Cluster { heartbeat, echoes, .. }: &Cluster, now: Millis) {
        let own = Some(self.spec.beat).filter(|&beat| heartbeat.may_have_issued(beat, now));
        if let Some(permission) = &mut self.permission {
            permission.extend(own.unwrap_or(i64::MIN), heartbeat, now);
        } else if self.spec.failover == Failover::Fenced {
            let timeout = self.spec.timeout_seconds.saturating_mul(1000);
            let until = own.max(echoes.beat_for(&self.spec)).map_or(0, |beat| beat.saturating_add(timeout));
            self.permission = Some(Permission { timeout, until: until.max(0) });
        }
    }

    /// Needs no turn: the one that is due at the old deadline finds the new one.
    pub(in crate::machine) fn hear(&mut self, beat: i64, echo: &Echo, heartbeat: &Heartbeat, now: Millis) {
        if let Some(permission) = &mut self.permission
            && (&self.spec.manager, &self.spec.cluster) == (&echo.manager, &echo.cluster)
        {
            permission.extend(beat, heartbeat, now);
        }
    }

    /// For an attempt that an earlier shim's Heartbeat names as lapsed.
    pub(in crate::machine) fn inherit_lapse(&mut self) {
        self.fenced = true;
    }

    fn job_shows_fence(&self) -> bool {
        self.job.latest.as_ref().is_some_and(|job| job.suspended && job.fenced.as_ref() == Some(&self.name))
    }

    /// The verdict, if the permission has lapsed. If not, there will be a turn when it does.
    pub(super) fn lapse(&mut self, heartbeat: &Heartbeat, turn: &mut Turn) -> Option<Verdict> {
        let permission = self.permission.as_ref()?;
        self.fenced |= self.job_shows_fence();
        // A hold runs nothing, and an attempt that never had permission is refused.
        let is_exempt = self.job.uid.is_none() && (self.is_on_hold() || self.doom.is_some());
        (self.fenced || !is_exempt && turn.reached(heartbeat.as_time(permission.until))).then(|| {
            let (seconds, key) = (permission.timeout / 1000, &self.key);
            let message = format!(
                "the shim had not heard the manager for {seconds} s and stopped {key}, whose failover mode is Fenced; \
                 it gets a new attempt"
            );
            Verdict::new(Phase::Fenced, PERMISSION_LAPSED, message)
        })
    }

    /// Whether only the Heartbeat can tell the next shim that it has lapsed.
    pub(in crate::machine) fn has_unmarked_lapse(&self) -> bool {
        self.fenced && !self.job_shows_fence() && !self.report.is_final() && !self.is_spent()
    }

    /// Whether a manager may be counting the time until its pods are gone, whatever it ends for.
    pub(in crate::machine) fn is_fencing(&self) -> bool {
        self.permission.is_some() && self.standing == Standing::Stopping
    }
}
