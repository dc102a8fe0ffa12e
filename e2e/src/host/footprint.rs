//! What a process has used, as Linux reports it.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Process;

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// Since the process was last started.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub cpu: Duration,
    pub resident_mib: f64,
    pub peak_mib: f64,
}

impl Process {
    pub fn footprint(&self) -> Result<Footprint> {
        let read = |file: &str| std::fs::read_to_string(format!("/proc/{}/{file}", self.pid())).ok();
        let measure = || {
            let (stat, status) = (read("stat")?, read("status")?);
            // User and system time are the 12th and 13th fields after the name, which may hold spaces.
            let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2).map(|it| it.parse::<u32>().ok());
            let mib = |key: &str| {
                let kib = status.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?;
                Some(kib.parse::<f64>().ok()? / 1024.0)
            };
            let cpu = TICK * ticks.sum::<Option<u32>>()?;
            Some(Footprint { cpu, resident_mib: mib("VmRSS:")?, peak_mib: mib("VmHWM:")? })
        };
        measure().with_context(|| format!("cannot measure {}: it has ended, or this is not Linux", self.name()))
    }
}
