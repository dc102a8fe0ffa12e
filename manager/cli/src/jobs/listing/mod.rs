//! The rows of `kubectl fleetq jobs`.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use fleetq_crds::kueue::Workload;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;

use super::{
    Scope, State, forecast,
    line::{self, Line},
    needs,
    snapshot::{Job, Snapshot},
    standing,
};

const HIDDEN_AGING: &str = "Positions leave out any aging: you may not list what decides it.";

/// Within ClusterQueues, by a Workload's namespace and name.
pub(super) type Positions = BTreeMap<(String, String), usize>;

/// The queued jobs of one namespace, or of all.
#[derive(Debug)]
pub struct Listing {
    /// By namespace, then state, then position.
    pub rows: Vec<Row>,
    pub scope: Scope,
    /// What a reader should know about the rows.
    pub notes: Vec<String>,
    pub(crate) spans_namespaces: bool,
    pub(crate) now: Timestamp,
}

/// One job, or one Workload that belongs to no job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    pub name: String,
    pub kind: String,
    /// The name of its Workload.
    pub workload: Option<String>,
    pub created: Option<Timestamp>,
    pub priority: Option<i32>,
    /// Its LocalQueue.
    pub queue: String,
    pub state: State,
    /// The worker on which it runs or ended, or those of its parts with commas between.
    pub cluster: Option<String>,
    /// Those that it holds, or else those that it asks for.
    pub gpus: Option<i128>,
    /// The head of a line is 1.
    pub position: Option<usize>,
    pub expected_start: Option<Timestamp>,
    /// Why it waits, stops or failed. May be empty.
    pub reason: String,
}

impl Listing {
    /// Lists `namespace`, or all namespaces, as of `now`.
    pub fn new(snapshot: &Snapshot, namespace: Option<&str>, now: Timestamp) -> Self {
        let mut rows: Vec<_> =
            snapshot.workloads.iter().map(|workload| Row::of_workload(workload, snapshot, now)).collect();
        let lines_of = |state| line::lines(snapshot, (0..rows.len()).filter(|index| rows[*index].state == state), now);
        let (claimants, lines) = (lines_of(State::Preempting), lines_of(State::Pending));
        let may_hide_aging = lines.iter().any(|(line, members)| line.may_hide_aging(members, snapshot));
        let heroes = forecast::Heroes::of(snapshot, now);
        for (line, members) in lines {
            for (position, index) in (1..).zip(&members) {
                rows[*index].position = Some(position);
            }
            if let Line::ClusterQueue(name) = line {
                let claimants = claimants.get(&line).map_or(&[][..], Vec::as_slice);
                for (index, start) in forecast::starts(snapshot, &heroes, name, claimants, &members, now) {
                    rows[index].expected_start = Some(start);
                }
            }
        }
        let listed: BTreeSet<_> =
            snapshot.workloads.iter().filter_map(|workload| Some(snapshot.job_of(workload)?.0)).collect();
        rows.extend(
            snapshot.jobs.iter().filter(|(uid, _)| !listed.contains(uid)).map(|(_, job)| Row::of_lone_job(job)),
        );
        rows.retain(|row| namespace.is_none_or(|namespace| row.namespace == namespace));
        rows.sort_by(|left, right| left.order().cmp(&right.order()));

        let scope = if snapshot.is_complete { Scope::ClusterQueue } else { Scope::LocalQueue };
        let mut notes = snapshot.notes.clone();
        if rows.is_empty() {
            notes.push(
                namespace
                    .map_or("No queued jobs.".to_owned(), |name| format!("No queued jobs in the namespace {name}.")),
            );
        }
        if rows.iter().any(|row| row.position.is_some()) {
            notes.push(explain(scope).to_owned());
        }
        if may_hide_aging {
            notes.push(HIDDEN_AGING.to_owned());
        }
        Self { rows, scope, notes, spans_namespaces: namespace.is_none(), now }
    }

    /// In place of the positions that it has worked out.
    pub(super) fn adopt(&mut self, positions: &Positions) {
        for row in self.rows.iter_mut().filter(|row| row.position.is_some()) {
            row.position = row.workload.clone().and_then(|name| positions.get(&(row.namespace.clone(), name)).copied());
        }
        self.rows.sort_by(|left, right| left.order().cmp(&right.order()));
        self.notes.retain(|note| ![HIDDEN_AGING, explain(self.scope)].contains(&note.as_str()));
        self.scope = Scope::ClusterQueue;
        self.notes.push(explain(self.scope).to_owned());
    }
}

fn explain(scope: Scope) -> &'static str {
    match scope {
        Scope::ClusterQueue => "Positions are within each ClusterQueue.",
        Scope::LocalQueue => {
            "Positions are within each LocalQueue: you may not list all namespaces, whose jobs may be ahead."
        }
    }
}

impl Row {
    fn of_workload(workload: &Workload, snapshot: &Snapshot, now: Timestamp) -> Self {
        let (state, reason) = standing::of_workload(workload, snapshot, now);
        let owner = workload.owner_references().iter().find(|owner| owner.controller == Some(true));
        // The Workload forgets its worker when it is evicted, and the job only once it has stopped there.
        let last_worker = snapshot.job_of(workload).and_then(|(_, job)| job.cluster.clone());
        let last_worker = last_worker.filter(|_| matches!(state, State::Stopping | State::Succeeded | State::Failed));
        Self {
            namespace: workload.namespace().unwrap_or_default(),
            name: owner.map_or_else(|| workload.name_any(), |owner| owner.name.clone()),
            kind: owner.map_or("Workload", |owner| &owner.kind).to_owned(),
            workload: workload.metadata.name.clone(),
            created: workload.creation_timestamp().map(|time| time.0),
            priority: workload.spec.priority,
            queue: workload.spec.queue_name.clone().unwrap_or_default(),
            state,
            cluster: Some(standing::clusters(workload).join(",")).filter(|names| !names.is_empty()).or(last_worker),
            gpus: needs::gpus(workload),
            position: None,
            expected_start: standing::requeue_at(workload).filter(|_| state == State::Backoff),
            reason,
        }
    }

    fn of_lone_job(job: &Job) -> Self {
        let (state, reason) = standing::of_lone_job(job);
        Self {
            namespace: job.namespace.clone(),
            name: job.name.clone(),
            kind: job.kind.to_owned(),
            workload: None,
            created: job.created,
            priority: None,
            queue: job.queue.clone(),
            state,
            cluster: job.cluster.clone(),
            gpus: None,
            position: None,
            expected_start: None,
            reason,
        }
    }

    fn order(&self) -> impl Ord {
        (&self.namespace, self.state, self.position.unwrap_or(usize::MAX), &self.name)
    }
}
