//! `kubectl fleetq`, with a module for each command or family of commands. Only [`simulate`] needs no cluster.

mod columns;
pub mod completion;
pub mod explain;
pub mod jobs;
pub mod lease;
pub mod logs;
mod manager;
pub mod queues;
pub mod report;
mod screen;
pub mod simulate;
pub mod workers;

pub use columns::harmless;
pub use jobs::{Listing, Row, Scope, Snapshot, State};
pub use manager::Manager;
pub use screen::print;
