//! Plays everything around the core, and jumps from one event to the next. Every write takes no time.

mod floor;
mod leases;
mod run;
mod server;
mod shim;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, bail};
use fleetq_core::{
    Action, Core, Event, Key, Labels, Name, Observation, Report, Settings, Time, WorkerNews, Write, WriteResult,
};
use rustc_hash::FxHashMap;

use self::{
    floor::Floor,
    leases::Ledger,
    shim::{Attempt, Gang},
};
pub(super) use self::{
    floor::Fragments,
    leases::{Gift, LeaseFate},
    run::Fate,
};
use super::{
    progress::Progress,
    scenario::{Job, Scenario},
};

const MOST_YEARS: u32 = 1000;
const LONGEST_RUN: Duration = Duration::from_hours(24 * 366).saturating_mul(MOST_YEARS);
/// How many steps, in all and for each job in the system, may pass without a job coming or finishing.
const MOST_FRUITLESS_STEPS: (usize, usize) = (2_000_000, 1000);
const STEPS_BETWEEN_PROGRESS: usize = 256;

struct World<'a> {
    scenario: &'a Scenario,
    core: Core,
    now: Time,
    job_kind: (Name, Name),
    fates: Vec<Fate>,
    floor: Floor<'a>,
    ledger: Ledger<'a>,
    submitted: usize,
    finished: usize,
    gangs: FxHashMap<Attempt, Gang>,
    /// When runs finish, have saved or have stopped.
    ends: BTreeSet<(Time, Attempt)>,
    /// When runs next save of their own accord.
    checkpoints: BTreeSet<(Time, Attempt)>,
}

/// What a run leaves to report.
pub(super) struct Outcome {
    /// In the order of the scenario's jobs.
    pub(super) fates: Vec<Fate>,
    pub(super) fragments: Fragments,
    pub(super) leases: BTreeMap<Name, LeaseFate>,
}

/// Runs until no job can get any further.
pub(super) fn play(scenario: &Scenario, progress: &mut Progress) -> anyhow::Result<Outcome> {
    let mut world = World::new(scenario);
    let (mut steps, mut fruitful_step, mut milestones) = (0_usize, 0, 0);
    while world.step()? {
        steps += 1;
        if steps.is_multiple_of(STEPS_BETWEEN_PROGRESS) {
            progress.show(world.finished, world.now.since(scenario.start));
        }
        if milestones != world.submitted + world.finished {
            (fruitful_step, milestones) = (steps, world.submitted + world.finished);
        }
        let (in_all, for_each) = MOST_FRUITLESS_STEPS;
        if steps - fruitful_step > in_all + for_each * (world.submitted - world.finished) {
            let second = world.now.since(scenario.start).as_secs();
            bail!(
                "{second} s into the trace, the queues keep busy and no job finishes: jobs may be evicting each other"
            );
        }
    }
    Ok(world.into_outcome())
}

impl<'a> World<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        // One beat lasts for the whole run, and pods are never late.
        let patience = LONGEST_RUN * 2;
        let settings = Settings {
            worker_lost_timeout: patience,
            worker_patience: patience,
            pods_ready: None,
            explains: false,
            retention: fleetq_core::Retention::default(),
            ..scenario.settings
        };
        let mut world = Self {
            scenario,
            core: Core::new(settings),
            now: scenario.start,
            job_kind: ("batch/v1".into(), "Job".into()),
            fates: vec![Fate::default(); scenario.jobs.len()],
            floor: Floor::new(scenario),
            ledger: Ledger::new(scenario),
            submitted: 0,
            finished: 0,
            gangs: FxHashMap::default(),
            ends: BTreeSet::new(),
            checkpoints: BTreeSet::new(),
        };
        for (name, nodes) in &scenario.clusters {
            for news in [
                WorkerNews::Registered(Labels::new()),
                WorkerNews::Slice("nodes".into(), nodes.clone()),
                WorkerNews::Listed,
                WorkerNews::Beat(shim::beat(scenario.start)),
            ] {
                world.tell(Observation::Worker(name.clone(), news));
            }
        }
        for observation in scenario.configuration.iter().cloned().chain([Observation::ManagerListed]) {
            world.tell(observation);
        }
        world
    }

    fn tell(&mut self, observation: Observation) {
        self.core.handle(observation, self.now);
    }

    /// Carries out one action, or else goes to the next moment at which something happens. Says if there was either.
    fn step(&mut self) -> anyhow::Result<bool> {
        if let Some(action) = self.core.poll_action() {
            self.carry_out(action)?;
            return Ok(true);
        }
        let event = self.next_submission().into_iter().chain(self.ends.first().map(|(at, _)| *at)).min();
        let latest = self.scenario.start + LONGEST_RUN;
        let deadline = self.core.next_deadline().filter(|at| *at <= latest);
        let Some(next) = event.into_iter().chain(deadline).min() else { return Ok(false) };
        if next > latest {
            bail!("the jobs take more than {MOST_YEARS} years, which is the limit: check the unit of their durations");
        }
        self.note_heroes_left_waiting(next);
        self.now = self.now.max(next);
        // A checkpoint starts nothing, so the core hears only of the latest one before anything else happens.
        while let Some(&(_, attempt)) = self.checkpoints.first().filter(|(at, _)| *at <= self.now) {
            self.report(attempt);
        }
        while let Some(&(_, attempt)) = self.ends.first().filter(|(at, _)| *at <= self.now) {
            self.end_phase(attempt);
        }
        while self.next_submission().is_some_and(|at| at <= self.now) {
            self.submit(self.submitted);
            self.submitted += 1;
        }
        self.tell(Observation::Tick);
        Ok(true)
    }

    fn next_submission(&self) -> Option<Time> {
        self.scenario.jobs.get(self.submitted).map(|job| self.scenario.start + job.submitted)
    }

    fn carry_out(&mut self, action: Action) -> anyhow::Result<()> {
        let index = |key: &Key| key.name.parse().with_context(|| format!("the core wrote to {key}, which is no job"));
        let (key, write) = match action {
            Action::Job(key, edit) => {
                self.edit_job(&key, edit);
                (key, Write::Job)
            }
            Action::Workload(key, edit) => {
                self.edit_workload(index(&key)?, &key, edit);
                (key, Write::Workload)
            }
            Action::Assignment(key, id, edit) => {
                self.edit_assignment(index(&key)?, &key, &id, edit);
                (key, Write::Assignment(id))
            }
            Action::Announce(Event { key, toll: Some(toll), .. }) => {
                self.ledger.on_eviction(index(&key)?, &toll);
                return Ok(());
            }
            Action::Report(Report::Lease { name, status }) => {
                self.ledger.on_report(name, status, self.now);
                return Ok(());
            }
            Action::Echo { .. } | Action::Announce(_) | Action::Report(_) => return Ok(()),
        };
        self.tell(Observation::Written(key, write, WriteResult::Done));
        Ok(())
    }

    /// Once a lease is over its heroes only lack quota, which hides why they did not start under it.
    fn note_heroes_left_waiting(&mut self, next: Time) {
        let Scenario { leases, teams, jobs, .. } = self.scenario;
        for (name, lease) in leases.iter().filter(|(_, lease)| self.now < lease.not_after && lease.not_after <= next) {
            for index in (0..self.submitted).filter(|at| teams[jobs[*at].team].cluster_queue == lease.cluster_queue) {
                if let Some(why) = self.core.why(&self.key(index)) {
                    let told = || format!("When QuotaLease {name} ended: {}", why.message).into();
                    self.fates[index].obstacle.get_or_insert_with(told);
                }
            }
        }
    }

    fn into_outcome(mut self) -> Outcome {
        let mut fates = std::mem::take(&mut self.fates);
        for (index, fate) in fates.iter_mut().enumerate().filter(|(_, fate)| !fate.is_finished) {
            let why = || self.core.why(&self.key(index)).map(|why| why.message.clone());
            fate.obstacle = fate.obstacle.take().or_else(why);
        }
        Outcome { fates, fragments: self.floor.fragments, leases: self.ledger.leases }
    }
}
