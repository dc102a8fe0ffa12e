//! Deletes a job whose time of retention is over.

use fleetq_client::Guard;
use fleetq_core::{Key, Write, WriteResult};

use super::{Writers, Writing, at_once, send};

impl Writers<'_> {
    pub(super) fn delete_job(&self, key: Key) -> Writing {
        let (Some((kind, _)), Some(job)) = (self.store.job(&key), self.core.job(&key)) else {
            return at_once(key, Write::Job, WriteResult::Conflict);
        };
        let (api, name) = (self.cluster.client.api_of(&kind.resource(), Some(&key.namespace)), job.id.name.clone());
        let guard = Guard { uid: Some(job.id.uid.to_string()), resource_version: Some(job.version.to_string()) };
        let deleting = async move { api.delete(&name, &guard).await.map(|()| Vec::new()) };
        send(key, Write::Job, "delete the deactivated job", None, deleting)
    }
}
