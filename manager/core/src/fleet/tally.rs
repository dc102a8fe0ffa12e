//! How many pods of one pod set each domain holds, and how a domain's pods are shared out below it.

use std::cmp::Reverse;
use std::sync::Arc;

use super::layout::{Domain, Layout, Scope};
use super::placement::{Need, Search};
use super::wish::Wish;

#[derive(Clone)]
pub(super) struct Tally<'a> {
    pub(super) wish: &'a Wish<'a>,
    pub(super) layout: Arc<Layout>,
    pub(super) needs: Vec<Need>,
    /// The domain that the search is confined to.
    top: Domain,
    /// By depth, from that of `top`.
    rows: Vec<Row>,
    /// How many domains of the required depth hold all the pods.
    sufficient: usize,
}

#[derive(Clone)]
struct Row {
    first: usize,
    /// What a domain's children hold together.
    sums: Vec<u64>,
    /// A domain holds only whole slices of this size.
    slice: u64,
}

impl<'a> Tally<'a> {
    /// `None` if the search's scope has no node for it.
    pub(super) fn new(search: &Search<'_>, wish: &'a Wish<'a>) -> Option<Self> {
        let layout = search.nodes.layout(&wish.sieve);
        let top = layout.resolve(&search.nodes.all, search.scope)?;
        let row = |depth: usize| {
            let slice = wish.slices.iter().find(|(at, _)| *at == depth).map_or(1, |(_, size)| u64::from(*size));
            let span = layout.span(top, depth);
            Row { first: span.start, sums: vec![0; span.len()], slice }
        };
        let rows = (top.depth..=layout.leaf_depth()).map(row).collect();
        let mut needs = search.needs(&wish.requests(search.lessons));
        let key = search.nodes.position(wish.key_resource());
        needs.sort_by_key(|need| need.position != key);
        let mut tally = Self { wish, layout: layout.clone(), needs, top, rows, sufficient: 0 };
        let few = search.few_with_room(wish);
        for node in few.iter().flatten() {
            tally.update(search, *node);
        }
        for depth in (top.depth..=layout.leaf_depth()).rev().take_while(|_| few.is_none()) {
            for domain in layout.within(top, depth) {
                *tally.sum_mut(domain) = if depth == layout.leaf_depth() {
                    tally.on_node(search, layout.nodes[domain.index])
                } else {
                    layout.within(domain, depth + 1).map(|child| tally.holds(child)).sum()
                };
            }
        }
        tally.sufficient = tally.enough_at(tally.required()).count();
        Some(tally)
    }

    fn sum_mut(&mut self, domain: Domain) -> &mut u64 {
        let row = &mut self.rows[domain.depth - self.top.depth];
        &mut row.sums[domain.index - row.first]
    }

    /// Zero outside the scope.
    pub(super) fn holds(&self, domain: Domain) -> u64 {
        let row = domain.depth.checked_sub(self.top.depth).map(|at| &self.rows[at]);
        let sum = row.and_then(|row| Some((*row.sums.get(domain.index.checked_sub(row.first)?)?, row.slice)));
        sum.map_or(0, |(sum, slice)| if slice == 1 { sum } else { sum - sum % slice })
    }

    pub(super) fn on_node(&self, search: &Search<'_>, node: usize) -> u64 {
        let (room, more) = (search.nodes.all[node].room(search.horizon), search.overlay.of(node));
        let mut holds = self.wish.most_on_a_node();
        for need in &self.needs {
            let free = need.position.map_or(0, |at| room.get(at) + more.map_or(0, |more| more.get(at)));
            // This runs for every node of the fleet, and multiplying is much cheaper than dividing.
            if free < need.amount * i128::from(holds) {
                holds = need.pods_in(free);
            }
        }
        if holds > 0 && search.is_open(node, &self.wish.sieve) { holds.into() } else { 0 }
    }

    /// The node's leaf, if it is in the scope.
    pub(super) fn leaf(&self, node: usize) -> Option<Domain> {
        let leaves = self.rows.last()?;
        self.layout.leaf(node).filter(|leaf| (leaves.first..leaves.first + leaves.sums.len()).contains(&leaf.index))
    }

    /// Follows a change in a node's room.
    pub(super) fn update(&mut self, search: &Search<'_>, node: usize) {
        let Some(leaf) = self.leaf(node) else { return };
        let (mut less, mut more) = (self.holds(leaf), self.on_node(search, node));
        let (layout, count) = (self.layout.clone(), u64::from(self.wish.count));
        for domain in layout.upwards(leaf).take(self.rows.len()) {
            let before = self.holds(domain);
            let sum = self.sum_mut(domain);
            *sum = *sum + more - less;
            (less, more) = (before, self.holds(domain));
            if domain.depth == self.required() {
                self.sufficient = self.sufficient + usize::from(more >= count) - usize::from(less >= count);
            }
        }
    }

    pub(super) fn required(&self) -> usize {
        self.wish.required.max(self.top.depth)
    }

    pub(super) fn fits(&self) -> bool {
        self.sufficient > 0
    }

    pub(super) fn at(&self, depth: usize) -> impl Iterator<Item = Domain> + use<> {
        self.layout.within(self.top, depth)
    }

    pub(super) fn enough_at(&self, depth: usize) -> impl Iterator<Item = Domain> {
        self.at(depth).filter(|domain| self.holds(*domain) >= self.wish.count.into())
    }

    /// The depths of which one domain may hold the pods, the best first.
    pub(super) fn depths(&self) -> impl Iterator<Item = usize> + use<> {
        (self.required()..=self.wish.preferred.max(self.top.depth)).rev()
    }

    /// The largest gang that there is room for.
    pub(super) fn most(&self) -> u64 {
        self.at(self.required()).map(|domain| self.holds(domain)).max().unwrap_or(0)
    }

    /// The largest part of the gang that there is room for, and where.
    pub(super) fn roomiest(&self) -> Option<(u32, Scope)> {
        let domain = self.at(self.required()).max_by_key(|domain| self.holds(*domain))?;
        let scope = if domain.depth == 0 { Scope::default() } else { self.layout.scope_of(domain) };
        let pods = u32::try_from(self.holds(domain)).unwrap_or(u32::MAX).min(self.wish.count);
        Some((pods - pods % self.wish.part_step(), scope))
    }

    /// Of two domains that are equally tight, the one in tighter surroundings leaves more whole.
    pub(super) fn tightest(&self, search: &Search<'_>, domains: impl Iterator<Item = Domain>) -> Option<Domain> {
        let key = search.nodes.position(self.wish.key_resource());
        domains.min_by_key(|domain| {
            let mut above =
                self.layout.upwards(*domain).skip(1).filter(|above| above.depth <= self.wish.sieve.rack_depth());
            (
                self.room(search, key, *domain),
                above.next().map(|above| self.holds(above)),
                above.next().map(|above| self.holds(above)),
            )
        })
    }

    fn room(&self, search: &Search<'_>, key: Option<usize>, domain: Domain) -> i128 {
        if domain.depth == self.layout.leaf_depth() {
            search.room(self.layout.nodes[domain.index], key)
        } else {
            self.holds(domain).into()
        }
    }

    /// Shares out pods that a domain holds, down to its nodes. The result is in the order of paths, so neighbouring
    /// ranks share domains. Every share is a number of whole slices, because every child holds such a number.
    pub(super) fn fill(&self, search: &Search<'_>, domain: Domain, pods: u64) -> Vec<(usize, u32)> {
        let key = search.nodes.position(self.wish.key_resource());
        let mut shares = vec![(domain, pods)];
        for depth in domain.depth + 1..=self.layout.leaf_depth() {
            let mut below = Vec::new();
            for (domain, pods) in shares {
                let children = self.layout.within(domain, depth).filter(|child| self.holds(*child) > 0);
                self.share_out(
                    children.map(|child| (self.holds(child), self.room(search, key, child), child)).collect(),
                    pods,
                    &mut below,
                );
            }
            shares = below;
        }
        shares.sort_unstable_by_key(|(leaf, _)| leaf.index);
        shares
            .into_iter()
            .map(|(leaf, pods)| (self.layout.nodes[leaf.index], u32::try_from(pods).unwrap_or(u32::MAX)))
            .collect()
    }

    /// Takes the children that hold most, and for the last pods the tightest that holds them. Gaps are filled from the
    /// smallest instead.
    fn share_out(&self, mut children: Vec<(u64, i128, Domain)>, mut pods: u64, shares: &mut Vec<(Domain, u64)>) {
        if self.wish.fills_gaps() {
            children.sort_by_key(|(holds, room, _)| (*holds, *room));
        } else {
            children.sort_by_key(|(holds, room, _)| (Reverse(*holds), *room));
        }
        for (at, next) in children.iter().enumerate() {
            let is_last = next.0 >= pods && !self.wish.fills_gaps();
            let holding_all = children[at..].iter().take_while(|(holds, ..)| is_last && *holds >= pods);
            let (holds, _, child) = *holding_all.min_by_key(|(_, room, child)| (*room, child.index)).unwrap_or(next);
            shares.push((child, holds.min(pods)));
            pods -= holds.min(pods);
            if pods == 0 {
                return;
            }
        }
    }
}
