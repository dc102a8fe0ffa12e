//! A short run of `fleetq-lab chaos`.

use fleetq_lab::programs::{self, MANAGER, SHIM};
use tokio::process::Command;

use crate::harness::without_fleet;

#[test]
fn jobs_get_through_a_long_cut_and_kills_of_a_manager_a_shim_and_an_api_server() {
    without_fleet(async || {
        let binaries = programs::fleetq(&[MANAGER, SHIM], None).await?;
        let mut lab = Command::new(env!("CARGO_BIN_EXE_fleetq-lab"));
        lab.args(["chaos", "--jobs", "40", "--faults", "4", "--seed", "1", "--bin-dir"]);
        let output = lab.arg(binaries[MANAGER].parent().unwrap()).kill_on_drop(true).output().await?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        assert!(output.status.success() && said.contains("40 of 40 completed"), "{said}");
        assert!(!said.contains("completed, 0 in a later attempt"), "the faults moved no job:\n{said}");
        Ok(())
    });
}
