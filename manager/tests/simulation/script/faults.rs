//! What goes wrong. Each fault has its end from the start, and tells the witness whom it troubles until when.

use fleetq_core::StopPolicy;

use super::scenario::{LONE_QUOTA, LOWERED_QUOTA};
use crate::engine::{Actor, Ms, Route, SECOND};
use crate::tally::Seen;
use crate::world::World;

/// How far the clock of a process's successor may be from its own.
const SUCCESSOR_OFFSET: Ms = 30 * SECOND;

#[derive(Clone, Copy, Debug)]
pub(super) enum Cut {
    Hanging,
    Refusing,
    RequestsOnly,
    AnswersOnly,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Partition(Cut),
    /// The manager is cut off from every worker.
    Isolation(Cut),
    ControlPlaneOutage,
    Lossy(Route),
    Slow(Route),
    StaleWatch(Actor),
    Pause(Actor),
    Crash(Actor),

    /// Another replica leads at once, while the old one's writes are on their way.
    Takeover(Actor),
    Stop(StopPolicy),
    Unlisting,
    Removal,
    LowerQuota,
}

impl World {
    pub(super) fn plan_faults(&mut self) {
        for _ in 0..self.between(1, self.scenario.storm_ends / (15 * SECOND)) {
            let (time, worker) = (self.moment(), self.dice.below(self.workers().len()));
            let count = self.dice.pick(&[1, 2, 2, 3, 4]);
            self.at(time, move |world| world.burst(worker, count));
        }
    }

    /// Faults come in bursts on one worker, and often right after a write, since that is where the hard cases are.
    fn burst(&mut self, worker: usize, count: u32) {
        let strike = move |world: &mut World| {
            if count > 0 && world.now < world.scenario.storm_ends {
                let (fault, longest) = (world.any_fault(worker), world.dice.pick(&[3, 15, 70, 70]) * SECOND);
                let lasts = world.between(longest / 3, longest);
                world.inflict(fault, worker, lasts);
                let gap = world.dice.pick(&[200, 3 * SECOND, 20 * SECOND]);
                let next = world.now + world.between(0, gap);
                world.at(next, move |world| world.burst(worker, count - 1));
            }
        };
        let actor = self.dice.pick(&[Actor::Manager, Actor::Manager, Actor::Shim(worker)]);
        if self.dice.one_in(3) && self.process(actor).is_alive() && self.process(actor).fuse.is_none() {
            self.process(actor).fuse = Some((self.dice.below(6), Box::new(strike)));
        } else {
            strike(self);
        }
    }

    fn any_fault(&mut self, worker: usize) -> Fault {
        let dice = &mut self.dice;
        let cut =
            dice.pick(&[Cut::Hanging, Cut::Hanging, Cut::Refusing, Cut::Refusing, Cut::RequestsOnly, Cut::AnswersOnly]);
        let route = dice.pick(&[Route::ManagerToOwn, Route::ManagerToWorker(worker), Route::ShimToOwn(worker)]);
        let actor = dice.pick(&[Actor::Manager, Actor::Shim(worker)]);
        match dice.below(29) {
            0..10 => Fault::Partition(cut),
            10 => Fault::Isolation(cut),
            11 => Fault::ControlPlaneOutage,
            12..15 => Fault::Lossy(route),
            15 => Fault::Slow(route),
            16 | 17 => Fault::StaleWatch(actor),
            18 | 19 => Fault::Pause(actor),
            20..23 => Fault::Crash(actor),
            23..26 => Fault::Takeover(actor),
            26 => dice.pick(&[Fault::Stop(StopPolicy::Hold), Fault::Stop(StopPolicy::HoldAndDrain), Fault::Unlisting]),
            27 => Fault::Removal,
            _ => Fault::LowerQuota,
        }
    }

    pub(super) fn inflict(&mut self, fault: Fault, worker: usize, lasts: Ms) {
        self.note(format_args!("fault: {fault:?} (w{worker}) for {lasts} ms"));
        let (until, to_worker) = (self.now + lasts, Route::ManagerToWorker(worker));
        match fault {
            Fault::Partition(cut) => self.cut(to_worker, cut, until),
            Fault::Isolation(cut) => self.workers().for_each(|each| self.cut(Route::ManagerToWorker(each), cut, until)),
            Fault::ControlPlaneOutage => {
                self.cut(to_worker, Cut::Refusing, until);
                self.cut(Route::ShimToOwn(worker), Cut::Refusing, until);
                extend(&mut self.worker(worker).down_until, until);
                self.shim_is_hindered(worker, until);
            }
            Fault::Lossy(route) => {
                extend(&mut self.link(route).lossy_until, until);
                self.trouble(route, until);
            }
            Fault::Slow(route) => {
                extend(&mut self.link(route).slow_until, until);
                self.trouble(route, until);
            }
            Fault::StaleWatch(actor) => self.hold_watch(actor, until),
            Fault::Pause(actor) => {
                if self.process(actor).is_alive() {
                    extend(&mut self.process(actor).paused_until, until);
                    self.disable(actor, until);
                }
            }
            Fault::Crash(actor) => self.kill(actor, lasts),
            Fault::Takeover(actor) => {
                self.tally.count(Seen::Takeover);
                self.kill(actor, 0);
                if actor == Actor::Manager {
                    self.workers().for_each(|each| self.call_roll(each));
                }
            }
            Fault::Stop(stop) => {
                self.set_stop_policy(worker, stop);
                self.undo(worker, until, move |world| world.set_stop_policy(worker, StopPolicy::None));
            }
            Fault::Unlisting => {
                self.list_clusters(Some(worker));
                self.undo(worker, until, |world| world.list_clusters(None));
            }
            Fault::LowerQuota => {
                self.set_lone_quota(LOWERED_QUOTA);
                self.undo(worker, until, |world| world.set_lone_quota(LONE_QUOTA));
            }
            Fault::Removal => {
                self.delete_cluster(worker);
                self.undo(worker, until, move |world| world.create_cluster(worker));
            }
        }
    }

    fn undo(&mut self, worker: usize, until: Ms, undo: impl FnOnce(&mut World) + 'static) {
        self.trouble(Route::ManagerToWorker(worker), until);
        self.at(until, undo);
    }

    fn cut(&mut self, route: Route, cut: Cut, until: Ms) {
        let link = self.link(route);
        if !matches!(cut, Cut::AnswersOnly) {
            extend(&mut link.requests_cut_until, until);
        }
        if !matches!(cut, Cut::RequestsOnly) {
            extend(&mut link.answers_cut_until, until);
        }
        if matches!(cut, Cut::Refusing) {
            extend(&mut link.refusing_until, until);
        }
        self.trouble(route, until);
    }

    /// One kind falls behind. It catches up event by event, or by a new list that skips what happened meanwhile.
    fn hold_watch(&mut self, actor: Actor, until: Ms) {
        let indexes: Vec<usize> = (0..self.process(actor).watches.len()).collect();
        let Some(index) = self.choose(&indexes) else { return };
        let watch = &mut self.process(actor).watches[index];
        extend(&mut watch.stale_until, until);
        let (source, route) = (watch.source, watch.route);
        self.note(format_args!("the watch of {source:?} is stale until {until}"));
        self.trouble(route, until);
        if self.dice.one_in(2) {
            self.wake(actor, until - 1, move |world| {
                if world.process(actor).watches[index].is_streaming() {
                    world.list(actor, index);
                }
            });
        }
    }

    fn disable(&mut self, actor: Actor, until: Ms) {
        match actor {
            Actor::Manager => self.trouble(Route::ManagerToOwn, until),
            Actor::Shim(worker) => {
                self.trouble(Route::ShimToOwn(worker), until);
                self.shim_is_hindered(worker, until);
            }
        }
    }

    /// Its successor starts after `downtime`, perhaps on another machine.
    pub(crate) fn kill(&mut self, actor: Actor, downtime: Ms) {
        if !self.process(actor).is_alive() {
            return;
        }
        self.note(format_args!("{actor:?} dies for {downtime} ms"));
        self.witness_death(actor);
        self.process(actor).die();
        self.disable(actor, self.now + downtime);
        if self.dice.one_in(2) {
            let clock = self.process(actor).clock.another(self.now, SUCCESSOR_OFFSET, &mut self.dice);
            self.process(actor).clock = clock;
        }
        self.at(self.now + downtime, move |world| match actor {
            Actor::Manager => world.start_manager(),
            Actor::Shim(worker) => world.start_shim(worker),
        });
    }
}

fn extend(end: &mut Ms, until: Ms) {
    *end = until.max(*end);
}
