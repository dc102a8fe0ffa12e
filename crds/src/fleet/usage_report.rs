//! What one queue has used in one day.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// On a UsageReport: its day as a number, such as `20270104`, which a selector can compare.
pub const DAY_LABEL: &str = "fleetq.dev/day";
/// The upper ends of the buckets of [`Waits`], in seconds. One more bucket has all longer waits.
pub const WAIT_BOUNDS: [u64; 18] =
    [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14_400, 28_800, 86_400, 259_200];

/// What one ClusterQueue has used in one day. The manager writes it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleetq.dev", version = "v1alpha1", kind = "UsageReport")]
#[kube(doc = "What one ClusterQueue has used in one day. The manager writes it, and `kubectl fleetq report` reads it.")]
#[kube(printcolumn = r#"{"name":"Queue","type":"string","jsonPath":".spec.clusterQueue"}"#)]
#[kube(printcolumn = r#"{"name":"Day","type":"string","jsonPath":".spec.day"}"#)]
#[serde(rename_all = "camelCase")]
pub struct UsageReportSpec {
    pub cluster_queue: String,
    /// In UTC, such as `2027-01-04`.
    pub day: String,
    /// Unix milliseconds. The next manager counts on from here.
    pub counted_until: u64,
    #[serde(default)]
    pub gpu_millis: GpuTime,
    /// The allocated GPU-milliseconds of each hour so far.
    #[serde(default)]
    pub hourly: Vec<u64>,
    /// The allocated GPU-milliseconds by priority class. Jobs without one are under `(none)`.
    #[serde(default)]
    pub by_priority_class: BTreeMap<String, u64>,
    /// How often its running jobs were preempted.
    #[serde(default)]
    pub preemptions: u64,
    /// From a job's creation, or its eviction, to its admission.
    #[serde(default)]
    pub queue_time: Waits,
    /// From a job's claim to quota that others had borrowed, to its admission.
    #[serde(default)]
    pub reclaim_latency: Waits,
}

/// GPUs times milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GpuTime {
    /// Held by jobs, from their admission until they have stopped.
    pub allocated: u64,
    /// The part of `allocated` above the nominal quota.
    pub borrowed: u64,
    /// The part of `allocated` for which a worker's Prometheus knew the GPUs' use.
    pub measured: u64,
    /// The part of `measured` in which a GPU did nothing.
    pub idle: u64,
    /// What preempted jobs had not saved.
    pub lost: u64,
    /// Nominal quota that the queue's own jobs did not hold, whether or not others borrowed it.
    pub unused_nominal: u64,
}

/// A histogram of waits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Waits {
    /// Of up to 1, 2, 5, 10, 20 and 30 s; 1, 2, 5, 10, 20 and 30 minutes; 1, 2, 4, 8, 24 and 72 hours; and longer.
    pub counts: Vec<u64>,
    pub sum_millis: u64,
    pub longest_millis: u64,
}

impl UsageReportSpec {
    pub fn day_label(&self) -> String {
        self.day.replace('-', "")
    }

    /// A queue's name can be as long as any, so a long one is digested.
    pub fn name(&self) -> String {
        let (queue, day) = (&self.cluster_queue, self.day_label());
        if queue.len() > 200 {
            format!("{}-{day}", sha1_smol::Sha1::from(queue).digest())
        } else {
            format!("{queue}-{day}")
        }
    }
}

impl GpuTime {
    pub fn add(&mut self, more: Self) {
        self.allocated = self.allocated.saturating_add(more.allocated);
        self.borrowed = self.borrowed.saturating_add(more.borrowed);
        self.measured = self.measured.saturating_add(more.measured);
        self.idle = self.idle.saturating_add(more.idle);
        self.lost = self.lost.saturating_add(more.lost);
        self.unused_nominal = self.unused_nominal.saturating_add(more.unused_nominal);
    }
}

impl Waits {
    pub fn of(millis: u64) -> Self {
        let mut counts = vec![0; WAIT_BOUNDS.partition_point(|seconds| seconds * 1000 < millis)];
        counts.push(1);
        Self { counts, sum_millis: millis, longest_millis: millis }
    }

    pub fn add(&mut self, more: &Self) {
        self.counts.resize(self.counts.len().max(more.counts.len()), 0);
        for (own, count) in self.counts.iter_mut().zip(&more.counts) {
            *own = own.saturating_add(*count);
        }
        self.sum_millis = self.sum_millis.saturating_add(more.sum_millis);
        self.longest_millis = self.longest_millis.max(more.longest_millis);
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// In milliseconds: a length that so many waits in a hundred did not pass. `None` if there were no waits.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let (wanted, mut passed) = (self.count().saturating_mul(percent).div_ceil(100).max(1), 0_u64);
        let bucket = self.counts.iter().position(|count| {
            passed = passed.saturating_add(*count);
            passed >= wanted
        })?;
        Some(WAIT_BOUNDS.get(bucket).map_or(u64::MAX, |seconds| seconds * 1000).min(self.longest_millis))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_end_of_its_bucket_and_never_above_the_longest_wait() {
        let mut waits = Waits::default();
        assert_eq!(waits.percentile(50), None);
        for millis in [0, 1000, 1001, 4000, 400_000_000] {
            waits.add(&Waits::of(millis));
        }
        assert_eq!([40, 50, 80, 99].map(|percent| waits.percentile(percent).unwrap()), [1000, 2000, 5000, 400_000_000]);
        assert_eq!((waits.count(), Waits::of(300).percentile(50)), (5, Some(300)));
    }
}
