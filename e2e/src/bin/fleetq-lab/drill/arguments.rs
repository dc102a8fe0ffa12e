//! The flags of `drill`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::Scenario;
use crate::control::Choice;

const OWN_FLEET: [&str; 2] = ["worker_lost_timeout", "replicas"];

#[derive(Args)]
#[command(mut_arg("fleet", |fleet| fleet.conflicts_with_all(OWN_FLEET)))]
pub(crate) struct Arguments {
    /// What to rehearse, one after another
    #[arg(value_name = "SCENARIO", required_unless_present_any = ["all", "list"])]
    scenarios: Vec<Scenario>,
    /// Rehearse every scenario
    #[arg(long, conflicts_with = "scenarios")]
    all: bool,
    /// List the scenarios
    #[arg(long)]
    pub(super) list: bool,
    /// How long each step may take beyond fleetq's own timers, as for pulling the image. From 1s to 1h
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = crate::seconds_from::<1>)]
    pub(super) slack: Duration,
    /// The pods' image. It needs sh, cat and sleep
    #[arg(long, default_value = "busybox:1.37", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) image: String,
    /// Use the fleet that `up` keeps running, and start none
    #[arg(long, conflicts_with_all = OWN_FLEET)]
    pub(super) attach: bool,
    #[command(flatten)]
    pub(super) choice: Choice,
    #[command(flatten)]
    pub(super) failover: crate::up::Failover,
    #[command(flatten)]
    pub(super) external: External,
}

#[derive(Args)]
#[command(next_help_heading = "On your own clusters")]
#[group(requires_all = ["manager_context", "workers"], conflicts_with_all = ["attach", "fleet", "worker_lost_timeout", "replicas"])]
pub(super) struct External {
    /// The manager cluster's context
    #[arg(long, value_name = "CONTEXT")]
    pub manager_context: Option<String>,
    /// A MultiKueueCluster and its context. Give two or more: the first is the one that is disturbed
    #[arg(long = "worker-context", value_name = "NAME=CONTEXT", value_parser = worker)]
    pub workers: Vec<(String, String)>,
    /// The file with these contexts [default: as kubectl]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The namespace of the Deployments fleetq-manager and fleetq-worker-shim [default: kueue-system]
    #[arg(long, value_name = "NAME")]
    pub system_namespace: Option<String>,
    /// A shell command that cuts the manager off from the worker named in $1 [default: hide its kubeconfig]
    #[arg(long, value_name = "COMMAND", requires = "heal_command")]
    pub cut_command: Option<String>,
    /// A shell command that undoes that
    #[arg(long, value_name = "COMMAND", requires = "cut_command")]
    pub heal_command: Option<String>,
    /// A shell command that stops each replica of $2, manager or shim, on the cluster $1 [default: scale to 0]
    #[arg(long, value_name = "COMMAND", requires = "start_command")]
    pub stop_command: Option<String>,
    /// A shell command that undoes that
    #[arg(long, value_name = "COMMAND", requires = "stop_command")]
    pub start_command: Option<String>,
    /// Go ahead. Without this, the drill only says what it would disturb
    #[arg(long)]
    pub yes: bool,
}

impl Arguments {
    pub(super) fn scenarios(&self) -> Vec<Scenario> {
        let mut wanted = Vec::new();
        for scenario in if self.all { Scenario::value_variants() } else { &self.scenarios } {
            if !wanted.contains(scenario) {
                wanted.push(*scenario);
            }
        }
        wanted
    }
}

fn worker(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, context)| !name.is_empty() && !context.is_empty());
    let (name, context) = pair.ok_or("write the MultiKueueCluster's name and a context, as in west=prod-west")?;
    Ok((name.to_owned(), context.to_owned()))
}
