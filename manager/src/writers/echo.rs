//! The echo of a worker's beat, which keeps its Fenced jobs running.

use std::time::Duration;

use fleetq_core::{Name, WriteResult};
use fleetq_crds::fleet::{Echo, Heartbeat, HeartbeatSpec};
use serde::de::IgnoredAny;

use super::Cluster;
use super::assignment::seconds;

/// By then a later echo has taken its place.
const DEADLINE: Duration = Duration::from_secs(5);

impl Cluster {
    pub(crate) fn echo(&self, cluster: Name, beat: i64) -> impl Future<Output = (Name, WriteResult)> + use<> {
        let timeout_seconds = seconds(self.worker_lost_timeout);
        let echo = Echo { manager: self.identity.clone(), cluster: cluster.to_string(), timeout_seconds };
        let name = echo.name();
        let heartbeat = Heartbeat::new(&name, HeartbeatSpec { beat, echo: Some(echo), ..HeartbeatSpec::default() });
        // It must not wait behind a flood of Assignments.
        let client = self.workers.client(&cluster).map(|client| client.urgent().with_deadline(DEADLINE));
        async move {
            let Some(client) = client else { return (cluster, WriteResult::Unknown) };
            let result =
                match client.api::<Heartbeat>(None).metadata_only().apply::<IgnoredAny>(&name, &heartbeat).await {
                    Ok(_) => WriteResult::Done,
                    // What a worker says stays out of logs and statuses: it has seen our token.
                    Err(error) if error.code() == Some(403) => WriteResult::Refused("forbidden".into()),
                    Err(error) => {
                        tracing::debug!(%cluster, code = error.code(), "cannot echo a beat");
                        WriteResult::Unknown
                    }
                };
            (cluster, result)
        }
    }
}
