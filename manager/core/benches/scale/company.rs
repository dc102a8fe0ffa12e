//! The queues of a large company, and what its teams submit.

use std::time::Duration;

use fleetq_core::{
    ClusterQueueRecord, CohortRecord, FairSharing, LeaseRecord, Observation, PreemptionRules, Reclaim, Settings, Time,
    WithinQueue,
};

use crate::records::{self, START, Submission};
use crate::world::World;

const TEAMS_PER_DEPARTMENT: usize = 20;
const DIVISIONS: usize = 10;
/// Pods, and GPUs for each.
const SHAPES: [(u32, i64); 8] = [(1, 1), (1, 2), (1, 4), (1, 8), (2, 8), (4, 8), (8, 8), (16, 8)];
const PRIORITIES: [i32; 3] = [0, 100, 1000];
const HERO: &str = "hero";

/// What keeps jobs waiting, and what the queues may do about it.
#[derive(Clone, Copy)]
pub(crate) struct Regime {
    pub(crate) name: &'static str,
    /// Each team's. The nodes have about 386 for each.
    gpus: i64,
    preempts: bool,
    fair_sharing: Option<FairSharing>,
}

pub(crate) const REGIMES: [Regime; 5] = [
    Regime { name: "quota", gpus: 340, preempts: false, fair_sharing: None },
    Regime { name: "nodes", gpus: 400, preempts: false, fair_sharing: None },
    Regime { name: "quota-preemption", gpus: 340, preempts: true, fair_sharing: None },
    Regime { name: "nodes-preemption", gpus: 400, preempts: true, fair_sharing: None },
    Regime { name: "fair-sharing", gpus: 340, preempts: false, fair_sharing: Some(FairSharing::FinalThenInitialShare) },
];

pub(crate) struct Company {
    /// One team in five submits nothing, so the others borrow.
    busy: Vec<String>,
    pub(crate) chance: fastrand::Rng,
    submitted: u64,
}

impl Company {
    /// 2,000 queues and 100,000 nodes on 100 clusters, or so many tenths of that.
    pub(crate) fn found(regime: Regime, tenths: usize) -> (Self, World) {
        let settings = Settings { fair_sharing: regime.fair_sharing, ..Settings::default() };
        let mut world = World::new(settings, records::cluster_names(10 * tenths));
        world.tell(records::fleet(10 * tenths, 10_000 * tenths));
        let cohort = |name: String, parent: String| {
            let record = CohortRecord { parent: Some(parent.into()), ..CohortRecord::default() };
            Observation::Cohort(name.into(), Some(record))
        };
        world.tell((0..DIVISIONS).map(|at| cohort(format!("division-{at}"), "company".to_owned())));
        let departments = 0..200 * tenths / TEAMS_PER_DEPARTMENT;
        world.tell(departments.map(|at| cohort(format!("department-{at}"), format!("division-{}", at % DIVISIONS))));
        let rules =
            PreemptionRules { within_queue: WithinQueue::LowerPriority, reclaim: Reclaim::Any, borrow_up_to: None };
        let (mut chance, mut busy) = (fastrand::Rng::with_seed(1), Vec::new());
        for at in 0..200 * tenths {
            let queue = ClusterQueueRecord {
                cohort: Some(format!("department-{}", at / TEAMS_PER_DEPARTMENT).into()),
                preemption: if regime.preempts { rules } else { PreemptionRules::default() },
                ..records::cluster_queue(regime.gpus)
            };
            let name = format!("team-{at}");
            world.tell(records::team(&name, queue));
            busy.extend((chance.usize(..5) > 0).then_some(name));
        }
        world.tell(records::team(
            HERO,
            ClusterQueueRecord { cohort: Some("company".into()), ..records::cluster_queue(0) },
        ));
        (Self { busy, chance, submitted: 0 }, world)
    }

    pub(crate) fn next_job(&mut self, at: Time) -> Submission {
        let (pods, gpus) = SHAPES[self.chance.usize(..SHAPES.len())];
        let priority = PRIORITIES[self.chance.usize(..PRIORITIES.len())];
        let team = self.busy[self.chance.usize(..self.busy.len())].clone();
        self.submitted += 1;
        Submission { number: self.submitted, team, at, pods, gpus, priority, ..Submission::default() }
    }

    pub(crate) fn lease() -> Observation {
        let (cluster_queue, cohort, not_after) = (HERO.into(), "company".into(), START + Duration::from_hours(240));
        Observation::Lease(
            "launch".into(),
            Some(LeaseRecord { cluster_queue, cohort, not_after, ..LeaseRecord::default() }),
        )
    }

    pub(crate) fn hero(&mut self, at: Time, pods: u32) -> Submission {
        Submission { team: HERO.to_owned(), pods, gpus: 1, ..self.next_job(at) }
    }
}
