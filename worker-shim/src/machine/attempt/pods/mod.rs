//! An attempt's pods: what is known of them, and what they tell.

mod calls;
mod index;
mod slots;

use std::collections::{BTreeMap, BTreeSet};

use fleetq_crds::fleet::{NodeBooking, PodSetPlacement, Trouble};

use crate::machine::Millis;
use crate::machine::ledger::Ledger;
use crate::machine::turn::{Retry, Turn};
use crate::records::{Member, Pod, PodPhase};
use index::{Entry, PodIndex};

/// kube-scheduler may not yet know that the node's last pod has ended.
const UNSCHEDULABLE_IS_TROUBLE_AFTER: Millis = 5_000;
const UNSCHEDULABLE_FAILS_NODE_AFTER: Millis = 30_000;
/// A pod's status does not tell a volume that cannot be mounted from a large image.
const PENDING_IS_TROUBLE_AFTER: Millis = 120_000;
/// What kube-scheduler says while a volume is being made, which is no fault of the node.
const UNBOUND_CLAIM: &str = "unbound immediate PersistentVolumeClaims";

#[derive(Debug, Default)]
pub(super) struct Pods {
    entries: BTreeMap<String, Entry>,
    index: PodIndex,
    calls: usize,
    retry: Retry,
    /// Why the API server refused the last pin or deletion, until one succeeds.
    pub(super) refusal: Option<String>,
    /// The same for a request to save.
    pub(super) refused_request: Option<String>,
    /// The latest time since which every running pod that reports its saves has reported one.
    pub(super) last_save: Option<Millis>,
    pub(super) have_run: bool,
    pub(super) last_success: Option<Millis>,
    /// Whether a pod exited with 0 after it was told to stop, as one that saves its state on SIGTERM does.
    pub(super) exited_on_request: bool,
    /// How many pods each node's kubelet has turned away.
    rejections: BTreeMap<String, u32>,
    /// The first and the latest, each with its pod's UID. They outlive the pods, which a job's controller may delete.
    failures: Vec<(String, String)>,
}

impl Pods {
    pub(super) fn book(&mut self, placement: &[PodSetPlacement]) {
        let is_placed = |name: &String| placement.iter().any(|set| set.name == *name);
        self.index.sets.iter_mut().filter(|(name, _)| !is_placed(name)).for_each(|(_, set)| set.slots.book(&[], false));
        for set in placement {
            self.index.sets.entry(set.name.clone()).or_default().slots.book(&set.nodes, set.ranked);
        }
    }

    pub(super) fn phases(&self) -> impl Iterator<Item = (&Member, PodPhase)> {
        self.entries.values().map(|entry| (&*entry.member, entry.pod.phase))
    }

    /// How many pods of the set each node still has room booked for.
    pub(super) fn places(&self, pod_set: &str) -> impl Iterator<Item = (&String, u64)> {
        self.index.sets.get(pod_set).into_iter().flat_map(|set| set.slots.kept())
    }

    /// Gives up the room of the pods that the job has no more use for. Returns whether there was any that is new.
    pub(super) fn reclaim(&mut self, spare: &BTreeMap<String, u32>, failing: &BTreeMap<String, Millis>) -> bool {
        let mut has_grown = false;
        for (name, set) in &mut self.index.sets {
            let spare = spare.get(name).copied().unwrap_or(0);
            has_grown |= set.slots.reclaim(spare.into(), |node| !failing.contains_key(node));
        }
        has_grown
    }

    pub(super) fn reclaimed(&self) -> BTreeMap<String, Vec<NodeBooking>> {
        let each = self.index.sets.iter().map(|(name, set)| (name.clone(), set.slots.reclaimed()));
        each.filter(|(_, nodes)| !nodes.is_empty()).collect()
    }

    /// Takes over what an earlier shim reported, which others may be using by now.
    pub(super) fn restore_reclaimed(&mut self, reclaimed: &BTreeMap<String, Vec<NodeBooking>>) {
        for (name, set) in &mut self.index.sets {
            set.slots.restore(reclaimed.get(name).map_or(&[], Vec::as_slice));
        }
    }

    pub(super) fn see(&mut self, attempt: &str, mut pod: Pod, rank: Option<u32>, ledger: &mut Ledger, now: Millis) {
        let old = self.remove(attempt, &pod.uid, ledger);
        let Some(mut member) = pod.member.take().or_else(|| old.as_ref().map(|old| old.member.clone())) else { return };
        if let Some(old) = &old {
            member.pod_set.clone_from(&old.member.pod_set);
            member.last_checkpoint = member.last_checkpoint.or(old.member.last_checkpoint);
        } else {
            self.index.sets.entry(member.pod_set.clone()).or_default().born += 1;
        }
        self.have_run |= matches!(pod.phase, PodPhase::Running | PodPhase::Succeeded);
        if pod.phase == PodPhase::Succeeded && old.as_ref().is_none_or(|old| old.pod.phase != pod.phase) {
            self.last_success = Some(now);
            self.exited_on_request |= member.deleting;
            if let Some((set, node)) = self.index.sets.get_mut(&member.pod_set).zip(pod.node.as_ref()) {
                set.slots.note_success(node);
            }
        }
        if let Some(node) =
            pod.node.as_ref().filter(|_| member.rejected && old.as_ref().is_none_or(|old| !old.member.rejected))
        {
            *self.rejections.entry(node.clone()).or_default() += 1;
        }
        let born = old.as_ref().map_or(now, |old| old.born);
        // A pod that fails because it was deleted, as the rest of a failed gang is, explains nothing.
        if let Some(failure) = member.failure.take().filter(|_| !member.deleting || self.failures.is_empty()) {
            match self.failures.first_mut() {
                Some((uid, first)) if *uid == pod.uid => *first = failure,
                _ => {
                    self.failures.truncate(1);
                    self.failures.push((pod.uid.clone(), failure));
                }
            }
        }
        let since = old.as_ref().and_then(|old| old.unschedulable_since).unwrap_or(now);
        let unschedulable_since = member.unschedulable.as_ref().map(|_| since);
        // A value that a pod has at first sight may be of any age, or come from its template.
        let has_saved = |old: &Entry| old.member.last_checkpoint != member.last_checkpoint;
        let saved = old.as_ref().and_then(|old| if has_saved(old) { Some(now) } else { old.saved });
        let request =
            old.as_ref().filter(|old| old.member.request == member.request).map_or(member.request, |old| old.request);
        let (chosen, calls) = old.map(|old| (old.chosen, old.calls)).unwrap_or_default();
        let rank = rank.map_or(u64::MAX, u64::from);
        let entry = Entry { pod, member, rank, chosen, calls, request, saved, born, unschedulable_since };
        ledger.count(attempt, &entry.pod, 1);
        self.index.mark(&entry, true);
        self.entries.insert(entry.pod.uid.clone(), entry);
        self.note_saves();
    }

    pub(super) fn lose(&mut self, attempt: &str, uid: &str, ledger: &mut Ledger) {
        self.remove(attempt, uid, ledger);
        self.note_saves();
    }

    fn note_saves(&mut self) {
        self.last_save = self.last_save.max(self.index.savers.first().and_then(|(saved, _)| *saved));
    }

    pub(super) fn report_saves(&self) -> bool {
        !self.index.savers.is_empty()
    }

    fn remove(&mut self, attempt: &str, uid: &str, ledger: &mut Ledger) -> Option<Entry> {
        let entry = self.entries.remove(uid)?;
        ledger.count(attempt, &entry.pod, -1);
        self.index.mark(&entry, false);
        Some(entry)
    }

    pub(super) fn can_run(&self, gated_too: bool) -> bool {
        !self.index.released.all.is_empty() || gated_too && !self.index.gated.all.is_empty()
    }

    pub(super) fn uids(&self) -> impl Iterator<Item = &String> {
        self.entries.keys()
    }

    pub(super) fn each(&self) -> impl Iterator<Item = (&String, &Pod)> {
        self.entries.values().map(|entry| (&entry.member.pod_set, &entry.pod))
    }

    pub(super) fn born(&self, pod_set: &str) -> u64 {
        self.index.sets.get(pod_set).map_or(0, |set| set.born)
    }

    /// How many pods of the set exist.
    pub(super) fn count(&self, pod_set: &str, ended_too: bool) -> u64 {
        let of_set = self.entries.values().filter(|entry| entry.member.pod_set == pod_set);
        of_set.filter(|entry| ended_too || !entry.pod.phase.is_terminal()).count() as u64
    }

    pub(super) fn is_booked(&self, node: &str) -> bool {
        self.index.sets.values().any(|set| set.slots.is_booked(node))
    }

    /// Whether the placement names the node, even if its room there has been given back.
    pub(super) fn is_placed_on(&self, node: &str) -> bool {
        self.index.sets.values().any(|set| set.slots.names(node))
    }

    pub(super) fn has_work_on(&self, node: &str) -> bool {
        self.index.sets.values().any(|set| set.slots.is_used(node))
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = &str> {
        self.failures.iter().map(|(_, failure)| failure.as_str())
    }

    fn unschedulable_for<'a>(&'a self, time: Millis, turn: &mut Turn) -> impl Iterator<Item = &'a Entry> {
        let overdue = self.index.unschedulable.iter().take_while(move |(since, _)| turn.reached(since + time));
        overdue.filter_map(|(_, uid)| self.entries.get(uid))
    }

    pub(super) fn troubles(&self, turn: &mut Turn) -> Vec<Trouble> {
        let of_containers = self.index.troubles.iter().filter_map(|(reason, messages)| {
            Some(Trouble { reason: reason.clone(), message: messages.first()?.clone() })
        });
        let unschedulable = self.unschedulable_for(UNSCHEDULABLE_IS_TROUBLE_AFTER, turn).next().map(|entry| {
            let (pod, node) = (&entry.member.name, entry.node().map_or("", String::as_str));
            let why = entry.member.unschedulable.as_deref().unwrap_or_default();
            let message = format!("pod {pod} cannot be scheduled on node {node}: {why}");
            Trouble { reason: "Unschedulable".to_owned(), message }
        });
        let oldest = self.index.starting.first().filter(|(born, _)| turn.reached(born + PENDING_IS_TROUBLE_AFTER));
        let slow = oldest.and_then(|(_, uid)| self.entries.get(uid)).map(|entry| {
            let (pod, node) = (&entry.member.name, entry.node().map_or("", String::as_str));
            let causes = "it may wait for an image, an init container, a volume, a Secret or another scheduling gate";
            Trouble {
                reason: "SlowStart".to_owned(),
                message: format!("pod {pod} has not started on node {node}: {causes}"),
            }
        });
        of_containers.chain(unschedulable).chain(slow).collect()
    }

    /// The booked nodes that will not take its pods. One rejection may be chance, and is no reason to lose work.
    pub(super) fn unwilling_nodes(&self, turn: &mut Turn) -> BTreeSet<String> {
        let blames_node =
            |entry: &&Entry| entry.member.unschedulable.as_ref().is_some_and(|why| !why.contains(UNBOUND_CLAIM));
        let unschedulable = self.unschedulable_for(UNSCHEDULABLE_FAILS_NODE_AFTER, turn).filter(blames_node);
        let rejecting = self.rejections.iter().filter(|(_, count)| **count > 1 || !self.have_run).map(|(node, _)| node);
        unschedulable.filter_map(Entry::node).chain(rejecting).filter(|node| self.is_booked(node)).cloned().collect()
    }
}
