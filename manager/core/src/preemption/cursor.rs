//! Goes through the candidates of all pools in one order, without a look at every pool for each.
//!
//! Taking a victim never moves a pool forward in that order. So a pool is looked at again only when its last head is
//! the first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::pools::{Order, Pool};
use super::round::Pick;

/// A pool's next candidate.
pub(super) struct Head {
    pub(super) pick: Pick,
    pub(super) order: Order,
    /// From the top of the tree down. The richest gives first.
    pub(super) wealth: Vec<f64>,
}

pub(super) struct Cursor<'c> {
    pub(super) phase: usize,
    sources: Vec<Source<'c>>,
    /// Each with its source. `None` until the phase has begun.
    heads: Option<BinaryHeap<(Head, usize)>>,
}

/// What is left to go through of one pool's candidates.
#[derive(Clone)]
pub(super) struct Source<'c> {
    pool: usize,
    /// `None` stands for all.
    among: Option<&'c [Pick]>,
    left: Range<usize>,
}

impl<'c> Cursor<'c> {
    pub(super) fn over(pools: &[Pool<'_>]) -> Self {
        let source = |(pool, all): (usize, &Pool<'_>)| Source { pool, among: None, left: 0..all.candidates.len() };
        Self { phase: 0, sources: pools.iter().enumerate().map(source).collect(), heads: None }
    }

    /// The picks are in order.
    pub(super) fn among(picks: &'c [Pick]) -> Self {
        let source = |own: &'c [Pick]| Source { pool: own[0].0, among: Some(own), left: 0..own.len() };
        Self { phase: 0, sources: picks.chunk_by(|one, other| one.0 == other.0).map(source).collect(), heads: None }
    }

    pub(super) fn next_phase(&mut self) {
        (self.phase, self.heads) = (self.phase + 1, None);
        self.sources.iter_mut().for_each(|source| source.left.start = 0);
    }

    /// The first of the heads. `head_of` finds a pool's among the rest of its candidates, and those that it skips are out.
    pub(super) fn take(&mut self, mut head_of: impl FnMut(usize, &mut Source<'_>) -> Option<Head>) -> Option<Pick> {
        let mut look = |source: &mut Source<'_>| {
            let mut rest = source.clone();
            let head = head_of(source.pool, &mut rest)?;
            source.left.start = rest.left.start - 1;
            Some(head)
        };
        let sources = &mut self.sources;
        let heads = self.heads.get_or_insert_with(|| {
            sources.iter_mut().enumerate().filter_map(|(at, source)| Some((look(source)?, at))).collect()
        });
        loop {
            let (last, at) = heads.pop()?;
            let Some(head) = look(&mut sources[at]) else { continue };
            let first = (head == last).then_some(head.pick);
            heads.push((head, at));
            if first.is_some() {
                sources[at].left.start += 1;
                return first;
            }
        }
    }
}

impl Iterator for Source<'_> {
    type Item = Pick;

    fn next(&mut self) -> Option<Pick> {
        self.left.next().map(|at| self.among.map_or((self.pool, at), |among| among[at]))
    }
}

/// The greatest goes first.
impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        let mut by_wealth = self.wealth.iter().zip(&other.wealth).map(|(own, rival)| own.total_cmp(rival));
        let by_wealth = by_wealth.find(|order| order.is_ne()).unwrap_or(Ordering::Equal);
        other.order.last_resort.cmp(&self.order.last_resort).then(by_wealth).then(other.order.cmp(&self.order))
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}
