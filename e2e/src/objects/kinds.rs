//! Where each kind is served, so that callers can name it by one word.

use anyhow::{Context, Result};
use kube::core::{ApiResource, GroupVersion};

pub(super) const KUEUE: &str = "kueue.x-k8s.io/v1beta2";

/// An API version, its namespaced kinds, and its cluster-scoped kinds.
const KINDS: &[(&str, &[&str], &[&str])] = &[
    (
        "v1",
        &[
            "ConfigMap",
            "Event",
            "LimitRange",
            "PersistentVolumeClaim",
            "Pod",
            "PodTemplate",
            "ResourceQuota",
            "Secret",
            "ServiceAccount",
        ],
        &["Namespace", "Node", "PersistentVolume"],
    ),
    (
        "admissionregistration.k8s.io/v1",
        &[],
        &[
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io/v1", &[], &["CustomResourceDefinition"]),
    ("apps/v1", &["Deployment", "StatefulSet"], &[]),
    ("autoscaling.x-k8s.io/v1", &["ProvisioningRequest"], &[]),
    ("batch/v1", &["CronJob", "Job"], &[]),
    ("coordination.k8s.io/v1", &["Lease"], &[]),
    ("flowcontrol.apiserver.k8s.io/v1", &[], &["FlowSchema", "PriorityLevelConfiguration"]),
    (
        "fleetq.dev/v1alpha1",
        &[],
        &["Assignment", "CapacitySlice", "Heartbeat", "QueuePolicy", "QuotaLease", "UsageReport", "WorkerPolicy"],
    ),
    (
        KUEUE,
        &["LocalQueue", "Workload"],
        &[
            "AdmissionCheck",
            "ClusterQueue",
            "Cohort",
            "MultiKueueCluster",
            "MultiKueueConfig",
            "ProvisioningRequestConfig",
            "ResourceFlavor",
            "Topology",
            "WorkloadPriorityClass",
        ],
    ),
    ("jobset.x-k8s.io/v1alpha2", &["JobSet"], &[]),
    ("kubeflow.org/v1", &["JAXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"], &[]),
    ("kubeflow.org/v2beta1", &["MPIJob"], &[]),
    ("lab.fleetq.dev/v1", &["Trial"], &[]),
    ("leaderworkerset.x-k8s.io/v1", &["LeaderWorkerSet"], &[]),
    ("ray.io/v1", &["RayJob", "RayService"], &[]),
    ("sparkoperator.k8s.io/v1beta2", &["SparkApplication"], &[]),
    ("trainer.kubeflow.org/v1alpha1", &["TrainJob"], &["ClusterTrainingRuntime"]),
    ("workload.codeflare.dev/v1beta2", &["AppWrapper"], &[]),
    ("node.k8s.io/v1", &[], &["RuntimeClass"]),
    ("rbac.authorization.k8s.io/v1", &["Role", "RoleBinding"], &["ClusterRole", "ClusterRoleBinding"]),
    ("scheduling.k8s.io/v1", &[], &["PriorityClass"]),
];

/// The kind's resource, and whether it is namespaced. An unlisted kind needs its API version, and counts as namespaced.
pub(crate) fn find(kind: &str, api_version: Option<&str>) -> Result<(ApiResource, bool)> {
    let listed = KINDS.iter().find(|(_, namespaced, global)| namespaced.contains(&kind) || global.contains(&kind));
    let api_version = api_version
        .or(listed.map(|(api_version, ..)| *api_version))
        .with_context(|| format!("the lab does not know the kind {kind}; add it to {}", file!()))?;
    let resource = ApiResource::from_gvk(&api_version.parse::<GroupVersion>()?.with_kind(kind));
    Ok((resource, listed.is_none_or(|(_, namespaced, _)| namespaced.contains(&kind))))
}
