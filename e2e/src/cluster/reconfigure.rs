//! Other settings for the manager or the shim, for the length of one test. A restart is far cheaper than another fleet.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::Cluster;
use crate::Process;

impl Cluster {
    /// Restarts the manager with these keys merged into the plan's Configuration.
    /// [`Fleet::restore`](crate::Fleet::restore) undoes it.
    pub async fn reconfigure(&self, patch: Value) -> Result<()> {
        for (current, planned) in self.configurations() {
            if !planned.exists() {
                std::fs::copy(&current, &planned)?;
            }
            let mut configuration: Value = serde_json::from_slice(&std::fs::read(planned)?)?;
            json_patch::merge(&mut configuration, &patch);
            std::fs::write(current, format!("{configuration:#}"))?;
        }
        self.kill_replicas();
        for replica in self.replicas() {
            replica.start().await?;
        }
        Ok(())
    }

    /// Restarts [`Self::fleetq`] with more flags. [`Fleet::restore`](crate::Fleet::restore) undoes it.
    pub async fn restart_fleetq_with(&self, flags: &[&str]) -> Result<()> {
        self.fleetq().restart_with(flags, |program| self.servers.command(program)).await
    }

    /// Leaves the manager dead if it ran with other settings.
    pub(super) fn restore_configuration(&self) -> Result<()> {
        for (current, planned) in self.configurations().filter(|(_, planned)| planned.exists()) {
            std::fs::rename(planned, current)?;
            self.kill_replicas();
        }
        Ok(())
    }

    fn kill_replicas(&self) {
        self.replicas().into_iter().for_each(Process::kill);
    }

    /// Each replica's file, and where the plan's is kept meanwhile.
    fn configurations(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let files = (0..self.replicas().len()).map(|replica| self.servers.configuration(replica));
        files.map(|file| (file.clone(), file.with_extension("planned")))
    }
}
