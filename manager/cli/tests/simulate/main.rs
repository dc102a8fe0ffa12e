//! `kubectl fleetq simulate` as an administrator runs it. Every expected figure can be worked out by hand.

mod bench;
mod leases;
mod manifests;
mod policies;
mod racks;
mod runs;
mod traces;
