//! The copies of our binary that a cluster runs, and which of them leads.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Cluster;
use crate::programs::{MANAGER, SHIM};
use crate::{Process, SYSTEM_NAMESPACE, eventually};

impl Cluster {
    /// Its managers or its shims. The second is named like `worker1/fleetq-worker-shim-2`.
    pub fn replicas(&self) -> Vec<&Process> {
        let is_ours = |process: &&Process| [MANAGER, SHIM].iter().any(|ours| process.program().starts_with(ours));
        self.processes().iter().filter(is_ours).collect()
    }

    /// Where its first manager serves the dashboard.
    pub fn dashboard_address(&self) -> SocketAddr {
        self.servers.dashboards[0]
    }

    pub fn metrics_address(&self, manager: &Process) -> Result<SocketAddr> {
        let replica =
            self.replicas().iter().position(|one| one.name() == manager.name()).context("it is no replica")?;
        let configuration: Value = serde_json::from_slice(&std::fs::read(self.servers.configuration(replica))?)?;
        let address = configuration["metrics"]["bindAddress"].as_str().context("it has no metrics.bindAddress")?;
        Ok(address.parse()?)
    }

    /// What one of its managers serves at `/metrics`.
    pub async fn metrics(&self, manager: &Process) -> Result<String> {
        let (mut stream, mut answer) = (TcpStream::connect(self.metrics_address(manager)?).await?, String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        stream.read_to_string(&mut answer).await?;
        let page = answer.split_once("\r\n\r\n").filter(|(head, _)| head.starts_with("HTTP/1.0 200"));
        Ok(page.with_context(|| format!("{} answered: {answer}", manager.name()))?.1.to_owned())
    }

    /// Where one of its managers serves the webhooks, behind the address that they share.
    pub fn webhook_url(&self, manager: &Process) -> Result<String> {
        let replica = self.replicas().iter().position(|it| it.name() == manager.name()).context("it is no replica")?;
        let settings: serde_json::Value = serde_json::from_slice(&std::fs::read(self.servers.configuration(replica))?)?;
        Ok(format!("https://127.0.0.1:{}", settings["webhook"]["port"]))
    }

    /// The replica that the Lease names, which may have died since.
    pub async fn lease_holder(&self) -> Result<Option<&Process>> {
        let leases = self.client().api::<Lease>(Some(SYSTEM_NAMESPACE));
        let leases: Vec<Lease> = leases.list(&fleetq_client::Filter::default()).await?;
        let holders: Vec<_> = leases.into_iter().filter_map(|lease| lease.spec?.holder_identity).collect();
        // A holder's identity has the address of its health endpoints in it.
        let holds = |address| holders.iter().any(|holder| holder.contains(&format!("_{address}_")));
        Ok(self.replicas().into_iter().find(|replica| replica.http_address().is_some_and(holds)))
    }

    /// Waits until the Lease names a replica that has not ended. A lone replica leads with or without a Lease.
    pub async fn leader(&self) -> Result<&Process> {
        let replicas = self.replicas();
        if let [lone] = replicas[..] {
            return Ok(lone);
        }
        let living = async || {
            let holder = self.lease_holder().await?.filter(|holder| holder.exit_status().is_none());
            Ok(holder.map(|holder| holder.name().to_owned()))
        };
        let name = eventually(&format!("a replica on {} leads", self.name()), living, Option::is_some).await?;
        replicas.into_iter().find(|replica| Some(replica.name()) == name.as_deref()).context("no replica leads")
    }
}
