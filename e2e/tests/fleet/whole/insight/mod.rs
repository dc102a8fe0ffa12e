//! What people see of a fleet from its manager: the plugin, the dashboard, usage and metrics.

mod browser;
mod dashboard;
mod explain;
mod logs;
mod prometheus;
mod report;
mod tables;
mod workers;

use anyhow::Result;
use fleetq_lab::{Tenant, eventually};
use serde_json::Value;

use crate::plugin::fleetq;

/// Runs a command until it prints all these parts, in which `@` stands for the tenant's prefix.
async fn wait_printed(t: &Tenant<'_>, words: &str, parts: &[&str]) -> Result<String> {
    let printed = async || Ok(single_spaced(&fleetq(t, words).await?.out));
    let has_all = |out: &String| parts.iter().all(|part| out.contains(&part.replace('@', &t.name(""))));
    eventually(&format!("`{words}` prints {parts:?}"), printed, has_all).await
}

fn single_spaced(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

/// Waits until the report on one of the tenant's queues is as `holds` wants it.
async fn wait_report(t: &Tenant<'_>, queue: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    let read = async || Ok(fleetq(t, &format!("report --queue @{queue} -o json")).await?.json()?["items"][0].take());
    eventually(&format!("the report on {queue} is as the test expects"), read, holds).await
}

fn gpu_seconds(report: &Value, what: &str) -> f64 {
    report[format!("{what}GpuHours")].as_f64().unwrap_or_default() * 3600.0
}
