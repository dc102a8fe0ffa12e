//! `up`: a fleet to try things on.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use fleetq_lab::{CORES_PER_NODE, Fleet, GIB_PER_NODE, GPUS_PER_NODE, Plan, Queue, programs};
use serde_json::json;

use crate::control::Listener;
use crate::{say, word};

const QUEUES: [&str; 2] = ["research", "product"];
/// A link to the example, since a package holds nothing from outside its folder.
const SAMPLE_JOB: &str = include_str!("job.yaml");

#[derive(Args)]
pub(crate) struct Arguments {
    /// Worker clusters, from 1 to 8. Each is a control plane of its own
    #[arg(long, default_value_t = 2, value_name = "N", allow_negative_numbers = true, value_parser = up_to::<8>)]
    workers: u8,
    /// Racks in each worker, from 1 to 32
    #[arg(long, default_value_t = 2, value_name = "N", allow_negative_numbers = true, value_parser = up_to::<32>)]
    racks: u8,
    /// Nodes of 8 GPUs in each rack, from 1 to 32
    #[arg(long, default_value_t = 2, value_name = "N", allow_negative_numbers = true, value_parser = up_to::<32>)]
    nodes_per_rack: u8,
    #[command(flatten)]
    failover: Failover,
}

/// How a new fleet copes with faults.
#[derive(Args)]
pub(crate) struct Failover {
    /// How long a worker may be silent before its jobs move, from 5s to 1h
    #[arg(long, default_value = "10s", value_name = "DURATION", value_parser = crate::seconds_from::<5>)]
    worker_lost_timeout: Duration,
    /// Managers, and shims on each worker, from 1 to 3
    #[arg(long, default_value_t = 1, value_name = "N", allow_negative_numbers = true, value_parser = up_to::<3>)]
    replicas: u8,
}

impl Failover {
    pub(crate) fn apply_to(&self, plan: Plan) -> Plan {
        with_timeout(plan, self.worker_lost_timeout).replicas(self.replicas.into())
    }
}

pub(crate) fn with_timeout(plan: Plan, timeout: Duration) -> Plan {
    plan.settings(json!({"multiKueue": {"workerLostTimeout": format!("{}ms", timeout.as_millis())}}))
}

fn up_to<const MOST: u8>(text: &str) -> Result<u8, String> {
    text.parse().ok().filter(|number| (1..=MOST).contains(number)).ok_or(format!("give a number from 1 to {MOST}"))
}

/// Ends only in an error.
pub(crate) async fn run(plan: Plan, size: &Arguments) -> Result<()> {
    let racks = vec![usize::from(size.nodes_per_rack); usize::from(size.racks)];
    let plan = size.failover.apply_to(plan).workers(size.workers.into(), &racks);
    let fleet = crate::start(plan, size.workers.into()).await?;

    let nodes = u32::from(size.workers) * u32::from(size.racks) * u32::from(size.nodes_per_rack);
    let half = |per_node: u32| nodes * per_node / 2;
    for name in QUEUES {
        let queue = Queue::new(name, half(GPUS_PER_NODE))
            .quota("cpu", &half(CORES_PER_NODE).to_string())
            .quota("memory", &format!("{}Gi", half(GIB_PER_NODE)));
        fleet.manager().create_queue(&queue.cohort("company")).await?;
        fleet.manager().wait_true("LocalQueue", name, "Active").await?;
    }
    let job = fleet.folder().join("job.yaml");
    std::fs::write(&job, SAMPLE_JOB)?;

    let listener = Listener::shared(&fleet)?;
    let (kubectl, kubeconfig) = (word(&programs::kubectl().await?), word(&fleet.kubeconfig()));
    let contexts: Vec<_> = fleet.clusters().iter().map(fleetq_lab::Cluster::name).collect();
    say(format_args!(
        "dashboard   http://{dashboard}\n\
         fleet       {folder}\n\
         kubeconfig  {kubeconfig}\n\
         contexts    {contexts}\n\
         kubectl     {kubectl}\n\
         logs        {folder}/*/*.log\n\
         queues      {queues} in namespace default; each owns {gpus} GPUs and can borrow the other's\n\
         \n\
         In another terminal, try:\n\n    \
         export KUBECONFIG={kubeconfig}\n    \
         {kubectl} create -f {job}\n    \
         {kubectl} get workloads\n    \
         {kubectl} --context {worker} get pods -o wide\n\
         \n\
         A worker that is silent for {timeout:?} loses its jobs to another. To see that:\n\n    \
         {lab} cut {worker}\n    \
         {lab} heal\n\
         \n\
         Ctrl-C stops the fleet and removes its files.",
        dashboard = fleet.manager().dashboard_address(),
        contexts = contexts.join(", "),
        lab = word(&std::env::current_exe()?),
        timeout = size.failover.worker_lost_timeout,
        folder = word(fleet.folder()),
        queues = QUEUES.join(" and "),
        gpus = half(GPUS_PER_NODE),
        job = word(&job),
        worker = fleet.worker(0).name(),
    ))?;
    tokio::select! {
        Err(error) = listener.serve(|done| drop(say(done))) => Err(error),
        outcome = report_deaths(&fleet) => outcome,
    }
}

/// The rest stays up, since killing a process is a fair thing to try.
async fn report_deaths(fleet: &Fleet) -> Result<()> {
    let mut reported = BTreeSet::new();
    loop {
        for process in fleet.processes() {
            if let Some(status) = process.exit_status().filter(|_| reported.insert(process.pid())) {
                say(format_args!(
                    "{} has ended ({status}). Its log is {}",
                    process.name(),
                    process.log_path().display()
                ))?;
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
