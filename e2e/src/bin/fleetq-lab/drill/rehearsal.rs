//! One run of one scenario: the steps that scenarios are made of, and the verdict.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use fleetq_lab::{RUN_SECONDS, condition, eventually_within, is_true};
use serde_json::{Value, json};

use super::faults::Lever;
use super::interrupt::Interrupt;
use super::props::Props;
use super::witness::{Copy, Evidence, Witness};
use super::{Scenario, and_then_always, was_refused};
use crate::say;

/// How long the first pod may take to start, if the slack is less. No promise rests on it.
const START_LIMIT: Duration = Duration::from_mins(1);
/// A real kubelet may take a whole sync period to show a container its new annotation.
const FINISH_LIMIT: Duration = Duration::from_mins(2);
const UNDO_TRIES: u32 = 3;

/// Ends a scenario at its first broken promise, on which the later ones rest.
#[derive(Debug)]
struct Broken(String);

impl std::fmt::Display for Broken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Broken {}

pub(super) struct Rehearsal<'a> {
    scenario: Scenario,
    props: &'a Props<'a>,
    lever: &'a Lever,
    interrupt: &'a Interrupt,
    witness: Witness,
    slack: Duration,
    is_pulled: bool,
    /// Deadlines count from here: the fault, or after it the undoing, and then the end of a pod.
    mark: Instant,
    held: Vec<String>,
    /// The job that the fault hits, and the name of its queue.
    pub job: String,
    /// A job that some scenarios submit later.
    pub newcomer: String,
    /// The manager's `workerLostTimeout`, once the job has started.
    pub timeout: Duration,
}

impl<'a> Rehearsal<'a> {
    pub(super) fn new(
        scenario: Scenario,
        props: &'a Props<'a>,
        lever: &'a Lever,
        slack: Duration,
        interrupt: &'a Interrupt,
    ) -> Result<Self> {
        let (job, newcomer) = (scenario.to_string(), format!("{scenario}-newcomer"));
        let witness = Witness::of(props, &[job.clone(), newcomer.clone()])?;
        let (mark, held, timeout) = (Instant::now(), Vec::new(), Duration::ZERO);
        Ok(Self {
            scenario,
            props,
            lever,
            interrupt,
            witness,
            slack,
            is_pulled: false,
            mark,
            held,
            job,
            newcomer,
            timeout,
        })
    }

    /// Plays the scenario, undoes its fault whatever happens, and prints the verdict. Returns whether it passed.
    pub(super) async fn hold(mut self) -> Result<bool> {
        let played = self.scenario.play(&mut self).await;
        let broken = played.map(|()| None).or_else(|error| error.downcast::<Broken>().map(Some));
        let broken = and_then_always(broken, self.release().await)?;
        let Self { witness, held, props, scenario, .. } = self;
        drop(witness);
        say("")?;
        held.iter().try_for_each(|promise| say(format_args!("  held    {promise}")))?;
        broken.iter().try_for_each(|promise| say(format_args!("  BROKEN  {promise}")))?;
        say(format_args!("\n{}: {scenario}\n", if broken.is_none() { "PASSED" } else { "FAILED" }))?;
        props.delete_jobs().await?;
        Ok(broken.is_none())
    }

    pub(super) fn target(&self) -> String {
        self.props.venue.target().name.clone()
    }

    pub(super) fn copies(&self, job: &str) -> Vec<Copy> {
        self.witness.evidence.borrow().copies(job)
    }

    /// Gets the job running on the first worker.
    pub(super) async fn begin(&mut self) -> Result<()> {
        let (props, job, limit) = (self.props, self.job.clone(), self.slack.max(START_LIMIT));
        props.add_queue(&job, self.scenario.failover()).await?;
        let queue = async || props.home.get("LocalQueue", &job).await;
        let active = eventually_within(limit, "the drill's queue is active", queue, |queue| is_true(queue, "Active"));
        self.interrupt.unless(active).await?;
        self.submit(&job).await?;
        if !self.wait(Instant::now() + limit, |seen| !seen.copies(&job).is_empty()).await? {
            let (target, workload) = (props.venue.target(), props.home.workload(&job).await.unwrap_or_default());
            bail!(
                "no pod ran on {} within {limit:?}. Check --image, and that {} is its context. The Workload says: {}",
                target.name,
                target.context,
                condition(&workload, "QuotaReserved")["message"],
            );
        }
        let copy = self.copies(&job).remove(0);
        if copy.worker != self.target() {
            bail!("--worker-context: the context given for {} leads to {}", copy.worker, self.target());
        }
        let assignment = props.venue.target().objects.get("Assignment", &copy.assignment).await?;
        let seconds = assignment["spec"]["timeoutSeconds"].as_u64().and_then(|seconds| u32::try_from(seconds).ok());
        self.timeout = Duration::from_secs(seconds.context("the job's Assignment has no timeout")?.into());
        // A job that the manager does not yet know to be running is placed again in any mode.
        let admitted = async || props.home.workload(&job).await;
        let admitted = eventually_within(limit, "the job is admitted", admitted, |it| is_true(it, "Admitted"));
        self.interrupt.unless(admitted).await?;
        self.note(&format!("the mode is {:?}, and workerLostTimeout is {:?}", self.scenario.failover(), self.timeout));
        if self.scenario.has_elsewhere() {
            props.widen(&job).await?;
        }
        Ok(())
    }

    pub(super) async fn submit(&mut self, job: &str) -> Result<()> {
        self.note(&format!("submit Job {job}"));
        self.props.home.create(self.props.job(job, &self.job)).await.map(drop)
    }

    /// Promises that the manager's webhook comes to take a queued Job, or to be out of reach.
    pub(super) async fn expect_webhook(&mut self, answers: bool, promise: &str) -> Result<()> {
        let (jobs, job) = (self.props.home.api("Job")?, self.props.job(&self.newcomer, &self.job));
        let probe = async || match jobs.dry_run_create::<Value>(&job).await {
            Ok(_) => Ok(answers),
            Err(error) => Ok(!answers && error.message().contains("failed calling webhook")),
        };
        let outcome = async { Ok(eventually_within(self.slack, promise, probe, |&holds| holds).await) };
        let holds = self.interrupt.unless(outcome).await?.is_ok();
        self.judge(promise, holds)
    }

    /// Returns when the fault may have begun at the earliest.
    pub(super) async fn pull(&mut self) -> Result<Instant> {
        self.interrupt.unless(async { Ok(()) }).await?;
        self.note(&self.lever.description);
        let began = Instant::now();
        let pulled = self.lever.pull.perform().await;
        (self.is_pulled, self.mark) = (!was_refused(&pulled), Instant::now());
        pulled.map(|()| began)
    }

    pub(super) async fn release(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_pulled) {
            return Ok(());
        }
        self.note("undo the fault");
        let mut tries = 1;
        while let Err(error) = self.lever.release.perform().await {
            if tries == UNDO_TRIES {
                return Err(anyhow!("THE FAULT MAY REMAIN. Undo this by hand: {}. {error:#}", self.lever.description));
            }
            tries += 1;
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        self.mark = Instant::now();
        Ok(())
    }

    /// Lets one of the job's copies exit with 0, and waits until it has ended.
    pub(super) async fn finish(&mut self, job: &str, number: usize) -> Result<()> {
        let copy = self.copies(job).into_iter().nth(number).context("the job has no such pod")?;
        if copy.end.is_none() {
            self.note(&format!("let pod {} finish", copy.pod));
            let worker = self.props.venue.workers.iter().find(|it| it.name == copy.worker).context("no such worker")?;
            let patch = json!({"metadata": {"annotations": {RUN_SECONDS: "0"}}});
            self.props.on(worker).patch("Pod", &copy.pod, patch).await?;
        }
        let has_ended = |seen: &Evidence| seen.copies(job).iter().any(|it| it.pod == copy.pod && it.end.is_some());
        if !self.wait(Instant::now() + self.slack.max(FINISH_LIMIT), has_ended).await? {
            bail!("pod {} on {} does not finish; --image needs sh, cat and sleep", copy.pod, copy.worker);
        }
        if !self.is_pulled {
            self.mark = Instant::now();
        }
        Ok(())
    }

    /// Promises that `holds` comes true within `time` and the slack.
    pub(super) async fn expect(
        &mut self,
        time: Duration,
        promise: &str,
        holds: impl Fn(&Evidence) -> bool,
    ) -> Result<()> {
        let limit = time + self.slack;
        if self.wait(self.mark + limit, holds).await? {
            self.judge(&format!("{promise} (after {:.1} s)", self.mark.elapsed().as_secs_f64()), true)
        } else {
            self.judge(&format!("{promise} (not within {:.0} s)", limit.as_secs_f64()), false)
        }
    }

    /// Promises that the job's first pod runs on for `time` from now, and that no second one starts.
    pub(super) async fn expect_calm(&mut self, time: Duration, promise: &str) -> Result<()> {
        let job = self.job.clone();
        let is_upset = |seen: &Evidence| !matches!(&seen.copies(&job)[..], [only] if only.end.is_none());
        let was_upset = self.wait(Instant::now() + time, is_upset).await?;
        self.judge(promise, !was_upset)
    }

    pub(super) fn judge(&mut self, promise: &str, holds: bool) -> Result<()> {
        if !holds {
            return Err(Broken(promise.to_owned()).into());
        }
        self.held.push(promise.to_owned());
        Ok(())
    }

    async fn wait(&self, deadline: Instant, holds: impl Fn(&Evidence) -> bool) -> Result<bool> {
        let mut evidence = self.witness.evidence.subscribe();
        let waiting = async {
            let settled = evidence.wait_for(|seen| seen.gap.is_some() || holds(seen));
            let Ok(seen) = tokio::time::timeout_at(deadline.into(), settled).await else { return Ok(false) };
            seen?.gap.clone().map_or(Ok(true), |gap| Err(anyhow!(gap)))
        };
        self.interrupt.unless(waiting).await
    }

    fn note(&self, text: &str) {
        self.witness.timeline.note("drill", text);
    }
}
