//! What must be true of a cluster before the shim can start on it.

use std::time::Duration;

use anyhow::bail;
use fleetq_client::{Api, Backoff, Client, Filter};
use fleetq_crds::fleet::{Assignment, CapacitySlice, Heartbeat, HeartbeatSpec, SHIM_HEARTBEAT};
use serde::Deserialize;
use serde_json::Value;

/// Waits for the API server, and makes sure that it serves our kinds.
pub(super) async fn check(client: &Client) -> anyhow::Result<()> {
    named(&client.api::<Assignment>(None), "assignments").await?;
    named(&client.api::<CapacitySlice>(None), "capacityslices").await?;
    last_beat(client).await.map(drop)
}

/// The Heartbeat that the last shim left.
pub(super) async fn last_beat(client: &Client) -> anyhow::Result<HeartbeatSpec> {
    let heartbeats = named(&client.api::<Heartbeat>(None), "heartbeats").await?;
    Ok(heartbeats.first().and_then(|stored| HeartbeatSpec::deserialize(&stored["spec"]).ok()).unwrap_or_default())
}

/// Unlike a read, a list tells a missing object from a missing kind.
async fn named(api: &Api, plural: &str) -> anyhow::Result<Vec<Value>> {
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(5));
    loop {
        match api.list(&Filter::named(SHIM_HEARTBEAT)).await {
            Ok(found) => return Ok(found),
            Err(error) if error.is_transient() => tracing::warn!(%error, "waiting for the API server"),
            Err(error) if error.is_not_found() => bail!(
                "this cluster lacks the CRD {plural}.fleetq.dev; install the worker's CRDs with \
                 `fleetq-worker-shim crds | kubectl apply --server-side -f -`"
            ),
            Err(error) => bail!("cannot list {plural}.fleetq.dev: {error}; grant the shim the rights that it needs"),
        }
        tokio::time::sleep(backoff.next_delay()).await;
    }
}
