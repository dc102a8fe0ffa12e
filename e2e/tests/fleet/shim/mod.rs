//! The shim on a real worker. The tests play the manager, by writing Assignments.

mod admission;
mod capacity;
mod checkpoints;
mod example;
mod fencing;
mod holding;
mod process;
mod refusals;
mod running;
mod stopping;

use anyhow::Result;
use fleetq_lab::{GPU, Job, Plan, Tenant};
use serde_json::{Value, json};

fn worker() -> Plan {
    Plan::lone_worker(&[])
}

/// An Assignment that runs a job on the tenant's nodes, with one GPU booked for each pod.
#[derive(Clone)]
struct Order {
    name: String,
    spec: Value,
}

impl Order {
    /// `nodes` has the number of pods for `r0-n0`, `r0-n1` and so on.
    async fn new(t: &Tenant<'_>, job: Job, nodes: &[u32]) -> Result<Self> {
        let manifest = Value::from(job.with(json!({"metadata": {"namespace": t.namespace()}})));
        let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
        let nodes =
            nodes.iter().enumerate().map(|(n, pods)| json!({"name": t.name(&format!("r0-n{n}")), "pods": pods}));
        let spec = json!({
            "manager": "test", "cluster": "west", "workload": name, "attempt": 1, "desired": "Run",
            "job": {"apiVersion": "batch/v1", "kind": "Job", "namespace": t.namespace(), "name": name, "uid": name},
            "beat": t.get("Heartbeat", "shim").await?["spec"]["beat"], "timeoutSeconds": 300, "graceSeconds": 600,
            "charge": {"clusterQueue": "q", "usage": []},
            "podSets": [{"name": "main", "requests": {GPU: 1}, "nodes": nodes.collect::<Vec<_>>()}],
            "manifest": manifest.to_string(),
        });
        Ok(Self { name: t.name(name), spec })
    }

    fn with(mut self, spec: &Value) -> Self {
        json_patch::merge(&mut self.spec, spec);
        self
    }

    fn booking(mut self, requests: Value) -> Self {
        self.spec["podSets"][0]["requests"] = requests;
        self
    }

    fn attempt(mut self, attempt: u32) -> Self {
        self.name = format!("{}-{attempt}", self.name);
        self.with(&json!({"attempt": attempt}))
    }

    async fn send(self, t: &Tenant<'_>) -> Result<Self> {
        t.create(json!({"kind": "Assignment", "metadata": {"name": self.name}, "spec": self.spec})).await?;
        Ok(self)
    }

    async fn desire(&self, t: &Tenant<'_>, desired: &str) -> Result<()> {
        t.patch("Assignment", &self.name, json!({"spec": {"desired": desired}})).await.map(drop)
    }

    async fn wait(&self, t: &Tenant<'_>, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        Ok(t.wait("Assignment", &self.name, |it| holds(&it["status"])).await?["status"].take())
    }

    /// Waits for a final phase, and returns it as `Phase Reason: message`.
    async fn ending(&self, t: &Tenant<'_>) -> Result<String> {
        let status = self.wait(t, |it| !matches!(it["phase"].as_str(), None | Some("Accepted" | "Running"))).await?;
        let [phase, reason, message] =
            ["phase", "reason", "message"].map(|key| status[key].as_str().unwrap_or_default());
        Ok(format!("{phase} {reason}: {message}"))
    }

    /// Sends it, and expects a refusal with `text` in its message.
    async fn refused(self, t: &Tenant<'_>, reason: &str, text: &str) -> Result<()> {
        let ending = self.send(t).await?.ending(t).await?;
        assert!(ending.starts_with(&format!("Refused {reason}: ")) && ending.contains(text), "{ending}");
        Ok(())
    }
}

/// Runs a job with these pods on each node, and waits until they run.
async fn launch(t: &Tenant<'_>, job: Job, nodes: &[u32]) -> Result<Order> {
    let order = Order::new(t, job, nodes).await?.send(t).await?;
    t.wait_running(order.spec["job"]["name"].as_str().unwrap_or_default(), nodes.iter().sum::<u32>() as usize).await?;
    Ok(order)
}

/// The Jobs that the shim has created in the tenant's namespace, by name, with repeats.
fn created_jobs(t: &Tenant<'_>) -> Result<Vec<String>> {
    let writes = t.fleet().writes()?.into_iter().filter(|write| write.namespace == t.namespace());
    Ok(writes.filter(|it| it.verb == "create" && it.resource == "jobs" && it.code == 201).map(|it| it.name).collect())
}

/// Waits until the shim's slices have an entry for the node that `holds` accepts.
async fn reported(t: &Tenant<'_>, node: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    let entry = async || {
        let slices = t.list("CapacitySlice").await?;
        let mut nodes = slices.iter().filter_map(|slice| slice["spec"]["nodes"].as_array()).flatten();
        Ok(nodes.find(|entry| entry["name"] == node).cloned().unwrap_or_default())
    };
    fleetq_lab::eventually(&format!("node {node} is reported as expected"), entry, holds).await
}

/// A pod that is not fleetq's, already bound.
fn foreign_pod(name: &str, node: &str, gpus: u32) -> Value {
    let mut pod =
        Value::from(Job::unqueued(name).gpus(gpus).pod_spec(json!({"nodeName": node})))["spec"]["template"].take();
    json_patch::merge(&mut pod, &json!({"kind": "Pod", "metadata": {"name": name}}));
    pod
}
