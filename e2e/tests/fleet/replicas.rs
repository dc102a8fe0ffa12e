//! Two managers and two shims: takeovers, leaders that come back too late, and credentials that change.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetq_client::{Change, Filter};
use fleetq_lab::{
    Cluster, Job, PATIENCE, Plan, Process, Queue, SYSTEM_NAMESPACE, Tenant, User, condition, consistently, eventually,
    is_true,
};
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};

use crate::harness::exclusive;
use crate::plugin::lease_as;
use crate::webhook_upkeep::{SECRET, assert_suspends, stored_certificate, trusted};
use crate::webhook_visibility::ask_replica;

const DEPOSED: &str = "no longer leading";
/// For a write that has been sent to reach the audit log.
const SETTLING: Duration = Duration::from_secs(1);

fn plan() -> Plan {
    let election = json!({"leaseDuration": "5s", "renewDeadline": "4s", "retryPeriod": "500ms"});
    Plan::manager().workers(1, &[]).replicas(2).settings(json!({"leaderElection": election}))
}

async fn start_first_job(t: &Tenant<'_>) -> Result<()> {
    t.nodes(&[1]).await?;
    t.queue(Queue::new("q", 8)).await?;
    run(t, "first").await
}

/// Submits again while the API server still calls a manager that is gone, as a user would.
async fn submit(t: &Tenant<'_>, job: &str) -> Result<()> {
    let created =
        eventually("a manager answers", async || t.create(Job::new(job, "q").gpus(1)).await, |_| true).await?;
    ensure!(created["spec"]["suspend"] == true, "{job} got past the webhook");
    Ok(())
}

async fn run(t: &Tenant<'_>, job: &str) -> Result<()> {
    submit(t, job).await?;
    t.wait_running(job, 1).await.map(drop)
}

fn assert_each_runs_once(t: &Tenant<'_>, jobs: &[&str]) {
    for job in jobs {
        assert_eq!((t.runs(job).len(), t.running(job).len()), (1, 1), "{job}");
    }
}

async fn leader_and_standby(cluster: &Cluster) -> Result<(&Process, &Process)> {
    let leader = cluster.leader().await?;
    Ok((leader, cluster.replicas().into_iter().find(|other| other.name() != leader.name()).unwrap()))
}

async fn wait_logged_again(process: &Process, text: &str, before: usize) -> Result<()> {
    let count = async || Ok(process.log().matches(text).count());
    eventually(&format!("{} logs {text:?}", process.name()), count, |count| *count > before).await.map(drop)
}

/// The news of a job waits in the frozen leader's sockets, and would have it write as soon as it runs again.
async fn assert_late_leader_is_harmless(t: &Tenant<'_>, cluster: &Cluster, job: &str) -> Result<()> {
    let (leader, standby) = leader_and_standby(cluster).await?;
    let deposed_before = leader.log().matches(DEPOSED).count();
    let is_shim = cluster.name() != t.manager().name();
    let writes_after = |count: usize| {
        let own = t.fleet().writes()?.into_iter().filter(|write| (write.user == User::Shim) == is_shim);
        anyhow::Ok(own.skip(count).collect::<Vec<_>>())
    };
    let settled = async || {
        let count = writes_after(0)?.len();
        tokio::time::sleep(SETTLING).await;
        Ok(writes_after(count)?.is_empty().then_some(count))
    };
    // A write that is half sent when its process freezes lands on the thaw, and no Lease can prevent that.
    eventually("the leader is idle", settled, Option::is_some).await?;
    leader.freeze();
    run(t, job).await?;
    assert_eq!(cluster.leader().await?.name(), standby.name());

    // The audit log does not tell replicas apart. With the successor frozen too, any write is the late leader's.
    standby.freeze();
    let count = eventually("the writes under way have landed", settled, Option::is_some).await?.unwrap_or_default();
    leader.thaw();
    wait_logged_again(leader, DEPOSED, deposed_before).await?;
    consistently(SETTLING, "nothing more is written", async || writes_after(count), Vec::is_empty).await?;
    standby.thaw();
    assert_eq!(cluster.leader().await?.name(), standby.name());
    Ok(())
}

async fn assert_only_the_leader_has_metrics(t: &Tenant<'_>) -> Result<()> {
    let (leader, standby) = leader_and_standby(t.manager()).await?;
    for (replica, expected) in [(leader, true), (standby, false)] {
        let (what, page) = ("only the leader shows the lease", async || t.manager().metrics(replica).await);
        eventually(what, page, |page| page.contains(&t.name("launch")) == expected).await?;
    }
    Ok(())
}

/// Stops the leader as a rolling update does, and leaves it stopped.
async fn assert_hands_over(cluster: &Cluster) -> Result<()> {
    let (leader, standby) = leader_and_standby(cluster).await?;
    let mut leases = cluster.client().api::<Lease>(Some(SYSTEM_NAMESPACE)).watch::<Value>(Filter::default());
    while leases.next().await != Change::Listed {}
    assert!(leader.terminate().await?.success());
    let released = async {
        while !matches!(leases.next().await, Change::Applied(lease) if lease["spec"]["holderIdentity"].is_null()) {}
    };
    tokio::time::timeout(PATIENCE, released).await?;
    assert_eq!(cluster.leader().await?.name(), standby.name());
    Ok(())
}

#[test]
fn a_standby_manager_takes_over_from_a_leader_that_is_killed_frozen_or_stopped() {
    exclusive(plan(), async |t| {
        start_first_job(t).await?;
        let (leader, killed) = (t.manager().leader().await?, Instant::now());
        leader.kill();
        submit(t, "killed").await?;
        t.wait_workload("killed", |workload| is_true(workload, "QuotaReserved")).await?;
        println!("with a lease of 5 s, admissions paused for {:.1?}", killed.elapsed());
        t.wait_running("killed", 1).await?;
        t.worker(0).wait("Heartbeat", fleetq_crds::fleet::ROLL_CALL, |_| true).await?;
        leader.start().await?;

        t.create(fleetq_lab::Lease::of(t, "launch", "q", "org")).await?;
        assert_only_the_leader_has_metrics(t).await?;
        assert_late_leader_is_harmless(t, t.manager(), "frozen").await?;
        assert_only_the_leader_has_metrics(t).await?;
        assert_hands_over(t.manager()).await?;
        run(t, "stopped").await?;
        assert_each_runs_once(t, &["first", "killed", "frozen", "stopped"]);
        Ok(())
    });
}

#[test]
fn a_standby_shim_takes_over_and_a_lone_one_gets_its_lease_back() {
    exclusive(plan(), async |t| {
        let worker = t.worker(0);
        start_first_job(t).await?;
        assert_late_leader_is_harmless(t, worker, "frozen").await?;
        assert_hands_over(worker).await?;

        let lone = worker.leader().await?;
        let waits = lone.log().matches("standing by").count();
        lone.restart().await?;
        assert_eq!(lone.log().matches("standing by").count(), waits, "it waited for its own Lease");

        let deposed_before = lone.log().matches(DEPOSED).count();
        worker.api_server().freeze();
        wait_logged_again(lone, DEPOSED, deposed_before).await?;
        worker.api_server().thaw();
        let leases = worker.client().api::<Lease>(Some(SYSTEM_NAMESPACE));
        run(t, "outage").await?;
        leases.delete("fleetq-worker-shim", &fleetq_client::Guard::default()).await?;
        eventually("the Lease is back", async || Ok(leases.exists("fleetq-worker-shim").await?), |is| *is).await?;
        assert_each_runs_once(t, &["first", "frozen", "outage"]);
        Ok(())
    });
}

/// Gives a binary the guest's token in place of its own, and then its own again.
async fn rotate_own_token(t: &Tenant<'_>, cluster: &Cluster, own: User) -> Result<()> {
    let (name, path) = (t.name("rotation"), cluster.kubeconfig(own));
    let (role, guest) = (json!({"kind": "ClusterRole", "name": "cluster-admin"}), User::Guest.name());
    let subjects = json!([{"kind": "User", "name": guest}]);
    let binding =
        json!({"kind": "ClusterRoleBinding", "metadata": {"name": name}, "roleRef": role, "subjects": subjects});
    cluster.create(binding).await?;
    let as_guest = cluster.as_user(User::Guest).await?;
    eventually("the guest has rights", async || as_guest.list("Namespace").await, |_| true).await?;

    let original = std::fs::read(&path)?;
    for (user, kubeconfig) in [(User::Guest, std::fs::read(cluster.kubeconfig(User::Guest))?), (own, original)] {
        std::fs::write(&path, kubeconfig)?;
        let renewer = async || {
            let renewals = cluster.requests()?.into_iter().filter(|it| it.resource == "leases" && it.is_write());
            Ok(renewals.map(|renewal| renewal.user).next_back())
        };
        eventually("the Lease is renewed with the new token", renewer, |last| *last == Some(user)).await?;
    }
    cluster.delete("ClusterRoleBinding", &name).await
}

#[test]
fn credentials_and_the_webhook_certificate_rotate_without_a_restart_or_a_gap() {
    exclusive(plan(), async |t| {
        start_first_job(t).await?;
        let (worker, system) = (t.worker(0), t.in_namespace(SYSTEM_NAMESPACE));
        let active = condition(&t.get("MultiKueueCluster", worker.name()).await?, "Active").clone();
        let (old, writes_before) = (stored_certificate(t).await?, t.manager().requests()?.len());
        system.delete("Secret", SECRET).await?;

        let (role, subjects) = (
            json!({"kind": "ClusterRole", "name": "fleetq-dispatcher"}),
            json!([{"kind": "User", "name": User::Manager.name()}]),
        );
        worker.create(json!({"kind": "ClusterRoleBinding", "metadata": {"name": t.name("second")}, "roleRef": role, "subjects": subjects})).await?;
        let second = worker.as_user(User::Manager).await?;
        eventually("the second user has rights", async || second.list("Assignment").await, |_| true).await?;
        let kubeconfig = BASE64_STANDARD.encode(worker.linked_kubeconfig(User::Manager).to_string());
        system.patch("Secret", "worker1-secret", json!({"data": {"kubeconfig": kubeconfig}})).await?;
        let mut failures = Vec::new();
        let is_replaced = async || {
            failures.extend(assert_suspends(t).await.err());
            let stored = stored_certificate(t).await?;
            Ok(stored != old && trusted(t).await? == stored)
        };
        tokio::try_join!(
            eventually("only a new certificate is trusted", is_replaced, |done| *done),
            rotate_own_token(t, worker, User::Shim),
        )?;
        assert!(failures.is_empty(), "{failures:?}");
        let writes = t.manager().requests()?.split_off(writes_before);
        let registrations = writes.iter().filter(|it| it.is_write() && it.resource == "mutatingwebhookconfigurations");
        assert_eq!(registrations.count(), 2, "one write adds the new certificate, and one drops the old");
        rotate_own_token(t, t.manager(), User::Manager).await?;

        run(t, "rotated").await?;
        let creates = worker.requests()?.into_iter().filter(|it| it.resource == "assignments" && it.verb == "create");
        assert_eq!(creates.map(|create| create.user).next_back(), Some(User::Manager));
        assert_eq!(*condition(&t.get("MultiKueueCluster", worker.name()).await?, "Active"), active);
        assert_each_runs_once(t, &["first", "rotated"]);

        // Only the standby is left to answer, and it must have the new certificate too.
        t.manager().leader().await?.kill();
        submit(t, "standby").await
    });
}

/// Which replica the API server calls is chance. So a copy of the plans' webhook goes first, and calls `url`.
async fn ask_for_plans_at(t: &Tenant<'_>, url: impl FnOnce(&str) -> String) -> Result<()> {
    let ours = t.get("MutatingWebhookConfiguration", "fleetq").await?;
    let mut hook =
        ours["webhooks"].as_array().unwrap().iter().find(|it| it["name"] == "plans.fleetq.dev").unwrap().clone();
    let pass = hook["clientConfig"]["url"].as_str().unwrap().rsplit('/').next().unwrap();
    (hook["clientConfig"]["url"], hook["failurePolicy"]) = (url(pass).into(), "Fail".into());
    t.apply(json!({"kind": "MutatingWebhookConfiguration", "metadata": {"name": "copy"}, "webhooks": [hook]}))
        .await
        .map(drop)
}

#[test]
fn a_standby_gets_a_line_and_a_plan_from_the_leader_for_a_caller_that_has_the_pass() {
    exclusive(plan(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8).cohort("org")).await?;
        t.queue(Queue::new("hero", 0).cohort("org")).await?;
        run(t, "victim").await?;
        let (words, hero) =
            (format!("plan --queue @hero --cohort @org -n {} -f -", t.namespace()), Job::new("h", "hero"));
        let hero = hero.gpus(8).into();
        let ask = async || lease_as(User::Admin, t, &words, &hero).await;
        let (leader, standby) = leader_and_standby(t.manager()).await?;
        let (first, second) = (t.manager().webhook_url(standby)?, t.manager().webhook_url(leader)?);

        t.create(Job::new("waits", "q").gpus(16)).await?;
        let line = async || ask_replica(t, standby, true, User::Admin).await;
        eventually("the standby shows the leader's line", line, |it| it["items"][0]["localQueueName"] == "q").await?;

        let asking = async {
            ask_for_plans_at(t, |_| format!("{first}/plans/wrong")).await?;
            eventually("a wrong pass is refused", ask, |told| told.err.contains("failed calling webhook")).await?;
            ask_for_plans_at(t, |pass| format!("{first}/plans/{pass}")).await?;
            eventually("the standby answers", ask, |told| told.out.contains("evict 1 job,")).await?;

            // After a takeover, the Lease has the other's address.
            assert_hands_over(t.manager()).await?;
            ask_for_plans_at(t, |pass| format!("{second}/plans/{pass}")).await?;
            eventually("the stopped replica is called", ask, |told| told.err.contains(&second)).await?;
            leader.start().await?;
            eventually("the new standby answers", ask, |told| told.out.contains("evict 1 job,")).await
        };
        let asked = asking.await;
        t.delete("MutatingWebhookConfiguration", "copy").await?;
        asked?;
        assert_eq!(t.manager().leader().await?.name(), standby.name());
        assert_each_runs_once(t, &["victim"]);
        Ok(())
    });
}
