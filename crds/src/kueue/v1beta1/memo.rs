//! The annotation in which an object carries what only its other version can express.

use serde_json::{Map, Value, json};

use super::{Side, Sides};
use crate::raw::{object_at, remove_keys};

/// By the version whose fields it holds.
pub(super) const ANNOTATIONS: Sides<&str> =
    Sides { old: "fleetq.dev/v1beta1-fields", new: "fleetq.dev/v1beta2-fields" };
/// The API server refuses a conversion that takes the keys and values of all annotations past this.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// The original fields, by the place at which they stood.
#[derive(Default)]
pub(super) struct Memo(Map<String, Value>);

impl Memo {
    /// Takes the memos off an object, and returns that of `side`. One that cannot be read is as good as none.
    pub(super) fn take(object: &mut Value, side: Side) -> Self {
        let annotations = &object["metadata"]["annotations"];
        let memo = annotations[ANNOTATIONS.on(side)].as_str().and_then(|text| serde_json::from_str(text).ok());
        remove_keys(object, "/metadata", "annotations", &[ANNOTATIONS.old, ANNOTATIONS.new]);
        Self(memo.unwrap_or_default())
    }

    pub(super) fn remove(&mut self, place: &str) -> Option<Value> {
        self.0.remove(place)
    }

    pub(super) fn insert(&mut self, place: String, fields: Value) {
        self.0.insert(place, fields);
    }

    /// Leaves out the largest entries until it fits, and returns their places.
    pub(super) fn attach(mut self, object: &mut Value, side: Side) -> Vec<String> {
        let key = *ANNOTATIONS.on(side);
        let others = object["metadata"]["annotations"].as_object().into_iter().flatten();
        let taken: usize = others.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
        let mut left_out = Vec::new();
        while let Some((largest, _)) = self.0.iter().max_by_key(|(_, fields)| fields.to_string().len()) {
            let (largest, text) = (largest.clone(), json!(self.0).to_string());
            if taken + key.len() + text.len() <= MAX_ANNOTATION_BYTES {
                object_at(object, &["metadata", "annotations"]).insert(key.to_owned(), json!(text));
                break;
            }
            self.0.remove(&largest);
            left_out.push(largest);
        }
        left_out
    }
}
