//! While a lease holds, and how its quota comes back.

use super::*;

/// The hero has both of `a`'s nodes, and `a` never preempts. `change` edits the lease.
fn taken_over(change: impl FnOnce(&mut LeaseRecord)) -> World {
    let mut world = org(&[2], &[]);
    world.queue("a", member("org", 16));
    world.run_many("a", 2, &job("a", 8));
    world.lease(change);
    world.run("hero0", gang("hero", 2, 8).priority(9));
    world
}

#[test]
fn a_donor_cannot_reclaim_even_after_a_restart_and_is_told_why() {
    let mut world = taken_over(|_| {});
    world.queue("a", member("org", 16).reclaiming());
    world.restart();
    world.pass(4);
    world.assert_quiet(60);
    assert_eq!(world.running(), ["hero0"]);
    let notice = "QuotaLease launch (launch run; until 2027-01-15T09:00:04Z) has taken 16 of 16 nvidia.com/gpu in flavor gpu \
                  from ClusterQueue a";
    let local = world.reports.iter().rev().find_map(|report| match report {
        Report::LocalQueue { key, status } if *key.name == *"a" => status.leased.as_deref(),
        _ => None,
    });
    let shown = world.queue_report("a").0.leased.as_deref();
    for message in [world.why("a0"), &world.preemptions[0].message, local.unwrap(), shown.unwrap()] {
        assert!(message.contains(notice), "{message}");
    }
    let tolls: Vec<_> = world.events.iter().filter_map(|event| event.toll.as_deref()).collect();
    assert!(tolls.len() == 2 && tolls.iter().all(|toll| *toll.lease == *"launch" && toll.lost >= secs(16)));
}

#[test]
fn quota_returns_however_the_hero_or_the_lease_ends_and_whatever_the_donors_policy() {
    let ends: [fn(&mut World); 6] = [
        |world| world.workers.values_mut().for_each(|worker| worker.end("hero0", Progress::Succeeded)),
        |world| world.workers.values_mut().for_each(|worker| worker.end("hero0", Progress::Failed)),
        |world| world.delete_job("hero0"),
        |world| world.configure(Observation::Lease("launch".into(), None)),
        |world| world.lease(weighing(&[("a", 0.0)])),
        |world| world.pass(60),
    ];
    for (end, restarts) in ends.into_iter().flat_map(|end| [(end, false), (end, true)]) {
        let mut world = taken_over(|lease| lease.not_after = lease.created + secs(60));
        end(&mut world);
        if restarts {
            world.restart();
        }
        world.pass(6);
        assert_eq!((world.running(), &world.queue_report("a").0.leased), (vec!["a0", "a1"], &None));
        world.assert_quiet(30);
    }
}

#[test]
fn after_its_lease_a_hero_runs_on_until_its_quota_is_wanted() {
    let mut world = org(&[4], &[]);
    world.queue("a", member("org", 16).limiting(|quota| quota.lending_limit = Some(0)));
    world.queue("guest", member("org", 0).reclaiming());
    world.lease(|_| {});
    world.run("hero0", gang("hero", 2, 8));
    world.delete_lease("launch");
    world.submit("guest0", job("guest", 8));
    world.pass(60);
    assert_eq!(world.running(), ["hero0"]);
    world.run("a0", job("a", 8).priority(-1));
    assert_eq!(world.grounds(), [("hero0", Ground::InCohortReclamation)]);
}

#[test]
fn quota_that_is_moved_away_from_a_donor_can_be_reclaimed_by_its_new_owner() {
    let mut world = taken_over(weighing(&[("protected", 0.0)]));
    world.queue("a", member("org", 0).limiting(|quota| quota.borrowing_limit = Some(0)));
    world.queue("protected", member("org", 16));
    world.run("protected0", job("protected", 8));
}

#[test]
fn a_lease_that_follows_another_keeps_the_hero_running() {
    let mut world = taken_over(|lease| lease.not_after = lease.created + secs(60));
    world.lease_named("second", |_| {});
    world.pass(120);
    assert_eq!((world.running(), &*world.lease_report("second").heroes), (vec!["hero0"], &[key("hero0")][..]));
}

#[test]
fn victims_that_are_still_saving_are_spared_when_the_lease_ends() {
    let mut world = org(&[2], &[("a", 16)]);
    world.policy("a", PolicyRecord { checkpoint_wait: secs(60), ..PolicyRecord::default() });
    world.fill("a", 2);
    world.lease(|lease| lease.not_after = lease.created + secs(30));
    world.submit("hero0", gang("hero", 2, 8));
    assert_eq!(world.told("a0"), Some(Told::Checkpoint));
    world.pass(90);
    assert_eq!((world.victims(), world.told("a0"), world.running()), (vec![], Some(Told::Run), vec!["a0", "a1"]));
}

#[test]
fn an_exempt_queue_can_use_its_quota_while_victims_stop() {
    let mut world = org(&[3], &[("a", 16)]);
    world.queue("protected", member("org", 8));
    world.run("a0", gang("a", 2, 8).exiting_in(20));
    world.lease(weighing(&[("protected", 0.0)]));
    world.submit("hero0", job("hero", 4).pod(|pods| pods.count = 4));
    assert!(world.is_claiming("hero0"));
    world.submit("protected0", job("protected", 8));
    world.pass(25);
    assert_eq!(world.running(), ["hero0", "protected0"]);
}

#[test]
fn pods_that_have_finished_give_their_donors_quota_back() {
    let mut world = org(&[4], &[("a", 16), ("b", 16)]);
    world.lease(|_| {});
    world.run("hero0", gang("hero", 4, 8));
    world.complete_pods("hero0", 2);
    world.pass(2);
    assert_eq!(world.taken(), [("a", 8), ("b", 8)]);
}
