//! What is wrong with a fleet's set-up, as far as the core can tell.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::cause_and_mend;
use crate::fleet::Health;
use crate::{Core, KindRef, Name, nearest, some_of};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Finding {
    /// A kind and a name.
    pub subject: String,
    pub problem: String,
    pub mend: String,
    /// Whether it may be meant.
    pub is_advice: bool,
}

impl Finding {
    pub fn new(subject: String, problem: &str, mend: &str) -> Self {
        Self { subject, problem: problem.to_owned(), mend: mend.to_owned(), is_advice: false }
    }

    pub fn advice(self) -> Self {
        Self { is_advice: true, ..self }
    }

    fn told(subject: String, message: &str, fallback: &str) -> Self {
        let (problem, mend) = cause_and_mend(message, fallback);
        Self::new(subject, problem, mend)
    }
}

impl Core {
    pub fn findings(&self) -> Vec<Finding> {
        let mut found = self.worker_findings();
        for (name, queue) in self.queues.iter().filter(|(_, queue)| !queue.activity.active) {
            let finding = Finding::told(format!("ClusterQueue {name}"), &queue.activity.message, "mend what it names");
            found.push(Finding { is_advice: queue.activity.reason == "Stopped", ..finding });
        }
        for (key, local) in
            self.catalog.local_queues.iter().filter(|(_, it)| !self.queues.contains_key(&it.cluster_queue))
        {
            let name = &local.cluster_queue;
            let mend = format!("create it, or make a LocalQueue for one of: {}", nearest(name, self.queues.keys()));
            found.push(Finding::new(
                format!("LocalQueue {key}"),
                &format!("its ClusterQueue {name} does not exist"),
                &mend,
            ));
        }
        found.extend(self.flavor_findings());
        found
    }

    fn worker_findings(&self) -> Vec<Finding> {
        let workers = || self.fleet.workers.iter().filter(|(_, worker)| worker.labels.is_some());
        let listed: BTreeSet<&Name> = self.catalog.cluster_sets.values().flatten().collect();
        let kinds: BTreeSet<&KindRef> = workers().flat_map(|(_, worker)| worker.kinds()).collect();
        let mut found = Vec::new();
        for name in listed.iter().filter(|name| self.fleet.registered(name).is_none()) {
            let mend = format!("run `kubectl fleetq join {name}`, or take it out of the MultiKueueConfig");
            found.push(Finding::new(format!("MultiKueueCluster {name}"), "it is listed, and does not exist", &mend));
        }
        for (name, worker) in workers() {
            let subject = || format!("MultiKueueCluster {name}");
            if let Health::Inactive(activity) = &worker.health {
                let message = format!("{}: {}", activity.reason, activity.message);
                found.push(Finding::told(
                    subject(),
                    &message,
                    "correct its kubeconfig, or run `kubectl fleetq join` again",
                ));
            }
            if !listed.contains(name) {
                let mend = "add it to spec.clusters of a MultiKueueConfig";
                found.push(Finding::new(subject(), "no queue sends jobs there", mend).advice());
            }
            if self.catalog.is_held(name) {
                let mend = format!("run `kubectl fleetq uncordon {name}`");
                found.push(Finding::new(subject(), "it is cordoned", &mend).advice());
            }
            let lacked: Vec<&Name> = kinds.iter().filter(|kind| worker.lacks(kind)).map(|kind| &kind.kind).collect();
            if !lacked.is_empty() {
                let problem = format!("other workers run {}, and it does not", some_of(lacked));
                found.push(Finding::new(subject(), &problem, "install the CRD and its operator there").advice());
            }
        }
        found
    }

    /// A worker that is not active, or that has an autoscaler, may have the nodes after all.
    fn flavor_findings(&self) -> Vec<Finding> {
        let mut places: BTreeMap<&Name, BTreeSet<&Name>> = BTreeMap::new();
        for (queue, dispatch) in self.queues.values().filter_map(|queue| Some((queue, queue.dispatch.as_ref()?))) {
            for flavor in queue.record.groups.iter().flat_map(|group| &group.flavors) {
                places.entry(flavor).or_default().extend(&*dispatch.clusters);
            }
        }
        let finding = |(name, clusters): (&Name, BTreeSet<&Name>)| {
            let labels = &self.catalog.flavors.get(name)?.labels;
            let workers = || clusters.iter().filter_map(|cluster| self.fleet.registered(cluster));
            let is_matched = workers().any(|it| it.nodes.with_gpus().any(|node| node.record.has_labels(labels)));
            let may_grow = clusters.iter().any(|cluster| self.catalog.autoscaling.contains_key(*cluster));
            if is_matched || may_grow || !workers().any(|worker| worker.health == Health::Active) {
                return None;
            }
            let wanted = some_of(labels.iter().map(|(key, value)| format!("{key}={value}")));
            let problem = format!("no node of {} has its labels: {wanted}", some_of(&clusters));
            Some(Finding::new(
                format!("ResourceFlavor {name}"),
                &problem,
                "correct its spec.nodeLabels, or label the nodes",
            ))
        };
        places.into_iter().filter_map(finding).collect()
    }

    /// By active worker: the namespaces from which a queue may send jobs there.
    pub fn namespaces_by_worker(&self) -> BTreeMap<Name, BTreeSet<Name>> {
        let mut all: BTreeMap<Name, BTreeSet<Name>> = BTreeMap::new();
        for (key, local) in &self.catalog.local_queues {
            let dispatch = self.queues.get(&local.cluster_queue).and_then(|queue| queue.dispatch.as_ref());
            for cluster in dispatch.iter().flat_map(|it| &*it.clusters).filter(|name| self.fleet.is_active(name)) {
                all.entry(cluster.clone()).or_default().insert(key.namespace.clone());
            }
        }
        all
    }
}
