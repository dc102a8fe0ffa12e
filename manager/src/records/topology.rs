//! Topologies, what pod sets ask of them, and where pods were put.

use std::sync::Arc;

use fleetq_core::{Name, TopologyAssignment, TopologyRecord, TopologyRequest, Within};
use fleetq_crds::kueue::{self, PodSetTopologyRequest};

use super::matching::names;

pub(crate) fn record(topology: &kueue::Topology) -> TopologyRecord {
    TopologyRecord {
        levels: names(topology.spec.levels.iter().map(|level| &level.node_label)),
        deleting: topology.metadata.deletion_timestamp.is_some(),
    }
}

pub(crate) fn request(request: &PodSetTopologyRequest) -> TopologyRequest {
    let within = match (&request.required, &request.preferred) {
        (Some(level), _) => Within::Required(level.as_str().into()),
        (None, Some(level)) => Within::Preferred(level.as_str().into()),
        (None, None) => Within::Anywhere,
    };
    let slices = request.slices().map(|(level, size)| (level.into(), size.try_into().unwrap_or(0)));
    let group = request.pod_set_group_name.as_deref().map(Name::from);
    let children = request.sub_group_count.and_then(|count| count.try_into().ok());
    TopologyRequest { within, slices: slices.collect(), group, children }
}

pub(super) fn read_assignment(stored: &kueue::TopologyAssignment) -> Option<Arc<TopologyAssignment>> {
    let domains = stored.unpack()?.into_iter().map(|(path, pods)| (names(&path), pods));
    Some(Arc::new(TopologyAssignment { levels: names(&stored.levels), domains: domains.collect() }))
}

pub(super) fn write_assignment(assignment: &TopologyAssignment) -> kueue::TopologyAssignment {
    kueue::TopologyAssignment::pack(&assignment.levels, &assignment.domains)
}
