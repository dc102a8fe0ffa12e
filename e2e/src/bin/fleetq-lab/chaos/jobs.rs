//! The queues, and the jobs that go through them.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use fleetq_crds::fleet::{FAILOVER_ANNOTATION, Failover};
use fleetq_lab::{Fleet, Job, Queue, eventually};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

/// Together they have two workers' GPUs of three, so that quota binds and a lost worker's jobs have somewhere to go.
const QUEUES: [(&str, u32); 2] = [("research", 40), ("product", 24)];
pub(super) const QUOTA: u64 = (QUEUES[0].1 + QUEUES[1].1) as u64;
const FIRST_BURST: u32 = 32;
pub(super) const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Drawn {
    pub(super) name: String,
    pub(super) mode: Failover,
    pub(super) pods: u32,
    job: Job,
}

pub(super) async fn create_queues(fleet: &Fleet) -> Result<()> {
    // Packed jobs would leave a worker idle, and faults there would harm nothing.
    let spec = json!({"placement": "Spread", "allowedFailover": [Failover::Fenced, Failover::Never]});
    fleet.manager().create(json!({"kind": "QueuePolicy", "metadata": {"name": "default"}, "spec": spec})).await?;
    for (name, gpus) in QUEUES {
        fleet.manager().create_queue(&Queue::new(name, gpus).cohort("company")).await?;
        fleet.manager().wait_true("LocalQueue", name, "Active").await?;
    }
    Ok(())
}

pub(super) fn draw(count: u32, dice: &mut Rng) -> Vec<Drawn> {
    let one = |number| {
        let name = format!("job-{number:04}");
        let mode = match dice.u8(..10) {
            0 => Failover::Never,
            1..=4 => Failover::Fenced,
            _ => Failover::Requeue,
        };
        // The long ones are still running when a fence falls.
        let seconds = if dice.u8(..6) == 0 { dice.u32(15..30) } else { dice.u32(2..10) };
        let (pods, gpus) = [(1, 1), (1, 1), (1, 2), (1, 4), (2, 1), (2, 2)][dice.usize(..6)];
        let job = (Job::new(&name, QUEUES[dice.usize(..QUEUES.len())].0).pods(pods).gpus(gpus))
            .seconds(seconds)
            .stop_seconds(dice.u32(..3))
            .pod_spec(json!({"terminationGracePeriodSeconds": GRACE.as_secs()}))
            .annotation(FAILOVER_ANNOTATION, &format!("{mode:?}"));
        Drawn { name, mode, pods, job }
    };
    (0..count).map(one).collect()
}

/// Fills the quota, and submits the rest evenly over a span. Like a user, it tries again while the manager is down.
pub(super) async fn submit(fleet: &Fleet, jobs: &[Drawn], span: Duration) -> Result<()> {
    let (began, gap) = (Instant::now(), span / u32::try_from(jobs.len())?.saturating_sub(FIRST_BURST).max(1));
    for (number, Drawn { name, job, .. }) in (0_u32..).zip(jobs) {
        sleep_until(began + gap * number.saturating_sub(FIRST_BURST)).await;
        let creating = async || match fleet.manager().create(job.clone()).await {
            Err(error) if !error.downcast_ref().is_some_and(fleetq_client::Error::is_already_exists) => Err(error),
            _ => Ok(()),
        };
        eventually(&format!("Job {name} is accepted"), creating, |()| true).await?;
    }
    Ok(())
}
