//! The fleet that a seed runs on.

use fleetq_core::*;

use super::Leasing;
use crate::build::{QueueEdits, cohort, member, queue, secs};
use crate::engine::{Ms, SECOND, millis};
use crate::world::World;
use crate::{Dice, key};

/// The first two share a cohort.
pub(super) const QUEUES: [&str; 3] = ["a", "b", LONE_QUEUE];
pub(crate) const COHORT: &str = "org";
/// In runs with leases, the third queue of the cohort.
pub(super) const HERO_QUEUE: &str = "h";
pub(crate) const LONE_QUEUE: &str = "c";
pub(super) const LONE_QUOTA: i64 = 8;
pub(crate) const LOWERED_QUOTA: i64 = 4;
/// For the jobs that test whether one bad worker delays the others.
pub(super) const CANARY_QUEUE: &str = "canary";

pub(crate) struct Scenario {
    pub(crate) settings: Settings,
    /// How many each worker has.
    pub(crate) nodes: Vec<usize>,
    /// In GPUs, for each of [`QUEUES`].
    quotas: [i64; 3],
    pub(super) storm_ends: Ms,
    pub(super) has_stranger: bool,
    pub(super) splits_gangs: bool,
    pub(crate) leasing: Option<Leasing>,
    /// Whether many of the manager's requests land a second time, during the whole storm.
    repeats: bool,
}

impl Scenario {
    pub(crate) fn draw(dice: &mut Dice) -> Self {
        let settings = Settings {
            worker_lost_timeout: secs(dice.pick(&[5, 5, 10, 10, 20])),
            fair_sharing: dice.one_in(4).then_some(FairSharing::FinalThenInitialShare),
            ..Settings::default()
        };
        // A gang that needs two workers must also have the quota for that, and often a third worker to move to.
        let splits_gangs = dice.one_in(2);
        let (workers, first_quotas) = if splits_gangs { ([2, 3, 3, 4], [16, 24]) } else { ([2, 2, 3, 3], [8, 16]) };
        Self {
            settings,
            nodes: (0..dice.pick(&workers)).map(|_| dice.pick(&[1, 1 + usize::from(!splits_gangs), 2])).collect(),
            quotas: [dice.pick(&first_quotas), dice.pick(&[4, 8]), LONE_QUOTA],
            splits_gangs,
            leasing: dice.one_in(2).then(|| Leasing::draw(dice)),
            storm_ends: dice.pick(&[30, 60, 90]) * SECOND,
            has_stranger: dice.one_in(5),
            repeats: dice.one_in(6),
        }
    }

    pub(crate) fn repeats_at(&self, now: Ms) -> bool {
        self.repeats && now < self.storm_ends
    }

    pub(crate) fn timeout(&self) -> Ms {
        millis(self.settings.worker_lost_timeout)
    }

    /// Queues, and the GPUs that they may hold between them.
    pub(crate) fn limits(&self) -> [(&'static [&'static str], i64); 2] {
        const MEMBERS: &[&str] = &[QUEUES[0], QUEUES[1], HERO_QUEUE];
        let shared = MEMBERS.iter().chain([&COHORT]).map(|owner| self.nominal(owner)).sum();
        [(MEMBERS, shared), (&QUEUES[2..], self.quotas[2])]
    }

    /// The GPUs that a queue or the cohort has of its own.
    pub(crate) fn nominal(&self, owner: &str) -> i64 {
        match owner {
            HERO_QUEUE => self.leasing.map_or(0, |leasing| leasing.hero_quota),
            COHORT => self.leasing.map_or(0, |leasing| leasing.cohort_quota),
            _ => QUEUES.iter().position(|queue| *queue == owner).map_or(0, |index| self.quotas[index]),
        }
    }
}

impl World {
    pub(super) fn configure(&mut self, name: &str, object: Observation) {
        self.clusters.hub.configuration.put(name, object);
    }

    pub(super) fn configure_fleet(&mut self) {
        let controller = CheckController::Dispatch { config: Some("fleet".into()) };
        self.configure(
            "check",
            Observation::Check("dispatch".into(), Some(CheckRecord { controller, deleting: false })),
        );
        self.configure("namespace", Observation::Namespace("ns".into(), Some(Labels::new())));
        self.configure("flavor", Observation::Flavor("gpu".into(), Some(FlavorRecord::default())));
        self.list_clusters(None);
        self.workers().for_each(|worker| self.create_cluster(worker));

        let [a, b, c] = self.scenario.quotas;
        let mut queues: Vec<_> = QUEUES.into_iter().zip([member(COHORT, a), member(COHORT, b), queue(c)]).collect();
        if let Some(Leasing { hero_quota, cohort_quota, .. }) = self.scenario.leasing {
            self.configure("cohort", Observation::Cohort(COHORT.into(), Some(cohort(None, cohort_quota))));
            queues.push((HERO_QUEUE, member(COHORT, hero_quota)));
        }
        for (name, record) in queues {
            let record = if self.dice.one_in(3) { record } else { record.preempting().reclaiming() };
            let record = if self.dice.one_in(5) { record.strict() } else { record };
            self.create_queue(name, record);
        }
        self.create_queue(CANARY_QUEUE, queue(0));
    }

    fn create_queue(&mut self, name: &str, record: ClusterQueueRecord) {
        let policy = PolicyRecord {
            failover: self.dice.pick(&[Failover::Requeue, Failover::Requeue, Failover::Fenced]),
            allowed_failover: [true; 3],
            checkpoint_wait: secs(self.dice.pick(&[0, 0, 4])),
            cluster_order: self.dice.pick(&[ClusterOrder::Pack, ClusterOrder::Spread]),
            keep_failed: secs(3),
            ..PolicyRecord::default()
        };
        let local = LocalQueueRecord { cluster_queue: name.into(), stop: StopPolicy::None };
        self.configure(&format!("clusterqueue/{name}"), Observation::ClusterQueue(name.into(), Some(record)));
        self.configure(&format!("localqueue/{name}"), Observation::LocalQueue(key(name), Some(local)));
        self.configure(&format!("policy/{name}"), Observation::Policy(name.into(), Some(policy)));
    }

    pub(super) fn set_lone_quota(&mut self, gpus: i64) {
        self.clusters.hub.configuration.edit(&format!("clusterqueue/{LONE_QUEUE}"), |object| {
            let Observation::ClusterQueue(_, Some(record)) = object else { unreachable!() };
            record.quotas = queue(gpus).quotas;
        });
    }

    /// Writes the MultiKueueConfig.
    pub(super) fn list_clusters(&mut self, except: Option<usize>) {
        let listed = self.workers().filter(|worker| Some(*worker) != except);
        let names = listed.map(|worker| self.clusters.workers[worker].name.clone()).collect();
        self.configure("config", Observation::ClusterSet("fleet".into(), Some(names)));
    }

    pub(super) fn create_cluster(&mut self, worker: usize) {
        let name = self.worker(worker).name.clone();
        let labels = Labels::from([("name".into(), name.clone())]);
        self.configure(&name.clone(), Observation::Worker(name, WorkerNews::Registered(labels)));
    }

    pub(super) fn delete_cluster(&mut self, worker: usize) {
        let (hub, name) = (&mut self.clusters.hub, &self.clusters.workers[worker].name);
        hub.configuration.remove(name);
        hub.status_version += usize::from(hub.silent_shims.remove(name));
        self.witness_unregistration(worker);
    }

    pub(super) fn set_stop_policy(&mut self, worker: usize, stop: StopPolicy) {
        let name = self.worker(worker).name.clone();
        let policy = WorkerPolicyRecord { stop, ..WorkerPolicyRecord::default() };
        self.configure(&format!("workerpolicy/{name}"), Observation::WorkerPolicy(name, Some(policy)));
    }
}
