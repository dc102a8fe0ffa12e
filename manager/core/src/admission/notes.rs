//! What a failed search has met: what to tell its workload, and what could end its wait.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::pacing::Retry;
use super::prospects::Prospect;
use super::shortages::Ask;
use super::{Request, Shape, Wake};
use crate::fleet::{Sieve, Want};
use crate::queues::TreeId;
use crate::{Amounts, Name, Reclaim};

#[derive(Default)]
pub(super) struct Notes {
    pub(super) obstacles: Vec<String>,
    pub(super) wakes: Vec<Wake>,
    pub(super) wants: Vec<Want>,
    pub(super) prospects: Vec<Prospect>,
    /// The shortages that it took for granted, whose wants it lacks.
    pub(super) recalled: Vec<Arc<Ask>>,
    /// Whether more stands in the way than the prospects tell.
    pub(super) is_intricate: bool,
    /// How many it could have preempted, if it has looked for victims.
    pub(super) candidates: Option<usize>,
    pub(super) sieves: Vec<Arc<Sieve>>,
    /// Whether the answer depends on a worker that has not been tried yet.
    pub(super) undecided: bool,
    /// Whether something stands in the way that time or other jobs' ends could remove.
    pub(super) worth_waiting: bool,
}

impl Notes {
    pub(super) fn wait_for(&mut self, wake: Option<Wake>) {
        self.worth_waiting = true;
        self.wake_on(wake);
    }

    /// Adds what a search for nodes has met.
    pub(super) fn absorb(&mut self, other: Self) {
        other.obstacles.into_iter().for_each(|obstacle| self.note(obstacle));
        self.wants.extend(other.wants);
        self.sieves.extend(other.sieves);
        self.undecided |= other.undecided;
        self.worth_waiting |= other.worth_waiting;
    }

    /// A preemptor may be helped by much that would not let it fit outright.
    pub(super) fn await_victims(&mut self, request: &Request<'_>, tree: Option<TreeId>, under_lease: bool) {
        let lacks_quota = tree.is_some_and(|tree| self.wakes.contains(&Wake::Quota(tree)));
        let cohort = tree.filter(|_| under_lease || request.queue.record.preemption.reclaim != Reclaim::Never);
        for wake in [tree.map(Wake::Victims), cohort.map(Wake::Quota), cohort.map(Wake::Borrowers)] {
            self.wake_on(wake);
        }
        for want in &mut self.wants {
            (want.requests, want.short) = (Amounts::new(), 1);
        }
        let anywhere =
            |cluster: &Name| Want { cluster: cluster.clone(), sieve: None, requests: Amounts::new(), short: 1 };
        self.wants.extend(request.clusters().iter().filter(|_| lacks_quota).map(anywhere));
    }

    /// Leaves freed quota and room to the gates, or else is woken by them.
    pub(super) fn settle_wakes(&mut self, gated: Option<Retry>, tree: Option<TreeId>) {
        if let Some(retry) = gated {
            self.wants.clear();
            self.wakes.retain(|wake| !matches!(wake, Wake::Quota(_)));
            let tree = tree.filter(|_| retry == Retry::Promptly);
            self.wakes.extend(tree.into_iter().flat_map(|tree| [Wake::Borrowers(tree), Wake::Victims(tree)]));
        } else {
            self.prospects.clear();
            let clusters: BTreeSet<&Name> = self.wants.iter().map(|want| &want.cluster).collect();
            self.wakes.extend(clusters.into_iter().cloned().map(Wake::Room));
        }
    }

    pub(super) fn wake_on(&mut self, wake: Option<Wake>) {
        self.wakes.extend(wake.filter(|wake| !self.wakes.contains(wake)));
    }

    /// A search that ends for lack of quota meets no cluster, though a refusal may be all that keeps it from preempting.
    pub(super) fn note_bars(&mut self, shape: &Shape) {
        for caveat in &shape.caveats {
            let Some((message, _)) = &caveat.barred else { continue };
            let bar = format!("{}: {}", caveat.cluster, to_be_retried(message));
            if !self.obstacles.iter().any(|obstacle| obstacle.ends_with(&bar)) {
                self.note(bar);
            }
        }
    }

    pub(super) fn note(&mut self, obstacle: String) {
        if self.obstacles.len() < 100 && !self.obstacles.contains(&obstacle) {
            self.obstacles.push(obstacle);
        }
    }
}

pub(super) fn to_be_retried(refusal: &str) -> String {
    format!("{refusal} (it will be tried again)")
}
