//! Turns what the engine sees of queues, Workloads and Assignments into each queue's levels. It has no I/O and no clock.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use fleetq_core::{AttemptId, Cause, ClusterQueueRecord, Key, Name, Stage, Time, WorkloadRecord, is_gpu};
use fleetq_crds::fleet::{GpuUse, UsageReportSpec, Waits};

use super::dial::{DAY, Dial, Level};
use super::{Gpus, gpus_of};
use crate::milestones::{Milestone, Step, priority_class};

/// Levels that stand still lose nothing by a crash, so they are stored only to keep reports fresh.
const WHILE_RUNNING: Duration = Duration::from_mins(5);
const WHILE_EMPTY: Duration = Duration::from_hours(1);

#[derive(Debug)]
pub(crate) struct Meter {
    /// Where a queue without a report begins.
    origin: Time,
    dials: BTreeMap<Name, Dial>,
    nominal: HashMap<Name, Gpus>,
    runs: HashMap<Key, Run>,
    /// What is to be added to the reports once the stored ones are known.
    counts: Vec<(Name, Time, Count)>,
    /// What workers have said before all Workloads were known. `None` from then on.
    early: Option<Vec<Word>>,
}

/// What a worker says of one attempt, or of one part of it.
#[derive(Debug)]
pub(crate) struct Word {
    pub(crate) key: Key,
    pub(crate) attempt: AttemptId,
    pub(crate) gpus: Option<GpuUse>,
    /// That may be while the manager was away. Its Workload will show the end only later.
    pub(crate) ended: Option<Time>,
}

#[derive(Debug)]
struct Run {
    queue: Name,
    class: Name,
    attempt: u64,
    /// Empty once its worker has reported its end.
    gpus: Gpus,
    /// When that was last set. A correction cannot reach back beyond it.
    since: Time,
    uses: BTreeMap<Name, GpuUse>,
    /// Its parts that have not ended.
    live: Vec<Name>,
}

#[derive(Debug)]
enum Count {
    QueueTime(Duration),
    Reclaim(Duration),
    Preemption { lost: Duration },
}

impl Meter {
    pub(crate) fn new(origin: Time) -> Self {
        Self {
            origin,
            dials: BTreeMap::new(),
            nominal: HashMap::new(),
            runs: HashMap::new(),
            counts: Vec::new(),
            early: Some(Vec::new()),
        }
    }

    /// Takes a ClusterQueue with the time of its creation, or its absence.
    pub(crate) fn on_queue(&mut self, name: &Name, queue: Option<(&ClusterQueueRecord, Time)>, now: Time) {
        let quotas =
            queue.iter().flat_map(|(record, _)| &record.quotas).filter(|(counted, _)| is_gpu(&counted.resource));
        let new: Gpus = quotas.map(|(counted, quota)| (counted.clone(), quota.nominal.min(i32::MAX.into()))).collect();
        let old = self.nominal.remove(name);
        let at = queue.filter(|_| old.is_none()).map_or(now, |(_, created)| created);
        for (gpus, sign) in old.iter().map(|old| (old, -1)).chain([(&new, 1)]).filter(|_| old.as_ref() != Some(&new)) {
            for (counted, amount) in gpus {
                self.dials.entry(name.clone()).or_default().shift(at, Level::Nominal(counted.clone()), sign * amount);
            }
        }
        self.nominal.extend(queue.map(|_| (name.clone(), new)));
    }

    /// Takes a Workload, or its absence. `is_new` says that no earlier version of it was seen.
    pub(crate) fn on_workload(&mut self, key: &Key, workload: Option<&WorkloadRecord>, is_new: bool, now: Time) {
        let Some(workload) = workload else { return self.close(key, now) };
        let (status, known) = (&workload.status, self.runs.get(key));
        let (held, end) = match &status.stage {
            Stage::Admitted(held) => (held, None),
            Stage::Evicting(held) if known.is_some() || is_new && !status.ran.is_zero() => (held, None),
            // It may have ended after the last manager's last report.
            Stage::Finished(finish, Some(held)) if is_new && finish.at.0 + DAY > now.0 => (held, Some(finish.at)),
            _ => return self.close(key, now),
        };
        let gpus = gpus_of(held, &status.reclaimable);
        if let Some(run) = self.runs.get_mut(key).filter(|run| run.attempt == held.attempt) {
            if !run.gpus.is_empty() && run.gpus != gpus {
                run.set(&mut self.dials, gpus, now);
            }
            return;
        }
        self.close(key, now);
        let (queue, since) = (held.charge.cluster_queue.clone(), status.admitted_at.unwrap_or(held.terms.at));
        let (class, attempt) = (priority_class(workload), held.attempt);
        let mut run = Run {
            queue,
            class,
            attempt,
            gpus: Gpus::new(),
            since,
            uses: BTreeMap::new(),
            live: held.clusters().to_vec(),
        };
        run.set(&mut self.dials, gpus, since);
        self.runs.insert(key.clone(), run);
        if let Some(end) = end {
            self.close(key, end);
        }
    }

    pub(crate) fn on_word(&mut self, word: Word, now: Time) {
        if let Some(early) = &mut self.early {
            return early.push(word);
        }
        let Word { key, attempt, gpus, ended } = word;
        let Some(run) = self.runs.get_mut(&key).filter(|run| run.attempt == attempt.number && !run.gpus.is_empty())
        else {
            return;
        };
        run.read(&mut self.dials, &attempt.cluster, gpus.unwrap_or_default(), ended.unwrap_or(now));
        if let Some(at) = ended {
            run.live.retain(|cluster| *cluster != attempt.cluster);
            run.since = run.since.max(at);
            if run.live.is_empty() {
                run.stop(&mut self.dials, at);
            }
        }
    }

    /// Every stored Workload has been passed to [`Self::on_workload`].
    pub(crate) fn on_listed(&mut self, now: Time) {
        self.early.take().into_iter().flatten().for_each(|word| self.on_word(word, now));
    }

    /// Counts every queue up to now, due or not.
    pub(super) fn settle(&mut self, now: Time) {
        self.dials.iter_mut().for_each(|(queue, dial)| dial.settle(queue, self.origin, now));
    }

    pub(crate) fn on_milestone(&mut self, milestone: &Milestone, now: Time) {
        let count = match milestone.step {
            Step::Admitted { waited, .. } => Count::QueueTime(waited),
            Step::Reclaimed(took) => Count::Reclaim(took),
            Step::Evicted { cause: Cause::Preempted(_), lost: Some(lost), .. } => Count::Preemption { lost },
            _ => return,
        };
        self.counts.push((milestone.cluster_queue.clone(), now, count));
    }

    fn close(&mut self, key: &Key, at: Time) {
        if let Some(mut run) = self.runs.remove(key) {
            run.stop(&mut self.dials, at);
        }
    }

    /// Takes what an earlier manager stored. It must come before the first [`Self::unstored`].
    pub(super) fn resume(&mut self, reports: impl IntoIterator<Item = UsageReportSpec>) {
        for report in reports {
            let Ok(noon) = format!("{}T12:00:00Z", report.day).parse() else { continue };
            let dial = self.dials.entry(report.cluster_queue.as_str().into()).or_default();
            dial.counted_until = dial.counted_until.max(Some(Time(report.counted_until)).filter(|until| until.0 > 0));
            dial.days.insert(crate::records::time(noon).0 / DAY, (report, false));
        }
    }

    /// Counts up to `now` for the queues that are due, and gives the reports that differ from what is stored.
    pub(super) fn unstored(&mut self, now: Time) -> Vec<UsageReportSpec> {
        let millis = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);
        for (queue, at, count) in std::mem::take(&mut self.counts) {
            let report = self.dials.entry(queue.clone()).or_default().report(&queue, at);
            match count {
                Count::QueueTime(waited) => report.queue_time.add(&Waits::of(millis(waited))),
                Count::Reclaim(took) => report.reclaim_latency.add(&Waits::of(millis(took))),
                Count::Preemption { lost } => {
                    report.preemptions = report.preemptions.saturating_add(1);
                    report.gpu_millis.lost = report.gpu_millis.lost.saturating_add(millis(lost));
                }
            }
        }
        let mut due = Vec::new();
        for (queue, dial) in &mut self.dials {
            let period = if dial.is_running() { WHILE_RUNNING } else { WHILE_EMPTY };
            if dial.has_steps() || dial.counted_until.is_none_or(|until| until + period <= now) {
                dial.settle(queue, self.origin, now);
            }
            dial.days.retain(|day, (_, is_new)| *is_new || day + 1 >= now.0 / DAY);
            due.extend(dial.days.values().filter(|(_, is_new)| *is_new).map(|(report, _)| report.clone()));
        }
        self.dials.retain(|_, dial| !dial.is_spent() || !dial.days.is_empty());
        due
    }

    pub(super) fn stored(&mut self, report: &UsageReportSpec) {
        let days =
            self.dials.get_mut(report.cluster_queue.as_str()).into_iter().flat_map(|dial| dial.days.values_mut());
        days.filter(|(own, _)| own == report).for_each(|(_, is_new)| *is_new = false);
    }

    /// Today's and yesterday's, as far as they have been counted.
    pub(crate) fn recent(&self) -> impl Iterator<Item = &UsageReportSpec> {
        self.dials.values().flat_map(|dial| dial.days.values()).map(|(report, _)| report)
    }
}

impl Run {
    fn set(&mut self, dials: &mut BTreeMap<Name, Dial>, gpus: Gpus, at: Time) {
        self.since = self.since.max(at);
        let old = std::mem::replace(&mut self.gpus, gpus);
        for (counted, by) in
            old.iter().map(|(counted, gpus)| (counted, -gpus)).chain(self.gpus.iter().map(|(it, n)| (it, *n)))
        {
            let dial = dials.entry(self.queue.clone()).or_default();
            dial.shift(self.since, Level::Held(counted.clone()), by);
            dial.shift(self.since, Level::OfClass(self.class.clone()), by);
        }
    }

    /// A worker cannot make a job look larger than it is.
    fn read(&mut self, dials: &mut BTreeMap<Name, Dial>, cluster: &Name, new: GpuUse, at: Time) {
        let measured = new.measured.min(self.gpus.values().sum::<i64>().try_into().unwrap_or(u32::MAX));
        let new = GpuUse { measured, idle: new.idle.min(measured), idle_since: None };
        let old = self.uses.insert(cluster.clone(), new).unwrap_or_default();
        if old != new {
            self.since = self.since.max(at);
            let dial = dials.entry(self.queue.clone()).or_default();
            dial.shift(self.since, Level::Measured, i64::from(new.measured) - i64::from(old.measured));
            dial.shift(self.since, Level::Idle, i64::from(new.idle) - i64::from(old.idle));
        }
    }

    fn stop(&mut self, dials: &mut BTreeMap<Name, Dial>, at: Time) {
        for cluster in self.uses.keys().cloned().collect::<Vec<Name>>() {
            self.read(dials, &cluster, GpuUse::default(), at);
        }
        self.set(dials, Gpus::new(), at);
    }
}
