//! Drives the real core, as the manager's engine does.

mod assignments;
mod hub;
mod session;

use std::collections::BTreeSet;

pub(crate) use assignments::{IDENTITY, manifest};
use fleetq_core::{Action, Core, Key, Name, Observation, Report, Time, WorkerNews, Write, WriteResult};
pub(crate) use hub::Hub;
use session::Session;

use crate::engine::{Actor, Ms, Route, SECOND, Sight, Source, Watch};
use crate::script::Scenario;
use crate::world::World;

const CALL_DEADLINE: Ms = 15 * SECOND;
/// The manager's watches begin with these, and go on with those of each session.
const OWN_KINDS: [Source; 3] = [Source::Configuration, Source::Jobs, Source::Workloads];

/// All that a manager loses when it dies.
pub(crate) struct Manager {
    pub(crate) core: Core,
    sessions: Vec<Session>,
    has_listed: bool,
    /// The workers whose shims it has last reported as silent.
    pub(crate) silent_shims: BTreeSet<Name>,
    is_publishing: bool,
}

impl Manager {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        Self {
            core: Core::new(scenario.settings),
            sessions: scenario.nodes.iter().map(|_| Session::default()).collect(),
            has_listed: false,
            silent_shims: BTreeSet::new(),
            is_publishing: false,
        }
    }
}

impl World {
    pub(crate) fn start_manager(&mut self) {
        self.manager = Manager { silent_shims: self.clusters.hub.silent_shims.clone(), ..Manager::new(&self.scenario) };
        let own = OWN_KINDS.map(|kind| Watch::new(kind, Route::ManagerToOwn));
        let watches = own.into_iter().chain(self.workers().flat_map(session::watches)).collect();
        self.process(Actor::Manager).watches = watches;
        (0..OWN_KINDS.len()).for_each(|index| self.list(Actor::Manager, index));
    }

    fn tell_core(&mut self, observation: Observation) {
        self.note(format_args!("core < {observation:?}"));
        self.witness_observation(&observation);
        let now = Time(self.time_of(Actor::Manager));
        self.manager.core.handle(observation, now);
    }

    fn tell_of(&mut self, worker: usize, news: WorkerNews) {
        let name = self.worker(worker).name.clone();
        self.tell_core(Observation::Worker(name, news));
    }

    pub(crate) fn manager_sees(&mut self, source: Source, sight: Sight) {
        let hub = &self.clusters.hub;
        let observation = match (source, sight) {
            (Source::Beats(worker) | Source::Slices(worker) | Source::Assignments(worker), _) => {
                return self.session_sees(worker, source, sight);
            }
            (_, Sight::Listed) => {
                let has_listed = self.process(Actor::Manager).has_listed(OWN_KINDS.len());
                if !has_listed || std::mem::replace(&mut self.manager.has_listed, true) {
                    return;
                }
                Observation::ManagerListed
            }
            (Source::Configuration, Sight::Applied(version)) => hub.configuration.at(version).clone(),
            (Source::Jobs, Sight::Applied(version)) => hub.job_at(version),
            (Source::Workloads, Sight::Applied(version)) => hub.workload_at(version),
            (Source::Jobs, Sight::Deleted(version)) => hub::job_gone(&hub.jobs.at(version).id.uid),
            (Source::Workloads, Sight::Deleted(version)) => Observation::WorkloadGone(
                crate::key(hub.workloads.name_at(version)),
                hub.workloads.at(version).uid.clone(),
            ),
            (Source::Configuration, Sight::Deleted(version)) => match hub.configuration.at(version) {
                Observation::Worker(name, _) => return self.unregister(self.clusters.index_of(name)),
                Observation::Lease(name, _) => Observation::Lease(name.clone(), None),
                other => unreachable!("nobody deletes {other:?}"),
            },
            other => unreachable!("the manager does not watch for {other:?}"),
        };
        let registered = if let Observation::Worker(name, _) = &observation { Some(name.clone()) } else { None };
        self.tell_core(observation);
        if let Some(name) = registered {
            self.register(self.clusters.index_of(&name));
        }
    }

    pub(crate) fn manager_acts(&mut self) {
        let now = Time(self.time_of(Actor::Manager));
        for _ in 0..100 {
            self.manager.core.handle(Observation::Tick, now);
            while let Some(action) = self.manager.core.poll_action() {
                self.note(format_args!("core > {action:?}"));
                self.witness_action(&action);
                let is_write = matches!(action, Action::Job(..) | Action::Workload(..) | Action::Assignment(..));
                self.carry_out(action);
                if is_write && !self.survives_write(Actor::Manager) {
                    return;
                }
            }
            let deadline = self.manager.core.next_deadline();
            if deadline.is_none_or(|at| at > now) {
                return self.set_alarm(Actor::Manager, deadline.map(|at| at.0));
            }
        }
        self.require(false, "rest", format_args!("the core spins"));
    }

    fn carry_out(&mut self, action: Action) {
        let known = |world: &Self, key: &Key| hub::Known {
            job: world.manager.core.job(key).as_deref().cloned(),
            workload: world.manager.core.workload(key).as_deref().cloned(),
            life: world.processes[Actor::Manager.index()].life,
        };
        match action {
            Action::Job(key, edit) => {
                let known = known(self, &key);
                self.write_own(key, Write::Job, move |world, key| world.serve_job(key, &edit, &known));
            }
            Action::Workload(key, edit) => {
                let known = known(self, &key);
                self.write_own(key, Write::Workload, move |world, key| world.serve_workload(key, &edit, &known));
            }
            Action::Assignment(key, id, edit) => self.write_assignment(key, id, edit),
            Action::Echo { cluster, beat } => self.write_echo(self.clusters.index_of(&cluster), beat),
            Action::Report(Report::Worker { name, shim_silent, .. }) => {
                let shims = &mut self.manager.silent_shims;
                _ = if shim_silent { shims.insert(name) } else { shims.remove(&name) };
                self.publish();
            }
            Action::Report(_) | Action::Announce(_) => {}
        }
    }

    fn write_own(&mut self, key: Key, write: Write, serve: impl Fn(&mut World, &Key) -> hub::Answer + 'static) {
        let subject = key.clone();
        self.call(
            Route::ManagerToOwn,
            CALL_DEADLINE,
            move |world| serve(world, &subject),
            move |world, answer| {
                let (found, result) = answer.unwrap_or((Vec::new(), WriteResult::Unknown));
                for observation in found {
                    world.tell_core(observation);
                }
                world.tell_core(Observation::Written(key, write, result));
            },
        );
    }

    /// Stores which shims are silent. As with every status, the write is guarded, and tried until it lands.
    fn publish(&mut self) {
        let (seen, wanted) = (self.clusters.hub.status_version, self.manager.silent_shims.clone());
        if wanted == self.clusters.hub.silent_shims || std::mem::replace(&mut self.manager.is_publishing, true) {
            return;
        }
        let store = move |world: &mut World| {
            let hub = &mut world.clusters.hub;
            if hub.status_version == seen {
                (hub.status_version, hub.silent_shims) = (seen + 1, wanted.clone());
            }
        };
        self.call(Route::ManagerToOwn, CALL_DEADLINE, store, |world, _| {
            world.manager.is_publishing = false;
            world.publish();
        });
    }
}
