//! Connects the [machine](crate::machine) to a cluster. It decides nothing.

mod adoption;
mod calls;
mod clock;
mod lanes;
mod preflight;
mod prometheus;
mod provisioning;
mod watches;

use std::time::Duration;

use anyhow::{Context, bail};
use fleetq_client::election::{Election, Rules};
use fleetq_client::{Client, Health};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::machine::{AllowList, Observation, Reply, Shim};
use clock::Clock;
pub(crate) use lanes::Lanes;
pub use prometheus::Prometheus;
use watches::{Sighting, Watches};

/// How many observations are taken in before the machine acts on them.
const BATCH: usize = 128;
/// How long calls under way may take at shutdown, so that a successor finds what they did.
const LAST_CALLS: Duration = Duration::from_secs(1);

/// Runs the shim until it fails or is shut down. All state is in the cluster, so stopping affects no job.
pub async fn run(
    client: &Client,
    allow_list: &AllowList,
    prometheus: Option<&Prometheus>,
    rules: Option<Rules>,
    health: &Health,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let entering = async {
        preflight::check(client).await?;
        anyhow::Ok(Election::enter(client, rules, health.address()).await?)
    };
    let Some(election) = shutdown.run_until_cancelled(entering).await.transpose()? else { return Ok(()) };
    let lead = async |term| {
        let mut running = JoinSet::new();
        let driving = drive(client.during(term), allow_list.clone(), prometheus, health, &mut running);
        let outcome = shutdown.run_until_cancelled(driving).await;
        _ = timeout(LAST_CALLS, async { while running.join_next().await.is_some() {} }).await;
        outcome
    };
    let outcome = election.serve(shutdown, lead).await;
    election.resign().await;
    outcome.flatten().unwrap_or(Ok(()))
}

/// Waits for `client`'s term, and then drives a machine that knows nothing of any earlier one.
async fn drive(
    client: Client,
    allow_list: AllowList,
    prometheus: Option<&Prometheus>,
    health: &Health,
    running: &mut JoinSet<Reply>,
) -> anyhow::Result<()> {
    let (sender, mut sightings) = mpsc::channel(BATCH);
    let mut watches = Watches::start(&client, &allow_list.kinds, sender.clone());
    if client.term().is_awaited() {
        health.set_ready();
        client.term().begun().await;
    }
    let mut previous_beat = preflight::last_beat(&client).await?;
    let mut unlisted = watches.tasks.len();
    if let Some(prometheus) = prometheus {
        watches.tasks.spawn(prometheus.clone().follow(sender));
    }
    let creates_namespaces = allow_list.creates_namespaces;
    let (mut shim, mut clock) = (Shim::new(allow_list), Clock::new());
    let mut lanes = Lanes::default();
    let mut batch = Vec::new();
    loop {
        lanes.fill(&mut shim, clock.now());
        while let Some(action) = lanes.next(running.len()) {
            let client = client.urgent();
            running.spawn(async move { calls::perform(&client, action, creates_namespaces).await });
        }
        if shim.is_ready() {
            health.set_ready();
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
