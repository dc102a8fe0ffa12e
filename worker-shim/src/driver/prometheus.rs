//! Asks Prometheus which pods' GPUs are idle, by the series of NVIDIA's DCGM exporter.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetq_client::Client;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::watches::Sighting;
use crate::machine::{GpuReadings, Observation};

/// A scrape job that does not honour an exporter's labels keeps them under the second two names.
const POD_LABELS: &str = "namespace, pod, exported_namespace, exported_pod";

#[derive(Clone, Debug)]
pub struct Prometheus {
    pub client: Client,
    /// How often it is asked, and how far back each answer looks.
    pub period: Duration,
}

#[derive(Deserialize)]
struct Answer {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Sample>,
}

#[derive(Deserialize)]
struct Sample {
    metric: BTreeMap<String, String>,
    value: (f64, String),
}

impl Prometheus {
    /// A failure reads as no series, so that nothing counts as idle on an old answer.
    pub(super) async fn follow(self, sightings: mpsc::Sender<Sighting>) {
        let (query, mut has_failed) = (self.query(), false);
        loop {
            let answer = self.client.read::<Answer>(&["api", "v1", "query"], &[("query", &query)]).await;
            if let (Err(error), false) = (&answer, std::mem::replace(&mut has_failed, answer.is_err())) {
                tracing::warn!(%error, "Prometheus does not answer, so idle time is unknown; check --prometheus-url");
            }
            let readings = answer.map(|answer| readings(answer.data.result)).unwrap_or_default();
            if sightings.send(Sighting::Change(Observation::Gpus(readings))).await.is_err() {
                return;
            }
            tokio::time::sleep(self.period).await;
        }
    }

    /// For each pod: how many of its GPUs have been busy, and how many have not.
    fn query(&self) -> String {
        let peak = format!("max_over_time(DCGM_FI_DEV_GPU_UTIL[{}s])", self.period.as_secs());
        format!(r#"count_values by ({POD_LABELS}) ("busy", max by ({POD_LABELS}, UUID) ({peak}) > bool 0)"#)
    }
}

fn readings(samples: Vec<Sample>) -> GpuReadings {
    let mut all = GpuReadings::new();
    for Sample { mut metric, value: (_, count) } in samples {
        let mut label = |name: &str| metric.remove(&format!("exported_{name}")).or_else(|| metric.remove(name));
        let (Some(namespace), Some(pod), Ok(count)) = (label("namespace"), label("pod"), count.parse::<u32>()) else {
            continue;
        };
        let (measured, idle) = all.entry((namespace, pod)).or_default();
        *measured = measured.saturating_add(count);
        *idle = idle.saturating_add(if label("busy").as_deref() == Some("0") { count } else { 0 });
    }
    all
}
