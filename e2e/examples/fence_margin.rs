//! How long a shim on a real API server takes from the lapse of a permission until every pod's deletion is stored.
//!
//! `cargo run --release --example fence_margin -- [JOBSxPODS]...`

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use fleetq_client::{Change, Filter};
use fleetq_crds::fleet::{Echo, SHIM_HEARTBEAT};
use fleetq_lab::{Fleet, Job, Plan, Tenant, eventually_within};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

const SHAPES: [&str; 5] = ["1x1", "1x100", "1x1000", "100x1", "1000x1"];
const TIMEOUT: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_mins(10);
const PODS_PER_NODE: usize = 100;
const AT_ONCE: usize = 8;

#[tokio::main]
async fn main() -> Result<()> {
    let given: Vec<_> = std::env::args().skip(1).collect();
    for shape in if given.is_empty() { SHAPES.map(String::from).into() } else { given } {
        let parsed = shape.split_once('x').and_then(|(jobs, pods)| Some((jobs.parse().ok()?, pods.parse().ok()?)));
        let (jobs, pods) = (parsed.filter(|&(jobs, pods)| jobs > 0 && pods > 0))
            .with_context(|| format!("{shape:?} is not a number of jobs and of pods in each; write one like 10x8"))?;
        let fleet = Fleet::start(Plan::lone_worker(&[])).await?;
        let taken = measure(&fleet.tenant().await?, jobs, pods).await?;
        println!("{jobs} jobs of {pods} pods: the last deletion was stored {taken:.2?} after the lapse");
    }
    Ok(())
}

fn manager() -> Echo {
    Echo { manager: "example".into(), cluster: "worker".into(), timeout_seconds: TIMEOUT.as_secs().cast_signed() }
}

/// Returns the beat.
async fn echo(t: &Tenant<'_>) -> Result<u64> {
    let beat = t.get("Heartbeat", SHIM_HEARTBEAT).await?["spec"]["beat"].as_u64().context("the shim has no beat")?;
    let spec = json!({"beat": beat, "echo": manager()});
    t.apply(json!({"kind": "Heartbeat", "metadata": {"name": manager().name()}, "spec": spec})).await?;
    Ok(beat)
}

async fn assign(t: &Tenant<'_>, name: String, nodes: Vec<&String>) -> Result<()> {
    let job = Job::unqueued(&name).gpus(0).pods(nodes.len().try_into()?);
    let manifest = Value::from(job.with(json!({"metadata": {"namespace": t.namespace()}})));
    let nodes: Value = nodes.chunk_by(|a, b| a == b).map(|pods| json!({"name": pods[0], "pods": pods.len()})).collect();
    let Echo { manager, cluster, timeout_seconds } = manager();
    let spec = json!({
        "manager": manager, "cluster": cluster, "workload": name, "attempt": 1, "desired": "Run",
        "job": {"apiVersion": "batch/v1", "kind": "Job", "namespace": t.namespace(), "name": name, "uid": name},
        "beat": t.get("Heartbeat", SHIM_HEARTBEAT).await?["spec"]["beat"],
        "failover": "Fenced", "timeoutSeconds": timeout_seconds, "graceSeconds": 30,
        "charge": {"clusterQueue": "q", "usage": []},
        "podSets": [{"name": "main", "requests": {}, "nodes": nodes}],
        "manifest": manifest.to_string(),
    });
    t.create(json!({"kind": "Assignment", "metadata": {"name": name}, "spec": spec})).await.map(drop)
}

async fn measure(t: &Tenant<'_>, jobs: usize, pods: usize) -> Result<Duration> {
    let total = jobs * pods;
    let nodes = t.nodes_on(t.worker(0), &[total.div_ceil(PODS_PER_NODE)]).await?;
    let (mut watch, mut spared) = (t.api("Pod")?.watch::<Value>(Filter::default()), BTreeSet::new());
    let start = async {
        let nodes_of = |job| (job * pods..(job + 1) * pods).map(|pod| &nodes[pod / PODS_PER_NODE]).collect();
        let writes = stream::iter(0..jobs).map(|job| assign(t, format!("job{job}"), nodes_of(job)));
        writes.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        let ready = async || {
            let all = t.list("Assignment").await?;
            Ok(all.iter().filter(|assignment| assignment["status"]["podsReady"] == true).count())
        };
        eventually_within(PATIENCE, "every pod runs", async || Ok(t.all_runs().len()), |&runs| runs >= total).await?;
        eventually_within(PATIENCE, "every job is reported", ready, |&ready| ready == jobs).await?;
        loop {
            match watch.next().await {
                Change::Applied(pod) => spared.insert(pod["metadata"]["name"].as_str().unwrap_or_default().to_owned()),
                Change::Listed => return anyhow::Ok(()),
                _ => false,
            };
        }
    };
    let keep_permitted = async {
        while echo(t).await.is_ok() {
            tokio::time::sleep(TIMEOUT / 10).await;
        }
    };
    tokio::select! {
        started = start => started?,
        () = keep_permitted => anyhow::bail!("an echo could not be written"),
    }
    let lapse = UNIX_EPOCH + Duration::from_millis(echo(t).await?) + TIMEOUT;
    ensure!(spared.len() == total && t.all_runs().iter().all(fleetq_lab::Run::is_running), "a job was fenced too soon");

    // A watch shows a deletion after it is stored, so this errs on the long side.
    while !spared.is_empty() {
        match tokio::time::timeout(PATIENCE, watch.next()).await.context("some pods are not deleted")? {
            Change::Applied(pod) if pod["metadata"]["deletionTimestamp"].is_string() => {
                spared.remove(pod["metadata"]["name"].as_str().unwrap_or_default())
            }
            Change::Deleted(pod) => spared.remove(&pod.name),
            _ => false,
        };
    }
    SystemTime::now().duration_since(lapse).context("the pods were deleted before the lapse")
}
