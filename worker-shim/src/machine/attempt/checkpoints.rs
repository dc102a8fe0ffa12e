//! Asking a job to save its state, and telling when it has.

use fleetq_crds::fleet::Desired;

use super::Attempt;
use crate::machine::Millis;
use crate::machine::heartbeat::Heartbeat;
use crate::machine::turn::Turn;

/// The manager's request for a save.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Request {
    #[default]
    None,
    /// Since this shim saw it. A restarted shim asks again: it cannot tell whether the job saved while none ran.
    Open(Millis),
    Answered,
}

impl Attempt {
    pub(super) fn follow_request(&mut self, heartbeat: &Heartbeat, turn: &mut Turn) {
        self.request = match self.request {
            Request::None if self.spec.desired == Desired::Checkpoint => Request::Open(turn.now),
            Request::Open(since) if self.pods.last_save > Some(since) => Request::Answered,
            unchanged => unchanged,
        };
        match self.request {
            Request::None => self.pods.request(&self.name, None, turn),
            Request::Open(since) => self.pods.request(&self.name, Some(heartbeat.as_beat(since)), turn),
            Request::Answered => {}
        }
    }

    /// Whether the rest of its gang must wait for it to save. A job that runs whole is spared the writes.
    pub(super) fn is_saving_part(&self) -> bool {
        self.spec.part.is_some() && self.pods.report_saves()
    }

    /// What an earlier shim reported stands until this one has seen a save.
    pub(super) fn last_checkpoint(&self, heartbeat: &Heartbeat) -> Option<i64> {
        self.pods.last_save.map(|time| heartbeat.as_beat(time)).max(self.report.stored.last_checkpoint)
    }
}
