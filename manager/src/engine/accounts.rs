//! Tells the meter and the metrics what has become of workloads.

use fleetq_core::{AssignmentRecord, ClusterQueueRecord, Key, Name, Time, WorkloadRecord};
use fleetq_crds::fleet::AssignmentStatus;
use serde_json::Value;

use super::Engine;
use crate::records::{jobs::metadata, time};
use crate::usage::Word;

impl Engine {
    /// Takes a ClusterQueue with its object, or its absence.
    pub(super) fn count_queue(&self, name: &Name, queue: Option<(&ClusterQueueRecord, &Value)>) {
        let created = |object| metadata(object, "creationTimestamp").parse().map(time).unwrap_or_default();
        self.meter.borrow_mut().on_queue(
            name,
            queue.map(|(record, object)| (record, created(object))),
            self.clock.now(),
        );
        if queue.is_none() {
            self.metrics.forget_queue(name);
        }
    }

    /// For a version that the core has yet to be told of, or a deletion.
    pub(super) fn count_workload(&mut self, key: &Key, new: Option<&WorkloadRecord>) {
        let (now, mut meter) = (self.clock.now(), self.meter.borrow_mut());
        meter.on_workload(key, new, self.core.workload(key).is_none(), now);
        let Some(new) = new else { return self.milestones.forget(key) };
        for milestone in self.milestones.passed(&self.core, key, new, now) {
            meter.on_milestone(&milestone, now);
            self.metrics.on_milestone(&milestone);
        }
    }

    /// A worker's clock is believed only for an end that the manager was not there to see.
    pub(super) fn count_assignment(&self, record: &AssignmentRecord, status: &AssignmentStatus) {
        let (now, is_active) = (self.clock.now(), self.core.is_active(&record.id.cluster));
        let ended = status.ended_at.map(|at| if is_active { now } else { now.min(Time(at.unsigned_abs())) });
        let word = Word { key: record.key.clone(), attempt: record.id.clone(), gpus: status.gpus, ended };
        self.meter.borrow_mut().on_word(word, now);
    }
}
