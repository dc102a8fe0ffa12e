//! What a waiting workload asks for, and where it stands.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::lines::Precedence;
use crate::lifecycle::EntryId;
use crate::{Charge, KindRef, Lessons, Name, PodSet, Selector, Time, Usage};

/// All that decides whether a workload fits.
#[derive(Debug, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "independent rights")]
pub(crate) struct Shape {
    pub(crate) queue: Name,
    pub(crate) pod_sets: Arc<[PodSet]>,
    /// Its job's, in a queue that dispatches.
    pub(crate) kind: Option<KindRef>,
    pub(crate) clusters: Selector,
    /// How many of them it may be split over.
    pub(crate) max_clusters: u32,
    pub(crate) caveats: Vec<Caveat>,
    /// Its own, without aging.
    pub(crate) priority: i32,
    /// Whether both it and its queue allow that.
    pub(crate) may_preempt: bool,
    /// Whether it allows that itself, which is enough against a hero that overstays its lease.
    pub(crate) may_evict: bool,
    pub(crate) may_borrow: bool,
    pub(crate) is_hero: bool,
    /// The longest that it can hold its place, with its grace period. Left out where no queue has backfill.
    pub(crate) stay: Option<Duration>,
    /// The quota that it holds for its attempt on a lost worker, and takes along.
    pub(crate) brings: Option<Arc<Charge>>,
}

/// What earlier attempts mean for one cluster now.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Caveat {
    pub(crate) cluster: Name,
    /// Why it may not go there at all, and whether that passes by itself as other jobs end.
    pub(crate) barred: Option<(Name, bool)>,
    pub(crate) lessons: Lessons,
    /// It has been refused there, or has not got ready there, so any other cluster is better.
    pub(crate) last_resort: bool,
    pub(crate) rebuff: Option<Rebuff>,
}

/// How a cluster's autoscaler has failed a workload.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rebuff {
    pub(crate) failures: u32,
    /// Until when it is not asked again, if that is still to come.
    pub(crate) until: Option<Time>,
    pub(crate) message: Name,
}

/// A place in line. The lowest goes first, and entries are numbered as they arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    /// With aging.
    pub(crate) priority: Reverse<i32>,
    pub(crate) since: Time,
    pub(crate) entry: EntryId,
    /// Whether it has aged to the ceiling.
    pub(crate) overdue: bool,
}

impl Rank {
    /// The lower, the older.
    pub(crate) fn seniority(self) -> (Time, EntryId) {
        (self.since, self.entry)
    }
}

impl Shape {
    pub(super) fn precedence(&self, rank: Rank) -> Precedence {
        // A hero would only evict whoever went before it.
        (Reverse(if self.is_hero { i32::MAX } else { self.priority }), rank.seniority())
    }

    /// A bar that ends meanwhile is no reason to give up a place.
    pub(crate) fn asks_the_same_as(&self, other: &Self) -> bool {
        let terms = |shape: &Self| {
            (shape.priority, shape.max_clusters, [shape.may_preempt, shape.may_evict, shape.may_borrow, shape.is_hero])
        };
        (&self.queue, &self.pod_sets, &self.clusters, terms(self))
            == (&other.queue, &other.pod_sets, &other.clusters, terms(other))
    }

    /// The part of this quota that it does not hold already.
    pub(crate) fn lacks(&self, usage: &Usage) -> Usage {
        let held = |counted| self.brings.as_ref().and_then(|charge| charge.usage.get(counted)).copied().unwrap_or(0);
        usage.iter().map(|(counted, amount)| (counted.clone(), (amount - held(counted)).max(0))).collect()
    }

    /// The priority to which aging has lifted a workload of this shape, if it has.
    pub(crate) fn aged_to(&self, rank: Rank) -> Option<i32> {
        Some(rank.priority.0).filter(|lifted| *lifted > self.priority)
    }
}
