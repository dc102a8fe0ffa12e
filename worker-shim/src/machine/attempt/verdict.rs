//! How an attempt ends, and the reasons that the shim gives.

use fleetq_crds::fleet::Phase;

use crate::text::clip;

const MAX_MESSAGE_BYTES: usize = 2048;

pub(super) const INVALID_ASSIGNMENT: &str = "InvalidAssignment";
pub(super) const REPEATED: &str = "Repeated";
pub(super) const NOT_ALLOWED: &str = "NotAllowed";
pub(super) const INVALID_MANIFEST: &str = "InvalidManifest";
pub(super) const EXCEEDS_PLACEMENT: &str = "ExceedsPlacement";
pub(super) const NAMESPACE_TERMINATING: &str = "NamespaceTerminating";
pub(super) const EXCEEDS_QUOTA: &str = "ExceedsResourceQuota";
pub(super) const NAME_TAKEN: &str = "NameTaken";
pub(super) const POD_REJECTED: &str = "PodRejected";
pub(super) const CHECK_FAILED: &str = "CheckFailed";
pub(super) const JOB_REJECTED: &str = "JobRejected";
pub(super) const CREATE_FAILED: &str = "CreateFailed";
pub(super) const JOB_MUTATED: &str = "JobMutated";

pub(super) const STOP_REQUESTED: &str = "StopRequested";
pub(super) const ASSIGNMENT_DELETED: &str = "AssignmentDeleted";
pub(super) const JOB_DELETED: &str = "JobDeleted";
pub(super) const JOB_SUSPENDED: &str = "JobSuspended";
pub(super) const PERMISSION_LAPSED: &str = "PermissionLapsed";

/// The final phase that an attempt will report, once none of its pods can run.
#[derive(Clone, Debug)]
pub(super) struct Verdict {
    pub(super) phase: Phase,
    pub(super) reason: String,
    pub(super) message: String,
}

impl Verdict {
    pub(super) fn new(phase: Phase, reason: &str, message: impl AsRef<str>) -> Self {
        Self { phase, reason: clip(reason, 128), message: clip(message.as_ref(), MAX_MESSAGE_BYTES) }
    }

    pub(super) fn refused(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(Phase::Refused, reason, message)
    }

    pub(super) fn stopped(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(Phase::Stopped, reason, message)
    }
}
