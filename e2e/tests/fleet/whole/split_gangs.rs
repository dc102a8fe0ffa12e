//! Gangs that run in parts on several workers.

use anyhow::Result;
use fleetq_crds::fleet::{
    CLUSTER_ANNOTATION, PART_VARIABLE, PARTS_VARIABLE, RANK_OFFSET_VARIABLE, WORLD_SIZE_VARIABLE,
};
use fleetq_lab::{Job, Queue, RACK_LABEL, Run, Tenant, condition};
use serde_json::{Value, json};

use super::{attempt, complete, config_map, only_on, reading, start, submit_pending, text, wait_counts};
use crate::harness::{shared, standard};

/// Each pod takes a node.
fn wide(pods: u32) -> Job {
    Job::new("wide", "q").pods(pods).gpus(8).max_clusters(2)
}

/// Its part, the number of parts, its rank offset and the world's size.
fn place(run: &Run) -> [u32; 4] {
    [PART_VARIABLE, PARTS_VARIABLE, RANK_OFFSET_VARIABLE, WORLD_SIZE_VARIABLE]
        .map(|name| run.env[name].parse().unwrap())
}

fn global_rank(run: &Run) -> u32 {
    place(run)[2] + run.rank().unwrap()
}

async fn by_rank(t: &Tenant<'_>, pods: usize) -> Result<Vec<Run>> {
    let mut runs = t.wait_running("wide", pods).await?;
    runs.sort_by_key(global_rank);
    Ok(runs)
}

#[test]
fn a_gang_starts_whole_or_not_at_all_with_each_part_in_one_rack_and_has_one_status() {
    shared(standard(), async |t| {
        t.nodes_on(t.worker(0), &[1, 2]).await?;
        t.nodes_on(t.worker(1), &[2]).await?;
        t.topology().await?;
        t.queue(Queue::new("q", 40)).await?;
        let small = start(t, only_on(t.worker(1), Job::new("small", "q").pods(1).gpus(8).max_clusters(2))).await?;
        assert_eq!(place(&small), [0, 1, 0, 1]);
        // Four nodes are free, but no two racks have them.
        let own = json!({"env": [{"name": WORLD_SIZE_VARIABLE, "value": "99"}]});
        submit_pending(t, wide(4).within(RACK_LABEL).container(own), "Not now").await?;

        complete(t, "small").await?;
        let runs = by_rank(t, 4).await?;
        assert_eq!(runs.iter().map(global_rank).collect::<Vec<_>>(), [0, 1, 2, 3]);
        assert_eq!(
            runs.iter().map(place).collect::<Vec<_>>(),
            [[0, 2, 0, 4], [0, 2, 0, 4], [1, 2, 2, 4], [1, 2, 2, 4]]
        );
        assert!(runs.iter().all(|run| attempt(run) == attempt(&runs[0])));
        assert!(runs.chunks(2).all(|part| (&part[0].cluster, part[0].rack()) == (&part[1].cluster, part[1].rack())));
        let (first, second) = (&runs[0].cluster, &runs[2].cluster);
        assert_ne!(first, second);
        let job = t.wait("Job", "wide", |job| job["status"]["ready"] == 4).await?;
        assert_eq!(job["metadata"]["annotations"][CLUSTER_ANNOTATION], format!("{first},{second}"));
        assert_eq!(t.workload("wide").await?["status"]["clusterName"], **first);

        runs[2..].iter().for_each(|run| t.fleet().end(run, 0));
        let job = t.wait("Job", "wide", |job| job["status"]["completedIndexes"] == "2,3").await?;
        assert_eq!([&job["status"]["succeeded"], &job["status"]["active"]], [2, 2]);
        assert_eq!(condition(&job, "SuccessCriteriaMet"), &Value::Null);
        let status = &complete(t, "wide").await?["status"];
        assert_eq!((&status["succeeded"], text(&status["completedIndexes"])), (&json!(4), "0-3"));
        assert_eq!(t.runs("wide").len(), 4);
        Ok(())
    });
}

#[test]
fn a_refused_part_releases_the_other() {
    shared(standard(), async |t| {
        let (willing, unwilling) = (t.worker(0), t.worker(1));
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        t.on(willing).create(config_map("dataset")).await?;
        let why = submit_pending(t, reading("dataset", wide(2)), "dataset").await?;
        assert!(why.contains(unwilling.name()), "{why}");
        start(t, only_on(willing, Job::new("other", "q").gpus(8))).await?;
        complete(t, "other").await?;
        assert!(t.runs("wide").is_empty());

        t.on(unwilling).create(config_map("dataset")).await?;
        by_rank(t, 2).await?;
        assert_eq!(complete(t, "wide").await?["status"]["succeeded"], 2);
        Ok(())
    });
}

#[test]
fn a_failed_part_fails_the_job_and_stops_the_other() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        t.create(wide(2).with(json!({"spec": {"backoffLimitPerIndex": 0, "maxFailedIndexes": 0}}))).await?;
        let runs = by_rank(t, 2).await?;
        t.fleet().end(&runs[1], 3);

        let job = t.wait_true("Job", "wide", "Failed").await?;
        assert!(t.running("wide").is_empty() && t.runs("wide").len() == 2);
        let failed = condition(&job, "Failed");
        assert_eq!([&failed["reason"], &job["status"]["failedIndexes"]], ["MaxFailedIndexesExceeded", "1"]);
        let message = text(&failed["message"]);
        assert!(message.contains(&format!("On {}", runs[1].cluster)) && message.contains("code 3"), "{message}");
        wait_counts(t, "q", 0, 0).await.map(drop)
    });
}
