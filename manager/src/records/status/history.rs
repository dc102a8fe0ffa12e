//! The attempts that a workload has left behind, for people.

use fleetq_core::{Name, Stage, Status, Time};
use fleetq_crds::kueue::Workload;
use serde::{Deserialize, Serialize};

use super::dispatch::{self, Dispatch};
use super::eviction_reason;

const MOST_KEPT: usize = 10;
const MESSAGE_BYTES: usize = 200;

/// One that was admitted and then evicted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastAttempt {
    pub attempt: u64,
    /// Empty for the manager cluster.
    pub clusters: Vec<Name>,
    /// Unix milliseconds of its admission and its eviction.
    pub from: u64,
    pub until: u64,
    pub reason: String,
    pub message: String,
}

/// Oldest first.
pub(crate) fn history(workload: &Workload) -> Vec<PastAttempt> {
    let stored = workload.condition(dispatch::CONDITION).and_then(|stored| Dispatch::parse(&stored.message));
    stored.map(|stored| stored.history).unwrap_or_default()
}

pub(super) fn continued(mut history: Vec<PastAttempt>, old: &Status, new: &Status, now: Time) -> Vec<PastAttempt> {
    if let (Stage::Admitted(held), Stage::Evicting(_) | Stage::Waiting(_), Some(eviction)) =
        (&old.stage, &new.stage, &new.eviction)
    {
        history.push(PastAttempt {
            attempt: held.attempt,
            clusters: held.clusters().to_vec(),
            from: old.admitted_at.unwrap_or(held.terms.at).0,
            until: now.0,
            reason: eviction_reason(eviction.cause).to_owned(),
            message: eviction.message[..eviction.message.floor_char_boundary(MESSAGE_BYTES)].to_owned(),
        });
        history.drain(..history.len().saturating_sub(MOST_KEPT));
    }
    history
}
