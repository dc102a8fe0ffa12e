//! `kubectl fleetq report`, beside what the kubelets saw.

use std::time::Duration;

use fleetq_lab::{Job, Queue, Run};
use serde_json::json;
use tokio::time::sleep;

use super::super::{complete, low_and_high, preempting, start};
use super::{gpu_seconds, wait_report};
use crate::harness::{exclusive, standard};
use crate::plugin::fleetq;

/// A job holds its GPUs for a moment before its pod starts and after it ends. This bounds that on a busy machine.
const EDGE_SECONDS: f64 = 2.5;

/// `FLEETQ_USAGE_SECONDS=300` makes each stretch that long, and allows no more than 1%.
#[test]
fn the_report_agrees_with_the_pods_through_a_restart_of_the_manager_and_the_deletion_of_the_jobs() {
    exclusive(standard(), async |t| {
        let long = std::env::var("FLEETQ_USAGE_SECONDS").ok().map(|seconds| seconds.parse()).transpose()?;
        let (stretch, (low, high)) = (Duration::from_secs(long.unwrap_or(0)), low_and_high(t).await?);
        let old = json!({"clusterQueue": "gone", "day": "2020-01-01", "countedUntil": 1});
        let metadata = json!({"name": t.name("old"), "labels": {"fleetq.dev/day": "20200101"}});
        t.nodes(&[1]).await?;
        t.queue(preempting(Queue::new("q", 8).cohort("org"))).await?;
        t.queue(Queue::new("lender", 6).cohort("org")).await?;
        start(t, Job::new("across", "q").gpus(8).priority(&high)).await?;
        start(t, Job::new("unseen", "q").gpus(2).priority(&high)).await?;
        start(t, Job::new("victim", "q").gpus(4).priority(&low)).await?;
        sleep(stretch).await;
        t.patch(
            "ClusterQueue",
            &t.name("q"),
            json!({"spec": {"preemption": {"borrowWithinCohort": {"policy": "LowerPriority"}}}}),
        )
        .await?;
        start(t, Job::new("urgent", "q").gpus(4).priority(&high)).await?;
        t.delete("Job", "victim").await?;
        wait_report(t, "q", |report| report["queueTime"]["count"] == 4 && report["preemptions"] == 1).await?;

        t.manager().fleetq().kill();
        t.create(json!({"kind": "UsageReport", "metadata": metadata, "spec": old})).await?;
        t.end("unseen", 0);
        sleep(Duration::from_secs(3) + stretch / 4).await;
        t.manager().fleetq().start().await?;
        sleep(stretch).await;
        for job in ["across", "urgent", "unseen"] {
            complete(t, job).await?;
            t.delete("Job", job).await?;
        }
        t.wait_gone("UsageReport", &t.name("old")).await?;

        let (runs, gpus) = (t.all_runs(), |run: &Run| f64::from(u32::try_from(run.gpus).unwrap()));
        let real: f64 = runs.iter().map(|run| gpus(run) * run.duration().as_secs_f64()).sum();
        let allowed = if long.is_some() { real / 100.0 } else { runs.iter().map(gpus).sum::<f64>() * EDGE_SECONDS };
        let report = wait_report(t, "q", |report| gpu_seconds(report, "allocated") > real - allowed).await?;
        let allocated = gpu_seconds(&report, "allocated");
        println!("The pods ran for {real:.1} GPU-seconds, and the report has {allocated:.1}.");
        assert!(allocated < real + allowed && report["idleGpuHours"].is_null(), "{report:#}");
        let victim = 4.0 * t.runs("victim")[0].duration().as_secs_f64();
        let of_low = report["gpuHoursByPriorityClass"][&low].as_f64().unwrap() * 3600.0;
        assert!(
            [gpu_seconds(&report, "lost"), of_low].iter().all(|it| (it - victim).abs() < 4.0 * EDGE_SECONDS),
            "{report:#}"
        );
        assert!((1.0..allocated * 6.0 / 14.0 + 1.0).contains(&gpu_seconds(&report, "borrowed")), "{report:#}");
        wait_report(t, "lender", |report| gpu_seconds(report, "unusedNominal") > 0.0).await?;

        let csv = fleetq(t, "report --queue @q -o csv").await?.cleanly()?;
        assert!(csv.lines().count() == 2 && csv.contains(&format!("\n{},", t.name("q"))), "{csv}");
        println!("{}", fleetq(t, "report --queue @q --queue @lender").await?.out);
        fleetq(t, "report --queue @lendr").await?.assert_fails(1, &format!("names are: {}", t.name("lender")));
        Ok(())
    });
}
