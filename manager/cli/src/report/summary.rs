//! One queue's reports, added up, in hours and seconds.

use std::collections::BTreeMap;

use fleetq_crds::fleet::{UsageReportSpec, WAIT_BOUNDS, Waits};
use serde::Serialize;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    pub(super) queue: String,
    pub(super) allocated_gpu_hours: f64,
    pub(super) borrowed_gpu_hours: f64,
    pub(super) measured_gpu_hours: f64,
    /// `None` if nothing was measured.
    pub(super) idle_gpu_hours: Option<f64>,
    pub(super) lost_gpu_hours: f64,
    pub(super) unused_nominal_gpu_hours: f64,
    pub(super) gpu_hours_by_priority_class: BTreeMap<String, f64>,
    pub(super) preemptions: u64,
    pub(super) queue_time: Distribution,
    pub(super) reclaim_latency: Distribution,
}

/// In seconds. Without any wait there are no figures.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Distribution {
    pub(super) count: u64,
    pub(super) mean: Option<f64>,
    pub(super) p50: Option<f64>,
    pub(super) p90: Option<f64>,
    pub(super) p99: Option<f64>,
    pub(super) longest: Option<f64>,
    /// Each bucket's upper end, which the last lacks, and its count.
    buckets: Vec<(Option<u64>, u64)>,
}

#[expect(clippy::cast_precision_loss, reason = "a figure to be read")]
fn ratio(amount: u64, unit: u64) -> f64 {
    amount as f64 / unit as f64
}

impl Summary {
    pub(super) fn by_queue(reports: impl Iterator<Item = UsageReportSpec>) -> Vec<Self> {
        let mut sums: BTreeMap<String, UsageReportSpec> = BTreeMap::new();
        for report in reports {
            let sum = sums.entry(report.cluster_queue).or_default();
            sum.gpu_millis.add(report.gpu_millis);
            sum.preemptions = sum.preemptions.saturating_add(report.preemptions);
            sum.queue_time.add(&report.queue_time);
            sum.reclaim_latency.add(&report.reclaim_latency);
            for (class, millis) in report.by_priority_class {
                let own = sum.by_priority_class.entry(class).or_default();
                *own = own.saturating_add(millis);
            }
        }
        sums.into_iter().map(|(queue, sum)| Self::of(queue, sum)).collect()
    }

    fn of(queue: String, sum: UsageReportSpec) -> Self {
        let (time, hours) = (sum.gpu_millis, |millis| ratio(millis, 3_600_000));
        Self {
            queue,
            allocated_gpu_hours: hours(time.allocated),
            borrowed_gpu_hours: hours(time.borrowed),
            measured_gpu_hours: hours(time.measured),
            idle_gpu_hours: (time.measured > 0).then(|| hours(time.idle)),
            lost_gpu_hours: hours(time.lost),
            unused_nominal_gpu_hours: hours(time.unused_nominal),
            gpu_hours_by_priority_class: sum
                .by_priority_class
                .into_iter()
                .map(|(class, it)| (class, hours(it)))
                .collect(),
            preemptions: sum.preemptions,
            queue_time: Distribution::of(&sum.queue_time),
            reclaim_latency: Distribution::of(&sum.reclaim_latency),
        }
    }
}

impl Distribution {
    fn of(waits: &Waits) -> Self {
        let [p50, p90, p99, longest] =
            [50, 90, 99, 100].map(|percent| waits.percentile(percent).map(|it| ratio(it, 1000)));
        let mean = waits.sum_millis.checked_div(waits.count()).map(|millis| ratio(millis, 1000));
        let bounds = WAIT_BOUNDS.map(Some).into_iter().chain([None]);
        Self {
            count: waits.count(),
            mean,
            p50,
            p90,
            p99,
            longest,
            buckets: bounds.zip(waits.counts.iter().copied()).collect(),
        }
    }
}
