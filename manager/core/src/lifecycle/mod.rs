//! The life cycle of one workload. An [`Entry`] holds all that is known of it, and each look at an entry derives the
//! next write for each of its objects from that alone, so a restart between any two writes loses nothing.

mod adoption;
mod assignment;
mod attempt;
mod attempts;
mod bars;
mod candidacy;
mod charge;
mod chores;
mod claim;
mod entries;
mod entry;
mod eviction;
mod explanation;
mod fence;
mod feuds;
mod folding;
mod gang;
mod holding;
mod intake;
mod job;
mod line;
mod moving;
mod nodes;
mod numbering;
mod proposal;
mod provisioning;
mod retention;
mod running;
mod rush;
mod slot;
mod succession;
mod victim;
mod waiter;
mod workload;

pub(crate) use chores::Chores;
pub(crate) use entries::Entries;
pub(crate) use entry::{Entry, EntryId};
pub(crate) use fence::Namesakes;
pub(crate) use feuds::Feuds;
pub(crate) use numbering::Numbering;

use crate::machine::Timer;
use crate::{Action, Core, Event, Name};

impl Core {
    pub(crate) fn reconcile(&mut self, id: EntryId) {
        let Some(mut entry) = self.entries.take(id) else { return };
        if let Some(at) = entry.wake_at.take() {
            self.timers.remove(&(at, Timer::Entry(id)));
        }
        entry.now = self.now;
        entry.forget_graves();
        entry.failover = self.failover_of(&entry);
        Self::settle_proposal(&mut entry);
        self.track_attempts(&mut entry);
        self.track_requests(&mut entry);
        self.locate(&mut entry);
        self.track_bars(&mut entry);
        if entry.is_in_doubt() {
            self.verify(&mut entry);
        } else if entry.awaits_adoption() {
            self.step_adoption(&mut entry);
        } else if entry.is_frozen() {
            let message = "The Workload's status was not written by this version of fleetq, so it is left alone and its \
                           quota stays held. Delete the Workload to stop the job and queue it again.";
            self.tell_once(&mut entry, "UnreadableStatus", &message.into());
        } else {
            entry.time_stops();
            self.time_run(&mut entry);
            self.time_save(&mut entry);
            self.track_feud(&mut entry);
            self.take_seat(&mut entry);
            self.step_workload(&mut entry);
            self.step_attempts(&mut entry);
            self.step_job(&mut entry);
            self.step_retention(&mut entry);
        }
        if entry.is_in_doubt() || entry.is_frozen() {
            self.leave_seat(&mut entry);
            entry.claimant = None;
        }
        self.post_requests(&mut entry);
        self.sweep_attempts(&mut entry);
        self.track_creation(&mut entry);
        self.post_holdings(&mut entry);
        self.post_namesake(&mut entry);
        if entry.is_spent() {
            self.entries.forget(&entry.key);
        } else {
            self.timers.extend(entry.wake_at.map(|at| (at, Timer::Entry(id))));
            self.entries.put(entry);
        }
    }

    fn announce(&mut self, event: Event) {
        self.actions.push_back(Action::Announce(event));
    }

    /// Warns of a lasting problem when it appears or changes.
    fn tell_once(&mut self, entry: &mut Entry, reason: &str, message: &Name) {
        if entry.told.as_ref() != Some(message) {
            entry.told = Some(message.clone());
            self.announce(entry.warning(reason, message));
        }
    }
}
