//! Questions about a worker's nodes that are no search: where a placement is, and what has changed for whom.

use std::collections::BTreeMap;

use super::nodes::{Node, Nodes};
use super::order::path;
use super::overlay::Overlay;
use super::wish::Want;
use crate::horizon::Horizon;
use crate::records::HOSTNAME;
use crate::{Labels, Lessons, Name, NodeRecord, PodSetPlacement, TopologyAssignment, Unlabelled, is_gpu};

/// A reported node. It has GPUs free only while it is usable.
pub(crate) struct GpuNode<'a> {
    pub(crate) record: &'a NodeRecord,
    pub(crate) gpus: i64,
    pub(crate) free: i64,
}

impl GpuNode<'_> {
    pub(crate) fn is_whole(&self) -> bool {
        self.gpus > 0 && self.free == self.gpus
    }
}

impl Nodes {
    /// Every node, with how many GPUs it has.
    pub(crate) fn with_gpus(&self) -> impl Iterator<Item = GpuNode<'_>> {
        self.all.iter().filter_map(|node| {
            let mut sum = GpuNode { record: node.record()?, gpus: 0, free: 0 };
            for (resource, size) in sum.record.allocatable.iter().filter(|(resource, _)| is_gpu(resource)) {
                let free =
                    self.position(resource).filter(|_| node.is_usable()).map(|at| node.room(Horizon::Now).get(at));
                sum.gpus = sum.gpus.saturating_add(*size);
                sum.free = sum.free.saturating_add(free.unwrap_or(0).max(0).try_into().unwrap_or(*size));
            }
            Some(sum)
        })
    }

    /// How much of a resource is free on the nodes that pass a sieve, wherever they are.
    pub(crate) fn free_for(&self, sieve: &super::Sieve, resource: &str) -> i128 {
        let open = self.all.iter().filter(|node| node.takes(sieve) && node.record().is_some_and(|it| sieve.passes(it)));
        open.filter_map(|node| Some(node.room(Horizon::Now).get(self.position(resource)?).max(0))).sum()
    }

    fn named(&self, name: &str) -> Option<&Node> {
        self.by_name.get(name).map(|node| &self.all[*node])
    }

    /// `None` unless the place of every node is known.
    pub(crate) fn describe(&self, placed: &PodSetPlacement, levels: &[Name]) -> Option<TopologyAssignment> {
        let mut domains: BTreeMap<Vec<&Name>, u32> = BTreeMap::new();
        for (name, pods) in &placed.nodes {
            let sum = domains.entry(path(self.named(name)?, levels)?).or_default();
            *sum = sum.saturating_add(*pods);
        }
        let shown = levels.iter().position(|level| **level == *HOSTNAME).unwrap_or(0);
        let domains = domains.into_iter().map(|(path, pods)| (path.into_iter().skip(shown).cloned().collect(), pods));
        Some(TopologyAssignment { levels: levels[shown..].to_vec(), domains: domains.collect() })
    }

    pub(crate) fn unlabelled(
        &self,
        flavor: &Name,
        labels: &Labels,
        levels: &[Name],
    ) -> impl Iterator<Item = Unlabelled> + use<> {
        let mut by_level: BTreeMap<usize, Unlabelled> = BTreeMap::new();
        let records = self.all.iter().filter_map(Node::record);
        for node in records.filter(|node| node.has_labels(labels)) {
            let Some(at) = levels.iter().position(|level| !node.labels.contains_key(level)) else { continue };
            let first = || Unlabelled {
                flavor: flavor.clone(),
                label: levels[at].clone(),
                nodes: 0,
                example: node.name.clone(),
            };
            let found = by_level.entry(at).or_insert_with(first);
            found.nodes += 1;
            found.example = node.name.clone().min(found.example.clone());
        }
        by_level.into_values()
    }

    /// Counts the pods that nodes with new room hold against what is wanted, and says whether that could be enough. It
    /// may count the same room twice, which only wakes a workload early.
    pub(crate) fn may_satisfy(&self, want: &mut Want, freed: &[&Name]) -> bool {
        let lessons = Lessons::default();
        let search = self.search(&lessons, Horizon::Now, Overlay::default());
        let needs = search.needs(&want.requests);
        freed.iter().filter_map(|name| self.by_name.get(*name)).any(|at| {
            let node = &self.all[*at];
            let holds = needs.iter().map(|need| need.pods_in(search.room(*at, need.position))).min().unwrap_or(0);
            let holds = if want.requests.is_empty() { holds.max(1) } else { holds };
            let suits =
                |sieve: &super::Sieve| node.takes(sieve) && node.record().is_some_and(|record| sieve.passes(record));
            if holds > 0 && want.sieve.as_deref().is_none_or(suits) {
                want.short = want.short.saturating_sub(holds.into());
            }
            want.short == 0
        })
    }
}
