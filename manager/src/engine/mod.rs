//! The one task that owns the core: it feeds it what is seen, and starts what it decides.

mod accounts;
mod configuration;
mod dashboard;
mod fleet;
mod jobs;
mod line;
mod rehearsal;
mod standby;
mod store;
mod views;
mod watches;
mod workloads;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use fleetq_client::Client;
use fleetq_core::{Action, Core, Name, Observation, Time, WorkerNews, WorkloadEdit, WriteResult};
use fleetq_crds::fleet::{UsageReport, beat_period};
use futures::FutureExt;
pub(crate) use store::Store;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
pub(crate) use watches::Kind;

use self::watches::{Input, Watches};
use crate::config::Settings;
use crate::inquiry::{Desk, Inquiry};
use crate::metrics::Recorder;
use crate::milestones::Milestones;
use crate::publisher::{Published, Publisher};
use crate::records::Classes;
use crate::usage::{Bookkeeper, Meter, SharedMeter};
use crate::workers::{WorkerEvent, Workers};
use crate::writers::{Answer, Cluster, Writers};

/// Watches wait when this many of their events do.
const BACKLOG: usize = 256;
/// How many inputs are taken in before the core is asked what to do.
const BATCH: usize = 64;
/// How long writes under way may take at shutdown. One that is cut short is made again by the next manager.
const LAST_WRITES: Duration = Duration::from_secs(3);

pub(crate) struct Engine {
    core: Core,
    clock: Clock,
    store: Store,
    intake: jobs::Intake,
    classes: Classes,
    cluster: Arc<Cluster>,
    /// Jobs here and in `kube-system` are never queued, so that the queue cannot keep itself from starting.
    own_namespace: String,
    watches: Watches,
    inputs: mpsc::Receiver<Input>,
    worker_events: mpsc::Receiver<(Arc<str>, WorkerEvent)>,
    writes: JoinSet<Option<Answer>>,
    echoes: JoinSet<(Name, WriteResult)>,
    publisher: Publisher,
    desk: Desk,
    /// Closed until the manager cluster is listed.
    inquiries: mpsc::Receiver<Inquiry>,
    /// Cancelled then.
    listed: CancellationToken,
    metrics: Recorder,
    milestones: Milestones,
    meter: SharedMeter,
}

enum Wakeup {
    Input(Input),
    Worker(Arc<str>, WorkerEvent),
    Written(Result<Option<Answer>, JoinError>),
    Echoed(Name, WriteResult),
    Published(Result<Published, JoinError>),
    Asked(Inquiry),
    WatchEnded,
    Deadline,
}

impl Engine {
    /// An engine is for one term, which is `client`'s. All that it writes goes through clients of that term.
    pub(crate) fn new(
        client: Client,
        settings: &Settings,
        identity: String,
        kubeconfig_dir: PathBuf,
        metrics: Recorder,
        desk: Desk,
    ) -> Self {
        let ((to_inputs, inputs), (to_events, worker_events)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
        let worker_lost_timeout = settings.worker_lost_timeout;
        let workers = Workers::allowing(
            &settings.access_providers,
            client.clone(),
            settings.namespace.clone(),
            kubeconfig_dir,
            beat_period(worker_lost_timeout),
            to_events,
        );
        let clock = Clock::start();
        Self {
            core: Core::new(settings.for_core()),
            clock,
            store: Store::default(),
            intake: jobs::Intake::default(),
            classes: Classes { charging: settings.charging.clone(), ..Classes::default() },
            own_namespace: settings.namespace.clone(),
            watches: Watches::start(&client, &settings.jobs, to_inputs),
            inputs,
            worker_events,
            writes: JoinSet::new(),
            echoes: JoinSet::new(),
            publisher: Publisher::new(client.clone(), settings.fair_sharing.is_some()),
            listed: CancellationToken::new(),
            metrics,
            milestones: Milestones::default(),
            meter: RefCell::new(Meter::new(clock.now())).into(),
            desk,
            inquiries: mpsc::channel(1).1,
            cluster: Arc::new(Cluster {
                client,
                workers,
                identity,
                origin: settings.origin.clone(),
                jobs: settings.jobs.clone(),
                worker_lost_timeout,
            }),
        }
    }

    pub(crate) async fn run(mut self, retention_days: u64, shutdown: CancellationToken) -> anyhow::Result<()> {
        shutdown.run_until_cancelled(standby::wait_for_term(&self.cluster)).await;
        self.meter.replace(Meter::new(self.clock.now()));
        let (reports, listed) = (self.cluster.client.api::<UsageReport>(None), self.listed.clone());
        let mut bookkeeper = Bookkeeper::new(reports, self.meter.clone(), self.clock, retention_days);
        tokio::select! {
            outcome = self.schedule(&shutdown) => outcome?,
            () = listed.cancelled().then(|()| bookkeeper.run()) => {}
        }
        let writing = async { while self.writes.join_next().await.is_some() {} };
        _ = timeout(LAST_WRITES, futures::future::join(writing, bookkeeper.close())).await;
        Ok(())
    }

    async fn schedule(&mut self, shutdown: &CancellationToken) -> anyhow::Result<()> {
        while let Some(first) = shutdown.run_until_cancelled(self.next_wakeup()).await {
            self.take_in(first)?;
            for _ in 1..BATCH {
                match self.next_wakeup().now_or_never() {
                    None | Some(Wakeup::Deadline) => break,
                    Some(next) => self.take_in(next)?,
                }
            }
            self.observe(Observation::Tick);
            self.act();
            // The webhooks and every request share this thread.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn next_wakeup(&mut self) -> Wakeup {
        let deadline = self.core.next_deadline().and_then(|at| self.clock.instant(at));
        let news = async {
            tokio::select! {
                Some(input) = self.inputs.recv() => Wakeup::Input(input),
                Some((cluster, event)) = self.worker_events.recv() => Wakeup::Worker(cluster, event),
                Some(answer) = self.writes.join_next() => Wakeup::Written(answer),
                Some(Ok((cluster, result))) = self.echoes.join_next() => Wakeup::Echoed(cluster, result),
                Some(published) = self.publisher.next() => Wakeup::Published(published),
                Some(inquiry) = self.inquiries.recv() => Wakeup::Asked(inquiry),
                _ = self.watches.tasks.join_next() => Wakeup::WatchEnded,
            }
        };
        tokio::select! {
            biased;
            wakeup = news => wakeup,
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => Wakeup::Deadline,
        }
    }

    /// A task that panicked has lost something that the core waits for. A restart finds it again.
    fn take_in(&mut self, wakeup: Wakeup) -> anyhow::Result<()> {
        match wakeup {
            Wakeup::Input(Input::Configuration(kind, change)) => {
                if kind == Kind::Namespace {
                    self.on_namespace(&change);
                }
                self.on_configuration(kind, change);
            }
            Wakeup::Input(Input::Runtime(change)) => self.on_runtime(change),
            Wakeup::Input(Input::Job(kind, change)) => self.on_job(kind, change),
            Wakeup::Input(Input::Workload(change)) => self.on_workload(change),
            Wakeup::Input(Input::Listed) => {
                if self.watches.listed() {
                    tracing::info!(workloads = self.store.workloads.len(), "listed the manager cluster");
                    self.cluster.workers.remove_prepared();
                    self.meter.borrow_mut().on_listed(self.clock.now());
                    self.observe(Observation::ManagerListed);
                    self.inquiries = self.desk.open();
                    self.listed.cancel();
                }
            }
            Wakeup::Worker(cluster, event) => self.on_worker(&cluster, event),
            Wakeup::Written(answer) => {
                if let Some(answer) = answer.context("a write failed")? {
                    self.on_answer(answer);
                }
            }
            Wakeup::Echoed(cluster, result) => self.observe(Observation::Worker(cluster, WorkerNews::Echoed(result))),
            Wakeup::Published(published) => {
                self.publisher.on_published(published.context("a write failed")?, self.clock.now());
            }
            Wakeup::Asked(inquiry) => self.on_inquiry(inquiry),
            Wakeup::WatchEnded => bail!("a watch failed"),
            Wakeup::Deadline => {}
        }
        Ok(())
    }

    fn observe(&mut self, observation: Observation) {
        self.core.handle(observation, self.clock.now());
    }

    fn act(&mut self) {
        let (began, tries, mut has_reserved) = (Instant::now(), self.core.tries(), false);
        while let Some(action) = self.core.poll_action() {
            tracing::trace!(?action);
            let now = self.clock.now();
            let writers =
                Writers { cluster: &self.cluster, core: &self.core, store: &self.store, classes: &self.classes, now };
            let write = match action {
                Action::Job(key, edit) => writers.job(key, &edit),
                Action::Workload(key, edit) => {
                    has_reserved |= matches!(&edit, WorkloadEdit::SetStatus(new) if new.stage.reservation().is_some());
                    writers.workload(key, edit)
                }
                Action::Assignment(key, id, edit) => writers.assignment(key, id, edit),
                Action::Announce(event) => {
                    self.metrics.on_event(&event);
                    writers.event(&event)
                }
                Action::Echo { cluster, beat } => {
                    self.echoes.spawn(self.cluster.echo(cluster, beat));
                    continue;
                }
                Action::Report(report) => {
                    self.metrics.on_report(&report);
                    self.publisher.on_report(report, now);
                    continue;
                }
            };
            self.writes.spawn(write);
        }
        if self.core.tries() > tries {
            self.metrics.on_turn(has_reserved, began.elapsed());
        }
    }
}

/// The wall clock as it was at the start, carried on by the monotonic one, so that no step of it fires a timeout.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    started: Instant,
    at_start: Time,
}

impl Clock {
    fn start() -> Self {
        Self { started: Instant::now(), at_start: Time(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() }
    }

    pub(crate) fn now(self) -> Time {
        self.at_start + self.started.elapsed()
    }

    fn instant(self, at: Time) -> Option<Instant> {
        self.started.checked_add(at.since(self.at_start))
    }
}
