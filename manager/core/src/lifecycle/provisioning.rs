//! A workload that has its quota, and waits on hold for a worker's autoscaler to add its nodes.
//!
//! Its attempt has an empty placement. Once the shim reports the nodes it is placed like any other, and told to run.
//! Until then it looks around from time to time, and moves to room that has come free as it would off a lost worker.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Attempt, Presence};
use super::entry::Entry;
use super::eviction::Exit;
use super::workload::others_are_ready;
use crate::admission::Request;
use crate::fleet::{Health, Wish};
use crate::time::doubling;
use crate::{AutoscalingRecord, Bar, Check, CheckState, Core, Name, NodeAdditions, Placement, Progress, Provision};
use crate::{Reservation, Setback, Supply, Time};

/// Those in line are offered room at once, so this is only how long room that none of them can use stays idle.
const LOOK_AROUND: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Petition {
    /// `None` while other checks keep it from being filed.
    due: Option<Time>,
    look_at: Time,
    /// Why it has no place, though the autoscaler has reported its nodes.
    obstacle: Option<String>,
}

impl Attempt {
    pub(super) fn awaits_nodes(&self) -> bool {
        self.petition.is_some() && self.planned.is_empty() && !self.has_ended()
    }

    /// Whether its Assignment has just got its first nodes, which a late order of an earlier manager may have chosen.
    pub(super) fn is_placed_by(&self, planned: &Placement) -> bool {
        self.provision().is_some() && self.progress() == Progress::Held && !planned.is_empty()
    }

    pub(super) fn was_provided(&self) -> bool {
        matches!(self.supply(), Supply::Provided(_))
    }

    fn provision(&self) -> Option<&Provision> {
        self.report()?.provision.as_deref()
    }

    fn supply(&self) -> &Supply {
        self.provision().map_or(&Supply::Awaited, |provision| &provision.supply)
    }
}

impl Entry {
    /// Whether its stored reservation does.
    pub(super) fn awaits_nodes(&self) -> bool {
        self.permission().is_some_and(|held| self.parts_of(held).any(Attempt::awaits_nodes))
    }

    /// Whether an autoscaler is all that it waits for, in its stored reservation or in its move off a lost worker.
    fn only_awaits_nodes(&self) -> bool {
        match self.probe() {
            Some(probe) => probe.sent_against.is_none() && self.parts_of(&probe.reservation).any(Attempt::awaits_nodes),
            None => self.proposal.is_none() && self.awaits_nodes(),
        }
    }

    /// The proposed or stored reservation under which an attempt's nodes come from an autoscaler.
    fn provisioning_for(&self, attempt: &Attempt) -> Option<&Arc<Reservation>> {
        self.stake().into_iter().chain(self.stored_stake()).find(|held| held.provisions() && attempt.serves(held))
    }
}

impl Core {
    pub(crate) fn observe_autoscaling(&mut self, name: &Name, record: Option<AutoscalingRecord>) {
        self.configure(|all| &mut all.autoscaling, name, record);
        self.entries.dirty.extend(self.fleet.workers.get(name).iter().flat_map(|worker| &worker.entries));
    }

    /// What an attempt's pods need of nodes, with what its checks and its autoscaler have added.
    pub(super) fn wishes_of<'e>(
        &self,
        entry: &'e Entry,
        attempt: &Attempt,
        held: &Reservation,
    ) -> Result<Vec<Wish<'e>>, String> {
        let mut checks = entry.checks().to_vec();
        if let Some(Provision { pod_sets, supply: Supply::Provided(labels), .. }) = attempt.provision() {
            let added = NodeAdditions { node_labels: labels.clone(), tolerations: Vec::new() };
            checks.push(Check {
                name: Name::default(),
                state: CheckState::Ready,
                message: Name::default(),
                since: self.now,
                retries: 0,
                requeue_after: None,
                additions: pod_sets.iter().map(|name| (name.clone(), added.clone())).collect(),
            });
        }
        self.planner().wishes(entry.pod_sets(), &held.grants_on(&attempt.id.cluster), &checks)
    }

    /// The request that an Assignment has, or else the one that it is to have.
    pub(super) fn provision(&self, entry: &Entry, attempt: &Attempt, held: &Reservation) -> Option<Provision> {
        attempt.provision().cloned().or_else(|| {
            let (_, config) = self.catalog.autoscaler(&attempt.id.cluster)?;
            let managed = config.managed(entry.pod_sets(), &held.pod_sets);
            let pod_sets = managed.into_iter().map(|grant| grant.name.clone()).collect();
            Some(Provision { terms: config.terms.clone(), pod_sets, supply: Supply::Awaited })
        })
    }

    /// Keeps the time of each request, and places an attempt whose nodes have come.
    pub(super) fn track_requests(&mut self, entry: &mut Entry) {
        let mut attempts = std::mem::take(&mut entry.attempts);
        for attempt in &mut attempts {
            let last = attempt.petition.take();
            let Some(held) = entry.provisioning_for(attempt).filter(|_| attempt.is_unstarted()).cloned() else {
                continue;
            };
            let cleared_at = entry.checks().iter().map(|check| check.since).fold(held.terms.at, Time::max);
            let policy = self.catalog.autoscaling.get(&attempt.id.cluster);
            let due = policy.filter(|_| others_are_ready(entry.checks(), &held)).map(|it| cleared_at + it.timeout);
            let look_at = last.as_ref().map(|last| last.look_at);
            if look_at.is_some_and(|at| at <= self.now) {
                self.restless.insert(entry.id);
            }
            let look_at = look_at.filter(|at| *at > self.now).unwrap_or(self.now + LOOK_AROUND);
            let is_due_a_place = attempt.planned.is_empty()
                && attempt.is_held()
                && attempt.was_provided()
                && entry.stake().is_some_and(|stake| attempt.serves(stake))
                && attempt.keeps_arrivals;
            let obstacle = is_due_a_place.then(|| self.place_provided(entry, attempt, &held).err()).flatten();
            attempt.petition = Some(Box::new(Petition { due, look_at, obstacle }));
            entry.wake(due);
            entry.wake(Some(look_at));
        }
        entry.attempts = attempts;
    }

    fn place_provided(&mut self, entry: &Entry, attempt: &mut Attempt, held: &Reservation) -> Result<(), String> {
        let (cluster, wishes) = (&attempt.id.cluster, self.wishes_of(entry, attempt, held)?);
        let worker = self.fleet.registered(cluster).filter(|_| self.fleet.is_active(cluster));
        let lessons = entry.lessons(cluster);
        let search = worker.ok_or("the worker is not active")?.search_for((entry.id, attempt.id.number), &lessons);
        let placement = search.place(&wishes).map_err(|obstacle| obstacle.message)?;
        self.replan(attempt, placement.clone(), placement);
        Ok(())
    }

    /// Has a worker's new nodes kept for as long as an attempt waits for them.
    pub(super) fn post_requests(&mut self, entry: &mut Entry) {
        for at in 0..entry.attempts.len() {
            let attempt = &entry.attempts[at];
            let (cluster, asker) = (attempt.id.cluster.clone(), (entry.id, attempt.id.number));
            let held = entry.provisioning_for(attempt).filter(|_| attempt.awaits_nodes());
            let is_sent = attempt.presence != Presence::Planned;
            match (held, attempt.keeps_arrivals) {
                (Some(held), false) if is_sent && self.is_listed(&cluster) => {
                    let wishes = self.wishes_of(entry, attempt, held).unwrap_or_default();
                    let named = self.provision(entry, attempt, held).map(|it| it.pod_sets).unwrap_or_default();
                    let asking = entry.pod_sets().iter().zip(wishes).filter(|(set, _)| named.contains(&set.name));
                    let sieves = asking.map(|(_, wish)| wish.sieve).collect();
                    self.fleet.worker_mut(&cluster).open_request(asker, sieves, !attempt.is_ours);
                    self.entries.dirty.insert(entry.id);
                    if attempt.is_ours {
                        let message = format!("No cluster has room, so the autoscaler of {cluster} is asked for nodes");
                        self.announce(entry.event("Provisioning", &message));
                    }
                }
                (None, true) => {
                    self.fleet.worker_mut(&cluster).close_request(asker);
                    self.wake_for_any_room(&cluster);
                    self.shifted = true;
                }
                _ => continue,
            }
            entry.attempts[at].keeps_arrivals ^= true;
        }
    }

    /// Why a request is given up.
    pub(super) fn request_exit(&self, attempt: &Attempt) -> Option<Exit> {
        let (cluster, petition) = (&attempt.id.cluster, attempt.petition.as_ref()?);
        if let Some(report) = attempt.report().filter(|_| *attempt.supply() == Supply::Failed) {
            return Some(Exit::setback(cluster, &*report.message));
        }
        if attempt.has_ended() {
            return None;
        }
        let Some((policy, _)) = self.catalog.autoscaler(cluster) else {
            return Some(Exit::cancel(format!("{cluster} is no longer set up for autoscaling")));
        };
        // A manager that was away past the deadline first looks whether the nodes have come.
        let is_hopeful = match self.fleet.health(cluster) {
            Some(Health::Connecting) => true,
            Some(Health::Active) => !attempt.planned.is_empty(),
            _ => false,
        };
        petition.due.filter(|due| *due <= self.now && !is_hopeful)?;
        let within = format!("within the autoscaling.timeout of {} s", policy.timeout.as_secs());
        Some(match &petition.obstacle {
            Some(obstacle) => Exit::setback(
                cluster,
                format!("the nodes that were added did not come to hold it {within}: {obstacle}"),
            ),
            None => Exit::setback(cluster, format!("its nodes did not come {within}")),
        })
    }

    /// Counts a failed request, and puts off the next.
    pub(super) fn set_back(&self, bar: &mut Bar) {
        let failures = bar.setback.map_or(1, |last| last.failures.saturating_add(1));
        let config = self.catalog.autoscaler(&bar.cluster).map(|(_, config)| config);
        let wait = config.map(|config| doubling(config.first_backoff, config.longest_backoff, failures));
        bar.setback = Some(Setback { failures, until: self.now + wait.unwrap_or_default() });
    }

    /// Proposes a move for one that waits for an autoscaler, if there is room for it now. Says whether any was due.
    pub(crate) fn look_around_next(&mut self) -> bool {
        let Some(id) = self.restless.pop_first() else { return false };
        let Some(mut entry) = self.entries.take(id) else { return true };
        entry.now = self.now;
        let is_free = entry.only_awaits_nodes() && !entry.workload_slot.is_busy();
        let may_move = is_free && !entry.is_in_doubt() && self.doom_of(&entry).is_none() && self.starting.is_empty();
        let candidacy = may_move.then(|| self.candidacy(&entry).ok()).flatten();
        self.entries.put(entry);
        let Some((shape, rank)) = candidacy.map(|candidacy| (candidacy.shape, candidacy.rank)) else { return true };
        let plan = self.without_stake_of(Some(id), |core| {
            core.planner().fit_as_it_is(&Request::new(&shape, core.queues.get(&shape.queue)?, rank))
        });
        if let Some(plan) = plan {
            self.propose(rank, Arc::new(shape), plan);
        }
        true
    }
}
