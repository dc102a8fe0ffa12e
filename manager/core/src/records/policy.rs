//! What QueuePolicies and WorkerPolicies add to Kueue's rules.

use std::time::Duration;

use super::StopPolicy;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PolicyRecord {
    pub aging: Option<Aging>,
    pub backfill: bool,
    pub cluster_order: ClusterOrder,
    /// How this queue's workloads choose their victims.
    pub victim_order: VictimOrder,
    /// This and the rest are about this queue's own jobs. Zero turns a duration off.
    pub min_runtime: Duration,
    pub budget: Option<Budget>,
    pub checkpoint_wait: Duration,
    pub max_lost_work: Duration,
    pub max_grace: Duration,
    pub checkpoint_to_borrow: bool,
    pub idle_timeout: Option<Duration>,
    pub keep_succeeded: Duration,
    pub keep_failed: Duration,
    pub failover: Failover,
    /// What a job may choose instead, in the order of [`Failover::ALL`].
    pub allowed_failover: [bool; 3],
}

impl PolicyRecord {
    pub(crate) fn allows(&self, mode: Failover) -> bool {
        mode == self.failover || self.allowed_failover[mode as usize]
    }
}

/// What happens to a job whose worker is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Failover {
    /// It moves, and may run twice meanwhile.
    #[default]
    Requeue,
    /// It moves once its shim has surely stopped it.
    Fenced,
    Never,
}

impl Failover {
    pub const ALL: [Self; 3] = [Self::Requeue, Self::Fenced, Self::Never];
}

impl Default for PolicyRecord {
    fn default() -> Self {
        Self {
            aging: None,
            backfill: false,
            cluster_order: ClusterOrder::Pack,
            victim_order: VictimOrder::Newest,
            min_runtime: Duration::ZERO,
            budget: None,
            checkpoint_wait: Duration::ZERO,
            max_lost_work: Duration::from_hours(24),
            max_grace: Duration::from_mins(10),
            checkpoint_to_borrow: false,
            idle_timeout: None,
            keep_succeeded: Duration::ZERO,
            keep_failed: Duration::from_hours(24),
            failover: Failover::Requeue,
            allowed_failover: Failover::ALL.map(|mode| mode == Failover::Fenced),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aging {
    pub interval: Duration,
    pub ceiling: i32,
}

impl Aging {
    /// The priority that a workload has reached after this wait. `classes` are all classes' values, ascending.
    pub fn lift(self, priority: i32, waited: Duration, classes: &[i32]) -> i32 {
        let above = classes.iter().copied().filter(|value| *value > priority && *value < self.ceiling);
        let climbed = usize::try_from(self.intervals_in(waited)).unwrap_or(usize::MAX);
        std::iter::once(priority).chain(above).nth(climbed).unwrap_or(self.ceiling.max(priority))
    }

    pub(crate) fn intervals_in(self, waited: Duration) -> u32 {
        u32::try_from(waited.as_millis() / self.interval.as_millis().max(1)).unwrap_or(u32::MAX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VictimOrder {
    Newest,
    LeastLostWork,
}

/// Once a job has been preempted this often, each of its runs is shielded for this long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub preemptions: u32,
    pub shield: Duration,
}

/// A QueuePolicy's `placement`: the choice among clusters of equal cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterOrder {
    /// Where it breaks the fewest whole nodes and domains, and then the fullest.
    Pack,
    /// The emptiest.
    Spread,
    /// As the MultiKueueConfig lists them.
    InOrder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkerPolicyRecord {
    /// Cheaper clusters fill first.
    pub cost: i64,
    pub stop: StopPolicy,
}
