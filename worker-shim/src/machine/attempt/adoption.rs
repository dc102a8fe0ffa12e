//! An attempt that starts nothing, and takes over the copy of a job that MultiKueue has left here.
//!
//! A sweep labels the copy and its pods, after which the watches show them like any others. The template of a running job
//! cannot change, so later pods are born without the label and the gate. Hence the sweeps go on, the booking follows the
//! pods, and only a sweep can tell that no pod is left.

use std::collections::BTreeMap;

use fleetq_crds::Amounts;
use fleetq_crds::fleet::{AssignmentStatus, NOTHING_TO_ADOPT, NodeBooking, PodSetPlacement};

use super::progress::trouble;
use super::report::Urgency;
use super::verdict::{ASSIGNMENT_DELETED, Verdict};
use super::{Attempt, Presence, Stage, Standing};
use crate::machine::turn::{Retry, Turn};
use crate::machine::{Action, Adoption, CallError, Cluster, Found, Millis};

const SHORTEST_GAP: Millis = 1_000;
/// For a pod that its job's status does not betray.
const LONGEST_GAP: Millis = 60_000;

#[derive(Debug, Default)]
pub(super) struct Sweeps {
    /// When the last began.
    began: Option<Millis>,
    /// The job's status at that time.
    status: Option<String>,
    is_in_flight: bool,
    found: Option<Found>,
    refusal: Option<String>,
    retry: Retry,
    /// Since when the watch has shown no pod that can run, of a job that makes no more.
    calm_since: Option<Millis>,
}

impl Sweeps {
    /// Whether a sweep that began after all seemed over has found no pod. If not, another follows.
    pub(super) fn have_found_no_pod(&mut self, turn: &mut Turn) -> bool {
        let since = *self.calm_since.get_or_insert(turn.now);
        if since == turn.now {
            turn.reached(turn.now + 1);
        }
        self.began.is_some_and(|began| began > since) && self.found.is_some_and(|found| !found.live_pods)
    }
}

impl Attempt {
    /// Returns whether the job is adopted or the attempt has ended, so that the rest of its turn can follow.
    pub(super) fn adopt(&mut self, cluster: &Cluster, turn: &mut Turn) -> bool {
        if self.report.is_final() || self.standing == Standing::Over {
            return true;
        }
        // Only the manager knows whether the job may run elsewhere, so what keeps it from being adopted is no refusal.
        let objection = cluster.allow_list.objection(&self.key).filter(|_| self.job.uid.is_none());
        if self.job.uid.is_none() && self.ending.is_none() && !self.sweeps.is_in_flight {
            if self.sweeps.found.is_some_and(|found| !found.job) {
                let message = format!("MultiKueue has left no copy of {} here", self.key);
                self.end(Verdict::refused(NOTHING_TO_ADOPT, message));
            } else if self.presence != Presence::Present && self.sweeps.found.is_none() {
                self.end(Verdict::stopped(ASSIGNMENT_DELETED, "the Assignment was deleted on the worker"));
            }
        }
        if self.job.uid.is_none() && self.ending.is_some() {
            // There is no job, and so no pod to wait for.
            self.spec.adopts = false;
            return true;
        }
        if objection.is_none() {
            self.sweep(turn);
        }
        if self.job.uid.is_none() {
            let obstacle = objection.or_else(|| self.sweeps.refusal.clone());
            if let Some(obstacle) = obstacle.filter(|_| self.report.is_open(Urgency::Progress, turn)) {
                let troubles = vec![trouble("CannotAdopt", "the shim cannot adopt the job", &obstacle)];
                self.report.write(&self.name, AssignmentStatus { troubles, ..AssignmentStatus::default() }, turn);
            }
            return false;
        }
        self.stage = Stage::Started;
        // What is booked here must be what the manager books. Pods beyond that count as foreign use.
        if self.spec.pod_sets != self.report.stored.pod_sets {
            self.spec.pod_sets.clone_from(&self.report.stored.pod_sets);
            self.pods.book(&self.spec.pod_sets);
            self.booking_changed = true;
        }
        true
    }

    fn sweep(&mut self, turn: &mut Turn) {
        let (sweeps, status) = (&mut self.sweeps, self.job.latest.as_ref().and_then(|job| job.status.as_ref()));
        let is_stale = sweeps.found.is_none() || status != sweeps.status.as_ref() || self.job.uid.is_none();
        let due = match (sweeps.began, sweeps.calm_since) {
            (None, _) => turn.now,
            (Some(began), Some(calm)) if began <= calm => calm + 1,
            (Some(began), calm) if is_stale || calm.is_some() => began + SHORTEST_GAP,
            (Some(began), _) => began + LONGEST_GAP,
        };
        if sweeps.is_in_flight || !turn.reached(due.max(sweeps.retry.at)) {
            return;
        }
        (sweeps.began, sweeps.status, sweeps.is_in_flight, sweeps.found) =
            (Some(turn.now), status.cloned(), true, None);
        let (attempt, uid, key, workload) =
            (self.name.clone(), self.uid.clone(), self.key.clone(), self.spec.workload.clone());
        turn.act(Action::Adopt(Adoption { attempt, uid, key, workload }));
    }

    pub(in crate::machine) fn swept(&mut self, result: Result<Found, CallError>, now: Millis) {
        self.sweeps.is_in_flight = false;
        self.sweeps.retry.record(result.is_ok(), now);
        match result {
            Ok(found) => (self.sweeps.found, self.sweeps.refusal) = (Some(found), None),
            Err(error) => self.sweeps.refusal = Some(error.message),
        }
    }

    /// Where its pods are, if it has adopted them. Of pods that differ, the largest requests count.
    pub(super) fn adopted_places(&self) -> Vec<PodSetPlacement> {
        let mut sets = BTreeMap::<&String, (Amounts, BTreeMap<&str, u32>)>::new();
        for (set, pod) in self.pods.each().take_while(|_| self.spec.adopts) {
            let Some(node) = pod.occupies() else { continue };
            let (requests, nodes) = sets.entry(set).or_default();
            *nodes.entry(node).or_default() += 1;
            for (resource, amount) in pod.requests.iter().filter(|(resource, _)| *resource != "pods") {
                let most = requests.entry(resource.clone()).or_default();
                *most = *amount.max(most);
            }
        }
        let booking = |(name, pods): (&str, u32)| NodeBooking { name: name.to_owned(), pods };
        let sets = sets.into_iter().map(|(name, (requests, nodes))| PodSetPlacement {
            name: name.clone(),
            requests,
            nodes: nodes.into_iter().map(booking).collect(),
            ranked: false,
        });
        sets.collect()
    }
}
