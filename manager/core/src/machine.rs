//! The state machine's inputs and outputs, and the order of its work.

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};

use crate::admission::{Earmarks, Gates, Lines};
use crate::fleet::Fleet;
use crate::lifecycle::{Chores, Entries, EntryId, Feuds, Namesakes, Numbering};
use crate::preemption::{Claims, Occupants};
use crate::queues::{Catalog, Ledger, Queue, QuotaForest, Standings};
use crate::reports::Reports;
use crate::sorted::Sorted;
use crate::{Action, AttemptId, JobRecord, Key, Name, Observation, Part, Settings, Time, WorkloadRecord};

/// How many small steps follow one observation before the caller gets to bring the next.
const STEPS_PER_TURN: usize = 2048;

/// Decides everything, and does nothing.
///
/// The caller passes every observation to [`handle`](Self::handle), with a time that never goes back. After one or
/// more, it calls [`poll_action`](Self::poll_action) until that returns `None`, carries the actions out concurrently,
/// and reports each one's end. If nothing else happens by [`next_deadline`](Self::next_deadline), it passes a
/// [`Tick`](Observation::Tick).
#[derive(Debug)]
pub struct Core {
    pub(crate) settings: Settings,
    pub(crate) now: Time,
    pub(crate) startup: Startup,
    steps_left: usize,

    pub(crate) catalog: Catalog,
    /// Whether `queues` and `quota` must be derived from the catalog again.
    pub(crate) reconfigured: bool,
    pub(crate) queues: Sorted<Name, Queue>,
    pub(crate) quota: QuotaForest,
    pub(crate) leases: Standings,
    pub(crate) ledger: Ledger,
    pub(crate) fleet: Fleet,
    pub(crate) occupants: Occupants,
    pub(crate) claims: Claims,
    pub(crate) earmarks: Earmarks,
    /// Whether quota or nodes have changed hands since claims and earmarks were last reviewed.
    pub(crate) shifted: bool,

    pub(crate) entries: Entries,
    pub(crate) lines: Lines,
    pub(crate) gates: Gates,
    /// The entries that a cluster has sent back, and that have not been admitted since.
    pub(crate) barred: BTreeSet<EntryId>,
    /// With `blockAdmission`: the entries whose pods everyone else waits for.
    pub(crate) starting: BTreeSet<EntryId>,
    /// The entries that wait for an autoscaler, and are due to look for room that is there already.
    pub(crate) restless: BTreeSet<EntryId>,
    pub(crate) feuds: Feuds,
    pub(crate) namesakes: Namesakes,
    pub(crate) tries: u64,
    pub(crate) numbering: Numbering,
    pub(crate) chores: Chores,
    pub(crate) reports: Reports,
    pub(crate) timers: BTreeSet<(Time, Timer)>,
    pub(crate) actions: VecDeque<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Startup {
    Listing,
    Listed,
    /// Every entry has been looked at once, so all quota in use is counted.
    CaughtUp,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Entry(EntryId),
    Worker(Name),
    Leases,
}

impl Core {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: Time::default(),
            startup: Startup::Listing,
            steps_left: 0,
            catalog: Catalog::default(),
            reconfigured: false,
            queues: Sorted::default(),
            quota: QuotaForest::default(),
            leases: Standings::default(),
            ledger: Ledger::default(),
            fleet: Fleet::default(),
            occupants: Occupants::default(),
            claims: Claims::default(),
            earmarks: Earmarks::default(),
            shifted: false,
            entries: Entries::default(),
            lines: Lines::default(),
            gates: Gates::default(),
            barred: BTreeSet::new(),
            starting: BTreeSet::new(),
            restless: BTreeSet::new(),
            feuds: Feuds::default(),
            namesakes: Namesakes::default(),
            tries: 0,
            numbering: Numbering::default(),
            chores: Chores::default(),
            reports: Reports::default(),
            timers: BTreeSet::new(),
            actions: VecDeque::new(),
        }
    }

    pub fn handle(&mut self, observation: Observation, now: Time) {
        self.now = self.now.max(now);
        self.steps_left = STEPS_PER_TURN;
        match observation {
            Observation::Tick => {}
            Observation::ManagerListed => {
                self.startup = Startup::Listed;
                self.begin_to_listen();
            }
            Observation::Namespace(name, labels) => self.observe_namespace(&name, labels),
            Observation::LocalQueue(key, record) => self.observe_local_queue(&key, record),
            Observation::Policy(name, record) => self.observe_policy(&name, record),
            Observation::WorkerPolicy(name, record) => self.observe_worker_policy(&name, record),
            Observation::Autoscaling(name, record) => self.observe_autoscaling(&name, record),
            Observation::ProvisioningConfig(name, record) => self.configure(|all| &mut all.provisioning, &name, record),
            Observation::Lease(name, record) => self.configure(|all| &mut all.leases, &name, record),
            Observation::PriorityClasses(values) => self.observe_priority_classes(values),
            Observation::ClusterQueue(name, record) => self.observe_cluster_queue(&name, record),
            Observation::Cohort(name, record) => self.configure(|all| &mut all.cohorts, &name, record),
            Observation::Flavor(name, record) => self.configure_workers(|all| &mut all.flavors, &name, record),
            Observation::Topology(name, record) => self.configure_workers(|all| &mut all.topologies, &name, record),
            Observation::Check(name, record) => self.configure(|all| &mut all.checks, &name, record),
            Observation::ClusterSet(name, record) => self.configure_workers(|all| &mut all.cluster_sets, &name, record),
            Observation::Job(key, record) => self.observe_job(&key, record),
            Observation::JobGone(key, uid) => self.observe_job_gone(&key, &uid),
            Observation::Workload(key, record) => self.observe_workload(&key, record),
            Observation::WorkloadGone(key, uid) => self.observe_workload_gone(&key, &uid),
            Observation::Worker(name, news) => self.observe_worker(&name, news),
            Observation::Written(key, write, result) => self.observe_written(&key, &write, &result),
        }
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        while self.actions.is_empty() && self.startup != Startup::Listing && self.steps_left > 0 && self.step() {
            self.spend(1);
        }
        self.actions.pop_front()
    }

    /// Counts a step against the turn. One that looks at many clusters or workloads counts for several.
    pub(crate) fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    pub(crate) fn end_turn(&mut self) {
        self.steps_left = 0;
    }

    /// When there is something to do without news. A time that has come means that a turn ended with work left.
    pub fn next_deadline(&self) -> Option<Time> {
        if self.startup == Startup::Listing {
            return None;
        }
        let busy = self.reconfigured
            || self.startup == Startup::Listed
            || self.lines.has_any_to_wake()
            || self.shifted
            || !self.entries.dirty.is_empty()
            || !self.reports.urgent_workers.is_empty()
            || self.chores.may_reserve() && (self.lines.has_work() || self.gates.has_work())
            || !self.restless.is_empty()
            || self.chores.has_work();
        let timer = self.timers.first().map(|(at, _)| *at);
        let telling = [self.lines.next_news(), self.chores.rush.next_due(), self.reports.due()];
        let retry = self.lines.next_retry().filter(|_| self.chores.may_reserve());
        [busy.then_some(self.now), timer, retry].into_iter().chain(telling).flatten().min()
    }

    /// One piece of work. Quota and nodes are handed out only when every entry is up to date.
    fn step(&mut self) -> bool {
        if self.timers.first().is_some_and(|(at, _)| *at <= self.now) {
            match self.timers.pop_first() {
                Some((_, Timer::Entry(id))) => _ = self.entries.dirty.insert(id),
                Some((_, Timer::Worker(name))) => self.review_worker(&name),
                Some((_, Timer::Leases)) => self.reconfigured = true,
                None => {}
            }
        } else if std::mem::take(&mut self.reconfigured) {
            self.derive_queues();
            self.begin_era();
            self.spend(self.occupants.len() / 16);
        } else if let Some(group) = self.lines.wake_next() {
            self.gates.leave(group);
        } else if let Some(id) = self.entries.dirty.pop_first() {
            self.reconcile(id);
        } else if self.startup == Startup::Listed {
            self.catch_up();
        } else if let Some(name) = self.reports.urgent_workers.pop_first() {
            self.report_worker(&name);
        } else if std::mem::take(&mut self.shifted) {
            self.review_earmarks();
            self.review_claims();
            // Half of the turn is left, so that a stream of news cannot keep it from admitting.
            self.spend((2 * self.claims.len()).min(STEPS_PER_TURN / 2));
        } else {
            return self.create_next()
                || self.chores.may_reserve() && (self.admit_next() || self.lines.retry_next(self.now))
                || self.look_around_next()
                || self.explain_next()
                || self.report_due();
        }
        true
    }

    /// The job that was last accepted under this key.
    pub fn job(&self, key: &Key) -> Option<Cow<'_, JobRecord>> {
        self.entries.job(key)
    }

    /// The Workload that was last accepted under this key.
    pub fn workload(&self, key: &Key) -> Option<Cow<'_, WorkloadRecord>> {
        self.entries.workload(key)
    }

    /// All the parts of an attempt, in rank order. There are none unless it is split.
    pub fn parts(&self, key: &Key, attempt: &AttemptId) -> Vec<(AttemptId, Part)> {
        self.entries.get(key).map(|entry| entry.parts_like(attempt)).unwrap_or_default()
    }

    /// How often a waiting workload has been tried for admission.
    pub fn tries(&self) -> u64 {
        self.tries
    }

    /// How many workloads anything is remembered of.
    pub fn tracked(&self) -> usize {
        self.entries.len()
    }
}
