//! Every kind of job through one life. The CRDs take any fields, and the lab plays the operators.

mod samples;
mod selection;

use anyhow::{Context, Result};
use fleetq_lab::operators::{self, EXTERNAL_KIND, KINDS, RUNTIME};
use fleetq_lab::{Cluster, GPU, Job, Queue, RACK_LABEL, Run, Tenant, condition, eventually, is_true};
use futures::future::try_join_all;
use serde_json::{Value, json};

use self::samples::Sample;
use super::{
    assignments, attempt, evictions, is_pending, name_of, preempting, start, text, wait_usage, workload_class,
};
use crate::harness::{exclusive, standard};

/// Enough for all the samples at once.
const NODES: usize = 27;
const CORES: &str = "20";

async fn workload(t: &Tenant<'_>, job: &str) -> Result<Value> {
    let is_its = |workload: &Value| workload["metadata"]["annotations"]["kueue.x-k8s.io/job-owner-name"] == job;
    t.list("Workload").await?.into_iter().find(is_its).with_context(|| format!("{job} has no Workload"))
}

async fn wait_workload(t: &Tenant<'_>, job: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    eventually(&format!("the Workload of {job} is as the test expects"), async || workload(t, job).await, holds).await
}

/// Waits until so many pods of the job run on the worker.
async fn wait_on(t: &Tenant<'_>, worker: &Cluster, job: &str, pods: usize) -> Result<Vec<Run>> {
    let there = async || Ok(t.running(job).into_iter().filter(|run| run.cluster == worker.name()).collect::<Vec<_>>());
    match eventually(&format!("{pods} pods of {job} run on {}", worker.name()), there, |runs| runs.len() == pods).await
    {
        Err(error) => anyhow::bail!("{error}\nIts Workload's status: {:#}", workload(t, job).await?["status"]),
        runs => runs,
    }
}

/// Returns each one's attempt.
async fn wait_all_on(t: &Tenant<'_>, worker: &Cluster, samples: &[Sample]) -> Result<Vec<u64>> {
    let mut attempts = Vec::new();
    for sample in samples {
        attempts.push(attempt(&wait_on(t, worker, sample.name, sample.pods()).await?[0]));
    }
    Ok(attempts)
}

async fn assert_counted_and_ranked(t: &Tenant<'_>, sample: &Sample, assignments: &[Value]) -> Result<()> {
    let workload = wait_workload(t, sample.name, |workload| is_true(workload, "Admitted")).await?;
    let granted = workload["status"]["admission"]["podSetAssignments"].as_array().unwrap();
    assert_eq!(granted.len(), sample.pod_sets.len(), "{workload:#}");
    for (grant, (name, count)) in granted.iter().zip(sample.pod_sets) {
        assert!(text(&grant["name"]).starts_with(name) && grant["count"] == *count, "{workload:#}");
        assert_eq!(grant["resourceUsage"]["cpu"], if *count == 2 { "1" } else { "500m" }, "{workload:#}");
    }
    let Some(label) = sample.rank_label else { return Ok(()) };
    let spec = &assignments.iter().find(|it| it["spec"]["job"]["name"] == sample.name).unwrap()["spec"];
    let booked = spec["podSets"].as_array().unwrap().iter().find(|set| set["requests"][GPU] == 8).unwrap();
    let mut runs: Vec<Run> = t.running(sample.name).into_iter().filter(|run| run.gpus > 0).collect();
    runs.sort_by_key(|run| text(&run.pod["metadata"]["labels"][label]).to_owned());
    let in_rank_order: Vec<&str> = booked["nodes"].as_array().unwrap().iter().map(|node| text(&node["name"])).collect();
    assert_eq!(runs.iter().map(|run| run.node.as_str()).collect::<Vec<_>>(), in_rank_order, "{}", sample.name);
    assert_eq!(runs[0].rack(), runs[1].rack());
    Ok(())
}

/// A JobSet waits for a worker to get its CRD. Then it spans both, with whole Jobs.
async fn span_workers(t: &Tenant<'_>) -> Result<()> {
    let mut wide = samples::job_set("wide", 2, 2);
    wide["metadata"]["annotations"] = json!({"fleetq.dev/max-clusters": "2"});
    t.nodes(&[3]).await?;
    t.create(wide).await?;
    wait_workload(t, "wide", |workload| is_pending(workload, "JobSet") && is_pending(workload, t.worker(1).name()))
        .await?;
    operators::install_stand_ins(t.worker(1), &[&KINDS[..], &[RUNTIME]].concat()).await?;
    for worker in t.fleet().workers() {
        let runs = wait_on(t, worker, "wide", 2).await?;
        assert_eq!(t.on(worker).get("JobSet", "wide").await?["spec"]["replicatedJobs"][0]["replicas"], 1);
        assert_eq!(runs[0].env["FLEETQ_WORLD_SIZE"], "4");
    }
    t.wait("JobSet", "wide", |job| job["status"]["replicatedJobsStatus"][0]["ready"] == 2).await?;
    t.end("wide", 0);
    t.wait_true("JobSet", "wide", "Completed").await.map(drop)
}

async fn add_nodes(t: &Tenant<'_>, worker: &Cluster) -> Result<()> {
    let nodes = (3..NODES).map(|index| {
        let rack = format!("r{}", 1 + (index - 3) / 4);
        let patch = json!({"metadata": {"labels": {RACK_LABEL: rack}}});
        async move { t.node_on(worker, &format!("{rack}-n{index}"), patch).await }
    });
    try_join_all(nodes).await.map(drop)
}

async fn live(t: &Tenant<'_>) -> Result<()> {
    let (first, second) = (t.worker(0), t.worker(1));
    span_workers(t).await?;
    t.apply(json!({"kind": "WorkerPolicy", "metadata": {"name": second.name()}, "spec": {"stopPolicy": "Hold"}}))
        .await?;
    futures::try_join!(add_nodes(t, first), add_nodes(t, second))?;
    try_join_all(t.fleet().clusters().iter().map(|cluster| cluster.create(samples::runtime(&t.name("torch"))))).await?;

    let samples = samples::all(&t.name("torch"));
    for object in samples.iter().flat_map(|sample| &sample.objects) {
        t.create(object.clone()).await?;
    }
    let firsts = wait_all_on(t, first, &samples).await?;
    let booked = assignments(t, first).await?;
    try_join_all(samples.iter().map(|sample| assert_counted_and_ranked(t, sample, &booked))).await?;
    wait_usage(t, 0, samples.len().try_into()?, &(NODES * 8).to_string()).await?;
    t.wait("Pod", "member-9", |pod| pod["status"]["phase"] == "Running").await?;
    let own = t.wait_true("PyTorchJob", "torch", "Running").await?;
    for job in [own, t.on(first).get("PyTorchJob", "torch").await?] {
        let pod = &job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"];
        assert_eq!(pod[samples::NEWER_FIELD], json!({"kept": true}));
    }
    assert_eq!(t.all_runs().iter().filter(|run| run.cluster == t.manager().name()).count(), 0);

    let high = workload_class(t, "high", 100).await?;
    start(t, Job::new("urgent", "q").gpus(0).resource("cpu", CORES).priority(&high)).await?;
    for sample in &samples {
        assert!(t.running(sample.name).is_empty(), "{}", sample.name);
        assert_eq!(evictions(&workload(t, sample.name).await?, "Preempted"), 1, "{}", sample.name);
    }
    t.wait("Pod", "single", |pod| pod["status"]["phase"] == "Pending").await?;
    t.wait("PyTorchJob", "torch", |job| job["spec"]["runPolicy"]["suspend"] == true && !is_true(job, "Running"))
        .await?;
    t.end("urgent", 0);
    let seconds = wait_all_on(t, first, &samples).await?;
    assert!(firsts.iter().zip(&seconds).all(|(before, after)| before < after));
    wait_usage(t, 0, samples.len().try_into()?, &(NODES * 8).to_string()).await?;

    t.delete("WorkerPolicy", second.name()).await?;
    first.link().cut();
    wait_all_on(t, second, &samples).await?;
    first.link().heal();
    for sample in &samples {
        wait_on(t, first, sample.name, 0).await?;
    }

    for sample in samples.iter().filter(|sample| sample.success.is_some()) {
        t.end(sample.name, i32::from(sample.name == "jax") * 3);
    }
    for sample in samples.iter().filter(|sample| sample.name != "jax") {
        let Some((pointer, word)) = sample.success else { continue };
        let finished = wait_workload(t, sample.name, |workload| is_true(workload, "Finished")).await?;
        assert_eq!(condition(&finished, "Finished")["reason"], "Succeeded", "{}", sample.name);
        for object in sample.objects.iter().filter(|object| object["kind"] == sample.kind()) {
            let job = t.get(sample.kind(), name_of(object)).await?;
            assert_eq!(job["status"].pointer(pointer), Some(&json!(word)), "{job:#}");
        }
    }
    let failed = t.wait_true("JAXJob", "jax", "Failed").await?;
    assert!(text(&condition(&failed, "Failed")["message"]).contains("code 3"), "{failed:#}");

    // Only the servers still run, and their CRD takes them with it.
    wait_usage(t, 0, 1, "16").await?;
    t.delete("CustomResourceDefinition", &operators::definition_name("LeaderWorkerSet")?).await?;
    wait_on(t, second, "servers", 0).await?;
    wait_usage(t, 0, 0, "0").await.map(drop)
}

#[test]
fn each_kind_is_charged_ranked_preempted_resumed_moved_and_finished_while_crds_come_and_go() {
    exclusive(standard(), async |t| {
        let own_kind = json!({"workerLostTimeout": "5s", "externalFrameworks": [{"name": EXTERNAL_KIND}]});
        t.manager().reconfigure(json!({"multiKueue": own_kind})).await?;
        let kinds = [&KINDS[..], &[RUNTIME]].concat();
        try_join_all([t.manager(), t.worker(0)].map(|cluster| operators::install_stand_ins(cluster, &kinds))).await?;
        t.topology().await?;
        t.queue(preempting(Queue::new("q", 999).quota("cpu", CORES))).await?;
        let namespaces = [t.on(t.worker(0)), t.on(t.worker(1))];
        let outcome = tokio::select! {
            outcome = Box::pin(live(t)) => outcome,
            failure = try_join_all(namespaces.iter().map(operators::play)) => failure.map(drop),
        };
        for cluster in t.fleet().clusters() {
            let names = kinds.iter().map(|kind| operators::definition_name(kind)).collect::<Result<Vec<_>>>()?;
            try_join_all(names.iter().map(|name| cluster.delete("CustomResourceDefinition", name))).await?;
        }
        outcome
    });
}
