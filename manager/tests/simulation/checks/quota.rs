//! No queue or cohort holds more than its quota, in what is stored or in what runs.

use std::collections::BTreeMap;

use fleetq_core::{Name, Stage, WorkloadRecord};

use super::attempts::Attempt;
use crate::engine::Actor;
use crate::tally::Excuse;
use crate::world::World;

/// The GPUs that its reservation holds.
fn reserved(workload: &WorkloadRecord) -> i64 {
    let Some(grant) = workload.status.stage.reservation().map(|held| &held.pod_sets[0]) else { return 0 };
    let kept = grant.count - workload.status.reclaimable.get(&grant.name).unwrap_or(&0);
    i64::try_from(grant.usage.values().sum::<i128>()).unwrap() * i64::from(kept) / i64::from(grant.count)
}

impl World {
    pub(crate) fn witness_writer(&mut self, job: &Name, life: u32) {
        if life == self.process(Actor::Manager).life {
            self.witness.posthumous.remove(job);
        } else {
            self.witness.posthumous.insert(job.clone());
        }
    }

    pub(super) fn check_quota(&mut self) {
        for (queues, limit) in self.scenario.limits() {
            let is_there = |job: &Name| queues.contains(&&*self.submissions[job].spec.queue);
            let (mut stored, mut late) = (0, 0);
            for (job, workload) in self.clusters.hub.workloads.iter().filter(|(job, _)| is_there(job)) {
                // Nothing can keep a dead manager's reservation from landing. It must not be admitted.
                let is_late =
                    self.witness.posthumous.contains(job) && matches!(workload.status.stage, Stage::Reserved(_));
                *if is_late { &mut late } else { &mut stored } += reserved(workload);
            }
            self.require(stored <= limit, "quota", format_args!("{queues:?} have reserved {stored} GPUs of {limit}"));

            // A job is charged once, however many attempts it has. One that a fault has hit may have been given up on.
            let mut running: BTreeMap<&Name, i64> = BTreeMap::new();
            let is_untouched = |attempt: &Attempt| self.healthy_since(attempt.worker) <= attempt.ordered_at;
            for attempt in self.witness.running().filter(|attempt| is_there(&attempt.job) && is_untouched(attempt)) {
                let gpus = running.entry(&attempt.job).or_default();
                *gpus = (self.submissions[&attempt.job].gpus() * i64::from(attempt.running_pods)).max(*gpus);
            }
            let used: i64 = running.values().sum();
            self.require(used <= limit, "quota", format_args!("{queues:?} run on {used} GPUs of {limit}"));
            if stored + late > limit {
                self.tally.excuse(Excuse::LateReservation);
            }
        }
    }
}
