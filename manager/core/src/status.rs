//! A workload's life cycle, as its status stores it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::{Amounts, Charge, Debits, Frozen, Name, NodeAdditions, Part, PodCounts, Time, TopologyAssignment, Usage};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub stage: Stage,
    pub checks: Vec<Check>,
    /// The highest attempt so far.
    pub last_attempt: u64,
    /// Attempts that have given up their quota, and may still run.
    pub earlier: Vec<EarlierAttempt>,
    /// Until fleetq has stored anything: the worker that MultiKueue admitted it on, or those that it had nominated.
    pub left_on: Vec<Name>,
    pub bars: Vec<Bar>,
    /// The latest eviction, until the next reservation.
    pub eviction: Option<Eviction>,
    pub requeue_at: Option<Time>,
    /// How often it went back in line because its pods were not ready.
    pub requeues: u32,
    pub preemptions: u32,
    /// When the current reservation was admitted.
    pub admitted_at: Option<Time>,
    /// How long it ran under earlier admissions. Whole seconds may be all that is stored.
    pub ran: Duration,
    /// `None` where pods are not waited for.
    pub readiness: Option<(Readiness, Time)>,
    /// The pods of the reservation whose quota has been given back.
    pub reclaimable: PodCounts,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// Holds nothing. The reason is missing until the workload has been tried.
    Waiting(Option<Why>),
    /// Holds no quota yet, and waits for others to stop. Nobody else gets what they free.
    Claiming(Arc<Claim>),
    /// Holds quota and nodes, and waits for its checks or for the shim.
    Reserved(Arc<Reservation>),
    Admitted(Arc<Reservation>),
    /// Holds quota until its pods have stopped.
    Evicting(Arc<Reservation>),
    /// Holds nothing. The reservation is the one that it was admitted under, if any.
    Finished(Finish, Option<Arc<Reservation>>),
}

impl Default for Stage {
    fn default() -> Self {
        Self::Waiting(None)
    }
}

impl Stage {
    /// The reservation for which quota is held.
    pub fn reservation(&self) -> Option<&Arc<Reservation>> {
        match self {
            Self::Reserved(held) | Self::Admitted(held) | Self::Evicting(held) => Some(held),
            Self::Waiting(_) | Self::Claiming(_) | Self::Finished(..) => None,
        }
    }
}

/// Why a workload waits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Why {
    pub kind: WaitKind,
    pub message: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitKind {
    /// It is in line.
    Pending,
    /// Something must be mended before it can be in line.
    Inadmissible,
    /// Its owner holds it back.
    OnHold,
}

/// The reasons of Kueue's `PodsReady` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    WaitForStart,
    Started,
    WaitForRecovery,
    Recovered,
}

/// The reservation that a workload gets once its victims have gone.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub reservation: Arc<Reservation>,
    /// At most [`MOST_VICTIMS`]. There are none where those who are stopping anyway free enough.
    pub victims: Vec<Victim>,
    /// Why it waits, for people.
    pub message: Name,
}

/// How many workloads one claim can evict, which is bounded by the size of a condition's message.
pub const MOST_VICTIMS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Victim {
    /// A digest of its key and attempt.
    pub tag: u64,
    pub ground: Ground,
}

/// The reasons of Kueue's `Preempted` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    InClusterQueue,
    InCohortReclamation,
    InCohortFairSharing,
    InCohortReclaimWhileBorrowing,
    /// Ours: a hero takes its place.
    QuotaLeased,
}

/// How a workload came by its reservation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    pub at: Time,
    /// The priority to which aging had lifted it.
    pub aged_to: Option<i32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub attempt: u64,
    /// `None` for a job that runs on the manager cluster.
    pub target: Option<Target>,
    pub pod_sets: Vec<Grant>,
    /// The sum of the grants.
    pub charge: Arc<Charge>,
    pub terms: Terms,
}

impl Reservation {
    pub fn new(cluster_queue: Name, attempt: u64, target: Option<Target>, pod_sets: Vec<Grant>, terms: Terms) -> Self {
        let mut usage = Usage::new();
        for (counted, amount) in pod_sets.iter().flat_map(|grant| &grant.usage) {
            *usage.entry(counted.clone()).or_default() += amount;
        }
        let charge = Arc::new(Charge { cluster_queue, usage, debits: Debits::new() });
        Self { attempt, target, pod_sets, charge, terms }
    }

    pub fn with_debits(mut self, debits: Debits) -> Self {
        Arc::make_mut(&mut self.charge).debits = debits;
        self
    }

    pub(crate) fn pods(&self) -> u32 {
        self.pod_sets.iter().fold(0, |sum, grant| sum.saturating_add(grant.count))
    }

    pub fn clusters(&self) -> &[Name] {
        self.target.as_ref().map_or(&[], |target| &target.clusters)
    }

    pub fn provisions(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.provisions)
    }

    pub(crate) fn is_split(&self) -> bool {
        self.clusters().len() > 1
    }

    /// `None` unless it is split.
    pub(crate) fn part_on(&self, cluster: &Name) -> Option<Part> {
        let Target { clusters, split, .. } = self.target.as_ref()?;
        let at = clusters.iter().position(|name| name == cluster)?;
        let sum = |counts: &[u32]| counts.iter().fold(0, |sum: u32, pods| sum.saturating_add(*pods));
        Some(Part {
            index: at.try_into().ok()?,
            parts: clusters.len().try_into().ok()?,
            pods: *split.get(at)?,
            rank_offset: sum(&split[..at]),
            world_size: sum(split),
        })
    }

    /// Its grants, with the pod counts that go to this cluster.
    pub(crate) fn grants_on(&self, cluster: &Name) -> Vec<Grant> {
        let pods = self.part_on(cluster).map(|part| part.pods);
        self.pod_sets.iter().map(|grant| Grant { count: pods.unwrap_or(grant.count), ..grant.clone() }).collect()
    }
}

/// The workers that a workload goes to, and the AdmissionCheck that stands for getting it there.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// One, or for a split gang one for each part, in rank order. None comes twice.
    pub clusters: Vec<Name>,
    /// The pods of each part. Empty unless the gang is split.
    pub split: Vec<u32>,
    pub check: Name,
    pub frozen: Frozen,
    /// Whether its nodes come from its one worker's autoscaler.
    pub provisions: bool,
}

impl Target {
    /// Its clusters, for people.
    pub fn place(&self) -> String {
        self.clusters.join(" and ")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct EarlierAttempt {
    pub cluster: Name,
    pub number: u64,
    pub frozen: Frozen,
    pub pods: u32,
}

/// The quota given to all the pods of one pod set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub name: Name,
    pub count: u32,
    pub usage: Usage,
    /// In a flavor with a Topology. A claim has none.
    pub topology: Option<Arc<TopologyAssignment>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub name: Name,
    pub state: CheckState,
    pub message: Name,
    pub since: Time,
    pub retries: u32,
    pub requeue_after: Option<Duration>,
    /// What it adds to the pod sets of these names. Only its controller writes that.
    pub additions: Vec<(Name, NodeAdditions)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    Ready,
    Retry,
    Rejected,
}

/// Keeps a workload off a cluster for a while. An expired bar remains, so that the next one lasts longer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bar {
    pub cluster: Name,
    pub until: Time,
    pub count: u32,
    /// It was about the moment and not about the job.
    pub passing: bool,
    pub message: Name,
    pub lessons: Lessons,
    pub setback: Option<Setback>,
}

/// Keeps a workload from asking a cluster's autoscaler again, though not from the room that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Setback {
    /// The requests that have failed since it was last admitted.
    pub failures: u32,
    pub until: Time,
}

/// What failed attempts have shown of a cluster, so that the next placement there is not the same one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lessons {
    /// Nodes on which its pods could not run.
    pub failed_nodes: Vec<Name>,
    /// By pod set: what a pod requests once the cluster's admission has added to it.
    pub requests: BTreeMap<Name, Amounts>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    pub cause: Cause,
    pub message: Name,
    pub at: Time,
    /// Whether the workload has been back in line since.
    pub requeued: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A check asked for a retry, or the attempt was lost on its worker.
    AdmissionCheck,
    CheckRejected,
    Deactivated,
    ClusterQueueStopped,
    LocalQueueStopped,
    NodeFailures,
    WorkerLost,
    WorkerDrained,
    /// Its shim stopped it, not having heard the manager for the timeout.
    Fenced,
    JobSuspended,
    JobEdited,
    Preempted(Ground),
    PodsReadyTimeout,
    /// It was deactivated because its pods were not ready in time once too often.
    RequeueLimit,
    /// It was deactivated because it had run for as long as it may.
    TimeLimit,
    /// It was deactivated because its GPUs had done nothing for its queue's `idleTimeout`.
    Idle,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finish {
    pub outcome: Outcome,
    pub message: Name,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    FailedToStart,
}
