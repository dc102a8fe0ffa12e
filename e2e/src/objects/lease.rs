//! A builder of QuotaLeases.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{GPU, POOL, Tenant};

/// A QuotaLease. It starts as one that is active at once and for an hour, with no limit and no weights.
#[derive(Clone, Debug)]
pub struct Lease {
    /// Goes before every name.
    prefix: String,
    object: Value,
}

impl Lease {
    pub fn new(name: &str, queue: &str, cohort: &str) -> Self {
        Self::prefixed(String::new(), name, queue, cohort)
    }

    /// Its name, and those of the queues, the cohort and the flavor, get the tenant's prefix.
    pub fn of(tenant: &Tenant<'_>, name: &str, queue: &str, cohort: &str) -> Self {
        Self::prefixed(tenant.name(""), name, queue, cohort)
    }

    fn prefixed(prefix: String, name: &str, queue: &str, cohort: &str) -> Self {
        let [name, queue, cohort] = [name, queue, cohort].map(|short| format!("{prefix}{short}"));
        let spec = json!({"clusterQueue": queue, "cohort": cohort, "reason": "launch run"});
        let object = json!({
            "apiVersion": "fleetq.dev/v1alpha1", "kind": "QuotaLease", "metadata": {"name": name}, "spec": spec,
        });
        Self { prefix, object }.ends_in(3600)
    }

    pub fn begins_in(self, seconds: i32) -> Self {
        self.spec(json!({"notBefore": Self::time_in(seconds)}))
    }

    pub fn ends_in(self, seconds: i32) -> Self {
        self.spec(json!({"notAfter": Self::time_in(seconds)}))
    }

    /// The most GPUs that it may take.
    pub fn limit(self, gpus: u32) -> Self {
        let flavor = format!("{}{POOL}", self.prefix);
        self.spec(json!({"limits": [{"flavor": flavor, "resource": GPU, "quantity": gpus.to_string()}]}))
    }

    /// 0 exempts the queue.
    pub fn weight(mut self, queue: &str, weight: u32) -> Self {
        let mut donors = self.object["spec"]["donors"].as_array().cloned().unwrap_or_default();
        donors.push(json!({"clusterQueue": format!("{}{queue}", self.prefix), "weight": weight.to_string()}));
        self.object["spec"]["donors"] = donors.into();
        self
    }

    /// Merges a patch into its spec.
    #[expect(clippy::needless_pass_by_value, reason = "callers write the patch in place")]
    pub fn spec(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.object["spec"], &patch);
        self
    }

    /// That long from now, in whole seconds, as its spec takes a time.
    pub fn time_in(seconds: i32) -> String {
        format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(seconds.into()))
    }
}

impl From<Lease> for Value {
    fn from(lease: Lease) -> Self {
        lease.object
    }
}
