//! Passes the administrators' objects to the core and to the publisher.

use std::collections::BTreeMap;

use fleetq_client::Change;
use fleetq_core::{ClusterQueueRecord, CohortRecord, Key, LeaseRecord, Name, Observation, WorkerNews};
use fleetq_crds::fleet::{QueuePolicy, WorkerPolicy};
use fleetq_crds::kueue;
use k8s_openapi::api::core::v1::{LimitRange, Namespace};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Engine, Kind};
use crate::publisher::{SHIM_SILENT, Subject};
use crate::records::jobs::metadata;
use crate::records::{autoscaling, labels, leases, queues, topology};

/// One object as the API server gave it, or its absence.
struct Reading<'a> {
    subject: &'a Subject,
    object: Option<&'a Value>,
    /// Why it could not be decoded.
    problem: Option<Name>,
}

impl Reading<'_> {
    /// An object that cannot be decoded counts as absent.
    fn decode<T: DeserializeOwned>(&mut self) -> Option<T> {
        let error = match serde_path_to_error::deserialize(self.object?) {
            Ok(decoded) => return Some(decoded),
            Err(error) => error,
        };
        tracing::warn!(object = %self.subject, %error, "cannot decode an object, so it is not used");
        self.problem = Some(format!("it cannot be decoded: {error}").into());
        None
    }
}

impl Engine {
    pub(super) fn on_configuration(&mut self, kind: Kind, change: Change<Value>) {
        let (namespace, name, object) = match change {
            Change::Applied(mut object) => {
                object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
                (metadata(&object, "namespace").to_owned(), metadata(&object, "name").to_owned(), Some(object))
            }
            Change::Deleted(gone) | Change::Undecodable(gone, _) => {
                (gone.namespace.unwrap_or_default(), gone.name, None)
            }
            Change::Listed | Change::Failed(_) => return,
        };
        let subject = Subject { kind, key: Key::new(namespace, name) };
        let mut reading = Reading { subject: &subject, object: object.as_ref(), problem: None };
        let mut unheeded = Vec::new();
        if let Some(observation) = self.read(&mut reading, &mut unheeded) {
            self.observe(observation);
        }
        self.publisher.on_object(subject, object, unheeded, self.clock.now());
    }

    /// `unheeded` gets a sentence for each thing that the object asks for in vain.
    fn read(&mut self, reading: &mut Reading<'_>, unheeded: &mut Vec<String>) -> Option<Observation> {
        let key = reading.subject.key.clone();
        let name = key.name.clone();
        Some(match reading.subject.kind {
            Kind::Namespace => {
                Observation::Namespace(name, reading.decode().map(|one: Namespace| labels(one.labels())))
            }
            Kind::LocalQueue => {
                let queue: Option<kueue::LocalQueue> = reading.decode();
                unheeded.extend(queue.iter().flat_map(|queue| queue.spec.unsupported()));
                Observation::LocalQueue(key, queue.as_ref().map(queues::local_queue))
            }
            Kind::ClusterQueue => {
                let queue: Option<kueue::ClusterQueue> = reading.decode();
                unheeded.extend(queue.iter().flat_map(|queue| queue.spec.unsupported()));
                let deleting = reading.object.is_some_and(|object| !metadata(object, "deletionTimestamp").is_empty());
                let broken =
                    |problem| ClusterQueueRecord { problem: Some(problem), deleting, ..ClusterQueueRecord::default() };
                let record = queue.as_ref().map(queues::cluster_queue).or(reading.problem.take().map(broken));
                self.count_queue(&name, record.as_ref().zip(reading.object));
                Observation::ClusterQueue(name, record)
            }
            Kind::Cohort => {
                let broken = |problem| CohortRecord { problem: Some(problem), ..CohortRecord::default() };
                let record = reading.decode().as_ref().map(queues::cohort);
                Observation::Cohort(name, record.or(reading.problem.take().map(broken)))
            }
            Kind::ResourceFlavor => Observation::Flavor(name, reading.decode().as_ref().map(queues::flavor)),
            Kind::Topology => Observation::Topology(name, reading.decode().as_ref().map(topology::record)),
            Kind::WorkerPolicy => {
                let policy: Option<WorkerPolicy> = reading.decode();
                self.observe(Observation::Autoscaling(name.clone(), policy.as_ref().and_then(autoscaling::policy)));
                Observation::WorkerPolicy(name, policy.as_ref().map(queues::worker_policy))
            }
            Kind::ProvisioningRequestConfig => {
                Observation::ProvisioningConfig(name, reading.decode().as_ref().map(autoscaling::config))
            }
            Kind::AdmissionCheck => Observation::Check(name, reading.decode().as_ref().map(queues::check)),
            Kind::MultiKueueConfig => Observation::ClusterSet(name, reading.decode().as_ref().map(queues::cluster_set)),
            Kind::QueuePolicy => {
                let policy: Option<QueuePolicy> = reading.decode();
                for fault in policy.iter().flat_map(|policy| policy.spec.faults()) {
                    tracing::warn!(object = %reading.subject, %fault, "a setting cannot be read, so it has its default");
                    unheeded.push(format!("{fault} (until then the setting has its default)"));
                }
                unheeded
                    .extend(reading.problem.take().map(|problem| format!("The policy is not used, since {problem}")));
                Observation::Policy(name, policy.as_ref().map(queues::policy))
            }
            Kind::QuotaLease => {
                let broken = |(lease, problem)| LeaseRecord { problem: Some(problem), ..leases::outline(lease) };
                let record = reading.decode().as_ref().map(leases::lease);
                let record = record.or(reading.object.zip(reading.problem.take()).map(broken));
                self.metrics.on_lease(&name, record.as_ref().zip(reading.object.map(leases::creator)));
                Observation::Lease(name, record)
            }
            Kind::MultiKueueCluster => {
                Observation::Worker(name.clone(), self.register(&name, reading.decode().as_ref()))
            }
            Kind::LimitRange | Kind::RuntimeClass | Kind::PriorityClass | Kind::WorkloadPriorityClass => {
                self.read_class(reading);
                return None;
            }
        })
    }

    fn register(&mut self, name: &Name, cluster: Option<&kueue::MultiKueueCluster>) -> WorkerNews {
        if let Some(cluster) = cluster {
            self.cluster.workers.ensure(name, queues::source(cluster));
            let mut conditions = cluster.status.iter().flat_map(|status| &status.conditions);
            if conditions.any(|condition| condition.type_ == SHIM_SILENT) {
                self.observe(Observation::Worker(name.clone(), WorkerNews::Registered(labels(cluster.labels()))));
                return WorkerNews::WasSilent;
            }
            return WorkerNews::Registered(labels(cluster.labels()));
        }
        self.cluster.workers.remove(name);
        self.store.assignments.retain(|(cluster, _), _| cluster != name);
        WorkerNews::Removed
    }

    fn read_class(&mut self, reading: &mut Reading<'_>) {
        let (namespace, name) = (reading.subject.key.namespace.to_string(), reading.subject.key.name.to_string());
        let classes = &mut self.classes;
        match reading.subject.kind {
            Kind::LimitRange => {
                let changed =
                    update(&mut classes.limit_ranges, (namespace.clone(), name), reading.decode::<LimitRange>());
                changed.then(|| self.reread_workloads(Some(&namespace)));
            }
            Kind::RuntimeClass => {
                update(&mut classes.runtimes, name, reading.decode::<RuntimeClass>())
                    .then(|| self.reread_workloads(None));
            }
            Kind::PriorityClass => {
                let class: Option<PriorityClass> = reading.decode();
                let never = class.as_ref().is_some_and(|class| class.preemption_policy.as_deref() == Some("Never"));
                let never_changed = if never {
                    classes.non_preempting.insert(name.clone())
                } else {
                    classes.non_preempting.remove(&name)
                };
                let value = class.map(|class| (class.value, class.global_default == Some(true)));
                update(&mut classes.pod_priorities, name, value).then(|| self.priorities_changed());
                never_changed.then(|| self.reread_workloads(None));
            }
            Kind::WorkloadPriorityClass => {
                let value = reading.decode().map(|class: kueue::WorkloadPriorityClass| class.value);
                update(&mut classes.workload_priorities, name, value).then(|| self.priorities_changed());
            }
            _ => {}
        }
    }

    fn priorities_changed(&mut self) {
        self.observe(Observation::PriorityClasses(self.classes.priority_values()));
        self.reread_jobs();
    }
}

/// Says whether anything changed.
fn update<K: Ord, V: PartialEq>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> bool {
    let changed = map.remove(&key) != value;
    map.extend(value.map(|value| (key, value)));
    changed
}
