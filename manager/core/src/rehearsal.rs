//! What a lease would do for a job now, without doing it.

use std::time::Duration;

use crate::{Debits, Key, Name};

#[derive(Clone, Debug, PartialEq)]
pub struct Rehearsal {
    /// In rank order. Empty in a queue that does not dispatch.
    pub parts: Vec<RehearsedPart>,
    pub victims: Vec<Casualty>,
    pub debits: Debits,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RehearsedPart {
    pub cluster: Name,
    pub pods: u32,
    pub nodes: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Casualty {
    pub job: Key,
    pub cluster_queue: Name,
    pub clusters: Vec<Name>,
    pub accelerators: i128,
    /// Its accelerators, times how long it has not saved. A checkpoint wait may bring that down.
    pub lost: Duration,
}
