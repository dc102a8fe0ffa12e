//! The places that a hunt tries to clear: a domain of one cluster, or one of each of several for a split gang.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::hunt::Hunt;
use super::round::Pick;
use crate::Placement;
use crate::admission::Site;
use crate::fleet::{Overlay, Scope, Wish};
use crate::horizon::Horizon;

/// Of the ways to choose so many clusters, no more than this are tried. The roomiest come first.
const MOST_COMBINATIONS: usize = 32;

pub(super) struct Arena<'a> {
    pub(super) domains: Vec<(Site<'a>, Scope)>,
    /// The candidates that are there, in order.
    pub(super) picks: Vec<Pick>,
}

/// The domain of a cluster that could hold the largest part.
pub(super) struct Share<'a> {
    site: Site<'a>,
    scope: Scope,
    picks: Vec<Pick>,
    pods: u64,
}

impl<'a> Hunt<'a> {
    fn scopes(&self) -> impl Iterator<Item = (Site<'a>, BTreeMap<Scope, Vec<Pick>>)> {
        let mut by_cluster: FxHashMap<&str, Vec<(Pick, &Placement)>> = FxHashMap::default();
        for (number, pool) in self.pools.iter().enumerate().filter(|(_, pool)| pool.gives_room) {
            for (at, candidate) in pool.candidates.iter().enumerate() {
                for (cluster, placement) in &candidate.occupant.place {
                    by_cluster.entry(cluster).or_default().push(((number, at), placement));
                }
            }
        }
        self.sites.iter().flatten().map(move |site| {
            let here = by_cluster.remove(&**site.name).unwrap_or_default();
            (*site, site.search(Horizon::Soon, Overlay::default()).scopes(&self.wishes, here.into_iter()))
        })
    }

    pub(super) fn whole_arenas(&self) -> impl Iterator<Item = Arena<'a>> {
        self.scopes().flat_map(|(site, scopes)| {
            // Where there is nobody to evict, the search for a free place has failed already.
            let scopes = scopes.into_iter().filter(|(_, picks)| !picks.is_empty());
            scopes.map(move |(scope, picks)| Arena { domains: vec![(site, scope)], picks })
        })
    }

    /// Rules out, without a look at any node, a cluster that would be too full even with all its candidates gone.
    pub(super) fn adds_up(&self, arena: &Arena<'a>) -> bool {
        let [(site, _)] = arena.domains.as_slice() else { return true };
        let placements = arena.picks.iter().filter_map(|pick| self.candidate(*pick).occupant.placement_on(site.name));
        site.search(Horizon::Soon, Overlay::default()).adds_up(&self.wishes, placements)
    }

    /// The roomiest first.
    pub(super) fn shares(&self) -> Vec<Share<'a>> {
        let Some(wish) = self.request.divisible(&self.wishes) else { return Vec::new() };
        let mut shares: Vec<Share<'a>> =
            self.scopes().filter_map(|(site, scopes)| self.share(wish, site, scopes)).collect();
        shares.sort_by_key(|share| Reverse(share.pods));
        shares
    }

    fn share(&self, wish: &Wish<'_>, site: Site<'a>, mut scopes: BTreeMap<Scope, Vec<Pick>>) -> Option<Share<'a>> {
        let kept = self.limits.overlay(site.name);
        scopes.entry(site.search(Horizon::Soon, kept.clone()).roomiest(wish).1).or_default();
        let cleared = |(scope, picks): (Scope, Vec<Pick>)| {
            let mut overlay = kept.clone();
            for placement in picks.iter().filter_map(|pick| self.candidate(*pick).occupant.placement_on(site.name)) {
                site.worker.nodes.vacate(&mut overlay, placement);
            }
            let pods = site.search(Horizon::Soon, overlay).confined_to(scope).roomiest(wish).0.into();
            Share { site, scope, picks, pods }
        };
        let worth = |share: &Share<'a>| {
            let victims = || share.picks.iter().map(|pick| self.candidate(*pick));
            let accelerators: i128 = victims().map(|victim| victim.occupant.accelerators).sum();
            (Reverse(share.pods), accelerators, victims().fold(0, |sum: i128, victim| sum.saturating_add(victim.loss)))
        };
        scopes.into_iter().map(cleared).filter(|share| share.pods > 0).min_by_key(worth)
    }
}

/// The sets of so many shares that could hold the pods.
pub(super) fn split_arenas<'a>(shares: &[Share<'a>], parts: usize, pods: u64) -> Vec<Arena<'a>> {
    let mut arenas = Vec::new();
    combine(shares, parts, pods, &mut Vec::new(), &mut arenas);
    arenas
}

fn combine<'s, 'a>(
    shares: &'s [Share<'a>],
    parts: usize,
    pods: u64,
    chosen: &mut Vec<&'s Share<'a>>,
    arenas: &mut Vec<Arena<'a>>,
) {
    if parts == 0 {
        let mut picks: Vec<Pick> = chosen.iter().flat_map(|share| &share.picks).copied().collect();
        picks.sort_unstable();
        picks.dedup();
        return arenas.push(Arena { domains: chosen.iter().map(|share| (share.site, share.scope)).collect(), picks });
    }
    for (at, best) in shares.windows(parts).enumerate() {
        if arenas.len() == MOST_COMBINATIONS || best.iter().map(|share| share.pods).sum::<u64>() < pods {
            return;
        }
        chosen.push(&shares[at]);
        combine(&shares[at + 1..], parts - 1, pods.saturating_sub(shares[at].pods), chosen, arenas);
        chosen.pop();
    }
}
