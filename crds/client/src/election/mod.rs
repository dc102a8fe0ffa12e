//! Leader election, by compare-and-swap on a Lease.
//!
//! `candidacy` decides, `lease` makes the requests, and `campaign` joins the two and hands out each [`Term`].

mod campaign;
mod candidacy;
mod lease;
mod name;
mod term;
#[cfg(test)]
mod tests;
mod timing;

use std::net::SocketAddr;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::campaign::Campaign;
use self::name::Name;
pub use self::term::Term;
pub use self::timing::Timing;
use crate::{Client, Error};

/// The Lease that the replicas contend for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub namespace: String,
    pub name: String,
    pub timing: Timing,
    /// Where the other replicas reach this one. It stands in the Lease while this one leads.
    pub advertised: Option<SocketAddr>,
}

impl Rules {
    /// What the Lease's holder advertises, read live. It may have died since it last renewed.
    pub async fn leader_address(&self, client: &Client) -> Result<Option<SocketAddr>, Error> {
        lease::advertised(client, self).await
    }
}

/// The API server does not let us take part.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the Lease {lease} for leader election: {error}{mend}")]
pub struct ElectionError {
    lease: String,
    error: Error,
    mend: &'static str,
}

impl ElectionError {
    fn new(rules: &Rules, error: Error) -> Self {
        let mend = match error.code() {
            Some(403) => "; grant get, list, watch, create and patch on leases in that namespace",
            Some(404) => "; create that namespace",
            _ => "",
        };
        Self { lease: format!("{}/{}", rules.namespace, rules.name), error, mend }
    }
}

/// This process's part in an election. It stands again whenever a term ends.
#[derive(Debug)]
pub struct Election {
    terms: Terms,
    resigned: CancellationToken,
    campaign: Option<AbortOnDropHandle<()>>,
}

impl Election {
    /// Returns once this process leads, or knows who does. Without `rules` it leads for ever.
    ///
    /// `listening` is an address that it holds until it exits. With one, it need not wait for an earlier run of itself.
    pub async fn enter(
        client: &Client,
        rules: Option<Rules>,
        listening: Option<SocketAddr>,
    ) -> Result<Self, ElectionError> {
        let resigned = CancellationToken::new();
        let Some(rules) = rules else {
            return Ok(Self { terms: Terms(watch::channel(Term::endless()).1), resigned, campaign: None });
        };
        let mut campaign = Box::new(Campaign::new(client, rules, Name::of_this_process(listening)));
        campaign.open().await?;
        let terms = Terms(campaign.terms.subscribe());
        let campaign = AbortOnDropHandle::new(tokio::spawn(campaign.run(resigned.clone())));
        Ok(Self { terms, resigned, campaign: Some(campaign) })
    }

    pub fn terms(&self) -> Terms {
        self.terms.clone()
    }

    /// Runs `work` for each term, from the wait for it on, and drops it when the term ends. So nothing that one term
    /// knew is carried into the next. Returns when `work` does, or with `None` on a `shutdown` between two terms.
    pub async fn serve<T>(&self, shutdown: &CancellationToken, mut work: impl AsyncFnMut(Term) -> T) -> Option<T> {
        let mut terms = self.terms();
        loop {
            let term = shutdown.run_until_cancelled(terms.next()).await?;
            tokio::select! {
                biased;
                () = term.ended() => {}
                outcome = work(term.clone()) => return Some(outcome),
            }
        }
    }

    /// Ends the term and releases the Lease, so that a standby takes over at once.
    pub async fn resign(self) {
        self.resigned.cancel();
        if let Some(campaign) = self.campaign {
            _ = campaign.await;
        }
    }
}

/// Follows an election's terms.
#[derive(Clone, Debug)]
pub struct Terms(watch::Receiver<Term>);

impl Terms {
    pub fn current(&self) -> Term {
        self.0.borrow().clone()
    }

    /// The term that holds or is awaited.
    pub async fn next(&mut self) -> Term {
        let term = self.0.wait_for(|term| !term.is_over()).await.map(|term| term.clone());
        match term {
            Ok(term) => term,
            Err(_) => std::future::pending().await,
        }
    }
}
