//! The objects that decide a job's priority and fill in its requests, and the rules by which those are charged.

use std::collections::{BTreeMap, BTreeSet};

use fleetq_core::{PodSet, PriorityClass, some_of};
use fleetq_crds::kueue::PRIORITY_CLASS_LABEL;
use fleetq_crds::pod::{Charging, Defaults, PodNeeds};
use fleetq_crds::{FieldError, excerpt};
use k8s_openapi::api::core::v1::LimitRange;
use k8s_openapi::api::node::v1::RuntimeClass;

#[derive(Debug, Default)]
pub(crate) struct Classes {
    pub(crate) workload_priorities: BTreeMap<String, i32>,
    /// The value, and whether it is a global default.
    pub(crate) pod_priorities: BTreeMap<String, (i32, bool)>,
    /// Each PriorityClass with `preemptionPolicy: Never`.
    pub(crate) non_preempting: BTreeSet<String>,
    pub(crate) runtimes: BTreeMap<String, RuntimeClass>,
    /// By namespace and name.
    pub(crate) limit_ranges: BTreeMap<(String, String), LimitRange>,
    pub(crate) charging: Charging,
}

/// The same pod set, with what quota is charged for it.
pub fn charged(set: PodSet, charging: &Charging) -> Result<PodSet, FieldError> {
    if *charging == Charging::default() {
        return Ok(set);
    }
    let requests = set.requests.iter().map(|(resource, amount)| (resource.to_string(), *amount)).collect();
    let charge = charging.charge(&requests)?;
    let charged = charge.map(|each| each.into_iter().map(|(resource, amount)| (resource.into(), amount)).collect());
    Ok(PodSet { charged, ..set })
}

impl Classes {
    pub(super) fn charge(&self, set: PodSet) -> Result<PodSet, FieldError> {
        charged(set, &self.charging)
    }

    pub(super) fn defaults(&self, namespace: &str, pod: &PodNeeds) -> Defaults {
        let ranges = self.limit_ranges.range((namespace.to_owned(), String::new())..);
        let own = ranges.take_while(|((within, _), _)| within == namespace).map(|(_, range)| range);
        Defaults::new(own, pod.runtime_class_name.as_ref().and_then(|name| self.runtimes.get(name)))
    }

    /// The label wins over the pods' class, and that over the lowest global default.
    pub(crate) fn priority_class(&self, label: Option<&str>, of_pods: Option<&str>) -> Option<PriorityClass> {
        let defaults = self.pod_priorities.iter().filter(|(_, (_, is_default))| *is_default);
        let default = defaults.min_by_key(|(_, (value, _))| *value).map(|(name, _)| name.as_str());
        match label.filter(|name| !name.is_empty()) {
            Some(name) => Some(PriorityClass::Workload(name.into())),
            None => of_pods.or(default).map(|name| PriorityClass::Pod(name.into())),
        }
    }

    /// The class that gives the priority counts, and so does each that a pod template names, since a
    /// WorkloadPriorityClass has no `preemptionPolicy` with which to overrule them.
    pub(crate) fn may_preempt<'a>(
        &self,
        class: Option<&'a PriorityClass>,
        of_pods: impl IntoIterator<Item = &'a str>,
    ) -> bool {
        let giver = if let Some(PriorityClass::Pod(name)) = class { Some(&**name) } else { None };
        !of_pods.into_iter().chain(giver).any(|name| self.non_preempting.contains(name))
    }

    pub(crate) fn priority_values(&self) -> Vec<i32> {
        self.workload_priorities
            .values()
            .copied()
            .chain(self.pod_priorities.values().map(|(value, _)| *value))
            .collect()
    }

    pub(crate) fn priority(&self, class: Option<&PriorityClass>) -> Result<i32, String> {
        match class {
            None => Ok(0),
            Some(PriorityClass::Workload(name)) => self.workload_priorities.get(&**name).copied().ok_or_else(|| {
                let (name, valid) = (excerpt(name), some_of(self.workload_priorities.keys()));
                format!("WorkloadPriorityClass {name} does not exist; create it, or set the label {PRIORITY_CLASS_LABEL} to one of: {valid}")
            }),
            Some(PriorityClass::Pod(name)) => self.pod_priorities.get(&**name).map(|(value, _)| *value).ok_or_else(|| {
                let (name, valid) = (excerpt(name), some_of(self.pod_priorities.keys()));
                format!("PriorityClass {name} of the pod template does not exist; create it, or submit the job with one of: {valid}")
            }),
        }
    }
}
