//! Kubernetes Events. They are a courtesy: one that fails is not sent again, and no state depends on it.

use fleetq_client::Client;
use fleetq_core::{Event, Name, Time};
use fleetq_crds::jobs::{JobKind, pods::PodGroup};
use fleetq_crds::kueue::Workload;
use futures::FutureExt;
use k8s_openapi::api::core::v1 as core;
use kube::Resource;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Writers, Writing};
use crate::records::{api_time, digest};

impl Writers<'_> {
    pub(crate) fn event(&self, event: &Event) -> Writing {
        let Event { key, reason, message, .. } = event;
        tracing::info!(workload = %key, %reason, "{message}");
        let known = self.core.workload(key);
        // A pod group has no object but its Workload.
        let (api_version, kind, name, uid) = match event
            .job
            .as_ref()
            .filter(|job| *job.kind != *PodGroup.profile().kind)
        {
            Some(job) => (job.api_version.to_string(), &*job.kind, &job.name, Some(&job.uid)),
            None => {
                (Workload::api_version(&()).into_owned(), "Workload", &key.name, known.as_ref().map(|known| &known.uid))
            }
        };
        // A restarted manager meets every lasting problem anew, and this shows that it has been told already.
        let attempt = known.as_ref().map(|known| known.status.last_attempt);
        let announcement = Announcement {
            object: json!({"apiVersion": api_version, "kind": kind, "namespace": key.namespace, "name": name, "uid": uid}),
            occasion: digest(&(uid, attempt, reason, message)),
            warning: event.warning,
            reason: reason.clone(),
            message: message.clone(),
            at: self.now,
        };
        announcement.send(self.cluster.client.clone()).map(|()| None).boxed()
    }
}

pub(crate) struct Announcement {
    /// A reference to what it is about.
    pub(crate) object: Value,
    /// One occasion makes one Event, however often it is announced.
    pub(crate) occasion: u64,
    pub(crate) warning: bool,
    pub(crate) reason: Name,
    pub(crate) message: Name,
    pub(crate) at: Time,
}

impl Announcement {
    pub(crate) async fn send(self, client: Client) {
        let subject = self.object["name"].as_str().unwrap_or_default();
        let stem = subject[..subject.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let name = format!("{stem}.{:016x}", self.occasion);
        let body = json!({
            "metadata": {"name": name},
            "involvedObject": self.object,
            "type": if self.warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": self.message,
            "source": {"component": "fleetq-manager"},
            "count": 1,
            "firstTimestamp": api_time(self.at),
            "lastTimestamp": api_time(self.at),
        });
        // That is where Kubernetes keeps the Events of objects without a namespace.
        let namespace = self.object["namespace"].as_str().unwrap_or("default");
        let api = client.api::<core::Event>(Some(namespace)).metadata_only();
        let is_told = self.warning && api.exists(&name).await.unwrap_or(false);
        if !is_told
            && let Err(error) = api.create::<IgnoredAny>(&body).await
            && !error.is_already_exists()
        {
            tracing::warn!(%error, "cannot create an Event");
        }
    }
}
