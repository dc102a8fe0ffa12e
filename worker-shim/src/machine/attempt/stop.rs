//! Why an attempt ends, how its pods are stopped, and when that may be reported.
//!
//! The pod cache may lag, and a job's controller may still be creating pods. Neither matters: a pod runs only after
//! the shim has removed its gate, so every pod that can run is one that the shim has seen.

use std::collections::BTreeMap;

use fleetq_crds::fleet::{AssignmentStatus, Desired, NO_ROOM, Phase};
use fleetq_crds::jobs::{Form, Outcome};
use serde_json::json;

use super::edits::overlay;
use super::job::{Purpose, Suspension};
use super::progress::trouble;
use super::report::Urgency;
use super::verdict::{ASSIGNMENT_DELETED, JOB_DELETED, JOB_MUTATED, JOB_SUSPENDED, REPEATED, STOP_REQUESTED, Verdict};
use super::{Attempt, Presence, Stage, plan};
use crate::machine::turn::Turn;
use crate::machine::{JobCall, Millis};
use crate::records::{FENCED_ANNOTATION, Job};

/// A pod that seems to outlive its finished job has most likely ended, and our view of it is behind.
const FINISHED_PODS_GRACE: Millis = 1_000;
/// The time that a job's controller gets to draw its conclusion from a pod, or to stop creating pods.
const CONTROLLER_GRACE: Millis = 2_000;
/// How long the pods of a Fenced job wait for its suspension, which a webhook can hold up for longer than the margin.
const SUSPENSION_PATIENCE: Millis = 2_000;

#[derive(Debug)]
pub(super) struct Ending {
    verdict: Verdict,
    /// The time of its first turn.
    since: Option<Millis>,
    /// Since when the job has made no more pods.
    quiet_since: Option<Millis>,
    /// No pod can run any more.
    pub(super) settled: bool,
}

impl Attempt {
    /// The first reason to end is the one that counts.
    pub(super) fn end(&mut self, verdict: Verdict) {
        if self.ending.is_none() {
            self.ending = Some(Ending { verdict, since: None, quiet_since: None, settled: false });
            self.pods.refusal = None;
        }
    }

    pub(super) fn reason_to_end(&self, lapse: Option<Verdict>) -> Option<Verdict> {
        let (key, job) = (&self.key, self.job.latest.as_deref());
        if let Some(phase) = self.report.stored.phase.filter(|phase| phase.is_final()) {
            return Some(Verdict::new(phase, "", ""));
        }
        // A failure that follows an earlier shim's fencing may be its doing.
        let outcome = self.outcome().filter(|outcome| outcome.phase == Phase::Succeeded || !self.fenced);
        if let Some(verdict) = outcome.or(lapse) {
            return Some(verdict);
        }
        if self.presence != Presence::Present {
            return Some(Verdict::stopped(ASSIGNMENT_DELETED, "the Assignment was deleted on the worker"));
        }
        if self.spec.desired == Desired::Stop {
            return Some(Verdict::stopped(STOP_REQUESTED, "the manager asked to stop it"));
        }
        if self.job.gone || job.is_some_and(|job| job.deleting) {
            return Some(Verdict::stopped(JOB_DELETED, format!("{key} was deleted on the worker")));
        }
        let Some(job) = job else { return self.doom.clone().filter(|_| self.job.uid.is_none()) };
        let unfit = (self.stage != Stage::Started).then(|| self.judge_new_job(job)).flatten();
        let suspended = || Verdict::stopped(JOB_SUSPENDED, format!("{key} was suspended on the worker"));
        unfit.or_else(|| job.suspended.then(suspended))
    }

    /// Looks at the job as admission left it.
    fn judge_new_job(&self, job: &Job) -> Option<Verdict> {
        if job.owner_uid.as_ref().is_some_and(|owner| *owner != self.uid) {
            return Some(self.repeated());
        }
        let change = match &job.needs {
            Err(problem) => problem.clone(),
            _ if !job.gates_its_pods => "it lacks fleetq's label or scheduling gate".to_owned(),
            _ if job.suspended && job.generation <= 1 => "it was suspended".to_owned(),
            Ok(needs) => needs.iter().find_map(|need| plan::excess(need, &self.spec.pod_sets))?,
        };
        let mend = "make the same change on the manager, or exempt jobs with the label fleetq.dev/assignment";
        Some(Verdict::refused(JOB_MUTATED, format!("admission here changed {}: {change}; {mend}", self.key)))
    }

    pub(super) fn repeated(&self) -> Verdict {
        Verdict::refused(REPEATED, format!("Assignment {} existed before; start a new attempt", self.name))
    }

    fn outcome(&self) -> Option<Verdict> {
        let finish = self.job.finish()?;
        if finish.outcome == Outcome::Succeeded {
            // A job's controller that is behind counts a pod which we stopped, and which exited with 0, as done.
            let is_suspended = self.job.latest.as_ref().is_some_and(|job| job.suspended);
            let is_unwanted = self.spec.desired == Desired::Stop || self.presence != Presence::Present;
            let was_stopped = is_suspended || is_unwanted || self.fenced;
            let is_genuine = !(was_stopped && self.pods.exited_on_request);
            return is_genuine.then(|| Verdict::new(Phase::Succeeded, &finish.reason, &finish.message));
        }
        let summary = crate::text::clip(&finish.message, 400);
        let parts = [summary.as_str()].into_iter().chain(self.pods.failures()).filter(|part| !part.is_empty());
        Some(Verdict::new(Phase::Failed, &finish.reason, parts.collect::<Vec<_>>().join("; ")))
    }

    /// Sees to it that the job makes no more pods, and says whether that is so, or is all that can be done.
    fn quieten(&mut self, turn: &mut Turn) -> bool {
        let (Some(uid), Some(kind), false) = (&self.job.uid, self.kind, self.job.gone) else {
            // A create that lands later than its reply makes only gated pods, and is stopped when the watch shows it.
            return !matches!(self.job.in_flight, Some(Purpose::Create));
        };
        let job = self.job.latest.as_deref();
        let is_quiet = match self.job.suspension {
            _ if job.is_some_and(|job| job.suspended || job.deleting || job.finish.is_some()) => true,
            Suspension::Made(generation) => job.is_none_or(|job| job.generation <= generation),
            Suspension::Unasked | Suspension::Failing => false,
        };
        let is_failing = matches!(self.job.suspension, Suspension::Failing);
        let given_up = is_failing && self.ending.as_ref().is_some_and(|ending| ending.settled);
        if !is_quiet && !given_up && kind.profile().form != Form::Suspendable {
            self.call_job(Purpose::Suspend, JobCall::Delete { uid: uid.clone() }, turn);
        } else if !is_quiet && !given_up {
            let mut patch = kind.suspend_patch(true);
            overlay(&mut patch, json!({"metadata": {"uid": uid}}));
            if self.fenced {
                overlay(&mut patch, json!({"metadata": {"annotations": {FENCED_ANNOTATION: self.name}}}));
            }
            self.call_job(Purpose::Suspend, JobCall::Patch(patch), turn);
        }
        // The reply may show that the job had succeeded.
        is_failing || is_quiet && !matches!(self.job.in_flight, Some(Purpose::Suspend))
    }

    pub(super) fn wind_down(&mut self, turn: &mut Turn) {
        let is_quiet = self.quieten(turn);
        let Some(ending) = &mut self.ending else { return };
        let since = *ending.since.get_or_insert(turn.now);
        // What a deleted Assignment has left behind has no spec.
        let cap = if self.generation < 0 { i64::MAX } else { plan::grace_cap(&self.spec) };
        if !is_quiet {
            if self.permission.is_some() && turn.reached(since + SUSPENSION_PATIENCE) {
                self.pods.delete(&self.name, false, false, cap, turn);
            }
            return;
        }
        let quiet_since = *ending.quiet_since.get_or_insert(turn.now);
        let finished = self.job.finish().is_some();
        // A job that cannot be suspended replaces each pod that is deleted. The new ones stay gated, and are let be.
        let gated_too = !matches!(self.job.suspension, Suspension::Failing);
        if self.pods.can_run(gated_too) {
            if !finished || turn.reached(quiet_since + FINISHED_PODS_GRACE) {
                self.pods.delete(&self.name, gated_too, finished, cap, turn);
            }
            return;
        }
        let open_job = self.job.latest.as_ref().filter(|_| !finished && !self.job.gone);
        let may_succeed = self.pods.last_success.filter(|_| open_job.is_some());
        let has_ungated_pods = open_job.is_some_and(|job| !job.gates_its_pods).then_some(quiet_since);
        let doubts = may_succeed.into_iter().chain(has_ungated_pods);
        let is_calm = doubts.max().is_none_or(|since| turn.reached(since + CONTROLLER_GRACE));
        ending.settled |= is_calm && (!self.spec.adopts || self.sweeps.have_found_no_pod(turn));
    }

    pub(super) fn report_ending(&mut self, turn: &mut Turn) {
        let Some(ending) = &self.ending else { return };
        if !self.report.is_open(if ending.settled { Urgency::Answer } else { Urgency::Progress }, turn) {
            return;
        }
        let status = if ending.settled {
            // Success counts whenever it came. A failure that came after the stop may be the stop's doing.
            let outcome = self.outcome().filter(|it| it.phase == Phase::Succeeded || it.phase == ending.verdict.phase);
            let Verdict { phase, reason, message } = outcome.unwrap_or_else(|| ending.verdict.clone());
            let job_status = self.job.latest.as_ref().and_then(|job| job.status.clone());
            AssignmentStatus {
                phase: Some(phase),
                reason: Some(reason).filter(|reason| !reason.is_empty()),
                message: Some(message).filter(|message| !message.is_empty()),
                job_uid: self.job.uid.clone(),
                job_status: job_status.or_else(|| self.report.stored.job_status.clone()),
                admitted_requests: if ending.verdict.reason == NO_ROOM {
                    self.unbooked_requests()
                } else {
                    BTreeMap::new()
                },
                pods_ready: self.job.pods_ready(),
                reclaimed: self.pods.reclaimed(),
                last_checkpoint: self.report.stored.last_checkpoint,
                ended_at: self.job.uid.as_ref().map(|_| turn.now),
                ..AssignmentStatus::default()
            }
        } else {
            let Some(refusal) = &self.pods.refusal else { return };
            let troubles = vec![trouble("StopRejected", "the shim cannot delete a pod", refusal)];
            AssignmentStatus { troubles, ..self.report.stored.clone() }
        };
        self.report.write(&self.name, status, turn);
    }
}
