//! A worker: its API server, and a shim that keeps to the protocol and refuses what its nodes do not hold.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fleetq_core::*;

use super::{Conduct, Mood};

pub(crate) struct Held {
    pub(crate) record: AssignmentRecord,
    conduct: Conduct,
    /// On hold: the attempts whose room it may count on.
    replaces: Vec<AttemptId>,
    /// Someone deleted it, and its pods are still stopping.
    deleted: bool,
    adopts: bool,
    /// The last beat that the manager is known to have read, on the worker's clock.
    permitted: i64,
    stopped_at: Option<Time>,
    succeeds_at: Option<Time>,
    saves_at: Option<Time>,
}

enum Task {
    Judge,
    BeginStop,
    End(Progress),
    Save,
}

impl Held {
    fn is_unwanted(&self) -> bool {
        self.deleted || self.record.report.told == Told::Stop
    }

    fn has_lapsed(&self, clock: i64) -> bool {
        let Frozen { failover, timeout, .. } = self.record.frozen;
        let is_due = failover == Failover::Fenced && self.record.report.told != Told::Hold;
        is_due && u64::try_from(clock - self.permitted).is_ok_and(|age| Duration::from_millis(age) >= timeout)
    }

    fn task(&self, now: Time, clock: i64) -> Option<Task> {
        let (report, unwanted) = (&self.record.report, self.is_unwanted() || self.has_lapsed(clock));
        let end = if self.is_unwanted() { Progress::Stopped } else { Progress::Fenced };
        let has_come = |time: Option<Time>| time.is_some_and(|at| at <= now);
        match report.progress {
            Progress::Pending if self.adopts => Some(Task::Judge),
            Progress::Pending | Progress::Held if unwanted => Some(Task::End(end)),
            Progress::Pending => Some(Task::Judge),
            Progress::Accepted if has_come(self.stopped_at) => Some(Task::End(end)),
            Progress::Accepted if unwanted => self.stopped_at.is_none().then_some(Task::BeginStop),
            Progress::Accepted if has_come(self.succeeds_at) => Some(Task::End(Progress::Succeeded)),
            Progress::Accepted if has_come(self.saves_at) => Some(Task::Save),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Worker {
    pub(crate) nodes: Vec<NodeRecord>,
    pub(crate) held: Vec<Held>,
    pub(crate) news: VecDeque<WorkerNews>,
    /// Every attempt that it has seen, so that none is started twice.
    seen: Vec<AttemptId>,
    ended: Vec<(Name, u64)>,
    /// Every attempt that it has accepted on hold.
    pub(super) holds: Vec<AttemptId>,
    /// Every attempt that it has refused to run for lack of room.
    pub(super) overbooked: Vec<AttemptId>,
    /// By job: the copies that MultiKueue has left here, and what adopting each would find.
    pub(crate) left: BTreeMap<Name, (Progress, Placement)>,
    pub(crate) mood: Mood,
    pub(crate) cut: bool,
    pub(crate) shim_is_down: bool,
    pub(crate) refusal: Option<&'static str>,
    /// No pod stops sooner, whatever its grace period.
    pub(crate) stop_time: Duration,
    /// How many milliseconds its clock is ahead of the manager's.
    pub(crate) skew: i64,
    /// Writes by the manager and by the shim.
    pub(crate) writes: usize,
    pub(crate) echoes: usize,
}

impl Worker {
    pub(super) fn new(nodes: Vec<NodeRecord>) -> Self {
        Self { nodes, ..Self::default() }
    }

    pub(crate) fn reconnect(&mut self) {
        self.news.clear();
        self.report_nodes();
        let stored = self.held.iter().filter(|held| !held.deleted);
        self.news.extend(stored.map(|held| WorkerNews::Assignment(Box::new(held.record.clone()))));
        self.news.push_back(WorkerNews::Listed);
    }

    pub(crate) fn report_nodes(&mut self) {
        self.news.push_back(WorkerNews::Slice("slice".into(), self.nodes.clone()));
    }

    fn clock(&self, now: Time) -> i64 {
        now.0.cast_signed() + self.skew
    }

    pub(super) fn beat(&mut self, now: Time) {
        if self.cut {
            // A connection that has hung delivers no old beats.
        } else if self.shim_is_down {
            self.news.push_back(WorkerNews::Answered);
        } else {
            self.news.extend([WorkerNews::Ended(self.ended.clone()), WorkerNews::Beat(self.clock(now))]);
        }
    }

    pub(super) fn echo(&mut self, beat: i64, now: Time) {
        let clock = self.clock(now);
        self.echoes += 1;
        for held in self.held.iter_mut().filter(|held| !self.cut && !held.has_lapsed(clock)) {
            held.permitted = held.permitted.max(beat);
        }
    }

    pub(crate) fn running(&self) -> impl Iterator<Item = &AssignmentRecord> {
        self.held.iter().map(|held| &held.record).filter(|record| record.report.progress == Progress::Accepted)
    }

    /// Where in `held` the job's running attempt is.
    pub(crate) fn runs(&self, job: &str) -> Option<usize> {
        let runs = |held: &Held| *held.record.id.job.name == *job && held.record.report.progress == Progress::Accepted;
        self.held.iter().position(runs)
    }

    pub(super) fn serve(&mut self, key: &Key, id: &AttemptId, edit: &AssignmentEdit, conduct: Conduct, now: Time) {
        self.writes += 1;
        let Some(at) = self.held.iter().position(|held| held.record.id == *id) else {
            if let AssignmentEdit::Create(new) = edit {
                self.create(key, id, new, conduct);
            }
            return;
        };
        let held = &mut self.held[at];
        match (edit, held.record.report.told) {
            (AssignmentEdit::Start(new), Told::Hold) => {
                assert!(new.launch.is_some(), "{key} is started without a job");
                let record = &mut held.record;
                (record.charge, record.placement, record.frozen) =
                    (new.charge.clone(), new.placement.clone(), new.frozen);
                assert!(!new.placement.is_empty(), "{key} is started without nodes");
                assert_eq!(record.report.provision.as_deref(), new.provision.as_ref(), "{key} forgets its request");
                held.permitted = new.beat;
                record.planned = new.placement.clone();
                self.end_hold(at, Told::Run);
            }
            (AssignmentEdit::Replace(placement), Told::Run | Told::Checkpoint) => {
                (held.record.planned, held.record.placement) = (placement.clone(), placement.clone());
                let has_room = self.has_room(&self.held[at]);
                self.overbooked.extend((!has_room).then(|| id.clone()));
                self.report(at, |_| {});
            }
            (AssignmentEdit::Checkpoint, Told::Run) => {
                held.saves_at = conduct.save_time.map(|time| now + time);
                self.report(at, |report| report.told = Told::Checkpoint);
            }
            (AssignmentEdit::Resume, Told::Checkpoint) => {
                self.report(at, |report| (report.told, report.saved) = (Told::Run, false));
            }
            (AssignmentEdit::Stop, Told::Hold) => self.end_hold(at, Told::Stop),
            (AssignmentEdit::Stop, _) => self.report(at, |report| report.told = Told::Stop),
            (AssignmentEdit::Delete, _) => self.delete(at),
            _ => {}
        }
    }

    /// An acceptance on hold says nothing of what it is told next.
    fn end_hold(&mut self, at: usize, told: Told) {
        self.report(at, |report| {
            report.told = told;
            if report.progress == Progress::Held {
                report.progress = Progress::Pending;
            }
        });
    }

    fn create(&mut self, key: &Key, id: &AttemptId, new: &NewAssignment, conduct: Conduct) {
        let told = match (&new.launch, &new.hold) {
            (None, _) if new.adopts => Told::Run,
            (None, _) => Told::Stop,
            (Some(_), Some(_)) => Told::Hold,
            (Some(_), None) => Told::Run,
        };
        let report = AttemptReport { told, provision: new.provision.clone().map(Box::new), ..AttemptReport::default() };
        let (charge, planned, placement) = (new.charge.clone(), new.placement.clone(), new.placement.clone());
        self.held.push(Held {
            record: AssignmentRecord {
                key: key.clone(),
                id: id.clone(),
                part: new.part,
                charge,
                planned,
                placement,
                frozen: new.frozen,
                report,
            },
            conduct,
            replaces: new.hold.clone().unwrap_or_default(),
            deleted: false,
            adopts: new.adopts,
            permitted: new.beat,
            stopped_at: None,
            succeeds_at: None,
            saves_at: None,
        });
        self.report(self.held.len() - 1, |_| {});
    }

    pub(crate) fn delete(&mut self, at: usize) {
        let held = &mut self.held[at];
        if !std::mem::replace(&mut held.deleted, true) {
            self.seen.push(held.record.id.clone());
            self.news.push_back(WorkerNews::AssignmentGone(held.record.key.clone(), held.record.id.clone()));
        }
        if held.record.report.progress.is_final() {
            self.held.remove(at);
        }
    }

    pub(crate) fn report(&mut self, at: usize, change: impl FnOnce(&mut AttemptReport)) {
        let held = &mut self.held[at];
        change(&mut held.record.report);
        if !held.deleted {
            self.news.push_back(WorkerNews::Assignment(Box::new(held.record.clone())));
        } else if held.record.report.progress.is_final() {
            let id = self.held.remove(at).record.id;
            self.ended.push((id.job.uid, id.number));
        }
    }

    pub(crate) fn end(&mut self, job: &str, progress: Progress) {
        if let Some(at) = self.runs(job) {
            self.writes += 1;
            self.report(at, |report| (report.progress, report.message) = (progress, "exit code 3 on n0".into()));
        }
    }

    pub(crate) fn save(&mut self, at: usize, now: Time) {
        let clock = self.clock(now);
        self.held[at].saves_at = None;
        self.report(at, |report| {
            (report.last_checkpoint, report.saved) = (Some(clock), report.told == Told::Checkpoint);
        });
    }

    /// The Assignments on which the shim has something to do.
    pub(super) fn due(&self, now: Time) -> impl Iterator<Item = usize> {
        let is_due = move |at: &usize| {
            self.held[*at].task(now, self.clock(now)).is_some() || self.mood != Mood::Waits && self.is_asked_by(*at)
        };
        (0..self.held.len()).filter(move |at| !self.shim_is_down && is_due(at))
    }

    /// Returns the attempt that it started, if it did.
    pub(super) fn act(&mut self, at: usize, now: Time) -> Option<AttemptId> {
        let clock = self.clock(now);
        let held = &mut self.held[at];
        let Some(task) = held.task(now, clock) else {
            self.scale(at);
            return None;
        };
        match task {
            Task::Judge if held.adopts => self.adopt(at),
            Task::Judge => return self.judge(at, now),
            Task::BeginStop => {
                held.stopped_at = Some(now + held.conduct.exit_time.min(held.record.frozen.grace).max(self.stop_time));
            }
            Task::End(progress) => {
                self.writes += 1;
                self.report(at, |report| report.progress = progress);
            }
            Task::Save => self.save(at, now),
        }
        None
    }

    fn judge(&mut self, at: usize, now: Time) -> Option<AttemptId> {
        let (id, conduct) = (self.held[at].record.id.clone(), self.held[at].conduct);
        let progress = if self.refusal.is_some() || self.seen.contains(&id) {
            Progress::Refused { passing: false }
        } else if !self.has_room(&self.held[at]) {
            // The attempts that a hold counts on may have been spared since it was sent.
            self.overbooked.extend((self.held[at].record.report.told != Told::Hold).then(|| id.clone()));
            Progress::Refused { passing: true }
        } else if self.held[at].record.report.told == Told::Hold {
            self.holds.push(id.clone());
            Progress::Held
        } else {
            self.held[at].succeeds_at = conduct.run_time.map(|time| now + time);
            Progress::Accepted
        };
        self.writes += 1;
        let (message, started) = (self.refusal.unwrap_or_default().into(), progress == Progress::Accepted);
        self.report(at, |report| {
            (report.progress, report.message, report.pods.ready) = (progress, message, started && !conduct.hangs);
        });
        started.then_some(id)
    }

    /// A hold takes no room, and may count on that of the attempts that it replaces or that are stopping.
    fn has_room(&self, new: &Held) -> bool {
        let makes_way = |held: &Held| {
            new.record.report.told == Told::Hold && (held.is_unwanted() || new.replaces.contains(&held.record.id))
        };
        let others = self.held.iter().filter(|held| {
            held.record.report.progress == Progress::Accepted && !makes_way(held) && held.record.id != new.record.id
        });
        let mut taken: BTreeMap<(&str, &str), i64> = BTreeMap::new();
        for (place, amount) in others.chain([new]).flat_map(|held| needs(&held.record.placement)) {
            *taken.entry(place).or_default() += amount;
        }
        needs(&new.record.placement).all(|(place @ (name, resource), _)| {
            let of = |amounts: &Amounts| amounts.get(resource).copied().unwrap_or(0);
            let node = self.nodes.iter().find(|node| *node.name == *name);
            node.is_some_and(|node| taken[&place] + of(&node.foreign_use) <= of(&node.allocatable))
        })
    }
}

/// Amounts, by node and resource.
fn needs(placement: &Placement) -> impl Iterator<Item = ((&str, &str), i64)> {
    placement.iter().flat_map(|set| {
        set.nodes.iter().flat_map(|(node, pods)| {
            set.requests.iter().map(|(resource, each)| ((&**node, &**resource), each * i64::from(*pods)))
        })
    })
}
