//! The loss of a region, and its return.

use std::time::{Duration, Instant};

use anyhow::Result;
use fleetq_lab::Fleet;

use super::progress::Progress;
use super::scenario::{LOST_AT, LOST_REGION, LOST_TIMEOUT};

#[derive(Clone, Copy)]
pub(super) enum Outage {
    Ahead,
    Since(Instant),
    Over { began: Instant },
}

impl Outage {
    /// Cuts or heals the link when that is due, and returns the news.
    pub(super) fn advance(&mut self, fleet: &Fleet, elapsed: Duration, jobs: &[Progress]) -> Result<Option<String>> {
        let link = fleet.cluster(LOST_REGION)?.link();
        let stranded = || jobs.iter().filter(|job| job.is_stranded());
        Ok(match *self {
            // The manager must know of a job there, or it would have none to move.
            Self::Ahead if elapsed >= LOST_AT && stranded().any(|job| job.cluster == LOST_REGION) => {
                link.cut();
                *self = Self::Since(Instant::now());
                Some(format!("{LOST_REGION} is cut off. After {} s of silence, its jobs move.", LOST_TIMEOUT.as_secs()))
            }
            Self::Since(began) if stranded().next().is_none() => {
                link.heal();
                *self = Self::Over { began };
                Some(format!("{LOST_REGION} is back. What has moved is stopped there, and the rest runs on."))
            }
            _ => None,
        })
    }

    pub(super) fn began(self) -> Option<Instant> {
        match self {
            Self::Ahead => None,
            Self::Since(began) | Self::Over { began } => Some(began),
        }
    }
}
