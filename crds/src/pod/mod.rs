//! What a pod needs, and the edits that fleetq makes to pod templates.
//!
//! Templates stay raw JSON, so fields of any Kubernetes version survive. Errors name fields from the template's root.

mod edits;
mod needs;
mod references;
mod requests;

pub use edits::{Additions, has_admission_gate, restore, set_admission_gate, set_variable, stand_in_for_volumes};
pub(crate) use edits::{GENERATED_LABELS, collapse_variables, each_container};
pub use needs::PodNeeds;
pub use references::{References, references};
pub use requests::{Charging, Defaults, Transformation};

/// The fields of a pod spec that list containers.
const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];
