//! `kubectl fleetq queues`, `clusters` and `jobs`, and kubectl's conventions.

use fleetq_lab::{Job, Port, Queue, User, eventually, parse_yaml};
use serde_json::json;

use super::super::{complete, start};
use super::wait_printed;
use crate::harness::{shared, standard};
use crate::plugin::{command, fleetq};

#[test]
fn the_tables_show_who_borrows_from_whom_and_what_still_fits() {
    shared(standard(), async |t| {
        t.topology().await?;
        t.nodes_on(t.worker(0), &[1, 1, 1]).await?;
        t.queue(Queue::new("a", 4).cohort("org")).await?;
        t.queue(Queue::new("b", 20).cohort("org")).await?;
        start(t, Job::new("train", "a").gpus(6).pod_spec(json!({"nodeSelector": {fleetq_lab::RACK_LABEL: "r0"}})))
            .await?;

        let tree = "@org/ Cohort @gpu nvidia.com/gpu 24 6 0 0 1 0\n\
                    @a Active @gpu nvidia.com/gpu 4 6 2 0 1 0\n\
                    @b Active @gpu nvidia.com/gpu 20 0 0 2 0 0\n";
        wait_printed(t, "queues", &[tree]).await?;
        wait_printed(t, "clusters", &["@gpu 3 24 18 2 block=10(1) rack=8(1) hostname=8(1)\n"]).await?;

        let file = tempfile::NamedTempFile::new()?;
        let _watch = command(User::Admin, t, "jobs -n ~ -w").await?.stdout(file.reopen()?).spawn()?;
        let watched = async || Ok(std::fs::read_to_string(&file)?);
        eventually("the watch shows it running", watched, |rows| rows.contains("Running")).await?;
        let yaml = parse_yaml(&fleetq(t, "jobs -n ~ -o yaml").await?.out)?.remove(0);
        assert_eq!((&yaml["items"][0]["cluster"], &yaml["items"][0]["gpus"]), (&json!("worker1"), &json!(6)));
        complete(t, "train").await?;
        let rows = eventually("the watch shows its end", watched, |rows| rows.contains("Succeeded")).await?;
        assert!(rows.matches("NAME").count() == 1 && !rows.contains('\u{1b}'), "{rows}");
        Ok(())
    });
}

#[test]
fn a_cluster_that_is_silent_or_no_manager_gets_one_line() {
    shared(standard(), async |t| {
        let (port, file) = (Port::reserve()?, tempfile::NamedTempFile::new()?);
        let _silent = std::net::TcpListener::bind(port.address())?;
        let mut kubeconfig = t.manager().linked_kubeconfig(User::Admin);
        kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://{}", port.address()).into();
        std::fs::write(&file, kubeconfig.to_string())?;
        let (silent, all) = (file.path().display().to_string(), t.fleet().kubeconfig().display().to_string());
        for (words, saying) in [
            (format!("queues --kubeconfig {silent}"), "cannot reach https://127.0.0.1"),
            (format!("clusters --kubeconfig {all} --context worker1"), "no fleetq manager serves this cluster"),
            (format!("report --kubeconfig {all} --context worker1"), "point --context"),
            ("cordon wroker1".to_owned(), "the nearest names are: worker1"),
        ] {
            let printed = fleetq(t, &words).await?;
            printed.assert_fails(1, saying);
            assert_eq!((printed.out.len(), printed.err.lines().count()), (0, 1), "{printed:?}");
        }
        Ok(())
    });
}
