//! The teams' queues: made up where the manifests have none, and looked up by the trace's names.

use std::collections::BTreeSet;

use anyhow::bail;
use fleetq_core::{
    ClusterQueueRecord, FlavorRecord, FlavorResource, Key, LocalQueueRecord, Name, PreemptionRules, Quota, Quotas,
    Reclaim, ResourceGroup, StopPolicy, WithinQueue, some_of,
};
use fleetq_crds::excerpt;

use super::shares;
use crate::simulate::{Options, manifests::Manifests, options::Split, trace::Trace};

const USUAL_GPU: &str = "nvidia.com/gpu";
/// Names the cohort, the flavor and the namespace that are made up.
const MADE_UP: &str = "simulated";

/// Gives each team a ClusterQueue that lends, reclaims, and preempts its own jobs of lower priority.
pub(super) fn make_up(options: &Options, trace: &Trace, manifests: &mut Manifests) {
    let (mut demands, mut largest) = (vec![0; trace.teams.len()], vec![0; trace.teams.len()]);
    if let Split::Demand = options.split.unwrap_or_default() {
        for job in trace.jobs.iter().filter(|job| job.gpus <= options.gpus_per_cluster * job.max_clusters) {
            demands[job.team] += job.duration.as_millis() * u128::from(job.gpus);
            largest[job.team] = largest[job.team].max(job.gpus.into());
        }
    }
    let fleet = u64::from(options.clusters) * u64::from(options.gpus_per_cluster);
    let resource = Name::from(options.gpu_resource.as_deref().unwrap_or(USUAL_GPU));
    let counted = FlavorResource { flavor: MADE_UP.into(), resource: resource.clone() };
    for (team, share) in trace.teams.iter().zip(shares::split(fleet, &demands, &largest)) {
        let queue = ClusterQueueRecord {
            cohort: (!options.hard_quotas).then(|| MADE_UP.into()),
            groups: vec![ResourceGroup { resources: vec![resource.clone()], flavors: vec![MADE_UP.into()] }],
            quotas: Quotas::from([(counted.clone(), Quota { nominal: share.cast_signed(), ..Quota::default() })]),
            preemption: PreemptionRules {
                within_queue: WithinQueue::LowerPriority,
                reclaim: Reclaim::Any,
                borrow_up_to: None,
            },
            ..ClusterQueueRecord::default()
        };
        manifests.cluster_queues.insert(team.name.clone(), queue);
    }
    manifests.flavors.insert(MADE_UP.into(), FlavorRecord::default());
}

/// The resource that the trace's GPUs stand for.
pub(super) fn gpu_resource(options: &Options, manifests: &Manifests, notes: &mut Vec<String>) -> anyhow::Result<Name> {
    let groups = manifests.cluster_queues.values().flat_map(|queue| &queue.groups);
    let covered: BTreeSet<&Name> = groups.flat_map(|group| &group.resources).collect();
    // Jobs may ask for a resource that the Configuration has charged as others.
    let inputs: Vec<Name> = manifests.charging.transformations.keys().map(|input| input.as_str().into()).collect();
    let known: BTreeSet<&Name> = covered.iter().copied().chain(&inputs).collect();
    let those = |is_meant: &dyn Fn(&str) -> bool| known.iter().filter(|name| is_meant(name)).collect::<Vec<_>>();
    let candidates = match &options.gpu_resource {
        Some(wanted) => those(&|name| name == wanted),
        None => Some(those(&|name| name.ends_with("/gpu")))
            .filter(|gpus| !gpus.is_empty())
            .unwrap_or_else(|| those(&|name| name.contains('/'))),
    };
    let [&gpu] = candidates[..] else {
        bail!("set --gpu-resource to what the trace's GPUs stand for; the ClusterQueues cover: {}", some_of(&covered));
    };
    if inputs.contains(gpu) || manifests.charging.excludes(gpu) {
        notes.push(format!("the Configuration changes how {gpu} is charged, and the report's quotas show {gpu} alone"));
        return Ok(gpu.clone());
    }
    let others: Vec<_> = covered.iter().filter(|name| **name != gpu && ****name != *"pods").collect();
    if !others.is_empty() {
        notes.push(format!("jobs ask for {gpu} only, so the quota for these holds none back: {}", some_of(others)));
    }
    Ok(gpu.clone())
}

/// The way into the queue that a trace names: a ClusterQueue, or else a LocalQueue with or without its namespace.
pub(super) fn entrance(name: &str, manifests: &Manifests) -> Result<(Key, LocalQueueRecord), String> {
    if manifests.cluster_queues.contains_key(name) {
        let queue = LocalQueueRecord { cluster_queue: name.into(), stop: StopPolicy::None };
        return Ok((Key::new(MADE_UP, name), queue));
    }
    let local_queues = manifests.local_queues.iter();
    let found: Vec<_> = local_queues.filter(|(key, _)| *key.name == *name || key.to_string() == name).collect();
    match found.first() {
        Some(&(key, queue)) if found.iter().all(|(_, other)| *other == queue) => Ok((key.clone(), queue.clone())),
        Some(_) => {
            let meant = some_of(found.iter().map(|(key, _)| key.to_string()));
            Err(format!("several LocalQueues are named {}; write one of: {meant}", excerpt(name)))
        }
        None => Err(format!(
            "there is no queue {}; the ClusterQueues are: {}; the LocalQueues are: {}",
            excerpt(name),
            some_of(manifests.cluster_queues.keys()),
            some_of(manifests.local_queues.keys().map(Key::to_string))
        )),
    }
}
