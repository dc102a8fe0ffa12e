//! `kubectl fleetq logs`, and who may read them.

use anyhow::Result;
use fleetq_lab::{Job, Queue, Tenant, User, eventually};
use serde_json::{Value, json};

use super::super::{complete, low_and_high, name_of, preempting, start, wait_pending, wait_rerun};
use super::wait_printed;
use crate::harness::{shared, standard};
use crate::plugin::{command, fleetq, fleetq_as};

async fn bind(t: &Tenant<'_>, user: &str, kind: &str, role: &str) -> Result<Value> {
    let (subjects, role) = (json!([{"kind": "User", "name": user}]), json!({"kind": kind, "name": role}));
    t.create(json!({"kind": "RoleBinding", "metadata": {"name": user}, "roleRef": role, "subjects": subjects})).await
}

#[test]
fn a_pods_log_goes_only_to_those_who_may_read_pod_logs_in_its_namespace() {
    shared(standard(), async |t| {
        t.nodes_on(t.worker(1), &[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("train", "q").pods(2)).await?;
        let mut runs = t.wait_running("train", 2).await?;
        runs.sort_by_key(fleetq_lab::Run::rank);
        t.create(Job::new("waits", "q").gpus(8)).await?;
        bind(t, User::Guest.name(), "ClusterRole", "fleetq-user").await?;
        let rules = json!([{"apiGroups": ["view.fleetq.dev"], "resources": ["workloadlogs"], "verbs": ["get"]}]);
        t.create(json!({"kind": "Role", "metadata": {"name": "half"}, "rules": rules})).await?;
        bind(t, "half", "Role", "half").await?;

        let started = |rank: usize| format!("{} started on worker2/", runs[rank].pod_name);
        let read = async || fleetq_as(User::Guest, t, "logs train -n ~", &Value::Null).await;
        let printed = eventually("a user reads the log", read, |printed| printed.out.starts_with(&started(0))).await?;
        assert!(printed.err.contains("one of 2"), "{printed:?}");
        wait_printed(t, &format!("logs train -n ~ --pod {}", runs[1].pod_name), &[&started(1), "step 1"]).await?;
        assert_eq!(fleetq(t, "logs train -n ~ --tail 1").await?.out.lines().count(), 1);
        fleetq(t, "logs train -n ~ --pod train-9").await?.assert_fails(1, &runs[1].pod_name);
        fleetq(t, "logs train -n ~ -c mian").await?.assert_fails(1, "mian is not valid");
        wait_pending(t, "waits", "Not now").await?;
        fleetq(t, "logs waits -n ~").await?.assert_fails(1, "it does not run");

        let listed = fleetq_as(User::Guest, t, "-n ~ jobs -o json", &Value::Null).await?;
        assert!(
            listed.out.contains(r#""position": 1"#) && listed.err == "Positions are within each ClusterQueue.\n",
            "{listed:?}"
        );
        fleetq_as(User::Guest, t, "doctor", &Value::Null).await?.assert_fails(1, "ask for the role fleetq-admin");

        let workload = name_of(&t.workload("train").await?).to_owned();
        for (user, namespace, resource, lacks) in [
            ("half", t.namespace(), "workloadlogs", "pods/log"),
            ("half", t.namespace(), "explanations", "explanations"),
            (User::Guest.name(), "default", "workloadlogs", "workloadlogs"),
        ] {
            let route = format!("--raw=/apis/view.fleetq.dev/v1alpha1/namespaces/{namespace}/{resource}/{workload}");
            let refusal = t.manager().kubectl(&["get", "--as", user, &route]).await.unwrap_err().to_string();
            assert!(
                refusal.contains("Forbidden") && refusal.rsplit("Forbidden").next().unwrap().contains(lacks),
                "{refusal}"
            );
        }
        Ok(())
    });
}

#[test]
fn following_a_log_goes_on_after_a_preemption_repeats_no_line_and_ends_with_the_job() {
    shared(standard(), async |t| {
        let ((low, high), file) = (low_and_high(t).await?, tempfile::NamedTempFile::new()?);
        t.nodes(&[1]).await?;
        t.queue(preempting(Queue::new("q", 8))).await?;
        let first = start(t, Job::new("train", "q").gpus(8).priority(&low)).await?;
        let mut follower = command(User::Admin, t, "logs -f train -n ~").await?.stdout(file.reopen()?).spawn()?;
        let wait_for = async |words: String| {
            let read = async || Ok(std::fs::read_to_string(&file)?);
            eventually(&format!("the log has {words:?}"), read, |log| log.contains(&words)).await
        };
        wait_for("step 2\n".to_owned()).await?;
        start(t, Job::new("urgent", "q").gpus(8).priority(&high)).await?;
        complete(t, "urgent").await?;
        let second = format!("{} started", wait_rerun(t, &first).await?.pod_name);
        wait_for(second.clone()).await?;
        complete(t, "train").await?;

        let ended = eventually("it ends", async || Ok(follower.try_wait()?), Option::is_some).await?;
        let log = std::fs::read_to_string(&file)?;
        assert!(ended.is_some_and(|status| status.success()), "{ended:?}");
        for part in log.split(&second) {
            let steps: Vec<usize> = part.lines().filter_map(|line| line.strip_prefix("step ")?.parse().ok()).collect();
            assert!(steps.iter().copied().eq(1..=steps.len()), "{log}");
        }
        assert_eq!(log.matches(" started on ").count(), 2, "{log}");
        Ok(())
    });
}

#[test]
fn following_ends_with_a_job_that_fails_and_leaves_no_pod() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(Job::new("late", "q").waiting("ImagePullBackOff").with(json!({"spec": {"activeDeadlineSeconds": 2}})))
            .await?;
        t.wait_workload("late", |_| true).await?;
        let following = tokio::time::timeout(fleetq_lab::PATIENCE, fleetq(t, "logs -f late -n ~")).await?;
        following?.assert_fails(1, "it has ended");
        Ok(())
    });
}
