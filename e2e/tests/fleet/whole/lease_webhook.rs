//! What the author of a QuotaLease is told, and that the lease names its authors truly.

use anyhow::Result;
use fleetq_crds::fleet::{CHANGED_BY_ANNOTATION, CREATED_BY_ANNOTATION};
use fleetq_lab::{GPU, Lease, Queue, Tenant, User};
use fleetq_manager::plan::JOB_ANNOTATION;
use serde_json::{Value, json};

use super::{spec, text};
use crate::harness::{shared, standard};
use crate::webhook_jobs::assert_refused;

/// Whether kubectl succeeded, and its warnings or its refusal.
async fn send(t: &Tenant<'_>, user: User, verb: &[&str], lease: impl Into<Value>) -> Result<(bool, String)> {
    let args = [verb, &["--validate=false", "-f", "-"]].concat();
    let output = t.manager().kubectl_as(user, &args, &lease.into().to_string()).await?;
    Ok((output.status.success(), String::from_utf8(output.stderr)?))
}

fn annotated(key: &str, value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

#[test]
fn a_faulty_lease_is_refused_and_a_doubtful_one_gets_warnings() {
    shared(standard(), async |t| {
        let (lease, leases) = (Lease::of(t, "launch", "hero", "org"), t.api("QuotaLease")?);
        let faulty = [
            (json!({"notAfter": null}), "spec.notAfter: is missing, but a lease must end"),
            (json!({"notBefore": Lease::time_in(7200)}), "write a later end"),
            (json!({"limits": [{"flavor": "a", "resource": GPU, "quantity": -1}]}), "spec.limits[0].quantity"),
            (json!({"donors": vec![json!({"clusterQueue": "a", "weight": 1}); 2]}), "already has a weight"),
        ];
        for (patch, told) in faulty {
            assert_refused(t.create(lease.clone().spec(patch)).await, told);
        }

        t.add_queue(Queue::new("hero", 0).cohort("org")).await?;
        t.add_queue(Queue::new("far", 0).cohort("other")).await?;
        let doubtful = Lease::of(t, "launch", "hero", "other").ends_in(-5).weight("fra", 0);
        let limit = json!({"limits": [{"flavor": t.name("h200"), "resource": GPU, "quantity": 1}]});
        let (passed, told) = send(t, User::Admin, &["create", "--dry-run=server"], doubtful.spec(limit)).await?;
        let valid = format!("does not exist, so this has no effect; valid names: {}\n", t.name("far"));
        for warning in ["is past", "is outside", "open to every namespace", &valid, "there is no ResourceFlavor"] {
            assert!(passed && told.contains(warning), "{warning}: {told}");
        }

        let name = t.name("launch");
        leases.create::<Value>(&Value::from(lease)).await?;
        assert_refused(t.patch("QuotaLease", &name, spec(json!({"cohort": "other"}))).await, "end this lease");
        assert_refused(t.patch("QuotaLease", &name, annotated(JOB_ANNOTATION, Some("{}"))).await, "cannot be stored");
        Ok(())
    });
}

#[test]
fn a_lease_names_who_created_it_and_who_last_changed_it_however_it_is_written() {
    shared(standard(), async |t| {
        let (lease, name) = (Lease::of(t, "launch", "hero", "org"), t.name("launch"));
        let authors = async || {
            let annotations = t.get("QuotaLease", &name).await?["metadata"]["annotations"].take();
            anyhow::Ok([CREATED_BY_ANNOTATION, CHANGED_BY_ANNOTATION].map(|key| text(&annotations[key]).to_owned()))
        };
        let mut forged = Value::from(lease.clone());
        json_patch::merge(&mut forged, &annotated(CREATED_BY_ANNOTATION, Some("ceo")));
        let (passed, told) = send(t, User::Admin, &["apply"], forged).await?;
        assert!(passed && told.contains(r#"only the manager sets this, so "ceo" is ignored"#), "{told}");
        assert_eq!(authors().await?, ["admin", ""]);

        // Any second user with all rights will do.
        let (other, changed) = (User::Kubernetes, lease.spec(json!({"reason": "another"})));
        assert!(send(t, other, &["apply"], changed.clone()).await?.0);
        assert_eq!(authors().await?, ["admin", other.name()]);
        let (passed, told) = send(t, User::Admin, &["apply", "--server-side", "--force-conflicts"], changed).await?;
        assert!(passed, "{told}");
        let leases = t.api("QuotaLease")?;
        for key in [CREATED_BY_ANNOTATION, CHANGED_BY_ANNOTATION] {
            for patch in [annotated(key, Some("ceo")), json!({"metadata": {"annotations": null}})] {
                t.patch("QuotaLease", &name, patch.clone()).await?;
                leases.merge_status::<Value>(&name, &patch).await?;
                assert_eq!(authors().await?, ["admin", other.name()], "{patch}");
            }
        }
        let table = t.manager().kubectl(&["get", "quotalease", &name]).await?;
        assert!(table.contains("CREATOR") && table.contains(" admin "), "{table}");
        Ok(())
    });
}
