//! `kubectl fleetq join`: gives the manager an account on a worker that can do nothing else, and registers the worker.

mod account;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetq_client::{Client, Filter};
use fleetq_core::nearest;
use fleetq_crds::fleet::Heartbeat;
use fleetq_crds::kueue::{self, MultiKueueCluster, MultiKueueConfig};
use fleetq_crds::{excerpt, selector};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use self::account::ACCOUNT;
pub use self::account::rules;
use super::failure;
use crate::manager::Manager;
use crate::screen::{print, tell};

/// On the MultiKueueCluster: the UID of the worker's `kube-system`, and what `--server` last said.
const IDENTITY_ANNOTATION: &str = "fleetq.dev/joined-cluster";
const SERVER_ANNOTATION: &str = "fleetq.dev/joined-server";
/// A worker that was active stays so for up to 10 s under a credential that leads nowhere.
const PROBATION: Duration = Duration::from_secs(13);
const FIRST_CONFIG: &str = "fleet";
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// What the worker is to be called
    #[arg(value_parser = name)]
    name: String,
    /// A context with an administrator's rights on the worker. Its credentials are used once, and not stored
    #[arg(long, value_name = "NAME")]
    worker_context: String,
    /// The kubeconfig that has that context [default: the manager's]
    #[arg(long, value_name = "FILE")]
    worker_kubeconfig: Option<PathBuf>,
    /// Where the manager reaches the worker's API server [default: as before, or where that context does]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// A label for jobs' cluster selectors. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// The MultiKueueConfig to add it to [default: the only one, or a new one named fleet]
    #[arg(long, value_name = "NAME")]
    config: Option<String>,
    /// Grant no rights on pods and namespaces, which `logs` and `doctor` need
    #[arg(long)]
    no_insight: bool,
    /// Point the name at this cluster even if it stands for another, or was registered by hand
    #[arg(long)]
    replace: bool,
    /// The namespace of the manager on its cluster
    #[arg(long, value_name = "NAME", default_value = "kueue-system")]
    system_namespace: String,
    /// The namespace of the shim on the worker
    #[arg(long, value_name = "NAME", default_value = "kueue-system")]
    worker_namespace: String,
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_valid = selector::is_object_name(text) && text.len() <= 200;
    is_valid.then(|| text.to_owned()).ok_or("use up to 200 lower-case letters, digits, '-' and '.'")
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

impl Options {
    /// Every step is harmless when repeated, so a failure is mended by running it again.
    pub async fn run(mut self, manager: &Manager) -> anyhow::Result<()> {
        ensure!(
            self.server.as_ref().is_none_or(|url| url.starts_with("https://")),
            "--server: write it as https://HOST:PORT"
        );
        let client = manager.connect().await?;
        let config = self.config(&client).await?;
        let kubeconfig = self.worker_kubeconfig.clone().or_else(|| manager.kubeconfig.clone());
        let worker =
            Manager::new(kubeconfig, Some(self.worker_context.clone())).connect().await.context("the worker")?;
        let beats = worker.api::<Heartbeat>(None).list::<IgnoredAny>(&Filter::default()).await;
        beats.map_err(|error| failure("use the worker", &error))?;

        let system = worker.api::<Namespace>(None).get::<Namespace>("kube-system").await;
        let identity =
            system.map_err(|error| failure("identify the worker", &error))?.and_then(|it| it.uid()).unwrap_or_default();
        let known = client.api::<MultiKueueCluster>(None).get::<MultiKueueCluster>(&self.name).await;
        let known = known.map_err(|error| failure("read the MultiKueueCluster", &error))?;
        let notes = known.as_ref().map(ResourceExt::annotations);
        if let Some(notes) = notes.filter(|_| !self.replace) {
            ensure!(
                notes.get(IDENTITY_ANNOTATION) == Some(&identity),
                "{} is the name of another cluster, or was registered by hand; choose another name, or add --replace",
                self.name
            );
            self.server = self.server.or_else(|| notes.get(SERVER_ANNOTATION).cloned());
        }

        let token = account::grant(&worker, &self.worker_namespace, !self.no_insight).await?;
        let is_new = self.store(&client, &self.kubeconfig(&worker, &token)).await?;
        self.register(&client, &identity).await?;
        self.enlist(&client, config).await?;
        if is_new && known.is_some() {
            tell("Waiting until the manager has tried the new credential.");
            sleep(PROBATION).await;
        }
        self.wait(&client).await
    }

    /// The one to which it is to be added, if that exists.
    async fn config(&self, client: &Client) -> anyhow::Result<Option<MultiKueueConfig>> {
        let all = client.api::<MultiKueueConfig>(None).list::<MultiKueueConfig>(&Filter::default()).await;
        let all = all.map_err(|error| failure("list the MultiKueueConfigs", &error))?;
        let wanted = self.config.as_deref();
        let mut fitting = all.iter().filter(|config| wanted.is_none_or(|name| config.name_any() == name));
        match (fitting.next(), fitting.next()) {
            (Some(only), None) => Ok(Some(only.clone())),
            _ if all.is_empty() => Ok(None),
            _ => {
                let valid = nearest(wanted.unwrap_or_default(), all.iter().map(ResourceExt::name_any));
                bail!("--config: name the MultiKueueConfig to add it to, one of: {valid}")
            }
        }
    }

    fn kubeconfig(&self, worker: &Client, token: &str) -> Value {
        let server = worker.server();
        let pem = |der: &Vec<u8>| {
            let lines: Vec<String> = der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
            format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
        };
        let authorities = Some(server.authorities.iter().map(pem).collect::<String>()).filter(|pem| !pem.is_empty());
        let cluster = json!({
            "server": self.server.as_ref().unwrap_or(&server.url),
            "certificate-authority-data": authorities.map(|pem| BASE64_STANDARD.encode(pem)),
            "tls-server-name": server.tls_name,
        });
        let name = &self.name;
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": ACCOUNT, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": ACCOUNT}}],
        })
    }

    fn secret_name(&self) -> String {
        format!("{}-kubeconfig", self.name)
    }

    /// Says whether that changed the Secret.
    async fn store(&self, client: &Client, kubeconfig: &Value) -> anyhow::Result<bool> {
        let (name, data) = (self.secret_name(), json!({"kubeconfig": BASE64_STANDARD.encode(kubeconfig.to_string())}));
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data});
        let secrets = client.api::<Secret>(Some(&self.system_namespace)).metadata_only();
        let failed = |error| failure("store the credential", &error);
        let old = secrets.get::<Value>(&name).await.map_err(failed)?.unwrap_or_default();
        let new = secrets.apply::<Value>(&name, &secret).await.map_err(failed)?;
        Ok(old["metadata"]["resourceVersion"] != new["metadata"]["resourceVersion"])
    }

    /// The labels that it has are kept.
    async fn register(&self, client: &Client, identity: &str) -> anyhow::Result<()> {
        let labels: BTreeMap<_, _> = self.labels.iter().cloned().collect();
        let notes = json!({IDENTITY_ANNOTATION: identity, SERVER_ANNOTATION: self.server});
        let source = json!({"kubeConfig": {"locationType": "Secret", "location": self.secret_name()}, "clusterProfileRef": null});
        let metadata = json!({"name": self.name, "labels": labels, "annotations": notes});
        let patch = kueue_object("MultiKueueCluster", metadata, json!({"clusterSource": source}));
        let (clusters, mut whole) = (client.api::<MultiKueueCluster>(None), json!({}));
        json_patch::merge(&mut whole, &patch);
        let written = match clusters.merge::<IgnoredAny>(&self.name, &patch).await {
            Err(error) if error.is_not_found() => clusters.create(&whole).await,
            merged => merged,
        };
        written.map(drop).map_err(|error| failure("write the MultiKueueCluster", &error))
    }

    /// Guarded by the version that was read, so that two joins at once lose neither.
    async fn enlist(&self, client: &Client, config: Option<MultiKueueConfig>) -> anyhow::Result<()> {
        let configs = client.api::<MultiKueueConfig>(None);
        let written = match config {
            Some(config) if config.spec.clusters.contains(&self.name) => return Ok(()),
            Some(config) => {
                let clusters = [&config.spec.clusters[..], std::slice::from_ref(&self.name)].concat();
                let patch =
                    json!({"metadata": {"resourceVersion": config.resource_version()}, "spec": {"clusters": clusters}});
                configs.merge::<IgnoredAny>(&config.name_any(), &patch).await
            }
            None => {
                let name = self.config.as_deref().unwrap_or(FIRST_CONFIG);
                tell(&format!(
                    "Made MultiKueueConfig {}. Name it in an AdmissionCheck, and that in your queues.",
                    excerpt(name)
                ));
                configs
                    .create(&kueue_object("MultiKueueConfig", json!({"name": name}), json!({"clusters": [self.name]})))
                    .await
            }
        };
        written.map(drop).map_err(|error| failure("add it to the MultiKueueConfig, so run this again", &error))
    }

    async fn wait(&self, client: &Client) -> anyhow::Result<()> {
        let (started, name) = (Instant::now(), &self.name);
        loop {
            let stored: Option<MultiKueueCluster> = client.api::<MultiKueueCluster>(None).get(name).await?;
            let conditions = stored.and_then(|cluster| cluster.status).unwrap_or_default().conditions;
            match conditions.into_iter().find(|condition| condition.type_ == "Active") {
                Some(active) if active.status == "True" => break,
                _ if started.elapsed() < PATIENCE => sleep(POLL).await,
                Some(inactive) => bail!("{name} is registered, and not active: {}", inactive.message),
                None => bail!("{name} is registered, and no manager has looked at it; see whether fleetq-manager runs"),
            }
        }
        print(&format!("multikueuecluster.kueue.x-k8s.io/{name} joined\n")).map(drop)
    }
}

fn kueue_object(kind: &str, metadata: Value, spec: Value) -> Value {
    let api_version = json!(format!("{}/{}", kueue::GROUP, kueue::VERSION));
    Value::from_iter([("apiVersion", api_version), ("kind", json!(kind)), ("metadata", metadata), ("spec", spec)])
}
