//! Room that is freed or taken on trial. Nodes go by their index, so none of this outlives a step.

use rustc_hash::FxHashMap;

use super::nodes::{Nodes, Vector};
use crate::Placement;
use crate::horizon::Horizon;
use crate::records::{PODS, node_names};

/// What a placement takes on each of its nodes.
pub(crate) type Spread = Vec<(usize, Vector)>;

/// By node: how much more room there is than is booked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overlay {
    by_node: FxHashMap<usize, Vector>,
    frees: bool,
}

impl Overlay {
    pub(super) fn get(&self, node: usize, position: usize) -> i128 {
        self.of(node).map_or(0, |more| more.get(position))
    }

    pub(super) fn of(&self, node: usize) -> Option<&Vector> {
        self.by_node.get(&node)
    }

    pub(super) fn add(&mut self, node: usize, position: usize, amount: i128) {
        let more = self.by_node.entry(node).or_default();
        more.add(position, amount);
        self.frees |= more.get(position) > 0;
    }

    /// Whether it may give any node more room than it has.
    pub(super) fn frees(&self) -> bool {
        self.frees
    }

    /// Frees room with `sign` 1, and takes it with -1.
    pub(crate) fn free(&mut self, spread: &[(usize, Vector)], sign: i128) {
        for (node, taken) in spread {
            for (position, amount) in taken.amounts() {
                self.add(*node, position, sign * amount);
            }
        }
    }
}

impl Nodes {
    pub(crate) fn spread(&self, placement: &Placement) -> Spread {
        let mut spread = Overlay::default();
        for pod_set in placement.iter() {
            let requests = pod_set.requests.iter().map(|(resource, amount)| (&**resource, *amount));
            let each = requests.chain([(PODS, 1)]).filter_map(|(it, amount)| Some((self.position(it)?, amount)));
            let mut each: Vec<(usize, i64)> = each.collect();
            // So that each vector is allocated once.
            each.sort_unstable_by(|one, other| other.cmp(one));
            for (node, pods) in pod_set.nodes.iter().filter_map(|(name, pods)| Some((self.by_name.get(name)?, pods))) {
                for (position, amount) in &each {
                    spread.add(*node, *position, i128::from(*amount) * i128::from(*pods));
                }
            }
        }
        spread.by_node.into_iter().collect()
    }

    /// The overlay in which this placement is not booked.
    pub(crate) fn without(&self, placement: &Placement) -> Overlay {
        let mut overlay = Overlay::default();
        overlay.free(&self.spread(placement), 1);
        overlay
    }

    pub(crate) fn are_usable(&self, placement: &Placement) -> bool {
        node_names(placement).all(|name| self.by_name.get(name).is_some_and(|node| self.all[*node].is_usable()))
    }

    pub(crate) fn have_room(&self, spread: &Spread, horizon: Horizon, overlay: &Overlay) -> bool {
        spread.iter().all(|(node, needed)| {
            let room = self.all[*node].room(horizon);
            needed.amounts().all(|(position, amount)| room.get(position) + overlay.get(*node, position) >= amount)
        })
    }

    /// Takes out of `withheld` the free room that `spread` will need besides what is leaving and what is `awaited`.
    pub(crate) fn withhold(&self, withheld: &mut Overlay, spread: &Spread, awaited: &Overlay) {
        for (node, needed) in spread {
            let room = |horizon, position| self.all[*node].room(horizon).get(position);
            for (position, amount) in needed.amounts() {
                let coming =
                    room(Horizon::Soon, position) - room(Horizon::Now, position) + awaited.get(*node, position);
                let more = amount - coming + withheld.get(*node, position);
                withheld.add(*node, position, -more.max(0));
            }
        }
    }
}
