//! `kubectl fleetq lease`, with a module for each command. `terms` has the flags that make a lease, `access` the reading
//! of one, and `output` and `donors` what several commands print.

mod access;
mod create;
mod describe;
mod donors;
mod end;
mod list;
mod output;
mod plan;
mod terms;

pub use self::output::Outcome;
pub use crate::Manager;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Let the jobs of one ClusterQueue take the nominal quota of a cohort's other queues
    Create(create::Options),
    /// List the leases, and what each has taken
    List(list::Options),
    /// Show a lease's window, creator, heroes, donors and Events
    Describe(describe::Options),
    /// End a lease now, and keep it as a record
    End(end::Options),
    /// Show where a job would run under a lease, and which jobs it would evict. Changes nothing
    Plan(plan::Options),
}

impl Command {
    pub async fn run(self, manager: &Manager) -> anyhow::Result<Outcome> {
        match self {
            Self::Create(options) => options.run(manager).await,
            Self::List(options) => options.run(manager).await,
            Self::Describe(options) => options.run(manager).await,
            Self::End(options) => options.run(manager).await,
            Self::Plan(options) => options.run(manager).await,
        }
    }
}

/// Leases are read as raw JSON, so that one which the manager cannot read can still be shown and ended.
fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn time(value: &serde_json::Value) -> Option<k8s_openapi::jiff::Timestamp> {
    value.as_str()?.parse().ok()
}

fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
