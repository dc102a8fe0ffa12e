//! The keys under `leaderElection`.

use std::time::Duration;

use fleetq_client::election::{Rules, Timing};
use fleetq_crds::{FieldError, GoDuration};
use serde_json::Value;

use super::{at, dns_label, object_name, text};

const PERIODS: [&str; 3] =
    ["leaderElection.leaseDuration", "leaderElection.renewDeadline", "leaderElection.retryPeriod"];

/// The defaults are Kueue's, the Lease's name too, so that the two never act on one cluster at once.
pub(super) fn rules(config: &Value, own_namespace: &str) -> Result<Option<Rules>, FieldError> {
    if at(config, "leaderElection.leaderElect") == false {
        return Ok(None);
    }
    text(config, "leaderElection.resourceLock", "leases", lock)?;
    let period = |path, default_seconds| {
        let given = text(config, path, "0s", |text| GoDuration::from(text).to_std().map_err(|error| error.to_string()));
        given.map(|given| if given.is_zero() { Duration::from_secs(default_seconds) } else { given })
    };
    let timing = Timing {
        lease_duration: period(PERIODS[0], 15)?,
        renew_deadline: period(PERIODS[1], 10)?,
        retry_period: period(PERIODS[2], 2)?,
    };
    Ok(Some(Rules {
        namespace: text(config, "leaderElection.resourceNamespace", own_namespace, dns_label)?,
        name: text(config, "leaderElection.resourceName", "c1f6bfd2.kueue.x-k8s.io", object_name)?,
        timing: timing.check(PERIODS).map_err(|(path, problem)| FieldError::new(path, problem))?,
        advertised: None,
    }))
}

/// Nobody echoes a worker's beats during a takeover, nor for a beat or two around it.
pub(super) fn outlasts(rules: &Rules, worker_lost_timeout: Duration) -> Option<String> {
    let least = rules.timing.lease_duration + Duration::from_secs(5);
    (worker_lost_timeout < least).then(|| {
        format!(
            "multiKueue.workerLostTimeout is so short that a takeover may stop Fenced jobs; write at least {}s, or \
             shorten leaderElection.leaseDuration",
            least.as_secs()
        )
    })
}

fn lock(kind: &str) -> Result<(), String> {
    if kind == "leases" { Ok(()) } else { Err("is not supported: write leases".to_owned()) }
}
