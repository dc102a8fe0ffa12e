//! `/metrics`, over plain HTTP. The engine keeps counters and leases current, and is asked for the gauges at each scrape.

mod counters;
mod families;
mod gauges;
mod leases;
mod series;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use fleetq_core::{Event, LeaseRecord, Name, Report};
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::Mutex;

pub(crate) use self::gauges::Readings;
use self::leases::Leases;
use self::series::{Kind, Series};
use crate::inquiry::{Desk, Question, Reply};
use crate::milestones::Milestone;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
pub(crate) struct Metrics {
    registry: Arc<Registry>,
    leases: Arc<Leases>,
    series: Arc<Series>,
}

impl Metrics {
    pub(crate) fn new(holds_elections: bool) -> Self {
        let (mut registry, leases) = (Registry::default(), Arc::<Leases>::default());
        let series = Arc::new(Series::new(if holds_elections { "leader" } else { "standalone" }));
        registry.register_collector(Box::new(Arc::clone(&series)));
        registry.sub_registry_with_prefix("fleetq_quota_lease").register_collector(Box::new(Arc::clone(&leases)));
        Self { registry: Arc::new(registry), leases, series }
    }

    /// Serves until the process exits. Scrapes take turns, so that they leave the desk to others.
    pub(crate) async fn serve(&self, address: SocketAddr, desk: Desk) -> std::io::Result<()> {
        let (listener, metrics) = (TcpListener::bind(address).await?, Arc::new(Mutex::new(self.clone())));
        let scrape = async move || {
            let metrics = metrics.lock().await;
            let readings =
                if let Reply::Readings(now) = desk.ask(Box::new(Question::Readings)).await { Some(now) } else { None };
            let page = metrics.page(readings.as_ref());
            page.map(|page| ([(CONTENT_TYPE, OPEN_METRICS)], page)).or(Err(StatusCode::INTERNAL_SERVER_ERROR))
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/metrics", get(scrape))).into_future());
        Ok(())
    }

    pub(crate) fn recorder(&self) -> Recorder {
        Recorder { leases: Arc::clone(&self.leases), series: Arc::clone(&self.series) }
    }

    fn page(&self, readings: Option<&Readings>) -> Result<String, std::fmt::Error> {
        self.series.add(families::LEADER, &[], readings.is_some().into());
        if let Some(readings) = readings {
            readings.show(&self.series);
        }
        let mut page = String::new();
        let written = text::encode(&mut page, &self.registry);
        self.series.clear(|family| family.kind == Kind::Gauge);
        written.map(|()| page)
    }
}

/// One term's way to the metrics. Its series go with it, so that a deposed leader does not show what it last knew.
pub(crate) struct Recorder {
    leases: Arc<Leases>,
    series: Arc<Series>,
}

impl Recorder {
    pub(crate) fn on_milestone(&self, milestone: &Milestone) {
        counters::count(milestone, &self.series);
    }

    /// For a turn of the core in which it tried workloads.
    pub(crate) fn on_turn(&self, has_reserved: bool, took: Duration) {
        let result = [if has_reserved { "success" } else { "inadmissible" }];
        self.series.add(families::ATTEMPTS, &result, 1.0);
        self.series.add(families::ATTEMPT_DURATION, &result, took.as_secs_f64());
    }

    pub(crate) fn forget_queue(&self, name: &str) {
        self.series.forget_queue(name);
    }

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
        self.series.clear(|_| true);
    }
}

#[cfg(test)]
mod tests {
    use fleetq_core::{Activity, Debits, Donor, FlavorResource, Key, LeaseReport, Time, Toll, Usage};

    use super::*;

    fn series(metrics: &Metrics) -> Vec<String> {
        let page = metrics.page(None).unwrap();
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
        let metrics = Metrics::new(false);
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
    fn the_manual_lists_every_family() {
        let row = |family: &&series::Family| {
            let (suffix, kind) = match family.kind {
                Kind::Gauge => ("", "gauge"),
                Kind::Counter => ("_total", "counter"),
                Kind::Waits | Kind::Moments => ("", "histogram"),
            };
            let labels: Vec<String> = family.labels.iter().map(|label| format!("`{label}`")).collect();
            format!("| `{}{suffix}` | {kind} | {} | {} |\n", family.name, labels.join(", "), family.help)
        };
        let table: String = families::ALL.iter().map(row).collect();
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/metrics.md")).unwrap();
        assert!(manual.contains(&table), "docs/metrics.md must have these rows:\n{table}");
    }

    #[test]
    fn series_go_with_their_lease_and_with_the_term() {
        let metrics = Metrics::new(false);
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
