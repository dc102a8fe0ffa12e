//! The figures of a run. docs/simulator.md defines each.

mod leases;
mod table;

use std::{collections::BTreeMap, time::Duration};

use fleetq_core::Name;
use serde::{Serialize, Serializer};

use self::leases::Lease;
use super::{
    scenario::{Job, Scenario},
    world::{Fate, Fragments, Outcome},
};

const HOUR: f64 = 3600.0;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    #[serde(flatten)]
    total: Figures,
    gpus: u64,
    span_seconds: Figure,
    fragmentation: Fragmentation,
    teams: Vec<Team>,
    leases: Vec<Lease>,
    unfinished: Vec<Unfinished>,
}

/// Shares of the GPU-time that was free.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Fragmentation {
    nodes: Option<Figure>,
    racks: Option<Figure>,
    gangs: u64,
    split_gangs: u64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Team {
    name: Name,
    cluster_queue: Name,
    nominal_quota: u64,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Figures {
    jobs: usize,
    finished: usize,
    gpu_hours: Figure,
    utilisation: Option<Figure>,
    wait_seconds: Option<Spread>,
    preemptions: u64,
    gpu_hours_lost: Figure,
    lost_to: Losses,
    reclaims: usize,
    reclaim_seconds: Option<Spread>,
}

/// In GPU-hours.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Losses {
    unsaved_work: Figure,
    saving: Figure,
    stopping: Figure,
    restarting: Figure,
    unfinished_jobs: Figure,
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Spread {
    median: Figure,
    p95: Figure,
    max: Figure,
}

/// The jobs of one team that never finished for one reason.
#[derive(Debug, Serialize)]
struct Unfinished {
    team: Name,
    jobs: usize,
    first: String,
    reason: Name,
}

/// Is written with seven significant digits, and as an integer if that is what they make.
#[derive(Clone, Copy, Debug)]
struct Figure(f64);

impl Figure {
    #[expect(clippy::cast_precision_loss, reason = "seven digits are reported")]
    fn hours(millis: u128) -> Self {
        Self(millis as f64 / 1000.0 / HOUR)
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rounded: f64 = format!("{:.6e}", self.0).parse().unwrap_or(self.0);
        match rounded.to_string().parse() {
            Ok(whole) => serializer.serialize_i64(whole),
            Err(_) => serializer.serialize_f64(rounded),
        }
    }
}

impl Report {
    pub(super) fn new(scenario: &Scenario, Outcome { fates, fragments, leases }: &Outcome) -> Self {
        let span = fates.iter().map(|fate| fate.left_at).max().unwrap_or_default();
        let all: Vec<_> = scenario.jobs.iter().zip(fates).collect();
        let mut by_team = vec![Vec::new(); scenario.teams.len()];
        let mut unfinished = BTreeMap::new();
        for &(job, fate) in &all {
            by_team[job.team].push((job, fate));
            if !fate.is_finished {
                let team = scenario.teams[job.team].name.clone();
                let reason = fate.obstacle.clone().unwrap_or_else(|| "It waits behind a job that cannot run".into());
                let new =
                    || Unfinished { team, jobs: 0, first: job.place.within(&scenario.files), reason: reason.clone() };
                unfinished.entry((job.team, reason.clone())).or_insert_with(new).jobs += 1;
            }
        }
        let mut teams: Vec<_> = (scenario.teams.iter().zip(by_team))
            .map(|(team, jobs)| Team {
                name: team.name.clone(),
                cluster_queue: team.cluster_queue.clone(),
                nominal_quota: team.nominal_quota,
                figures: Figures::new(&jobs, team.nominal_quota, span),
            })
            .collect();
        teams.sort_by(|left, right| left.name.cmp(&right.name));
        Self {
            total: Figures::new(&all, scenario.gpus, span),
            gpus: scenario.gpus,
            span_seconds: Figure(span.as_secs_f64()),
            fragmentation: Fragmentation::new(*fragments, scenario.nodes_per_rack.is_some()),
            teams,
            leases: leases.iter().map(|(name, fate)| Lease::new(name, fate)).collect(),
            unfinished: unfinished.into_values().collect(),
        }
    }
}

impl Figures {
    #[expect(clippy::cast_precision_loss, reason = "seven digits are reported")]
    fn new(jobs: &[(&Job, &Fate)], gpus: u64, span: Duration) -> Self {
        let gpu_hours = |of_finished: bool, time: fn(&Fate) -> Duration| {
            let chosen = jobs.iter().filter(|(_, fate)| fate.is_finished == of_finished);
            Figure::hours(chosen.map(|(job, fate)| time(fate).as_millis() * u128::from(job.gpus)).sum())
        };
        let useful = gpu_hours(true, |fate| fate.saved);
        let lost_to = Losses {
            unsaved_work: gpu_hours(true, |fate| fate.unsaved),
            saving: gpu_hours(true, |fate| fate.saving),
            stopping: gpu_hours(true, |fate| fate.stopping),
            restarting: gpu_hours(true, |fate| fate.restarting),
            unfinished_jobs: gpu_hours(false, Fate::held),
        };
        let wasted = gpu_hours(true, |fate| fate.held().saturating_sub(fate.saved));
        let finished = jobs.iter().filter(|(_, fate)| fate.is_finished);
        let waits: Vec<_> =
            finished.map(|(job, fate)| fate.left_at.saturating_sub(job.submitted + fate.held())).collect();
        let reclaims: Vec<_> = jobs.iter().flat_map(|(_, fate)| &fate.reclaims).copied().collect();
        let on_offer = gpus as f64 * span.as_secs_f64() / HOUR;
        Self {
            jobs: jobs.len(),
            finished: waits.len(),
            gpu_hours: useful,
            utilisation: (on_offer > 0.0).then(|| Figure(useful.0 / on_offer)),
            wait_seconds: Spread::of(waits),
            preemptions: jobs.iter().map(|(_, fate)| u64::from(fate.preemptions)).sum(),
            gpu_hours_lost: Figure(wasted.0 + lost_to.unfinished_jobs.0),
            lost_to,
            reclaims: reclaims.len(),
            reclaim_seconds: Spread::of(reclaims),
        }
    }
}

impl Fragmentation {
    #[expect(clippy::cast_precision_loss, reason = "seven digits are reported")]
    fn new(Fragments { free, in_used_nodes, in_used_racks, gangs, split_gangs }: Fragments, has_racks: bool) -> Self {
        let share = |part: u128| (free > 0).then(|| Figure(part as f64 / free as f64));
        Self { nodes: share(in_used_nodes), racks: share(in_used_racks).filter(|_| has_racks), gangs, split_gangs }
    }
}

impl Spread {
    /// By nearest rank, so each figure is one of the values.
    fn of(mut values: Vec<Duration>) -> Option<Self> {
        values.sort_unstable();
        let at = |percent: usize| {
            let index = (values.len() * percent).div_ceil(100).checked_sub(1)?;
            Some(Figure(values.get(index)?.as_secs_f64()))
        };
        Some(Self { median: at(50)?, p95: at(95)?, max: at(100)? })
    }
}
