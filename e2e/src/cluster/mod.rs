//! One control plane with what runs beside it.

mod audit;
mod balancer;
mod credentials;
mod peer;
mod reconfigure;
mod replicas;
mod rights;
mod servers;
mod start;

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use anyhow::{Context, Result, ensure};
use fleetq_client::{Client, Options};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

pub use audit::Request;
pub(crate) use credentials::Credentials;
pub use credentials::User;
pub use peer::Peer;
pub(crate) use start::{Blueprint, Role, Site};

use crate::kubelet::LogServer;
use crate::programs::{MANAGER, SHIM};
use crate::{Kubelet, Link, Objects, Process};
use servers::Servers;

/// A running cluster. It dereferences to its [`Objects`], as the administrator sees them from `default`.
///
/// Asking for a part that the plan did not include panics.
pub struct Cluster {
    objects: Objects,
    address: SocketAddr,
    kubelet: Option<Kubelet>,
    _logs: LogServer,
    link: Link,
    servers: Servers,
}

impl Cluster {
    pub fn name(&self) -> &str {
        &self.servers.cluster
    }

    /// Holds its logs and kubeconfigs, and goes with the fleet.
    pub fn folder(&self) -> &Path {
        &self.servers.folder
    }

    /// The API server's own address, which no cut affects.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The way to the API server that the manager takes.
    pub fn link(&self) -> &Link {
        &self.link
    }

    pub fn kubelet(&self) -> &Kubelet {
        self.kubelet.as_ref().unwrap_or_else(|| panic!("{} runs no pods in this plan", self.name()))
    }

    /// In the order in which they started.
    pub fn processes(&self) -> &[Process] {
        &self.servers.processes
    }

    /// `program` is a file name, such as `kube-scheduler`.
    pub fn process(&self, program: &str) -> Option<&Process> {
        self.processes().iter().find(|process| process.program() == program)
    }

    pub fn api_server(&self) -> &Process {
        self.process("kube-apiserver").expect("every cluster has an API server")
    }

    /// The manager on the manager cluster, and the shim on a worker. Of several replicas, the first.
    pub fn fleetq(&self) -> &Process {
        let process = self.process(MANAGER).or_else(|| self.process(SHIM));
        process.unwrap_or_else(|| panic!("{} runs no fleetq binary in this plan", self.name()))
    }

    /// A file that leads straight to the API server.
    pub fn kubeconfig(&self, user: User) -> PathBuf {
        self.servers.kubeconfig(user)
    }

    /// A kubeconfig that leads through [`Self::link`], as the one in the manager's Secret does.
    pub fn linked_kubeconfig(&self, user: User) -> Value {
        self.servers.credentials.kubeconfig(user, &[(self.name(), self.link.address())])
    }

    /// The files of the client certificate and key with which its API server calls aggregated APIs.
    pub fn front_proxy(&self) -> (&Path, &Path) {
        (&self.servers.credentials.proxy_certificate_file, &self.servers.credentials.proxy_key_file)
    }

    pub async fn as_user(&self, user: User) -> Result<Objects> {
        connect(&self.servers, user).await
    }

    /// The audited requests so far, oldest first. To count a span, skip as many as there were before it.
    pub fn requests(&self) -> Result<Vec<Request>> {
        audit::read(&self.servers.audit_log())
    }

    /// Heals its link, and thaws and starts its processes.
    pub async fn restore(&self) -> Result<()> {
        self.link.heal();
        self.restore_configuration()?;
        self.processes().iter().filter(|process| process.has_extra_flags()).for_each(Process::kill);
        self.processes().iter().for_each(Process::thaw);
        self.restart_control_plane().await?;
        for replica in self.replicas() {
            replica.start().await?;
        }
        Ok(())
    }

    /// Starts those of Kubernetes' servers that have ended.
    pub async fn restart_control_plane(&self) -> Result<()> {
        let replicas = self.replicas();
        for process in self.processes().iter().filter(|process| replicas.iter().all(|it| it.name() != process.name())) {
            // After an outage of the API server, Kubernetes' own clients back off for up to a minute.
            if process.name().contains("/kube-") && process.started() < self.api_server().started() {
                process.kill();
            }
            process.start().await?;
        }
        Ok(())
    }

    /// Runs kubectl as the administrator, and returns what it printed. Its failure is an error.
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        let output = self.kubectl_as(User::Admin, args, "").await?;
        ensure!(output.status.success(), "kubectl {}: {}", args.join(" "), String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Runs kubectl with `input` on its standard input. Warnings and refusals are in the output's `stderr`.
    pub async fn kubectl_as(&self, user: User, args: &[&str], input: &str) -> Result<Output> {
        let mut kubectl =
            tokio::process::Command::from(self.servers.sandbox.command(&crate::programs::kubectl().await?));
        kubectl.env("KUBECONFIG", self.kubeconfig(user)).env("KUBECACHEDIR", self.folder().join("kubectl-cache"));
        kubectl.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = kubectl.spawn().context("cannot run kubectl")?;
        let stdin = child.stdin.take();
        let feed = async move {
            // It may exit without reading, and its output then says why.
            let _ = stdin?.write_all(input.as_bytes()).await;
            Some(())
        };
        Ok(tokio::join!(child.wait_with_output(), feed).0?)
    }
}

impl Deref for Cluster {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}

async fn connect(servers: &Servers, user: User) -> Result<Objects> {
    let options = Options { deadline: crate::PATIENCE, ..Options::new("fleetq-lab") };
    let client = Client::connect(Some(&servers.kubeconfig(user)), options).await?;
    Ok(Objects::new(client, &servers.cluster, "default"))
}
