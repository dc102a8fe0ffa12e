//! The nodes of one worker that pass one sieve, as a tree of domains.
//!
//! Nodes are sorted by their path, so each domain is a range of the next depth. A domain is its whole path: racks of
//! the same name in two blocks are different places.

use std::ops::Range;
use std::sync::Arc;

use super::nodes::Node;
use super::order::{Order, path};
use super::wish::Sieve;

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) sieve: Arc<Sieve>,
    /// The worker's nodes, by their index, in the order of their paths.
    pub(super) nodes: Vec<usize>,
    /// The reverse of that.
    leaves: Vec<Option<usize>>,
    /// By depth and domain: its first child. One more entry closes the last domain.
    firsts: Vec<Vec<usize>>,
    /// By depth, less one, and domain or leaf.
    parents: Vec<Vec<usize>>,
}

/// The domain of one depth around a node, in whichever layout. The default is the whole cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Scope {
    pub(super) depth: usize,
    pub(super) node: usize,
}

/// A domain, or at the greatest depth a leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Domain {
    pub(super) depth: usize,
    pub(super) index: usize,
}

impl Layout {
    pub(super) fn new(all: &[Node], order: &Order, sieve: Arc<Sieve>) -> Self {
        let levels = &sieve.levels;
        // In the order of their indexes the nodes lie in memory.
        let admitted: Vec<bool> =
            all.iter().map(|node| node.record().is_some_and(|record| sieve.admits(record))).collect();
        let mut firsts = vec![Vec::new(); levels.len() + 1];
        let mut parents: Vec<Vec<usize>> = vec![Vec::new(); levels.len() + 1];
        let (mut nodes, mut leaves, mut shared) = (Vec::new(), vec![None; all.len()], 0);
        firsts[0].push(0);
        for (node, with_the_one_before) in &order.nodes {
            shared = shared.min(*with_the_one_before);
            if !admitted[*node] {
                continue;
            }
            for depth in shared..=levels.len() {
                parents[depth].push(firsts[depth].len() - 1);
                if depth < levels.len() {
                    firsts[depth + 1].push(parents[depth + 1].len());
                }
            }
            leaves[*node] = Some(nodes.len());
            nodes.push(*node);
            shared = levels.len();
        }
        for (firsts, children) in firsts.iter_mut().zip(&parents) {
            firsts.push(children.len());
        }
        Self { sieve, nodes, leaves, firsts, parents }
    }

    pub(super) fn leaf_depth(&self) -> usize {
        self.firsts.len()
    }

    pub(super) fn leaf(&self, node: usize) -> Option<Domain> {
        Some(Domain { depth: self.leaf_depth(), index: (*self.leaves.get(node)?)? })
    }

    pub(super) fn parent(&self, domain: Domain) -> Option<Domain> {
        let depth = domain.depth.checked_sub(1)?;
        Some(Domain { depth, index: self.parents[depth][domain.index] })
    }

    /// The domain itself, and those above it.
    pub(super) fn upwards(&self, domain: Domain) -> impl Iterator<Item = Domain> {
        std::iter::successors(Some(domain), |domain| self.parent(*domain))
    }

    pub(super) fn around(&self, node: usize, depth: usize) -> Option<Domain> {
        self.upwards(self.leaf(node)?).find(|domain| domain.depth == depth)
    }

    /// What a domain holds at its own or a greater depth.
    pub(super) fn span(&self, domain: Domain, depth: usize) -> Range<usize> {
        let firsts = self.firsts[domain.depth..depth.max(domain.depth)].iter();
        firsts.fold(domain.index..domain.index + 1, |span, firsts| firsts[span.start]..firsts[span.end])
    }

    pub(super) fn within(&self, domain: Domain, depth: usize) -> impl Iterator<Item = Domain> + use<> {
        self.span(domain, depth).map(move |index| Domain { depth, index })
    }

    pub(super) fn scope_of(&self, domain: Domain) -> Scope {
        let node = self.nodes.get(self.span(domain, self.leaf_depth()).start).copied().unwrap_or_default();
        Scope { depth: domain.depth, node }
    }

    /// `None` if no node of this layout is there.
    pub(super) fn resolve(&self, all: &[Node], scope: Scope) -> Option<Domain> {
        if scope.depth == 0 {
            return Some(Domain::default());
        }
        self.around(scope.node, scope.depth).or_else(|| {
            let levels = self.sieve.levels.get(..scope.depth)?;
            let wanted = Some(path(&all[scope.node], levels)?);
            let leaf = self.nodes.binary_search_by(|node| path(&all[*node], levels).cmp(&wanted)).ok()?;
            self.around(self.nodes[leaf], scope.depth)
        })
    }
}
