//! A fleet on one machine: real Kubernetes control planes, simulated GPU nodes, and fleetq's real binaries.
//!
//! A [`Plan`] says what to start, and a [`Fleet`] is the running result. Each [`Cluster`] of it has its [`Objects`],
//! its [`Process`]es, a simulated [`Kubelet`] and, if it is a worker, the [`Link`] by which the manager reaches it.
//! A [`Tenant`] is one test's share of a fleet. What really ran is in the fleet's [`History`].

mod cluster;
mod fleet;
mod history;
mod host;
mod kubelet;
mod link;
mod objects;
pub mod operators;
pub mod programs;
mod tenant;
mod wait;

pub use cluster::{Cluster, Peer, Request, User};
pub use fleet::{Crds, DISPATCH_CHECK, FLEET_CONFIG, Fleet, Plan, SYSTEM_NAMESPACE};
pub use history::{History, Run, peak_gpus};
pub use host::{Footprint, Port, Process};
pub use kubelet::{
    EXIT_CODE, EXIT_REASON, Kubelet, READY, RUN_SECONDS, SAVE_EVERY_SECONDS, SAVE_ON_REQUEST_SECONDS, STOP_SECONDS,
    WAITING_REASON,
};
pub use link::{Direction, Link};
pub use objects::{
    BLOCK_LABEL, CORES_PER_NODE, GIB_PER_NODE, GPU, GPUS_PER_NODE, HOST_LABEL, Job, Lease, Objects, POOL, POOL_LABEL,
    Queue, RACK_LABEL, REGION_LABEL, condition, flavor, flavor_with_topology, is_true, kueue_object, parse_yaml,
};
pub use tenant::Tenant;
pub use wait::{PATIENCE, consistently, eventually, eventually_within};

/// Locks a mutex even after a panic. A failed test must not take down the others that share its fleet.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
