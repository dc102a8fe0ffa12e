//! The client stack and the manager's worker tasks, against one real API server. Each test has its own way to it.

mod calls;
mod middlebox;
mod routes;
mod standby;
mod watches;
mod worker_tasks;

use std::net::SocketAddr;

use anyhow::{Context, Result};
use fleetq_client::{Api, Change, Client, Options, Watch};
use fleetq_lab::{Link, PATIENCE, Tenant, User};
use k8s_openapi::api::core::v1::ConfigMap;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn kubeconfig(t: &Tenant<'_>, user: User, address: SocketAddr) -> Value {
    let mut kubeconfig = t.manager().linked_kubeconfig(user);
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://{address}").into();
    kubeconfig
}

fn options() -> Options {
    Options { deadline: PATIENCE, ..Options::new("test") }
}

async fn connect(kubeconfig: &Value, options: Options) -> Result<Client> {
    Ok(Client::connect_screened(kubeconfig.to_string().as_bytes(), options).await?)
}

/// A client whose requests are audited, and a link that it alone takes.
async fn linked(t: &Tenant<'_>, options: Options) -> Result<(Client, Link)> {
    let link = Link::to(t.manager().address()).await?;
    Ok((connect(&kubeconfig(t, User::Manager, link.address()), options).await?, link))
}

fn config_maps(t: &Tenant<'_>, client: &Client) -> Api {
    client.api::<ConfigMap>(Some(t.namespace()))
}

fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

async fn next<T: DeserializeOwned>(watch: &mut Watch<T>) -> Result<Change<T>> {
    tokio::time::timeout(PATIENCE, watch.next()).await.context("the watch reports nothing")
}

/// The changes up to and including `last`, as `+name`, `-name` or `listed`. Failures are left out.
async fn changes_until(watch: &mut Watch<Value>, last: &str) -> Result<Vec<String>> {
    let mut seen = Vec::new();
    let reading = async {
        while seen.last().is_none_or(|change| change != last) {
            seen.extend(match watch.next().await {
                Change::Applied(object) => Some(format!("+{}", object["metadata"]["name"].as_str().unwrap())),
                Change::Deleted(object) => Some(format!("-{}", object.name)),
                Change::Undecodable(object, problem) => panic!("{object}: {problem}"),
                Change::Listed => Some("listed".to_owned()),
                Change::Failed(_) => None,
            });
        }
    };
    tokio::time::timeout(PATIENCE, reading).await.with_context(|| format!("no {last} after {seen:?}"))?;
    Ok(seen)
}
