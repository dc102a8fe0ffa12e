//! The fields that fleetq stores and does not act on. Each one that differs from its default gets a sentence.

use super::{
    AdmissionMode, ClusterQueueSpec, FairSharing, LocalQueueSpec, MultiKueueConfigQuotaManagementMode,
    MultiKueueConfigSpec, ProvisioningRequestConfigSpec,
};

const NO_PAST_USE: &str = "fleetq orders a queue by priority and age, not by past use";

/// Each entry is whether the field is set, its path, and what fleetq does.
fn sentences(fields: &[(bool, &str, &str)]) -> Vec<String> {
    let set = fields.iter().filter(|(is_set, ..)| *is_set);
    set.map(|(_, field, instead)| format!("{field} has no effect: {instead}")).collect()
}

fn is_weighted(fair_sharing: Option<&FairSharing>) -> bool {
    // Reading it as cpu gives thousandths, which tell 1 from 0.5.
    fair_sharing
        .and_then(|sharing| sharing.weight.as_ref())
        .is_some_and(|weight| weight.amount("cpu").ok() != Some(1000))
}

impl ClusterQueueSpec {
    /// A sentence for each field that is set but that fleetq does not act on.
    pub fn unsupported(&self) -> Vec<String> {
        let scope = self.admission_scope.clone().unwrap_or_default();
        sentences(&[
            (scope.admission_mode != AdmissionMode::NoAdmissionFairSharing, "spec.admissionScope", NO_PAST_USE),
            (
                self.concurrent_admission_policy.is_some(),
                "spec.concurrentAdmissionPolicy",
                "fleetq admits a workload to one flavor and leaves it there",
            ),
        ])
    }
}

impl LocalQueueSpec {
    /// A sentence for each field that is set but that fleetq does not act on.
    pub fn unsupported(&self) -> Vec<String> {
        sentences(&[(is_weighted(self.fair_sharing.as_ref()), "spec.fairSharing.weight", NO_PAST_USE)])
    }
}

impl MultiKueueConfigSpec {
    /// A sentence for each field that is set but that fleetq does not act on.
    pub fn unsupported(&self) -> Vec<String> {
        let automated = self.quota_management == Some(MultiKueueConfigQuotaManagementMode::Automated);
        sentences(&[(automated, "spec.quotaManagement", "fleetq uses the quota that is written in each ClusterQueue")])
    }
}

impl ProvisioningRequestConfigSpec {
    /// A sentence for each field that is set but that fleetq does not act on.
    pub fn unsupported(&self) -> Vec<String> {
        let merges = self.pod_set_merge_policy.is_some();
        sentences(&[(merges, "spec.podSetMergePolicy", "fleetq asks for each pod set by itself")])
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::{Value, json};

    use super::*;

    fn fields<T: DeserializeOwned>(unsupported: fn(&T) -> Vec<String>, spec: Value) -> Vec<String> {
        let sentences = unsupported(&serde_json::from_value(spec).unwrap());
        sentences.iter().map(|sentence| sentence.split(' ').next().unwrap().to_owned()).collect()
    }

    #[test]
    fn the_defaults_that_the_api_server_fills_in_are_supported() {
        let spec = json!({
            "flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "TryNextFlavor"},
            "preemption": {"borrowWithinCohort": {"policy": "Never"}, "withinClusterQueue": "Never"},
            "fairSharing": {"weight": "1000m"},
            "admissionScope": {"admissionMode": "NoAdmissionFairSharing"},
        });
        assert!(fields(ClusterQueueSpec::unsupported, spec).is_empty());
    }

    #[test]
    fn only_the_cluster_queue_features_that_are_not_acted_on_are_named() {
        let spec = json!({
            "flavorFungibility": {"whenCanBorrow": "TryNextFlavor"},
            "preemption": {
                "borrowWithinCohort": {"policy": "LowerPriority"},
                "reclaimWithinCohort": "Any",
                "withinClusterQueue": "LowerPriority",
            },
            "fairSharing": {"weight": "0.5"},
            "admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"},
            "concurrentAdmissionPolicy": {"migration": {"mode": "TryPreferredFlavors"}},
        });
        assert_eq!(
            fields(ClusterQueueSpec::unsupported, spec),
            ["spec.admissionScope", "spec.concurrentAdmissionPolicy",]
        );
    }

    #[test]
    fn weights_and_automated_quota_are_named() {
        let weighted = json!({"fairSharing": {"weight": 2}});

        assert_eq!(fields(LocalQueueSpec::unsupported, weighted), ["spec.fairSharing.weight"]);
        let automated = json!({"clusters": ["east"], "quotaManagement": "Automated"});
        assert_eq!(fields(MultiKueueConfigSpec::unsupported, automated), ["spec.quotaManagement"]);
    }
}
