//! Builders of records.

use std::time::Duration;

use fleetq_core::*;

pub(crate) const GPU: &str = "nvidia.com/gpu";

pub(crate) fn key(name: &str) -> Key {
    Key::new("ns", name)
}

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn counted(flavor: &str, resource: &str) -> FlavorResource {
    FlavorResource { flavor: flavor.into(), resource: resource.into() }
}

pub(crate) fn gpus_of(flavor: &str) -> FlavorResource {
    counted(flavor, GPU)
}

pub(crate) fn node(name: &str) -> NodeRecord {
    let allocatable = Amounts::from([(GPU.into(), 8), ("cpu".into(), 16_000), ("pods".into(), 110)]);
    NodeRecord { name: name.into(), usable: true, allocatable, ..NodeRecord::default() }
}

pub(crate) fn is(key: &str, value: &str) -> Selector {
    Selector(vec![Requirement { key: key.into(), operator: Operator::In, values: vec![value.into()] }])
}

/// Dispatches, and has this many GPUs of the flavor `gpu`.
pub(crate) fn queue(nominal: i64) -> ClusterQueueRecord {
    ClusterQueueRecord {
        groups: vec![ResourceGroup { resources: vec![GPU.into()], flavors: vec!["gpu".into()] }],
        quotas: Quotas::from([(gpus_of("gpu"), Quota { nominal, ..Quota::default() })]),
        namespaces: Some(Selector::default()),
        checks: vec![CheckRule { check: "dispatch".into(), on_flavors: Vec::new() }],
        ..ClusterQueueRecord::default()
    }
}

pub(crate) fn member(cohort: &str, nominal: i64) -> ClusterQueueRecord {
    ClusterQueueRecord { cohort: Some(cohort.into()), ..queue(nominal) }
}

pub(crate) fn cohort(parent: Option<&str>, nominal: i64) -> CohortRecord {
    CohortRecord { parent: parent.map(Name::from), quotas: queue(nominal).quotas, ..CohortRecord::default() }
}

pub(crate) fn fair(strategies: FairSharing) -> Settings {
    Settings { fair_sharing: Some(strategies), ..Settings::default() }
}

/// Changes to a ClusterQueue that read well in a chain.
pub(crate) trait QueueEdits: Sized {
    fn edit(self, change: impl FnOnce(&mut ClusterQueueRecord)) -> ClusterQueueRecord;

    /// `withinClusterQueue: LowerPriority`
    fn preempting(self) -> ClusterQueueRecord {
        self.edit(|queue| queue.preemption.within_queue = WithinQueue::LowerPriority)
    }

    /// `reclaimWithinCohort: Any`
    fn reclaiming(self) -> ClusterQueueRecord {
        self.edit(|queue| queue.preemption.reclaim = Reclaim::Any)
    }

    fn strict(self) -> ClusterQueueRecord {
        self.edit(|queue| queue.strict_fifo = true)
    }

    /// Its jobs run on the manager cluster.
    fn local(self) -> ClusterQueueRecord {
        self.edit(|queue| queue.checks.clear())
    }

    /// Adds a resource to its first group, with this much of it in each flavor.
    fn covering(self, resource: &str, nominal: i64) -> ClusterQueueRecord {
        self.edit(|queue| {
            queue.groups[0].resources.push(resource.into());
            let quota = Quota { nominal, ..Quota::default() };
            queue.quotas.extend(queue.groups[0].flavors.iter().map(|flavor| (counted(flavor, resource), quota)));
        })
    }

    fn limiting(self, change: impl FnMut(&mut Quota)) -> ClusterQueueRecord {
        self.edit(|queue| queue.quotas.values_mut().for_each(change))
    }
}

impl QueueEdits for ClusterQueueRecord {
    fn edit(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }
}

/// What a job's pods do by themselves.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conduct {
    /// How long an attempt on a worker takes to succeed. `None` runs until the test ends it.
    pub(crate) run_time: Option<Duration>,
    /// How long they take to exit, unless their grace period ends first.
    pub(crate) exit_time: Duration,
    /// How long they take to save when they are asked to. `None` ignores the request.
    pub(crate) save_time: Option<Duration>,
    /// They do not become ready.
    pub(crate) hangs: bool,
}

/// What a user asks for.
#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub(crate) queue: Name,
    pub(crate) pod_sets: Vec<PodSet>,
    pub(crate) priority: i32,
    pub(crate) clusters: Selector,
    pub(crate) max_clusters: u32,
    pub(crate) dispatchable: bool,
    pub(crate) may_preempt: bool,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) checkpoint_interval: Option<Duration>,
    pub(crate) failover: Option<Failover>,
    pub(crate) conduct: Conduct,
}

pub(crate) fn pods(count: u32, gpus: i64) -> PodSet {
    let requests = (gpus > 0).then(|| (GPU.into(), gpus)).into_iter().collect();
    PodSet { name: "main".into(), count, requests, grace: Duration::from_secs(30), ..PodSet::default() }
}

/// One pod.
pub(crate) fn job(queue: &str, gpus: i64) -> Spec {
    gang(queue, 1, gpus)
}

pub(crate) fn gang(queue: &str, count: u32, gpus: i64) -> Spec {
    Spec {
        queue: queue.into(),
        pod_sets: vec![pods(count, gpus)],
        priority: 0,
        clusters: Selector::default(),
        max_clusters: 1,
        dispatchable: true,
        may_preempt: true,
        time_limit: None,
        deadline: None,
        checkpoint_interval: None,
        failover: None,
        conduct: Conduct::default(),
    }
}

impl Spec {
    pub(crate) fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    pub(crate) fn fenced(self) -> Self {
        Self { failover: Some(Failover::Fenced), ..self }
    }

    pub(crate) fn pod(mut self, change: impl FnOnce(&mut PodSet)) -> Self {
        change(&mut self.pod_sets[0]);
        self
    }

    /// Thousandths of a core, for each pod.
    pub(crate) fn cpu(self, millis: i64) -> Self {
        self.pod(|pods| _ = pods.requests.insert("cpu".into(), millis))
    }

    pub(crate) fn at_least(self, count: u32) -> Self {
        self.pod(|pods| pods.min_count = Some(count))
    }

    pub(crate) fn on(self, worker: &str) -> Self {
        Self { clusters: is("name", worker), ..self }
    }

    pub(crate) fn over(self, max_clusters: u32) -> Self {
        Self { max_clusters, ..self }
    }

    pub(crate) fn local(self) -> Self {
        Self { dispatchable: false, ..self }
    }

    pub(crate) fn limited_to(self, seconds: u64) -> Self {
        Self { time_limit: Some(secs(seconds)), ..self }
    }

    pub(crate) fn saving_every(self, seconds: u64) -> Self {
        Self { checkpoint_interval: Some(secs(seconds)), ..self }
    }

    pub(crate) fn lasting(self, seconds: u64) -> Self {
        Self { conduct: Conduct { run_time: Some(secs(seconds)), ..self.conduct }, ..self }
    }

    pub(crate) fn exiting_in(self, seconds: u64) -> Self {
        Self { conduct: Conduct { exit_time: secs(seconds), ..self.conduct }, ..self }
    }

    pub(crate) fn saving_in(self, seconds: u64) -> Self {
        Self { conduct: Conduct { save_time: Some(secs(seconds)), ..self.conduct }, ..self }
    }

    pub(crate) fn hanging(self) -> Self {
        Self { conduct: Conduct { hangs: true, ..self.conduct }, ..self }
    }

    pub(crate) fn grace(self, seconds: u64) -> Self {
        self.pod(|pods| pods.grace = secs(seconds))
    }

    pub(super) fn outline(&self) -> Outline {
        Outline {
            local_queue: self.queue.clone(),
            counts: self.pod_sets.iter().map(|set| set.count).collect(),
            templates: 0,
            priority_class: Some(PriorityClass::Workload(self.priority.to_string().into())),
        }
    }
}
