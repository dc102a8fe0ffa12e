//! The command line of `simulate`.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum, value_parser};

use super::trace::{MOST_GPUS, date_of_flag, duration_of_flag};

#[derive(Args, Debug)]
pub struct Options {
    /// CSV with the columns submit_time, duration and gpus, and optionally queue, priority, checkpoint_interval,
    /// time_limit and max_clusters. A file without a queue column is one team. Repeatable
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    #[expect(clippy::doc_markdown, reason = "this is the text of --help")]
    pub(super) trace: Vec<PathBuf>,
    /// Moves the trace so that its first job comes at this date, to which the QuotaLeases' dates then relate
    /// [default: the trace's own dates]
    #[arg(long, value_name = "DATE", value_parser = date_of_flag)]
    pub(super) trace_start: Option<Duration>,
    /// A folder or file with queues, policies, leases, priority classes and Kueue's Configuration. Without ClusterQueues, each
    /// team gets one, in one cohort. Repeatable
    #[arg(long, value_name = "DIR")]
    pub(super) manifests: Vec<PathBuf>,
    #[arg(short, long, value_enum, default_value_t = Output::Table, value_name = "FORMAT")]
    /// How to print the report
    pub(super) output: Output,

    /// How many worker clusters there are
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000), help_heading = "Fleet")]
    pub(super) clusters: u32,
    /// The GPUs of each cluster
    #[arg(long, value_name = "G", value_parser = gpus(), help_heading = "Fleet")]
    pub(super) gpus_per_cluster: u32,
    /// The GPUs of each node. A larger job is a gang
    #[arg(long, value_name = "G", default_value_t = 8, value_parser = gpus(), help_heading = "Fleet")]
    pub(super) gpus_per_node: u32,
    /// Puts the nodes of each cluster into racks of this many [default: no racks]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = "Fleet")]
    pub(super) nodes_per_rack: Option<u32>,
    /// The resource that the trace's GPUs stand for [default: the one that the ClusterQueues cover]
    #[arg(long, value_name = "NAME", help_heading = "Fleet")]
    pub(super) gpu_resource: Option<String>,

    /// How the fleet is split into the teams' nominal quotas [default: equal]
    #[arg(long, value_enum, value_name = "HOW", help_heading = "Without ClusterQueues")]
    pub(super) split: Option<Split>,
    /// No team lends or borrows
    #[arg(long, help_heading = "Without ClusterQueues")]
    pub(super) hard_quotas: bool,

    /// What a job of several nodes asks of the racks [default: preferred]
    #[arg(long, value_enum, value_name = "HOW", requires = "nodes_per_rack", help_heading = "Jobs")]
    pub(super) one_rack: Option<OneRack>,
    /// How often a job saves its state, unless the trace says so [default: never]
    #[arg(long, value_name = "TIME", value_parser = duration_of_flag, help_heading = "Jobs")]
    pub(super) checkpoint_interval: Option<Duration>,
    /// How long a job that is asked to save stands still for that
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration_of_flag, help_heading = "Jobs")]
    pub(super) save_time: Duration,
    /// How long an evicted job keeps its GPUs
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = duration_of_flag, help_heading = "Jobs")]
    pub(super) stop_time: Duration,
    /// How long a preempted job needs to get going again
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = duration_of_flag, help_heading = "Jobs")]
    pub(super) restart_time: Duration,
}

fn gpus() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=i64::from(MOST_GPUS))
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum Output {
    Table,
    Json,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub(super) enum Split {
    /// The same for every team
    #[default]
    Equal,
    /// By each team's GPU-hours in the trace, and no less than its largest job if the fleet allows that
    Demand,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub(super) enum OneRack {
    /// It waits for one rack, unless it is larger than a rack
    Required,
    /// It takes one rack if there is one, and else as few as it can
    #[default]
    Preferred,
    /// It fills gaps
    Unconstrained,
}
