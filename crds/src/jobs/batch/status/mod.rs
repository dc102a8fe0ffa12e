//! The status of the manager's Job, which tells of several attempts in the terms of one.
//!
//! The API server holds a Job's status to one history: counters that do not fall, one start, one outcome. A copy on a
//! worker starts from nothing and has its own clock, so its status is never taken over as it is. The new status is an
//! edit of the stored one, in the form in which the server stores it, so an unchanged status compares equal.

#[cfg(test)]
mod tests;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{BatchJob, counter, indexes::Indexes, true_condition};
use crate::{
    jobs::{JobKind, Mirror, Outcome, status::whole_seconds},
    raw::{items, object_at},
};

const SUSPENDED: &str = "Suspended";
/// The condition that commits a Job to an outcome, and the one that ends it so.
const SUCCESS: [&str; 2] = ["SuccessCriteriaMet", "Complete"];
const FAILURE: [&str; 2] = ["FailureTarget", "Failed"];

pub(super) fn mirrored(job: &Value, mirror: Mirror<'_>, now: Timestamp) -> Option<Value> {
    if BatchJob.finish(job).is_some() {
        return None;
    }
    let stored = Value::Object(job["status"].as_object().cloned().unwrap_or_default());
    let mut draft = Draft { job, status: stored.clone(), now };
    match mirror {
        // Any sign of a start would freeze the template, which has yet to get its admission's additions.
        Mirror::Progress(_) if BatchJob.templates_are_mutable(job) => return None,
        Mirror::Progress(remote) => draft.progress(remote),
        Mirror::Result { remote, outcome, message } => draft.result(remote, outcome, message),
        Mirror::Idle => draft.idle(),
    }
    (draft.status != stored).then_some(draft.status)
}

struct Draft<'a> {
    job: &'a Value,
    status: Value,
    now: Timestamp,
}

impl Draft<'_> {
    fn progress(&mut self, remote: &Value) {
        let active = counter(remote, "active");
        self.set_live_pods(active, counter(remote, "ready").min(active), counter(remote, "terminating"));
        self.take_ended_pods(remote);
        if active > 0 || remote["startTime"].is_string() {
            self.start(remote);
        }
    }

    fn result(&mut self, remote: &Value, outcome: Outcome, message: &str) {
        self.set_live_pods(0, 0, 0);
        self.set("uncountedTerminatedPods", None);
        if remote.as_object().is_some_and(|fields| !fields.is_empty()) {
            self.take_ended_pods(remote);
        }
        let started = self.start(remote);

        // Only someone else can have committed the Job, but that cannot be taken back.
        let is_committed = |[commitment, _]: [&str; 2]| true_condition(&self.status, commitment).is_some();
        let failed = is_committed(FAILURE) || (outcome == Outcome::Failed && !is_committed(SUCCESS));
        let (kinds, usual_reason) = if failed { (FAILURE, "Failed") } else { (SUCCESS, "CompletionsReached") };

        // A worker that is older than the manager ends a Job without committing it first.
        let told = kinds.iter().rev().find_map(|kind| true_condition(remote, kind));
        let text = |field| told.and_then(|condition| condition[field].as_str()).filter(|text| !text.is_empty());
        let message = if failed && !message.is_empty() { message } else { text("message").unwrap_or_default() };
        for kind in kinds {
            self.set_condition(kind, true, text("reason").unwrap_or(usual_reason), message);
        }

        if !failed && self.status["completionTime"].is_null() {
            let completed = time(&remote["completionTime"]).unwrap_or(self.now).min(self.now).max(started);
            self.set("completionTime", Some(whole_seconds(completed)));
        }
    }

    fn idle(&mut self) {
        let has_started = self.status["startTime"].is_string() || BatchJob.has_live_pods(self.job);
        self.set_live_pods(0, 0, 0);
        if has_started && BatchJob.is_suspended(self.job) {
            self.set("startTime", None);
            self.set_condition(SUSPENDED, true, "JobSuspended", "The job is suspended and none of its pods run");
        }
    }

    /// Records a start unless there is one, and returns its time. The worker's time counts if it is possible here.
    fn start(&mut self, remote: &Value) -> Timestamp {
        if !BatchJob.is_suspended(self.job) && true_condition(&self.status, SUSPENDED).is_some() {
            self.set_condition(SUSPENDED, false, "JobResumed", "The job was admitted again");
        }
        if let Some(started) = time(&self.status["startTime"]) {
            return started;
        }
        let created = time(&self.job["metadata"]["creationTimestamp"]).unwrap_or(Timestamp::UNIX_EPOCH);
        let started = time(&remote["startTime"]).unwrap_or(self.now).min(self.now).max(created);
        self.set("startTime", Some(whole_seconds(started)));
        started
    }

    fn set_live_pods(&mut self, active: i64, ready: i64, terminating: i64) {
        self.set_counter("active", active);
        self.set_counter("ready", ready);
        self.set_counter("terminating", terminating);
    }

    /// The counters show the most that any attempt reached. A sum would need a record of which attempts it covers.
    fn take_ended_pods(&mut self, remote: &Value) {
        let spec = &self.job["spec"];
        let is_indexed = spec["completionMode"] == "Indexed";
        let may_fall = is_indexed && spec["completions"] == spec["parallelism"];
        let least_succeeded = if may_fall { 0 } else { counter(&self.status, "succeeded") };
        self.set_counter("succeeded", counter(remote, "succeeded").max(least_succeeded));
        self.set_counter("failed", counter(remote, "failed").max(counter(&self.status, "failed")));

        if is_indexed {
            // The user may have lowered `completions` since the copy was made.
            let limit = spec["completions"].as_u64().unwrap_or(0);
            let indexes = |field| Indexes::parse(remote[field].as_str().unwrap_or_default(), limit);
            let completed = indexes("completedIndexes");
            self.set_text("completedIndexes", &completed.to_string());
            if !spec["backoffLimitPerIndex"].is_null() {
                self.set_text("failedIndexes", &indexes("failedIndexes").without(&completed).to_string());
            }
        }
    }

    /// Its time is the manager's, since `ttlSecondsAfterFinished` counts from there.
    fn set_condition(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let now = whole_seconds(self.now);
        let mut conditions = items(&self.status["conditions"]).to_vec();
        conditions.retain(|condition| condition["type"] != kind);
        conditions.push(json!({
            "type": kind,
            "status": if holds { "True" } else { "False" },
            "reason": reason,
            "message": message,
            "lastProbeTime": now,
            "lastTransitionTime": now,
        }));
        self.set("conditions", Some(Value::Array(conditions)));
    }

    fn set_counter(&mut self, field: &str, count: i64) {
        if counter(&self.status, field) != count {
            self.set(field, (count > 0).then(|| json!(count)));
        }
    }

    fn set_text(&mut self, field: &str, text: &str) {
        if self.status[field].as_str().unwrap_or_default() != text {
            self.set(field, (!text.is_empty()).then(|| json!(text)));
        }
    }

    fn set(&mut self, field: &str, value: Option<Value>) {
        let status = object_at(&mut self.status, &[]);
        match value {
            Some(value) => status.insert(field.to_owned(), value),
            None => status.remove(field),
        };
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
