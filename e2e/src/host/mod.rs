//! What the lab takes from the machine and gives back: processes, ports and a folder.

mod footprint;
mod port;
mod process;
mod sandbox;

pub use footprint::Footprint;
pub use port::Port;
pub use process::Process;
pub(crate) use process::{Readiness, tail};
pub(crate) use sandbox::Sandbox;
