//! Whether a workload stands in line, and where.

use std::cmp::Reverse;

use super::entry::Entry;
use crate::admission::{Rank, Shape};
use crate::queues::Queue;
use crate::text::{clipped, nearest, some_of};
use crate::{Cause, CheckState, Core, Failover, JobRecord, Key, Mark, Name, Owner, Selector, Stage, StopPolicy, Time};
use crate::{WaitKind, Why, WorkloadRecord};

/// A workload's right to stand in line.
pub(super) struct Candidacy {
    pub(super) shape: Shape,
    pub(super) rank: Rank,
    strict: bool,
    /// When aging next changes its rank.
    rises_at: Option<Time>,
}

/// Why a workload is not in line.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Aside {
    /// `None` where there is nothing to say, or where it passes in a moment.
    pub(super) why: Option<Why>,
    /// Whether its queues count it as pending all the same.
    pub(super) pending: bool,
}

impl Aside {
    const BRIEFLY: Self = Self { why: None, pending: true };

    fn because(kind: WaitKind, message: &str) -> Self {
        Self { why: Some(Why { kind, message: clipped(message, 2000) }), pending: kind != WaitKind::OnHold }
    }

    fn inadmissible(message: &str) -> Self {
        Self::because(WaitKind::Inadmissible, message)
    }

    fn uncounted(self) -> Self {
        Self { pending: false, ..self }
    }
}

/// How a job differs from its Workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Drift {
    None,
    Priority,
    Shape,
}

impl Entry {
    pub(super) fn drift(&self) -> Drift {
        let (Some(job), Some(workload)) = (self.unfinished_job(), &self.workload) else { return Drift::None };
        let (wanted, stored) = (&job.outline, &workload.outline);
        // A started job's templates carry what its admission added.
        let comparable = job.suspended && matches!(job.mark, Mark::None | Mark::Paused);
        let digests = (wanted.templates, stored.templates);
        let templates_differ = comparable && digests.0 != digests.1 && self.templates_agreed != Some(digests);
        if templates_differ || wanted.local_queue != stored.local_queue || !self.counts_agree(job, workload) {
            Drift::Shape
        } else if wanted.priority_class != stored.priority_class && job.problem.is_none() {
            Drift::Priority
        } else {
            Drift::None
        }
    }

    /// A job that may start with fewer pods shows those of its grant while it runs, and any number until it is restored.
    fn counts_agree(&self, job: &JobRecord, workload: &WorkloadRecord) -> bool {
        let (shown, asked) = (&job.outline.counts, &workload.outline.counts);
        let is_flexible = self.pod_sets().iter().any(|pod_set| pod_set.min_count.is_some());
        match (job.mark, self.reservation()) {
            (Mark::Started(number), Some(held)) if is_flexible && number == held.attempt => {
                held.pod_sets.iter().map(|grant| &grant.count).eq(shown)
            }
            (Mark::Started(_) | Mark::Stopping, _) if is_flexible => true,
            _ => shown == asked,
        }
    }

    /// The first reason that lies in the workload itself.
    fn own_obstacle(&self, workload: &WorkloadRecord, is_adrift: bool) -> Option<Aside> {
        let status = &workload.status;
        let over = self.live_job().is_some_and(|job| job.finish.is_some()) || self.result().is_some();
        if !matches!(status.stage, Stage::Waiting(_) | Stage::Claiming(_)) && !is_adrift
            || workload.deleting
            || self.is_orphan()
            || over
        {
            return Some(Aside::default());
        }
        let problem = self.live_job().and_then(|job| job.problem.as_ref());
        let backoff = status.requeue_at.is_some_and(|at| at > self.now);
        let cause = status.eviction.as_ref().map(|eviction| eviction.cause);
        let answered =
            status.checks.iter().any(|check| matches!(check.state, CheckState::Retry | CheckState::Rejected));
        // Not every change of priority can reach a Workload that holds quota.
        let has_drifted = self.drift() != Drift::None && !(is_adrift && self.drift() == Drift::Priority);
        Some(if !workload.active {
            let why = match cause {
                Some(Cause::TimeLimit) => ", having run for its maximum execution time",
                Some(Cause::Idle) => ", since its GPUs were idle for its queue's idleTimeout",
                Some(Cause::RequeueLimit) => ", since its pods were not ready in time too often",
                _ => "",
            };
            let message = format!("It is deactivated{why}; set the Workload's spec.active to true to queue it again");
            Aside::inadmissible(&message).uncounted()
        } else if self.is_paused() {
            Aside::because(
                WaitKind::OnHold,
                "Its job was suspended; set the job's spec.suspend to false to queue it again",
            )
        } else if let Owner::Unsupported(kind) = &workload.owner {
            let mend = "list a kind of your own in the configuration's integrations.externalFrameworks";
            Aside::inadmissible(&format!("It belongs to a {kind} that fleetq does not manage; {mend}"))
        } else if let Some(problem) = problem.filter(|_| self.drift() == Drift::Shape) {
            Aside::inadmissible(problem)
        } else if backoff && cause == Some(Cause::PodsReadyTimeout) {
            Aside::because(WaitKind::Pending, "Not now: its pods were not ready in time; see status.requeueState")
        } else if backoff {
            Aside::because(WaitKind::Pending, "Not now: an admission check asked for a retry; see status.requeueState")
        } else if !is_adrift && self.runs_on_a_worker() {
            Aside::because(WaitKind::Pending, "Not now: an earlier attempt is still stopping")
        } else if answered || self.writes_are_refused() || has_drifted || self.runs_here() {
            Aside::BRIEFLY
        } else {
            return None;
        })
    }
}

impl Core {
    pub(super) fn candidacy(&self, entry: &Entry) -> Result<Candidacy, Aside> {
        let workload = entry.workload.as_ref().ok_or_else(Aside::default)?;
        let is_adrift = self.is_adrift(entry) || entry.awaits_nodes();
        if let Some(aside) = entry.own_obstacle(workload, is_adrift) {
            return Err(aside);
        }
        if let Some(fence) = self.fence(entry, None) {
            return Err(Aside::because(WaitKind::Pending, &format!("Not now: {fence}")));
        }
        let (name, queue) = self.queue_of(entry, workload)?;
        let asked = entry.live_job().and_then(|job| job.failover).filter(|_| queue.dispatch.is_some());
        if let Some(mode) = asked.filter(|mode| !queue.policy.allows(*mode) && !is_adrift) {
            let allowed = Failover::ALL.into_iter().filter(|mode| queue.policy.allows(*mode));
            return Err(Aside::inadmissible(&format!(
                "ClusterQueue {name} does not allow the job's annotation fleetq.dev/failover: {mode:?}; write one of: {}",
                some_of(allowed.map(|mode| format!("{mode:?}")))
            )));
        }
        if is_adrift
            && (queue.dispatch.is_none() || entry.reservation().is_some_and(|held| held.charge.cluster_queue != *name))
        {
            return Err(Aside::default());
        }
        let pod_sets = workload.pod_sets.clone().map_err(|problem| Aside::inadmissible(&problem))?;
        let clusters = match (entry.live_job(), queue.dispatch.is_some()) {
            (Some(job), true) if job.dispatchable => {
                job.clusters.clone().map_err(|problem| Aside::inadmissible(&problem))?
            }
            // While a check is missing, it is not known yet whether the queue dispatches.
            (Some(job), dispatches) if job.dispatchable != dispatches && queue.activity.active => {
                let message = if dispatches {
                    "dispatches to workers, but the job's spec.managedBy is not kueue.x-k8s.io/multikueue"
                } else {
                    "runs jobs on this cluster, but the job's spec.managedBy hands it to a worker"
                };
                return Err(Aside::inadmissible(&format!(
                    "ClusterQueue {name} {message}; that cannot be edited, so submit it again"
                )));
            }
            (None, true) => {
                return Err(Aside::inadmissible(&format!(
                    "ClusterQueue {name} dispatches jobs, and this Workload has none"
                )));
            }
            _ => Selector::default(),
        };
        let saves = entry.live_job().is_some_and(|job| job.checkpoint_interval.is_some());
        let grace = if queue.dispatch.is_some() { self.grace_in(name, entry) } else { entry.longest_grace() };
        let may_evict = workload.may_preempt && !self.keeps_truce(entry);
        let shape = Shape {
            queue: name.clone(),
            pod_sets,
            kind: entry.live_job().filter(|_| queue.dispatch.is_some()).map(|job| job.id.kind_ref()),
            clusters,
            max_clusters: entry.live_job().map_or(1, |job| job.max_clusters),
            caveats: entry.caveats(is_adrift),
            priority: workload.priority,
            may_preempt: may_evict && queue.allows_preemption(),
            may_evict,
            is_hero: queue.has_lease,
            may_borrow: saves || !queue.policy.checkpoint_to_borrow,
            stay: entry.time_left().filter(|_| queue.minds_time_limits).map(|left| left.saturating_add(grace)),
            brings: entry.stored_charge(),
        };
        let (rank, rises_at) = self.rank(entry, workload, queue);
        Ok(Candidacy { shape, rank, strict: queue.is_strict(), rises_at })
    }

    /// Also says when aging next changes it.
    pub(super) fn rank(&self, entry: &Entry, workload: &WorkloadRecord, queue: &Queue) -> (Rank, Option<Time>) {
        let (status, created) = (&workload.status, entry.created());
        let keeps_place = self.settings.pods_ready.is_some_and(|rules| rules.keeps_place);
        let sent_back = status.eviction.as_ref().filter(|eviction| {
            eviction.cause == Cause::AdmissionCheck || eviction.cause == Cause::PodsReadyTimeout && !keeps_place
        });
        let since = sent_back.map_or(created, |eviction| eviction.at);
        let rank = Rank { priority: Reverse(workload.priority), since, entry: entry.id, overdue: false };
        let Some(aging) = queue.policy.aging else { return (rank, None) };
        let waiting_since = created + status.ran;
        let waited = entry.admitted_at().unwrap_or(self.now).since(waiting_since);
        let (priority, intervals) = (aging.lift(workload.priority, waited, &queue.rungs), aging.intervals_in(waited));
        let overdue = intervals > 0 && priority >= aging.ceiling;
        let rises_at = waiting_since + aging.interval.saturating_mul(intervals.saturating_add(1));
        (Rank { priority: Reverse(priority), overdue, ..rank }, Some(rises_at).filter(|_| !overdue))
    }

    pub(super) fn queue_of(&self, entry: &Entry, workload: &WorkloadRecord) -> Result<(&Name, &Queue), Aside> {
        let key = Key::new(entry.key.namespace.clone(), workload.outline.local_queue.clone());
        let Some(local) = self.catalog.local_queues.get(&key) else {
            let valid = nearest(&key.name, self.catalog.local_queues_in(&key.namespace));
            let message = format!("LocalQueue {key} does not exist; create it, or name one of: {valid}");
            return Err(Aside::inadmissible(&message).uncounted());
        };
        if local.stop != StopPolicy::None {
            let message = format!("LocalQueue {key} is stopped; set its spec.stopPolicy to None to resume it");
            return Err(Aside::inadmissible(&message).uncounted());
        }
        let name = &local.cluster_queue;
        let Some(queue) = self.queues.get(name) else {
            return Err(Aside::inadmissible(&format!(
                "ClusterQueue {name} of LocalQueue {key} does not exist; create it"
            )));
        };
        let labels = self.catalog.namespaces.get(&key.namespace).ok_or(Aside::BRIEFLY)?;
        if !queue.record.namespaces.as_ref().is_some_and(|selector| selector.matches(labels)) {
            return Err(Aside::inadmissible(&format!(
                "Namespace {} does not match spec.namespaceSelector of ClusterQueue {name}; an absent selector matches \
                 nothing, and {{}} everything",
                key.namespace
            )));
        }
        Ok((name, queue))
    }

    /// Puts the workload in the line of its shape, or takes it out.
    pub(super) fn take_seat(&mut self, entry: &mut Entry) {
        entry.wake(entry.workload.as_ref().and_then(|workload| workload.status.requeue_at));
        let candidacy = self.candidacy(entry);
        let open = candidacy
            .as_ref()
            .ok()
            .filter(|candidacy| self.queues.get(&candidacy.shape.queue).is_some_and(|queue| queue.activity.active));
        if let Some(proposal) = &entry.proposal {
            let stands = open.is_some_and(|open| open.shape.asks_the_same_as(&proposal.shape));
            if proposal.sent_against.is_some() || stands && !self.probe_has_failed(entry) {
                return;
            }
            entry.proposal = None;
        }
        if entry.awaits_nodes() {
            return self.leave_seat(entry);
        }
        if entry.claim().is_some() {
            self.leave_seat(entry);
            let is_open = open.is_some();
            return entry.renew_claim(candidacy.ok().filter(|_| is_open));
        }
        entry.claimant = None;
        let seated = entry.seat.map(|seat| (&*self.lines.group(seat.group).shape, seat.rank));
        let rises_at = candidacy.as_ref().ok().and_then(|candidacy| candidacy.rises_at);
        match candidacy {
            Ok(candidacy) if seated == Some((&candidacy.shape, candidacy.rank)) => {}
            Ok(_) if entry.seat.is_none() && self.is_behind_a_creation(entry) => entry.aside = Aside::BRIEFLY,
            Ok(candidacy) => self.change_seat(entry, Some(candidacy)),
            Err(aside) => {
                self.leave_seat(entry);
                entry.aside = aside;
            }
        }
        entry.wake(rises_at);
    }

    pub(super) fn leave_seat(&mut self, entry: &mut Entry) {
        self.change_seat(entry, None);
    }

    fn change_seat(&mut self, entry: &mut Entry, candidacy: Option<Candidacy>) {
        entry.aside = Aside::default();
        let left = entry.seat.take().map(|seat| {
            let shape = self.lines.group(seat.group).shape.clone();
            self.lines.leave(seat);
            shape
        });
        entry.seat = candidacy.map(|new| self.lines.join(new.shape, new.rank, new.strict));
        if let Some(left) = left {
            let taken = entry.seat.map(|seat| (self.lines.group(seat.group).shape.clone(), seat.rank));
            self.move_earmark(&left, taken, entry.id);
        }
    }
}
