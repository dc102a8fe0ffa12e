//! A running fleet.

mod plan;
mod registration;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use futures::future::try_join_all;

pub use plan::{Crds, Plan};
pub use registration::{DISPATCH_CHECK, FLEET_CONFIG, SYSTEM_NAMESPACE};

use crate::cluster::{Blueprint, Credentials, Role, Site};
use crate::host::{Sandbox, tail};
use crate::programs::{MANAGER, SHIM};
use crate::{Cluster, History, Process, Request, Run, Tenant, User};

/// The clusters of a [`Plan`]. Their processes and files go when this is dropped, or when its process dies.
///
/// Its kubelets and links run on the Tokio runtime that started it.
pub struct Fleet {
    plan: Plan,
    /// The manager cluster, if there is one, comes first.
    clusters: Vec<Cluster>,
    tenants: AtomicUsize,
    site: Site,
}

impl Fleet {
    /// Returns once every server is ready and every registered worker is active.
    pub async fn start(plan: Plan) -> Result<Self> {
        let (binaries, programs) = plan.prepare().await?;
        let (manager_crds, worker_crds) = (plan.manager_crds()?, plan.worker_crds()?);
        let sandbox = Arc::new(Sandbox::new(&std::env::temp_dir(), "fleetq-lab-")?);
        let credentials = Arc::new(Credentials::write(sandbox.folder())?);
        let site = Site { programs, credentials, history: History::default(), sandbox };

        let otherwise = |user| plan.peer.as_ref().map_or(Role::Bare, |peer| Role::Peer(peer, user));
        let manager = plan.has_manager.then(|| Blueprint {
            name: plan::MANAGER_CLUSTER,
            role: binaries
                .get(MANAGER)
                .map_or(otherwise(User::Manager), |program| Role::Manager { program, settings: &plan.settings }),
            replicas: plan.replicas,
            crds: &manager_crds,
            racks: plan.manager_racks.as_deref(),
            runs_pods: plan.runs_pods,
        });
        let workers = plan.workers.iter().map(|(name, racks)| Blueprint {
            name,
            role: binaries.get(SHIM).map_or(otherwise(User::Shim), |program| Role::Worker { program }),
            replicas: plan.replicas,
            crds: &worker_crds,
            racks: Some(racks),
            runs_pods: plan.runs_pods,
        });
        let clusters = try_join_all(manager.into_iter().chain(workers).map(|each| Cluster::start(&site, each))).await?;

        let fleet = Self { plan, clusters, tenants: AtomicUsize::new(0), site };
        let servers: Vec<_> = fleet.clusters.iter().map(|cluster| (cluster.name(), cluster.address())).collect();
        std::fs::write(fleet.kubeconfig(), format!("{:#}", fleet.site.credentials.kubeconfig(User::Admin, &servers)))?;
        fleet.register_workers().await.map_err(|error| anyhow::anyhow!("{error:#}\n{}", fleet.log_tails()))?;
        Ok(fleet)
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The manager cluster, if there is one, and then the workers.
    pub fn clusters(&self) -> &[Cluster] {
        &self.clusters
    }

    pub fn cluster(&self, name: &str) -> Result<&Cluster> {
        self.clusters
            .iter()
            .find(|cluster| cluster.name() == name)
            .with_context(|| format!("no cluster is named {name}"))
    }

    /// Also the one cluster of [`Plan::bare`].
    pub fn manager(&self) -> &Cluster {
        assert!(self.plan.has_manager, "this plan has no manager cluster");
        &self.clusters[0]
    }

    pub fn workers(&self) -> &[Cluster] {
        &self.clusters[usize::from(self.plan.has_manager)..]
    }

    /// Counts from 0, so `worker(0)` is `worker1`.
    pub fn worker(&self, index: usize) -> &Cluster {
        &self.workers()[index]
    }

    /// Holds a folder for each cluster, with its logs.
    pub fn folder(&self) -> &Path {
        self.site.sandbox.folder()
    }

    /// The administrator's kubeconfig, with a context for each cluster. The first is current.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join("kubeconfig")
    }

    pub fn history(&self) -> &History {
        &self.site.history
    }

    /// Makes a pod exit.
    pub fn end(&self, run: &Run, exit_code: i32) {
        if let Ok(cluster) = self.cluster(&run.cluster) {
            cluster.kubelet().end(run, exit_code);
        }
    }

    /// Makes a pod save its state, and report that.
    pub fn save(&self, run: &Run) {
        if let Ok(cluster) = self.cluster(&run.cluster) {
            cluster.kubelet().save(run);
        }
    }

    /// Makes a running pod lose its readiness, or gain it.
    pub async fn set_ready(&self, run: &Run, ready: bool) -> Result<()> {
        let patch = serde_json::json!({"metadata": {"annotations": {crate::READY: ready.to_string()}}});
        self.cluster(&run.cluster)?.in_namespace(&run.namespace).patch("Pod", &run.pod_name, patch).await.map(drop)
    }

    /// All writes by our binaries so far, cluster by cluster, apart from heartbeats, Leases and UsageReports.
    pub fn writes(&self) -> Result<Vec<Request>> {
        let requests = self.clusters.iter().map(Cluster::requests).collect::<Result<Vec<_>>>()?;
        let counts = |request: &Request| request.is_by_fleetq() && request.is_write() && !request.is_periodic();
        Ok(requests.into_iter().flatten().filter(counts).collect())
    }

    /// A new namespace on every cluster, for one test.
    pub async fn tenant(&self) -> Result<Tenant<'_>> {
        Tenant::create(self, &format!("t{}", self.tenants.fetch_add(1, Ordering::Relaxed) + 1)).await
    }

    /// Undoes faults: heals the links, thaws and starts the processes, and registers the workers again.
    pub async fn restore(&self) -> Result<()> {
        try_join_all(self.clusters.iter().map(Cluster::restore)).await?;
        self.register_workers().await
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.clusters.iter().flat_map(Cluster::processes)
    }

    /// The last lines logged by our binaries, and by any other process that has ended.
    pub fn log_tails(&self) -> String {
        let mut report = String::new();
        for process in self.processes() {
            let status = process.exit_status();
            if status.is_some() || [MANAGER, SHIM].iter().any(|ours| process.program().starts_with(ours)) {
                let state = status.map_or_else(|| "running".to_owned(), |status| status.to_string());
                let _ = writeln!(report, "--- {} ({state})\n{}", process.name(), tail(&process.log(), 25));
            }
        }
        report
    }

    /// Copies every process's log into `folder`.
    pub fn save_logs(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        for process in self.processes() {
            std::fs::copy(process.log_path(), folder.join(format!("{}.log", process.name().replace('/', "-"))))?;
        }
        Ok(())
    }
}
