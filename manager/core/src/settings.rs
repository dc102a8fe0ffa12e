//! What the manager's configuration file decides.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub worker_lost_timeout: Duration,
    /// A worker that is silent for this long, or for `worker_lost_timeout` if that is less, gets no new work.
    pub worker_patience: Duration,
    pub fair_sharing: Option<FairSharing>,
    pub pods_ready: Option<PodsReadyRules>,
    pub retention: Retention,
    /// Whether waiting workloads are told why they wait. No decision depends on that.
    pub explains: bool,
    /// A search that has weighed more possible victims than this goes on in the next turn.
    pub victims_per_turn: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            worker_lost_timeout: Duration::from_mins(5),
            worker_patience: Duration::from_secs(10),
            fair_sharing: None,
            pods_ready: None,
            retention: Retention::default(),
            explains: true,
            victims_per_turn: 2048,
        }
    }
}

/// Kueue's `preemptionStrategies`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FairSharing {
    /// `LessThanOrEqualToFinalShare`
    FinalShare,
    /// `LessThanInitialShare`
    InitialShare,
    FinalThenInitialShare,
}

/// Kueue's `waitForPodsReady`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodsReadyRules {
    pub timeout: Duration,
    /// `None` waits for ever.
    pub recovery_timeout: Option<Duration>,
    pub block_admission: bool,
    /// Whether a workload that timed out keeps its place in line, and does not go to the back.
    pub keeps_place: bool,
    pub first_backoff: Duration,
    pub longest_backoff: Duration,
    pub most_requeues: Option<u32>,
}

impl Default for PodsReadyRules {
    fn default() -> Self {
        Self {
            timeout: Duration::from_mins(30),
            recovery_timeout: Some(Duration::from_mins(30)),
            block_admission: false,
            keeps_place: false,
            first_backoff: Duration::from_mins(1),
            longest_backoff: Duration::from_hours(1),
            most_requeues: None,
        }
    }
}

/// Kueue's `objectRetentionPolicies`. `None` is for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// How long a finished Workload stays.
    pub finished: Option<Duration>,
    /// How long a job stays after the manager has deactivated its Workload.
    pub deactivated: Option<Duration>,
}
