//! Workers that refuse, hang, or serve another manager too.

use fleetq_core::*;

use crate::world::*;

fn reason<'a>(world: &'a World, worker: &str) -> &'a str {
    let latest = world.reports.iter().rev().find_map(|report| match report {
        Report::Worker { name, activity, .. } if **name == *worker => Some(activity.reason),
        _ => None,
    });
    latest.unwrap()
}

fn running_on_w1() -> World {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(8));
    world.submit("train", job("q", 8));
    world
}

#[test]
fn a_refused_job_goes_elsewhere_and_an_event_names_who_refused() {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(8));
    world.worker("w1").refusal = Some("ConfigMap data is missing");
    world.submit("train", job("q", 8));
    assert_eq!(world.places("train"), ["w2"]);
    assert!(world.workers["w1"].held.is_empty());
    assert_eq!(&*world.events[0].message, "w1: ConfigMap data is missing");
}

#[test]
fn a_job_refused_everywhere_backs_off_blocks_nobody_and_runs_once_mended() {
    let mut world = World::new(&[1]);
    world.queue("q", ClusterQueueRecord { strict_fifo: true, ..queue(16) });
    world.worker("w1").refusal = Some("ConfigMap data is missing");
    world.submit("train", job("q", 4));
    world.pass(300);
    assert!(world.why("train").contains("w1: ConfigMap data is missing"));
    assert!(world.workers["w1"].writes <= 3 * 9, "{} writes", world.workers["w1"].writes);
    assert_eq!(world.events.len(), 1);
    world.worker("w1").refusal = None;
    world.submit("next", job("q", 4));
    assert_eq!(world.running(), ["next"]);
    world.pass(120);
    assert_eq!(world.running(), ["next", "train"]);
}

#[test]
fn the_cluster_selector_narrows_the_choice() {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(16));
    world.submit("second", Spec { clusters: is("name", "w2"), ..job("q", 1) });
    world.submit("nowhere", Spec { clusters: is("name", "w3"), ..job("q", 1) });
    assert_eq!(world.places("second"), ["w2"]);
    assert!(world.why("nowhere").starts_with("Never fits: fleetq.dev/cluster-selector"));
}

#[test]
fn a_silent_worker_gets_no_new_work_within_ten_seconds_and_keeps_what_it_has() {
    let mut world = World::new(&[1, 2, 3]);
    world.queue("q", queue(16));
    world.submit("old", job("q", 4));
    world.worker("w1").cut = true;
    world.worker("w2").shim_is_down = true;
    world.pass(10);
    assert_eq!([reason(&world, "w1"), reason(&world, "w2")], ["ClientConnectionFailed", "ShimSilent"]);
    world.submit("new", job("q", 4));
    assert_eq!(world.places("new"), ["w3"]);
    world.pass(TIMEOUT.as_secs() - 20);
    world.worker("w1").cut = false;
    world.pass(2);
    assert_eq!((world.places("old"), world.starts.len(), reason(&world, "w1")), (vec!["w1"], 2, "Active"));
}

#[test]
fn a_worker_that_hangs_at_the_start_delays_no_other() {
    let mut world = World::new(&[1, 2]);
    world.queue("q", queue(8));
    world.worker("w1").cut = true;
    world.restart();
    world.submit("train", job("q", 8));
    world.pass(2);
    assert_eq!(world.places("train"), ["w2"]);
}

#[test]
fn an_unconfirmed_stop_frees_the_quota_but_not_the_nodes_and_is_made_good_on_reconnect() {
    let mut world = running_on_w1();
    world.submit("next", job("q", 8));
    world.worker("w1").cut = true;
    world.edit_workload("train", |workload| workload.active = false);
    world.pass(44);
    assert!(world.places("next").is_empty());
    world.pass(2);
    assert_eq!(world.places("next"), ["w2"]);

    world.worker("w1").stop_time = std::time::Duration::from_mins(1);
    world.worker("w1").cut = false;
    world.queue("q", queue(16));
    world.submit("third", job("q", 8));
    world.pass(50);
    assert!(world.places("third").is_empty());
    world.pass(15);
    assert_eq!(world.running(), ["next", "third"]);
}

#[test]
fn a_long_grace_period_does_not_hold_quota_on_a_lost_worker() {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(8));
    world.submit("train", job("q", 8).pod(|pods| pods.grace = std::time::Duration::MAX));
    world.submit("next", job("q", 8));
    world.worker("w1").cut = true;
    world.delete_job("train");
    world.pass(TIMEOUT.as_secs() - 3);
    assert!(world.places("next").is_empty());
    world.pass(3);
    assert_eq!(world.places("next"), ["w2"]);
}

#[test]
fn a_job_deleted_during_a_cut_and_a_restart_is_cleaned_up_on_reconnect() {
    let mut world = running_on_w1();
    world.worker("w1").cut = true;
    world.delete_job("train");
    world.pass(60);
    assert!(world.workloads.is_empty());
    world.restart();
    world.pass(60);
    world.worker("w1").cut = false;
    world.pass(2);
    assert!(world.workers["w1"].held.is_empty());
}

#[test]
fn a_success_of_an_abandoned_attempt_counts_and_its_failure_does_not() {
    for (progress, outcome) in [(Progress::Succeeded, Some(Outcome::Succeeded)), (Progress::Failed, None)] {
        let mut world = running_on_w1();
        world.worker("w1").cut = true;
        world.respecify("train", |spec| spec.pod(|pods| (pods.count, pods.requests) = (2, [(GPU.into(), 4)].into())));
        world.pass(50);
        assert_eq!(world.places("train"), ["w1", "w2"]);
        world.worker("w1").end("train", progress);
        world.worker("w1").cut = false;
        world.pass(2);
        assert_eq!(world.jobs[&key("train")].finish.as_ref().map(|(outcome, _)| *outcome), outcome);
        assert_eq!(world.places("train").len(), usize::from(outcome.is_none()));
        assert!(world.workers["w1"].held.is_empty());
    }
}

#[test]
fn a_job_sent_into_a_cut_goes_elsewhere_after_the_timeout() {
    let mut world = World::new(&[1, 2]);
    world.queue("q", queue(8));
    world.worker("w1").cut = true;
    world.submit("train", job("q", 8));
    world.pass(TIMEOUT.as_secs() + 50);
    assert_eq!(world.places("train"), ["w2"]);
    world.worker("w1").cut = false;
    world.pass(2);
    assert_eq!(world.places("train"), ["w2"]);
}

fn booked(world: &World) -> Vec<(&str, u32)> {
    let running = world.workers["w1"].running().flat_map(|one| &one.placement[0].nodes);
    running.map(|(node, pods)| (&**node, *pods)).collect()
}

#[test]
fn a_job_is_kept_off_the_nodes_that_failed_it_for_a_while() {
    let mut world = World::new(&[2]);
    world.queue("q", queue(8));
    world.submit("train", job("q", 4));
    for (node, next) in [("n0", vec![("n1", 1)]), ("n1", Vec::new())] {
        world.fail_nodes("train", &[node]);
        world.pass(5);
        assert_eq!(booked(&world), next);
    }
    assert!(world.why("train").contains("leaving out n1, n0"), "{}", world.why("train"));
    world.pass(300);
    assert_eq!(booked(&world), [("n0", 1)]);
}

#[test]
fn a_job_whose_pods_cannot_be_stopped_goes_to_another_worker() {
    let mut world = World::new(&[1, 3]);
    world.queue("q", queue(8));
    world.submit("train", job("q", 8));
    world.worker("w1").stop_time = std::time::Duration::MAX;
    world.worker("w1").report(0, |report| report.lessons.failed_nodes = vec!["n0".into()]);
    world.pass(50);
    assert_eq!(world.places("train"), ["w1", "w2"]);
}

#[test]
fn what_a_worker_adds_to_pods_is_booked_in_the_next_attempt() {
    let mut world = World::new(&[2]);
    world.queue("q", queue(8));
    world.worker("w1").shim_is_down = true;
    world.submit("train", gang("q", 4, 1));
    world.worker("w1").report(0, |report| {
        report.progress = Progress::Refused { passing: true };
        report.lessons.requests = [("main".into(), [("cpu".into(), 5000)].into())].into();
    });
    world.worker("w1").shim_is_down = false;
    world.pass(2);
    assert_eq!(booked(&world), [("n0", 3), ("n1", 1)]);
}

#[test]
fn a_worker_that_is_too_small_does_not_make_a_refused_job_hold_up_a_strict_queue() {
    let mut world = World::new(&[2, 1]);
    world.queue("q", ClusterQueueRecord { strict_fifo: true, ..queue(24) });
    world.worker("w1").refusal = Some("ConfigMap data is missing");
    world.submit("refused", gang("q", 2, 8));
    world.submit("next", job("q", 8));
    assert_eq!(world.running(), ["next"]);
}

#[test]
fn however_many_jobs_are_refused_they_try_about_twice_a_second_in_all() {
    let mut world = World::new(&[100]);
    world.queue("q", queue(800));
    world.worker("w1").refusal = Some("the namespace is missing");
    for index in 0..500 {
        world.submit(&format!("j{index}"), job("q", 1));
    }
    world.pass(300);
    let before = world.workers["w1"].writes;
    world.pass(500);
    // A try is a create, a refusal and a delete.
    assert!(world.workers["w1"].writes - before <= 3 * 2 * 500);
}

#[test]
fn removing_a_worker_and_adding_it_again_restarts_nothing() {
    let mut world = running_on_w1();
    world.configure(Observation::Worker("w1".into(), WorkerNews::Removed));
    world.worker("w1").cut = true;
    world.pass(100);
    world.configure(Observation::Worker("w1".into(), WorkerNews::Registered(Labels::new())));
    world.settle();
    world.worker("w1").reconnect();
    world.worker("w1").cut = false;
    world.pass(2);
    world.end("train", Progress::Succeeded);
    assert!(world.jobs[&key("train")].finish.is_some() && world.starts.len() == 1);
}

#[test]
fn another_managers_assignment_is_reported_and_its_nodes_stay_booked() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8));
    let theirs = PodSetPlacement { name: "main".into(), requests: pods(1, 8).requests, nodes: vec![("n0".into(), 1)] };
    world.worker("w1").news.push_back(WorkerNews::Stranger("theirs".into(), Some([theirs].into())));
    world.pass(4);
    world.submit("train", job("q", 8));
    assert!(world.running().is_empty());
    assert!(
        world.reports.iter().any(|report| matches!(report, Report::Worker { strangers, .. } if strangers.len() == 1))
    );
    world.worker("w1").news.push_back(WorkerNews::Stranger("theirs".into(), None));
    world.settle();
    assert_eq!(world.running(), ["train"]);
}

#[test]
fn an_assignment_that_a_late_create_brings_back_is_deleted_though_the_shim_names_it_as_ended() {
    let mut world = running_on_w1();
    let mut risen = world.assignment("train").unwrap().clone();
    world.worker("w1").delete(0);
    world.pass(4);
    risen.report = AttemptReport { progress: Progress::Refused { passing: false }, ..AttemptReport::default() };
    let (key, id) = (risen.key.clone(), risen.id.clone());
    let ended = WorkerNews::Ended(vec![(id.job.uid.clone(), id.number)]);
    for news in [WorkerNews::Assignment(Box::new(risen)), ended] {
        world.core.handle(Observation::Worker("w1".into(), news), world.now);
    }
    let mut actions = std::iter::from_fn(|| world.core.poll_action());
    assert!(actions.any(|action| action == Action::Assignment(key.clone(), id.clone(), AssignmentEdit::Delete)));
}

#[test]
fn an_assignment_that_comes_back_before_its_deletion_is_answered_is_deleted_again() {
    let mut world = running_on_w1();
    world.delays_workers_answers = true;
    world.worker("w1").end("train", Progress::Succeeded);
    world.settle();
    assert!(world.workers["w1"].held.is_empty());
    world.repeat_create();
    assert_eq!(world.workers["w1"].held.len(), 1);
    world.delays_workers_answers = false;
    world.settle();
    assert!(world.workers["w1"].held.is_empty());
}

#[test]
fn a_create_that_is_sent_again_keeps_its_beat() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8));
    (world.worker("w1").cut, world.delays_workers_answers) = (true, true);
    world.submit("train", job("q", 8));
    world.lose_requests();
    world.worker("w1").cut = false;
    world.pass(4);
    world.delays_workers_answers = false;
    world.pass(1);
    let beats: Vec<i64> = world.creates.iter().map(|(.., new)| new.beat).collect();
    assert_eq!(beats, [beats[0]; 2]);
    assert!(world.runs("train"));
}

#[test]
fn an_assignment_that_the_watch_never_shows_is_created_again() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8));
    world.send("train", job("q", 8).fenced());
    while world.workers["w1"].held.is_empty() {
        assert!(world.step());
    }
    world.worker("w1").held.clear();
    world.worker("w1").news.clear();
    world.pass(25);
    assert_eq!(world.creates.len(), 1);
    world.pass(10);
    assert_eq!(world.creates.len(), 2);
}
