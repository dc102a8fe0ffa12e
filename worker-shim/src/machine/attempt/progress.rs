//! An attempt that has not ended: carrying edits to its job, and reporting how it fares.

use fleetq_crds::fleet::{AssignmentStatus, Desired, Phase, Trouble};
use fleetq_crds::jobs::JobKind;

use super::checkpoints::Request;
use super::job::Purpose;
use super::report::Urgency;
use super::{Attempt, Stage};
use crate::machine::heartbeat::Heartbeat;
use crate::machine::turn::Turn;
use crate::machine::{Action, CallError, JobCall, Millis};
use crate::text::clip;

const WAIT_IS_TROUBLE_AFTER: Millis = 5_000;
const FIRST_EVENT_READ_AFTER: Millis = 5_000;
const EVENT_READ_GAP: Millis = 30_000;

/// A job's controller tells only in Events that it cannot create pods. They are read while pods are missing.
#[derive(Debug, Default)]
pub(super) struct MissingPods {
    next_read: Option<Millis>,
    reading: bool,
    cause: Option<String>,
}

pub(super) fn trouble(reason: &str, subject: &str, detail: &str) -> Trouble {
    Trouble { reason: reason.to_owned(), message: format!("{subject}: {}", clip(detail, 600)) }
}

impl Attempt {
    pub(super) fn run(&mut self, heartbeat: &Heartbeat, turn: &mut Turn) {
        if self.spec.adopts {
            return self.follow_request(heartbeat, turn);
        }
        let Some(job) = &self.job.latest else { return };
        let job_uid = job.uid.clone();
        self.booking_changed |= self.pods.reclaim(&job.reclaimable, &self.failing_nodes);
        if self.spec.desired != Desired::Hold {
            let finalizer = self.kind.and_then(JobKind::tracking_finalizer);
            self.pods.dismiss(&self.name, &self.replaced_nodes, finalizer, turn);
            self.pods.pin(&self.name, &self.failing_nodes, turn);
        }
        self.follow_request(heartbeat, turn);
        if let Some(edits) = &self.edits
            && self.job.applied.as_ref() != Some(&edits.annotation)
            && self.refused_edit().is_none()
            && self.job.may_call(turn)
        {
            let patch = edits.patch_from(self.job.applied.as_deref(), &job_uid);
            self.call_job(Purpose::Edit(edits.annotation.clone()), JobCall::Patch(patch), turn);
        }

        let lacks_pods = self.demands.iter().any(|demand| self.unborn(demand) > 0) || !self.pods.can_run(true);
        let missing = &mut self.missing_pods;
        if !lacks_pods {
            (missing.next_read, missing.cause) = (None, None);
        } else if !missing.reading && turn.reached(*missing.next_read.get_or_insert(turn.now + FIRST_EVENT_READ_AFTER))
        {
            (missing.reading, missing.next_read) = (true, Some(turn.now + EVENT_READ_GAP));
            let (attempt, namespace) = (self.name.clone(), self.key.namespace.clone());
            turn.act(Action::ReadCreateFailure { attempt, namespace, job_uid });
        }
    }

    pub(in crate::machine) fn create_failure_read(&mut self, result: Result<Option<String>, CallError>) {
        self.missing_pods.reading = false;
        if let Ok(cause) = result {
            self.missing_pods.cause = cause;
        }
    }

    fn refused_edit(&self) -> Option<&str> {
        let (refused, why) = self.job.refused_edit.as_ref()?;
        (self.edits.as_ref()?.annotation == *refused).then_some(why)
    }

    pub(super) fn report_progress(&mut self, heartbeat: &Heartbeat, turn: &mut Turn) {
        let is_unread = self.job.uid.is_some() && self.job.latest.is_none();
        if is_unread || !self.report.is_open(self.urgency(heartbeat), turn) {
            return;
        }
        let stored = &self.report.stored;
        let status = match self.stage {
            Stage::Held => AssignmentStatus {
                phase: Some(Phase::Accepted),
                provisioned: self.provisioned(),
                ..AssignmentStatus::default()
            },
            Stage::Booked if self.shows_hold() => AssignmentStatus::default(),
            Stage::Started => {
                let running = self.pods.have_run || stored.phase == Some(Phase::Running);
                AssignmentStatus {
                    phase: Some(if running { Phase::Running } else { Phase::Accepted }),
                    job_uid: self.job.uid.clone(),
                    job_status: self.job.latest.as_ref().and_then(|job| job.status.clone()),
                    pod_sets: self.adopted_places(),
                    troubles: self.troubles(turn),
                    failed_nodes: self.failed_nodes(turn),
                    pods_ready: self.job.pods_ready(),
                    reclaimed: self.pods.reclaimed(),
                    last_checkpoint: self.last_checkpoint(heartbeat),
                    saved: self.request == Request::Answered,
                    saves: self.is_saving_part(),
                    gpus: self.gpus,
                    ..AssignmentStatus::default()
                }
            }
            Stage::Checking | Stage::Booked => {
                let blocked = self.inquiry.blocked.as_ref();
                let Some((_, earlier)) = blocked.filter(|(since, _)| turn.reached(since + WAIT_IS_TROUBLE_AFTER))
                else {
                    return;
                };
                let detail = "the job starts when that attempt's job and pods are gone";
                let waiting = trouble("WaitingForEarlierAttempt", &format!("Assignment {earlier}"), detail);
                AssignmentStatus { troubles: vec![waiting], ..stored.clone() }
            }
        };
        self.report.write(&self.name, status, turn);
    }

    fn urgency(&self, heartbeat: &Heartbeat) -> Urgency {
        let stored = &self.report.stored;
        let is_awaited = match self.stage {
            Stage::Checking => false,
            Stage::Held | Stage::Booked => true,
            Stage::Started => stored.job_uid != self.job.uid || stored.saved != (self.request == Request::Answered),
        };
        if is_awaited {
            Urgency::Answer
        } else if stored.last_checkpoint != self.last_checkpoint(heartbeat) || stored.saves != self.is_saving_part() {
            Urgency::Save
        } else {
            Urgency::Progress
        }
    }

    fn troubles(&self, turn: &mut Turn) -> Vec<Trouble> {
        let mut troubles = self.pods.troubles(turn);
        let refused_pin = self.pods.refusal.as_deref().filter(|_| self.pods.can_run(true));
        let refused_request = self.pods.refused_request.as_deref().filter(|_| matches!(self.request, Request::Open(_)));
        for (reason, subject, detail) in [
            ("FailedCreate", "the job's controller cannot create pods", self.missing_pods.cause.as_deref()),
            ("PinRejected", "the shim cannot pin a pod to its node", refused_pin),
            ("CheckpointRejected", "the shim cannot ask a pod to save", refused_request),
            ("EditRejected", "an edit to the job does not reach its copy", self.refused_edit()),
        ] {
            troubles.extend(detail.map(|detail| trouble(reason, subject, detail)));
        }
        troubles
    }
}
