//! Carries out a candidacy's requests, and turns its outcome into terms.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::candidacy::{Candidacy, Request};
use super::lease::Leases;
use super::name::Name;
use super::{ElectionError, Rules, Term};
use crate::{Backoff, Change, Client, Error, Watch};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const TIME_TO_RELEASE: Duration = Duration::from_secs(2);

pub(super) struct Campaign {
    candidacy: Candidacy,
    leases: Leases,
    hints: Watch<Lease>,
    backoff: Backoff,
    is_failing: bool,
    pub(super) terms: watch::Sender<Term>,
}

impl Campaign {
    pub(super) fn new(client: &Client, rules: Rules, name: Name) -> Self {
        let timing = rules.timing;
        let leases = Leases::new(client, rules, name.whole.clone());
        Self {
            candidacy: Candidacy::new(name, timing, Instant::now()),
            hints: leases.watch(),
            leases,
            backoff: Backoff::new(FIRST_DELAY, timing.retry_period / 2),
            is_failing: false,
            terms: watch::Sender::new(Term::awaited()),
        }
    }

    /// Goes on until it is known whether we lead. A refusal this early is a fault of the installation.
    pub(super) async fn open(&mut self) -> Result<(), ElectionError> {
        while !self.terms.borrow().holds() {
            if let Some(leader) = self.candidacy.rival(Instant::now()) {
                tracing::info!(leader, "standing by");
                break;
            }
            match self.step().await {
                Err(error) if !error.is_transient() => return Err(ElectionError::new(&self.leases.rules, error)),
                outcome => self.log(outcome),
            }
        }
        Ok(())
    }

    pub(super) async fn run(mut self, resigned: CancellationToken) {
        while let Some(outcome) = resigned.run_until_cancelled(self.step()).await {
            self.log(outcome);
        }
        self.terms.borrow().end();
        if !matches!(timeout(TIME_TO_RELEASE, self.leases.release()).await, Ok(Ok(()))) {
            tracing::warn!("cannot release the Lease, so a successor may have to wait until it expires");
        }
    }

    async fn step(&mut self) -> Result<(), Error> {
        let (due, request) = self.candidacy.next();
        let outcome = tokio::select! {
            biased;
            () = sleep_until(due) => self.send(request).await,
            hint = self.hints.next() => {
                match hint {
                    Change::Applied(it) => self.candidacy.hinted(it.metadata.resource_version.as_deref(), Instant::now()),
                    Change::Deleted(_) => self.candidacy.hinted(None, Instant::now()),
                    Change::Undecodable(..) | Change::Listed | Change::Failed(_) => {}
                }
                Ok(())
            }
        };
        self.publish();
        outcome
    }

    async fn send(&mut self, request: Request) -> Result<(), Error> {
        let sent = Instant::now();
        let answer = match &request {
            Request::Read => self.leases.read().await.map(|lease| self.candidacy.read(lease, Instant::now())),
            Request::Claim(over) => {
                self.leases.claim(over.as_ref()).await.map(|lease| self.candidacy.claimed(lease, sent, Instant::now()))
            }
        };
        let Err(error) = answer else {
            // A read that works says nothing about the claim that is due after it.
            if self.candidacy.next().0 > Instant::now() {
                self.backoff.reset();
                self.is_failing = false;
            }
            return Ok(());
        };
        self.candidacy.failed(sent + self.backoff.next_delay());
        let was_deleted = error.is_not_found() && request != Request::Claim(None);
        if error.is_conflict() || error.is_already_exists() || was_deleted { Ok(()) } else { Err(error) }
    }

    fn publish(&self) {
        let (mut term, until) = (self.terms.borrow().clone(), self.candidacy.leads_until(Instant::now()));
        if term.is_over() || term.holds() && until.is_none() {
            tracing::warn!("no longer leading, since the Lease was not renewed in time or was taken");
            term.end();
            term = Term::awaited();
            self.terms.send_replace(term.clone());
        }
        if let Some(until) = until {
            if term.is_awaited() {
                tracing::info!("leading");
            }
            term.extend(until);
        }
    }

    fn log(&mut self, outcome: Result<(), Error>) {
        if let Err(error) = outcome
            && !std::mem::replace(&mut self.is_failing, true)
        {
            tracing::warn!("{}", ElectionError::new(&self.leases.rules, error));
        }
    }
}

/// Nobody renews any more, even if the task has panicked.
impl Drop for Campaign {
    fn drop(&mut self) {
        self.terms.borrow().end();
    }
}
