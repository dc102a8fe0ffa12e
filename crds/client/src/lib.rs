//! The Kubernetes client stack that every fleetq binary uses.
//!
//! kube supplies kubeconfig loading, TLS settings and authentication. The rest is here, because kube's own client
//! speaks only HTTP/1.1, waits for answers without limit, repeats writes by itself and logs bodies it cannot decode.
//!
//! - [`Client`] is one cluster. [`Client::connect_screened`] takes a kubeconfig that nobody has vouched for.
//! - [`Api`] makes calls on one kind. Each has a deadline and reaches the server at most once.
//! - [`Watch`] follows a kind for ever, through cuts and restarts.
//! - [`jobs`] does both for a kind of job, whose CRD may come and go and whose object may be several pods.
//! - [`election`] picks one replica to write.
//! - [`process`] and [`Health`] have what each `main` needs.

mod address;
mod api;
mod backoff;
mod client;
mod decode;
pub mod election;
mod error;
mod health;
pub mod jobs;
mod kubeconfig;
mod page;
pub mod process;
mod raw;
mod remarks;
mod transport;
mod watch;

pub use crate::address::Filter;
pub use crate::api::{Api, Guard};
pub use crate::backoff::Backoff;
pub use crate::client::{Client, Options, Server};
pub use crate::decode::Identity;
pub use crate::error::Error;
pub use crate::health::Health;
pub use crate::kubeconfig::{ConnectError, MAX_KUBECONFIG_BYTES};
pub use crate::raw::Chunks;
pub use crate::remarks::Remarks;
pub use crate::watch::{Change, Watch};
