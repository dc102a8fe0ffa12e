//! What must come about once faults have ended, and how soon.

use fleetq_core::{Name, Observation, Stage, Time};

use super::attempts::Attempt;
use crate::engine::{Actor, Ms, SECOND};
use crate::tally::Seen;
use crate::worker::Worker;
use crate::world::World;

/// Covers a call that hangs (15 s), the longest backoff (30 s), a reconnection and a margin.
const RECOVERY: Ms = 60 * SECOND;
/// Covers the same, and then the longest wait for a Fenced attempt.
const LONGEST_IDLENESS: Ms = 2 * RECOVERY;
/// Longer than any backoff between two tries of a write.
const REST: Ms = 32 * SECOND;
/// Several jobs may take turns, and each may be barred from its only cluster for two minutes.
const LONGEST_WAIT: Ms = 600 * SECOND;
const CANARY_TIME: Ms = 8 * SECOND;

impl World {
    /// Whether its Workload is there, and has quota reserved for this very attempt.
    fn is_wanted(&self, attempt: &Attempt) -> bool {
        self.clusters.hub.workloads.get(&attempt.job).is_some_and(|workload| match &workload.status.stage {
            Stage::Reserved(held) | Stage::Admitted(held) => self.serves(attempt, held) && !workload.deleting,
            _ => false,
        })
    }

    /// On a worker that is well again, only the attempt that a job is admitted for stays.
    pub(super) fn check_stale_copies(&mut self) {
        for index in 0..self.witness.attempts.len() {
            let attempt = &self.witness.attempts[index];
            if attempt.running_pods == 0 || attempt.is_strangers || self.is_wanted(attempt) {
                self.witness.attempts[index].wanted_at = self.now;
            } else {
                let since = attempt.wanted_at.max(self.healthy_since(attempt.worker));
                let is_in_time = self.now <= since + RECOVERY + attempt.grace;
                self.require(is_in_time, "one copy", format_args!("{attempt} still runs, and is not admitted"));
            }
        }
    }

    pub(super) fn check_idle_reservations(&mut self) {
        let holds = |stage: &Stage| stage.reservation().is_some() || matches!(stage, Stage::Claiming(_));
        let healed_at = self.healed_at();
        for (job, workload) in self.clusters.hub.workloads.iter() {
            let stage = &workload.status.stage;
            let runs = self.witness.running().any(|attempt| attempt.job == *job)
                && !matches!(stage, Stage::Admitted(held) if self.lacks_a_part(job, held));
            if !holds(stage) || runs {
                self.witness.idle_since.remove(job);
                continue;
            }
            let since = *self.witness.idle_since.entry(job.clone()).or_insert(self.now);
            let is_in_time = self.now <= since.max(healed_at) + LONGEST_IDLENESS;
            self.require(is_in_time, "idle reservation", format_args!("{job} has not run in full since {since} ms"));
        }
        self.witness.idle_since.retain(|job, _| self.clusters.hub.workloads.get(job).is_some());
    }

    /// A job that was sent to a healthy worker must be done in the usual time, unless a fault has come between.
    pub(crate) fn watch_canary(&mut self, worker: usize, job: Name) {
        let sent = self.now;
        self.at(sent + CANARY_TIME, move |world| {
            if world.healthy_since(worker) < sent {
                let is_done = world.clusters.hub.jobs.get(&job).is_none_or(|job| job.finish.is_some());
                world.require(is_done, "independence", format_args!("{job} is held up, and w{worker} is healthy"));
                if world.healed_at() > sent {
                    world.tally.count(Seen::CanaryBesideTrouble);
                }
            }
        });
    }

    pub(crate) fn await_healing(&mut self) {
        self.run_until(Ms::MAX, |world| world.now >= world.healed_at());
        self.witness.last_write = self.now;
    }

    /// Waits for a long stretch with no write but beats and echoes, and no copy but those that are admitted.
    pub(crate) fn await_rest(&mut self, when: &str) {
        let rests = |world: &World| {
            world.now >= world.witness.last_write + REST
                && world.witness.idle_since.is_empty()
                && world.witness.running().all(|attempt| world.is_wanted(attempt))
        };
        let has_rested = self.run_until(self.now + LONGEST_WAIT, rests);
        self.require(has_rested, "rest", format_args!("the writes never stop {when}"));
    }

    pub(crate) fn await_results(&mut self) {
        let open = |world: &World| {
            world.clusters.hub.jobs.values().find(|job| job.finish.is_none()).map(|job| job.id.uid.clone())
        };
        self.run_until(self.now + LONGEST_WAIT, |world| open(world).is_none());
        let lost = open(self);
        self.require(lost.is_none(), "every job finishes", format_args!("{lost:?} does not"));
    }

    /// Called when all jobs had finished, and have just been deleted.
    pub(crate) fn await_emptiness(&mut self) {
        let is_clean = self.clusters.workers.iter().all(Worker::is_clean);
        self.require(is_clean, "nothing left", format_args!("a worker keeps something of a finished job"));
        let busy: Vec<&Name> =
            self.witness.busy_queues.iter().filter(|(_, busy)| **busy).map(|(name, _)| name).collect();
        self.require(busy.is_empty(), "nothing left", format_args!("{busy:?} still report quota or workloads"));
        self.check_no_debit_is_left();
        let is_empty = self.run_until(self.now + RECOVERY, |world| world.clusters.hub.workloads.is_empty());
        self.require(is_empty, "nothing left", format_args!("a Workload outlives its job"));
        let is_known = |world: &World, job: &Name| {
            let (core, key) = (&world.manager.core, crate::key(job));
            core.job(&key).is_some() || core.workload(&key).is_some()
        };
        self.run_until(self.now + 2 * RECOVERY, |world| !world.submissions.keys().any(|job| is_known(world, job)));
        self.pass(SECOND);

        // The core remembers what was deleted for a minute, in which nothing else needs to happen.
        let later = Time(self.time_of(Actor::Manager) + 2 * RECOVERY);
        let core = &mut self.manager.core;
        core.handle(Observation::Tick, later);
        while core.poll_action().is_some() {}
        let tracked = core.tracked();
        self.require(tracked == 0, "nothing left", format_args!("the core still tracks {tracked} workloads"));
    }
}
