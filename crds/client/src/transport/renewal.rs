//! Takes up new credentials: when a file that they came from changes, and when the server refuses the old ones.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::{Transport, authenticated};
use crate::kubeconfig::{ConnectError, Load};

/// Files are polled, because a mounted Secret changes by a swap of links that file notifications do not follow.
const POLL_PERIOD: Duration = Duration::from_secs(1);
/// The least time between two reloads after a refusal. Each may run an exec plugin.
const REFUSAL_PERIOD: Duration = Duration::from_secs(10);

pub(super) struct Renewal {
    load: Load,
    server: http::Uri,
    /// Each with its content when it was last looked at.
    files: Vec<(PathBuf, Option<Vec<u8>>)>,
    heed_refusals_from: Instant,
}

impl Renewal {
    /// Blocks.
    pub(super) fn new(load: Load, server: http::Uri, files: Vec<PathBuf>) -> Self {
        Self { load, server, files: read(files), heed_refusals_from: Instant::now() }
    }

    /// Ends with the transport.
    pub(super) async fn run(mut self, transport: Weak<Transport>) {
        loop {
            tokio::time::sleep(POLL_PERIOD).await;
            let Some(transport) = transport.upgrade() else { return };
            let checking = tokio::task::spawn_blocking(move || {
                self.check(&transport);
                self
            });
            let Ok(checked) = checking.await else { return };
            self = checked;
        }
    }

    fn check(&mut self, transport: &Arc<Transport>) {
        let files = read(self.files.iter().map(|(path, _)| path.clone()));
        let was_refused = transport.take_refusal() && self.heed_refusals_from <= Instant::now();
        let have_changed = files != self.files;
        if !have_changed && !was_refused {
            return;
        }
        self.files = files;
        match self.reload(transport) {
            Ok(()) if have_changed => tracing::info!("the credentials have changed, and the new ones are in use"),
            Ok(()) => {}
            Err(error) => tracing::warn!(%error, "cannot reload the credentials, so the old ones stay in use"),
        }
        self.heed_refusals_from = Instant::now() + REFUSAL_PERIOD;
    }

    /// Calls and watches under way stay on their connection, which closes after the last.
    fn reload(&mut self, transport: &Transport) -> Result<(), ConnectError> {
        let target = (self.load)()?;
        if target.config.cluster_url != self.server {
            return Err(ConnectError::Malformed("it names another server now; restart to use that".into()));
        }
        if !target.files.iter().eq(self.files.iter().map(|(path, _)| path)) {
            self.files = read(target.files.clone());
        }
        let service = authenticated(&target)?;
        *transport.service() = service;
        Ok(())
    }
}

fn read(files: impl IntoIterator<Item = PathBuf>) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    // Reading a pipe, as from `--kubeconfig <(...)`, could wait for ever.
    let content = |path: &PathBuf| path.is_file().then(|| std::fs::read(path).ok()).flatten();
    files.into_iter().map(|path| (path.clone(), content(&path))).collect()
}
