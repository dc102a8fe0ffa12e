//! Permissions on a real worker.

use std::time::Duration;

use anyhow::Result;
use fleetq_crds::fleet::Echo;
use fleetq_lab::{Job, Tenant, consistently};
use serde_json::json;

use super::{Order, worker};
use crate::harness::exclusive;

const TIMEOUT: Duration = Duration::from_secs(4);

fn manager() -> Echo {
    Echo { manager: "test".into(), cluster: "west".into(), timeout_seconds: TIMEOUT.as_secs().cast_signed() }
}

async fn echo(t: &Tenant<'_>) -> Result<()> {
    let spec = json!({"beat": t.get("Heartbeat", "shim").await?["spec"]["beat"], "echo": manager()});
    t.apply(json!({"kind": "Heartbeat", "metadata": {"name": manager().name()}, "spec": spec})).await.map(drop)
}

#[test]
fn echoes_keep_a_job_running_and_once_they_end_it_is_fenced_even_if_the_shim_is_killed_meanwhile() {
    exclusive(worker(), async |t| {
        t.nodes(&[1]).await?;
        echo(t).await?;
        let terms = json!({"failover": "Fenced", "timeoutSeconds": TIMEOUT.as_secs()});
        let job = Job::unqueued("train").stop_seconds(30);
        let order = Order::new(t, job, &[1]).await?.with(&terms).send(t).await?;
        let is_stopped = async || {
            echo(t).await?;
            Ok(t.find("Job", "train").await?.is_some_and(|job| job["spec"]["suspend"] == true))
        };
        consistently(TIMEOUT + TIMEOUT / 4, "the job is not stopped", is_stopped, |stopped| !stopped).await?;
        let pod = t.wait_running("train", 1).await?.remove(0).pod_name;

        t.wait("Pod", &pod, |pod| pod["metadata"]["deletionTimestamp"].is_string()).await?;
        t.worker(0).fleetq().kill();
        echo(t).await?;
        t.worker(0).fleetq().start().await?;
        t.end("train", 0);
        let ending = order.ending(t).await?;
        assert!(ending.starts_with("Fenced PermissionLapsed: the shim had not heard the manager for 4 s"), "{ending}");
        assert_eq!(t.runs("train").len(), 1);
        t.delete("Heartbeat", &manager().name()).await
    });
}
