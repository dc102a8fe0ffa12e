//! What a cluster autoscaler says of a ProvisioningRequest.

use std::collections::BTreeMap;

use serde_json::Value;

pub const REQUEST_API_VERSION: &str = "autoscaling.x-k8s.io/v1";
pub const REQUEST_KIND: &str = "ProvisioningRequest";

/// Each of these ends a request, even beside `Provisioned`.
const ENDINGS: [&str; 3] = ["Failed", "CapacityRevoked", "BookingExpired"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequestStatus {
    pub is_provisioned: bool,
    /// The condition that has ended it, with its reason and message.
    pub ending: Option<String>,
    pub details: BTreeMap<String, String>,
}

impl RequestStatus {
    pub fn read(request: &Value) -> Self {
        let status = &request["status"];
        let holding = |kind: &str| {
            status["conditions"].as_array()?.iter().find(|it| it["type"] == kind && it["status"] == "True")
        };
        let ending = ENDINGS.into_iter().find_map(|kind| {
            let condition = holding(kind)?;
            let [reason, message] = ["reason", "message"].map(|field| condition[field].as_str().unwrap_or_default());
            Some(format!("{kind} ({reason}): {message}"))
        });
        let details = status["provisioningClassDetails"].as_object().into_iter().flatten();
        let details = details.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())));
        Self { is_provisioned: holding("Provisioned").is_some(), ending, details: details.collect() }
    }
}
