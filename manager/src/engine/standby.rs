//! What a standby does for the engine. Its watches keep their own caches, and the core is told nothing.

use std::convert::Infallible;

use fleetq_client::{Change, Filter};
use fleetq_crds::kueue::MultiKueueCluster;
use kube::ResourceExt;

use crate::records::queues;
use crate::writers::Cluster;

/// Keeps a connection to each worker until the term begins.
pub(super) async fn wait_for_term(cluster: &Cluster) {
    tokio::select! {
        biased;
        () = cluster.client.term().begun() => {}
        never = prepare_workers(cluster) => match never {},
    }
}

async fn prepare_workers(Cluster { client, workers, .. }: &Cluster) -> Infallible {
    let mut watch = client.api::<MultiKueueCluster>(None).watch::<MultiKueueCluster>(Filter::default());
    loop {
        match watch.next().await {
            Change::Applied(worker) => workers.prepare(&worker.name_any(), queues::source(&worker)),
            Change::Deleted(worker) | Change::Undecodable(worker, _) => workers.remove(&worker.name),
            Change::Listed | Change::Failed(_) => {}
        }
    }
}
