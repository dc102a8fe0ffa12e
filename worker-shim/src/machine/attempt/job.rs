//! An attempt's job: what is known of it, and the one call about it that may be under way.

use std::sync::Arc;

use fleetq_crds::jobs::Finish;

use super::verdict::{CREATE_FAILED, JOB_REJECTED, NAME_TAKEN, Verdict};
use super::{Attempt, Stage};
use crate::machine::turn::{Retry, Turn};
use crate::machine::{Action, CallError, Fault, JobCall, Millis};
use crate::records::Job;

/// A job that the watch has not shown may have come and gone while the watch was down, so it is read this often.
const UNWATCHED_READ_GAP: Millis = 5_000;

#[derive(Debug)]
pub(super) enum Purpose {
    Create,
    Read,
    /// With the annotation that the edit leaves.
    Edit(String),
    Suspend,
    ClearName,
}

/// What is known of the job's name before the job exists.
#[derive(Debug, Default, PartialEq)]
pub(super) enum Name {
    #[default]
    Unread,
    Free,
    /// A create found it taken.
    Contested,
    /// A create ended in this error, and may have landed. It is never sent again: the job could have run and gone.
    Doubtful(String),
}

#[derive(Debug, Default)]
pub(super) enum Suspension {
    #[default]
    Unasked,
    /// A view of the job that is older than this generation does not show it yet.
    Made(i64),
    /// It is still tried, but the pods do not wait for it.
    Failing,
}

#[derive(Debug, Default)]
pub(super) struct JobTrack {
    pub(super) uid: Option<String>,
    pub(super) latest: Option<Arc<Job>>,
    pub(super) gone: bool,
    pub(super) name: Name,
    pub(super) in_flight: Option<Purpose>,
    pub(super) suspension: Suspension,
    /// The annotation of the last edit, which the watch may not show yet.
    pub(super) applied: Option<String>,
    /// The annotation of an edit that was refused, and why it was.
    pub(super) refused_edit: Option<(String, String)>,
    watched: bool,
    next_read: Millis,
    retry: Retry,
}

impl JobTrack {
    pub(super) fn finish(&self) -> Option<&Finish> {
        self.latest.as_ref()?.finish.as_ref()
    }

    pub(super) fn pods_ready(&self) -> bool {
        self.latest.as_ref().is_some_and(|job| job.pods_ready)
    }

    pub(super) fn may_call(&self, turn: &mut Turn) -> bool {
        self.in_flight.is_none() && turn.reached(self.retry.at)
    }

    fn keep(&mut self, job: Arc<Job>) {
        if self.latest.is_none() {
            (self.uid, self.applied) = (Some(job.uid.clone()), job.applied.clone());
        }
        // An outcome is permanent, so a view without it is an older one.
        if job.finish.is_some() || self.finish().is_none() {
            self.latest = Some(job);
        }
    }
}

impl Attempt {
    fn is_own(&self, job: &Job) -> bool {
        match &self.job.uid {
            Some(uid) => *uid == job.uid,
            None => job.assignment.as_ref() == Some(&self.name) || job.owner_uid.as_ref() == Some(&self.uid),
        }
    }

    pub(in crate::machine) fn see_job(&mut self, job: &Arc<Job>) {
        if self.is_own(job) {
            self.job.watched = true;
            self.job.keep(job.clone());
        }
    }

    pub(in crate::machine) fn lose_job(&mut self, uid: &str) {
        self.job.gone |= self.job.uid.as_deref() == Some(uid);
    }

    pub(super) fn call_job(&mut self, purpose: Purpose, call: JobCall, turn: &mut Turn) {
        if self.job.may_call(turn) {
            self.job.in_flight = Some(purpose);
            turn.act(Action::Job { attempt: self.name.clone(), key: self.key.clone(), call });
        }
    }

    pub(super) fn read_unwatched_job(&mut self, turn: &mut Turn) {
        if self.job.uid.is_some() && !self.job.watched && !self.job.gone && turn.reached(self.job.next_read) {
            self.call_job(Purpose::Read, JobCall::Read, turn);
        }
    }

    pub(in crate::machine) fn job_replied(&mut self, result: Result<Option<Box<Job>>, CallError>, now: Millis) {
        let Some(purpose) = self.job.in_flight.take() else { return };
        match result {
            Ok(job) => self.job_call_succeeded(purpose, job.map(Arc::from).as_ref(), now),
            Err(error) => {
                self.job.retry.fail(now);
                self.job_call_failed(purpose, error);
            }
        }
    }

    fn job_call_succeeded(&mut self, purpose: Purpose, job: Option<&Arc<Job>>, now: Millis) {
        let is_own = |job: &Arc<Job>| self.is_own(job) || matches!(purpose, Purpose::Create) && self.job.uid.is_none();
        match (job.cloned().filter(is_own), purpose) {
            (Some(job), purpose) => {
                (self.job.retry, self.job.next_read) = (Retry::default(), now + UNWATCHED_READ_GAP);
                let generation = job.generation;
                if !self.job.watched || job.finish.is_some() {
                    self.job.keep(job);
                }
                match purpose {
                    Purpose::Edit(applied) => self.job.applied = Some(applied),
                    Purpose::Suspend => self.job.suspension = Suspension::Made(generation),
                    _ => {}
                }
            }
            (None, Purpose::Read) if self.job.uid.is_none() => self.name_read(job.map(Arc::as_ref), now),
            // If the watch has shown the job since the read was sent, the read is the older of the two.
            (None, Purpose::Read) => self.job.gone |= !self.job.watched,
            // A kind without `suspend` has been deleted.
            (None, Purpose::Suspend) if job.is_none() => self.job.suspension = Suspension::Made(i64::MAX),
            (None, _) => self.job.retry.fail(now),
        }
    }

    fn name_read(&mut self, holder: Option<&Job>, now: Millis) {
        let key = &self.key;
        match (&self.job.name, holder) {
            (Name::Doubtful(error), _) => {
                let mend = "check this cluster's API server and webhooks";
                let message = format!("creating {key} failed, and is not repeated: {error}; {mend}");
                self.end(Verdict::refused(CREATE_FAILED, message));
            }
            (_, None) => self.job.name = Name::Free,
            // An earlier attempt's job, which the watch is about to show, or one that is about to go.
            (_, Some(job)) if job.assignment.is_some() || job.deleting => self.job.retry.fail(now),
            (_, Some(_)) => {
                let message = format!("{key} exists here and is not fleetq's; delete it, or rename the job");
                self.end(Verdict::refused(NAME_TAKEN, message));
            }
        }
    }

    fn job_call_failed(&mut self, purpose: Purpose, CallError { fault, message }: CallError) {
        match (purpose, fault) {
            (_, Fault::Deferred) => {}
            (Purpose::Create, _) if self.job.uid.is_some() => {}
            (Purpose::Create, Fault::Unknown) => self.job.name = Name::Doubtful(message),
            (Purpose::Create, Fault::AlreadyExists) => (self.job.name, self.stage) = (Name::Contested, Stage::Checking),
            // ResourceQuota's admission loses races with itself, and says so with a conflict.
            (Purpose::Create, Fault::Conflict) => {}
            (Purpose::Create, _) => {
                self.end(Verdict::refused(JOB_REJECTED, format!("the API server refused {}: {message}", self.key)));
            }
            (Purpose::Read, _) if fault.is_refusal() && self.job.uid.is_none() => {
                self.end(super::start::check_failed(&self.key.to_string(), &message));
            }
            (Purpose::Edit(_) | Purpose::Suspend, Fault::NotFound) => self.job.gone = true,
            (Purpose::Edit(applied), _) if fault.is_refusal() => self.job.refused_edit = Some((applied, message)),
            // A webhook that is down fails every try, and must not keep the pods running.
            (Purpose::Suspend, _) if fault.is_refusal() || self.job.retry.failures >= 5 => {
                self.job.suspension = Suspension::Failing;
            }
            _ => {}
        }
    }
}
