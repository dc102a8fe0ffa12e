//! The HTTPS server that the API server calls.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::Response,
    routing::post,
};
use axum_server::{
    Handle,
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use fleetq_client::Client;
use rustls::ServerConfig;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    aggregated::{self, proxy::FrontProxy},
    certificate::provider,
    conversion::{self, CONVERSIONS_PATH},
    job::Intake,
    keyring::Keyring,
    leader::{Leader, QUESTIONS_PATH},
    lease,
    lookup::Lookup,
    peer::{Acceptor, AnyHolder},
    queue_objects,
    registration::{JOBS_PATH, LEASES_PATH, PLANS_PATH, PROBE_PATH, QUEUE_OBJECTS_PATH},
    review::Review,
    trimming::{self, TRIMMING_PATH},
};
use crate::config::jobs::JobRules;
use crate::inquiry::{Question, Reply};

/// A review holds an object before and after, each within the API server's limit of 3 MiB.
const MAX_BODY_BYTES: usize = 7 << 20;
/// How long calls under way may take once the manager is told to stop.
const DRAIN: Duration = Duration::from_secs(2);

/// Where answers come from.
#[derive(Clone)]
pub(super) struct Sources {
    pub(super) client: Client,
    pub(super) lookup: Lookup,
    pub(super) jobs: Arc<JobRules>,
    pub(super) leader: Leader,
}

pub(super) struct Server {
    listening: axum_server::Server<SocketAddr, Acceptor>,
    keyring: Keyring,
}

impl Server {
    /// Takes the port at once, so that a manager that cannot serve never touches the registration.
    pub(super) fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let keyring = Keyring::default();
        let mut tls = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(AnyHolder(provider().signature_verification_algorithms)))
            .with_cert_resolver(Arc::new(keyring.clone()));
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let acceptor = RustlsAcceptor::new(RustlsConfig::from_config(tls.into())).acceptor(NoDelayAcceptor::new());
        let listening = TcpListener::bind(address)
            .and_then(axum_server::from_tcp)
            .with_context(|| format!("cannot listen on {address}; change webhook.host or webhook.port"))?;
        Ok(Self { listening: listening.acceptor(Acceptor(acceptor)), keyring })
    }

    pub(super) fn keyring(&self) -> Keyring {
        self.keyring.clone()
    }

    pub(super) async fn serve(self, sources: Sources, proxy: FrontProxy, stop: CancellationToken) {
        let aggregated = aggregated::routes(sources.client.clone(), sources.leader.clone(), proxy);
        let routes = Router::new()
            .route(&format!("{PLANS_PATH}/{{pass}}"), post(review_plan))
            .route(&format!("{QUESTIONS_PATH}/{{pass}}"), post(answer_standby))
            // It covers the routes above.
            .route_layer(middleware::from_fn_with_state(self.keyring, require_pass))
            .route(JOBS_PATH, post(review_job))
            .route(LEASES_PATH, post(review_lease))
            .route(QUEUE_OBJECTS_PATH, post(review_queue_object))
            .route(TRIMMING_PATH, post(trimming::trim))
            .route(PROBE_PATH, post(answer_probe))
            .route(CONVERSIONS_PATH, post(conversion::convert))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .with_state(sources)
            .merge(aggregated);
        let handle = Handle::new();
        let mut serving = Box::pin(self.listening.handle(handle.clone()).serve(routes.into_make_service()));
        let ended = if let Some(ended) = stop.run_until_cancelled(&mut serving).await {
            ended
        } else {
            handle.graceful_shutdown(Some(DRAIN));
            serving.await
        };
        if let Err(error) = ended {
            tracing::error!("the webhook server failed: {error}");
        }
    }
}

async fn require_pass(
    State(keyring): State<Keyring>,
    Path(pass): Path<String>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    if keyring.admits(&pass) { Ok(next.run(request).await) } else { Err(StatusCode::FORBIDDEN) }
}

async fn review_job(State(sources): State<Sources>, Json(Review { request }): Json<Review>) -> Json<Value> {
    let Sources { client, lookup, jobs: rules, .. } = &sources;
    Json(Intake { client, lookup, rules }.review(&request).await)
}

async fn review_queue_object(Json(Review { request }): Json<Review>) -> Json<Value> {
    Json(match queue_objects::validate(request.kind(), request.old_object.as_ref(), &request.object) {
        Ok(warnings) => request.allow(None, warnings),
        Err(faults) => request.refuse_as_invalid(&faults),
    })
}

async fn review_lease(State(sources): State<Sources>, Json(Review { request }): Json<Review>) -> Json<Value> {
    Json(lease::review(&request, &sources.client).await)
}

async fn review_plan(State(sources): State<Sources>, Json(Review { request }): Json<Review>) -> Json<Value> {
    Json(lease::review_plan(&request, &sources).await)
}

/// It goes no further, so that two replicas which each take the other for the leader make no loop.
async fn answer_standby(State(sources): State<Sources>, Json(question): Json<Box<Question>>) -> Json<Reply> {
    Json(sources.leader.desk.ask(question).await)
}

/// A refusal is the one answer that gets back to the prober through both kinds of webhook.
async fn answer_probe(Json(Review { request }): Json<Review>) -> Json<Value> {
    Json(request.refuse(400, "BadRequest", "this was a probe of fleetq's webhooks"))
}
