//! Small records, and how each is read from its Kubernetes object. The rest of the object is dropped at once.

mod assignment;
mod footprint;
mod job;
mod node;
mod pod;
mod pod_status;
mod provisioning;
mod quota;

pub use assignment::{Assignment, AssignmentView};
pub use footprint::Footprint;
pub use job::{APPLIED_ANNOTATION, FENCED_ANNOTATION, Job, JobKey, PodSetNeed};
pub use node::{Node, NodeView, Slice, SliceView};
pub use pod::{Gate, Member, Pod, PodView};
pub use pod_status::PodPhase;
pub use provisioning::{REQUEST_API_VERSION, REQUEST_KIND, RequestStatus};
pub use quota::Quota;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// The parts of an object's metadata that the shim reads.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub labels: BTreeMap<String, String>,
    annotations: Annotations,
    deletion_timestamp: Option<IgnoredAny>,
    deletion_grace_period_seconds: Option<i64>,
    owner_references: Vec<Owner>,
}

/// Only these are kept, since every pod of the cluster is read.
#[derive(Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "fleetq.dev/last-checkpoint")]
    last_checkpoint: Option<String>,
    #[serde(rename = "fleetq.dev/checkpoint-requested")]
    checkpoint_requested: Option<String>,
}

impl Meta {
    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

/// An object of which only the metadata matters.
#[derive(Debug, Deserialize)]
pub struct MetaView {
    pub metadata: Meta,
}

/// The object that controls another.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
    controller: bool,
}
