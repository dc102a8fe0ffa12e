//! No Fenced job has two copies, and a shim stops what has lost its permission.

use fleetq_crds::fleet::Failover;

use super::attempts::Attempt;
use crate::engine::{Ms, SECOND};
use crate::tally::{Excuse, Seen};
use crate::world::World;

/// What the manager adds to timeout and grace before it takes a Fenced attempt to have stopped.
const MARGIN: Ms = 15 * SECOND;
/// The part of that in which a shim that can act must get its calls through, and the kubelet its kill.
const TIME_TO_STOP: Ms = 10 * SECOND;

impl Attempt {
    /// Reckons generously, from now: the shim counts from when it issued the beat. A permission that has ended stays so.
    pub(super) fn permit(&mut self, now: Ms, timeout: Ms) {
        if self.mode == Failover::Fenced && self.permitted_until.is_none_or(|until| now < until) {
            self.permitted_until = Some(now + timeout * 101 / 100);
        }
    }
}

impl World {
    /// Called before the first pod of an attempt starts.
    pub(super) fn check_overlaps(&mut self, index: usize) {
        self.workers().for_each(|worker| self.excuse_unfenced(worker));
        let starting = &self.witness.attempts[index];
        for other in self.witness.running().filter(|other| !other.is_in_gang_with(starting)) {
            let fenced = [starting, other].iter().filter(|attempt| attempt.mode == Failover::Fenced).count();
            let is_same_job = other.job == starting.job;
            // A job that is submitted again writes to the same storage.
            let is_namesake = self.submissions[&other.job].name == self.submissions[&starting.job].name;
            if is_same_job && fenced > 0 || is_namesake && fenced == 2 {
                let excuse = if other.ordered_at <= starting.ordered_at { other.excuse } else { starting.excuse };
                self.require(excuse.is_some(), "fencing", format_args!("{starting} starts while {other} runs"));
                self.tally.excuse(excuse.unwrap());
            } else if is_same_job {
                self.tally.count(Seen::AllowedOverlap);
            }
        }
    }

    /// Excuses the Fenced attempts that the manager has waited out in full, with no sign that their shim was silent, if
    /// that shim was dead, paused or without its API server for so much of the wait that it could not stop them.
    pub(super) fn excuse_unfenced(&mut self, worker: usize) {
        let (reach, timeout) = (&self.witness.workers[worker], self.scenario.timeout());
        if self.now < reach.last_answer + timeout || reach.is_known_silent {
            return;
        }
        for attempt in self.witness.attempts.iter_mut().filter(|it| it.worker == worker && it.mode == Failover::Fenced)
        {
            let lapse = timeout + attempt.grace;
            let was_waited_out = self.now >= reach.last_answer + (lapse + MARGIN) * 99 / 100;
            if was_waited_out && reach.working_time(reach.last_answer, self.now) < lapse + TIME_TO_STOP {
                attempt.excuse.get_or_insert(Excuse::ShimCouldNotFence);
            }
        }
    }

    /// Called when the core tells an attempt to run. It cannot wait for one whose Workload was stripped of its
    /// finalizer and deleted, and whose Assignment it has never seen.
    pub(super) fn excuse_stripped(&mut self) {
        for attempt in self.witness.attempts.iter_mut().filter(|attempt| attempt.was_stripped && !attempt.is_known) {
            attempt.excuse.get_or_insert(Excuse::StrippedFinalizer);
        }
    }

    /// A shim is given an echo of our manager's.
    pub(crate) fn witness_echo(&mut self, worker: usize) {
        for attempt in self.witness.attempts.iter_mut().filter(|it| it.worker == worker && it.running_pods > 0) {
            attempt.permit(self.now, self.scenario.timeout());
        }
    }

    /// A new shim whose clock is behind cannot tell how long none ran. It does know of the lapses that were recorded.
    pub(super) fn permit_afresh(&mut self, worker: usize, recorded: &[String]) {
        let unrecorded = |attempt: &&mut Attempt| attempt.worker == worker && !recorded.contains(&attempt.name);
        self.witness.attempts.iter_mut().filter(unrecorded).for_each(|attempt| attempt.permitted_until = None);
        self.witness_echo(worker);
    }

    pub(super) fn check_lapses(&self) {
        for attempt in self.witness.running() {
            let Some(until) = attempt.permitted_until else { continue };
            let worked = self.witness.workers[attempt.worker].working_time(until, self.now);
            let is_in_time = worked <= attempt.grace + TIME_TO_STOP;
            self.require(is_in_time, "lapse", format_args!("{attempt} runs on, though it lapsed by {until} ms"));
        }
    }
}
