//! Follows whether one workload would have quota and room, while others are taken away and put back.

use std::cmp::Reverse;

use super::Occupant;
use crate::admission::fewest_parts;
use crate::fleet::{Nodes, Outlook, Overlay, Place, Spread};
use crate::horizon::Horizon;
use crate::queues::{Column, Draw, Lease, QuotaForest, QuotaView, Reach};
use crate::{Name, Placement};

pub(crate) struct Trial<'a> {
    forest: &'a QuotaForest,
    /// It counts the workload itself, unless that is a hero, whose donors are chosen last.
    pub(super) view: QuotaView<'a>,
    draw: &'a Draw,
    may_borrow: bool,
    reach: Option<Reach<'a>>,
    /// The cluster on which it needs room, or those over which it is split.
    pub(super) outlooks: Vec<(&'a Name, Outlook<'a>)>,
    pins: Vec<Pin<'a>>,
}

struct Pin<'a> {
    cluster: &'a Name,
    nodes: &'a Nodes,
    needed: Spread,
    freed: Overlay,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(
        forest: &'a QuotaForest,
        view: QuotaView<'a>,
        draw: &'a Draw,
        may_borrow: bool,
        outlooks: Vec<(&'a Name, Outlook<'a>)>,
    ) -> Self {
        Self { forest, view, draw, may_borrow, reach: None, outlooks, pins: Vec::new() }
    }

    pub(super) fn under(self, lease: Option<&'a Lease>) -> Self {
        Self { reach: lease.map(|lease| Reach::new(lease, self.draw)), ..self }
    }

    /// Makes it need exactly these nodes.
    pub(crate) fn pin(&mut self, cluster: &'a Name, nodes: &'a Nodes, placement: &Placement) {
        self.pins.push(Pin { cluster, nodes, needed: nodes.spread(placement), freed: Overlay::default() });
    }

    pub(crate) fn remove(&mut self, occupant: &Occupant) {
        self.free(occupant, 1);
    }

    pub(super) fn put_back(&mut self, occupant: &Occupant) {
        self.free(occupant, -1);
    }

    fn free(&mut self, occupant: &Occupant, sign: i128) {
        if let Some(draw) = self.forest.held_by(occupant) {
            self.view.apply(draw, -sign);
            self.reach.iter().for_each(|reach| reach.follow(draw, sign));
        }
        for (cluster, outlook) in &mut self.outlooks {
            if let Some(placement) = occupant.placement_on(cluster) {
                outlook.free(&outlook.spread(placement), sign);
            }
        }
        for Pin { cluster, nodes, freed, .. } in &mut self.pins {
            if let Some(placement) = occupant.placement_on(cluster) {
                freed.free(&nodes.spread(placement), sign);
            }
        }
    }

    /// The columns in which it lacks quota.
    pub(super) fn short(&self) -> impl Iterator<Item = Column> {
        let is_short = |(column, needed): &&(Column, i128)| match &self.reach {
            Some(reach) => !reach.covers(&self.view, *column, *needed),
            None => self.view.room(self.draw.queue, *column, self.may_borrow) < 0,
        };
        self.draw.amounts.iter().filter(is_short).map(|(column, _)| *column)
    }

    pub(crate) fn has_quota(&self) -> bool {
        self.short().next().is_none()
    }

    pub(crate) fn has_room(&self) -> bool {
        match self.outlooks.as_slice() {
            [] => self.pins.iter().all(|pin| pin.nodes.have_room(&pin.needed, Horizon::Soon, &pin.freed)),
            [(_, whole)] => whole.fits(),
            [(_, first), ..] => {
                self.outlooks.iter().map(|(_, part)| u64::from(part.share().1)).sum::<u64>() >= first.share().0.into()
            }
        }
    }

    /// The cheaper question comes first.
    #[expect(clippy::if_same_then_else, reason = "the order differs")]
    pub(crate) fn fits(&self) -> bool {
        if self.reach.is_some() { self.has_room() && self.has_quota() } else { self.has_quota() && self.has_room() }
    }

    /// Of the nodes that the workload could use and that this one is on, the one with most room.
    pub(crate) fn emptiest_node_of(&self, occupant: &Occupant) -> Option<impl Ord + Copy + use<>> {
        let on = |(at, (cluster, outlook)): (usize, &(&Name, Outlook<'_>))| {
            let spread = outlook.spread(occupant.placement_on(cluster)?);
            spread.iter().map(|(node, _)| (Reverse(outlook.emptiness(*node)), at, *node)).min()
        };
        self.outlooks.iter().enumerate().filter_map(on).min()
    }

    pub(crate) fn place(&self) -> Option<Place> {
        match self.outlooks.as_slice() {
            [] => Some(Place::new()),
            [(cluster, whole)] => Some(vec![((*cluster).clone(), whole.place()?)]),
            parts @ [(_, first), ..] => {
                let room: Vec<u32> = parts.iter().map(|(_, part)| part.share().1).collect();
                let place = |(at, pods): (usize, u32)| Some((parts[at].0.clone(), parts[at].1.place_part(pods)?));
                fewest_parts(&room, first.share().0, u32::MAX)?.into_iter().map(place).collect()
            }
        }
    }

    /// Puts back, the last first, each of the removed without which the goal is still met.
    pub(crate) fn spare<T>(
        &mut self,
        removed: &mut Vec<T>,
        occupant: impl Fn(&T) -> &Occupant,
        goal: impl Fn(&Self) -> bool,
    ) {
        for at in (0..removed.len()).rev() {
            self.put_back(occupant(&removed[at]));
            if goal(self) {
                removed.remove(at);
            } else {
                self.remove(occupant(&removed[at]));
            }
        }
    }
}
