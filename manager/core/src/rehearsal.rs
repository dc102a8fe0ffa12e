//! What a lease would do for a job now, without doing it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use crate::admission::{Plan, Planner, Rank, Request, Shape};
use crate::lifecycle::EntryId;
use crate::preemption::{Claims, Occupant};
use crate::queues::{Queue, QuotaForest};
use crate::records::node_names;
use crate::{Core, Debits, JobRecord, Key, LeaseRecord, Name, Placement, WorkloadRecord};

#[derive(Clone, Debug, PartialEq)]
pub struct Rehearsal {
    /// In rank order. Empty in a queue that does not dispatch.
    pub parts: Vec<RehearsedPart>,
    pub victims: Vec<Casualty>,
    pub debits: Debits,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RehearsedPart {
    pub cluster: Name,
    pub pods: u32,
    pub nodes: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Casualty {
    pub job: Key,
    pub cluster_queue: Name,
    pub clusters: Vec<Name>,
    pub accelerators: i128,
    /// Its accelerators, times how long it has not saved. A checkpoint wait may bring that down.
    pub lost: Duration,
}

impl Core {
    /// Plans as if this lease were the active one of its tree, and the job were first in the lease's queue. An error says
    /// why it would not start.
    pub fn rehearse(
        &self,
        lease: (&Name, &LeaseRecord),
        job: &JobRecord,
        workload: &WorkloadRecord,
    ) -> Result<Rehearsal, Name> {
        self.catalog.root_of(lease.1).map_err(|activity| activity.message)?;
        let name = &lease.1.cluster_queue;
        let queue = self.queues.get(name).ok_or("the manager has yet to read its queues; try again")?;
        let queue = Queue { has_lease: true, ..queue.clone() };
        let leases = self.leases.active(&self.catalog).chain([lease]);
        let quota = QuotaForest::default().rebuilt(&self.catalog, leases, self.occupants.all());
        let shape = Shape {
            queue: name.clone(),
            pod_sets: workload.pod_sets.clone()?,
            kind: Some(job.id.kind_ref()),
            clusters: job.clusters.clone()?,
            max_clusters: job.max_clusters,
            caveats: Vec::new(),
            priority: workload.priority,
            may_preempt: workload.may_preempt,
            may_evict: workload.may_preempt,
            may_borrow: false,
            is_hero: true,
            stay: None,
            brings: None,
        };
        let rank = Rank { priority: Reverse(shape.priority), since: self.now, entry: EntryId::LAST, overdue: false };
        // What claims have in common with their victims is in the terms of the other forest.
        let planner = Planner { quota: &quota, claims: &Claims::default(), ..self.planner() };
        match planner.plan(&Request::new(&shape, &queue, rank), false) {
            Ok(plan) => Ok(self.spell_out(plan)),
            Err((blocked, _)) => {
                Err(blocked.why.map_or("a worker has yet to answer; try again".into(), |why| why.message))
            }
        }
    }

    fn spell_out(&self, Plan { place, debits, victims, .. }: Plan) -> Rehearsal {
        let part = |(cluster, placement): (Name, Placement)| RehearsedPart {
            cluster,
            pods: placement.iter().flat_map(|set| &set.nodes).fold(0, |sum, (_, pods)| sum.saturating_add(*pods)),
            nodes: node_names(&placement).cloned().collect::<BTreeSet<Name>>().into_iter().collect(),
        };
        let casualty = |victim: &Occupant| Casualty {
            job: victim.name.clone(),
            cluster_queue: victim.charge.cluster_queue.clone(),
            clusters: victim.place.iter().map(|(cluster, _)| cluster.clone()).collect(),
            accelerators: victim.accelerators,
            lost: victim.loss(self.now),
        };
        let victims = victims.iter().flatten().filter_map(|condemned| self.occupants.tagged(condemned.victim.tag));
        Rehearsal { parts: place.into_iter().map(part).collect(), victims: victims.map(casualty).collect(), debits }
    }
}
