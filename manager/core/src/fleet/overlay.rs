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
            let more = self.by_node.entry(*node).or_default();
            for (position, amount) in taken.amounts() {
                more.add(position, sign * amount);
                self.frees |= more.get(position) > 0;
            }
        }
    }
}

impl Nodes {
    pub(crate) fn spread(&self, placement: &Placement) -> Spread {
        let mut spread = Spread::new();
        self.each_share(placement, |node, each, pods| {
            let mut taken = Vector::default();
            each.amounts().for_each(|(position, amount)| taken.add(position, amount * pods));
            spread.push((node, taken));
        });
        spread.sort_unstable_by_key(|(node, _)| *node);
        spread.dedup_by(|(node, more), (same, sum)| {
            more.amounts().filter(|_| node == same).for_each(|(position, amount)| sum.add(position, amount));
            node == same
        });
        spread
    }

    /// For each pod set and each known node that it is on: what one pod takes, and how many there are.
    fn each_share(&self, placement: &Placement, mut visit: impl FnMut(usize, &Vector, i128)) {
        for pod_set in placement.iter() {
            let mut each = Vector::default();
            for (resource, amount) in pod_set.requests.iter().map(|(it, amount)| (&**it, *amount)).chain([(PODS, 1)]) {
                self.position(resource).inspect(|position| each.add(*position, amount.into()));
            }
            for (node, pods) in pod_set.nodes.iter().filter_map(|(name, pods)| Some((self.by_name.get(name)?, pods))) {
                visit(*node, &each, (*pods).into());
            }
        }
    }

    pub(crate) fn vacate(&self, overlay: &mut Overlay, placement: &Placement) {
        self.each_share(placement, |node, each, pods| {
            let more = overlay.by_node.entry(node).or_default();
            each.amounts().for_each(|(position, amount)| more.add(position, amount * pods));
            overlay.frees = true;
        });
    }

    /// The overlay in which this placement is not booked.
    pub(crate) fn without(&self, placement: &Placement) -> Overlay {
        let mut overlay = Overlay::default();
        self.vacate(&mut overlay, placement);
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
