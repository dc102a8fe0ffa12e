//! When a job's last pod is gone, at the latest.

use std::time::Duration;

use fleetq_crds::kueue::Workload;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{needs, snapshot::Snapshot};

/// For the jobs of one ClusterQueue.
pub(crate) struct Limits<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) most_grace: Duration,
}

impl Limits<'_> {
    pub(crate) fn end_of_holder(&self, workload: &Workload, now: Timestamp) -> Option<Timestamp> {
        if workload.is("Evicted") {
            return self.after_grace(workload, now);
        }
        let admitted = workload.condition("Admitted").filter(|_| workload.is("Admitted"))?.last_transition_time.0;
        // The job's start time may be left from an earlier attempt.
        let started = self.snapshot.job_of(workload).and_then(|(_, job)| job.started);
        self.end(workload, admitted, started.map_or(admitted, |started| started.max(admitted)))
    }

    /// The job's own deadline counts from its start, and the maximum execution time over all its admissions.
    pub(crate) fn end(&self, workload: &Workload, admitted: Timestamp, started: Timestamp) -> Option<Timestamp> {
        let deadline = self.snapshot.job_of(workload).and_then(|(_, job)| later(started, job.time_limit_seconds?));
        let ran = workload.status.as_ref().and_then(|status| status.accumulated_past_execution_time_seconds);
        let left = workload.spec.maximum_execution_time_seconds.map(|most| most.saturating_sub(ran.unwrap_or(0)));
        let used_up = left.and_then(|left| later(admitted, left.max(0).into()));
        self.after_grace(workload, deadline.into_iter().chain(used_up).min()?)
    }

    pub(crate) fn after_grace(&self, workload: &Workload, stop: Timestamp) -> Option<Timestamp> {
        let most = i64::try_from(self.most_grace.as_secs()).unwrap_or(i64::MAX);
        later(stop, needs::grace_seconds(&needs::of(workload)?).min(most))
    }
}

fn later(time: Timestamp, seconds: i64) -> Option<Timestamp> {
    time.checked_add(SignedDuration::from_secs(seconds)).ok()
}
