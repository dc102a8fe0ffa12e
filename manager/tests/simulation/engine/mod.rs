//! The machinery that knows nothing of fleetq's protocol: time, processes, links, stores and watches.

mod agenda;
mod clock;
mod journal;
mod network;
mod process;
mod store;
mod watch;

pub(crate) use agenda::{Agenda, Event, Ms, SECOND, millis};
pub(crate) use clock::Clock;
pub(crate) use journal::Journal;
pub(crate) use network::{Failure, Link, Route};
pub(crate) use process::{Actor, Process};
pub(crate) use store::{History, Store};
pub(crate) use watch::{Sight, Source, Watch};
