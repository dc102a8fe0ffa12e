//! What each QuotaLease took from whom.

use fleetq_core::{Donor, Name};
use serde::Serialize;

use super::Figure;
use crate::simulate::world::{Gift, LeaseFate};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Lease {
    pub(super) name: Name,
    /// Why, if it never was.
    pub(super) never_active: Option<Name>,
    pub(super) heroes: usize,
    #[serde(flatten)]
    pub(super) total: Cost,
    pub(super) donors: Vec<Contribution>,
}

#[derive(Debug, Serialize)]
pub(super) struct Contribution {
    pub(super) kind: &'static str,
    pub(super) name: Name,
    #[serde(flatten)]
    pub(super) cost: Cost,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cost {
    pub(super) most_gpus: u64,
    pub(super) gpu_hours_taken: Figure,
    pub(super) victims: u64,
    pub(super) gpu_hours_lost: Figure,
}

impl Lease {
    pub(super) fn new(name: &Name, fate: &LeaseFate) -> Self {
        let contribution = |(donor, gift): (&Donor, &Gift)| Contribution {
            kind: if matches!(donor, Donor::Queue(_)) { "ClusterQueue" } else { "Cohort" },
            name: donor.name().clone(),
            cost: Cost::new(gift.most_gpus, &[gift]),
        };
        Self {
            name: name.clone(),
            never_active: fate.obstacle.clone().filter(|_| !fate.was_active),
            heroes: fate.heroes.len(),
            total: Cost::new(fate.most_gpus, &fate.donors.values().collect::<Vec<_>>()),
            donors: fate.donors.iter().map(contribution).collect(),
        }
    }
}

impl Cost {
    fn new(most_gpus: u128, gifts: &[&Gift]) -> Self {
        Self {
            most_gpus: most_gpus.try_into().unwrap_or(u64::MAX),
            gpu_hours_taken: Figure::hours(gifts.iter().map(|gift| gift.taken).sum()),
            victims: gifts.iter().map(|gift| gift.victims).sum(),
            gpu_hours_lost: Figure::hours(gifts.iter().map(|gift| gift.lost).sum()),
        }
    }
}
