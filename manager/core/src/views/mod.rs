//! What people ask about the fleet, worked out on request. Nothing here changes the core.
//!
//! The types are the JSON of the API `view.fleetq.dev`, so fields may only be added.

mod clusters;
mod findings;
mod queues;

pub use clusters::{ClusterView, FlavorRoom, Gang, NodeView};
pub use findings::Finding;
pub use queues::{LocalQueueView, Pending, QueueKind, QueueView, QuotaView};
use serde::{Deserialize, Serialize};

use crate::Name;

/// Why a workload waits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Explanation {
    pub cluster_queue: Option<Name>,
    /// In its ClusterQueue's line, of which the head is 1.
    pub position: Option<usize>,
    pub line_length: usize,
    /// What holds for every cluster comes first.
    pub blockers: Vec<Blocker>,
    /// The clusters that have room for it now.
    pub open_clusters: Vec<Name>,
}

/// One thing in a workload's way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Blocker {
    /// `None` if it keeps the workload from all of them.
    pub cluster: Option<Name>,
    pub flavor: Option<Name>,
    pub cause: String,
    pub mend: String,
    /// Whether waiting will not help.
    pub is_lasting: bool,
}

impl Blocker {
    pub(crate) fn passing(cause: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { cause: cause.into(), mend: mend.into(), ..Self::default() }
    }

    pub(crate) fn lasting(cause: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { is_lasting: true, ..Self::passing(cause, mend) }
    }

    /// From a message that ends in its mend, as fleetq's do. `fallback` is for one that has none.
    pub(crate) fn told(message: &str, fallback: &str, is_lasting: bool) -> Self {
        let (cause, mend) = cause_and_mend(message, fallback);
        Self { is_lasting, ..Self::passing(cause, mend) }
    }
}

fn cause_and_mend<'a>(message: &'a str, fallback: &'a str) -> (&'a str, &'a str) {
    message.rsplit_once("; ").unwrap_or((message, fallback))
}
