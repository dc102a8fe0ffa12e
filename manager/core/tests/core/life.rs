//! One workload's way, and what its owner can do to it.

use std::time::Duration;

use fleetq_core::*;

use crate::world::*;

/// Room and quota for one 8-GPU job, which `first` has. `next` waits, and pods take 10 s to stop.
fn one_running_one_waiting() -> World {
    let mut world = World::new(&[1, 1]);
    world.workers.values_mut().for_each(|worker| worker.stop_time = Duration::from_secs(10));
    world.queue("q", queue(8));
    world.submit("first", job("q", 8));
    world.submit("next", job("q", 8));
    world.invariant = |world| assert!(world.running().len() <= 1, "over quota: {:?}", world.running());
    world
}

fn assert_handed_over_after_the_stop(world: &mut World) {
    world.pass(9);
    assert_eq!(world.running(), ["first"]);
    world.pass(4);
    assert_eq!(world.running(), ["next"]);
}

#[test]
fn a_plain_job_goes_there_and_back_in_few_writes_and_leaves_nothing() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8));
    world.submit("train", job("q", 8));
    assert!(matches!(world.status("train").stage, Stage::Admitted(_)));
    assert_eq!(world.status("train").checks[0].state, CheckState::Ready);
    assert!(!world.jobs[&key("train")].suspended);

    world.end("train", Progress::Succeeded);
    assert!(matches!(&world.status("train").stage, Stage::Finished(end, Some(_)) if end.outcome == Outcome::Succeeded));
    assert!(!world.workloads[&key("train")].has_finalizer && world.workers["w1"].held.is_empty());
    // Creating the worker's job, and the garbage collector's deleting it, make the other two.
    assert_eq!(world.writes + world.workers["w1"].writes, 11);
    assert!(matches!(&world.events[..], [only] if only.message.contains("w1")));

    world.delete_job("train");
    world.pass(61);
    assert_eq!(world.core.tracked(), 0);
}

#[test]
fn a_failure_is_explained_and_kept_on_the_worker_without_holding_anything() {
    let mut world = one_running_one_waiting();
    let policy = PolicyRecord { keep_failed: Duration::from_mins(1), ..PolicyRecord::default() };
    world.configure(Observation::Policy("default".into(), Some(policy)));
    world.end("first", Progress::Failed);
    assert_eq!(world.jobs[&key("first")].finish, Some((Outcome::Failed, "On w1: exit code 3 on n0".into())));
    assert_eq!(world.places("next"), ["w1"]);
    world.restart();
    world.pass(58);
    assert_eq!(world.workers["w1"].held.len(), 2);
    world.pass(3);
    assert_eq!(world.workers["w1"].held.len(), 1);
}

#[test]
fn deleting_a_failed_job_ends_its_keep() {
    let mut world = one_running_one_waiting();
    world.end("first", Progress::Failed);
    world.delete_job("first");
    world.settle();
    assert_eq!(world.workers["w1"].held.len(), 1);
}

#[test]
fn a_deleted_job_holds_its_quota_until_its_pods_are_gone() {
    let mut world = one_running_one_waiting();
    world.delete_job("first");
    assert_handed_over_after_the_stop(&mut world);
    assert!(!world.workloads.contains_key(&key("first")));
}

#[test]
fn stripping_the_finalizer_frees_nothing_early() {
    let mut world = one_running_one_waiting();
    world.edit_workload("first", |workload| workload.has_finalizer = false);
    world.delete_job("first");
    assert_handed_over_after_the_stop(&mut world);
}

#[test]
fn a_deleted_assignment_holds_its_quota_until_the_shim_says_that_it_has_ended() {
    let mut world = one_running_one_waiting();
    world.pass(1);
    world.worker("w1").delete(0);
    assert_handed_over_after_the_stop(&mut world);
    assert_eq!(world.status("first").eviction.as_ref().unwrap().cause, Cause::AdmissionCheck);
}

#[test]
fn a_suspended_job_stops_and_stays_out_until_it_is_resumed() {
    let mut world = one_running_one_waiting();
    world.edit_job("first", |job| job.suspended = true);
    assert_handed_over_after_the_stop(&mut world);
    world.end("next", Progress::Succeeded);
    world.restart();
    world.pass(5);
    assert!(world.running().is_empty() && world.why("first").contains("spec.suspend"));
    world.resume("first");
    world.settle();
    assert_eq!(world.running(), ["first"]);
    assert!(world.starts[2].1.number > world.starts[0].1.number);
}

#[test]
fn a_deactivated_workload_keeps_its_place_in_line() {
    let mut world = one_running_one_waiting();
    world.edit_workload("first", |workload| workload.active = false);
    assert_handed_over_after_the_stop(&mut world);
    assert_eq!(world.jobs[&key("first")].mark, Mark::None);
    world.submit("later", job("q", 8));
    world.edit_workload("first", |workload| workload.active = true);
    world.settle();
    world.end("next", Progress::Succeeded);
    assert_eq!(world.running(), ["first"]);
}

#[test]
fn a_resized_job_is_stopped_and_runs_again_at_its_new_size() {
    let mut world = World::new(&[2]);
    world.queue("q", queue(16));
    world.submit("train", job("q", 8));
    world.respecify("train", |spec| spec.pod(|pods| pods.count = 2));
    world.settle();
    assert_eq!(world.starts.len(), 2);
    assert_eq!(world.workers["w1"].running().next().unwrap().placement[0].nodes.len(), 2);
}

#[test]
fn a_new_priority_or_label_restarts_nothing() {
    let mut world = one_running_one_waiting();
    let writes = world.workers["w1"].writes;
    world.respecify("first", |spec| spec.priority(5));
    world.edit_job("first", |job| job.edits = 1);
    world.pass(20);
    assert_eq!((world.workloads[&key("first")].priority, world.starts.len()), (5, 1));
    assert_eq!(world.workers["w1"].writes, writes + 1);
}

#[test]
fn a_deleted_workload_is_made_again_once_its_attempt_has_stopped() {
    let mut world = World::new(&[2]);
    world.queue("q", queue(16));
    world.worker("w1").stop_time = Duration::from_secs(10);
    world.submit("train", job("q", 8));
    world.invariant = |world| assert!(world.running().len() <= 1);
    world.edit_workload("train", |workload| (workload.has_finalizer, workload.deleting) = (false, true));
    world.pass(12);
    assert_eq!((world.running(), world.starts.len()), (vec!["train"], 2));
}

#[test]
fn a_local_job_holds_its_quota_until_it_shows_no_pods() {
    let mut world = World::new(&[]);
    world.queue("q", ClusterQueueRecord { checks: Vec::new(), ..queue(8) });
    for name in ["first", "next"] {
        world.submit(name, Spec { dispatchable: false, ..job("q", 8) });
    }
    world.edit_workload("first", |workload| workload.active = false);
    world.pass(20);
    assert!(world.jobs[&key("first")].suspended && world.jobs[&key("next")].suspended);
    world.edit_job("first", |job| job.live_pods = false);
    world.settle();
    assert!(!world.jobs[&key("next")].suspended);
}

#[test]
fn each_kind_of_pod_trouble_is_announced_once() {
    let mut world = one_running_one_waiting();
    for pod in ["pod a", "pod b"] {
        world.worker("w1").report(0, |report| report.troubles = vec![("ImagePullBackOff".into(), pod.into())]);
        world.settle();
    }
    let warnings: Vec<_> = world.events.iter().filter(|event| event.warning).map(|event| &*event.message).collect();
    assert_eq!(warnings, ["On w1: pod a"]);
}

#[test]
fn a_workload_that_cannot_be_written_holds_nothing_and_stops_no_other() {
    let mut world = World::new(&[1]);
    world.queue("q", ClusterQueueRecord { strict_fifo: true, ..queue(8) });
    world.refuses.push(key("denied"));
    world.submit("denied", job("q", 8));
    world.submit("next", job("q", 8));
    assert_eq!(world.running(), ["next"]);
    assert!(world.events.iter().any(|event| event.message.contains("denied by a policy")));
}

#[test]
fn a_status_from_a_later_version_is_left_alone_and_stays_charged() {
    let mut world = one_running_one_waiting();
    world.edit_workload("first", |workload| workload.unreadable = true);
    world.restart();
    let writes = world.writes;
    world.pass(120);
    assert_eq!((world.running(), world.writes), (vec!["first"], writes));
}

#[test]
fn a_restart_at_rest_writes_nothing() {
    let mut world = one_running_one_waiting();
    world.submit("typo", job("qq", 1));
    world.submit("huge", job("q", 9));
    world.pass(5);
    let writes = world.writes;
    world.restart();
    world.pass(60);
    assert_eq!((world.writes, world.starts.len()), (writes, 1));
}

#[test]
fn a_deleted_local_job_holds_its_quota_until_its_pods_are_gone_even_through_a_restart() {
    let mut world = World::new(&[]);
    world.queue("q", ClusterQueueRecord { checks: Vec::new(), ..queue(8) });
    for name in ["first", "next"] {
        world.submit(name, Spec { dispatchable: false, ..job("q", 8) });
    }
    world.lingering_pods.push(key("first"));
    world.delete_job("first");
    world.pass(10);
    world.restart();
    world.pass(10);
    assert!(world.jobs[&key("next")].suspended);
    world.lingering_pods.clear();
    world.pass(1);
    assert!(!world.jobs[&key("next")].suspended);
}

#[test]
fn a_job_that_failed_to_start_is_queued_again_when_its_template_is_edited() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8));
    world.unstartable.push(key("train"));
    world.submit("train", job("q", 8));
    assert!(matches!(&world.status("train").stage, Stage::Finished(end, _) if end.outcome == Outcome::FailedToStart));
    assert!(world.running().is_empty());
    world.unstartable.clear();
    world.edit_job("train", |job| job.outline.templates = 1);
    world.settle();
    assert_eq!(world.running(), ["train"]);
}

#[test]
fn a_live_read_that_a_deletion_overtook_is_made_again() {
    let mut world = World::new(&[]);
    world.submit("train", job("q", 8));
    let (job, uid) = (Box::new(world.jobs[&key("train")].clone()), world.workloads[&key("train")].uid.clone());
    let mut after = |observations: Vec<Observation>| {
        for observation in observations {
            world.core.handle(observation, world.now);
        }
        std::iter::from_fn(|| world.core.poll_action()).find(|action| matches!(action, Action::Workload(..)))
    };
    let read = after(vec![Observation::WorkloadGone(key("train"), uid)]);
    assert!(matches!(read, Some(Action::Workload(_, WorkloadEdit::Verify(_)))));
    let answered = Observation::Written(key("train"), Write::Workload, WriteResult::Done);
    assert_eq!(
        after(vec![Observation::JobGone(key("train"), "train".into()), Observation::Job(key("train"), job), answered]),
        read
    );
}

#[test]
fn a_workload_whose_deletion_no_watch_reports_is_forgotten() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(8));
    world.submit("train", job("q", 8).lasting(1));
    world.pass(2);
    world.workloads.remove(&key("train"));
    world.delete_job("train");
    world.pass(125);
    assert_eq!(world.core.tracked(), 0);
}
