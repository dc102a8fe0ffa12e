//! The webhooks' certificate and registration, and what passes while the manager is down.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetq_lab::{Job, Lease, Objects, Queue, SYSTEM_NAMESPACE, Tenant, User, eventually};
use serde_json::{Value, json};

use crate::harness::{exclusive, standard};
use crate::webhook_conversion::{old_api, old_object};
use crate::webhook_jobs::{assert_refused, try_out};
use crate::webhook_visibility::pending;

pub(crate) const SECRET: &str = "kueue-webhook-server-cert";
const NAME: &str = "fleetq";
const MUTATING: &str = "MutatingWebhookConfiguration";
const VALIDATING: &str = "ValidatingWebhookConfiguration";

pub(crate) async fn assert_suspends(objects: &Objects) -> Result<()> {
    let job = try_out(objects, Job::new("train", "q")).await?;
    ensure!(job["spec"]["suspend"] == true, "a queued job got past the webhook");
    Ok(())
}

/// The `caBundle` of the webhook for jobs, in Base64 as a Secret's data is.
pub(crate) async fn trusted(t: &Tenant<'_>) -> Result<Value> {
    Ok(t.get(MUTATING, NAME).await?["webhooks"][0]["clientConfig"]["caBundle"].take())
}

/// Puts a certificate that the manager did not make into its Secret, and returns it in Base64.
async fn plant_certificate(t: &Tenant<'_>, host: &str, days_left: u64) -> Result<Value> {
    let mut params = rcgen::CertificateParams::new([host.to_owned()])?;
    let expiry = SystemTime::now().duration_since(UNIX_EPOCH)? + Duration::from_hours(24 * days_left);
    params.not_after = rcgen::date_time_ymd(1970, 1, 1) + expiry;
    let key = rcgen::KeyPair::generate()?;
    let certificate = BASE64_STANDARD.encode(params.self_signed(&key)?.pem());
    let data =
        json!({"tls.crt": certificate, "ca.crt": certificate, "tls.key": BASE64_STANDARD.encode(key.serialize_pem())});
    t.in_namespace(SYSTEM_NAMESPACE).patch("Secret", SECRET, json!({"data": data})).await?;
    Ok(json!(certificate))
}

pub(crate) async fn stored_certificate(t: &Tenant<'_>) -> Result<Value> {
    Ok(t.in_namespace(SYSTEM_NAMESPACE).get("Secret", SECRET).await?["data"]["tls.crt"].take())
}

#[test]
fn a_stopped_manager_refuses_queued_jobs_and_blocks_nothing_else() {
    exclusive(standard(), async |t| {
        let finalizers = |names: &[&str]| json!({"metadata": {"finalizers": names}});
        t.add_queue(Queue::new("full", 0)).await?;
        t.create(Job::new("waiting", "full").with(finalizers(&["example.com/keep"]))).await?;
        t.create(Lease::of(t, "launch", "full", "org")).await?;
        t.manager().fleetq().kill();

        let is_down = r#"failed calling webhook "jobs.fleetq.dev""#;
        assert_refused(t.create(Job::new("new", "full")).await, is_down);
        assert_refused(t.patch("Job", "waiting", json!({"spec": {"suspend": false}})).await, is_down);
        try_out(t, Job::unqueued("other")).await?;

        let notes = json!({"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}});
        t.patch("Job", "waiting", notes.clone()).await?;
        t.patch("Job", "waiting", json!({"spec": {"backoffLimit": 1}})).await?;
        t.patch_status("Job", "waiting", json!({"failed": 1})).await?;
        t.delete("Job", "waiting").await?;
        t.patch("Job", "waiting", finalizers(&[])).await?;
        assert_eq!(t.find("Job", "waiting").await?, None);

        // Nobody is there to record a lease's authors.
        let (lease, is_down) = (t.name("launch"), r#"failed calling webhook "leases.fleetq.dev""#);
        assert_refused(t.create(Lease::of(t, "other", "full", "org")).await, is_down);
        for edit in [json!({"spec": {"reason": "other"}}), json!({"metadata": {"annotations": null}})] {
            assert_refused(t.patch("QuotaLease", &lease, edit).await, is_down);
        }
        t.patch("QuotaLease", &lease, notes.clone()).await?;
        t.delete("QuotaLease", &lease).await?;

        t.patch("ClusterQueue", &t.name("full"), notes).await?;
        t.patch("ClusterQueue", &t.name("full"), finalizers(&[])).await?;
        t.delete("ClusterQueue", &t.name("full")).await?;

        // The manager's own writes need no answer from the manager.
        let own = Value::from(Job::new("own", "full")).to_string();
        let args = ["-n", t.namespace(), "create", "--dry-run=server", "--field-manager=fleetq-manager", "-f", "-"];
        let args = [&args[..], &["--as", User::Manager.name(), "--as-group=system:masters"]].concat();
        let output = t.manager().kubectl_as(User::Admin, &args, &own).await?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    });
}

#[test]
fn a_restart_rewrites_neither_the_certificate_nor_the_registration() {
    exclusive(standard(), async |t| {
        // An earlier test's certificate may still be on its way out, of one registration after the other.
        let certificate = stored_certificate(t).await?;
        for kind in [MUTATING, VALIDATING] {
            t.wait(kind, NAME, |stored| stored["webhooks"][0]["clientConfig"]["caBundle"] == certificate).await?;
        }
        let before = t.manager().requests()?.len();
        t.manager().fleetq().restart().await?;
        assert_suspends(t).await?;
        let mut writes = t.manager().requests()?.split_off(before);
        writes.retain(|request| request.user == User::Manager && request.is_write());
        writes.retain(|request| request.resource == "secrets" || request.resource.ends_with("webhookconfigurations"));
        assert_eq!(writes, []);
        Ok(())
    });
}

#[test]
fn a_registration_that_is_deleted_or_edited_is_put_back() {
    exclusive(standard(), async |t| {
        for kind in [MUTATING, VALIDATING] {
            let proper = t.get(kind, NAME).await?["webhooks"].take();
            let mut disarmed = proper.clone();
            disarmed[0]["failurePolicy"] = json!("Ignore");
            disarmed[0]["matchConditions"]
                .as_array_mut()
                .unwrap()
                .push(json!({"name": "never", "expression": "false"}));
            let is_proper = |stored: &Value| {
                ["failurePolicy", "matchConditions"]
                    .iter()
                    .all(|field| stored["webhooks"][0][field] == proper[0][field])
            };

            t.patch(kind, NAME, json!({"webhooks": disarmed})).await?;
            t.wait(kind, NAME, is_proper).await?;
            t.delete(kind, NAME).await?;
            t.wait(kind, NAME, is_proper).await?;
        }
        // Ready again means in force again, which the tests after this one rely on.
        t.manager().fleetq().restart().await?;
        assert_suspends(t).await
    });
}

#[test]
fn a_certificate_near_its_expiry_is_replaced_without_a_gap() {
    exclusive(standard(), async |t| {
        let pid = t.manager().fleetq().pid();
        t.queue(Queue::new("q", 0)).await?;
        let (old, line) =
            (old_object("ClusterQueue", "trial", json!({})), format!("v1beta2/clusterqueues/{}", t.name("q")));
        let served = stored_certificate(t).await?;
        let expiring = plant_certificate(t, "127.0.0.1", 2).await?;

        let mut failures = Vec::new();
        let is_replaced = async || {
            failures.extend(assert_suspends(t).await.err());
            failures.extend(old_api(t, "ClusterQueue").dry_run_create::<Value>(&old).await.err().map(Into::into));
            failures.extend(pending(t, User::Admin, &line, "").await.err());
            let stored = stored_certificate(t).await?;
            Ok(stored != served && stored != expiring && trusted(t).await? == stored)
        };
        eventually("only a new certificate is trusted", is_replaced, |done| *done).await?;
        assert_suspends(t).await?;
        assert!(failures.is_empty(), "{failures:?}");
        assert_eq!(t.manager().fleetq().pid(), pid);
        Ok(())
    });
}

#[test]
fn a_manager_is_ready_only_once_a_certificate_for_its_own_host_is_in_force() {
    exclusive(standard(), async |t| {
        t.manager().fleetq().kill();
        let foreign = plant_certificate(t, "elsewhere.example", 300).await?;
        t.delete(MUTATING, NAME).await?;
        t.manager().fleetq().start().await?;
        assert_suspends(t).await?;
        assert_ne!(stored_certificate(t).await?, foreign);
        Ok(())
    });
}
