//! Workers whose autoscalers are asked for nodes.

use fleetq_core::*;

use crate::world::*;

const HOUR: u64 = 3600;

/// The last worker is autoscaled, and the queue `q` has 32 GPUs.
fn fleet(nodes: &[usize]) -> World {
    let mut world = World::new(nodes);
    world.queue("q", queue(32).preempting());
    world.autoscale(&format!("w{}", nodes.len()), autoscaling(HOUR), provisioning());
    world
}

fn limited(flavor: &str, gpus: i64) -> AutoscalingRecord {
    AutoscalingRecord { limits: [(gpus_of(flavor), gpus)].into(), ..autoscaling(HOUR) }
}

fn provided() -> Supply {
    Supply::Provided(Labels::new())
}

fn labelled(name: &str, key: &str, value: &str) -> NodeRecord {
    NodeRecord { labels: [(key.into(), value.into())].into(), ..node(name) }
}

fn nodes_of<'w>(world: &'w World, job: &str) -> Vec<&'w str> {
    world.assignment(job).unwrap().planned[0].nodes.iter().map(|(name, _)| &**name).collect()
}

fn reserved(world: &mut World) -> i128 {
    world.pass(5);
    world.queue_report("q").0.usage[0].reserved
}

#[track_caller]
fn assert_waits(world: &mut World, job: &str, words: &str) {
    world.pass(4);
    assert!(world.why(job).contains(words), "{}", world.why(job));
}

#[test]
fn room_comes_first_and_then_the_job_holds_its_quota_unadmitted_until_its_nodes_have_come() {
    let mut world = fleet(&[1, 0]);
    world.submit("first", job("q", 8));
    world.submit("train", gang("q", 2, 8));
    world.submit("over", gang("q", 2, 8));
    assert_eq!((world.places("first"), world.asks("train"), world.asks("over")), (vec!["w1"], Some("w2"), None));
    assert_waits(&mut world, "over", "insufficient unused quota");
    assert_eq!(reserved(&mut world), 24);
    world.assert_quiet(2 * TIMEOUT.as_secs());
    assert!(matches!(world.status("train").stage, Stage::Reserved(_)) && world.jobs[&key("train")].suspended);

    // The autoscaler's word may come before the last node is reported.
    world.add_nodes("w2", [node("a")]);
    world.answer_request("train", provided());
    assert!(!world.runs("train"));
    world.add_nodes("w2", [node("b")]);
    assert_eq!((reserved(&mut world), nodes_of(&world, "train")), (24, vec!["a", "b"]));
    assert_eq!(world.reasons("train"), ["Provisioning", "Started"]);
}

#[test]
fn new_nodes_are_kept_even_through_a_restart_and_old_ones_are_not() {
    for restarts in [false, true] {
        let mut world = fleet(&[1]);
        world.autoscale("w1", limited("gpu", 24), provisioning());
        world.submit("train", gang("q", 2, 8));
        world.submit("early", job("q", 8));
        assert_eq!(nodes_of(&world, "early"), ["n0"]);
        world.add_nodes("w1", [node("a"), node("b"), node("spare")]);
        if restarts {
            world.restart();
        }
        world.submit("thief", job("q", 8));
        world.pass(100);
        assert_eq!(world.running(), ["early"]);
        world.answer_request("train", provided());
        assert_eq!(world.running(), ["early", "thief", "train"]);
        assert_eq!(world.creates.iter().filter(|(key, ..)| *key.name == *"train").count(), 1);
    }
}

#[test]
fn a_later_request_does_not_get_the_nodes_that_came_before_it() {
    let mut world = fleet(&[0]);
    world.submit("first", job("q", 8));
    world.add_nodes("w1", [node("a")]);
    world.submit("second", job("q", 8));
    world.answer_request("second", provided());
    assert!(world.running().is_empty());
    world.add_nodes("w1", [node("b")]);
    world.answer_request("first", provided());
    assert_eq!((nodes_of(&world, "first"), nodes_of(&world, "second")), (vec!["a"], vec!["b"]));
}

#[test]
fn it_is_placed_by_its_topology_and_by_the_labels_that_the_autoscaler_names() {
    let mut world = fleet(&[0]);
    let levels = TopologyRecord { levels: vec!["rack".into()], deleting: false };
    world.configure(Observation::Topology("racks".into(), Some(levels)));
    let flavor = FlavorRecord { topology: Some("racks".into()), ..FlavorRecord::default() };
    world.configure(Observation::Flavor("gpu".into(), Some(flavor)));
    world.settle();
    world.submit("gang", gang("q", 2, 8).pod(|pods| pods.topology.within = Within::Required("rack".into())));
    world.submit("single", job("q", 8));
    let racks = [("a", "r0"), ("b", "r1"), ("c", "r1"), ("d", "r2")];
    world.add_nodes("w1", racks.map(|(name, rack)| labelled(name, "rack", rack)));
    world.answer_request("single", Supply::Provided([("rack".into(), "r2".into())].into()));
    world.answer_request("gang", provided());
    assert_eq!((nodes_of(&world, "gang"), nodes_of(&world, "single")), (vec!["b", "c"], vec!["d"]));
    let shown = world.reservation("gang").pod_sets[0].topology.clone().unwrap();
    assert_eq!(shown.domains, [(vec!["r1".into()], 2)]);
}

#[test]
fn the_cheapest_autoscaler_that_suits_is_asked_and_a_failure_sends_the_job_to_the_next() {
    let mut world = fleet(&[0, 0, 0]);
    world.autoscale("w1", limited("other", 64), provisioning());
    world.autoscale("w2", autoscaling(HOUR), provisioning());
    world.configure(Observation::WorkerPolicy("w2".into(), Some(WorkerPolicyRecord { cost: 5, ..Default::default() })));
    world.settle();
    world.submit("train", job("q", 8));
    world.submit("bound", job("q", 8).on("w2"));
    assert_eq!((world.asks("train"), world.asks("bound")), (Some("w3"), Some("w2")));
    world.answer_request("train", Supply::Failed);
    assert_eq!((world.asks("train"), world.workers["w3"].held.len()), (Some("w2"), 0));
    let failure = world.events.iter().find(|event| &*event.reason == "ProvisioningFailed").unwrap();
    assert_eq!(&*failure.message, "w3: out of stock");
    assert_eq!(reserved(&mut world), 16);
}

#[test]
fn retries_back_off_and_end_and_neither_keeps_the_job_from_room_on_that_worker() {
    let mut world = fleet(&[0]);
    world.submit("train", job("q", 8));
    for wait in [60, 120] {
        world.answer_request("train", Supply::Failed);
        world.restart();
        world.pass(wait - 6);
        assert_waits(&mut world, "train", "its autoscaler is asked again at");
        world.pass(3);
    }
    world.answer_request("train", Supply::Failed);
    world.pass(600);
    assert_waits(&mut world, "train", "is not asked again, as retryStrategy.backoffLimitCount");
    assert_eq!(reserved(&mut world), 0);
    world.add_nodes("w1", [node("a")]);
    assert!(world.runs("train") && world.status("train").bars[0].setback.is_none());
}

#[test]
fn the_timeout_runs_through_restarts_and_frees_the_quota_and_the_kept_nodes() {
    let mut world = fleet(&[0]);
    world.autoscale("w1", AutoscalingRecord { timeout: secs(100), ..limited("gpu", 16) }, provisioning());
    world.submit("train", gang("q", 2, 8));
    world.add_nodes("w1", [node("a")]);
    world.submit("small", job("q", 8));
    world.pass(60);
    assert!(world.why("small").contains("w1: its new nodes are kept"), "{}", world.why("small"));
    world.restart();
    world.pass(39);
    assert_eq!(world.asks("train"), Some("w1"));
    assert_waits(&mut world, "train", "its nodes did not come within the autoscaling.timeout of 100 s");
    assert_eq!((world.running(), world.workers["w1"].held.len()), (vec!["small"], 1));
}

#[test]
fn a_manager_that_was_away_past_the_timeout_uses_the_nodes_that_came_meanwhile() {
    let mut world = fleet(&[0]);
    world.submit("train", job("q", 8));
    world.worker("w1").cut = true;
    world.worker("w1").mood = Mood::Provides;
    world.settle();
    world.now = world.now + secs(2 * HOUR);
    world.worker("w1").cut = false;
    world.restart();
    world.pass(4);
    assert_eq!(world.reasons("train"), ["Provisioning", "Started"]);
}

#[test]
fn limits_count_what_runs_and_what_waits_there_and_a_job_above_them_never_fits() {
    let mut world = fleet(&[1]);
    world.autoscale("w1", limited("gpu", 16), provisioning());
    world.submit("huge", gang("q", 3, 8));
    assert_waits(&mut world, "huge", "Never fits: the largest gang that could fit is 2 of these pods");
    assert_waits(&mut world, "huge", "adds at most 16 nvidia.com/gpu of flavor gpu, and the job needs 24");
    for name in ["runs", "asks", "waits"] {
        world.submit(name, job("q", 8));
    }
    assert_waits(&mut world, "waits", "of which other jobs leave too little");
    world.delete_job("asks");
    world.settle();
    assert_eq!(world.asks("waits"), Some("w1"));
}

#[test]
fn a_job_is_told_why_an_autoscaler_does_not_suit_it() {
    let mut world = fleet(&[0]);
    let for_tpus = ProvisioningRecord { managed_resources: vec!["example.com/tpu".into()], ..provisioning() };
    world.autoscale("w1", autoscaling(HOUR), for_tpus);
    world.submit("train", job("q", 8));
    assert_waits(&mut world, "train", "serves only pods that request example.com/tpu");
    world.autoscale("w1", limited("other", 8), provisioning());
    assert_waits(&mut world, "train", "adds no nodes of flavor gpu");
    world.autoscale("w1", autoscaling(HOUR), provisioning());
    assert_eq!(world.asks("train"), Some("w1"));
    world.configure(Observation::ProvisioningConfig("queued".into(), None));
    world.pass(30);
    assert_waits(&mut world, "train", "needs ProvisioningRequestConfig queued, which does not exist");
}

#[test]
fn only_pod_sets_with_a_managed_resource_are_asked_for() {
    let mut world = fleet(&[0]);
    world.autoscale(
        "w1",
        autoscaling(HOUR),
        ProvisioningRecord { managed_resources: vec![GPU.into()], ..provisioning() },
    );
    let mut spec = job("q", 8);
    spec.pod_sets.push(PodSet { name: "launcher".into(), ..pods(1, 0) });
    world.submit("train", spec);
    assert_eq!(world.creates[0].2.provision.as_ref().unwrap().pod_sets, ["main".into()]);
}

#[test]
fn nodes_are_kept_only_for_the_pod_sets_that_were_asked_for() {
    let mut world = fleet(&[0]);
    let for_gpus = ProvisioningRecord { managed_resources: vec![GPU.into()], ..provisioning() };
    world.autoscale("w1", limited("gpu", 8), for_gpus);
    let mut spec = job("q", 8).pod(|pods| pods.node_selector = is("pool", "new"));
    spec.pod_sets.push(PodSet { name: "launcher".into(), ..pods(1, 0) });
    world.submit("train", spec);
    world.add_nodes("w1", [node("other")]);
    world.submit("small", job("q", 8));
    assert_eq!((world.asks("train"), world.running()), (Some("w1"), vec!["small"]));
}

#[test]
fn a_limit_that_would_not_count_a_job_keeps_it_from_asking() {
    let mut world = fleet(&[0]);
    let misspelt = FlavorResource { resource: "nvidia.com/gpus".into(), ..gpus_of("gpu") };
    world.autoscale("w1", AutoscalingRecord { limits: [(misspelt, 8)].into(), ..autoscaling(HOUR) }, provisioning());
    world.submit("train", job("q", 8));
    assert_waits(&mut world, "train", "has a limit on nvidia.com/gpus of flavor gpu, which the job is not charged");
    world.autoscale("w1", limited("gpu", 64), provisioning());
    world.submit("free", job("q", 8).pod(|pods| pods.charged = Some(Amounts::new())));
    assert_waits(&mut world, "free", "has a limit on nvidia.com/gpu of flavor gpu, which the job is not charged");
    assert_eq!((world.asks("train"), world.asks("free")), (Some("w1"), None));
}

#[test]
fn a_refusal_after_the_nodes_have_come_uses_up_a_retry() {
    let mut world = fleet(&[0]);
    world.submit("train", job("q", 8));
    world.worker("w1").refusal = Some("its webhook says no");
    world.add_nodes("w1", [node("a")]);
    world.answer_request("train", provided());
    assert_eq!(world.status("train").bars[0].setback.map(|it| it.failures), Some(1));
}

#[test]
fn a_job_on_a_lost_worker_takes_room_that_comes_free_while_it_waits_for_an_autoscaler() {
    let mut world = fleet(&[1, 1, 0]);
    world.submit("train", job("q", 8));
    world.submit("other", job("q", 8));
    world.worker("w1").cut = true;
    world.pass(3 * TIMEOUT.as_secs());
    assert_eq!(world.workers["w3"].held.len(), 1);
    world.end("other", Progress::Succeeded);
    world.pass(35);
    assert!(world.workers["w2"].runs("train").is_some() && world.workers["w3"].held.is_empty());
    assert_eq!(reserved(&mut world), 8);
}

#[test]
fn it_moves_to_room_that_comes_free_but_only_once_that_worker_has_accepted_it() {
    let mut world = fleet(&[1, 0]);
    world.submit("first", job("q", 8));
    world.submit("train", job("q", 8));
    world.worker("w1").refusal = Some("not today");
    world.end("first", Progress::Succeeded);
    world.pass(100);
    assert_eq!((world.asks("train"), world.reservation("train").clusters()), (Some("w2"), &["w2".into()][..]));
    world.worker("w1").refusal = None;
    world.pass(31);
    assert_eq!((world.places("train"), world.workers["w2"].held.len()), (vec!["w1"], 0));
    assert_eq!((world.cause("train"), reserved(&mut world)), (None, 8));
    assert_eq!(world.reasons("train").iter().filter(|reason| **reason == "Provisioning").count(), 1);
}

#[test]
fn whatever_takes_its_quota_away_withdraws_its_request() {
    let ends: [fn(&mut World); 5] = [
        |world| world.delete_job("train"),
        |world| _ = world.edit_workload("train", |workload| workload.active = false),
        |world| world.send("urgent", gang("q", 2, 8).priority(1)),
        |world| world.configure(Observation::Autoscaling("w2".into(), None)),
        |world| {
            let held = WorkerPolicyRecord { cost: 0, stop: StopPolicy::Hold };
            world.configure(Observation::WorkerPolicy("w2".into(), Some(held)));
        },
    ];
    for (end, left) in ends.into_iter().zip([0, 0, 16, 0, 0]) {
        let mut world = fleet(&[2, 0]);
        world.submit("train", gang("q", 3, 8));
        assert_eq!(world.asks("train"), Some("w2"));
        end(&mut world);
        assert_eq!((reserved(&mut world), world.workers["w2"].held.len()), (left, 0));
    }
}

#[test]
fn a_request_outlasts_a_silence_of_its_worker_but_not_its_loss() {
    let mut world = fleet(&[0, 0]);
    world.submit("train", job("q", 8));
    world.autoscale("w1", autoscaling(HOUR), provisioning());
    world.worker("w2").cut = true;
    world.pass(60);
    assert_eq!(world.reservation("train").clusters(), ["w2".into()]);
    world.pass(TIMEOUT.as_secs());
    assert_eq!(world.reservation("train").clusters(), ["w1".into()]);
    world.worker("w2").cut = false;
    assert_eq!((reserved(&mut world), world.workers["w2"].held.len()), (8, 0));
}

#[test]
fn a_job_on_a_lost_worker_gives_up_its_attempt_only_once_its_new_nodes_are_there() {
    let mut world = fleet(&[1, 0]);
    world.submit("train", job("q", 8));
    world.worker("w1").cut = true;
    world.pass(3 * TIMEOUT.as_secs());
    assert!(matches!(world.status("train").stage, Stage::Admitted(_)) && world.workers["w2"].held.len() == 1);
    world.worker("w2").mood = Mood::Provides;
    assert_eq!(reserved(&mut world), 8);
    assert!(world.workers["w2"].runs("train").is_some());
}

#[test]
fn waiting_for_nodes_does_not_block_admission() {
    let rules = PodsReadyRules { block_admission: true, ..PodsReadyRules::default() };
    let mut world = World::with(Settings { pods_ready: Some(rules), ..Settings::default() }, &[1]);
    world.queue("q", queue(32));
    world.autoscale("w1", autoscaling(HOUR), provisioning());
    world.submit("train", gang("q", 2, 8));
    world.submit("small", job("q", 8));
    assert_eq!((world.asks("train"), world.running()), (Some("w1"), vec!["small"]));
}

#[test]
fn kueues_provisioning_check_and_its_queue_say_what_to_do_instead() {
    let mut world = World::new(&[]);
    let controller = CheckController::Other { active: true, provisions_nodes: true };
    world.configure(Observation::Check("nodes".into(), Some(CheckRecord { controller, deleting: false })));
    world.queue("q", queue(8).edit(|queue| queue.checks[0].check = "nodes".into()));
    world.submit("train", job("q", 8).local());
    assert_waits(&mut world, "train", "spec.autoscaling of the WorkerPolicy");
    assert!(world.reports.iter().any(|report| {
        matches!(report, Report::Check { activity: Some(Activity { active: false, reason: "NotSupported", .. }), .. })
    }));
}
