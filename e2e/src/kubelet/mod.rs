//! Plays the kubelet of every node of a cluster. No container runs: a pod's annotations say what it would do.

mod logs;
mod pod;
mod saves;
mod script;
mod status;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use fleetq_client::{Change, Client, Filter};
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use logs::{LogServer, serve_logs};
pub use script::{
    EXIT_CODE, EXIT_REASON, READY, RUN_SECONDS, SAVE_EVERY_SECONDS, SAVE_ON_REQUEST_SECONDS, STOP_SECONDS,
    WAITING_REASON,
};

use crate::{History, Run, lock};
use pod::{Seen, Surroundings};

type Pods = Arc<Mutex<HashMap<String, watch::Sender<Seen>>>>;

/// Starts the pods that kube-scheduler binds, ends them, and records their runs.
pub struct Kubelet {
    pods: Pods,
    _watch: AbortOnDropHandle<()>,
}

impl Kubelet {
    pub(crate) fn start(cluster: &str, client: Client, forceful: kube::Client, history: History) -> Self {
        let pods = Pods::default();
        let surroundings = Arc::new(Surroundings { cluster: cluster.to_owned(), client, forceful, history });
        Self { _watch: AbortOnDropHandle::new(tokio::spawn(follow(surroundings, pods.clone()))), pods }
    }

    /// Makes the pod exit for good, even one that is taking its time to stop. An ended run stays as it is.
    pub fn end(&self, run: &Run, exit_code: i32) {
        if let Some(pod) = lock(&self.pods).get(&run.pod_uid) {
            pod.send_modify(|seen| seen.ordered_exit = Some(exit_code));
        }
    }

    /// Makes a running pod save its state now, whatever its annotations say.
    pub fn save(&self, run: &Run) {
        if let Some(pod) = lock(&self.pods).get(&run.pod_uid) {
            pod.send_modify(|seen| seen.ordered_saves += 1);
        }
    }
}

async fn follow(surroundings: Arc<Surroundings>, pods: Pods) {
    let mut bound = surroundings.client.api::<Pod>(None).watch::<Value>(Filter::fields("spec.nodeName!="));
    let mut lives = JoinSet::new();
    loop {
        tokio::select! {
            Some(life) = lives.join_next() => if let Ok(uid) = life {
                lock(&pods).remove::<String>(&uid);
            },
            change = bound.next() => match change {
                Change::Applied(pod) => {
                    let uid = pod["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
                    let pod = Arc::new(pod);
                    let mut pods = lock(&pods);
                    if let Some(known) = pods.get(&uid) {
                        known.send_modify(|seen| seen.pod = pod);
                    } else {
                        let (sender, seen) = watch::channel(Seen { pod, gone: false, ordered_exit: None, ordered_saves: 0 });
                        pods.insert(uid.clone(), sender);
                        let surroundings = surroundings.clone();
                        lives.spawn(async move {
                            pod::live(&surroundings, seen).await;
                            uid
                        });
                    }
                }
                Change::Deleted(identity) => if let Some(pod) = lock(&pods).get(&identity.uid) {
                    pod.send_modify(|seen| seen.gone = true);
                },
                Change::Undecodable(..) | Change::Listed | Change::Failed(_) => {}
            },
        }
    }
}
