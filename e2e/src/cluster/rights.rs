//! The charts' roles and bindings, under which the lab runs our binaries.
//!
//! They are rendered ahead of time, so that the lab needs neither Helm nor a checkout. A test keeps them current.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{User, parse_yaml};

/// The manager's rights on its own cluster, and the roles for people. Some are in our namespace, which must exist.
pub(super) fn of_manager() -> Result<Vec<Value>> {
    for_users(include_str!("rights/manager.yaml"))
}

/// The shim's rights, and the manager's on a worker. Some are in our namespace, which must exist.
pub(super) fn of_worker() -> Result<Vec<Value>> {
    for_users(include_str!("rights/worker.yaml"))
}

/// No binary of ours runs there. Tests use the manager's user for requests of any kind that they want audited.
pub(super) fn of_bare_cluster() -> Result<Vec<Value>> {
    Ok([of_worker()?, vec![of_administrators(&[User::Manager])]].concat())
}

pub(super) fn of_administrators(users: &[User]) -> Value {
    let role = json!({"kind": "ClusterRole", "name": "cluster-admin"});
    let subjects: Value = users.iter().map(|user| json!({"kind": "User", "name": user.name()})).collect();
    json!({"kind": "ClusterRoleBinding", "metadata": {"name": "lab-tests"}, "roleRef": role, "subjects": subjects})
}

/// The lab's processes sign in with static tokens, as users that are named after the ServiceAccounts.
fn for_users(rendered: &str) -> Result<Vec<Value>> {
    let mut objects = parse_yaml(rendered)?;
    objects.retain(|object| object["kind"] != "ServiceAccount");
    for subject in objects.iter_mut().filter_map(|object| object.get_mut("subjects")?.as_array_mut()).flatten() {
        *subject = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": subject["name"]});
    }
    Ok(objects)
}
