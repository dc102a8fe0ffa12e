//! The batch Job adapter against the API server's own rules for Jobs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use fleetq_crds::fleet::Part;
use fleetq_crds::jobs::{BatchJob, JobKind, Mirror, Outcome};
use fleetq_crds::kueue::{EQUAL_COMPLETIONS_ANNOTATION, MULTIKUEUE_CONTROLLER};
use fleetq_crds::pod::{self, Additions};
use fleetq_lab::{Job, Objects, Plan};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::harness::shared;

const HISTORIES: u64 = 60;
const COMPLETIONS: u64 = 6;

/// A seeded source of choices, so that a failure comes again.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % bound
    }

    fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    /// A reading of a clock that may be two days off either way.
    fn time(&mut self) -> Timestamp {
        let hours = if self.one_in(2) { 0 } else { self.below(97).cast_signed() - 48 };
        Timestamp::now() + SignedDuration::from_hours(hours)
    }

    fn indexes(&mut self) -> String {
        let chosen: Vec<_> = (0..COMPLETIONS).filter(|_| self.one_in(3)).map(|index| index.to_string()).collect();
        chosen.join(",")
    }

    /// A worker's status that owes nothing to any earlier one, as after a move.
    fn remote_status(&mut self) -> Value {
        let interim = ["Suspended", "FailureTarget", "SuccessCriteriaMet"].into_iter().filter(|_| self.one_in(5));
        let conditions: Value = interim.map(|kind| json!({"type": kind, "status": "True"})).collect();
        let mut status = json!({
            "startTime": self.time().to_string(),
            "completedIndexes": self.indexes(),
            "failedIndexes": self.indexes(),
            "uncountedTerminatedPods": {"succeeded": ["a"], "failed": ["b"]},
            "conditions": conditions,
        });
        for counter in ["active", "ready", "terminating", "succeeded", "failed"] {
            status[counter] = json!(self.below(4));
        }
        if self.one_in(8) { json!({}) } else { status }
    }

    /// An old worker ends a Job without the condition that commits it.
    fn final_status(&mut self, outcome: Outcome) -> Value {
        let mut status = self.remote_status();
        let (commitment, ending) = match outcome {
            Outcome::Succeeded => ("SuccessCriteriaMet", "Complete"),
            Outcome::Failed => ("FailureTarget", "Failed"),
        };
        let kinds = if self.one_in(2) { vec![ending] } else { vec![commitment, ending] };
        status["conditions"] = kinds.into_iter().map(|kind| json!({"type": kind, "status": "True"})).collect();
        status["completionTime"] = json!(self.time().to_string());
        if self.one_in(6) { json!({}) } else { status }
    }
}

/// A Job on the manager cluster, written to as the manager writes to it.
struct Managed<'a> {
    objects: &'a Objects,
    name: String,
    stored: Value,
    dice: Dice,
}

impl<'a> Managed<'a> {
    async fn create(objects: &'a Objects, seed: u64) -> Result<Self> {
        let indexed =
            |parallelism| json!({"completionMode": "Indexed", "completions": COMPLETIONS, "parallelism": parallelism});
        let name = format!("seed-{seed}");
        let job = Job::unqueued(&name).with(json!({"spec": {"suspend": true, "managedBy": MULTIKUEUE_CONTROLLER}}));
        let job = match seed % 6 {
            0 => job.with(json!({"spec": {"parallelism": 3}})),
            1 => job.with(json!({"spec": {"parallelism": 3, "completions": COMPLETIONS}})),
            2 => job.with(json!({"spec": indexed(2)})),
            3 => job.with(json!({"spec": indexed(COMPLETIONS)})),
            4 => job.with(json!({"spec": indexed(2)})).with(json!({"spec": {"backoffLimitPerIndex": 1}})),
            _ => job.with(json!({"spec": indexed(COMPLETIONS)})).with(json!({"spec": {"backoffLimitPerIndex": 1}})),
        };
        Ok(Self { objects, name, stored: objects.create(job).await?, dice: Dice(seed) })
    }

    async fn edit(&mut self, edit: impl FnOnce(&mut Value)) -> Result<()> {
        edit(&mut self.stored);
        self.stored = self.objects.api("Job")?.replace(&self.name, &self.stored).await?;
        Ok(())
    }

    async fn mirror(&mut self, mirror: Mirror<'_>) -> Result<()> {
        // The manager's own clock may jump too, as it does when another replica takes over.
        let Some(status) = BatchJob.mirrored_status(&self.stored, mirror, self.dice.time()) else { return Ok(()) };
        let change = format!("from {} to {status} for {mirror:?}", self.stored["status"]);
        self.stored["status"] = status;
        self.stored =
            self.objects.api("Job")?.replace_status(&self.name, &self.stored).await.context(change.clone())?;
        let again = BatchJob.mirrored_status(&self.stored, mirror, self.dice.time());
        ensure!(again.is_none(), "the change {change} is followed by another: {again:?}");
        Ok(())
    }

    /// A Job that can be split often is, and its other part may have ended either way.
    fn beside_another_part(&mut self, remote: Value) -> Value {
        if !BatchJob.split_faults(&self.stored).is_empty() || self.dice.one_in(3) {
            return remote;
        }
        let other = match self.dice.below(3) {
            0 => self.dice.final_status(Outcome::Succeeded),
            1 => self.dice.final_status(Outcome::Failed),
            _ => self.dice.remote_status(),
        };
        let part = |index, rank_offset, pods| Part { index, parts: 2, rank_offset, pods, world_size: 6 };
        BatchJob.joined_status(&[(part(1, 4, 2), remote), (part(0, 0, 4), other)])
    }

    async fn progress(&mut self) -> Result<()> {
        let remote = self.dice.remote_status();
        let remote = self.beside_another_part(remote);
        self.mirror(Mirror::Progress(&remote)).await?;
        ensure!(BatchJob.finish(&self.stored).is_none(), "progress ended the job");
        if !BatchJob.is_suspended(&self.stored) {
            let active = |status: &Value| status["active"].as_u64().unwrap_or(0);
            ensure!(active(&self.stored["status"]) == active(&remote), "the active pods of {remote} are not shown");
        }
        Ok(())
    }

    async fn start(&mut self, attempt: u64) -> Result<()> {
        // The copy may report before the manager has unsuspended its own Job.
        self.progress().await?;
        let node_selector = BTreeMap::from([("flavor".to_owned(), format!("f{attempt}"))]);
        let additions = Additions { labels: node_selector.clone(), node_selector, ..Additions::default() };
        additions.apply(&mut self.stored["spec"]["template"])?;
        self.edit(|job| BatchJob.set_suspended(job, false)).await
    }

    async fn suspend(&mut self) -> Result<()> {
        self.edit(|job| BatchJob.set_suspended(job, true)).await?;
        self.progress().await
    }

    async fn live_through_attempts(mut self) -> Result<()> {
        let original = BatchJob.pod_sets(&self.stored)?.remove(0).template;
        for attempt in 0..=self.dice.below(3) {
            if attempt > 0 {
                self.suspend().await?;
                self.mirror(Mirror::Idle).await?;
                ensure!(!BatchJob.has_live_pods(&self.stored) && BatchJob.templates_are_mutable(&self.stored));
                self.edit(|job| pod::restore(&mut job["spec"]["template"], &original)).await?;
            }
            self.start(attempt).await?;
            for _ in 0..self.dice.below(4) {
                self.progress().await?;
            }
            if self.stored["spec"]["parallelism"] == COMPLETIONS && self.dice.one_in(3) {
                let smaller = json!({"spec": {"parallelism": 3, "completions": 3}});
                self.edit(|job| json_patch::merge(job, &smaller)).await?;
            }
        }
        if self.dice.one_in(3) {
            self.suspend().await?;
        }
        if self.dice.one_in(3) {
            self.mirror(Mirror::Idle).await?;
        }

        let outcome = if self.dice.one_in(2) { Outcome::Succeeded } else { Outcome::Failed };
        let remote = self.dice.final_status(outcome);
        let remote = self.beside_another_part(remote);
        self.mirror(Mirror::Result { remote: &remote, outcome, message: "exit code 3" }).await?;
        let finish = BatchJob.finish(&self.stored).context("the job has not ended")?;
        ensure!(finish.outcome == outcome && (finish.message == "exit code 3") == (outcome == Outcome::Failed));
        Ok(())
    }
}

#[test]
fn every_mirrored_status_is_accepted_and_the_job_ends_whatever_its_attempts_reported() {
    shared(Plan::bare(), async |t| {
        let history = async |seed| {
            Managed::create(t, seed).await?.live_through_attempts().await.with_context(|| format!("seed {seed}"))
        };
        futures::stream::iter(0..HISTORIES).map(history).buffer_unordered(4).try_collect().await
    });
}

#[test]
fn a_copy_can_be_created_and_takes_live_edits() {
    shared(Plan::bare(), async |t| {
        let own_labels = json!({"controller-uid": "mine"});
        let manual = json!({"spec": {
            "manualSelector": true,
            "selector": {"matchLabels": own_labels},
            "template": {"metadata": {"labels": own_labels}},
        }});
        let queued = |name| Job::new(name, "q").label("team", "a");
        for job in [queued("generated"), queued("manual").with(manual)] {
            let original = t.create(job.with(json!({"spec": {"suspend": true, "activeDeadlineSeconds": 9}}))).await?;
            let name = original["metadata"]["name"].as_str().unwrap();
            let edits =
                json!({"metadata": {"labels": {"a": "b"}}, "spec": {"backoffLimit": 1, "activeDeadlineSeconds": null}});
            let edited = t.patch("Job", name, edits).await?;
            t.delete("Job", name).await?;

            let [copy, edited_copy] = [&original, &edited].map(|job| BatchJob.copy_for_worker(job));
            t.create(copy.clone()).await?;
            let running = t.patch("Job", name, BatchJob.live_edits(&copy, &edited_copy).unwrap()).await?;
            assert_eq!(BatchJob.copy_for_worker(&running), edited_copy);
        }
        Ok(())
    });
}

#[test]
fn a_job_can_be_started_with_fewer_pods_and_get_its_count_back() {
    shared(Plan::bare(), async |t| {
        let api = t.api("Job")?;
        for (follows, completions) in [("true", 2), ("false", 4)] {
            let job = Job::unqueued(follows).pods(4).annotation(EQUAL_COMPLETIONS_ANNOTATION, follows);
            let mut job =
                t.create(job.with(json!({"spec": {"suspend": true, "managedBy": MULTIKUEUE_CONTROLLER}}))).await?;
            for (pods, suspended, completions) in [(2, false, completions), (4, true, 4)] {
                BatchJob.set_pod_count(&mut job, "main", pods);
                BatchJob.set_suspended(&mut job, suspended);
                job = api.replace(follows, &job).await?;
                assert_eq!([&job["spec"]["parallelism"], &job["spec"]["completions"]], [pods, completions]);
            }
        }
        Ok(())
    });
}
