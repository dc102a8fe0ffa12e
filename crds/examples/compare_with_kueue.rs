//! Compares fleetq's CRDs with Kueue's, field by field, and fails on any difference that is not deliberate.
//!
//! Usage: `cargo run -p fleetq-crds --example compare_with_kueue -- FOLDER`, where the folder holds Kueue's CRDs, one
//! in each YAML file (`config/components/crd/bases` in its source).
//!
//! Everything under a CRD's `spec` must be equal, except for these deliberate differences:
//!
//! - `conversion` is left to the running manager.
//! - Descriptions, deprecation warnings and the text of CEL rules are our own. Rules must stand on the same fields.
//! - A Workload's pod templates are open objects.
//! - Its admission and each of its conditions have one owner as a whole, which makes writes cheaper.
//! - A MultiKueueConfig may list more clusters.
//! - Quantities do not repeat in `anyOf` what `x-kubernetes-int-or-string` already says.
//! - v1beta1 is validated as v1beta2 is. Where Kueue's versions differ in the limits of a field that both have, ours has
//!   those of v1beta2. [`CARRIED_OVER`] lists the limits that this puts on fields which only v1beta1 has.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    error::Error,
    fs,
    path::Path,
    process::ExitCode,
};

use fleetq_crds::{
    definitions,
    kueue::{self, v1beta1},
};
use serde_json::{Value, json};

/// What the CRDs say, by path and keyword.
type Facts = BTreeMap<(String, String), Value>;

const POD_TEMPLATE: &str = "Workload.spec.podSets[].template";
const OWNED_WHOLE: [&str; 2] = ["Workload.status.admission", "Workload.status.conditions[]"];

/// The keywords that limit a field, or say how it is merged.
const LIMITS: &[&str] = &[
    "CEL rule",
    "maxItems",
    "maxLength",
    "minItems",
    "minLength",
    "required",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-list-type",
];

/// Paths of v1beta1, each with the keywords that follow the field's counterpart in v1beta2.
const CARRIED_OVER: &[(&str, &[&str])] = &[
    ("ClusterQueue.spec.admissionChecks", &["CEL rule", "maxItems"]),
    ("ClusterQueue.spec.admissionChecks[]", &["minLength"]),
    ("MultiKueueCluster.spec", &["CEL rule", "required"]),
    ("MultiKueueCluster.spec.kubeConfig", &["required"]),
    ("MultiKueueCluster.spec.kubeConfig.location", &["maxLength"]),
    ("Workload.status.admission.podSetAssignments[].topologyAssignment.domains[].values[]", &["maxLength"]),
];

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [folder] = arguments.as_slice() else {
        eprintln!("usage: compare_with_kueue FOLDER_WITH_KUEUE_CRDS");
        return ExitCode::from(2);
    };
    let theirs = match read_folder(Path::new(folder)) {
        Ok(crds) => crds,
        Err(error) => {
            eprintln!("cannot read Kueue's CRDs from {}: {error}", folder.display());
            return ExitCode::from(2);
        }
    };
    let ours = definitions::manager().into_iter().filter(|crd| crd.spec.group == kueue::GROUP);
    let ours: Vec<Value> = ours.map(|crd| json!(crd)).collect();

    let (current, mut outcome) = (facts(&theirs, kueue::VERSION), ExitCode::SUCCESS);
    for version in [kueue::VERSION, v1beta1::VERSION] {
        let (ours, theirs) = (facts(&ours, version), facts(&theirs, version));
        let all: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        let different = all.iter().filter(|fact| ours.get(**fact) != theirs.get(**fact));
        let (deliberate, different): (Vec<_>, Vec<_>) = different.copied().partition(|fact| {
            is_lifted(fact, &ours, &theirs) || version == v1beta1::VERSION && follows(fact, &ours, &theirs, &current)
        });
        for fact @ (path, keyword) in &different {
            let show = |facts: &Facts| facts.get(*fact).map_or("nothing".to_owned(), Value::to_string);
            println!("{version} {path} {keyword}: fleetq has {}, Kueue has {}", show(&ours), show(&theirs));
            outcome = ExitCode::FAILURE;
        }
        let (all, deliberate, different) = (all.len(), deliberate.len(), different.len());
        println!("{version}: {all} facts compared, {deliberate} differ on purpose, {different} otherwise");
    }
    outcome
}

fn is_lifted(fact: &(String, String), ours: &Facts, theirs: &Facts) -> bool {
    let limit = |facts: &Facts| facts.get(fact).and_then(Value::as_u64);
    (fact.0.as_str(), fact.1.as_str()) == ("MultiKueueConfig.spec.clusters", "maxItems") && limit(ours) > limit(theirs)
}

/// Whether a fact of our v1beta1 is a limit that follows Kueue's v1beta2, which is `current`.
fn follows(fact: &(String, String), ours: &Facts, theirs: &Facts, current: &Facts) -> bool {
    let (path, keyword) = (fact.0.as_str(), fact.1.as_str());
    let is_limit = LIMITS.contains(&keyword) || keyword == "enum" && !theirs.contains_key(fact);
    let is_in_both = current.contains_key(&(path.to_owned(), "type".to_owned()));
    is_limit && is_in_both && ours.get(fact) == current.get(fact)
        || CARRIED_OVER.iter().any(|(listed, keywords)| *listed == path && keywords.contains(&keyword))
}

fn facts(crds: &[Value], version: &str) -> Facts {
    let mut facts = Facts::new();
    for crd in crds {
        add_crd(crd, version, &mut facts);
    }
    facts
}

fn read_folder(folder: &Path) -> Result<Vec<Value>, Box<dyn Error>> {
    let mut crds = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            let crd = serde_saphyr::from_str(&fs::read_to_string(&path)?);
            crds.push(crd.map_err(|error| format!("{}: {error}", path.display()))?);
        }
    }
    if crds.is_empty() { Err("it has no YAML file".into()) } else { Ok(crds) }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn add_crd(crd: &Value, version: &str, facts: &mut Facts) {
    let spec = &crd["spec"];
    let kind = spec["names"]["kind"].as_str().unwrap_or("(no kind)");
    for (key, value) in entries(spec).filter(|(key, _)| !["versions", "conversion"].contains(&key.as_str())) {
        facts.insert((kind.to_owned(), key.clone()), value.clone());
    }
    for (key, value) in items(&spec["versions"]).filter(|entry| entry["name"] == version).flat_map(entries) {
        match key.as_str() {
            "deprecated" | "deprecationWarning" => {}
            "schema" => add_schema(kind, &value["openAPIV3Schema"], facts),
            "additionalPrinterColumns" => {
                for (index, column) in items(value).enumerate() {
                    for (key, value) in entries(column).filter(|(key, _)| *key != "description") {
                        facts.insert((format!("{kind} column {index}"), key.clone()), value.clone());
                    }
                }
            }
            "subresources" => {
                facts
                    .extend(entries(value).map(|(name, value)| ((kind.to_owned(), format!("/{name}")), value.clone())));
            }
            _ => drop(facts.insert((kind.to_owned(), key.clone()), value.clone())),
        }
    }
}

fn add_schema(path: &str, schema: &Value, facts: &mut Facts) {
    if path == POD_TEMPLATE {
        facts.insert((path.to_owned(), "type".to_owned()), schema["type"].clone());
        return;
    }
    for (key, value) in entries(schema) {
        let mut add = |name: &str, value: Value| drop(facts.insert((path.to_owned(), name.to_owned()), value));
        match key.as_str() {
            "description" => {}
            "x-kubernetes-map-type" if OWNED_WHOLE.contains(&path) => {}
            "anyOf" if schema["x-kubernetes-int-or-string"] == true => {}
            "required" => add(key, json!(items(value).filter_map(Value::as_str).collect::<BTreeSet<_>>())),
            // Bounds are floats in the CRD's Rust type, so ours are written as 1.0.
            "minimum" | "maximum" => add(key, json!(value.as_f64())),
            "x-kubernetes-validations" => {
                for rule in items(value).filter_map(|rule| rule["rule"].as_str()) {
                    add(if rule.contains("oldSelf") { "CEL rule on updates" } else { "CEL rule" }, json!(true));
                }
            }
            "properties" => {
                entries(value).for_each(|(name, field)| add_schema(&format!("{path}.{name}"), field, facts));
            }
            "items" => add_schema(&format!("{path}[]"), value, facts),
            "additionalProperties" if value.is_object() => add_schema(&format!("{path}.*"), value, facts),
            _ => add(key, value.clone()),
        }
    }
}
