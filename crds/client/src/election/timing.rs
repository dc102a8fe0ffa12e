//! The three periods of an election.

use std::time::Duration;

const SHORTEST_RETRY_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_hours(1);

/// The periods have the meanings that they have in Kubernetes' own components.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// How long a standby waits after the last change of the Lease that it saw.
    pub lease_duration: Duration,
    /// How long a leader may write after it sent its last renewal that succeeded.
    pub renew_deadline: Duration,
    /// How often the leader renews.
    pub retry_period: Duration,
}

impl Timing {
    /// `names` are those by which the user sets the three, in their order. The error is one of them, and its problem.
    pub fn check(self, names: [&'static str; 3]) -> Result<Self, (&'static str, String)> {
        let ([lease_name, renew_name, retry_name], lease) = (names, self.lease_duration);
        let (renew, retry) = (self.renew_deadline, self.retry_period);
        if lease > LONGEST_LEASE {
            Err((lease_name, format!("{lease:?} is too long: write at most 1h")))
        } else if retry < SHORTEST_RETRY_PERIOD {
            Err((retry_name, format!("{retry:?} is too short: write at least {SHORTEST_RETRY_PERIOD:?}")))
        } else if renew >= lease {
            let harm = "or a leader could still write after another has taken over";
            Err((renew_name, format!("{renew:?} must be shorter than {lease_name} ({lease:?}), {harm}")))
        } else if retry.saturating_add(retry / 5) >= renew {
            let harm = "or a leader could not renew in time";
            Err((retry_name, format!("{retry:?} times 1.2 must be shorter than {renew_name} ({renew:?}), {harm}")))
        } else {
            Ok(self)
        }
    }

    /// A Lease has whole seconds, and it is safe for others to wait longer.
    pub(super) fn lease_seconds(self) -> u64 {
        self.lease_duration.as_secs() + u64::from(self.lease_duration.subsec_nanos() > 0)
    }
}
