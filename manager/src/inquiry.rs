//! Questions that only the leader's engine can answer, since only it has a core.

use fleetq_crds::fleet::QuotaLease;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use crate::plan::LeasePlan;

/// The engine schedules nothing while it answers, so few may wait.
const MOST_WAITING: usize = 4;

/// A standby passes it on to the leader as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Question {
    Plan { lease: QuotaLease, job: Value },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Plan(LeasePlan),
    /// Why there is none now, for the user.
    Unavailable(String),
}

#[derive(Debug)]
pub(crate) struct Inquiry {
    pub(crate) question: Box<Question>,
    pub(crate) reply_to: oneshot::Sender<Reply>,
}

/// Where the webhooks find this process's engine. It outlasts every term.
#[derive(Clone, Debug, Default)]
pub(crate) struct Desk(watch::Sender<Option<mpsc::Sender<Inquiry>>>);

impl Desk {
    /// For an engine that has listed its cluster. The desk closes when the receiver is dropped.
    pub(crate) fn open(&self) -> mpsc::Receiver<Inquiry> {
        let (sender, receiver) = mpsc::channel(MOST_WAITING);
        self.0.send_replace(Some(sender));
        receiver
    }

    pub(crate) async fn ask(&self, question: Box<Question>) -> Reply {
        let (reply_to, reply) = oneshot::channel();
        let sent = self.0.borrow().as_ref().map(|engine| engine.try_send(Inquiry { question, reply_to }));
        if let Some(Err(mpsc::error::TrySendError::Full(_))) = sent {
            return Reply::Unavailable("the manager is busy with other questions".to_owned());
        }
        let closed = || Reply::Unavailable("no manager leads and has read the queues yet".to_owned());
        if matches!(sent, Some(Ok(()))) { reply.await.unwrap_or_else(|_| closed()) } else { closed() }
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
        let mut waiting: Vec<_> = (0..MOST_WAITING).map(|_| Box::pin(ask(&desk))).collect();
        assert!(waiting.iter_mut().all(|reply| reply.now_or_never().is_none()));
        assert!(is_unavailable(ask(&desk).now_or_never(), "busy"));
        drop(engine);
        assert!(waiting.iter_mut().all(|reply| is_unavailable(reply.now_or_never(), "no manager leads")));
    }
}
