//! The kinds of `kueue.x-k8s.io/v1beta2`, and the labels and annotations that go with them.
//!
//! They have every field that Kueue gives them and no other, so fleetq also runs on CRDs that Kueue installed. A
//! scalar that the API server defaults is a plain value here, with the same default. The `unsupported` methods name
//! the fields that are set but that fleetq does not act on.

mod admission;
mod admission_check;
mod cluster_queue;
mod cohort;
mod domains;
mod flavor;
mod kind;
mod local_queue;
mod multikueue;
mod names;
mod preemption;
mod priority;
mod provisioning;
mod quota;
pub(crate) mod schema;
mod topology;
mod unsupported;
pub mod v1beta1;
mod workload;
mod workload_status;

pub use admission::*;
pub use admission_check::*;
pub use cluster_queue::*;
pub use cohort::*;
pub use domains::*;
pub use flavor::*;
pub(crate) use kind::definitions;
pub use local_queue::*;
pub use multikueue::*;
pub use names::*;
pub use preemption::*;
pub use priority::*;
pub use provisioning::*;
pub use quota::*;
pub use topology::*;
pub use workload::*;
pub use workload_status::*;
