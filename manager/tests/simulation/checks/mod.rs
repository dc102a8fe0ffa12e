//! The checks. They judge by what is stored, what is sent and what runs.

mod attempts;
mod fencing;
mod gangs;
mod healing;
mod leases;
mod moves;
mod quota;
mod reach;
mod results;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;

use attempts::Attempt;
use fleetq_core::{Action, JobEdit, Name, Observation, Outcome, Report, Time, WorkerNews, WorkloadEdit};
use leases::Leases;
use reach::Reach;

use crate::engine::{Ms, SECOND};
use crate::tally::Seen;
use crate::worker::Worker;
use crate::world::World;

/// What the checks remember of a run.
#[derive(Default)]
pub(crate) struct Witness {
    attempts: Vec<Attempt>,
    workers: Vec<Reach>,
    manager_troubled_until: Ms,
    /// When the manager last heard from any worker.
    last_answer: Ms,
    /// The jobs of whose success the present core has been told.
    known_successes: BTreeSet<Name>,
    /// The jobs whose reservations landed after their manager had died, and have not been admitted.
    posthumous: BTreeSet<Name>,
    /// When the present core was last told, on its own clock, that the lone queue's quota is lowered.
    lowered_at: Option<Time>,
    /// By job: since when it has held or claimed quota with no pod running.
    idle_since: BTreeMap<Name, Ms>,
    /// By ClusterQueue: whether it was last reported to hold or to await anything.
    busy_queues: BTreeMap<Name, bool>,
    leases: Leases,
    writes: usize,
    /// Of anything but a beat or an echo, whether it landed or not.
    last_write: Ms,
    checked_at: Ms,
}

impl Witness {
    pub(crate) fn new(workers: usize) -> Self {
        Self { workers: (0..workers).map(|_| Reach::default()).collect(), ..Self::default() }
    }
}

impl World {
    /// A failure begins with the name of its check.
    pub(crate) fn require(&self, holds: bool, check: &str, otherwise: Arguments<'_>) {
        assert!(holds, "{check}: at {} ms, {otherwise}", self.now);
    }

    /// Runs after every step. One that stored nothing but a beat can break only bounds on time, which are whole seconds.
    pub(crate) fn check(&mut self) {
        let writes = self.clusters.hub.writes() + self.clusters.workers.iter().map(Worker::writes).sum::<usize>();
        if std::mem::replace(&mut self.witness.writes, writes) != writes {
            self.witness.last_write = self.now;
            self.check_quota();
            self.check_debits();
        } else if self.now < self.witness.checked_at + SECOND {
            return;
        }
        self.witness.checked_at = self.now;
        self.check_stale_copies();
        self.check_lapses();
        self.check_idle_reservations();
    }

    pub(crate) fn witness_observation(&mut self, observation: &Observation) {
        match observation {
            Observation::Worker(_, WorkerNews::Assignment(record)) => self.witness_news_of(record),
            Observation::Worker(_, WorkerNews::AssignmentGone(_, id)) => self.witness_forgetting(id),
            Observation::Lease(name, lease) => self.witness_lease(name, lease.as_ref()),
            Observation::ClusterQueue(name, Some(record)) => self.witness_queue(name, record),
            Observation::Worker(name, news) => self.witness_answer(self.clusters.index_of(name), news),
            _ => {}
        }
    }

    pub(crate) fn witness_action(&mut self, action: &Action) {
        match action {
            Action::Echo { .. } => return,
            Action::Assignment(_, id, edit) => self.witness_order(id, edit),
            Action::Workload(key, WorkloadEdit::SetStatus(status)) => {
                self.check_lowered_quota(key, status);
                self.check_leased_stake(key, status);
                self.check_leased_eviction(key, status);
            }
            Action::Job(
                key,
                JobEdit::Mirror(attempt) | JobEdit::Finish { attempt, outcome: Outcome::Succeeded, .. },
            ) => {
                self.check_summed_parts(key, attempt);
            }
            Action::Report(Report::Lease { name, status }) => self.witness_lease_report(name, status),
            Action::Announce(event) if *event.reason == *"Adopted" => self.tally.count(Seen::Adoption),
            Action::Report(Report::ClusterQueue { name, status, .. }) => {
                let holds = status.usage.iter().any(|usage| usage.reserved != 0) || status.leased.is_some();
                self.witness.busy_queues.insert(name.clone(), holds || status.pending + status.reserving > 0);
            }
            _ => {}
        }
        self.witness.last_write = self.now;
    }

    pub(crate) fn witness_shim_write(&mut self) {
        self.witness.last_write = self.now;
    }
}
