//! Every decision of the fleetq manager, as a synchronous state machine without I/O or a clock.
//!
//! ```text
//! Observation ─▶ queues (catalog, quota tree, ledger)    fleet (workers, nodes, bookings)
//!                        ▲              ▲                      ▲
//!                        │          admission (lines of shapes, flavors, clusters) ─▶ preemption (victims, claims)
//!                        │              │ proposal
//!                    lifecycle (one entry for a job, its Workload and its attempts) ─▶ Action
//! ```
//!
//! [`Core`] states the calling contract.

mod action;
mod admission;
mod fleet;
mod horizon;
mod lifecycle;
mod machine;
mod matching;
mod observation;
mod preemption;
mod queues;
mod records;
mod rehearsal;
mod reports;
mod settings;
mod sorted;
mod status;
mod text;
mod time;
mod views;

pub use action::*;
pub use machine::Core;
pub use matching::{NodeTerm, Operator, Requirement, Selector, Taint, Toleration};
pub use observation::{Observation, WorkerNews, Write, WriteResult};
pub use records::*;
pub use rehearsal::*;
pub use settings::*;
pub use status::*;
pub use text::{amount, nearest, some_of};
pub use time::Time;
pub use views::*;
