//! The status of a custom kind on the manager. No rule binds it to one history, so it is the latest attempt's.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Finish, JobKind, Mirror, Outcome};
use crate::raw::{items, object_at};

pub(super) fn true_condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == kind && condition["status"] == "True")
}

/// A counter of a status, within the range that the API server takes.
pub(super) fn counter(status: &Value, field: &str) -> i64 {
    status[field].as_i64().unwrap_or(0).clamp(0, i32::MAX.into())
}

pub(super) fn whole_seconds(time: Timestamp) -> Value {
    json!(format!("{time:.0}"))
}

/// With the reason and message that `told` has.
pub(super) fn finish_of(outcome: Outcome, told: &Value) -> Finish {
    let text = |field| told[field].as_str().unwrap_or_default().to_owned();
    Finish { outcome, reason: text("reason"), message: text("message") }
}

pub(super) fn finish(status: &Value, ends: [&str; 2]) -> Option<Finish> {
    let mut each = ends.into_iter().zip([Outcome::Succeeded, Outcome::Failed]);
    each.find_map(|(kind, outcome)| Some(finish_of(outcome, true_condition(status, kind)?)))
}

pub(super) fn conclude(status: &mut Value, ends: [&str; 2], outcome: Outcome, message: &str, now: Timestamp) {
    let kind = ends[usize::from(outcome == Outcome::Failed)];
    let fresh = json!({"type": kind, "status": "True", "reason": kind, "message": "", "lastTransitionTime": whole_seconds(now)});
    let mut end = true_condition(status, kind).cloned().unwrap_or(fresh);
    if !message.is_empty() {
        end["message"] = json!(message);
    }
    let others =
        items(&status["conditions"]).iter().filter(|condition| ends.iter().all(|end| condition["type"] != *end));
    let all = others.cloned().chain([end]).collect();
    object_at(status, &[]).insert("conditions".to_owned(), all);
}

pub(super) fn mirrored(
    kind: &(impl JobKind + ?Sized),
    job: &Value,
    mirror: Mirror<'_>,
    now: Timestamp,
) -> Option<Value> {
    let outcome_of = |status: &Value| kind.finish(&json!({"status": status})).map(|finish| finish.outcome);
    let status = match mirror {
        _ if kind.finish(job).is_some() => return None,
        Mirror::Progress(remote) if outcome_of(remote).is_some() => return None,
        Mirror::Progress(remote) => remote.clone(),
        Mirror::Result { remote, outcome, message } => {
            let mut status = remote.clone();
            if outcome == Outcome::Failed {
                kind.conclude(&mut status, outcome, message, now);
            } else if outcome_of(remote) != Some(outcome) {
                kind.conclude(&mut status, outcome, "", now);
            }
            status
        }
        Mirror::Idle => kind.idle_status(),
    };
    let is_same = status == job["status"] || job["status"].is_null() && status == json!({});
    (!is_same).then_some(status)
}
