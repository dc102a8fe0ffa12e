//! Takes in changes of configuration, and has only those workloads looked at that a change concerns.

use super::resolve::Routes;
use super::{Catalog, Queue};
use crate::admission::Gates;
use crate::sorted::Sorted;
use crate::{ClusterQueueRecord, Core, Key, Labels, LocalQueueRecord, Name, PolicyRecord};

impl Core {
    pub(crate) fn configure<V: PartialEq>(
        &mut self,
        kind: fn(&mut Catalog) -> &mut Sorted<Name, V>,
        name: &Name,
        record: Option<V>,
    ) {
        self.reconfigured |= kind(&mut self.catalog).store(name, record);
    }

    /// For what shows in the workers' statuses.
    pub(crate) fn configure_workers<V: PartialEq>(
        &mut self,
        kind: fn(&mut Catalog) -> &mut Sorted<Name, V>,
        name: &Name,
        record: Option<V>,
    ) {
        if kind(&mut self.catalog).store(name, record) {
            self.reconfigured = true;
            self.reports.workers.extend(self.fleet.workers.keys().cloned());
        }
    }

    pub(crate) fn observe_cluster_queue(&mut self, name: &Name, record: Option<ClusterQueueRecord>) {
        // One that is deleted and made again as it was needs a status, though nothing derived from it changes.
        if record.is_none() {
            self.reports.cluster_queues.insert(name.clone());
        }
        self.configure(|all| &mut all.cluster_queues, name, record);
    }

    pub(crate) fn observe_namespace(&mut self, name: &Name, labels: Option<Labels>) {
        if self.catalog.namespaces.store(name, labels) {
            self.revisit_namespace(name, |_, _| true);
        }
    }

    pub(crate) fn observe_local_queue(&mut self, key: &Key, record: Option<LocalQueueRecord>) {
        if self.catalog.local_queues.store(key, record) {
            self.reports.local_queues.insert(key.clone());
            self.reports.pressing = true;
            // Workloads in a queue that does not exist list those that do.
            self.revisit_namespace(&key.namespace, |catalog, queue| {
                queue == key || !catalog.local_queues.contains_key(queue)
            });
        }
    }

    pub(crate) fn observe_policy(&mut self, name: &Name, record: Option<PolicyRecord>) {
        if self.catalog.policies.store(name, record) {
            self.reconfigured = true;
            self.entries.dirty.extend(self.fleet.workers.values().flat_map(|worker| &worker.entries));
        }
    }

    pub(crate) fn observe_priority_classes(&mut self, mut values: Vec<i32>) {
        values.sort_unstable();
        values.dedup();
        self.reconfigured |= self.catalog.priorities != values;
        self.catalog.priorities = values;
    }

    fn revisit_namespace(&mut self, namespace: &Name, concerned: impl Fn(&Catalog, &Key) -> bool) {
        for (key, account) in &self.ledger.local_queues {
            if key.namespace == *namespace && concerned(&self.catalog, key) {
                self.entries.dirty.extend(&account.members);
            }
        }
    }

    pub(crate) fn derive_queues(&mut self) {
        self.judge_leases();
        self.quota = std::mem::take(&mut self.quota).rebuilt(
            &self.catalog,
            self.leases.active(&self.catalog),
            self.occupants.all(),
        );
        let routes = Routes::new(&self.catalog, &self.fleet);
        let resolve = |(name, record): (&Name, &ClusterQueueRecord)| {
            let has_lease = self.quota.lease_of(name).is_some();
            (name.clone(), Queue { has_lease, ..Queue::resolve(name, record, &self.catalog, &routes) })
        };
        let derived = self.catalog.cluster_queues.iter().map(resolve).collect();
        let before: Sorted<Name, Queue> = std::mem::replace(&mut self.queues, derived);
        self.shifted = true;
        self.lines.wake_all();
        self.gates = Gates::default();
        self.claims.forget_searches();
        // They are in the terms of the old forest, and views may be asked for before claims are reviewed.
        self.claims.held_twice.clear();
        self.reports.configuration = true;
        let changed = |name: &Name| before.get(name) != self.queues.get(name);
        for (name, queue) in self.queues.iter().filter(|(name, _)| changed(name)) {
            self.lines.set_strict(name, queue.is_strict());
            self.reports.cluster_queues.insert(name.clone());
        }
        for (_, account) in self.ledger.cluster_queues.iter().filter(|(name, _)| changed(name)) {
            self.entries.dirty.extend(&account.members);
        }
        let feeding = self.catalog.local_queues.iter().filter(|(_, queue)| changed(&queue.cluster_queue));
        self.reports.local_queues.extend(feeding.map(|(key, _)| key.clone()));
    }
}
