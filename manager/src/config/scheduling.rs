//! The keys that steer the core's decisions. Their form has been checked.

use std::time::Duration;

use fleetq_core::{FairSharing, PodsReadyRules, Retention};
use fleetq_crds::{FieldError, GoDuration};
use serde_json::Value;

use super::{at, text};

pub(super) const FINAL_SHARE: &str = "LessThanOrEqualToFinalShare";
pub(super) const INITIAL_SHARE: &str = "LessThanInitialShare";
/// The one feature gate that fleetq has.
pub(super) const NO_WAIT_GATE: &str = "DisableWaitForPodsReady";

pub(super) fn fair_sharing(config: &Value) -> Result<Option<FairSharing>, FieldError> {
    const PATH: &str = "fairSharing.preemptionStrategies";
    if config["fairSharing"].is_null() {
        return Ok(None);
    }
    let listed: Vec<&str> = at(config, PATH).as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let fault = match listed[..] {
        [FINAL_SHARE] => return Ok(Some(FairSharing::FinalShare)),
        [INITIAL_SHARE] => return Ok(Some(FairSharing::InitialShare)),
        [FINAL_SHARE, INITIAL_SHARE] => return Ok(Some(FairSharing::FinalThenInitialShare)),
        [] => "is missing or empty",
        _ => "has a strategy twice, or the two in the wrong order",
    };
    Err(FieldError::new(PATH, format!("{fault}: write [{FINAL_SHARE}, {INITIAL_SHARE}], or one of the two")))
}

pub(super) fn pods_ready(config: &Value) -> Result<Option<PodsReadyRules>, FieldError> {
    let default = PodsReadyRules::default();
    let timeout = timeout_at(config, "waitForPodsReady.timeout")?.unwrap_or(default.timeout);
    let recovery = "waitForPodsReady.recoveryTimeout";
    let seconds = |key| Ok(count(config, key)?.map(|seconds| Duration::from_secs(seconds.into())));
    let rules = PodsReadyRules {
        timeout,
        recovery_timeout: if at(config, recovery).is_null() { Some(timeout) } else { timeout_at(config, recovery)? },
        block_admission: at(config, "waitForPodsReady.blockAdmission") == true,
        keeps_place: at(config, "waitForPodsReady.requeuingStrategy.timestamp") == "Creation",
        first_backoff: seconds("backoffBaseSeconds")?.unwrap_or(default.first_backoff),
        longest_backoff: seconds("backoffMaxSeconds")?.unwrap_or(default.longest_backoff),
        most_requeues: count(config, "backoffLimitCount")?,
    };
    match (config["featureGates"][NO_WAIT_GATE] == true, config["waitForPodsReady"].is_null()) {
        (false, _) => Ok(Some(rules)),
        (true, true) => Ok(None),
        (true, false) => Err(FieldError::new(
            "waitForPodsReady",
            format!("featureGates.{NO_WAIT_GATE} turns it off: remove one of them"),
        )),
    }
}

pub(super) fn retention(config: &Value) -> Retention {
    let after = |key| GoDuration::from(at(config, "objectRetentionPolicies.workloads")[key].as_str()?).to_std().ok();
    Retention { finished: after("afterFinished"), deactivated: after("afterDeactivatedByKueue") }
}

/// `None` if it is absent or zero. The times that it is measured from are stored in whole seconds.
fn timeout_at(config: &Value, path: &str) -> Result<Option<Duration>, FieldError> {
    text(config, path, "0s", |text| match GoDuration::from(text) {
        zero if zero.to_std() == Ok(Duration::ZERO) => Ok(None),
        other => other.at_least(Duration::from_secs(1)).map(Some).map_err(|error| error.to_string()),
    })
}

fn count(config: &Value, key: &str) -> Result<Option<u32>, FieldError> {
    let path = format!("waitForPodsReady.requeuingStrategy.{key}");
    let Some(number) = at(config, &path).as_i64() else { return Ok(None) };
    let count = i32::try_from(number).and_then(u32::try_from);
    count.map(Some).map_err(|_| FieldError::new(path, format!("is {number}: write 0 to {}", i32::MAX)))
}
