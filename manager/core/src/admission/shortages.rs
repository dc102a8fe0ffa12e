//! Remembers that the fleet has no nodes for some pods, once for all the queues that wait with such pods.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::gates::GateId;
use super::{Planner, Request};
use crate::fleet::{Nodes, Overlay, Sieve, Want};
use crate::horizon::Horizon;
use crate::{Grant, KindRef, Lessons, Name, PodSet, Selector};

/// All that decides whether a workload's pods find nodes.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Ask {
    digest: u64,
    pod_sets: Arc<[PodSet]>,
    /// The pod counts and the flavors.
    grants: Vec<Grant>,
    /// Whether its reasons name the flavors.
    has_a_choice: bool,
    /// The dispatch check, which stands for its clusters.
    check: Name,
    selector: Selector,
    kind: Option<KindRef>,
}

impl Ask {
    /// `None` for a workload that has its own history with some cluster, or that may be split.
    pub(super) fn of(request: &Request<'_>, grants: &[Grant]) -> Option<Arc<Self>> {
        let shape = Some(request.shape).filter(|shape| shape.caveats.is_empty() && shape.max_clusters <= 1)?;
        Some(Arc::new(Self {
            digest: FxBuildHasher.hash_one((&shape.pod_sets, &shape.clusters)),
            pod_sets: shape.pod_sets.clone(),
            grants: grants.to_vec(),
            has_a_choice: request.has_a_choice_of_flavors(),
            check: request.queue.dispatch.as_ref()?.check.clone(),
            selector: shape.clusters.clone(),
            kind: shape.kind.clone(),
        }))
    }
}

impl Hash for Ask {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Shortages {
    by_ask: FxHashMap<Arc<Ask>, Shortage>,
    /// How often quota has changed hands, and so perhaps nodes.
    shifts: u64,
}

/// What a search has met on every cluster.
#[derive(Debug)]
pub(crate) struct Finding {
    pub(super) obstacles: Vec<String>,
    pub(super) sieves: Vec<Arc<Sieve>>,
    pub(super) wants: Vec<Want>,
}

#[derive(Debug, Default)]
struct Shortage {
    /// These two are what another search would find, unless nodes have come, gone or changed since.
    obstacles: Option<Vec<String>>,
    sieves: Vec<Arc<Sieve>>,
    /// By cluster: what must be freed there first.
    wants: FxHashMap<Name, Vec<Want>>,
    /// The clusters on which that may have been freed.
    hopeful: Vec<Name>,
    /// After how many shifts the last of those was found to have room. If that has gone otherwise, a try finds it out.
    confirmed: Option<u64>,
    /// The gates that it keeps shut.
    waiting: BTreeSet<GateId>,
}

impl Shortages {
    /// Notes that it has just found no nodes. Gives the one copy of it that all its waiters share.
    pub(super) fn record(&mut self, ask: Arc<Ask>, finding: Option<Finding>) -> Arc<Ask> {
        let ask = self.by_ask.get_key_value(&ask).map_or(ask, |(known, _)| known.clone());
        let Some(Finding { obstacles, sieves, wants }) = finding else { return ask };
        let shortage = self.by_ask.entry(ask.clone()).or_default();
        (shortage.obstacles, shortage.sieves) = (Some(obstacles), sieves);
        shortage.wants.clear();
        shortage.hopeful.clear();
        shortage.confirmed = None;
        for want in wants {
            shortage.wants.entry(want.cluster.clone()).or_default().push(want);
        }
        ask
    }

    /// What a search would find, without its wants, if that is known.
    pub(super) fn recall(&self, ask: &Ask) -> Option<Finding> {
        let shortage = self.by_ask.get(ask).filter(|shortage| shortage.hopeful.is_empty())?;
        Some(Finding { obstacles: shortage.obstacles.clone()?, sieves: shortage.sieves.clone(), wants: Vec::new() })
    }

    pub(super) fn wants_of(&self, ask: &Ask) -> impl Iterator<Item = Want> {
        self.by_ask.get(ask).into_iter().flat_map(|shortage| shortage.wants.values().flatten().cloned())
    }

    pub(super) fn note_shift(&mut self) {
        self.shifts += 1;
    }

    pub(super) fn forget_findings(&mut self) {
        self.by_ask.values_mut().for_each(|shortage| shortage.obstacles = None);
    }

    /// Gives the gates that may have opened, now that room on a cluster has been freed which `satisfies` some wants.
    pub(super) fn relieve(&mut self, cluster: &Name, mut satisfies: impl FnMut(&mut Want) -> bool) -> Vec<GateId> {
        let mut gates = Vec::new();
        self.by_ask.retain(|ask, shortage| {
            if shortage.wants.get_mut(cluster).is_some_and(|wants| wants.iter_mut().any(&mut satisfies)) {
                shortage.wants.remove(cluster);
                shortage.hopeful.push(cluster.clone());
                gates.extend(std::mem::take(&mut shortage.waiting));
            }
            Arc::strong_count(ask) > 1
        });
        gates
    }

    /// Whether there are nodes for it now. If not, the gate is given back by [`Self::relieve`] when there may be.
    pub(super) fn is_over(&mut self, ask: &Ask, gate: Option<GateId>, planner: &Planner<'_>) -> bool {
        let Some(shortage) = self.by_ask.get_mut(ask) else { return true };
        if shortage.confirmed == Some(self.shifts) {
            return true;
        }
        while let Some(cluster) = shortage.hopeful.last() {
            let nodes = planner.fleet.registered(cluster).map(|worker| &worker.nodes);
            let Some(wants) = nodes.and_then(|nodes| planner.wants_on(ask, cluster, nodes)) else {
                shortage.confirmed = Some(self.shifts);
                return true;
            };
            shortage.wants.insert(cluster.clone(), wants);
            shortage.hopeful.pop();
        }
        shortage.waiting.extend(gate);
        false
    }

    pub(super) fn forget_gate(&mut self, ask: &Ask, gate: GateId) {
        self.by_ask.get_mut(ask).map(|shortage| shortage.waiting.remove(&gate));
    }
}

impl Planner<'_> {
    /// `None` if it has room there.
    fn wants_on(&self, ask: &Ask, cluster: &Name, nodes: &Nodes) -> Option<Vec<Want>> {
        let (wishes, lessons) = (self.wishes(&ask.pod_sets, &ask.grants, &[]).ok()?, Lessons::default());
        nodes.search(&lessons, Horizon::Now, Overlay::default()).wants(cluster, &wishes)
    }
}
