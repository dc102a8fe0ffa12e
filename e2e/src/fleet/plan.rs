//! What a fleet is to consist of.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fleetq_crds::definitions;
use serde_json::{Value, json};

use crate::programs::{self, Binaries, Kubernetes, MANAGER, SHIM};
use crate::{Peer, parse_yaml};

pub(super) const MANAGER_CLUSTER: &str = "manager";

/// Which CRDs the clusters get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Crds {
    Ours,
    None,
    /// The manager cluster gets those in this folder's YAML files, and ours only for the kinds that it lacks.
    Folder(PathBuf),
}

/// Describes a fleet. Tests with equal plans can share one.
///
/// Racks are given by their sizes: `&[2, 1]` is a rack of two nodes and a rack of one.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent choices")]
pub struct Plan {
    pub(super) has_manager: bool,
    runs_fleetq: bool,
    pub(super) runs_pods: bool,
    pub(super) peer: Option<Peer>,
    pub(super) registers_workers: bool,
    pub(super) manager_racks: Option<Vec<usize>>,
    pub(super) workers: Vec<(String, Vec<usize>)>,
    pub(super) settings: Value,
    pub(super) replicas: usize,
    bin_dir: Option<PathBuf>,
    crds: Crds,
}

impl Plan {
    /// A manager cluster that runs `fleetq-manager`, so far without workers.
    pub fn manager() -> Self {
        Self {
            has_manager: true,
            runs_fleetq: true,
            runs_pods: true,
            peer: None,
            registers_workers: true,
            manager_racks: None,
            workers: Vec::new(),
            settings: json!({}),
            replicas: 1,
            bin_dir: None,
            crds: Crds::Ours,
        }
    }

    /// Only etcd and kube-apiserver, with the CRDs of both sides. Workers that are added get no shim.
    pub fn bare() -> Self {
        Self { runs_fleetq: false, registers_workers: false, ..Self::manager() }
    }

    /// One worker, `worker1`, with its shim. There is no manager cluster.
    pub fn lone_worker(racks: &[usize]) -> Self {
        Self { has_manager: false, ..Self::manager() }.unregistered().workers(1, racks)
    }

    pub fn worker(mut self, name: &str, racks: &[usize]) -> Self {
        self.workers.push((name.to_owned(), racks.to_vec()));
        self
    }

    /// Adds workers named `worker1`, `worker2` and so on.
    pub fn workers(self, count: usize, racks: &[usize]) -> Self {
        let before = self.workers.len();
        (1..=count).fold(self, |plan, number| plan.worker(&format!("worker{}", before + number), racks))
    }

    /// Lets the manager cluster run pods: it gets these nodes, the controllers, a scheduler and a kubelet.
    pub fn manager_nodes(mut self, racks: &[usize]) -> Self {
        self.manager_racks = Some(racks.to_vec());
        self
    }

    /// No Job gets pods, since there is no Job controller, scheduler or kubelet. Go's collector has its usual settings.
    pub fn for_measuring(mut self) -> Self {
        self.runs_pods = false;
        self
    }

    /// Every cluster runs Kueue, on its own CRDs, and not fleetq.
    pub fn peer(mut self, peer: Peer) -> Self {
        (self.peer, self.runs_fleetq) = (Some(peer), false);
        self
    }

    /// Merges keys into the manager's Configuration.
    #[expect(clippy::needless_pass_by_value, reason = "callers write the patch in place")]
    pub fn settings(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.settings, &patch);
        self
    }

    /// Runs this many managers, and this many shims on each worker: at least one, which is the default.
    /// A lone replica holds no election.
    pub fn replicas(mut self, count: usize) -> Self {
        self.replicas = count.max(1);
        self
    }

    pub fn crds(mut self, crds: Crds) -> Self {
        self.crds = crds;
        self
    }

    /// The manager cluster gets each worker's Secret, `NAME-secret`, but no object of Kueue's kinds.
    pub fn unregistered(mut self) -> Self {
        self.registers_workers = false;
        self
    }

    /// Takes our binaries from this folder, and from nowhere else.
    pub fn bin_dir(mut self, folder: Option<PathBuf>) -> Self {
        self.bin_dir = folder;
        self
    }

    /// Finds, builds or installs the programs that it needs. Starting the fleet does so too.
    pub async fn prepare(&self) -> Result<(Binaries, Kubernetes)> {
        let needs = [(MANAGER, self.has_manager), (SHIM, !self.workers.is_empty())].into_iter();
        let names: Vec<_> = needs.filter_map(|(name, needed)| (needed && self.runs_fleetq).then_some(name)).collect();
        Ok((programs::fleetq(&names, self.bin_dir.as_deref()).await?, Kubernetes::find_or_install().await?))
    }

    pub(super) fn worker_crds(&self) -> Result<Vec<Value>> {
        match self.crds {
            _ if self.peer.is_some() => self.manager_crds(),
            Crds::None => Ok(Vec::new()),
            _ => as_json(&definitions::worker()),
        }
    }

    pub(super) fn manager_crds(&self) -> Result<Vec<Value>> {
        let mut crds = match &self.crds {
            _ if let Some(peer) = &self.peer => return read_crds(&peer.crds()),
            Crds::None => return Ok(Vec::new()),
            Crds::Ours => Vec::new(),
            Crds::Folder(folder) => read_crds(folder)?,
        };
        let mut ours = as_json(&definitions::manager())?;
        if !self.runs_fleetq {
            ours.extend(self.worker_crds()?);
        }
        ours.retain(|our| crds.iter().all(|given| given["metadata"]["name"] != our["metadata"]["name"]));
        crds.extend(ours);
        Ok(crds)
    }
}

fn as_json(crds: &[impl serde::Serialize]) -> Result<Vec<Value>> {
    Ok(crds.iter().map(serde_json::to_value).collect::<Result<_, _>>()?)
}

fn read_crds(folder: &Path) -> Result<Vec<Value>> {
    read_folder(folder).with_context(|| format!("cannot read {}", folder.display()))
}

fn read_folder(folder: &Path) -> Result<Vec<Value>> {
    let mut crds = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "yaml" || extension == "yml") {
            crds.extend(parse_yaml(&std::fs::read_to_string(&file)?).with_context(|| file.display().to_string())?);
        }
    }
    ensure!(!crds.is_empty(), "it has no YAML file with a CRD");
    Ok(crds)
}
