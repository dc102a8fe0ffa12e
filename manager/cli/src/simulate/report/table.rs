//! A report as columns, with what did not finish below them.

use std::{iter, time::Duration};

use super::leases::{Cost, Lease};
use super::{Figure, Figures, Fragmentation, Report, Spread};
use crate::columns::{aligned, harmless, roughly};

const HEADINGS: [&str; 11] = [
    "TEAM",
    "QUOTA",
    "JOBS",
    "FINISHED",
    "GPU-HOURS",
    "UTILISATION",
    "WAIT MEDIAN/P95/MAX",
    "PREEMPTIONS",
    "GPU-HOURS LOST",
    "RECLAIMS",
    "RECLAIM MEDIAN/P95/MAX",
];
const LEASE_HEADINGS: [&str; 5] = ["DONOR", "MOST GPUS", "GPU-HOURS TAKEN", "VICTIMS", "GPU-HOURS LOST"];
const MOST_REASONS: usize = 20;

impl Report {
    pub(in crate::simulate) fn table(&self) -> String {
        let teams = self.teams.iter().map(|team| cells(&team.name, team.nominal_quota, &team.figures));
        let total = cells("TOTAL", self.gpus, &self.total);
        let table = aligned(iter::once(HEADINGS.map(str::to_owned)).chain(teams).chain([total]));
        let mut lines = vec![table, format!("The run spans {}.", time(self.span_seconds))];
        let Fragmentation { nodes, racks, gangs, split_gangs } = self.fragmentation;
        if let Some(nodes) = nodes {
            let racks = racks.map(|racks| format!(", and {} in partly used racks", percent(racks))).unwrap_or_default();
            lines.push(format!("Of the free GPU-hours, {} were on partly used nodes{racks}.", percent(nodes)));
        }
        if gangs > 0 {
            lines.push(format!(
                "Gangs that one rack could hold started {gangs} times, {split_gangs} of them across racks."
            ));
        }
        if !self.unfinished.is_empty() {
            lines.push(format!("Jobs that never finished: {}", self.total.jobs - self.total.finished));
        }
        lines.extend(self.unfinished.iter().take(MOST_REASONS).map(|jobs| {
            harmless(&format!("  {} of {}, the first at {}: {}", jobs.jobs, jobs.team, jobs.first, jobs.reason))
        }));
        if self.unfinished.len() > MOST_REASONS {
            lines.push(format!("  -o json shows all {} reasons.", self.unfinished.len()));
        }
        lines.extend(self.leases.iter().map(|lease| format!("\n{}", lease.table().trim_end())));
        lines.join("\n") + "\n"
    }
}

impl Lease {
    fn table(&self) -> String {
        let Self { name, never_active, heroes, total, donors } = self;
        let row = |donor: String, cost: &Cost| {
            let (taken, lost) = (hours(cost.gpu_hours_taken), hours(cost.gpu_hours_lost));
            [donor, cost.most_gpus.to_string(), taken, cost.victims.to_string(), lost]
        };
        let rows = donors.iter().map(|donor| row(format!("{} {}", donor.kind, donor.name), &donor.cost));
        let rows = iter::once(LEASE_HEADINGS.map(str::to_owned)).chain(rows).chain([row("TOTAL".to_owned(), total)]);
        match (never_active, heroes) {
            (Some(why), _) => harmless(&format!("QuotaLease {name} was never active: {why}")),
            _ if donors.is_empty() => format!("QuotaLease {name} took nothing."),
            (None, 1) => format!("QuotaLease {name} served 1 hero:\n{}", aligned(rows)),
            (None, _) => format!("QuotaLease {name} served {heroes} heroes:\n{}", aligned(rows)),
        }
    }
}

fn cells(name: &str, gpus: u64, figures: &Figures) -> [String; HEADINGS.len()] {
    let spread = |Spread { median, p95, max }| [median, p95, max].map(time).join(" / ");
    [
        name.to_owned(),
        gpus.to_string(),
        figures.jobs.to_string(),
        figures.finished.to_string(),
        hours(figures.gpu_hours),
        figures.utilisation.map(percent).unwrap_or_default(),
        figures.wait_seconds.map(spread).unwrap_or_default(),
        figures.preemptions.to_string(),
        hours(figures.gpu_hours_lost),
        figures.reclaims.to_string(),
        figures.reclaim_seconds.map(spread).unwrap_or_default(),
    ]
}

fn hours(Figure(hours): Figure) -> String {
    if hours < 100.0 { format!("{hours:.2}") } else { format!("{hours:.0}") }
}

fn percent(share: Figure) -> String {
    format!("{:.1}%", share.0 * 100.0)
}

fn time(seconds: Figure) -> String {
    roughly(Duration::try_from_secs_f64(seconds.0).unwrap_or_default().as_secs())
}
