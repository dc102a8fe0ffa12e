//! The administrators' objects.

use std::time::Duration;

use fleetq_core::{Aging, Budget, Failover, Fungibility, PreemptionRules, Reclaim, VictimOrder, Weight, WithinQueue};
use fleetq_core::{CheckController, CheckRecord, CheckRule, ClusterQueueRecord, CohortRecord, FlavorRecord};
use fleetq_core::{ClusterOrder, WorkerPolicyRecord};
use fleetq_core::{FlavorResource, LocalQueueRecord, Name, PolicyRecord, Quota, Quotas, ResourceGroup, StopPolicy};
use fleetq_crds::fleet::{self, QueuePolicy};
use fleetq_crds::kueue::{self, MULTIKUEUE_CONTROLLER};
use fleetq_crds::{GoDuration, Quantity, QuantityError, excerpt};

use super::matching::{labels, names, selector, taint, toleration};
use super::workers::failover;
use crate::workers::Source;

const PROVISIONING_CONTROLLER: &str = "kueue.x-k8s.io/provisioning-request";

pub(crate) fn cluster_queue(queue: &kueue::ClusterQueue) -> ClusterQueueRecord {
    let spec = &queue.spec;
    let group = |group: &kueue::ResourceGroup| ResourceGroup {
        resources: names(&group.covered_resources),
        flavors: names(group.flavors.iter().map(|flavor| &flavor.name)),
    };
    let rules = spec.admission_checks_strategy.iter().flat_map(|strategy| &strategy.admission_checks);
    let (quotas, problem) = quotas(&spec.resource_groups);
    let weight = weight(spec.fair_sharing.as_ref());
    ClusterQueueRecord {
        cohort: named(spec.cohort_name.as_deref()),
        groups: spec.resource_groups.iter().map(group).collect(),
        quotas,
        namespaces: spec.namespace_selector.as_ref().map(selector),
        strict_fifo: spec.queueing_strategy == kueue::QueueingStrategy::StrictFIFO,
        stop: stop_policy(spec.stop_policy),
        checks: rules
            .map(|rule| CheckRule { check: rule.name.as_str().into(), on_flavors: names(&rule.on_flavors) })
            .collect(),
        preemption: spec.preemption.as_ref().map(preemption).unwrap_or_default(),
        fungibility: spec.flavor_fungibility.as_ref().map(fungibility).unwrap_or_default(),
        weight: weight.clone().unwrap_or_default(),
        deleting: queue.metadata.deletion_timestamp.is_some(),
        problem: problem.or(weight.err()),
    }
}

pub(crate) fn cohort(cohort: &kueue::Cohort) -> CohortRecord {
    let (quotas, problem) = quotas(&cohort.spec.resource_groups);
    let weight = weight(cohort.spec.fair_sharing.as_ref());
    CohortRecord {
        parent: named(cohort.spec.parent_name.as_deref()),
        quotas,
        weight: weight.clone().unwrap_or_default(),
        problem: problem.or(weight.err()),
    }
}

fn preemption(rules: &kueue::ClusterQueuePreemption) -> PreemptionRules {
    let borrowing = rules.borrow_within_cohort.as_ref();
    PreemptionRules {
        within_queue: match rules.within_cluster_queue {
            kueue::WithinClusterQueue::Never => WithinQueue::Never,
            kueue::WithinClusterQueue::LowerPriority => WithinQueue::LowerPriority,
            kueue::WithinClusterQueue::LowerOrNewerEqualPriority => WithinQueue::LowerOrNewerEqualPriority,
        },
        reclaim: match rules.reclaim_within_cohort {
            kueue::ReclaimWithinCohort::Never => Reclaim::Never,
            kueue::ReclaimWithinCohort::LowerPriority => Reclaim::LowerPriority,
            kueue::ReclaimWithinCohort::Any => Reclaim::Any,
        },
        borrow_up_to: borrowing
            .filter(|borrowing| borrowing.policy == kueue::BorrowWithinCohortPolicy::LowerPriority)
            .map(|borrowing| borrowing.max_priority_threshold.unwrap_or(i32::MAX)),
    }
}

fn fungibility(rules: &kueue::FlavorFungibility) -> Fungibility {
    Fungibility {
        stops_at_borrowing: rules.when_can_borrow == kueue::FlavorFungibilityPolicy::MayStopSearch,
        stops_at_preemption: rules.when_can_preempt == kueue::FlavorFungibilityPolicy::MayStopSearch,
        prefers_preemption: rules.preference == Some(kueue::FlavorFungibilityPreference::PreemptionOverBorrowing),
    }
}

#[expect(clippy::cast_precision_loss, reason = "only the ratios of weights matter")]
fn weight(sharing: Option<&kueue::FairSharing>) -> Result<Weight, Name> {
    let Some(weight) = sharing.and_then(|sharing| sharing.weight.as_ref()) else { return Ok(Weight::default()) };
    // Reading it as cpu gives thousandths.
    let thousandths = match weight.amount("cpu") {
        Ok(thousandths) => thousandths,
        Err(QuantityError::TooLarge) => i64::MAX,
        Err(error) => return Err(format!("spec.fairSharing.weight: {} {error}", excerpt(weight.as_str())).into()),
    };
    Ok(Weight(thousandths as f64 / 1000.0))
}

/// The webhook refuses these faults, but an object may be older than the webhook.
fn quotas(groups: &[kueue::ResourceGroup]) -> (Quotas, Option<Name>) {
    let (mut quotas, mut problem) = (Quotas::new(), None);
    let mut covered: Vec<&String> = groups.iter().flat_map(|group| &group.covered_resources).collect();
    covered.sort_unstable();
    if let Some([twice, _]) = covered.windows(2).find(|pair| pair[0] == pair[1]) {
        problem = Some(format!("spec.resourceGroups covers {twice} twice; keep it in one group"));
    }
    for flavor in groups.iter().flat_map(|group| &group.flavors) {
        for quota in &flavor.resources {
            let mut amount = |quantity: &Quantity| match quantity.amount(&quota.name) {
                Ok(amount) => amount,
                // People write a huge quota to mean that there is no limit.
                Err(QuantityError::TooLarge) => i64::MAX,
                Err(error) => {
                    problem =
                        Some(format!("spec.resourceGroups, flavor {}, resource {}: {error}", flavor.name, quota.name));
                    0
                }
            };
            let limits = Quota {
                nominal: amount(&quota.nominal_quota),
                borrowing_limit: quota.borrowing_limit.as_ref().map(&mut amount),
                lending_limit: quota.lending_limit.as_ref().map(&mut amount),
            };
            quotas.insert(
                FlavorResource { flavor: flavor.name.as_str().into(), resource: quota.name.as_str().into() },
                limits,
            );
        }
    }
    (quotas, problem.map(Name::from))
}

pub(crate) fn local_queue(queue: &kueue::LocalQueue) -> LocalQueueRecord {
    let cluster_queue = queue.spec.cluster_queue.as_deref().unwrap_or_default().into();
    LocalQueueRecord { cluster_queue, stop: stop_policy(queue.spec.stop_policy) }
}

pub(crate) fn flavor(flavor: &kueue::ResourceFlavor) -> FlavorRecord {
    let spec = &flavor.spec;
    let taints = spec.node_taints.iter();
    FlavorRecord {
        labels: labels(&spec.node_labels),
        taints: taints
            .filter_map(|one| taint(&one.key, one.value.as_deref().unwrap_or_default(), &one.effect))
            .collect(),
        tolerations: spec.tolerations.iter().map(toleration).collect(),
        topology: named(spec.topology_name.as_deref()),
        deleting: flavor.metadata.deletion_timestamp.is_some(),
    }
}

pub(crate) fn check(check: &kueue::AdmissionCheck) -> CheckRecord {
    let spec = &check.spec;
    let controller = if spec.controller_name == MULTIKUEUE_CONTROLLER {
        let config = spec
            .parameters
            .as_ref()
            .filter(|named| named.api_group == kueue::GROUP && named.kind == "MultiKueueConfig");
        CheckController::Dispatch { config: config.map(|config| config.name.as_str().into()) }
    } else {
        let mut conditions = check.status.iter().flat_map(|status| &status.conditions);
        CheckController::Other {
            active: conditions.any(|condition| condition.type_ == "Active" && condition.status == "True"),
            provisions_nodes: spec.controller_name == PROVISIONING_CONTROLLER,
        }
    };
    CheckRecord { controller, deleting: check.metadata.deletion_timestamp.is_some() }
}

pub(crate) fn cluster_set(config: &kueue::MultiKueueConfig) -> Vec<Name> {
    names(&config.spec.clusters)
}

pub(crate) fn source(cluster: &kueue::MultiKueueCluster) -> Source {
    let kueue::ClusterSource { kube_config, cluster_profile_ref } = &cluster.spec.cluster_source;
    match kube_config {
        Some(file) if file.location_type == kueue::LocationType::Path => Source::Path(file.location.clone()),
        Some(secret) => Source::Secret(secret.location.clone()),
        None => Source::ClusterProfile(cluster_profile_ref.clone().unwrap_or_default().name),
    }
}

/// A setting that [`fleet::QueuePolicySpec::faults`] names has its default.
pub(crate) fn policy(policy: &QueuePolicy) -> PolicyRecord {
    let (spec, default) = (&policy.spec, PolicyRecord::default());
    let (keep, rules) = (spec.keep_on_worker.clone().unwrap_or_default(), spec.preemption.clone().unwrap_or_default());
    let any = |duration: Option<GoDuration>| duration?.to_std().ok();
    let long = |duration: &GoDuration| duration.at_least(Duration::from_secs(1)).ok();
    let aging = |aging: &fleet::Aging| Some(Aging { interval: long(&aging.interval)?, ceiling: aging.ceiling });
    let budget = |budget: fleet::PreemptionBudget| {
        let preemptions = u32::try_from(budget.preemptions).ok().filter(|count| *count > 0)?;
        Some(Budget { preemptions, shield: long(&budget.shield)? })
    };
    PolicyRecord {
        aging: spec.aging.as_ref().and_then(aging),
        backfill: spec.backfill.unwrap_or(default.backfill),
        cluster_order: match spec.placement.unwrap_or_default() {
            fleet::Placement::Pack => ClusterOrder::Pack,
            fleet::Placement::Spread => ClusterOrder::Spread,
            fleet::Placement::InOrder => ClusterOrder::InOrder,
        },
        victim_order: match rules.victim_order {
            fleet::VictimOrder::Newest => VictimOrder::Newest,
            fleet::VictimOrder::LeastLostWork => VictimOrder::LeastLostWork,
        },
        min_runtime: any(rules.min_runtime).unwrap_or(default.min_runtime),
        budget: rules.budget.and_then(budget),
        checkpoint_wait: any(rules.checkpoint_wait).unwrap_or(default.checkpoint_wait),
        max_lost_work: rules.max_lost_work.as_ref().and_then(long).unwrap_or(default.max_lost_work),
        max_grace: spec.max_termination_grace.as_ref().and_then(long).unwrap_or(default.max_grace),
        checkpoint_to_borrow: spec.require_checkpoint_to_borrow.unwrap_or(default.checkpoint_to_borrow),
        idle_timeout: spec.idle_timeout.as_ref().and_then(long),
        keep_succeeded: any(keep.succeeded).unwrap_or(default.keep_succeeded),
        keep_failed: any(keep.failed).unwrap_or(default.keep_failed),
        failover: spec.failover.map_or(default.failover, failover),
        allowed_failover: spec.allowed_failover.as_ref().map_or(default.allowed_failover, |allowed| {
            Failover::ALL.map(|mode| allowed.iter().any(|allowed| failover(*allowed) == mode))
        }),
    }
}

pub(crate) fn worker_policy(policy: &fleet::WorkerPolicy) -> WorkerPolicyRecord {
    WorkerPolicyRecord {
        cost: policy.spec.cost.unwrap_or(0).into(),
        stop: stop_policy(policy.spec.stop_policy.unwrap_or_default()),
    }
}

fn stop_policy(policy: kueue::StopPolicy) -> StopPolicy {
    match policy {
        kueue::StopPolicy::None => StopPolicy::None,
        kueue::StopPolicy::Hold => StopPolicy::Hold,
        kueue::StopPolicy::HoldAndDrain => StopPolicy::HoldAndDrain,
    }
}

fn named(name: Option<&str>) -> Option<Name> {
    name.filter(|name| !name.is_empty()).map(Name::from)
}
