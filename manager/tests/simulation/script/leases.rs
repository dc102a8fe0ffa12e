//! QuotaLeases that begin, expire and are deleted, and the heroes that use them.

use fleetq_core::{LeaseRecord, Observation, Time, Weight};

use super::faults::Fault;
use super::scenario::{COHORT, HERO_QUEUE};
use crate::Dice;
use crate::build::gpus_of;
use crate::engine::{Actor, Ms, SECOND};
use crate::world::World;

/// What all the leases of one run have in common.
#[derive(Clone, Copy)]
pub(crate) struct Leasing {
    pub(crate) exempt: Option<&'static str>,
    /// In GPUs, as are the quotas.
    pub(crate) limit: Option<i64>,
    pub(super) hero_quota: i64,
    pub(super) cohort_quota: i64,
}

impl Leasing {
    pub(super) fn draw(dice: &mut Dice) -> Self {
        Self {
            exempt: dice.pick(&[None, None, Some("a"), Some("b"), Some("b")]),
            limit: dice.pick(&[None, None, Some(8), Some(12)]),
            hero_quota: dice.pick(&[0, 0, 4]),
            cohort_quota: dice.pick(&[0, 0, 4]),
        }
    }
}

impl World {
    pub(super) fn plan_leases(&mut self) {
        let Some(leasing) = self.scenario.leasing else { return };
        for number in 0..self.dice.pick(&[1, 1, 2, 3]) {
            let time = if number == 0 { self.between(0, 10 * SECOND) } else { self.moment() };
            // A donor's own lease makes the heroes of an earlier one its donors.
            let is_donors = number > 0 && leasing.exempt != Some("a") && self.dice.one_in(2);
            let queue = if is_donors { "a" } else { HERO_QUEUE };
            self.at(time, move |world| world.create_lease(&format!("lease{number}"), queue, leasing));
        }
        for number in 0..self.between(1, 3) {
            let time = self.moment();
            self.at(time, move |world| world.send_hero(&format!("h{number}")));
        }
    }

    /// Its window is on the manager's clock, so a successor may find that it has not ended after all.
    fn create_lease(&mut self, name: &str, queue: &str, leasing: Leasing) {
        let created = self.time_of(Actor::Manager);
        let begins: Ms = created + self.dice.pick(&[0, 0, 10]) * SECOND;
        let lasts = self.dice.pick(&[10, 40, 100, 200]) * SECOND;
        let mut lease = LeaseRecord {
            cluster_queue: queue.into(),
            cohort: COHORT.into(),
            reason: "launch".into(),
            created: Time(created),
            not_before: Time(begins),
            not_after: Time(begins + self.between(lasts / 2, lasts)),
            limits: leasing.limit.map(|gpus| (gpus_of("gpu"), gpus)).into_iter().collect(),
            weights: [("b".into(), Weight(self.dice.pick(&[0.5, 1.0, 3.0])))].into(),
            problem: None,
        };
        lease.weights.extend(leasing.exempt.map(|queue| (queue.into(), Weight(0.0))));
        self.note(format_args!("administrator creates {name}: {lease:?}"));
        self.configure(name, Observation::Lease(name.into(), Some(lease)));
        if self.dice.one_in(3) {
            let (time, name) = (self.between(self.now, self.scenario.storm_ends), name.to_owned());
            self.at(time, move |world| {
                world.note(format_args!("administrator deletes {name}"));
                world.clusters.hub.configuration.remove(&name);
            });
        }
    }

    /// The manager often dies among the writes that follow: the claim, the holds and the evictions.
    fn send_hero(&mut self, name: &str) {
        self.submit_hero(name);
        let manager = self.process(Actor::Manager);
        if manager.is_alive() && manager.fuse.is_none() && self.dice.one_in(3) {
            let downtime = self.dice.pick(&[0, 2 * SECOND, 20 * SECOND]);
            let strike = move |world: &mut World| {
                if world.now < world.scenario.storm_ends {
                    world.inflict(Fault::Crash(Actor::Manager), 0, downtime);
                }
            };
            self.process(Actor::Manager).fuse = Some((self.dice.below(8), Box::new(strike)));
        }
    }
}
