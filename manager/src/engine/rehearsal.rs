//! Answers `kubectl fleetq lease plan`. The core is only read.

use std::cmp::Reverse;

use std::borrow::Cow;

use fleetq_core::{Casualty, JobRecord, Name, RehearsedPart, Stage, WorkloadRecord};
use fleetq_crds::fleet::QuotaLease;
use fleetq_crds::kueue::{Workload, WorkloadSpec};
use kube::ResourceExt;
use serde_json::Value;

use super::Engine;
use crate::plan::{LeasePlan, PlannedPart, Victim};
use crate::publisher;
use crate::records::jobs::metadata;
use crate::records::{jobs, leases, workloads};

impl Engine {
    pub(super) fn plan(&self, lease: &QuotaLease, job: &Value) -> Result<LeasePlan, Name> {
        let (job, workload) = self.records_of(job)?;
        let rehearsal = self.core.rehearse((&lease.name_any().into(), &leases::lease(lease)), &job, &workload)?;
        let mut victims: Vec<Victim> = rehearsal.victims.iter().map(|casualty| self.victim(casualty)).collect();
        victims.sort_by_cached_key(|it| (Reverse(it.lost_gpu_seconds), it.namespace.clone(), it.name.clone()));
        Ok(LeasePlan {
            obstacle: None,
            parts: rehearsal.parts.iter().map(part).collect(),
            victim_count: victims.len(),
            lost_gpu_seconds: victims.iter().fold(0, |sum, victim| sum.saturating_add(victim.lost_gpu_seconds)),
            victims,
            taken: publisher::lease::entries(&rehearsal.debits).collect(),
        })
    }

    /// Those that the core has, or else those that it would get if the job were submitted now.
    fn records_of(&self, job: &Value) -> Result<(JobRecord, WorkloadRecord), Name> {
        let text = |field: &str| job[field].as_str().unwrap_or_default();
        let kind = fleetq_crds::jobs::find(text("apiVersion"), text("kind")).ok_or("fleetq does not queue its kind")?;
        let mut job = job.clone();
        let runtime = self.runtime_of(kind, &job);
        fleetq_crds::jobs::set_context(&mut job, runtime);
        let job = &job;
        let key = jobs::key(kind, metadata(job, "namespace"), metadata(job, "name"), metadata(job, "uid"));
        let record = self.core.job(&key).map_or_else(|| jobs::record(kind, job, &self.classes), Cow::into_owned);
        if record.finish.is_some() {
            return Err("It has finished. Plan with its manifest to see what another run would do".into());
        }
        if let Some(problem) = &record.problem {
            return Err(problem.clone());
        }
        if let Some(known) = self.core.workload(&key) {
            return match known.status.stage {
                Stage::Waiting(_) => Ok((record, known.into_owned())),
                _ => Err("It has left the line already. Plan with its manifest to see what a second would do".into()),
            };
        }
        let mut workload = Workload::new(&key.name, WorkloadSpec::default());
        workload.metadata.namespace = Some(key.namespace.to_string());
        workloads::follow_priority(&mut workload.spec, &record.outline, &self.classes)
            .and_then(|()| workloads::follow_pods(&mut workload.spec, &record.outline, kind, job))
            .ok_or("No Workload can be made of it")?;
        Ok((record, WorkloadRecord { created: self.clock.now(), ..workloads::record(&workload, &self.classes) }))
    }

    fn victim(&self, Casualty { job: key, cluster_queue, clusters, accelerators, lost }: &Casualty) -> Victim {
        Victim {
            namespace: key.namespace.to_string(),
            name: self.core.job(key).as_ref().map_or(&key.name, |job| &job.id.name).to_string(),
            cluster_queue: cluster_queue.to_string(),
            clusters: clusters.iter().map(ToString::to_string).collect(),
            gpus: u64::try_from(*accelerators).unwrap_or(u64::MAX),
            lost_gpu_seconds: lost.as_secs(),
        }
    }
}

fn part(RehearsedPart { cluster, pods, nodes }: &RehearsedPart) -> PlannedPart {
    let nodes: Vec<String> = nodes.iter().map(ToString::to_string).collect();
    PlannedPart { cluster: cluster.to_string(), pods: *pods, node_count: nodes.len(), nodes }
}
