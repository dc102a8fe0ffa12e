//! The manager's settings, read from Kueue's `Configuration` file.
//!
//! `document` reads the YAML, `shape` checks it against `keys`, and `ignored` warns of what fleetq does not act on.

mod address;
mod document;
mod election;
mod ignored;
pub mod jobs;
mod keys;
mod providers;
mod resources;
mod scheduling;
mod shape;
#[cfg(test)]
mod tests;
mod v1beta1;

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use fleetq_client::election::Rules;
use fleetq_core::{FairSharing, PodsReadyRules, Retention};
use fleetq_crds::{FieldError, GoDuration, excerpt, pod::Charging, selector};
use serde_json::Value;

use crate::workers::AccessProvider;

const OWN_NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
const DEFAULT_NAMESPACE: &str = "kueue-system";
const DEFAULT_WEBHOOK_PORT: u16 = 9443;
/// Beats come five times per timeout, so a shorter one would take an ordinary slow answer for a lost worker.
const SHORTEST_WORKER_LOST_TIMEOUT: Duration = Duration::from_secs(5);

/// What the manager takes from its configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Holds the workers' kubeconfig Secrets and the webhook's Service and Secret.
    pub namespace: String,
    /// `None` turns the health endpoints off.
    pub health_address: Option<SocketAddr>,
    /// `None` turns the metrics off.
    pub metrics_address: Option<SocketAddr>,
    pub webhook_address: SocketAddr,
    pub webhook_service: String,
    pub webhook_secret: String,
    /// `None` where no leader is elected.
    pub election: Option<Rules>,
    pub worker_lost_timeout: Duration,
    /// The value of the origin label on workers' copies of jobs.
    pub origin: String,
    pub jobs: jobs::JobRules,
    pub fair_sharing: Option<FairSharing>,
    /// `None` where pods are not waited for.
    pub pods_ready: Option<PodsReadyRules>,
    pub retention: Retention,
    pub charging: Charging,
    /// The only programs that may be run for a ClusterProfile, in order of preference.
    pub access_providers: Vec<AccessProvider>,
    /// One sentence for each key that is set but that fleetq does not act on.
    pub warnings: Vec<String>,
}

/// Why a configuration file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the configuration {}: {problem}", path.display())]
    Unreadable { path: PathBuf, problem: String },
    #[error("the configuration {} is not valid:{}", path.display(), indented(errors))]
    Invalid { path: PathBuf, errors: Vec<FieldError> },
}

fn indented(errors: &[FieldError]) -> String {
    const MOST_SHOWN: usize = 20;
    let mut lines: Vec<_> = errors.iter().take(MOST_SHOWN).map(|error| format!("\n  {error}")).collect();
    if errors.len() > MOST_SHOWN {
        lines.push(format!("\n  and {} more", errors.len() - MOST_SHOWN));
    }
    lines.concat()
}

impl Settings {
    /// Reads the file at `path`. Without one, everything has its default.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let invalid = |errors| ConfigError::Invalid { path: path.map(Path::to_owned).unwrap_or_default(), errors };
        let Some(path) = path else { return Self::from_checked(&Value::Null).map_err(|error| invalid(vec![error])) };
        let config = document::read(path).map_err(|problem| ConfigError::Unreadable { path: path.into(), problem })?;
        Self::from_value(&config).map_err(invalid)
    }

    /// Reads a `Configuration` that has been parsed.
    pub fn from_value(config: &Value) -> Result<Self, Vec<FieldError>> {
        keys::check(config)?;
        let upgraded = v1beta1::is_version_of(config).then(|| v1beta1::upgraded(config));
        Self::from_checked(upgraded.as_ref().unwrap_or(config)).map_err(|error| vec![error])
    }

    /// The part that decisions depend on.
    pub fn for_core(&self) -> fleetq_core::Settings {
        let Self { worker_lost_timeout, fair_sharing, pods_ready, retention, .. } = *self;
        fleetq_core::Settings {
            worker_lost_timeout,
            fair_sharing,
            pods_ready,
            retention,
            ..fleetq_core::Settings::default()
        }
    }

    fn from_checked(config: &Value) -> Result<Self, FieldError> {
        let certificate = "internalCertManagement";
        let namespace = match at(config, "namespace").as_str() {
            None | Some("") => own_namespace(),
            Some(_) => text(config, "namespace", DEFAULT_NAMESPACE, dns_label)?,
        };
        let election = election::rules(config, &namespace)?;
        let worker_lost_timeout = text(config, "multiKueue.workerLostTimeout", "5m", worker_lost_timeout)?;
        let mut warnings = ignored::warnings(config);
        let jobs = jobs::JobRules::read(config)?;
        warnings.extend(jobs.warning());
        warnings.extend(election.as_ref().and_then(|rules| election::outlasts(rules, worker_lost_timeout)));
        let charging = resources::charging(config)?;
        warnings.extend(resources::warnings(&charging));
        Ok(Self {
            election,
            namespace,
            health_address: text(config, "health.healthProbeBindAddress", ":8081", address::optional)?,
            metrics_address: text(config, "metrics.bindAddress", ":8443", address::optional)?,
            webhook_address: SocketAddr::new(text(config, "webhook.host", "", address::host)?, webhook_port(config)?),
            webhook_service: text(
                config,
                &format!("{certificate}.webhookServiceName"),
                "kueue-webhook-service",
                dns_label,
            )?,
            webhook_secret: text(
                config,
                &format!("{certificate}.webhookSecretName"),
                "kueue-webhook-server-cert",
                object_name,
            )?,
            worker_lost_timeout,
            origin: text(config, "multiKueue.origin", "multikueue", label_value)?,
            jobs,
            fair_sharing: scheduling::fair_sharing(config)?,
            pods_ready: scheduling::pods_ready(config)?,
            retention: scheduling::retention(config),
            charging,
            access_providers: providers::allowed(config)?,
            warnings,
        })
    }
}

/// The value at a dotted path, or null.
fn at<'a>(config: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(config, |value, key| &value[key])
}

/// The items of the list at `path`, each with its own path.
fn items<'a>(config: &'a Value, path: &'a str) -> impl Iterator<Item = (String, &'a Value)> {
    let items = at(config, path).as_array().into_iter().flatten();
    items.enumerate().map(move |(index, item)| (format!("{path}[{index}]"), item))
}

/// Parses the string at `path`, or `default` if it is absent or empty. A problem continues a sentence about the string.
fn text<T>(config: &Value, path: &str, default: &str, parse: fn(&str) -> Result<T, String>) -> Result<T, FieldError> {
    let text = at(config, path).as_str().filter(|text| !text.is_empty()).unwrap_or(default);
    parse(text).map_err(|problem| FieldError::new(path, format!("{} {problem}", excerpt(text))))
}

fn own_namespace() -> String {
    let own = fs::read_to_string(OWN_NAMESPACE_FILE).unwrap_or_default();
    dns_label(own.trim()).unwrap_or_else(|_| DEFAULT_NAMESPACE.to_owned())
}

fn webhook_port(config: &Value) -> Result<u16, FieldError> {
    match at(config, "webhook.port").as_i64() {
        None | Some(0) => Ok(DEFAULT_WEBHOOK_PORT),
        Some(port) => u16::try_from(port)
            .map_err(|_| FieldError::new("webhook.port", format!("{port} is not a port: write 1 to 65535"))),
    }
}

fn worker_lost_timeout(text: &str) -> Result<Duration, String> {
    GoDuration::from(text).at_least(SHORTEST_WORKER_LOST_TIMEOUT).map_err(|error| error.to_string())
}

fn name_if(is_valid: bool, text: &str, rule: &str) -> Result<String, String> {
    if is_valid {
        Ok(text.to_owned())
    } else {
        Err(format!("is not valid: use {rule}, with a letter or digit at each end"))
    }
}

fn dns_label(text: &str) -> Result<String, String> {
    let is_valid = selector::is_object_name(text) && text.len() <= 63 && !text.contains('.');
    name_if(is_valid, text, "up to 63 lower-case letters, digits and '-'")
}

fn object_name(text: &str) -> Result<String, String> {
    name_if(selector::is_object_name(text), text, "up to 253 lower-case letters, digits, '-' and '.'")
}

fn label_value(text: &str) -> Result<String, String> {
    name_if(selector::is_label_value(text), text, "up to 63 letters, digits, '-', '_' and '.'")
}
