//! The hero's turn: a lease takes the teams' quota, and gives it back.

use std::time::Duration;

use anyhow::Result;
use fleetq_lab::{Fleet, is_true};
use serde_json::Value;

use super::progress::{Progress, State};
use super::scenario::{self, HERO, HERO_TEAM, LEASE, SUBMISSIONS, TEAMS};

/// Each donor, and how many GPUs it gave.
pub(super) type Gifts = Vec<(String, u64)>;

pub(super) enum Hero {
    Ahead,
    Submitted,
    Running(Gifts),
    Ended(Gifts),
    Over(Gifts),
}

impl Hero {
    /// Takes the next step if that is due, and returns the news.
    pub(super) async fn advance(&mut self, fleet: &Fleet, jobs: &mut Vec<Progress>) -> Result<Option<String>> {
        let hero = jobs.get(SUBMISSIONS.len());
        match self {
            Self::Ahead if jobs.len() == SUBMISSIONS.len() && jobs.iter().all(Progress::is_settled) => {
                fleet.manager().create(scenario::lease()).await?;
                jobs.push(Progress::new(&HERO));
                fleet.manager().in_namespace(HERO.team).create(HERO.job()).await?;
                *self = Self::Submitted;
                let team = HERO_TEAM.name;
                return Ok(Some(format!(
                    "The QuotaLease {LEASE} lets {team}, which owns nothing, into the others' quota."
                )));
            }
            Self::Submitted if hero.is_some_and(|hero| hero.state == State::Running) => {
                let gifts = gifts(&fleet.manager().get("QuotaLease", LEASE).await?);
                if !gifts.is_empty() {
                    let news = format!("The lease has taken {}.", listing(&gifts));
                    *self = Self::Running(gifts);
                    return Ok(Some(news));
                }
            }
            Self::Running(gifts) => {
                let runs = hero.map_or(&[][..], |hero| &hero.runs);
                if runs.iter().all(|run| run.duration() >= Duration::from_secs(HERO.seconds.into())) {
                    for run in runs {
                        fleet.end(run, 0);
                    }
                    *self = Self::Ended(std::mem::take(gifts));
                }
            }
            Self::Ended(gifts) if is_all_back(fleet).await? => {
                *self = Self::Over(std::mem::take(gifts));
                return Ok(Some("The hero is done, and every team has its quota back.".to_owned()));
            }
            _ => {}
        }
        Ok(None)
    }

    /// What the lease holds now.
    pub(super) fn held(&self) -> &[(String, u64)] {
        if let Self::Running(gifts) = self { gifts } else { &[] }
    }

    /// What the lease took, once that is back.
    pub(super) fn returned(&self) -> Option<&Gifts> {
        if let Self::Over(gifts) = self { Some(gifts) } else { None }
    }
}

fn gifts(lease: &Value) -> Gifts {
    let gift =
        |taken: &Value| Some((taken["clusterQueue"].as_str()?.to_owned(), taken["quantity"].as_str()?.parse().ok()?));
    lease["status"]["taken"].as_array().into_iter().flatten().filter_map(gift).collect()
}

fn listing(gifts: &Gifts) -> String {
    gifts.iter().map(|(team, gpus)| format!("{gpus} GPUs from {team}")).collect::<Vec<_>>().join(", ")
}

async fn is_all_back(fleet: &Fleet) -> Result<bool> {
    for team in &TEAMS {
        if is_true(&fleet.manager().in_namespace(team.name).get("LocalQueue", team.name).await?, "QuotaLeased") {
            return Ok(false);
        }
    }
    Ok(gifts(&fleet.manager().get("QuotaLease", LEASE).await?).is_empty())
}
