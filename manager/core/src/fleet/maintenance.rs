//! Workers that an administrator has closed to new jobs, or is emptying.

use super::Worker;
use crate::queues::Catalog;
use crate::{Activity, CheckController, Core, Name, StopPolicy, WorkerPolicyRecord};

impl Catalog {
    fn stop_policy(&self, cluster: &str) -> StopPolicy {
        self.worker_policies.get(cluster).map_or(StopPolicy::None, |policy| policy.stop)
    }

    pub(crate) fn is_held(&self, cluster: &str) -> bool {
        self.stop_policy(cluster) != StopPolicy::None
    }

    /// Why a job that went this way has to leave its worker. A check or a config that is missing drains nothing.
    pub(crate) fn drain_of(&self, cluster: &Name, check: &Name) -> Option<String> {
        if self.stop_policy(cluster) == StopPolicy::HoldAndDrain {
            return Some(format!("{cluster} is being drained"));
        }
        let CheckController::Dispatch { config: Some(config) } = &self.checks.get(check)?.controller else {
            return None;
        };
        let is_listed = self.cluster_sets.get(config)?.contains(cluster);
        (!is_listed).then(|| format!("{cluster} was taken out of MultiKueueConfig {config}"))
    }
}

impl Core {
    pub(crate) fn observe_worker_policy(&mut self, name: &Name, record: Option<WorkerPolicyRecord>) {
        self.configure_workers(|all| &mut all.worker_policies, name, record);
        self.entries.dirty.extend(self.fleet.workers.get(name).iter().flat_map(|worker| &worker.entries));
    }

    pub(crate) fn note_census(&mut self, name: &Name) {
        if self.fleet.registered(name).and_then(|worker| self.drain_report(name, worker)).is_some() {
            self.reports.workers.insert(name.clone());
        }
    }

    /// Its `Drained` condition, if it is to be empty.
    pub(super) fn drain_report(&self, name: &Name, worker: &Worker) -> Option<Activity> {
        let sets = &self.catalog.cluster_sets;
        let (reason, cause) = if self.catalog.stop_policy(name) == StopPolicy::HoldAndDrain {
            ("HoldAndDrain", "Its WorkerPolicy drains it")
        } else if !sets.is_empty() && sets.values().all(|clusters| !clusters.contains(name)) {
            ("NotListed", "No MultiKueueConfig lists it")
        } else {
            return None;
        };
        Some(match worker.census.live {
            0 => Activity::active(reason, format!("{cause}, and no job of this manager runs there")),
            jobs => Activity::inactive("Draining", &format!("{cause}. Jobs that have yet to stop there: {jobs}")),
        })
    }
}
