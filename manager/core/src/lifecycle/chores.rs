//! The writes that come in floods: making Workloads, saying why they wait, and reserving. Only so many of each are under
//! way at a time, so that a deep backlog does not stand between a job that fits and its start.

use std::collections::BTreeSet;

use super::entry::{Entry, EntryId};
use super::rush::Rush;
use super::workload::{WorkloadIntent, checks_named};
use crate::{Core, Key, Stage, Status, WorkloadEdit};

const CREATIONS_AT_ONCE: usize = 16;
const EXPLANATIONS_AT_ONCE: usize = 4;
/// More would only stand in line at the API server, ahead of the writes that start and end jobs.
const RESERVATIONS_AT_ONCE: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Chores {
    pub(super) to_create: BTreeSet<EntryId>,
    pub(super) creating: usize,
    pub(super) to_explain: BTreeSet<EntryId>,
    pub(super) explaining: usize,
    pub(super) reserving: usize,
    pub(crate) rush: Rush,
    /// By LocalQueue: the jobs whose Workloads are about to exist.
    unborn: BTreeSet<(Key, EntryId)>,
    /// By LocalQueue: the workloads that would overtake one of those if they joined the line.
    held_back: BTreeSet<(Key, EntryId)>,
}

impl Chores {
    pub(crate) fn has_work(&self) -> bool {
        self.creating < CREATIONS_AT_ONCE && !self.to_create.is_empty()
            || self.explaining < EXPLANATIONS_AT_ONCE && !self.to_explain.is_empty()
    }

    pub(crate) fn may_reserve(&self) -> bool {
        self.reserving < RESERVATIONS_AT_ONCE
    }

    fn first_unborn(&self, queue: &Key) -> Option<EntryId> {
        let (first_in, id) = self.unborn.range((queue.clone(), EntryId::default())..).next()?;
        (first_in == queue).then_some(*id)
    }
}

impl Entry {
    pub(super) fn needs_a_workload(&self) -> bool {
        let sound = self.unfinished_job().is_some_and(|job| job.problem.is_none());
        sound && self.workload.is_none() && self.result().is_none() && self.job_is_at_rest() && !self.is_in_doubt()
    }
}

impl Core {
    /// Workloads are created concurrently, so a later job's may exist first.
    pub(super) fn is_behind_a_creation(&mut self, entry: &Entry) -> bool {
        let Some(job) = entry.live_job() else { return false };
        let queue = Key::new(entry.key.namespace.clone(), job.outline.local_queue.clone());
        let behind = self.chores.first_unborn(&queue).is_some_and(|first| first < entry.id);
        if behind {
            self.chores.held_back.insert((queue, entry.id));
        }
        behind
    }

    /// Keeps `unborn` right. A job whose Workload has failed to be created holds nobody back.
    pub(super) fn track_creation(&mut self, entry: &mut Entry) {
        let expected = entry.live_job().filter(|_| entry.needs_a_workload() && !entry.workload_slot.has_failed());
        let queue = expected.map(|job| Key::new(entry.key.namespace.clone(), job.outline.local_queue.clone()));
        if queue == entry.creating_in {
            return;
        }
        self.chores.unborn.extend(queue.clone().map(|queue| (queue, entry.id)));
        let Some(queue) = std::mem::replace(&mut entry.creating_in, queue) else { return };
        self.chores.unborn.remove(&(queue.clone(), entry.id));
        let first = self.chores.first_unborn(&queue);
        let freed: Vec<(Key, EntryId)> = (self.chores.held_back.range((queue.clone(), EntryId::default())..))
            .take_while(|(held_in, id)| *held_in == queue && first.is_none_or(|first| *id < first))
            .cloned()
            .collect();
        for held in freed {
            self.chores.held_back.remove(&held);
            self.entries.dirty.insert(held.1);
        }
    }

    pub(crate) fn create_next(&mut self) -> bool {
        let next = (self.chores.creating < CREATIONS_AT_ONCE).then(|| self.chores.to_create.pop_first()).flatten();
        let Some(id) = next else { return false };
        let Some(mut entry) = self.entries.take(id) else { return true };
        if let Some(job) =
            entry.live_job().filter(|_| entry.needs_a_workload() && entry.workload_slot.is_ready(self.now))
        {
            self.chores.creating += 1;
            let intent = WorkloadIntent::Create { templates: job.outline.templates };
            self.write_workload(&mut entry, WorkloadEdit::Create, intent);
        }
        self.entries.put(entry);
        true
    }

    /// Comes after admission in a turn, so that nothing is written to a workload that is about to go.
    pub(crate) fn explain_next(&mut self) -> bool {
        if let Some(group) = self.lines.take_news(self.now) {
            self.chores
                .to_explain
                .extend(group.members.iter().take_while(|_| self.settings.explains).map(|rank| rank.entry));
            return true;
        }
        if let Some(id) = self.chores.rush.take_due(self.now) {
            self.chores.to_explain.insert(id);
            return true;
        }
        let next =
            (self.chores.explaining < EXPLANATIONS_AT_ONCE).then(|| self.chores.to_explain.pop_first()).flatten();
        let Some(id) = next else { return false };
        let Some(mut entry) = self.entries.take(id) else { return true };
        let could_start = entry.seat.is_some_and(|seat| self.lines.group(seat.group).feasible);
        if let Some(status) = self.explanation(&entry).filter(|_| entry.workload_slot.is_ready(self.now))
            && !(could_start && self.chores.rush.put_off(id, entry.created(), self.now))
        {
            self.chores.explaining += 1;
            self.write_workload(&mut entry, WorkloadEdit::SetStatus(Box::new(status)), WorkloadIntent::Explain);
        }
        self.entries.put(entry);
        true
    }

    /// The status that a waiting workload should show, if it shows another.
    fn explanation(&self, entry: &Entry) -> Option<Status> {
        let workload = entry.workload.as_ref().filter(|_| entry.proposal.is_none())?;
        let why = match entry.seat {
            Some(seat) => self.lines.group(seat.group).told.clone(),
            None => entry.aside.why.clone(),
        };
        let mut status = Status { stage: Stage::Waiting(Some(why?)), ..workload.status.clone() };
        if let Ok((_, queue)) = self.queue_of(entry, workload) {
            status.checks = checks_named(&queue.checks_for(None), &status.checks, self.now);
        }
        if !workload.active {
            (status.requeues, status.requeue_at) = Default::default();
        }
        if let Some(eviction) = &mut status.eviction {
            let open = entry.seat.and_then(|seat| self.queues.get(&self.lines.group(seat.group).shape.queue));
            eviction.requeued |= open.is_some_and(|queue| queue.activity.active);
        }
        (matches!(workload.status.stage, Stage::Waiting(_)) && status != workload.status).then_some(status)
    }
}
