//! The shim as a process: killed, terminated, short of rights or of CRDs.

use std::collections::BTreeSet;
use std::process::Stdio;

use anyhow::Result;
use fleetq_lab::programs::{self, SHIM};
use fleetq_lab::{Job, Tenant, User, eventually, parse_yaml};
use futures::future::try_join_all;
use serde_json::json;
use tokio::process::Command;

use super::{Order, created_jobs, launch, worker};
use crate::bare_charts::render;
use crate::harness::exclusive;

/// Kills the fleet's shim, and gives the command for another.
async fn another_shim(t: &Tenant<'_>, user: User) -> Result<Command> {
    t.worker(0).fleetq().kill();
    let mut shim = Command::new(&programs::fleetq(&[SHIM], None).await?[SHIM]);
    shim.arg("--kubeconfig").arg(t.worker(0).kubeconfig(user)).arg("--http-address=127.0.0.1:0");
    shim.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
    Ok(shim)
}

#[test]
fn through_kills_no_job_is_lost_or_created_twice() {
    exclusive(worker(), async |t| {
        t.nodes(&[4]).await?;
        let (shim, mut orders) = (t.worker(0).fleetq(), Vec::new());
        for round in 0..4 {
            let mut nodes = vec![0; round];
            nodes.push(1);
            let send = async |n| {
                Order::new(t, Job::unqueued(&format!("j{round}-{n}")).seconds(0.5), &nodes).await?.send(t).await
            };
            let mut jobs =
                t.api("Job")?.watch::<serde_json::Value>(fleetq_client::Filter::named(format!("j{round}-0")));
            let kill = async {
                while !matches!(jobs.next().await, fleetq_client::Change::Applied(_)) {}
                shim.kill();
            };
            let (written, killed) =
                tokio::join!(try_join_all((0..8).map(send)), tokio::time::timeout(fleetq_lab::PATIENCE, kill));
            orders.extend(written?);
            killed?;
            // Whether or not the dead shim had reported this one, the next must not make it again.
            t.delete("Job", &format!("j{round}-0")).await?;
            shim.start().await?;
        }
        for order in &orders {
            let (ending, job) = (order.ending(t).await?, order.spec["job"]["name"].as_str().unwrap());
            let runs = t.runs(job).len();
            let is_right = match ending.split(' ').next() {
                _ if job.ends_with("-0") => runs <= 1 && t.find("Job", job).await?.is_none(),
                Some("Succeeded") => runs == 1,
                _ => ending.starts_with("Refused StaleBeat") && runs == 0,
            };
            assert!(is_right, "{job} ran {runs} times and ended as {ending}");
        }
        let created = created_jobs(t)?;
        assert_eq!(created.iter().collect::<BTreeSet<_>>().len(), created.len(), "{created:?}");
        Ok(())
    });
}

#[test]
fn sigterm_stops_no_job_and_the_next_shim_catches_up() {
    exclusive(worker(), async |t| {
        t.nodes(&[1]).await?;
        let kept = launch(t, Job::unqueued("kept"), &[1]).await?;
        let finished = launch(t, Job::unqueued("finished"), &[1]).await?;
        let orphaned = launch(t, Job::unqueued("orphaned"), &[1]).await?;
        assert!(t.worker(0).fleetq().terminate().await?.success());

        let manifest = Order::new(t, Job::unqueued("kept").label("new", "1"), &[1]).await?.spec["manifest"].take();
        t.patch("Assignment", &kept.name, json!({"spec": {"manifest": manifest}})).await?;
        t.end("finished", 0);
        t.worker(0).kubectl(&["delete", "assignment", &orphaned.name, "--cascade=orphan"]).await?;
        t.worker(0).fleetq().start().await?;

        assert!(finished.ending(t).await?.starts_with("Succeeded"));
        t.wait("Job", "kept", |job| job["metadata"]["labels"]["new"] == "1").await?;
        t.wait("Heartbeat", "shim", |it| it["spec"]["ended"].to_string().contains(&orphaned.name)).await?;
        assert_eq!((t.running("kept").len(), t.running("orphaned").len(), t.all_runs().len()), (1, 0, 3));
        Ok(())
    });
}

#[test]
fn the_default_rights_of_the_chart_are_enough_and_the_allow_list_holds() {
    exclusive(worker(), async |t| {
        // The guest's shim keeps its Lease in another namespace, so the chart's Role goes into the ClusterRole.
        let chart = parse_yaml(&render("worker", fleetq_lab::SYSTEM_NAMESPACE, &[])?)?;
        let own = chart.iter().filter(|object| object["metadata"]["name"] == SHIM);
        let rules: Vec<_> = own.filter_map(|role| role["rules"].as_array()).flatten().collect();
        let role = t.name("shim");
        t.apply(json!({"kind": "ClusterRole", "metadata": {"name": role}, "rules": rules})).await?;
        let whoami = ["auth", "whoami", "-o=jsonpath={.status.userInfo.username}"];
        let guest = String::from_utf8(t.worker(0).kubectl_as(User::Guest, &whoami, "").await?.stdout)?;
        t.create(json!({
            "kind": "ClusterRoleBinding", "metadata": {"name": t.name("shim")},
            "roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [{"kind": "User", "name": guest}],
        }))
        .await?;
        let as_guest = t.worker(0).as_user(User::Guest).await?;
        eventually("the role applies", async || as_guest.list("Assignment").await, |_| true).await?;

        t.nodes(&[1]).await?;
        let mut shim = another_shim(t, User::Guest).await?;
        for (kind, name) in [("Heartbeat", "shim"), ("CapacitySlice", "nodes-0")] {
            t.delete(kind, name).await?;
        }
        let mut shim = shim.args(["--allow-kinds=batch/job", "--allow-namespaces", t.namespace()]).spawn()?;
        t.wait("Heartbeat", "shim", |_| true).await?;

        let closed =
            Order::new(t, Job::unqueued("closed"), &[1]).await?.with(&json!({"job": {"namespace": "default"}}));
        closed.refused(t, "NotAllowed", "namespace default").await?;
        t.create(json!({"kind": "ConfigMap", "metadata": {"name": "settings"}})).await?;
        let sources = json!([{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "unseen"}}]);
        let order = launch(t, Job::unqueued("train").container(json!({"envFrom": sources})), &[1]).await?;
        order.desire(t, "Stop").await?;
        assert!(order.ending(t).await?.starts_with("Stopped"));

        shim.kill().await?;
        let log = String::from_utf8(shim.wait_with_output().await?.stderr)?;
        assert!(!log.contains("forbidden"), "{log}");
        t.delete("ClusterRoleBinding", &t.name("shim")).await
    });
}

#[test]
fn a_missing_crd_is_named_with_the_command_that_installs_it() {
    exclusive(worker(), async |t| {
        let mut shim = another_shim(t, User::Shim).await?;
        t.delete("CustomResourceDefinition", "heartbeats.fleetq.dev").await?;
        let is_served = async || Ok(t.list("Heartbeat").await.is_ok());
        eventually("Heartbeats are not served", is_served, |served| !served).await?;
        let output = tokio::time::timeout(fleetq_lab::PATIENCE, shim.output()).await;

        t.wait_gone("CustomResourceDefinition", "heartbeats.fleetq.dev").await?;
        t.apply_yaml(&fleetq_crds::definitions::worker_yaml()).await?;
        eventually("Heartbeats are served", is_served, |served| *served).await?;
        let output = output??;
        let error = String::from_utf8(output.stderr)?;
        assert!(!output.status.success() && error.contains("lacks the CRD heartbeats.fleetq.dev"), "{error}");
        assert!(error.contains("fleetq-worker-shim crds | kubectl apply"), "{error}");
        Ok(())
    });
}
