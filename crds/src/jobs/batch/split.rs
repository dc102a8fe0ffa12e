//! A Job that runs in parts, each an Indexed Job of its own on another cluster.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{counter, indexes::Indexes};
use crate::{
    FieldError,
    fleet::{MAX_CLUSTERS_ANNOTATION, Part},
    kueue::MIN_PARALLELISM_ANNOTATION,
    raw::items,
};

/// Each part's controller sees only its own pods, so no rule can work that counts or names those of the whole Job.
pub(super) fn faults(job: &Value) -> Vec<FieldError> {
    let spec = &job["spec"];
    let minimum = format!("metadata.annotations[{MIN_PARALLELISM_ANNOTATION}]");
    let rules = [
        (spec["completionMode"] != "Indexed", "spec.completionMode", "needs numbered pods; write Indexed"),
        (
            spec["completions"] != spec["parallelism"],
            "spec.completions",
            "runs all its pods at once; set it equal to parallelism",
        ),
        (!spec["successPolicy"].is_null(), "spec.successPolicy", "succeeds only when all its pods have; remove this"),
        (
            spec["maxFailedIndexes"].as_i64() > Some(0),
            "spec.maxFailedIndexes",
            "cannot count failed indexes across clusters; write 0",
        ),
        (
            job["metadata"]["annotations"][MIN_PARALLELISM_ANNOTATION].is_string(),
            &minimum,
            "starts with all its pods or none; remove this",
        ),
    ];
    let fault = |(_, field, problem): (bool, &str, &str)| {
        FieldError::new(field, format!("a job that may be split {problem}, or remove {MAX_CLUSTERS_ANNOTATION}"))
    };
    rules.into_iter().filter(|(is_broken, ..)| *is_broken).map(fault).collect()
}

/// It has the conditions of all parts, so it tells why the gang ended, and not whether it has.
pub(super) fn joined_status(parts: &[(Part, Value)]) -> Value {
    let statuses = || parts.iter().map(|(_, status)| status);
    if statuses().all(|status| status.as_object().is_none_or(serde_json::Map::is_empty)) {
        return json!({});
    }
    let sum = |field| statuses().map(|status| counter(status, field)).sum::<i64>();
    // A part's controller may still count a pod as ready that it is stopping.
    let ready = statuses().map(|status| counter(status, "ready").min(counter(status, "active")));
    let times = |field: &'static str| statuses().filter_map(move |it| it[field].as_str()?.parse::<Timestamp>().ok());
    let indexes = |field: &str| {
        let of_part = |(part, status): &(Part, Value)| {
            (Indexes::parse(status[field].as_str().unwrap_or_default(), part.pods.into()), part.rank_offset)
        };
        Indexes::joined(parts.iter().map(of_part)).to_string()
    };
    json!({
        "active": sum("active"),
        "ready": ready.sum::<i64>(),
        "terminating": sum("terminating"),
        "succeeded": sum("succeeded"),
        "failed": sum("failed"),
        "completedIndexes": indexes("completedIndexes"),
        "failedIndexes": indexes("failedIndexes"),
        "startTime": times("startTime").min().map(|time| time.to_string()),
        "completionTime": times("completionTime").max().map(|time| time.to_string()),
        "conditions": statuses().flat_map(|status| items(&status["conditions"])).collect::<Vec<_>>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::{BatchJob, JobKind, Mirror, Outcome};

    const NINE: &str = "2027-01-01T09:00:00Z";
    const TEN: &str = "2027-01-01T10:00:00Z";
    const ELEVEN: &str = "2027-01-01T11:00:00Z";

    /// The status of a Job of five pods, in parts of three and two.
    fn shown(statuses: [Value; 2], outcome: Option<Outcome>) -> Value {
        let part = |index, rank_offset, pods| Part { index, parts: 2, rank_offset, pods, world_size: 5 };
        let parts: Vec<_> = [part(0, 0, 3), part(1, 3, 2)].into_iter().zip(statuses).collect();
        let remote = &joined_status(&parts);
        let spec = json!({"completionMode": "Indexed", "completions": 5, "parallelism": 5, "backoffLimitPerIndex": 0});
        let mirror =
            outcome.map_or(Mirror::Progress(remote), |outcome| Mirror::Result { remote, outcome, message: "" });
        BatchJob.mirrored_status(&json!({"spec": spec}), mirror, Timestamp::MAX).unwrap_or_default()
    }

    fn complete(pods: u32, at: &str) -> Value {
        let conditions = json!([{"type": "Complete", "status": "True", "reason": "CompletionsReached"}]);
        let indexes = format!("0-{}", pods - 1);
        json!({"startTime": NINE, "completionTime": at, "succeeded": pods, "completedIndexes": indexes, "conditions": conditions})
    }

    #[test]
    fn a_part_that_is_complete_does_not_end_the_job() {
        let running = json!({"startTime": TEN, "active": 2, "ready": 2, "succeeded": 1, "completedIndexes": "1"});
        assert_eq!(
            shown([running, complete(2, TEN)], None),
            json!({"startTime": NINE, "active": 2, "ready": 2, "succeeded": 3, "completedIndexes": "1,3,4"})
        );
    }

    #[test]
    fn the_job_is_complete_when_its_last_part_was() {
        let status = shown([complete(3, ELEVEN), complete(2, TEN)], Some(Outcome::Succeeded));
        assert_eq!([&status["completionTime"], &status["completedIndexes"]], [ELEVEN, "0-4"]);
        assert_eq!(status["succeeded"], 5);
    }

    #[test]
    fn a_failed_part_gives_the_reason_even_beside_one_that_is_complete() {
        let conditions = json!([{"type": "Failed", "status": "True", "reason": "FailedIndexes"}]);
        let failed = json!({"failed": 1, "failedIndexes": "1", "conditions": conditions});
        let status = shown([complete(3, TEN), failed], Some(Outcome::Failed));
        let ends = items(&status["conditions"]).iter().map(|condition| [&condition["type"], &condition["reason"]]);
        assert_eq!(ends.collect::<Vec<_>>(), [["FailureTarget", "FailedIndexes"], ["Failed", "FailedIndexes"]]);
        assert_eq!([&status["completedIndexes"], &status["failedIndexes"]], ["0-2", "4"]);
        assert_eq!(status.get("completionTime"), None);
    }

    #[test]
    fn a_part_cannot_speak_for_the_pods_of_another() {
        let boastful = json!({"ready": 3, "completedIndexes": "2-18446744073709551615", "failed": -4});
        assert_eq!(
            shown([boastful, json!({"startTime": TEN, "active": 2, "failed": 1})], None),
            json!({"startTime": TEN, "active": 2, "failed": 1, "completedIndexes": "2"})
        );
    }
}
