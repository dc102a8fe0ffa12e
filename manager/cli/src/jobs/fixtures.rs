//! Snapshots for tests: one ClusterQueue behind the LocalQueue `gpus` of the namespaces `team` and `other`.

use fleetq_core::PolicyRecord;
use fleetq_crds::{jobs::BatchJob, kueue::QUEUE_LABEL};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Listing, Snapshot, State, snapshot::Job};

pub(crate) const GPU: &str = "nvidia.com/gpu";
const NOW: i64 = 1_800_000_000;

/// So many seconds from now.
pub(crate) fn at(seconds: i64) -> Time {
    Time(Timestamp::from_second(NOW + seconds).unwrap())
}

pub(crate) struct Fleet {
    pub(crate) queue: Value,
    pub(crate) flavors: Vec<Value>,
    pub(crate) policy: PolicyRecord,
    pub(crate) rungs: Option<Vec<i32>>,
    pub(crate) is_complete: bool,
    pub(crate) leases: Option<Vec<Value>>,
    entries: Vec<Entry>,
}

/// A Job and its Workload. Null leaves one out.
pub(crate) struct Entry {
    name: &'static str,
    gpus: u32,
    pub(crate) job: Value,
    pub(crate) workload: Value,
}

fn decode<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

fn condition(type_: &str, holds: bool, reason: &str, message: &str, ago: i64) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": at(-ago)})
}

impl Fleet {
    /// Each flavor labels its nodes `gpu=<its name>`.
    pub(crate) fn with_quota(gpus: &[(&str, u32)]) -> Self {
        let quota =
            |(name, gpus): &(&str, u32)| json!({"name": name, "resources": [{"name": GPU, "nominalQuota": gpus}]});
        let flavor =
            |(name, _): &(&str, u32)| json!({"metadata": {"name": name}, "spec": {"nodeLabels": {"gpu": name}}});
        let group = json!({"coveredResources": [GPU], "flavors": gpus.iter().map(quota).collect::<Value>()});
        let queue = json!({"spec": {"resourceGroups": [group]}});
        Self {
            queue,
            flavors: gpus.iter().map(flavor).collect(),
            policy: PolicyRecord::default(),
            rungs: None,
            is_complete: true,
            leases: Some(Vec::new()),
            entries: Vec::new(),
        }
    }

    pub(crate) fn lease(&mut self, cluster_queue: &str, state: &str, seconds_left: i64) {
        let spec =
            json!({"clusterQueue": cluster_queue, "cohort": "org", "reason": "launch", "notAfter": at(seconds_left)});
        self.leases = Some(vec![json!({"metadata": {}, "spec": spec, "status": {"state": state}})]);
    }

    /// Submits a one-pod job, a second after the one before.
    pub(crate) fn job(&mut self, name: &'static str, gpus: u32) -> &mut Entry {
        let created = at(i64::try_from(self.entries.len()).unwrap() - 5000);
        let job =
            json!({"metadata": {"namespace": "team", "name": name, "uid": name, "labels": {QUEUE_LABEL: "gpus"}}});
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name, "controller": true});
        let template = json!({"spec": {"containers": [{"resources": {"limits": {GPU: gpus}}}]}});
        let workload = json!({
            "metadata": {"namespace": "team", "name": format!("job-{name}"), "creationTimestamp": created, "ownerReferences": [owner]},
            "spec": {"queueName": "gpus", "podSets": [{"template": template}]},
            "status": {"conditions": []},
        });
        self.entries.push(Entry { name, gpus, job, workload });
        self.entries.last_mut().unwrap()
    }

    pub(crate) fn list(&self, namespace: Option<&str>) -> Listing {
        let local_queue = |namespace| {
            decode(&json!({"metadata": {"namespace": namespace, "name": "gpus"}, "spec": {"clusterQueue": "shared"}}))
        };
        let silent = json!({"status": {"conditions": [condition("Active", false, "Lost", "no answer", 0)]}});
        let jobs = self.entries.iter().map(|entry| &entry.job).filter(|job| !job.is_null());
        let workloads = self.entries.iter().map(|entry| &entry.workload).filter(|workload| !workload.is_null());
        let snapshot = Snapshot {
            workloads: workloads.map(decode).collect(),
            is_complete: self.is_complete,
            local_queues: ["team", "other"].map(local_queue).into(),
            cluster_queues: [("shared".to_owned(), decode(&self.queue))].into(),
            flavors: self.flavors.iter().map(|flavor| (decode(&flavor["metadata"]["name"]), decode(flavor))).collect(),
            policies: Some([("default".to_owned(), self.policy)].into()),
            rungs: self.rungs.clone(),
            leases: self.leases.as_ref().map(|leases| leases.iter().map(decode).collect()),
            workers: [("silent".to_owned(), decode(&silent))].into(),
            jobs: jobs.map(|job| Job::keyed(&BatchJob, job)).collect(),
            notes: Vec::new(),
        };
        Listing::new(&snapshot, namespace, at(0).0)
    }

    /// The jobs in line, with the seconds until their expected start.
    pub(crate) fn starts(&self) -> Vec<(&'static str, Option<i64>)> {
        let pending = self.list(None).rows.into_iter().filter(|row| row.state == State::Pending);
        let name = |name: &str| self.entries.iter().find(|entry| entry.name == name).unwrap().name;
        pending.map(|row| (name(&row.name), row.expected_start.map(|start| start.as_second() - NOW))).collect()
    }
}

impl Entry {
    pub(crate) fn condition(&mut self, type_: &str, holds: bool, reason: &str, ago: i64) -> &mut Self {
        let conditions = self.workload["status"]["conditions"].as_array_mut().unwrap();
        conditions.push(condition(type_, holds, reason, &format!("because {reason}"), ago));
        self
    }

    /// Admitted to the worker `east` so many seconds ago.
    pub(crate) fn running(&mut self, flavor: &str, ago: i64) -> &mut Self {
        self.running_with(1, flavor, ago)
    }

    pub(crate) fn running_with(&mut self, pods: u32, flavor: &str, ago: i64) -> &mut Self {
        let pod_set = json!({"count": pods, "flavors": {GPU: flavor}, "resourceUsage": {GPU: self.gpus * pods}});
        self.workload["status"]["admission"] = json!({"clusterQueue": "shared", "podSetAssignments": [pod_set]});
        self.workload["status"]["clusterName"] = json!("east");
        self.condition("QuotaReserved", true, "QuotaReserved", ago).condition("Admitted", true, "Admitted", ago)
    }

    pub(crate) fn pods(&mut self, count: u32, fewest: impl Into<Option<u32>>) -> &mut Self {
        self.workload["spec"]["podSets"][0]["count"] = json!(count);
        self.workload["spec"]["podSets"][0]["minCount"] = json!(fewest.into());
        self
    }

    pub(crate) fn done_with(&mut self, pods: u32) -> &mut Self {
        self.workload["status"]["reclaimablePods"] = json!([{"name": "main", "count": pods}]);
        self
    }

    pub(crate) fn claiming(&mut self) -> &mut Self {
        let claim = json!({"clusterQueue": "shared", "podSets": [], "victims": ""});
        let stored = json!({"version": 1, "attempt": 1, "claim": claim});
        let conditions = [
            condition("QuotaReserved", false, "Pending", "it waits for its victims", 0),
            condition("fleetq.dev/Dispatch", true, "Recorded", &stored.to_string(), 0),
        ];
        self.workload["status"]["conditions"] = json!(conditions);
        self
    }

    /// Gives it the manager's own state, with these fields.
    pub(crate) fn dispatched(&mut self, mut stored: Value) -> &mut Self {
        (stored["version"], stored["attempt"], stored["check"]) = (json!(1), json!(1), json!("dispatch"));
        let conditions = self.workload["status"]["conditions"].as_array_mut().unwrap();
        conditions.push(condition("fleetq.dev/Dispatch", true, "Recorded", &stored.to_string(), 0));
        self
    }

    /// It runs in the ClusterQueue `hero`, on quota of `shared`.
    pub(crate) fn leasing(&mut self) -> &mut Self {
        self.running("h100", 0).workload["status"]["admission"]["clusterQueue"] = json!("hero");
        self.dispatched(json!({"debits": {"of": [["h100", GPU]], "queues": {"shared": [self.gpus]}}}))
    }

    pub(crate) fn limit(&mut self, seconds: impl Into<Option<i64>>) -> &mut Self {
        self.job["spec"]["activeDeadlineSeconds"] = json!(seconds.into());
        self
    }

    /// Sets these fields of the pod spec.
    pub(crate) fn pod(&mut self, fields: &Value) {
        let pod = self.workload["spec"]["podSets"][0]["template"]["spec"].as_object_mut().unwrap();
        pod.extend(fields.as_object().unwrap().clone());
    }

    pub(crate) fn in_namespace(&mut self, namespace: &str) {
        self.job["metadata"]["namespace"] = json!(namespace);
        self.workload["metadata"]["namespace"] = json!(namespace);
    }
}
