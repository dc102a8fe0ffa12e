//! A workload whose worker is lost keeps its reservation and stands in line. It gives that up only for a place that
//! another worker's shim has accepted on hold, so one with nowhere to go is still there when its worker returns.
//!
//! The hold is not stored. After a restart it is stopped like any Assignment that no Workload names.

use super::attempt::Attempt;
use super::entry::{Entry, EntryId};
use super::eviction::Exit;
use super::proposal::Proposal;
use super::workload::{Step, WorkloadIntent, set_status};
use crate::{Cause, Core, Failover, Progress, Status, WorkloadEdit};

impl Entry {
    /// The proposal that takes it off a lost worker.
    pub(super) fn move_proposal(&self) -> Option<&Proposal> {
        self.proposal.as_ref().filter(|proposal| proposal.leaves.is_some())
    }

    /// The same, for as long as the old reservation is stored.
    pub(super) fn probe(&self) -> Option<&Proposal> {
        self.move_proposal().filter(|_| self.reservation().is_some())
    }

    pub(super) fn moves_to(&self, attempt: &Attempt) -> Option<&Proposal> {
        self.move_proposal().filter(|proposal| attempt.serves(&proposal.reservation))
    }
}

impl Core {
    /// Whether it may look for another place.
    pub(super) fn is_adrift(&self, entry: &Entry) -> bool {
        let Some(held) = entry.permission() else { return false };
        let may_move = |part: &Attempt| part.is_lost && part.is_under_way() && part.frozen.failover != Failover::Never;
        let is_sound = |part: &Attempt| part.is_under_way() || part.progress() == Progress::Succeeded;
        entry.parts_of(held).any(may_move) && entry.all_parts(held, is_sound) && self.doom_of(entry).is_none()
    }

    /// Runs `look` as if a workload held no quota and no nodes on workers that answer, so that it can be given the same again.
    pub(crate) fn without_stake_of<T>(&mut self, id: Option<EntryId>, look: impl FnOnce(&Self) -> T) -> T {
        let Some(own) = id.and_then(|id| self.entries.occupant(id)) else { return look(self) };
        let within_reach: Vec<_> = own.place.iter().filter(|(cluster, _)| self.fleet.is_active(cluster)).collect();
        self.occupants.remove(&own);
        self.quota.discharge(&own);
        for (cluster, placement) in &within_reach {
            self.fleet.worker_mut(cluster).nodes.release(placement, own.tenure);
        }
        let seen = look(self);
        for (cluster, placement) in within_reach {
            self.fleet.worker_mut(cluster).nodes.book(placement, own.tenure);
        }
        self.quota.charge(&own);
        self.occupants.insert(&own);
        seen
    }

    fn probe_exit(&self, entry: &Entry, probe: &Proposal) -> Option<Exit> {
        let new = &probe.reservation;
        self.parts_exit(entry, new).or_else(|| self.route_exit(new)).or_else(|| self.lease_exit(new))
    }

    /// A refusal ends a probe only once its bar is stored, or the same place would be tried again at once.
    pub(super) fn probe_has_failed(&self, entry: &Entry) -> bool {
        let exit = entry.probe().and_then(|probe| self.probe_exit(entry, probe));
        exit.is_some_and(|exit| exit.barred().is_none_or(|cluster| entry.is_barred(cluster)))
    }

    pub(super) fn step_probe(&self, entry: &Entry, stored: &Status, probe: &Proposal) -> Option<Step> {
        let (old, new) = (entry.reservation()?, &probe.reservation);
        if let Some(exit) = self.probe_exit(entry, probe) {
            // Only a change to the Workload shows that an unanswered eviction can no longer land.
            let exit = if exit.barred().is_some() { exit } else { exit.barring(new.clusters().first(), true) };
            let (status, event, _) = self.heed(entry, stored, Some(new), &exit);
            return Some(set_status(status, event));
        }
        if !entry.all_parts(new, |part| part.progress() == Progress::Held && !part.awaits_nodes()) {
            return None;
        }
        let lost = entry.parts_of(old).find(|part| part.is_lost).map(|part| &part.id.cluster);
        let (from, to) = (lost.or(old.clusters().first())?, new.target.as_ref()?.place());
        let exit = if entry.awaits_nodes() {
            Exit::cancel(format!("{to} has room now, so it waits no longer for the autoscaler of {from}"))
        } else {
            Exit::evict(Cause::WorkerLost, format!("{from} is lost, so it moves to {to}"))
        };
        let (status, event) = self.leave(entry, stored, Some(old), &exit, true);
        Some((WorkloadEdit::SetStatus(Box::new(status)), WorkloadIntent::Move(event.map(Box::new))))
    }

    /// Tells a job's owner when its worker is lost, and when it has come back in time.
    pub(super) fn tell_of_loss(&mut self, entry: &mut Entry, at: usize) {
        let attempt = &entry.attempts[at];
        let cluster = &attempt.id.cluster;
        let is_back = self.fleet.is_active(cluster) && attempt.progress() == Progress::Accepted;
        let is_news = if attempt.loss_told { is_back && entry.proposal.is_none() } else { attempt.is_lost };
        if !is_news || attempt.is_unstarted() || attempt.part.is_some() && attempt.has_ended() || !entry.wants(attempt)
        {
            return;
        }
        let next = match attempt.frozen.failover {
            Failover::Never => "Its failover mode is Never, so it waits. Delete its Workload to move it".to_owned(),
            _ if entry.is_fenced_by(attempt) => format!("It is Fenced, and {}", self.end_of_fence(attempt)),
            _ => "It moves as soon as another cluster has a place for it".to_owned(),
        };
        self.announce(if attempt.loss_told {
            entry.event("Adopted", &format!("{cluster} is back, and the job has run on there"))
        } else {
            entry.warning("WorkerLost", &format!("{cluster}, where the job runs, is lost. {next}"))
        });
        entry.attempts[at].loss_told ^= true;
    }
}
