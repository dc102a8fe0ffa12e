//! `kubectl fleetq`: [`jobs`] lists a live queue, [`lease`] manages QuotaLeases, and [`simulate`] replays a trace
//! without a cluster.

mod columns;
pub mod jobs;
pub mod lease;
pub mod simulate;

pub use jobs::{Listing, Row, Scope, Snapshot, State};
