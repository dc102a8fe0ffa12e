//! Passes news of workers to the core.

use fleetq_core::{Name, Observation, WorkerNews};
use fleetq_crds::fleet::Assignment;
use kube::ResourceExt;

use super::Engine;
use super::store::StoredAssignment;
use crate::records::workers;
use crate::workers::WorkerEvent;

impl Engine {
    pub(super) fn on_worker(&mut self, cluster: &Name, event: WorkerEvent) {
        if !self.cluster.workers.is_current(cluster) {
            return;
        }
        let news = match event {
            WorkerEvent::Unusable { reason, message } => WorkerNews::Unusable { reason, message: message.into() },
            WorkerEvent::Listed => WorkerNews::Listed,
            WorkerEvent::Overheard => WorkerNews::Overheard,
            WorkerEvent::Answered => WorkerNews::Answered,
            WorkerEvent::Beat(heartbeat) => {
                if !heartbeat.ended.is_empty() {
                    let ended = heartbeat.ended.iter().filter_map(|name| workers::named_attempt(name)).collect();
                    self.observe(Observation::Worker(cluster.clone(), WorkerNews::Ended(ended)));
                }
                let kinds = heartbeat.kinds.iter().filter_map(|kind| workers::named_kind(kind)).collect();
                self.observe(Observation::Worker(cluster.clone(), WorkerNews::Kinds(kinds)));
                WorkerNews::Beat(heartbeat.beat)
            }
            WorkerEvent::Slice(slice) => {
                WorkerNews::Slice(slice.name_any().into(), slice.spec.nodes.iter().map(workers::node).collect())
            }
            WorkerEvent::SliceDeleted { name } => WorkerNews::Slice(name.into(), Vec::new()),
            WorkerEvent::Assignment(assignment) => self.assignment_seen(cluster, *assignment),
            WorkerEvent::AssignmentDeleted { name } => {
                match self.store.assignments.remove(&(cluster.clone(), name.clone())) {
                    Some(ours) => WorkerNews::AssignmentGone(ours.key, ours.id),
                    None => WorkerNews::Stranger(name.into(), None),
                }
            }
        };
        self.observe(Observation::Worker(cluster.clone(), news));
    }

    fn assignment_seen(&mut self, cluster: &Name, assignment: Assignment) -> WorkerNews {
        let news = workers::assignment_news(&assignment, &self.cluster.identity, cluster);
        let WorkerNews::Assignment(record) = &news else { return news };
        assignment.status.iter().for_each(|status| self.count_assignment(record, status));
        let name = assignment.name_any();
        let (manifest, job_status) = (assignment.spec.manifest, assignment.status.and_then(|status| status.job_status));
        let (key, id, desired) = (record.key.clone(), record.id.clone(), assignment.spec.desired);
        let generation = assignment.metadata.generation.unwrap_or_default();
        let stored = StoredAssignment { key, id, generation, desired, manifest, job_status };
        self.store.assignments.insert((cluster.clone(), name), stored);
        news
    }
}
