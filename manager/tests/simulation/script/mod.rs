//! One seed's run: a storm of faults and edits, the healing, and the end of every job.

mod faults;
mod leases;
mod plots;
mod scenario;
mod stranger;
mod users;

pub(crate) use leases::Leasing;
pub(crate) use scenario::{COHORT, LONE_QUEUE, LOWERED_QUOTA, Scenario};
pub(crate) use users::Submission;

use crate::engine::{Ms, SECOND};
use crate::world::World;

/// Every process has started by then.
const STORM_BEGINS: Ms = 2 * SECOND;

impl World {
    pub(crate) fn play(&mut self) {
        self.configure_fleet();
        self.start_manager();
        self.workers().for_each(|worker| self.start_shim(worker));
        self.plan_users();
        self.plan_leases();
        self.plan_faults();
        self.plan_plot();
        self.plan_stranger();
        self.run_until(self.scenario.storm_ends, |_| false);

        self.note(format_args!("== no more faults begin"));

        self.await_healing();
        self.await_rest("with jobs running");

        self.note(format_args!("== the jobs are told to end"));
        self.close_jobs();
        self.await_results();
        self.await_rest("with every job finished");

        self.note(format_args!("== the jobs are deleted"));
        self.clusters.hub.jobs.names().iter().for_each(|uid| self.delete_job(uid));
        self.await_emptiness();
    }

    fn moment(&mut self) -> Ms {
        self.between(STORM_BEGINS, self.scenario.storm_ends - 1)
    }

    fn choose<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(self.dice.below(choices.len().max(1))).cloned()
    }
}
