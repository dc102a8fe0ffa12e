//! A job on the worker, of any kind.

use std::collections::BTreeMap;

use fleetq_crds::fleet::{ASSIGNMENT_LABEL, JobIdentity, PLACEMENT_GATE};
use fleetq_crds::jobs::{Finish, JobKind, JobPodSet};
use fleetq_crds::pod::{Defaults, PodNeeds};
use fleetq_crds::{Amounts, FieldError};
use serde::Deserialize;
use serde_json::Value;

use super::Meta;

/// On a worker's job: which of its editable fields came from the manager, and a digest of their values.
pub const APPLIED_ANNOTATION: &str = "fleetq.dev/applied";
/// On a worker's job: the Assignment for whose lapse a shim has suspended it.
pub const FENCED_ANNOTATION: &str = "fleetq.dev/fenced";

/// With the largest manifest, a status of this size still leaves its Assignment within etcd's limit.
const MAX_STATUS_BYTES: usize = 256 * 1024;

/// Names a job. Keys of one namespace sort together.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobKey {
    pub namespace: String,
    pub name: String,
    pub api_version: String,
    pub kind: String,
}

impl From<&JobIdentity> for JobKey {
    fn from(job: &JobIdentity) -> Self {
        let JobIdentity { namespace, name, api_version, kind, .. } = job.clone();
        Self { namespace, name, api_version, kind }
    }
}

impl std::fmt::Display for JobKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Job {
    pub key: JobKey,
    pub uid: String,
    pub generation: i64,
    /// The Assignment that its label names.
    pub assignment: Option<String>,
    pub owner_uid: Option<String>,
    pub deleting: bool,
    pub suspended: bool,
    pub finish: Option<Finish>,
    pub pods_ready: bool,
    /// By pod set: how many of its pods it will not need again.
    pub reclaimable: BTreeMap<String, u32>,
    /// As JSON text; `None` while it is empty.
    pub status: Option<String>,
    /// The value of [`APPLIED_ANNOTATION`].
    pub applied: Option<String>,
    /// The value of [`FENCED_ANNOTATION`].
    pub fenced: Option<String>,
    pub needs: Result<Vec<PodSetNeed>, String>,
    /// Whether all its pods will be born with its Assignment's label and the placement gate.
    pub gates_its_pods: bool,
}

/// What a pod set asks for as it is written, before any defaults of the namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodSetNeed {
    pub name: String,
    pub count: u32,
    pub requests: Amounts,
}

impl PodSetNeed {
    pub(crate) fn of(set: &JobPodSet) -> Result<Self, FieldError> {
        let requests = PodNeeds::from_template(&set.template)?.requests(&Defaults::default())?;
        Ok(Self { name: set.name.clone(), count: set.count, requests })
    }
}

impl Job {
    pub fn read(kind: &dyn JobKind, job: &Value) -> Self {
        let mut metadata = Meta::deserialize(&job["metadata"]).unwrap_or_default();
        let assignment = metadata.labels.remove(ASSIGNMENT_LABEL);
        // What depends on a context was checked before the job was created.
        let sets = if kind.profile().needs_context { Ok(Vec::new()) } else { kind.pod_sets(job) };
        let is_gated = |template: &Value| {
            let gates = template["spec"]["schedulingGates"].as_array();
            // A pod that is the job loses its gate when it is pinned.
            (kind.profile().form.is_pods()
                || gates.is_some_and(|gates| gates.iter().any(|gate| gate["name"] == PLACEMENT_GATE)))
                && assignment.as_ref().is_some_and(|name| template["metadata"]["labels"][ASSIGNMENT_LABEL] == *name)
        };
        let mut gates_its_pods = sets.as_ref().is_ok_and(|sets| sets.iter().all(|set| is_gated(&set.template)));
        if kind.runtime(job).is_some() {
            let mut patches = Vec::new();
            kind.edit_templates(&mut job.clone(), &mut |_, patch| patches.push(is_gated(patch)));
            gates_its_pods = !patches.is_empty() && !patches.contains(&false);
        }
        let has_status = job["status"].as_object().is_some_and(|status| !status.is_empty());
        let annotation = |key: &str| job["metadata"]["annotations"][key].as_str().map(str::to_owned);
        let resource = kind.resource();
        Self {
            gates_its_pods,
            needs: sets.and_then(|sets| sets.iter().map(PodSetNeed::of).collect()).map_err(|error| error.to_string()),
            assignment,
            owner_uid: metadata.controller().map(|owner| owner.uid.clone()),
            deleting: metadata.is_deleting(),
            suspended: kind.is_suspended(job),
            finish: kind.finish(job),
            pods_ready: kind.pods_ready(job),
            reclaimable: kind.reclaimable_pods(job),
            status: has_status
                .then(|| kind.reported_status(job).to_string())
                .filter(|text| text.len() <= MAX_STATUS_BYTES),
            applied: annotation(APPLIED_ANNOTATION),
            fenced: annotation(FENCED_ANNOTATION),
            uid: metadata.uid,
            generation: metadata.generation,
            key: JobKey {
                namespace: metadata.namespace,
                name: metadata.name,
                api_version: resource.api_version,
                kind: resource.kind,
            },
        }
    }
}
