//! `kueue.x-k8s.io/v1beta1`, which is served but never stored. It has no types: it is v1beta2 with some differences.
//!
//! - `differences` lists them, and `schemas` derives the old schemas from the current ones.
//! - [`convert`] rewrites raw JSON, so whatever it does not know passes through.
//! - What one version cannot express travels in an annotation, the `memo`, which `conformance` checks before it is used.
//! - `guard` is the admission policy that covers the time before a manager has first run.

mod conformance;
mod differences;
mod guard;
mod memo;
mod schemas;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::LazyLock};

pub(crate) use guard::{GUARDED_LABEL, guard};
pub(super) use schemas::version_like;
use serde_json::{Map, Value, json};

use self::{
    differences::{DIFFERENCES, Difference, Form},
    memo::Memo,
};
use crate::excerpt;

pub const VERSION: &str = "v1beta1";

/// The root schemas of each kind.
static SCHEMAS: LazyLock<BTreeMap<String, Sides<Value>>> = LazyLock::new(|| {
    let of_kind = super::definitions().into_iter().map(|crd| {
        let root = |at: usize| json!(crd.spec.versions[at].schema)["openAPIV3Schema"].take();
        (crd.spec.names.kind.clone(), Sides { new: root(0), old: root(1) })
    });
    of_kind.collect()
});

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("fleetq converts between {group}/{VERSION} and {new} only, and not {0}", group = super::GROUP, new = super::VERSION)]
pub struct UnknownVersion(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Old,
    New,
}

/// One thing for each version.
struct Sides<T> {
    old: T,
    new: T,
}

impl Side {
    fn of(api_version: &str) -> Result<Self, UnknownVersion> {
        match api_version.split_once('/') {
            Some((super::GROUP, VERSION)) => Ok(Self::Old),
            Some((super::GROUP, super::VERSION)) => Ok(Self::New),
            _ => Err(UnknownVersion(excerpt(api_version))),
        }
    }
}

impl<T> Sides<T> {
    fn on(&self, side: Side) -> &T {
        if side == Side::Old { &self.old } else { &self.new }
    }
}

/// Whether the kind's versions differ in more than their name, so that it takes a webhook to convert it.
pub fn differs(kind: &str) -> bool {
    DIFFERENCES.iter().any(|difference| difference.kind == kind)
}

/// Rewrites an object of either version as `api_version`. Converting it back gives the same object.
///
/// Nothing in the object makes this fail, since one that cannot be converted keeps its whole kind from being listed.
/// Returns the fields that will not come back, because the object's annotations have no room for them.
pub fn convert(object: &mut Value, api_version: &str) -> Result<Vec<String>, UnknownVersion> {
    let (from, to) = (Side::of(object["apiVersion"].as_str().unwrap_or_default())?, Side::of(api_version)?);
    object["apiVersion"] = json!(api_version);
    let Some((kind, schemas)) = object["kind"].as_str().and_then(|kind| SCHEMAS.get_key_value(kind)) else {
        return Ok(Vec::new());
    };
    if from == to {
        return Ok(Vec::new());
    }
    let (mut recalled, mut noted) = (Memo::take(object, to), Memo::default());
    for difference in DIFFERENCES.iter().filter(|difference| difference.kind == kind) {
        let (source, target) = (difference.forms.on(from), difference.forms.on(to));
        let schema = schemas::part(schemas.on(to), difference.within);
        visit(object, difference.within, "", &mut |parent, path| {
            let field = format!("{path}.{}", difference.name());
            let given = source.take_from(parent);
            // It holds only while it still means what the object says. An edit in this version may have outdated it.
            let original = recalled
                .remove(&field)
                .filter(|original| target.admits(original, schema) && (target.translate)(original) == given);
            let converted = original.unwrap_or_else(|| (source.translate)(&given));
            if (target.translate)(&converted) != given {
                noted.insert(field, given);
            }
            if let Value::Object(converted) = converted {
                parent.extend(converted);
            }
        });
    }
    Ok(noted.attach(object, from))
}

/// Calls `each` with every object at `rest` and its path, in which the items of lists go by their names.
fn visit(value: &mut Value, rest: &str, path: &str, each: &mut impl FnMut(&mut Map<String, Value>, &str)) {
    match value {
        Value::Array(items) => {
            for item in items.iter_mut().filter(|item| item.is_object()) {
                let path = format!("{path}[{}]", item["name"].as_str().unwrap_or_default());
                visit(item, rest, &path, each);
            }
        }
        Value::Object(object) if rest.is_empty() => each(object, path),
        Value::Object(object) => {
            let (step, rest) = rest.split_once('.').unwrap_or((rest, ""));
            if let Some(inner) = object.get_mut(step) {
                visit(inner, rest, &format!("{path}.{step}"), each);
            }
        }
        _ => {}
    }
}

impl Difference {
    fn name(&self) -> &'static str {
        self.forms.new.fields.iter().chain(self.forms.old.fields).next().copied().unwrap_or_default()
    }
}

impl Form {
    fn take_from(&self, parent: &mut Map<String, Value>) -> Value {
        Value::Object(self.fields.iter().filter_map(|field| parent.remove_entry(*field)).collect())
    }

    /// Anyone who may edit an object may edit its memo, and the API server validates nothing that a conversion returns.
    fn admits(&self, recalled: &Value, parent_schema: &Value) -> bool {
        recalled.as_object().is_some_and(|recalled| {
            recalled.iter().all(|(field, value)| {
                self.fields.contains(&field.as_str()) && conformance::fits(value, &parent_schema["properties"][field])
            })
        })
    }
}
