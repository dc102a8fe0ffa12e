//! Everything that a run starts from: the core's configuration, the fleet and the jobs.

mod calendar;
mod nodes;
mod queues;
mod shares;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{anyhow, bail};
use fleetq_core::{
    Amounts, CheckController, CheckRecord, CheckRule, Key, Labels, LeaseRecord, Name, NodeRecord, Observation, PodSet,
    Selector, Settings, Time, Toleration, TopologyRecord, TopologyRequest, Within, some_of,
};
use fleetq_crds::{FieldError, excerpt};
use fleetq_manager::offline;

pub(super) use self::nodes::RACK;
use super::{
    Options,
    manifests::Manifests,
    options::OneRack,
    trace::{self, Place, Priority, Trace},
};

/// Names the check that sends jobs to the simulated clusters, and the set of those.
const DISPATCH: &str = "dispatch";

pub(super) struct Scenario {
    pub(super) settings: Settings,
    /// When the first job is submitted.
    pub(super) start: Time,
    pub(super) configuration: Vec<Observation>,
    pub(super) leases: BTreeMap<Name, LeaseRecord>,
    pub(super) clusters: Vec<(Name, Vec<NodeRecord>)>,
    pub(super) gpus: u64,
    pub(super) gpu: Name,
    pub(super) nodes_per_rack: Option<u32>,
    pub(super) teams: Vec<Team>,
    /// In order of submission.
    pub(super) jobs: Vec<Job>,
    pub(super) save_time: Duration,
    pub(super) restart_time: Duration,
    pub(super) files: Vec<PathBuf>,
}

pub(super) struct Team {
    pub(super) name: Name,
    pub(super) local_queue: Key,
    pub(super) cluster_queue: Name,
    /// The GPUs of that ClusterQueue, over all flavors.
    pub(super) nominal_quota: u64,
}

pub(super) struct Job {
    pub(super) place: Place,
    pub(super) team: usize,
    /// Since the first job's submission.
    pub(super) submitted: Duration,
    pub(super) duration: Duration,
    pub(super) gpus: u32,
    pub(super) pod_sets: Arc<[PodSet]>,
    pub(super) priority: i32,
    pub(super) may_preempt: bool,
    pub(super) checkpoint_interval: Option<Duration>,
    pub(super) time_limit: Option<Duration>,
    pub(super) max_clusters: u32,
}

impl Scenario {
    pub(super) fn new(
        options: &Options,
        trace: Trace,
        mut manifests: Manifests,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Self> {
        if manifests.cluster_queues.is_empty() {
            if !options.manifests.is_empty() {
                notes.push("the manifests have no ClusterQueue, so each team gets one".to_owned());
            }
            queues::make_up(options, &trace, &mut manifests);
        } else if options.hard_quotas || options.split.is_some() {
            bail!(
                "--hard-quotas and --split shape made-up queues, and the manifests have ClusterQueues: drop the flag"
            );
        }
        manifests.check_references_to_queues(notes)?;
        let gpu = queues::gpu_resource(options, &manifests, notes)?;
        let clusters = nodes::clusters(options, &manifests, &gpu, notes)?;
        let teams = teams(&trace, &mut manifests, &gpu)?;
        let jobs = jobs(options, &trace, &manifests, &gpu)?;
        Ok(Self {
            settings: manifests.settings,
            start: calendar::start(options, &trace, &jobs, &manifests, notes)?,
            leases: manifests.leases.clone(),
            configuration: configuration(manifests, &clusters, options.nodes_per_rack.is_some()),
            clusters,
            gpus: u64::from(options.clusters) * u64::from(options.gpus_per_cluster),
            gpu,
            nodes_per_rack: options.nodes_per_rack,
            teams,
            jobs,
            save_time: options.save_time,
            restart_time: options.restart_time,
            files: trace.files,
        })
    }
}

/// Adds the LocalQueues that the teams lack.
fn teams(trace: &Trace, manifests: &mut Manifests, gpu: &Name) -> anyhow::Result<Vec<Team>> {
    let (mut teams, mut entrances) = (Vec::new(), Vec::new());
    for trace::Team { name, place } in &trace.teams {
        let (local_queue, record) = queues::entrance(name, manifests).map_err(|problem| {
            let hint = if place.is_whole_file() { " has no queue column, so its name counts" } else { "" };
            anyhow!("{}{hint}: {problem}", place.within(&trace.files))
        })?;
        let cluster_queue = record.cluster_queue.clone();
        let quotas = manifests.cluster_queues.get(&cluster_queue).into_iter().flat_map(|queue| &queue.quotas);
        let nominal = quotas.filter(|(counted, _)| counted.resource == *gpu).map(|(_, quota)| quota.nominal);
        let nominal_quota = nominal.fold(0, i64::saturating_add).unsigned_abs();
        entrances.push((local_queue.clone(), record));
        teams.push(Team { name: name.clone(), local_queue, cluster_queue, nominal_quota });
    }
    manifests.local_queues.extend(entrances);
    Ok(teams)
}

fn jobs(options: &Options, trace: &Trace, manifests: &Manifests, gpu: &Name) -> anyhow::Result<Vec<Job>> {
    let first = trace.jobs.iter().map(|job| job.submitted).min().unwrap_or_default();
    let (classes, mut shapes) = (&manifests.priorities, BTreeMap::new());
    let job = |job: &trace::Job| {
        let (priority, may_preempt) = match &job.priority {
            None => classes.of_unmarked_jobs(),
            Some(Priority::Value(value)) => (*value, true),
            Some(Priority::Class(name)) => classes.of_class(&name.to_lowercase()).ok_or_else(|| {
                let (place, name, valid) = (job.place.within(&trace.files), excerpt(name), some_of(classes.names()));
                anyhow!(
                    "{place}: there is no priority class {name}; write a number, or a class of --manifests: {valid}"
                )
            })?,
        };
        let max_clusters = if job.gpus > options.gpus_per_node { job.max_clusters } else { 1 };
        let shape = (job.gpus, max_clusters > 1);
        let sets = match shapes.entry(shape) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let sets = pod_sets(shape, options, gpu).map(|set| offline::charged(set, &manifests.charging));
                let fault = |error: FieldError| anyhow!("{}: {}", job.place.within(&trace.files), error.problem);
                place.insert(sets.collect::<Result<Arc<[PodSet]>, _>>().map_err(fault)?)
            }
        };
        Ok(Job {
            place: job.place,
            team: job.team,
            submitted: job.submitted.saturating_sub(first),
            duration: job.duration,
            gpus: job.gpus,
            pod_sets: sets.clone(),
            priority,
            may_preempt,
            checkpoint_interval: job.checkpoint_interval.or(options.checkpoint_interval).filter(|gap| !gap.is_zero()),
            time_limit: job.time_limit,
            max_clusters,
        })
    };
    let mut jobs = trace.jobs.iter().map(job).collect::<anyhow::Result<Vec<_>>>()?;
    jobs.sort_by_key(|job| job.submitted);
    Ok(jobs)
}

/// Pods of a whole node each, and one for the rest, so that a job holds just the GPUs that the trace gives it.
/// The pods of a job that may be split are all alike, so they are the largest that divide both the job and a node.
fn pod_sets((gpus, may_be_split): (u32, bool), options: &Options, gpu: &Name) -> impl Iterator<Item = PodSet> {
    let per_node = options.gpus_per_node;
    let divides = |size: &u32| gpus.is_multiple_of(*size) && per_node.is_multiple_of(*size);
    let per_pod = if may_be_split { (1..=per_node).rfind(divides).unwrap_or(1) } else { per_node };
    let sets = [("main", gpus / per_pod, per_pod), ("rest", 1, gpus % per_pod)];
    let pod_set = move |(name, count, each): (&str, u32, u32)| PodSet {
        name: name.into(),
        count,
        requests: Amounts::from([(gpu.clone(), each.into())]),
        // A trace does not say which tainted flavors a job would have opted into.
        tolerations: vec![Toleration { key: "".into(), value: None, effect: "".into(), seconds: None }],
        topology: topology(gpus, per_pod, options),
        grace: options.stop_time,
        ..PodSet::default()
    };
    sets.into_iter().filter(|(_, count, each)| *count > 0 && *each > 0).map(pod_set)
}

fn topology(gpus: u32, per_pod: u32, options: &Options) -> TopologyRequest {
    let nodes = gpus.div_ceil(options.gpus_per_node);
    let Some(rack_size) = options.nodes_per_rack.filter(|_| nodes > 1) else { return TopologyRequest::default() };
    let within = match options.one_rack.unwrap_or_default() {
        OneRack::Required if nodes <= rack_size => Within::Required(RACK.into()),
        OneRack::Required | OneRack::Preferred => Within::Preferred(RACK.into()),
        OneRack::Unconstrained => return TopologyRequest::default(),
    };
    let has_rest = !gpus.is_multiple_of(per_pod);
    TopologyRequest { within, group: has_rest.then(|| "gang".into()), ..TopologyRequest::default() }
}

/// Every queue takes every namespace, has no check but dispatch, and sends its jobs to every cluster.
fn configuration(manifests: Manifests, clusters: &[(Name, Vec<NodeRecord>)], has_racks: bool) -> Vec<Observation> {
    let dispatch = CheckController::Dispatch { config: Some(DISPATCH.into()) };
    let mut all = vec![
        Observation::Check(DISPATCH.into(), Some(CheckRecord { controller: dispatch, deleting: false })),
        Observation::ClusterSet(DISPATCH.into(), Some(clusters.iter().map(|(name, _)| name.clone()).collect())),
        Observation::Topology(RACK.into(), Some(TopologyRecord { levels: vec![RACK.into()], deleting: false })),
        Observation::PriorityClasses(manifests.priorities.values()),
    ];
    for (name, mut queue) in manifests.cluster_queues {
        queue.namespaces = Some(Selector::default());
        queue.checks = vec![CheckRule { check: DISPATCH.into(), on_flavors: Vec::new() }];
        all.push(Observation::ClusterQueue(name, Some(queue)));
    }
    for (name, mut flavor) in manifests.flavors {
        flavor.topology = has_racks.then(|| RACK.into());
        all.push(Observation::Flavor(name, Some(flavor)));
    }
    for (key, queue) in manifests.local_queues {
        all.push(Observation::Namespace(key.namespace.clone(), Some(Labels::new())));
        all.push(Observation::LocalQueue(key, Some(queue)));
    }
    all.extend(manifests.cohorts.into_iter().map(|(name, cohort)| Observation::Cohort(name, Some(cohort))));
    all.extend(manifests.policies.into_iter().map(|(name, policy)| Observation::Policy(name, Some(policy))));
    all.extend(manifests.leases.into_iter().map(|(name, lease)| Observation::Lease(name, Some(lease))));
    all
}
