//! Every decision of an election. It does no I/O and reads no clock, and no time in the Lease is ever compared.

use std::time::Duration;

use tokio::time::Instant;

use super::Timing;
use super::name::Name;

/// What matters of a stored Lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Record {
    pub(super) version: String,
    /// Empty once it is released.
    pub(super) holder: String,
    /// How long its holder asks others to wait.
    pub(super) duration: Option<Duration>,
    pub(super) transitions: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Read,
    /// Stores our name if the Lease is still this, or still absent.
    Claim(Option<Record>),
}

/// Make [`Self::next`] when it is due, report how it went, and ask again. One request is under way at a time.
#[derive(Debug)]
pub(super) struct Candidacy {
    name: Name,
    timing: Timing,
    lease: Option<Record>,
    /// When `lease` was last known to be current.
    confirmed: Option<Instant>,
    /// From when `lease` may be claimed.
    claim_at: Instant,
    /// Set while `lease` is in doubt.
    read_at: Option<Instant>,
    leads_until: Option<Instant>,
}

impl Candidacy {
    pub(super) fn new(name: Name, timing: Timing, now: Instant) -> Self {
        Self { name, timing, lease: None, confirmed: None, claim_at: now, read_at: Some(now), leads_until: None }
    }

    pub(super) fn next(&self) -> (Instant, Request) {
        // The watch only hastens a read, so one that is stuck costs little.
        let poll_at = self.confirmed.map(|at| at + self.timing.retry_period).filter(|at| *at < self.claim_at);
        match self.read_at.or(poll_at) {
            Some(at) => (at, Request::Read),
            None => (self.claim_at, Request::Claim(self.lease.clone())),
        }
    }

    pub(super) fn leads_until(&self, now: Instant) -> Option<Instant> {
        self.leads_until.filter(|end| now < *end)
    }

    /// Another candidate that is being waited out.
    pub(super) fn rival(&self, now: Instant) -> Option<&str> {
        let holder = self.lease.as_ref()?.holder.as_str();
        (holder != self.name.whole && now < self.claim_at).then_some(holder)
    }

    /// A watch showed this version, or a deletion. It may be old news.
    pub(super) fn hinted(&mut self, version: Option<&str>, now: Instant) {
        if version != self.lease.as_ref().map(|lease| lease.version.as_str()) {
            self.read_at.get_or_insert(now);
        }
    }

    pub(super) fn read(&mut self, lease: Option<Record>, now: Instant) {
        let is_first = self.confirmed.replace(now).is_none();
        self.read_at = None;
        if lease == self.lease {
            return;
        }
        let wait = |lease: Option<&Record>| lease.and_then(|it| it.duration).unwrap_or(self.timing.lease_duration);
        self.claim_at = match &lease {
            Some(ours) if ours.holder == self.name.whole => now,
            Some(other) => {
                self.leads_until = None;
                let is_vacant = other.holder.is_empty() || is_first && self.name.succeeds(&other.holder);
                if is_vacant { now } else { now + wait(Some(other)) }
            }
            None if self.leads_until(now).is_some() => now,
            // Deleting a Lease does not stop its holder.
            None => now + wait(self.lease.as_ref()),
        };
        self.lease = lease;
    }

    /// The right runs from when the claim was sent, since others may have seen it any time after.
    pub(super) fn claimed(&mut self, lease: Record, sent: Instant, now: Instant) {
        (self.lease, self.confirmed) = (Some(lease), Some(now));
        self.leads_until = Some(sent + self.timing.renew_deadline);
        self.claim_at = sent + self.timing.retry_period;
    }

    /// A claim that failed may have landed all the same, so a read comes next.
    pub(super) fn failed(&mut self, retry_at: Instant) {
        self.read_at = Some(retry_at);
    }
}
