//! Ctrl-C during a drill. It ends only waits, never a write or a hook, so that an undoing cannot overtake its fault.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// The error of a drill that a signal ended.
#[derive(Debug)]
pub(crate) struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

pub(super) struct Interrupt {
    /// Raised to 1 by any signal, and past that only by Ctrl-C: a closing terminal may send several.
    count: watch::Receiver<u32>,
    _listener: AbortOnDropHandle<()>,
}

impl Interrupt {
    pub(super) fn listen() -> Result<Self> {
        let mut ctrl_c = signal(SignalKind::interrupt())?;
        let (mut terminate, mut hang_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let (sender, count) = watch::channel(0);
        let listener = tokio::spawn(async move {
            loop {
                let is_ctrl_c = tokio::select! {
                    _ = ctrl_c.recv() => true,
                    _ = terminate.recv() => false,
                    _ = hang_up.recv() => false,
                };
                sender.send_modify(|count| *count = (*count + u32::from(is_ctrl_c)).max(1));
            }
        });
        Ok(Self { count, _listener: AbortOnDropHandle::new(listener) })
    }

    /// Drops `wait` at the first signal, and does not begin it after that.
    pub(super) async fn unless<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.reaches(1) => Err(Interrupted.into()),
            outcome = wait => outcome,
        }
    }

    pub(super) async fn repeated(&self) {
        self.reaches(2).await;
    }

    async fn reaches(&self, least: u32) {
        let _ = self.count.clone().wait_for(|&count| count >= least).await;
    }
}
