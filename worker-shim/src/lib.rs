//! The shim: fleetq's agent on a worker cluster. It reports the cluster's nodes and carries out Assignments.
//!
//! ```text
//! API server ─watch─▶ records ─▶ machine ─▶ actions ─▶ API server
//!                                   ▲──────── replies ─────┘
//! ```
//!
//! - [`records`]: the little that the shim keeps of each Kubernetes object.
//! - [`machine`]: every decision. It is synchronous, does no I/O and reads no clock, so a simulation can drive it.
//! - [`driver`]: watches, API calls, the clock and leader election.

pub mod driver;
pub mod machine;
pub mod records;
mod text;
