//! Checks a YAML value against the form that it should have, and finds every fault in one pass.

use fleetq_crds::{FieldError, GoDuration, excerpt};
use serde_json::Value;

/// The form of a value. Null passes for any of them, and means that the key is absent.
pub(super) enum Shape {
    Text,
    Flag,
    Integer,
    Number,
    Quantity,
    Duration,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// Any keys, with values of one shape.
    Map(&'static Shape),
    /// These keys and no others.
    Keys(&'static [(&'static str, Shape)]),
    /// The value of a key that only `v1beta1` has.
    Retired(&'static Shape),
}

/// One pass over a file.
pub(super) struct Review {
    pub(super) is_v1beta1: bool,
    pub(super) errors: Vec<FieldError>,
}

impl Shape {
    pub(super) fn check(&self, value: &Value, path: &str, review: &mut Review) {
        match (self, value) {
            (_, Value::Null)
            | (Self::Text | Self::Quantity, Value::String(_))
            | (Self::Flag, Value::Bool(_))
            | (Self::Number | Self::Quantity, Value::Number(_)) => {}
            (Self::Integer, Value::Number(number)) if number.is_i64() => {}
            (Self::OneOf(choices), Value::String(text)) if choices.contains(&text.as_str()) => {}
            (Self::Duration, Value::String(text)) => {
                if let Err(error) = GoDuration::from(text.as_str()).to_std() {
                    review.errors.push(FieldError::new(path, format!("{} {error}", excerpt(text))));
                }
            }
            (Self::List(shape), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    shape.check(item, &format!("{path}[{index}]"), review);
                }
            }
            (Self::Map(shape), Value::Object(entries)) => {
                for (key, entry) in entries {
                    shape.check(entry, &child(path, key), review);
                }
            }
            (Self::Keys(known), Value::Object(entries)) => {
                for (key, entry) in entries {
                    if let Some((_, shape)) = known.iter().find(|(name, _)| name == key) {
                        shape.check(entry, &child(path, key), review);
                    } else {
                        let problem = format!("is not a known key: {}", mend(key, &names(known, review)));
                        review.errors.push(FieldError::new(child(path, key), problem));
                    }
                }
            }
            (Self::Retired(shape), _) if review.is_v1beta1 => shape.check(value, path, review),
            (Self::Retired(_), _) => {
                let problem = "is not a known key in v1beta2: remove it, or write the file as v1beta1";
                review.errors.push(FieldError::new(path, problem));
            }
            _ => {
                let problem = format!("is {}: write {}", describe(value), self.expected(review));
                review.errors.push(FieldError::new(path, problem));
            }
        }
    }

    fn expected(&self, review: &Review) -> String {
        match self {
            Self::Text => "a string, in quotes".to_owned(),
            Self::Flag => "true or false, without quotes".to_owned(),
            Self::Integer => "a whole number, without quotes".to_owned(),
            Self::Number => "a number, without quotes".to_owned(),
            Self::Quantity => "a quantity, such as 4 or 5Gi".to_owned(),
            Self::Duration => "a duration with its unit, such as 90s or 1h30m".to_owned(),
            Self::OneOf(choices) => format!("one of {}", choices.join(", ")),
            Self::List(_) => "a list".to_owned(),
            Self::Map(_) => "a map".to_owned(),
            Self::Keys(known) => format!("a map with some of the keys {}", names(known, review).join(", ")),
            Self::Retired(shape) => shape.expected(review),
        }
    }
}

fn names(known: &[(&'static str, Shape)], review: &Review) -> Vec<&'static str> {
    let valid = known.iter().filter(|(_, shape)| review.is_v1beta1 || !matches!(shape, Shape::Retired(_)));
    valid.map(|(name, _)| *name).collect()
}

/// Names the nearest valid key, if a slip of the fingers could explain the difference.
fn mend(key: &str, valid: &[&str]) -> String {
    let typed: String = key.chars().take(64).collect::<String>().to_lowercase();
    let distances = valid.iter().map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), *name));
    match distances.min().filter(|(distance, name)| *distance <= name.len().div_ceil(3)) {
        Some((_, nearest)) => format!("did you mean {nearest}?"),
        None => format!("check its indentation, or use one of {}", valid.join(", ")),
    }
}

fn child(path: &str, key: &str) -> String {
    // Quoting shows what the eye would miss, such as a no-break space in place of indentation.
    let is_plain = (1..=64).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic());
    let key = if is_plain { key.to_owned() } else { excerpt(key) };
    if path.is_empty() { key } else { format!("{path}.{key}") }
}

pub(super) fn describe(value: &Value) -> String {
    match value {
        Value::Null => "missing".to_owned(),
        Value::String(text) => excerpt(text),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
