//! Watches over an admitted workload: its time limit, its pods' readiness, and the pods that it no longer needs.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Attempt, Presence};
use super::entry::Entry;
use super::eviction::Exit;
use super::workload::{Step, WorkloadIntent, set_status};
use crate::{Bar, Cause, Core, Mark, PodsReport, Progress, Readiness, Reservation, Stage, Status, Time, WorkloadEdit};

/// Nothing depends on when readiness is stored, so a job that ends sooner than this is spared the write.
const READY_AT_LEAST: Duration = Duration::from_secs(2);
/// A shim that is back beats at once, and has taken back its forerunner's word on idle GPUs by then.
const FRESH_REPORTS: Duration = Duration::from_secs(10);

impl Entry {
    fn admission(&self) -> Option<(&Status, &Arc<Reservation>)> {
        let status = &self.workload.as_ref()?.status;
        if let Stage::Admitted(held) = &status.stage { Some((status, held)) } else { None }
    }

    pub(super) fn admitted_at(&self) -> Option<Time> {
        self.admission().map(|(status, held)| status.admitted_at.unwrap_or(held.terms.at))
    }

    fn execution_time_left(&self) -> Option<Duration> {
        let workload = self.workload.as_ref()?;
        Some(workload.time_limit?.saturating_sub(workload.status.ran))
    }

    /// How long its current or next run can last.
    pub(super) fn time_left(&self) -> Option<Duration> {
        self.execution_time_left().into_iter().chain(self.live_job().and_then(|job| job.deadline)).min()
    }

    fn runs_out_at(&self) -> Option<Time> {
        Some(self.admitted_at()? + self.execution_time_left()?)
    }
}

impl Core {
    pub(super) fn admitted(&self, entry: &Entry, stored: &Status, held: &Arc<Reservation>) -> Status {
        let is_watched = self.settings.pods_ready.is_some() && entry.live_job().is_some();
        let readiness = is_watched.then_some((Readiness::WaitForStart, self.now));
        let bars = stored.bars.iter().map(|bar| Bar { setback: None, ..bar.clone() }).collect();
        Status { stage: Stage::Admitted(held.clone()), admitted_at: Some(self.now), readiness, bars, ..stored.clone() }
    }

    /// What is known of its pods now. A silent worker's last word is not held against a job.
    fn pods(&self, entry: &Entry) -> Option<PodsReport> {
        let (_, held) = entry.admission()?;
        if held.target.is_none() {
            let job = entry.unfinished_job().filter(|job| job.mark == Mark::Started(held.attempt));
            return job.map(|job| job.pods.clone());
        }
        let mut sum = PodsReport { ready: entry.all_parts(held, |_| true), ..PodsReport::default() };
        for attempt in entry.parts_of(held) {
            let pods = match (&attempt.presence, attempt.part.zip(held.pod_sets.first())) {
                (_, Some((part, grant))) if attempt.progress() == Progress::Succeeded => {
                    &PodsReport { ready: true, reclaimable: [(grant.name.clone(), part.pods)].into() }
                }
                (Presence::Seen(report), _)
                    if self.fleet.is_active(&attempt.id.cluster) && report.progress == Progress::Accepted =>
                {
                    &report.pods
                }
                _ => return None,
            };
            sum.ready &= pods.ready;
            for (pod_set, spare) in &pods.reclaimable {
                let total = sum.reclaimable.entry(pod_set.clone()).or_default();
                *total = total.saturating_add(*spare);
            }
        }
        Some(sum)
    }

    /// When the pods, which are not ready, have been waited for long enough.
    fn ready_by(&self, entry: &Entry) -> Option<Time> {
        let rules = self.settings.pods_ready.filter(|_| self.pods(entry).is_some_and(|pods| !pods.ready))?;
        match entry.admission()?.0.readiness? {
            (Readiness::WaitForStart, since) => Some(since + rules.timeout),
            (Readiness::WaitForRecovery, since) => Some(since + rules.recovery_timeout?),
            (Readiness::Started | Readiness::Recovered, _) => None,
        }
    }

    /// When its GPUs will have been idle for too long. Only a beat shows that they have, so a silent worker's jobs stay.
    fn idles_out_at(&self, entry: &Entry) -> Option<Time> {
        let (_, held) = entry.admission()?;
        let timeout = self.catalog.policy(&held.charge.cluster_queue).idle_timeout?;
        let of_part = |part: &Attempt| {
            let since = part.report().filter(|report| report.progress == Progress::Accepted)?.idle_since?;
            let worker = self.fleet.registered(&part.id.cluster)?;
            let (beat, _) = worker.beat?;
            let age = |of: i64| Duration::from_millis(beat.saturating_sub(of).try_into().unwrap_or(0));
            let left = timeout.saturating_sub(age(since)).max(FRESH_REPORTS.saturating_sub(age(worker.beating_since)));
            Some(self.now + if left.is_zero() { left } else { left.max(Duration::from_secs(1)) })
        };
        entry.parts_of(held).map(of_part).collect::<Option<Vec<Time>>>()?.into_iter().max()
    }

    fn started_at(&self, entry: &Entry) -> Option<Time> {
        let rules = self.settings.pods_ready?;
        Some(entry.ready_since? + if rules.block_admission { Duration::ZERO } else { READY_AT_LEAST })
    }

    pub(super) fn time_run(&self, entry: &mut Entry) {
        let is_ready = self.pods(entry).is_some_and(|pods| pods.ready);
        entry.ready_since = is_ready.then(|| entry.ready_since.unwrap_or(self.now));
        for at in [entry.runs_out_at(), self.ready_by(entry), self.started_at(entry), self.idles_out_at(entry)] {
            entry.wake(at);
        }
    }

    /// Why it is to be deactivated, or has been.
    pub(super) fn deactivation(&self, entry: &Entry) -> Option<Exit> {
        let mend = "set the Workload's spec.active to true to queue it again";
        if entry.runs_out_at().is_some_and(|at| at <= self.now) {
            return Some(Exit::evict(Cause::TimeLimit, format!("it has run for its maximum execution time; {mend}")));
        }
        if self.idles_out_at(entry).is_some_and(|at| at <= self.now) {
            return Some(Exit::evict(
                Cause::Idle,
                format!("its GPUs have been idle for its queue's idleTimeout; {mend}"),
            ));
        }
        let (status, _) = entry.admission().filter(|_| self.ready_by(entry).is_some_and(|at| at <= self.now))?;
        let most = self.settings.pods_ready?.most_requeues.filter(|most| status.requeues >= *most)?;
        let message =
            format!("its pods were not ready in time, and it has been requeued for that {most} times; {mend}");
        Some(Exit::evict(Cause::RequeueLimit, message))
    }

    pub(super) fn readiness_exit(&self, entry: &Entry) -> Option<Exit> {
        self.ready_by(entry).filter(|at| *at <= self.now && self.deactivation(entry).is_none())?;
        let message = match entry.admission()?.0.readiness? {
            (Readiness::WaitForRecovery, _) => "its pods did not recover within waitForPodsReady.recoveryTimeout",
            _ => "its pods were not ready within waitForPodsReady.timeout",
        };
        let is_late = |part: &&Attempt| !part.has_ended() && part.report().is_some_and(|report| !report.pods.ready);
        let late = entry.parts_of(entry.admission()?.1).find(is_late).map(|part| &part.id.cluster);
        Some(Exit::evict(Cause::PodsReadyTimeout, message).barring(late, false))
    }

    pub(super) fn follow_run(&self, entry: &Entry) -> Option<Step> {
        if self.deactivation(entry).is_some() {
            return Some((WorkloadEdit::Deactivate, WorkloadIntent::Other(None)));
        }
        let ((stored, held), pods) = (entry.admission()?, self.pods(entry)?);
        let readiness = match (stored.readiness.map(|(readiness, _)| readiness), pods.ready) {
            _ if self.settings.pods_ready.is_none() => None,
            (None | Some(Readiness::WaitForStart), true) => {
                self.started_at(entry).filter(|at| *at <= self.now).map(|_| Readiness::Started)
            }
            (None, false) => Some(Readiness::WaitForStart),
            (Some(Readiness::Started | Readiness::Recovered), false) => Some(Readiness::WaitForRecovery),
            (Some(Readiness::WaitForRecovery), true) => Some(Readiness::Recovered),
            _ => None,
        };
        let more = held.pod_sets.iter().filter_map(|grant| {
            let pods = grant.count.min(*pods.reclaimable.get(&grant.name)?);
            (pods > *stored.reclaimable.get(&grant.name).unwrap_or(&0)).then(|| (grant.name.clone(), pods))
        });
        let more: Vec<_> = more.collect();
        (readiness.is_some() || !more.is_empty()).then(|| {
            let mut status = stored.clone();
            status.readiness = readiness.map(|readiness| (readiness, self.now)).or(stored.readiness);
            status.reclaimable.extend(more);
            set_status(status, None)
        })
    }
}
