//! Crashes, outages, strangers and objects that cannot be read.

use anyhow::Result;
use fleetq_lab::{GPU, Job, Process, Queue, Run, Tenant, condition, eventually, is_true};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{assert_steady, assignments, bare_workload, complete, name_of, only_on, start, wait_usage};
use super::{submit_pending, text, wait_clean, wait_pending};
use crate::harness::{exclusive, shared, standard};

const STRANGERS: &str = "fleetq.dev/ForeignAssignments";

/// Kills the processes several times while two dozen short jobs pass through a quota that is smaller than the nodes.
async fn crash_mid_flight(t: &Tenant<'_>, victims: &[&Process]) -> Result<()> {
    const JOBS: usize = 24;
    t.nodes(&[2]).await?;
    t.queue(Queue::new("q", 24)).await?;
    let names: Vec<_> = (0..JOBS).map(|number| format!("job{number}")).collect();
    try_join_all(names.iter().map(|name| t.create(Job::new(name, "q").gpus(4).seconds(0.5)))).await?;
    for started in [1, 8, 15] {
        eventually("more jobs have started", async || Ok(t.all_runs()), |runs| runs.len() >= started).await?;
        try_join_all(victims.iter().map(|victim| victim.restart())).await?;
    }
    for name in &names {
        t.wait_true("Job", name, "Complete").await?;
    }
    for worker in t.fleet().workers() {
        wait_clean(t, worker).await?;
    }
    wait_usage(t, 0, 0, "0").await?;
    assert!(names.iter().all(|name| t.runs(name).len() == 1), "{:#?}", t.all_runs());
    assert!(t.peak_gpus() <= 24, "{:#?}", t.all_runs());
    let are_released = |all: &Vec<Value>| all.iter().all(|workload| workload["metadata"]["finalizers"].is_null());
    assert_eq!(eventually("no finalizer is left", async || t.list("Workload").await, are_released).await?.len(), JOBS);
    Ok(())
}

#[test]
fn killing_the_manager_loses_no_job_runs_none_twice_and_exceeds_no_quota() {
    exclusive(standard(), async |t| crash_mid_flight(t, &[t.manager().fleetq()]).await);
}

#[test]
fn killing_the_shims_loses_no_job_runs_none_twice_and_exceeds_no_quota() {
    exclusive(standard(), async |t| crash_mid_flight(t, &[t.worker(0).fleetq(), t.worker(1).fleetq()]).await);
}

#[test]
fn sigterm_stops_no_job_and_what_happens_meanwhile_is_caught_up_with() {
    exclusive(standard(), async |t| {
        let processes = [t.manager().fleetq(), t.worker(0).fleetq()];
        t.nodes_on(t.worker(0), &[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        for job in ["staying", "ending", "deleted"] {
            start(t, Job::new(job, "q").gpus(2)).await?;
        }
        submit_pending(t, Job::new("half", "q").gpus(6), "no node has").await?;
        submit_pending(t, Job::new("whole", "q").gpus(8), "no node has").await?;
        for process in processes {
            assert_eq!(process.terminate().await?.code(), Some(0), "{}", process.name());
        }
        assert_steady(t).await?;
        t.end("ending", 0);
        t.delete("Job", "deleted").await?;

        try_join_all(processes.map(Process::start)).await?;
        t.wait_true("Job", "ending", "Complete").await?;
        t.wait_running("half", 1).await?;
        assert_steady(t).await?;
        let still: Vec<_> = t.all_runs().into_iter().filter(Run::is_running).map(|run| run.job).collect();
        assert_eq!((still, t.all_runs().len()), (vec!["staying".to_owned(), "half".to_owned()], 4));
        Ok(())
    });
}

#[test]
fn a_cut_off_worker_keeps_its_job_delays_no_other_and_is_cleaned_after_a_restart_and_a_reconnect() {
    exclusive(standard(), async |t| {
        let (far, near) = (t.worker(0), t.worker(1));
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        for job in ["staying", "ending", "deleted"] {
            start(t, only_on(far, Job::new(job, "q"))).await?;
            t.wait("Job", job, |job| job["status"]["ready"] == 1).await?;
        }
        far.link().cut();
        t.end("ending", 0);
        t.delete("Job", "deleted").await?;
        t.manager().fleetq().restart().await?;
        assert_eq!(start(t, Job::new("new", "q")).await?.cluster, near.name());
        complete(t, "new").await?;
        wait_clean(t, near).await?;
        t.wait("MultiKueueCluster", far.name(), |cluster| condition(cluster, "Active")["status"] == "False").await?;
        assert!(is_true(&t.workload("staying").await?, "Admitted"));

        far.link().heal();
        t.wait_true("Job", "ending", "Complete").await?;
        t.wait_running("deleted", 0).await?;
        complete(t, "staying").await?;
        wait_clean(t, far).await?;
        wait_usage(t, 0, 0, "0").await?;
        assert_eq!(t.all_runs().len(), 4);
        Ok(())
    });
}

#[test]
fn a_job_runs_after_every_connection_to_the_workers_was_closed() {
    exclusive(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        start(t, Job::new("before", "q").gpus(8)).await?;
        t.fleet().workers().iter().for_each(|worker| worker.link().reset());
        start(t, Job::new("after", "q").gpus(8)).await?;
        for job in ["before", "after"] {
            complete(t, job).await?;
        }
        assert_eq!(t.all_runs().len(), 2);
        Ok(())
    });
}

#[test]
fn another_managers_assignment_is_reported_left_alone_and_keeps_its_node() {
    exclusive(standard(), async |t| {
        let worker = t.worker(0);
        t.nodes_on(worker, &[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        start(t, Job::new("model", "q").gpus(8)).await?;
        let mut theirs = assignments(t, worker).await?[0]["spec"].take();
        complete(t, "model").await?;
        wait_clean(t, worker).await?;

        let beat = worker.get("Heartbeat", fleetq_crds::fleet::SHIM_HEARTBEAT).await?["spec"]["beat"].take();
        json_patch::merge(&mut theirs, &json!({"manager": "another", "job": {"uid": "theirs"}, "beat": beat}));
        let name = format!("theirs-{}", theirs["attempt"]);
        worker.create(json!({"kind": "Assignment", "metadata": {"name": name}, "spec": theirs})).await?;
        t.wait_running("model", 1).await?;
        let cluster = t.wait_true("MultiKueueCluster", worker.name(), STRANGERS).await?;
        assert!(text(&condition(&cluster, STRANGERS)["message"]).contains(&name) && is_true(&cluster, "Active"));
        t.create(Job::new("ours", "q").gpus(8)).await?;
        wait_pending(t, "ours", "no node has").await?;
        assert_steady(t).await?;

        t.end("model", 0);
        t.wait_running("ours", 1).await?;
        t.wait("MultiKueueCluster", worker.name(), |cluster| condition(cluster, STRANGERS).is_null()).await?;
        assert_eq!(worker.get("Assignment", &name).await?["spec"], theirs);
        worker.delete("Assignment", &name).await
    });
}

/// A time that the API server takes, and that is past the last one that we can represent.
fn undecodable() -> Value {
    json!({"requeueState": {"requeueAt": "9999-12-31T23:59:59Z"}})
}

#[test]
fn an_undecodable_workload_stops_no_other_even_across_a_restart() {
    exclusive(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(bare_workload("odd", "q", &[(1, json!({GPU: "1"}))])).await?;
        t.patch_status("Workload", "odd", undecodable()).await?;
        start(t, Job::new("before", "q")).await?;
        t.manager().fleetq().restart().await?;
        start(t, Job::new("after", "q")).await?;
        complete(t, "before").await?;
        assert!(t.manager().fleetq().log().contains(&format!("{}/odd", t.namespace())));
        Ok(())
    });
}

#[test]
fn a_job_whose_workload_turns_undecodable_can_still_be_deleted() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        start(t, Job::new("odd", "q").gpus(8)).await?;
        t.wait("Job", "odd", |job| job["status"]["ready"] == 1).await?;
        let workload = t.workload("odd").await?;
        t.patch_status("Workload", name_of(&workload), undecodable()).await?;
        submit_pending(t, Job::new("next", "q").gpus(8), "Not now").await?;

        t.delete("Job", "odd").await?;
        t.wait_gone("Workload", name_of(&workload)).await?;
        t.wait_running("next", 1).await?;
        assert_eq!(t.peak_gpus(), 8);
        Ok(())
    });
}

#[test]
fn a_job_outlives_the_deletion_of_its_workers_registration_and_is_adopted_when_that_returns() {
    exclusive(standard(), async |t| {
        let worker = t.worker(0);
        t.nodes_on(worker, &[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        start(t, Job::new("train", "q").gpus(8)).await?;
        t.wait("Job", "train", |job| job["status"]["ready"] == 1).await?;
        t.delete("MultiKueueCluster", worker.name()).await?;
        submit_pending(t, Job::new("next", "q").gpus(8), " ").await?;
        assert_steady(t).await?;

        t.fleet().restore().await?;
        wait_pending(t, "next", "no node has").await?;
        complete(t, "train").await?;
        t.wait_running("next", 1).await?;
        assert_eq!(t.runs("train").len(), 1);
        Ok(())
    });
}
