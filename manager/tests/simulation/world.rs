//! Everything that a run consists of.

use std::collections::BTreeMap;
use std::fmt::Arguments;

use fleetq_core::Name;

use crate::Dice;
use crate::checks::Witness;
use crate::engine::{Agenda, Clock, History, Journal, Link, Ms, Process, Source};
use crate::manager::{Hub, Manager};
use crate::script::{Scenario, Submission};
use crate::tally::Tally;
use crate::worker::{ShimProcess, Worker};

pub(crate) struct World {
    pub(crate) now: Ms,
    pub(crate) dice: Dice,
    pub(crate) agenda: Agenda,
    pub(crate) scenario: Scenario,
    pub(crate) clusters: Clusters,
    pub(crate) links: Vec<Link>,
    /// The manager's, and then each shim's.
    pub(crate) processes: Vec<Process>,
    pub(crate) manager: Manager,
    pub(crate) shims: Vec<ShimProcess>,
    /// Every job that there has been, by UID.
    pub(crate) submissions: BTreeMap<Name, Submission>,
    /// Whether the jobs that would run for ever have been told to end.
    pub(crate) is_closing: bool,
    pub(crate) witness: Witness,
    pub(crate) tally: Tally,
    pub(crate) journal: Journal,
}

pub(crate) struct Clusters {
    pub(crate) hub: Hub,
    pub(crate) workers: Vec<Worker>,
}

impl Clusters {
    pub(crate) fn history(&self, source: Source) -> &History {
        match source {
            Source::Configuration => &self.hub.configuration.history,
            Source::Jobs => &self.hub.jobs.history,
            Source::Workloads => &self.hub.workloads.history,
            Source::Beats(worker) => &self.workers[worker].beats.history,
            Source::Echoes(worker) => &self.workers[worker].echoes.history,
            Source::Slices(worker) => &self.workers[worker].slices.history,
            Source::Assignments(worker) => &self.workers[worker].assignments.history,
            Source::Copies(worker) => &self.workers[worker].copies.history,
            Source::Pods(worker) => &self.workers[worker].pods.history,
        }
    }

    pub(crate) fn index_of(&self, cluster: &str) -> usize {
        self.workers.iter().position(|worker| *worker.name == *cluster).unwrap()
    }
}

impl World {
    pub(crate) fn new(seed: u64, journal: Journal) -> Self {
        let mut dice = Dice(seed);
        let scenario = Scenario::draw(&mut dice);
        let count = scenario.nodes.len();
        let workers = scenario.nodes.iter().enumerate().map(|(index, nodes)| Worker::new(index, *nodes)).collect();
        let processes = (0..=count).map(|_| Process::new(Clock::TRUE.another(0, 3_600_000, &mut dice))).collect();
        Self {
            now: 0,
            dice,
            agenda: Agenda::default(),
            clusters: Clusters { hub: Hub::default(), workers },
            links: vec![Link::default(); 2 * count + 1],
            processes,
            manager: Manager::new(&scenario),
            shims: (0..count).map(|_| ShimProcess::new()).collect(),
            submissions: BTreeMap::new(),
            is_closing: false,
            witness: Witness::new(count),
            tally: Tally::default(),
            journal,
            scenario,
        }
    }

    pub(crate) fn note(&mut self, what: Arguments<'_>) {
        self.journal.note(self.now, what);
    }

    pub(crate) fn worker(&mut self, index: usize) -> &mut Worker {
        &mut self.clusters.workers[index]
    }

    pub(crate) fn workers(&self) -> std::ops::Range<usize> {
        0..self.clusters.workers.len()
    }
}
