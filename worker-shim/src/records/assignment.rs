//! An Assignment, read so that one with a bad spec can still be refused.

use fleetq_crds::fleet::{AssignmentSpec, AssignmentStatus, JobIdentity};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Meta;

#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub deleting: bool,
    pub spec: AssignmentSpec,
    /// Why the spec could not be decoded. `spec` then names the job and nothing else.
    pub flaw: Option<String>,
    pub status: AssignmentStatus,
}

#[derive(Debug, Deserialize)]
pub struct AssignmentView {
    metadata: Meta,
    spec: Box<RawValue>,
    #[serde(default)]
    status: AssignmentStatus,
}

#[derive(Default, Deserialize)]
struct JobOnly {
    job: JobIdentity,
}

impl From<AssignmentView> for Assignment {
    fn from(AssignmentView { metadata, spec, status }: AssignmentView) -> Self {
        // Tracking the path costs time, so only a failure pays for it.
        let decoded = serde_json::from_str(spec.get()).or_else(|_| serde_path_to_error::deserialize(&*spec));
        let (spec, flaw) = match decoded {
            Ok(spec) => (spec, None),
            Err(error) => {
                let JobOnly { job } = serde_json::from_str(spec.get()).unwrap_or_default();
                (AssignmentSpec { job, ..AssignmentSpec::default() }, Some(format!("spec.{error}")))
            }
        };
        Self {
            deleting: metadata.is_deleting(),
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            generation: metadata.generation,
            spec,
            flaw,
            status,
        }
    }
}
