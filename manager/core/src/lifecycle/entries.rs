//! Every entry, by number and by key.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::candidacy::Aside;
use super::entry::{Entry, EntryId};
use super::folding::{Folded, Patterns};
use super::waiter::Waiter;
use crate::admission::Seat;
use crate::preemption::Occupant;
use crate::{JobRecord, Key, WorkloadRecord};

/// A map that grows moves all that it holds at once, which with a million entries would hold up a turn.
const SHARDS: usize = 61;
/// An entry that is about to be looked at is not folded, unless more than this many are.
const MOST_LEFT_WHOLE: usize = 256;

#[derive(Debug)]
struct Sharded<K, V>(Vec<FxHashMap<K, V>>);

impl<K, V> Default for Sharded<K, V> {
    fn default() -> Self {
        Self(std::iter::repeat_with(FxHashMap::default).take(SHARDS).collect())
    }
}

impl<K: Hash + Eq, V> Sharded<K, V> {
    #[expect(clippy::cast_possible_truncation, reason = "any part of a hash will do")]
    fn shard_of(key: &K) -> usize {
        FxBuildHasher.hash_one(key) as usize % SHARDS
    }

    fn get(&self, key: &K) -> Option<&V> {
        self.0[Self::shard_of(key)].get(key)
    }

    fn shard(&mut self, key: &K) -> &mut FxHashMap<K, V> {
        &mut self.0[Self::shard_of(key)]
    }
}

#[derive(Debug)]
enum Stored {
    Whole(Box<Entry>),
    Folded(Box<Folded>),
}

/// An entry to read.
pub(crate) enum Reading<'a> {
    Whole(&'a Entry),
    Unfolded(Box<Entry>),
}

impl Deref for Reading<'_> {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        match self {
            Self::Whole(entry) => entry,
            Self::Unfolded(entry) => entry,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Entries {
    by_id: Sharded<EntryId, Stored>,
    by_key: Sharded<Key, EntryId>,
    patterns: Patterns,
    /// Those to look at.
    pub(crate) dirty: BTreeSet<EntryId>,
    last_id: EntryId,
}

impl Entries {
    pub(crate) fn len(&self) -> usize {
        self.by_key.0.iter().map(FxHashMap::len).sum()
    }

    fn stored(&self, key: &Key) -> Option<&Stored> {
        self.by_id.get(self.by_key.get(key)?)
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Reading<'_>> {
        self.with_id(*self.by_key.get(key)?)
    }

    pub(super) fn with_id(&self, id: EntryId) -> Option<Reading<'_>> {
        Some(match self.by_id.get(&id)? {
            Stored::Whole(entry) => Reading::Whole(entry),
            Stored::Folded(folded) => Reading::Unfolded(folded.unfolded()),
        })
    }

    pub(crate) fn job(&self, key: &Key) -> Option<Cow<'_, JobRecord>> {
        match self.stored(key)? {
            Stored::Whole(entry) => entry.job.as_deref().map(Cow::Borrowed),
            Stored::Folded(folded) => folded.job().map(Cow::Owned),
        }
    }

    pub(crate) fn workload(&self, key: &Key) -> Option<Cow<'_, WorkloadRecord>> {
        match self.stored(key)? {
            Stored::Whole(entry) => entry.workload.as_deref().map(Cow::Borrowed),
            Stored::Folded(folded) => folded.workload().map(Cow::Owned),
        }
    }

    /// Its seat in line, and why it has none.
    pub(super) fn seat(&self, key: &Key) -> Option<(Option<Seat>, &Aside)> {
        Some(match self.stored(key)? {
            Stored::Whole(entry) => (entry.seat, &entry.aside),
            Stored::Folded(folded) => (folded.seat, folded.aside()),
        })
    }

    /// `None` unless it counts as pending.
    pub(super) fn waiter(&self, id: EntryId) -> Option<Waiter<'_>> {
        match self.by_id.get(&id)? {
            Stored::Whole(entry) => entry.waiter(),
            Stored::Folded(folded) => folded.waiter(),
        }
    }

    pub(super) fn occupant(&self, id: EntryId) -> Option<Arc<Occupant>> {
        if let Stored::Whole(entry) = self.by_id.get(&id)? { entry.occupant.clone() } else { None }
    }

    /// Takes an entry out, so that it and the rest of the core can be changed together, until it is `put` back.
    pub(super) fn take(&mut self, id: EntryId) -> Option<Box<Entry>> {
        Some(match self.by_id.shard(&id).remove(&id)? {
            Stored::Whole(entry) => entry,
            Stored::Folded(folded) => self.patterns.unfold(&folded),
        })
    }

    pub(super) fn put(&mut self, entry: Box<Entry>) {
        let id = entry.id;
        let is_next = self.dirty.len() <= MOST_LEFT_WHOLE && self.dirty.contains(&id);
        let folded = if is_next { Err(entry) } else { self.patterns.fold(entry) };
        self.by_id.shard(&id).insert(id, folded.map_or_else(Stored::Whole, Stored::Folded));
    }

    pub(super) fn forget(&mut self, key: &Key) {
        self.by_key.shard(key).remove(key);
    }

    /// Takes the entry of a key out, making it if there is none, and marks it to be looked at.
    pub(super) fn open(&mut self, key: &Key) -> Box<Entry> {
        let id = *self.by_key.shard(key).entry(key.clone()).or_insert_with(|| self.last_id.advance());
        self.dirty.insert(id);
        self.take(id).unwrap_or_else(|| Box::new(Entry::new(id, key.clone())))
    }
}
