//! One test's share of a fleet.

use std::ops::Deref;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::programs::{MANAGER, SHIM};
use crate::{Cluster, Fleet, Objects, POOL, Queue, Run, eventually, objects};

/// What [`Tenant::leave`] removes from the manager cluster, users before what they use.
const QUEUE_KINDS: [&str; 10] = [
    "QuotaLease",
    "ClusterQueue",
    "QueuePolicy",
    "Cohort",
    "ResourceFlavor",
    "Topology",
    "AdmissionCheck",
    "MultiKueueConfig",
    "MultiKueueCluster",
    "WorkloadPriorityClass",
];

/// A namespace on every cluster, a prefix for cluster-scoped names, and a pool of nodes that only its flavor selects.
///
/// It dereferences to that namespace's [`Objects`] on the manager cluster, or on the worker if there is no manager.
pub struct Tenant<'a> {
    fleet: &'a Fleet,
    objects: Objects,
}

impl<'a> Tenant<'a> {
    pub(crate) async fn create(fleet: &'a Fleet, namespace: &str) -> Result<Self> {
        let object = json!({"kind": "Namespace", "metadata": {"name": namespace}});
        try_join_all(fleet.clusters().iter().map(|cluster| cluster.create(object.clone()))).await?;
        Ok(Self { fleet, objects: fleet.clusters()[0].in_namespace(namespace) })
    }

    pub fn fleet(&self) -> &'a Fleet {
        self.fleet
    }

    pub fn manager(&self) -> &'a Cluster {
        self.fleet.manager()
    }

    /// Counts from 0, so `worker(0)` is `worker1`.
    pub fn worker(&self, index: usize) -> &'a Cluster {
        self.fleet.worker(index)
    }

    /// The tenant's namespace on another cluster.
    pub fn on(&self, cluster: &Cluster) -> Objects {
        cluster.in_namespace(self.namespace())
    }

    /// The tenant's name for a cluster-scoped object. Its flavor is `name("gpu")`.
    pub fn name(&self, short: &str) -> String {
        format!("{}-{short}", self.namespace())
    }

    /// Gives the tenant the same racks on every worker.
    pub async fn nodes(&self, racks: &[usize]) -> Result<()> {
        try_join_all(self.fleet.workers().iter().map(|worker| self.nodes_on(worker, racks))).await.map(drop)
    }

    /// Gives the tenant racks on one cluster. Returns the nodes' names, which are `name("r0-n0")` and so on.
    pub async fn nodes_on(&self, cluster: &Cluster, racks: &[usize]) -> Result<Vec<String>> {
        add_nodes(cluster, objects::racks(self.namespace(), cluster.name(), self.namespace(), racks)).await
    }

    /// Gives the tenant one node, `name(short)`, with a patch merged in: for taints, labels or another size.
    pub async fn node_on(&self, cluster: &Cluster, short: &str, patch: Value) -> Result<String> {
        let mut node = objects::node(&self.name(short), cluster.name(), self.namespace(), 0);
        json_patch::merge(&mut node, &patch);
        Ok(add_nodes(cluster, vec![node]).await?.remove(0))
    }

    /// Gives the tenant's flavor a Topology of blocks, racks and hosts. Call it before the first queue.
    pub async fn topology(&self) -> Result<()> {
        for object in objects::flavor_with_topology(&self.name(POOL), self.namespace()) {
            self.create(object).await?;
        }
        Ok(())
    }

    /// Creates a queue on the tenant's flavor. Its ClusterQueue and cohort get the tenant's prefix.
    pub async fn add_queue(&self, queue: Queue) -> Result<()> {
        let flavor = self.name(POOL);
        if self.find("ResourceFlavor", &flavor).await?.is_none() {
            self.apply(objects::flavor(&flavor, self.namespace())).await?;
        }
        self.create_queue(&queue.prefixed(self.name(""))).await
    }

    /// [`Self::add_queue`], and waits until the queue is active.
    pub async fn queue(&self, queue: Queue) -> Result<()> {
        let name = queue.name().to_owned();
        self.add_queue(queue).await?;
        self.wait_true("LocalQueue", &name, "Active").await.map(drop)
    }

    /// Every run in the tenant's namespace, on any cluster.
    pub fn all_runs(&self) -> Vec<Run> {
        self.fleet.history().matching(|run| run.namespace == self.namespace())
    }

    /// Every run of the job's pods, ended or not.
    pub fn runs(&self, job: &str) -> Vec<Run> {
        self.all_runs().into_iter().filter(|run| run.job == job).collect()
    }

    pub fn running(&self, job: &str) -> Vec<Run> {
        self.runs(job).into_iter().filter(Run::is_running).collect()
    }

    /// Waits until exactly this many pods of the job run, and returns them. With 0, it waits for a stop.
    pub async fn wait_running(&self, job: &str, pods: usize) -> Result<Vec<Run>> {
        let what = format!("{pods} pods of {}/{job} run", self.namespace());
        let enough = |runs: &Vec<Run>| runs.iter().filter(|run| run.is_running()).count() == pods;
        match eventually(&what, async || Ok(self.runs(job)), enough).await {
            Ok(runs) => Ok(runs.into_iter().filter(Run::is_running).collect()),
            Err(error) => match self.workload(job).await {
                Ok(workload) => anyhow::bail!("{error}\nIts Workload's status: {:#}", workload["status"]),
                Err(_) => Err(error),
            },
        }
    }

    /// Makes the job's running pods exit.
    pub fn end(&self, job: &str, exit_code: i32) {
        for run in self.running(job) {
            self.fleet.end(&run, exit_code);
        }
    }

    /// Makes the job's running pods save their state, and report that.
    pub fn save(&self, job: &str) {
        for run in self.running(job) {
            self.fleet.save(&run);
        }
    }

    /// Makes the job's running pods lose their readiness, or gain it.
    pub async fn set_ready(&self, job: &str, ready: bool) -> Result<()> {
        try_join_all(self.running(job).iter().map(|run| self.fleet.set_ready(run, ready))).await.map(drop)
    }

    /// The most GPUs that the tenant's pods held at one moment.
    pub fn peak_gpus(&self) -> u64 {
        crate::peak_gpus(&self.all_runs())
    }

    /// Removes the tenant's jobs, queues and nodes, so that they make no work during later tests. The namespace
    /// stays, since removing one costs the API server a request for every kind.
    pub async fn leave(self) -> Result<()> {
        let has_manager = self.fleet.clusters()[0].process(MANAGER).is_some();
        let anything = |_: &Value| true;
        let named =
            |object: &Value| object["metadata"]["name"].as_str().is_some_and(|name| name.starts_with(&self.name("")));
        for cluster in self.fleet.clusters() {
            let objects = self.on(cluster);
            if cluster.process(SHIM).is_some() && !has_manager {
                delete_all(&objects, "Assignment", |each| each["spec"]["job"]["namespace"] == self.namespace()).await?;
            }
            for kind in ["CronJob", "Job", "Pod"] {
                delete_all(&objects, kind, anything).await?;
            }
        }
        let stop_all = async || {
            let running: Vec<_> = self.all_runs().into_iter().filter(Run::is_running).collect();
            for run in &running {
                self.fleet.end(run, 137);
            }
            Ok(running)
        };
        eventually("the tenant's pods have ended", stop_all, Vec::is_empty).await?;
        if has_manager {
            delete_all(&self, "Workload", anything).await?;
            delete_all(&self, "LocalQueue", anything).await?;
            for kind in QUEUE_KINDS {
                delete_all(&self, kind, named).await?;
            }
        }
        try_join_all(self.fleet.clusters().iter().map(|cluster| delete_all(cluster, "Node", named))).await.map(drop)
    }
}

impl Deref for Tenant<'_> {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}

/// Waits until a shim, if there is one, has reported them.
async fn add_nodes(cluster: &Cluster, nodes: Vec<Value>) -> Result<Vec<String>> {
    let created = try_join_all(nodes.into_iter().map(|node| cluster.create(node))).await?;
    let names: Vec<_> =
        created.iter().filter_map(|node| node["metadata"]["name"].as_str().map(str::to_owned)).collect();
    if cluster.process(SHIM).is_some_and(|shim| shim.exit_status().is_none()) {
        let lists_all = |slices: &Vec<Value>| {
            let reported = || slices.iter().filter_map(|slice| slice["spec"]["nodes"].as_array()).flatten();
            names.iter().all(|name| reported().any(|node| node["name"] == *name))
        };
        eventually("the shim reports the new nodes", async || cluster.list("CapacitySlice").await, lists_all).await?;
    }
    Ok(names)
}

async fn delete_all(objects: &Objects, kind: &str, wanted: impl Fn(&Value) -> bool) -> Result<()> {
    let listed = objects.list(kind).await?;
    let names = listed.iter().filter(|object| wanted(object)).filter_map(|object| object["metadata"]["name"].as_str());
    try_join_all(names.map(|name| objects.delete(kind, name))).await.map(drop)
}
