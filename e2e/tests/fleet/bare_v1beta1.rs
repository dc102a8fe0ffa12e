//! The schemas of v1beta1, and the policy that refuses it, on an API server where no manager has run.

use std::collections::BTreeMap;

use anyhow::Result;
use fleetq_crds::kueue::v1beta1;
use fleetq_lab::{Plan, Tenant, eventually, kueue_object};
use serde_json::{Value, json};

use crate::harness::shared;
use crate::webhook_conversion::{FOLDER, OLD, old_api, old_object};

/// No webhook converts here, so these are lost on the way to storage and no later write finds them.
const RENAMED: [&str; 3] = ["cohortName", "priorityClassRef", "clusterSource"];

/// `None` if v1beta1 cannot say the same.
fn as_old(kind: &str, name: &str, write: &Value) -> Option<Value> {
    let mut object = write.clone();
    json_patch::merge(&mut object, &kueue_object(kind, name, json!({})));
    if write.get("spec").is_none() {
        object.as_object_mut()?.remove("spec");
    }
    v1beta1::convert(&mut object, OLD).ok()?;
    object["metadata"]["annotations"].is_null().then_some(object)
}

/// The index of the first write that is refused, and the server's message.
async fn first_refusal(t: &Tenant<'_>, kind: &str, name: &str, writes: &[Value]) -> Option<(usize, String)> {
    let api = old_api(t, kind);
    for (index, write) in writes.iter().enumerate() {
        let written: Result<Value, _> = match write.get("status") {
            _ if index == 0 => api.create(write).await,
            Some(_) => api.merge_status(name, write).await,
            None => api.merge(name, write).await,
        };
        if let Err(error) = written {
            return Some((index, error.to_string()));
        }
    }
    None
}

async fn assert_validates_as_v1beta2_does(t: &Tenant<'_>) -> Result<()> {
    let cases: BTreeMap<String, Vec<Value>> = serde_saphyr::from_str(include_str!("bare_crds.yaml"))?;
    let (mut surprises, mut tried) = (Vec::new(), 0);
    for crd in fleetq_crds::definitions::manager().iter().filter(|crd| crd.spec.versions.len() == 2) {
        let kind = &crd.spec.names.kind;
        for (number, case) in cases.get(kind).into_iter().flatten().enumerate() {
            let (name, writes) = (t.name(&number.to_string()), case["writes"].as_array().unwrap());
            let needs_webhook = writes.len() > 1 && RENAMED.iter().any(|field| case.to_string().contains(field));
            let writes: Option<Vec<Value>> = writes.iter().map(|write| as_old(kind, &name, write)).collect();
            let Some(writes) = writes.filter(|_| !needs_webhook) else { continue };
            let (found, expected) = (first_refusal(t, kind, &name, &writes).await, case["refused"].as_str());
            let is_as_expected = match &found {
                Some((index, message)) => {
                    expected.is_some() && index + 1 == writes.len() && message.contains("invalid")
                }
                None => expected.is_none(),
            };
            if !is_as_expected {
                surprises.push(format!("{kind} {number}: expected {expected:?}, got {found:?}"));
            }
            tried += 1;
            t.delete(kind, &name).await?;
        }
    }
    assert!(surprises.is_empty() && tried > 40, "of {tried} cases:\n{}", surprises.join("\n"));
    Ok(())
}

#[test]
fn the_old_version_is_validated_as_the_current_one_and_refused_until_a_manager_converts_it() {
    shared(Plan::bare(), async |t| {
        assert_validates_as_v1beta2_does(t).await?;

        t.manager().kubectl(&["apply", "--server-side", "--filename", FOLDER]).await?;
        let queue = old_object("ClusterQueue", &t.name("q"), json!({"cohort": "org"}));
        let refusal = async || Ok(old_api(t, "ClusterQueue").dry_run_create::<Value>(&queue).await.err());
        let says_why = |error: &Option<fleetq_client::Error>| {
            error.as_ref().is_some_and(|error| error.message().contains("start fleetq-manager, or write"))
        };
        eventually("the policy refuses what would lose its cohort", refusal, says_why).await?;
        t.create(kueue_object("ClusterQueue", &t.name("q"), json!({"cohortName": "org"}))).await?;
        t.create(old_object("ResourceFlavor", &t.name("same-in-both"), json!({}))).await?;
        t.delete("ClusterQueue", &t.name("q")).await?;
        t.delete("ResourceFlavor", &t.name("same-in-both")).await
    });
}
