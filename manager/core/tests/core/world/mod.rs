//! Plays everything around the core. Watches, requests and answers are queues that a seed interleaves.

mod autoscaler;
mod build;
mod journal;
mod multikueue;
mod pods;
mod seeds;
mod server;
mod shim;
mod stored;
mod trace;
mod view;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub(crate) use autoscaler::{Mood, autoscaling, provisioning};
pub(crate) use build::*;
use fleetq_core::*;
pub(crate) use journal::{Decision, Holder, Preemption};
pub(crate) use seeds::{Dice, for_seeds};
pub(crate) use shim::Worker;
use trace::trace;

pub(crate) const TIMEOUT: Duration = Duration::from_mins(5);

struct Request {
    action: Action,
    /// The job and the Workload as the core knew them, and so the versions that guard the write.
    job: Option<JobRecord>,
    workload: Option<WorkloadRecord>,
    /// Its sender has stopped waiting, and it may land all the same.
    abandoned: bool,
    preemption: Option<Preemption>,
}

impl Request {
    fn written(&self, result: WriteResult) -> Observation {
        let (key, write) = match &self.action {
            Action::Job(key, _) => (key, Write::Job),
            Action::Workload(key, _) => (key, Write::Workload),
            Action::Assignment(key, id, _) => (key, Write::Assignment(id.clone())),
            Action::Echo { .. } | Action::Announce(_) | Action::Report(_) => unreachable!(),
        };
        Observation::Written(key.clone(), write, result)
    }
}

enum Move {
    Deliver(&'static str),
    Report(Name),
    Serve(usize),
    Answer(usize),
    Shim(Name, usize),
}

pub(crate) struct World {
    pub(crate) core: Core,
    pub(crate) settings: Settings,
    pub(crate) now: Time,
    pub(crate) dice: Dice,
    version: Version,
    configuration: Vec<Observation>,
    pub(crate) jobs: BTreeMap<Key, JobRecord>,
    /// What each job asks for.
    specs: BTreeMap<Key, Spec>,
    pub(crate) workloads: BTreeMap<Key, WorkloadRecord>,
    pub(crate) workers: BTreeMap<Name, Worker>,
    watches: BTreeMap<&'static str, VecDeque<Observation>>,
    requests: Vec<Request>,
    /// The attempts whose reservations a killed manager had sent.
    pub(crate) posthumous: Vec<(Key, u64)>,
    answers: Vec<Vec<Observation>>,
    /// Every request is answered at once, so that what is stored is what the core knows when it decides.
    pub(crate) is_prompt: bool,
    /// Answers from workers wait, while their watches go on.
    pub(crate) delays_workers_answers: bool,
    /// Every request to create an Assignment.
    pub(crate) creates: Vec<(Key, AttemptId, Box<NewAssignment>)>,
    /// One request in this many gets no clear answer.
    pub(crate) flakiness: Option<usize>,
    /// The jobs whose Workloads the API server refuses to change.
    pub(crate) refuses: Vec<Key>,
    /// The deleted jobs that still have pods on the manager cluster.
    pub(crate) lingering_pods: Vec<Key>,
    /// The jobs whose templates contradict their admission.
    pub(crate) unstartable: Vec<Key>,
    pub(crate) writes: usize,
    pub(crate) events: Vec<Event>,
    pub(crate) reports: Vec<Report>,
    /// Each start of a job on a worker.
    pub(crate) starts: Vec<(Name, AttemptId)>,
    pub(crate) preemptions: Vec<Preemption>,
    /// Kept only if a test asks for them.
    pub(crate) decisions: Option<Vec<Decision>>,
    /// Run after every move.
    pub(crate) invariant: fn(&World),
}

impl World {
    /// Workers `w1`, `w2` and so on with these numbers of 8-GPU nodes, a flavor `gpu` and a check `dispatch`.
    pub(crate) fn new(nodes: &[usize]) -> Self {
        Self::with(Settings::default(), nodes)
    }

    pub(crate) fn with(settings: Settings, nodes: &[usize]) -> Self {
        let mut world = Self {
            core: Core::new(settings),
            settings,
            now: Time(1_800_000_000_000),
            dice: Dice(0),
            version: 0,
            configuration: Vec::new(),
            jobs: BTreeMap::new(),
            specs: BTreeMap::new(),
            workloads: BTreeMap::new(),
            workers: BTreeMap::new(),
            watches: BTreeMap::new(),
            requests: Vec::new(),
            posthumous: Vec::new(),
            answers: Vec::new(),
            is_prompt: false,
            delays_workers_answers: false,
            creates: Vec::new(),
            flakiness: None,
            refuses: Vec::new(),
            lingering_pods: Vec::new(),
            unstartable: Vec::new(),
            writes: 0,
            events: Vec::new(),
            reports: Vec::new(),
            starts: Vec::new(),
            preemptions: Vec::new(),
            decisions: None,
            invariant: |_| {},
        };
        for (index, count) in nodes.iter().enumerate() {
            let name: Name = format!("w{}", index + 1).into();
            let labels = Labels::from([("name".into(), name.clone())]);
            world.configure(Observation::Worker(name.clone(), WorkerNews::Registered(labels)));
            world.workers.insert(name, Worker::new((0..*count).map(|index| node(&format!("n{index}"))).collect()));
        }
        let dispatch =
            CheckRecord { controller: CheckController::Dispatch { config: Some("fleet".into()) }, deleting: false };
        world.configure(Observation::Namespace("ns".into(), Some(Labels::new())));
        world.configure(Observation::Flavor("gpu".into(), Some(FlavorRecord::default())));
        world.configure(Observation::ClusterSet("fleet".into(), Some(world.workers.keys().cloned().collect())));
        world.configure(Observation::Check("dispatch".into(), Some(dispatch)));
        world.restart();
        world.pass(2);
        world
    }

    pub(crate) fn configure(&mut self, observation: Observation) {
        self.configuration.push(observation.clone());
        self.watch("configuration", observation);
    }

    /// A ClusterQueue and a LocalQueue of one name.
    pub(crate) fn queue(&mut self, name: &str, record: ClusterQueueRecord) {
        self.configure(Observation::ClusterQueue(name.into(), Some(record)));
        let local = LocalQueueRecord { cluster_queue: name.into(), stop: StopPolicy::None };
        self.configure(Observation::LocalQueue(key(name), Some(local)));
        self.settle();
    }

    pub(crate) fn cohort(&mut self, name: &str, parent: Option<&str>, nominal: i64) {
        self.configure(Observation::Cohort(name.into(), Some(cohort(parent, nominal))));
        self.settle();
    }

    pub(crate) fn policy(&mut self, queue: &str, record: PolicyRecord) {
        self.configure(Observation::Policy(queue.into(), Some(record)));
        self.settle();
    }

    fn watch(&mut self, kind: &'static str, observation: Observation) {
        self.watches.entry(kind).or_default().push_back(observation);
    }

    /// `kill -9` and a new manager. The old one's writes to its own cluster may still land.
    pub(crate) fn restart(&mut self) {
        for mut request in std::mem::take(&mut self.requests) {
            request.abandoned = true;
            match (&request.action, self.dice.below(2)) {
                (_, 0) => {}
                (Action::Assignment(..), _) => _ = self.serve(&request),
                (action, _) => {
                    if let Action::Workload(key, WorkloadEdit::SetStatus(status)) = action {
                        self.posthumous.push((key.clone(), status.last_attempt));
                    }
                    self.requests.push(request);
                }
            }
        }
        self.answers.clear();
        self.watches.clear();
        self.core = Core::new(self.settings);
        let workloads =
            self.workloads.iter().map(|(key, one)| Observation::Workload(key.clone(), Box::new(one.clone())));
        let jobs = self.jobs.iter().map(|(key, one)| Observation::Job(key.clone(), Box::new(one.clone())));
        let silent = self.workers.keys().filter(|name| {
            self.worker_report(name).is_some_and(|report| matches!(report, Report::Worker { shim_silent: true, .. }))
        });
        let silent = silent.map(|name| Observation::Worker(name.clone(), WorkerNews::WasSilent));
        let listed = self
            .configuration
            .iter()
            .cloned()
            .chain(silent)
            .chain(workloads)
            .chain(jobs)
            .chain([Observation::ManagerListed]);
        self.tell(listed.collect());
        self.workers.values_mut().for_each(Worker::reconnect);
    }

    pub(crate) fn tell(&mut self, observations: Vec<Observation>) {
        for observation in observations {
            trace(self.now, &observation);
            self.core.handle(observation, self.now);
        }
        for _ in 0..1000 {
            while let Some(action) = self.core.poll_action() {
                self.receive(action);
            }
            if self.core.next_deadline().is_none_or(|at| at > self.now) {
                return;
            }
            self.core.handle(Observation::Tick, self.now);
        }
        panic!("the core never runs out of work");
    }

    fn receive(&mut self, action: Action) {
        trace(self.now, &action);
        self.assert_parts_start_together(&action);
        if let Action::Assignment(key, id, AssignmentEdit::Create(new)) = &action {
            self.creates.push((key.clone(), id.clone(), new.clone()));
        }
        match &action {
            Action::Echo { cluster, beat } => {
                let now = self.now;
                self.worker(cluster).echo(*beat, now);
            }
            Action::Announce(event) => self.events.push(event.clone()),
            Action::Report(report) => self.reports.push(report.clone()),
            Action::Job(key, _) | Action::Workload(key, _) | Action::Assignment(key, ..) => {
                let (job, workload) =
                    (self.core.job(key).as_deref().cloned(), self.core.workload(key).as_deref().cloned());
                let preemption = self.preemption_in(&action);
                let request = Request { action, job, workload, abandoned: false, preemption };
                if self.is_prompt {
                    self.answer(&request).into_iter().for_each(|observation| self.core.handle(observation, self.now));
                } else {
                    self.requests.push(request);
                }
            }
        }
    }

    /// Makes one move, and says whether there was any.
    pub(crate) fn step(&mut self) -> bool {
        let is_cut = |request: &Request| matches!(&request.action, Action::Assignment(_, id, _) if self.workers[&id.cluster].cut);
        let is_delayed = |at: &usize| {
            self.delays_workers_answers
                && matches!(self.answers[*at][..], [Observation::Written(_, Write::Assignment(_), _)])
        };
        let mut moves: Vec<Move> = (0..self.answers.len()).filter(|at| !is_delayed(at)).map(Move::Answer).collect();
        moves.extend(
            self.watches.iter().filter(|(_, waiting)| !waiting.is_empty()).map(|(kind, _)| Move::Deliver(kind)),
        );
        moves.extend(
            self.requests.iter().enumerate().filter(|(_, request)| !is_cut(request)).map(|(at, _)| Move::Serve(at)),
        );
        for (name, worker) in &self.workers {
            moves.extend((!worker.cut && !worker.news.is_empty()).then(|| Move::Report(name.clone())));
            moves.extend(worker.due(self.now).map(|at| Move::Shim(name.clone(), at)));
        }
        if moves.is_empty() {
            return false;
        }
        match moves.swap_remove(self.dice.below(moves.len())) {
            Move::Deliver(kind) => {
                let next = self.watches.get_mut(kind).unwrap().pop_front();
                self.tell(next.into_iter().collect());
            }
            Move::Report(name) => {
                let news = self.worker(&name).news.pop_front().unwrap();
                self.tell(vec![Observation::Worker(name, news)]);
            }
            Move::Serve(at) => self.take_request(at),
            Move::Answer(at) => {
                let answer = self.answers.remove(at);
                self.tell(answer);
            }
            Move::Shim(name, at) => {
                let now = self.now;
                let started = self.worker(&name).act(at, now);
                self.starts.extend(started.map(|id| (id.job.name.clone(), id)));
                self.assert_nothing_was_overbooked();
            }
        }
        (self.invariant)(self);
        true
    }

    /// The requests under way never arrive, and time out.
    pub(crate) fn lose_requests(&mut self) {
        self.answer_requests(&WriteResult::Unknown);
    }

    pub(crate) fn answer_requests(&mut self, result: &WriteResult) {
        self.answers.extend(self.requests.drain(..).map(|request| vec![request.written(result.clone())]));
    }

    fn take_request(&mut self, at: usize) {
        let mut request = self.requests.remove(at);
        if !request.abandoned && self.flakiness.is_some_and(|odds| self.dice.below(odds) == 0) {
            self.answers.push(vec![request.written(WriteResult::Unknown)]);
            request.abandoned = true;
            self.requests.extend((self.dice.below(2) == 0).then_some(request));
            return;
        }
        let answer = self.answer(&request);
        self.answers.extend((!request.abandoned).then_some(answer));
    }

    /// The first request to create an Assignment lands once more.
    pub(crate) fn repeat_create(&mut self) {
        let ((key, id, new), now) = (self.creates[0].clone(), self.now);
        self.worker(&id.cluster).serve(&key, &id, &AssignmentEdit::Create(new), Conduct::default(), now);
        self.settle();
    }

    fn answer(&mut self, request: &Request) -> Vec<Observation> {
        let (mut found, result) = self.serve(request);
        found.push(request.written(result));
        found
    }

    pub(crate) fn settle(&mut self) {
        let settled = (0..200_000).any(|_| !self.step());
        let pending = self.requests.iter().map(|request| &request.action);
        assert!(settled, "the writes never stop: {:?}", pending.collect::<Vec<_>>());
    }

    /// Lets half a second go by. Shims beat every two.
    pub(crate) fn tick(&mut self) {
        self.now = self.now + Duration::from_millis(500);
        if self.now.0.is_multiple_of(2000) {
            self.workers.values_mut().for_each(|worker| worker.beat(self.now));
        }
        self.tell(vec![Observation::Tick]);
    }

    pub(crate) fn pass(&mut self, seconds: u64) {
        self.settle();
        for _ in 0..2 * seconds {
            self.tick();
            self.settle();
        }
    }

    pub(crate) fn worker(&mut self, name: &str) -> &mut Worker {
        self.workers.get_mut(name).unwrap()
    }
}
