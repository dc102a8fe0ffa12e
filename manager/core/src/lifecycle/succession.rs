//! A reservation that a former manager sent may land after its successor has given the same quota to others.

use std::sync::Arc;

use super::attempt::{Attempt, Presence};
use super::entry::Entry;
use super::eviction::Exit;
use crate::horizon::Horizon;
use crate::machine::Startup;
use crate::{Core, Reservation, Stage};

impl Entry {
    /// For a stage that is about to replace the known one.
    pub(super) fn void_if_foreign(&mut self, new: &Stage) {
        let held = match new {
            Stage::Reserved(held) => held,
            Stage::Admitted(held) if held.target.is_none() => held,
            _ => return,
        };
        let is_the_same = |ours: &Arc<Reservation>| {
            let split = |held: &Reservation| held.target.as_ref().map(|target| target.split.clone());
            (ours.attempt, ours.clusters(), split(ours), &ours.charge)
                == (held.attempt, held.clusters(), split(held), &held.charge)
        };
        let was_waiting = matches!(self.stage(), Some(Stage::Waiting(_) | Stage::Claiming(_)));
        if was_waiting && held.attempt > 0 && !self.proposal.as_ref().is_some_and(|ours| is_the_same(&ours.reservation))
        {
            self.void = Some((held.attempt, "its reservation came from a manager that had been replaced".into()));
        }
    }
}

impl Attempt {
    /// Whether this manager would be the first to send it, and has not weighed its reservation against the others.
    pub(super) fn is_inherited(&self) -> bool {
        self.presence == Presence::Planned && !self.is_ours
    }
}

impl Core {
    /// The successor may have been replaced in turn before it saw the reservation land.
    pub(super) fn overdraft_exit(&self, entry: &Entry, held: &Reservation) -> Option<Exit> {
        entry.parts_of(held).find(|attempt| attempt.is_inherited() && self.startup == Startup::CaughtUp)?;
        let draw = self.quota.draw_of(&held.charge)?;
        (!self.quota.view(Horizon::Real).bears(&draw, true)).then(|| Exit::cancel("its quota has gone to others"))
    }

    /// Inherited reservations have waited for this.
    pub(crate) fn catch_up(&mut self) {
        self.startup = Startup::CaughtUp;
        let listed = self.fleet.workers.iter().filter(|(name, _)| self.is_listed(name));
        let entries: Vec<_> = listed.flat_map(|(_, worker)| &worker.entries).copied().collect();
        self.entries.dirty.extend(entries);
    }
}
