//! Jobs and Workloads on the manager cluster.

use std::sync::Arc;
use std::time::Duration;

use super::{Amounts, Failover, Name, PodCounts, TopologyRequest, Version};
use crate::{NodeTerm, Outcome, Selector, Status, Time, Toleration};

/// Names a job within its namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobRef {
    pub api_version: Name,
    pub kind: Name,
    pub name: Name,
    pub uid: Name,
}

impl JobRef {
    pub(crate) fn kind_ref(&self) -> KindRef {
        KindRef { api_version: self.api_version.clone(), kind: self.kind.clone() }
    }
}

/// Names a kind of job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindRef {
    pub api_version: Name,
    pub kind: Name,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about an object that others write")]
pub struct JobRecord {
    pub id: JobRef,
    pub version: Version,
    pub created: Time,
    pub deleting: bool,
    pub suspended: bool,
    pub mark: Mark,
    /// Whether `managedBy` keeps the manager cluster's own controller from running it.
    pub dispatchable: bool,
    /// Whether its status shows pods that run or terminate.
    pub live_pods: bool,
    pub templates_mutable: bool,
    /// How it ended, in its controller's words.
    pub finish: Option<(Outcome, Name)>,
    pub outline: Outline,
    /// Why no Workload can be made from it as it stands.
    pub problem: Option<Name>,
    /// The clusters that it may go to, or why the selector cannot be read.
    pub clusters: Result<Selector, Name>,
    /// Over how many clusters it may be split: 1 unless it has one pod set, all of whose pods it needs.
    pub max_clusters: u32,
    /// A digest of the fields that can be edited on its copy while that runs.
    pub edits: u64,
    /// How often it says that it saves its state.
    pub checkpoint_interval: Option<Duration>,
    /// What it asks for in place of its queue's mode.
    pub failover: Option<Failover>,
    /// How long its own controller lets one run last.
    pub deadline: Option<Duration>,
    /// What its status shows. It counts only for a job that runs on the manager cluster.
    pub pods: PodsReport,
}

/// How far a job's pods have come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodsReport {
    /// Whether every pod that it needs is ready or has succeeded.
    pub ready: bool,
    /// The pods that it will not need again.
    pub reclaimable: PodCounts,
}

/// What the manager last did to a job, as the job's annotations show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mark {
    #[default]
    None,
    /// Unsuspended for this attempt. If the job is suspended all the same, its owner did that.
    Started(u64),
    /// Suspended, with its templates still to be restored.
    Stopping,
    /// Suspended by its owner, and wound down.
    Paused,
}

/// What must be the same in a job and its Workload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    pub local_queue: Name,
    /// The pod count of each pod set. A job that was started with fewer pods than it asked for shows those.
    pub counts: Vec<u32>,
    /// A digest of what can be edited in the pod templates, of the least pod counts and of the time limit.
    pub templates: u64,
    pub priority_class: Option<PriorityClass>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PriorityClass {
    Workload(Name),
    Pod(Name),
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about an object that others write")]
pub struct WorkloadRecord {
    pub uid: Name,
    pub version: Version,
    pub created: Time,
    pub deleting: bool,
    pub has_finalizer: bool,
    pub owner: Owner,
    pub outline: Outline,
    pub priority: i32,
    /// False under a PriorityClass with `preemptionPolicy: Never`, and while a preemption gate is closed.
    pub may_preempt: bool,
    /// How long it may run over all its admissions.
    pub time_limit: Option<Duration>,
    pub active: bool,
    /// The pod sets, or why their needs cannot be counted.
    pub pod_sets: Result<Arc<[PodSet]>, Name>,
    pub status: Status,
    /// The status was written by something that this version cannot follow. Its quota stays charged.
    pub unreadable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    None,
    /// `controlled` is false once the job was deleted with its dependents orphaned.
    Job {
        job: JobRef,
        controlled: bool,
    },
    /// Something that fleetq has no adapter for, by kind.
    Unsupported(Name),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSet {
    pub name: Name,
    pub count: u32,
    /// The fewest pods with which it may be admitted. At most one pod set of a workload has this.
    pub min_count: Option<u32>,
    /// For one pod, without zero amounts and without `pods`.
    pub requests: Amounts,
    /// What quota is charged for one pod, where the configuration makes that differ from what its node sets aside.
    pub charged: Option<Amounts>,
    pub node_selector: Selector,
    /// Alternatives, of which a node must match one if there are any.
    pub node_terms: Vec<NodeTerm>,
    pub tolerations: Vec<Toleration>,
    pub one_per_node: bool,
    pub topology: TopologyRequest,
    pub grace: Duration,
}

impl PodSet {
    /// What one pod needs of quota, besides `pods`.
    pub fn quota(&self) -> &Amounts {
        self.charged.as_ref().unwrap_or(&self.requests)
    }
}
