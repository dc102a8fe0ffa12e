//! No queue or cohort holds more than its quota, in what is stored or in what runs.

use std::collections::BTreeMap;

use fleetq_core::{ClusterQueueRecord, Key, Name, Stage, Status, Time, WorkloadRecord};

use super::attempts::Attempt;
use crate::engine::Actor;
use crate::script::{LONE_QUEUE, LOWERED_QUOTA};
use crate::tally::Excuse;
use crate::world::World;

/// The GPUs that its reservation holds.
pub(super) fn reserved(workload: &WorkloadRecord) -> i64 {
    let Some(grant) = workload.status.stage.reservation().map(|held| &held.pod_sets[0]) else { return 0 };
    let kept = grant.count - workload.status.reclaimable.get(&grant.name).unwrap_or(&0);
    i64::try_from(grant.usage.values().sum::<i128>()).unwrap() * i64::from(kept) / i64::from(grant.count)
}

impl World {
    /// Called before a stage is stored that the manager asked for in this life.
    pub(crate) fn witness_writer(&mut self, job: &Name, life: u32, old: &Stage, new: &Stage) {
        let is_new = old.reservation().is_none();
        if is_new && matches!(new, Stage::Reserved(_)) && life != self.process(Actor::Manager).life {
            self.witness.posthumous.insert(job.clone());
        } else if is_new || !matches!(new, Stage::Reserved(_) | Stage::Evicting(_)) {
            self.witness.posthumous.remove(job);
        }
    }

    pub(super) fn witness_queue(&mut self, name: &str, record: &ClusterQueueRecord) {
        if name == LONE_QUEUE {
            let is_lowered = record.quotas.values().all(|quota| quota.nominal == LOWERED_QUOTA);
            self.witness.lowered_at = is_lowered.then_some(Time(self.time_of(Actor::Manager)));
        }
    }

    /// Called when the core sends a status. What was reserved before a quota was lowered runs on, and nothing joins it.
    pub(super) fn check_lowered_quota(&self, key: &Key, new: &Status) {
        let (Stage::Reserved(held), Some(lowered_at)) = (&new.stage, self.witness.lowered_at) else { return };
        let is_new =
            self.manager.core.workload(key).is_some_and(|known| matches!(known.status.stage, Stage::Waiting(_)));
        if is_new && *held.charge.cluster_queue == *LONE_QUEUE && held.terms.at > lowered_at {
            let others = self.clusters.hub.workloads.iter().filter(|(job, workload)| {
                **job != key.name
                    && *workload.outline.local_queue == *LONE_QUEUE
                    && !self.witness.posthumous.contains(*job)
            });
            let others: i64 = others.map(|(_, workload)| reserved(workload)).sum();
            let total = i128::from(others) + held.charge.usage.values().sum::<i128>();
            self.require(
                total <= i128::from(LOWERED_QUOTA),
                "quota",
                format_args!("{key} takes its queue to {total} GPUs"),
            );
        }
    }

    pub(super) fn check_quota(&mut self) {
        for (queues, limit) in self.scenario.limits() {
            let is_there = |job: &Name| queues.contains(&&*self.submissions[job].spec.queue);
            let (mut stored, mut late) = (0, 0);
            for (job, workload) in self.clusters.hub.workloads.iter().filter(|(job, _)| is_there(job)) {
                // Nothing can keep a dead manager's reservation from landing. It must not be admitted.
                let is_late = self.witness.posthumous.contains(job);
                *if is_late { &mut late } else { &mut stored } += reserved(workload);
            }
            self.require(stored <= limit, "quota", format_args!("{queues:?} have reserved {stored} GPUs of {limit}"));

            // A job is charged once, however many attempts it has. One that a fault has hit may have been given up on.
            let mut running: BTreeMap<&Name, i64> = BTreeMap::new();
            let is_untouched = |attempt: &Attempt| self.healthy_since(attempt.worker) <= attempt.ordered_at;
            for attempt in self.witness.running().filter(|attempt| is_there(&attempt.job) && is_untouched(attempt)) {
                let parts = self.witness.running().filter(|part| part.is_in_gang_with(attempt) && is_untouched(part));
                let pods: u32 = parts.map(|part| part.running_pods).sum();
                let gpus = running.entry(&attempt.job).or_default();
                *gpus = (self.submissions[&attempt.job].gpus() * i64::from(pods)).max(*gpus);
            }
            let used: i64 = running.values().sum();
            self.require(used <= limit, "quota", format_args!("{queues:?} run on {used} GPUs of {limit}"));
            if stored + late > limit {
                self.tally.excuse(Excuse::LateReservation);
            }
        }
    }
}
