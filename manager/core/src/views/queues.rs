//! The trees of cohorts and queues, with what each owns, uses, borrows and lends.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Core, FlavorResource, Name, Quotas};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum QueueKind {
    Cohort,
    #[default]
    ClusterQueue,
}

/// A cohort's figures are those of all that is below it, and its own quota.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct QueueView {
    pub name: Name,
    pub kind: QueueKind,
    pub parent: Option<Name>,
    /// How many cohorts are above it.
    pub depth: usize,
    /// Why a ClusterQueue admits nothing.
    pub problem: Option<Name>,
    pub is_deleting: bool,
    pub pending: Pending,
    pub reserving: u32,
    pub admitted: u32,
    /// With fair sharing.
    pub weighted_share: Option<i64>,
    pub quotas: Vec<QuotaView>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Pending {
    /// Those that are about to be tried, or have a claim.
    pub active: u32,
    /// Those that wait for a change.
    pub inadmissible: u32,
    pub oldest_seconds: u64,
}

/// In thousandths of a core for `cpu`, and in units for everything else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct QuotaView {
    pub flavor: Name,
    pub resource: Name,
    pub nominal: i64,
    /// By all that hold quota.
    pub used: i64,
    /// The part of `used` whose workloads are admitted.
    pub admitted: i64,
    pub borrowed: i64,
    /// Borrowers draw on a pool, so each lender counts as giving in proportion to what it offers.
    pub lent: i64,
    pub borrowing_limit: Option<i64>,
    pub lending_limit: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalQueueView {
    pub namespace: Name,
    pub name: Name,
    pub pending: Pending,
}

type Cells = BTreeMap<FlavorResource, QuotaView>;
type Children<'a> = BTreeMap<Option<&'a Name>, BTreeSet<(QueueKind, &'a Name)>>;

struct Branch {
    view: QueueView,
    cells: Cells,
    children: Vec<Branch>,
}

impl Pending {
    pub fn count(self) -> u32 {
        self.active.saturating_add(self.inadmissible)
    }
}

impl QuotaView {
    fn offered(&self) -> i128 {
        self.nominal.saturating_sub(self.used).min(self.lending_limit.unwrap_or(i64::MAX)).max(0).into()
    }
}

impl Core {
    /// Each cohort comes before what is in it.
    pub fn queue_views(&self) -> Vec<QueueView> {
        let mut children = Children::new();
        for (name, queue) in &self.catalog.cluster_queues {
            // A queue under a ring of cohorts stands alone, and its problem names the ring.
            let mut below = (QueueKind::ClusterQueue, name);
            for cohort in self.catalog.ancestors(queue).unwrap_or_default() {
                children.entry(Some(cohort)).or_default().insert(below);
                below = (QueueKind::Cohort, cohort);
            }
            children.entry(None).or_default().insert(below);
        }
        let mut views = Vec::new();
        for root in self.branches(&children, None, 0) {
            root.flatten(&mut views);
        }
        views
    }

    pub fn local_queue_views(&self) -> Vec<LocalQueueView> {
        let view = |key: &crate::Key| LocalQueueView {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            pending: self.pending_in(self.ledger.local_queues.get(key)),
        };
        self.catalog.local_queues.keys().map(view).collect()
    }

    fn branches(&self, all: &Children<'_>, parent: Option<&Name>, depth: usize) -> Vec<Branch> {
        let branch = |&(kind, name): &(QueueKind, &Name)| {
            let view = QueueView { name: name.clone(), kind, parent: parent.cloned(), depth, ..QueueView::default() };
            match kind {
                QueueKind::ClusterQueue => self.leaf(view),
                QueueKind::Cohort => self.fork(view, self.branches(all, Some(name), depth + 1)),
            }
        };
        all.get(&parent).into_iter().flatten().map(branch).collect()
    }

    fn leaf(&self, mut view: QueueView) -> Branch {
        let (record, account) =
            (self.catalog.cluster_queues.get(&view.name), self.ledger.cluster_queues.get(&view.name));
        let mut cells = owned(record.map(|record| &record.quotas));
        if let Some(account) = account {
            for (counted, amount) in &account.reserved {
                let cell = cells.entry(counted.clone()).or_default();
                (cell.used, cell.admitted) =
                    (narrowed(*amount), account.used.get(counted).copied().map_or(0, narrowed));
            }
            (view.reserving, view.admitted) = (account.reserving, account.admitted);
        }
        let activity = self.queues.get(&view.name).map(|queue| &queue.activity);
        view.problem = activity.filter(|it| !it.active).map(|it| it.message.clone());
        view.is_deleting = record.is_some_and(|record| record.deleting);
        (view.pending, view.weighted_share) = (self.pending_in(account), self.share(self.quota.queue(&view.name)));
        Branch::new(view, cells, Vec::new())
    }

    fn fork(&self, mut view: QueueView, children: Vec<Branch>) -> Branch {
        let mut cells = owned(self.catalog.cohorts.get(&view.name).map(|record| &record.quotas));
        for child in &children {
            for (counted, part) in &child.cells {
                let sum = cells.entry(counted.clone()).or_default();
                sum.nominal = sum.nominal.saturating_add(part.nominal);
                sum.used = sum.used.saturating_add(part.used);
                sum.admitted = sum.admitted.saturating_add(part.admitted);
            }
            view.pending.active += child.view.pending.active;
            view.pending.inadmissible += child.view.pending.inadmissible;
            view.pending.oldest_seconds = view.pending.oldest_seconds.max(child.view.pending.oldest_seconds);
            (view.reserving, view.admitted) =
                (view.reserving + child.view.reserving, view.admitted + child.view.admitted);
        }
        view.weighted_share = self.share(self.quota.cohort(&view.name));
        Branch::new(view, cells, children)
    }
}

impl Branch {
    fn new(view: QueueView, mut cells: Cells, children: Vec<Self>) -> Self {
        for cell in cells.values_mut().filter(|_| view.parent.is_some()) {
            cell.borrowed = cell.used.saturating_sub(cell.nominal).max(0);
        }
        Self { view, cells, children }
    }

    /// What is borrowed in a cohort and not from outside it, and what it lends, comes from its members and its own quota.
    fn flatten(mut self, views: &mut Vec<QueueView>) {
        for (counted, own) in &self.cells {
            let parts = || self.children.iter().filter_map(|child| child.cells.get(counted));
            let sum = |amount: fn(&QuotaView) -> i128| parts().map(amount).sum::<i128>();
            let demand = sum(|part| part.borrowed.into()) - i128::from(own.borrowed) + i128::from(own.lent);
            let supply = sum(QuotaView::offered) + i128::from(own.nominal) - sum(|part| part.nominal.into());
            // Rounding the running sum makes the shares add up.
            let share = |offered: i128| {
                offered.saturating_mul(demand.min(supply).max(0)).saturating_add(supply / 2).checked_div(supply)
            };
            let mut before = 0;
            for part in self.children.iter_mut().filter_map(|child| child.cells.get_mut(counted)) {
                let after = before + part.offered();
                part.lent = narrowed(share(after).zip(share(before)).map_or(0, |(after, before)| after - before));
                before = after;
            }
        }
        let named = |(FlavorResource { flavor, resource }, cell)| QuotaView { flavor, resource, ..cell };
        views.push(QueueView { quotas: self.cells.into_iter().map(named).collect(), ..self.view });
        for child in self.children {
            child.flatten(views);
        }
    }
}

fn owned(quotas: Option<&Quotas>) -> Cells {
    let cells = quotas.into_iter().flatten().map(|(counted, quota)| {
        let (nominal, borrowing_limit, lending_limit) = (quota.nominal, quota.borrowing_limit, quota.lending_limit);
        (counted.clone(), QuotaView { nominal, borrowing_limit, lending_limit, ..QuotaView::default() })
    });
    cells.collect()
}

fn narrowed(amount: i128) -> i64 {
    amount.try_into().unwrap_or(i64::MAX)
}
