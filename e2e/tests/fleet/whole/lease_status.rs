//! What a QuotaLease shows to its donors and to administrators, and how their quota comes back.

use anyhow::Result;
use fleetq_lab::{GPU, Job, Lease, Objects, Queue, Run, Tenant, User, condition, eventually, kueue_object};
use serde_json::{Value, json};

use super::{start, text, wait_inactive, wait_pending, wait_preempted, wait_rerun};
use crate::harness::{exclusive, shared, standard};

/// The queue `team` fills both nodes, and never reclaims. A hero takes one of them. Returns the run that it ended.
async fn evict_for_a_hero(t: &Tenant<'_>) -> Result<Run> {
    t.nodes(&[1]).await?;
    t.add_queue(Queue::new("hero", 0).cohort("org")).await?;
    t.queue(Queue::new("team", 16).cohort("org").spec(json!({"preemption": {"reclaimWithinCohort": "Never"}}))).await?;
    let mut runs = Vec::new();
    for job in ["first", "second"] {
        runs.push(start(t, Job::new(job, "team").gpus(8)).await?);
    }
    t.create(Lease::of(t, "launch", "hero", "org")).await?;
    start(t, Job::new("big", "hero").gpus(8)).await?;
    runs.retain(|run| t.running(&run.job).is_empty());
    assert_eq!(runs.len(), 1, "{runs:?}");
    Ok(runs.remove(0))
}

/// A user who can read the tenant's namespace, and nothing else.
async fn team_member(t: &Tenant<'_>) -> Result<Objects> {
    let resources = ["events", "localqueues", "workloads"];
    let reading = json!({"apiGroups": ["", "kueue.x-k8s.io"], "resources": resources, "verbs": ["get", "list"]});
    t.create(json!({"kind": "Role", "metadata": {"name": "reader"}, "rules": [reading]})).await?;
    let (role, subjects) =
        (json!({"kind": "Role", "name": "reader"}), json!([{"kind": "User", "name": User::Guest.name()}]));
    t.create(json!({"kind": "RoleBinding", "metadata": {"name": "reader"}, "roleRef": role, "subjects": subjects}))
        .await?;
    let member = t.manager().as_user(User::Guest).await?.in_namespace(t.namespace());
    for kind in ["QuotaLease", "ClusterQueue"] {
        let refusal = format!("{:#}", member.list(kind).await.unwrap_err());
        assert!(refusal.contains("forbidden"), "{refusal}");
    }
    Ok(member)
}

/// The series of the tenant's lease, without their prefix and without the label that names it.
async fn series(t: &Tenant<'_>) -> Result<Vec<String>> {
    let (page, label) = (t.manager().metrics(t.manager().fleetq()).await?, format!("lease=\"{}\"", t.name("launch")));
    let ours = page.lines().filter(|line| line.contains(&label));
    Ok(ours.map(|line| line.trim_start_matches("fleetq_quota_lease_").replace(&label, "").replace("{,", "{")).collect())
}

/// Waits until the lease and its Cohort have exactly these Events.
async fn wait_told(t: &Tenant<'_>, reasons: &[&str]) -> Result<()> {
    let mut expected = reasons.to_vec();
    expected.sort_unstable();
    for subject in [t.name("launch"), t.name("org")] {
        let enough = |events: &Vec<String>| events.len() >= expected.len();
        let mut events = eventually("all is told", async || t.manager().events(&subject).await, enough).await?;
        events.sort();
        assert_eq!(events.iter().filter_map(|event| event.split(':').next()).collect::<Vec<_>>(), expected);
        assert!(events.iter().all(|event| event.ends_with("Created by admin. Reason: launch run")), "{events:?}");
    }
    Ok(())
}

async fn wait_restored(t: &Tenant<'_>, victim: &Run) -> Result<()> {
    wait_rerun(t, victim).await?;
    wait_preempted(t, "big", "InCohortReclamation").await?;
    for (kind, name) in [("LocalQueue", "team".to_owned()), ("ClusterQueue", t.name("team"))] {
        t.wait(kind, &name, |queue| condition(queue, "QuotaLeased").is_null()).await?;
    }
    t.wait_event("team", "QuotaRestored").await?;
    assert_eq!((t.all_runs().len(), t.peak_gpus()), (4, 16));
    Ok(())
}

#[test]
fn a_team_sees_in_its_own_namespace_what_a_lease_took_and_gets_it_back_when_the_lease_expires() {
    shared(standard(), async |t| {
        let (member, name) = (team_member(t).await?, t.name("launch"));
        let victim = evict_for_a_hero(t).await?;
        let lease = t.wait("QuotaLease", &name, |lease| lease["status"]["taken"].is_array()).await?;
        let explains = |told: &str| {
            let facts = [&name, "launch run", "8 of 16 nvidia.com/gpu", text(&lease["spec"]["notAfter"])];
            facts.iter().all(|fact| told.contains(fact))
        };
        let says = |object: &Value, kind| explains(text(&condition(object, kind)["message"]));
        member.wait("LocalQueue", "team", |queue| says(queue, "QuotaLeased")).await?;
        assert!(explains(&member.wait_event("team", "QuotaLeased").await?));
        let evicted = member.wait_workload(&victim.job, |workload| says(workload, "QuotaReserved")).await?;
        let preempted = condition(&evicted, "Preempted");
        assert!(preempted["reason"] == "QuotaLeased" && text(&preempted["message"]).contains(&name), "{preempted}");
        t.create(Job::new("third", "team").gpus(8)).await?;
        member.wait_workload("third", |workload| says(workload, "QuotaReserved")).await?;
        t.delete("Job", "third").await?;
        assert!(condition(&member.get("LocalQueue", "hero").await?, "QuotaLeased").is_null());

        t.patch("QuotaLease", &name, json!({"spec": {"notAfter": Lease::time_in(2)}})).await?;
        wait_restored(t, &victim).await?;
        let status = wait_inactive(t, "QuotaLease", &name, "Expired", "ended at").await?["status"].take();
        assert!(status["taken"].is_null() && status["heroes"].is_null(), "{status}");
        assert!(series(t).await?.contains(&"active{} 0.0".to_owned()));
        // The cohort has no object.
        wait_told(t, &["LeaseActive", "QuotaTaken", "LeaseExpired", "QuotaReturned"]).await
    });
}

#[test]
fn a_lease_shows_what_it_took_in_its_status_columns_events_and_metrics_and_deleting_it_gives_that_back() {
    shared(standard(), async |t| {
        let (name, team) = (t.name("launch"), t.name("team"));
        let cohort = t.create(kueue_object("Cohort", &t.name("org"), json!({}))).await?;
        let victim = evict_for_a_hero(t).await?;
        let lease = t.wait("QuotaLease", &name, |lease| lease["status"]["taken"].is_array()).await?;
        let (status, end) = (&lease["status"], text(&lease["spec"]["notAfter"]));
        assert_eq!(
            status["taken"],
            json!([{"clusterQueue": team, "flavor": t.name("gpu"), "resource": GPU, "quantity": "8"}])
        );
        assert_eq!(
            (&status["heroes"], text(&status["createdBy"])),
            (&json!([format!("{}/big", t.namespace())]), "admin")
        );
        assert!(text(&condition(&lease, "fleetq.dev/Warning")["message"]).contains("open to every namespace"));
        t.wait_true("ClusterQueue", &team, "QuotaLeased").await?;

        let row = t.manager().kubectl(&["get", "quotalease", &name, "--no-headers"]).await?;
        let (hero, org) = (t.name("hero"), t.name("org"));
        let columns = format!("{name} {hero} {org} Active 8 nvidia.com/gpu from 1 donor {end} admin ");
        assert!(row.split_whitespace().collect::<Vec<_>>().join(" ").starts_with(&columns), "{row}");

        let shown = series(t).await?;
        let end = end.parse::<k8s_openapi::jiff::Timestamp>()?.as_second();
        let expected = [
            format!(r#"info{{cluster_queue="{hero}",cohort="{org}",created_by="admin"}} 1"#),
            "active{} 1.0".to_owned(),
            format!("end_timestamp_seconds{{}} {end}.0"),
            "heroes{} 1.0".to_owned(),
            format!(
                r#"taken{{donor_kind="ClusterQueue",donor="{team}",flavor="{}",resource="{GPU}"}} 8.0"#,
                t.name("gpu")
            ),
            format!(r#"victims_total{{cluster_queue="{team}"}} 1"#),
        ];
        assert_eq!(shown[..expected.len()], expected);
        let lost = shown[expected.len()].strip_prefix(&format!(r#"lost_gpu_seconds_total{{cluster_queue="{team}"}} "#));
        assert!(lost.unwrap().parse::<f64>()? > 0.0, "{shown:?}");

        t.delete("QuotaLease", &name).await?;
        wait_restored(t, &victim).await?;
        assert_eq!(series(t).await?, [""; 0]);
        wait_told(t, &["LeaseActive", "QuotaTaken", "LeaseDeleted"]).await?;
        // `kubectl describe` looks Events up by UID.
        let events = t.manager().list("Event").await?;
        assert_eq!(
            events.iter().filter(|event| event["involvedObject"]["uid"] == cohort["metadata"]["uid"]).count(),
            3
        );
        Ok(())
    });
}

#[test]
fn an_inactive_lease_says_why_and_becomes_active_once_that_is_over() {
    shared(standard(), async |t| {
        t.add_queue(Queue::new("outsider", 0).cohort("other")).await?;
        t.queue(Queue::new("hero", 0).cohort("org")).await?;
        t.create(Lease::of(t, "first", "hero", "org")).await?;
        let cases = [
            (Lease::of(t, "second", "hero", "org"), "AnotherLeaseIsActive", t.name("first")),
            (Lease::of(t, "early", "hero", "org").begins_in(1800), "NotYetBegun", "begins at".to_owned()),
            (Lease::of(t, "queueless", "absent", "org"), "ClusterQueueNotFound", t.name("absent")),
            (Lease::of(t, "cohortless", "hero", "absent"), "CohortNotFound", t.name("absent")),
            (Lease::of(t, "astray", "outsider", "org"), "QueueOutsideCohort", t.name("outsider")),
        ];
        let created = futures::future::try_join_all(cases.iter().map(|(lease, ..)| t.create(lease.clone()))).await?;
        for (lease, (_, reason, naming)) in created.iter().zip(&cases) {
            let shown = wait_inactive(t, "QuotaLease", super::name_of(lease), reason, naming).await?;
            assert_eq!(shown["status"]["state"], *reason);
        }
        t.manager().wait_event(&t.name("queueless"), "LeaseInactive").await?;
        t.delete("QuotaLease", &t.name("first")).await?;
        t.wait_true("QuotaLease", &t.name("second"), "Active").await.map(drop)
    });
}

#[test]
fn a_restart_repeats_no_write_and_a_lease_that_got_past_the_webhook_stops_no_other() {
    exclusive(standard(), async |t| {
        let (manager, victim) = (t.manager(), evict_for_a_hero(t).await?);
        wait_pending(t, &victim.job, &t.name("launch")).await?;
        t.wait_event("team", "QuotaLeased").await?;
        t.wait_true("ClusterQueue", &t.name("team"), "QuotaLeased").await?;
        wait_told(t, &["LeaseActive", "QuotaTaken"]).await?;

        manager.fleetq().kill();
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            t.delete(kind, "fleetq").await?;
        }
        let endless = Lease::of(t, "endless", "hero", "org").spec(json!({"notAfter": "9999-12-31T23:59:59Z"}));
        eventually("no webhook is called", async || t.create(endless.clone()).await, |_| true).await?;
        t.create(Lease::of(t, "faulty", "hero", "org").weight("hero", 0)).await?;
        let before = t.fleet().writes()?.into_iter().filter(is_about(t)).count();
        manager.fleetq().start().await?;

        wait_inactive(t, "QuotaLease", &t.name("endless"), "Invalid", "spec.notAfter").await?;
        wait_inactive(t, "QuotaLease", &t.name("faulty"), "Invalid", "spec.donors[0].clusterQueue").await?;
        super::assert_steady(t).await?;
        assert_eq!(t.fleet().writes()?.into_iter().filter(is_about(t)).skip(before).collect::<Vec<_>>(), []);
        assert!(series(t).await?.contains(&"heroes{} 1.0".to_owned()));
        Ok(())
    });
}

/// Picks the writes to the lease `launch`, and the Events of that and of its cohort and donor.
fn is_about(t: &Tenant<'_>) -> impl Fn(&fleetq_lab::Request) -> bool {
    let (lease, cohort, namespace) = (t.name("launch"), t.name("org"), t.namespace().to_owned());
    move |write| {
        let is_of_donor = write.resource == "events" && write.namespace == namespace && write.name.starts_with("team.");
        write.name.starts_with(&lease) || write.name.starts_with(&cohort) || is_of_donor
    }
}
