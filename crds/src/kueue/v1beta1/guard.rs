//! Until a CRD has a conversion webhook, the API server converts by changing `apiVersion`, and prunes the rest. The CRDs
//! cannot name the webhook, whose address only a running manager knows. So a policy refuses v1beta1 writes until then.

use serde_json::{Value, json};

use super::{VERSION, differs};
use crate::kueue::{self, GROUP};

/// Marks the CRDs that the policy looks at.
pub(crate) const GUARDED_LABEL: &str = "fleetq.dev/converted";
const NAME: &str = "fleetq-v1beta1";

/// The policy and its binding.
pub(crate) fn guard() -> [Value; 2] {
    let names = kueue::definitions().into_iter().map(|crd| crd.spec.names).filter(|names| differs(&names.kind));
    let resources: Vec<String> = names.flat_map(|it| [it.plural.clone(), format!("{}/status", it.plural)]).collect();
    let rule = json!({
        "apiGroups": [GROUP],
        "apiVersions": [VERSION],
        "operations": ["CREATE", "UPDATE"],
        "resources": resources,
    });
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": NAME}, "spec": spec});
    let policy = json!({
        "paramKind": {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"},
        "matchConstraints": {"matchPolicy": "Exact", "resourceRules": [rule]},
        "validations": [{
            "expression": "params.spec.names.plural != request.resource.resource || params.spec.conversion.strategy == 'Webhook'",
            "message": format!(
                "nothing converts {VERSION} yet: start fleetq-manager, or write {GROUP}/{}",
                kueue::VERSION
            ),
        }],
    });
    let binding = json!({
        "policyName": NAME,
        "paramRef": {"selector": {"matchLabels": {GUARDED_LABEL: "true"}}, "parameterNotFoundAction": "Allow"},
        "validationActions": ["Deny"],
    });
    [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)]
}
