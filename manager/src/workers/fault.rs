//! Why a worker is unusable, in words for its MultiKueueCluster's status.
//!
//! A message stays the same while its cause does, or each retry would cost a write. So none has an address, a count or
//! anything that the worker said; a cut link alone yields refusals, resets and timeouts in turn.

use fleetq_client::{ConnectError, Error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    pub(super) reason: &'static str,
    pub(super) message: String,
}

const CONNECTION_FAILED: &str = "ClientConnectionFailed";

impl Fault {
    fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    pub(super) fn bad_kubeconfig(message: impl Into<String>) -> Self {
        Self::new("BadKubeConfig", message)
    }

    pub(super) fn insecure_kubeconfig(message: impl Into<String>) -> Self {
        Self::new("InsecureKubeConfig", message)
    }

    pub(super) fn bad_profile(message: String) -> Self {
        Self::new("BadClusterProfile", message)
    }

    pub(super) fn no_providers() -> Self {
        let message = "the manager's configuration allows no credential plugin for ClusterProfiles; list one under \
                       multiKueue.clusterProfile.accessProviders, or use spec.clusterSource.kubeConfig";
        Self::new("MultiKueueClusterProfileFeatureDisabled", message)
    }

    pub(super) fn rejected_credentials() -> Self {
        Self::new("Unauthorized", "the worker rejects the kubeconfig's credentials; renew them")
    }

    pub(super) fn stuck_watch() -> Self {
        let message = "the worker's API server answers reads, but its watches deliver nothing; \
                       turn off response buffering in any proxy in front of it";
        Self::new(CONNECTION_FAILED, message)
    }

    pub(super) fn refused(origin: &str, error: &ConnectError) -> Self {
        let message = format!("{origin}: {error}");
        match error {
            ConnectError::Insecure(_) => Self::insecure_kubeconfig(message),
            _ => Self::bad_kubeconfig(message),
        }
    }

    pub(super) fn of_call(error: &Error) -> Self {
        // What a worker says is not logged either: it has seen our token.
        tracing::debug!(code = error.code(), error = error.code().is_none().then(|| error.message()), "a call failed");
        match error.code() {
            Some(401) => Self::rejected_credentials(),
            Some(403) => Self::new(
                "Unauthorized",
                "the kubeconfig's user may not list and watch assignments, capacityslices and heartbeats of \
                 fleetq.dev on the worker; grant it those rights",
            ),
            Some(404) => Self::new(
                "ShimNotInstalled",
                "the worker does not serve fleetq's kinds; apply the output of `fleetq-worker-shim crds` there and \
                 start the shim",
            ),
            Some(_) => Self::new(
                CONNECTION_FAILED,
                "the worker's API server answers with errors; check its health and any proxy in front of it",
            ),
            None if error.is_untrusted_server() => Self::new(
                CONNECTION_FAILED,
                "the worker's API server has a certificate that has expired or that the kubeconfig does not trust; \
                 check certificate-authority-data, server and tls-server-name",
            ),
            None => Self::new(
                CONNECTION_FAILED,
                "the worker's API server cannot be reached or does not answer; check that it runs, the network, and \
                 the kubeconfig's server",
            ),
        }
    }
}
