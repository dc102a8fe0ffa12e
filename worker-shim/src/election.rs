//! The flags of leader election.

use std::time::Duration;

use anyhow::anyhow;
use clap::ArgAction;
use fleetq_client::election::{Rules, Timing};
use fleetq_crds::GoDuration;

const LEASE: &str = "fleetq-worker-shim";
const PERIODS: [&str; 3] =
    ["--leader-elect-lease-duration", "--leader-elect-renew-deadline", "--leader-elect-retry-period"];

/// With the defaults a standby takes over before a manager finds the shim silent, and well within the fencing margin.
#[derive(clap::Args)]
pub(crate) struct ElectionFlags {
    /// Act only while holding a Lease in the shim's namespace. Turn it off only if a second shim can never run
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    leader_elect: bool,
    /// How long a standby waits for a leader that has stopped renewing
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", default_value = "6s", value_parser = duration)]
    lease_duration: Duration,
    /// How long a leader acts without a renewal
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", default_value = "5s", value_parser = duration)]
    renew_deadline: Duration,
    /// How often a leader renews
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", default_value = "1s", value_parser = duration)]
    retry_period: Duration,
}

fn duration(text: &str) -> Result<Duration, String> {
    GoDuration::from(text).to_std().map_err(|error| format!("it {error}"))
}

impl ElectionFlags {
    /// `None` without an election.
    pub(crate) fn timing(&self) -> anyhow::Result<Option<Timing>> {
        let Self { leader_elect, lease_duration, renew_deadline, retry_period } = *self;
        let timing = leader_elect.then(|| Timing { lease_duration, renew_deadline, retry_period }.check(PERIODS));
        timing.transpose().map_err(|(flag, problem)| anyhow!("{flag}: {problem}"))
    }
}

pub(crate) fn rules(namespace: &str, timing: Timing) -> Rules {
    Rules { namespace: namespace.to_owned(), name: LEASE.to_owned(), timing, advertised: None }
}
