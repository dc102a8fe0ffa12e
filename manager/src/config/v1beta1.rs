//! Files of the version `v1beta1`, in which two features have a switch and other defaults.

use serde_json::{Value, json};

use super::scheduling::{FINAL_SHARE, INITIAL_SHARE, NO_WAIT_GATE};

pub(super) fn is_version_of(config: &Value) -> bool {
    config["apiVersion"] == "config.kueue.x-k8s.io/v1beta1"
}

/// The same wishes as `v1beta2` puts them. The file's form has been checked.
pub(super) fn upgraded(old: &Value) -> Value {
    let mut config = old.clone();
    if old["fairSharing"]["enable"] != true {
        config["fairSharing"] = Value::Null;
    } else if old["fairSharing"]["preemptionStrategies"].as_array().is_none_or(Vec::is_empty) {
        config["fairSharing"]["preemptionStrategies"] = json!([FINAL_SHARE, INITIAL_SHARE]);
    }
    if old["waitForPodsReady"]["enable"] != true {
        config["waitForPodsReady"] = Value::Null;
        config["featureGates"][NO_WAIT_GATE] = json!(true);
    } else if old["waitForPodsReady"]["blockAdmission"].is_null() {
        config["waitForPodsReady"]["blockAdmission"] = json!(true);
    }
    config
}
