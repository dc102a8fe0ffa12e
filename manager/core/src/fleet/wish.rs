//! What a pod set needs of nodes, once its flavors are chosen.

use std::sync::Arc;

use crate::records::{HOSTNAME, PODS, is_accelerator};
use crate::text::nearest;
use crate::{Amounts, Labels, Lessons, Name, NodeAdditions, NodeRecord, NodeTerm, PodSet, Selector, Taint, some_of};
use crate::{Toleration, Within};

/// All that decides which nodes a pod may use, and how they are grouped.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Sieve {
    labels: Labels,
    selector: Selector,
    terms: Vec<NodeTerm>,
    tolerations: Vec<Toleration>,
    /// Those of the flavor's Topology, if it has one.
    pub(crate) levels: Vec<Name>,
}

/// Depths count from the whole cluster, which is 0, through the levels to the nodes.
#[derive(Clone, Debug)]
pub(crate) struct Wish<'a> {
    pub(crate) pod_set: &'a PodSet,
    /// Partial admission may make this less than the pod set's own.
    pub(crate) count: u32,
    pub(crate) sieve: Arc<Sieve>,
    /// The depth of the one domain that must hold the pods.
    pub(super) required: usize,
    /// The depth of the one that should. It is at least `required`.
    pub(super) preferred: usize,
    /// Depths and sizes, the largest first.
    pub(super) slices: Vec<(usize, u32)>,
}

/// The room for which a parked workload waits on one cluster.
#[derive(Clone, Debug)]
pub(crate) struct Want {
    pub(crate) cluster: Name,
    /// `None` stands for any node.
    pub(crate) sieve: Option<Arc<Sieve>>,
    /// Of one pod. A preemptor names nothing, since its victims may free the rest.
    pub(crate) requests: Amounts,
    /// For how many more pods there must be room before it can fit.
    pub(crate) short: u64,
}

/// Kubernetes taints a node for being cordoned or not ready, which does not last.
pub(super) fn is_passing(taint: &Taint) -> bool {
    taint.key.starts_with("node.kubernetes.io/")
}

impl Sieve {
    pub(crate) fn selects(&self, node: &NodeRecord) -> bool {
        node.has_labels(&self.labels)
            && self.selector.matches(&node.labels)
            && (self.terms.is_empty() || self.terms.iter().any(|term| term.matches(&node.name, &node.labels)))
    }

    pub(super) fn untolerated<'n>(&self, taints: impl IntoIterator<Item = &'n Taint>) -> Option<&'n Taint> {
        taints.into_iter().find(|taint| !self.tolerations.iter().any(|held| held.tolerates(taint)))
    }

    pub(super) fn lacking(&self, node: &NodeRecord) -> Option<&Name> {
        self.levels.iter().find(|level| !node.labels.contains_key(*level))
    }

    /// Whether the pod could use this node if it were ready.
    pub(super) fn passes(&self, node: &NodeRecord) -> bool {
        self.admits(node) && self.lacking(node).is_none()
    }

    /// The same, for a node that is known to have the levels' labels.
    pub(super) fn admits(&self, node: &NodeRecord) -> bool {
        let lasting = node.taints.iter().filter(|taint| !is_passing(taint));
        self.selects(node) && self.untolerated(lasting).is_none()
    }

    /// The depth of the narrowest domains that are more than a node.
    pub(super) fn rack_depth(&self) -> usize {
        self.levels.len() - usize::from(self.levels.last().is_some_and(|level| **level == *HOSTNAME))
    }
}

impl<'a> Wish<'a> {
    /// `topology` is that of its flavors, by name and with its levels.
    pub(crate) fn new(
        pod_set: &'a PodSet,
        count: u32,
        added: NodeAdditions,
        topology: Option<(&Name, &[Name])>,
    ) -> Result<Self, String> {
        let (request, levels) = (&pod_set.topology, topology.map_or(&[][..], |(_, levels)| levels));
        let depth = |level: &Name| match (levels.iter().position(|known| known == level), topology) {
            _ if count == 0 => Ok(0),
            (Some(at), _) => Ok(at + 1),
            (None, Some((name, _))) => {
                Err(format!("Topology {name} has no level {level}; name one of {}", nearest(level, levels)))
            }
            (None, None) => Err(format!(
                "it asks for one {level}, and its flavor has no topologyName; set that or drop the request"
            )),
        };
        let (required, preferred) = match &request.within {
            Within::Anywhere => (0, 0),
            Within::Preferred(level) => (0, depth(level)?),
            Within::Required(level) => depth(level).map(|depth| (depth, depth))?,
        };
        let mut slices: Vec<(usize, u32)> = Vec::new();
        for (level, size) in request.slices.iter().filter(|_| count > 0) {
            let (depth, (least_depth, whole)) =
                (depth(level)?, slices.last().map_or((preferred, count), |(above, size)| (above + 1, *size)));
            if depth < least_depth {
                return Err(format!(
                    "slices of {level} do not lie within what holds them; order the levels as {}",
                    some_of(levels)
                ));
            }
            if whole.checked_rem(*size) != Some(0) {
                return Err(format!("the slice size {size} does not divide {whole} pods; change one of them"));
            }
            slices.push((depth, *size));
        }
        let mut tolerations = added.tolerations;
        tolerations.extend(pod_set.tolerations.iter().cloned());
        let (selector, terms) = (pod_set.node_selector.clone(), pod_set.node_terms.clone());
        let sieve =
            Arc::new(Sieve { labels: added.node_labels, selector, terms, tolerations, levels: levels.to_vec() });
        Ok(Self { pod_set, count, sieve, required, preferred, slices })
    }

    /// For a part of a gang. The count is a whole number of slices.
    pub(crate) fn with_count(&self, count: u32) -> Self {
        Self { count, ..self.clone() }
    }

    /// The least number of pods that is both whole slices and whole child jobs.
    pub(super) fn part_step(&self) -> u32 {
        let (request, all) = (&self.pod_set.topology, self.pod_set.count);
        let child = request.children.and_then(|children| all.checked_div(children)).unwrap_or(1).max(1);
        let (mut divisor, mut rest) = (child, request.step());
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (child / divisor).saturating_mul(request.step())
    }

    /// Whether it has the other half of this one's group.
    pub(super) fn is_grouped_with(&self, other: &Self) -> bool {
        let group = &self.pod_set.topology.group;
        group.is_some() && *group == other.pod_set.topology.group && self.pod_set.name != other.pod_set.name
    }

    /// Says what is wrong with its group, if it has one.
    pub(crate) fn group_fault(&self, all: &[Self]) -> Option<String> {
        let name = self.pod_set.topology.group.as_ref()?;
        let others: Vec<&Self> = all.iter().filter(|other| self.is_grouped_with(other)).collect();
        let fault = match others.as_slice() {
            [other] if other.count == 0 || self.count == 0 => return None,
            [other] if other.count != 1 && self.count != 1 => "one of its pod sets must have a single pod",
            [other] if (other.required, other.preferred) != (self.required, self.preferred) => {
                "its pod sets must ask for the same level"
            }
            [other] if other.sieve.levels != self.sieve.levels => "its pod sets need flavors of the same Topology",
            [_] if !self.slices.is_empty() => "it cannot have slices",
            [_] => return None,
            _ => "it must have exactly two pod sets",
        };
        Some(format!("pod set group {name}: {fault}"))
    }

    /// A pod set that may be anywhere in a Topology takes what others have left, and breaks up nothing whole.
    pub(super) fn fills_gaps(&self) -> bool {
        self.preferred == 0 && !self.sieve.levels.is_empty()
    }

    pub(super) fn most_on_a_node(&self) -> u32 {
        if self.pod_set.one_per_node { 1 } else { u32::MAX }
    }

    /// What one pod is booked for, which is more than it asks where the cluster is known to add to that.
    pub(super) fn requests(&self, lessons: &Lessons) -> Amounts {
        let mut requests = self.pod_set.requests.clone();
        for (resource, amount) in lessons.requests.get(&self.pod_set.name).into_iter().flatten() {
            let booked = requests.entry(resource.clone()).or_default();
            *booked = *amount.max(booked);
        }
        requests
    }

    /// The resource to pack by: an accelerator if it asks for one.
    pub(super) fn key_resource(&self) -> &str {
        let requests = &self.pod_set.requests;
        requests.keys().find(|name| is_accelerator(name)).or_else(|| requests.keys().next()).map_or(PODS, |name| name)
    }

    pub(super) fn key_amount(&self) -> (bool, i64) {
        let resource = self.key_resource();
        (is_accelerator(resource), self.pod_set.requests.get(resource).copied().unwrap_or(1))
    }
}

/// The resource that a whole workload is packed by.
pub(crate) fn key_resource<'a>(wishes: &'a [Wish<'_>]) -> &'a str {
    wishes.iter().map(Wish::key_resource).max_by_key(|resource| is_accelerator(resource)).unwrap_or(PODS)
}
