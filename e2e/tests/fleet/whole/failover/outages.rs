//! Faults that are not the loss of a worker, and so move nothing.

use fleetq_lab::Job;
use serde_json::json;

use super::{TIMEOUT, assert_untouched, in_mode, prepare, start_all, wait_active};
use crate::harness::{exclusive, standard};
use crate::whole::{A_WHILE, complete, name_of, only_on, wait_rerun};

#[test]
fn an_outage_of_the_manager_its_isolation_and_a_brief_cut_stop_only_fenced_jobs() {
    exclusive(standard(), async |t| {
        let (one, other) = (t.worker(0), t.worker(1));
        prepare(t).await?;
        let [left, fenced] = &start_all(t, [Job::new("left", "q"), in_mode("Fenced", Job::new("fenced", "q"))]).await?;
        t.nodes_on(other, &[1]).await?;
        // Once it runs it may go anywhere, so that a wrong verdict on either worker would move a job.
        let [right] = &start_all(t, [only_on(other, Job::new("right", "q"))]).await?;
        let anywhere = json!({fleetq_crds::fleet::CLUSTER_SELECTOR_ANNOTATION: null});
        t.patch("Job", "right", json!({"metadata": {"annotations": anywhere}})).await?;

        t.manager().fleetq().kill();
        assert_untouched(t, TIMEOUT + 2 * A_WHILE, &[left, right]).await?;
        t.wait_running("fenced", 0).await?;
        t.manager().fleetq().start().await?;
        wait_rerun(t, fenced).await?;
        assert!(complete(t, "fenced").await?["status"]["failed"].is_null());
        assert_eq!(t.runs("fenced").len(), 2);

        // The workers come back one after the other, as they would.
        t.fleet().workers().iter().for_each(|worker| worker.link().cut());
        assert_untouched(t, TIMEOUT + 2 * A_WHILE, &[left, right]).await?;
        for worker in [one, other] {
            worker.link().heal();
            assert_untouched(t, A_WHILE / 2, &[left, right]).await?;
        }
        for worker in [one, other] {
            wait_active(t, worker).await?;
        }

        one.link().cut();
        let workload = t.workload("left").await?;
        t.patch("Workload", name_of(&workload), json!({"metadata": {"labels": {"touched": "yes"}}})).await?;
        assert_untouched(t, TIMEOUT / 10, &[left, right]).await?;
        one.link().reset();
        one.link().heal();
        assert_untouched(t, A_WHILE, &[left, right]).await?;
        assert_eq!(t.workload("left").await?["status"]["admissionChecks"], workload["status"]["admissionChecks"]);
        Ok(())
    });
}
