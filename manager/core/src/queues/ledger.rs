//! What each queue's workloads hold. It is only ever changed by swapping one workload's whole holding for another,
//! and holdings are derived from records, so nothing can leak.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::lifecycle::EntryId;
use crate::{Charge, Key, Name, Usage};

/// What one workload counts for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Holding {
    pub(crate) local_queue: Option<Key>,
    /// If there is a charge or a claim, its queue.
    pub(crate) cluster_queue: Option<Name>,
    pub(crate) standing: Standing,
    /// A claim has none: it counts as pending.
    pub(crate) charge: Option<Arc<Charge>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Standing {
    /// In none of a queue's counts of workloads.
    #[default]
    Uncounted,
    Pending,
    Reserved,
    Admitted,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) cluster_queues: FxHashMap<Name, Account>,
    pub(crate) local_queues: FxHashMap<Key, Account>,
}

#[derive(Debug, Default)]
pub(crate) struct Account {
    /// The entries to look at again when the queue changes.
    pub(crate) members: BTreeSet<EntryId>,
    pub(crate) pending: u32,
    pub(crate) reserving: u32,
    pub(crate) admitted: u32,
    pub(crate) reserved: Usage,
    pub(crate) used: Usage,
}

impl Ledger {
    pub(crate) fn replace(&mut self, id: EntryId, old: &Holding, new: &Holding) {
        swap(&mut self.cluster_queues, id, [old, new].map(|holding| (holding.cluster_queue.as_ref(), holding)));
        swap(&mut self.local_queues, id, [old, new].map(|holding| (holding.local_queue.as_ref(), holding)));
    }
}

fn swap<K: Hash + Eq + Clone>(
    accounts: &mut FxHashMap<K, Account>,
    id: EntryId,
    [old, new]: [(Option<&K>, &Holding); 2],
) {
    let moves = old.0 != new.0;
    if let Some((key, account)) = old.0.and_then(|key| Some((key, accounts.get_mut(key)?))) {
        account.post(old.1, -1);
        if moves && account.members.remove(&id) && account.members.is_empty() {
            accounts.remove(key);
        }
    }
    if let Some(account) = new.0.map(|key| accounts.entry(key.clone()).or_default()) {
        account.post(new.1, 1);
        account.members.extend(moves.then_some(id));
    }
}

impl Account {
    fn post(&mut self, holding: &Holding, sign: i32) {
        let count =
            |counter: &mut u32, counts: bool| *counter = counter.saturating_add_signed(sign * i32::from(counts));
        count(&mut self.pending, holding.standing == Standing::Pending);
        count(&mut self.reserving, matches!(holding.standing, Standing::Reserved | Standing::Admitted));
        count(&mut self.admitted, holding.standing == Standing::Admitted);
        if let Some(charge) = &holding.charge {
            add(&mut self.reserved, &charge.usage, sign);
            if holding.standing == Standing::Admitted {
                add(&mut self.used, &charge.usage, sign);
            }
        }
    }
}

fn add(total: &mut Usage, usage: &Usage, sign: i32) {
    for (counted, amount) in usage {
        let sum = total.entry(counted.clone()).or_default();
        *sum += i128::from(sign) * amount;
        if *sum == 0 {
            total.remove(counted);
        }
    }
}
