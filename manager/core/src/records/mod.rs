//! The small records that stand for Kubernetes objects inside the core.

mod autoscaling;
mod leases;
mod policy;
mod queues;
mod topology;
mod workers;
mod workloads;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use autoscaling::*;
pub use leases::*;
pub use policy::*;
pub use queues::*;
pub use topology::*;
pub use workers::*;
pub use workloads::*;

/// Text that is cheap to copy.
pub type Name = Arc<str>;
pub type Labels = BTreeMap<Name, Name>;
/// Amounts by resource: thousandths of a core for `cpu`, units for everything else. Never negative.
pub type Amounts = BTreeMap<Name, i64>;
/// Numbers of pods, by the name of their pod set, without zeros.
pub type PodCounts = BTreeMap<Name, u32>;
/// An object's resourceVersion. Of two readings of one object, the later has the larger.
pub type Version = u64;

/// The resource that stands for a node's pod slots.
pub(crate) const PODS: &str = "pods";

/// Accelerators are extended resources, whose names have a domain.
pub(crate) fn is_accelerator(resource: &str) -> bool {
    resource.contains('/')
}

/// What is shown and reported as GPUs.
pub fn is_gpu(resource: &str) -> bool {
    resource.ends_with("/gpu")
}

/// Names a Workload or a LocalQueue. A job goes by the key of its Workload, even before that exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// What quota is counted in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FlavorResource {
    pub flavor: Name,
    pub resource: Name,
}

/// Quota in use. Sums are wider than any amount, so they cannot wrap.
pub type Usage = BTreeMap<FlavorResource, i128>;

/// Quota held in one ClusterQueue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Charge {
    pub cluster_queue: Name,
    pub usage: Usage,
    /// A hero's: the part of `usage` that counts against donors instead, while its queue has an active lease.
    pub debits: Debits,
}
