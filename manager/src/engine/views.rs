//! Answers the questions of `kubectl fleetq`, the dashboard and the metrics. The core is only read.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use fleetq_client::{Client, Filter};
use fleetq_core::{Finding, Key, Name, Stage, some_of};
use fleetq_crds::fleet::{Heartbeat, SHIM_HEARTBEAT};
use futures::future::join_all;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::{Value, json};

use super::Engine;
use crate::inquiry::{Inquiry, Question, Reply};
use crate::logs::{self, Source};
use crate::metrics::Readings;
use crate::plan::LeasePlan;
use crate::records::jobs::metadata;
use crate::records::workers::assignment_name;

/// Of a worker's answer to `doctor`.
const WORKER_PATIENCE: std::time::Duration = std::time::Duration::from_secs(3);

impl Engine {
    /// What needs a worker's answer is left to a task, so that it holds up no job.
    pub(super) fn on_inquiry(&self, Inquiry { question, reply_to }: Inquiry) {
        if reply_to.is_closed() {
            return;
        }
        let list = |items| Reply::View(Value::from_iter([("items", items)]));
        let reply = match *question {
            Question::Plan { lease, job } => {
                Reply::Plan(self.plan(&lease, &job).unwrap_or_else(|obstacle| LeasePlan::obstructed(&obstacle)))
            }
            Question::Line(stretch) => Reply::Line(self.line(&stretch)),
            Question::Clusters => list(json!(self.core.cluster_views())),
            Question::Queues => list(json!(self.core.queue_views())),
            Question::Readings => Reply::Readings(Readings {
                queues: self.core.queue_views(),
                local_queues: self.core.local_queue_views(),
                clusters: self.core.cluster_views(),
            }),
            Question::Dashboard => Reply::View(self.dashboard()),
            Question::Explanation { namespace, name } => {
                let key = Key::new(namespace, name);
                self.core.explain(&key).map_or_else(|| unknown(&key), |found| Reply::View(json!(found)))
            }
            Question::Findings => {
                let finding = self.findings();
                return drop(tokio::spawn(async move { reply_to.send(list(json!(finding.await))) }));
            }
            Question::Log { namespace, name, query } => match self.log_sources(&Key::new(namespace.as_str(), name)) {
                Ok(sources) => {
                    return drop(tokio::spawn(
                        async move { reply_to.send(logs::page(&sources, &namespace, &query).await) },
                    ));
                }
                Err(refusal) => *refusal,
            },
        };
        _ = reply_to.send(reply);
    }

    fn findings(&self) -> impl Future<Output = Vec<Finding>> + use<> {
        let of_worker = |(cluster, wanted): (Name, _)| {
            let client = self.cluster.workers.client(&cluster)?.urgent().with_deadline(WORKER_PATIENCE);
            Some(missing_namespaces(client, cluster, wanted))
        };
        let asked: Vec<_> = self.core.namespaces_by_worker().into_iter().filter_map(of_worker).collect();
        let mut found = self.core.findings();
        async move {
            found.extend(join_all(asked).await.into_iter().flatten());
            found
        }
    }

    fn log_sources(&self, key: &Key) -> Result<Vec<Source>, Box<Reply>> {
        let stage = &self.core.workload(key).ok_or_else(|| unknown(key))?.status.stage;
        let refused = |code, why: &str| Box::new(Reply::refused(code, why));
        let attempt = self.core.latest_attempt(key);
        let source = |part: &fleetq_core::AttemptId| {
            let client = self.cluster.workers.client(&part.cluster);
            let unusable = || Reply::Unavailable(format!("the manager has no connection to {}", part.cluster));
            Ok(Source {
                cluster: part.cluster.clone(),
                client: client.ok_or_else(unusable)?,
                assignment: assignment_name(part),
            })
        };
        match stage {
            _ if !attempt.is_empty() => attempt.iter().map(source).collect(),
            Stage::Admitted(held) | Stage::Finished(_, Some(held)) if held.target.is_none() => {
                Err(refused(StatusCode::BAD_REQUEST, "its pods are on this cluster; use kubectl logs"))
            }
            Stage::Finished(..) => Err(refused(
                StatusCode::GONE,
                "it has ended, and its pods are gone; to keep those of later jobs, set keepOnWorker in the QueuePolicy",
            )),
            _ => Err(refused(StatusCode::TOO_EARLY, "it does not run; `kubectl fleetq explain` tells why")),
        }
    }
}

fn unknown(key: &Key) -> Reply {
    Reply::refused(StatusCode::NOT_FOUND, &format!("the manager knows no Workload {key}"))
}

async fn missing_namespaces(worker: Client, cluster: Name, mut wanted: BTreeSet<Name>) -> Option<Finding> {
    let (subject, own) = (format!("MultiKueueCluster {cluster}"), Filter::named(SHIM_HEARTBEAT));
    let (heartbeats, namespaces) = (worker.api::<Heartbeat>(None), worker.api::<Namespace>(None).metadata_only());
    let (beats, all) = (heartbeats.list::<Heartbeat>(&own), Filter::default());
    let (beats, present) = tokio::join!(beats, namespaces.list::<Value>(&all));
    if beats.is_ok_and(|beats| beats.iter().any(|beat| beat.spec.creates_namespaces)) {
        return None;
    }
    match present {
        Ok(present) => present.iter().for_each(|namespace| _ = wanted.remove(metadata(namespace, "name"))),
        Err(error) => {
            let mend = "set dispatcher.insight in its chart, or let the role fleetq-dispatcher list namespaces there";
            let problem = format!("its namespaces cannot be checked: {}", error.message());
            return Some(Finding::new(subject, &problem, mend).advice());
        }
    }
    let problem = format!("it lacks namespaces whose queues send jobs there: {}", some_of(&wanted));
    (!wanted.is_empty())
        .then(|| Finding::new(subject, &problem, "create them there, or give its shim --create-namespaces"))
}
