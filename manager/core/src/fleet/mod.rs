//! The workers: whether each takes work, and what room it has.

mod arrivals;
mod directory;
mod intake;
mod layout;
mod maintenance;
mod nodes;
mod obstacle;
mod order;
mod outlook;
mod overlay;
mod packing;
mod placement;
mod replacement;
mod silence;
mod survey;
mod tally;
mod wish;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub(crate) use layout::Scope;
pub(crate) use nodes::Nodes;
pub(crate) use outlook::Outlook;
pub(crate) use overlay::{Overlay, Spread};
pub(crate) use placement::{Fit, Search};
pub(crate) use survey::GpuNode;
pub(crate) use wish::{Sieve, Want, Wish, key_resource};

use self::arrivals::Arrivals;
use self::silence::{Hearing, Silence};
use crate::lifecycle::EntryId;
use crate::sorted::Sorted;
use crate::{Activity, KindRef, Labels, Name, Placement, Time};

/// Where a workload's pods are: on no worker, on one, or on one for each part of a split gang, in rank order.
/// A placement is empty while its worker's autoscaler has yet to add the nodes.
pub(crate) type Place = Vec<(Name, Placement)>;

const SHIM_SILENT: &str = "ShimSilent";

#[derive(Debug, Default)]
pub(crate) struct Fleet {
    /// Also holds workers that are not registered, for as long as an attempt names them.
    pub(crate) workers: Sorted<Name, Worker>,
    hearing: Hearing,
}

impl Fleet {
    pub(crate) fn registered(&self, name: &str) -> Option<&Worker> {
        self.workers.get(name).filter(|worker| worker.labels.is_some())
    }

    pub(crate) fn health(&self, name: &str) -> Option<&Health> {
        self.registered(name).map(|worker| &worker.health)
    }

    pub(crate) fn is_active(&self, name: &str) -> bool {
        self.health(name) == Some(&Health::Active)
    }

    pub(crate) fn worker_mut(&mut self, name: &Name) -> &mut Worker {
        self.workers.get_or_default(name)
    }

    pub(crate) fn forget_if_unused(&mut self, name: &str) {
        if self.workers.get(name).is_some_and(|worker| worker.labels.is_none() && worker.entries.is_empty()) {
            self.workers.remove(name);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Worker {
    /// Those of its MultiKueueCluster, if it has one.
    pub(crate) labels: Option<Labels>,
    /// Empty until its shim has said which it runs.
    kinds: BTreeSet<KindRef>,
    pub(crate) link: Link,
    pub(crate) health: Health,
    /// The last beat, and when it came.
    pub(crate) beat: Option<(i64, Time)>,
    /// The first beat after the last long pause in them.
    pub(crate) beating_since: i64,
    pub(crate) answered: Time,
    /// When the manager began to listen for beats. Silence before then is not the worker's.
    pub(crate) listening_since: Time,
    pub(crate) silence: Silence,
    pub(crate) echo: Echo,
    pub(crate) census: Census,
    /// When its health is next to be judged.
    pub(crate) review_at: Option<Time>,
    pub(crate) nodes: Nodes,
    arrivals: Arrivals,
    pub(crate) strangers: BTreeMap<Name, Placement>,
    /// The entries that have an attempt here.
    pub(crate) entries: BTreeSet<EntryId>,
}

/// How the last echo of its beats went.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Echo {
    /// One is due even without a Fenced attempt, since it tells the shim how often to beat.
    #[default]
    Owed,
    Sent,
    Refused,
}

/// How many attempts may run there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Census {
    pub(crate) live: usize,
    pub(crate) fenced: usize,
    pub(crate) fenced_pods: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Link {
    #[default]
    Connecting,
    Listed,
    Unusable(Activity),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Health {
    /// Not judged yet. It gets no work, and nothing is said of it, so that a restart of the manager writes nothing.
    #[default]
    Connecting,
    Active,
    Inactive(Activity),
}

impl Worker {
    pub(crate) fn kinds(&self) -> &BTreeSet<KindRef> {
        &self.kinds
    }

    pub(crate) fn lacks(&self, kind: &KindRef) -> bool {
        !self.kinds.is_empty() && !self.kinds.contains(kind)
    }

    /// A time on its own clock as a time on the manager's, going by the last beat.
    pub(crate) fn local_time(&self, there: i64) -> Option<Time> {
        let (beat, came) = self.beat?;
        Some(Time(came.0.saturating_add_signed(there.saturating_sub(beat))))
    }

    /// A silent shim does not count: its API server still answers.
    pub(crate) fn is_out_of_reach(&self) -> bool {
        self.labels.is_none() || matches!(&self.health, Health::Inactive(activity) if activity.reason != SHIM_SILENT)
    }

    /// Its health now, and when silence would change that.
    pub(crate) fn judge(&self, now: Time, patience: Duration) -> (Health, Option<Time>) {
        if let Link::Unusable(activity) = &self.link {
            return (Health::Inactive(activity.clone()), None);
        }
        let trusted_until = self.beat.map(|(_, at)| at + patience).filter(|until| *until > now);
        if self.link == Link::Listed && trusted_until.is_some() {
            let message = "the kubeconfig's user may not create and patch heartbeats of fleetq.dev on the worker; grant \
                           it those rights";
            let refused = || Health::Inactive(Activity::inactive("Unauthorized", message));
            return (if self.echo == Echo::Refused { refused() } else { Health::Active }, trusted_until);
        }
        if now < self.listening_since + patience {
            return (self.health.clone(), Some(self.listening_since + patience));
        }
        // Probes begin only once beats are overdue, so an answer after the last beat is about this silence.
        let answers = self.beat.is_none_or(|(_, at)| self.answered > at) && now < self.answered + patience;
        if self.link == Link::Listed && answers {
            let message =
                "its API server answers, but its shim does not beat; check that fleetq-worker-shim runs there";
            return (Health::Inactive(Activity::inactive(SHIM_SILENT, message)), Some(self.answered + patience));
        }
        let message = "its API server does not answer; check the network and the server address in its kubeconfig";
        (Health::Inactive(Activity::inactive("ClientConnectionFailed", message)), None)
    }
}
