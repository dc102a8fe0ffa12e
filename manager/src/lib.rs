//! The fleetq manager: watches in, writes out. Every decision is made by `fleetq-core`.
//!
//! ```text
//! manager's API server ─▶ engine::inputs ─▶ records ─▶ core ─▶ writers   ─▶ jobs, Workloads, Assignments, Events
//! workers' API servers ─▶ workers ───────────▲           └───▶ publisher ─▶ the status of queues, leases and clusters
//! ```

mod app;
pub mod config;
mod dashboard;
mod engine;
mod inquiry;
mod logs;
mod merge;
mod metrics;
mod milestones;
pub mod offline;
pub mod plan;
mod publisher;
mod records;
mod usage;
pub mod view;
mod webhook;
pub mod workers;
mod writers;

pub use app::{Arguments, run};
