//! The administrators' objects, as last observed.

use crate::sorted::Sorted;
use crate::{
    AutoscalingRecord, CheckRecord, ClusterQueueRecord, CohortRecord, FlavorRecord, Key, Labels, LeaseRecord,
    LocalQueueRecord, Name, NodeAdditions, PolicyRecord, ProvisioningRecord, TopologyRecord, WorkerPolicyRecord,
};

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    pub(crate) namespaces: Sorted<Name, Labels>,
    pub(crate) local_queues: Sorted<Key, LocalQueueRecord>,
    pub(crate) cluster_queues: Sorted<Name, ClusterQueueRecord>,
    pub(crate) cohorts: Sorted<Name, CohortRecord>,
    pub(crate) flavors: Sorted<Name, FlavorRecord>,
    pub(crate) topologies: Sorted<Name, TopologyRecord>,
    pub(crate) checks: Sorted<Name, CheckRecord>,
    pub(crate) cluster_sets: Sorted<Name, Vec<Name>>,
    pub(crate) policies: Sorted<Name, PolicyRecord>,
    pub(crate) worker_policies: Sorted<Name, WorkerPolicyRecord>,
    pub(crate) autoscaling: Sorted<Name, AutoscalingRecord>,
    pub(crate) provisioning: Sorted<Name, ProvisioningRecord>,
    pub(crate) leases: Sorted<Name, LeaseRecord>,
    /// The values of all priority classes, ascending.
    pub(crate) priorities: Vec<i32>,
}

impl Catalog {
    pub(crate) fn policy(&self, cluster_queue: &str) -> PolicyRecord {
        self.policies.get(cluster_queue).or_else(|| self.policies.get("default")).copied().unwrap_or_default()
    }

    pub(crate) fn local_queues_in<'a>(&'a self, namespace: &'a Name) -> impl Iterator<Item = &'a Name> {
        let first = Key::new(namespace.clone(), "");
        self.local_queues.keys_from(&first).take_while(|key| key.namespace == *namespace).map(|key| &key.name)
    }

    /// What these flavors together add to a pod template.
    pub(crate) fn additions<'a>(&self, flavors: impl IntoIterator<Item = &'a Name>) -> NodeAdditions {
        let mut all = NodeAdditions::default();
        for flavor in flavors.into_iter().filter_map(|name| self.flavors.get(name)) {
            all.node_labels.extend(flavor.labels.clone());
            for toleration in &flavor.tolerations {
                if !all.tolerations.contains(toleration) {
                    all.tolerations.push(toleration.clone());
                }
            }
        }
        all
    }

    /// A flavor's Topology, by name, and its levels.
    pub(crate) fn topology_of(&self, flavor: &str) -> Option<(&Name, &[Name])> {
        let (name, topology) = self.topologies.get_key_value(self.flavors.get(flavor)?.topology.as_ref()?)?;
        Some((name, &topology.levels))
    }

    /// The cohorts above a queue, nearest first, or the cohort at which the chain runs into itself.
    pub(crate) fn ancestors<'a>(&'a self, queue: &'a ClusterQueueRecord) -> Result<Vec<&'a Name>, &'a Name> {
        let mut chain = Vec::new();
        let mut next = queue.cohort.as_ref();
        while let Some(cohort) = next {
            if chain.contains(&cohort) {
                return Err(cohort);
            }
            chain.push(cohort);
            next = self.cohorts.get(cohort).and_then(|record| record.parent.as_ref());
        }
        Ok(chain)
    }
}
