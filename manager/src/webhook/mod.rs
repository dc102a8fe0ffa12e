//! The admission webhooks, which suspend a queued job before it can start and tell its author what is wrong with it.
//!
//! - Decisions, without I/O: `job`, `queue_objects`, `trimming`, `directory`, `certificate`, `keyring`, `registration`.
//! - I/O: `server` answers the API server, `lookup` reads what jobs refer to, `keeper` maintains the certificate and
//!   the registration, `probe` finds out when they are in force, and `leader` takes a question to the leading replica.
//! - `lease` has both, for QuotaLeases.
//! - The same port serves `conversion` between Kueue's versions, and `visibility`, whose callers `peer` helps to know.

mod aggregated;
mod certificate;
mod conversion;
mod directory;
mod endpoint;
mod job;
mod keeper;
mod keyring;
mod leader;
mod lease;
mod lookup;
mod peer;
mod probe;
pub(crate) mod queue_objects;
mod registration;
mod review;
mod server;
mod trimming;

use std::time::Duration;

use anyhow::Context;
use fleetq_client::{Backoff, Client, Error, election::Terms};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use tokio::{sync::oneshot, task::JoinHandle};
use tokio_util::sync::CancellationToken;

pub(crate) use self::leader::Leader;
use self::{
    endpoint::Endpoint,
    keeper::Keeper,
    lookup::Lookup,
    server::{Server, Sources},
};
use crate::{config::Settings, inquiry::Desk};

/// How long each step of the start is tried while its failure may pass by itself.
const START_PATIENCE: Duration = Duration::from_mins(1);

/// Serves the webhooks at `url`, or else at the Service of `settings`, and returns once they are in force.
///
/// The task ends after `shutdown`. The registration stays, so that no queued job gets past a stopped manager.
pub(crate) async fn start(
    client: Client,
    terms: Terms,
    desk: Desk,
    settings: &Settings,
    url: Option<&str>,
    shutdown: CancellationToken,
) -> anyhow::Result<(JoinHandle<()>, Leader)> {
    // The API server waits for our answers, and our own writes may be waiting for the API server.
    let client = client.urgent();
    let endpoint = Endpoint::new(settings, url)?;
    let server = Server::bind(settings.webhook_address)?;
    let user = patiently(|| own_user(&client)).await.context("cannot ask the API server who the manager is")?;

    let leader = Leader {
        desk,
        terms: terms.clone(),
        election: settings.election.clone(),
        client: client.clone(),
        keyring: server.keyring(),
        host: endpoint.host(),
    };
    let mut keeper = Keeper::new(client.clone(), terms, settings, endpoint.clone(), user, server.keyring());
    let registrations = keeper.establish().await?;
    let (proxy, extensions) = (keeper.proxy.clone(), keeper.extensions);

    let stop = shutdown.child_token();
    let stop_unless_started = stop.clone().drop_guard();
    let lookup = Lookup::new(client.clone());
    let sources = Sources {
        client: client.clone(),
        lookup: lookup.clone(),
        jobs: settings.jobs.clone().into(),
        leader: leader.clone(),
    };
    let (probed, after_probe) = oneshot::channel();
    let maintaining = async move {
        // A probe looks for one version of the registrations, so they stay as they are until it is over.
        let _ = after_probe.await;
        keeper.maintain().await;
    };
    let task = tokio::spawn(async move {
        tokio::select! {
            () = server.serve(sources, proxy, stop) => {}
            () = lookup.follow() => {}
            () = maintaining => {}
        }
    });
    let probing = async {
        probe::wait_until_in_force(&client, &settings.namespace, &endpoint, &registrations).await?;
        probe::wait_for_extensions(&client, &settings.namespace, &endpoint, extensions).await;
        anyhow::Ok(())
    };
    shutdown.run_until_cancelled(probing).await.transpose()?;
    stop_unless_started.disarm();
    let _ = probed.send(());
    Ok((task, leader))
}

async fn own_user(client: &Client) -> Result<String, Error> {
    let review: SelfSubjectReview = client.api::<SelfSubjectReview>(None).create(&SelfSubjectReview::default()).await?;
    Ok(review.status.and_then(|status| status.user_info?.username).unwrap_or_default())
}

/// Pauses between the tries of one step of the start.
struct Patience {
    backoff: Backoff,
    until: tokio::time::Instant,
}

impl Patience {
    fn new() -> Self {
        let backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));
        Self { backoff, until: tokio::time::Instant::now() + START_PATIENCE }
    }

    /// Whether there is time for another try.
    async fn pause(&mut self) -> bool {
        tokio::time::sleep(self.backoff.next_delay()).await;
        tokio::time::Instant::now() < self.until
    }
}

async fn patiently<T, F: Future<Output = Result<T, Error>>>(step: impl Fn() -> F) -> Result<T, Error> {
    let mut patience = Patience::new();
    loop {
        match step().await {
            Err(error) if error.is_transient() && patience.pause().await => {}
            outcome => return outcome,
        }
    }
}
