//! What the manager and the shims have in common: they start, pause and die.

use super::{Clock, Event, Ms, Watch};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Actor {
    Manager,
    Shim(usize),
}

impl Actor {
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Manager => 0,
            Self::Shim(worker) => worker + 1,
        }
    }
}

pub(crate) struct Process {
    /// Counts deaths. What was meant for an earlier life is dropped.
    pub(crate) life: u32,
    pub(crate) clock: Clock,
    pub(crate) paused_until: Ms,
    /// None while it is dead.
    pub(crate) watches: Vec<Watch>,
    /// A fault that strikes once it has sent this many more writes.
    pub(crate) fuse: Option<(usize, Event)>,
    alarm: Option<Ms>,
}

impl Process {
    pub(crate) fn new(clock: Clock) -> Self {
        Self { life: 0, clock, paused_until: 0, watches: Vec::new(), fuse: None, alarm: None }
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.watches.is_empty()
    }

    pub(crate) fn die(&mut self) {
        *self = Self { life: self.life + 1, ..Self::new(self.clock) };
    }

    pub(crate) fn has_listed(&self, watches: usize) -> bool {
        self.watches.iter().take(watches).all(|watch| watch.has_listed)
    }
}

impl World {
    pub(crate) fn process(&mut self, actor: Actor) -> &mut Process {
        &mut self.processes[actor.index()]
    }

    pub(crate) fn time_of(&self, actor: Actor) -> u64 {
        self.processes[actor.index()].clock.read(self.now)
    }

    /// Runs `event` inside the process as it lives now, as soon after `time` as it is not paused, and lets it act.
    pub(crate) fn wake(&mut self, actor: Actor, time: Ms, event: impl FnOnce(&mut World) + 'static) {
        let life = self.process(actor).life;
        self.wake_life(actor, life, time, event);
    }

    pub(super) fn wake_life(&mut self, actor: Actor, life: u32, time: Ms, event: impl FnOnce(&mut World) + 'static) {
        self.at(time, move |world| {
            let Process { life: current, paused_until, .. } = *world.process(actor);
            if current != life || !world.process(actor).is_alive() {
                return;
            }
            if world.now < paused_until {
                // What has piled up is taken in no particular order.
                let time = paused_until + world.between(0, 3);
                return world.wake_life(actor, life, time, event);
            }
            event(world);
            match actor {
                Actor::Manager => world.manager_acts(),
                Actor::Shim(worker) => world.shim_acts(worker),
            }
        });
    }

    /// `deadline` is on the process's clock.
    pub(crate) fn set_alarm(&mut self, actor: Actor, deadline: Option<u64>) {
        let process = self.process(actor);
        let Some(time) = deadline.map(|deadline| process.clock.reaches(deadline)) else { return };
        if process.alarm.is_none_or(|alarm| time < alarm) {
            process.alarm = Some(time);
            self.wake(actor, time, move |world| _ = world.process(actor).alarm.take_if(|alarm| *alarm == time));
        }
    }

    /// Counts a write that was just sent, and says whether the process has survived it.
    pub(crate) fn survives_write(&mut self, actor: Actor) -> bool {
        let process = self.process(actor);
        if let Some((_, strike)) = process.fuse.take_if(|(writes, _)| *writes == 0) {
            strike(self);
        } else if let Some((writes, _)) = &mut process.fuse {
            *writes -= 1;
        }
        self.process(actor).is_alive()
    }
}
