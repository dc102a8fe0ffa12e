//! Watches, as `fleetq_client::Watch` reports them: each kind in order, and a list as the difference from what was known.

use std::collections::{BTreeMap, VecDeque};

use fleetq_core::Name;

use super::{Actor, History, Ms, Route, SECOND};
use crate::world::World;

/// A kind in the manager's API server, or in that of the worker with this index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Configuration,
    Jobs,
    Workloads,
    Beats(usize),
    Echoes(usize),
    Slices(usize),
    Assignments(usize),
    Copies(usize),
    Pods(usize),
}

/// With a version in the store that is watched.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sight {
    Applied(usize),
    Deleted(usize),
    Listed,
}

const LIST_DEADLINE: Ms = 5 * SECOND;

pub(crate) struct Watch {
    pub(crate) source: Source,
    pub(crate) route: Route,
    /// Tells the answer to the current list from those to earlier ones.
    lists: u32,
    /// The next version to stream, once a list has come.
    cursor: Option<usize>,
    ready: VecDeque<Sight>,
    /// The version of each object as it was last reported.
    pub(crate) known: BTreeMap<Name, usize>,
    is_scheduled: bool,
    pub(crate) has_listed: bool,
    pub(crate) stale_until: Ms,
}

impl Watch {
    pub(crate) fn new(source: Source, route: Route) -> Self {
        let (ready, known) = Default::default();
        Self {
            source,
            route,
            lists: 0,
            cursor: None,
            ready,
            known,
            is_scheduled: false,
            has_listed: false,
            stale_until: 0,
        }
    }

    pub(crate) fn stop(&mut self) {
        self.lists += 1;
        self.cursor = None;
        self.ready.clear();
    }

    pub(crate) fn is_streaming(&self) -> bool {
        self.cursor.is_some()
    }

    fn is_behind(&self, history: &History) -> bool {
        self.cursor.is_some_and(|cursor| cursor < history.changes.len() || !self.ready.is_empty())
    }

    fn take_list(&mut self, listed: &BTreeMap<Name, usize>, cursor: usize, history: &History) {
        for (name, version) in listed {
            let earlier = self.known.get(name).filter(|it| history.changes[**it].uid != history.changes[*version].uid);
            self.ready.extend(earlier.copied().map(Sight::Deleted).into_iter().chain([Sight::Applied(*version)]));
        }
        let vanished = self.known.iter().filter(|(name, _)| !listed.contains_key(*name));
        self.ready.extend(vanished.map(|(_, version)| Sight::Deleted(*version)).chain([Sight::Listed]));
        self.cursor = Some(cursor);
    }

    fn next(&mut self, history: &History) -> Option<Sight> {
        let sight = self.ready.pop_front().or_else(|| {
            let version = self.cursor?;
            let change = history.changes.get(version)?;
            self.cursor = Some(version + 1);
            Some(if change.is_deletion { Sight::Deleted(version) } else { Sight::Applied(version) })
        })?;
        match sight {
            Sight::Applied(version) => _ = self.known.insert(history.changes[version].name.clone(), version),
            Sight::Deleted(version) => _ = self.known.remove(&history.changes[version].name),
            Sight::Listed => self.has_listed = true,
        }
        Some(sight)
    }
}

impl World {
    /// Has a watch drop what it has not delivered, and list again.
    pub(crate) fn list(&mut self, actor: Actor, index: usize) {
        let watch = &mut self.processes[actor.index()].watches[index];
        watch.stop();
        let (source, route, list) = (watch.source, watch.route, watch.lists);
        let read = move |world: &mut World| {
            let history = world.clusters.history(source);
            (history.live.clone(), history.changes.len())
        };
        self.call(route, LIST_DEADLINE, read, move |world, answer| {
            let watch = &mut world.processes[actor.index()].watches[index];
            match (answer, route) {
                _ if watch.lists != list => {}
                (Ok((listed, cursor)), _) => watch.take_list(&listed, cursor, world.clusters.history(source)),
                (Err(_), Route::ManagerToWorker(worker)) => world.end_session(worker, false),
                (Err(_), _) => world.wake(actor, world.now + SECOND / 2, move |world| world.list(actor, index)),
            }
        });
    }

    pub(super) fn feed_watches(&mut self) {
        for at in 0..self.processes.len() {
            for index in 0..self.processes[at].watches.len() {
                let watch = &mut self.processes[at].watches[index];
                if !watch.is_scheduled && watch.is_behind(self.clusters.history(watch.source)) {
                    watch.is_scheduled = true;
                    let route = watch.route;
                    let arrival = self.now + self.latency(route);
                    self.wake(route.caller(), arrival, move |world| world.deliver(route, index));
                }
            }
        }
    }

    /// Passes on some of what waits. A process may take in several events before it acts.
    fn deliver(&mut self, route: Route, index: usize) {
        let actor = route.caller();
        let held_until =
            self.link(route).answers_cut_until.max(self.processes[actor.index()].watches[index].stale_until);
        if self.now < held_until {
            return self.wake(actor, held_until, move |world| world.deliver(route, index));
        }
        self.processes[actor.index()].watches[index].is_scheduled = false;
        for _ in 0..self.dice.pick(&[1, 4, 64, 64]) {
            let watch = &mut self.processes[actor.index()].watches[index];
            let source = watch.source;
            match (watch.next(self.clusters.history(source)), actor) {
                (None, _) => return,
                (Some(sight), Actor::Manager) => self.manager_sees(source, sight),
                (Some(sight), Actor::Shim(worker)) => self.shim_sees(worker, source, sight),
            }
        }
    }
}
