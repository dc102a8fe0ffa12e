//! `/healthz` and `/readyz`, over plain HTTP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;

/// A process's health endpoints. The default serves none.
#[derive(Clone, Debug, Default)]
pub struct Health {
    is_ready: Arc<AtomicBool>,
    address: Option<SocketAddr>,
}

impl Health {
    /// Serves until the process exits.
    pub async fn serve(address: SocketAddr) -> std::io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let health = Self { is_ready: Arc::default(), address: Some(listener.local_addr()?) };
        let is_ready = Arc::clone(&health.is_ready);
        let readiness = async move || {
            if is_ready.load(Ordering::Relaxed) {
                (StatusCode::OK, "ok")
            } else {
                (StatusCode::SERVICE_UNAVAILABLE, "starting; the log says what it waits for")
            }
        };
        let routes = Router::new().route("/healthz", get("ok")).route("/readyz", get(readiness));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(health)
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    pub fn set_ready(&self) {
        if !self.is_ready.swap(true, Ordering::Relaxed) {
            tracing::info!("ready");
        }
    }
}
