//! Goes through the ways to give a workload its flavors, in their listed order, as far as quota allows them.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::notes::Notes;
use super::planner::{Planner, Request};
use super::{Shape, Wake};
use crate::fleet::Overlay;
use crate::horizon::Horizon;
use crate::queues::{Column, Lease, Queue, QuotaView};
use crate::records::PODS;
use crate::text::{self, some_of};
use crate::{FlavorResource, Grant, Name, Usage};

/// Flavors combine across pod sets and resource groups. A search ends after looking at this many.
const MOST_FLAVORS_TRIED: usize = 1024;
const MUST_SAVE: &str = " (its QueuePolicy lets it borrow only with the annotation fleetq.dev/checkpoint-interval)";

/// The quota and the room that a search may use.
pub(crate) struct Limits<'a> {
    pub(crate) horizon: Horizon,
    /// A choice must fit each of these.
    pub(crate) quota: Vec<QuotaView<'a>>,
    /// By cluster: free room that is kept for others.
    pub(crate) withheld: FxHashMap<Name, Overlay>,
}

impl Limits<'_> {
    pub(crate) fn overlay(&self, cluster: &str) -> Overlay {
        self.withheld.get(cluster).cloned().unwrap_or_default()
    }
}

/// One flavor for each pod set and resource group.
pub(crate) struct Choice {
    /// The flavors' positions in their groups, by which choices compare as they are listed.
    pub(super) order: Vec<usize>,
    pub(crate) grants: Vec<Grant>,
    pub(crate) usage: Usage,
}

/// What one pod set needs from one resource group, and so from one flavor.
struct Demand<'a> {
    pod_set: usize,
    flavors: &'a [Name],
    amounts: Vec<(&'a Name, i128)>,
}

type Visit<'v> = &'v mut dyn FnMut(Choice, &mut Notes) -> ControlFlow<()>;

struct Walk<'a> {
    planner: &'a Planner<'a>,
    request: &'a Request<'a>,
    limits: &'a Limits<'a>,
    demands: &'a [Demand<'a>],
    notes: &'a mut Notes,
    /// For each demand met so far.
    order: Vec<usize>,
    usage: Usage,
    tried: usize,
}

/// Says so if the workload asks for something that its queue does not have.
pub(super) fn uncovered(shape: &Shape, queue: &Queue) -> Option<String> {
    let mut levels = shape.pod_sets.iter().filter_map(|pod_set| pod_set.topology.binding_level());
    if let Some(level) = levels.next().filter(|_| queue.dispatch.is_none()) {
        return Some(format!(
            "it requires one {level}, but ClusterQueue {} runs jobs on this cluster, whose nodes fleetq does not place \
             by; use a queue that dispatches, or make the level preferred",
            shape.queue
        ));
    }
    let covered = || queue.record.groups.iter().flat_map(|group| &group.resources);
    let mut requested = shape.pod_sets.iter().filter(|set| set.count > 0).flat_map(|set| set.quota().keys());
    let resource = requested.find(|resource| !covered().any(|name| name == *resource))?;
    Some(format!(
        "ClusterQueue {} has no quota for {resource} (it covers {}); add it there or drop the request",
        shape.queue,
        some_of(covered())
    ))
}

fn demands<'a>(request: &Request<'a>) -> Vec<Demand<'a>> {
    let mut demands = Vec::new();
    for (index, (pod_set, count)) in request.shape.pod_sets.iter().zip(&request.counts).enumerate() {
        for group in request.queue.record.groups.iter().filter(|_| *count > 0) {
            let each =
                |resource: &Name| if **resource == *PODS { Some(1) } else { pod_set.quota().get(resource).copied() };
            let amounts: Vec<(&Name, i128)> = (group.resources.iter())
                .filter_map(|resource| Some((resource, i128::from(each(resource)?) * i128::from(*count))))
                .collect();
            if !amounts.is_empty() {
                demands.push(Demand { pod_set: index, flavors: &group.flavors, amounts });
            }
        }
    }
    demands
}

impl Planner<'_> {
    pub(crate) fn limits(&self, horizon: Horizon) -> Limits<'_> {
        let mut quota = vec![self.quota.view(horizon)];
        if horizon == Horizon::Now && !self.claims.held_twice.is_empty() {
            self.claims.held_twice.iter().for_each(|draw| quota[0].apply(draw, -1));
            quota.push(self.quota.view(Horizon::Soon));
        }
        Limits { horizon, quota, withheld: FxHashMap::default() }
    }

    pub(super) fn each_choice(&self, request: &Request<'_>, limits: &Limits<'_>, notes: &mut Notes, visit: Visit<'_>) {
        let (demands, order, usage) = (&demands(request), Vec::new(), Usage::new());
        _ = Walk { planner: self, request, limits, demands, notes, order, usage, tried: 0 }.go_on(visit);
    }
}

impl<'a> Walk<'a> {
    fn go_on(&mut self, visit: Visit<'_>) -> ControlFlow<()> {
        let Some(demand) = self.demands.get(self.order.len()) else { return visit(self.choice(), self.notes) };
        for (position, flavor) in demand.flavors.iter().enumerate() {
            self.tried += 1;
            if self.tried > MOST_FLAVORS_TRIED {
                let obstacle =
                    format!("no more than {MOST_FLAVORS_TRIED} flavor choices are tried; use a node selector");
                self.notes.note(obstacle);
                return ControlFlow::Break(());
            }
            if let Err(obstacle) = self.suits(demand, flavor).and_then(|()| self.affords(demand, flavor)) {
                self.notes.note(format!("flavor {flavor}: {obstacle}"));
                continue;
            }
            let before = self.usage.clone();
            for (counted, amount) in demand.usage(flavor) {
                *self.usage.entry(counted).or_default() += amount;
            }
            self.order.push(position);
            self.go_on(visit)?;
            self.order.pop();
            self.usage = before;
        }
        ControlFlow::Continue(())
    }

    fn chosen(&self) -> impl Iterator<Item = (&'a Demand<'a>, &'a Name)> {
        self.demands.iter().zip(&self.order).map(|(demand, position)| (demand, &demand.flavors[*position]))
    }

    fn choice(&self) -> Choice {
        let mut grants: Vec<Grant> = (self.request.shape.pod_sets.iter().zip(&self.request.counts))
            .map(|(set, count)| Grant { name: set.name.clone(), count: *count, usage: Usage::new(), topology: None })
            .collect();
        for (demand, flavor) in self.chosen() {
            grants[demand.pod_set].usage.extend(demand.usage(flavor));
        }
        Choice { order: self.order.clone(), grants, usage: self.usage.clone() }
    }

    fn suits(&self, demand: &Demand<'_>, name: &Name) -> Result<(), String> {
        let flavors = &self.planner.catalog.flavors;
        let flavor = flavors.get(name).ok_or("it does not exist")?;
        let pod_set = &self.request.shape.pod_sets[demand.pod_set];
        let tolerations = || pod_set.tolerations.iter().chain(&flavor.tolerations);
        if let Some(taint) = flavor.taints.iter().find(|taint| !tolerations().any(|held| held.tolerates(taint))) {
            return Err(format!("the pod does not tolerate its taint {}", taint.key));
        }
        let terms = &pod_set.node_terms;
        let affinity_agrees = terms.is_empty() || terms.iter().any(|term| term.labels.agrees_with(&flavor.labels));
        if !affinity_agrees || !pod_set.node_selector.agrees_with(&flavor.labels) {
            return Err("its node labels contradict the pod's node selector or affinity".to_owned());
        }
        let contradicts = |other: &Name| {
            let mut labels = flavors.get(other).into_iter().flat_map(|other| &other.labels);
            labels.any(|(key, value)| flavor.labels.get(key).is_some_and(|own| own != value))
        };
        match self.chosen().find(|(earlier, other)| earlier.pod_set == demand.pod_set && contradicts(other)) {
            Some((_, other)) => Err(format!("its node labels contradict those of flavor {other}")),
            None => Ok(()),
        }
    }

    fn affords(&mut self, demand: &Demand<'_>, flavor: &Name) -> Result<(), String> {
        let (quota, shape) = (self.planner.quota, self.request.shape);
        let (name, idle) = (&shape.queue, quota.view(Horizon::Ever));
        for (counted, amount) in demand.usage(flavor) {
            let needed = amount + self.usage.get(&counted).unwrap_or(&0);
            let (resource, cell) = (&counted.resource, quota.queue(name).zip(quota.column(&counted)));
            if let Some((lease, (_, column))) = quota.lease_of(name).zip(cell) {
                self.lease_affords(lease, column, needed)?;
                continue;
            }
            let room =
                |view: &QuotaView<'_>, may_borrow| cell.map_or(0, |(id, column)| view.room(id, column, may_borrow));
            let show = |amount| text::amount(resource, amount);
            let unless_it_saves =
                |view: &QuotaView<'_>| if !shape.may_borrow && needed <= room(view, true) { MUST_SAVE } else { "" };
            // A stored amount has 64 bits, however much a cohort's quotas add up to.
            let ceiling = room(&idle, shape.may_borrow).min(i64::MAX.into());
            if needed > ceiling {
                let mend = unless_it_saves(&idle);
                let (needed, ceiling) = (show(needed), show(ceiling));
                return Err(format!(
                    "it needs {needed} {resource}, and ClusterQueue {name} can have at most {ceiling}{mend}"
                ));
            }
            if let Some(view) = self.limits.quota.iter().find(|view| needed > room(view, shape.may_borrow)) {
                self.notes.wait_for(quota.tree_of(name).map(Wake::Quota));
                if let Some((_, column)) = cell {
                    self.notes.lacks_quota(column, needed);
                }
                let (needed, mend) = (show(needed), unless_it_saves(view));
                return Err(format!("insufficient unused quota for {resource}, of which it needs {needed}{mend}"));
            }
        }
        Ok(())
    }

    fn lease_affords(&mut self, lease: &Lease, column: Column, needed: i128) -> Result<(), String> {
        let (quota, name) = (self.planner.quota, &lease.name);
        let (resource, idle) = (quota.resource(column), quota.view(Horizon::Ever));
        for (at, view) in std::iter::once(&idle).chain(&self.limits.quota).enumerate() {
            let reach = lease.reach(view, column, needed).min(i64::MAX.into());
            if reach >= needed {
                continue;
            }
            let limit = match (lease.allowance(view, column) <= reach - lease.own_room(view, column), at) {
                (true, _) => "its spec.limits allow no more",
                (false, 0) => "its donors own no more",
                (false, _) => "the rest of its donors' quota is in use",
            };
            if at > 0 {
                self.notes.wait_for(quota.tree_of(&self.request.shape.queue).map(Wake::Quota));
            }
            let [needed, reach, short] = [needed, reach, needed - reach].map(|amount| text::amount(resource, amount));
            return Err(format!(
                "it needs {needed} {resource}, and can have {reach} under QuotaLease {name}, which is {short} too few: {limit}"
            ));
        }
        Ok(())
    }
}

impl Demand<'_> {
    fn usage(&self, flavor: &Name) -> impl Iterator<Item = (FlavorResource, i128)> {
        let counted = |resource: &Name| FlavorResource { flavor: flavor.clone(), resource: resource.clone() };
        self.amounts.iter().map(move |(resource, amount)| (counted(resource), *amount))
    }
}
