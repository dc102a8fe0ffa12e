//! A fleet without pods under one system, its queues, and what it has cost so far.

use std::ops::Deref;
use std::time::Duration;

use anyhow::{Context, Result};
use fleetq_lab::{Cluster, Fleet, GPUS_PER_NODE, POOL, Plan, Process, Queue, flavor, flavor_with_topology};

use super::System;

const PLAIN_FLAVOR: &str = "plain";

pub(super) struct Layout {
    pub(super) workers: usize,
    /// Each worker's.
    pub(super) racks: &'static [usize],
    pub(super) has_topology: bool,
}

pub(super) struct Site {
    fleet: Fleet,
    flavor: &'static str,
    workers_have_queues: bool,
}

/// Sums over all clusters.
#[derive(Default)]
pub(super) struct Cost {
    pub(super) writes: usize,
    /// Those that are not heartbeats, Leases or UsageReports.
    pub(super) news: usize,
    pub(super) own_cpu: Duration,
    pub(super) control_plane_cpu: Duration,
    /// The part of that which the manager's API server has used.
    pub(super) central_cpu: Duration,
}

impl Layout {
    pub(super) const USUAL: Self = Self { workers: 3, racks: &[16; 4], has_topology: false };

    pub(super) fn gpus_per_worker(&self) -> u32 {
        self.racks.iter().sum::<usize>().try_into().map_or(u32::MAX, |nodes: u32| nodes * GPUS_PER_NODE)
    }
}

impl Site {
    pub(super) async fn start(plan: &Plan, system: &System, layout: &Layout) -> Result<Self> {
        let mut plan = plan.clone().workers(layout.workers, layout.racks).for_measuring();
        if let System::Kueue(peer) = system {
            plan = plan.peer(peer.clone());
        }
        plan.prepare().await?;
        crate::say(format_args!("Starting {} control planes with {}...", layout.workers + 1, system.name()))?;
        let (fleet, workers_have_queues) = (Fleet::start(plan).await?, matches!(system, System::Kueue(_)));
        let site = Self { fleet, flavor: if layout.has_topology { POOL } else { PLAIN_FLAVOR }, workers_have_queues };
        site.manager().create(flavor(PLAIN_FLAVOR, POOL)).await?;
        for worker in site.queueing_workers() {
            let flavors = flavor_with_topology(POOL, POOL).into_iter().filter(|_| layout.has_topology);
            for object in flavors.chain([flavor(PLAIN_FLAVOR, POOL)]) {
                worker.create(object).await?;
            }
            let whole = Queue::new("worker", layout.gpus_per_worker()).flavor(site.flavor).local();
            worker.create(whole.cluster_queue()).await?;
        }
        Ok(site)
    }

    pub(super) async fn add_queue(&self, queue: Queue) -> Result<()> {
        let queue = queue.flavor(self.flavor);
        self.manager().create_queue(&queue).await?;
        let mut mirrored = queue.local_queue();
        mirrored["spec"]["clusterQueue"] = "worker".into();
        for worker in self.queueing_workers() {
            worker.create(mirrored.clone()).await?;
        }
        for cluster in self.queueing_workers().chain([self.manager()]) {
            cluster.wait_true("LocalQueue", queue.name(), "Active").await?;
        }
        Ok(())
    }

    fn queueing_workers(&self) -> impl Iterator<Item = &Cluster> {
        self.workers().iter().filter(|_| self.workers_have_queues)
    }

    /// The garbage collector's deletes count as writes.
    pub(super) fn cost(&self) -> Result<Cost> {
        let mut cost = Cost { central_cpu: self.manager().api_server().footprint()?.cpu, ..Cost::default() };
        for cluster in self.clusters() {
            for write in cluster.requests()?.iter().filter(|request| request.is_write()) {
                cost.writes += 1;
                cost.news += usize::from(!write.is_periodic());
            }
            let own = system_of(cluster)?;
            cost.own_cpu += own.footprint()?.cpu;
            for server in cluster.processes().iter().filter(|process| process.name() != own.name()) {
                cost.control_plane_cpu += server.footprint()?.cpu;
            }
        }
        Ok(cost)
    }

    /// Waits until nothing but heartbeats has been written for a while, or for a minute.
    pub(super) async fn cost_at_rest(&self) -> Result<Cost> {
        let mut cost = self.cost()?;
        for _ in 0..30 {
            tokio::time::sleep(Duration::from_secs(2)).await;
            if std::mem::replace(&mut cost, self.cost()?).news == cost.news {
                break;
            }
        }
        Ok(cost)
    }
}

impl Deref for Site {
    type Target = Fleet;

    fn deref(&self) -> &Fleet {
        &self.fleet
    }
}

/// The process that is measured there, which is started last.
pub(super) fn system_of(cluster: &Cluster) -> Result<&Process> {
    cluster.processes().last().context("the cluster has no process")
}
