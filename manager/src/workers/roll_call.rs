//! Asks the shim to beat at once. A worker gets no job before a new beat, which would add a period to a takeover.

use fleetq_client::Api;
use fleetq_crds::fleet::{Heartbeat, HeartbeatSpec, ROLL_CALL};
use k8s_openapi::jiff::Timestamp;
use serde::de::IgnoredAny;
use tokio_util::task::AbortOnDropHandle;

pub(super) enum RollCall {
    Needless,
    Due,
    Made { _request: AbortOnDropHandle<()> },
}

impl RollCall {
    /// If it fails, the next ordinary beat does as well.
    pub(super) fn make(&mut self, heartbeats: &Api) {
        if matches!(self, Self::Due) {
            // The number only has to differ from the stored one.
            let spec = HeartbeatSpec { beat: Timestamp::now().as_millisecond(), ..HeartbeatSpec::default() };
            let (api, call) = (heartbeats.clone(), Heartbeat::new(ROLL_CALL, spec));
            let request = tokio::spawn(async move { _ = api.apply::<IgnoredAny>(ROLL_CALL, &call).await });
            *self = Self::Made { _request: AbortOnDropHandle::new(request) };
        }
    }
}
