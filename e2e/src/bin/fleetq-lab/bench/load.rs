//! Submits Jobs, and follows them through the API servers alone, so that every system is timed alike.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use fleetq_client::{Change, Filter};
use fleetq_lab::{Fleet, Job, Objects};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

const CLIENTS: usize = 4;
/// How long all the jobs may stand still.
const STALL: Duration = Duration::from_mins(3);

/// By the jobs' names.
#[derive(Default)]
pub(super) struct Progress {
    /// When each first stood unsuspended on a worker.
    pub(super) started: HashMap<String, Instant>,
    /// On the manager.
    pub(super) complete: HashSet<String>,
    /// With the number of the worker.
    pub(super) copies: HashSet<(usize, String)>,
    failure: Option<String>,
}

pub(super) struct Load {
    manager: Objects,
    progress: watch::Sender<Progress>,
    _watches: JoinSet<()>,
}

#[derive(Deserialize)]
struct Sighting {
    metadata: Named,
    spec: Spec,
    status: Status,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Spec {
    #[serde(default)]
    suspend: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    completion_time: Option<IgnoredAny>,
}

impl Load {
    /// A job that starts on a worker succeeds there at once, unless it `stays`.
    pub(super) fn follow(fleet: &Fleet, stays: bool) -> Result<Self> {
        let (manager, progress) = (fleet.manager().in_namespace("default"), watch::Sender::default());
        let mut watches = JoinSet::new();
        if !stays {
            watches.spawn(follow_manager(manager.api("Job")?.watch(Filter::default()), progress.clone()));
        }
        for (number, worker) in fleet.workers().iter().enumerate() {
            watches.spawn(follow_worker(number, worker.api("Job")?, stays, progress.clone()));
        }
        Ok(Self { manager, progress, _watches: watches })
    }

    pub(super) async fn submit(&self, jobs: impl Iterator<Item = Job>) -> Result<()> {
        let api = self.manager.api("Job")?;
        let create = async |job: Job| api.create::<IgnoredAny>(&Value::from(job)).await.map(drop);
        Ok(futures::stream::iter(jobs).map(create).buffer_unordered(CLIENTS).try_collect().await?)
    }

    /// Submits one job, and gives the time from `since` until it stands unsuspended on a worker.
    pub(super) async fn time_to_start(&self, name: &str, job: Job, since: Instant) -> Result<Duration> {
        self.submit([job].into_iter()).await?;
        let started = self.until(&format!("{name} starts"), |progress| progress.started.get(name).copied()).await?;
        Ok(started - since)
    }

    /// Waits until so many jobs with this prefix are complete on the manager, and gone from the workers.
    pub(super) async fn until_done(&self, prefix: &str, count: usize) -> Result<()> {
        let is_done = |Progress { complete, copies, .. }: &Progress| {
            copies.iter().all(|(_, name)| !name.starts_with(prefix))
                && complete.len() >= count
                && complete.iter().filter(|name| name.starts_with(prefix)).count() >= count
        };
        self.until(&format!("{count} jobs are done"), |progress| is_done(progress).then_some(())).await
    }

    pub(super) async fn until<T>(&self, what: &str, find: impl Fn(&Progress) -> Option<T>) -> Result<T> {
        let mut news = self.progress.subscribe();
        loop {
            let found = {
                let progress = news.borrow_and_update();
                progress.failure.clone().map_or_else(|| Ok(find(&progress)), |failure| Err(anyhow!(failure)))?
            };
            if let Some(found) = found {
                return Ok(found);
            }
            if tokio::time::timeout(STALL, news.changed()).await.is_err() {
                bail!("no job has moved for {STALL:?}, while waiting until {what}");
            }
        }
    }

    /// Forgets the jobs that are complete, and names them.
    pub(super) fn take_complete(&self) -> HashSet<String> {
        let mut taken = HashSet::new();
        self.progress.send_modify(|progress| {
            taken = std::mem::take(&mut progress.complete);
            progress.started.retain(|name, _| !taken.contains(name));
        });
        taken
    }
}

async fn follow_manager(mut jobs: fleetq_client::Watch<Sighting>, progress: watch::Sender<Progress>) {
    loop {
        if let Change::Applied(job) = jobs.next().await
            && job.status.completion_time.is_some()
        {
            progress.send_if_modified(|progress| progress.complete.insert(job.metadata.name));
        }
    }
}

async fn follow_worker(number: usize, api: fleetq_client::Api, stays: bool, progress: watch::Sender<Progress>) {
    let mut jobs = api.watch::<Sighting>(Filter::default());
    loop {
        match jobs.next().await {
            Change::Applied(Sighting { metadata: Named { name }, spec, status }) => {
                let runs = !spec.suspend && status.completion_time.is_none();
                let starts = runs && !progress.borrow().started.contains_key(&name);
                progress.send_modify(|progress| {
                    progress.started.extend(starts.then(|| (name.clone(), Instant::now())));
                    progress.copies.insert((number, name.clone()));
                });
                if starts && !stays {
                    tokio::spawn(complete(api.clone(), name, progress.clone()));
                }
            }
            Change::Deleted(gone) => progress.send_modify(|progress| _ = progress.copies.remove(&(number, gone.name))),
            Change::Undecodable(..) | Change::Listed | Change::Failed(_) => {}
        }
    }
}

async fn complete(api: fleetq_client::Api, name: String, progress: watch::Sender<Progress>) {
    if let Err(error) = api.merge_status::<IgnoredAny>(&name, &success()).await {
        progress.send_modify(|progress| progress.failure = Some(format!("cannot complete {name}: {error}")));
    }
}

/// The patch by which the Job controller would report that a Job's one pod has succeeded.
pub(super) fn success() -> Value {
    let now = Time(Timestamp::now());
    let met = |kind: &str| json!({"type": kind, "status": "True", "lastTransitionTime": now});
    let conditions = [met("SuccessCriteriaMet"), met("Complete")];
    json!({"status": {"conditions": conditions, "startTime": now, "completionTime": now, "succeeded": 1, "completedIndexes": "0"}})
}
