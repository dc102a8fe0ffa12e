//! One try at running a workload on one worker.

use std::sync::Arc;
use std::time::Duration;

use super::provisioning::Petition;
use super::slot::Slot;
use crate::fleet::Census;
use crate::horizon::Tenure;
use crate::records::node_names;
use crate::{
    AttemptId, AttemptReport, Charge, Frozen, Lessons, Name, Part, Placement, Progress, Time, TopologyAssignment,
};

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, each kept by its own module")]
pub(crate) struct Attempt {
    pub(super) id: AttemptId,
    pub(super) part: Option<Part>,
    pub(super) charge: Arc<Charge>,
    /// The nodes that its Assignment has, or is to have.
    pub(super) planned: Placement,
    /// The same without the room that the shim has given back.
    pub(super) placement: Placement,
    /// Whether `planned` has been chosen again, and the Assignment does not show that yet.
    pub(super) replanned: bool,
    /// How often failed nodes have been replaced.
    pub(super) replacements: u32,
    /// Whether nodes have failed for which there are no others.
    pub(super) is_stranded: bool,
    /// By pod set: where `planned` is in its Topology, once that has been worked out.
    pub(super) topology: Option<Vec<Option<Arc<TopologyAssignment>>>>,
    pub(super) frozen: Frozen,
    /// The most pods that it is known to have had room for.
    pub(super) most_pods: u32,
    /// The most pods that its shim may have to stop at once: all Fenced attempts on a worker lapse together.
    pub(super) crowd: u32,
    pub(super) presence: Presence,
    /// How `placement` is booked on the worker's nodes, if it is.
    pub(super) booking: Option<Tenure>,
    pub(super) mandate: Mandate,
    /// When it was asked to save its state, for as long as a claim waits for it.
    pub(super) asked_to_save_at: Option<Time>,
    /// Whether `placement` was chosen under what the checks have added to the pods.
    pub(super) heeds_checks: bool,
    /// When a stop that is still unconfirmed frees the quota, though not the nodes.
    pub(super) stop_by: Option<Time>,
    /// Whether its worker is lost, which ends the wait for a stop however long the grace period.
    pub(super) is_lost: bool,
    /// Whether its worker is out of reach, lost or not.
    pub(super) is_cut_off: bool,
    pub(super) loss_told: bool,
    /// Whether its Workload has gone on without it, so that it never holds quota again.
    pub(super) is_abandoned: bool,
    /// Whether this manager stored its reservation.
    pub(super) is_ours: bool,
    /// Whether it is Fenced and seems unstarted, and an earlier manager may have told it to run.
    pub(super) is_exposed: bool,
    /// Since when a worker with a live shim has lacked its Assignment.
    pub(super) absent_since: Option<Time>,
    pub(super) is_waited_out: bool,
    /// What it adds to its worker's count.
    pub(super) census: Census,
    /// When the worker, if it has not accepted the attempt, is given up on.
    pub(super) answer_by: Option<Time>,
    pub(super) slot: Slot<Ask>,
    /// The last request that the worker's API server took. The watch may not show it yet.
    pub(super) granted: Option<Ask>,
    /// Whether the watch has shown a change since the last request was sent, which may be later than what that did.
    pub(super) is_overtaken: bool,
    /// Until when the watch is given to show an Assignment that has been created.
    pub(super) shown_by: Option<Time>,
    /// The beat of the first request to create it.
    pub(super) first_beat: Option<i64>,
    /// The digest of the job's edits that the Assignment is known to have.
    pub(super) edits: Option<u64>,
    /// The reasons of the troubles that have been announced.
    pub(super) troubles_told: Vec<Name>,
    /// Until it is told to run, if its nodes come from an autoscaler.
    pub(super) petition: Option<Box<Petition>>,
    /// Whether its worker's new nodes are kept for it.
    pub(super) keeps_arrivals: bool,
}

/// The most that an attempt's shim can have been told to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mandate {
    Unknown,
    /// It has no pods, and holds no quota by itself.
    Hold,
    Run,
}

/// What is known of an attempt's Assignment.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Presence {
    /// Its nodes are booked, and nothing has been sent.
    Planned,
    /// A create was sent, and the watch has not shown it.
    Sent,
    /// It could not be created.
    Rejected {
        passing: bool,
        message: Name,
    },
    /// A stored reservation names it, and its worker has not been listed.
    Unknown,
    Seen(AttemptReport),
    /// Its pods may outlive it, until the shim says that they have `ended`.
    Deleted {
        last: AttemptReport,
        ended: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ask {
    Create(Option<u64>),
    Start(u64),
    Refresh(u64),
    Replace(u32),
    Checkpoint,
    Resume,
    Stop,
    Delete,
}

/// How long after the grace period a stop may stay unconfirmed. Deleting pods takes longer the more there are.
pub(super) fn stop_margin(pods: u32) -> Duration {
    Duration::from_secs(15) + Duration::from_millis(20) * pods
}

impl Attempt {
    pub(crate) fn new(
        id: AttemptId,
        charge: Arc<Charge>,
        placement: Placement,
        frozen: Frozen,
        presence: Presence,
    ) -> Self {
        let (slot, troubles_told) = Default::default();
        Self {
            id,
            part: None,
            charge,
            planned: placement.clone(),
            placement,
            replanned: false,
            replacements: 0,
            is_stranded: false,
            topology: None,
            frozen,
            most_pods: 0,
            crowd: 0,
            booking: None,
            mandate: Mandate::Unknown,
            asked_to_save_at: None,
            heeds_checks: false,
            stop_by: None,
            is_lost: false,
            is_cut_off: false,
            loss_told: false,
            is_abandoned: false,
            is_ours: presence == Presence::Planned,
            is_exposed: false,
            absent_since: None,
            is_waited_out: false,
            census: Census::default(),
            answer_by: None,
            presence,
            slot,
            granted: None,
            is_overtaken: false,
            shown_by: None,
            first_beat: None,
            edits: None,
            troubles_told,
            petition: None,
            keeps_arrivals: false,
        }
    }

    pub(super) fn report(&self) -> Option<&AttemptReport> {
        match &self.presence {
            Presence::Seen(report) | Presence::Deleted { last: report, .. } => Some(report),
            Presence::Planned | Presence::Sent | Presence::Rejected { .. } | Presence::Unknown => None,
        }
    }

    /// Only so many failed nodes are remembered, so those that it still has come before those that were replaced.
    pub(super) fn lessons(&self) -> Lessons {
        let mut lessons = self.report().map(|report| report.lessons.clone()).unwrap_or_default();
        lessons.failed_nodes.sort_by_cached_key(|failed| node_names(&self.placement).all(|node| node != failed));
        lessons
    }

    pub(super) fn mark_deleted(&mut self, ended: bool) {
        let ended = ended || self.mandate == Mandate::Hold;
        self.presence = Presence::Deleted { last: self.report().cloned().unwrap_or_default(), ended };
    }

    pub(super) fn progress(&self) -> Progress {
        self.report().map_or(Progress::Pending, |report| report.progress)
    }

    /// Whether it is certain that it has never been told to run.
    pub(super) fn is_unstarted(&self) -> bool {
        self.presence == Presence::Planned || self.mandate == Mandate::Hold
    }

    /// Whether it is certain that none of its pods runs or will run.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.presence, Presence::Rejected { .. } | Presence::Deleted { ended: true, .. })
            || self.progress().is_final()
    }

    /// Whether it holds quota: it may have pods, and has not been given up on.
    pub(super) fn may_run(&self, now: Time) -> bool {
        let is_given_up = self.is_abandoned || self.stop_by.is_some_and(|at| self.is_lost || at <= now);
        !self.is_unstarted() && !self.has_ended() && !is_given_up
    }

    /// Whether it is still waited for, though its Workload has gone on without it.
    pub(super) fn is_stopping(&self, now: Time) -> bool {
        !self.is_lost && self.stop_by.is_some_and(|at| now < at)
    }

    /// What its end would free. One that has ended is booked no more, even while its Workload says otherwise.
    pub(super) fn nodes_to_gain(&self) -> Placement {
        if self.has_ended() { Placement::default() } else { self.placement.clone() }
    }

    pub(super) fn pods(&self) -> u32 {
        self.placement.iter().flat_map(|pod_set| &pod_set.nodes).fold(0, |sum, (_, pods)| sum.saturating_add(*pods))
    }
}
