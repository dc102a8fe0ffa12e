//! Calls on jobs of any kind. A pod group is one object here, though the API server knows only its pods.

mod watch;

use fleetq_crds::jobs::pods::{self, Groups};
use fleetq_crds::jobs::{self, Form, JobKind, controller_of};
use fleetq_crds::kueue::POD_GROUP_KEY;
use futures::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use serde_json::Value;
pub use watch::{Definitions, JobWatch, KindWatch};

use crate::{Api, Client, Error, Filter, Guard};

/// How many pods of a group are written at a time.
const AT_ONCE: usize = 8;

/// One kind of job, in one namespace.
#[derive(Clone, Debug)]
pub struct JobApi {
    api: Api,
    is_group: bool,
}

impl JobApi {
    pub fn new(client: &Client, kind: &dyn JobKind, namespace: &str) -> Self {
        Self { api: client.api_of(&kind.resource(), Some(namespace)), is_group: kind.profile().form == Form::PodGroup }
    }

    pub async fn get(&self, name: &str) -> Result<Option<Value>, Error> {
        if self.is_group { Ok(Groups::of(self.members(name).await?).pop()) } else { self.api.get(name).await }
    }

    /// If it fails for a group, some of its pods may exist. Another try goes on from there.
    pub async fn create(&self, mut job: Value) -> Result<Value, Error> {
        jobs::set_context(&mut job, None);
        if !self.is_group {
            return self.api.create(&job).await;
        }
        let creating = stream::iter(pods::members_to_create(&job)).map(|pod| self.create_member(pod));
        let created: Vec<Value> = creating.buffered(AT_ONCE).try_collect().await?;
        Groups::of(created).pop().ok_or_else(|| invalid("its pods do not make a whole group".to_owned()))
    }

    async fn create_member(&self, pod: Value) -> Result<Value, Error> {
        let name = text(&pod, "name");
        match self.api.create(&pod).await {
            Err(error) if error.is_already_exists() => {
                let own = self.api.get::<Value>(name).await?.filter(|found| owner(found) == owner(&pod));
                own.ok_or_else(|| invalid(format!("pod {name} exists already; delete it, or rename the group's pod")))
            }
            answer => answer,
        }
    }

    /// Stores either the status or the rest of `edited`, if the job is still at the version of `stored`.
    pub async fn update(&self, stored: &Value, mut edited: Value) -> Result<Option<Value>, Error> {
        let is_status = edited["status"] != stored["status"];
        let replace = async |object: &Value| {
            let name = text(object, "name");
            if is_status { self.api.replace_status(name, object).await } else { self.api.replace(name, object).await }
        };
        if !self.is_group {
            jobs::set_context(&mut edited, None);
            return replace(&edited).await.map(Some);
        }
        let mut changed = pods::members_to_update(&edited);
        changed.retain(|pod| !is_status || pod["status"] != stored["status"]["pods"][text(pod, "name")]);
        let last = changed.pop();
        for batch in changed.chunks(AT_ONCE).chain([last.as_slice()]) {
            let mut writes = Vec::new();
            for pod in batch {
                writes.push(replace(pod));
            }
            futures::future::try_join_all(writes).await?;
        }
        // The answers alone may be newer than what is known of the other pods.
        self.get(text(stored, "name")).await
    }

    pub async fn merge(&self, name: &str, patch: &Value) -> Result<Value, Error> {
        if self.is_group {
            return Err(invalid("a pod group cannot be edited".to_owned()));
        }
        self.api.merge(name, patch).await
    }

    /// A group must be a worker's copy, whose UID is that of its owner.
    pub async fn delete(&self, name: &str, uid: &str) -> Result<(), Error> {
        let guard = |uid: &str| Guard { uid: Some(uid.to_owned()), resource_version: None };
        if !self.is_group {
            return self.api.delete(name, &guard(uid)).await;
        }
        let own = self.members(name).await?.into_iter().filter(|pod| owner(pod) == Some(uid));
        let own: Vec<(String, Guard)> =
            own.map(|pod| (text(&pod, "name").to_owned(), guard(text(&pod, "uid")))).collect();
        let deleting = stream::iter(own).map(|(name, guard)| async move { self.api.delete(&name, &guard).await });
        deleting.buffer_unordered(AT_ONCE).try_collect().await
    }

    async fn members(&self, group: &str) -> Result<Vec<Value>, Error> {
        if !fleetq_crds::selector::is_label_value(group) {
            return Ok(Vec::new());
        }
        self.api.list(&Filter::labels(format!("{POD_GROUP_KEY}={group}"))).await
    }
}

/// The spec of the runtime that a job names, if it names one and that exists.
pub async fn runtime_of(
    client: &Client,
    kind: &dyn JobKind,
    namespace: &str,
    job: &Value,
) -> Result<Option<Value>, Error> {
    let Some(runtime) = kind.runtime(job) else { return Ok(None) };
    let api = client.api_of(&runtime.resource, runtime.is_namespaced.then_some(namespace));
    Ok(api.get::<Value>(&runtime.name).await?.map(|mut found| found["spec"].take()))
}

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

fn owner(pod: &Value) -> Option<&str> {
    controller_of(pod)?["uid"].as_str()
}

fn invalid(message: String) -> Error {
    Error::unsent(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message)
}
