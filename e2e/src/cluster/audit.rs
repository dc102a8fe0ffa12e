//! The requests that an API server has answered, from its audit log.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::User;

/// One answered request. A watch counts when it starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub user: User,
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// Such as `jobs` or `jobs/status`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
    pub is_dry_run: bool,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }

    /// Whether it is of the kinds that are written even while nothing happens.
    pub fn is_periodic(&self) -> bool {
        matches!(self.resource.as_str(), "heartbeats" | "leases" | "usagereports")
    }

    pub fn is_by_fleetq(&self) -> bool {
        matches!(self.user, User::Manager | User::Dispatcher | User::Shim)
    }
}

pub(super) fn policy() -> Value {
    let audited = [User::Manager, User::Dispatcher, User::Shim, User::Guest].map(User::name);
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "Metadata", "users": audited, "verbs": ["watch"], "omitStages": ["ResponseComplete"]},
            {"level": "Metadata", "users": audited},
            {"level": "Metadata", "users": [User::Kubernetes.name()], "verbs": ["delete"]},
        ],
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    verb: String,
    #[serde(rename = "requestURI")]
    uri: String,
    user: Value,
    object_ref: Target,
    response_status: Answer,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    resource: String,
    subresource: Option<String>,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    code: u16,
}

pub(super) fn read(log: &Path) -> Result<Vec<Request>> {
    let text = std::fs::read_to_string(log).with_context(|| format!("cannot read {}", log.display()))?;
    // The last line may be half written, and so may one that a kill cut off.
    Ok(text.lines().filter_map(|line| request(serde_json::from_str(line).ok()?)).collect())
}

fn request(entry: Entry) -> Option<Request> {
    let Target { resource, subresource, namespace, name } = entry.object_ref;
    Some(Request {
        user: User::ALL.into_iter().find(|user| entry.user["username"] == user.name())?,
        verb: entry.verb,
        resource: subresource.map_or_else(|| resource.clone(), |part| format!("{resource}/{part}")),
        namespace,
        name,
        code: entry.response_status.code,
        is_dry_run: entry.uri.contains("dryRun="),
    })
}
