//! The keys of Kueue's `Configuration` that fleetq accepts and does not act on.

use serde_json::Value;

use super::{at, scheduling::NO_WAIT_GATE};

/// A key, a test for the values that ask for what fleetq does anyway, and what fleetq does.
type Ignored = (&'static str, fn(&Value) -> bool, &'static str);

const OWN_CERTIFICATE: &str = "fleetq makes and renews its own webhook certificate";
const OWN_PLACEMENT: &str = "fleetq picks one worker itself, from the workers' free nodes";

const IGNORED: &[Ignored] = &[
    ("admissionFairSharing", never, "fleetq orders a queue by priority and age, not by past use"),
    ("clientConnection", is_empty, "fleetq limits requests in flight, not their rate"),
    ("controller", is_empty, "fleetq has no pools of reconcilers to size"),
    ("featureGates", has_only_our_gate, "fleetq knows only the gate DisableWaitForPodsReady"),
    ("health.livenessEndpointName", |name| is_endpoint(name, "healthz"), "liveness is at /healthz"),
    ("health.readinessEndpointName", |name| is_endpoint(name, "readyz"), "readiness is at /readyz"),
    ("integrations.podOptions", is_empty, "managedJobsNamespaceSelector has taken its place"),
    ("internalCertManagement.enable", |enable| enable == true, OWN_CERTIFICATE),
    ("metrics.customLabels", is_empty, "fleetq's metrics have fixed labels"),
    ("metrics.enableClusterQueueResources", |enable| enable == true, "fleetq always serves those series"),
    ("metrics.localQueueMetrics", is_empty, "of a LocalQueue, fleetq always serves only its pending workloads"),
    ("multiKueue.dispatcherName", is_empty, OWN_PLACEMENT),
    ("multiKueue.gcInterval", never, "fleetq cleans up on workers as soon as it sees the need"),
    ("multiKueue.incrementalDispatcherConfig", is_empty, OWN_PLACEMENT),
    ("pprofBindAddress", |address| address == "" || address == "0", "fleetq has no Go profiler"),
    ("queueVisibility", is_empty, "fleetq lists no pending workloads in a ClusterQueue's status"),
    ("resources.deviceClassMappings", is_empty, "fleetq does not charge quota for resource claims"),
    (
        "resources.quotaCheckStrategy",
        |strategy| strategy == "BlockUndeclared",
        "every resource needs quota, unless resources.excludeResourcePrefixes names it",
    ),
    ("tls", is_empty, "the webhook uses the default versions and ciphers of rustls"),
    ("visibilityServer", is_empty, "the visibility API is served on the webhook port"),
    ("webhook.certDir", is_empty, OWN_CERTIFICATE),
];

/// One sentence for each key that asks for something that fleetq does not do.
pub(super) fn warnings(config: &Value) -> Vec<String> {
    let is_ignored = |(key, is_harmless, _): &&Ignored| !at(config, key).is_null() && !is_harmless(at(config, key));
    IGNORED.iter().filter(is_ignored).map(|(key, _, instead)| format!("{key} has no effect: {instead}")).collect()
}

fn never(_: &Value) -> bool {
    false
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn has_only_our_gate(gates: &Value) -> bool {
    const ALWAYS_ON: [&str; 3] = ["MultiKueue", "MultiKueueClusterProfile", "ObjectRetentionPolicies"];
    let mut gates = gates.as_object().into_iter().flatten();
    gates.all(|(name, value)| name == NO_WAIT_GATE || value.is_null() || value == true && ALWAYS_ON.contains(&&**name))
}

fn is_endpoint(name: &Value, ours: &str) -> bool {
    name.as_str().is_some_and(|name| name.is_empty() || name.trim_start_matches('/') == ours)
}
