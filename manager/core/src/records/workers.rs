//! Nodes and Assignments on workers.

use std::sync::Arc;
use std::time::Duration;

use super::{Amounts, Charge, Failover, JobRef, Key, Labels, Name, PodsReport, Provision};
use crate::{Lessons, Taint};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeRecord {
    pub name: Name,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// Ready and not cordoned.
    pub usable: bool,
    pub allocatable: Amounts,
    pub foreign_use: Amounts,
}

impl NodeRecord {
    pub(crate) fn has_labels(&self, wanted: &Labels) -> bool {
        wanted.iter().all(|(key, value)| self.labels.get(key) == Some(value))
    }
}

/// The nodes booked for each pod set of a workload.
pub type Placement = Arc<[PodSetPlacement]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodSetPlacement {
    pub name: Name,
    /// For one pod, besides its pod slot.
    pub requests: Amounts,
    /// Nodes and their pod counts, in rank order.
    pub nodes: Vec<(Name, u32)>,
}

pub(crate) fn node_names(placement: &Placement) -> impl Iterator<Item = &Name> {
    placement.iter().flat_map(|pod_set| &pod_set.nodes).map(|(name, _)| name)
}

/// Names one Assignment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttemptId {
    pub cluster: Name,
    pub job: JobRef,
    pub number: u64,
}

/// One cluster's share of a gang that is split. The parts have one attempt number, and consecutive ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// From 0.
    pub index: u32,
    pub parts: u32,
    pub rank_offset: u32,
    pub pods: u32,
    /// The pods of all parts.
    pub world_size: u32,
}

/// An Assignment that this manager wrote.
#[derive(Clone, Debug, PartialEq)]
pub struct AssignmentRecord {
    pub key: Key,
    pub id: AttemptId,
    pub part: Option<Part>,
    /// That of the whole workload, without debits.
    pub charge: Arc<Charge>,
    /// As its spec has it.
    pub planned: Placement,
    /// The same without the room that the shim has given back.
    pub placement: Placement,
    pub frozen: Frozen,
    pub report: AttemptReport,
}

/// The terms that an attempt keeps, whatever becomes of the policy, the configuration and the job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frozen {
    pub failover: Failover,
    /// `workerLostTimeout`
    pub timeout: Duration,
    /// No pod gets a longer grace period.
    pub grace: Duration,
}

/// The part of an Assignment that changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttemptReport {
    pub told: Told,
    pub progress: Progress,
    pub message: Name,
    /// A digest of the job's status on the worker, once it has one.
    pub job_status: Option<u64>,
    /// What keeps pods from running: a reason and a message each.
    pub troubles: Vec<(Name, Name)>,
    pub lessons: Lessons,
    pub pods: PodsReport,
    /// When the shim last saw the job save its state, on the worker's clock, as a beat gives it.
    pub last_checkpoint: Option<i64>,
    /// Since when none of its GPUs has done anything, on the same clock.
    pub idle_since: Option<i64>,
    /// Whether the job has saved since it was told to.
    pub saved: bool,
    /// For a part of a split gang: whether any of its pods is one that reports saves.
    pub saves: bool,
    /// Whether it was refused because the worker has no job for it to adopt.
    pub found_nothing: bool,
    /// If it has asked its worker's autoscaler for nodes.
    pub provision: Option<Box<Provision>>,
}

/// What an Assignment asks of the shim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Told {
    Hold,
    #[default]
    Run,
    Checkpoint,
    Stop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    /// The shim has not judged it yet.
    #[default]
    Pending,
    /// It has passed the shim's checks on hold, and has no job yet.
    Held,
    /// Its job exists.
    Accepted,
    /// `passing` refusals are about the moment and not about the job.
    Refused {
        passing: bool,
    },
    Succeeded,
    Failed,
    Stopped,
    /// Its shim stopped it, not having heard the manager for the timeout.
    Fenced,
}

impl Progress {
    /// Whether no pod of the attempt can run any more.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Held | Self::Accepted)
    }
}
