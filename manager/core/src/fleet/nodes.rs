//! One worker's nodes, and what is booked on them.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::directory::Directory;
use super::layout::Layout;
use super::wish::{Sieve, is_passing};
use crate::horizon::{Horizon, Tenure};
use crate::records::PODS;
use crate::{Amounts, Name, NodeRecord, Placement};

#[derive(Debug, Default)]
pub(crate) struct Nodes {
    pub(super) all: Vec<Node>,
    pub(super) by_name: FxHashMap<Name, usize>,
    slices: FxHashMap<Name, Vec<Name>>,
    /// The position of each resource in the nodes' vectors.
    resources: FxHashMap<Name, usize>,
    /// The sums of what is free on usable nodes.
    free: Vector,
    free_soon: Vector,
    /// The most of each resource that any node has ever had.
    pub(super) largest: Vector,
    /// A cache, which searches fill though they change nothing.
    pub(super) directory: RefCell<Directory>,
}

/// A node that a slice reports or a booking names. Bookings may arrive first and outlast the report.
#[derive(Debug)]
pub(super) struct Node {
    pub(super) name: Name,
    /// The node, and the slice that reported it last. Boxed, so that a pass over the nodes reads little memory.
    report: Option<Box<(NodeRecord, Name)>>,
    /// Whether it is usable and has no passing taint, which spares searches a look at its record.
    is_sound: bool,
    /// By horizon: what is allocatable, less the foreign pods and bookings that count there.
    room: [Vector; Horizon::ALL.len()],
    pub(super) bookings: usize,
    /// Whether it is kept for a workload that has asked the autoscaler for nodes.
    pub(super) is_kept: bool,
}

/// Amounts by the position of their resource. Positions past the end are zero. Few workers have more than six resources.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vector(SmallVec<[i128; 6]>);

impl Vector {
    pub(super) fn get(&self, position: usize) -> i128 {
        self.0.get(position).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, position: usize, amount: i128) {
        if self.0.len() <= position {
            self.0.resize(position + 1, 0);
        }
        self.0[position] += amount;
    }

    pub(super) fn amounts(&self) -> impl Iterator<Item = (usize, i128)> {
        self.0.iter().copied().enumerate().filter(|(_, amount)| *amount != 0)
    }
}

/// What a new reading of a slice means for waiting workloads.
#[derive(Debug, Default)]
pub(crate) struct SliceChange {
    /// The nodes that came, went, or changed in what they could ever hold: as they were, and as they are.
    pub(crate) were: Vec<NodeRecord>,
    pub(crate) are: Vec<NodeRecord>,
    /// The nodes that may hold more now.
    pub(crate) freed: Vec<Name>,
}

impl Nodes {
    pub(super) fn position(&self, resource: &str) -> Option<usize> {
        self.resources.get(resource).copied()
    }

    pub(super) fn layout(&self, sieve: &Arc<Sieve>) -> Arc<Layout> {
        self.directory.borrow_mut().layout(&self.all, sieve)
    }

    /// Sorts the nodes ahead of need, so that a job does not wait for that on every cluster at once.
    pub(crate) fn sort_by(&self, levels: &[Name]) {
        self.directory.borrow_mut().order(&self.all, levels);
    }

    /// How much of a resource is free over all usable nodes.
    pub(crate) fn free(&self, resource: &str) -> i128 {
        self.position(resource).map_or(0, |position| self.free.get(position))
    }

    /// The same once all that is leaving has gone.
    pub(super) fn free_soon(&self, resource: &str) -> i128 {
        self.position(resource).map_or(0, |position| self.free_soon.get(position))
    }

    pub(crate) fn set_slice(&mut self, slice: &Name, records: Vec<NodeRecord>) -> SliceChange {
        let mut change = SliceChange::default();
        let mut names: Vec<Name> = records.iter().map(|record| record.name.clone()).collect();
        names.sort_unstable();
        for name in self.slices.remove(slice).unwrap_or_default() {
            let reported_here = |node: &Node| node.report.as_deref().is_some_and(|(_, from)| from == slice);
            if names.binary_search(&name).is_err()
                && self.by_name.get(&name).is_some_and(|at| reported_here(&self.all[*at]))
            {
                change.were.extend(self.set_report(&name, None));
            }
        }
        for new in records {
            let lasting =
                |node: &NodeRecord| node.taints.iter().filter(|taint| !is_passing(taint)).cloned().collect::<Vec<_>>();
            let known = self.by_name.get(&new.name).and_then(|at| self.all[*at].record());
            let alike = known.filter(|old| {
                (&old.labels, &old.allocatable, lasting(old)) == (&new.labels, &new.allocatable, lasting(&new))
            });
            let is_reshaped = alike.is_none();
            if let Some(old) = alike {
                let uses_less = |(resource, used): (&Name, &i64)| new.foreign_use.get(resource).unwrap_or(&0) < used;
                if new.usable && (!old.usable || old.taints != new.taints || old.foreign_use.iter().any(uses_less)) {
                    change.freed.push(new.name.clone());
                }
            } else {
                change.are.push(new.clone());
            }
            let old = self.set_report(&new.name.clone(), Some((new, slice.clone())));
            change.were.extend(old.filter(|_| is_reshaped));
        }
        if change.is_reshaped() {
            self.directory = RefCell::default();
        }
        if !names.is_empty() {
            self.slices.insert(slice.clone(), names);
        }
        change
    }

    /// Forgets every report, and keeps the bookings.
    pub(crate) fn clear_slices(&mut self) {
        for slice in self.slices.keys().cloned().collect::<Vec<Name>>() {
            self.set_slice(&slice, Vec::new());
        }
    }

    /// Gives the report that it replaces.
    fn set_report(&mut self, name: &Name, report: Option<(NodeRecord, Name)>) -> Option<NodeRecord> {
        let mut replaced = None;
        self.edit(name, |node, resources| {
            let old = node.report.take().map(|old| *old);
            for (record, sign) in [(&old, -1), (&report, 1)] {
                let Some((record, _)) = record else { continue };
                for horizon in Horizon::ALL {
                    let room = &mut node.room[horizon as usize];
                    shift(room, resources, &record.allocatable, sign);
                    if horizon != Horizon::Ever {
                        shift(room, resources, &record.foreign_use, -sign);
                    }
                }
            }
            node.is_sound =
                report.as_ref().is_some_and(|(record, _)| record.usable && !record.taints.iter().any(is_passing));
            node.report = report.map(Box::new);
            replaced = old.map(|(record, _)| record);
        });
        replaced
    }

    pub(crate) fn book(&mut self, placement: &Placement, tenure: Tenure) {
        self.post(placement, tenure, 1);
    }

    pub(crate) fn release(&mut self, placement: &Placement, tenure: Tenure) {
        self.post(placement, tenure, -1);
    }

    fn post(&mut self, placement: &Placement, tenure: Tenure, sign: i8) {
        for pod_set in placement.iter() {
            let mut each = Vector::default();
            for amounts in [&pod_set.requests, &Amounts::from([(PODS.into(), 1)])] {
                shift(&mut each, &mut self.resources, amounts, -i128::from(sign));
            }
            for (name, pods) in &pod_set.nodes {
                self.edit(name, |node, _| {
                    node.bookings = node.bookings.saturating_add_signed(sign.into());
                    for horizon in Horizon::ALL.into_iter().filter(|horizon| horizon.counts(tenure)) {
                        for (position, amount) in each.amounts() {
                            node.room[horizon as usize].add(position, amount * i128::from(*pods));
                        }
                    }
                });
            }
        }
    }

    /// Changes one node, keeps the total right, and drops the node once nothing names it.
    fn edit(&mut self, name: &Name, change: impl FnOnce(&mut Node, &mut FxHashMap<Name, usize>)) {
        let at = *self.by_name.entry(name.clone()).or_insert_with(|| {
            self.all.push(Node {
                name: name.clone(),
                report: None,
                is_sound: false,
                room: Default::default(),
                bookings: 0,
                is_kept: false,
            });
            self.all.len() - 1
        });
        let node = &mut self.all[at];
        node.count_into([&mut self.free, &mut self.free_soon], -1);
        change(node, &mut self.resources);
        node.count_into([&mut self.free, &mut self.free_soon], 1);
        for (position, size) in node.room(Horizon::Ever).amounts() {
            self.largest.add(position, (size - self.largest.get(position)).max(0));
        }
        if node.report.is_some() || node.bookings > 0 {
            self.directory.get_mut().touch(at, self.all.len());
        } else {
            self.directory = RefCell::default();
            self.all.swap_remove(at);
            self.by_name.remove(name);
            if let Some(moved) = self.all.get(at) {
                self.by_name.insert(moved.name.clone(), at);
            }
        }
    }
}

impl SliceChange {
    pub(crate) fn is_reshaped(&self) -> bool {
        !self.were.is_empty() || !self.are.is_empty()
    }
}

impl Node {
    pub(super) fn record(&self) -> Option<&NodeRecord> {
        self.report.as_deref().map(|(record, _)| record)
    }

    /// Whether it takes new pods that pass this sieve.
    pub(super) fn takes(&self, sieve: &Sieve) -> bool {
        self.is_sound
            || self.record().is_some_and(|record| record.usable && sieve.untolerated(&record.taints).is_none())
    }

    pub(super) fn room(&self, horizon: Horizon) -> &Vector {
        &self.room[horizon as usize]
    }

    pub(super) fn is_usable(&self) -> bool {
        self.report.as_deref().is_some_and(|(record, _)| record.usable)
    }

    fn count_into(&self, totals: [&mut Vector; 2], sign: i128) {
        for (total, horizon) in totals.into_iter().zip([Horizon::Now, Horizon::Soon]).filter(|_| self.is_usable()) {
            for (position, free) in self.room(horizon).amounts() {
                total.add(position, sign * free.max(0));
            }
        }
    }
}

fn shift(vector: &mut Vector, resources: &mut FxHashMap<Name, usize>, amounts: &Amounts, times: i128) {
    for (resource, amount) in amounts {
        let next = resources.len();
        vector.add(*resources.entry(resource.clone()).or_insert(next), times * i128::from(*amount));
    }
}
