//! Which lease is active, and what the others say.

use super::*;

fn reason<'w>(world: &'w World, lease: &str) -> &'w str {
    world.lease_report(lease).activity.reason
}

#[test]
fn it_is_active_only_within_its_window() {
    let mut world = org(&[1], &[("a", 8)]);
    world.fill("a", 1);
    world.submit("hero0", job("hero", 8));
    world.lease(|lease| (lease.not_before, lease.not_after) = (lease.created + secs(30), lease.created + secs(60)));
    for (state, running) in [("NotYetBegun", "a0"), ("Active", "hero0"), ("Expired", "a0")] {
        assert_eq!((reason(&world, "launch"), world.running()), (state, vec![running]));
        world.pass(31);
    }
}

#[test]
fn a_tree_has_one_active_lease_which_is_the_oldest() {
    let mut world = org(&[1], &[("a", 8)]);
    world.queue("far", member("elsewhere", 8));
    world.lease_named("z-old", |_| {});
    world.lease_named("young", |lease| lease.cluster_queue = "a".into());
    world.lease_named("apart", |lease| (lease.cluster_queue, lease.cohort) = ("far".into(), "elsewhere".into()));
    assert_eq!(
        ["z-old", "young", "apart"].map(|name| reason(&world, name)),
        ["Active", "AnotherLeaseIsActive", "Active"]
    );
    assert!(world.lease_report("young").activity.message.contains("z-old"));
    world.delete_lease("z-old");
    assert_eq!(reason(&world, "young"), "Active");
}

#[test]
fn a_bad_lease_says_why_it_is_inactive_and_holds_up_no_other() {
    type Fault = fn(&mut LeaseRecord);
    let faults: [(Fault, &str, &str); 5] = [
        (|lease| lease.cluster_queue = "hreo".into(), "ClusterQueueNotFound", "one of: a, far, hero"),
        (|lease| lease.cohort = "ogr".into(), "CohortNotFound", "above ClusterQueue hero are: org"),
        (|lease| lease.cohort = "elsewhere".into(), "QueueOutsideCohort", "spec.cohortName"),
        (|lease| lease.not_before = lease.not_after + secs(1), "Invalid", "spec.notAfter is before spec.notBefore"),
        (|lease| lease.problem = Some("spec.limits: mend it".into()), "Invalid", "spec.limits: mend it"),
    ];
    for (fault, expected, words) in faults {
        let mut world = org(&[1], &[("a", 8)]);
        world.queue("far", member("elsewhere", 8));
        world.lease_named("bad", fault);
        world.lease(|_| {});
        let activity = &world.lease_report("bad").activity;
        assert!(activity.reason == expected && activity.message.contains(words), "{activity:?}");
        assert_eq!(reason(&world, "launch"), "Active");
    }
}

#[test]
fn it_warns_of_an_open_queue_and_of_names_that_match_nothing() {
    let mut world = org(&[1], &[("serving", 8)]);
    world.lease(|lease| {
        weighing(&[("servng", 0.0)])(lease);
        lease.limits.insert(gpus_of("h100"), 8);
    });
    let warnings = world.lease_report("launch").warnings.join("\n");
    assert!(["open to every namespace", "servng", "h100"].iter().all(|words| warnings.contains(words)), "{warnings}");
    world.queue("hero", member("org", 0).edit(|queue| queue.namespaces = Some(is("team", "launch"))));
    world.lease(|_| {});
    assert_eq!(world.lease_report("launch").warnings, []);
}
