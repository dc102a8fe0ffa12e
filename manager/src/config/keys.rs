//! Every key of Kueue's `Configuration`, so that a real key is told from a misspelt one.

use fleetq_crds::FieldError;
use serde_json::Value;

use super::scheduling::{FINAL_SHARE, INITIAL_SHARE};
use super::shape::{
    Review,
    Shape::{self, Duration, Flag, Integer, Keys, List, Map, Number, OneOf, Quantity, Retired, Text},
    describe,
};
use super::v1beta1;

pub(super) fn check(config: &Value) -> Result<(), Vec<FieldError>> {
    let mut review = Review { is_v1beta1: v1beta1::is_version_of(config), errors: Vec::new() };
    let version = Some(("apiVersion", "config.kueue.x-k8s.io/v1beta2")).filter(|_| !review.is_v1beta1);
    for (key, expected) in version.into_iter().chain([("kind", "Configuration")]) {
        if config[key] != expected {
            review.errors.push(FieldError::new(key, format!("is {}: write {expected}", describe(&config[key]))));
        }
    }
    // The keys of another kind or version would only bury the real fault.
    if review.errors.is_empty() {
        CONFIGURATION.check(config, "", &mut review);
    }
    if review.errors.is_empty() { Ok(()) } else { Err(review.errors) }
}

const CONFIGURATION: Shape = Keys(&[
    ("apiVersion", Text),
    ("kind", Text),
    ("namespace", Text),
    ("admissionFairSharing", ADMISSION_FAIR_SHARING),
    ("clientConnection", Keys(&[("qps", Number), ("burst", Integer)])),
    ("controller", Keys(&[("groupKindConcurrency", Map(&Integer)), ("cacheSyncTimeout", Integer)])),
    ("fairSharing", FAIR_SHARING),
    ("featureGates", Map(&Flag)),
    (
        "health",
        Keys(&[("healthProbeBindAddress", Text), ("readinessEndpointName", Text), ("livenessEndpointName", Text)]),
    ),
    ("integrations", INTEGRATIONS),
    ("internalCertManagement", Keys(&[("enable", Flag), ("webhookServiceName", Text), ("webhookSecretName", Text)])),
    ("leaderElection", LEADER_ELECTION),
    ("manageJobsWithoutQueueName", Flag),
    ("managedJobsNamespaceSelector", LABEL_SELECTOR),
    ("metrics", METRICS),
    ("multiKueue", MULTIKUEUE),
    ("objectRetentionPolicies", RETENTION),
    ("pprofBindAddress", Text),
    ("queueVisibility", Retired(&QUEUE_VISIBILITY)),
    ("resources", RESOURCES),
    ("tls", Keys(&[("minVersion", Text), ("cipherSuites", TEXTS), ("curvePreferences", List(&Integer))])),
    ("visibilityServer", Keys(&[("bindAddress", Text), ("bindPort", Integer)])),
    ("waitForPodsReady", WAIT_FOR_PODS_READY),
    ("webhook", Keys(&[("host", Text), ("port", Integer), ("certDir", Text)])),
]);

const TEXTS: Shape = List(&Text);

const LABEL_SELECTOR: Shape = Keys(&[
    ("matchLabels", Map(&Text)),
    (
        "matchExpressions",
        List(&Keys(&[
            ("key", Text),
            ("operator", OneOf(&["In", "NotIn", "Exists", "DoesNotExist"])),
            ("values", TEXTS),
        ])),
    ),
]);

const ADMISSION_FAIR_SHARING: Shape =
    Keys(&[("usageHalfLifeTime", Duration), ("usageSamplingInterval", Duration), ("resourceWeights", Map(&Number))]);

const FAIR_SHARING: Shape =
    Keys(&[("enable", Retired(&Flag)), ("preemptionStrategies", List(&OneOf(&[FINAL_SHARE, INITIAL_SHARE])))]);

const INTEGRATIONS: Shape = Keys(&[
    ("frameworks", List(&FRAMEWORK)),
    ("externalFrameworks", TEXTS),
    ("labelKeysToCopy", TEXTS),
    ("podOptions", Retired(&POD_OPTIONS)),
]);

const POD_OPTIONS: Shape = Keys(&[("namespaceSelector", LABEL_SELECTOR), ("podSelector", LABEL_SELECTOR)]);

const QUEUE_VISIBILITY: Shape =
    Keys(&[("clusterQueues", Keys(&[("maxCount", Integer)])), ("updateIntervalSeconds", Integer)]);

const FRAMEWORK: Shape = OneOf(&[
    "batch/job",
    "deployment",
    "jobset.x-k8s.io/jobset",
    "kubeflow.org/jaxjob",
    "kubeflow.org/mpijob",
    "kubeflow.org/paddlejob",
    "kubeflow.org/pytorchjob",
    "kubeflow.org/tfjob",
    "kubeflow.org/xgboostjob",
    "leaderworkerset.x-k8s.io/leaderworkerset",
    "pod",
    "ray.io/raycluster",
    "ray.io/rayjob",
    "ray.io/rayservice",
    "sparkoperator.k8s.io/sparkapplication",
    "statefulset",
    "trainer.kubeflow.org/trainjob",
    "workload.codeflare.dev/appwrapper",
]);

const LEADER_ELECTION: Shape = Keys(&[
    ("leaderElect", Flag),
    ("leaseDuration", Duration),
    ("renewDeadline", Duration),
    ("retryPeriod", Duration),
    ("resourceLock", Text),
    ("resourceName", Text),
    ("resourceNamespace", Text),
]);

const METRICS: Shape = Keys(&[
    ("bindAddress", Text),
    ("enableClusterQueueResources", Flag),
    ("customLabels", List(&CUSTOM_LABEL)),
    ("localQueueMetrics", Keys(&[("enable", Flag), ("localQueueSelector", LABEL_SELECTOR)])),
]);

const CUSTOM_LABEL: Shape = Keys(&[
    ("name", Text),
    ("sourceLabelKey", Text),
    ("sourceAnnotationKey", Text),
    ("sourceKind", OneOf(&["ClusterQueue", "Cohort", "LocalQueue", "Workload"])),
    ("trackedValues", TEXTS),
]);

const MULTIKUEUE: Shape = Keys(&[
    ("workerLostTimeout", Duration),
    ("origin", Text),
    ("gcInterval", Duration),
    ("dispatcherName", Text),
    ("incrementalDispatcherConfig", Keys(&[("stepSize", Integer)])),
    ("externalFrameworks", List(&Keys(&[("name", Text)]))),
    ("clusterProfile", Keys(&[("accessProviders", PROVIDERS), ("credentialsProviders", PROVIDERS)])),
]);

const PROVIDERS: Shape = List(&Keys(&[("name", Text), ("execConfig", EXEC_CONFIG)]));

const EXEC_CONFIG: Shape = Keys(&[
    ("apiVersion", Text),
    ("command", Text),
    ("args", TEXTS),
    ("env", List(&Keys(&[("name", Text), ("value", Text)]))),
    ("installHint", Text),
    ("interactiveMode", OneOf(&["Never", "IfAvailable", "Always"])),
    ("provideClusterInfo", Flag),
]);

const RETENTION: Shape =
    Keys(&[("workloads", Keys(&[("afterFinished", Duration), ("afterDeactivatedByKueue", Duration)]))]);

const RESOURCES: Shape = Keys(&[
    ("quotaCheckStrategy", OneOf(&["BlockUndeclared", "IgnoreUndeclared"])),
    ("excludeResourcePrefixes", TEXTS),
    ("transformations", List(&TRANSFORMATION)),
    ("deviceClassMappings", List(&DEVICE_CLASS_MAPPING)),
]);

const TRANSFORMATION: Shape = Keys(&[
    ("input", Text),
    ("strategy", OneOf(&["Retain", "Replace"])),
    ("multiplyBy", Text),
    ("outputs", Map(&Quantity)),
]);

const DEVICE_CLASS_MAPPING: Shape = Keys(&[
    ("name", Text),
    ("deviceClassNames", TEXTS),
    ("sources", List(&Keys(&[("counter", DEVICE_SOURCE), ("capacity", DEVICE_SOURCE)]))),
]);

const DEVICE_SOURCE: Shape =
    Keys(&[("name", Text), ("driver", Text), ("deviceSelector", Keys(&[("cel", Keys(&[("expression", Text)]))]))]);

const WAIT_FOR_PODS_READY: Shape = Keys(&[
    ("enable", Retired(&Flag)),
    ("timeout", Duration),
    ("recoveryTimeout", Duration),
    ("blockAdmission", Flag),
    ("requeuingStrategy", REQUEUING_STRATEGY),
]);

const REQUEUING_STRATEGY: Shape = Keys(&[
    ("timestamp", OneOf(&["Creation", "Eviction"])),
    ("backoffLimitCount", Integer),
    ("backoffBaseSeconds", Integer),
    ("backoffMaxSeconds", Integer),
]);
