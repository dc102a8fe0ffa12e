//! A Fenced job never has two copies.

use std::time::{Duration, Instant};

use fleetq_lab::{Job, is_true};

use super::{TIMEOUT, assert_untouched, in_mode, prepare, start_all, wait_moved};
use crate::harness::{exclusive, standard};
use crate::whole::{complete, name_of, only_on, slow_to_stop, wait_assignment, wait_clean, wait_usage};

const MARGIN: Duration = Duration::from_secs(15);

#[test]
fn a_fenced_job_is_stopped_by_its_shim_and_waited_out_before_it_runs_elsewhere() {
    exclusive(standard(), async |t| {
        let (far, near) = (t.worker(0), t.worker(1));
        prepare(t).await?;
        let job = |name| in_mode("Fenced", slow_to_stop(Job::new(name, "q")));
        let jobs = [job("moving"), only_on(far, job("bound")), only_on(far, job("finishing")), job("deleted")];
        let [moving, bound, finishing, deleted] = &start_all(t, jobs).await?;
        t.nodes_on(near, &[1]).await?;
        let [healthy] = &start_all(t, [only_on(near, job("healthy"))]).await?;

        let cut = Instant::now();
        far.link().cut();
        t.end("finishing", 0);
        let workload = t.workload("deleted").await?;
        t.delete("Job", "deleted").await?;
        for first in [moving, bound, deleted] {
            let ended = wait_assignment(t, far, &first.job, |it| it["status"]["phase"] == "Fenced").await?;
            assert_eq!(ended["status"]["reason"], "PermissionLapsed");
        }
        // The manager cannot know that yet.
        assert!(t.find("Workload", name_of(&workload)).await?.is_some() || cut.elapsed() > MARGIN);

        let copy = wait_moved(t, moving, near).await?;
        assert!(copy.start > cut + TIMEOUT / 2 + MARGIN, "it was not waited out");
        assert!(t.runs("moving")[0].end.is_some_and(|end| end < copy.start));
        t.wait_gone("Workload", name_of(&workload)).await?;
        assert_untouched(t, Duration::ZERO, &[healthy]).await?;

        far.link().heal();
        wait_moved(t, bound, far).await?;
        t.wait_true("Job", &finishing.job, "Complete").await?;
        assert!(!is_true(&t.get("Job", "bound").await?, "Failed"));
        for job in ["moving", "bound", "healthy"] {
            complete(t, job).await?;
        }
        wait_clean(t, far).await?;
        wait_usage(t, 0, 0, "0").await?;
        let counts = ["moving", "bound", "finishing", "deleted", "healthy"].map(|job| t.runs(job).len());
        assert_eq!(counts, [2, 2, 1, 1, 1]);
        Ok(())
    });
}
