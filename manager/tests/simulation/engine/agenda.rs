//! True time, which jumps from one event to the next.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::world::World;

/// Milliseconds since the run began. No process reads this: each has a clock of its own.
pub(crate) type Ms = u64;

pub(crate) const SECOND: Ms = 1000;

pub(crate) fn millis(duration: Duration) -> Ms {
    duration.as_millis().try_into().unwrap()
}

pub(crate) type Event = Box<dyn FnOnce(&mut World)>;

#[derive(Default)]
pub(crate) struct Agenda {
    /// Events of one instant keep the order in which they were made.
    events: BTreeMap<(Ms, u64), Event>,
    made: u64,
}

impl World {
    pub(crate) fn at(&mut self, time: Ms, event: impl FnOnce(&mut World) + 'static) {
        self.agenda.made += 1;
        self.agenda.events.insert((time.max(self.now), self.agenda.made), Box::new(event));
    }

    pub(crate) fn between(&mut self, least: Ms, most: Ms) -> Ms {
        least + self.dice.below(usize::try_from(most - least + 1).unwrap()) as Ms
    }

    /// Takes steps until `is_done`, and says whether that came by `deadline`.
    pub(crate) fn run_until(&mut self, deadline: Ms, is_done: impl Fn(&World) -> bool) -> bool {
        while !is_done(self) {
            let Some(next) = self.agenda.events.first_entry().filter(|next| next.key().0 <= deadline) else {
                self.now = self.now.max(deadline);
                return is_done(self);
            };
            self.now = next.key().0;
            next.remove()(self);
            self.feed_watches();
            self.check();
        }
        true
    }

    pub(crate) fn pass(&mut self, time: Ms) {
        self.run_until(self.now + time, |_| false);
    }
}
