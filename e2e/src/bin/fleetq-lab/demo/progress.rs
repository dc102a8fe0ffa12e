//! What is known of one submitted job: the manager's word, and the kubelets' record.

use std::collections::BTreeSet;
use std::time::Instant;

use fleetq_crds::fleet::{ATTEMPT_VARIABLE, CLUSTER_ANNOTATION};
use fleetq_lab::{Run, condition, is_true};
use serde_json::Value;

use super::scenario::{LOST_REGION, Submission};

/// The exit code of a pod that was told to stop.
const STOPPED: i32 = 143;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Submitted,
    Waiting,
    Starting,
    Running,
    Stopping,
    Succeeded,
    Failed,
}

pub(super) struct Progress {
    pub submission: &'static Submission,
    pub submitted: Instant,
    pub state: State,
    /// The workers that the Job on the manager names.
    pub cluster: String,
    /// Its nodes, or why it waits, stops or has failed.
    pub detail: String,
    pub has_waited: bool,
    /// Those of its latest attempt.
    pub runs: Vec<Run>,
    /// Those of attempts that were replaced before the hero came.
    pub left_behind: Vec<Run>,
    /// Those of the other earlier attempts.
    pub displaced: Vec<Run>,
    /// How often its Workload says that it was preempted.
    pub preemptions: u64,
}

impl Progress {
    pub(super) fn new(submission: &'static Submission) -> Self {
        let (cluster, detail, runs, left_behind) = Default::default();
        Self {
            submission,
            submitted: Instant::now(),
            state: State::Submitted,
            cluster,
            detail,
            has_waited: false,
            runs,
            left_behind,
            displaced: Vec::new(),
            preemptions: 0,
        }
    }

    /// `workload` is null until there is one.
    pub(super) fn update(&mut self, job: &Value, workload: &Value, runs: Vec<Run>, has_hero_come: bool) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let attempt = |run: &Run| run.env.get(ATTEMPT_VARIABLE).cloned();
        let latest = runs.last().and_then(attempt);
        let (runs, earlier): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| attempt(run) == latest);
        // A pod may end just before the hero comes, and its attempt be preempted before that is reported.
        let met_the_hero = |run: &Run| has_hero_come && self.left_behind.iter().all(|it| it.pod_uid != run.pod_uid);
        (self.displaced, self.left_behind) = earlier.into_iter().partition(met_the_hero);
        let evictions = workload["status"]["schedulingStats"]["evictions"].as_array().into_iter().flatten();
        self.preemptions =
            evictions.filter(|it| it["reason"] == "Preempted").filter_map(|it| it["count"].as_u64()).sum();
        let quota = condition(workload, "QuotaReserved");
        self.cluster = text(&job["metadata"]["annotations"][CLUSTER_ANNOTATION]);
        let goes_on = |run: &Run| self.names(&run.cluster) && run.exit_code != Some(STOPPED);
        (self.state, self.detail) = if is_true(job, "Complete") {
            (State::Succeeded, String::new())
        } else if is_true(job, "Failed") {
            (State::Failed, text(&condition(job, "Failed")["message"]))
        } else if quota["status"] == "True" && is_true(workload, "Preempted") {
            (State::Stopping, text(&condition(workload, "Preempted")["message"]))
        } else if runs.len() >= self.submission.pods as usize && runs.iter().all(goes_on) {
            let region = format!("{}-", self.cluster);
            let short = |run: &Run| run.node.trim_start_matches(&region).to_owned();
            (State::Running, Vec::from_iter(runs.iter().map(short).collect::<BTreeSet<_>>()).join(" "))
        } else if quota["status"] == "True" {
            (State::Starting, String::new())
        } else if quota["status"] == "False" {
            (State::Waiting, text(&quota["message"]))
        } else {
            (State::Submitted, String::new())
        };
        self.has_waited |= self.state == State::Waiting;
        self.runs = runs;
    }

    pub(super) fn names(&self, cluster: &str) -> bool {
        self.cluster.split(',').any(|named| named == cluster)
    }

    /// Whether it runs or has ended, with nothing left of an earlier attempt.
    pub(super) fn is_settled(&self) -> bool {
        (self.state == State::Running || self.has_ended()) && !self.left_behind.iter().any(Run::is_running)
    }

    /// Whether it is in the region that gets lost, and free to run in another.
    pub(super) fn is_stranded(&self) -> bool {
        let is_there = self.runs.iter().any(|run| run.cluster == LOST_REGION);
        is_there && !self.has_ended() && self.submission.region.is_none()
    }

    /// Its runs as quota counts them: a move takes the charge along, though the old pods run on during the cut.
    pub(super) fn charged_runs(&self) -> impl Iterator<Item = Run> {
        let moved = self.displaced.first().or(self.runs.first()).map(|run| run.start);
        let until_moved = move |run: &Run| Run { end: run.end.into_iter().chain(moved).min(), ..run.clone() };
        self.left_behind.iter().map(until_moved).chain(self.displaced.iter().chain(&self.runs).cloned())
    }

    pub(super) fn is_over(&self) -> bool {
        self.has_ended() && !self.left_behind.iter().any(Run::is_running)
    }

    fn has_ended(&self) -> bool {
        matches!(self.state, State::Succeeded | State::Failed)
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
