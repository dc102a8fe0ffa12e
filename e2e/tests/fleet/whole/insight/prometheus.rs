//! A real Prometheus, which scrapes the manager and a played DCGM exporter.

use std::process::Stdio;

use anyhow::{Context, Result};
use axum::{Router, routing::get};
use fleetq_client::{Client, Options};
use fleetq_lab::{History, Job, Port, Queue, Run, Tenant, eventually};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};
use tokio_util::task::AbortOnDropHandle;

use super::super::{set_policy, start, text};
use super::{gpu_seconds, wait_printed, wait_report};
use crate::bare_charts::queries;
use crate::harness::{exclusive, standard};

/// The job `sleeper` uses none of its GPUs, `half` every other one, and `unmeasured` has no series.
fn exporter_page(history: &History) -> String {
    let of_pod = |run: Run| {
        (0..run.gpus).map(move |gpu| {
            let (Run { namespace, pod_name, .. }, busy) = (&run, if run.job == "half" { gpu % 2 * 90 } else { 0 });
            format!("DCGM_FI_DEV_GPU_UTIL{{UUID=\"{pod_name}-{gpu}\",namespace=\"{namespace}\",pod=\"{pod_name}\"}} {busy}\n")
        })
    };
    history.matching(|run| run.is_running() && run.job != "unmeasured").into_iter().flat_map(of_pod).collect()
}

fn start_prometheus(t: &Tenant<'_>, port: &Port, exporter: &TcpListener, folder: &std::path::Path) -> Result<Child> {
    let manager = t.manager().metrics_address(t.manager().fleetq())?;
    // The exporter's target has a namespace of its own, as under Kubernetes' discovery.
    let dcgm =
        json!([{"targets": [exporter.local_addr()?], "labels": {"namespace": "gpu-operator", "pod": "exporter"}}]);
    let jobs = json!([
        {"job_name": "dcgm", "static_configs": dcgm},
        {"job_name": "fleetq", "static_configs": [{"targets": [manager]}]},
    ]);
    let configuration = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs});
    std::fs::write(folder.join("prometheus.yml"), configuration.to_string())?;
    let mut prometheus = Command::new("prometheus");
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    prometheus.arg(format!("--web.listen-address={}", port.address())).current_dir(folder);
    prometheus
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .context("cannot run prometheus; install it and put it on PATH")
}

#[test]
fn idle_gpus_are_counted_and_given_back_and_the_managers_metrics_can_be_queried() {
    exclusive(standard(), async |t| {
        let (port, folder, exporter) =
            (Port::reserve()?, tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0").await?);
        let _prometheus = start_prometheus(t, &port, &exporter, folder.path())?;
        let history = t.fleet().history().clone();
        let page = get(async move || ([("content-type", "text/plain; version=0.0.4")], exporter_page(&history)));
        let _exporter = AbortOnDropHandle::new(tokio::spawn(
            axum::serve(exporter, Router::new().route("/metrics", page)).into_future(),
        ));
        let url = format!("http://{}", port.address());
        t.worker(0)
            .restart_fleetq_with(&["--prometheus-url", &url, "--prometheus-period=2", "--log-format=json"])
            .await?;
        t.nodes_on(t.worker(0), &[1]).await?;
        for queue in ["notebooks", "training"] {
            set_policy(t, queue, json!({"idleTimeout": "3s"})).await?;
            t.queue(Queue::new(queue, 4)).await?;
        }
        start(t, Job::new("half", "training").gpus(4)).await?;
        start(t, Job::new("unmeasured", "notebooks")).await?;
        start(t, Job::new("sleeper", "notebooks").gpus(2)).await?;

        t.wait_running("sleeper", 0).await?;
        wait_printed(t, "explain sleeper -n ~", &["is Inactive", "idleTimeout"]).await?;
        assert_eq!((t.running("half").len(), t.running("unmeasured").len()), (1, 1));
        t.end("half", 0);
        let report = wait_report(t, "training", |report| gpu_seconds(report, "idle") > 0.0).await?;
        assert!((gpu_seconds(&report, "measured") - 2.0 * gpu_seconds(&report, "idle")).abs() < 0.01, "{report:#}");
        let last = t.worker(0).fleetq().log().lines().next_back().map(serde_json::from_str::<Value>);
        assert!(last.context("the shim has logged nothing")??["level"].is_string());

        let client = Client::connect_anonymously(url.parse()?, Options::new("test")).await?;
        let ask =
            async |query: &str| anyhow::Ok(client.read::<Value>(&["api", "v1", "query"], &[("query", query)]).await?);
        for (query, expected) in [
            (r#"kueue_admitted_workloads_total{cluster_queue="@notebooks"}"#, "2"),
            (r#"kueue_admission_wait_time_seconds_count{cluster_queue="@notebooks"}"#, "2"),
            (r#"kueue_evicted_workloads_total{cluster_queue="@notebooks",reason="Deactivated"}"#, "1"),
            (r#"kueue_cluster_queue_resource_usage{cluster_queue="@notebooks"}"#, "1"),
            (r#"fleetq_cluster_free_gpus{cluster="worker1",flavor="@gpu"}"#, "7"),
            ("sum(fleetq_cluster_active) + sum(fleetq_leader)", "3"),
        ] {
            let query = query.replace('@', &t.name(""));
            eventually(
                &query,
                async || ask(&query).await,
                |answer| text(&answer["data"]["result"][0]["value"][1]) == expected,
            )
            .await?;
        }
        for query in queries() {
            assert_eq!(ask(&query).await.context(query)?["status"], "success");
        }
        Ok(())
    });
}
