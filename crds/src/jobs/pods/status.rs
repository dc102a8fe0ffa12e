//! The status of a pod that stays gated on the manager while its copy runs elsewhere.

use serde_json::{Map, Value, json};

use crate::jobs::status::true_condition;
use crate::jobs::{Mirror, Outcome};
use crate::raw::{items, object_at};

/// Addresses are left out, since they lead nowhere on the manager cluster.
const SHOWN: [&str; 6] = ["phase", "reason", "message", "startTime", "conditions", "containerStatuses"];
const SHOWN_OF_CONTAINERS: [&str; 6] = ["name", "image", "imageID", "ready", "restartCount", "state"];

fn only(object: &Value, fields: &[&str]) -> Value {
    let kept: Map<_, _> =
        fields.iter().filter_map(|&field| Some((field.to_owned(), object.get(field)?.clone()))).collect();
    Value::Object(kept)
}

pub(super) fn is_ready(status: &Value) -> bool {
    status["phase"] == "Succeeded" || true_condition(status, "Ready").is_some()
}

pub(super) fn has_ended(status: &Value) -> bool {
    status["phase"] == "Succeeded" || status["phase"] == "Failed"
}

pub(super) fn brief(status: &Value) -> Value {
    let mut brief = only(status, &SHOWN);
    let ready = items(&status["conditions"]).iter().filter(|condition| condition["type"] == "Ready");
    brief["conditions"] = ready.map(|condition| only(condition, &["type", "status", "lastTransitionTime"])).collect();
    brief["containerStatuses"] =
        items(&status["containerStatuses"]).iter().map(|it| only(it, &SHOWN_OF_CONTAINERS)).collect();
    brief
}

/// The API server lets no container that has ended run again, so ends are shown only with the job's result.
pub(super) fn mirrored(stored: &Value, mirror: Mirror<'_>) -> Value {
    let shown = match mirror {
        _ if has_ended(stored) => return stored.clone(),
        Mirror::Progress(remote) if remote["phase"].is_null() || has_ended(remote) => return stored.clone(),
        Mirror::Progress(remote) => with_containers(remote, |state| state["terminated"].is_null()),
        Mirror::Result { remote, outcome, message } => {
            let mut shown = with_containers(remote, |state| state["terminated"].is_object());
            shown["conditions"] = json!([]);
            if outcome == Outcome::Succeeded || remote["phase"] == "Succeeded" {
                shown["phase"] = json!("Succeeded");
            } else {
                (shown["phase"], shown["message"]) = (json!("Failed"), json!(message));
            }
            shown
        }
        Mirror::Idle => {
            let gated = json!({"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"});
            json!({"phase": "Pending", "conditions": [gated]})
        }
    };
    let mut status = stored.clone();
    let fields = object_at(&mut status, &[]);
    fields.retain(|field, _| !SHOWN.contains(&field.as_str()));
    fields.extend(shown.as_object().cloned().into_iter().flatten().filter(|(_, value)| *value != json!([])));
    status
}

fn with_containers(remote: &Value, is_shown: impl Fn(&Value) -> bool) -> Value {
    let mut shown = brief(remote);
    let containers = items(&shown["containerStatuses"]).iter().filter(|container| is_shown(&container["state"]));
    shown["containerStatuses"] = containers.cloned().collect();
    shown
}
