//! The clusters of a drill. It has a client for no other.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use fleetq_client::{Client, Options};
use fleetq_lab::{Objects, PATIENCE, condition, is_true};
use serde_json::Value;

use super::arguments::External;

const MANAGER: &str = "manager";

#[derive(Clone)]
pub(super) struct Place {
    /// Of a worker, the name of its MultiKueueCluster.
    pub name: String,
    pub context: String,
    pub objects: Objects,
}

pub(super) struct Venue {
    pub manager: Place,
    /// Two or more.
    pub workers: Vec<Place>,
}

impl Venue {
    pub(super) async fn external(flags: &External) -> Result<Self> {
        ensure!(
            flags.workers.len() >= 2,
            "--worker-context: name two workers or more, since none counts as lost unless another answers"
        );
        let manager = flags.manager_context.as_deref().context("--manager-context is missing")?;
        Self::connect(flags.kubeconfig.as_deref(), manager, &flags.workers).await
    }

    pub(super) async fn lab(folder: &Path) -> Result<Self> {
        let file = folder.join("kubeconfig");
        let contexts = kube::config::Kubeconfig::read_from(&file)?.contexts.into_iter().map(|context| context.name);
        let workers: Vec<_> = contexts.filter(|name| name != MANAGER).map(|name| (name.clone(), name)).collect();
        ensure!(workers.len() >= 2, "a drill needs two workers; start the fleet with `fleetq-lab up --workers 2`");
        Self::connect(Some(&file), MANAGER, &workers).await
    }

    async fn connect(kubeconfig: Option<&Path>, manager: &str, workers: &[(String, String)]) -> Result<Self> {
        let place = async |name: &str, context: &str| {
            let client = Client::connect_as_kubectl(kubeconfig, Some(context), Options::new("fleetq-lab")).await;
            let objects = Objects::new(client.with_context(|| format!("context {context}"))?, name, "default");
            anyhow::Ok(Place { name: name.to_owned(), context: context.to_owned(), objects })
        };
        let mut venue = Self { manager: place(MANAGER, manager).await?, workers: Vec::new() };
        for (name, context) in workers {
            ensure!(venue.workers.iter().all(|it| it.name != *name), "--worker-context: {name} is given twice");
            venue.workers.push(place(name, context).await?);
        }
        let mut contexts = BTreeMap::new();
        for place in venue.places() {
            let identity = place.objects.get("Namespace", "kube-system").await?["metadata"]["uid"].to_string();
            if let Some(other) = contexts.insert(identity, &place.context) {
                bail!("the contexts {other} and {} lead to one cluster; give each its own", place.context);
            }
        }
        venue.check_workers().await?;
        Ok(venue)
    }

    /// The worker on which each job starts, and which the faults hit.
    pub(super) fn target(&self) -> &Place {
        &self.workers[0]
    }

    pub(super) fn places(&self) -> impl Iterator<Item = &Place> {
        [&self.manager].into_iter().chain(&self.workers)
    }

    /// The workers may still be recovering from the last drill.
    pub(super) async fn wait_until_well(&self) -> Result<()> {
        let what = "every worker is active";
        fleetq_lab::eventually_within(PATIENCE, what, async || self.check_workers().await, |()| true).await
    }

    async fn check_workers(&self) -> Result<()> {
        let registered = self.manager.objects.list("MultiKueueCluster").await?;
        for Place { name, .. } in &self.workers {
            let Some(cluster) = registered.iter().find(|cluster| name_of(cluster) == name) else {
                let valid: Vec<_> = registered.iter().map(name_of).collect();
                bail!("the manager has no MultiKueueCluster {name:?}; it has [{}]", valid.join(", "));
            };
            let why = condition(cluster, "Active")["message"].as_str().unwrap_or("the manager has not looked at it");
            ensure!(is_true(cluster, "Active"), "{name} is not active, and a drill needs a healthy fleet: {why}");
        }
        Ok(())
    }
}

pub(super) fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}
