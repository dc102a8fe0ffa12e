//! Objects from bytes, with errors that name a field and never quote a value.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;

use crate::error::{Cause, Error};

/// Names one object, and tells it from an earlier one of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub namespace: Option<String>,
    pub name: String,
    pub uid: String,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The part of any object that the API server vouches for, so it decodes even where the rest does not.
#[derive(Deserialize)]
pub(crate) struct Head<'a> {
    #[serde(borrow, default)]
    pub(crate) metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata<'a> {
    #[serde(borrow)]
    pub(crate) namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) name: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) uid: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) resource_version: Cow<'a, str>,
}

impl Identity {
    pub(crate) fn new(namespace: &str, name: &str, uid: &str) -> Self {
        let namespace = (!namespace.is_empty()).then(|| namespace.to_owned());
        Self { namespace, name: name.to_owned(), uid: uid.to_owned() }
    }
}

impl Metadata<'_> {
    pub(crate) fn identity(&self) -> Identity {
        Identity::new(&self.namespace, &self.name, &self.uid)
    }
}

/// Decodes an object, or says which field is wrong.
pub(crate) fn object<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| {
        // Tracking the path costs time, so only a failure pays for it.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json));
        match tracked {
            Err(tracked) if tracked.path().iter().len() > 0 => format!("{}: {}", tracked.path(), problem(&error)),
            _ => problem(&error),
        }
    })
}

/// Decodes something without which the call has failed.
pub(crate) fn answer<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Error> {
    object(json).map_err(|problem| Error::new(Cause::Undecodable, format!("cannot decode the answer: {problem}")))
}

/// serde quotes the value that it met, which may be a secret. This keeps only what it wanted instead.
fn problem(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(text.as_str(), |(text, _)| text);
    if !error.is_data() || text.starts_with("missing field") {
        return text.to_owned();
    }
    let from_serde = ["invalid type", "invalid value", "invalid length", "unknown variant"];
    match text.rsplit_once(", expected ") {
        Some((_, wanted)) if from_serde.iter().any(|start| text.starts_with(start)) => format!("expected {wanted}"),
        _ => "the value is not valid".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{Pod, Secret};

    use super::*;

    #[test]
    fn an_error_names_the_field_and_not_the_value() {
        let problem = object::<Pod>(br#"{"spec": {"priority": "hunter2, expected hunter2"}}"#).unwrap_err();
        assert_eq!(problem, "spec.priority: expected i32");
        let problem = object::<Secret>(br#"{"data": {"token": "hunter2!"}}"#).unwrap_err();
        assert_eq!(problem, "data.token: the value is not valid");
    }

    #[test]
    fn an_object_nested_too_deeply_to_decode_still_has_an_identity() {
        let json = format!(r#"{{"metadata": {{"name": "deep"}}, "spec": {}{}}}"#, "[".repeat(5000), "]".repeat(5000));
        assert!(object::<serde_json::Value>(json.as_bytes()).is_err());
        assert_eq!(object::<Head>(json.as_bytes()).unwrap().metadata.name, "deep");
    }
}
