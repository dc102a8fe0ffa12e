//! What fleetq adds to a pod template when its job starts, and takes back when it stops.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::api::core::v1::Toleration;
use serde_json::{Value, json};

use super::CONTAINER_LISTS;
use crate::{
    FieldError, excerpt,
    kueue::ADMISSION_GATE,
    raw::{items, object_at},
};

/// The labels that the API server puts in a Job's template, and insists on from then on.
pub(crate) const GENERATED_LABELS: [&str; 4] =
    ["job-name", "controller-uid", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

/// Keys with this prefix describe the admission, so a value copied from an earlier job gives way.
const ADMISSION_PREFIX: &str = "kueue.x-k8s.io/";

/// What an admission adds to a pod template.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Additions {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
}

impl Additions {
    /// Adds what is missing. If the template sets one of the keys to another value, it is left untouched.
    pub fn apply(&self, template: &mut Value) -> Result<(), FieldError> {
        let maps = [
            (["metadata", "labels"], &self.labels),
            (["metadata", "annotations"], &self.annotations),
            (["spec", "nodeSelector"], &self.node_selector),
        ];
        for ([part, field], additions) in maps {
            for (key, wanted) in additions.iter().filter(|(key, _)| !key.starts_with(ADMISSION_PREFIX)) {
                if let Some(own) = template[part][field][key].as_str().filter(|own| own != wanted) {
                    let (own, wanted) = (excerpt(own), excerpt(wanted));
                    let problem = format!("is {own}, but the job was admitted with {wanted}; remove it or change it");
                    return Err(FieldError::new(format!("{part}.{field}[{key}]"), problem));
                }
            }
        }
        for (path, additions) in maps {
            for (key, value) in additions {
                object_at(template, &path).insert(key.clone(), json!(value));
            }
        }
        for toleration in self.tolerations.iter().map(|toleration| json!(toleration)) {
            let own = items(&template["spec"]["tolerations"]);
            if !own.iter().any(|own| is_same_toleration(own, &toleration)) {
                let all = own.iter().cloned().chain([toleration]).collect();
                object_at(template, &["spec"]).insert("tolerations".to_owned(), all);
            }
        }
        Ok(())
    }
}

fn is_same_toleration(one: &Value, other: &Value) -> bool {
    let text = |toleration: &'_ Value, field| toleration[field].as_str().unwrap_or_default().to_owned();
    let operator = |toleration| Some(text(toleration, "operator")).filter(|name| !name.is_empty() && name != "Equal");
    ["key", "value", "effect"].iter().all(|field| text(one, field) == text(other, field))
        && operator(one) == operator(other)
        && one["tolerationSeconds"] == other["tolerationSeconds"]
}

/// Undoes [`Additions::apply`], given the template as the Workload recorded it.
pub fn restore(template: &mut Value, original: &Value) {
    let mut labels = original["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    for key in GENERATED_LABELS {
        if let Some(value) = template["metadata"]["labels"].get(key) {
            labels.insert(key.to_owned(), value.clone());
        }
    }
    let fields = [
        ("metadata", "labels", Value::Object(labels)),
        ("metadata", "annotations", original["metadata"]["annotations"].clone()),
        ("spec", "nodeSelector", original["spec"]["nodeSelector"].clone()),
        ("spec", "tolerations", original["spec"]["tolerations"].clone()),
    ];
    for (part, field, value) in fields {
        if value.as_object().is_some_and(|map| !map.is_empty()) || !items(&value).is_empty() {
            object_at(template, &[part]).insert(field.to_owned(), value);
        } else if let Some(Value::Object(part)) = template.get_mut(part) {
            part.remove(field);
        }
    }
}

/// Sets a variable in every container, over any value of its own. It goes first, so that others can refer to it.
pub fn set_variable(template: &mut Value, name: &str, value: &str) {
    each_container(template, |container| {
        let others = items(&container["env"]).iter().filter(|variable| variable["name"] != name).cloned();
        let all = [json!({"name": name, "value": value})].into_iter().chain(others).collect();
        object_at(container, &[]).insert("env".to_owned(), all);
    });
}

/// Keeps the last of variables that share a name. A Job may repeat a name, but Kueue's Workload schema may not.
pub(crate) fn collapse_variables(template: &mut Value) {
    each_container(template, |container| {
        let Some(Value::Array(variables)) = container.get_mut("env") else { return };
        let mut seen = HashSet::new();
        variables.reverse();
        variables.retain(|variable| seen.insert(variable["name"].as_str().map(str::to_owned)));
        variables.reverse();
    });
}

pub fn has_admission_gate(template: &Value) -> bool {
    items(&template["spec"]["schedulingGates"]).iter().any(|gate| gate["name"] == ADMISSION_GATE)
}

pub fn set_admission_gate(template: &mut Value, is_gated: bool) {
    if has_admission_gate(template) == is_gated {
        return;
    }
    let others = items(&template["spec"]["schedulingGates"]).iter().filter(|gate| gate["name"] != ADMISSION_GATE);
    let gates: Vec<Value> = others.cloned().chain(is_gated.then(|| json!({"name": ADMISSION_GATE}))).collect();
    let spec = object_at(template, &["spec"]);
    if gates.is_empty() {
        spec.remove("schedulingGates");
    } else {
        spec.insert("schedulingGates".to_owned(), gates.into());
    }
}

/// Adds an empty volume for each that is mounted and missing. An operator adds those that it makes claims for.
pub fn stand_in_for_volumes(template: &mut Value) {
    let mut volumes = items(&template["spec"]["volumes"]).to_vec();
    let containers = CONTAINER_LISTS.iter().flat_map(|list| items(&template["spec"][list]));
    for mount in containers.flat_map(|container| items(&container["volumeMounts"])) {
        if volumes.iter().all(|volume| volume["name"] != mount["name"]) {
            volumes.push(json!({"name": mount["name"], "emptyDir": {}}));
        }
    }
    if !volumes.is_empty() {
        object_at(template, &["spec"]).insert("volumes".to_owned(), volumes.into());
    }
}

pub(crate) fn each_container(template: &mut Value, mut edit: impl FnMut(&mut Value)) {
    for list in CONTAINER_LISTS {
        if let Some(Value::Array(containers)) = template.get_mut("spec").and_then(|spec| spec.get_mut(list)) {
            containers.iter_mut().for_each(&mut edit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn additions() -> Additions {
        let one = |key: &str, value: &str| BTreeMap::from([(key.to_owned(), value.to_owned())]);
        Additions {
            labels: one("kueue.x-k8s.io/podset", "main"),
            annotations: one("note", "hello"),
            node_selector: one("gpu", "h100"),
            tolerations: serde_json::from_value(json!([{"key": "spot", "operator": "Equal"}, {"key": "gpu"}])).unwrap(),
        }
    }

    #[test]
    fn additions_merge_once_and_keep_unknown_fields() {
        let mut template = json!({
            "metadata": {"labels": {"kueue.x-k8s.io/podset": "old"}},
            "spec": {"novel": 1, "tolerations": [{"key": "spot", "novel": 2}]},
        });
        additions().apply(&mut template).unwrap();
        additions().apply(&mut template).unwrap();
        let tolerations = json!([{"key": "spot", "novel": 2}, {"key": "gpu"}]);
        let expected = json!({
            "metadata": {"labels": {"kueue.x-k8s.io/podset": "main"}, "annotations": {"note": "hello"}},
            "spec": {"novel": 1, "nodeSelector": {"gpu": "h100"}, "tolerations": tolerations},
        });
        assert_eq!(template, expected);
    }

    #[test]
    fn a_conflict_is_named_and_changes_nothing() {
        let original = json!({"spec": {"nodeSelector": {"gpu": "a100"}}});
        let mut template = original.clone();
        assert_eq!(additions().apply(&mut template).unwrap_err().field, "spec.nodeSelector[gpu]");
        assert_eq!(template, original);
    }

    #[test]
    fn restoring_undoes_additions_and_keeps_generated_labels() {
        let before = json!({"metadata": {"labels": {"app": "a", "controller-uid": "7"}}, "spec": {"novel": 1}});
        let mut template = before.clone();
        additions().apply(&mut template).unwrap();
        restore(&mut template, &json!({"metadata": {"labels": {"app": "a"}}, "spec": {"novel": 1}}));
        assert_eq!(template, before);
    }

    #[test]
    fn a_variable_replaces_every_value_of_the_users() {
        let own = json!([{"name": "A", "value": "$(X)"}, {"name": "X", "value": "1"}, {"name": "X", "valueFrom": {}}]);
        let mut template = json!({"spec": {"initContainers": [{}], "containers": [{"env": own}]}});
        set_variable(&mut template, "X", "2");
        let ours = json!({"name": "X", "value": "2"});
        assert_eq!(
            template["spec"],
            json!({"initContainers": [{"env": [ours]}], "containers": [{"env": [ours, own[0]]}]})
        );
    }
}
