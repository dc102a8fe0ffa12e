//! The counters and histograms, which follow workloads' milestones.

use fleetq_core::Cause;

use super::families as of;
use super::series::Series;
use crate::milestones::{Milestone, Step, is_move};
use crate::records::status::{eviction_words, preemption_reason};

pub(super) fn count(milestone: &Milestone, series: &Series) {
    let (queue, class) = (&*milestone.cluster_queue, &*milestone.priority_class);
    let for_each_cluster = |family, more: &[&str]| {
        milestone.clusters.iter().for_each(|cluster| series.add(family, &[&[queue, cluster], more].concat(), 1.0));
    };
    match &milestone.step {
        Step::Reserved { waited } => {
            series.add(of::RESERVED, &[queue, class], 1.0);
            series.add(of::RESERVATION_WAIT, &[queue, class], waited.as_secs_f64());
            for_each_cluster(of::DISPATCHED, &[]);
        }
        Step::Admitted { waited, for_checks } => {
            series.add(of::ADMITTED, &[queue, class], 1.0);
            series.add(of::ADMISSION_WAIT, &[queue, class], waited.as_secs_f64());
            series.add(of::CHECKS_WAIT, &[queue, class], for_checks.as_secs_f64());
            for_each_cluster(of::ACCEPTED, &[]);
        }
        Step::Reclaimed(took) => series.add(of::RECLAIM_LATENCY, &[queue], took.as_secs_f64()),
        Step::Moved(took) => series.add(of::FAILOVER_DURATION, &[queue], took.as_secs_f64()),
        Step::Evicted { cause, lost, preempting_queue } => {
            let (reason, underlying) = eviction_words(*cause);
            series.add(of::EVICTED, &[queue, reason, underlying, class], 1.0);
            series.add(of::LOST_WORK, &[queue, reason], lost.unwrap_or_default().as_secs_f64());
            if let (Cause::Preempted(ground), Some(preempting)) = (cause, preempting_queue) {
                series.add(of::PREEMPTED, &[preempting, preemption_reason(*ground)], 1.0);
            }
            if is_move(*cause) {
                for_each_cluster(of::FAILOVERS, &[reason]);
            }
        }
        Step::Finished => series.add(of::FINISHED, &[queue, class], 1.0),
    }
}
