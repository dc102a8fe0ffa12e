//! The live view: a table that is redrawn on a terminal, and a line for each change elsewhere.

use std::time::Duration;

use anyhow::Result;
use fleetq_lab::Run;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::progress::{Progress, State};
use super::scenario::{LEASE, REGIONS, TEAMS};
use crate::say;

/// Keeps a row within 120 columns.
const DETAIL_WIDTH: usize = 60;

pub(super) struct Board {
    screen: ProgressBar,
    /// What the lines have said of each job so far.
    told: Vec<(State, String)>,
}

impl Board {
    pub(super) fn new() -> Result<Self> {
        let screen = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout())
            .with_style(ProgressStyle::with_template("{msg}")?)
            .with_finish(ProgressFinish::AndClear);
        Ok(Self { screen, told: Vec::new() })
    }

    pub(super) fn show(&mut self, elapsed: Duration, jobs: &[Progress], leased: &[(String, u64)]) -> Result<()> {
        if !self.screen.is_hidden() {
            self.screen.set_message(table(elapsed, jobs, leased));
            return Ok(());
        }
        for (number, job) in jobs.iter().enumerate() {
            if self.told.get(number) != Some(&(job.state, job.cluster.clone())) {
                say(format_args!("{:>5.1} s  {}", elapsed.as_secs_f64(), row(job, &job.detail)))?;
            }
        }
        self.told = jobs.iter().map(|job| (job.state, job.cluster.clone())).collect();
        Ok(())
    }

    /// On a terminal the line stays above the table.
    pub(super) fn announce(&self, elapsed: Duration, news: &str) -> Result<()> {
        self.screen.suspend(|| say(format_args!("{:>5.1} s  {news}", elapsed.as_secs_f64())))
    }
}

fn row(job: &Progress, detail: &str) -> String {
    let (title, size) = (job.submission.title(), job.submission.size());
    format!("{title:<22} {size:<7} {:<10} {:<16} {detail}", job.state, job.cluster).trim_end().to_owned()
}

fn table(elapsed: Duration, jobs: &[Progress], leased: &[(String, u64)]) -> String {
    let in_use = |counts: &dyn Fn(&Run) -> bool| -> u64 {
        jobs.iter().flat_map(|job| &job.runs).filter(|run| run.is_running() && counts(run)).map(|run| run.gpus).sum()
    };
    let mut lines = vec![format!("GPUs in use after {} s", elapsed.as_secs())];
    for region in &REGIONS {
        let used = in_use(&|run| run.cluster == region.name);
        lines.push(format!("  {:<9} {used:>2} of {:<2}  {}", region.name, region.gpus(), bar(used, region.gpus())));
    }
    lines.push(String::new());
    for team in &TEAMS {
        let (used, quota) = (in_use(&|run| run.namespace == team.name), u64::from(team.quota));
        let note = match leased.iter().find(|(donor, _)| donor == team.name) {
            Some((_, gpus)) => format!("  gives {gpus} to the lease {LEASE}"),
            None if used > quota => format!("  borrows {}", used - quota),
            None => String::new(),
        };
        lines.push(format!("  {:<9} {used:>2} of {quota:<2}  {}{note}", team.name, bar(used, quota)));
    }
    lines.push(format!("\n{:<22} {:<7} {:<10} {:<16} NODES, OR WHY NOT", "JOB", "GPUS", "STATE", "REGION"));
    lines.extend(jobs.iter().map(|job| row(job, &short_detail(job))));
    lines.join("\n")
}

/// One cell for each GPU.
fn bar(used: u64, size: u64) -> String {
    let cell = |gpu| match (gpu < used, gpu < size) {
        (true, true) => '█',
        (true, false) => '+',
        (false, _) => '·',
    };
    (0..used.max(size)).map(cell).collect()
}

/// A failure's exit code comes at the end of its message, and the reason for a wait at the start.
fn short_detail(job: &Progress) -> String {
    let characters = job.detail.chars();
    match characters.clone().count().saturating_sub(DETAIL_WIDTH) {
        0 => job.detail.clone(),
        excess if job.state == State::Failed => ['…'].into_iter().chain(characters.skip(excess + 1)).collect(),
        _ => characters.take(DETAIL_WIDTH - 1).chain(['…']).collect(),
    }
}
