//! The API `view.fleetq.dev`, for its server and for `kubectl fleetq`. The core has the types of most answers.

use serde::{Deserialize, Serialize};

pub const GROUP: &str = "view.fleetq.dev";
pub const VERSION: &str = "v1alpha1";
pub const CLUSTERS: &str = "clusterviews";
pub const QUEUES: &str = "queueviews";
pub const FINDINGS: &str = "findings";
/// This and the next have the namespaces and names of Workloads.
pub const EXPLANATIONS: &str = "explanations";
pub const LOGS: &str = "workloadlogs";

#[derive(Debug, Serialize, Deserialize)]
pub struct List<T> {
    pub items: Vec<T>,
}

/// The query of a request for a log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogQuery {
    /// The first in rank order if absent.
    pub pod: Option<String>,
    /// The pod's default if absent.
    pub container: Option<String>,
    /// The time of the last line that the caller has.
    pub after: Option<String>,
    /// Without `after`: only so many of the last lines.
    pub tail: Option<u32>,
    /// Whether to wait a few seconds for new lines.
    pub follow: bool,
}

/// A stretch of one container's log.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LogPage {
    pub cluster: String,
    pub pod: String,
    /// How many pods the attempt has.
    pub pods: usize,
    /// Each with its time, and without its line break.
    pub lines: Vec<(String, String)>,
    /// Whether the log may go on after these.
    pub has_more: bool,
}

/// The reason of the `Status` that says that a job has no pod with a log, and may yet get one.
pub const NOT_STARTED: &str = "TooEarly";
