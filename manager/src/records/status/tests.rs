use std::sync::Arc;
use std::time::Duration;

use fleetq_core::*;
use fleetq_crds::kueue::Workload;
use serde_json::json;

use super::{GROUNDS, read, written};

const NOW: Time = Time(1_800_000_000_000);

const FROZEN: Frozen =
    Frozen { failover: Failover::Fenced, timeout: Duration::from_mins(5), grace: Duration::from_secs(30) };

fn reservation() -> Arc<Reservation> {
    let usage = [("cpu", 1500), ("memory", 36 << 30)]
        .map(|(resource, amount)| (FlavorResource { flavor: "h100".into(), resource: resource.into() }, amount));
    let grant = Grant { name: "main".into(), count: 3, usage: usage.into(), topology: None };
    let target = Target {
        clusters: vec!["west".into()],
        split: Vec::new(),
        check: "dispatch".into(),
        frozen: FROZEN,
        provisions: false,
    };
    Arc::new(Reservation::new("team".into(), 7, Some(target), vec![grant], Terms { at: NOW, aged_to: None }))
}

fn status(stage: Stage) -> Status {
    let requests = [("main".into(), [("cpu".into(), 100)].into())].into();
    let lessons = Lessons { failed_nodes: vec!["n1".into()], requests };
    let bar = Bar {
        cluster: "east".into(),
        until: Time(5),
        count: 2,
        passing: false,
        message: "no \"data\"".into(),
        lessons,
        setback: None,
    };
    let earlier = vec![EarlierAttempt { cluster: "north".into(), number: 6, frozen: FROZEN, pods: 3 }];
    Status { stage, last_attempt: 7, earlier, bars: vec![bar], ..Status::default() }
}

fn store(workload: &mut Workload, status: &Status) {
    workload.status = Some(written(workload, status, &[], NOW));
    *workload = serde_json::from_value(json!(workload)).unwrap();
}

#[test]
fn every_step_of_a_life_reads_back_as_it_was_written() {
    let waiting = Stage::Waiting(Some(Why { kind: WaitKind::OnHold, message: "held".into() }));
    let eviction = Eviction { cause: Cause::JobSuspended, message: "suspended".into(), at: NOW, requeued: false };
    let check = Check {
        name: "dispatch".into(),
        state: CheckState::Ready,
        message: "ok".into(),
        since: NOW,
        retries: 1,
        requeue_after: None,
        additions: Vec::new(),
    };
    let finish = Finish { outcome: Outcome::Failed, message: "exit code 3".into(), at: NOW };
    let life = [
        status(waiting.clone()),
        status(Stage::Reserved(reservation())),
        Status { checks: vec![check], ..status(Stage::Admitted(reservation())) },
        Status { eviction: Some(eviction.clone()), requeue_at: Some(NOW), ..status(Stage::Evicting(reservation())) },
        Status { eviction: Some(eviction.clone()), ..status(waiting.clone()) },
        Status { eviction: Some(Eviction { requeued: true, ..eviction }), ..status(waiting) },
        status(Stage::Reserved(reservation())),
        status(Stage::Finished(finish, Some(reservation()))),
    ];
    let mut workload = Workload::default();
    for step in life {
        store(&mut workload, &step);
        assert_eq!(read(&workload), (step, false));
    }
    let end = json!(workload.status);
    assert_eq!(end["clusterName"], "west");
    assert_eq!(
        end["schedulingStats"]["evictions"],
        json!([{"reason": "JobSuspended", "underlyingCause": "", "count": 1}])
    );
}

fn shown(workload: &Workload, type_: &str) -> String {
    workload.condition(type_).map_or(String::new(), |condition| format!("{}/{}", condition.status, condition.reason))
}

fn claim(victims: u64) -> Stage {
    let grounds = GROUNDS.iter().cycle().map(|(ground, _)| *ground);
    let victims = (0..victims).zip(grounds).map(|(at, ground)| Victim { tag: u64::MAX - at * 977, ground });
    let reservation =
        Arc::new(Reservation { terms: Terms { at: Time(NOW.0 + 7), aged_to: Some(-5) }, ..(*reservation()).clone() });
    Stage::Claiming(Arc::new(Claim { reservation, victims: victims.collect(), message: "others are stopping".into() }))
}

#[test]
fn a_claim_reads_back_and_shows_as_pending_without_an_admission() {
    let mut workload = Workload::default();
    for victims in [0, 1, MOST_VICTIMS as u64] {
        store(&mut workload, &status(claim(victims)));
        assert_eq!(read(&workload), (status(claim(victims)), false));
        assert!(workload.condition("fleetq.dev/Dispatch").unwrap().message.len() <= 32_768);
        assert_eq!(shown(&workload, "QuotaReserved"), "False/Pending");
        assert_eq!(json!(workload.status).get("admission"), None);
    }
    let dropped = status(Stage::Waiting(Some(Why { kind: WaitKind::Pending, message: "no room".into() })));
    for next in [dropped, status(claim(1)), status(Stage::Reserved(reservation()))] {
        store(&mut workload, &next);
        assert_eq!(read(&workload), (next, false));
    }
}

#[test]
fn every_cause_reads_back_and_has_kueues_reasons() {
    let preempted = |ground, reason| (Cause::Preempted(ground), "Preempted", reason, ["Preempted", ""], "Preempted");
    let deactivated = |cause, reason, underlying| (cause, reason, "", ["Deactivated", underlying], "Reactivated");
    for (cause, evicted, ground, [counted, underlying], requeued) in [
        preempted(Ground::InClusterQueue, "True/InClusterQueue"),
        preempted(Ground::InCohortReclamation, "True/InCohortReclamation"),
        preempted(Ground::InCohortFairSharing, "True/InCohortFairSharing"),
        preempted(Ground::InCohortReclaimWhileBorrowing, "True/InCohortReclaimWhileBorrowing"),
        preempted(Ground::QuotaLeased, "True/QuotaLeased"),
        deactivated(Cause::Deactivated, "Deactivated", ""),
        deactivated(Cause::CheckRejected, "DeactivatedDueToAdmissionCheck", "AdmissionCheck"),
        deactivated(Cause::RequeueLimit, "DeactivatedDueToRequeuingLimitExceeded", "RequeuingLimitExceeded"),
        deactivated(Cause::TimeLimit, "DeactivatedDueToMaximumExecutionTimeExceeded", "MaximumExecutionTimeExceeded"),
        (Cause::PodsReadyTimeout, "PodsReadyTimeout", "", ["PodsReadyTimeout", "WaitForRecovery"], "BackoffFinished"),
        (Cause::WorkerLost, "WorkerLost", "", ["WorkerLost", ""], "WorkerLost"),
        (Cause::WorkerDrained, "WorkerDrained", "", ["WorkerDrained", ""], "WorkerDrained"),
        (Cause::Fenced, "Fenced", "", ["Fenced", ""], "Fenced"),
    ] {
        let mut workload = Workload::default();
        let readiness = Some((Readiness::WaitForRecovery, NOW));
        store(&mut workload, &Status { readiness, ..status(Stage::Admitted(reservation())) });
        for (is_back, expected) in [(false, format!("False/{evicted}")), (true, format!("True/{requeued}"))] {
            let eviction = Some(Eviction { cause, message: "why".into(), at: NOW, requeued: is_back });
            let step = Status { eviction, ..status(Stage::Evicting(reservation())) };
            store(&mut workload, &step);
            assert_eq!(read(&workload), (step, false));
            let conditions = ["Evicted", "Preempted", "Requeued"].map(|type_| shown(&workload, type_));
            assert_eq!(conditions, [format!("True/{evicted}"), ground.to_owned(), expected]);
        }
        let stats = json!([{"reason": counted, "underlyingCause": underlying, "count": 1}]);
        assert_eq!(json!(workload.status)["schedulingStats"]["evictions"], stats);
        store(&mut workload, &status(Stage::Reserved(reservation())));
        assert!(!workload.is("Evicted") && !workload.is("Preempted"));
    }
}

#[test]
fn each_readiness_reads_back_with_its_own_time() {
    let mut workload = Workload::default();
    let steps = [
        (Readiness::WaitForStart, "False/WaitForStart"),
        (Readiness::WaitForStart, "False/WaitForStart"),
        (Readiness::Started, "True/Started"),
        (Readiness::WaitForRecovery, "False/WaitForRecovery"),
        (Readiness::Recovered, "True/Recovered"),
    ];
    for (minutes, (readiness, expected)) in (1..).zip(steps) {
        let readiness = Some((readiness, NOW + Duration::from_mins(minutes)));
        store(&mut workload, &Status { readiness, ..status(Stage::Admitted(reservation())) });
        assert_eq!((read(&workload).0.readiness, shown(&workload, "PodsReady").as_str()), (readiness, expected));
    }
    store(&mut workload, &status(Stage::Admitted(reservation())));
    assert_eq!(workload.condition("PodsReady"), None);
}

#[test]
fn counts_are_in_kueues_fields_and_the_admission_keeps_its_milliseconds() {
    let plain = status(Stage::Admitted(reservation()));
    let counted = Status {
        requeues: 2,
        preemptions: 3,
        admitted_at: Some(Time(NOW.0 + 123)),
        ran: Duration::from_secs(90),
        reclaimable: [("main".into(), 1)].into(),
        ..plain.clone()
    };
    let mut workload = Workload::default();
    let fields = |workload: &Workload| {
        ["requeueState", "accumulatedPastExecutionTimeSeconds", "reclaimablePods"]
            .map(|field| json!(workload.status)[field].clone())
    };
    store(&mut workload, &counted);
    assert_eq!(read(&workload), (counted, false));
    assert_eq!(fields(&workload), [json!({"count": 2}), json!(90), json!([{"name": "main", "count": 1}])]);
    store(&mut workload, &plain);
    assert_eq!(read(&workload), (plain, false));
    assert_eq!(fields(&workload), [json!(null), json!(null), json!(null)]);
}

#[test]
fn a_workload_without_an_attempt_has_stored_state_only_if_there_is_some() {
    let mut workload = Workload::default();
    store(&mut workload, &Status::default());
    assert_eq!(workload.condition("fleetq.dev/Dispatch"), None);
    for preemptions in [1, 0] {
        store(&mut workload, &Status { preemptions, ..Status::default() });
        assert_eq!(read(&workload).0.preemptions, preemptions);
    }
}

fn with_dispatch_state(text: &str) -> Workload {
    let mut workload = Workload::default();
    store(&mut workload, &status(Stage::Admitted(reservation())));
    let conditions = &mut workload.status.as_mut().unwrap().conditions;
    conditions.iter_mut().find(|condition| condition.type_ == "fleetq.dev/Dispatch").unwrap().message = text.into();
    workload
}

#[test]
fn version_1_of_the_stored_state_opens_whole() {
    let stored = r#"{"version":1,"attempt":7,"clusters":["west"],"check":"dispatch",
        "frozen":{"failover":"Fenced","timeoutSeconds":300,"graceSeconds":30},
        "earlier":[{"cluster":"north","attempt":6,"pods":3,
        "frozen":{"failover":"Fenced","timeoutSeconds":300,"graceSeconds":30}}],
        "bars":[{"cluster":"east","until":5,"count":2,"passing":false,"message":"no \"data\"",
        "failedNodes":["n1"],"requests":{"main":{"cpu":100}}}]}"#;
    // It has no times of its own, so they are those of the conditions.
    let expected = Status { admitted_at: Some(NOW), ..status(Stage::Admitted(reservation())) };
    assert_eq!(read(&with_dispatch_state(stored)), (expected, false));
}

#[test]
fn a_stored_claim_opens_whole() {
    let stored = r#"{"version":1,"attempt":7,"clusters":["west"],"check":"dispatch",
        "frozen":{"failover":"Fenced","timeoutSeconds":300,"graceSeconds":30},
        "reservedAt":1800000000007,
        "agedTo":-5,"claim":{"clusterQueue":"team","victims":"AP//////////Af////////wu","podSets":[{"name":"main",
        "count":3,"usage":[["h100","cpu",1500],["h100","memory",38654705664]]}]}}"#;
    let mut workload = Workload::default();
    store(&mut workload, &status(claim(0)));
    workload.status.as_mut().unwrap().conditions.last_mut().unwrap().message = stored.into();
    assert_eq!(read(&workload).0.stage, claim(2));
}

/// A hero in two parts.
fn hero(debits: Debits) -> Arc<Reservation> {
    let target = Target {
        clusters: vec!["west".into(), "east".into()],
        split: vec![2, 1],
        check: "dispatch".into(),
        frozen: FROZEN,
        provisions: false,
    };
    Arc::new(Reservation { target: Some(target), ..(*reservation()).clone() }.with_debits(debits))
}

fn taken(amounts: &[(&str, i128)]) -> Usage {
    let counted = |resource: &str| FlavorResource { flavor: "h100".into(), resource: resource.into() };
    amounts.iter().map(|(resource, amount)| (counted(resource), *amount)).collect()
}

/// A queue and a cohort may have one name.
fn debits() -> Debits {
    Debits::from([
        (Donor::Queue("a".into()), taken(&[("cpu", 1000), ("memory", 32 << 30)])),
        (Donor::Queue("org".into()), taken(&[("memory", 1)])),
        (Donor::Cohort("org".into()), taken(&[("cpu", 500)])),
    ])
}

fn claim_of(reservation: Arc<Reservation>, victims: usize) -> Stage {
    let victims = vec![Victim { tag: u64::MAX, ground: Ground::QuotaLeased }; victims];
    Stage::Claiming(Arc::new(Claim { reservation, victims, message: "others are stopping".into() }))
}

#[test]
fn a_split_hero_reads_back_at_every_stage_and_names_its_clusters() {
    let eviction = Eviction { cause: Cause::WorkerLost, message: "lost".into(), at: NOW, requeued: true };
    let finish = Finish { outcome: Outcome::Succeeded, message: "done".into(), at: NOW };
    let held = hero(debits());
    let mut workload = Workload::default();
    for (step, nominated, cluster) in [
        (status(claim_of(held.clone(), 1)), &[][..], None),
        (status(Stage::Reserved(held.clone())), &["west", "east"], None),
        (status(Stage::Admitted(held.clone())), &[], Some("west")),
        (Status { eviction: Some(eviction), ..status(Stage::Evicting(held.clone())) }, &[], None),
        (status(Stage::Finished(finish, Some(held))), &[], Some("west")),
    ] {
        store(&mut workload, &step);
        assert_eq!(read(&workload), (step, false));
        let stored = workload.status.as_ref().unwrap();
        assert_eq!(stored.nominated_cluster_names, nominated);
        assert_eq!(stored.cluster_name.as_deref(), cluster);
    }
}

#[test]
fn the_stored_claim_of_a_split_hero_opens_whole() {
    let stored = r#"{"version":1,"attempt":7,"clusters":["west","east"],"split":[2,1],"check":"dispatch",
        "frozen":{"failover":"Fenced","timeoutSeconds":300,"graceSeconds":30},"reservedAt":1800000000000,
        "claim":{"clusterQueue":"team","victims":"BP//////////","podSets":[{"name":"main",
        "count":3,"usage":[["h100","cpu",1500],["h100","memory",38654705664]]}]},
        "debits":{"of":[["h100","cpu"],["h100","memory"]],"queues":{"a":[1000,34359738368],"org":[0,1]},
        "cohorts":{"org":[500,0]}}}"#;
    let mut workload = Workload::default();
    store(&mut workload, &status(claim(0)));
    workload.status.as_mut().unwrap().conditions.last_mut().unwrap().message = stored.into();
    assert_eq!(read(&workload).0.stage, claim_of(hero(debits()), 1));
}

#[test]
fn the_most_victims_and_donors_that_the_core_allows_fit_the_condition() {
    let (bytes_for_donor, most) = (10 + 8 + 2 * 21, i128::from(i64::MAX));
    for donors in [1, 200, 27_000 / bytes_for_donor] {
        let donor = |at| (Donor::Queue(format!("team-{at:05}").into()), taken(&[("cpu", most), ("memory", most)]));
        let victims = (27_000 - donors * bytes_for_donor) / 12;
        let claimed = status(claim_of(hero((0..donors).map(donor).collect()), victims));
        let mut workload = Workload::default();
        store(&mut workload, &claimed);
        assert_eq!(read(&workload), (claimed, false));
        assert!(workload.condition("fleetq.dev/Dispatch").unwrap().message.len() <= 28_000);
    }
}

#[test]
fn state_that_cannot_be_followed_keeps_its_quota() {
    let cut_short = r#"{"version":1,"attempt":7,"claim":{"clusterQueue":"team","podSets":[],"victims":"AAAA"}}"#;
    let unsound = [
        r#""clusters":["west","east"]"#,
        r#""clusters":["west","west"],"split":[2,1]"#,
        r#""clusters":["west","east"],"split":[3,0]"#,
        r#""debits":{"of":[["h100","cpu"]],"queues":{"a":[1,1]}}"#,
        r#""debits":{"of":[["h100","cpu"]],"queues":{"a":[-1]}}"#,
    ];
    let unsound = unsound.map(|fields| format!(r#"{{"version":1,"attempt":7,{fields}}}"#));
    for stored in [r#"{"version":2,"attempt":7}"#, "not JSON", cut_short].map(str::to_owned).iter().chain(&unsound) {
        let (status, unreadable) = read(&with_dispatch_state(stored));
        assert!(unreadable);
        assert_eq!(status.stage.reservation().unwrap().charge, reservation().charge);
    }
}

#[test]
fn another_controllers_condition_and_check_survive_a_write() {
    let theirs = json!({"type": "example.com/Scanned", "status": "True", "reason": "Clean", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let check = json!({"name": "scan", "state": "Ready", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z", "podSetUpdates": [{"name": "main", "labels": {"a": "b"}}]});
    let mut workload: Workload =
        serde_json::from_value(json!({"status": {"conditions": [theirs], "admissionChecks": [check]}})).unwrap();
    let checks = read(&workload).0.checks;
    store(&mut workload, &Status { checks, ..status(Stage::Admitted(reservation())) });
    let stored = json!(workload.status);
    assert_eq!((&stored["conditions"][0], &stored["admissionChecks"][0]), (&theirs, &check));
}

#[test]
fn a_topology_assignment_reads_back_and_follows_replaced_nodes() {
    let mut workload = Workload::default();
    for nodes in [["n1", "n2"], ["n1", "spare"]] {
        let domains = nodes.into_iter().zip([2, 1]).map(|(node, pods)| (vec![node.into()], pods)).collect();
        let mut held = (*reservation()).clone();
        held.pod_sets[0].topology =
            Some(Arc::new(fleetq_core::TopologyAssignment { levels: vec!["host".into()], domains }));
        let admitted = status(Stage::Admitted(Arc::new(held)));
        store(&mut workload, &admitted);
        assert_eq!(read(&workload).0, admitted);
    }
}

#[test]
fn a_reservation_that_waits_for_an_autoscaler_says_so_and_reads_back() {
    let mut held = (*reservation()).clone();
    held.target.as_mut().unwrap().provisions = true;
    let (mut workload, mut reserved) = (Workload::default(), status(Stage::Reserved(Arc::new(held))));
    reserved.bars[0].setback = Some(Setback { failures: 2, until: Time(9) });
    store(&mut workload, &reserved);
    assert_eq!(read(&workload), (reserved, false));
    let admitted = workload.condition("Admitted").unwrap();
    assert!(admitted.status == "False" && admitted.message.contains("the autoscaler of west"), "{admitted:?}");
}
