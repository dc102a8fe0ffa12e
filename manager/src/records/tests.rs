use std::time::Duration;

use fleetq_core::*;
use fleetq_crds::fleet::{Assignment, AssignmentSpec, QueuePolicy};
use fleetq_crds::jobs::BatchJob;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Classes, jobs, queues, workers, workloads};

fn object<T: DeserializeOwned>(spec: &Value, status: &Value) -> T {
    serde_json::from_value(json!({"metadata": {}, "spec": spec, "status": status})).unwrap()
}

fn queue(spec: &Value) -> ClusterQueueRecord {
    queues::cluster_queue(&object(spec, &Value::Null))
}

#[test]
fn a_queues_rules_of_preemption_and_fungibility_reach_the_core() {
    let record = queue(&json!({
        "preemption": {
            "withinClusterQueue": "LowerOrNewerEqualPriority",
            "reclaimWithinCohort": "LowerPriority",
            "borrowWithinCohort": {"policy": "LowerPriority", "maxPriorityThreshold": 50},
        },
        "flavorFungibility": {"whenCanBorrow": "TryNextFlavor", "preference": "PreemptionOverBorrowing"},
    }));
    let (within_queue, reclaim) = (WithinQueue::LowerOrNewerEqualPriority, Reclaim::LowerPriority);
    assert_eq!(record.preemption, PreemptionRules { within_queue, reclaim, borrow_up_to: Some(50) });
    assert_eq!(
        record.fungibility,
        Fungibility { stops_at_borrowing: false, stops_at_preemption: false, prefers_preemption: true }
    );
    assert!(queue(&json!({"flavorFungibility": {"whenCanPreempt": "MayStopSearch"}})).fungibility.stops_at_preemption);
    assert_eq!(
        queue(&json!({"preemption": {}, "flavorFungibility": {}, "fairSharing": {}})),
        ClusterQueueRecord::default()
    );
}

#[test]
fn a_threshold_counts_only_under_its_policy() {
    let up_to = |rule| queue(&json!({"preemption": {"borrowWithinCohort": rule}})).preemption.borrow_up_to;
    assert_eq!(up_to(json!({"policy": "LowerPriority"})), Some(i32::MAX));
    assert_eq!(up_to(json!({"policy": "Never", "maxPriorityThreshold": 50})), None);
}

#[test]
fn a_weight_is_read_in_any_notation_and_a_bad_one_is_a_problem() {
    let spec = |weight| json!({"fairSharing": {"weight": weight}});
    let cohort = |weight| queues::cohort(&object(&spec(weight), &Value::Null));
    for (written, weight) in [(json!(0), 0.0), (json!(2), 2.0), (json!("750m"), 0.75), (json!("1n"), 0.001)] {
        assert_eq!((queue(&spec(written.clone())).weight, cohort(written).weight), (Weight(weight), Weight(weight)));
    }
    for problem in [queue(&spec(json!(-1))).problem, cohort(json!(-1)).problem] {
        assert!(problem.unwrap().starts_with("spec.fairSharing.weight: \"-1\" is negative"));
    }
}

fn policy_of(duration: &str, preemptions: i32) -> QueuePolicy {
    let budget = json!({"preemptions": preemptions, "shield": duration});
    let spec = json!({
        "aging": {"interval": duration, "ceiling": 9},
        "preemption": {"minRuntime": duration, "budget": budget, "checkpointWait": duration, "maxLostWork": duration},
        "maxTerminationGrace": duration,
        "keepOnWorker": {"succeeded": duration, "failed": duration},
    });
    object(&spec, &Value::Null)
}

#[test]
fn every_setting_of_a_policy_reaches_the_core() {
    let spec = json!({
        "aging": {"interval": "1m", "ceiling": 9},
        "backfill": true,
        "placement": "InOrder",
        "preemption": {
            "victimOrder": "LeastLostWork",
            "minRuntime": "2m",
            "budget": {"preemptions": 3, "shield": "3m"},
            "checkpointWait": "4m",
            "maxLostWork": "5m",
        },
        "maxTerminationGrace": "6m",
        "requireCheckpointToBorrow": true,
        "keepOnWorker": {"succeeded": "7m", "failed": "8m"},
        "failover": "Fenced",
        "allowedFailover": ["Never"],
        "idleTimeout": "9m",
    });
    let minutes = Duration::from_mins;
    let expected = PolicyRecord {
        aging: Some(Aging { interval: minutes(1), ceiling: 9 }),
        backfill: true,
        cluster_order: fleetq_core::ClusterOrder::InOrder,
        victim_order: VictimOrder::LeastLostWork,
        min_runtime: minutes(2),
        budget: Some(Budget { preemptions: 3, shield: minutes(3) }),
        checkpoint_wait: minutes(4),
        max_lost_work: minutes(5),
        max_grace: minutes(6),
        checkpoint_to_borrow: true,
        keep_succeeded: minutes(7),
        keep_failed: minutes(8),
        idle_timeout: Some(minutes(9)),
        failover: fleetq_core::Failover::Fenced,
        allowed_failover: [false, false, true],
    };
    assert_eq!(queues::policy(&object(&spec, &Value::Null)), expected);
    assert_eq!(queues::policy(&QueuePolicy::default()), PolicyRecord::default());
}

#[test]
fn each_setting_that_falls_back_on_its_default_is_a_fault() {
    let unreadable = policy_of("1d", 0);
    assert_eq!((queues::policy(&unreadable), unreadable.spec.faults().len()), (PolicyRecord::default(), 9));
    let zeros = policy_of("0s", 1);
    assert_eq!(queues::policy(&zeros), PolicyRecord { keep_failed: Duration::ZERO, ..PolicyRecord::default() });
    let fields: Vec<String> = zeros.spec.faults().into_iter().map(|fault| fault.field).collect();
    let expected = ["aging.interval", "preemption.budget.shield", "preemption.maxLostWork", "maxTerminationGrace"];
    assert_eq!(fields, expected.map(|field| format!("spec.{field}")));
}

#[test]
fn a_never_class_or_a_closed_gate_forbids_preempting() {
    let classes = Classes { non_preempting: ["meek".to_owned()].into(), ..Classes::default() };
    let may = |spec: Value, status: Value| workloads::record(&object(&spec, &status), &classes).may_preempt;
    let class = |group, kind, name| json!({"priorityClassRef": {"group": group, "kind": kind, "name": name}});
    assert!(!may(class("scheduling.k8s.io", "PriorityClass", "meek"), json!({})));
    assert!(may(class("scheduling.k8s.io", "PriorityClass", "bold"), json!({})));
    assert!(may(class("kueue.x-k8s.io", "WorkloadPriorityClass", "meek"), json!({})));

    let labelled = |of_pods: [&str; 2]| {
        let mut spec = class("kueue.x-k8s.io", "WorkloadPriorityClass", "high");
        let pod_set = |name| json!({"name": name, "count": 1, "template": {"spec": {"priorityClassName": name}}});
        spec["podSets"] = json!(of_pods.map(pod_set));
        may(spec, json!({}))
    };
    assert_eq!([["bold", "brave"], ["bold", "meek"]].map(labelled), [true, false]);

    let gated = || json!({"preemptionGates": [{"name": "g"}]});
    let state = |name, position| json!({"preemptionGates": [{"name": name, "position": position, "lastTransitionTime": "2026-01-01T00:00:00Z"}]});
    let states = [json!({}), state("g", "Closed"), state("other", "Open"), state("g", "Open")];
    assert_eq!(states.map(|status| may(gated(), status)), [false, false, false, true]);
}

fn job(minimum: &str, seconds: &str) -> JobRecord {
    let metadata = json!({
        "labels": {"kueue.x-k8s.io/max-exec-time-seconds": seconds},
        "annotations": {"kueue.x-k8s.io/job-min-parallelism": minimum, "fleetq.dev/checkpoint-interval": "5m"},
    });
    let spec = json!({"parallelism": 4, "activeDeadlineSeconds": 70, "template": {"spec": {}}});
    jobs::record(&BatchJob, &json!({"metadata": metadata, "spec": spec}), &Classes::default())
}

#[test]
fn a_job_matches_its_workload_until_its_minimum_or_time_limit_changes() {
    let spec =
        json!({"maximumExecutionTimeSeconds": 60, "podSets": [{"count": 4, "minCount": 2, "template": {"spec": {}}}]});
    let workload = workloads::record(&object(&spec, &Value::Null), &Classes::default());
    assert_eq!((workload.time_limit, workload.pod_sets.unwrap()[0].min_count), (Some(Duration::from_mins(1)), Some(2)));
    let matches = [job("2", "60"), job("3", "60"), job("2", "61")].map(|job| job.outline == workload.outline);
    assert_eq!(matches, [true, false, false]);
}

#[test]
fn a_jobs_options_are_read_and_a_bad_one_is_a_problem() {
    let JobRecord { problem, checkpoint_interval, deadline, .. } = job("2", "60");
    assert_eq!(
        (problem, checkpoint_interval, deadline),
        (None, Some(Duration::from_mins(5)), Some(Duration::from_secs(70)))
    );
    // Its size stays as it is, so one that already runs is not evicted as edited.
    let faulty = job("9", "60");
    assert!(faulty.problem.unwrap().contains("job-min-parallelism]: \"9\" is not"));
    assert_eq!(faulty.outline.counts, [4]);
}

fn attempt(desired: &str, status: &Value) -> AssignmentRecord {
    let mut spec = json!(AssignmentSpec::default());
    spec["desired"] = json!(desired);
    spec["podSets"] =
        json!([{"name": "main", "requests": {}, "nodes": [{"name": "a", "pods": 2}, {"name": "b", "pods": 2}]}]);
    workers::assignment(&object::<Assignment>(&spec, status))
}

#[test]
fn the_answer_to_a_hold_is_never_taken_for_a_start() {
    let progress = |desired, status| attempt(desired, &status).report.progress;
    assert_eq!(progress("Hold", json!({"phase": "Accepted"})), Progress::Held);
    assert_eq!(progress("Run", json!({"phase": "Accepted"})), Progress::Pending);
    assert_eq!(progress("Run", json!({"phase": "Accepted", "jobUID": "7"})), Progress::Accepted);
}

#[test]
fn reclaimed_room_leaves_the_placement_and_never_exceeds_it() {
    let spare =
        [("a", 1), ("b", u32::MAX), ("b", 1), ("elsewhere", 5)].map(|(name, pods)| json!({"name": name, "pods": pods}));
    let status =
        json!({"reclaimed": {"main": spare, "other": spare}, "podsReady": true, "lastCheckpoint": 9, "saved": true});
    let AssignmentRecord { placement, report, .. } = attempt("Checkpoint", &status);
    assert_eq!(placement[0].nodes, [("a".into(), 1)]);
    assert_eq!(report.pods, PodsReport { ready: true, reclaimable: [("main".into(), 3)].into() });
    assert_eq!((report.told, report.last_checkpoint, report.saved), (Told::Checkpoint, Some(9), true));
}

#[test]
fn a_part_and_whether_it_saves_reach_the_core() {
    let mut spec = json!(AssignmentSpec::default());
    spec["part"] = json!({"index": 1, "parts": 2, "rankOffset": 3, "pods": 4, "worldSize": 7});
    let AssignmentRecord { part, report, .. } = workers::assignment(&object(&spec, &json!({"saves": true})));
    assert_eq!(part, Some(fleetq_core::Part { index: 1, parts: 2, rank_offset: 3, pods: 4, world_size: 7 }));
    assert_eq!((json!(part.map(workers::api_part)), report.saves), (spec["part"].clone(), true));
}
