//! The way to the leader's engine, from whichever replica the API server has called.
//!
//! A standby finds the leader's address in the election's Lease. The replicas share one certificate, by which the
//! standby knows the leader, and whose pass tells the leader that a replica asks.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, anyhow, ensure};
use axum::{
    body::Bytes,
    http::{
        Request,
        header::{CONTENT_TYPE, HOST},
    },
};
use fleetq_client::{
    Client,
    election::{Rules, Terms},
};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::{keyring::Keyring, lookup::LIVE_DEADLINE};
use crate::inquiry::{Desk, Question, Reply};

/// The certificate's pass follows it.
pub(super) const QUESTIONS_PATH: &str = "/questions";
/// Enough for the longest stretch of a line, with the longest names.
const MAX_REPLY_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub(crate) struct Leader {
    pub(super) desk: Desk,
    pub(super) terms: Terms,
    pub(super) election: Option<Rules>,
    pub(super) client: Client,
    pub(super) keyring: Keyring,
    /// The name in the certificate.
    pub(super) host: String,
}

impl Leader {
    pub(crate) async fn ask(&self, question: Box<Question>) -> Reply {
        let asking = async {
            match self.election.as_ref().filter(|_| !self.terms.current().holds()) {
                Some(election) => self.pass_on(election, &question).await,
                None => Ok(self.desk.ask(question).await),
            }
        };
        let reply = tokio::time::timeout(LIVE_DEADLINE, asking).await;
        let reply = reply.unwrap_or_else(|_| Err(anyhow!("the leading manager did not answer in {LIVE_DEADLINE:?}")));
        reply.unwrap_or_else(|error| Reply::Unavailable(format!("{error:#}")))
    }

    async fn pass_on(&self, election: &Rules, question: &Question) -> anyhow::Result<Reply> {
        let address = election.leader_address(&self.client).await.context("cannot read who leads")?;
        let address = address.context(if election.advertised.is_some() {
            "no manager leads at the moment"
        } else {
            "a standby manager does not know the leader's address, since the managers lack --advertise-address"
        })?;
        let reply = self.post(address, question).await;
        reply.with_context(|| format!("a standby manager cannot reach the leader at {address}"))
    }

    async fn post(&self, address: SocketAddr, question: &Question) -> anyhow::Result<Reply> {
        let request = Request::post(format!("{QUESTIONS_PATH}/{}", self.keyring.pass().unwrap_or_default()))
            .header(HOST, address.to_string())
            .header(CONTENT_TYPE, "application/json")
            .body(Full::new(Bytes::from(serde_json::to_vec(question)?)))?;
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let tls = TlsConnector::from(Arc::new(self.keyring.client_config()?));
        let stream = tls.connect(ServerName::try_from(self.host.clone())?, stream).await?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
        let response = sender.send_request(request).await?;
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let body =
            Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await.map_err(|error| anyhow!(error))?;
        Ok(serde_json::from_slice(&body.to_bytes())?)
    }
}
