//! Heroes that take most of a full fleet of three workers.

use std::collections::BTreeSet;

use anyhow::Result;
use fleetq_lab::{Job, Lease, Plan, Queue, Run, Tenant, condition, eventually};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{attempt, evictions, has_counts, preempting, reserved, set_policy, stopped, submit_pending, text};
use crate::harness::exclusive;

/// Each team's nodes, of 96.
const TEAMS: [(&str, u32); 5] = [("a", 20), ("b", 19), ("c", 19), ("d", 19), ("e", 19)];
const HERO_NODES: usize = 58;

fn three_workers() -> Plan {
    Plan::manager().workers(3, &[])
}

fn hero(pods: u32) -> Job {
    Job::new("hero", "hero").pods(pods).gpus(8).max_clusters(2)
}

fn clusters(runs: &[Run]) -> BTreeSet<&str> {
    runs.iter().map(|run| run.cluster.as_str()).collect()
}

/// Gives each team its quota, and fills that with jobs of one node.
async fn fill(t: &Tenant<'_>, teams: &[(&str, u32)], shape: impl Fn(Job, u32) -> Job) -> Result<()> {
    try_join_all(teams.iter().map(|(team, nodes)| t.queue(preempting(Queue::new(team, 8 * nodes).cohort("org")))))
        .await?;
    t.queue(Queue::new("hero", 0).cohort("org")).await?;
    for index in 0..teams[0].1 {
        let jobs = teams.iter().filter(|(_, nodes)| index < *nodes);
        try_join_all(jobs.map(|(team, _)| t.create(shape(Job::new(&format!("{team}-{index}"), team).gpus(8), index))))
            .await?;
    }
    wait_all_run(t, teams).await
}

async fn wait_all_run(t: &Tenant<'_>, teams: &[(&str, u32)]) -> Result<()> {
    for (team, nodes) in teams {
        let is_ours = |run: &&Run| run.is_running() && run.job.starts_with(&format!("{team}-"));
        let running = async || Ok(t.all_runs().iter().filter(is_ours).count());
        eventually(&format!("all jobs of {team} run"), running, |count| *count == *nodes as usize).await?;
        let is_whole = |queue: &Value| {
            has_counts(queue, 0, *nodes)
                && reserved(queue)["borrowed"] == "0"
                && condition(queue, "QuotaLeased").is_null()
        };
        t.wait("ClusterQueue", &t.name(team), is_whole).await?;
    }
    Ok(())
}

async fn wait_taken(t: &Tenant<'_>, gpus: usize) -> Result<Value> {
    let sum = |lease: &Value| -> usize {
        let taken = lease["status"]["taken"].as_array().into_iter().flatten();
        taken.filter_map(|taken| text(&taken["quantity"]).parse::<usize>().ok()).sum()
    };
    t.wait("QuotaLease", &t.name("launch"), |lease| sum(lease) == gpus).await
}

#[test]
fn a_hero_takes_most_of_96_nodes_from_five_teams_through_a_crash_and_gives_it_back() {
    exclusive(three_workers(), async |t| {
        t.nodes(&[8; 4]).await?;
        for (team, _) in TEAMS {
            set_policy(t, team, json!({"preemption": {"checkpointWait": "10m"}})).await?;
        }
        // Half of them save only when the test says so, which keeps the evictions going until then.
        fill(t, &TEAMS, |job, index| if index % 2 == 0 { job.saves_on_request(0.1) } else { job }).await?;
        let first_runs = t.all_runs();
        for run in &first_runs {
            t.wait("Job", &run.job, |job| job["status"]["ready"] == 1).await?;
        }
        t.queue(Queue::new("outsider", 8)).await?;
        submit_pending(t, Job::new("small", "outsider").gpus(1), "no node has").await?;
        submit_pending(t, hero(HERO_NODES.try_into()?), "insufficient unused quota").await?;

        t.create(Lease::of(t, "launch", "hero", "org")).await?;
        eventually("evictions have begun", async || Ok(stopped(t)), |stopped| !stopped.is_empty()).await?;
        t.manager().fleetq().kill();
        let before_the_crash = stopped(t).len();
        assert!(before_the_crash < HERO_NODES, "the evictions were over before the crash");
        t.manager().fleetq().start().await?;
        let save_all = async || {
            first_runs.iter().filter(|run| t.runs(&run.job)[0].saves.len() < 20).for_each(|run| t.save(&run.job));
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
            Ok(stopped(t).len())
        };
        eventually("every victim has saved and stopped", save_all, |stopped| *stopped >= HERO_NODES).await?;
        let hero = t.wait_running("hero", HERO_NODES).await?;
        let lease = wait_taken(t, 8 * HERO_NODES).await?;

        let victims: Vec<&Run> = first_runs.iter().filter(|run| t.running(&run.job).is_empty()).collect();
        let nodes = |runs: Vec<&Run>| -> BTreeSet<_> {
            runs.iter().map(|run| (run.cluster.clone(), run.node.clone())).collect()
        };
        assert_eq!(nodes(victims.clone()), nodes(hero.iter().collect()), "a job was evicted in vain");
        assert_eq!((clusters(&hero).len(), t.all_runs().len()), (2, first_runs.len() + HERO_NODES));
        assert_eq!(lease["status"]["taken"].as_array().map(Vec::len), Some(TEAMS.len()));
        println!(
            "{before_the_crash} of {} victims had stopped at the crash. Taken: {}",
            victims.len(),
            lease["status"]["taken"]
        );

        t.delete("Job", "small").await?;
        t.wait("ClusterQueue", &t.name("outsider"), |queue| has_counts(queue, 0, 0)).await?;
        t.end("hero", 0);
        wait_all_run(t, &TEAMS).await?;
        wait_taken(t, 0).await?;
        for run in &first_runs {
            let expected = u64::from(victims.iter().any(|victim| victim.job == run.job));
            assert_eq!(evictions(&t.workload(&run.job).await?, "Preempted"), expected, "{}", run.job);
        }
        assert_eq!((t.all_runs().len(), t.peak_gpus()), (first_runs.len() + 2 * HERO_NODES, 768));
        Ok(())
    });
}

#[test]
fn a_split_hero_moves_off_a_lost_worker_under_its_lease() {
    exclusive(three_workers(), async |t| {
        t.manager().reconfigure(json!({"multiKueue": {"workerLostTimeout": "5s"}})).await?;
        t.nodes(&[1]).await?;
        fill(t, &[("a", 3)], |job, _| job).await?;
        t.create(Lease::of(t, "launch", "hero", "org").limit(16)).await?;
        t.create(hero(2)).await?;
        let first = t.wait_running("hero", 2).await?;
        t.wait("Job", "hero", |job| job["status"]["ready"] == 2).await?;

        let lost = t.fleet().cluster(&first[0].cluster)?;
        lost.link().cut();
        let later =
            async || Ok(t.running("hero").into_iter().filter(|run| attempt(run) > attempt(&first[0])).collect());
        let moved: Vec<Run> = eventually("the hero runs again", later, |runs: &Vec<Run>| runs.len() == 2).await?;
        assert!(clusters(&moved).contains(&*first[1].cluster) && !clusters(&moved).contains(lost.name()));
        wait_taken(t, 16).await?;

        lost.link().heal();
        t.wait_running("hero", 2).await?;
        t.end("hero", 0);
        assert_eq!(t.wait_true("Job", "hero", "Complete").await?["status"]["succeeded"], 2);
        wait_all_run(t, &[("a", 3)]).await
    });
}
