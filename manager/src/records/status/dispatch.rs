//! The stored format of fleetq's own state for a workload: JSON in the message of one condition.
//!
//! Fields may be added with defaults. Any other change needs a new version, and a reader for each older one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fleetq_core::{
    Amounts, Bar, Debits, EarlierAttempt, Frozen, Lessons, Name, Reservation, Setback, Stage, Status, Target, Terms,
    Time,
};
use fleetq_crds::fleet::Failover;
use serde::{Deserialize, Serialize};

use super::PastAttempt;
use super::claim::StoredClaim;
use super::debits::StoredDebits;
use crate::records::workers::{api_failover, failover};

pub(super) const CONDITION: &str = "fleetq.dev/Dispatch";
const VERSION: u32 = 1;
/// The most that a condition's message may hold.
const MOST_BYTES: usize = 32_768;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Dispatch {
    version: u32,
    /// The current attempt, or else the last.
    pub(super) attempt: u64,
    /// Where the current attempt goes, or where a finished workload ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    clusters: Vec<Name>,
    /// With several clusters: the pods on each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    split: Vec<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    check: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    frozen: Option<StoredTerms>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    provisions: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<StoredAttempt>,
    /// Unix milliseconds, since the conditions' whole seconds do not tell which of two workloads is the newer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reserved_at: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    admitted_at: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    aged_to: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) preemptions: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) claim: Option<StoredClaim>,
    /// Those of the reservation or the claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    debits: Option<StoredDebits>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bars: Vec<StoredBar>,
    /// Only people read it, so the core does not keep it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) history: Vec<PastAttempt>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredTerms {
    failover: Failover,
    timeout_seconds: u64,
    grace_seconds: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct StoredAttempt {
    cluster: Name,
    attempt: u64,
    frozen: StoredTerms,
    pods: u32,
}

impl From<Frozen> for StoredTerms {
    fn from(Frozen { failover, timeout, grace }: Frozen) -> Self {
        Self { failover: api_failover(failover), timeout_seconds: timeout.as_secs(), grace_seconds: grace.as_secs() }
    }
}

impl From<StoredTerms> for Frozen {
    fn from(stored: StoredTerms) -> Self {
        let (timeout, grace) = (Duration::from_secs(stored.timeout_seconds), Duration::from_secs(stored.grace_seconds));
        Self { failover: failover(stored.failover), timeout, grace }
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredBar {
    cluster: Name,
    /// Unix milliseconds.
    until: u64,
    count: u32,
    passing: bool,
    message: Name,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    failed_nodes: Vec<Name>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    requests: BTreeMap<Name, Amounts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    setback: Option<StoredSetback>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct StoredSetback {
    failures: u32,
    /// Unix milliseconds.
    until: u64,
}

impl Dispatch {
    pub(super) fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|stored: &Self| stored.version == VERSION && stored.is_sound())
    }

    fn is_sound(&self) -> bool {
        let parts = if self.clusters.len() > 1 { self.clusters.len() } else { 0 };
        self.split.len() == parts
            && !self.split.contains(&0)
            && self.clusters.iter().collect::<BTreeSet<_>>().len() == self.clusters.len()
            && self.debits.as_ref().is_none_or(StoredDebits::is_sound)
    }

    pub(super) fn of(status: &Status) -> Self {
        let bar = |Bar { cluster, until, count, passing, message, lessons, setback }| {
            let Lessons { failed_nodes, requests } = lessons;
            let setback = setback.map(|Setback { failures, until }| StoredSetback { failures, until: until.0 });
            StoredBar { cluster, until: until.0, count, passing, message, failed_nodes, requests, setback }
        };
        let (held, claim): (Option<&Reservation>, _) = match &status.stage {
            Stage::Claiming(claim) => (Some(&claim.reservation), Some(StoredClaim::of(claim))),
            Stage::Finished(_, ran_under) => (ran_under.as_deref(), None),
            other => (other.reservation().map(AsRef::as_ref), None),
        };
        let earlier = |EarlierAttempt { cluster, number, frozen, pods }| StoredAttempt {
            cluster,
            attempt: number,
            frozen: frozen.into(),
            pods,
        };
        let target = held.and_then(|held| held.target.as_ref());
        Self {
            version: VERSION,
            attempt: status.last_attempt,
            clusters: target.map(|target| target.clusters.clone()).unwrap_or_default(),
            split: target.map(|target| target.split.clone()).unwrap_or_default(),
            check: target.map(|target| target.check.clone()),
            frozen: target.map(|target| target.frozen.into()),
            provisions: held.is_some_and(Reservation::provisions),
            earlier: status.earlier.iter().cloned().map(earlier).collect(),
            reserved_at: held.map(|held| held.terms.at.0),
            admitted_at: status.admitted_at.map(|at| at.0),
            aged_to: held.and_then(|held| held.terms.aged_to),
            preemptions: Some(status.preemptions).filter(|count| *count > 0),
            claim,
            debits: held.and_then(|held| StoredDebits::of(&held.charge.debits)),
            bars: status.bars.iter().cloned().map(bar).collect(),
            history: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self { version: VERSION, ..Self::default() }
    }

    /// The history and then the oldest bars give way if there is no room for them.
    pub(super) fn into_text(mut self) -> String {
        loop {
            let text = serde_json::to_string(&self).unwrap_or_default();
            if text.len() <= MOST_BYTES || self.bars.is_empty() && self.history.is_empty() {
                return text;
            }
            if std::mem::take(&mut self.history).is_empty() {
                self.bars.remove(0);
            }
        }
    }

    /// `None` for a reservation that Kueue or an earlier manager stored.
    pub(super) fn terms(&self) -> Option<Terms> {
        Some(Terms { at: Time(self.reserved_at?), aged_to: self.aged_to })
    }

    pub(super) fn admitted_at(&self) -> Option<Time> {
        self.admitted_at.map(Time)
    }

    pub(super) fn target(&self) -> Option<Target> {
        let frozen = self.frozen.unwrap_or_default().into();
        let check = self.check.clone().filter(|_| !self.clusters.is_empty())?;
        Some(Target {
            clusters: self.clusters.clone(),
            split: self.split.clone(),
            check,
            frozen,
            provisions: self.provisions,
        })
    }

    pub(super) fn debits(&self) -> Debits {
        self.debits.as_ref().map(StoredDebits::debits).unwrap_or_default()
    }

    pub(super) fn earlier(&self) -> Vec<EarlierAttempt> {
        let attempt = |StoredAttempt { cluster, attempt, frozen, pods }: &StoredAttempt| EarlierAttempt {
            cluster: cluster.clone(),
            number: *attempt,
            frozen: (*frozen).into(),
            pods: *pods,
        };
        self.earlier.iter().map(attempt).collect()
    }

    pub(super) fn into_bars(self) -> Vec<Bar> {
        let bar = |StoredBar { cluster, until, count, passing, message, failed_nodes, requests, setback }| Bar {
            cluster,
            until: Time(until),
            count,
            passing,
            message,
            lessons: Lessons { failed_nodes, requests },
            setback: setback.map(|StoredSetback { failures, until }| Setback { failures, until: Time(until) }),
        };
        self.bars.into_iter().map(bar).collect()
    }
}
