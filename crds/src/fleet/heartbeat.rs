//! The shim's sign of life, and each manager's echo of it.

use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of the Heartbeat that the shim writes.
pub const SHIM_HEARTBEAT: &str = "shim";
/// The name of the Heartbeat that a manager writes when it takes over. The shim answers any change with a beat.
pub const ROLL_CALL: &str = "roll-call";

const LONGEST_BEAT_PERIOD: Duration = Duration::from_secs(2);
const BEATS_PER_TIMEOUT: u32 = 5;

/// The shim's sign of life, or a manager's echo of it. Internal to fleetq.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleetq.dev", version = "v1alpha1", kind = "Heartbeat")]
#[kube(doc = "The shim's sign of life, or a manager's echo of it. Internal to fleetq.")]
#[kube(printcolumn = r#"{"name":"Beat","type":"integer","jsonPath":".spec.beat"}"#)]
#[serde(rename_all = "camelCase")]
pub struct HeartbeatSpec {
    /// When the shim issued this beat, in Unix milliseconds on the worker's clock. The shim's own only grows.
    pub beat: i64,
    /// Assignments that were deleted before they were final, and of which no pod can run any more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended: Vec<String>,
    /// Fenced Assignments whose permission has lapsed, until their job or their status shows that. For the next shim.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lapsed: Vec<String>,
    /// The kinds of job that this worker runs, each as `apiVersion/kind`. A worker that names none is offered all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<String>,
    /// Whether the shim creates a job's namespace if that is missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub creates_namespaces: bool,
    /// Set where this is not the shim's Heartbeat, but a manager's word that it has read `beat`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub echo: Option<Echo>,
}

/// Who echoes. An echo counts only for Assignments with the same `manager` and `cluster`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Echo {
    /// The UID of the manager cluster's `kube-system` namespace.
    pub manager: String,
    /// This worker's name on that manager. Under another name it may be reached over another link.
    pub cluster: String,
    /// That manager's `workerLostTimeout`, which tells the shim how often to beat.
    pub timeout_seconds: i64,
}

impl Echo {
    /// The name of its Heartbeat. A cluster's name can be as long as any, so it is digested.
    pub fn name(&self) -> String {
        format!("echo-{}", sha1_smol::Sha1::from(format!("{}/{}", self.manager, self.cluster)).digest())
    }
}

/// How often beats and probes come under this `workerLostTimeout`.
pub fn beat_period(timeout: Duration) -> Duration {
    LONGEST_BEAT_PERIOD.min(timeout.max(Duration::from_secs(1)) / BEATS_PER_TIMEOUT)
}
