//! One address for the webhooks of several managers, as a Service gives.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::host::Readiness;

const PROBE_PERIOD: Duration = Duration::from_millis(500);
const PROBE_LIMIT: Duration = Duration::from_secs(2);

/// Where one manager listens.
#[derive(Clone, Copy)]
pub(super) struct Backend {
    pub health: SocketAddr,
    pub webhook: SocketAddr,
}

pub(super) struct Balancer {
    pub address: SocketAddr,
    _relay: AbortOnDropHandle<()>,
}

impl Balancer {
    pub(super) async fn over(backends: Vec<Backend>) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        Ok(Self { address, _relay: AbortOnDropHandle::new(tokio::spawn(serve(listener, backends))) })
    }
}

impl Backend {
    async fn answers(self, path: &'static str) -> bool {
        matches!(timeout(PROBE_LIMIT, Readiness::Http(self.health, path).probe()).await, Ok(Ok(())))
    }
}

async fn serve(listener: TcpListener, mut backends: Vec<Backend>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => if let Ok((near, _)) = accepted {
                connections.spawn(relay(near, backends.clone()));
                backends.rotate_left(1);
            },
        }
    }
}

async fn relay(mut near: TcpStream, backends: Vec<Backend>) -> Result<()> {
    let backend = choose(&backends).await.context("no manager answers")?;
    let mut far = TcpStream::connect(backend.webhook).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    // The API server would keep calling a frozen manager over the connection that it has.
    let hangs = async {
        while backend.answers("/healthz").await {
            sleep(PROBE_PERIOD).await;
        }
    };
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
        () = hangs => {}
    }
    Ok(())
}

/// A ready one, or else one that is starting: it becomes ready only once the API server has reached a manager.
async fn choose(backends: &[Backend]) -> Option<Backend> {
    for path in ["/readyz", "/healthz"] {
        for backend in backends {
            if backend.answers(path).await {
                return Some(*backend);
            }
        }
    }
    None
}
