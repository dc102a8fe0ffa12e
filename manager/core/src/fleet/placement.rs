//! Finds nodes for a workload's pods on one worker.

use std::cmp::Reverse;

use super::layout::{Domain, Scope};
use super::nodes::Nodes;
use super::overlay::Overlay;
use super::packing::{PackedBy, Packing};
use super::tally::Tally;
use super::wish::{Sieve, Wish};
use crate::horizon::Horizon;
use crate::records::PODS;
use crate::{Amounts, Lessons, Placement, PodSetPlacement};

/// One attempt at placing.
#[derive(Clone)]
pub(crate) struct Search<'a> {
    pub(super) nodes: &'a Nodes,
    pub(super) horizon: Horizon,
    pub(super) lessons: &'a Lessons,
    pub(super) scope: Scope,
    pub(super) avoided: Vec<usize>,
    pub(super) takes_kept: bool,
    /// Also holds what its earlier pod sets took.
    pub(super) overlay: Overlay,
}

/// What one pod needs of one resource, and where the nodes keep that resource, if any node has it.
#[derive(Clone)]
pub(super) struct Need {
    pub(super) position: Option<usize>,
    pub(super) amount: i128,
}

/// How good a placement is: the less, the better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fit {
    /// How many levels wider it is than the pods prefer.
    pub(crate) widened: usize,
    is_split: bool,
    /// On one node: the whole things that it breaks. In a domain that it asked for: the room that it leaves there.
    waste: u64,
}

/// Nodes by their index, and their pod counts.
pub(super) type Shares = Vec<(usize, u32)>;

/// Where a pod set is to go.
enum Spot<'w> {
    Node(usize),
    Domain(Tally<'w>, Domain),
}

impl Fit {
    pub(crate) fn wastes_nothing(self) -> bool {
        self.waste == 0
    }
}

impl Nodes {
    pub(crate) fn search<'a>(&'a self, lessons: &'a Lessons, horizon: Horizon, overlay: Overlay) -> Search<'a> {
        let avoided = lessons.failed_nodes.iter().filter_map(|name| self.by_name.get(name).copied()).collect();
        Search { nodes: self, horizon, lessons, scope: Scope::default(), avoided, takes_kept: false, overlay }
    }
}

pub(super) fn needed(requests: &Amounts) -> impl Iterator<Item = (&str, i64)> {
    let requests = requests.iter().map(|(resource, amount)| (&**resource, *amount));
    requests.filter(|(_, amount)| *amount > 0).chain([(PODS, 1)])
}

impl Need {
    pub(super) fn pods_in(&self, room: i128) -> u32 {
        // Dividing 128 bits is slow, and a node's room fits in 64.
        let narrow = |amount: i128| u64::try_from(amount.max(0)).unwrap_or(u64::MAX);
        u32::try_from(narrow(room).checked_div(narrow(self.amount)).unwrap_or(u64::MAX)).unwrap_or(u32::MAX)
    }
}

impl Search<'_> {
    pub(crate) fn confined_to(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    pub(crate) fn try_place(mut self, wishes: &[Wish<'_>]) -> Option<(Placement, Fit)> {
        self.place_all(wishes).ok()
    }

    /// The most of these pods that one domain of their required level holds, and that domain.
    pub(crate) fn roomiest(&self, wish: &Wish<'_>) -> (u32, Scope) {
        Tally::new(self, wish).and_then(|tally| tally.roomiest()).unwrap_or_default()
    }

    /// On failure, gives the pod set that found no nodes.
    pub(super) fn place_all(&mut self, wishes: &[Wish<'_>]) -> Result<(Placement, Fit), usize> {
        let mut shares: Vec<Option<Shares>> = wishes.iter().map(|wish| (wish.count == 0).then(Vec::new)).collect();
        let mut fit = Fit::default();
        // Small pods fit into what large ones leave more often than the other way round.
        let mut largest_first: Vec<usize> = (0..wishes.len()).collect();
        largest_first.sort_by_key(|at| Reverse((wishes[*at].required, wishes[*at].key_amount())));
        for at in largest_first {
            let partner =
                (0..wishes.len()).find(|other| wishes[at].is_grouped_with(&wishes[*other]) && wishes[*other].count > 0);
            let own = match partner {
                _ if shares[at].is_some() => continue,
                Some(partner) => {
                    let (leader, workers) = if wishes[partner].count == 1 { (partner, at) } else { (at, partner) };
                    let (node, rest, fit) = self.place_group(&wishes[leader], &wishes[workers]).ok_or(workers)?;
                    (shares[leader], shares[workers]) = (Some(vec![(node, 1)]), Some(rest));
                    fit
                }
                None => {
                    let (taken, fit) = self.place_one(&wishes[at]).ok_or(at)?;
                    shares[at] = Some(taken);
                    fit
                }
            };
            fit = Fit {
                widened: fit.widened + own.widened,
                is_split: fit.is_split || own.is_split,
                waste: fit.waste + own.waste,
            };
        }
        let placed = wishes.iter().zip(shares).map(|(wish, shares)| PodSetPlacement {
            name: wish.pod_set.name.clone(),
            requests: wish.requests(self.lessons),
            nodes: shares.into_iter().flatten().map(|(node, pods)| (self.nodes.all[node].name.clone(), pods)).collect(),
        });
        Ok((placed.collect(), fit))
    }

    /// How good the placement would be. For one pod set that is known before its pods are shared out, which costs more.
    pub(crate) fn rate(self, wishes: &[Wish<'_>]) -> Option<Fit> {
        match wishes {
            [sole] if sole.count > 0 => self.choose(sole).map(|(_, fit)| fit),
            _ => self.try_place(wishes).map(|(_, fit)| fit),
        }
    }

    pub(super) fn place_one(&mut self, wish: &Wish<'_>) -> Option<(Shares, Fit)> {
        let (spot, fit) = self.choose(wish)?;
        let shares = match spot {
            Spot::Node(node) => vec![(node, wish.count)],
            Spot::Domain(tally, domain) => tally.fill(self, domain, wish.count.into()),
        };
        self.take(&shares, &self.needs(&wish.requests(self.lessons)), 1);
        Some((shares, fit))
    }

    /// One node if one holds all the pods, and else the tightest domain of the narrowest level that does.
    fn choose<'w>(&self, wish: &'w Wish<'w>) -> Option<(Spot<'w>, Fit)> {
        if self.is_too_full(wish) {
            return None;
        }
        let needs = self.needs(&wish.requests(self.lessons));
        let could_share = needs.iter().all(|need| {
            need.position.is_some_and(|position| need.pods_in(self.nodes.largest.get(position)) >= wish.count)
        });
        match could_share.then(|| self.with_packing(wish, |packing| self.one_node(packing, wish, &needs))).flatten() {
            Some(Some((node, waste))) => Some((Spot::Node(node), Fit { waste, ..Fit::default() })),
            Some(None) if wish.count == 1 => None,
            _ => {
                let tally = Tally::new(self, wish)?;
                let mut depths = could_share.then_some(tally.layout.leaf_depth()).into_iter().chain(tally.depths());
                let domain = depths.find_map(|depth| tally.tightest(self, tally.enough_at(depth)))?;
                let fit = fit_in(&tally, domain);
                Some((Spot::Domain(tally, domain), fit))
            }
        }
    }

    /// Finds out without a pass over the nodes that most workers of a busy fleet have no room.
    fn is_too_full(&self, wish: &Wish<'_>) -> bool {
        let (each, count) = (i128::from(wish.key_amount().1), i128::from(wish.count));
        self.sees_what_is_free() && self.nodes.free_soon(wish.key_resource()) < each * count
            || each > 0 && self.with_packing(wish, |packing| packing.holds(each, wish.count) < count) == Some(true)
    }

    /// A packing knows what is free in the whole cluster, and so serves only searches that see no more than that.
    pub(super) fn with_packing<T>(&self, wish: &Wish<'_>, read: impl FnOnce(&Packing) -> T) -> Option<T> {
        let serves = self.sees_what_is_free() && self.scope.depth == 0;
        let position = self.nodes.position(wish.key_resource()).filter(|_| serves)?;
        let key = PackedBy { position, is_accelerator: wish.key_amount().0, horizon: self.horizon };
        Some(read(self.nodes.directory.borrow_mut().packing(&self.nodes.all, &wish.sieve, key)))
    }

    fn sees_what_is_free(&self) -> bool {
        matches!(self.horizon, Horizon::Now | Horizon::Soon) && !self.overlay.frees()
    }

    /// On a worker that is nearly full: the only nodes that could hold a pod.
    pub(super) fn few_with_room(&self, wish: &Wish<'_>) -> Option<Vec<usize>> {
        let (each, most) = (i128::from(wish.key_amount().1), self.nodes.all.len() / 4);
        self.with_packing(wish, |packing| packing.few_with(each, most)).flatten().filter(|_| each > 0)
    }

    fn one_node(&self, packing: &Packing, wish: &Wish<'_>, needs: &[Need]) -> Option<(usize, u64)> {
        let holds_all = |node: usize| {
            needs.iter().all(|need| need.pods_in(self.room(node, need.position)) >= wish.count)
                && self.is_open(node, &wish.sieve)
        };
        let amount = i128::from(wish.key_amount().1) * i128::from(wish.count);
        (wish.count <= wish.most_on_a_node()).then(|| packing.best(amount, &holds_all)).flatten()
    }

    /// The leader goes where it displaces the fewest workers, so the group fits a domain whenever it can.
    fn place_group(&mut self, leader: &Wish<'_>, workers: &Wish<'_>) -> Option<(usize, Shares, Fit)> {
        let (leaders, mut tally) = (Tally::new(self, leader)?, Tally::new(self, workers)?);
        let key = self.nodes.position(leader.key_resource());
        for depth in tally.depths() {
            let mut domains: Vec<Domain> = tally.enough_at(depth).collect();
            domains.sort_by_key(|domain| tally.holds(*domain));
            for domain in domains {
                let Some(same) = leaders.layout.resolve(&self.nodes.all, tally.layout.scope_of(domain)) else {
                    continue;
                };
                let seats =
                    leaders.layout.within(same, leaders.layout.leaf_depth()).filter(|leaf| leaders.holds(*leaf) > 0);
                let costs = seats.map(|leaf| {
                    let node = leaders.layout.nodes[leaf.index];
                    self.take(&[(node, 1)], &leaders.needs, 1);
                    let displaced = tally.leaf(node).map_or(0, |leaf| tally.holds(leaf) - tally.on_node(self, node));
                    self.take(&[(node, 1)], &leaders.needs, -1);
                    (displaced, self.room(node, key), node)
                });
                let leaves_room =
                    |(displaced, ..): &(u64, i128, usize)| tally.holds(domain) - displaced >= workers.count.into();
                if let Some((.., node)) = costs.min().filter(leaves_room) {
                    self.take(&[(node, 1)], &leaders.needs, 1);
                    tally.update(self, node);
                    let shares = tally.fill(self, domain, workers.count.into());
                    self.take(&shares, &tally.needs, 1);
                    return Some((node, shares, fit_in(&tally, domain)));
                }
            }
        }
        None
    }

    fn take(&mut self, shares: &[(usize, u32)], needs: &[Need], sign: i128) {
        for (node, pods) in shares {
            for need in needs {
                self.overlay.add(*node, need.position.unwrap_or_default(), -sign * need.amount * i128::from(*pods));
            }
        }
    }

    pub(super) fn needs(&self, requests: &Amounts) -> Vec<Need> {
        let need = |(resource, amount)| Need { position: self.nodes.position(resource), amount: i128::from(amount) };
        needed(requests).map(need).collect()
    }

    /// Whether a node that passes the sieve takes pods at this horizon.
    pub(super) fn is_open(&self, node: usize, sieve: &Sieve) -> bool {
        let found = &self.nodes.all[node];
        self.horizon == Horizon::Ever
            || found.takes(sieve) && (self.takes_kept || !found.is_kept) && !self.avoided.contains(&node)
    }

    pub(super) fn room(&self, node: usize, position: Option<usize>) -> i128 {
        position.map_or(0, |position| {
            self.nodes.all[node].room(self.horizon).get(position) + self.overlay.get(node, position)
        })
    }
}

fn fit_in(tally: &Tally<'_>, domain: Domain) -> Fit {
    let (wish, is_split) = (tally.wish, domain.depth < tally.layout.leaf_depth());
    let waste = if is_split && wish.preferred > 0 { tally.holds(domain) - u64::from(wish.count) } else { 0 };
    Fit { widened: wish.preferred.saturating_sub(domain.depth), is_split, waste }
}
