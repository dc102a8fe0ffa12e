//! What MultiKueue leaves behind, and a shim's adopting it.

use std::sync::Arc;

use fleetq_core::*;

use super::{GPU, Spec, Worker, World, gpus_of, key};

impl World {
    /// Stores a job of one pod set, with a Workload that MultiKueue has brought to this stage on these workers.
    pub(crate) fn inherit(&mut self, name: &str, spec: Spec, stage: fn(Arc<Reservation>) -> Stage, on: &[&str]) {
        let set = &spec.pod_sets[0];
        let usage = [(gpus_of("gpu"), i128::from(set.requests[GPU]) * i128::from(set.count))].into();
        let grant = Grant { name: set.name.clone(), count: set.count, usage, topology: None };
        let terms = Terms { at: self.now, aged_to: None };
        let stage = stage(Arc::new(Reservation::new(spec.queue.clone(), 0, None, vec![grant], terms)));
        let is_admitted = matches!(stage, Stage::Admitted(_));
        let check = Check {
            name: "dispatch".into(),
            state: if is_admitted { CheckState::Ready } else { CheckState::Pending },
            message: "".into(),
            since: self.now,
            retries: 0,
            requeue_after: None,
            additions: Vec::new(),
        };
        let left_on = on.iter().copied().map(Name::from).collect();
        let job = JobRecord {
            suspended: !is_admitted,
            templates_mutable: !is_admitted,
            live_pods: is_admitted,
            ..spec.job(name, self.now)
        };
        let workload = WorkloadRecord {
            priority: spec.priority,
            pod_sets: Ok(spec.pod_sets.clone().into()),
            status: Status { stage, checks: vec![check], left_on, ..Status::default() },
            ..spec.workload(&job, self.version, self.now)
        };
        self.jobs.insert(key(name), job);
        self.workloads.insert(key(name), workload);
        self.specs.insert(key(name), spec);
        self.edit_job(name, |_| {});
        self.edit_workload(name, |_| {});
    }

    /// Puts a copy of a job on a worker. If it runs, it fills that node.
    pub(crate) fn leave_copy(&mut self, name: &str, worker: &str, node: &str, progress: Progress) {
        let (requests, nodes) = (Amounts::from([(GPU.into(), 8)]), vec![(node.into(), 1)]);
        let worker = self.worker(worker);
        let used = worker.nodes.iter_mut().filter(|it| *it.name == *node && progress == Progress::Accepted);
        used.for_each(|node| node.foreign_use = requests.clone());
        worker.left.insert(name.into(), (progress, [PodSetPlacement { name: "main".into(), requests, nodes }].into()));
    }
}

impl Worker {
    pub(super) fn adopt(&mut self, at: usize) {
        let record = &mut self.held[at].record;
        let Some((progress, placement)) = self.left.remove(&record.id.job.name) else {
            return self.report(at, |report| {
                (report.progress, report.found_nothing) = (Progress::Refused { passing: false }, true);
            });
        };
        (record.planned, record.placement) = (placement.clone(), placement.clone());
        self.report(at, |report| (report.progress, report.pods.ready) = (progress, true));
        if progress == Progress::Accepted {
            self.nodes
                .iter_mut()
                .filter(|node| node.name == placement[0].nodes[0].0)
                .for_each(|node| node.foreign_use.clear());
            self.report_nodes();
        }
    }
}
