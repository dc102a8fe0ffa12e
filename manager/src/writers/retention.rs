//! Deletes a job whose time of retention is over.

use fleetq_client::Guard;
use fleetq_core::{Key, Write, WriteResult};
use serde_json::Value;

use super::{Writers, Writing, at_once, send};
use crate::records::jobs::{metadata, objects_of};

impl Writers<'_> {
    pub(super) fn delete_job(&self, key: Key) -> Writing {
        let Some((kind, job)) = self.store.job(&key) else { return at_once(key, Write::Job, WriteResult::Conflict) };
        let api = self.cluster.client.api_of(&kind.resource(), Some(&key.namespace));
        let guarded = |object: &Value| {
            let [name, uid, version] =
                ["name", "uid", "resourceVersion"].map(|field| metadata(object, field).to_owned());
            (name, Guard { uid: Some(uid), resource_version: Some(version) })
        };
        let objects: Vec<_> = objects_of(kind, &job).iter().map(guarded).collect();
        let deleting = async move {
            for (name, guard) in objects {
                api.delete(&name, &guard).await?;
            }
            Ok(Vec::new())
        };
        send(key, Write::Job, "delete the deactivated job", None, deleting)
    }
}
