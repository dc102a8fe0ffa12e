//! A worker's task: for each kubeconfig a client, and for each client one session after another.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use fleetq_client::election::Term;
use fleetq_client::{Backoff, Client, Options};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::fault::Fault;
use super::kubeconfig::{Kubeconfigs, Reading};
use super::outlet::Outlet;
use super::session::{Session, Watches};

const FIRST_DELAY: Duration = Duration::from_millis(200);
/// The longest delay, in probe periods: well below the time after which a worker is lost.
const LONGEST_DELAY: u32 = 2;

pub(super) struct Task {
    outlet: Outlet,
    /// They outlive sessions and clients, because they remember what was reported and so what has vanished since.
    watches: Option<Watches>,
    probe_period: Duration,
    term: Term,
    /// Nothing is reported until this is cancelled.
    standby: CancellationToken,
    rejections: Arc<Notify>,
}

impl Task {
    pub(super) fn new(outlet: Outlet, probe_period: Duration, term: Term, standby: CancellationToken) -> Self {
        Self { outlet, watches: None, probe_period, term, standby, rejections: Arc::default() }
    }

    pub(super) async fn run(mut self, mut kubeconfigs: Kubeconfigs) {
        self.rejections = kubeconfigs.rejections();
        let mut reading = kubeconfigs.next().await;
        loop {
            reading = tokio::select! {
                biased;
                changed = kubeconfigs.next() => changed,
                never = self.serve(reading) => match never {},
            };
        }
    }

    async fn serve(&mut self, reading: Reading) -> Infallible {
        if let Some(watches) = &mut self.watches {
            watches.stop();
        }
        match connect(reading).await {
            Ok(client) => {
                let client = client.during(self.term.clone());
                self.outlet.set_client(Some(client.clone()));
                self.stay_connected(&client).await
            }
            Err(fault) => {
                self.outlet.set_client(None);
                self.standby.cancelled().await;
                self.outlet.unusable(fault);
                self.outlet.flush().await;
                std::future::pending().await
            }
        }
    }

    async fn stay_connected(&mut self, client: &Client) -> Infallible {
        let watches = self.watches.get_or_insert_with(|| Watches::new(client));
        let mut backoff = Backoff::new(FIRST_DELAY, self.probe_period * LONGEST_DELAY);
        let mut was_stuck = false;
        loop {
            let began = Instant::now();
            let mut session = Session::new(client, watches, &mut self.outlet, self.probe_period, was_stuck);
            if !self.standby.is_cancelled() {
                session.stand_by(&self.standby);
            }
            let fault = session.run().await;
            if session.has_heard_shim() {
                backoff.reset();
            }
            watches.stop();
            was_stuck = fault == Fault::stuck_watch();
            if fault == Fault::rejected_credentials() {
                self.rejections.notify_one();
            }
            self.outlet.unusable(fault);
            self.outlet.flush().await;
            // Counted from the attempt's start: one that waited out a deadline has paused long enough.
            tokio::time::sleep_until(began + backoff.next_delay()).await;
        }
    }
}

async fn connect(reading: Reading) -> Result<Client, Fault> {
    let kubeconfig = reading?;
    let connecting = Client::connect_screened(&kubeconfig.bytes, Options::new("fleetq-manager"));
    connecting.await.map_err(|error| Fault::refused(&kubeconfig.origin, &error))
}
