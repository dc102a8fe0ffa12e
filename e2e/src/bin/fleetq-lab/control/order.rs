//! What can be done to a running fleet.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use fleetq_lab::{Cluster, Direction, Fleet, Process};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Cut(Cut),
    Delay(Delay),
    Kill(Kill),
    Heal(Heal),
}

#[derive(Args, Serialize, Deserialize)]
pub(crate) struct Cut {
    /// Such as worker1
    worker: String,
    /// Cut this direction only
    #[arg(long, value_name = "DIRECTION")]
    one_way: Option<Direction>,
}

#[derive(Args, Serialize, Deserialize)]
pub(crate) struct Delay {
    /// Such as worker1
    worker: String,
    /// For each direction, from 0s to 1h, such as 300ms
    #[arg(allow_hyphen_values = true, value_parser = crate::seconds_from::<0>)]
    duration: Duration,
}

#[derive(Args, Serialize, Deserialize)]
pub(crate) struct Kill {
    program: Program,
    /// Where it runs. It may be left out where there is no choice
    cluster: Option<String>,
    /// Kill every replica, and not only the one that leads
    #[arg(long)]
    all: bool,
}

#[derive(Args, Serialize, Deserialize)]
pub(crate) struct Heal {
    /// Heal only this cluster
    cluster: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub(crate) enum Program {
    Manager,
    Shim,
    ApiServer,
}

impl Order {
    pub(crate) fn cut(worker: &str) -> Self {
        Self::Cut(Cut { worker: worker.to_owned(), one_way: None })
    }

    pub(crate) fn kill_all(program: Program, cluster: &str) -> Self {
        Self::Kill(Kill { program, cluster: Some(cluster.to_owned()), all: true })
    }

    pub(crate) fn heal(cluster: &str) -> Self {
        Self::Heal(Heal { cluster: Some(cluster.to_owned()) })
    }

    /// Returns what it did, in words.
    pub(super) async fn carry_out(&self, fleet: &Fleet) -> Result<String> {
        match self {
            Self::Cut(Cut { worker, one_way }) => {
                let link = pick(fleet.workers(), Some(worker), "worker")?.link();
                match one_way {
                    Some(direction) => link.cut_one_way(*direction),
                    None => link.cut(),
                }
                Ok(match one_way {
                    None => format!("Cut the link between the manager and {worker}."),
                    Some(Direction::ToWorker) => format!("Cut the way from the manager to {worker}."),
                    Some(Direction::ToManager) => format!("Cut the way from {worker} to the manager."),
                })
            }
            Self::Delay(Delay { worker, duration }) => {
                pick(fleet.workers(), Some(worker), "worker")?.link().delay(*duration);
                Ok(format!("The link between the manager and {worker} takes {duration:?} each way."))
            }
            Self::Kill(kill) => kill.carry_out(fleet).await,
            Self::Heal(Heal { cluster: None }) => heal(fleet.clusters()).await,
            Self::Heal(Heal { cluster }) => {
                heal(std::slice::from_ref(pick(fleet.clusters(), cluster.as_deref(), "cluster")?)).await
            }
        }
    }
}

impl Kill {
    async fn carry_out(&self, fleet: &Fleet) -> Result<String> {
        let (candidates, noun) = match self.program {
            Program::Manager => (std::slice::from_ref(fleet.manager()), "manager cluster"),
            Program::Shim => (fleet.workers(), "worker"),
            Program::ApiServer => (fleet.clusters(), "cluster"),
        };
        let cluster = pick(candidates, self.cluster.as_deref(), noun)?;
        let mut victims =
            if self.program == Program::ApiServer { vec![cluster.api_server()] } else { cluster.replicas() };
        let all = names(&victims);
        victims.retain(|process| process.exit_status().is_none());
        ensure!(!victims.is_empty(), "already dead: {all}. `fleetq-lab heal` starts what was killed");
        if !self.all && victims.len() > 1 {
            // With the API server down, or between two leaders, any replica will do.
            let leader = cluster.lease_holder().await.ok().flatten().filter(|it| it.exit_status().is_none());
            victims = vec![leader.unwrap_or(victims[0])];
        }
        victims.iter().copied().for_each(Process::kill);
        Ok(format!("Killed {}.", names(&victims)))
    }
}

async fn heal(clusters: &[Cluster]) -> Result<String> {
    let mut done = Vec::new();
    // Links come first, since they need no waiting.
    for cluster in clusters.iter().filter(|cluster| cluster.link().heal()) {
        done.push(format!("Healed the link to {}.", cluster.name()));
    }
    let dead: Vec<_> = clusters.iter().flat_map(Cluster::processes).filter(|it| it.exit_status().is_some()).collect();
    futures::future::try_join_all(clusters.iter().map(Cluster::restore)).await?;
    if !dead.is_empty() {
        done.push(format!("Started {}.", names(&dead)));
    }
    Ok(if done.is_empty() { "There was nothing to heal.".to_owned() } else { done.join(" ") })
}

fn pick<'a>(clusters: &'a [Cluster], name: Option<&str>, noun: &str) -> Result<&'a Cluster> {
    let valid = || clusters.iter().map(Cluster::name).collect::<Vec<_>>().join(", ");
    match (name, clusters) {
        (None, [only]) => Ok(only),
        (None, _) => bail!("name the {noun}: one of {}", valid()),
        (Some(name), _) => {
            let named = clusters.iter().find(|cluster| cluster.name() == name);
            named.with_context(|| format!("no {noun} is named {name:?}: choose from {}", valid()))
        }
    }
}

fn names(processes: &[&Process]) -> String {
    processes.iter().map(|process| process.name()).collect::<Vec<_>>().join(", ")
}
