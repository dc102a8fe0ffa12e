//! That `fleetq-lab bench` runs and counts right. How fast anything is, is not asserted.

use fleetq_lab::programs::{self, MANAGER, SHIM};
use tokio::process::Command;

use crate::harness::without_fleet;

#[test]
fn a_short_burst_gives_every_figure_and_counts_the_writes() {
    without_fleet(async || {
        let binaries = programs::fleetq(&[MANAGER, SHIM], None).await?;
        let mut lab = Command::new(env!("CARGO_BIN_EXE_fleetq-lab"));
        lab.args(["bench", "throughput", "--jobs", "20", "--workers", "1", "--topology", "--bin-dir"]);
        let output = lab.arg(binaries[MANAGER].parent().unwrap()).kill_on_drop(true).output().await?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        let figure = |label: &str| said.lines().find_map(|line| line.strip_prefix(label)?.trim().parse::<f64>().ok());
        assert!(output.status.success(), "{said}");
        assert!(figure("API writes for each job").is_some_and(|writes| (12.0..30.0).contains(&writes)), "{said}");
        for label in ["Job life cycles a second", "Own CPU for each job (ms)", "Peak memory on a worker (MiB)"] {
            assert!(figure(label) > Some(0.0), "{said}");
        }
        Ok(())
    });
}

#[test]
fn a_wrong_folder_for_the_peer_is_refused_before_anything_starts() {
    let (lab, empty) = (env!("CARGO_BIN_EXE_fleetq-lab"), tempfile::tempdir().unwrap());
    let mut command = std::process::Command::new(lab);
    let output =
        command.args(["bench", "backlog", "--kueue", lab, "--kueue-manifests"]).arg(empty.path()).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!output.status.success() && said.contains("config/components") && !said.contains("Starting"), "{said}");
}
