//! QuotaLeases, and gangs that are split over clusters.

use serde_json::{Value, json};

use crate::bench::{Bench, assert_has, flavor, longest_wait, object, policy, queue, team};

const FOUR_NODES: &str = "--clusters 2 --gpus-per-cluster 16 --trace-start 2026-03-01T00:00:00Z";
/// Two teams fill the fleet, and save each hour. The hero comes half an hour after their first save.
const FULL: &str = "submit_time,duration,gpus,queue,checkpoint_interval,max_clusters\n\
                    0,10h,8,a,1h\n0,10h,8,a,1h\n0,10h,8,b,1h\n0,10h,8,b,1h\n5400,2h,24,hero,1h,2\n";

fn fleet(lease: &Value) -> Vec<Value> {
    let mut spec =
        json!({"clusterQueue": "hero", "cohort": "org", "reason": "launch run", "notAfter": "2026-03-02T00:00:00Z"});
    for (field, value) in lease.as_object().unwrap() {
        spec[field] = value.clone();
    }
    let queues =
        [("a", 16), ("b", 16), ("hero", 0)].map(|(name, gpus)| queue(name, gpus, json!({"cohortName": "org"})));
    [flavor(), object("QuotaLease", "launch", spec)].into_iter().chain(queues).collect()
}

#[test]
fn the_report_says_what_a_lease_took_from_whom_and_what_that_cost() {
    let bench = Bench::new(FULL).with_objects(&fleet(&json!({"donors": [{"clusterQueue": "a", "weight": "3"}]})));
    let report = bench.report(&format!("{FOUR_NODES} --stop-time 3m --restart-time 12m"));
    assert_has(&report, &json!({"finished": 5, "preemptions": 3, "gpuHoursLost": 18}));
    let lease = &report["leases"][0];
    let total = json!({"mostGpus": 24, "gpuHoursTaken": 49.2, "victims": 3, "gpuHoursLost": 18});
    assert_has(lease, &json!({"name": "launch", "neverActive": null, "heroes": 1}));
    assert_has(lease, &total);
    assert_has(&lease["donors"][0], &json!({"name": "a", "mostGpus": 16, "victims": 2, "gpuHoursLost": 12}));
    assert_has(&lease["donors"][1], &json!({"name": "b", "mostGpus": 8, "victims": 1, "gpuHoursLost": 6}));
    assert_eq!(longest_wait(&report, "hero"), 180);
}

#[test]
fn a_hero_starts_with_its_lease_and_when_that_ends_its_parts_save_and_stop_together() {
    let window = json!({"notBefore": "2026-03-01T02:00:00Z", "notAfter": "2026-03-01T03:30:00Z"});
    let mut objects = fleet(&window);
    objects.push(policy(json!({"preemption": {"checkpointWait": "10m"}})));
    let report = Bench::new(FULL).with_objects(&objects).report(&format!("{FOUR_NODES} --save-time 3m"));
    assert_has(&report["leases"][0], &json!({"gpuHoursTaken": 36, "victims": 3, "gpuHoursLost": 1.2}));
    let lost = json!({"unsavedWork": 0, "saving": 1.2});
    assert_has(team(&report, "hero"), &json!({"finished": 1, "preemptions": 1, "lostTo": lost}));
}

#[test]
fn a_hero_too_large_for_its_lease_evicts_nobody_and_the_report_says_why() {
    let limited = json!({"limits": [{"flavor": "gpu", "resource": "nvidia.com/gpu", "quantity": "16"}]});
    let mut objects = fleet(&limited);
    objects.last_mut().unwrap()["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["borrowingLimit"] = json!(0);
    let report = Bench::new(FULL).with_objects(&objects).report(FOUR_NODES);
    assert_has(&report, &json!({"finished": 4, "preemptions": 0}));
    let reason = report["unfinished"][0]["reason"].as_str().unwrap();
    assert!(reason.starts_with("When QuotaLease launch ended: Never fits"), "{reason}");
}

#[test]
fn a_lease_needs_the_trace_to_have_dates_and_one_outside_them_is_pointed_at() {
    let (bench, size) = (Bench::new(FULL).with_objects(&fleet(&json!({}))), "--clusters 2 --gpus-per-cluster 16");
    bench.assert_refused(size, "the trace has no dates: give its first job one with --trace-start");
    bench.assert_refused(&format!("{size} --trace-start 3600"), "write a date with the year first");
    let late = bench.run(&format!("{size} --trace-start 2027-01-01"));
    assert!(late.stderr.contains("launch lies outside the trace, whose jobs come from 2027-01-01"), "{}", late.stderr);
    assert!(late.stdout.contains("QuotaLease launch was never active: "), "{}", late.stdout);
}

#[test]
fn a_faulty_lease_is_refused_with_its_field() {
    for (spec, cause) in [
        (json!({"notAfter": null}), "spec.notAfter: is missing, but a lease must end"),
        (json!({"notAfter": "tomorrow"}), "spec.notAfter: "),
        (json!({"cohort": "orgg"}), r#"spec.cohort: there is no Cohort "orgg"; add it, or choose from: org"#),
        (json!({"donors": [{"clusterQueue": "c", "weight": 0}]}), r#"spec.donors: there is no ClusterQueue "c""#),
    ] {
        let cause = format!("QuotaLease launch is not valid:\n  {cause}");
        Bench::new(FULL).with_objects(&fleet(&spec)).assert_refused(FOUR_NODES, &cause);
    }
}

#[test]
fn a_job_larger_than_a_cluster_runs_only_over_enough_of_them() {
    let report = |row: &str| {
        let trace = format!("submit_time,duration,gpus,Max. clusters\n{row}\n");
        Bench::new(trace).report("--clusters 3 --gpus-per-cluster 16")
    };
    assert_has(&report("0,1h,36,3"), &json!({"finished": 1, "gpuHours": 36, "spanSeconds": 3600}));
    assert_has(&report("0,1h,36,2"), &json!({"finished": 0}));
    assert_has(&report("0,1h,24,"), &json!({"finished": 0}));
    let none = Bench::new("submit_time,duration,gpus,max_clusters\n0,1h,8,0\n");
    none.assert_refused(FOUR_NODES, r#"line 2: the column "max_clusters" has "0"; write a whole number from 1 to 8"#);
}

#[test]
fn the_example_hero_takes_nothing_from_the_exempt_queue() {
    let bench = Bench::new(include_str!("../../../../deploy/examples/simulate/hero/trace.csv"))
        .with("policy/queues.yaml", include_str!("../../../../deploy/examples/simulate/hero/queues.yaml"))
        .with("policy/lease.yaml", include_str!("../../../../deploy/examples/simulate/hero/lease.yaml"));
    let output = bench.run("--clusters 2 --gpus-per-cluster 48");
    assert_eq!(output.stderr, "");
    let (_, lease) = output.stdout.split_once("QuotaLease launch served 1 hero:\n").expect(&output.stdout);
    let rows = lease.lines().skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "));
    let expected =
        ["ClusterQueue product 24 144 3 6.00", "ClusterQueue research 32 192 4 16.00", "TOTAL 56 336 7 22.00"];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}
