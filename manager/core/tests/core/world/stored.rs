//! Jobs and Workloads as an API server stores them.

use fleetq_core::*;

use super::build::{Spec, secs};

/// Kubernetes and Kueue's fields store whole seconds.
fn whole(time: Time) -> Time {
    Time(time.unix_seconds() * 1000)
}

pub(crate) fn as_stored(status: &Status) -> Status {
    Status {
        eviction: status.eviction.clone().map(|eviction| Eviction { at: whole(eviction.at), ..eviction }),
        requeue_at: status.requeue_at.map(whole),
        ran: secs(status.ran.as_secs()),
        readiness: status.readiness.map(|(readiness, since)| (readiness, whole(since))),
        ..status.clone()
    }
}

impl Spec {
    /// `a#2` is a second job with the name `a`.
    pub(crate) fn job(&self, name: &str, now: Time) -> JobRecord {
        let shown = name.split('#').next().unwrap().into();
        JobRecord {
            id: JobRef { api_version: "batch/v1".into(), kind: "Job".into(), name: shown, uid: name.into() },
            version: 0,
            created: whole(now),
            deleting: false,
            suspended: true,
            mark: Mark::None,
            dispatchable: self.dispatchable,
            live_pods: false,
            templates_mutable: true,
            finish: None,
            outline: self.outline(),
            problem: None,
            clusters: Ok(self.clusters.clone()),
            max_clusters: self.max_clusters,
            edits: 0,
            checkpoint_interval: self.checkpoint_interval,
            failover: self.failover,
            deadline: self.deadline,
            pods: PodsReport::default(),
        }
    }

    /// Without its pod sets and its priority. `serial` makes its UID.
    pub(crate) fn workload(&self, job: &JobRecord, serial: Version, now: Time) -> WorkloadRecord {
        WorkloadRecord {
            uid: format!("workload-{serial}").into(),
            version: 0,
            created: now,
            deleting: false,
            has_finalizer: true,
            owner: Owner::Job { job: job.id.clone(), controlled: true },
            outline: self.outline(),
            priority: 0,
            may_preempt: self.may_preempt,
            time_limit: self.time_limit,
            active: true,
            pod_sets: Ok([].into()),
            status: Status::default(),
            unreadable: false,
        }
    }
}
