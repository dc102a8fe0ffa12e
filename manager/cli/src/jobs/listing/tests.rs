use std::time::Duration;

use fleetq_core::Aging;
use serde_json::json;

use super::*;
use crate::jobs::fixtures::{Fleet, GPU, at};

fn positions(listing: &Listing) -> Vec<(&str, Option<usize>)> {
    listing.rows.iter().map(|row| (row.name.as_str(), row.position)).collect()
}

#[test]
fn the_line_goes_by_priority_then_by_age_and_a_check_sends_a_job_to_its_end() {
    let mut fleet = Fleet::with_quota(&[]);
    fleet.job("retried", 1).condition("Evicted", true, "AdmissionCheck", 0);
    fleet.job("drained", 1).condition("Evicted", true, "ClusterQueueStopped", 0);
    fleet.job("broken", 1).condition("QuotaReserved", false, "Inadmissible", 0);
    fleet.job("plain", 1);
    fleet.job("urgent", 1).workload["spec"]["priority"] = json!(1);
    assert_eq!(
        positions(&fleet.list(None)),
        [("urgent", Some(1)), ("drained", Some(2)), ("plain", Some(3)), ("retried", Some(4)), ("broken", None)]
    );
}

#[test]
fn aging_lifts_a_job_by_one_class_an_interval_and_a_note_tells_if_it_is_not_visible() {
    let mut fleet = Fleet::with_quota(&[]);
    for (name, priority, age) in [("old", 0, 7200), ("has-run", 0, 9000), ("high", 20, 1), ("top", 30, 0)] {
        let entry = fleet.job(name, 1);
        entry.workload["spec"]["priority"] = json!(priority);
        entry.job["metadata"]["creationTimestamp"] = json!(at(-age));
        entry.workload["status"]["accumulatedPastExecutionTimeSeconds"] = json!((name == "has-run").then_some(1801));
    }
    let order = |fleet: &Fleet| {
        let listing = fleet.list(None);
        let names: Vec<_> = listing.rows.iter().map(|row| row.name.as_str()).collect();
        (names.join(" "), listing.notes.iter().any(|note| note == HIDDEN_AGING))
    };
    fleet.rungs = Some(vec![10, 20, 30]);
    assert_eq!(order(&fleet), ("top high has-run old".to_owned(), false));
    fleet.policy.aging = Some(Aging { interval: Duration::from_hours(1), ceiling: 25 });
    assert_eq!(order(&fleet), ("top old high has-run".to_owned(), false));
    fleet.rungs = None;
    assert_eq!(order(&fleet), ("top high has-run old".to_owned(), true));
}

#[test]
fn a_job_keeps_its_place_when_its_workload_is_replaced() {
    let mut fleet = Fleet::with_quota(&[]);
    fleet.job("plain", 1);
    fleet.job("edited", 1).job["metadata"]["creationTimestamp"] = json!(at(-9000));
    assert_eq!(positions(&fleet.list(None)), [("edited", Some(1)), ("plain", Some(2))]);
}

#[test]
fn other_namespaces_count_only_if_they_are_visible_and_a_note_says_which() {
    let mut fleet = Fleet::with_quota(&[]);
    fleet.job("theirs", 1).in_namespace("other");
    fleet.job("ours", 1);
    for (is_complete, position, scope) in [(true, 2, "each ClusterQueue"), (false, 1, "each LocalQueue")] {
        fleet.is_complete = is_complete;
        let listing = fleet.list(Some("team"));
        assert_eq!(positions(&listing), [("ours", Some(position))]);
        assert!(listing.notes[0].contains(scope), "{:?}", listing.notes);
    }
}

#[test]
fn each_stage_of_a_job_has_its_state_and_reason() {
    let mut fleet = Fleet::with_quota(&[]);
    fleet.job("Running", 1).running("h100", 0).job["status"]["ready"] = json!(1);
    fleet.job("Admitted", 1).running("h100", 0).job = json!(null);
    fleet.job("Starting", 1).running("h100", 0);
    fleet.job("Unknown", 1).running("h100", 0).workload["status"]["clusterName"] = json!("silent");
    fleet.job("Stopping", 1).running("h100", 0).condition("Evicted", true, "NodeFailures", 0);
    fleet.job("Reserved", 1).condition("QuotaReserved", true, "QuotaReserved", 0).workload["status"]["admissionChecks"] =
        json!([{"name": "budget", "state": "Pending", "message": "asking", "lastTransitionTime": at(0)}]);
    fleet.job("Preempting", 1).claiming();
    fleet.job("Pending", 1).condition("QuotaReserved", false, "Pending", 0);
    fleet.job("Backoff", 1).condition("Evicted", true, "AdmissionCheck", 0).workload["status"]["requeueState"] =
        json!({"requeueAt": at(60)});
    fleet.job("Inadmissible", 1).condition("QuotaReserved", false, "Inadmissible", 0);
    fleet.job("Unqueued", 1).workload = json!(null);
    fleet.job("Paused", 1).job["metadata"]["annotations"] = json!({"fleetq.dev/paused": "true"});
    fleet.job("Inactive", 1).workload["spec"]["active"] = json!(false);
    fleet.job("Failed", 1).running("h100", 0).condition("Finished", true, "Failed", 0);
    fleet.job("Succeeded", 1).running("h100", 0).condition("Finished", true, "Succeeded", 0);

    let rows = fleet.list(None).rows;
    assert_eq!(rows.len(), 15);
    for row in &rows {
        assert_eq!(row.state.to_string(), row.name);
    }
    let row = |state| rows.iter().find(|row| row.state == state).unwrap();
    assert_eq!(row(State::Running).cluster.as_deref(), Some("east"));
    assert_eq!(row(State::Unknown).reason, "its worker is not active: no answer");
    assert_eq!(row(State::Reserved).reason, "check budget: asking");
    assert_eq!(row(State::Pending).reason, "because Pending");
    assert_eq!(row(State::Backoff).expected_start, Some(at(60).0));
    assert_eq!(row(State::Failed).reason, "because Failed");
}

#[test]
fn a_job_with_quota_shows_the_gpus_that_it_still_holds() {
    let mut fleet = Fleet::with_quota(&[]);
    fleet.job("partial", 2).pods(8, 2).running_with(5, "h100", 0);
    fleet.job("shrunk", 2).pods(8, None).running_with(8, "h100", 0).done_with(6);
    assert_eq!(fleet.list(None).rows.iter().map(|row| row.gpus).collect::<Vec<_>>(), [Some(10), Some(4)]);
}

#[test]
fn gpus_are_summed_over_pods_and_an_uncountable_job_spoils_only_its_own_row() {
    let mut fleet = Fleet::with_quota(&[]);
    fleet.job("gang", 8).workload["spec"]["podSets"][0]["count"] = json!(4);
    fleet.job("bad", 1).pod(&json!({"containers": [{"resources": {"limits": {GPU: "-1"}}}]}));
    assert_eq!(fleet.list(None).rows.iter().map(|row| row.gpus).collect::<Vec<_>>(), [Some(32), None]);
}

#[test]
fn a_split_gang_shows_all_its_clusters_and_any_that_is_silent() {
    let mut fleet = Fleet::with_quota(&[]);
    fleet.job("wide", 8).running("h100", 0).dispatched(json!({"clusters": ["east", "silent"], "split": [1, 1]}));
    let row = fleet.list(None).rows.remove(0);
    assert_eq!((row.cluster.as_deref(), row.state), (Some("east,silent"), State::Unknown));
    assert_eq!(row.reason, "its worker silent is not active: no answer");
}
