//! QuotaLeases, and the quota that heroes hold under them.

use std::collections::BTreeMap;
use std::fmt;

use super::{FlavorResource, Name, Usage, Weight};
use crate::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LeaseRecord {
    pub cluster_queue: Name,
    pub cohort: Name,
    pub reason: Name,
    pub created: Time,
    pub not_before: Time,
    pub not_after: Time,
    /// The most that its heroes together may take.
    pub limits: BTreeMap<FlavorResource, i64>,
    /// By ClusterQueue. Others weigh 1, and 0 exempts.
    pub weights: BTreeMap<Name, Weight>,
    /// Why the object is invalid, if it got past validation.
    pub problem: Option<Name>,
}

/// An owner of nominal quota.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Donor {
    Queue(Name),
    Cohort(Name),
}

impl Donor {
    pub fn name(&self) -> &Name {
        let (Self::Queue(name) | Self::Cohort(name)) = self;
        name
    }
}

impl fmt::Display for Donor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => write!(f, "ClusterQueue {name}"),
            Self::Cohort(name) => write!(f, "Cohort {name}"),
        }
    }
}

/// What is taken from whom. No amount is zero, and no usage is empty.
pub type Debits = BTreeMap<Donor, Usage>;
