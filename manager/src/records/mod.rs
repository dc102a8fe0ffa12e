//! Turns Kubernetes objects into the core's records, and a Workload's status back.

pub(crate) mod autoscaling;
mod classes;
pub(crate) mod jobs;
pub(crate) mod leases;
mod matching;
pub(crate) mod prebuilt;
pub(crate) mod queues;
mod salvage;
pub(crate) mod status;
#[cfg(test)]
mod tests;
pub(crate) mod topology;
pub(crate) mod workers;
pub(crate) mod workloads;

use std::hash::{DefaultHasher, Hash, Hasher};

pub(crate) use classes::Classes;
pub use classes::charged;
use fleetq_core::{Time, Version};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use k8s_openapi::jiff::Timestamp;
pub(crate) use matching::{api_toleration, labels, selector};
pub(crate) use salvage::Salvaged;

/// Tells values apart. Another build of the manager may give other digests, so no state is stored as one.
pub(crate) fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(crate) fn version(resource_version: Option<&str>) -> Version {
    resource_version.and_then(|text| text.parse().ok()).unwrap_or_default()
}

pub(crate) fn time(at: Timestamp) -> Time {
    Time(u64::try_from(at.as_millisecond()).unwrap_or_default())
}

/// Whole seconds, as Kubernetes stores them.
pub(crate) fn api_time(at: Time) -> meta::Time {
    let seconds = i64::try_from(at.unix_seconds()).ok();
    meta::Time(seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or(Timestamp::MAX))
}

/// Sets a condition, keeping its transition time if its status stays.
pub(crate) fn set_condition(conditions: &mut Vec<meta::Condition>, mut new: meta::Condition) {
    match conditions.iter_mut().find(|old| old.type_ == new.type_) {
        Some(old) => {
            if old.status == new.status {
                new.last_transition_time = old.last_transition_time.clone();
            }
            *old = new;
        }
        None => conditions.push(new),
    }
}

/// Makes the conditions of one write.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub(crate) at: Time,
    pub(crate) generation: Option<i64>,
}

impl Stamp {
    pub(crate) fn condition(self, type_: &str, holds: bool, reason: &str, message: &str) -> meta::Condition {
        meta::Condition {
            type_: type_.to_owned(),
            status: if holds { "True" } else { "False" }.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            last_transition_time: api_time(self.at),
            observed_generation: self.generation,
        }
    }
}
