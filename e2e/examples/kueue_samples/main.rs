//! Runs Kueue's sample set-ups and its sample Job, unchanged, on our CRDs and then on Kueue's. On those
//! it also runs the samples of topology and preempts that of partial admission, since Kueue's CRDs validate every status that we write.
//!
//! It then tries every other example.
//!
//! `cargo run --example kueue_samples -- DATA`, where `DATA/kueue-crds` has Kueue's CRDs, `DATA/job-crds` those of the
//! kinds of job, and `DATA/kueue-examples` the examples of Kueue's documentation.

mod others;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use fleetq_crds::kueue::TopologyAssignment;
use fleetq_lab::{Cluster, Crds, Fleet, Job, Plan, Run, condition, eventually, is_true};
use serde_json::{Value, json};

const SAMPLE_JOB: &str = "jobs/sample-job.yaml";
const PARTIAL_JOB: &str = "jobs/sample-job-partial-admission.yaml";
/// Each set-up, and the cluster on which it should run the Job.
const SET_UPS: [(&str, &str); 2] =
    [("multikueue/multikueue-setup.yaml", "worker1"), ("admin/single-clusterqueue-setup.yaml", "manager")];

const TOPOLOGY_SET_UPS: [&str; 2] = ["tas/sample-queues.yaml", "tas/sample-gpu-queues.yaml"];
/// Each Job, and how many characters of their nodes' names its pods must have in common: those of a block or a rack.
const TOPOLOGY_JOBS: [(&str, usize); 3] = [
    ("tas/sample-job-preferred.yaml", 2),
    ("tas/sample-job-required.yaml", 4),
    ("tas/sample-job-unconstrained.yaml", 0),
];

#[tokio::main]
async fn main() -> Result<()> {
    let data = PathBuf::from(std::env::args_os().nth(1).context("usage: kueue_samples DATA-FOLDER")?);
    let examples = data.join("kueue-examples");
    ensure!(examples.is_dir(), "there is no folder {}", examples.display());
    for (whose, crds) in [("our", Crds::Ours), ("Kueue's", Crds::Folder(data.join("kueue-crds")))] {
        let is_last = crds != Crds::Ours;
        let fleet =
            Fleet::start(Plan::manager().manager_nodes(&[1]).workers(1, &[1]).unregistered().crds(crds)).await?;
        for (set_up, cluster) in SET_UPS {
            let ran = run_sample(&fleet, &examples, set_up, cluster).await;
            let pods = ran.map_err(|error| anyhow!("{set_up} on {whose} CRDs: {error:#}\n{}", fleet.log_tails()))?;
            println!("{set_up} on {whose} CRDs: {pods} pods ran on {cluster}, and the Job is Complete");
        }
        // The end-to-end tests do the rest on ours.
        if !is_last {
            continue;
        }
        add_halls(fleet.worker(0)).await?;
        for set_up in TOPOLOGY_SET_UPS {
            let placed = place_samples(&fleet, &examples, set_up).await;
            placed.map_err(|error| anyhow!("{set_up} on {whose} CRDs: {error:#}\n{}", fleet.log_tails()))?;
            println!(
                "{set_up} on {whose} CRDs: each of its three Jobs ran where it asked, and where its Workload shows"
            );
        }
        let preempted = preempt_sample(&fleet, &examples).await;
        preempted.map_err(|error| anyhow!("preemption on {whose} CRDs: {error:#}\n{}", fleet.log_tails()))?;
        println!("{PARTIAL_JOB} on {whose} CRDs: it was admitted in part, preempted and admitted again");
        let tried = SET_UPS
            .map(|(file, _)| file)
            .into_iter()
            .chain(TOPOLOGY_SET_UPS)
            .chain(TOPOLOGY_JOBS.map(|(file, _)| file));
        let tried: Vec<&str> = tried.chain([SAMPLE_JOB, PARTIAL_JOB]).collect();
        others::try_all(&fleet, &data, &tried).await.map_err(|error| anyhow!("{error:#}\n{}", fleet.log_tails()))?;
    }
    Ok(())
}

/// Returns how many pods ran.
async fn run_sample(fleet: &Fleet, examples: &Path, set_up: &str, cluster: &str) -> Result<usize> {
    let manager = fleet.manager();
    kubectl(manager, "apply", &examples.join(set_up)).await?;
    let created = kubectl(manager, "create", &examples.join(SAMPLE_JOB)).await?;
    let name = created.trim().trim_start_matches("job.batch/");
    let pods = manager.get("Job", name).await?["spec"]["completions"].as_u64().context("the Job has no completions")?;

    let runs = || fleet.history().matching(|run| run.job == name);
    let running = eventually("all its pods run", async || Ok(runs()), |runs| runs.len() as u64 == pods).await?;
    manager.wait_workload(name, |workload| is_true(workload, "Admitted")).await?;
    // They would sleep for a minute.
    for run in &running {
        fleet.end(run, 0);
    }
    let job = manager.wait_true("Job", name, "Complete").await?;
    manager.wait_workload(name, |workload| is_true(workload, "Finished")).await?;
    let runs = runs();
    ensure!(job["status"]["succeeded"] == pods, "the Job's status is {}", job["status"]);
    ensure!(runs.len() as u64 == pods && runs.iter().all(|run| run.cluster == cluster), "these pods ran: {runs:?}");

    // The set-ups use the same names.
    kubectl(manager, "delete", &examples.join(set_up)).await?;
    Ok(runs.len())
}

/// Two blocks of two racks of three nodes, each with 8 cores.
async fn add_halls(worker: &Cluster) -> Result<()> {
    for index in 0..12 {
        let (block, rack) = (format!("b{}", index / 6), format!("r{}", index / 3));
        let (name, size) = (format!("{block}{rack}n{index}"), json!({"cpu": "8", "memory": "32Gi", "pods": "110"}));
        let labels = json!({
            "cloud.provider.com/node-group": "tas-group", "kubernetes.io/hostname": name,
            "cloud.provider.com/topology-block": block, "cloud.provider.com/topology-rack": rack,
        });
        let status =
            json!({"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]});
        worker.create(json!({"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status})).await?;
    }
    Ok(())
}

/// The only change to the set-up is that its queue gets the dispatch check.
async fn place_samples(fleet: &Fleet, examples: &Path, set_up: &str) -> Result<()> {
    let manager = fleet.manager();
    for file in [SET_UPS[0].0, set_up] {
        kubectl(manager, "apply", &examples.join(file)).await?;
    }
    let checks = manager.get("ClusterQueue", "cluster-queue").await?["spec"]["admissionChecksStrategy"].take();
    manager.patch("ClusterQueue", "tas-cluster-queue", json!({"spec": {"admissionChecksStrategy": checks}})).await?;
    for (file, in_common) in TOPOLOGY_JOBS {
        let created = kubectl(manager, "create", &examples.join(file)).await?;
        let name = created.trim().trim_start_matches("job.batch/");
        let workload = manager.wait_workload(name, |workload| is_true(workload, "Admitted")).await?;
        let stored = workload["status"]["admission"]["podSetAssignments"][0]["topologyAssignment"].clone();
        let domains =
            serde_json::from_value::<TopologyAssignment>(stored)?.unpack().context("it cannot be unpacked")?;
        let shown: Vec<&String> = domains.iter().flat_map(|(path, pods)| (0..*pods).map(|_| &path[0])).collect();

        let runs = async || Ok(fleet.history().matching(|run| run.job == name));
        let mut runs = eventually("all its pods run", runs, |runs| runs.len() == shown.len()).await?;
        runs.sort_by_key(Run::rank);
        ensure!(
            runs.iter().map(|run| &run.node).eq(shown.iter().copied()),
            "{file} shows {shown:?}, and ran as {runs:?}"
        );
        ensure!(shown.iter().all(|node| node[..in_common] == shown[0][..in_common]), "{file} is spread over {shown:?}");
        for run in &runs {
            fleet.end(run, 0);
        }
        manager.wait_true("Job", name, "Complete").await?;
    }
    kubectl(manager, "delete", &examples.join(set_up)).await.map(drop)
}

async fn preempt_sample(fleet: &Fleet, examples: &Path) -> Result<()> {
    /// The set-up's whole quota. The sample asks for 20 pods of one core.
    const CORES: u32 = 9;
    let manager = fleet.manager();
    kubectl(manager, "apply", &examples.join(SET_UPS[0].0)).await?;
    let rules = json!({"spec": {"preemption": {"withinClusterQueue": "LowerPriority"}}});
    manager.patch("ClusterQueue", "cluster-queue", rules).await?;
    manager.create(json!({"kind": "WorkloadPriorityClass", "metadata": {"name": "high"}, "value": 1})).await?;
    let created = kubectl(manager, "create", &examples.join(PARTIAL_JOB)).await?;
    let victim = created.trim().trim_start_matches("job.batch/");
    let is_admitted_in_part = |workload: &Value| {
        let pods = &workload["status"]["admission"]["podSetAssignments"][0]["count"];
        is_true(workload, "Admitted") && !is_true(workload, "Evicted") && *pods == CORES
    };
    manager.wait_workload(victim, is_admitted_in_part).await?;

    let urgent = Job::new("urgent", "user-queue").gpus(0).resource("cpu", &CORES.to_string()).priority("high");
    manager.create(urgent).await?;
    let runs = async || Ok(fleet.history().matching(|run| run.job == "urgent"));
    let run = eventually("the preemptor runs", runs, |runs| runs.len() == 1).await?.remove(0);
    let workload = manager.wait_workload(victim, |workload| !is_true(workload, "QuotaReserved")).await?;
    let is_told = is_true(&workload, "Evicted") && condition(&workload, "Preempted")["reason"] == "InClusterQueue";
    ensure!(is_told, "the victim's status is {:#}", workload["status"]);
    fleet.end(&run, 0);
    manager.wait_workload(victim, is_admitted_in_part).await?;
    manager.delete("Job", victim).await
}

async fn kubectl(cluster: &Cluster, verb: &str, file: &Path) -> Result<String> {
    let file = file.to_str().context("the data folder's name is not UTF-8")?;
    let flag = if verb == "delete" { "--timeout=60s" } else { "--output=name" };
    cluster.kubectl(&[verb, "--filename", file, flag]).await
}
