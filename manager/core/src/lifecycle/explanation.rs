//! What people are told of single workloads, on request.

use std::time::Duration;

use super::entry::Entry;
use crate::admission::Request;
use crate::queues::Account;
use crate::{AttemptId, Blocker, CheckState, Core, Explanation, Key, Name, Pending, Stage, WaitKind};

impl Core {
    /// `None` if nothing is known under this key. A workload that runs or has ended has no blockers.
    pub fn explain(&self, key: &Key) -> Option<Explanation> {
        let entry = &*self.entries.get(key)?;
        let cluster_queue = entry.holding.cluster_queue.clone();
        let line = cluster_queue.as_ref().and_then(|queue| self.line(queue)).unwrap_or_default();
        let position = line.iter().position(|other| *other == key).map(|at| at + 1);
        let mut found = Explanation { cluster_queue, position, line_length: line.len(), ..Explanation::default() };
        match (entry.stage(), self.candidacy(entry)) {
            (None, _) => {
                let problem = entry.job.as_ref().and_then(|job| job.problem.as_ref());
                found.blockers.extend(problem.map(|problem| Blocker::told(problem, "correct the job", true)));
            }
            (Some(Stage::Claiming(claim)), _) => found.blockers.push(Blocker::passing(&*claim.message, "wait")),
            (Some(Stage::Reserved(_)), _) => found.blockers = entry.awaited_answers(),
            (_, Ok(candidacy)) => {
                let queue = self.queues.get(&candidacy.shape.queue)?;
                self.planner().diagnose(&Request::new(&candidacy.shape, queue, candidacy.rank), &mut found);
                let is_free = found.blockers.iter().all(|blocker| blocker.cluster.is_some())
                    && (queue.dispatch.is_none() || !found.open_clusters.is_empty());
                if is_free && entry.proposal.is_none() {
                    let why = self.why_at(entry.seat, &entry.aside);
                    let why = why.map_or("jobs ahead of it in line go first", |why| &why.message);
                    found.blockers.insert(0, Blocker::passing(why, "wait, or give it a higher priority"));
                }
            }
            (_, Err(aside)) => {
                let told = |why: crate::Why| Blocker::told(&why.message, "wait", why.kind != WaitKind::Pending);
                found.blockers.extend(aside.why.map(told));
            }
        }
        Some(found)
    }

    /// The parts of its latest attempt that has made a job on a worker, in rank order.
    pub fn latest_attempt(&self, key: &Key) -> Vec<AttemptId> {
        let entry = self.entries.get(key);
        let attempts = entry.as_ref().map_or(&[][..], |entry| &entry.attempts);
        let started = || attempts.iter().filter(|attempt| attempt.report().is_some() && !attempt.is_unstarted());
        let latest = started().map(|attempt| attempt.id.number).max();
        let mut parts: Vec<_> = started().filter(|attempt| Some(attempt.id.number) == latest).collect();
        parts.sort_by_key(|attempt| attempt.part.map(|part| part.index));
        parts.into_iter().map(|attempt| attempt.id.clone()).collect()
    }

    /// How long it has run without saving its state, as far as its policy counts that.
    pub fn unsaved(&self, key: &Key) -> Duration {
        let occupant = self.entries.get(key).and_then(|entry| entry.occupant.clone());
        occupant.map_or(Duration::ZERO, |occupant| occupant.unsaved(self.now))
    }

    /// The ClusterQueue of the claim that has it as a victim.
    pub fn preempting_queue(&self, key: &Key) -> Option<Name> {
        let doom = self.claims.doom(self.entries.get(key)?.occupant.as_ref()?.tag)?;
        Some(self.occupants.tagged(doom.claimant)?.charge.cluster_queue.clone())
    }

    pub(crate) fn pending_in(&self, account: Option<&Account>) -> Pending {
        let mut pending = Pending::default();
        for waiter in account.into_iter().flat_map(|account| &account.members).filter_map(|id| self.entries.waiter(*id))
        {
            let is_active = waiter.is_served || self.why_at(waiter.seat, waiter.aside).is_none();
            *(if is_active { &mut pending.active } else { &mut pending.inadmissible }) += 1;
            pending.oldest_seconds = pending.oldest_seconds.max(self.now.since(waiter.since).as_secs());
        }
        pending
    }
}

impl Entry {
    /// For one that holds quota and is not admitted. A worker that refused it last time is likely to again.
    fn awaited_answers(&self) -> Vec<Blocker> {
        let target = self.reservation().and_then(|held| held.target.as_ref());
        let others = self.checks().iter().filter(|check| target.is_none_or(|target| target.check != check.name));
        let checks = others.filter(|check| check.state != CheckState::Ready).map(|check| {
            let cause = format!("AdmissionCheck {} is {:?} {}", check.name, check.state, check.message);
            Blocker::passing(cause.trim_end(), "wait for that check's controller")
        });
        let bars = self.workload.iter().flat_map(|workload| &workload.status.bars).filter(|bar| !bar.passing);
        let refusals =
            bars.map(|bar| Blocker { cluster: Some(bar.cluster.clone()), ..Blocker::told(&bar.message, "wait", true) });
        let mut found: Vec<Blocker> = checks.chain(refusals).collect();
        if let Some(target) = target.filter(|target| found.is_empty() || target.provisions) {
            let cause = if target.provisions { "its autoscaler is asked for nodes" } else { "it is checking the job" };
            found.push(Blocker { cluster: target.clusters.first().cloned(), ..Blocker::passing(cause, "wait") });
        }
        found
    }
}
