//! Paths and queries, in which users' text stays text.

use std::fmt::{self, Write};

use http::StatusCode;
use kube::core::ApiResource;

use crate::Error;

/// Which objects a list or a watch covers, as selectors in Kubernetes' syntax.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Filter {
    pub fn labels(selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), fields: None }
    }

    pub fn fields(selector: impl Into<String>) -> Self {
        Self { labels: None, fields: Some(selector.into()) }
    }

    /// The one object of this name, whatever characters it has.
    pub fn named(name: impl AsRef<str>) -> Self {
        let name = name.as_ref().replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        Self::fields(format!("metadata.name={name}"))
    }
}

/// One kind, in one namespace or in all.
#[derive(Debug)]
pub(crate) struct Collection {
    root: String,
    namespace: Option<String>,
    plural: String,
}

impl Collection {
    pub(crate) fn new(resource: &ApiResource, namespace: Option<&str>) -> Self {
        let root = match resource.group.as_str() {
            "" => format!("/api/{}", Escaped(&resource.version)),
            group => format!("/apis/{}/{}", Escaped(group), Escaped(&resource.version)),
        };
        Self { root, namespace: namespace.map(str::to_owned), plural: resource.plural.clone() }
    }

    pub(crate) fn address(&self) -> Result<Address, Error> {
        let root = Address { text: self.root.clone(), has_query: false };
        match &self.namespace {
            Some(namespace) => root.join("namespaces")?.join(namespace)?.join(&self.plural),
            None => root.join(&self.plural),
        }
    }

    pub(crate) fn plural(&self) -> &str {
        &self.plural
    }
}

/// A path and its query.
#[derive(Debug)]
pub(crate) struct Address {
    text: String,
    has_query: bool,
}

impl Address {
    pub(crate) fn of(path: &[&str], query: &[(&str, &str)]) -> Result<Self, Error> {
        let address =
            path.iter().try_fold(Self { text: String::new(), has_query: false }, |so_far, step| so_far.join(step))?;
        Ok(query.iter().fold(address, |so_far, (key, value)| so_far.with(key, value)))
    }

    /// Escaping is not enough for a name: the server unescapes a path before it splits it, and a DELETE with an empty
    /// name deletes the whole collection. No object can have a name that is refused here, hence "not found".
    pub(crate) fn join(mut self, name: &str) -> Result<Self, Error> {
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            let message = format!("{name:?} cannot be a name in Kubernetes");
            return Err(Error::unsent(StatusCode::NOT_FOUND, "NotFound", message));
        }
        let _ = write!(self.text, "/{}", Escaped(name));
        Ok(self)
    }

    pub(crate) fn with(mut self, key: &str, value: &str) -> Self {
        let _ = write!(self.text, "{}{key}={}", if self.has_query { '&' } else { '?' }, Escaped(value));
        self.has_query = true;
        self
    }

    pub(crate) fn with_optional(self, key: &str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    pub(crate) fn filtered(self, filter: &Filter) -> Self {
        self.with_optional("labelSelector", filter.labels.as_deref())
            .with_optional("fieldSelector", filter.fields.as_deref())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.bytes().try_for_each(|byte| match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' | b'~' => f.write_char(byte.into()),
            _ => write!(f, "%{byte:02X}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::batch::v1::Job;

    use super::*;

    fn jobs(namespace: &str) -> Result<Address, Error> {
        Collection::new(&ApiResource::erase::<Job>(&()), Some(namespace)).address()
    }

    #[test]
    fn names_and_values_are_escaped() {
        let address = jobs("a").unwrap().join("b?c#é").unwrap().with("k", "x&y=z").with("l", "1 2");
        assert_eq!(address.as_str(), "/apis/batch/v1/namespaces/a/jobs/b%3Fc%23%C3%A9?k=x%26y%3Dz&l=1%202");
    }

    #[test]
    fn a_name_that_would_lead_elsewhere_is_not_found() {
        for name in ["", ".", "..", "a/status", "a%2Fstatus"] {
            assert!(jobs("a").unwrap().join(name).unwrap_err().is_not_found(), "{name}");
            assert!(jobs(name).unwrap_err().is_not_found(), "{name}");
        }
    }

    #[test]
    fn a_name_cannot_add_terms_to_a_selector() {
        assert_eq!(Filter::named(r"a,type=b\").fields.unwrap(), r"metadata.name=a\,type\=b\\");
    }
}
