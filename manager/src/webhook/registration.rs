//! The two objects that tell the API server when to call the webhooks.
//!
//! They spell out every default, so a stored one that is as it should be compares equal.

use std::hash::{DefaultHasher, Hash, Hasher};

use base64::{Engine, prelude::BASE64_STANDARD};
use fleetq_crds::{
    fleet::{CHANGED_BY_ANNOTATION, CREATED_BY_ANNOTATION, QuotaLease},
    kueue,
};
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::core::ApiResource;
use serde_json::{Value, json};

use super::{endpoint::Endpoint, queue_objects, trimming::TRIMMING_PATH};
use crate::config::jobs::JobRules;
use crate::plan::{JOB_ANNOTATION, PLAN_ANNOTATION};

/// The name of both objects.
pub(super) const NAME: &str = "fleetq";
pub(super) const JOBS_PATH: &str = "/jobs";
pub(super) const QUEUE_OBJECTS_PATH: &str = "/queue-objects";
pub(super) const LEASES_PATH: &str = "/leases";
/// The certificate's pass follows it.
pub(super) const PLANS_PATH: &str = "/plans";
pub(super) const PROBE_PATH: &str = "/probe";
pub(super) const PROBE_HOOK: &str = "probe.fleetq.dev";
/// On a dry-run Workload: the version of the registration that is to intercept it.
pub(super) const PROBE_LABEL: &str = "fleetq.dev/webhook-probe";
pub(super) const TIMEOUT_SECONDS: u64 = 10;

const FIELD_MANAGER: &str = "fleetq-manager";

pub(super) struct Registration {
    pub(super) resource: ApiResource,
    pub(super) object: Value,
    /// Differs whenever the webhooks do.
    pub(super) version: String,
}

/// What the registrations depend on.
pub(super) struct Registrar {
    pub(super) endpoint: Endpoint,
    /// The manager's namespace, where no job is queued.
    pub(super) namespace: String,
    /// The manager's user name.
    pub(super) user: String,
    pub(super) jobs: JobRules,
}

pub(super) fn resources() -> [ApiResource; 2] {
    [ApiResource::erase::<MutatingWebhookConfiguration>(&()), ApiResource::erase::<ValidatingWebhookConfiguration>(&())]
}

impl Registrar {
    /// `trusted` is the PEM text of every certificate that the API server is to accept.
    pub(super) fn registrations(&self, trusted: &str, pass: &str) -> [Registration; 2] {
        let ca_bundle = BASE64_STANDARD.encode(trusted);
        let [mutating, validating] = resources();
        let mut hooks = self.job_hooks(&ca_bundle);
        hooks.extend([self.leases_hook(&ca_bundle), self.plans_hook(pass, &ca_bundle), self.trimming_hook(&ca_bundle)]);
        let mut edits = self.with_probe(mutating, hooks, &ca_bundle);
        for hook in edits.object["webhooks"].as_array_mut().into_iter().flatten() {
            hook["reinvocationPolicy"] = json!("Never");
        }
        [edits, self.with_probe(validating, vec![self.queue_objects_hook(&ca_bundle)], &ca_bundle)]
    }

    fn queue_objects_hook(&self, ca_bundle: &str) -> Value {
        let rules = [rule(kueue::GROUP, kueue::VERSION, queue_objects::RESOURCES, &["CREATE", "UPDATE"])];
        let mut hook = self.hook("queue-objects.fleetq.dev", QUEUE_OBJECTS_PATH, &rules, ca_bundle);
        // By the time of validation, any change beyond the metadata has raised the generation. But v1beta1 carries
        // newer fields in an annotation, and an edit of that alone raises nothing.
        let matters =
            "object.metadata.generation != oldObject.metadata.generation || request.requestKind.version == 'v1beta1'";
        hook["matchConditions"] = self.conditions(matters);
        hook
    }

    /// No user is exempt, and no write that could forge or drop a lease's authors passes while the manager is down.
    fn leases_hook(&self, ca_bundle: &str) -> Value {
        let mut hook = self.hook("leases.fleetq.dev", LEASES_PATH, &[lease_rule()], ca_bundle);
        let ours = [CREATED_BY_ANNOTATION, CHANGED_BY_ANNOTATION, JOB_ANNOTATION, PLAN_ANNOTATION];
        let changes = ours.map(|key| format!("{} != {}", annotation("object", key), annotation("oldObject", key)));
        let matters =
            format!("request.operation == 'CREATE' || object.?spec != oldObject.?spec || {}", changes.join(" || "));
        hook["matchConditions"] = json!([{"name": "matters", "expression": matters}]);
        hook
    }

    /// It runs after [`Self::leases_hook`], so only for a lease without faults.
    fn plans_hook(&self, pass: &str, ca_bundle: &str) -> Value {
        let mut hook = self.hook("plans.fleetq.dev", &format!("{PLANS_PATH}/{pass}"), &[lease_rule()], ca_bundle);
        let asks = format!("{}.hasValue()", annotation("object", JOB_ANNOTATION));
        hook["matchConditions"] = json!([{"name": "asks-for-a-plan", "expression": asks}]);
        // The API server would tell the user of a failed call with its path, and so with the pass.
        hook["failurePolicy"] = json!("Ignore");
        hook
    }

    /// It only saves work, so a Workload is made without it sooner than wait for it.
    fn trimming_hook(&self, ca_bundle: &str) -> Value {
        let rules = [rule(kueue::GROUP, kueue::VERSION, &["workloads"], &["CREATE"])];
        let mut hook = self.hook("new-workloads.fleetq.dev", TRIMMING_PATH, &rules, ca_bundle);
        hook["objectSelector"] = json!({"matchExpressions": [{"key": kueue::JOB_UID_LABEL, "operator": "Exists"}]});
        hook["matchConditions"] = json!([{"name": "the-managers", "expression": format!("!({})", self.is_others())}]);
        (hook["failurePolicy"], hook["timeoutSeconds"]) = (json!("Ignore"), json!(1));
        hook
    }

    /// CEL: the write is not the manager's.
    fn is_others(&self) -> String {
        // A JSON string is a CEL string too.
        let (user, manager) = (json!(self.user), json!(FIELD_MANAGER));
        format!("request.userInfo.username != {user} || request.options.?fieldManager.orValue('') != {manager}")
    }

    /// Leaves out the manager's own writes, and updates for which `matters` is false. That saves a round trip, and
    /// lets such writes through while the manager is down.
    pub(super) fn conditions(&self, matters: &str) -> Value {
        json!([{
            "name": "not-the-managers-and-matters",
            "expression": format!("({}) && (request.operation == 'CREATE' || {matters})", self.is_others()),
        }])
    }

    /// Adds a webhook that only a probe for this very version of the registration matches.
    fn with_probe(&self, resource: ApiResource, mut hooks: Vec<Value>, ca_bundle: &str) -> Registration {
        let mut hasher = DefaultHasher::new();
        json!(hooks).to_string().hash(&mut hasher);
        let version = format!("{:016x}", hasher.finish());

        let rules = [rule(kueue::GROUP, kueue::VERSION, &["workloads"], &["CREATE"])];
        let mut probe = self.hook(PROBE_HOOK, PROBE_PATH, &rules, ca_bundle);
        probe["objectSelector"] = json!({"matchLabels": {PROBE_LABEL: version}});
        let mut object = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": NAME}});
        hooks.push(probe);
        object["webhooks"] = Value::Array(hooks);
        Registration { resource, object, version }
    }

    pub(super) fn hook(&self, name: &str, path: &str, rules: &[Value], ca_bundle: &str) -> Value {
        json!({
            "name": name,
            "clientConfig": self.endpoint.client_config(path, ca_bundle),
            "rules": rules,
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Fail",
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "sideEffects": "None",
            "timeoutSeconds": TIMEOUT_SECONDS,
        })
    }
}

/// A plural without a slash covers no subresource, so status writes never call a webhook.
pub(super) fn rule(group: &str, version: &str, plurals: &[&str], operations: &[&str]) -> Value {
    json!({
        "apiGroups": [group],
        "apiVersions": [version],
        "resources": plurals,
        "operations": operations,
        "scope": "*",
    })
}

fn lease_rule() -> Value {
    let leases = ApiResource::erase::<QuotaLease>(&());
    rule(&leases.group, &leases.version, &[&leases.plural], &["CREATE", "UPDATE"])
}

/// CEL: an annotation's value, as an optional.
fn annotation(object: &str, key: &str) -> String {
    format!("{object}.metadata.?annotations[?'{key}']")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn registrar(user: &str) -> Registrar {
        let endpoint = Endpoint::Service { namespace: "fleet".to_owned(), name: "hooks".to_owned() };
        Registrar { endpoint, namespace: "fleet".to_owned(), user: user.to_owned(), jobs: JobRules::default() }
    }

    #[test]
    fn the_version_follows_the_certificates_and_the_user() {
        let version =
            |user, trusted| registrar(user).registrations(trusted, "pass").map(|registration| registration.version);
        assert_eq!(version("a", "one"), version("a", "one"));
        assert_ne!(version("a", "one")[0], version("a", "one")[1]);
        assert_ne!(version("a", "one")[0], version("a", "two")[0]);
        assert_ne!(version("a", "one")[1], version("b", "one")[1]);
    }

    #[test]
    fn a_user_name_stays_text_in_an_expression() {
        let conditions = registrar(r#"DOMAIN\o"neil"#).conditions("true");
        assert!(conditions[0]["expression"].as_str().unwrap().contains(r#"!= "DOMAIN\\o\"neil" ||"#));
    }
}
