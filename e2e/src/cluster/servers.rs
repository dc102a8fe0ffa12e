//! The command line of each server of a cluster.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::balancer::{Backend, Balancer};
use super::credentials::PROXY_NAME;
use super::{Credentials, User, audit};
use crate::SYSTEM_NAMESPACE;
use crate::host::{Port, Process, Readiness, Sandbox};

/// The node life-cycle controller is left out: it would find the simulated nodes silent, and evict their pods.
const CONTROLLERS: &str = "cronjob-controller,deployment-controller,garbage-collector-controller,job-controller,\
                           namespace-controller,pod-garbage-collector-controller,replicaset-controller,\
                           resourcequota-controller,serviceaccount-token-controller,ttl-after-finished-controller";

/// One cluster's folder, ports and processes.
pub(super) struct Servers {
    pub cluster: String,
    pub folder: PathBuf,
    /// False in a fleet that is to be measured.
    pub runs_pods: bool,
    pub processes: Vec<Process>,
    pub credentials: Arc<Credentials>,
    pub sandbox: Arc<Sandbox>,
    pub ports: Vec<Port>,
    pub balancer: Option<Balancer>,
    /// One for each manager.
    pub dashboards: Vec<SocketAddr>,
}

impl Servers {
    /// Returns its client address.
    pub(super) async fn start_etcd(&mut self, program: &Path) -> Result<SocketAddr> {
        let (clients, peers) = (self.reserve()?, self.reserve()?);
        let mut etcd = self.command(program);
        etcd.args([
            format!("--listen-client-urls=http://{clients}"),
            format!("--advertise-client-urls=http://{clients}"),
            format!("--listen-peer-urls=http://{peers}"),
            format!("--initial-advertise-peer-urls=http://{peers}"),
            format!("--initial-cluster=default=http://{peers}"),
        ]);
        // The data is thrown away, and a lone member need not wait long to elect itself.
        etcd.args(["--data-dir=etcd", "--unsafe-no-fsync", "--heartbeat-interval=50", "--election-timeout=250"]);
        if cfg!(target_arch = "aarch64") {
            etcd.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        self.launch(etcd, Readiness::Http(clients, "/health")).await?;
        Ok(clients)
    }

    /// Returns its address.
    pub(super) async fn start_api_server(
        &mut self,
        program: &Path,
        etcd: SocketAddr,
        kubelet_port: u16,
    ) -> Result<SocketAddr> {
        let address = self.reserve()?;
        std::fs::write(self.folder.join("audit-policy.json"), audit::policy().to_string())?;
        std::fs::write(self.audit_log(), "")?;
        let Credentials { certificate_file, key_file, token_file, .. } = &*self.credentials;
        let mut server = self.command(program);
        server.args([format!("--etcd-servers=http://{etcd}"), format!("--secure-port={}", address.port())]);
        server.args([
            flag("tls-cert-file", certificate_file),
            flag("tls-private-key-file", key_file),
            flag("service-account-key-file", certificate_file),
            flag("service-account-signing-key-file", key_file),
            flag("token-auth-file", token_file),
            flag("audit-log-path", &self.audit_log()),
            flag("requestheader-client-ca-file", &self.credentials.proxy_authority_file),
            flag("proxy-client-cert-file", &self.credentials.proxy_certificate_file),
            flag("proxy-client-key-file", &self.credentials.proxy_key_file),
        ]);
        server.args([format!("--requestheader-allowed-names={PROXY_NAME}"), format!("--kubelet-port={kubelet_port}")]);
        server.args([
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            "--cert-dir=.",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            // Every address that it knows is on loopback, so it never dials off the machine.
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--kubelet-preferred-address-types=InternalIP",
            "--service-cluster-ip-range=127.96.0.0/24",
            // No controller makes service accounts here, or lifts the taint of a new node.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            // Streaming lists need etcd 3.4.31.
            "--feature-gates=WatchList=false",
            "--audit-policy-file=audit-policy.json",
            // In megabytes. A rotation would lose requests from the counts.
            "--audit-log-maxsize=1000000",
        ]);
        self.launch(server, Readiness::ApiServer(self.credentials.plain_client(address)?)).await?;
        Ok(address)
    }

    pub(super) async fn start_controllers(&mut self, program: &Path) -> Result<()> {
        let mut controllers = self.component(program);
        let chosen = if self.runs_pods { CONTROLLERS } else { "garbage-collector-controller,resourcequota-controller" };
        controllers.arg(format!("--controllers={chosen}")).arg("--feature-gates=WatchListClient=false");
        controllers.arg(flag("service-account-private-key-file", &self.credentials.key_file));
        self.launch(controllers, Readiness::Started).await
    }

    pub(super) async fn start_scheduler(&mut self, program: &Path) -> Result<()> {
        self.launch(self.component(program), Readiness::Started).await
    }

    /// `settings` is merged into the Configuration of each.
    pub(super) async fn start_managers(&mut self, program: &Path, settings: &Value, replicas: usize) -> Result<()> {
        let backends = (0..replicas).map(|_| Ok(Backend { health: self.reserve()?, webhook: self.reserve()? }));
        let backends = backends.collect::<Result<Vec<_>>>()?;
        let webhooks = match backends[..] {
            [lone] => lone.webhook,
            _ => self.balancer.insert(Balancer::over(backends.clone()).await?).address,
        };
        for (replica, Backend { health, webhook }) in backends.into_iter().enumerate() {
            let mut configuration = json!({
                "apiVersion": "config.kueue.x-k8s.io/v1beta2",
                "kind": "Configuration",
                "namespace": SYSTEM_NAMESPACE,
                "health": {"healthProbeBindAddress": health},
                "metrics": {"bindAddress": self.reserve()?},
                "leaderElection": {"leaderElect": replicas > 1},
                "webhook": {"host": webhook.ip(), "port": webhook.port()},
            });
            json_patch::merge(&mut configuration, settings);
            let file = self.configuration(replica);
            std::fs::write(&file, format!("{configuration:#}"))?;
            let mut manager = self.command(program);
            manager.args([flag("kubeconfig", &self.kubeconfig(User::Manager)), flag("config", &file)]);
            manager.arg(flag("kubeconfig-dir", &self.folder.join("kubeconfigs")));
            let dashboard = self.reserve()?;
            self.dashboards.push(dashboard);
            manager.args([format!("--webhook-url=https://{webhooks}"), format!("--dashboard-address={dashboard}")]);
            self.launch_replica(manager, Readiness::Http(health, "/readyz"), replica).await?;
        }
        Ok(())
    }

    pub(super) async fn start_shims(&mut self, program: &Path, replicas: usize) -> Result<()> {
        for replica in 0..replicas {
            let health = self.reserve()?;
            let mut shim = self.command(program);
            shim.arg(flag("kubeconfig", &self.kubeconfig(User::Shim)));
            shim.args([format!("--namespace={SYSTEM_NAMESPACE}"), format!("--http-address={health}")]);
            shim.arg(format!("--leader-elect={}", replicas > 1));
            shim.arg(format!("--external-kinds={}", crate::operators::EXTERNAL_KIND));
            self.launch_replica(shim, Readiness::Http(health, "/readyz"), replica).await?;
        }
        Ok(())
    }

    pub(super) fn kubeconfig(&self, user: User) -> PathBuf {
        self.folder.join(format!("{}.kubeconfig", user.name()))
    }

    pub(super) fn configuration(&self, replica: usize) -> PathBuf {
        self.folder.join(format!("configuration{}.yaml", suffix(replica)))
    }

    pub(super) fn audit_log(&self) -> PathBuf {
        self.folder.join("audit.log")
    }

    pub(super) fn reserve(&mut self) -> Result<SocketAddr> {
        let port = Port::reserve()?;
        let address = port.address();
        self.ports.push(port);
        Ok(address)
    }

    pub(super) fn command(&self, program: &Path) -> Command {
        let mut command = self.sandbox.command(program);
        command.current_dir(&self.folder).env("NO_COLOR", "1");
        // Several control planes share a few cores, so Go's collector is to spend memory rather than time.
        if self.runs_pods {
            command.env("GOGC", "400").env("GOMEMLIMIT", "1GiB");
        }
        // etcd refuses to start if one of the user's variables sets what a flag sets too.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ETCD_")) {
            command.env_remove(name);
        }
        command
    }

    fn component(&self, program: &Path) -> Command {
        let mut command = self.command(program);
        command.arg(flag("kubeconfig", &self.kubeconfig(User::Kubernetes)));
        command.args(["--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"]);
        command
    }

    pub(super) async fn launch(&mut self, command: Command, readiness: Readiness) -> Result<()> {
        self.launch_replica(command, readiness, 0).await
    }

    async fn launch_replica(&mut self, command: Command, readiness: Readiness, replica: usize) -> Result<()> {
        let file_name = Path::new(command.get_program()).file_name().unwrap_or_default();
        let program = format!("{}{}", file_name.display(), suffix(replica));
        let (name, log) = (format!("{}/{program}", self.cluster), self.folder.join(format!("{program}.log")));
        self.processes.push(Process::launch(name, command, log, readiness).await?);
        Ok(())
    }
}

fn suffix(replica: usize) -> String {
    if replica == 0 { String::new() } else { format!("-{}", replica + 1) }
}

pub(super) fn flag(name: &str, path: &Path) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(path);
    flag
}
