//! Gangs that are split over clusters. The world itself fails any test in which a part starts before all are accepted.

use fleetq_core::*;

use crate::world::*;

const T: u64 = TIMEOUT.as_secs();

fn fleet(nodes: &[usize]) -> World {
    let mut world = World::new(nodes);
    world.queue("q", queue(8 * i64::try_from(nodes.iter().sum::<usize>()).unwrap()).preempting());
    world.policy("q", PolicyRecord { allowed_failover: [true; 3], ..PolicyRecord::default() });
    world
}

/// It runs on `w1` and `w2`, which have two nodes each.
fn running_wide(third: usize, mode: Failover) -> World {
    let mut world = fleet(&[2, 2, third]);
    world.run("wide", Spec { failover: Some(mode), ..gang("q", 4, 8).over(2) });
    assert_eq!(world.shares("wide"), [("w1", 2), ("w2", 2)]);
    world
}

fn outcome(world: &World) -> Option<Outcome> {
    world.jobs[&key("wide")].finish.as_ref().map(|(outcome, _)| *outcome)
}

fn reserved(world: &World) -> i128 {
    world.queue_report("q").0.usage[0].reserved
}

#[test]
fn it_is_split_over_the_fewest_clusters_and_only_when_it_must_be() {
    for (pods, most, parts) in [(4, 4, Some(1)), (5, 4, Some(2)), (8, 4, Some(3)), (10, 4, Some(4)), (8, 2, None)] {
        let mut world = fleet(&[1, 2, 3, 4]);
        world.submit("wide", gang("q", pods, 8).over(most));
        let shares = world.shares("wide");
        assert_eq!(Some(shares.len()).filter(|parts| *parts > 0), parts, "{pods} pods");
        assert_eq!(shares.iter().map(|(_, pods)| pods).sum::<u32>(), parts.map_or(0, |_| pods));
    }
}

#[test]
fn its_parts_have_consecutive_ranks_and_one_charge() {
    let mut world = fleet(&[2, 3]);
    world.run("wide", gang("q", 5, 8).over(2));
    let parts = world.core.parts(&key("wide"), &world.assignment("wide").unwrap().id);
    let part = |index, rank_offset, pods| Part { index, parts: 2, rank_offset, pods, world_size: 5 };
    assert_eq!(parts.iter().map(|(_, part)| *part).collect::<Vec<_>>(), [part(0, 0, 2), part(1, 2, 3)]);
    assert_eq!((reserved(&world), world.reasons("wide")), (40, vec!["Started"]));
    world.restart();
    world.pass(4);
    world.assert_quiet(60);
    assert_eq!(world.starts.len(), 2);
}

#[test]
fn no_part_starts_until_there_is_room_for_all() {
    let mut world = World::new(&[2, 2]);
    world.queue("q", queue(100));
    world.run("blocker", job("q", 8));
    world.submit("wide", gang("q", 4, 8).over(2));
    assert!(world.why("wide").contains("there is room for 3 of 4 pods"), "{}", world.why("wide"));
    world.end("blocker", Progress::Succeeded);
    assert_eq!(world.shares("wide"), [("w1", 2), ("w2", 2)]);
}

#[test]
fn a_refused_part_releases_the_others_and_bars_only_its_own_cluster() {
    for_seeds(20, |seed| {
        let mut world = fleet(&[2, 2, 3]);
        world.dice = Dice(seed);
        world.worker("w1").refusal = Some("ConfigMap data is missing");
        world.submit("wide", gang("q", 5, 8).over(2));
        assert_eq!((world.shares("wide"), world.starts.len()), (vec![("w2", 2), ("w3", 3)], 2));
        assert_eq!(world.status("wide").bars.iter().map(|bar| &*bar.cluster).collect::<Vec<_>>(), ["w1"]);
    });
}

#[test]
fn it_succeeds_only_when_all_parts_have_and_a_finished_part_gives_its_quota_back() {
    let mut world = running_wide(0, Failover::Requeue);
    world.worker("w1").end("wide", Progress::Succeeded);
    world.pass(2);
    assert_eq!((outcome(&world), reserved(&world)), (None, 16));
    world.restart();
    world.pass(4);
    world.run("next", job("q", 8));
    world.end("wide", Progress::Succeeded);
    assert_eq!((outcome(&world), world.reasons("wide")), (Some(Outcome::Succeeded), vec!["Started"]));
}

#[test]
fn a_failed_part_fails_the_job_once_the_others_have_stopped() {
    let mut world = running_wide(0, Failover::Requeue);
    world.worker("w2").stop_time = secs(5);
    world.worker("w1").end("wide", Progress::Failed);
    world.pass(3);
    assert_eq!((outcome(&world), world.told("wide"), reserved(&world)), (None, Some(Told::Stop), 32));
    world.pass(5);
    assert_eq!((outcome(&world), reserved(&world)), (Some(Outcome::Failed), 0));
}

#[test]
fn a_part_that_fails_while_another_is_cut_off_does_not_fail_the_job() {
    let mut world = running_wide(2, Failover::Requeue);
    world.worker("w2").cut = true;
    world.pass(20);
    world.worker("w1").end("wide", Progress::Failed);
    world.pass(60);
    assert_eq!((outcome(&world), world.places("wide")), (None, vec!["w1", "w2", "w3"]));
}

#[test]
fn it_moves_off_a_lost_worker_as_a_whole_and_keeps_the_room_that_it_had() {
    for_seeds(30, |seed| {
        let mut world = running_wide(2, Failover::Requeue);
        world.dice = Dice(seed);
        world.worker("w1").stop_time = secs(3);
        world.submit("small", job("q", 8).on("w1"));
        world.worker("w2").cut = true;
        world.pass(T + 6);
        world.worker("w2").cut = false;
        world.pass(4);
        assert_eq!(world.shares("wide"), [("w1", 2), ("w3", 2)]);
        assert_eq!(world.reasons("wide"), ["Started", "WorkerLost", "Evicted", "Started"]);
        assert_eq!((world.starts.len(), reserved(&world)), (4, 32));
    });
}

#[test]
fn with_nowhere_to_go_it_runs_on_and_is_adopted() {
    for (third, mode) in [(1, Failover::Requeue), (2, Failover::Never)] {
        let mut world = running_wide(third, mode);
        world.worker("w2").cut = true;
        world.pass(2 * T);
        world.worker("w2").cut = false;
        world.pass(4);
        assert_eq!((world.reasons("wide"), world.starts.len()), (vec!["Started", "WorkerLost", "Adopted"], 2));
        assert_eq!(world.places("wide"), ["w1", "w2"]);
    }
}

#[test]
fn a_fenced_gang_stops_everywhere_and_starts_again_after_the_fence() {
    let mut world = running_wide(2, Failover::Fenced);
    world.invariant = |world| {
        let mut attempts = world.workers.values().flat_map(Worker::running).map(|one| one.id.number);
        let first = attempts.next();
        assert!(attempts.all(|number| Some(number) == first), "two attempts run");
    };
    world.worker("w2").cut = true;
    world.pass(T + 10);
    assert_eq!(world.places("wide"), [""; 0]);
    world.pass(45);
    assert_eq!(world.places("wide"), ["w1", "w3"]);
}

#[test]
fn draining_one_of_its_clusters_moves_all_of_it() {
    let mut world = running_wide(2, Failover::Requeue);
    let drained = WorkerPolicyRecord { stop: StopPolicy::HoldAndDrain, cost: 0 };
    world.configure(Observation::WorkerPolicy("w2".into(), Some(drained)));
    world.pass(2);
    assert_eq!((world.places("wide"), world.starts.len()), (vec!["w1", "w3"], 4));
}

#[test]
fn a_cluster_whose_part_has_finished_is_drained_already() {
    let mut world = running_wide(2, Failover::Requeue);
    world.worker("w2").end("wide", Progress::Succeeded);
    let drained = WorkerPolicyRecord { stop: StopPolicy::HoldAndDrain, cost: 0 };
    world.configure(Observation::WorkerPolicy("w2".into(), Some(drained)));
    world.pass(2);
    assert_eq!((world.places("wide"), world.starts.len()), (vec!["w1"], 2));
}

#[test]
fn it_preempts_on_several_clusters_and_is_preempted_as_a_whole() {
    let mut world = fleet(&[2, 2, 2]);
    world.run_many("low", 6, &job("q", 8));
    world.run("wide", gang("q", 3, 8).over(3).priority(1));
    assert_eq!((world.victims().len(), world.places("wide").len()), (3, 2));
    let taken = world.places("wide")[0].to_owned();
    world.run("urgent", gang("q", 2, 8).on(&taken).priority(2));
    assert!(world.victims().contains(&"wide"));
    assert_eq!(world.shares("wide").iter().map(|(_, pods)| pods).sum::<u32>(), 3);
    assert!(!world.places("wide").contains(&&*taken));
}

#[test]
fn as_a_victim_it_is_stopped_when_every_part_that_saves_has_saved() {
    for both_save in [false, true] {
        let mut world = running_wide(0, Failover::Requeue);
        world.policy("q", PolicyRecord { checkpoint_wait: secs(60), ..PolicyRecord::default() });
        world.worker("w2").report(0, |report| report.saves = both_save);
        world.submit("urgent", job("q", 8).priority(1));
        world.save("wide");
        assert_eq!(world.runs("urgent"), !both_save);
        let now = world.now;
        if both_save {
            world.worker("w2").save(0, now);
        }
        world.settle();
        assert_eq!(world.running(), ["urgent"]);
    }
}

#[test]
fn under_backfill_small_jobs_cannot_starve_it() {
    let mut world = fleet(&[2, 2]);
    world.queue("q", queue(100));
    world.policy("q", PolicyRecord { backfill: true, ..PolicyRecord::default() });
    world.run_many("first", 4, &job("q", 8).lasting(10));
    world.submit("wide", gang("q", 4, 8).over(2));
    for index in 0..20 {
        world.submit(&format!("later{index}"), job("q", 8).lasting(10));
    }
    world.pass(12);
    assert_eq!(world.running(), ["wide", "wide"]);
}

#[test]
fn a_split_keeps_child_jobs_whole_also_when_it_preempts() {
    let of_three = || gang("q", 6, 8).over(3).pod(|pods| pods.topology.children = Some(2));
    let mut world = fleet(&[4, 2, 5]);
    world.run("wide", of_three());
    assert_eq!(world.shares("wide"), [("w1", 3), ("w3", 3)]);

    let mut world = fleet(&[4, 2, 3]);
    world.run("small", job("q", 8).on("w3"));
    world.submit("wide", of_three().priority(1));
    world.pass(60);
    assert_eq!(world.shares("wide"), [("w1", 3), ("w3", 3)]);
}
