//! `kubectl fleetq jobs`: what users ask of the queue, worked out on request from what they may read.
//!
//! [`Snapshot::read`] is the only I/O. [`Listing::new`] turns a snapshot into rows: `standing` finds each job's state,
//! `line` its position and `forecast` its expected start.

mod command;
#[cfg(test)]
mod fixtures;
mod forecast;
mod limits;
mod line;
mod listing;
mod needs;
mod snapshot;
mod standing;
mod table;

pub use command::Options;
pub(crate) use command::find;
pub use line::Scope;
pub use listing::{Listing, Row};
pub use snapshot::Snapshot;
pub use standing::State;
