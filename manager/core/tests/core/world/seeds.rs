//! Chance that replays exactly.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// `SplitMix64`.
pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        usize::try_from((mixed ^ (mixed >> 31)) % bound as u64).unwrap()
    }

    pub(crate) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// The first `count` seeds, or those that `FLEETQ_SEEDS=5000..6000` names.
pub(crate) fn chosen_seeds(count: u64) -> Range<u64> {
    std::env::var("FLEETQ_SEEDS").map_or(0..count, |range| {
        let (first, end) = range.split_once("..").expect("FLEETQ_SEEDS is a range, such as 0..600");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// Fails with the seeds that fail.
pub(crate) fn for_seeds(count: u64, mut run: impl FnMut(u64)) {
    let failed: Vec<u64> =
        chosen_seeds(count).filter(|seed| catch_unwind(AssertUnwindSafe(|| run(*seed))).is_err()).take(5).collect();
    assert!(failed.is_empty(), "the first seeds that fail are {failed:?}");
}
