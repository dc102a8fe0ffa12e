//! What a command prints, and kubectl's flags for that.

use serde_json::Value;

use super::text;
use crate::columns::harmless;

#[derive(Debug, Default)]
pub struct Outcome {
    /// For standard output.
    pub text: String,
    /// For standard error.
    pub notes: Vec<String>,
    pub would_not_start: bool,
}

impl From<String> for Outcome {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Format {
    Json,
    Yaml,
}

impl Format {
    pub(super) fn render(self, value: &impl serde::Serialize) -> anyhow::Result<String> {
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum DryRun {
    None,
    /// Send no change
    Client,
    /// Have the server check the change, and store nothing
    Server,
}

/// The flags of a command that changes a lease.
#[derive(Debug, clap::Args)]
pub(super) struct Change {
    /// Only show what would be done
    #[arg(long, default_value = "none", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub(super) dry_run: DryRun,
    /// Print the lease
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Change {
    pub(super) fn outcome(&self, lease: Value, happening: &str) -> anyhow::Result<Outcome> {
        if let Some(format) = self.output {
            return Ok(format.render(&without_managed_fields(lease))?.into());
        }
        let remark = match self.dry_run {
            DryRun::None => "",
            DryRun::Client => " (dry run)",
            DryRun::Server => " (server dry run)",
        };
        let name = harmless(&text(&lease["metadata"]["name"]));
        Ok(format!("quotalease.fleetq.dev/{name} {happening}{remark}\n").into())
    }
}

pub(super) fn without_managed_fields(mut object: Value) -> Value {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    object
}
