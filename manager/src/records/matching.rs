//! Labels, selectors, taints and tolerations.

use std::collections::BTreeMap;

use fleetq_core::{Labels, Name, NodeTerm, Operator, Requirement, Selector, Taint, Toleration};
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

pub(crate) fn labels<'a>(all: impl IntoIterator<Item = (&'a String, &'a String)>) -> Labels {
    all.into_iter().map(|(key, value)| (key.as_str().into(), value.as_str().into())).collect()
}

pub(super) fn names<'a>(all: impl IntoIterator<Item = &'a String>) -> Vec<Name> {
    all.into_iter().map(|name| name.as_str().into()).collect()
}

pub(super) fn equal_to(wanted: &BTreeMap<String, String>) -> Selector {
    let equals = |(key, value): (&String, &String)| requirement(key, "In", Some(&vec![value.clone()]));
    Selector(wanted.iter().map(equals).collect())
}

pub(crate) fn selector(api: &LabelSelector) -> Selector {
    let mut all = api.match_labels.as_ref().map(equal_to).unwrap_or_default();
    let expressions = api.match_expressions.iter().flatten();
    all.0.extend(
        expressions.map(|expression| requirement(&expression.key, &expression.operator, expression.values.as_ref())),
    );
    all
}

pub(super) fn node_term(api: &core::NodeSelectorTerm) -> NodeTerm {
    let all = |list: &Option<Vec<core::NodeSelectorRequirement>>| {
        list.iter().flatten().map(|one| requirement(&one.key, &one.operator, one.values.as_ref())).collect()
    };
    NodeTerm { labels: Selector(all(&api.match_expressions)), name: all(&api.match_fields) }
}

fn requirement(key: &str, operator: &str, values: Option<&Vec<String>>) -> Requirement {
    let values = names(values.into_iter().flatten());
    let (operator, values) = match operator {
        "In" => (Operator::In, values),
        "NotIn" => (Operator::NotIn, values),
        "Exists" => (Operator::Exists, values),
        "DoesNotExist" => (Operator::DoesNotExist, values),
        "Gt" => (Operator::Gt, values),
        "Lt" => (Operator::Lt, values),
        // As in Kubernetes, what cannot be understood matches nothing.
        _ => (Operator::In, Vec::new()),
    };
    Requirement { key: key.into(), operator, values }
}

/// `None` for a taint that only expresses a preference.
pub(super) fn taint(key: &str, value: &str, effect: &str) -> Option<Taint> {
    (effect != "PreferNoSchedule").then(|| Taint { key: key.into(), value: value.into(), effect: effect.into() })
}

pub(super) fn toleration(api: &core::Toleration) -> Toleration {
    let text = |field: &Option<String>| Name::from(field.as_deref().unwrap_or_default());
    let value = (api.operator.as_deref() != Some("Exists")).then(|| text(&api.value));
    Toleration { key: text(&api.key), value, effect: text(&api.effect), seconds: api.toleration_seconds }
}

pub(crate) fn api_toleration(toleration: &Toleration) -> core::Toleration {
    let unless_empty = |text: &Name| (!text.is_empty()).then(|| text.to_string());
    core::Toleration {
        key: unless_empty(&toleration.key),
        operator: Some(if toleration.value.is_some() { "Equal" } else { "Exists" }.to_owned()),
        value: toleration.value.as_ref().and_then(unless_empty),
        effect: unless_empty(&toleration.effect),
        toleration_seconds: toleration.seconds,
    }
}
