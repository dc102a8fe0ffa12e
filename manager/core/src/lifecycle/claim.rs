//! A workload's stored claim, and what ends it short of a reservation.

use std::sync::Arc;

use super::attempt::Attempt;
use super::candidacy::Candidacy;
use super::entry::{Entry, EntryId};
use super::eviction::Exit;
use crate::preemption::{OpenClaim, tag_of};
use crate::records::PODS;
use crate::{Claim, Core, Grant, Ground, Name, PodSet, Victim};

impl Entry {
    /// A claim stands for as long as its workload would stand in line for the same.
    pub(super) fn renew_claim(&mut self, candidacy: Option<Candidacy>) {
        let Some(claim) = self.claim().cloned() else { return };
        let held = &claim.reservation;
        let candidacy = candidacy.filter(|Candidacy { shape, .. }| {
            let (pod_sets, grants) = (&shape.pod_sets, &held.pod_sets);
            let is_unchanged = self.claimant.as_ref().is_none_or(|(claimed, _)| claimed.asks_the_same_as(shape));
            let is_granted =
                pod_sets.len() == grants.len() && pod_sets.iter().zip(grants).all(|(set, grant)| covers(grant, set));
            // Whether a reclaim needs the queue's policy depends on its victims, which each review looks at.
            let has_right = |victim: &Victim| shape.may_evict && victim.ground == Ground::InCohortReclamation;
            let may_claim = shape.may_preempt || claim.victims.iter().all(has_right);
            let is_placed = held.clusters().len() <= shape.max_clusters.max(1) as usize;
            is_unchanged && is_granted && may_claim && is_placed && shape.queue == held.charge.cluster_queue
        });
        self.claimant = candidacy.map(|candidacy| (Arc::new(candidacy.shape), candidacy.rank));
        if self.claimant.is_none() && self.void_for(held.attempt).is_none() {
            self.void = Some((held.attempt, "it or its queue has changed".into()));
        }
    }

    pub(super) fn void_for(&self, attempt: u64) -> Option<Exit> {
        self.void.as_ref().filter(|(voided, _)| *voided == attempt).map(|(_, why)| Exit::cancel(&**why))
    }

    pub(super) fn open_claim(&self) -> Option<OpenClaim> {
        let claim = self.proposal.as_ref().map_or(self.claim(), |proposal| proposal.claim.as_ref())?;
        // A move dooms nobody while it may yet be called off.
        let held = Some(&claim.reservation).filter(|_| self.probe().is_none())?;
        let is_settled = self.proposal.is_none()
            && self.void_for(held.attempt).is_none()
            && !self.workload_slot.is_busy()
            && !self.parts_of(held).any(Attempt::has_ended);
        Some(OpenClaim {
            claim: claim.clone(),
            tag: tag_of(&self.key, held.attempt),
            standing: self.claimant.clone().filter(|_| is_settled),
            upheld: false,
            accepted: self.all_parts(held, Attempt::is_held),
            armed: false,
        })
    }
}

/// A Workload's pod sets can be edited until it has a reservation, even while the manager is down.
fn covers(grant: &Grant, pod_set: &PodSet) -> bool {
    let granted = |resource: &str| {
        grant.usage.iter().find(|(counted, _)| *counted.resource == *resource).map_or(0, |(_, amount)| *amount)
    };
    let counts = pod_set.min_count.unwrap_or(pod_set.count).min(pod_set.count)..=pod_set.count;
    let mut requests = pod_set.quota().iter().filter(|(resource, _)| ***resource != *PODS);
    grant.name == pod_set.name
        && counts.contains(&grant.count)
        && requests.all(|(resource, each)| granted(resource) == i128::from(*each) * i128::from(grant.count))
}

impl Core {
    pub(crate) fn void_claim(&mut self, id: EntryId, why: &str) {
        let Some(mut entry) = self.entries.take(id) else { return };
        entry.void = entry.claim().map(|claim| (claim.reservation.attempt, why.into()));
        if let Some(feud) = &mut entry.feud {
            feud.note_failed_claim();
        }
        self.entries.put(entry);
        self.reconcile(id);
    }

    pub(super) fn claim_exit(&self, entry: &Entry, claim: &Claim) -> Option<Exit> {
        let held = &claim.reservation;
        let is_unselected = entry.claimant.as_ref().is_some_and(|(shape, _)| {
            let labels = |cluster: &Name| self.fleet.registered(cluster)?.labels.as_ref();
            held.clusters().iter().filter_map(labels).any(|labels| !shape.clusters.matches(labels))
        });
        (self.parts_exit(entry, held))
            .or_else(|| self.route_exit(held))
            .or_else(|| entry.void_for(held.attempt))
            .or_else(|| {
                is_unselected
                    .then(|| Exit::cancel("its cluster selector no longer matches the cluster that it had claimed"))
            })
    }
}
