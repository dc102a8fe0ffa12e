//! `kubectl fleetq lease`.

use std::collections::BTreeSet;

use anyhow::Result;
use fleetq_lab::{GPU, Job, Lease, Queue, Tenant, User, eventually, parse_yaml};
use serde_json::{Value, json};

use super::{assert_steady, name_of, start, stopped, submit_pending, text};
use crate::harness::{shared, standard};
use crate::plugin::{lease, lease_as};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/examples/hero");

async fn hero_queue(t: &Tenant<'_>) -> Result<()> {
    let own = json!({"matchLabels": {"kubernetes.io/metadata.name": t.namespace()}});
    t.queue(Queue::new("hero", 0).cohort("org").spec(json!({"namespaceSelector": own}))).await
}

async fn wait_state(t: &Tenant<'_>, name: &str, state: &str) -> Result<Value> {
    t.wait("QuotaLease", &t.name(name), |lease| lease["status"]["state"] == state).await
}

/// Whether one line has these words in a row, however it is spaced.
fn has_line(t: &Tenant<'_>, printed: &str, words: &str) -> bool {
    let words = words.replace('@', &t.name(""));
    printed.lines().any(|line| line.split_whitespace().collect::<Vec<_>>().join(" ").contains(&words))
}

fn each(list: &Value, field: &str) -> BTreeSet<String> {
    list.as_array().into_iter().flatten().map(|item| text(&item[field]).to_owned()).collect()
}

#[test]
fn a_lease_is_created_listed_and_ended_even_before_it_begins() {
    shared(standard(), async |t| {
        hero_queue(t).await?;
        let create = format!("create @later --queue @hero --cohort @org --reason r --from {}", Lease::time_in(3600));
        lease(t, &create).await?.assert_fails(2, "--for");
        let tried = lease(t, &format!("{create} --for 7d --exempt typo --dry-run=server")).await?;
        assert!(tried.out.ends_with("created (server dry run)\n") && tried.err.starts_with("Warning: spec.donors[0]"));
        let manifest = lease(t, &format!("{create} --for 7d --dry-run -o yaml")).await?.cleanly()?;
        lease(t, "describe @later").await?.assert_fails(1, "there is no QuotaLease");

        lease(t, &format!("{create} --for 7d")).await?.cleanly()?;
        assert_eq!(wait_state(t, "later", "NotYetBegun").await?["spec"], parse_yaml(&manifest)?[0]["spec"]);
        lease(t, &format!("{create} --for 1h")).await?.assert_fails(1, "already exists");
        assert!(has_line(t, &lease(t, "list").await?.cleanly()?, "@later @hero @org NotYetBegun nothing"));
        let listed = lease(t, "list -o json").await?.json()?;
        assert!(listed["items"].as_array().unwrap().iter().any(|item| name_of(item) == t.name("later")));

        lease(t, "end @later --dry-run=server").await?.cleanly()?;
        assert_eq!(t.get("QuotaLease", &t.name("later")).await?["metadata"]["generation"], 1);
        assert!(lease(t, "end @later").await?.cleanly()?.ends_with("later ended\n"));
        wait_state(t, "later", "Expired").await?;
        assert!(lease(t, "end @later").await?.cleanly()?.ends_with("later had ended already\n"));
        Ok(())
    });
}

#[test]
fn a_plan_changes_nothing_and_then_comes_true() {
    shared(standard(), async |t| {
        t.nodes(&[2]).await?;
        hero_queue(t).await?;
        for (queue, gpus) in [("a", 16), ("b", 8), ("safe", 8)] {
            t.queue(Queue::new(queue, gpus).cohort("org")).await?;
        }
        for (job, queue) in [("safe1", "safe"), ("a1", "a"), ("a2", "a"), ("b1", "b")] {
            start(t, Job::new(job, queue).gpus(8)).await?;
        }
        // It is larger than any annotation that could be stored.
        let hero = |pods| Job::new("hero", "hero").gpus(8).pods(pods).annotation("fleetq.dev/max-clusters", "2");
        let padded = hero(3).container(json!({"args": ["x".repeat(300 << 10)]}));
        let (terms, namespace) = ("--queue @hero --cohort @org --exempt @safe", t.namespace());
        let plan = async |job: Job, flags: &str| {
            lease_as(User::Admin, t, &format!("plan {terms} -n {namespace} -f -{flags}"), &job.into()).await
        };
        let planned = plan(padded, " -o json").await?.json()?;
        assert_eq!(each(&planned["victims"], "name"), ["a1", "a2", "b1"].map(str::to_owned).into());
        let shown = plan(hero(3), "").await?.cleanly()?;
        for line in ["and evict 3 jobs", &format!("@a @gpu {GPU} 16 16 100%"), "b1 @b worker"] {
            assert!(has_line(t, &shown, line), "{line}: {shown}");
        }
        plan(hero(4), "").await?.assert_fails(3, "would not start");
        let astray = plan(Job::new("hero", "a"), "").await?;
        assert!(astray.code == Some(0) && astray.err.contains("the plan holds only once"), "{astray:?}");
        assert_steady(t).await?;
        assert_eq!((t.list("Workload").await?.len(), t.find("QuotaLease", "planned").await?), (4, None));

        // The same plan for a job that waits, under a lease that has yet to begin.
        submit_pending(t, hero(3), "").await?;
        let create = format!("create @launch {terms} --reason r --from {} --for 2h", Lease::time_in(3600));
        lease(t, &create).await?.cleanly()?;
        let for_waiting = format!("plan @launch -n {namespace} --job hero -o json");
        let again = lease(t, &for_waiting).await?.json()?;
        assert_eq!((&again["parts"], &again["taken"]), (&planned["parts"], &planned["taken"]));
        let limited = format!("{for_waiting} {terms} --limit @gpu:{GPU}=16");
        lease(t, &limited).await?.assert_fails(3, "obstacle");
        assert_eq!(stopped(t), [""; 0]);

        t.patch("QuotaLease", &t.name("launch"), json!({"spec": {"notBefore": null}})).await?;
        let runs = t.wait_running("hero", 3).await?;
        for part in planned["parts"].as_array().unwrap() {
            let nodes = runs.iter().filter(|run| run.cluster == part["cluster"]).map(|run| run.node.as_str());
            assert_eq!(nodes.collect::<BTreeSet<_>>(), part["nodes"].as_array().unwrap().iter().map(text).collect());
        }
        assert_eq!(BTreeSet::from_iter(stopped(t)), each(&planned["victims"], "name"));
        t.wait("QuotaLease", &t.name("launch"), |lease| lease["status"]["taken"] == planned["taken"]).await?;
        lease(t, &for_waiting).await?.assert_fails(3, "has left the line");

        let describe = async || lease(t, "describe @launch").await?.cleanly();
        let shown = eventually("the Event is there", describe, |shown| shown.contains("QuotaTaken")).await?;
        let (listed, donor) = (format!("{namespace} hero"), format!("@b @gpu {GPU} 8 8 100%"));
        for line in ["Created by: admin", "State: Active", "@safe 0 (exempt)", &listed, &donor] {
            assert!(has_line(t, &shown, line), "{line}: {shown}");
        }
        lease(t, "end @launch").await?.cleanly()?;
        wait_state(t, "launch", "Expired").await.map(drop)
    });
}

#[test]
fn only_the_role_of_the_example_gets_a_plan() {
    shared(standard(), async |t| {
        let job = Value::from(Job::new("hero", "hero"));
        let words = format!("plan --queue @hero --cohort @org -n {} -f -", t.namespace());
        let plan = async || lease_as(User::Guest, t, &words, &job).await;
        plan().await?.assert_fails(1, "forbidden");

        let mut role = parse_yaml(&std::fs::read_to_string(format!("{EXAMPLES}/role.yaml"))?)?.remove(0);
        let (name, guest) = (t.name("granter"), json!({"kind": "User", "name": User::Guest.name()}));
        role["metadata"]["name"] = json!(name);
        t.create(role).await?;
        let (metadata, role) = (json!({"name": name}), json!({"kind": "ClusterRole", "name": name}));
        t.create(json!({"kind": "ClusterRoleBinding", "metadata": metadata, "roleRef": role, "subjects": [guest]}))
            .await?;
        let answered = eventually("the role is in force", plan, |printed| printed.code == Some(3)).await;
        t.delete("ClusterRoleBinding", &name).await?;
        answered?.assert_fails(3, &t.name("hero"));
        Ok(())
    });
}
