//! `kubectl fleetq simulate`: the manager's core under virtual time.
//!
//! ```text
//! trace (CSV) ──────┐
//! manifests (YAML) ─┼─▶ scenario (queues, nodes, jobs) ─▶ world (the core, its API servers and shims) ─▶ report
//! options ──────────┘
//! ```

pub(crate) mod manifests;
mod options;
mod progress;
mod report;
mod scenario;
mod text;
mod trace;
mod world;

pub use options::Options;

use self::{
    manifests::Manifests, options::Output, progress::Progress, report::Report, scenario::Scenario, trace::Trace,
};

/// Inputs that have been read and checked.
pub struct Simulation {
    scenario: Scenario,
    notes: Vec<String>,
    output: Output,
}

impl Simulation {
    pub fn prepare(options: &Options) -> anyhow::Result<Self> {
        let mut notes = Vec::new();
        let manifests = Manifests::read(&options.manifests, &mut notes)?;
        let trace = Trace::read(&options.trace, &mut notes)?;
        let scenario = Scenario::new(options, trace, manifests, &mut notes)?;
        let notes = notes.iter().map(|note| crate::columns::harmless(note)).collect();
        Ok(Self { scenario, notes, output: options.output })
    }

    /// What was skipped or assumed in the inputs.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Returns the report. Progress goes to stderr.
    pub fn run(&self) -> anyhow::Result<String> {
        let outcome = world::play(&self.scenario, &mut Progress::new(self.scenario.jobs.len()))?;
        let report = Report::new(&self.scenario, &outcome);
        Ok(match self.output {
            Output::Table => report.table(),
            Output::Json => serde_json::to_string_pretty(&report)? + "\n",
        })
    }
}
