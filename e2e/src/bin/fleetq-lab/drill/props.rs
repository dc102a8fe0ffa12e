//! A drill's own namespace, queues and jobs.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use fleetq_crds::fleet::Failover;
use fleetq_lab::{Objects, RUN_SECONDS, eventually_within, kueue_object};
use serde_json::{Value, json};

use super::venue::{Place, Venue, name_of};

/// On all that a drill creates: the name of its namespace.
const LABEL: &str = "lab.fleetq.dev/drill";
pub(super) const GRACE: Duration = Duration::from_secs(2);
const REMOVAL_LIMIT: Duration = Duration::from_mins(2);
/// A pod runs until its annotation `RUN_SECONDS` is 0. The lab's kubelets read that annotation, and a real container
/// finds it in this file. As process 1, the shell would ignore SIGTERM without the trap.
const SCRIPT: &str = r#"trap 'exit 143' TERM; until [ "$(cat "$0")" = 0 ]; do sleep 1; done"#;

pub(super) struct Props<'a> {
    pub venue: &'a Venue,
    /// The drill's namespace on the manager cluster.
    pub home: Objects,
    image: &'a str,
    /// All that may have been created, as cluster, kind and name. What a namespace takes with it is left out.
    made: RefCell<Vec<(Place, String, String)>>,
}

impl<'a> Props<'a> {
    pub(super) fn new(venue: &'a Venue, image: &'a str) -> Result<Self> {
        let random =
            ring::rand::generate(&ring::rand::SystemRandom::new()).map_err(|_| anyhow!("no random numbers"))?;
        let namespace = format!("fleetq-drill-{:08x}", u32::from_le_bytes(random.expose()));
        Ok(Self { venue, home: venue.manager.objects.in_namespace(&namespace), image, made: RefCell::default() })
    }

    pub(super) fn namespace(&self) -> &str {
        self.home.namespace()
    }

    pub(super) fn on(&self, place: &Place) -> Objects {
        place.objects.in_namespace(self.namespace())
    }

    pub(super) async fn set_up(&self) -> Result<()> {
        for place in self.venue.places() {
            self.make(place, json!({"kind": "Namespace", "metadata": {"name": self.namespace()}})).await?;
        }
        self.make(&self.venue.manager, kueue_object("ResourceFlavor", self.namespace(), json!({}))).await
    }

    /// Creates a LocalQueue and all behind it. Its jobs can go to the first worker only.
    pub(super) async fn add_queue(&self, queue: &str, failover: Failover) -> Result<()> {
        let name = self.full_name(queue);
        let grace = format!("{}s", GRACE.as_secs());
        let policy = json!({"failover": failover, "placement": "InOrder", "maxTerminationGrace": grace});
        let parameters = json!({"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": name});
        let quotas = json!([{"name": "cpu", "nominalQuota": "100m"}, {"name": "memory", "nominalQuota": "128Mi"}]);
        let flavors = json!([{"name": self.namespace(), "resources": quotas}]);
        let cluster_queue = json!({
            "namespaceSelector": {"matchLabels": {LABEL: self.namespace()}},
            "admissionChecksStrategy": {"admissionChecks": [{"name": name}]},
            "resourceGroups": [{"coveredResources": ["cpu", "memory"], "flavors": flavors}],
        });
        let check = json!({"controllerName": "kueue.x-k8s.io/multikueue", "parameters": parameters});
        for object in [
            json!({"kind": "QueuePolicy", "metadata": {"name": name}, "spec": policy}),
            kueue_object("MultiKueueConfig", &name, json!({"clusters": [self.venue.target().name]})),
            kueue_object("AdmissionCheck", &name, check),
            kueue_object("ClusterQueue", &name, cluster_queue),
        ] {
            self.make(&self.venue.manager, object).await?;
        }
        self.home.create(kueue_object("LocalQueue", queue, json!({"clusterQueue": name}))).await.map(drop)
    }

    /// Lets the queue's jobs go to every worker of the drill.
    pub(super) async fn widen(&self, queue: &str) -> Result<()> {
        let names: Vec<_> = self.venue.workers.iter().map(|worker| &worker.name).collect();
        self.home
            .patch("MultiKueueConfig", &self.full_name(queue), json!({"spec": {"clusters": names}}))
            .await
            .map(drop)
    }

    /// One small pod, which meets the Pod Security level `restricted`.
    pub(super) fn job(&self, name: &str, queue: &str) -> Value {
        let container = json!({
            "name": "main",
            "image": self.image,
            "command": ["sh", "-c", SCRIPT, "/drill/run-seconds"],
            "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "drill", "mountPath": "/drill"}],
        });
        let file =
            json!({"path": "run-seconds", "fieldRef": {"fieldPath": format!("metadata.annotations['{RUN_SECONDS}']")}});
        let pod = json!({
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": GRACE.as_secs(),
            "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
            "volumes": [{"name": "drill", "downwardAPI": {"items": [file]}}],
        });
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "labels": {fleetq_crds::kueue::QUEUE_LABEL: queue}},
            "spec": {"template": {"metadata": {"annotations": {RUN_SECONDS: "forever"}}, "spec": pod}},
        })
    }

    pub(super) async fn delete_jobs(&self) -> Result<()> {
        for job in self.home.list("Job").await? {
            self.home.delete("Job", name_of(&job)).await?;
        }
        Ok(())
    }

    /// Goes on past errors, since one cluster that is out of reach is no reason to litter the others.
    pub(super) async fn remove(&self) -> Result<()> {
        let made = self.made.take();
        let sweep = async || {
            let mut left = Vec::new();
            for (place, kind, name) in made.iter().rev() {
                match place.objects.find(kind, name).await {
                    Ok(None) => continue,
                    Ok(Some(object)) if object["metadata"]["deletionTimestamp"].is_string() => {}
                    _ => drop(place.objects.delete(kind, name).await),
                }
                left.push(format!("{kind} {name} on {}", place.name));
            }
            Ok(left)
        };
        if eventually_within(REMOVAL_LIMIT, "all is gone", sweep, Vec::is_empty).await.is_err() {
            bail!("cannot remove {}. They have the label {LABEL}={}", sweep().await?.join(", "), self.namespace());
        }
        Ok(())
    }

    async fn make(&self, place: &Place, mut object: Value) -> Result<()> {
        object["metadata"]["labels"] = json!({LABEL: self.namespace()});
        let kind = object["kind"].as_str().context("an object lacks its kind")?.to_owned();
        // Noted first, since a create whose answer is lost may have happened.
        self.made.borrow_mut().push((place.clone(), kind, name_of(&object).to_owned()));
        let created = place.objects.create(object).await;
        if super::was_refused(&created) {
            self.made.borrow_mut().pop();
        }
        created.map(drop)
    }

    fn full_name(&self, queue: &str) -> String {
        format!("{}-{queue}", self.namespace())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_script_of_a_real_pod_runs_until_its_file_says_0() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "forever").unwrap();
        let mut shell = tokio::process::Command::new("sh");
        let mut shell = shell.args(["-c", SCRIPT]).arg(file.path()).kill_on_drop(true).spawn().unwrap();
        assert!(tokio::time::timeout(Duration::from_millis(300), shell.wait()).await.is_err());
        std::fs::write(&file, "0").unwrap();
        assert!(tokio::time::timeout(fleetq_lab::PATIENCE, shell.wait()).await.unwrap().unwrap().success());
    }
}
