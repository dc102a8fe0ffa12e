//! The workloads that hold quota or claim it, as those who want it see them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::fleet::Place;
use crate::horizon::Tenure;
use crate::lifecycle::EntryId;
use crate::records::node_names;
use crate::{AttemptId, Charge, Key, Name, Placement, Time, Victim};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Occupant {
    pub(crate) entry: EntryId,
    /// Its job's, or else its Workload's.
    pub(crate) name: Key,
    pub(crate) tag: u64,
    pub(crate) charge: Arc<Charge>,
    /// How many its charge counts.
    pub(crate) accelerators: i128,
    pub(crate) attempts: Vec<AttemptId>,
    pub(crate) place: Place,
    pub(crate) tenure: Tenure,
    /// Whether it leaves by being stopped, which takes a while, and not by having finished.
    pub(crate) stopping: bool,
    /// Whether its leaving no longer depends on any claim.
    pub(crate) evicted: bool,
    pub(crate) priority: i32,
    pub(crate) created: Time,
    pub(crate) reserved_at: Time,
    pub(crate) protection: Protection,
    /// Since when it has worked without saving. `None` until it runs.
    pub(crate) unsaved_since: Option<Time>,
    pub(crate) loses_at_most: Duration,
    /// When its time limit and its grace period will have ended it.
    pub(crate) ends_by: Option<Time>,
}

/// What keeps a workload from being a victim.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Protection {
    /// The priority that counts inside its queue, which aging may have lifted.
    pub(crate) priority: i32,
    /// By `minRuntime` or a spent budget.
    pub(crate) shielded: bool,
    /// It was not allowed to borrow, so a lender takes others first.
    pub(crate) nominal_only: bool,
    /// An eviction could not be carried out now.
    pub(crate) out_of_reach: bool,
}

/// Names one attempt of one workload in a claim. It is stored, so the function must never change: FNV-1a.
pub(crate) fn tag_of(key: &Key, attempt: u64) -> u64 {
    let bytes = key.namespace.bytes().chain([b'/']).chain(key.name.bytes()).chain(attempt.to_be_bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

impl Occupant {
    pub(crate) fn unsaved(&self, now: Time) -> Duration {
        self.unsaved_since.map_or(Duration::ZERO, |since| now.since(since).min(self.loses_at_most))
    }

    /// Its accelerators, times how long it has not saved.
    pub(crate) fn loss(&self, now: Time) -> Duration {
        self.unsaved(now).saturating_mul(self.accelerators.try_into().unwrap_or(u32::MAX))
    }

    pub(crate) fn placement_on(&self, cluster: &str) -> Option<&Placement> {
        self.place.iter().find(|(name, _)| **name == *cluster).map(|(_, placement)| placement)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Occupants {
    /// By queue, then by priority.
    staying: FxHashMap<Name, BTreeMap<(i32, EntryId), Arc<Occupant>>>,
    leaving: BTreeMap<EntryId, Arc<Occupant>>,
    by_tag: FxHashMap<u64, Arc<Occupant>>,
}

impl Occupants {
    pub(crate) fn insert(&mut self, occupant: &Arc<Occupant>) {
        self.by_tag.insert(occupant.tag, occupant.clone());
        if occupant.tenure.leaving {
            self.leaving.insert(occupant.entry, occupant.clone());
        } else {
            let queue = self.staying.entry(occupant.charge.cluster_queue.clone()).or_default();
            queue.insert((occupant.priority, occupant.entry), occupant.clone());
        }
    }

    pub(crate) fn remove(&mut self, occupant: &Occupant) {
        self.by_tag.remove(&occupant.tag);
        self.leaving.remove(&occupant.entry);
        let name = &occupant.charge.cluster_queue;
        if let Some(queue) = self.staying.get_mut(name) {
            queue.remove(&(occupant.priority, occupant.entry));
            if queue.is_empty() {
                self.staying.remove(name);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.by_tag.len()
    }

    pub(crate) fn tagged(&self, tag: u64) -> Option<&Occupant> {
        self.by_tag.get(&tag).map(Arc::as_ref)
    }

    /// In no order.
    pub(crate) fn staying(&self) -> impl Iterator<Item = &Occupant> {
        self.staying.values().flat_map(BTreeMap::values).map(Arc::as_ref)
    }

    pub(super) fn leaving(&self) -> impl Iterator<Item = &Occupant> {
        self.leaving.values().map(Arc::as_ref)
    }

    /// The attempts on a worker that a claim counts on: its victims, and others that are leaving its nodes.
    pub(crate) fn making_way(&self, cluster: &str, claimed: &Placement, victims: &[Victim]) -> Vec<AttemptId> {
        let (nodes, tags): (BTreeSet<&Name>, BTreeSet<u64>) =
            (node_names(claimed).collect(), victims.iter().map(|victim| victim.tag).collect());
        let is_in_the_way = |one: &&Occupant| {
            let held = one.placement_on(cluster).filter(|_| !tags.contains(&one.tag));
            held.is_some_and(|held| node_names(held).any(|node| nodes.contains(node)))
        };
        let named = tags.iter().filter_map(|tag| self.tagged(*tag)).filter(|one| one.placement_on(cluster).is_some());
        let all = named.chain(self.leaving().filter(is_in_the_way));
        let attempts = all.filter(|one| !one.tenure.claimed).flat_map(|one| &one.attempts);
        attempts.filter(|attempt| *attempt.cluster == *cluster).cloned().collect()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Occupant> {
        self.staying().chain(self.leaving())
    }

    pub(crate) fn of<'a>(&'a self, queue: &'a str) -> impl Iterator<Item = &'a Occupant> {
        self.up_to(queue, i32::MAX).chain(self.leaving().filter(move |one| *one.charge.cluster_queue == *queue))
    }

    /// Those of a queue that stay, and whose own priority is at most this.
    pub(crate) fn up_to(&self, queue: &str, priority: i32) -> impl Iterator<Item = &Occupant> {
        let within =
            self.staying.get(queue).into_iter().flat_map(move |queue| queue.range(..=(priority, EntryId::LAST)));
        within.map(|(_, occupant)| &**occupant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_stay_as_they_were_stored() {
        assert_eq!(tag_of(&Key::new("team", "job-train-1a2b3"), 1_800_000_000), 0x4c1e_3846_b2d3_e38f);
    }
}
