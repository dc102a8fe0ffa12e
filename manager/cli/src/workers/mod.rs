//! The commands about workers: listing them, adding one, closing and opening one, and checking them all.

pub mod clusters;
pub mod cordon;
pub mod doctor;
pub mod join;

use anyhow::anyhow;
use fleetq_client::Error;

fn failure(action: &str, error: &Error) -> anyhow::Error {
    if error.is_not_found() && !error.message().contains("namespaces") {
        return anyhow!("cannot {action}: this cluster lacks fleetq's CRDs; check the context, or apply them");
    }
    anyhow!("cannot {action}: {}", error.message())
}
