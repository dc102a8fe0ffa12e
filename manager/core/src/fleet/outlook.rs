//! Follows whether a workload would find nodes on one worker, while other workloads are taken away and put back.

use std::collections::BTreeMap;

use super::layout::{Domain, Scope};
use super::overlay::Spread;
use super::placement::Search;
use super::tally::Tally;
use super::wish::{Wish, key_resource};
use crate::records::node_names;
use crate::{Amounts, Placement};

#[derive(Clone)]
pub(crate) struct Outlook<'a> {
    search: Search<'a>,
    wishes: &'a [Wish<'a>],
    /// Each pod set's prospects, as if it were the only one.
    tallies: Vec<Tally<'a>>,
}

impl<'a> Search<'a> {
    /// Sorts others by the domains of the required level that they are in, or else by whether they are here at all.
    pub(crate) fn scopes<'p, T: Copy>(
        &self,
        wishes: &[Wish<'_>],
        others: impl Iterator<Item = (T, &'p Placement)>,
    ) -> BTreeMap<Scope, Vec<T>> {
        let sole = match wishes {
            [sole] => Some(sole),
            [one, other] if one.is_grouped_with(other) => Some(if one.count > other.count { one } else { other }),
            _ => None,
        };
        let Some(wish) = sole.filter(|wish| wish.required > 0) else {
            return BTreeMap::from([(Scope::default(), others.map(|(other, _)| other).collect())]);
        };
        let (layout, mut scopes) = (self.nodes.layout(&wish.sieve), BTreeMap::<Scope, Vec<T>>::new());
        for (other, placement) in others {
            let nodes = node_names(placement).filter_map(|name| self.nodes.by_name.get(name));
            let domains =
                nodes.filter_map(|node| layout.resolve(&self.nodes.all, Scope { depth: wish.required, node: *node }));
            let mut own: Vec<Scope> = domains.map(|domain| layout.scope_of(domain)).collect();
            own.sort_unstable();
            own.dedup();
            for scope in own {
                scopes.entry(scope).or_default().push(other);
            }
        }
        scopes
    }

    /// Whether there would be enough in all of the resource that pods are packed by, with these others gone.
    pub(crate) fn adds_up<'p>(&self, wishes: &[Wish<'_>], others: impl Iterator<Item = &'p Placement>) -> bool {
        let resource = key_resource(wishes);
        let each = |requests: &Amounts| i128::from(requests.get(resource).copied().unwrap_or(0));
        let needed: i128 = wishes.iter().map(|wish| each(&wish.pod_set.requests) * i128::from(wish.count)).sum();
        let mut sum = self.nodes.free_soon(resource);
        let mut pod_sets = others.flat_map(|placement| placement.iter());
        sum >= needed
            || pod_sets.any(|set| {
                sum += each(&set.requests) * set.nodes.iter().map(|(_, pods)| i128::from(*pods)).sum::<i128>();
                sum >= needed
            })
    }

    /// `None` if some pod set has no node in the scope.
    pub(crate) fn outlook(self, wishes: &'a [Wish<'a>]) -> Option<Outlook<'a>> {
        let tallies =
            wishes.iter().filter(|wish| wish.count > 0).map(|wish| Tally::new(&self, wish)).collect::<Option<_>>()?;
        Some(Outlook { search: self, wishes, tallies })
    }
}

impl Outlook<'_> {
    /// What another workload takes on the nodes that this one could use.
    pub(crate) fn spread(&self, placement: &Placement) -> Spread {
        let mut spread = self.search.nodes.spread(placement);
        let suits =
            |tally: &Tally<'_>, node: usize| tally.leaf(node).is_some() && self.search.is_open(node, &tally.wish.sieve);
        spread.retain(|(node, _)| self.tallies.iter().any(|tally| suits(tally, *node)));
        spread
    }

    fn sliced(&self) -> Option<(&Tally<'_>, usize)> {
        let [tally] = self.tallies.as_slice() else { return None };
        Some((tally, tally.wish.slices.first()?.0))
    }

    /// Splits a spread by cells, which are the least places whose clearing is of use: nodes, or the domains of slices.
    pub(crate) fn by_cell(&self, spread: Spread) -> BTreeMap<usize, Spread> {
        let mut cells: BTreeMap<usize, Spread> = BTreeMap::new();
        for (node, taken) in spread {
            let domain = self.sliced().and_then(|(tally, depth)| tally.layout.around(node, depth));
            cells.entry(domain.map_or(node, |domain| domain.index)).or_default().push((node, taken));
        }
        cells
    }

    /// How many pods a cell holds.
    pub(crate) fn holds(&self, cell: usize) -> u64 {
        let on_node =
            |tally: &Tally<'_>| tally.leaf(cell).map_or(0, |leaf| tally.holds(leaf).min(tally.wish.count.into()));
        match self.sliced() {
            Some((tally, depth)) => tally.holds(Domain { depth, index: cell }),
            None => self.tallies.iter().map(on_node).sum(),
        }
    }

    /// How much room there is in the narrowest domain around a node that pods must share, and on the node itself.
    pub(crate) fn emptiness(&self, node: usize) -> (u64, usize, i128) {
        let around = self.tallies.iter().find_map(|tally| {
            let depth = tally.wish.slices.first().map_or(tally.wish.required, |(depth, _)| *depth);
            let domain = tally.layout.around(node, depth).filter(|_| depth > 0)?;
            Some((tally.holds(domain), domain.index))
        });
        let (holds, domain) = around.unwrap_or_default();
        (holds, domain, self.search.room(node, self.search.nodes.position(key_resource(self.wishes))))
    }

    /// Frees room with `sign` 1, and takes it back with -1.
    pub(crate) fn free(&mut self, spread: &Spread, sign: i128) {
        self.search.overlay.free(spread, sign);
        for tally in &mut self.tallies {
            for (node, _) in spread {
                tally.update(&self.search, *node);
            }
        }
    }

    pub(crate) fn fits(&self) -> bool {
        self.tallies.iter().all(Tally::fits) && (self.tallies.len() == 1 || self.place().is_some())
    }

    /// For a gang that may be split: how many pods it has, and how many of them there is room for.
    pub(crate) fn share(&self) -> (u32, u32) {
        let [tally] = self.tallies.as_slice() else { return (0, 0) };
        (tally.wish.count, tally.roomiest().map_or(0, |(pods, _)| pods))
    }

    pub(crate) fn place_part(&self, pods: u32) -> Option<Placement> {
        self.search.clone().try_place(&[self.wishes.first()?.with_count(pods)]).map(|(placement, _)| placement)
    }

    pub(crate) fn place(&self) -> Option<Placement> {
        self.search.clone().try_place(self.wishes).map(|(placement, _)| placement)
    }
}
