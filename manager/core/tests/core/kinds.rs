//! Workers that do not run every kind of job. All jobs here are of the kind `Job`.

use fleetq_core::*;

use crate::world::*;

fn runs_only(world: &mut World, worker: &str, kinds: &[(&str, &str)]) {
    let kind =
        |(api_version, kind): &(&str, &str)| KindRef { api_version: (*api_version).into(), kind: (*kind).into() };
    world.configure(Observation::Worker(worker.into(), WorkerNews::Kinds(kinds.iter().map(kind).collect())));
    world.pass(2);
}

#[test]
fn a_job_waits_for_a_worker_that_runs_its_kind_and_is_told_which_do_not() {
    let mut world = World::new(&[1, 1]);
    world.queue("q", queue(16));
    runs_only(&mut world, "w1", &[("v1", "Pod"), ("batch.volcano.sh/v1alpha1", "Job")]);
    world.submit("first", job("q", 8));
    world.submit("second", job("q", 8));
    world.pass(2);
    assert_eq!((world.places("first"), world.runs("second")), (vec!["w2"], false));
    let lacks = "w1: it does not run the kind Job of batch/v1; install its CRD and its operator there";
    assert!(world.why("second").starts_with(&format!("Not now: {lacks}")), "{}", world.why("second"));

    runs_only(&mut world, "w2", &[("v1", "Pod")]);
    assert!(world.why("second").starts_with(&format!("Never fits: {lacks}; w2: it does not run")));

    runs_only(&mut world, "w1", &[("batch/v1", "Job")]);
    assert_eq!((world.places("first"), world.places("second")), (vec!["w2"], vec!["w1"]));
}

#[test]
fn nobody_is_preempted_on_a_worker_that_lacks_the_preemptors_kind() {
    let mut world = World::new(&[1]);
    world.queue("q", queue(16).preempting());
    world.submit("low", job("q", 8));
    runs_only(&mut world, "w1", &[("v1", "Pod")]);
    world.submit("high", job("q", 8).priority(1));
    world.pass(2);
    assert_eq!((world.running(), world.victims()), (vec!["low"], vec![]));
}
