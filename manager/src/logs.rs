//! Reads a stretch of a pod's log from its worker.
//!
//! A caller that follows a log asks again and again, each time for what came after its last line. So no stream lasts, and
//! neither a takeover nor a move of the job ends the following.

use std::time::Duration;

use axum::http::StatusCode;
use fleetq_client::{Chunks, Client, Error, Filter};
use fleetq_core::{Name, nearest};
use fleetq_crds::excerpt;
use fleetq_crds::fleet::ASSIGNMENT_LABEL;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::inquiry::Reply;
use crate::records::jobs::metadata;
use crate::view::{LogPage, LogQuery};

/// Of each call on the worker, and again of the reading.
const PATIENCE: Duration = Duration::from_millis(2500);
/// How long a follower's first new line waits for more.
const GATHER: Duration = Duration::from_millis(250);
const PAGE_BYTES: usize = 1 << 20;
/// The rest of a longer line is left out.
const LINE_BYTES: usize = 1 << 20;

/// One part of an attempt.
pub(crate) struct Source {
    pub(crate) cluster: Name,
    pub(crate) client: Client,
    pub(crate) assignment: String,
}

pub(crate) async fn page(sources: &[Source], namespace: &str, query: &LogQuery) -> Reply {
    read(sources, namespace, query).await.map_or_else(|refusal| *refusal, |page| Reply::View(json!(page)))
}

/// Only pods with the Assignment's label are read, whatever else the worker has in that namespace.
async fn read(sources: &[Source], namespace: &str, query: &LogQuery) -> Result<LogPage, Box<Reply>> {
    let after = query.after.as_deref().map(str::parse::<Timestamp>).transpose();
    let after = after.map_err(|_| Reply::refused(StatusCode::BAD_REQUEST, "after: write a line's time"))?;
    let mut pods = Vec::new();
    for (source, own) in futures::future::try_join_all(sources.iter().map(|source| pods_of(source, namespace))).await? {
        pods.extend(own.into_iter().map(|pod| (source, pod)));
    }
    let names = || pods.iter().map(|(_, pod)| metadata(pod, "name"));
    let chosen = names().position(|name| query.pod.as_deref().is_none_or(|wanted| wanted == name));
    let (source, pod) = &pods[chosen.ok_or_else(|| match &query.pod {
        Some(wanted) if !pods.is_empty() => {
            let message = format!("it has no pod {}; name one of: {}", excerpt(wanted), nearest(wanted, names()));
            Reply::refused(StatusCode::NOT_FOUND, &message)
        }
        _ => Reply::refused(StatusCode::TOO_EARLY, "it has no pods at the moment"),
    })?];
    let (client, name) = (source.client.urgent().with_deadline(PATIENCE), metadata(pod, "name"));
    let whole = client.api::<Pod>(Some(namespace)).list::<Value>(&Filter::named(name)).await;
    let pod = whole.map_err(|error| refusal(source, &error))?.pop().unwrap_or_default();
    if !pod["spec"]["nodeName"].is_string() {
        return Err(Reply::refused(StatusCode::TOO_EARLY, &format!("its pod {name} is on no node")).into());
    }
    let usual = pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"].as_str();
    let container = query.container.as_deref().or(usual).or(pod["spec"]["containers"][0]["name"].as_str());
    // The API server takes whole seconds.
    let (since, tail) =
        (after.map(|time| format!("{time:.0}")), query.tail.filter(|_| after.is_none()).map(|it| it.to_string()));
    let options = [
        ("timestamps", Some("true")),
        ("follow", query.follow.then_some("true")),
        ("container", container),
        ("sinceTime", since.as_deref()),
        ("tailLines", tail.as_deref()),
    ];
    let options: Vec<_> = options.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    let chunks = client.stream(&["api", "v1", "namespaces", namespace, "pods", name, "log"], &options).await;
    let mut page =
        LogPage { cluster: source.cluster.to_string(), pod: name.to_owned(), pods: pods.len(), ..LogPage::default() };
    let chunks = chunks.map_err(|error| refusal(source, &error))?;
    fill(&mut page, chunks, after, query.follow).await.map_err(|error| refusal(source, &error))?;
    Ok(page)
}

/// Their metadata, in rank order as far as their names tell it. Of two with one rank, the newer comes first.
async fn pods_of<'a>(source: &'a Source, namespace: &str) -> Result<(&'a Source, Vec<Value>), Reply> {
    let api = source.client.urgent().with_deadline(PATIENCE).api::<Pod>(Some(namespace)).metadata_only();
    let own = Filter::labels(format!("{ASSIGNMENT_LABEL}={}", source.assignment));
    let mut pods = api.list::<Value>(&own).await.map_err(|error| refusal(source, &error))?;
    pods.sort_by_cached_key(|pod| {
        let name = metadata(pod, "name");
        let stem = Some(metadata(pod, "generateName")).filter(|stem| !stem.is_empty()).unwrap_or(name);
        (stem.to_owned(), std::cmp::Reverse(metadata(pod, "creationTimestamp").to_owned()))
    });
    Ok((source, pods))
}

async fn fill(page: &mut LogPage, mut chunks: Chunks, after: Option<Timestamp>, follows: bool) -> Result<(), Error> {
    let (mut until, mut line, mut size) = (Instant::now() + PATIENCE, Vec::new(), 0);
    loop {
        let Ok(chunk) = timeout_at(until, chunks.next()).await else { break };
        let Some(chunk) = chunk? else {
            page.lines.extend(new_line(&line, after));
            return Ok(());
        };
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece.iter().take(LINE_BYTES.saturating_sub(line.len())));
            if piece.ends_with(b"\n") {
                size += new_line(&line, after).map_or(0, |new| {
                    page.lines.push(new);
                    line.len()
                });
                line.clear();
            }
        }
        if size >= PAGE_BYTES {
            break;
        }
        if follows && size > 0 {
            until = until.min(Instant::now() + GATHER);
        }
    }
    page.has_more = true;
    Ok(())
}

/// A kubelet puts the time and a space before each line.
fn new_line(bytes: &[u8], after: Option<Timestamp>) -> Option<(String, String)> {
    let text = String::from_utf8_lossy(bytes);
    let (time, words) = text.trim_end_matches(['\n', '\r']).split_once(' ')?;
    (Some(time.parse::<Timestamp>().ok()?) > after).then(|| (time.to_owned(), words.to_owned()))
}

fn refusal(Source { cluster, .. }: &Source, error: &Error) -> Reply {
    let message = error.message();
    match error.code() {
        Some(403) => {
            let mend = "set dispatcher.insight in that worker's chart, or let its role list pods and get pods/log";
            Reply::refused(
                StatusCode::FAILED_DEPENDENCY,
                &format!("the manager may not read logs on {cluster}; {mend}"),
            )
        }
        Some(400) if message.contains("is not valid") => Reply::refused(StatusCode::BAD_REQUEST, message),
        Some(400 | 404) => Reply::refused(StatusCode::TOO_EARLY, &format!("{cluster}: {message}")),
        _ => Reply::Unavailable(format!("{cluster}: {message}")),
    }
}
