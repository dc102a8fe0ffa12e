//! The stored format of a claim. Its attempt, clusters, terms and debits are stored as those of a reservation are.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetq_core::{Claim, FlavorResource, Grant, Ground, Name, Victim};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{from_api, to_api};

const GROUND_CODES: [(Ground, u8); 5] = [
    (Ground::InClusterQueue, 0),
    (Ground::InCohortReclamation, 1),
    (Ground::InCohortFairSharing, 2),
    (Ground::InCohortReclaimWhileBorrowing, 3),
    (Ground::QuotaLeased, 4),
];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredClaim {
    pub(super) cluster_queue: Name,
    pod_sets: Vec<StoredGrant>,
    /// Base64 of nine bytes for each: its ground's code, and its tag with the high byte first.
    #[serde(serialize_with = "pack", deserialize_with = "unpack")]
    pub(super) victims: Vec<Victim>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct StoredGrant {
    name: Name,
    count: u32,
    /// Flavor, resource and amount.
    usage: Vec<(Name, Name, u64)>,
}

impl StoredClaim {
    pub(super) fn of(claim: &Claim) -> Self {
        let grant = |Grant { name, count, usage, .. }| {
            let one = |(FlavorResource { flavor, resource }, amount): (_, i128)| {
                (flavor, resource, amount.try_into().unwrap_or(u64::MAX))
            };
            StoredGrant { name, count, usage: usage.into_iter().map(one).collect() }
        };
        Self {
            cluster_queue: claim.reservation.charge.cluster_queue.clone(),
            pod_sets: claim.reservation.pod_sets.iter().cloned().map(grant).collect(),
            victims: claim.victims.clone(),
        }
    }

    pub(super) fn grants(&self) -> Vec<Grant> {
        let grant = |stored: &StoredGrant| {
            let usage = stored.usage.iter().cloned();
            let usage = usage.map(|(flavor, resource, amount)| (FlavorResource { flavor, resource }, amount.into()));
            Grant { name: stored.name.clone(), count: stored.count, usage: usage.collect(), topology: None }
        };
        self.pod_sets.iter().map(grant).collect()
    }
}

fn pack<S: Serializer>(victims: &[Victim], serializer: S) -> Result<S::Ok, S::Error> {
    let bytes = |victim: &Victim| [to_api(&GROUND_CODES, &victim.ground)].into_iter().chain(victim.tag.to_be_bytes());
    serializer.serialize_str(&BASE64_STANDARD.encode(victims.iter().flat_map(bytes).collect::<Vec<u8>>()))
}

fn unpack<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Victim>, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(Error::custom)?;
    let (victims, []) = bytes.as_chunks::<9>() else { return Err(Error::custom("the last victim is cut short")) };
    let victim = |&[code, ref tag @ ..]: &[u8; 9]| Victim {
        tag: u64::from_be_bytes(*tag),
        ground: from_api(&GROUND_CODES, &code),
    };
    Ok(victims.iter().map(victim).collect())
}
