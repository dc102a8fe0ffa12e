//! Whether a value has the shape that a schema gives it, so that any client of that schema can decode it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde_json::Value;

use crate::{Quantity, raw::items};

/// Patterns and CEL rules are not checked. Unknown fields pass, since the API server prunes them.
pub(super) fn fits(value: &Value, schema: &Value) -> bool {
    let within = |size: usize, least: &str, most: &str| {
        let size = size as u64;
        schema[least].as_u64().is_none_or(|least| size >= least)
            && schema[most].as_u64().is_none_or(|most| size <= most)
    };
    if schema["x-kubernetes-int-or-string"] == true {
        return Quantity::deserialize(value).is_ok();
    }
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return false;
    }
    match (schema["type"].as_str(), value) {
        (None, _) | (Some("boolean"), Value::Bool(_)) => true,
        (Some("integer"), Value::Number(number)) => {
            let is_whole = number.as_i64().is_some_and(|it| schema["format"] != "int32" || i32::try_from(it).is_ok());
            is_whole && number.as_f64() >= schema["minimum"].as_f64()
        }
        (Some("string"), Value::String(text)) => {
            within(text.chars().count(), "minLength", "maxLength")
                && (schema["format"] != "date-time" || Time::deserialize(value).is_ok())
        }
        (Some("array"), Value::Array(list)) => {
            within(list.len(), "minItems", "maxItems")
                && list.iter().all(|item| fits(item, &schema["items"]))
                && is_distinct(list, schema)
        }
        (Some("object"), Value::Object(fields)) => {
            let schema_of = |field: &str| schema["properties"].get(field).unwrap_or(&schema["additionalProperties"]);
            items(&schema["required"]).iter().filter_map(Value::as_str).all(|field| fields.contains_key(field))
                && fields.iter().all(|(field, value)| fits(value, schema_of(field)))
        }
        _ => false,
    }
}

fn is_distinct(list: &[Value], schema: &Value) -> bool {
    let Some(key) = schema["x-kubernetes-list-map-keys"][0].as_str() else { return true };
    list.iter().enumerate().all(|(at, item)| list[..at].iter().all(|earlier| earlier[key] != item[key]))
}
