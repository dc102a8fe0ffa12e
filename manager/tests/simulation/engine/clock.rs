//! A process's own clock.

use super::Ms;

const MILLION: u64 = 1_000_000;
/// Any two clocks differ in rate by less than 1%.
const MOST_DRIFT: u64 = 4_900;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    /// What it shows when the run begins, in Unix milliseconds.
    origin: u64,
    /// How far it goes in a million true milliseconds.
    rate: u64,
}

impl Clock {
    pub(crate) const TRUE: Self = Self { origin: 1_800_000_000_000, rate: MILLION };

    /// Another machine's clock: at `now` it is up to `offset` ahead of this one, or behind.
    pub(crate) fn another(self, now: Ms, offset: Ms, dice: &mut crate::Dice) -> Self {
        let rate = MILLION - MOST_DRIFT + dice.pick(&[0, 1, 2]) * MOST_DRIFT;
        let shown = self.read(now) - offset + dice.below(usize::try_from(2 * offset + 1).unwrap()) as u64;
        Self { origin: shown - now * rate / MILLION, rate }
    }

    pub(crate) fn read(self, now: Ms) -> u64 {
        self.origin + now * self.rate / MILLION
    }

    /// The first instant at which it shows `time`.
    pub(crate) fn reaches(self, time: u64) -> Ms {
        time.saturating_sub(self.origin).saturating_mul(MILLION).div_ceil(self.rate)
    }
}
