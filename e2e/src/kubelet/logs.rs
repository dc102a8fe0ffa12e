//! What a simulated pod prints, served as a kubelet serves it: its start, a step each second, its saves and its exit.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Router, routing::get};
use axum_server::tls_rustls::RustlsConfig;
use k8s_openapi::jiff::Timestamp;
use tokio_util::task::AbortOnDropHandle;

use crate::{History, Run};

const POLL: Duration = Duration::from_millis(200);

struct Source {
    cluster: String,
    history: History,
    /// One moment on both clocks, so that a line has the same time whenever it is read.
    origin: (Instant, Timestamp),
}

pub(crate) type LogServer = AbortOnDropHandle<std::io::Result<()>>;

pub(crate) fn serve_logs(
    listener: TcpListener,
    tls: RustlsConfig,
    cluster: &str,
    history: History,
) -> Result<LogServer> {
    let source = Source { cluster: cluster.to_owned(), history, origin: (Instant::now(), Timestamp::now()) };
    let routes =
        Router::new().route("/containerLogs/{namespace}/{pod}/{container}", get(log)).with_state(Arc::new(source));
    listener.set_nonblocking(true)?;
    let server = axum_server::from_tcp_rustls(listener, tls)?;
    Ok(AbortOnDropHandle::new(tokio::spawn(server.serve(routes.into_make_service()))))
}

async fn log(
    State(source): State<Arc<Source>>,
    Path((namespace, pod, _)): Path<(String, String, String)>,
    Query(options): Query<HashMap<String, String>>,
) -> Result<Body, (StatusCode, &'static str)> {
    let first = source.run(&namespace, &pod).ok_or((StatusCode::BAD_REQUEST, "the container is waiting to start"))?;
    let is_on = |option: &str| options.get(option).is_some_and(|value| value == "true");
    let (follows, has_times) = (is_on("follow"), is_on("timestamps"));
    let since: Option<Timestamp> = options.get("sinceTime").and_then(|time| time.parse().ok());
    let tail = options.get("tailLines").and_then(|count| count.parse().ok()).unwrap_or(usize::MAX);
    let skipped = lines(&first).len().saturating_sub(tail);
    let next = move |sent: Option<usize>| {
        let (source, namespace, pod) = (source.clone(), namespace.clone(), pod.clone());
        async move {
            let sent = sent?;
            if follows {
                tokio::time::sleep(POLL).await;
            }
            let run = source.run(&namespace, &pod)?;
            let all = lines(&run);
            let timed = all.iter().skip(sent).map(|(at, words)| (source.origin.1 + (*at - source.origin.0), words));
            let line = |(time, words)| if has_times { format!("{time:.9} {words}\n") } else { format!("{words}\n") };
            let text: String = timed.filter(|(time, _)| Some(*time) >= since).map(line).collect();
            Some((Ok::<_, Infallible>(text), (follows && run.is_running()).then_some(all.len())))
        }
    };
    Ok(Body::from_stream(futures::stream::unfold(Some(skipped), next)))
}

impl Source {
    fn run(&self, namespace: &str, pod: &str) -> Option<Run> {
        self.history
            .matching(|run| run.cluster == self.cluster && run.namespace == namespace && run.pod_name == pod)
            .pop()
    }
}

fn lines(run: &Run) -> Vec<(Instant, String)> {
    let mut lines = vec![(run.start, format!("{} started on {}/{}", run.pod_name, run.cluster, run.node))];
    lines.extend(
        (1..=run.duration().as_secs()).map(|step| (run.start + Duration::from_secs(step), format!("step {step}"))),
    );
    lines.extend(run.saves.iter().map(|at| (*at, "saved a checkpoint".to_owned())));
    lines.extend(run.end.zip(run.exit_code).map(|(at, code)| (at, format!("exited with {code}"))));
    lines.sort();
    lines
}
