//! Which cluster, which racks, which ranks and which victims.

use fleetq_crds::kueue::{PREFERRED_TOPOLOGY_ANNOTATION, REQUIRED_TOPOLOGY_ANNOTATION, SLICE_CONSTRAINTS_ANNOTATION};
use fleetq_lab::{BLOCK_LABEL, HOST_LABEL, Job, RACK_LABEL};
use serde_json::json;

use super::super::{low_and_high, only_on, start, stopped, submit_pending};
use super::{by_rank, gang, set_up, shown};
use crate::harness::{exclusive, shared, standard};

#[test]
fn a_gang_runs_in_rank_order_in_the_one_rack_that_holds_it_and_its_workload_shows_where() {
    shared(standard(), async |t| {
        set_up(t, [&[2, 2], &[1, 3]]).await?;
        t.create(gang("train", 5).gpus(4)).await?;
        let runs = t.wait_running("train", 5).await?;
        assert!(runs.iter().all(|run| run.cluster == "worker2"));
        let nodes = ["r1-n0", "r1-n0", "r1-n1", "r1-n1", "r1-n2"];
        assert_eq!(by_rank(t, runs), nodes);

        let workload = t.workload("train").await?;
        assert_eq!(workload["spec"]["podSets"][0]["topologyRequest"]["required"], RACK_LABEL);
        let expected = json!({"levels": [HOST_LABEL], "slices": [{
            "domainCount": 3,
            "valuesPerLevel": [{"individual": {"prefix": t.name("r1-n"), "roots": ["0", "1", "2"]}}],
            "podCounts": {"individual": [2, 2, 1]},
        }]});
        assert_eq!(workload["status"]["admission"]["podSetAssignments"][0]["topologyAssignment"], expected);
        Ok(())
    });
}

#[test]
fn nested_slices_and_a_preferred_level_are_followed() {
    shared(standard(), async |t| {
        set_up(t, [&[1, 1], &[3, 2, 1, 1]]).await?;
        let slices = json!([{"topology": RACK_LABEL, "size": 4}, {"topology": HOST_LABEL, "size": 2}]).to_string();
        let job = Job::new("sliced", "q").pods(8).gpus(3).pod_annotation(SLICE_CONSTRAINTS_ANNOTATION, &slices);
        t.create(job.pod_annotation(PREFERRED_TOPOLOGY_ANNOTATION, BLOCK_LABEL)).await?;
        let ranks = by_rank(t, t.wait_running("sliced", 8).await?);
        assert_eq!(ranks, ["r0-n0", "r0-n0", "r0-n1", "r0-n1", "r1-n0", "r1-n0", "r1-n1", "r1-n1"]);
        assert_eq!(shown(t, &t.workload("sliced").await?), ranks);
        Ok(())
    });
}

#[test]
fn a_gang_that_no_rack_holds_or_that_names_no_level_says_so_and_can_be_corrected_in_place() {
    shared(standard(), async |t| {
        set_up(t, [&[2, 2], &[2]]).await?;
        let why = submit_pending(t, gang("wide", 3), "Never fits: the largest gang that could fit is 2").await?;
        assert!(why.contains(&format!("worker1: the best {RACK_LABEL} has room for 2 of 3 pods")), "{why}");
        let why = submit_pending(t, gang("typo", 2).within("example.com/row"), "has no level example.com/row").await?;
        assert!([BLOCK_LABEL, RACK_LABEL, HOST_LABEL].iter().all(|level| why.contains(level)), "{why}");

        let annotations = json!({"annotations": {REQUIRED_TOPOLOGY_ANNOTATION: BLOCK_LABEL}});
        t.patch("Job", "wide", json!({"spec": {"template": {"metadata": annotations}}})).await?;
        assert!(t.wait_running("wide", 3).await?.iter().all(|run| run.cluster == "worker1"));

        let both = gang("both", 2).pod_annotation(PREFERRED_TOPOLOGY_ANNOTATION, BLOCK_LABEL);
        let refusal = format!("{:#}", t.create(both).await.unwrap_err());
        assert!(refusal.contains("podset-preferred-topology]: it cannot be combined"), "{refusal}");
        Ok(())
    });
}

#[test]
fn a_gang_evicts_in_one_rack_only_and_spares_a_rack_that_it_could_not_clear() {
    shared(standard(), async |t| {
        set_up(t, [&[2], &[2]]).await?;
        let (low, high) = low_and_high(t).await?;
        for (name, worker, class) in [("a", 0, &low), ("b", 0, &low), ("c", 1, &high), ("d", 1, &low)] {
            start(t, only_on(t.worker(worker), Job::new(name, "q").gpus(8).priority(class))).await?;
        }
        t.create(gang("urgent", 2).priority(&high)).await?;
        let ranks = by_rank(t, t.wait_running("urgent", 2).await?);
        assert_eq!((stopped(t), shown(t, &t.workload("urgent").await?)), (vec!["a".to_owned(), "b".to_owned()], ranks));
        Ok(())
    });
}

#[test]
fn cost_and_then_the_queues_placement_choose_the_cluster() {
    exclusive(standard(), async |t| {
        t.create(json!({"kind": "QueuePolicy", "metadata": {"name": t.name("q")}, "spec": {"placement": "Spread"}}))
            .await?;
        set_up(t, [&[2], &[4]]).await?;
        // A worker that is still connecting is not waited for.
        let reach_both = async |prefix: &str| {
            for worker in t.fleet().workers() {
                start(t, only_on(worker, Job::new(&format!("{prefix}-{}", worker.name()), "q"))).await?;
            }
            anyhow::Ok(())
        };
        reach_both("before").await?;
        assert_eq!(start(t, Job::new("spread", "q")).await?.cluster, "worker2");
        t.create(json!({"kind": "WorkerPolicy", "metadata": {"name": "worker2"}, "spec": {"cost": 10}})).await?;
        // A policy has no status that shows that it has been read, and a new manager reads everything first.
        t.manager().fleetq().restart().await?;
        reach_both("after").await?;
        let cheap = start(t, Job::new("cheap", "q")).await;
        t.delete("WorkerPolicy", "worker2").await?;
        assert_eq!(cheap?.cluster, "worker1");
        Ok(())
    });
}
