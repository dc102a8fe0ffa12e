//! What the administrators' objects should show. Reports go out at most once a second.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashSet;

use crate::UsageReport;
use crate::horizon::Horizon;
use crate::queues::{Account, Holding, MemberId, PROVISIONING_CHECK, Queue, check_activity};
use crate::text::{clipped, some_of};
use crate::{
    Action, Activity, CheckController, Core, FlavorResource, Key, Name, QueueReport, Report, StopPolicy, Time,
};

const PERIOD: Duration = Duration::from_secs(1);
/// Counters that never stand still are reported ever more rarely, down to this, as each write is one less for jobs.
const LONGEST_PERIOD: Duration = Duration::from_secs(4);
const SLOWING: Duration = Duration::from_millis(500);

/// What has changed since the last reports.
#[derive(Debug, Default)]
pub(crate) struct Reports {
    pub(crate) cluster_queues: FxHashSet<Name>,
    pub(crate) local_queues: FxHashSet<Key>,
    pub(crate) workers: BTreeSet<Name>,
    /// Those whose health has changed. They are reported as soon as their entries are up to date.
    pub(crate) urgent_workers: BTreeSet<Name>,
    /// The queues last reported as above their quota, which another queue's workloads can mend by ending.
    overdrawn: BTreeSet<Name>,
    /// Stands for every ClusterQueue, cohort, check, flavor and topology.
    pub(crate) configuration: bool,
    /// Stands for every lease, and for every queue that one may have taken from.
    pub(crate) leases: bool,
    /// Whether more than counters has changed.
    pub(crate) pressing: bool,
    last: Time,
    /// How much longer than `PERIOD` counters wait.
    slack: Duration,
}

impl Reports {
    pub(crate) fn touch(&mut self, holding: &Holding) {
        self.cluster_queues.extend(holding.cluster_queue.clone());
        self.local_queues.extend(holding.local_queue.clone());
    }

    pub(crate) fn due(&self) -> Option<Time> {
        let idle = self.cluster_queues.is_empty() && self.local_queues.is_empty() && self.workers.is_empty();
        let is_sweeping = self.configuration || self.leases;
        let slack = if self.pressing || is_sweeping { Duration::ZERO } else { self.slack };
        (!idle || is_sweeping).then(|| self.last + PERIOD + slack)
    }
}

impl Core {
    pub(crate) fn report_due(&mut self) -> bool {
        if self.reports.due().is_none_or(|at| at > self.now) {
            return false;
        }
        let is_restless = self.now.since(self.reports.last) < self.reports.slack + 2 * PERIOD;
        let slack = if is_restless {
            (self.reports.slack + SLOWING).min(LONGEST_PERIOD.saturating_sub(PERIOD))
        } else {
            Duration::ZERO
        };
        let mut due = std::mem::replace(&mut self.reports, Reports { last: self.now, slack, ..Reports::default() });
        due.cluster_queues.extend(std::mem::take(&mut due.overdrawn));
        if due.configuration || due.leases {
            due.cluster_queues.extend(self.queues.keys().cloned());
        }
        if due.leases {
            due.local_queues.extend(self.catalog.local_queues.keys().cloned());
        }
        self.reports.overdrawn =
            due.cluster_queues.iter().filter(|name| self.overdraft(name).is_some()).cloned().collect();
        let mut reports = self.cohort_reports(&due);
        reports.extend(due.cluster_queues.into_iter().filter_map(|name| self.cluster_queue_report(name)));
        reports.extend(due.local_queues.into_iter().filter_map(|key| self.local_queue_report(key)));
        if due.configuration {
            reports.extend(self.configuration_reports());
        }
        if due.leases {
            reports.extend(self.lease_reports());
        }
        self.spend(reports.len());
        self.actions.extend(reports.into_iter().map(Action::Report));
        for name in &due.workers {
            self.report_worker(name);
        }
        true
    }

    fn cluster_queue_report(&self, name: Name) -> Option<Report> {
        let (queue, account) = (self.queues.get(&name)?, self.ledger.cluster_queues.get(&name));
        let in_use = account.is_some_and(|account| account.reserving > 0 || !account.reserved.is_empty());
        let status = queue_report(queue.activity.clone(), Some(queue), account, self.leased(&name));
        let overdraft = self.overdraft(&name).map(|message| ("UsageAboveQuota", message));
        let quota_problem = overdraft.or_else(|| Some(("CohortFlavorNotFound", self.unknown_cohort_flavor(queue)?)));
        let share = self.share(self.quota.queue(&name));
        Some(Report::ClusterQueue { name, status, releasable: queue.record.deleting && !in_use, share, quota_problem })
    }

    fn leased(&self, queue: &str) -> Option<Name> {
        Some(clipped(&self.quota.lease_over(queue)?.notice(&self.quota, queue)?, 4000))
    }

    /// Says so if a queue holds more than it could be given now, as it does when quota is lowered under running jobs.
    fn overdraft(&self, name: &Name) -> Option<Name> {
        let (queue, view) = (self.quota.queue(name)?, self.quota.view(Horizon::Real));
        let is_over = |counted: &&FlavorResource| {
            self.quota
                .column(counted)
                .is_some_and(|column| view.unused(queue, column).max(view.available(queue, column)) < 0)
        };
        let held = self.ledger.cluster_queues.get(name)?.reserved.keys().filter(is_over);
        let over: Vec<String> =
            held.map(|counted| format!("{} of flavor {}", counted.resource, counted.flavor)).collect();
        let mend =
            "They run on, and nothing more of that is admitted until enough of them have ended or quota is raised";
        (!over.is_empty())
            .then(|| format!("Its workloads hold more {} than it owns and can borrow. {mend}", some_of(over)).into())
    }

    fn unknown_cohort_flavor(&self, queue: &Queue) -> Option<Name> {
        self.catalog.ancestors(&queue.record).ok()?.into_iter().find_map(|cohort| {
            let mut flavors = self.catalog.cohorts.get(cohort)?.quotas.keys().map(|counted| &counted.flavor);
            let flavor = flavors.find(|flavor| !self.catalog.flavors.contains_key(*flavor))?;
            Some(format!("Cohort {cohort} has quota in ResourceFlavor {flavor}, which does not exist; create it or take it out").into())
        })
    }

    #[expect(clippy::cast_possible_truncation, reason = "it saturates, and the maximum stands for a weight of zero")]
    pub(crate) fn share(&self, member: Option<MemberId>) -> Option<i64> {
        self.settings.fair_sharing?;
        Some(member.map_or(0, |member| self.quota.view(Horizon::Real).share(member).ceil() as i64))
    }

    fn cohort_reports(&self, due: &Reports) -> Vec<Report> {
        let queues = due.cluster_queues.iter().filter_map(|name| self.catalog.cluster_queues.get(name));
        let above = queues.filter_map(|queue| self.catalog.ancestors(queue).ok()).flatten();
        let all = self.catalog.cohorts.keys().filter(|_| due.configuration);
        let names: BTreeSet<&Name> = above.chain(all).filter(|name| self.catalog.cohorts.contains_key(*name)).collect();
        let report =
            |name: &Name| Some(Report::Cohort { name: name.clone(), share: self.share(self.quota.cohort(name))? });
        names.into_iter().filter_map(report).collect()
    }

    fn local_queue_report(&self, key: Key) -> Option<Report> {
        let local = self.catalog.local_queues.get(&key)?;
        let name = &local.cluster_queue;
        let queue = self.queues.get(name);
        let activity = match queue {
            _ if local.stop != StopPolicy::None => {
                Activity::inactive("Stopped", "it is stopped; set spec.stopPolicy to None to resume it")
            }
            None => Activity::inactive(
                "ClusterQueueDoesNotExist",
                &format!("ClusterQueue {name} does not exist; create it"),
            ),
            Some(queue) if !queue.activity.active => Activity::inactive(
                "ClusterQueueIsInactive",
                &format!("ClusterQueue {name} is inactive: {}", queue.activity.message),
            ),
            Some(_) => Activity::active("Ready", "It takes workloads"),
        };
        let status = queue_report(activity, queue, self.ledger.local_queues.get(&key), self.leased(name));
        Some(Report::LocalQueue { key, status })
    }

    fn configuration_reports(&self) -> Vec<Report> {
        let catalog = &self.catalog;
        let queues = || catalog.cluster_queues.values();
        let checks = catalog.checks.iter().map(|(name, check)| Report::Check {
            name: name.clone(),
            activity: match &check.controller {
                CheckController::Dispatch { config } => check_activity(config.as_ref(), catalog, &self.fleet),
                CheckController::Other { provisions_nodes, .. } => {
                    provisions_nodes.then(|| Activity::inactive("NotSupported", PROVISIONING_CHECK))
                }
            },
            releasable: check.deleting && !queues().flat_map(|queue| &queue.checks).any(|rule| rule.check == *name),
        });
        let quotas =
            || queues().map(|queue| &queue.quotas).chain(catalog.cohorts.values().map(|cohort| &cohort.quotas));
        let flavors = catalog.flavors.iter().map(|(name, flavor)| Report::Flavor {
            name: name.clone(),
            releasable: flavor.deleting
                && !quotas().flat_map(|quotas| quotas.keys()).any(|counted| counted.flavor == *name),
        });
        let topologies = catalog.topologies.iter().map(|(name, topology)| Report::Topology {
            name: name.clone(),
            releasable: topology.deleting
                && catalog.flavors.values().all(|flavor| flavor.topology.as_ref() != Some(name)),
        });
        checks.chain(flavors).chain(topologies).collect()
    }
}

fn queue_report(
    activity: Activity,
    queue: Option<&Queue>,
    account: Option<&Account>,
    leased: Option<Name>,
) -> QueueReport {
    let empty = Account::default();
    let account = account.unwrap_or(&empty);
    let mut usage = Vec::new();
    for (record, group) in queue.iter().flat_map(|queue| queue.record.groups.iter().map(|group| (&queue.record, group)))
    {
        for (flavor, resource) in
            group.flavors.iter().flat_map(|flavor| group.resources.iter().map(move |name| (flavor, name)))
        {
            let counted = FlavorResource { flavor: flavor.clone(), resource: resource.clone() };
            usage.push(UsageReport {
                nominal: record.quotas.get(&counted).map_or(0, |quota| quota.nominal),
                reserved: account.reserved.get(&counted).copied().unwrap_or(0),
                admitted: account.used.get(&counted).copied().unwrap_or(0),
                counted,
            });
        }
    }
    QueueReport {
        activity,
        pending: account.pending,
        reserving: account.reserving,
        admitted: account.admitted,
        usage,
        leased,
    }
}
