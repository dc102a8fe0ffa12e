//! Pieces of CRD schemas, for `#[schemars(transform = ...)]` and `#[schemars(schema_with = ...)]`.

use k8s_openapi::{
    api::core::v1::{Taint, Toleration},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use schemars::{
    JsonSchema, Schema, SchemaGenerator, json_schema,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Value, json};

const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
const DNS_SUBDOMAIN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
/// The form of a label key: a name with an optional domain before it.
pub(super) const QUALIFIED_NAME: &str =
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";

const EFFECTS: &str = "['NoSchedule', 'PreferNoSchedule', 'NoExecute']";

fn set(schema: &mut Schema, key: &str, value: impl Into<Value>) {
    schema.insert(key.to_owned(), value.into());
}

/// The name of another object.
pub(crate) fn object_name(schema: &mut Schema) {
    set(schema, "maxLength", 253);
    set(schema, "pattern", DNS_SUBDOMAIN);
}

/// A name without dots, such as a pod set's.
pub(super) fn short_name(schema: &mut Schema) {
    set(schema, "maxLength", 63);
    set(schema, "pattern", DNS_LABEL);
}

/// Applies a transform to the items of a list or the values of a map.
pub(super) fn each(mut transform: impl Transform) -> impl Transform {
    move |schema: &mut Schema| {
        for key in ["items", "additionalProperties"] {
            if let Some(Ok(inner)) = schema.get_mut(key).map(<&mut Schema>::try_from) {
                transform.transform(inner);
            }
        }
    }
}

pub(super) fn longest(length: u32) -> impl Transform {
    move |schema: &mut Schema| set(schema, "maxLength", length)
}

/// A list or map that server-side apply replaces whole.
pub(crate) fn atomic(schema: &mut Schema) {
    let key = if schema.get("items").is_some() { "x-kubernetes-list-type" } else { "x-kubernetes-map-type" };
    set(schema, key, "atomic");
}

/// A list without duplicates.
pub(super) fn unique(schema: &mut Schema) {
    set(schema, "x-kubernetes-list-type", "set");
}

/// A list whose items differ in these fields, and which server-side apply merges by them.
pub(crate) fn keyed(keys: &'static [&'static str]) -> impl Transform {
    move |schema: &mut Schema| {
        set(schema, "x-kubernetes-list-type", "map");
        set(schema, "x-kubernetes-list-map-keys", keys);
    }
}

pub(super) fn by_name(schema: &mut Schema) {
    keyed(&["name"]).transform(schema);
}

/// A CEL rule that is reported at the value on which it stands.
pub(crate) fn rule(rule: &str, message: &str) -> impl Transform + use<> {
    validation(json!({"rule": rule, "message": message}))
}

/// A CEL rule that is reported at `field`, a path such as `.spec.queueName`.
pub(crate) fn rule_at(field: &str, rule: &str, message: &str) -> impl Transform + use<> {
    validation(json!({"rule": rule, "message": message, "fieldPath": field}))
}

fn validation(rule: Value) -> impl Transform {
    move |schema: &mut Schema| {
        if let Value::Array(rules) = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([])) {
            rules.push(rule.clone());
        }
    }
}

/// CEL for "this update leaves the optional field at `path` as it was".
pub(super) fn unchanged(path: &str) -> String {
    format!("(has(self{path}) ? has(oldSelf{path}) && self{path} == oldSelf{path} : !has(oldSelf{path}))")
}

/// Drops the `null` that `Option` allows, so that the API server treats a null as an omitted field.
pub(super) fn without_null(schema: &mut Schema) {
    let null = json!({"type": "null"});
    if let Some([inner, other]) = schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && *other == null
        && let Value::Object(inner) = inner.clone()
    {
        schema.remove("anyOf");
        for (key, value) in inner {
            schema.ensure_object().entry(key).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        set(schema, "type", only);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

/// The schema of one of Kubernetes' own types, without its long descriptions.
pub(super) fn undescribed<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = T::json_schema(generator);
    RecursiveTransform(|schema: &mut Schema| drop(schema.remove("description"))).transform(&mut schema);
    schema
}

/// An object that is stored as it is. Being atomic, it costs one entry in `managedFields` and not one for each field.
pub(super) fn open_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"})
}

pub(crate) fn conditions(_: &mut SchemaGenerator) -> Schema {
    let mut schema = json_schema!({
        "type": "array",
        "maxItems": 16,
        "items": {
            "type": "object",
            "required": ["lastTransitionTime", "message", "reason", "status", "type"],
            "properties": {
                "lastTransitionTime": {"type": "string", "format": "date-time"},
                "message": {"type": "string", "maxLength": 32768},
                "observedGeneration": {"type": "integer", "format": "int64", "minimum": 0},
                "reason": {
                    "type": "string",
                    "minLength": 1,
                    "maxLength": 1024,
                    "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
                },
                "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
                "type": {"type": "string", "maxLength": 316, "pattern": QUALIFIED_NAME},
            },
        },
    });
    keyed(&["type"]).transform(&mut schema);
    schema
}

pub(super) fn label_selector(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = undescribed::<LabelSelector>(generator);
    for path in ["", "/properties/matchExpressions", "/properties/matchExpressions/items/properties/values"] {
        if let Some(Ok(part)) = schema.pointer_mut(path).map(<&mut Schema>::try_from) {
            atomic(part);
        }
    }
    schema
}

pub(super) fn taints(generator: &mut SchemaGenerator) -> Schema {
    let effect = format!("t.effect in {EFFECTS}");
    short_list::<Taint>(generator, &[(&effect, "set each effect to NoSchedule, PreferNoSchedule or NoExecute")])
}

pub(super) fn tolerations(generator: &mut SchemaGenerator) -> Schema {
    let effect = format!("!has(t.effect) || t.effect in {EFFECTS}");
    let rules = [
        ("!has(t.operator) || t.operator == 'Equal' || t.operator == 'Exists'", "set each operator to Equal or Exists"),
        (
            "has(t.key) || has(t.operator) && t.operator == 'Exists'",
            "a toleration has no key: give it one, or set its operator to Exists",
        ),
        (
            "!has(t.value) || !has(t.operator) || t.operator != 'Exists'",
            "the operator Exists takes no value: remove the value, or use Equal",
        ),
        (&effect, "set each effect to NoSchedule, PreferNoSchedule or NoExecute, or omit it"),
        (
            "!has(t.tolerationSeconds) || has(t.effect) && t.effect == 'NoExecute'",
            "tolerationSeconds needs the effect NoExecute: set that, or remove tolerationSeconds",
        ),
    ];
    short_list::<Toleration>(generator, &rules)
}

/// Up to eight items, each of which, as `t`, must pass every rule.
fn short_list<T: JsonSchema>(generator: &mut SchemaGenerator, rules: &[(&str, &str)]) -> Schema {
    let mut schema = json_schema!({"type": "array", "maxItems": 8, "items": undescribed::<T>(generator)});
    atomic(&mut schema);
    for (test, message) in rules {
        rule(&format!("self.all(t, {test})"), message).transform(&mut schema);
    }
    schema
}
