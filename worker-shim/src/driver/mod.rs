//! Connects the [machine](crate::machine) to a cluster. It decides nothing.

mod calls;
mod clock;
mod health;
mod lanes;
mod preflight;
mod watches;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, bail};
use fleetq_client::Client;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::machine::{AllowList, Observation, Shim};
use clock::Clock;
pub(crate) use lanes::Lanes;
use watches::{Sighting, Watches};

/// How many observations are taken in before the machine acts on them.
const BATCH: usize = 128;

/// Runs the shim until it fails. To stop it, drop the future: all state is in the cluster, and no job is affected.
pub async fn run(client: Client, allow_list: AllowList, health: TcpListener) -> anyhow::Result<()> {
    let ready = Arc::new(AtomicBool::new(false));
    tokio::select! {
        result = health::serve(health, ready.clone()) => result.context("cannot serve the health endpoints"),
        result = drive(client, allow_list, &ready) => result,
    }
}

async fn drive(client: Client, allow_list: AllowList, ready: &AtomicBool) -> anyhow::Result<()> {
    let mut previous_beat = preflight::check(&client).await?;
    let (sender, mut sightings) = mpsc::channel(BATCH);
    let mut watches = Watches::start(&client, &allow_list.kinds, sender);
    let mut unlisted = watches.tasks.len();
    let (mut shim, mut clock) = (Shim::new(allow_list), Clock::new());
    let (mut lanes, mut running) = (Lanes::default(), JoinSet::new());
    let mut batch = Vec::new();
    loop {
        lanes.fill(&mut shim, clock.now());
        while let Some(action) = lanes.next(running.len()) {
            let client = client.urgent();
            running.spawn(async move { calls::perform(&client, action).await });
        }
        if shim.is_ready() && !ready.swap(true, Ordering::Relaxed) {
            tracing::info!("the shim is ready");
        }
        tokio::select! {
            _ = sightings.recv_many(&mut batch, BATCH) => {}
            Some(reply) = running.join_next() => {
                shim.handle(Observation::Reply(reply.context("an API call crashed")?), clock.now());
            }
            Some(ended) = watches.tasks.join_next() => bail!("a watch has ended: {ended:?}"),
            () = clock.sleep_until(shim.next_deadline()) => {}
        }
        let now = clock.now();
        for sighting in batch.drain(..) {
            match sighting {
                Sighting::Change(observation) => shim.handle(observation, now),
                Sighting::Listed if unlisted > 1 => unlisted -= 1,
                Sighting::Listed => shim.handle(Observation::Listed(std::mem::take(&mut previous_beat)), now),
            }
        }
    }
}
