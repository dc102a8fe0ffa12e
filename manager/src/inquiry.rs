//! Questions that only the leader's engine can answer, since only it has a core.

use std::sync::Arc;

use axum::http::StatusCode;
use fleetq_crds::fleet::QuotaLease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use crate::metrics::Readings;
use crate::plan::LeasePlan;
use crate::view::LogQuery;

/// The engine schedules nothing while it answers, so few may wait.
const MOST_WAITING: usize = 8;
const MOST_LIGHT_WAITING: usize = 128;

/// A standby passes it on to the leader as JSON.
#[derive(Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "it travels in a box")]
pub(crate) enum Question {
    Plan { lease: QuotaLease, job: Value },
    Line(Stretch),
    Clusters,
    Queues,
    Findings,
    Dashboard,
    Readings,
    Explanation { namespace: String, name: String },
    Log { namespace: String, name: String, query: LogQuery },
}

impl Question {
    /// Whether the engine only hands it on.
    pub(crate) fn is_light(&self) -> bool {
        matches!(self, Self::Log { .. })
    }
}

/// A part of a queue's line.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stretch {
    /// With one, `queue` is a LocalQueue.
    pub(crate) namespace: Option<String>,
    pub(crate) queue: String,
    pub(crate) offset: usize,
    pub(crate) limit: usize,
}

/// As the visibility API shows it. Positions count from zero.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PendingWorkload {
    pub(crate) metadata: PendingMetadata,
    pub(crate) priority: i32,
    pub(crate) local_queue_name: String,
    pub(crate) position_in_cluster_queue: usize,
    pub(crate) position_in_local_queue: usize,
}

/// All that a caller learns of a Workload's metadata, which it may have no right to read.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PendingMetadata {
    name: String,
    namespace: String,
    creation_timestamp: Option<Time>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    owner_references: Vec<Owner>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    api_version: String,
    kind: String,
    name: String,
    uid: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Plan(LeasePlan),
    /// `None` if there is no such queue.
    Line(Option<Vec<PendingWorkload>>),
    Readings(Readings),
    /// As the caller is to get it.
    View(Value),
    /// Why there is none now, for the user.
    Unavailable(String),
    /// An HTTP status, and why.
    Refused(u16, String),
}

impl Reply {
    pub(crate) fn refused(code: StatusCode, why: &str) -> Self {
        Self::Refused(code.as_u16(), why.to_owned())
    }
}

#[derive(Debug)]
pub(crate) struct Inquiry {
    pub(crate) question: Box<Question>,
    pub(crate) reply_to: oneshot::Sender<Reply>,
}

/// Where the webhooks find this process's engine. It outlasts every term.
#[derive(Clone, Debug, Default)]
pub(crate) struct Desk(watch::Sender<Option<(mpsc::Sender<Inquiry>, Arc<Semaphore>)>>);

impl Desk {
    /// For an engine that has listed its cluster. The desk closes when the receiver is dropped.
    pub(crate) fn open(&self) -> mpsc::Receiver<Inquiry> {
        let (sender, receiver) = mpsc::channel(MOST_LIGHT_WAITING + MOST_WAITING);
        self.0.send_replace(Some((sender, Semaphore::new(MOST_WAITING).into())));
        receiver
    }

    pub(crate) async fn ask(&self, question: Box<Question>) -> Reply {
        let (reply_to, reply) = oneshot::channel();
        let closed = || Reply::Unavailable("no manager leads and has read the queues yet".to_owned());
        let Some((engine, seats)) = self.0.borrow().clone().filter(|(engine, _)| !engine.is_closed()) else {
            return closed();
        };
        // Light ones take no seat, and leave room in the channel for those that do.
        let seat = (!question.is_light()).then(|| seats.try_acquire());
        let has_room = seat.as_ref().map_or(engine.capacity() > MOST_WAITING, Result::is_ok);
        if !has_room || engine.try_send(Inquiry { question, reply_to }).is_err() {
            return Reply::Unavailable("the manager is busy with other questions".to_owned());
        }
        reply.await.unwrap_or_else(|_| closed())
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn ask(desk: &Desk) -> impl Future<Output = Reply> {
        desk.ask(Box::new(Question::Plan { lease: QuotaLease::default(), job: Value::Null }))
    }

    fn is_unavailable(reply: Option<Reply>, why: &str) -> bool {
        matches!(reply, Some(Reply::Unavailable(told)) if told.contains(why))
    }

    #[test]
    fn nobody_waits_for_an_engine_that_is_absent_busy_or_gone() {
        let desk = Desk::default();
        assert!(is_unavailable(ask(&desk).now_or_never(), "no manager leads"));
        let engine = desk.open();
        let log = || Question::Log { namespace: String::new(), name: String::new(), query: LogQuery::default() };
        let told = (0..=MOST_LIGHT_WAITING).filter_map(|_| desk.ask(Box::new(log())).now_or_never());
        assert_eq!(told.count(), 1);
        let mut waiting: Vec<_> = (0..MOST_WAITING).map(|_| Box::pin(ask(&desk))).collect();
        assert!(waiting.iter_mut().all(|reply| reply.now_or_never().is_none()));
        assert!(is_unavailable(ask(&desk).now_or_never(), "busy"));
        drop(engine);
        assert!(waiting.iter_mut().all(|reply| is_unavailable(reply.now_or_never(), "no manager leads")));
    }
}
