//! A worker's autoscaler, which adds 8-GPU nodes, and the shim's reports of it.

use fleetq_core::*;

use super::{Worker, World, node, secs};

/// What it does with the requests that it sees.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Mood {
    #[default]
    Waits,
    Provides,
    Fails,
}

pub(crate) fn autoscaling(timeout: u64) -> AutoscalingRecord {
    AutoscalingRecord { config: "queued".into(), limits: [].into(), timeout: secs(timeout), problem: None }
}

/// Two retries, after 60 s and 120 s.
pub(crate) fn provisioning() -> ProvisioningRecord {
    ProvisioningRecord {
        most_retries: 2,
        first_backoff: secs(60),
        longest_backoff: secs(1800),
        ..ProvisioningRecord::default()
    }
}

impl Worker {
    pub(super) fn is_asked_by(&self, at: usize) -> bool {
        let report = &self.held[at].record.report;
        report.progress == Progress::Held && report.provision.as_ref().is_some_and(|it| it.supply == Supply::Awaited)
    }

    pub(super) fn scale(&mut self, at: usize) {
        if self.mood == Mood::Fails {
            return self.supply(at, Supply::Failed);
        }
        let gpus: i128 = self.held[at].record.charge.usage.values().sum();
        for _ in 0..(gpus + 7) / 8 {
            self.nodes.push(node(&format!("new{}", self.nodes.len())));
            self.report_nodes();
        }
        self.supply(at, Supply::Provided(Labels::new()));
    }

    fn supply(&mut self, at: usize, supply: Supply) {
        self.report(at, |report| {
            if supply == Supply::Failed {
                (report.progress, report.message) = (Progress::Refused { passing: false }, "out of stock".into());
            }
            report.provision.as_mut().unwrap().supply = supply;
        });
    }
}

impl World {
    pub(crate) fn autoscale(&mut self, worker: &str, policy: AutoscalingRecord, config: ProvisioningRecord) {
        self.configure(Observation::Autoscaling(worker.into(), Some(policy.clone())));
        self.configure(Observation::ProvisioningConfig(policy.config, Some(config)));
        self.settle();
    }

    pub(crate) fn add_nodes(&mut self, worker: &str, nodes: impl IntoIterator<Item = NodeRecord>) {
        self.worker(worker).nodes.extend(nodes);
        self.worker(worker).report_nodes();
        self.settle();
    }

    /// The worker on which the job has an open request for nodes.
    pub(crate) fn asks(&self, job: &str) -> Option<&str> {
        let asking = self.assignment(job).filter(|one| one.report.told == Told::Hold && one.report.provision.is_some());
        asking.map(|one| &*one.id.cluster)
    }

    pub(crate) fn answer_request(&mut self, job: &str, supply: Supply) {
        let id = self.assignment(job).unwrap().id.clone();
        let worker = self.worker(&id.cluster);
        worker.supply(worker.held.iter().position(|held| held.record.id == id).unwrap(), supply);
        self.settle();
    }
}
