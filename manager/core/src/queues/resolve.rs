//! Whether a ClusterQueue can admit, and where it sends its jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Catalog;
use crate::fleet::{Fleet, Health};
use crate::text::some_of;
use crate::{Activity, CheckController, ClusterQueueRecord, Name, PolicyRecord, Reclaim, StopPolicy, WithinQueue};

pub(crate) const PROVISIONING_CHECK: &str = "fleetq does not run checks of kueue.x-k8s.io/provisioning-request; take \
    this one out of its ClusterQueues, and name its ProvisioningRequestConfig in spec.autoscaling of the WorkerPolicy of \
    each autoscaled worker";

/// A ClusterQueue with its references followed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Queue {
    pub(crate) record: ClusterQueueRecord,
    pub(crate) activity: Activity,
    pub(crate) dispatch: Option<Dispatch>,
    pub(crate) policy: PolicyRecord,
    /// With aging: the values of all priority classes, ascending.
    pub(crate) rungs: Vec<i32>,
    /// Whether any queue has backfill, so that time limits tell workloads apart.
    pub(crate) minds_time_limits: bool,
    /// Whether its workloads are heroes.
    pub(crate) has_lease: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dispatch {
    pub(crate) check: Name,
    pub(crate) clusters: Arc<[Name]>,
}

/// By dispatch check: where it leads, and whether it can be used. Thousands of queues may share one.
pub(super) struct Routes<'a>(BTreeMap<&'a Name, (Dispatch, Option<Activity>)>);

impl<'a> Routes<'a> {
    pub(super) fn new(catalog: &'a Catalog, fleet: &Fleet) -> Self {
        let routes = catalog.checks.iter().filter_map(|(name, check)| {
            let CheckController::Dispatch { config } = &check.controller else { return None };
            let clusters = config.as_ref().and_then(|config| catalog.cluster_sets.get(config));
            let dispatch =
                Dispatch { check: name.clone(), clusters: clusters.into_iter().flatten().cloned().collect() };
            Some((name, (dispatch, check_activity(config.as_ref(), catalog, fleet))))
        });
        Self(routes.collect())
    }
}

impl Queue {
    pub(super) fn resolve(name: &str, record: &ClusterQueueRecord, catalog: &Catalog, routes: &Routes<'_>) -> Self {
        let dispatch = record.checks.iter().find_map(|rule| Some(routes.0.get(&rule.check)?.0.clone()));
        let mut faults = own_faults(record, catalog);
        faults.extend(flavor_faults(record, catalog));
        faults.extend(check_faults(record, catalog, routes));
        let activity = match faults.first() {
            None => Activity::active("Ready", "It admits workloads"),
            Some((reason, _)) => {
                let messages: Vec<&str> = faults.iter().map(|(_, message)| message.as_str()).collect();
                Activity::inactive(reason, &messages.join("; "))
            }
        };
        let policy = catalog.policy(name);
        let rungs = if policy.aging.is_some() { catalog.priorities.clone() } else { Vec::new() };
        let minds_time_limits = catalog.policies.values().any(|policy| policy.backfill);
        Self { record: record.clone(), activity, dispatch, policy, rungs, minds_time_limits, has_lease: false }
    }

    /// Whether a blocked head holds up all behind it. Backfill guards the head in another way.
    pub(crate) fn is_strict(&self) -> bool {
        self.record.strict_fifo && !self.policy.backfill
    }

    pub(crate) fn allows_preemption(&self) -> bool {
        let rules = self.record.preemption;
        self.has_lease || rules.within_queue != WithinQueue::Never || rules.reclaim != Reclaim::Never
    }

    /// The checks that a workload must pass if it is given these flavors, or all if none are chosen yet.
    pub(crate) fn checks_for(&self, flavors: Option<&BTreeSet<&Name>>) -> Vec<Name> {
        let applies =
            |on: &[Name]| on.is_empty() || flavors.is_none_or(|used| on.iter().any(|name| used.contains(name)));
        let dispatches = |check: &Name| self.dispatch.as_ref().is_some_and(|dispatch| dispatch.check == *check);
        let rules = self.record.checks.iter().filter(|rule| applies(&rule.on_flavors) || dispatches(&rule.check));
        rules.map(|rule| rule.check.clone()).collect::<BTreeSet<Name>>().into_iter().collect()
    }
}

/// A condition's reason, and a message with the mend.
type Fault = (&'static str, String);

fn own_faults(record: &ClusterQueueRecord, catalog: &Catalog) -> Vec<Fault> {
    let mut faults = Vec::new();
    if record.deleting {
        faults.push(("Terminating", "it is being deleted, and goes when its last workload has ended".to_owned()));
    }
    if record.stop != StopPolicy::None {
        faults.push(("Stopped", "it is stopped; set spec.stopPolicy to None to resume it".to_owned()));
    }
    faults.extend(record.problem.iter().map(|problem| ("Invalid", problem.to_string())));
    match catalog.ancestors(record) {
        Err(cohort) => {
            faults.push(("CohortCycle", format!("Cohort {cohort} is its own ancestor; change its spec.parentName")));
        }
        Ok(cohorts) => faults.extend(cohorts.into_iter().filter_map(|name| {
            let problem = catalog.cohorts.get(name)?.problem.as_ref()?;
            Some(("Invalid", format!("Cohort {name}: {problem}")))
        })),
    }
    faults
}

fn flavor_faults(record: &ClusterQueueRecord, catalog: &Catalog) -> Vec<Fault> {
    let fault = |name: &Name| match catalog.flavors.get(name) {
        None => Some(("FlavorNotFound", format!("ResourceFlavor {name} does not exist; create it or take it out"))),
        Some(flavor) => {
            let topology = flavor.topology.as_ref().filter(|topology| !catalog.topologies.contains_key(*topology))?;
            Some((
                "TopologyNotFound",
                format!("Topology {topology} of ResourceFlavor {name} does not exist; create it"),
            ))
        }
    };
    record.groups.iter().flat_map(|group| &group.flavors).filter_map(fault).collect()
}

fn check_faults(record: &ClusterQueueRecord, catalog: &Catalog, routes: &Routes<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    let (mut dispatching, mut provisioning) = (BTreeSet::new(), None);
    for rule in &record.checks {
        let name = &rule.check;
        let mut inactive = |why: &str| faults.push(("AdmissionCheckInactive", format!("AdmissionCheck {name}: {why}")));
        match catalog.checks.get(name).map(|check| &check.controller) {
            None => faults.push(("AdmissionCheckNotFound", format!("AdmissionCheck {name} does not exist; create it"))),
            Some(CheckController::Other { active, provisions_nodes }) => {
                if *provisions_nodes {
                    inactive(PROVISIONING_CHECK);
                } else if !active {
                    inactive("its controller has not set it Active");
                }
                provisioning = provisioning.or(provisions_nodes.then_some(name));
            }
            Some(CheckController::Dispatch { .. }) => {
                let activity = routes.0.get(name).and_then(|(_, activity)| activity.as_ref());
                if let Some(activity) = activity.filter(|found| !found.active) {
                    inactive(&activity.message);
                }
                dispatching.insert(name);
                let mut flavors = record.groups.iter().flat_map(|group| &group.flavors);
                if !rule.on_flavors.is_empty() && flavors.any(|flavor| !rule.on_flavors.contains(flavor)) {
                    let message = format!("AdmissionCheck {name} must cover every flavor; remove its onFlavors");
                    faults.push(("MultiKueueAdmissionCheckAppliedPerFlavor", message));
                }
            }
        }
    }
    if dispatching.len() > 1 {
        let message = format!("the checks {} all dispatch; keep one", some_of(&dispatching));
        faults.push(("MultipleMultiKueueAdmissionChecks", message));
    }
    if let Some(name) = provisioning.filter(|_| !dispatching.is_empty()) {
        let message =
            format!("AdmissionCheck {name} would add nodes to the manager cluster, not to a worker; remove it");
        faults.insert(0, ("MultiKueueWithProvisioningRequest", message));
    }
    faults
}

/// Whether a dispatch check has anywhere to send jobs. `None` while some of its workers have not been tried yet.
pub(crate) fn check_activity(config: Option<&Name>, catalog: &Catalog, fleet: &Fleet) -> Option<Activity> {
    let Some(config) = config else {
        return Some(Activity::inactive("BadConfig", "spec.parameters must name a MultiKueueConfig of kueue.x-k8s.io"));
    };
    let Some(clusters) = catalog.cluster_sets.get(config) else {
        return Some(Activity::inactive("BadConfig", &format!("MultiKueueConfig {config} does not exist; create it")));
    };
    let any_active = clusters.iter().any(|name| fleet.is_active(name));
    let down: Vec<String> = (clusters.iter())
        .filter_map(|name| match fleet.health(name) {
            None => Some(format!("{name} (no such MultiKueueCluster)")),
            Some(Health::Inactive(activity)) => Some(format!("{name} ({})", activity.reason)),
            Some(Health::Active | Health::Connecting) => None,
        })
        .collect();
    if !any_active && down.len() < clusters.len() {
        return None;
    }
    Some(match (any_active, down.is_empty()) {
        (true, true) => Activity::active("Active", "It has workers to dispatch to"),
        (true, false) => Activity::active("SomeActiveClusters", format!("Not active: {}", some_of(&down))),
        (false, _) => Activity::inactive("NoUsableClusters", &format!("no worker is active: {}", some_of(&down))),
    })
}
