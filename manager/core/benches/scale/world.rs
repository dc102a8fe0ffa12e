//! API servers and shims that answer at once, around a core whose every turn is timed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

#[expect(clippy::wildcard_imports, reason = "it answers every kind of action")]
use fleetq_core::*;
use rustc_hash::FxHashMap;

use crate::records::{START, Submission};

const BEAT: Duration = Duration::from_secs(2);
/// How many observations the manager takes in before it asks what to do.
const BATCH: usize = 64;

/// What the core has spent.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bill {
    pub(crate) time: Duration,
    pub(crate) longest_turn: Duration,
    pub(crate) tries: u64,
    pub(crate) admissions: u64,
    pub(crate) evictions: u64,
}

pub(crate) struct World {
    core: Core,
    pub(crate) now: Time,
    clusters: Vec<Name>,
    last_beat: Time,
    news: VecDeque<Observation>,
    /// Jobs whose Workloads are yet to be made.
    submitted: FxHashMap<Key, Submission>,
    assignments: FxHashMap<(Key, Name), AssignmentRecord>,
    /// Each job that has been started, with its attempt's clusters. It may have been evicted since.
    started: Vec<(Key, Vec<Name>)>,
    bill: Bill,
}

impl World {
    pub(crate) fn new(settings: Settings, clusters: Vec<Name>) -> Self {
        let (news, submitted, assignments, started, bill) = Default::default();
        let core = Core::new(settings);
        Self { core, now: START, clusters, last_beat: START, news, submitted, assignments, started, bill }
    }

    pub(crate) fn tell(&mut self, observations: impl IntoIterator<Item = Observation>) {
        self.news.extend(observations);
    }

    pub(crate) fn submit(&mut self, job: Submission) {
        self.tell([job.job()]);
        self.submitted.insert(job.key(), job);
    }

    /// Has one of the running jobs succeed.
    pub(crate) fn complete(&mut self, chance: &mut fastrand::Rng) {
        loop {
            let (key, clusters) = self.started.swap_remove(chance.usize(..self.started.len()));
            let waiting = self.news.len();
            for cluster in clusters {
                let Some(part) = self.assignments.get_mut(&(key.clone(), cluster)) else { continue };
                part.report.progress = Progress::Succeeded;
                self.news.push_back(news_of(part));
            }
            if self.news.len() > waiting {
                return;
            }
        }
    }

    pub(crate) fn running(&self) -> usize {
        self.assignments.len()
    }

    pub(crate) fn stage(&self, key: &Key) -> Option<Stage> {
        Some(self.core.workload(key)?.status.stage.clone())
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
        if self.now.since(self.last_beat) >= BEAT {
            self.last_beat = self.now;
            let beat = WorkerNews::Beat(self.now.0.cast_signed());
            self.news.extend(self.clusters.iter().map(|name| Observation::Worker(name.clone(), beat.clone())));
        }
    }

    /// Runs until nothing is left to do at this moment, and says what that took.
    pub(crate) fn settle(&mut self) -> Bill {
        let (tries, mut actions) = (self.core.tries(), Vec::new());
        while !self.news.is_empty() || self.core.next_deadline().is_some_and(|at| at <= self.now) {
            let began = Instant::now();
            for observation in self.news.drain(..BATCH.min(self.news.len())).chain([Observation::Tick]) {
                self.core.handle(observation, self.now);
            }
            actions.extend(std::iter::from_fn(|| self.core.poll_action()));
            let turn = began.elapsed();
            self.bill.time += turn;
            self.bill.longest_turn = self.bill.longest_turn.max(turn);
            for action in actions.drain(..) {
                self.carry_out(action);
            }
        }
        Bill { tries: self.core.tries() - tries, ..std::mem::take(&mut self.bill) }
    }

    fn carry_out(&mut self, action: Action) {
        let (key, write) = match action {
            Action::Job(key, edit) => {
                self.edit_job(&key, edit);
                (key, Write::Job)
            }
            Action::Workload(key, edit) => {
                self.edit_workload(&key, edit);
                (key, Write::Workload)
            }
            Action::Assignment(key, id, edit) => {
                self.edit_assignment(&key, &id, edit);
                (key, Write::Assignment(id))
            }
            Action::Echo { .. } | Action::Announce(_) | Action::Report(_) => return,
        };
        self.tell([Observation::Written(key, write, WriteResult::Done)]);
    }

    fn edit_job(&mut self, key: &Key, edit: JobEdit) {
        let Some(mut job) = self.core.job(key).as_deref().cloned() else { return };
        match edit {
            JobEdit::Start(Launch { reservation, .. }) => {
                (job.suspended, job.mark) = (false, Mark::Started(reservation.attempt));
                self.started.push((key.clone(), reservation.clusters().to_vec()));
                self.bill.admissions += 1;
            }
            JobEdit::Suspend => {
                (job.suspended, job.mark) = (true, Mark::Stopping);
                self.bill.evictions += 1;
            }
            JobEdit::Restore { .. } => job.mark = Mark::None,
            JobEdit::Finish { outcome, message, .. } => job.finish = Some((outcome, message)),
            JobEdit::ClearStatus | JobEdit::Mirror(_) | JobEdit::AwaitPods | JobEdit::Delete => return,
        }
        job.version += 1;
        self.tell([Observation::Job(key.clone(), Box::new(job))]);
    }

    fn edit_workload(&mut self, key: &Key, edit: WorkloadEdit) {
        let Some(mut workload) = self.core.workload(key).as_deref().cloned() else {
            let created = self.submitted.remove(key).map(|job| job.workload());
            return self.tell(created);
        };
        match edit {
            WorkloadEdit::SetStatus(status) => workload.status = *status,
            WorkloadEdit::RemoveFinalizer => workload.has_finalizer = false,
            other => unreachable!("nobody edits or deletes these jobs, yet the core asks for {other:?}"),
        }
        workload.version += 1;
        self.tell([Observation::Workload(key.clone(), Box::new(workload))]);
    }

    fn edit_assignment(&mut self, key: &Key, id: &AttemptId, edit: AssignmentEdit) {
        let place = (key.clone(), id.cluster.clone());
        let known = self.assignments.get_mut(&place).filter(|known| known.id == *id);
        match (edit, known) {
            (AssignmentEdit::Create(new) | AssignmentEdit::Start(new), _) => {
                let NewAssignment { launch, hold, part, charge, placement, frozen, .. } = *new;
                let (told, progress) = match (launch, hold) {
                    (None, _) => (Told::Stop, Progress::Stopped),
                    (Some(_), Some(_)) => (Told::Hold, Progress::Held),
                    (Some(_), None) => (Told::Run, Progress::Accepted),
                };
                let report = AttemptReport { told, progress, ..AttemptReport::default() };
                let (key, id, planned) = (key.clone(), id.clone(), placement.clone());
                let record = AssignmentRecord { key, id, part, charge, planned, placement, frozen, report };
                self.news.push_back(news_of(&record));
                self.assignments.insert(place, record);
            }
            (AssignmentEdit::Stop, Some(known)) => {
                (known.report.told, known.report.progress) = (Told::Stop, Progress::Stopped);
                self.news.push_back(news_of(known));
            }
            (AssignmentEdit::Delete, known) => {
                known.is_some().then(|| self.assignments.remove(&place));
                self.tell([Observation::Worker(place.1, WorkerNews::AssignmentGone(place.0, id.clone()))]);
            }
            (other, _) => unreachable!("no job saves and no node fails, yet the core asks for {other:?}"),
        }
    }
}

fn news_of(record: &AssignmentRecord) -> Observation {
    Observation::Worker(record.id.cluster.clone(), WorkerNews::Assignment(Box::new(record.clone())))
}

impl Bill {
    pub(crate) fn total(bills: [Self; 3]) -> Self {
        let mut total = Self::default();
        for bill in bills {
            total += bill;
        }
        total
    }
}

impl std::ops::AddAssign for Bill {
    fn add_assign(&mut self, other: Self) {
        self.time += other.time;
        self.longest_turn = self.longest_turn.max(other.longest_turn);
        self.tries += other.tries;
        self.admissions += other.admissions;
        self.evictions += other.evictions;
    }
}
