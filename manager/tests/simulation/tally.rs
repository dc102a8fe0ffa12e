//! How often the interesting things happened. Seeds that never move a job prove nothing about moves.

use std::collections::BTreeMap;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Seen { $($(#[$doc])* $kind,)* }
        const ALL: &[Seen] = &[$(Seen::$kind,)*];
    };
}

kinds! {
    Attempt,
    Move,
    /// A Fenced job moved without its shim's word.
    FencedMove,
    Adoption,
    Fencing,
    SuccessDuringCut,
    /// The success of an attempt that had been given up completed its job.
    SuccessOfOldAttempt,
    /// Two attempts of a job that is not Fenced ran at once.
    AllowedOverlap,
    Preemption,
    Drain,
    Takeover,
    ManagerDeath,
    ShimDeath,
    LateRequest,
    UserEdit,
    /// A canary ran in time beside a worker that was in trouble.
    CanaryBesideTrouble,
    SplitSuccess,
    SplitFailure,
    SplitMove,
    FencedSplitMove,
    /// A split gang that may never move had a part on a lost worker.
    SplitGangWaited,
    /// A gang started again where a part of its earlier attempt had succeeded.
    RerunOfSucceededPart,
    EvictionForHero,
    EvictionBesideExemptQueue,
    SplitHero,
    HeroMove,
    /// The heroes held all that their lease's limit allows.
    LeaseLimitReached,
    ManagerDeathDuringHerosClaim,
    /// A hero was evicted for a donor once its lease was over.
    ReclaimFromHero,
}

/// Why a check that failed was not held against the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Excuse {
    ShimCouldNotFence,
    StrippedFinalizer,
    DeletedAssignment,
    LateReservation,
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    seen: BTreeMap<Seen, u64>,
    /// In how many runs each was needed.
    excuses: BTreeMap<Excuse, u64>,
}

impl Tally {
    pub(crate) fn count(&mut self, seen: Seen) {
        *self.seen.entry(seen).or_default() += 1;
    }

    pub(crate) fn excuse(&mut self, excuse: Excuse) {
        self.excuses.insert(excuse, 1);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        other.seen.iter().for_each(|(seen, count)| *self.seen.entry(*seen).or_default() += count);
        other.excuses.iter().for_each(|(excuse, count)| *self.excuses.entry(*excuse).or_default() += count);
    }

    pub(crate) fn unseen(&self) -> Vec<Seen> {
        ALL.iter().copied().filter(|kind| !self.seen.contains_key(kind)).collect()
    }
}
