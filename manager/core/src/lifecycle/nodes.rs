//! An attempt's nodes after they were first chosen: choosing them again, replacing failed ones, and saying where they are.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::attempt::{Attempt, Presence};
use super::entry::Entry;
use super::workload::{Step, set_status};
use crate::fleet::Overlay;
use crate::horizon::Horizon;
use crate::records::node_names;
use crate::text::some_of;
use crate::{Core, Lessons, Name, Placement, Progress, Reservation, Stage, Status};

/// Pods that fail on node after node may be the cause themselves. So an attempt ends once this many more nodes have failed
/// it than it has.
const SPARE_NODES: usize = 3;
/// A shim lists no more than this many failed nodes, so a list this long may be incomplete.
const MOST_FAILED_NODES: usize = 256;

impl Core {
    pub(super) fn replan(&mut self, attempt: &mut Attempt, planned: Placement, booked: Placement) {
        let tenure = attempt.booking.unwrap_or_default();
        self.set_booking(attempt, None);
        attempt.replanned = attempt.presence != Presence::Planned && attempt.presence != Presence::Unknown;
        (attempt.planned, attempt.placement, attempt.topology) = (planned, booked, None);
        self.set_booking(attempt, Some(tenure));
    }

    /// Nodes are stored only in Assignments, so a booking that has none is lost in a restart. And a check may narrow
    /// the choice of nodes after they were booked.
    pub(super) fn book_again(
        &mut self,
        entry: &Entry,
        attempt: &mut Attempt,
        held: &Reservation,
    ) -> Result<(), String> {
        if held.provisions() && attempt.planned.is_empty() {
            return Ok(());
        }
        self.set_booking(attempt, None);
        let wishes = self.wishes_of(entry, attempt, held)?;
        let (lessons, nodes) = (entry.lessons(&attempt.id.cluster), &self.fleet.worker_mut(&attempt.id.cluster).nodes);
        let placement = nodes
            .search(&lessons, Horizon::Now, Overlay::default())
            .place(&wishes)
            .map_err(|obstacle| obstacle.message)?;
        self.replan(attempt, placement.clone(), placement);
        Ok(())
    }

    pub(super) fn replace_failed_nodes(&mut self, entry: &Entry, attempt: &mut Attempt, held: &Reservation) {
        let is_running = attempt.progress() == Progress::Accepted && entry.permission().is_some();
        let report =
            attempt.report().filter(|_| is_running && !attempt.replanned && self.fleet.is_active(&attempt.id.cluster));
        let Some(failed) = report.map(|report| &report.lessons.failed_nodes).filter(|failed| !failed.is_empty()) else {
            return;
        };
        if attempt.is_stranded || !node_names(&attempt.placement).any(|node| failed.contains(node)) {
            return;
        }
        let lost = some_of(node_names(&attempt.placement).filter(|node| failed.contains(node)));
        let is_hopeless = failed.len() >= MOST_FAILED_NODES.min(node_names(&attempt.planned).count() + SPARE_NODES);
        let requests = attempt.planned.iter().map(|pod_set| (pod_set.name.clone(), pod_set.requests.clone()));
        let mut failed_nodes = entry.lessons(&attempt.id.cluster).failed_nodes;
        failed_nodes.retain(|earlier| node_names(&attempt.placement).all(|node| node != earlier));
        failed_nodes.extend(failed.iter().cloned());
        let lessons = Lessons { failed_nodes, requests: requests.collect() };
        let wishes = self.wishes_of(entry, attempt, held).ok().filter(|_| !is_hopeless);
        let replaced = wishes.zip(self.fleet.registered(&attempt.id.cluster)).and_then(|(wishes, worker)| {
            worker.nodes.search(&lessons, Horizon::Now, Overlay::default()).replace(
                &wishes,
                &attempt.planned,
                &attempt.placement,
            )
        });
        let Some((planned, booked)) = replaced else {
            attempt.is_stranded = true;
            return;
        };
        let old: BTreeSet<&Name> = node_names(&attempt.placement).collect();
        let new = some_of(node_names(&booked).filter(|node| !old.contains(node)));
        let message = format!("On {}: its pods cannot run on {lost}, and move. New nodes: {new}", attempt.id.cluster);
        self.announce(entry.warning("NodesReplaced", &message));
        self.replan(attempt, planned, booked);
        attempt.replacements = attempt.replacements.wrapping_add(1);
    }

    /// Works out Kueue's `topologyAssignment` for the current attempt, once for each choice of nodes.
    pub(super) fn locate(&self, entry: &mut Entry) {
        // It has no way to say which cluster a domain is in.
        let Some(held) = entry.stake().filter(|held| !entry.is_claiming() && !held.is_split()).cloned() else { return };
        let Some(attempt) =
            entry.attempts.iter_mut().find(|attempt| attempt.serves(&held) && attempt.topology.is_none())
        else {
            return;
        };
        let Some(worker) = self.fleet.registered(&attempt.id.cluster).filter(|_| self.is_listed(&attempt.id.cluster))
        else {
            return;
        };
        let located = held.pod_sets.iter().map(|grant| {
            let topology = grant.usage.keys().find_map(|counted| self.catalog.topology_of(&counted.flavor));
            // A node whose room was given back may have been removed since.
            let found = [&attempt.planned, &attempt.placement].into_iter().find_map(|placement| {
                let placed = placement.iter().find(|placed| placed.name == grant.name && !placed.nodes.is_empty())?;
                worker.nodes.describe(placed, topology?.1)
            });
            // A node or the Topology may be gone for a while, which moves no pod.
            found.map(Arc::new).or_else(|| grant.topology.clone())
        });
        attempt.topology = Some(located.collect());
    }
}

impl Entry {
    /// The reservation with its attempt's topology, if it shows another.
    pub(super) fn located(&self, held: &Reservation) -> Option<Arc<Reservation>> {
        let topology = self.parts_of(held).next()?.topology.as_ref()?;
        held.pod_sets.iter().map(|grant| &grant.topology).ne(topology).then(|| {
            let mut located = held.clone();
            for (grant, topology) in located.pod_sets.iter_mut().zip(topology) {
                grant.topology.clone_from(topology);
            }
            Arc::new(located)
        })
    }

    pub(super) fn follow_nodes(&self, stored: &Status) -> Option<Step> {
        let stage = match &stored.stage {
            Stage::Reserved(held) => Stage::Reserved(self.located(held)?),
            Stage::Admitted(held) => Stage::Admitted(self.located(held)?),
            _ => return None,
        };
        Some(set_status(Status { stage, ..stored.clone() }, None))
    }
}
