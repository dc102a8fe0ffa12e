//! Reading, writing and awaiting Kubernetes objects as JSON, and builders for the usual ones.

mod job;
pub(crate) mod kinds;
mod lease;
mod node;
mod queue;

use anyhow::{Context, Result};
use fleetq_client::{Api, Client, Filter, Guard};
use serde_json::{Value, json};

pub use job::Job;
pub use lease::Lease;
pub use node::{
    BLOCK_LABEL, CORES_PER_NODE, GIB_PER_NODE, GPU, GPUS_PER_NODE, HOST_LABEL, POOL, POOL_LABEL, RACK_LABEL,
    REGION_LABEL, flavor, flavor_with_topology,
};
pub(crate) use node::{node, racks};
pub use queue::Queue;

use crate::eventually;

/// The objects of one cluster, seen from one namespace. Kinds are named as in a manifest, such as `"ClusterQueue"`.
///
/// Errors wrap a [`fleetq_client::Error`]; `format!("{error:#}")` includes what the API server said.
#[derive(Clone)]
pub struct Objects {
    client: Client,
    cluster: String,
    namespace: String,
}

impl Objects {
    pub fn new(client: Client, cluster: &str, namespace: &str) -> Self {
        Self { client, cluster: cluster.to_owned(), namespace: namespace.to_owned() }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self::new(self.client.clone(), &self.cluster, namespace)
    }

    /// For what the methods here do not cover, such as watches.
    pub fn api(&self, kind: &str) -> Result<Api> {
        self.api_in(kind, None, None)
    }

    pub fn api_across_namespaces(&self, kind: &str) -> Result<Api> {
        Ok(self.client.api_of(&kinds::find(kind, None)?.0, None))
    }

    /// Fills in `apiVersion` and the namespace where the object has none.
    pub async fn create(&self, object: impl Into<Value>) -> Result<Value> {
        let (api, object, what) = self.complete(object.into())?;
        api.create(&object).await.with_context(|| format!("cannot create {what}"))
    }

    /// Creates or overwrites, by server-side apply.
    pub async fn apply(&self, object: impl Into<Value>) -> Result<Value> {
        let (api, object, what) = self.complete(object.into())?;
        let written = match object["metadata"]["name"].as_str() {
            Some(name) => api.apply(name, &object).await,
            None => api.create(&object).await,
        };
        written.with_context(|| format!("cannot apply {what}"))
    }

    /// Applies each document in turn.
    pub async fn apply_yaml(&self, text: &str) -> Result<Vec<Value>> {
        let mut applied = Vec::new();
        for object in parse_yaml(text)? {
            applied.push(self.apply(object).await?);
        }
        Ok(applied)
    }

    pub async fn find(&self, kind: &str, name: &str) -> Result<Option<Value>> {
        self.api(kind)?.get(name).await.with_context(|| format!("cannot read {}", self.describe(kind, name)))
    }

    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        self.find(kind, name).await?.with_context(|| format!("there is no {}", self.describe(kind, name)))
    }

    pub async fn list(&self, kind: &str) -> Result<Vec<Value>> {
        let listed = self.api(kind)?.list(&Filter::default()).await;
        listed.with_context(|| format!("cannot list {kind} on {}", self.cluster))
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, kind: &str, name: &str, patch: Value) -> Result<Value> {
        self.api(kind)?.merge(name, &patch).await.with_context(|| format!("cannot patch {}", self.describe(kind, name)))
    }

    /// Merges `status` into the object's status.
    pub async fn patch_status(&self, kind: &str, name: &str, status: Value) -> Result<Value> {
        let patched = self.api(kind)?.merge_status(name, &json!({"status": status})).await;
        patched.with_context(|| format!("cannot patch the status of {}", self.describe(kind, name)))
    }

    /// Dependents go in the background. An object that is already gone is no error.
    pub async fn delete(&self, kind: &str, name: &str) -> Result<()> {
        let deleted = self.api(kind)?.delete(name, &Guard::default()).await;
        deleted.with_context(|| format!("cannot delete {}", self.describe(kind, name)))
    }

    /// Waits until the object exists and `holds` accepts it.
    pub async fn wait(&self, kind: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let what = format!("{} is as the test expects", self.describe(kind, name));
        eventually(&what, async || self.get(kind, name).await, holds).await
    }

    /// Waits until the object has a condition of this type that is true.
    pub async fn wait_true(&self, kind: &str, name: &str, condition: &str) -> Result<Value> {
        let what = format!("{} is {condition}", self.describe(kind, name));
        eventually(&what, async || self.get(kind, name).await, |object| is_true(object, condition)).await
    }

    pub async fn wait_gone(&self, kind: &str, name: &str) -> Result<()> {
        let what = format!("{} is gone", self.describe(kind, name));
        eventually(&what, async || self.find(kind, name).await, Option::is_none).await.map(drop)
    }

    /// The Workload that the job of this name owns.
    pub async fn workload(&self, job: &str) -> Result<Value> {
        let mut all = self.list("Workload").await?.into_iter();
        let owned = all.find(|workload| workload["metadata"]["ownerReferences"][0]["name"] == job);
        owned.with_context(|| format!("{} has no Workload", self.describe("job", job)))
    }

    pub async fn wait_workload(&self, job: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let what = format!("the Workload of {} is as the test expects", self.describe("job", job));
        eventually(&what, async || self.workload(job).await, holds).await
    }

    /// The Events about objects of this name, each as `Reason: message`.
    pub async fn events(&self, name: &str) -> Result<Vec<String>> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let events = self.list("Event").await?.into_iter().filter(|event| event["involvedObject"]["name"] == name);
        Ok(events.map(|event| format!("{}: {}", text(&event["reason"]), text(&event["message"]))).collect())
    }

    /// Waits for one of [`Self::events`] that contains `text`, and returns it.
    pub async fn wait_event(&self, name: &str, text: &str) -> Result<String> {
        let what = format!("{} has an Event with {text:?}", self.describe("object", name));
        let wanted = |events: &Vec<String>| events.iter().find(|event| event.contains(text)).cloned();
        let events = eventually(&what, async || self.events(name).await, |events| wanted(events).is_some()).await?;
        Ok(wanted(&events).unwrap_or_default())
    }

    /// Creates the ClusterQueue and, in this namespace, its LocalQueue. Does not wait for them to be active.
    pub async fn create_queue(&self, queue: &Queue) -> Result<()> {
        self.create(queue.cluster_queue()).await?;
        self.create(queue.local_queue()).await.map(drop)
    }

    fn api_in(&self, kind: &str, api_version: Option<&str>, namespace: Option<&str>) -> Result<Api> {
        let (resource, is_namespaced) = kinds::find(kind, api_version)?;
        Ok(self.client.api_of(&resource, is_namespaced.then_some(namespace.unwrap_or(&self.namespace))))
    }

    fn complete(&self, mut object: Value) -> Result<(Api, Value, String)> {
        let kind = object["kind"].as_str().with_context(|| format!("this object has no kind: {object}"))?.to_owned();
        let api_version = object["apiVersion"].as_str();
        let api = self.api_in(&kind, api_version, object["metadata"]["namespace"].as_str())?;
        let what = self.describe(&kind, object["metadata"]["name"].as_str().unwrap_or("(unnamed)"));
        object["apiVersion"] = kinds::find(&kind, api_version)?.0.api_version.into();
        Ok((api, object, what))
    }

    fn describe(&self, kind: &str, name: &str) -> String {
        format!("{kind} {name} on {}", self.cluster)
    }
}

/// The condition of this type in the object's status, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Whether the object has a condition of this type that is true.
pub fn is_true(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

/// An object of one of Kueue's kinds.
#[expect(clippy::needless_pass_by_value, reason = "callers write the spec in place")]
pub fn kueue_object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": kinds::KUEUE, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// The documents of a YAML stream, without the empty ones.
pub fn parse_yaml(text: &str) -> Result<Vec<Value>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text)?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}
