//! Takes in news of workers.

use std::time::Duration;

use super::silence::Answer;
use super::{Echo, Health, Link};
use crate::horizon::Tenure;
use crate::lifecycle::EntryId;
use crate::machine::Timer;
use crate::records::node_names;
use crate::{Action, Activity, Core, Name, Placement, Report, WorkerNews, WriteResult};

/// Taken off the patience with a worker, so that its status shows it in time as well.
const TIME_TO_PUBLISH: Duration = Duration::from_millis(500);

/// Several times the longest period of beats.
const LONG_PAUSE_MILLIS: i64 = 10_000;

impl Core {
    pub(crate) fn observe_worker(&mut self, name: &Name, news: WorkerNews) {
        let now = self.now;
        let worker = self.fleet.worker_mut(name);
        match news {
            WorkerNews::Assignment(record) => return self.observe_assignment(*record),
            WorkerNews::AssignmentGone(key, id) => return self.observe_assignment_gone(&key, &id),
            WorkerNews::Ended(ended) => {
                for id in worker.entries.iter().copied().collect::<Vec<EntryId>>() {
                    self.observe_ended(id, name, &ended);
                }
                return;
            }
            WorkerNews::Stranger(assignment, placement) => return self.observe_stranger(name, assignment, placement),
            WorkerNews::Slice(slice, nodes) => {
                let change = worker.nodes.set_slice(&slice, nodes);
                worker.note_arrivals(&change);
                if !change.are.is_empty() || !change.freed.is_empty() {
                    self.entries.dirty.extend(worker.askers());
                }
                self.shifted = true;
                if change.is_reshaped() {
                    self.wake_for_nodes(&change.were, &change.are);
                    self.reports.workers.extend((!self.catalog.topologies.is_empty()).then(|| name.clone()));
                }
                return self.wake_for_room(name, change.freed.iter());
            }
            WorkerNews::Registered(labels) => {
                if worker.labels.is_none() {
                    worker.listening_since = now;
                }
                self.reconfigured |= worker.labels.as_ref() != Some(&labels);
                worker.labels = Some(labels);
            }
            WorkerNews::Kinds(kinds) => {
                let before = std::mem::replace(&mut worker.kinds, kinds.into_iter().collect());
                self.reconfigured |= before != worker.kinds;
            }
            WorkerNews::WasSilent => worker.silence.recall_silent_shim(),
            WorkerNews::Removed => {
                (worker.labels, worker.link, worker.health, worker.beat, worker.kinds) = Default::default();
                worker.silence.pardon();
                worker.nodes.clear_slices();
                for placement in std::mem::take(&mut worker.strangers).values() {
                    worker.nodes.release(placement, Tenure::default());
                }
                self.reconfigured = true;
                self.distrust_worker(name, true);
            }
            WorkerNews::Unusable { reason, message } => {
                (worker.link, worker.beat) = (Link::Unusable(Activity::inactive(reason, &message)), None);
            }
            WorkerNews::Listed => {
                (worker.link, worker.answered, worker.listening_since) = (Link::Listed, now, now);
                if worker.echo == Echo::Sent {
                    worker.echo = Echo::Owed;
                }
                self.distrust_worker(name, false);
                self.hear(name, Answer::List);
            }
            WorkerNews::Beat(beat) => {
                if worker.beat.is_none_or(|(last, _)| beat.saturating_sub(last) > LONG_PAUSE_MILLIS) {
                    worker.beating_since = beat;
                }
                worker.beat = Some((beat, now));
                if worker.census.fenced > 0 || worker.echo != Echo::Sent {
                    self.actions.push_back(Action::Echo { cluster: name.clone(), beat });
                }
                if worker.echo == Echo::Owed {
                    worker.echo = Echo::Sent;
                }
                self.hear(name, Answer::Beat);
            }
            WorkerNews::Answered => {
                worker.answered = now;
                self.hear(name, Answer::Probe);
            }
            WorkerNews::Overheard => self.hear(name, Answer::Beat),
            WorkerNews::Echoed(result) => {
                worker.echo = match result {
                    WriteResult::Done => Echo::Sent,
                    WriteResult::Refused(_) => Echo::Refused,
                    _ if worker.echo == Echo::Refused => Echo::Refused,
                    _ => Echo::Owed,
                };
            }
        }
        self.review_worker(name);
    }

    pub(crate) fn begin_to_listen(&mut self) {
        self.fleet.hearing.began = self.now;
        self.review_workers();
    }

    fn hear(&mut self, name: &Name, answer: Answer) {
        let standing = |core: &Self| {
            core.fleet.workers.get(name).map(|it| (it.silence.of_shim, it.silence.can_fence(), it.silence.is_lost))
        };
        let before = standing(self);
        if self.fleet.hear(name, answer, &self.settings, self.now) {
            self.review_workers();
        }
        if standing(self) != before {
            self.entries.dirty.extend(&self.fleet.worker_mut(name).entries);
            self.reports.urgent_workers.insert(name.clone());
        }
    }

    fn review_workers(&mut self) {
        for name in self.fleet.workers.keys().cloned().collect::<Vec<Name>>() {
            self.review_worker(&name);
        }
    }

    fn distrust_worker(&mut self, name: &Name, forget_seen: bool) {
        for id in self.fleet.worker_mut(name).entries.iter().copied().collect::<Vec<EntryId>>() {
            self.distrust_attempts(id, name, forget_seen);
        }
    }

    fn observe_stranger(&mut self, name: &Name, assignment: Name, placement: Option<Placement>) {
        let worker = self.fleet.worker_mut(name);
        if worker.strangers.get(&assignment) == placement.as_ref() {
            return;
        }
        if let Some(old) = worker.strangers.remove(&assignment) {
            worker.nodes.release(&old, Tenure::default());
            self.wake_for_room(name, node_names(&old));
        }
        if let Some(new) = placement {
            let worker = self.fleet.worker_mut(name);
            worker.nodes.book(&new, Tenure::default());
            worker.strangers.insert(assignment, new);
        }
        self.shifted = true;
        self.reports.workers.insert(name.clone());
    }

    pub(crate) fn review_worker(&mut self, name: &Name) {
        let patience =
            self.settings.worker_patience.min(self.settings.worker_lost_timeout).saturating_sub(TIME_TO_PUBLISH);
        let Some(worker) = self.fleet.workers.get(name) else { return };
        let lost_at = self.fleet.lost_at(worker, &self.settings, self.now);
        let worker = self.fleet.worker_mut(name);
        if let Some(at) = worker.review_at.take() {
            self.timers.remove(&(at, Timer::Worker(name.clone())));
        }
        if worker.labels.is_none() && worker.entries.is_empty() {
            return self.fleet.forget_if_unused(name);
        }
        if lost_at.is_some_and(|at| at <= self.now) && !std::mem::replace(&mut worker.silence.is_lost, true) {
            self.entries.dirty.extend(&worker.entries);
        }
        let (health, judge_at) =
            if worker.labels.is_some() { worker.judge(self.now, patience) } else { (Health::Connecting, None) };
        worker.review_at = judge_at.into_iter().chain(lost_at.filter(|at| *at > self.now)).min();
        self.timers.extend(worker.review_at.map(|at| (at, Timer::Worker(name.clone()))));
        let before = (std::mem::replace(&mut worker.health, health), worker.silence.of_shim);
        // Until its patience is over, a worker that has just been listed still has the health that it had before.
        if worker.is_out_of_reach() && (worker.link != Link::Listed || judge_at.is_none()) {
            worker.silence.lose_reach();
        }
        if (&before.0, before.1) != (&worker.health, worker.silence.of_shim) {
            self.entries.dirty.extend(&worker.entries);
            self.reconfigured = true;
            self.reports.urgent_workers.insert(name.clone());
        }
    }

    pub(crate) fn report_worker(&mut self, name: &Name) {
        let Some(worker) = self.fleet.registered(name) else { return };
        let activity = match &worker.health {
            Health::Connecting => return,
            Health::Active => Activity::active("Active", "Its API server and its shim answer"),
            Health::Inactive(activity) => activity.clone(),
        };
        let strangers = worker.strangers.keys().cloned().collect();
        let laid_out = self
            .catalog
            .flavors
            .iter()
            .filter_map(|(name, flavor)| Some((name, flavor, self.catalog.topology_of(name)?.1)));
        laid_out.clone().for_each(|(.., levels)| worker.nodes.sort_by(levels));
        let unlabelled =
            laid_out.flat_map(|(name, flavor, levels)| worker.nodes.unlabelled(name, &flavor.labels, levels)).collect();
        let (shim_silent, drain) = (worker.silence.of_shim, self.drain_report(name, worker));
        let report = Report::Worker { name: name.clone(), activity, shim_silent, drain, strangers, unlabelled };
        self.actions.push_back(Action::Report(report));
    }
}
