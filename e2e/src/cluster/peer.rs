//! Kueue in fleetq's place, for figures side by side.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::User;
use super::servers::{Servers, flag};
use crate::host::Readiness;
use crate::{Objects, SYSTEM_NAMESPACE, parse_yaml};

/// Kueue has no setting for this folder.
const METRICS_CERTIFICATES: &str = "/etc/kueue/metrics/certs";
/// Its other webhooks are for integrations that stay off.
const HOOKED_RESOURCES: [&str; 5] = ["jobs", "workloads", "clusterqueues", "cohorts", "resourceflavors"];

/// A build of Kueue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    program: PathBuf,
    manifests: PathBuf,
}

impl Peer {
    /// `manifests` is the folder `config/components` of its source.
    pub fn new(program: &Path, manifests: &Path) -> Result<Self> {
        let find = |path: &Path| path.canonicalize().with_context(|| format!("cannot find {}", path.display()));
        let peer = Self { program: find(program)?, manifests: find(manifests)? };
        ensure!(
            peer.crds().is_dir() && peer.webhooks().is_file(),
            "{} lacks crd/bases or webhook/manifests.yaml; give the folder config/components of Kueue's source",
            manifests.display()
        );
        ensure!(
            ["tls.crt", "tls.key"].iter().all(|file| Path::new(METRICS_CERTIFICATES).join(file).is_file()),
            "Kueue does not start without tls.crt and tls.key in {METRICS_CERTIFICATES}; put any self-signed pair there"
        );
        Ok(peer)
    }

    pub(crate) fn crds(&self) -> PathBuf {
        self.manifests.join("crd/bases")
    }

    fn webhooks(&self) -> PathBuf {
        self.manifests.join("webhook/manifests.yaml")
    }

    /// With the concurrency that it ships with, and no limit on its requests.
    pub(super) async fn start(&self, servers: &mut Servers, objects: &Objects, user: User) -> Result<()> {
        let (health, webhook) = (servers.reserve()?, servers.reserve()?);
        std::fs::copy(&servers.credentials.certificate_file, servers.folder.join("tls.crt"))?;
        std::fs::copy(&servers.credentials.key_file, servers.folder.join("tls.key"))?;
        let concurrency = json!({
            "Job.batch": 5,
            "Workload.kueue.x-k8s.io": 10,
            "LocalQueue.kueue.x-k8s.io": 5,
            "ClusterQueue.kueue.x-k8s.io": 5,
        });
        let configuration = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "namespace": SYSTEM_NAMESPACE,
            "health": {"healthProbeBindAddress": health},
            "metrics": {"bindAddress": servers.reserve()?},
            "webhook": {"host": webhook.ip(), "port": webhook.port(), "certDir": servers.folder},
            "leaderElection": {"leaderElect": false},
            "internalCertManagement": {"enable": false},
            "clientConnection": {"qps": -1},
            "controller": {"groupKindConcurrency": concurrency},
            "integrations": {"frameworks": ["batch/job"]},
            "featureGates": {"VisibilityOnDemand": false},
        });
        std::fs::write(servers.configuration(0), configuration.to_string())?;
        let mut kueue = servers.command(&self.program);
        kueue.env("KUBECONFIG", servers.kubeconfig(user)).arg(flag("config", &servers.configuration(0)));
        servers.launch(kueue, Readiness::Http(health, "/readyz")).await?;

        let authority = BASE64_STANDARD.encode(&servers.credentials.authority_pem);
        let is_needed = |hook: &Value| HOOKED_RESOURCES.iter().any(|name| hook["rules"][0]["resources"][0] == *name);
        for mut registration in parse_yaml(&std::fs::read_to_string(self.webhooks())?)? {
            let hooks = registration["webhooks"].as_array_mut().context("Kueue's registration has no webhooks")?;
            hooks.retain(is_needed);
            for hook in hooks {
                let path = hook["clientConfig"]["service"]["path"].as_str().unwrap_or_default();
                hook["clientConfig"] = json!({"url": format!("https://{webhook}{path}"), "caBundle": authority});
            }
            objects.create(registration).await?;
        }
        Ok(())
    }
}
