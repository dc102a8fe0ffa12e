//! What a candidate calls itself in the Lease.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::net::SocketAddr;

/// `HOST_ADDRESS_PLACE_RUN`. All but the last part is its seat, which only one living process can have.
#[derive(Clone, Debug)]
pub(super) struct Name {
    seat: String,
    pub(super) whole: String,
}

impl Name {
    /// `listening` is an address on which this process listens for as long as it lives.
    pub(super) fn of_this_process(listening: Option<SocketAddr>) -> Self {
        let run = RandomState::new().hash_one(std::process::id());
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "fleetq".to_owned());
        let address = listening.map_or_else(|| "none".to_owned(), |address| address.to_string());
        let place = listening.and_then(|_| network_stack()).unwrap_or(run);
        Self::new(format!("{}_{address}_{place:016x}_", host.trim()), run)
    }

    pub(super) fn new(seat: String, run: u64) -> Self {
        Self { whole: format!("{seat}{run:016x}"), seat }
    }

    /// Whether `holder` listened where we do now, which proves that it has ended.
    pub(super) fn succeeds(&self, holder: &str) -> bool {
        holder.starts_with(&self.seat)
    }
}

/// Tells this boot's network namespace from every other, as a host name does not. A restarted container keeps it.
fn network_stack() -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    std::fs::read("/proc/sys/kernel/random/boot_id").ok()?.hash(&mut hasher);
    std::fs::read_link("/proc/self/ns/net").ok()?.hash(&mut hasher);
    Some(hasher.finish())
}
