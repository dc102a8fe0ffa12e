//! Where the API server finds the webhooks.

use std::fmt;

use anyhow::Context;
use axum::http::Uri;
use rustls::pki_types::ServerName;
use serde_json::{Value, json};

use crate::config::Settings;

/// The `ExternalName` Service that stands for a URL, since an `APIService` can name only a Service.
const ALIAS: &str = "fleetq-visibility";
const HTTPS_PORT: u16 = 443;

/// The Service through which the API server reaches the visibility API.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Gateway {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) port: u16,
    /// The host that it leads to, if the manager makes it.
    pub(super) alias_of: Option<String>,
}

impl Gateway {
    /// The name that the API server expects in the certificate.
    pub(super) fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Endpoint {
    Url { base: String, host: String },
    Service { namespace: String, name: String },
}

impl Endpoint {
    pub(super) fn new(settings: &Settings, url: Option<&str>) -> anyhow::Result<Self> {
        let Some(url) = url else {
            return Ok(Self::Service { namespace: settings.namespace.clone(), name: settings.webhook_service.clone() });
        };
        // The URL is not repeated, since it may hold a password.
        Self::from_url(url).context(
            "--webhook-url: write an https URL without a user, query or fragment, such as https://10.0.0.7:9443",
        )
    }

    fn from_url(url: &str) -> Option<Self> {
        let parsed: Uri = url.parse().ok()?;
        let host = parsed.host()?.trim_matches(['[', ']']);
        let is_usable = url.starts_with("https://") && !url.contains(['@', '?', '#']);
        (is_usable && ServerName::try_from(host).is_ok())
            .then(|| Self::Url { base: url.trim_end_matches('/').to_owned(), host: host.to_owned() })
    }

    /// The name that the API server expects in the certificate.
    pub(super) fn host(&self) -> String {
        match self {
            Self::Url { host, .. } => host.clone(),
            Self::Service { namespace, name } => format!("{name}.{namespace}.svc"),
        }
    }

    /// `None` for a URL that no Service can stand for. `own_namespace` is the manager's.
    pub(super) fn gateway(&self, own_namespace: &str) -> Option<Gateway> {
        match self.clone() {
            Self::Service { namespace, name } => Some(Gateway { namespace, name, port: HTTPS_PORT, alias_of: None }),
            Self::Url { base, host } => {
                let url = base.parse::<Uri>().ok().filter(|url| url.path() == "/" && !host.contains(':'))?;
                Some(Gateway {
                    namespace: own_namespace.to_owned(),
                    name: ALIAS.to_owned(),
                    port: url.port_u16().unwrap_or(HTTPS_PORT),
                    alias_of: Some(host.to_ascii_lowercase()),
                })
            }
        }
    }

    /// A webhook's `clientConfig`, with the defaults that the API server would add.
    pub(super) fn client_config(&self, path: &str, ca_bundle: &str) -> Value {
        match self {
            Self::Url { base, .. } => json!({"url": format!("{base}{path}"), "caBundle": ca_bundle}),
            Self::Service { namespace, name } => json!({
                "service": {"namespace": namespace, "name": name, "path": path, "port": HTTPS_PORT},
                "caBundle": ca_bundle,
            }),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url { base, .. } => formatter.write_str(base),
            Self::Service { namespace, name } => write!(formatter, "Service {namespace}/{name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_of_a_url_is_a_name_or_an_address() {
        for (url, host) in [("https://a.example/", "a.example"), ("https://[::1]:9443", "::1")] {
            let endpoint = Endpoint::from_url(url).unwrap();
            assert_eq!(endpoint.host(), host);
            assert_eq!(endpoint.client_config("/jobs", "")["url"], format!("{}/jobs", url.trim_end_matches('/')));
        }
    }

    #[test]
    fn the_visibility_api_is_behind_the_webhooks_service_or_an_alias_of_their_url() {
        let way = |endpoint: Endpoint| endpoint.gateway("own").map(|it| (it.host(), it.port, it.alias_of));
        let service = Endpoint::Service { namespace: "fleet".to_owned(), name: "hooks".to_owned() };
        assert_eq!(way(service), Some(("hooks.fleet.svc".to_owned(), 443, None)));
        let alias = |host: &str, port| Some(("fleetq-visibility.own.svc".to_owned(), port, Some(host.to_owned())));
        for (url, expected) in [
            ("https://127.0.0.1:9443", alias("127.0.0.1", 9443)),
            ("https://A.example/", alias("a.example", 443)),
            ("https://a.example/prefix", None),
            ("https://[::1]:9443", None),
        ] {
            assert_eq!(way(Endpoint::from_url(url).unwrap()), expected, "{url}");
        }
    }

    #[test]
    fn a_url_that_the_api_server_would_refuse_is_refused_first() {
        for url in ["", "a.example", "http://a.example", "https://", "https://u:p@a", "https://a?b", "https://a#b"] {
            assert_eq!(Endpoint::from_url(url), None, "{url}");
        }
    }
}
