//! GPU time by queue and day. The [`Meter`] counts it, and the `bookkeeper` keeps it in UsageReports.
//!
//! A report says up to when it has counted. What ran after that is told again by the Workloads that the next manager lists.

mod bookkeeper;
mod dial;
mod meter;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub(crate) use bookkeeper::{Bookkeeper, SharedMeter};
use fleetq_core::{FlavorResource, PodCounts, Reservation, is_gpu};
pub(crate) use meter::{Meter, Word};

type Gpus = BTreeMap<FlavorResource, i64>;

/// Without those of the pods whose quota has been given back.
pub(crate) fn gpus_of(held: &Reservation, spare: &PodCounts) -> Gpus {
    let mut all = Gpus::new();
    for grant in held.pod_sets.iter().filter(|grant| grant.count > 0) {
        let pods = grant.count.saturating_sub(spare.get(&grant.name).copied().unwrap_or(0));
        for (counted, amount) in grant.usage.iter().filter(|(counted, _)| is_gpu(&counted.resource)) {
            let gpus = i32::try_from(amount / i128::from(grant.count) * i128::from(pods)).unwrap_or(i32::MAX);
            *all.entry(counted.clone()).or_default() += i64::from(gpus);
        }
    }
    all
}
