use std::time::Duration;

use serde_json::json;

use crate::jobs::fixtures::{Fleet, GPU};

#[test]
fn each_job_starts_when_the_limits_of_those_before_it_have_run_out() {
    let mut fleet = Fleet::with_quota(&[("h100", 16)]);
    fleet.job("short", 8).running("h100", 100).limit(400);
    fleet.job("long", 8).running("h100", 100).limit(1100);
    fleet.job("a", 8).limit(200);
    fleet.job("b", 16).limit(50);
    fleet.job("c", 1);
    // Each end includes the default grace period of 30 s.
    assert_eq!(fleet.starts(), [("a", Some(330)), ("b", Some(1030)), ("c", Some(1110))]);
}

#[test]
fn the_maximum_execution_time_counts_earlier_runs_and_the_sooner_limit_decides() {
    for (deadline, most_grace, start) in [(None, 600, 530), (Some(300), 600, 230), (Some(9000), 5, 505)] {
        let mut fleet = Fleet::with_quota(&[("h100", 8)]);
        fleet.policy.max_grace = Duration::from_secs(most_grace);
        let workload = &mut fleet.job("now", 8).running("h100", 100).limit(deadline).workload;
        workload["spec"]["maximumExecutionTimeSeconds"] = json!(1000);
        workload["status"]["accumulatedPastExecutionTimeSeconds"] = json!(400);
        fleet.job("a", 8);
        assert_eq!(fleet.starts(), [("a", Some(start))]);
    }
}

#[test]
fn a_job_that_can_do_with_fewer_pods_starts_with_the_most_that_fit() {
    let mut fleet = Fleet::with_quota(&[("h100", 16)]);
    fleet.job("short", 7).running("h100", 0).limit(70);
    fleet.job("long", 1).pods(12, None).running_with(12, "h100", 0).done_with(3).limit(970);
    fleet.job("elastic", 2).pods(20, 2);
    fleet.job("one", 1);
    fleet.job("another", 1);
    assert_eq!(fleet.starts(), [("elastic", Some(100)), ("one", Some(100)), ("another", Some(1000))]);
}

#[test]
fn what_a_victim_frees_goes_to_the_job_that_claimed_it() {
    let mut fleet = Fleet::with_quota(&[("h100", 8)]);
    fleet.job("victim", 4).running("h100", 0).condition("Evicted", true, "Preempted", 0);
    fleet.job("older", 4);
    fleet.job("claimant", 8).claiming().limit(70);
    assert_eq!(fleet.starts(), [("older", Some(130))]);
}

#[test]
fn nothing_is_expected_behind_a_job_without_a_usable_limit() {
    for limit in [None, Some(i64::MAX), Some(i64::MAX - 30)] {
        let mut fleet = Fleet::with_quota(&[("h100", 8)]);
        fleet.job("now", 8).running("h100", 0).limit(70);
        fleet.job("a", 8).limit(limit);
        fleet.job("b", 8).limit(10);
        assert_eq!(fleet.starts(), [("a", Some(100)), ("b", None)]);
    }
}

#[test]
fn a_job_that_waits_though_its_quota_is_free_has_no_expected_start() {
    let mut fleet = Fleet::with_quota(&[("h100", 9)]);
    fleet.job("now", 8).running("h100", 0).limit(70);
    fleet.job("a", 8).limit(10);
    fleet.job("b", 1);
    assert_eq!(fleet.starts(), [("a", Some(100)), ("b", None)]);
    fleet.queue["spec"]["queueingStrategy"] = json!("StrictFIFO");
    assert_eq!(fleet.starts(), [("a", Some(100)), ("b", Some(100))]);
}

#[test]
fn a_job_above_the_nominal_quota_is_passed_unless_the_queue_is_strict() {
    let mut fleet = Fleet::with_quota(&[("h100", 8)]);
    fleet.job("now", 8).running("h100", 0).limit(70);
    fleet.job("a", 9);
    fleet.job("b", 8);
    assert_eq!(fleet.starts(), [("a", None), ("b", Some(100))]);
    fleet.queue["spec"]["queueingStrategy"] = json!("StrictFIFO");
    assert_eq!(fleet.starts(), [("a", None), ("b", None)]);
}

#[test]
fn a_job_waits_for_a_flavor_that_it_can_use() {
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
        {"matchExpressions": [{"key": "gpu", "operator": "NotIn", "values": ["spot"]}]},
    ]}}});
    let tolerations = json!([{"key": "spot", "operator": "Exists"}]);
    for (pod, start) in [
        (json!({}), 1000),
        (json!({"tolerations": tolerations}), 100),
        (json!({"tolerations": tolerations, "nodeSelector": {"gpu": "h100"}}), 1000),
        (json!({"tolerations": tolerations, "affinity": affinity}), 1000),
    ] {
        let mut fleet = Fleet::with_quota(&[("spot", 8), ("h100", 8)]);
        fleet.flavors[0]["spec"]["nodeTaints"] = json!([{"key": "spot", "effect": "NoSchedule"}]);
        fleet.job("cheap", 8).running("spot", 0).limit(70);
        fleet.job("dear", 8).running("h100", 0).limit(970);
        fleet.job("a", 8).pod(&pod);
        assert_eq!(fleet.starts(), [("a", Some(start))], "{pod}");
    }
}

#[test]
fn a_stopped_queue_and_an_uncovered_resource_give_no_expected_start() {
    let mut fleet = Fleet::with_quota(&[("h100", 8)]);
    fleet.job("now", 8).running("h100", 0).limit(70);
    fleet.job("a", 8).pod(&json!({"containers": [{"resources": {"requests": {GPU: 8, "cpu": 1}}}]}));
    fleet.job("b", 8);
    assert_eq!(fleet.starts(), [("a", None), ("b", Some(100))]);
    fleet.queue["spec"]["stopPolicy"] = json!("Hold");
    assert_eq!(fleet.starts(), [("a", None), ("b", None)]);
}

#[test]
fn a_donor_has_its_quota_back_when_the_hero_or_its_lease_ends() {
    for (limit, lease, start) in [
        (Some(500), Some(("Active", 9000)), Some(530)),
        (Some(9000), Some(("Active", 700)), Some(730)),
        (None, Some(("Active", 700)), Some(730)),
        (Some(9000), Some(("Expired", -1)), Some(100)),
        (Some(500), None, None),
    ] {
        let mut fleet = Fleet::with_quota(&[("h100", 16)]);
        match lease {
            Some((state, seconds_left)) => fleet.lease("hero", state, seconds_left),
            None => fleet.leases = None,
        }
        fleet.job("hero", 8).leasing().limit(limit);
        fleet.job("own", 8).running("h100", 0).limit(70);
        fleet.job("whole", 16);
        assert_eq!(fleet.starts(), [("whole", start)], "{limit:?}, {lease:?}");
    }
}

#[test]
fn a_heros_start_does_not_follow_from_its_queues_quota() {
    for (state, start) in [("Active", None), ("AnotherLeaseIsActive", Some(100))] {
        let mut fleet = Fleet::with_quota(&[("h100", 8)]);
        fleet.lease("shared", state, 9000);
        fleet.job("first", 8).running("h100", 0).limit(70);
        fleet.job("second", 8);
        assert_eq!(fleet.starts(), [("second", start)]);
    }
}

#[test]
fn a_job_is_forecast_by_what_the_manager_charges_and_listed_with_what_it_requests() {
    let mut fleet = Fleet::with_quota(&[("h100", 8)]);
    fleet.job("now", 8).running("h100", 0).limit(70);
    let entry = fleet.job("next", 1);
    entry.pod(&json!({"containers": [{"resources": {"limits": {"example.com/gpu": 2, "rdma/nic": 1}}}]}));
    entry.workload["status"]["resourceRequests"] = json!([{"name": "main", "resources": {GPU: "6"}}]);
    assert_eq!(fleet.starts(), [("next", Some(100))]);
    assert_eq!(fleet.list(None).rows.iter().find(|row| row.name == "next").unwrap().gpus, Some(2));
}
