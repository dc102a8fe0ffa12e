//! Our CRDs on a real API server, with no webhook to help them.

use std::collections::BTreeMap;

use anyhow::Result;
use fleetq_crds::kueue::{ClusterQueue, Workload};
use fleetq_lab::{Crds, Plan, Tenant, User, condition, eventually, is_true};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{destructive, shared};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    writes: Vec<Value>,
    refused: Option<String>,
}

async fn create(t: &Tenant<'_>, kind: &str, name: &str, mut fields: Value) -> Result<Value> {
    fields["kind"] = json!(kind);
    fields["metadata"] = json!({"name": name});
    t.create(fields).await
}

/// The index of the first write that is refused, and the server's message.
async fn first_refusal(t: &Tenant<'_>, kind: &str, name: &str, writes: &[Value]) -> Option<(usize, String)> {
    for (index, write) in writes.iter().enumerate() {
        let written = match write.get("status") {
            _ if index == 0 => create(t, kind, name, write.clone()).await,
            Some(status) => t.patch_status(kind, name, status.clone()).await,
            None => t.patch(kind, name, write.clone()).await,
        };
        if let Err(error) = written {
            return Some((index, error.root_cause().to_string()));
        }
    }
    None
}

#[test]
fn valid_writes_pass_and_invalid_ones_are_refused_with_the_field_named() {
    let cases: BTreeMap<String, Vec<Case>> = serde_saphyr::from_str(include_str!("bare_crds.yaml")).unwrap();
    shared(Plan::bare(), async |t| {
        let mut surprises = Vec::new();
        for (kind, cases) in &cases {
            for (number, case) in cases.iter().enumerate() {
                let name = t.name(&number.to_string());
                match (first_refusal(t, kind, &name, &case.writes).await, &case.refused) {
                    (None, None) => {}
                    (Some((index, message)), Some(field))
                        if index + 1 == case.writes.len() && message.contains(field) => {}
                    (found, expected) => {
                        surprises.push(format!("{kind} {number}: expected {expected:?}, got {found:?}"));
                    }
                }
                t.delete(kind, &name).await?;
            }
        }
        assert!(surprises.is_empty(), "{}", surprises.join("\n"));
        Ok(())
    });
}

#[test]
fn a_config_takes_128_clusters() {
    let config =
        |count: usize| json!({"spec": {"clusters": (0..count).map(|it| format!("{it:x>63}")).collect::<Value>()}});
    shared(Plan::bare(), async |t| {
        let refusal = create(t, "MultiKueueConfig", &t.name("wide"), config(129)).await.unwrap_err();
        assert!(format!("{refusal:#}").contains("at most 128"), "{refusal:#}");
        create(t, "MultiKueueConfig", &t.name("wide"), config(128)).await?;
        t.delete("MultiKueueConfig", &t.name("wide")).await
    });
}

#[test]
fn controllers_can_each_apply_their_own_condition_to_a_workload() {
    shared(Plan::bare(), async |t| {
        let made = create(t, "Workload", "shared", json!({"spec": {"podSets": [{"template": {}}]}})).await?;
        for (owner, status) in [("One", "False"), ("Other", "True"), ("One", "True")] {
            let when = "2026-01-01T00:00:00Z";
            let own =
                json!({"type": owner, "status": status, "reason": owner, "message": "", "lastTransitionTime": when});
            let metadata = json!({"name": "shared", "namespace": t.namespace()});
            let applied = json!({
                "apiVersion": made["apiVersion"], "kind": "Workload", "metadata": metadata, "status": {"conditions": [own]},
            });
            let args = ["apply", "--server-side", "--subresource=status", "--field-manager", owner, "-f", "-"];
            let output = t.manager().kubectl_as(User::Admin, &args, &applied.to_string()).await?;
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        let stored = t.get("Workload", "shared").await?;
        assert!(is_true(&stored, "One") && is_true(&stored, "Other"), "{stored:#}");
        t.delete("Workload", "shared").await
    });
}

#[test]
fn omitted_fields_get_kueues_defaults() {
    let cluster_queue = json!({
        "fairSharing": {"weight": 1},
        "flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "TryNextFlavor"},
        "preemption": {
            "borrowWithinCohort": {"policy": "Never"},
            "reclaimWithinCohort": "Never",
            "withinClusterQueue": "Never",
        },
        "queueingStrategy": "BestEffortFIFO",
        "stopPolicy": "None",
    });
    let cases = [
        ("ClusterQueue", json!({"fairSharing": {}, "cohortName": null}), cluster_queue),
        ("LocalQueue", json!({}), json!({"stopPolicy": "None"})),
        (
            "MultiKueueCluster",
            json!({"clusterSource": {"kubeConfig": {"location": "east"}}}),
            json!({"clusterSource": {"kubeConfig": {"location": "east", "locationType": "Secret"}}}),
        ),
        (
            "Workload",
            json!({"podSets": [{"template": {}}]}),
            json!({"active": true, "podSets": [{"name": "main", "count": 1, "template": {}}]}),
        ),
    ];
    shared(Plan::bare(), async |t| {
        for (kind, written, stored) in cases {
            assert_eq!(create(t, kind, &t.name("plain"), json!({"spec": written})).await?["spec"], stored);
            t.delete(kind, &t.name("plain")).await?;
        }
        Ok(())
    });
}

#[test]
fn a_defaulted_cluster_queue_asks_for_nothing_unsupported() {
    shared(Plan::bare(), async |t| {
        let stored = create(t, "ClusterQueue", &t.name("plain"), json!({"spec": {"fairSharing": {}}})).await?;
        assert_eq!(ClusterQueue::deserialize(stored)?.spec.unsupported(), [""; 0]);
        t.delete("ClusterQueue", &t.name("plain")).await
    });
}

#[test]
fn a_pod_template_keeps_unknown_fields_and_is_tracked_as_one() {
    shared(Plan::bare(), async |t| {
        let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"fromTheFuture": [{"deep": null}]}});
        let stored = create(t, "Workload", "open", json!({"spec": {"podSets": [{"template": template}]}})).await?;
        assert!(!stored["metadata"]["managedFields"].to_string().contains("fromTheFuture"));
        assert_eq!(Workload::deserialize(stored)?.spec.pod_sets[0].template, template);
        Ok(())
    });
}

#[test]
fn kubectl_finds_workloads_by_short_name_and_cluster_queue() {
    shared(Plan::bare(), async |t| {
        for name in ["reserved", "waiting"] {
            create(t, "Workload", name, json!({"spec": {"queueName": "team", "podSets": [{"template": {}}]}})).await?;
        }
        t.patch_status("Workload", "reserved", json!({"admission": {"clusterQueue": "shared"}})).await?;
        let selector = "--field-selector=status.admission.clusterQueue=shared";
        let table = t.manager().kubectl(&["get", "kwl", "-n", t.namespace(), selector, "--no-headers"]).await?;
        assert_eq!(table.lines().count(), 1, "{table}");
        assert_eq!(table.split_whitespace().take(3).collect::<Vec<_>>(), ["reserved", "team", "shared"]);
        Ok(())
    });
}

#[test]
fn kubectl_installs_the_committed_folders_without_a_warning() {
    destructive(Plan::bare().crds(Crds::None), async |t| {
        for (side, count) in [("manager", 17), ("worker", 3)] {
            let folder = format!("{}/../deploy/crds/{side}", env!("CARGO_MANIFEST_DIR"));
            let applied =
                t.manager().kubectl(&["apply", "--server-side", "--warnings-as-errors", "-f", &folder]).await?;
            assert_eq!(applied.lines().count(), count, "{applied}");
        }
        for crd in t.list("CustomResourceDefinition").await? {
            t.wait_true("CustomResourceDefinition", crd["metadata"]["name"].as_str().unwrap(), "Established").await?;
        }
        Ok(())
    });
}

#[test]
fn a_policy_that_a_laxer_schema_let_through_says_what_cannot_be_read() {
    const INVALID: &str = "fleetq.dev/Invalid";
    destructive(Plan::manager(), async |t| {
        let (kind, name) = ("CustomResourceDefinition", "queuepolicies.fleetq.dev");
        let mut versions = t.get(kind, name).await?["spec"]["versions"].take();
        versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        t.patch(kind, name, json!({"spec": {"versions": versions}})).await?;
        let slip = json!({"spec": {"preemption": {"minRuntime": "1d"}}});
        let is_taken = async || Ok(create(t, "QueuePolicy", "lax", slip.clone()).await.is_ok());
        eventually("the API server to use the new schema", is_taken, |taken| *taken).await?;

        let says = |text: &'static str| {
            move |policy: &Value| condition(policy, INVALID)["message"].as_str().is_some_and(|said| said.contains(text))
        };
        t.wait("QueuePolicy", "lax", says("spec.preemption.minRuntime: \"1d\" is not a duration")).await?;
        t.patch("QueuePolicy", "lax", json!({"spec": {"preemption": {"victimOrder": "Oldest"}}})).await?;
        t.wait("QueuePolicy", "lax", says("is not used, since it cannot be decoded: spec.preemption.victimOrder"))
            .await?;
        t.patch("QueuePolicy", "lax", json!({"spec": {"preemption": null}})).await?;
        t.wait("QueuePolicy", "lax", |policy| condition(policy, INVALID).is_null()).await.map(drop)
    });
}

#[test]
fn a_manager_without_fair_sharing_takes_an_old_share_off_a_cohort() {
    shared(Plan::manager(), async |t| {
        let name = t.name("org");
        create(t, "Cohort", &name, json!({})).await?;
        // This is the share of one that borrows with a weight of zero.
        let stale = t.patch_status("Cohort", &name, json!({"fairSharing": {"weightedShare": i64::MAX}})).await?;
        assert_eq!(stale["status"]["fairSharing"]["weightedShare"], i64::MAX);
        t.wait("Cohort", &name, |cohort| cohort["status"]["fairSharing"].is_null()).await.map(drop)
    });
}
