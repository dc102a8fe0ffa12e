//! Trees of cohorts and queues, with what each owns and uses. A [`QuotaView`] does the arithmetic.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Catalog, Lease, QuotaView};
use crate::horizon::{Horizon, Tenure};
use crate::lifecycle::EntryId;
use crate::preemption::Occupant;
use crate::{Charge, Donor, FlavorResource, LeaseRecord, Name, Quotas, Usage, Weight};

/// Names a queue or a cohort until the forest is built again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemberId(usize);

/// Names a tree by its root. Quota freed in one tree helps no other.
pub(crate) type TreeId = MemberId;

/// Names one flavor's resource until the forest is built again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Column(usize);

/// A charge in the forest's terms.
#[derive(Clone, Debug)]
pub(crate) struct Draw {
    pub(crate) queue: MemberId,
    /// What counts in its own queue. For a hero that may be zero.
    pub(crate) amounts: SmallVec<[(Column, i128); 4]>,
    /// What counts in a hero's donors.
    pub(crate) levies: Vec<(MemberId, Column, i128)>,
    /// Whether it has debits that no active lease covers, which count as borrowed.
    pub(crate) overstays: bool,
}

/// Every ClusterQueue and Cohort, but for those under a cycle.
#[derive(Debug, Default)]
pub(crate) struct QuotaForest {
    members: Vec<Member>,
    queues: FxHashMap<Name, MemberId>,
    cohorts: FxHashMap<Name, MemberId>,
    columns: FxHashMap<FlavorResource, Column>,
    /// What each column counts.
    counted: Vec<FlavorResource>,
    leases: FxHashMap<TreeId, Lease>,
    held: FxHashMap<EntryId, Draw>,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) parent: Option<MemberId>,
    children: Vec<MemberId>,
    /// Whether some member below it keeps quota that it never lends, and whose use it does not see.
    has_keepers: bool,
    root: TreeId,
    pub(super) depth: usize,
    pub(super) weight: Weight,
    pub(super) cells: FxHashMap<Column, Cell>,
    /// For a cohort: the most that its children could have of each resource, over all flavors.
    pub(super) lendable: FxHashMap<Name, i128>,
    /// The queues under it, or itself if it is one.
    queues: Vec<(Name, MemberId)>,
    /// How many of the workloads under it overstay a lease.
    overstayers: i128,
}

/// One member's figures in one column.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cell {
    pub(super) nominal: i128,
    /// Its nominal quota, and what its children lend.
    pub(super) owned: i128,
    pub(super) borrowing_limit: Option<i64>,
    lending_limit: Option<i64>,
    /// By horizon. For a cohort: what its children use beyond what they keep to themselves.
    pub(super) used: [i128; Horizon::ALL.len()],
    /// By horizon: what the lease has taken from a donor, and for its own queue the sum of that.
    pub(super) levied: [i128; Horizon::ALL.len()],
}

impl Cell {
    pub(super) const EMPTY: Self = Self {
        nominal: 0,
        owned: 0,
        borrowing_limit: None,
        lending_limit: None,
        used: [0; Horizon::ALL.len()],
        levied: [0; Horizon::ALL.len()],
    };

    /// The quota that is never lent.
    pub(super) fn kept(&self) -> i128 {
        self.lending_limit.map_or(0, |limit| (self.owned - i128::from(limit)).max(0))
    }

    /// How much of a change to this use its parent sees.
    pub(super) fn passed_up(&self, used: i128, change: i128) -> i128 {
        (used + change - self.kept()).max(0) - (used - self.kept()).max(0)
    }
}

impl Draw {
    pub(crate) fn columns(&self) -> impl Iterator<Item = Column> + Clone {
        self.amounts.iter().map(|(column, _)| *column)
    }

    /// Every amount, with the member that it counts in.
    pub(crate) fn postings(&self) -> impl Iterator<Item = (MemberId, Column, i128)> {
        let own = self.amounts.iter().map(|(column, amount)| (self.queue, *column, *amount));
        own.chain(self.levies.iter().copied()).filter(|(.., amount)| *amount > 0)
    }

    /// Whether a lease keeps other queues from preempting it.
    pub(crate) fn is_leased(&self) -> bool {
        !self.levies.is_empty() && !self.overstays
    }

    /// The same with no more than `most` of each column.
    pub(crate) fn capped(mut self, most: impl Fn(Column) -> i128) -> Self {
        for (column, own) in &mut self.amounts {
            let mut left = most(*column);
            let levies = self.levies.iter_mut().filter(|(_, levied, _)| levied == column);
            for amount in std::iter::once(own).chain(levies.map(|(.., amount)| amount)) {
                *amount = left.min(*amount);
                left -= *amount;
            }
        }
        self
    }
}

impl QuotaForest {
    /// `leases` are the active ones. Of two in one tree the later counts.
    pub(crate) fn rebuilt<'a>(
        mut self,
        catalog: &Catalog,
        leases: impl Iterator<Item = (&'a Name, &'a LeaseRecord)>,
        occupants: impl Iterator<Item = &'a Occupant>,
    ) -> Self {
        // Its largest table is used again, since fresh memory is slow to come by.
        self.held.clear();
        let mut forest = Self { held: self.held, ..Self::default() };
        for name in catalog.cohorts.keys() {
            forest.add_cohort(name, catalog);
        }
        for (name, queue) in &catalog.cluster_queues {
            let parent = queue.cohort.as_ref().and_then(|cohort| forest.add_cohort(cohort, catalog));
            if parent.is_some() == queue.cohort.is_some() {
                let id = forest.add(parent, &queue.quotas, queue.weight);
                forest.queues.insert(name.clone(), id);
                for above in forest.path(id).collect::<Vec<MemberId>>() {
                    forest.members[above.0].queues.push((name.clone(), id));
                }
            }
        }
        forest.lend_upwards();
        forest.sum_up_lendable();
        for (name, record) in leases {
            if let Some(lease) = Lease::new(name, record, &forest) {
                forest.leases.insert(forest.member(lease.hero).root, lease);
            }
        }
        for occupant in occupants {
            forest.charge(occupant);
        }
        forest
    }

    /// Adds a cohort and those above it. A cohort exists as soon as something names it. `None` under a cycle.
    fn add_cohort(&mut self, name: &Name, catalog: &Catalog) -> Option<MemberId> {
        let mut missing: Vec<&Name> = Vec::new();
        let mut next = Some(name);
        while let Some(cohort) = next.filter(|cohort| !self.cohorts.contains_key(*cohort)) {
            if missing.len() > catalog.cohorts.len() {
                return None;
            }
            missing.push(cohort);
            next = catalog.cohorts.get(cohort).and_then(|record| record.parent.as_ref());
        }
        let mut parent = next.and_then(|cohort| self.cohort(cohort));
        for cohort in missing.into_iter().rev() {
            let id = match catalog.cohorts.get(cohort) {
                Some(record) => self.add(parent, &record.quotas, record.weight),
                None => self.add(parent, &Quotas::new(), Weight::default()),
            };
            self.cohorts.insert(cohort.clone(), id);
            parent = Some(id);
        }
        parent
    }

    fn add(&mut self, parent: Option<MemberId>, quotas: &Quotas, weight: Weight) -> MemberId {
        let id = MemberId(self.members.len());
        let mut cells = FxHashMap::default();
        for (counted, quota) in quotas {
            let (borrowing_limit, lending_limit) = (quota.borrowing_limit, quota.lending_limit);
            let nominal = quota.nominal.into();
            let cell = Cell { nominal, owned: nominal, borrowing_limit, lending_limit, ..Cell::default() };
            cells.insert(self.intern(counted), cell);
        }
        let (root, depth) = parent.map_or((id, 0), |parent| (self.member(parent).root, self.member(parent).depth + 1));
        let (children, has_keepers, lendable, queues, overstayers) = Default::default();
        self.members.push(Member {
            parent,
            children,
            has_keepers,
            root,
            depth,
            weight,
            cells,
            lendable,
            queues,
            overstayers,
        });
        if let Some(parent) = parent {
            self.members[parent.0].children.push(id);
        }
        id
    }

    fn intern(&mut self, counted: &FlavorResource) -> Column {
        self.column(counted).unwrap_or_else(|| {
            let column = Column(self.counted.len());
            self.counted.push(counted.clone());
            self.columns.insert(counted.clone(), column);
            column
        })
    }

    fn lend_upwards(&mut self) {
        let mut deepest_first: Vec<usize> = (0..self.members.len()).collect();
        deepest_first.sort_by_key(|index| Reverse(self.members[*index].depth));
        for index in deepest_first {
            let Some(parent) = self.members[index].parent else { continue };
            self.members[parent.0].has_keepers |= self.members[index].has_keepers;
            for (column, cell) in self.members[index].cells.clone() {
                self.members[parent.0].cells.entry(column).or_default().owned += cell.owned - cell.kept();
                self.members[parent.0].has_keepers |= cell.kept() > 0;
            }
        }
    }

    fn sum_up_lendable(&mut self) {
        for cohort in self.cohorts.values().copied().collect::<Vec<MemberId>>() {
            let mut lendable: FxHashMap<Name, i128> = FxHashMap::default();
            for column in self.member(self.member(cohort).root).cells.keys() {
                let ceiling = self.view(Horizon::Ever).available(cohort, *column);
                *lendable.entry(self.resource(*column).clone()).or_default() += ceiling;
            }
            self.members[cohort.0].lendable = lendable;
        }
    }

    /// It counts even where the queue has no quota for it.
    pub(crate) fn charge(&mut self, occupant: &Occupant) {
        for counted in occupant.charge.usage.keys() {
            self.intern(counted);
        }
        if let Some(draw) = self.draw_of(&occupant.charge) {
            self.post(&draw, occupant.tenure, 1);
            self.held.insert(occupant.entry, draw);
        }
    }

    /// Gives what it was charged.
    pub(crate) fn discharge(&mut self, occupant: &Occupant) -> Option<Draw> {
        self.held.remove(&occupant.entry).inspect(|draw| self.post(draw, occupant.tenure, -1))
    }

    /// `None` while its queue is in no tree.
    pub(crate) fn held_by(&self, occupant: &Occupant) -> Option<&Draw> {
        self.held.get(&occupant.entry)
    }

    fn post(&mut self, draw: &Draw, tenure: Tenure, sign: i128) {
        let by_horizon = |amount: i128| Horizon::ALL.map(|horizon| i128::from(horizon.counts(tenure)) * sign * amount);
        for (donor, column, amount) in &draw.levies {
            for id in [*donor, draw.queue] {
                let levied = &mut self.members[id.0].cells.entry(*column).or_default().levied;
                levied.iter_mut().zip(by_horizon(*amount)).for_each(|(sum, change)| *sum += change);
            }
        }
        for id in self.path(draw.queue).take_while(|_| draw.overstays).collect::<Vec<MemberId>>() {
            self.members[id.0].overstayers += sign;
        }
        for (member, column, amount) in draw.postings() {
            let (mut changes, mut next) = (by_horizon(amount), Some(member));
            while let Some(id) = next {
                let member = &mut self.members[id.0];
                let cell = member.cells.entry(column).or_default();
                for (at, change) in changes.iter_mut().enumerate() {
                    let passed_up = cell.passed_up(cell.used[at], *change);
                    cell.used[at] += std::mem::replace(change, passed_up);
                }
                next = member.parent;
            }
        }
    }

    pub(crate) fn view(&self, horizon: Horizon) -> QuotaView<'_> {
        QuotaView::new(self, horizon)
    }

    pub(super) fn member(&self, id: MemberId) -> &Member {
        &self.members[id.0]
    }

    pub(crate) fn queue(&self, name: &str) -> Option<MemberId> {
        self.queues.get(name).copied()
    }

    pub(crate) fn cohort(&self, name: &str) -> Option<MemberId> {
        self.cohorts.get(name).copied()
    }

    pub(crate) fn column(&self, counted: &FlavorResource) -> Option<Column> {
        self.columns.get(counted).copied()
    }

    pub(crate) fn resource(&self, column: Column) -> &Name {
        &self.counted(column).resource
    }

    pub(crate) fn counted(&self, column: Column) -> &FlavorResource {
        &self.counted[column.0]
    }

    pub(crate) fn draw(&self, queue: &str, usage: &Usage) -> Option<Draw> {
        let amounts = usage.iter().filter_map(|(counted, amount)| Some((self.column(counted)?, *amount)));
        let amounts = amounts.filter(|(_, amount)| *amount > 0).collect();
        Some(Draw { queue: self.queue(queue)?, amounts, levies: Vec::new(), overstays: false })
    }

    pub(crate) fn draw_of(&self, charge: &Charge) -> Option<Draw> {
        let mut draw = self.draw(&charge.cluster_queue, &charge.usage)?;
        for (donor, usage) in &charge.debits {
            let id = match donor {
                Donor::Queue(name) => self.queue(name),
                Donor::Cohort(name) => self.cohort(name),
            };
            let lease = self.lease_of(&charge.cluster_queue);
            let Some(id) = id.filter(|id| lease.is_some_and(|lease| lease.is_donor(*id))) else {
                draw.overstays = true;
                continue;
            };
            for (column, own) in &mut draw.amounts {
                let debit = usage.get(self.counted(*column)).map_or(0, |amount| *amount.min(own));
                // The donor's quota may have been lowered since.
                let amount = debit.min(self.member(id).cells.get(column).map_or(0, |cell| cell.nominal));
                draw.overstays |= amount < debit;
                *own -= amount;
                draw.levies.extend((amount > 0).then_some((id, *column, amount)));
            }
        }
        Some(draw)
    }

    /// The active lease of this queue's tree.
    pub(crate) fn lease_over(&self, queue: &str) -> Option<&Lease> {
        if self.leases.is_empty() { None } else { self.lease_in(self.queue(queue)?) }
    }

    pub(super) fn lease_in(&self, member: MemberId) -> Option<&Lease> {
        self.leases.get(&self.member(member).root)
    }

    /// The active lease that makes this queue's workloads heroes.
    pub(crate) fn lease_of(&self, queue: &str) -> Option<&Lease> {
        self.lease_over(queue).filter(|lease| *lease.record.cluster_queue == *queue)
    }

    pub(crate) fn has_overstayers(&self, id: MemberId) -> bool {
        self.member(id).overstayers > 0
    }

    /// Every queue and cohort, in no order.
    pub(super) fn owners(&self) -> impl Iterator<Item = (Donor, MemberId)> {
        let queues = self.queues.iter().map(|(name, id)| (Donor::Queue(name.clone()), *id));
        queues.chain(self.cohorts.iter().map(|(name, id)| (Donor::Cohort(name.clone()), *id)))
    }

    pub(crate) fn tree_of(&self, queue: &str) -> Option<TreeId> {
        self.queue(queue).map(|id| self.member(id).root)
    }

    /// The queues of this member's tree.
    pub(crate) fn relatives(&self, id: MemberId) -> &[(Name, MemberId)] {
        &self.member(self.member(id).root).queues
    }

    pub(crate) fn children(&self, id: MemberId) -> &[MemberId] {
        &self.member(id).children
    }

    /// Whether all that is used under a member counts in it.
    pub(crate) fn sees_all_use(&self, id: MemberId) -> bool {
        !self.member(id).has_keepers
    }

    pub(crate) fn queues_under(&self, id: MemberId) -> impl Iterator<Item = &Name> {
        self.member(id).queues.iter().map(|(name, _)| name)
    }

    /// From a member up to its root.
    pub(crate) fn path(&self, id: MemberId) -> impl Iterator<Item = MemberId> {
        std::iter::successors(Some(id), |id| self.member(*id).parent)
    }
}
