//! The stored format of a hero's debits: a table, since hundreds of donors may give the same few resources.

use std::collections::{BTreeMap, BTreeSet};

use fleetq_core::{Debits, Donor, FlavorResource, Name, Usage};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredDebits {
    /// Flavor and resource. Each donor has one amount for each of these.
    of: Vec<(Name, Name)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    queues: BTreeMap<Name, Vec<i128>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    cohorts: BTreeMap<Name, Vec<i128>>,
}

impl StoredDebits {
    pub(super) fn of(debits: &Debits) -> Option<Self> {
        let columns: BTreeSet<&FlavorResource> = debits.values().flat_map(Usage::keys).collect();
        let of = columns.iter().map(|counted| (counted.flavor.clone(), counted.resource.clone())).collect();
        let mut stored = Self { of, ..Self::default() };
        for (donor, usage) in debits {
            let rows = match donor {
                Donor::Queue(_) => &mut stored.queues,
                Donor::Cohort(_) => &mut stored.cohorts,
            };
            let amounts = columns.iter().map(|counted| usage.get(*counted).copied().unwrap_or(0));
            rows.insert(donor.name().clone(), amounts.collect());
        }
        (!debits.is_empty()).then_some(stored)
    }

    /// A negative amount would give a donor quota.
    pub(super) fn is_sound(&self) -> bool {
        let is_amount = |amount: &i128| u64::try_from(*amount).is_ok();
        self.rows().all(|(_, amounts)| amounts.len() == self.of.len() && amounts.iter().all(is_amount))
    }

    pub(super) fn debits(&self) -> Debits {
        let usage = |amounts: &[i128]| -> Usage {
            let counted = self.of.iter().cloned().map(|(flavor, resource)| FlavorResource { flavor, resource });
            counted.zip(amounts.iter().copied()).filter(|(_, amount)| *amount != 0).collect()
        };
        self.rows().map(|(donor, amounts)| (donor, usage(amounts))).filter(|(_, usage)| !usage.is_empty()).collect()
    }

    fn rows(&self) -> impl Iterator<Item = (Donor, &[i128])> {
        let queues = self.queues.iter().map(|(name, amounts)| (Donor::Queue(name.clone()), &amounts[..]));
        queues.chain(self.cohorts.iter().map(|(name, amounts)| (Donor::Cohort(name.clone()), &amounts[..])))
    }
}
