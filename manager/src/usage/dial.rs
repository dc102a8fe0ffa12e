//! One queue's levels over time, and their integrals by day.

use std::collections::BTreeMap;

use fleetq_core::{FlavorResource, Name, Time};
use fleetq_crds::fleet::{GpuTime, UsageReportSpec};

const HOUR: u64 = 3_600_000;
pub(super) const DAY: u64 = 24 * HOUR;
/// Users choose the names of classes, and a report must stay small.
const MOST_CLASSES: usize = 64;

/// A number of GPUs that changes over time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Held(FlavorResource),
    Nominal(FlavorResource),
    OfClass(Name),
    Measured,
    Idle,
}

#[derive(Debug, Default)]
pub(super) struct Dial {
    /// `None` until the stored reports have been read.
    pub(super) counted_until: Option<Time>,
    /// As they were then.
    levels: BTreeMap<Level, i64>,
    /// The changes since, in any order. One that is earlier counts from then.
    steps: Vec<(Time, Level, i64)>,
    /// By days since 1970. Each has whether it differs from what is stored.
    pub(super) days: BTreeMap<u64, (UsageReportSpec, bool)>,
}

impl Dial {
    pub(super) fn shift(&mut self, at: Time, level: Level, by: i64) {
        self.steps.extend((by != 0).then_some((at, level, by)));
    }

    pub(super) fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    pub(super) fn is_running(&self) -> bool {
        self.levels.keys().any(|level| matches!(level, Level::Held(_)))
    }

    pub(super) fn is_spent(&self) -> bool {
        self.levels.is_empty() && self.steps.is_empty() && self.days.values().all(|(_, is_new)| !is_new)
    }

    pub(super) fn report(&mut self, queue: &str, at: Time) -> &mut UsageReportSpec {
        let blank = || {
            let day = Time(at.0 / DAY * DAY).to_string().chars().take("2027-01-04".len()).collect();
            (UsageReportSpec { cluster_queue: queue.to_owned(), day, ..UsageReportSpec::default() }, true)
        };
        let (report, is_new) = self.days.entry(at.0 / DAY).or_insert_with(blank);
        *is_new = true;
        report
    }

    /// Counts up to `now`, from `origin` if nothing has been counted yet.
    pub(super) fn settle(&mut self, queue: &str, origin: Time, now: Time) {
        let (has_steps, mut steps) = (self.has_steps(), std::mem::take(&mut self.steps));
        steps.sort_by_key(|(at, ..)| *at);
        self.counted_until.get_or_insert(origin);
        for (at, level, by) in steps {
            self.count_until(queue, at.min(now));
            *self.levels.entry(level).or_default() += by;
        }
        self.levels.retain(|_, gpus| *gpus != 0);
        self.count_until(queue, now);
        // Or the next manager would count on from the last job's end, and take a Workload's late finish for a run.
        if let Some((report, is_new)) = self.days.values_mut().next_back().filter(|_| has_steps) {
            (report.counted_until, *is_new) = (report.counted_until.max(now.0), true);
        }
    }

    fn count_until(&mut self, queue: &str, end: Time) {
        while let Some(from) = self.counted_until.filter(|from| *from < end) {
            let to = end.min(Time((from.0 / HOUR + 1) * HOUR));
            self.counted_until = Some(to);
            if self.levels.values().all(|gpus| *gpus == 0) {
                continue;
            }
            let (time, classes) = self.gpu_time(to.0 - from.0);
            let (report, hour) = (self.report(queue, from), usize::try_from(from.0 % DAY / HOUR).unwrap_or_default());
            report.counted_until = to.0;
            report.gpu_millis.add(time);
            report.hourly.resize(report.hourly.len().max(hour + 1), 0);
            report.hourly[hour] = report.hourly[hour].saturating_add(time.allocated);
            for (class, millis) in classes {
                let has_room =
                    report.by_priority_class.len() < MOST_CLASSES || report.by_priority_class.contains_key(&*class);
                let name = if !has_room {
                    "(others)"
                } else if class.is_empty() {
                    "(none)"
                } else {
                    &class
                };
                let sum = report.by_priority_class.entry(name.to_owned()).or_default();
                *sum = sum.saturating_add(millis);
            }
        }
    }

    /// What the present levels come to in this many milliseconds.
    fn gpu_time(&self, millis: u64) -> (GpuTime, Vec<(Name, u64)>) {
        let times = |gpus: i64| u64::try_from(gpus).unwrap_or(0).saturating_mul(millis);
        let of = |level: Level| self.levels.get(&level).copied().unwrap_or(0);
        let (mut sum, mut classes) = (GpuTime::default(), Vec::new());
        for (level, &gpus) in self.levels.iter().filter(|(_, gpus)| **gpus > 0) {
            let mut part = GpuTime::default();
            match level {
                Level::Held(counted) => {
                    (part.allocated, part.borrowed) = (times(gpus), times(gpus - of(Level::Nominal(counted.clone()))));
                }
                Level::Nominal(counted) => part.unused_nominal = times(gpus - of(Level::Held(counted.clone()))),
                Level::OfClass(class) => classes.push((class.clone(), times(gpus))),
                Level::Measured => part.measured = times(gpus),
                Level::Idle => part.idle = times(gpus),
            }
            sum.add(part);
        }
        (sum, classes)
    }
}
