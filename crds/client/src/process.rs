//! What every binary does at its start and its end.

use std::io::IsTerminal;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    /// One object on each line
    Json,
}

/// [`init_with`] plain text.
pub fn init() {
    init_with(LogFormat::Text);
}

/// Chooses rustls's cryptography and sends logs to stderr, filtered by `RUST_LOG` (default `info`).
/// A second call changes nothing.
pub fn init_with(format: LogFormat) {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, which we forgo to keep aws-lc out of the build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .from_env_lossy()
        // kube's own client warns with the whole of any response that it cannot decode, be it a Secret.
        .add_directive("kube_client::client=error".parse().expect("the directive is well formed"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    let _ = match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).try_init(),
    };
}

/// Completes on SIGTERM or Ctrl-C. The handlers are installed by this call, so a signal that arrives before the first
/// poll counts. It must be called inside a tokio runtime.
pub fn shutdown_signal() -> impl Future<Output = ()> + Send + 'static {
    let terminate = signal(SignalKind::terminate());
    let interrupt = signal(SignalKind::interrupt());
    async move {
        tokio::select! {
            () = arrival(terminate) => {}
            () = arrival(interrupt) => {}
        }
    }
}

/// Cancelled on SIGTERM or Ctrl-C. It must be called inside a tokio runtime.
pub fn shutdown_token() -> CancellationToken {
    let (signal, shutdown) = (shutdown_signal(), CancellationToken::new());
    let asked = shutdown.clone();
    tokio::spawn(async move {
        signal.await;
        tracing::info!("shutting down");
        asked.cancel();
    });
    shutdown
}

async fn arrival(handler: std::io::Result<Signal>) {
    match handler {
        Ok(mut signal) => {
            signal.recv().await;
        }
        Err(error) => {
            tracing::warn!(%error, "cannot handle a signal, so it will end the process abruptly");
            std::future::pending::<()>().await;
        }
    }
}
