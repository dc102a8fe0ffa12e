//! Looks up what a job refers to: in a watched [`Directory`] when all is well there, and otherwise live.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Context;
use fleetq_client::{Api, Backoff, Change, Client, Error, Filter};
use fleetq_crds::kueue::{
    AdmissionCheck, AdmissionChecksStrategy, ClusterQueue, LocalQueue, Topology, TopologyLevel, WorkloadPriorityClass,
};
use k8s_openapi::api::scheduling::v1::PriorityClass;
use serde::Deserialize;

use super::{
    directory::{Directory, Findings, Kind, References, Route},
    registration::TIMEOUT_SECONDS,
};

/// Short of the webhook's timeout, so that the user gets our reason and not the API server's.
pub(super) const LIVE_DEADLINE: Duration = Duration::from_secs(TIMEOUT_SECONDS - 2);

/// An object of any [`Kind`], with no more than the directory keeps.
#[derive(Deserialize)]
struct Slim {
    metadata: Name,
    #[serde(default)]
    spec: Links,
}

#[derive(Deserialize)]
struct Name {
    #[serde(default)]
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Links {
    cluster_queue: Option<String>,
    admission_checks_strategy: Option<AdmissionChecksStrategy>,
    controller_name: Option<String>,
    levels: Vec<TopologyLevel>,
}

impl Slim {
    fn enter(self, kind: Kind, directory: &mut Directory) {
        let Links { cluster_queue, admission_checks_strategy, controller_name, levels } = self.spec;
        let checks = admission_checks_strategy.into_iter().flat_map(|strategy| strategy.admission_checks);
        let links = (cluster_queue.into_iter().chain(controller_name))
            .chain(checks.map(|rule| rule.name))
            .chain(levels.into_iter().map(|level| level.node_label));
        directory.insert(kind, &self.metadata.namespace, &self.metadata.name, links.collect());
    }
}

#[derive(Clone)]
pub(super) struct Lookup {
    client: Client,
    watched: Arc<Mutex<Directory>>,
}

impl Lookup {
    pub(super) fn new(client: Client) -> Self {
        Self { client, watched: Arc::default() }
    }

    /// A watch may be a moment behind, and `managedBy` cannot be added later. So the watched directory is believed
    /// only when it says that everything exists and the queue dispatches.
    pub(super) async fn find(&self, references: &References) -> anyhow::Result<Findings> {
        let findings = self.watched().findings(references);
        if findings.missing.is_empty() && findings.route.is_none_or(|route| route == Route::Workers) {
            return Ok(findings);
        }
        let live = tokio::time::timeout(LIVE_DEADLINE, self.read_live(references)).await;
        Ok(live.context("the API server is slow")??.findings(references))
    }

    /// With `live`, a queue that the watch has not shown is looked for.
    pub(super) async fn has_queue(&self, namespace: &str, name: &str, live: bool) -> Result<bool, Error> {
        let is_watched = self.watched().links(Kind::LocalQueue, namespace, name).is_some();
        Ok(is_watched || live && self.api(Kind::LocalQueue, Some(namespace)).exists(name).await?)
    }

    /// Keeps the watched directory current. It never ends.
    pub(super) async fn follow(&self) {
        let kinds = [
            Kind::LocalQueue,
            Kind::ClusterQueue,
            Kind::AdmissionCheck,
            Kind::WorkloadPriorityClass,
            Kind::PriorityClass,
            Kind::Topology,
        ];
        futures::future::join_all(kinds.map(|kind| self.follow_kind(kind))).await;
    }

    async fn follow_kind(&self, kind: Kind) {
        let api = self.api(kind, None);
        let mut watch = api.watch::<Slim>(Filter::default());
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
        loop {
            match watch.next().await {
                Change::Applied(object) => object.enter(kind, &mut self.watched()),
                Change::Deleted(object) | Change::Undecodable(object, _) => {
                    self.watched().remove(kind, object.namespace.as_deref().unwrap_or_default(), &object.name);
                }
                Change::Listed => backoff.reset(),
                // What is forgotten is read live, until a new list has brought it back.
                Change::Failed(error) => {
                    tracing::debug!("the webhook's watch on {kind:?} failed: {error}");
                    self.watched().forget(kind);
                    tokio::time::sleep(backoff.next_delay()).await;
                    watch.restart(api.clone());
                }
            }
        }
    }

    /// A directory with all that [`Directory::findings`] consults for these references.
    async fn read_live(&self, references: &References) -> Result<Directory, Error> {
        let mut live = Directory::default();
        if let Some(queue) = &references.queue {
            let mut checks = None;
            if let Some(links) = self.read(Kind::LocalQueue, &references.namespace, queue, &mut live).await? {
                let cluster_queue = links.first().map_or("", String::as_str);
                checks = self.read(Kind::ClusterQueue, "", cluster_queue, &mut live).await?;
            }
            if checks.is_none_or(|checks| !checks.is_empty()) {
                self.read_all(Kind::AdmissionCheck, "", &mut live).await?;
            }
        }
        if let Some(name) = &references.workload_class {
            self.read(Kind::WorkloadPriorityClass, "", name, &mut live).await?;
        }
        for name in &references.pod_classes {
            self.read(Kind::PriorityClass, "", name, &mut live).await?;
        }
        if !references.topology_levels.is_empty() {
            self.read_all(Kind::Topology, "", &mut live).await?;
        }
        Ok(live)
    }

    /// Reads one object and returns its links. If it is absent, reads the others of its kind for their names.
    async fn read(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
        live: &mut Directory,
    ) -> Result<Option<Vec<String>>, Error> {
        match self.api(kind, Some(namespace)).get::<Slim>(name).await? {
            Some(object) => object.enter(kind, live),
            None => self.read_all(kind, namespace, live).await?,
        }
        Ok(live.links(kind, namespace, name).map(<[String]>::to_vec))
    }

    async fn read_all(&self, kind: Kind, namespace: &str, live: &mut Directory) -> Result<(), Error> {
        for object in self.api(kind, Some(namespace)).list::<Slim>(&Filter::default()).await? {
            object.enter(kind, live);
        }
        Ok(())
    }

    fn api(&self, kind: Kind, namespace: Option<&str>) -> Api {
        match kind {
            Kind::LocalQueue => self.client.api::<LocalQueue>(namespace),
            Kind::ClusterQueue => self.client.api::<ClusterQueue>(None),
            Kind::AdmissionCheck => self.client.api::<AdmissionCheck>(None),
            Kind::WorkloadPriorityClass => self.client.api::<WorkloadPriorityClass>(None),
            Kind::PriorityClass => self.client.api::<PriorityClass>(None),
            Kind::Topology => self.client.api::<Topology>(None),
        }
    }

    fn watched(&self) -> MutexGuard<'_, Directory> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
