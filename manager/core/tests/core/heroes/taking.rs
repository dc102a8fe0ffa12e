//! What a hero takes, from whom, and where it goes.

use super::*;

#[test]
fn without_a_lease_it_waits_and_with_one_it_takes_from_each_donor_in_turn() {
    let mut world = org(&[4, 4], &[("a", 24), ("b", 24), ("protected", 16)]);
    for (queue, jobs) in [("a", 3), ("b", 3), ("protected", 2)] {
        world.fill(queue, jobs);
    }
    world.submit("hero0", job("hero", 8));
    world.submit("hero1", job("hero", 8));
    world.assert_quiet(10);
    world.lease(weighing(&[("protected", 0.0)]));
    world.pass(1);
    assert!(world.runs("hero0") && world.runs("hero1"));
    assert_eq!((world.losses("a"), world.losses("b"), world.victims().len()), (1, 1, 2));
    assert_eq!(world.taken(), [("a", 8), ("b", 8)]);
    assert_eq!(world.lease_report("launch").heroes, [key("hero0"), key("hero1")]);
    world.assert_quiet(60);
}

#[test]
fn it_takes_idle_quota_first_then_borrowed_then_nominal() {
    for (pods, victims) in [(1, &[][..]), (2, &["guest0"]), (3, &["a1", "guest0"])] {
        let mut world = org(&[8], &[("a", 16), ("lender", 16), ("guest", 0)]);
        world.fill("guest", 1);
        world.fill("a", 2);
        world.lease(|_| {});
        world.run("hero0", gang("hero", pods, 8));
        assert_eq!(world.victims(), victims);
    }
}

#[test]
fn it_passes_limits_on_lending_and_borrowing_priorities_and_shields() {
    let mut world = org(&[4], &[]);
    world.queue("a", member("org", 24).limiting(|quota| quota.lending_limit = Some(0)));
    world.queue("hero", member("org", 0).limiting(|quota| quota.borrowing_limit = Some(0)));
    world.policy("a", PolicyRecord { min_runtime: secs(9999), ..PolicyRecord::default() });
    world.fill("a", 2);
    world.lease(|_| {});
    world.run("hero0", gang("hero", 2, 8).priority(-5));
    assert_eq!((world.victims(), world.taken()), (vec!["a1"], vec![("a", 16)]));
}

#[test]
fn it_covers_the_subtree_and_the_cohorts_own_quota_and_nothing_beside_it() {
    let mut world = org(&[8], &[]);
    world.cohort("org", Some("root"), 8);
    world.cohort("lab", Some("org"), 0);
    world.queue("deep", member("lab", 8));
    world.queue("outsider", member("root", 16));
    world.fill("deep", 1);
    world.fill("outsider", 3);
    world.lease(|_| {});
    world.submit("hero1", gang("hero", 3, 8));
    assert!(world.why("hero1").contains("can have 16 under QuotaLease launch, which is 8 too few"));
    world.run("hero0", gang("hero", 2, 8));
    assert_eq!((world.victims(), world.taken()), (vec!["deep0", "outsider2"], vec![("deep", 8), ("org", 8)]));
}

#[test]
fn its_queues_own_quota_comes_first() {
    let mut world = org(&[4], &[("a", 16)]);
    world.queue("hero", member("org", 8));
    world.lease(|_| {});
    world.run("hero0", gang("hero", 2, 8));
    assert_eq!(world.taken(), [("a", 8)]);
}

#[test]
fn an_exempt_queues_idle_quota_is_not_taken() {
    let mut world = org(&[4], &[("a", 8), ("protected", 24)]);
    world.lease(weighing(&[("protected", 0.0)]));
    world.submit("hero0", gang("hero", 2, 8));
    assert!(world.why("hero0").starts_with("Never fits"), "{}", world.why("hero0"));
    world.run("hero1", job("hero", 8));
    world.fill("protected", 3);
    assert_eq!((world.taken(), &world.queue_report("protected").0.leased), (vec![("a", 8)], &None));
}

#[test]
fn a_donor_is_not_pushed_into_an_exempt_queues_idle_quota() {
    let mut world = org(&[2], &[("a", 8), ("protected", 8)]);
    world.run("a0", job("a", 8).exiting_in(5));
    world.lease(weighing(&[("protected", 0.0)]));
    world.submit("hero0", job("hero", 8));
    assert!(!world.runs("hero0"));
    world.submit("protected0", job("protected", 8));
    world.pass(6);
    assert_eq!((world.running(), world.grounds()), (vec!["hero0", "protected0"], vec![("a0", Ground::QuotaLeased)]));
}

#[test]
fn the_donor_whose_job_goes_is_the_one_debited() {
    let mut world = org(&[2], &[("a", 8), ("b", 8), ("protected", 0)]);
    world.fill("protected", 1);
    world.fill("b", 1);
    world.lease(weighing(&[("protected", 0.0)]));
    world.run("hero0", job("hero", 8));
    assert_eq!((world.victims(), world.taken()), (vec!["b0"], vec![("b", 8)]));
}

#[test]
fn what_another_donor_frees_while_victims_save_is_taken_instead() {
    for (nodes, pods) in [(3, 1), (6, 1), (6, 2)] {
        let mut world = org(&[nodes], &[("a", 8), ("b", 8), ("c", 8)]);
        world.policy("default", PolicyRecord { checkpoint_wait: secs(60), ..PolicyRecord::default() });
        for queue in ["a", "b", "c"] {
            world.fill(queue, 1);
        }
        world.lease(|_| {});
        world.submit("hero0", gang("hero", pods, 8));
        assert_eq!(world.told("a0"), Some(Told::Run));
        world.end("a0", Progress::Succeeded);
        world.pass(65);
        assert!(world.runs("hero0") && world.taken().contains(&("a", 8)), "{:?}", world.taken());
        assert_eq!((world.victims().len(), world.starts.len()), (pods as usize - 1, 4));
    }
}

#[test]
fn a_queue_outside_the_cohort_is_spared_once_it_no_longer_borrows_from_it() {
    let changes: [fn(&mut World); 2] =
        [|world| world.end("outsider0", Progress::Succeeded), |world| world.queue("outsider", member("elsewhere", 16))];
    for change in changes {
        let mut world = org(&[1, 2], &[("a", 8)]);
        world.cohort("org", Some("root"), 0);
        world.queue("outsider", member("root", 8));
        world.policy("default", PolicyRecord { checkpoint_wait: secs(60), ..PolicyRecord::default() });
        world.run("outsider0", job("outsider", 8).on("w1"));
        world.run("outsider1", job("outsider", 4).on("w2"));
        world.lease(|_| {});
        world.submit("hero0", gang("hero", 2, 3).on("w2"));
        assert_eq!(world.told("outsider1"), Some(Told::Checkpoint));
        change(&mut world);
        world.pass(65);
        assert_eq!((world.victims(), world.is_claiming("hero0")), (vec![], false));
    }
}

#[test]
fn it_does_not_inherit_the_eviction_of_an_exempt_job() {
    let mut world = org(&[1], &[("a", 8), ("protected", 0)]);
    world.policy("default", PolicyRecord { checkpoint_wait: secs(60), ..PolicyRecord::default() });
    world.fill("protected", 1);
    world.submit("a0", job("a", 8));
    world.lease(weighing(&[("protected", 0.0)]));
    world.submit("hero0", job("hero", 8));
    world.delete_job("a0");
    world.pass(65);
    assert_eq!(world.running(), ["protected0"]);
}

#[test]
fn of_two_flavors_it_takes_the_one_in_which_it_evicts_less() {
    let mut world = org(&[4], &[]);
    world.configure(Observation::Flavor("other".into(), Some(FlavorRecord::default())));
    let in_both = |nominal| {
        member("org", nominal).edit(|queue| {
            queue.groups[0].flavors.push("other".into());
            queue.quotas.insert(gpus_of("other"), queue.quotas[&gpus_of("gpu")]);
        })
    };
    world.queue("a", in_both(16));
    world.queue("hero", in_both(0));
    world.fill("a", 3);
    world.lease(|_| {});
    world.run("hero0", gang("hero", 2, 8));
    assert_eq!(world.victims(), ["a2"]);
}

#[test]
fn a_hero_that_cannot_start_evicts_nobody_and_says_by_how_much() {
    let mut world = org(&[4], &[("a", 48), ("protected", 8)]);
    world.fill("a", 3);
    world.fill("protected", 1);
    world.lease(|lease| {
        weighing(&[("protected", 0.0)])(lease);
        lease.limits.insert(gpus_of("gpu"), 40);
    });
    for (name, pods, words) in [
        ("hero6", 6, "can have 40 under QuotaLease launch, which is 8 too few: its spec.limits allow no more"),
        ("hero5", 5, "the largest gang that could fit is 4 of these pods"),
        (
            "hero4",
            4,
            "it evicts nobody, since it would not fit even with all gone that it may evict: w1: room for 3 of 4",
        ),
    ] {
        world.submit(name, gang("hero", pods, 8));
        assert!(world.why(name).contains(words), "{}", world.why(name));
    }
    assert_eq!(world.victims(), [""; 0]);
    world.end("protected0", Progress::Succeeded);
    assert_eq!(world.running(), ["hero4"]);
}

#[test]
fn the_limit_is_for_all_heroes_together_and_among_them_priority_counts() {
    let mut world = org(&[4], &[("a", 32)]);
    world.fill("a", 4);
    world.lease(|lease| _ = lease.limits.insert(gpus_of("gpu"), 16));
    world.run("hero0", gang("hero", 2, 8));
    world.submit("hero1", job("hero", 8));
    assert!(world.why("hero1").contains("which is 8 too few"), "{}", world.why("hero1"));
    world.run("hero2", gang("hero", 2, 8).priority(1));
    assert_eq!(world.grounds()[2..], [("hero0", Ground::InClusterQueue)]);
    assert_eq!((world.losses("a"), world.taken()), (2, vec![("a", 16)]));
}

#[test]
fn it_goes_where_it_destroys_the_least() {
    for saved in ["w1", "w2"] {
        let mut world = org(&[2, 2], &[("a", 32)]);
        for name in ["a-w1-0", "a-w1-1", "a-w2-0", "a-w2-1"] {
            world.run(name, job("a", 8).on(&name[2..4]));
        }
        world.pass(600);
        world.save(&format!("a-{saved}-0"));
        world.save(&format!("a-{saved}-1"));
        world.lease(|_| {});
        world.run("hero0", gang("hero", 2, 8));
        assert_eq!(world.places("hero0"), [saved]);
    }
}

#[test]
fn a_rehearsal_changes_nothing_and_comes_true() {
    let mut world = org(&[2, 2], &[("a", 16), ("b", 16)]);
    world.fill("a", 2);
    world.fill("b", 2);
    world.submit("hero0", gang("hero", 3, 8).over(2));
    world.pass(4);
    let lease = LeaseRecord { cluster_queue: "hero".into(), cohort: "org".into(), ..LeaseRecord::default() };
    let (job, workload) = (&world.jobs[&key("hero0")], &world.workloads[&key("hero0")]);
    let plan = world.core.rehearse((&"launch".into(), &lease), job, workload).unwrap();
    world.assert_quiet(10);
    world.lease(|_| {});
    let mut victims: Vec<&str> = plan.victims.iter().map(|victim| &*victim.job.name).collect();
    victims.sort_unstable();
    assert_eq!((victims, &plan.debits), (world.victims(), &world.reservation("hero0").charge.debits));
    assert_eq!(plan.parts.iter().map(|part| (&*part.cluster, part.pods)).collect::<Vec<_>>(), world.shares("hero0"));
    assert!(plan.victims.iter().all(|victim| victim.lost >= secs(8 * 4)));
}

#[test]
fn its_claim_holds_through_restarts_while_hundreds_of_victims_save_and_stop() {
    for_seeds(3, |seed| {
        let teams = ["a", "b", "c", "d", "e"];
        let mut world = org(&[20, 20, 20], &teams.map(|team| (team, 96)));
        world.policy("default", PolicyRecord { checkpoint_wait: secs(6), ..PolicyRecord::default() });
        world.dice = Dice(seed);
        for index in 0..500 {
            let (team, delay) = (teams[index % 5], index as u64 % 7);
            world.submit(&format!("{team}{index}"), job(team, 1).saving_in(delay).exiting_in(delay));
        }
        world.lease(|_| {});
        world.send("hero0", gang("hero", 36, 8).over(2));
        for second in 0..30 {
            world.pass(1);
            if second % 4 == 1 && second < 12 {
                world.restart();
            }
        }
        let mut victims = world.victims();
        victims.dedup();
        assert_eq!((world.places("hero0").len(), world.victims().len(), victims.len()), (2, 288, 288));
        assert_eq!(world.starts.len(), 480 + 2, "a small job has taken room that was claimed");
        world.end("hero0", Progress::Succeeded);
        world.pass(6);
        assert_eq!((world.running().len(), world.taken()), (480, vec![]));
    });
}

#[test]
fn a_lost_hero_moves_under_its_lease() {
    let mut world = org(&[2, 2, 2], &[("a", 48)]);
    world.fill("a", 6);
    world.lease(|lease| _ = lease.limits.insert(gpus_of("gpu"), 32));
    world.run("hero0", gang("hero", 4, 8).over(2));
    let lost = world.places("hero0")[0].to_owned();
    world.worker(&lost).cut = true;
    world.pass(TIMEOUT.as_secs() + 4);
    assert_eq!((world.places("hero0"), world.losses("a")), (vec!["w1", "w2", "w3"], 6));
    assert_eq!((world.taken(), world.starts.len()), (vec![("a", 32)], 6 + 4));
}
