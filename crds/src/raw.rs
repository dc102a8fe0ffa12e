//! Reads and edits raw JSON whose shape nobody has checked.

use serde_json::{Map, Value};

/// The elements of a list; none if it is absent or something else.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The object at `path`, made if it is absent or something else.
pub(crate) fn object_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    if !value.is_object() {
        *value = Value::Object(Map::new());
    }
    let Value::Object(object) = value else { unreachable!("it was just made an object") };
    match path {
        [] => object,
        [key, rest @ ..] => object_at(object.entry(*key).or_insert(Value::Null), rest),
    }
}

/// Removes `keys` from the map that is `field` of the object at `pointer`, and the map too if that empties it.
pub(crate) fn remove_keys(value: &mut Value, pointer: &str, field: &str, keys: &[&str]) {
    let Some(Value::Object(parent)) = value.pointer_mut(pointer) else { return };
    let Some(Value::Object(map)) = parent.get_mut(field) else { return };
    map.retain(|key, _| !keys.contains(&key.as_str()));
    if map.is_empty() {
        parent.remove(field);
    }
}

/// The value at `path`, or null.
pub(crate) fn at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(value, |value, key| &value[key])
}

/// Merges objects field by field, and lists whose entries have names entry by entry. A null changes nothing.
pub(crate) fn merge_by_name(base: &mut Value, top: &Value) {
    match (base, top) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top.iter().filter(|(_, value)| !value.is_null()) {
                merge_by_name(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(top)) if top.iter().all(|entry| entry["name"].is_string()) => {
            for entry in top {
                match base.iter_mut().find(|own| own["name"] == entry["name"]) {
                    Some(own) => merge_by_name(own, entry),
                    None => base.push(entry.clone()),
                }
            }
        }
        (base, top) => base.clone_from(top),
    }
}
