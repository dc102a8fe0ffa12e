//! What is rehearsed, and what fleetq promises in each case.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use fleetq_crds::fleet::{Failover, beat_period};

use super::faults::Fault;
use super::props::GRACE;
use super::rehearsal::Rehearsal;
use super::witness::{Evidence, take_turns};

const AT_ONCE: Duration = Duration::ZERO;
/// What the manager adds to the timeout and the grace period of a Fenced job with one pod, rounded up.
const FENCING_MARGIN: Duration = Duration::from_secs(16);
/// Longer than fleetq takes to act, so a move that is due has begun by then.
const SETTLING: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Scenario {
    Requeue,
    Fenced,
    Never,
    Adopt,
    Success,
    SilentShim,
    Manager,
    Drain,
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.to_possible_value().ok_or(std::fmt::Error)?.get_name())
    }
}

impl Scenario {
    pub(super) fn summary(self) -> &'static str {
        match self {
            Self::Requeue => "A worker is lost. Its job moves, and the old copy is stopped when the worker returns.",
            Self::Fenced => "A worker is lost. Its Fenced job stops there before it starts elsewhere.",
            Self::Never => "A worker is lost. Its job has the mode Never, and waits for it.",
            Self::Adopt => "A worker is lost. Its job has nowhere to go, runs on, and is adopted.",
            Self::Success => "A job succeeds while its worker is cut off, and that success counts.",
            Self::SilentShim => "A worker's shim is down. Its job runs on, and new jobs go elsewhere.",
            Self::Manager => "Every replica of the manager is down. No job stops or moves.",
            Self::Drain => "A worker is drained. Its job stops there, and then starts elsewhere.",
        }
    }

    pub(super) fn fault(self) -> Fault {
        match self {
            Self::Requeue | Self::Fenced | Self::Never | Self::Adopt | Self::Success => Fault::Cut,
            Self::SilentShim => Fault::NoShim,
            Self::Manager => Fault::NoManager,
            Self::Drain => Fault::Drain,
        }
    }

    pub(super) fn failover(self) -> Failover {
        match self {
            Self::Fenced => Failover::Fenced,
            Self::Never => Failover::Never,
            _ => Failover::Requeue,
        }
    }

    /// Whether the job's queue has other workers than the first.
    pub(super) fn has_elsewhere(self) -> bool {
        self != Self::Adopt
    }

    pub(super) async fn play(self, drill: &mut Rehearsal<'_>) -> Result<()> {
        drill.begin().await?;
        let began = drill.pull().await?;
        match self {
            Self::Requeue => requeue(drill, began).await,
            Self::Fenced => fenced(drill).await,
            Self::Never | Self::Adopt => stay(drill).await,
            Self::Success => success(drill).await,
            Self::SilentShim => silent_shim(drill).await,
            Self::Manager => manager(drill).await,
            Self::Drain => drain(drill).await,
        }
    }
}

async fn requeue(drill: &mut Rehearsal<'_>, began: Instant) -> Result<()> {
    noticed(drill).await?;
    moves(drill, drill.timeout).await?;
    // The timeout runs from the last answer, which came up to a period before the cut. Another allows for a late probe.
    let earliest = drill.timeout.saturating_sub(2 * beat_period(drill.timeout));
    let waited = drill.copies(&drill.job)[1].start.saturating_duration_since(began);
    drill.judge("The job does not move before the timeout", waited >= earliest)?;
    drill.release().await?;
    first_copy_stops(drill, AT_ONCE, "The old copy is stopped when its worker returns").await?;
    completes(drill, 2, "The new copy runs to its end, and there is no third").await
}

async fn fenced(drill: &mut Rehearsal<'_>) -> Result<()> {
    noticed(drill).await?;
    first_copy_stops(drill, drill.timeout + GRACE, "The worker stops the job by itself").await?;
    moves(drill, (drill.timeout + GRACE + FENCING_MARGIN).mul_f64(1.01)).await?;
    recovers(drill).await?;
    completes(drill, 2, "The new copy runs to its end, and there is no third").await?;
    never_two(drill)
}

async fn stay(drill: &mut Rehearsal<'_>) -> Result<()> {
    let outlasted = Instant::now() + drill.timeout + SETTLING;
    noticed(drill).await?;
    let rest = outlasted.saturating_duration_since(Instant::now());
    drill.expect_calm(rest, "The job runs on past the timeout, and no other copy starts").await?;
    recovers(drill).await?;
    drill.expect_calm(SETTLING, "The worker's return does not stop the job").await?;
    completes(drill, 1, "Its first pod runs to its end, and is its only one").await
}

async fn success(drill: &mut Rehearsal<'_>) -> Result<()> {
    let job = drill.job.clone();
    // A fault may take a moment to bite, and the success must not slip through before.
    noticed(drill).await?;
    drill.finish(&job, 0).await?;
    drill.judge("The job's pod succeeds during the cut", drill.copies(&job)[0].has_succeeded)?;
    moves(drill, drill.timeout).await?;
    drill.release().await?;
    let stopped = |seen: &Evidence| seen.copies(&job).iter().all(|copy| copy.end.is_some());
    drill.expect(AT_ONCE, "The needless copy is stopped when the worker returns", stopped).await?;
    ends(drill).await?;
    let copies = drill.copies(&job);
    drill.judge("It is the first success that counts", copies.len() == 2 && !copies[1].has_succeeded)
}

async fn silent_shim(drill: &mut Rehearsal<'_>) -> Result<()> {
    let (target, newcomer) = (drill.target(), drill.newcomer.clone());
    let is_silent = |seen: &Evidence| seen.states.get(&target).is_some_and(|state| state == "ShimSilent");
    drill.expect(notice_time(drill), "fleetq reports the shim as silent", is_silent).await?;
    drill.submit(&newcomer).await?;
    let elsewhere = |seen: &Evidence| seen.copies(&newcomer).iter().any(|copy| copy.worker != target);
    drill.expect(notice_time(drill), "A new job runs on another worker", elsewhere).await?;
    drill.expect_calm(drill.timeout + SETTLING, "The old job runs on past the timeout, and is not moved").await?;
    recovers(drill).await?;
    drill.finish(&newcomer, 0).await?;
    completes(drill, 1, "The old job's first pod runs to its end, and is its only one").await
}

async fn manager(drill: &mut Rehearsal<'_>) -> Result<()> {
    let newcomer = drill.newcomer.clone();
    drill.expect_webhook(false, "While no manager runs, a queued Job is refused").await?;
    drill.expect_calm(drill.timeout + SETTLING, "The job runs on past the timeout").await?;
    drill.release().await?;
    drill.expect_webhook(true, "Once the manager is back, queued Jobs are taken").await?;
    drill.submit(&newcomer).await?;
    drill.expect(AT_ONCE, "A new job runs", |seen| !seen.copies(&newcomer).is_empty()).await?;
    drill.expect_calm(SETTLING, "The manager's return does not stop or move the old job").await?;
    drill.finish(&newcomer, 0).await?;
    completes(drill, 1, "The old job's first pod runs to its end, and is its only one").await
}

async fn drain(drill: &mut Rehearsal<'_>) -> Result<()> {
    let target = drill.target();
    first_copy_stops(drill, GRACE, "The job is stopped on the drained worker").await?;
    moves(drill, GRACE).await?;
    drill.expect(GRACE, "fleetq reports the worker as drained", |seen| seen.drained.contains(&target)).await?;
    drill.release().await?;
    completes(drill, 2, "The new copy runs to its end, and there is no third").await?;
    never_two(drill)
}

fn notice_time(drill: &Rehearsal<'_>) -> Duration {
    drill.timeout.min(Duration::from_secs(10))
}

/// Without this, a fault that had no effect would pass for one that did no harm.
async fn noticed(drill: &mut Rehearsal<'_>) -> Result<()> {
    let target = drill.target();
    let is_out = |seen: &Evidence| seen.states.get(&target).is_some_and(|state| state != "Active");
    drill.expect(notice_time(drill), "fleetq reports the worker as not active", is_out).await
}

async fn recovers(drill: &mut Rehearsal<'_>) -> Result<()> {
    let target = drill.target();
    drill.release().await?;
    let is_back = |seen: &Evidence| seen.states.get(&target).is_some_and(|state| state == "Active");
    drill.expect(AT_ONCE, "fleetq reports the worker as active again", is_back).await
}

async fn moves(drill: &mut Rehearsal<'_>, time: Duration) -> Result<()> {
    let (job, target) = (drill.job.clone(), drill.target());
    let has_moved = |seen: &Evidence| seen.copies(&job).get(1).is_some_and(|copy| copy.worker != target);
    drill.expect(time, "The job runs on another worker", has_moved).await
}

async fn first_copy_stops(drill: &mut Rehearsal<'_>, time: Duration, promise: &str) -> Result<()> {
    let job = drill.job.clone();
    drill.expect(time, promise, |seen| seen.copies(&job)[0].end.is_some()).await
}

fn never_two(drill: &mut Rehearsal<'_>) -> Result<()> {
    drill.judge("Two copies never run at once", take_turns(&drill.copies(&drill.job)))
}

/// Lets the last of the job's `pods` finish.
async fn completes(drill: &mut Rehearsal<'_>, pods: usize, promise: &str) -> Result<()> {
    let job = drill.job.clone();
    drill.finish(&job, pods - 1).await?;
    let is_right =
        |drill: &Rehearsal<'_>| drill.copies(&job).len() == pods && drill.copies(&job)[pods - 1].has_succeeded;
    if is_right(drill) {
        ends(drill).await?;
    }
    drill.judge(promise, is_right(drill))
}

async fn ends(drill: &mut Rehearsal<'_>) -> Result<()> {
    let job = drill.job.clone();
    drill.expect(AT_ONCE, "The Job on the manager is Complete", |seen| seen.complete.contains(&job)).await?;
    drill.expect(AT_ONCE, "No pod is left on any worker", |seen| seen.pods.is_empty()).await
}
