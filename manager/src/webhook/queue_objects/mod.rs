//! The rules for Kueue's kinds that their schemas cannot state, and warnings of what fleetq does not act on.

mod flavor;
mod quota;
#[cfg(test)]
mod tests;
mod workload;

use fleetq_crds::{
    FieldError, excerpt,
    fleet::QueuePolicySpec,
    kueue::{LocalQueueSpec, MultiKueueConfigSpec, ProvisioningRequestConfigSpec},
    selector,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The resources of Kueue's group whose writes [`validate`] judges. Their status is not judged.
pub(super) const RESOURCES: &[&str] = &[
    "clusterqueues",
    "cohorts",
    "localqueues",
    "multikueueconfigs",
    "provisioningrequestconfigs",
    "resourceflavors",
    "workloads",
];

/// Judges the creation (`old` is `None`) or update of an object, and returns the warnings for its author.
pub(crate) fn validate(kind: &str, old: Option<&Value>, new: &Value) -> Result<Vec<String>, Vec<FieldError>> {
    // An object that was stored with a fault must still be able to lose its finalizer.
    if old.is_some_and(|old| old["spec"] == new["spec"]) {
        return Ok(Vec::new());
    }
    let mut faults = Faults::default();
    let warnings = match kind {
        "ClusterQueue" => quota::check_cluster_queue(&spec(new)?, &mut faults),
        "Cohort" => {
            quota::check_cohort(&spec(new)?, &mut faults);
            Vec::new()
        }
        "LocalQueue" => {
            let queue: LocalQueueSpec = spec(new)?;
            quota::check_weight(queue.fair_sharing.as_ref(), &mut faults);
            queue.unsupported()
        }
        "MultiKueueConfig" => spec::<MultiKueueConfigSpec>(new)?.unsupported(),
        "ProvisioningRequestConfig" => spec::<ProvisioningRequestConfigSpec>(new)?.unsupported(),
        // Its schema states every rule, so this is only for objects that meet no API server.
        "QueuePolicy" => {
            faults.0 = spec::<QueuePolicySpec>(new)?.faults();
            Vec::new()
        }
        "ResourceFlavor" => {
            flavor::check(&spec(new)?, &mut faults);
            Vec::new()
        }
        "Workload" => {
            workload::check(old, &spec(new)?, &mut faults);
            Vec::new()
        }
        _ => Vec::new(),
    };
    if faults.0.is_empty() { Ok(warnings) } else { Err(faults.0) }
}

pub(super) fn spec<T: Default + DeserializeOwned>(object: &Value) -> Result<T, Vec<FieldError>> {
    if object["spec"].is_null() {
        return Ok(T::default());
    }
    serde_path_to_error::deserialize(&object["spec"]).map_err(|error| {
        let path = error.path().to_string();
        vec![FieldError::new(path.trim_start_matches('.'), error.inner().to_string()).under("spec")]
    })
}

/// The first faults of one object. More would not fit on a screen.
#[derive(Default)]
struct Faults(Vec<FieldError>);

impl Faults {
    const MOST: usize = 20;
    const NAME_RULE: &str = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

    fn push(&mut self, error: FieldError) {
        if self.0.len() < Self::MOST {
            self.0.push(error);
        }
    }

    fn add(&mut self, field: impl Into<String>, problem: impl Into<String>) {
        self.push(FieldError::new(field, problem));
    }

    /// Label keys, taint keys and resource names all have this form.
    fn check_key(&mut self, field: &str, key: &str) {
        if !selector::is_label_key(key) {
            let rule = Self::NAME_RULE;
            self.add(
                field,
                format!("{} is not a valid name; use {rule}, optionally after a domain and '/'", excerpt(key)),
            );
        }
    }

    fn check_value(&mut self, field: &str, value: &str) {
        if !selector::is_label_value(value) {
            self.add(field, format!("{} is not a valid value; use {}", excerpt(value), Self::NAME_RULE));
        }
    }
}
