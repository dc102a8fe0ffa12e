//! `kubectl fleetq cordon`, `drain` and `uncordon`, which set the `stopPolicy` of a worker's WorkerPolicy.

use std::time::Duration;

use anyhow::{anyhow, bail};
use fleetq_client::{Client, Filter};
use fleetq_core::nearest;
use fleetq_crds::fleet::WorkerPolicy;
use fleetq_crds::kueue::MultiKueueCluster;
use fleetq_crds::{GoDuration, excerpt};
use kube::{Resource, ResourceExt};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::failure;
use crate::manager::Manager;
use crate::screen::{print, tell};

const MANAGER_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
pub struct Worker {
    /// The name of its MultiKueueCluster
    name: String,
}

#[derive(Debug, clap::Args)]
pub struct Drain {
    #[command(flatten)]
    worker: Worker,
    /// Return at once, and not when the worker is empty
    #[arg(long)]
    no_wait: bool,
    /// Fail if it is not empty by then. The drain goes on [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "no_wait")]
    timeout: Option<Duration>,
}

fn duration(text: &str) -> Result<Duration, String> {
    serde_json::from_value::<GoDuration>(json!(text))
        .map_err(|error| error.to_string())?
        .to_std()
        .map_err(|error| error.to_string())
}

impl Worker {
    pub async fn cordon(self, manager: &Manager) -> anyhow::Result<()> {
        let client = manager.connect().await?;
        if self.is_draining(&client).await? {
            return print(&format!("multikueuecluster.kueue.x-k8s.io/{} already cordoned, by a drain\n", self.name))
                .map(drop);
        }
        self.set(&client, "Hold", "cordoned").await
    }

    pub async fn uncordon(self, manager: &Manager) -> anyhow::Result<()> {
        self.set(&manager.connect().await?, "None", "uncordoned").await
    }

    async fn find(&self, client: &Client) -> anyhow::Result<MultiKueueCluster> {
        let all = client.api::<MultiKueueCluster>(None).list::<MultiKueueCluster>(&Filter::default()).await;
        let all = all.map_err(|error| failure("list the workers", &error))?;
        all.iter().find(|cluster| cluster.name_any() == self.name).cloned().ok_or_else(|| {
            let valid = nearest(&self.name, all.iter().map(ResourceExt::name_any));
            anyhow!("there is no worker {}; the nearest names are: {valid}", excerpt(&self.name))
        })
    }

    async fn is_draining(&self, client: &Client) -> anyhow::Result<bool> {
        let policy = client.api::<WorkerPolicy>(None).get::<Value>(&self.find(client).await?.name_any()).await;
        let policy = policy.map_err(|error| failure("read the WorkerPolicy", &error))?;
        Ok(policy.is_some_and(|policy| policy["spec"]["stopPolicy"] == "HoldAndDrain"))
    }

    /// The rest of its policy stays as it is.
    async fn set(&self, client: &Client, stop_policy: &str, happening: &str) -> anyhow::Result<()> {
        let (name, policies) = (self.find(client).await?.name_any(), client.api::<WorkerPolicy>(None));
        let policy = json!({
            "apiVersion": WorkerPolicy::api_version(&()), "kind": WorkerPolicy::kind(&()),
            "metadata": {"name": name}, "spec": {"stopPolicy": stop_policy},
        });
        let written = match policies.merge::<IgnoredAny>(&name, &policy).await {
            Err(error) if error.is_not_found() => policies.create(&policy).await,
            merged => merged,
        };
        written.map_err(|error| failure("write the WorkerPolicy", &error))?;
        print(&format!("multikueuecluster.kueue.x-k8s.io/{name} {happening}\n")).map(drop)
    }
}

impl Drain {
    pub async fn run(self, manager: &Manager) -> anyhow::Result<()> {
        let (client, started, mut told) = (manager.connect().await?, Instant::now(), String::new());
        self.worker.set(&client, "HoldAndDrain", "is being drained").await?;
        if self.no_wait {
            return Ok(());
        }
        loop {
            let conditions = self.worker.find(&client).await?.status.unwrap_or_default().conditions;
            match conditions.into_iter().find(|condition| condition.type_ == "Drained") {
                Some(drained) if drained.status == "True" => break,
                Some(draining) if draining.message != told => {
                    told = draining.message;
                    tell(&told);
                }
                None if !self.worker.is_draining(&client).await? => bail!("somebody has ended the drain"),
                None if told.is_empty() && started.elapsed() > MANAGER_PATIENCE => {
                    bail!("the drain is asked for, and no manager has begun it; see whether fleetq-manager runs")
                }
                _ => {}
            }
            if self.timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
                bail!(
                    "{} is not empty yet, and the drain goes on; `kubectl fleetq jobs -A` shows what is left",
                    self.worker.name
                );
            }
            sleep(Duration::from_millis(500)).await;
        }
        print(&format!("multikueuecluster.kueue.x-k8s.io/{} drained\n", self.worker.name)).map(drop)
    }
}
