//! Calls to API servers, over links that delay, lose, repeat and hold them.

use std::rc::Rc;

use super::{Actor, Ms, SECOND};
use crate::tally::Seen;
use crate::world::World;

/// No request lands later than this after it was sent, which is an API server's own limit on one.
const LATEST_LANDING: Ms = 60 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Route {
    ManagerToOwn,
    ManagerToWorker(usize),
    ShimToOwn(usize),
}

impl Route {
    pub(crate) fn caller(self) -> Actor {
        match self {
            Self::ManagerToOwn | Self::ManagerToWorker(_) => Actor::Manager,
            Self::ShimToOwn(worker) => Actor::Shim(worker),
        }
    }
}

#[derive(Clone, Copy, Default)]
#[expect(clippy::struct_field_names, reason = "each is the end of a fault")]
pub(crate) struct Link {
    pub(crate) requests_cut_until: Ms,
    /// Also holds back what watches stream.
    pub(crate) answers_cut_until: Ms,
    /// Calls fail at once, and do not hang.
    pub(crate) refusing_until: Ms,
    pub(crate) lossy_until: Ms,
    pub(crate) slow_until: Ms,
}

/// Neither says whether the call had its effect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Failure {
    TimedOut,
    Broken,
}

type Serve<R> = Rc<dyn Fn(&mut World) -> R>;
type Hear<R> = Box<dyn FnOnce(&mut World, Result<R, Failure>)>;

struct Call<R> {
    route: Route,
    life: u32,
    sent: Ms,
    deadline: Ms,
    serve: Serve<R>,
    hear: Hear<R>,
}

impl World {
    pub(crate) fn link(&mut self, route: Route) -> &mut Link {
        &mut self.links[match route {
            Route::ManagerToOwn => 0,
            Route::ManagerToWorker(worker) => 2 * worker + 1,
            Route::ShimToOwn(worker) => 2 * worker + 2,
        }]
    }

    pub(super) fn latency(&mut self, route: Route) -> Ms {
        let most = if self.now < self.link(route).slow_until { 1500 } else { self.dice.pick(&[5, 5, 20, 80]) };
        self.between(1, most)
    }

    /// `serve` runs in the API server: once if all goes well. `hear` runs once in the caller, if that still lives.
    pub(crate) fn call<R: 'static>(
        &mut self,
        route: Route,
        patience: Ms,
        serve: impl Fn(&mut World) -> R + 'static,
        hear: impl FnOnce(&mut World, Result<R, Failure>) + 'static,
    ) {
        let (life, sent) = (self.process(route.caller()).life, self.now);
        let call = Call { route, life, sent, deadline: sent + patience, serve: Rc::new(serve), hear: Box::new(hear) };
        let arrival = self.now + self.latency(route);
        self.at(arrival, move |world| world.arrive(call));
    }

    fn arrive<R: 'static>(&mut self, call: Call<R>) {
        let link = *self.link(call.route);
        if self.now < link.refusing_until {
            return self.fail(call, Failure::Broken);
        }
        if self.process(call.route.caller()).life != call.life {
            let delay = self.dice.pick(&[0, 0, 300, 3 * SECOND, 20 * SECOND]);
            return self.maybe_land_late(&call, delay);
        }
        if self.now < link.requests_cut_until {
            if link.requests_cut_until < call.deadline {
                return self.at(link.requests_cut_until, move |world| world.arrive(call));
            }
            self.maybe_land_late(&call, 2 * SECOND);
            return self.fail(call, Failure::TimedOut);
        }
        if self.now < link.lossy_until && self.dice.one_in(4) {
            return self.mishandle(call);
        }
        // The core promises that its actions are harmless when done twice. The shim asks that none of its own is.
        if call.route.caller() == Actor::Manager && self.scenario.repeats_at(self.now) {
            let delay = self.dice.pick(&[300, 4 * SECOND, 20 * SECOND]);
            self.maybe_land_late(&call, delay);
        }
        let result = (call.serve)(self);
        let back = link.answers_cut_until.max(self.now) + self.latency(call.route);
        if back > call.deadline {
            return self.fail(call, Failure::TimedOut);
        }
        self.wake_life(call.route.caller(), call.life, back, move |world| (call.hear)(world, Ok(result)));
    }

    fn mishandle<R: 'static>(&mut self, call: Call<R>) {
        if self.dice.one_in(3) {
            (call.serve)(self);
        } else {
            let delay = self.dice.pick(&[SECOND, 20 * SECOND]);
            self.maybe_land_late(&call, delay);
        }
        let failure = self.dice.pick(&[Failure::Broken, Failure::Broken, Failure::TimedOut]);
        self.fail(call, failure);
    }

    fn fail<R: 'static>(&mut self, call: Call<R>, failure: Failure) {
        let time = if failure == Failure::TimedOut { call.deadline } else { self.now + 1 };
        if let Route::ShimToOwn(worker) = call.route {
            self.shim_is_hindered(worker, time);
        }
        self.wake_life(call.route.caller(), call.life, time, move |world| (call.hear)(world, Err(failure)));
    }

    /// It is lost, or lands with nobody waiting, up to `delay` after its link lets it through.
    fn maybe_land_late<R: 'static>(&mut self, call: &Call<R>, delay: Ms) {
        let time = self.link(call.route).requests_cut_until.max(self.now) + self.between(0, delay);
        if time <= call.sent + LATEST_LANDING && !self.dice.one_in(3) {
            let serve = call.serve.clone();
            self.at(time, move |world| {
                world.tally.count(Seen::LateRequest);
                world.note(format_args!("a late request lands"));
                serve(world);
            });
        }
    }
}
