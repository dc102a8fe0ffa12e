//! The Event that goes with a change in a worker's conditions.

use fleetq_core::Time;
use serde_json::{Value, json};

use super::status::DRAINED;
use crate::records::jobs::metadata;
use crate::writers::Announcement;

/// What has become of a MultiKueueCluster between two versions. A first connection is no news.
pub(super) fn of_worker(before: &Value, after: &Value, now: Time) -> Vec<Announcement> {
    let condition = |object: &Value, type_: &str| {
        let mut all = object["status"]["conditions"].as_array().into_iter().flatten();
        all.find(|condition| condition["type"] == type_).cloned()
    };
    let news = |type_: &str| {
        let (old, new) = (condition(before, type_), condition(after, type_)?);
        let holds = new["status"] == "True";
        let is_news = old.as_ref().map_or(!holds || type_ == DRAINED, |old| old["reason"] != new["reason"]);
        let name = metadata(after, "name");
        is_news.then(|| Announcement {
            object: json!({"apiVersion": after["apiVersion"], "kind": after["kind"], "name": name, "uid": metadata(after, "uid")}),
            occasion: crate::records::digest(&(type_, metadata(after, "uid"), metadata(after, "resourceVersion"))),
            warning: !holds && type_ != DRAINED,
            reason: if holds { type_ } else { new["reason"].as_str().unwrap_or_default() }.into(),
            message: new["message"].as_str().unwrap_or_default().into(),
            at: now,
        })
    };
    ["Active", DRAINED].into_iter().filter_map(news).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(conditions: &[(&str, &str, &str)]) -> Value {
        let condition = |(type_, status, reason): &_| json!({"type": type_, "status": status, "reason": reason});
        json!({"metadata": {"name": "west"}, "status": {"conditions": conditions.iter().map(condition).collect::<Value>()}})
    }

    #[test]
    fn each_change_of_reason_is_an_event_but_for_the_first_connection() {
        let active = ("Active", "True", "Active");
        let states = [
            worker(&[]),
            worker(&[active]),
            worker(&[("Active", "False", "ShimSilent")]),
            worker(&[("Active", "False", "Unauthorized")]),
            worker(&[active, (DRAINED, "False", "Draining")]),
            worker(&[active, (DRAINED, "False", "Draining")]),
            worker(&[active, (DRAINED, "True", "HoldAndDrain")]),
        ];
        let events = states.windows(2).flat_map(|pair| of_worker(&pair[0], &pair[1], Time(0)));
        let told: Vec<_> = events.map(|event| format!("{} {}", event.reason, event.warning)).collect();
        assert_eq!(told, ["ShimSilent true", "Unauthorized true", "Active false", "Draining false", "Drained false"]);
    }
}
