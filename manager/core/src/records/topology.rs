//! How close together pods want to be, and where they were put.

use super::Name;

/// The level whose domains are single nodes.
pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopologyRecord {
    /// Node labels, the widest first.
    pub levels: Vec<Name>,
    pub deleting: bool,
}

/// Kueue's `topologyRequest`. Levels go by their node labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TopologyRequest {
    pub within: Within,
    /// Each run of this many ranks shares a domain of this level. The largest comes first.
    pub slices: Vec<(Name, u32)>,
    /// The two pod sets of a group share the domain of `within`. One of them has a single pod.
    pub group: Option<Name>,
    /// If its pods belong to several equal child jobs: how many those are. A split keeps each whole.
    pub children: Option<u32>,
}

/// The level of which one domain is to hold all the pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Within {
    #[default]
    Anywhere,
    Preferred(Name),
    Required(Name),
}

impl TopologyRequest {
    /// The number that a pod count must be a multiple of.
    pub(crate) fn step(&self) -> u32 {
        self.slices.first().map_or(1, |(_, size)| (*size).max(1))
    }

    /// The first level that it cannot do without.
    pub(crate) fn binding_level(&self) -> Option<&Name> {
        match &self.within {
            Within::Required(level) => Some(level),
            Within::Anywhere | Within::Preferred(_) => self.slices.first().map(|(level, _)| level),
        }
    }
}

/// Kueue's `topologyAssignment`, without its compression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopologyAssignment {
    /// The Topology's levels, or only the last if that is the hostname.
    pub levels: Vec<Name>,
    /// A value for each level, and a pod count above zero. There is at least one, and they are sorted by full path.
    pub domains: Vec<(Vec<Name>, u32)>,
}

/// Nodes of a flavor that are left out, since they lack a label of its Topology.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unlabelled {
    pub flavor: Name,
    /// The widest level that they lack.
    pub label: Name,
    pub nodes: usize,
    pub example: Name,
}
