//! `kubectl fleetq explain`: what keeps one job waiting and what would help, or where it runs and has run.

use std::fmt::Write;

use fleetq_client::{Client, Filter};
use fleetq_core::{Blocker, Explanation, some_of};
use fleetq_crds::kueue::Workload;
use fleetq_manager::offline::{self, PastAttempt};
use fleetq_manager::view::EXPLANATIONS;
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::columns::{harmless, roughly, section};
use crate::jobs::{self, Row, State};
use crate::manager::{Manager, Namespace, read_view, view_failure};
use crate::screen::{Format, print, tell};

const MOST_EVENTS: usize = 8;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The job's name, or KIND/NAME, or its Workload's name
    job: String,
    #[command(flatten)]
    namespace: Namespace,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    job: Row,
    /// Only while it waits.
    explanation: Option<Explanation>,
    admitted_at: Option<Timestamp>,
    earlier_attempts: Vec<PastAttempt>,
    /// The reason and message of each recent warning.
    warnings: Vec<[String; 2]>,
}

impl Options {
    pub async fn run(self, manager: &Manager) -> anyhow::Result<()> {
        let client = manager.connect().await?;
        let (job, snapshot) = jobs::find(&client, self.namespace.or_default(&client), &self.job).await?;
        let workload = snapshot.workloads.iter().find(|it| it.metadata.name == job.workload);
        let admitted = workload.filter(|it| it.is("Admitted")).and_then(|it: &Workload| it.condition("Admitted"));
        let (explanation, warnings) = tokio::join!(ask(&client, &job), warnings(&client, &job));
        let account = Account {
            explanation: explanation.as_ref().ok().cloned().flatten(),
            admitted_at: admitted.map(|condition| condition.last_transition_time.0),
            earlier_attempts: workload.map(offline::history).unwrap_or_default(),
            warnings,
            job,
        };
        let document = self.output.map(|format| format.render(&account)).transpose()?.flatten();
        print(&document.unwrap_or_else(|| account.text(manager.now())))?;
        if explanation.is_err() {
            tell("That is only what the manager last wrote down.");
        }
        explanation.map(drop)
    }
}

async fn ask(client: &Client, job: &Row) -> anyhow::Result<Option<Explanation>> {
    let Some(name) = job.workload.as_deref().filter(|_| (State::Reserved..State::Failed).contains(&job.state)) else {
        return Ok(None);
    };
    read_view(client, &["namespaces", &job.namespace, EXPLANATIONS, name], &[])
        .await
        .map_err(|error| view_failure(&error))
}

/// None for a caller who may not list Events.
async fn warnings(client: &Client, job: &Row) -> Vec<[String; 2]> {
    let own = Filter::fields(format!("involvedObject.name={},type=Warning", job.name));
    let mut events: Vec<Event> = client.api::<Event>(Some(&job.namespace)).list(&own).await.unwrap_or_default();
    events.retain(|event| event.metadata.creation_timestamp.as_ref().map(|time| time.0) >= job.created);
    events.sort_by_key(|event| event.metadata.creation_timestamp.clone());
    let recent = events.split_off(events.len().saturating_sub(MOST_EVENTS)).into_iter();
    recent.map(|event| [event.reason.unwrap_or_default(), event.message.unwrap_or_default()]).collect()
}

impl Account {
    fn text(&self, now: Timestamp) -> String {
        let mut text = harmless(&self.headline(now)) + "\n";
        match self.explanation.as_ref().filter(|it| !it.blockers.is_empty()) {
            Some(explanation) => {
                text.extend(explanation.blockers.iter().map(|blocker| paragraph(blocker, explanation)));
                if !explanation.open_clusters.is_empty() {
                    _ = writeln!(text, "\nWith room for it now: {}", harmless(&some_of(&explanation.open_clusters)));
                }
            }
            None if !self.job.reason.is_empty() => _ = writeln!(text, "\n{}", harmless(&self.job.reason)),
            None => {}
        }
        let attempt = |past: &PastAttempt| {
            let from = Timestamp::from_millisecond(past.from.cast_signed())
                .map(|time| format!("{time:.0}"))
                .unwrap_or_default();
            let ran = roughly(past.until.saturating_sub(past.from) / 1000);
            [past.attempt.to_string(), past.clusters.join(","), from, ran, past.reason.clone(), past.message.clone()]
        };
        if !self.earlier_attempts.is_empty() {
            let headings = ["ATTEMPT", "CLUSTER", "ADMITTED", "RAN", "ENDED BY", "MESSAGE"];
            text += &section("Earlier attempts", headings, self.earlier_attempts.iter().map(attempt).collect());
        }
        if !self.warnings.is_empty() {
            text += &section("Recent warnings", ["REASON", "MESSAGE"], self.warnings.clone());
        }
        text
    }

    fn headline(&self, now: Timestamp) -> String {
        let Row { kind, namespace, name, state, queue, cluster, gpus, .. } = &self.job;
        let mut line = format!("{kind} {namespace}/{name} is {state}");
        line.extend(cluster.iter().map(|cluster| format!(" on {cluster}")));
        line.extend(gpus.filter(|gpus| *gpus > 0).map(|gpus| format!(", with {gpus} GPUs")));
        _ = write!(line, ", in the queue {queue}.");
        if let Some(since) = self.admitted_at.filter(|_| *state < State::Stopping) {
            _ = write!(
                line,
                " It was admitted {} ago.",
                roughly(now.duration_since(since).as_secs().max(0).unsigned_abs())
            );
        }
        if let Some(Explanation { cluster_queue: Some(queue), position: Some(position), line_length, .. }) =
            &self.explanation
        {
            _ = write!(line, " It is number {position} of {line_length} in the line of ClusterQueue {queue}.");
        }
        line
    }
}

fn paragraph(blocker: &Blocker, all: &Explanation) -> String {
    let has_other_flavors = all.blockers.iter().any(|other| other.flavor.is_some() && other.flavor != blocker.flavor);
    let flavor = blocker.flavor.as_ref().filter(|_| has_other_flavors).map(|flavor| format!(", in flavor {flavor}"));
    let place = blocker.cluster.as_ref().map_or("Everywhere".to_owned(), |cluster| format!("On {cluster}"));
    let outlook = if blocker.is_lasting { "waiting will not help" } else { "for now" };
    let [title, cause, mend] =
        [&(place + &flavor.unwrap_or_default()), &blocker.cause, &blocker.mend].map(|it| harmless(it));
    format!("\n{title} ({outlook}):\n  Cause: {cause}\n  Mend:  {mend}\n")
}
