use std::sync::Arc;
use std::time::Duration;

use fleetq_core::*;
use fleetq_crds::fleet::{GpuTime, GpuUse, UsageReportSpec};
use fleetq_crds::kueue::Workload;

use super::dial::DAY;
use super::{Meter, Word};
use crate::milestones::{Milestone, Step};
use crate::records::{Classes, workloads};

/// Seconds after 23:00 on 4 January 2027.
fn at(seconds: u64) -> Time {
    Time(20_822 * DAY + (23 * 3600 + seconds) * 1000)
}

fn gpus() -> FlavorResource {
    FlavorResource { flavor: "h100".into(), resource: "nvidia.com/gpu".into() }
}

fn key(name: &str) -> Key {
    Key::new("team", name)
}

fn word(name: &str, cluster: &str, gpus: Option<GpuUse>, ended: Option<u64>) -> Word {
    let job = JobRef { api_version: "".into(), kind: "".into(), name: "".into(), uid: "".into() };
    Word { key: key(name), attempt: AttemptId { cluster: cluster.into(), job, number: 1 }, gpus, ended: ended.map(at) }
}

/// Its pods have 4 GPUs each.
fn admitted(pods: u32, seconds: u64) -> WorkloadRecord {
    let grant =
        Grant { name: "main".into(), count: pods, usage: [(gpus(), i128::from(pods) * 4)].into(), topology: None };
    let held = Arc::new(Reservation::new("q".into(), 1, None, vec![grant], Terms::default()));
    let status = Status { stage: Stage::Admitted(held), admitted_at: Some(at(seconds)), ..Status::default() };
    WorkloadRecord {
        status,
        ..workloads::record(&Workload::new("", fleetq_crds::kueue::WorkloadSpec::default()), &Classes::default())
    }
}

fn finished(mut workload: WorkloadRecord, seconds: u64) -> WorkloadRecord {
    let finish = Finish { outcome: Outcome::Succeeded, message: "".into(), at: at(seconds) };
    workload.status.stage = Stage::Finished(finish, workload.status.stage.reservation().cloned());
    workload
}

/// The queue `q` has had 8 GPUs for long.
fn meter(seconds: u64) -> Meter {
    let quotas = [(gpus(), Quota { nominal: 8, ..Quota::default() })].into();
    let mut meter = Meter::new(at(seconds));
    meter.on_queue(&"q".into(), Some((&ClusterQueueRecord { quotas, ..Default::default() }, Time(0))), at(seconds));
    meter
}

fn store(meter: &mut Meter, seconds: u64) -> Vec<UsageReportSpec> {
    let due = meter.unstored(at(seconds));
    for report in &due {
        meter.stored(report);
    }
    due
}

/// Allocated, borrowed and unused GPU-seconds.
fn seconds(report: &UsageReportSpec) -> [u64; 3] {
    let GpuTime { allocated, borrowed, unused_nominal, .. } = report.gpu_millis;
    [allocated, borrowed, unused_nominal].map(|millis| millis / 1000)
}

#[test]
fn time_is_split_at_the_nominal_quota_by_class_and_at_midnight() {
    let (mut meter, mut urgent) = (meter(0), admitted(2, 3000));
    urgent.outline.priority_class = Some(PriorityClass::Workload("urgent".into()));
    meter.on_workload(&key("a"), Some(&admitted(1, 1000)), true, at(1000));
    meter.on_workload(&key("b"), Some(&urgent), true, at(3000));
    urgent.status.reclaimable.insert("main".into(), 1);
    meter.on_workload(&key("b"), Some(&urgent), false, at(3700));
    meter.on_workload(&key("a"), None, false, at(3800));
    let [first, second] = &store(&mut meter, 4000)[..] else { panic!() };
    assert_eq!((first.name(), seconds(first)), ("q-20270104".to_owned(), [8000 + 7200, 2400, 8000 + 8000]));
    assert_eq!((second.name(), seconds(second)), ("q-20270105".to_owned(), [1200 + 800 + 800, 400, 800]));
    assert_eq!((first.hourly[23], &second.hourly[..]), (15_200_000, &[2_800_000][..]));
    assert_eq!(first.by_priority_class, [("(none)".to_owned(), 10_400_000), ("urgent".to_owned(), 4_800_000)].into());
}

#[test]
fn a_crash_at_any_moment_counts_no_second_twice_and_leaves_none_out() {
    let jobs = [("early", 10, 95), ("long", 20, 400), ("unseen", 30, 150)];
    for last_report in (0..=100).step_by(10) {
        let mut first = meter(0);
        for (name, start, end) in jobs.into_iter().filter(|(_, start, _)| *start <= last_report) {
            first.on_workload(&key(name), Some(&admitted(1, start)), true, at(start));
            if end <= last_report {
                first.on_workload(&key(name), Some(&finished(admitted(1, start), end)), false, at(end));
            }
        }
        let stored = store(&mut first, last_report + 1);

        let mut second = meter(200);
        second.on_word(word("unseen", "east", None, Some(150)), at(200));
        second.on_workload(&key("early"), Some(&finished(admitted(1, 10), 95)), true, at(200));
        second.on_workload(&key("long"), Some(&admitted(1, 20)), true, at(200));
        second.on_workload(&key("unseen"), Some(&admitted(1, 30)), true, at(200));
        second.on_listed(at(200));
        second.on_workload(&key("unseen"), Some(&finished(admitted(1, 30), 201)), false, at(201));
        second.resume(stored);
        second.on_workload(&key("long"), None, false, at(400));
        let expected: u64 = jobs.iter().map(|(_, start, end)| 4 * (end - start)).sum();
        assert_eq!(seconds(&store(&mut second, 500)[0])[0], expected, "last report at {last_report}");
    }
}

#[test]
fn idle_time_is_counted_only_where_it_is_measured_and_no_worker_can_inflate_it() {
    let mut meter = meter(0);
    meter.on_workload(&key("a"), Some(&admitted(1, 0)), true, at(0));
    meter.on_listed(at(0));
    for (seconds, measured, idle) in [(10, 4, 1), (20, 99, 99), (30, 0, 0), (40, 4, 0)] {
        meter.on_word(word("a", "east", Some(GpuUse { measured, idle, idle_since: None }), None), at(seconds));
    }
    meter.on_workload(&key("a"), None, false, at(50));
    let GpuTime { allocated, measured, idle, .. } = store(&mut meter, 60)[0].gpu_millis;
    assert_eq!([allocated, measured, idle], [200_000, 120_000, 50_000]);
}

#[test]
fn a_report_is_written_when_something_happens_rarely_otherwise_and_until_it_is_stored() {
    let mut meter = meter(0);
    meter.on_workload(&key("a"), Some(&admitted(1, 0)), true, at(0));
    assert_eq!([meter.unstored(at(5)).len(), store(&mut meter, 10).len(), store(&mut meter, 300).len()], [1, 1, 0]);
    assert_eq!(store(&mut meter, 310).len(), 1);
    let (cause, lost) = (Cause::Preempted(Ground::InClusterQueue), Some(Duration::from_secs(7)));
    let step = Step::Evicted { cause, lost, preempting_queue: None };
    meter.on_milestone(
        &Milestone { cluster_queue: "q".into(), priority_class: "".into(), clusters: vec![], step },
        at(311),
    );
    let report = store(&mut meter, 315).remove(0);
    assert_eq!((report.preemptions, report.gpu_millis.lost), (1, 7000));
}

#[test]
fn an_outage_is_not_charged_to_a_queue_without_quota_by_a_later_manager() {
    let mut first = Meter::new(at(0));
    first.on_workload(&key("a"), Some(&admitted(1, 0)), true, at(0));
    first.on_listed(at(0));
    first.on_word(word("a", "east", None, Some(10)), at(1000));
    let mut second = Meter::new(at(2000));
    second.on_workload(&key("a"), Some(&finished(admitted(1, 0), 1000)), true, at(2000));
    second.resume(store(&mut first, 1001));
    assert_eq!(seconds(&store(&mut second, 2001)[0])[0], 40);
}

#[test]
fn a_shutdown_counts_to_its_own_moment_and_the_next_manager_counts_a_job_that_is_stopping() {
    let (mut first, mut second, mut victim) = (meter(0), meter(110), admitted(1, 0));
    first.on_workload(&key("a"), Some(&victim), true, at(0));
    store(&mut first, 1);
    first.settle(at(100));
    let stored = store(&mut first, 100);
    assert_eq!(seconds(&stored[0])[0], 400);

    let stage = Stage::Evicting(victim.status.stage.reservation().cloned().unwrap());
    victim.status = Status { stage, ran: Duration::from_secs(99), ..Status::default() };
    second.on_workload(&key("a"), Some(&victim), true, at(110));
    second.resume(stored);
    second.on_workload(&key("a"), None, false, at(120));
    assert_eq!(seconds(&store(&mut second, 130)[0])[0], 480);
}
