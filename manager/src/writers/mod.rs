//! Carries out the core's actions. Each request is built at once, from the objects that the core decided on, and is then
//! sent concurrently with the others under its cluster's cap. Nothing is retried here: the core hears how it went.

mod assignment;
mod echo;
mod event;
mod job;
mod retention;
mod templates;
mod workload;

use std::sync::Arc;
use std::time::Duration;

use fleetq_client::{Client, Error};
use fleetq_core::{Core, Key, Name, Time, Write, WriteResult};
use fleetq_crds::FieldError;
use fleetq_crds::jobs::{self, Form, JobKind};
use fleetq_crds::kueue::MULTIKUEUE_CONTROLLER;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

pub use self::assignment::assignment_spec;
pub(crate) use self::event::Announcement;
use crate::config::jobs::JobRules;
use crate::engine::Store;
use crate::records::{Classes, Salvaged};
use crate::workers::Workers;

/// This manager cluster, and its ways to itself and to its workers.
pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) workers: Workers,
    pub(crate) identity: String,
    pub(crate) origin: String,
    pub(crate) jobs: JobRules,
    pub(crate) worker_lost_timeout: Duration,
}

impl Cluster {
    /// A user's own kind is the manager's to start and stop only if it goes to a worker.
    pub(crate) fn queues(&self, kind: &dyn JobKind, job: &Value) -> bool {
        match kind.profile().form {
            Form::External => kind.managed_by(job) == Some(MULTIKUEUE_CONTROLLER),
            _ => jobs::is_queued(job, |api_version, kind| self.jobs.is_parent(api_version, kind)),
        }
    }
}

pub(crate) struct Writers<'a> {
    pub(crate) cluster: &'a Arc<Cluster>,
    pub(crate) core: &'a Core,
    pub(crate) store: &'a Store,
    pub(crate) classes: &'a Classes,
    pub(crate) now: Time,
}

/// A request under way. Only an Event's has no answer.
pub(crate) type Writing = BoxFuture<'static, Option<Answer>>;

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) key: Key,
    pub(crate) write: Write,
    pub(crate) result: WriteResult,
    pub(crate) found: Vec<Found>,
}

/// What a request showed of an object.
#[derive(Debug)]
pub(crate) enum Found {
    Job(&'static dyn JobKind, Value),
    JobGone(Name),
    Workload(Box<Salvaged>),
    WorkloadGone(Name),
}

/// `gone` is what it means if the API server does not find the object.
fn send(
    key: Key,
    write: Write,
    what: &'static str,
    gone: Option<Found>,
    request: impl Future<Output = Result<Vec<Found>, Error>> + Send + 'static,
) -> Writing {
    let answering = request.map(move |answer| {
        let (result, found) = match answer {
            Ok(found) => (WriteResult::Done, found),
            Err(error) if error.is_not_found() && gone.is_some() => (WriteResult::Conflict, gone.into_iter().collect()),
            Err(error) if error.is_conflict() => (WriteResult::Conflict, Vec::new()),
            Err(error) => {
                tracing::warn!(workload = %key, %error, "cannot {what}");
                let refusal = || WriteResult::Refused(format!("Cannot {what}: {}", error.message()).into());
                (if error.is_transient() { WriteResult::Unknown } else { refusal() }, Vec::new())
            }
        };
        Some(Answer { key, write, result, found })
    });
    answering.boxed()
}

/// An answer that needs no request.
fn at_once(key: Key, write: Write, result: WriteResult) -> Writing {
    std::future::ready(Some(Answer { key, write, result, found: Vec::new() })).boxed()
}

fn cannot_start(key: Key, write: Write, fault: &FieldError) -> Writing {
    at_once(key, write, WriteResult::CannotStart(fault.to_string().into()))
}
