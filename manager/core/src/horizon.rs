//! During a preemption the same quota and nodes are held twice: by a victim that is leaving, and by a claim that waits
//! for them. Each decision looks at one horizon, which says which of the two counts.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Horizon {
    /// Everything counts, so a newcomer takes nothing that a claim waits for.
    Now,
    /// What is leaving has left. Preemption plans for this.
    Soon,
    /// Claims do not count. A claim that fits here can start.
    Real,
    /// Nothing runs, and every node is ready.
    Ever,
}

/// On what footing quota or nodes are held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tenure {
    pub(crate) claimed: bool,
    pub(crate) leaving: bool,
}

impl Horizon {
    pub(crate) const ALL: [Self; 4] = [Self::Now, Self::Soon, Self::Real, Self::Ever];

    pub(crate) fn counts(self, tenure: Tenure) -> bool {
        match self {
            Self::Now => true,
            Self::Soon => !tenure.leaving,
            Self::Real => !tenure.claimed,
            Self::Ever => false,
        }
    }
}
