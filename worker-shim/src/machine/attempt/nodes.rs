//! An attempt's nodes that fail it, and those that the manager has replaced.

use super::Attempt;
use crate::machine::Millis;
use crate::machine::ledger::{Health, Ledger};
use crate::machine::turn::Turn;
use crate::records::Pod;

const NOT_READY_FAILS_NODE_AFTER: Millis = 30_000;
const MAX_FAILED_NODES: usize = 256;

impl Attempt {
    pub(in crate::machine) fn see_node(&mut self, node: &str, ledger: &Ledger) {
        match ledger.health(node) {
            _ if !self.booked.contains(node) => None,
            Health::Ready => self.failing_nodes.remove(node),
            Health::NotReadySince(since) => {
                self.failing_nodes.insert(node.to_owned(), since + NOT_READY_FAILS_NODE_AFTER)
            }
            Health::Gone => self.failing_nodes.insert(node.to_owned(), 0),
        };
    }

    /// Follows a new placement. An earlier shim's `failedNodes` are all that is left of the placements before it.
    pub(super) fn note_replaced_nodes(&mut self) {
        if self.job.uid.is_some() {
            self.replaced_nodes.extend(self.booked.iter().chain(&self.report.stored.failed_nodes).cloned());
            self.replaced_nodes.retain(|node| !self.pods.is_booked(node));
        }
    }

    /// An earlier shim may have died before it saw that a node which it had pinned a pod to was replaced.
    pub(super) fn note_stray(&mut self, pod: &Pod) {
        let pinned = pod.member.as_ref().and_then(|member| member.pinned_to.as_ref());
        let is_stray = |node: &&String| {
            self.job.uid.is_some()
                && !self.spec.pod_sets.is_empty()
                && !pod.phase.is_terminal()
                && !self.pods.is_placed_on(node)
        };
        let stray = pinned.filter(is_stray).cloned();
        self.replaced_nodes.extend(stray);
    }

    /// The replaced ones stay listed, so that the manager never brings one back.
    pub(super) fn failed_nodes(&self, turn: &mut Turn) -> Vec<String> {
        // The pods of an adopted job go where kube-scheduler puts them, so other nodes would be of no use.
        if self.spec.adopts {
            return Vec::new();
        }
        let mut nodes = self.pods.unwilling_nodes(turn);
        let down = self.failing_nodes.iter().filter(|(node, at)| self.pods.has_work_on(node) && turn.reached(**at));
        nodes.extend(down.map(|(node, _)| node.clone()));
        let mut listed: Vec<String> = nodes.into_iter().chain(self.replaced_nodes.iter().cloned()).collect();
        listed.truncate(MAX_FAILED_NODES);
        listed.sort_unstable();
        listed
    }
}
