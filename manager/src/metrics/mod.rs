//! `/metrics`, over plain HTTP. Each subject is a collector with a state of its own, which the engine keeps current.

mod leases;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use fleetq_core::{Event, LeaseRecord, Name, Report};
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use self::leases::Leases;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
pub(crate) struct Metrics {
    registry: Arc<Registry>,
    leases: Arc<Leases>,
}

impl Default for Metrics {
    fn default() -> Self {
        let (mut registry, leases) = (Registry::default(), Arc::<Leases>::default());
        registry.sub_registry_with_prefix("fleetq_quota_lease").register_collector(Box::new(Arc::clone(&leases)));
        Self { registry: Arc::new(registry), leases }
    }
}

impl Metrics {
    /// Serves until the process exits.
    pub(crate) async fn serve(&self, address: SocketAddr) -> std::io::Result<()> {
        let (listener, metrics) = (TcpListener::bind(address).await?, self.clone());
        let scrape = async move || {
            metrics.page().map(|page| ([(CONTENT_TYPE, OPEN_METRICS)], page)).or(Err(StatusCode::INTERNAL_SERVER_ERROR))
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/metrics", get(scrape))).into_future());
        Ok(())
    }

    pub(crate) fn recorder(&self) -> Recorder {
        Recorder { leases: Arc::clone(&self.leases) }
    }

    fn page(&self) -> Result<String, std::fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }
}

/// One term's way to the metrics. Its series go with it, so that a deposed leader does not show what it last knew.
pub(crate) struct Recorder {
    leases: Arc<Leases>,
}

impl Recorder {
    /// Takes a lease with its creator, or its absence.
    pub(crate) fn on_lease(&self, name: &Name, lease: Option<(&LeaseRecord, Option<&str>)>) {
        match lease {
            Some((record, creator)) => self.leases.describe(name, record, creator.unwrap_or_default()),
            None => self.leases.forget(name),
        }
    }

    pub(crate) fn on_report(&self, report: &Report) {
        if let Report::Lease { name, status } = report {
            self.leases.show(name, status);
        }
    }

    pub(crate) fn on_event(&self, event: &Event) {
        if let Some(toll) = &event.toll {
            self.leases.count(toll);
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.leases.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use fleetq_core::{Activity, Debits, Donor, FlavorResource, Key, LeaseReport, Time, Toll, Usage};

    use super::*;

    fn series(metrics: &Metrics) -> Vec<String> {
        let page = metrics.page().unwrap();
        page.lines().filter_map(|line| line.strip_prefix("fleetq_quota_lease_")).map(str::to_owned).collect()
    }

    fn launch(recorder: &Recorder) {
        let record = LeaseRecord { cluster_queue: "hero".into(), cohort: "org".into(), ..LeaseRecord::default() };
        recorder.on_lease(&"launch".into(), Some((&record, Some("CORP\\\"al\"\n"))));
        let cpu = Usage::from([(FlavorResource { flavor: "f".into(), resource: "cpu".into() }, 1500)]);
        let status = LeaseReport {
            activity: Activity { active: true, reason: "Active", message: "".into() },
            cohort: record.cohort,
            not_after: Time(60_000),
            warnings: Vec::new(),
            heroes: vec![Key::new("team", "hero")],
            taken: Debits::from([(Donor::Queue("a".into()), cpu.clone()), (Donor::Cohort("org".into()), cpu)]),
        };
        recorder.on_report(&Report::Lease { name: "launch".into(), status });
    }

    fn evict(recorder: &Recorder) {
        let toll = Toll { lease: "launch".into(), cluster_queue: "b".into(), lost: Duration::from_millis(1250) };
        let (key, reason, message) = (Key::new("team", "job"), "Preempted".into(), "".into());
        recorder.on_event(&Event { key, job: None, warning: false, reason, message, toll: Some(Box::new(toll)) });
    }

    #[test]
    fn a_lease_has_these_series_and_its_creator_stays_text() {
        let metrics = Metrics::default();
        let recorder = metrics.recorder();
        launch(&recorder);
        evict(&recorder);
        evict(&recorder);
        let expected = [
            r#"info{lease="launch",cluster_queue="hero",cohort="org",created_by="CORP\\\"al\"\n"} 1"#,
            r#"active{lease="launch"} 1.0"#,
            r#"end_timestamp_seconds{lease="launch"} 60.0"#,
            r#"heroes{lease="launch"} 1.0"#,
            r#"taken{lease="launch",donor_kind="ClusterQueue",donor="a",flavor="f",resource="cpu"} 1.5"#,
            r#"taken{lease="launch",donor_kind="Cohort",donor="org",flavor="f",resource="cpu"} 1.5"#,
            r#"victims_total{lease="launch",cluster_queue="a"} 0"#,
            r#"victims_total{lease="launch",cluster_queue="b"} 2"#,
            r#"lost_gpu_seconds_total{lease="launch",cluster_queue="a"} 0.0"#,
            r#"lost_gpu_seconds_total{lease="launch",cluster_queue="b"} 2.5"#,
        ];
        assert_eq!(series(&metrics), expected);
    }

    #[test]
    fn series_go_with_their_lease_and_with_the_term() {
        let metrics = Metrics::default();
        let recorder = metrics.recorder();
        launch(&recorder);
        recorder.on_lease(&"launch".into(), None);
        evict(&recorder);
        assert_eq!(series(&metrics), [""; 0]);
        launch(&recorder);
        assert!(!series(&metrics).is_empty());
        drop(recorder);
        assert_eq!(series(&metrics), [""; 0]);
    }
}
