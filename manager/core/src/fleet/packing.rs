//! Finds the best node for a workload that needs only one, without looking at the others.
//!
//! A node that is partly used comes first, the tightest of them. Otherwise it is a whole node in the domains that have the
//! fewest whole nodes left, which keeps untouched racks for large gangs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::layout::{Domain, Layout};
use super::nodes::Node;
use crate::horizon::Horizon;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct PackedBy {
    /// Of the resource.
    pub(super) position: usize,
    pub(super) is_accelerator: bool,
    pub(super) horizon: Horizon,
}

#[derive(Debug)]
pub(super) struct Packing {
    layout: Arc<Layout>,
    pub(super) key: PackedBy,
    /// By leaf: what it has free and whether it is whole, as it is filed. Full and unusable nodes are not.
    filed: Vec<Option<(i128, bool)>>,
    used: BTreeSet<(i128, usize)>,
    /// How many whole nodes there are of each size.
    sizes: BTreeMap<i128, usize>,
    /// By depth and domain: how many of its nodes are whole.
    whole: Vec<Vec<usize>>,
    /// By depth: each domain's children that have whole nodes, as parent, measure and child.
    ranked: Vec<BTreeSet<(usize, i128, usize)>>,
}

impl Packing {
    pub(super) fn new(all: &[Node], layout: &Arc<Layout>, key: PackedBy) -> Self {
        let depths = 0..layout.leaf_depth();
        let whole = depths.clone().map(|depth| vec![0; layout.span(Domain::default(), depth).len()]).collect();
        let (filed, ranked) = (vec![None; layout.nodes.len()], depths.map(|_| BTreeSet::new()).collect());
        let mut packing =
            Self { layout: layout.clone(), key, filed, used: BTreeSet::new(), sizes: BTreeMap::new(), whole, ranked };
        for node in &layout.nodes {
            packing.refile(all, *node);
        }
        packing
    }

    pub(super) fn refile(&mut self, all: &[Node], at: usize) {
        let Some(leaf) = self.layout.leaf(at) else { return };
        let (node, PackedBy { position, is_accelerator, horizon }) = (&all[at], self.key);
        let free = node.room(horizon).get(position);
        // Every node has some of its processors and memory in use by daemons.
        let is_whole = if is_accelerator { free >= node.room(Horizon::Ever).get(position) } else { node.bookings == 0 };
        let new = (node.is_usable() && free > 0).then_some((free, is_whole));
        let old = std::mem::replace(&mut self.filed[leaf.index], new);
        for (filing, adds) in [(old, false), (new, true)].into_iter().filter(|_| old != new) {
            match filing {
                Some((free, false)) => toggle(&mut self.used, (free, leaf.index), adds),
                Some((free, true)) => self.count_whole(leaf, free, adds),
                None => {}
            }
        }
    }

    fn count_whole(&mut self, leaf: Domain, free: i128, adds: bool) {
        let shift = |count: usize| if adds { count + 1 } else { count - 1 };
        match shift(self.sizes.remove(&free).unwrap_or(0)) {
            0 => {}
            count => _ = self.sizes.insert(free, count),
        }
        for domain in self.layout.upwards(leaf) {
            let Some(parent) = self.layout.parent(domain) else { break };
            let siblings = &mut self.ranked[parent.depth];
            if domain == leaf {
                toggle(siblings, (parent.index, free, leaf.index), adds);
                continue;
            }
            let count = &mut self.whole[domain.depth][domain.index];
            siblings.remove(&(parent.index, *count as i128, domain.index));
            *count = shift(*count);
            toggle(siblings, (parent.index, *count as i128, domain.index), *count > 0);
        }
    }

    /// The best node that has this much free and is accepted, and how much taking it breaks: nothing, a whole node, and
    /// one more for each whole domain.
    pub(super) fn best(&self, amount: i128, accepts: &dyn Fn(usize) -> bool) -> Option<(usize, u64)> {
        let accepts = &|leaf: usize| accepts(self.layout.nodes[leaf]);
        let used = self.used.range((amount, 0)..).find(|(_, leaf)| accepts(*leaf));
        let tighter_than = used.map_or(i128::MAX, |(free, _)| *free);
        let whole = self.sizes.range(amount..tighter_than).next();
        match whole.and_then(|_| self.descend(Domain::default(), &(amount..tighter_than), accepts)) {
            Some(leaf) => Some((
                self.layout.nodes[leaf.index],
                1 + self.layout.upwards(leaf).filter(|domain| self.is_untouched(*domain)).count() as u64,
            )),
            None => used.map(|(_, leaf)| (self.layout.nodes[*leaf], 0)),
        }
    }

    fn descend(
        &self,
        domain: Domain,
        sizes: &std::ops::Range<i128>,
        accepts: &dyn Fn(usize) -> bool,
    ) -> Option<Domain> {
        let depth = domain.depth + 1;
        let are_leaves = depth == self.layout.leaf_depth();
        let (least, most) = if are_leaves { (sizes.start, sizes.end) } else { (0, i128::MAX) };
        let children = self.ranked[domain.depth].range((domain.index, least, 0)..(domain.index, most, 0));
        children.map(|(.., index)| Domain { depth, index: *index }).find_map(|child| {
            if are_leaves { accepts(child.index).then_some(child) } else { self.descend(child, sizes, accepts) }
        })
    }

    fn is_untouched(&self, domain: Domain) -> bool {
        (1..=self.layout.sieve.rack_depth()).contains(&domain.depth)
            && self.whole[domain.depth][domain.index] == self.layout.span(domain, self.layout.leaf_depth()).len()
    }

    /// How many pods that need this much of the resource its nodes hold, counted only up to `enough`.
    pub(super) fn holds(&self, each: i128, enough: u32) -> i128 {
        let whole = self.sizes.range(each..).map(|(free, nodes)| free / each * *nodes as i128);
        let mut sum = 0;
        for pods in whole.chain(self.used.range((each, 0)..).map(|(free, _)| free / each)) {
            sum += pods;
            if sum >= enough.into() {
                break;
            }
        }
        sum
    }

    /// The nodes that have this much free, unless they are more than `most`.
    pub(super) fn few_with(&self, each: i128, most: usize) -> Option<Vec<usize>> {
        let room = most.checked_sub(self.sizes.range(each..).map(|(_, nodes)| nodes).sum())?;
        let used = self.used.range((each, 0)..).map(|(_, leaf)| *leaf);
        if used.clone().nth(room).is_some() {
            return None;
        }
        let whole = self.ranked.last()?.iter().filter(|(_, free, _)| *free >= each).map(|(.., leaf)| *leaf);
        Some(used.chain(whole).map(|leaf| self.layout.nodes[leaf]).collect())
    }

    /// The most that any usable node has free.
    pub(super) fn most_free(&self) -> i128 {
        let (used, whole) = (self.used.last().map(|(free, _)| free), self.sizes.keys().next_back());
        used.max(whole).copied().unwrap_or(0)
    }
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
    if present {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}
