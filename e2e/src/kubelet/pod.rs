//! One pod's life on its node, from binding to removal.

use std::sync::Arc;
use std::time::Duration;

use fleetq_client::Client;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Preconditions};
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::saves::keep_saving;
use super::script::{FOREVER, READY, Script};
use super::status::{Exit, State, Timeline};
use crate::History;

pub(super) const RETRY: Duration = Duration::from_millis(250);
const RESTART_BACKOFF: Duration = Duration::from_secs(2);
const TERMINATED: i32 = 143;
const KILLED: i32 = 137;

pub(super) struct Surroundings {
    pub cluster: String,
    pub client: Client,
    /// Only a kubelet deletes without a grace period, so fleetq's own client has no way to.
    pub forceful: kube::Client,
    pub history: History,
}

/// The latest news of a pod.
#[derive(Clone)]
pub(super) struct Seen {
    pub pod: Arc<Value>,
    pub gone: bool,
    pub ordered_exit: Option<i32>,
    pub ordered_saves: u32,
}

impl Seen {
    fn is_deleted(&self) -> bool {
        self.gone || self.pod["metadata"].get("deletionTimestamp").is_some()
    }

    fn has_ended(&self) -> bool {
        matches!(self.pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
    }

    fn is_ready(&self) -> bool {
        self.pod["metadata"]["annotations"][READY] != "false"
    }

    pub(super) fn metadata(&self, field: &str) -> &str {
        self.pod["metadata"][field].as_str().unwrap_or_default()
    }
}

/// Returns once the pod has ended and its object is gone.
pub(super) async fn live(surroundings: &Surroundings, mut seen: watch::Receiver<Seen>) {
    // Containers keep their own time, also while the API server cannot be told.
    let (status, statuses) = watch::channel(Value::Null);
    let life = Life { seen: seen.clone(), status, timeline: Timeline::new(), stop: None };
    tokio::join!(life.pass_through(surroundings), report(&surroundings.client, &seen, statuses));

    let _ = seen.wait_for(Seen::is_deleted).await;
    remove(&surroundings.forceful, &seen).await;
    let _ = seen.wait_for(|seen| seen.gone).await;
}

struct Life {
    status: watch::Sender<Value>,
    seen: watch::Receiver<Seen>,
    timeline: Timeline,
    /// When and with what code a deleted pod exits.
    stop: Option<(Instant, i32)>,
}

impl Life {
    async fn pass_through(mut self, surroundings: &Surroundings) {
        let Some(script) = self.wait_to_start().await else { return };
        let run = surroundings.history.begin(&surroundings.cluster, self.latest().pod);
        let exit = tokio::select! {
            never = keep_saving(surroundings, run, &script, self.seen.clone()) => match never {},
            exit = self.run(&script) => exit,
        };
        surroundings.history.end(run, exit.code);
        self.publish(&State::Ended(&exit));
    }

    fn publish(&self, state: &State<'_>) {
        self.status.send_replace(self.timeline.patch(&self.seen.borrow().pod, state));
    }

    fn latest(&mut self) -> Seen {
        self.seen.borrow_and_update().clone()
    }

    /// `None` for a pod that never starts.
    async fn wait_to_start(&mut self) -> Option<Script> {
        let mut reported = None;
        loop {
            let seen = self.latest();
            if seen.has_ended() || seen.is_deleted() {
                let exit = Exit { code: KILLED, reason: Some("ContainerStatusUnknown".to_owned()) };
                self.publish(&State::Ended(&exit));
                return None;
            }
            match Script::of(&seen.pod) {
                Ok(script) => return Some(script),
                Err(waiting) if reported.as_ref() == Some(&waiting) => self.seen.changed().await.ok()?,
                Err(waiting) => {
                    self.publish(&State::Waiting(&waiting));
                    reported = Some(waiting);
                }
            }
        }
    }

    async fn run(&mut self, script: &Script) -> Exit {
        let scripted = Exit { code: script.exit_code, reason: script.exit_reason.clone() };
        let mut restarts = 0;
        let code = loop {
            self.timeline.note_start(restarts);
            if let Some(code) = self.pass(script.run, script, true).await {
                break code;
            }
            if !script.restarts || self.stop.is_some() {
                return scripted;
            }
            self.publish(&State::BackingOff(&scripted));
            if let Some(code) = self.pass(RESTART_BACKOFF, script, false).await {
                break code;
            }
            restarts += 1;
        };
        Exit { code, reason: None }
    }

    /// Lets `time` pass. Returns an exit code if something ends the pod first.
    async fn pass(&mut self, time: Duration, script: &Script, is_running: bool) -> Option<i32> {
        let began = Instant::now();
        let mut was_ready = None;
        loop {
            let seen = self.latest();
            let edited = Script::of(&seen.pod).ok().filter(|_| is_running);
            let until = began + edited.map_or(time, |script| script.run);
            let ready = seen.is_ready();
            if is_running && was_ready.replace(ready) != Some(ready) {
                self.publish(&State::Running { ready });
            }
            if seen.ordered_exit.is_some() || seen.has_ended() {
                return seen.ordered_exit.or(Some(KILLED));
            }
            if seen.is_deleted() {
                // A second deletion can shorten the grace period.
                self.stop = self.stop.into_iter().chain([stop_of(&seen.pod, script)]).min();
            }
            let (stop_at, stop_code) = self.stop.unwrap_or((until + FOREVER, KILLED));
            tokio::select! {
                () = sleep_until(until) => return None,
                () = sleep_until(stop_at) => return Some(stop_code),
                Ok(()) = self.seen.changed() => {}
            }
        }
    }
}

/// Sends each latest status until the server has it. A pod that someone else marked as ended is left alone.
async fn report(client: &Client, seen: &watch::Receiver<Seen>, mut statuses: watch::Receiver<Value>) {
    while statuses.changed().await.is_ok() {
        loop {
            let (seen, patch) = (seen.borrow().clone(), statuses.borrow_and_update().clone());
            if seen.gone || seen.has_ended() {
                return;
            }
            let pods = client.api::<Pod>(Some(seen.metadata("namespace")));
            match pods.merge_status::<IgnoredAny>(seen.metadata("name"), &patch).await {
                Err(error) if error.is_transient() => sleep(RETRY).await,
                _ => break,
            }
        }
    }
}

async fn remove(forceful: &kube::Client, seen: &watch::Receiver<Seen>) {
    loop {
        let seen = seen.borrow().clone();
        let pods = kube::Api::<Pod>::namespaced(forceful.clone(), seen.metadata("namespace"));
        let this_one = Preconditions { uid: Some(seen.metadata("uid").to_owned()), resource_version: None };
        let at_once = DeleteParams::default().grace_period(0).preconditions(this_one);
        if seen.gone || pods.delete(seen.metadata("name"), &at_once).await.is_ok() {
            return;
        }
        sleep(RETRY).await;
    }
}

/// A forced deletion takes the object away at once, but the containers still get their grace period.
fn stop_of(pod: &Value, script: &Script) -> (Instant, i32) {
    let asked = pod["metadata"]["deletionGracePeriodSeconds"].as_u64().filter(|&seconds| seconds > 0);
    let grace = asked.or(pod["spec"]["terminationGracePeriodSeconds"].as_u64()).map_or(FOREVER, Duration::from_secs);
    (Instant::now() + script.stop.min(grace), if script.stop <= grace { TERMINATED } else { KILLED })
}
