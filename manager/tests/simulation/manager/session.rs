//! The manager's connection to a worker, after `workers::session`: it lists, watches and probes until something fails.

use fleetq_core::WorkerNews;
use fleetq_crds::fleet::{self, HeartbeatSpec, SHIM_HEARTBEAT, beat_period};
use fleetq_manager::offline::workers::{assignment_news, named_attempt, node};

use super::{IDENTITY, OWN_KINDS};
use crate::engine::{Actor, Failure, Ms, Route, SECOND, Sight, Source, Watch, millis};
use crate::worker::Assignment;
use crate::world::World;

const KINDS: [fn(usize) -> Source; 3] = [Source::Beats, Source::Slices, Source::Assignments];

/// How long the watch may stay behind a beat that a probe has read.
const LONGEST_LAG: Ms = 4 * SECOND;
const FIRST_DELAY: Ms = 200;

#[derive(Default)]
pub(super) struct Session {
    pub(super) is_registered: bool,
    /// What was meant for an earlier connection is dropped.
    number: u32,
    failures: u32,
    connection: Connection,
}

#[derive(Default)]
struct Connection {
    began: Ms,
    stage: Stage,
    listed: Vec<Source>,
    heard_shim: bool,
    unsent_beat: Option<HeartbeatSpec>,
    beat: Option<i64>,
    behind_since: Option<Ms>,
    next_probe: Ms,
    probe_failed: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    /// After a stuck watch, only a beat that comes through the watch proves anything.
    AwaitingBeat,
    #[default]
    AwaitingLists,
    Usable,
}

pub(super) fn watches(worker: usize) -> [Watch; 3] {
    KINDS.map(|kind| Watch::new(kind(worker), Route::ManagerToWorker(worker)))
}

fn watch_indexes(worker: usize) -> std::ops::Range<usize> {
    let first = OWN_KINDS.len() + KINDS.len() * worker;
    first..first + KINDS.len()
}

impl World {
    pub(super) fn register(&mut self, worker: usize) {
        if !std::mem::replace(&mut self.manager.sessions[worker].is_registered, true) {
            if self.clusters.hub.silent_shims.contains(&self.clusters.workers[worker].name) {
                self.tell_of(worker, WorkerNews::WasSilent);
            }
            self.connect(worker, Stage::AwaitingLists);
        }
    }

    pub(super) fn unregister(&mut self, worker: usize) {
        self.disconnect(worker);
        self.manager.sessions[worker].is_registered = false;
        self.manager.silent_shims.remove(&self.clusters.workers[worker].name);
        watch_indexes(worker).for_each(|index| self.process(Actor::Manager).watches[index].known.clear());
        self.tell_of(worker, WorkerNews::Removed);
    }

    fn period(&self) -> Ms {
        millis(beat_period(self.scenario.settings.worker_lost_timeout))
    }

    fn connection(&mut self, worker: usize) -> &mut Connection {
        &mut self.manager.sessions[worker].connection
    }

    fn in_session(&mut self, worker: usize, time: Ms, event: impl FnOnce(&mut World) + 'static) {
        let number = self.manager.sessions[worker].number;
        self.wake(Actor::Manager, time, move |world| {
            if world.manager.sessions[worker].number == number {
                event(world);
            }
        });
    }

    fn connect(&mut self, worker: usize, stage: Stage) {
        let next_probe = self.now + self.period() * 3 / 2;
        *self.connection(worker) = Connection { began: self.now, stage, next_probe, ..Connection::default() };
        watch_indexes(worker).for_each(|index| self.list(Actor::Manager, index));
    }

    fn disconnect(&mut self, worker: usize) {
        self.manager.sessions[worker].number += 1;
        watch_indexes(worker).for_each(|index| self.process(Actor::Manager).watches[index].stop());
    }

    pub(crate) fn end_session(&mut self, worker: usize, was_stuck: bool) {
        self.disconnect(worker);
        let longest_delay = 2 * self.period();
        let session = &mut self.manager.sessions[worker];
        let was_usable = session.connection.stage == Stage::Usable;
        let (began, is_news) = (session.connection.began, was_usable || session.failures == 0);
        session.failures = if session.connection.heard_shim { 1 } else { session.failures + 1 };
        let delay = (FIRST_DELAY << session.failures.min(6)).min(longest_delay);
        if is_news {
            let message = "it does not answer".into();
            self.tell_of(worker, WorkerNews::Unusable { reason: "ClientConnectionFailed", message });
        }
        let time = began + self.between(delay / 2, delay);
        let stage = if was_stuck { Stage::AwaitingBeat } else { Stage::AwaitingLists };
        self.in_session(worker, time, move |world| world.connect(worker, stage));
    }

    /// An Assignment as the manager's watch last showed it.
    pub(super) fn last_seen(&self, worker: usize, name: &str) -> Option<&Assignment> {
        let watch = &self.processes[Actor::Manager.index()].watches[watch_indexes(worker).end - 1];
        Some(self.clusters.workers[worker].assignments.at(*watch.known.get(name)?))
    }

    pub(super) fn session_sees(&mut self, worker: usize, source: Source, sight: Sight) {
        let cluster = &self.clusters.workers[worker];
        match (source, sight) {
            (_, Sight::Listed) => {
                let listed = &mut self.connection(worker).listed;
                listed.extend((!listed.contains(&source)).then_some(source));
                if source == Source::Beats(worker) {
                    self.probe_when_due(worker);
                }
            }
            (Source::Beats(_), Sight::Applied(version)) => self.beat_seen(worker, cluster.beats.at(version).clone()),
            (Source::Slices(_), Sight::Applied(version) | Sight::Deleted(version)) => {
                let nodes = cluster.slices.at(version).nodes.iter().filter(|_| matches!(sight, Sight::Applied(_)));
                let slice = cluster.slices.name_at(version).clone();
                self.tell_of(worker, WorkerNews::Slice(slice, nodes.map(node).collect()));
            }
            (Source::Assignments(_), Sight::Applied(version) | Sight::Deleted(version)) => {
                let Assignment { spec, status, .. } = cluster.assignments.at(version);
                let assignment = fleet::Assignment::new(cluster.assignments.name_at(version), (**spec).clone());
                let assignment = fleet::Assignment { status: status.clone(), ..assignment };
                let news = match (assignment_news(&assignment, IDENTITY, &cluster.name), sight) {
                    (WorkerNews::Assignment(ours), Sight::Deleted(_)) => WorkerNews::AssignmentGone(ours.key, ours.id),
                    (WorkerNews::Stranger(name, _), Sight::Deleted(_)) => WorkerNews::Stranger(name, None),
                    (news, _) => news,
                };
                self.tell_of(worker, news);
            }
            other => unreachable!("a session does not watch for {other:?}"),
        }
        self.announce(worker);
    }

    fn beat_seen(&mut self, worker: usize, heartbeat: HeartbeatSpec) {
        let overdue = self.now + self.period() * 3 / 2;
        let connection = self.connection(worker);
        connection.behind_since = None;
        if connection.beat.replace(heartbeat.beat) != Some(heartbeat.beat) {
            connection.next_probe = overdue;
            // What the first list finds may be of any age.
            if connection.listed.contains(&Source::Beats(worker)) {
                (connection.heard_shim, connection.unsent_beat) = (true, Some(heartbeat));
            }
        }
    }

    fn announce(&mut self, worker: usize) {
        let connection = self.connection(worker);
        if connection.stage == Stage::AwaitingBeat && connection.heard_shim {
            connection.stage = Stage::AwaitingLists;
        }
        if connection.stage == Stage::AwaitingLists && connection.listed.len() == KINDS.len() {
            connection.stage = Stage::Usable;
            self.tell_of(worker, WorkerNews::Listed);
        }
        let connection = self.connection(worker);
        if let Some(heartbeat) = connection.unsent_beat.take_if(|_| connection.stage == Stage::Usable) {
            if !heartbeat.ended.is_empty() {
                let ended = heartbeat.ended.iter().filter_map(|name| named_attempt(name));
                self.tell_of(worker, WorkerNews::Ended(ended.collect()));
            }
            self.tell_of(worker, WorkerNews::Beat(heartbeat.beat));
        }
    }

    fn probe_when_due(&mut self, worker: usize) {
        let due = self.connection(worker).next_probe;
        if self.now < due {
            return self.in_session(worker, due, move |world| world.probe_when_due(worker));
        }
        self.connection(worker).next_probe = self.now + self.period();
        let number = self.manager.sessions[worker].number;
        let read = move |world: &mut World| world.worker(worker).beats.get(SHIM_HEARTBEAT).map(|it| it.beat);
        self.call(Route::ManagerToWorker(worker), self.period() * 5 / 2, read, move |world, answer| {
            if world.manager.sessions[worker].number == number {
                world.probed(worker, answer);
            }
        });
    }

    fn probed(&mut self, worker: usize, answer: Result<Option<i64>, Failure>) {
        let now = self.now;
        let connection = self.connection(worker);
        let failed_before = std::mem::replace(&mut connection.probe_failed, answer.is_err());
        match answer {
            Err(Failure::Broken) if !failed_before => {}
            Err(_) => return self.end_session(worker, false),
            Ok(beat) => {
                let is_behind = beat.is_some() && beat != connection.beat;
                connection.behind_since = is_behind.then(|| connection.behind_since.unwrap_or(now));
                if connection.behind_since.is_some_and(|since| now - since >= LONGEST_LAG) {
                    return self.end_session(worker, true);
                }
                if connection.stage == Stage::Usable {
                    self.tell_of(worker, if is_behind { WorkerNews::Overheard } else { WorkerNews::Answered });
                }
            }
        }
        self.probe_when_due(worker);
    }
}
