//! Keeps a worker's layouts and packings between searches. They catch up with bookings only when they are used, so
//! those that are not cost nothing.

use std::sync::Arc;

use super::layout::Layout;
use super::nodes::Node;
use super::order::Order;
use super::packing::{PackedBy, Packing};
use super::wish::Sieve;
use crate::Name;

/// A sieve past this many pushes out the one that was used longest ago, and costs a pass over the nodes.
const MOST_LAYOUTS: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Directory {
    orders: Vec<Order>,
    /// The last used comes last.
    pages: Vec<Page>,
    /// The nodes that have changed, in order.
    changes: Vec<usize>,
}

#[derive(Debug)]
struct Page {
    layout: Arc<Layout>,
    /// Each with the number of changes that it has seen.
    packings: Vec<(Packing, usize)>,
}

impl Directory {
    /// Notes that a node's room or readiness has changed. `nodes` is their number.
    pub(super) fn touch(&mut self, node: usize, nodes: usize) {
        if self.changes.len() > nodes.max(64) {
            // One that has missed half as many changes as there are nodes is as quickly made anew.
            let dropped = self.changes.len() / 2;
            self.changes.drain(..dropped);
            for page in &mut self.pages {
                page.packings.retain_mut(|(_, seen)| seen.checked_sub(dropped).map(|left| *seen = left).is_some());
            }
        }
        self.changes.push(node);
    }

    pub(super) fn order(&mut self, all: &[Node], levels: &[Name]) -> &Order {
        let at = self.orders.iter().position(|order| order.levels == levels).unwrap_or_else(|| {
            self.orders.push(Order::new(all, levels));
            self.orders.len() - 1
        });
        &self.orders[at]
    }

    fn page(&mut self, all: &[Node], sieve: &Arc<Sieve>) -> usize {
        if let Some(at) = self.pages.iter().rposition(|page| page.layout.sieve == *sieve) {
            self.pages[at..].rotate_left(1);
        } else {
            self.pages.drain(..(self.pages.len() + 1).saturating_sub(MOST_LAYOUTS));
            let layout = Arc::new(Layout::new(all, self.order(all, &sieve.levels), sieve.clone()));
            self.pages.push(Page { layout, packings: Vec::new() });
        }
        self.pages.len() - 1
    }

    pub(super) fn layout(&mut self, all: &[Node], sieve: &Arc<Sieve>) -> Arc<Layout> {
        let page = self.page(all, sieve);
        self.pages[page].layout.clone()
    }

    pub(super) fn packing(&mut self, all: &[Node], sieve: &Arc<Sieve>, key: PackedBy) -> &Packing {
        let page = self.page(all, sieve);
        let Page { layout, packings } = &mut self.pages[page];
        let at = packings.iter().position(|(packing, _)| packing.key == key).unwrap_or_else(|| {
            packings.push((Packing::new(all, layout, key), self.changes.len()));
            packings.len() - 1
        });
        let (packing, seen) = &mut packings[at];
        for node in &self.changes[std::mem::replace(seen, self.changes.len())..] {
            packing.refile(all, *node);
        }
        packing
    }
}
