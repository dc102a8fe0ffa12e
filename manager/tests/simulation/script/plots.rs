//! Faults in an order and with a timing that chance alone would rarely bring about.

use super::faults::{Cut, Fault};
use crate::engine::{Actor, SECOND};
use crate::world::World;

impl World {
    pub(super) fn plan_plot(&mut self) {
        let (time, worker) = (self.moment(), self.dice.below(self.workers().len()));
        match self.dice.below(8) {
            0 => self.at(time, move |world| world.cut_off_a_dead_shim(worker)),
            1 => self.at(time, move |world| world.pause_until_the_lapse(worker)),
            2 | 3 => {
                let time = self.dice.pick(&[SECOND, time]);
                self.at(time, World::replace_a_manager_that_reserves);
            }
            4.. if self.scenario.splits_gangs => {
                self.at(SECOND, World::submit_urgent_gang);
                self.at(time, World::cut_off_a_part);
            }
            _ => {}
        }
    }

    /// One worker of a split gang is out of reach for long enough to be lost.
    fn cut_off_a_part(&mut self) {
        let held = self.clusters.hub.workloads.values().filter_map(|workload| workload.status.stage.reservation());
        let split = held.map(|held| held.clusters()).filter(|clusters| clusters.len() > 1);
        let workers: Vec<usize> = split.flatten().map(|cluster| self.clusters.index_of(cluster)).collect();
        if let Some(worker) = self.choose(&workers) {
            let lasts = self.scenario.timeout() + self.between(0, 60 * SECOND);
            self.inflict(Fault::Partition(Cut::Hanging), worker, lasts);
        }
    }

    /// The manager has time to notice the silence, and may be replaced before the worker is back.
    fn cut_off_a_dead_shim(&mut self, worker: usize) {
        let (silence, cut) = (self.between(2 * SECOND, 18 * SECOND), self.between(30 * SECOND, 60 * SECOND));
        self.inflict(Fault::Crash(Actor::Shim(worker)), worker, silence + cut);
        self.at(self.now + silence, move |world| world.inflict(Fault::Partition(Cut::Hanging), worker, cut));
        if self.dice.one_in(2) {
            let time = self.now + self.between(0, silence + 10 * SECOND);
            self.at(time, move |world| world.inflict(Fault::Takeover(Actor::Manager), worker, 0));
        }
    }

    /// The shim wakes as its permissions end, and finds the echo of its last beat waiting.
    fn pause_until_the_lapse(&mut self, worker: usize) {
        let timeout = self.scenario.timeout();
        let lasts = timeout - self.between(0, timeout / 5);
        self.shims[worker].after_beat = Some(Box::new(move |world| {
            if world.now < world.scenario.storm_ends {
                world.inflict(Fault::Pause(Actor::Shim(worker)), worker, lasts);
            }
        }));
    }

    /// Its successor has a more urgent use for the same quota.
    fn replace_a_manager_that_reserves(&mut self) {
        self.submit_large("first", 0);
        let strike = |world: &mut World| {
            if world.now < world.scenario.storm_ends {
                world.submit_large("second", 3);
                world.inflict(Fault::Takeover(Actor::Manager), 0, 0);
            }
        };
        if self.process(Actor::Manager).is_alive() {
            self.process(Actor::Manager).fuse = Some((self.dice.pick(&[1, 1, 2]), Box::new(strike)));
        }
    }
}
